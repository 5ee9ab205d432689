import io
import os
import random
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    STORE,
    cli,
    data,
    make_zip,
    names,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    spawn,
    states,
    write,
)

from skillctl import SkillsManagementManager


def make_tar(path, files, **extra):
    with tarfile.open(path, "w:gz", **extra) as archive:
        for name, content in files.items():
            member = content if isinstance(content, tarfile.TarInfo) else tarfile.TarInfo(name)
            body = content.encode() if isinstance(content, str) else b""
            member.size, member.mode = len(body), 0o755 if body.startswith(b"#!") else 0o644
            archive.addfile(member, io.BytesIO(body))
    return path


def with_raw_name(raw):
    """A zip whose second entry has these bytes as its name, and no UTF-8 flag."""
    stand_in = "Q" * len(raw)
    path = make_zip(Path("raw.zip"), {"a/SKILL.md": skill_md("a"), stand_in: "x"})
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), raw))
    return path


@pytest.mark.parametrize("make", [make_zip, make_tar])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"SKILL.md": skill_md("flat"), "examples/x/SKILL.md": skill_md("x")}, ["flat"]),
        ({"a/SKILL.md": skill_md("a"), "a/examples/x/SKILL.md": skill_md("x")}, ["a"]),
        ({"./SKILL.md": "No header at all.\n"}, ["bundle"]),
        ({"a/SKILL.md": skill_md("a"), "b/SKILL.md": skill_md("b")}, ["a", "b"]),
        (skills("a", "b", under="kit-1.0/skills"), ["a", "b"]),
        ({"kit-main/SKILL.md": "Root.\n"} | skills("a", under="kit-main/skills"), ["a", "kit"]),
    ],
)
def test_archives_of_every_shape_are_told_by_content(make, files, expected):
    assert names("import", make("bundle.skill", files), key="installed") == expected


def test_litter_from_the_finder_is_left_out():
    litter = dict.fromkeys(["__MACOSX/a/._SKILL.md", "a/._x", "a/.DS_Store", "a/.git/config"], "x")
    cli("import", make_zip("a.zip", {"a/": "", "a/SKILL.md": skill_md("a")} | litter))
    assert list(snapshot(STORE / "a")) == ["SKILL.md"]


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        ("a/cafe\u0301.md".encode(), "café.md"),
        (b"a\\docs\\x.md", "docs/x.md"),
    ],
)
def test_entry_names_from_macos_and_windows(raw, name):
    cli("import", with_raw_name(raw))
    assert set(snapshot(STORE / "a")) == {"SKILL.md", name}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize(("name", "encoding"), [("Größe.md", "cp437"), ("说明文档.md", "gbk")])
def test_a_name_in_a_code_page_keeps_its_bytes(name, encoding):
    said = cli("import", with_raw_name(f"a/{name}".encode(encoding))).err
    assert "names that are not UTF-8" in said
    assert set(os.listdir(bytes(STORE / "a"))) == {b"SKILL.md", name.encode(encoding)}
    assert data("status")["skills"][0]["state"] == "clean"


def test_a_date_of_zero_is_no_obstacle():
    entry = zipfile.ZipInfo("SKILL.md", (1980, 0, 0, 0, 0, 0))
    assert names("import", make_zip("a.zip", {entry: skill_md("a")}), key="installed") == ["a"]


def test_a_lone_skill_md_installs_without_its_neighbours():
    write("Downloads", {"SKILL.md": skill_md("a"), "tax.pdf": "private"})
    cli("install", "Downloads/SKILL.md")
    assert list(snapshot(STORE / "a")) == ["SKILL.md"]


@pytest.mark.parametrize("make", [make_zip, make_tar])
@pytest.mark.parametrize("name", ["../evil", "a/../../evil", "/evil", "..\\evil", "C:/evil"])
def test_an_entry_that_escapes_refuses_the_archive(make, name):
    error = refusal("import", make("a.zip", {"a/SKILL.md": skill_md("a"), name: "x"}))
    assert "escapes" in error["message"]
    assert not STORE.exists()


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_nothing_is_written_through_a_link(kind, tmp_path):
    link = tarfile.TarInfo("a/out")
    link.type, link.linkname = kind, str(tmp_path)
    archive = make_tar("a.tgz", {"a/SKILL.md": skill_md("a"), "a/out": link, "a/out/evil": "x"})
    assert "escapes" in refusal("import", archive)["message"]
    assert not (tmp_path / "evil").exists()


@pytest.mark.parametrize("make", [make_zip, make_tar])
@pytest.mark.parametrize("kept", [0.3, 0.7, 0.98])
def test_a_truncated_archive_is_refused(make, kept):
    path = make(Path("a.bin"), skills("a", "b", "c"))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert "truncated" in refusal("import", path)["message"]


def test_other_unusable_files_name_the_cause():
    content = bytearray(make_zip(Path("locked.zip"), skills("a")).read_bytes())
    content[content.rfind(b"PK\x01\x02") + 8] |= 1
    write(
        ".",
        {"locked.zip": bytes(content), "page.zip": "<!DOCTYPE html><p>Sign in", "empty.zip": ""},
    )
    make_zip("none.zip", {"README.md": "x"})
    for file, cause in {
        "locked": "encrypted",
        "page": "HTML",
        "empty": "empty",
        "none": "no skills",
    }.items():
        assert cause in refusal("import", f"{file}.zip")["message"]


def test_export_holds_the_skill_under_its_name_with_its_modes(stocked):
    path = Path(data("export", "tidy-csv")["path"])
    assert path == Path("tidy-csv.zip").absolute()
    with zipfile.ZipFile(path) as archive:
        assert {name.partition("/")[0] for name in archive.namelist()} == {"tidy-csv"}
        assert archive.getinfo("tidy-csv/SKILL.md").compress_type == zipfile.ZIP_DEFLATED
    cli("import", path, "--dir", "second")
    assert snapshot("second/tidy-csv") == snapshot(STORE / "tidy-csv")


def test_export_gives_the_same_bytes_for_the_same_content(stocked):
    cli("export", "tidy-csv", "word-count")
    shutil.copytree(STORE, "later", copy_function=shutil.copy)
    Path("later/tidy-csv/SKILL.md").chmod(0o664)
    piped = cli("export", "word-count", "tidy-csv", "--dir", "later", "-o", "-").raw
    assert piped == Path("skills.zip").read_bytes()
    assert len(data("import", "-", "--dir", "third", stdin=piped)["installed"]) == 2
    assert len(data("import", "-", "--dir", "third", stdin=piped)["unchanged"]) == 2


@posix_only
def test_export_says_what_it_leaves_out(tmp_path):
    private = [
        ".git/config",
        "__pycache__/x.pyc",
        "node_modules/x",
        ".DS_Store",
        ".env",
        "s/.env.local",
    ]
    files = {
        "SKILL.md": skill_md("a"),
        ".env.example": "",
        "key": write(tmp_path, {"k": "k"}) / "k",
    }
    write(STORE / "a", files | dict.fromkeys(private, "x") | {"env-link": Path(".env")})
    warnings = cli("export", "a").err
    assert all(path.partition("/")[0] in warnings for path in [*private, "key", "env-link"])
    with zipfile.ZipFile("a.zip") as archive:
        assert archive.namelist() == ["a/.env.example", "a/SKILL.md", "a/s/"]


def test_export_replaces_a_file_only_with_force(stocked):
    write(".", {"out/skills.zip": "precious"})
    assert refusal("export", "--all", "-o", "out")["code"] == "file-exists"
    cli("export", "--all", "-o", "out", "--force", "--dry-run")
    assert Path("out/skills.zip").read_text() == "precious"
    cli("export", "--all", "-o", "out", "--force")
    assert [path.name for path in Path("out").iterdir()] == ["skills.zip"]
    assert names("install", "out/skills.zip", "--list") == names()


def test_an_archive_exports_under_its_plain_name(stocked):
    archive_id = data("archive", "tidy-csv")["archived"][0]["id"]
    cli("export", archive_id, "--archived")
    assert names("import", "tidy-csv.zip", key="installed") == ["tidy-csv"]


segments = st.text("abé数 .-_", min_size=1, max_size=6).map(lambda text: f"f{text}x")


@settings(max_examples=30)
@given(
    st.sampled_from(["a", "My_Skill", "数据", "x-main", "skills"]),
    st.dictionaries(
        st.lists(segments, min_size=1, max_size=3).map(lambda p: "/".join(p) + ".f"),
        st.binary(max_size=30),
        max_size=5,
    ),
    st.sets(st.sampled_from([".env", "node_modules/x", "in/SKILL.md", "._x", "run"])),
)
def test_export_then_import_gives_back_the_name_and_the_files(name, files, extras):
    with tempfile.TemporaryDirectory() as scratch:
        files = files | dict.fromkeys(extras, "#!/bin/sh\n") | {"SKILL.md": skill_md("declared")}
        original = write(Path(scratch, "one", name), files)
        result = data("export", name, "--dir", original.parent, "-o", scratch)
        assert SkillsManagementManager(f"{scratch}/two").import_skill(result["path"]) == [name]
        kept = {
            path: content
            for path, content in snapshot(original).items()
            if not f"{name}/{path}".startswith(tuple(result["left_out"]))
        }
        assert snapshot(Path(scratch, "two", name)) == kept


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_tar_names_in_a_legacy_encoding():
    files = {"SKILL.md": skill_md("a"), "café.md": "x"}
    cli("import", make_tar("a.tgz", files, format=tarfile.GNU_FORMAT, encoding="latin-1"))
    assert set(os.listdir(bytes(STORE / "a"))) == {b"SKILL.md", b"caf\xe9.md"}


def test_a_tar_with_too_many_entries_is_refused_before_they_are_read(monkeypatch):
    """The entry that escapes would be met before the limit, if the entries were read in turn."""
    monkeypatch.setattr("skillctl.sources.unpack._LONG_TAR", 5)
    monkeypatch.setenv("SKILLCTL_MAX_ARCHIVE_FILES", "20")
    files = {f"a/{number}.md": "x" * 300 * number for number in range(19)} | {
        "../evil": "",
        "z": "",
    }
    assert refusal("import", make_tar("a.tgz", files))["code"] == "limit"


def test_a_long_tar_at_the_limit_is_read_whole(monkeypatch):
    monkeypatch.setattr("skillctl.sources.unpack._LONG_TAR", 5)
    monkeypatch.setenv("SKILLCTL_MAX_ARCHIVE_FILES", "20")
    # Each of these names takes a second header, and the noise outlasts any read buffer.
    files = {
        f"é{number}.bin": random.Random(number).randbytes(50_000).hex() for number in range(19)
    }
    files["SKILL.md"] = skill_md("a")
    cli("import", make_tar("a.tgz", files, format=tarfile.PAX_FORMAT))
    assert {name: raw.decode() for name, (raw, _) in snapshot(STORE / "a").items()} == files


def test_a_flat_zip_from_git_archive_is_one_skill():
    files = {"SKILL.md": skill_md("a"), "examples/x/SKILL.md": skill_md("x")}
    assert names("import", make_zip("flat.zip", files, b"a" * 40), key="installed") == ["a"]


@posix_only
def test_dev_stdin_is_not_recorded_as_a_source():
    with open(make_zip("a.zip", skills("a")), "rb") as file:
        assert spawn("import", "/dev/stdin", stdin=file).returncode == 0
    assert states() == {"a": "local"}
