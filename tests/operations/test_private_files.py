"""What is private stays on the machine, and what is personal stays out of the team's files."""

import shutil
import zipfile
from pathlib import Path

import pytest
from support import STORE, cli, data, git, names, refusal, skill_md, skills, snapshot, states, write

PRIVATE = [
    "prod.env",
    "id_ed25519",
    ".aws/credentials",
    "client_secret_1.json",
    "token.json",
    "deep/.env.local",
]
KEY = "ghp" + "_" + "aZ3k" * 9


def packed(path="a.zip"):
    return sorted(zipfile.ZipFile(path).namelist())


@pytest.mark.parametrize("flags", [[], ["--bundle"], ["--origin"], ["--for", "claude"]])
def test_export_leaves_them_out_unless_included(flags):
    own = {"SKILL.md": skill_md("a"), ".gitignore": "token.json\n"}
    write(STORE / "a", own | dict.fromkeys(PRIVATE, "secret"))
    assert len(data("export", "a", *flags)["left_out"]) == len(PRIVATE)
    with zipfile.ZipFile("a.zip") as archive:
        assert not any(b"secret" in archive.read(each) for each in packed())
    cli("export", "a", "--force", "--include", "token.json", *flags)
    assert "a/token.json" in packed()


def test_a_bundle_brings_no_private_file_from_outside():
    body = "Read [this](../shared/.env), then run `python ../shared/go.py`.\n"
    write(
        "lib",
        {
            "a/SKILL.md": skill_md("a", body=body),
            "shared/.env": "secret",
            "shared/go.py": "",
            "shared/id_rsa": "secret",
        },
    )
    git("lib", "init", "-q")
    cli("install", "-e", "lib/a")
    cli("export", "a", "--bundle")
    assert "a/_bundled/shared/go.py" in packed()
    assert [each for each in packed() if each.endswith((".env", "id_rsa"))] == []


@pytest.mark.parametrize("file", ["scripts/go.sh", "notes.md"])
def test_export_refuses_a_key(file):
    write(STORE / "a", {"SKILL.md": skill_md("a"), file: f"TOKEN={KEY}\n"})
    result = cli("export", "a", status=3)
    assert (KEY in result.err, Path("a.zip").exists()) == (False, False)
    assert cli("export", "a", "-o", "-", status=3).raw == b""
    cli("export", "a", "--include", f"a/{file}")


def test_a_patch_has_the_edit_and_nothing_private(github):
    github("acme/kit", skills("a") | {"skills/a/.gitignore": "token.json\n"})
    cli("install", "acme/kit")
    write(STORE / "a", {"notes.md": "Mine.\n", ".env": "secret"} | dict.fromkeys(PRIVATE, "secret"))
    git(STORE / "a", "init", "-q")
    result = cli("diff", "a", "--patch")
    assert (result.out.count("diff --git"), "+Mine." in result.out) == (1, True)
    assert ".env" in result.err


@pytest.mark.parametrize("name", [".env", "cache.db"])
@pytest.mark.parametrize("way", ["copied", "installed"])
def test_git_stages_nothing_that_it_ignored_at_its_origin(way, name):
    git(".", "init", "-q")
    if way == "copied":
        write(
            ".",
            {
                ".gitignore": f"/.skills/a/{name}\n",
                ".skills/a/SKILL.md": skill_md("a"),
                f".skills/a/{name}": "secret",
            },
        )
        cli("link", "claude-code", "--copy")
    else:
        write("../lib", skills("a") | {".gitignore": name, f"skills/a/{name}": "secret"})
        git("../lib", "init", "-q")
        cli("install", "../lib")
        # A teammate's clone of the library has no such file.
        write("../lib", {f"skills/a/{name}": None})
        shutil.rmtree(STORE / ".skillctl")
        shutil.rmtree(STORE / "a")
        cli("sync")
        assert states() == {"a": "clean"}
    git(".", "add", "-A")
    assert name not in git(".", "ls-files")
    assert "a/SKILL.md" in git(".", "ls-files")


def test_a_skill_that_git_ignores_altogether_is_installed_whole():
    write("lib", skills("a") | {".gitignore": "skills/", "skills/a/notes.md": ""})
    git("lib", "init", "-q")
    cli("install", "lib/skills/a")
    assert sorted(snapshot(STORE / "a")) == ["SKILL.md", "notes.md"]


def test_the_teams_file_has_the_projects_skills(monkeypatch):
    write(STORE, skills("ours", "resting", under="."))
    monkeypatch.setenv("SKILLS_PATH", str(write("../mine", skills("personal", under="."))))
    cli("disable", "resting")
    assert names("prompt") == ["ours", "personal"]
    assert names("prompt", "--write", "AGENTS.md") == ["ours", "resting"]


@pytest.mark.parametrize("folder", [".agents/skills", ".claude/skills"])
def test_a_store_that_agents_read_keeps_its_archives_elsewhere(monkeypatch, folder):
    monkeypatch.setenv("SKILLS_DIR", folder)
    write(
        folder, skills("a", "b", under=".") | {".archived/old-0000abcd/SKILL.md": skill_md("old")}
    )
    cli("archive", "a")
    assert names("list", "--archived") == ["a", "old"]
    cli("unarchive", "old")
    assert sorted(each.parent.name for each in Path(folder).rglob("SKILL.md")) == ["b", "old"]
    assert "skillctl archive b" in refusal("disable", "b")["hint"]
    cli("undo")
    cli("undo")
    assert names() == ["a", "b"]
    cli("archive", "a")
    cli("remove", "a", "--archived")
    assert names("list", "--archived") == ["old"]


@pytest.mark.parametrize("command", ["copy a b", "rename a b", "archive a"])
def test_a_file_does_not_move_out_from_under_its_gitignore_rule(command):
    git(".", "init", "-q")
    own = {"SKILL.md": skill_md("a"), ".gitignore": "out/\n", "out/x": "", ".venv/x": ""}
    write(STORE / "a", own | {"auth/token.json": "secret", "logs/a.log": ""})
    write(".", {".gitignore": "/.skills/a/auth/\n*.log\n.venv\n"})
    error = refusal(*command.split())
    assert "ignores auth/token.json in a," in error["message"]
    write(".", {".gitignore": f"*.log\n.venv\n{error['hint'].split('`')[1]}\n"})
    cli(*command.split())
    git(".", "add", "-A")
    assert "token.json" not in git(".", "ls-files")


def test_a_site_shows_nothing_that_only_a_private_header_file_says():
    private = {
        "metadata.json": '{"version": "9-hush", "description": "Hush."}',
        ".gitignore": "*.json",
    }
    write(STORE / "a", private | {"SKILL.md": skill_md("a")})
    write(STORE / "b", private | {"SKILL.md": "---\nname: b\n---\n"})
    assert [each["name"] for each in data("publish", "site")["published"]] == ["a"]
    assert "hush" not in Path("site/index.html").read_text(encoding="utf-8").lower()
    cli("publish", "site", "--include", "metadata.json")
    assert "9-hush" in Path("site/index.html").read_text(encoding="utf-8")
