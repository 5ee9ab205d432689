import json
import tarfile
import zipfile

import pytest
from support import STORE, cli, lock, refusal, skill_md, skills, spawn, write


def test_damaged_utf16_keeps_its_other_bytes_through_a_rename():
    write("a", {"SKILL.md": skill_md("a").encode("utf-16") + b"\xfe"})
    cli("install", "./a", "--as", "b")
    assert (STORE / "b/SKILL.md").read_bytes() == skill_md("b").encode("utf-16") + b"\xfe"


@pytest.mark.parametrize("junk", ["\0", "\ud800"], ids=["nul", "surrogate"])
@pytest.mark.parametrize("key", ["source", "ref", "path"])
def test_text_in_the_lock_that_the_system_cannot_take_is_an_error(github, key, junk):
    cli("install", f"{github('acme/kit', skills('a')).path}#main")
    document = lock()
    document["skills"]["a"][key] += junk
    write(STORE, {"skillctl.lock": json.dumps(document)})
    result = spawn("update")
    assert result.returncode == 1
    assert b"This is a bug" not in result.stderr
    assert b"hint:" in result.stderr


def tar_header(size=0, kind=tarfile.REGTYPE, extended=0):
    entry = tarfile.TarInfo("x")
    entry.size, entry.type = size, kind
    block = bytearray(entry.tobuf(tarfile.GNU_FORMAT))
    block[482], block[148:156] = extended, b" " * 8
    block[148:155] = b"%06o\0" % sum(block)
    return bytes(block)


@pytest.mark.parametrize(
    "entry",
    [
        tar_header(kind=tarfile.GNUTYPE_SPARSE, extended=1),
        tar_header(-512) + bytes(1024),
        tar_header(-5000) + bytes(1024),
        tar_header(2**62, tarfile.GNUTYPE_SPARSE) + bytes(1024),
        tar_header(2**80, tarfile.GNUTYPE_SPARSE) + bytes(1024),
        b"x" * 512 + bytes(1024),
    ],
    ids=["cut sparse map", "loop", "before the start", "far", "too far to seek", "no header"],
)
def test_a_tar_with_impossible_sizes_is_corrupt(entry):
    write(".", {"a.tar": tar_header() + entry})
    assert refusal("import", "a.tar")["code"] == "invalid-archive"


@pytest.mark.parametrize("offset", [2**62, 2**64 - 1])
def test_a_zip_with_an_impossible_offset_is_corrupt(offset):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("SKILL.md", skill_md("a"))
        archive.getinfo("SKILL.md").header_offset = offset
    assert refusal("import", "a.zip")["code"] == "invalid-archive"
