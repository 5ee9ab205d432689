"""Fuzz one parser: run.py TARGET [libFuzzer's options] [a saved input, to run it again].

Any exception but SkillError is a failure, and so is an input that takes ten seconds.
"""

import gzip
import io
import json
import logging
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["skillctl", "zipfile", "tarfile"]):
    import tarfile
    import zipfile

    from skillctl.base.errors import SkillError
    from skillctl.base.filetree.nodes import MemoryNode
    from skillctl.formats.header import read_header
    from skillctl.formats.set_name import with_name
    from skillctl.formats.source import syntax
    from skillctl.rules.fix import fixed_skill_md
    from skillctl.rules.validate import validate_skill
    from skillctl.sources.archive import open_file
    from skillctl.sources.spool import Spool
    from skillctl.store.lockfile import read_lock

FORMS = json.loads((Path(__file__).parent.parent / "data/skill-forms.json").read_bytes())["cases"]
FILES = ("SKILL.md", "metadata.json", "skill.json", "mcp.json")
BETWEEN_FILES = b"\n@@\n"
SKILL = b"---\nname: a\ndescription: D\n---\n[x](y.md)\n"
SCRATCH = tempfile.TemporaryDirectory()


def header(content):
    parts = zip(FILES, content.split(BETWEEN_FILES), strict=False)
    tree = {name: MemoryNode(part) for name, part in parts if part}
    strict = len(content) % 2 == 0
    for read in (
        lambda: read_header(tree),
        lambda: with_name(tree, "näme-名" if strict else "b"),
        lambda: validate_skill(tree, "a", strict=strict),
        lambda: fixed_skill_md(tree, "a", in_store=len(content) % 4 < 2, strict=strict),
    ):
        with suppress(SkillError):
            read()


def header_seeds():
    for case in FORMS:
        texts = (case["files"].get(name, "") for name in FILES)
        yield BETWEEN_FILES.join(text.encode(case["encoding"]) for text in texts)
    yield SKILL + BETWEEN_FILES * 3 + b'{"mcpServers": {"a": {"command": "x", "args": ["y"]}}}'
    yield b"---\n{name: &a a, description: !!str D, metadata: {x: [*a]}}\n---\n"


def source(content):
    typed, base = content.decode(errors="surrogateescape"), Path(SCRATCH.name)
    for is_git in (True, False):
        with suppress(SkillError):
            syntax.from_lock(typed, None, is_git, base)
    spec = syntax.parse(typed, base)
    syntax.from_lock(spec.location, spec.ref, spec.kind == "git", base)


def source_seeds():
    return b"""o/r@a#^1.2 gitlab:g/s/r.git/a git@host:o/r.git#v1 ssh://u:p@[::1]:22/r file:///a%20b
    https://u:p@github.com/o/r/tree/main/a/SKILL.md https://gitlab.com/o/r/-/blob/v1/a?x=1 ~u/a#b
    git+http://host:80/r?token=x https://host/.well-known/a.zip github.com/o/r/releases/tag/v1 ./a
    """.split()


def archive(content):
    if content[257:262] == b"ustar":
        content = b"".join(
            _checksummed(content[at : at + 512]) for at in range(0, len(content), 512)
        )
        content = gzip.compress(content, 1) if len(content) % 2 else content
    with tempfile.TemporaryFile() as file, closing(Spool()) as spool:
        file.write(content)
        for node in open_file(file, "a.zip", spool).load("").tree.values():
            if node.kind == "file":
                node.read()


def _checksummed(block):
    """Without this, tarfile would refuse nearly every mutated header at its first check."""
    if block[257:262] != b"ustar":
        return block
    return block[:148] + b"%06o\0 " % (sum(block[:148] + block[156:]) + 256) + block[156:]


def archive_seeds():
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as made:
            made.writestr("a/SKILL.md", SKILL)
            made.writestr("a/é/", "")
            link = zipfile.ZipInfo("a/link")
            link.external_attr, link.extra = 0o120777 << 16, b"up\x06\0\x01\0\0\0\0x"
            made.writestr(link, "SKILL.md")
            with made.open("a/large", "w", force_zip64=True) as large:
                large.write(b"x")
        yield buffer.getvalue()
    for form in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT):
        for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.DIRTYPE, tarfile.GNUTYPE_SPARSE):
            with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=form) as made:
                first, second = tarfile.TarInfo("SKILL.md"), tarfile.TarInfo("é" * 60)
                first.size, second.type, second.linkname = len(SKILL), kind, "SKILL.md"
                made.addfile(first, io.BytesIO(SKILL))
                made.addfile(second)
            yield buffer.getvalue()[:3584]
    yield gzip.compress(buffer.getvalue())


def lock(content):
    path = Path(SCRATCH.name, "skillctl.lock")
    path.write_bytes(content)
    dumped = read_lock(path).dump()
    path.write_bytes(dumped)
    try:
        assert read_lock(path).dump() == dumped
    except SkillError as error:
        raise AssertionError("a lock that was read cannot be read once rewritten") from error


def lock_seeds():
    digest = "sha256:" + "0" * 64
    entry = {
        "source": "github:o/r",
        "ref": None,
        "path": "a/b",
        "commit": "0" * 40,
        "digest": digest,
    }
    renamed = entry | {"renamed": True, "renamed_digest": digest, "x": [1.5, {}]}
    document = {"version": 1, "agents": {"codex": "link"}, "skills": {"a": entry, "é": renamed}}
    yield json.dumps(document).encode()
    yield json.dumps(document | {"x": "\ud800"}, indent=1).encode("utf-16")


def main(target, *options):
    def one_input(content):
        with suppress(SkillError):
            globals()[target](content)

    logging.disable()
    corpus = Path(SCRATCH.name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(globals()[f"{target}_seeds"]()):
        (corpus / str(number)).write_bytes(seed)
    inputs = [] if any(not each.startswith("-") for each in options) else [str(corpus)]
    atheris.Setup([sys.argv[0], "-timeout=10", "-max_len=4096", *options, *inputs], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
