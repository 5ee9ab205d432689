"""Commands that Windows would otherwise make fail, or give another result."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from imitations import as_on_windows
from support import (
    STORE,
    cli,
    data,
    git,
    lock,
    make_zip,
    names,
    posix_only,
    refusal,
    skill_md,
    skills,
    states,
    write,
)

IMPOSSIBLE = pytest.mark.parametrize("name", ["aux.md", "why?.md", "10:30.md", "notes./x.md"])


def kit(more=None):
    return make_zip("kit.zip", skills("a", "b") | (more or {}))


@IMPOSSIBLE
def test_install_skips_a_skill_that_windows_cannot_hold(name, monkeypatch):
    as_on_windows(monkeypatch)
    result = data("install", kit({f"skills/b/{name}": "x"}))
    [skipped] = result["skipped"]
    assert (names(), skipped["path"]) == (["a"], "b")
    assert name.partition("/")[0] in skipped["message"]
    assert refusal("install", "kit.zip", "--skill", "b")["code"] == "windows-name"


@IMPOSSIBLE
def test_update_goes_on_without_it(name, monkeypatch):
    as_on_windows(monkeypatch)
    cli("install", kit())
    kit({"skills/a/new.md": "x", f"skills/b/{name}": "x"})
    result = data("update", status=1)
    assert [each["name"] for each in result["updated"]] == ["a"]
    assert [(each["name"], each["code"]) for each in result["failed"]] == [("b", "windows-name")]
    assert (states(), os.listdir(STORE / "b")) == ({"a": "clean", "b": "clean"}, ["SKILL.md"])


@posix_only
@IMPOSSIBLE
def test_sync_goes_on_without_it(name, monkeypatch):
    cli("install", kit({f"skills/b/{name}": "x"}))
    for each in ("a", "b", ".skillctl"):
        shutil.rmtree(STORE / each)
    as_on_windows(monkeypatch)
    failed = data("sync", status=1)["failed"]
    assert [(each["name"], each["code"]) for each in failed] == [("b", "windows-name")]
    assert states() == {"a": "clean", "b": "missing"}


def test_a_skill_may_come_from_a_folder_that_windows_cannot_hold(monkeypatch):
    as_on_windows(monkeypatch)
    cli("install", make_zip("kit.zip", skills("a") | skills("b", under="aux/why?")))
    assert lock()["skills"]["b"]["path"] == "aux/why?/b"
    shutil.rmtree(STORE / "b")
    assert names("sync", key="restored") == ["b"]


def test_wildcards_in_paths_are_expanded(monkeypatch):
    as_on_windows(monkeypatch)
    Path("[zips]").mkdir()
    for name in "ab":
        make_zip(f"[zips]/{name}.zip", {f"{name}/SKILL.md": skill_md(name)})
    assert names("import", "[zips]/*.zip", key="installed") == ["a", "b"]
    assert "*.skill is not a file" in refusal("import", "*.skill")["message"]
    write("src", skills("c", "d"))
    assert "2 skills" in cli("validate", "src/skills/*").out
    assert names("install", "src/skills/?", key="installed") == ["c", "d"]


def test_a_prompt_on_another_drive_names_the_store_in_full(monkeypatch):
    cli("install", kit())
    real = os.path.relpath

    def relpath(path, start="."):
        if Path(start).name == "drive":
            raise ValueError("path is on mount 'C:', start on mount 'D:'")
        return real(path, start)

    monkeypatch.setattr(os.path, "relpath", relpath)
    cli("prompt", "--write", "drive/AGENTS.md")
    assert f"`{STORE.absolute().as_posix()}/NAME/SKILL.md`" in Path("drive/AGENTS.md").read_text()


def exported_programs():
    cli("export", "a", "-o", "out.zip", "--force")
    with zipfile.ZipFile("out.zip") as archive:
        return sorted(e.filename for e in archive.infolist() if e.external_attr >> 16 & 0o100)


def test_export_keeps_the_executable_bits_of_an_archive(monkeypatch):
    as_on_windows(monkeypatch)
    program = zipfile.ZipInfo("a/tool")
    program.create_system, program.external_attr = 3, 0o100755 << 16
    files = {"a/SKILL.md": skill_md("a"), program: "binary", "a/lib.sh": "#!/bin/sh\n"}
    cli("install", make_zip("a.zip", files))
    write(STORE, {"a/mine.sh": "#!/bin/sh\n", "a/mine.md": "x"})
    assert exported_programs() == ["a/mine.sh", "a/tool"]


@pytest.mark.parametrize("is_installed", [True, False])
def test_export_keeps_the_executable_bits_that_git_has(is_installed, github, monkeypatch):
    repo = github("acme/kit", {"a/SKILL.md": skill_md("a"), "a/tool": "binary"})
    git(repo.path, "update-index", "--chmod=+x", "a/tool")
    git(repo.path, "commit", "-qm", "Make it a program")
    as_on_windows(monkeypatch)
    if is_installed:
        cli("install", "github:acme/kit")
    else:
        monkeypatch.setenv("SKILLS_DIR", str(repo.path))
    assert exported_programs() == ["a/tool"]


def test_a_script_gets_the_variables_that_windows_programs_need(monkeypatch, tmp_path):
    from skillctl import SkillsManager

    as_on_windows(monkeypatch)
    monkeypatch.setenv("TEMP", str(tmp_path))
    monkeypatch.setenv("SECRET", "x")
    script = "import json, os; print(json.dumps(dict(os.environ)))"
    write(STORE, {"a/SKILL.md": skill_md("a"), "a/env.py": script})
    result = SkillsManager().run_script("a", "env.py", sandbox=False)
    seen = json.loads(result.stdout)
    assert (seen["USERPROFILE"], seen["TEMP"]) == (str(result.work_dir), str(tmp_path))
    assert "SECRET" not in seen
