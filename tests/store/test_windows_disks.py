"""Files that another program has open, long paths, and names that differ only in case."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from imitations import ON_WINDOWS, windows_error, with_short_paths
from support import STORE, cli, make_zip, names, refusal, skill_md, skills, states, write

from skillctl.base import filelock

READER = """
import os
from skillctl import SkillsManager
manager = SkillsManager()
print(flush=True)
while not os.path.exists("stop"):
    assert "a" in str(manager.get_skills_metadata())
"""


def busy(monkeypatch, code, times):
    """Have the next renames of the skill `a` fail, without the waits."""
    real, left = os.rename, [times]

    def rename(source, destination):
        if Path(source) == (STORE / "a").absolute() and left[0]:
            left[0] -= 1
            raise windows_error(code, source, destination)
        real(source, destination)

    monkeypatch.setattr(os, "rename", rename)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    return left


@pytest.mark.parametrize("code", [5, 32, 33])
def test_a_change_outwaits_a_program_that_has_a_file_open(code, monkeypatch):
    cli("install", write("src", skills("a", "b")))
    left = busy(monkeypatch, code, 4)
    cli("remove", "a")
    assert (names(), left) == (["b"], [0])


def test_a_file_that_stays_open_is_named_and_nothing_changes(monkeypatch):
    cli("install", write("src", skills("a", "b")))
    busy(monkeypatch, 32, 1000)
    error = refusal("remove", "b", "a")
    assert error["code"] == "in-use"
    assert error["message"].startswith("another program has it open")
    assert error["message"].endswith(str(STORE / "a"))


def test_changes_succeed_while_another_process_keeps_reading():
    cli("install", write("src", skills("a", "b")))
    with subprocess.Popen([sys.executable, "-c", READER], stdout=subprocess.PIPE) as reader:
        try:
            reader.stdout.readline()
            for turn in range(15):
                write("src", {"skills/a/SKILL.md": skill_md("a", f"Version {turn}.")})
                assert names("update", key="updated") == ["a"]
                cli("unarchive" if turn % 2 else "archive", "b")
        finally:
            write(".", {"stop": ""})
    assert reader.returncode == 0


def test_a_lock_is_shared_by_many_or_held_by_one():
    def can_lock(shared):
        with filelock.locked(Path("lock"), wait=False, shared=shared) as held:
            return held

    with filelock.locked(Path("lock"), shared=True):
        assert (can_lock(True), can_lock(False)) == (True, False)
    with filelock.locked(Path("lock")):
        assert (can_lock(True), can_lock(False)) == (False, False)
    assert can_lock(False)


def test_a_fix_that_changes_only_a_names_case_is_undone_and_redone(monkeypatch):
    write(STORE, {"a/skill.md": skill_md("a")})
    if not (STORE / "A").exists():
        _ignore_case_of_headers(monkeypatch)
    for command, name in [
        ("validate --fix", "SKILL.md"),
        ("undo", "skill.md"),
        ("redo", "SKILL.md"),
    ]:
        cli(*command.split())
        assert os.listdir(STORE / "a") == [name]


def _ignore_case_of_headers(monkeypatch):
    def on_disk(path):
        if not isinstance(path, str | os.PathLike) or Path(path).name.lower() != "skill.md":
            return path
        return next(Path(path).parent.glob("[Ss][Kk][Ii][Ll][Ll].md"), path)

    def blind(real):
        return lambda path, *more, **options: real(on_disk(path), *more, **options)

    for name in ("stat", "lstat", "open", "unlink", "rename"):
        monkeypatch.setattr(os, name, blind(getattr(os, name)))


def test_a_store_is_known_in_any_case_where_the_disk_ignores_case(monkeypatch):
    write(STORE, {"a/SKILL.md": skill_md("a")})
    if not os.path.exists(".SKILLS"):
        write(".SKILLS", {"a/SKILL.md": skill_md("a")})
        cli("install", "-e", ".SKILLS/a", "--as", "b", "--dry-run")
        monkeypatch.setattr(
            os.path, "samefile", lambda *two: len({str(p).lower() for p in two}) == 1
        )
    assert "inside the store" in refusal("install", "-e", ".SKILLS/a", "--force")["message"]


def test_a_skill_may_hold_paths_past_windows_limit(monkeypatch):
    deep = "/".join(["a-folder-with-a-long-name"] * 12) + "/notes.md"
    with monkeypatch.context() as patch:
        with_short_paths(patch)
        make_zip("a.zip", {"a/SKILL.md": skill_md("a"), f"a/{deep}": "first"})
        cli("install", "a.zip", "-a", "claude-code", "--copy")
        make_zip("a.zip", {"a/SKILL.md": skill_md("a"), f"a/{deep}": "second"})
        for command in (["update"], ["export", "a", "-o", "b.zip"], ["remove", "a"], ["undo"]):
            assert cli(*command).err == ""
        assert states() == {"a": "clean"}
        assert cli("show", "a", deep).out.strip() == "second"
        cli("remove", "a")
    assert os.listdir(".claude/skills") == []
    assert not (STORE / ".skillctl/work").exists()


@pytest.mark.skipif(ON_WINDOWS, reason="the limit is imitated, and a setting may have lifted it")
def test_a_store_past_the_limit_gets_a_hint(monkeypatch):
    source = write("src", skills("a"))
    with monkeypatch.context() as patch:
        with_short_paths(patch)
        error = refusal("install", source, "--dir", f"{'a' * 130}/{'b' * 130}")
    assert "LongPathsEnabled" in error["hint"]
