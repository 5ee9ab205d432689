import asyncio
import json
import os
import queue
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from support import PROGRAM, STORE, cli, data, posix_only, refusal, skill_md, skills, spawn, write
from watchfiles import watch

from skillctl import SkillsManager


@contextmanager
def watching(manager, store=STORE):
    """Yields a function that gives every change so far, using a marker skill as a barrier."""
    changes = queue.Queue()

    def since_last(expected=0):
        found = [changes.get(timeout=20) for _ in range(expected)]
        write(store, {"marker/SKILL.md": skill_md("marker", str(time.time_ns()))})
        while (change := changes.get(timeout=20)).name != "marker":
            found.append(change)
        return sorted((change.kind, change.name) for change in found)

    with manager.watch(changes.put):
        yield since_last


@pytest.fixture(params=["events", "watch limit"])
def backend(request, monkeypatch):
    def at_the_limit(*_, **__):
        raise OSError("OS file watch limit reached")

    if request.param == "watch limit":
        monkeypatch.setattr("watchfiles.watch", at_the_limit)


@pytest.fixture
def one_skill():
    write(STORE, skills("a", under="."))


def test_each_real_change_comes_once(one_skill, backend):
    with watching(SkillsManager()) as changes:
        write(STORE, {"a/SKILL.md": skill_md("a", "Edited.")})
        assert changes(1) == [("changed", "a")]
        write(STORE, {"a/scripts/deep/x.py": "x"})
        assert changes(1) == [("changed", "a")]
        os.utime(STORE / "a/SKILL.md")
        write(STORE, {"a/.SKILL.md.swp": "x", "a/__pycache__/x.pyc": "x", "README.md": "x"})
        assert changes() == []
        cli("rename", "a", "b")
        assert changes(2) == [("added", "b"), ("removed", "a")]
        write(STORE, {"b/scripts/deep/x.py": "y"})
        assert changes(1) == [("changed", "b")]


def test_a_save_is_heard_however_long_the_watch_takes_to_start(one_skill, monkeypatch):
    def slow_to_start(*folders, **options):
        time.sleep(0.3)
        yield from watch(*folders, **options)

    monkeypatch.setattr("watchfiles.watch", slow_to_start)
    with watching(SkillsManager()) as changes:
        time.sleep(0.1)
        write(STORE, {"a/notes.md": "x"})
        assert changes(1) == [("changed", "a")]
    assert not [each for each in threading.enumerate() if each.name == "skillctl-watch"]


@pytest.mark.parametrize("error", [FileNotFoundError, RuntimeError])
def test_a_watch_that_fails_later_is_replaced(one_skill, monkeypatch, caplog, error):
    def failing_once(*folders, **options):
        monkeypatch.setattr("watchfiles.watch", watch)
        yield set()
        raise error("lost")

    monkeypatch.setattr("watchfiles.watch", failing_once)
    with watching(SkillsManager()) as changes:
        time.sleep(0.3)
        for text in ("x", "xy"):
            write(STORE, {"a/notes.md": text})
            assert changes(1) == [("changed", "a")]
    assert ("polled for" in caplog.text) == (error is RuntimeError)


@pytest.mark.parametrize(
    ("release", "forced", "polls"),
    [
        ("5.15.1-microsoft-standard-WSL2", "", True),
        ("5.15.1-microsoft-standard-WSL2", "false", False),
        ("6.1.0", "1", True),
        ("6.1.0", "", False),
    ],
)
def test_wsl_is_polled_unless_told_otherwise(one_skill, monkeypatch, release, forced, polls):
    monkeypatch.setattr("platform.release", lambda: release)
    monkeypatch.setenv("WATCHFILES_FORCE_POLLING", forced)
    with (
        mock.patch("watchfiles.watch", wraps=watch) as events,
        watching(SkillsManager()) as changes,
    ):
        # In one step, or a poll could find it empty first.
        os.replace(write("drafts", {"notes.md": "x"}) / "notes.md", STORE / "a/notes.md")
        assert changes(1) == [("changed", "a")]
    assert events.called != polls


def test_an_atomic_save_and_a_half_written_file_are_one_change(one_skill):
    with watching(SkillsManager()) as changes:
        for number in range(2):
            write(STORE, {"a/SKILL.md.tmp": skill_md("a", f"Save {number}.")})
            os.replace(STORE / "a/SKILL.md.tmp", STORE / "a/SKILL.md")
            assert changes(1) == [("changed", "a")]
        with open(STORE / "a/SKILL.md", "w") as file:
            file.write("---\nname: a\n")
            file.flush()
            time.sleep(0.05)
            file.write("description: Whole.\n---\n")
        assert changes(1) == [("changed", "a")]


def test_a_skill_that_stays_broken_is_removed_with_a_warning(one_skill, caplog):
    with watching(SkillsManager()) as changes:
        write(STORE, {"a/SKILL.md": ""})
        assert changes(1) == [("removed", "a")]
        write(STORE, {"a/SKILL.md": skill_md("a")})
        assert changes(1) == [("added", "a")]
    assert caplog.text.count("is empty") == 1


def test_a_new_skill_that_is_still_being_written_gets_no_warning(one_skill, caplog):
    with watching(SkillsManager()) as changes:
        write(STORE, {"b/SKILL.md": ""})
        time.sleep(0.05)
        write(STORE, skills("b", under="."))
        assert changes(1) == [("added", "b")]
    assert "is empty" not in caplog.text


def test_a_store_under_venv_that_comes_goes_and_comes_again(backend):
    store = Path(".venv/node_modules/skills")
    with watching(SkillsManager(store), store) as changes:
        for number in range(2):
            write(store, skills("a", under="."))
            assert changes(1) == [("added", "a")]
            # Whole, or a slow machine would see it first empty and then written.
            os.rename(write(".", {"notes.md": str(number)}) / "notes.md", store / "a/notes.md")
            assert changes(1) == [("changed", "a")]
            # Moved, since deleting file by file would be a series of real changes.
            Path(".venv").rename(f"gone-{number}")
            assert changes(2) == [("removed", "a"), ("removed", "marker")]


def test_a_store_replaced_at_once_is_still_watched(one_skill):
    with watching(SkillsManager()) as changes:
        shutil.rmtree(STORE)
        write(STORE, skills("a", under="."))
        changes()
        write(STORE, {"a/notes.md": "x"})
        assert changes(1) == [("changed", "a")]


@posix_only
def test_a_linked_skill_added_later_and_a_fallback_folder(one_skill):
    write("built-in", skills("a", under="."))
    with watching(SkillsManager(fallback_dirs=["built-in"])) as changes:
        cli("install", "-e", write("../work", {"SKILL.md": skill_md("linked")}))
        assert changes(1) == [("added", "linked")]
        write("../work", {"notes.md": "x"})
        assert changes(1) == [("changed", "linked")]
        cli("remove", "a")
        assert changes(1) == [("changed", "a")]


def test_the_whitelist_and_a_callback_that_raises(one_skill, caplog):
    seen = queue.Queue()

    def faulty(change):
        seen.put(change.name)
        raise RuntimeError("host bug")

    with SkillsManager(whitelist=["b", "c"]).watch(faulty):
        for name in "bc":
            write(STORE, {"a/notes.md": name} | skills(name, under="."))
            assert seen.get(timeout=20) == name
    assert "host bug" in caplog.text


def test_an_install_is_never_seen_half_applied(one_skill):
    write("src", skills(*(f"s{number}" for number in range(40))))
    manager, sizes = SkillsManager(), queue.Queue()
    with manager.watch(lambda _: sizes.put(len(os.listdir(STORE)))):
        spawn("install", "src")
        assert {sizes.get(timeout=20) for _ in range(40)} == {len(os.listdir(STORE))}


def test_awatch_starts_from_the_call(one_skill):
    async def first_change():
        stream = SkillsManager().awatch()
        write(STORE, skills("b", under="."))
        async for change in stream:
            return change.kind, change.name
        return None

    assert asyncio.run(asyncio.wait_for(first_change(), 20)) == ("added", "b")


@posix_only
def test_the_command_prints_lines_warns_and_refreshes_copies(one_skill):
    cli("link", "claude-code", "--copy")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, "watch", "--json"], **pipes) as process:
        try:
            assert "Watching" in process.stderr.readline()
            write(STORE, {"a/notes.md": "x"})
            assert json.loads(process.stdout.readline()) == {"kind": "changed", "name": "a"}
            assert Path(".claude/skills/a/notes.md").exists()
            write(STORE, {"a/SKILL.md": "---\nname: a\n---\n"})
            assert "no description" in process.stderr.readline()
        finally:
            process.send_signal(2)
            # Before the pipes are closed, which would be another reason for it to end.
            _, said = process.communicate(timeout=30)
    assert (process.returncode, "error" in said) == (130, False)


@pytest.mark.skipif(os.name == "nt", reason="no stamp there shows an edit that hides its time")
def test_only_what_changed_is_parsed_again(stocked):
    manager = SkillsManager()
    time.sleep(0.05)
    before = manager.get_skills_metadata()
    times = (STORE / "tidy-csv/SKILL.md").stat()
    write(
        STORE,
        {"tidy-csv/SKILL.md": (STORE / "tidy-csv/SKILL.md").read_text().replace("Clean", "Scrub")},
    )
    os.utime(STORE / "tidy-csv/SKILL.md", ns=(times.st_atime_ns, times.st_mtime_ns))
    write(STORE, {"word-count/metadata.json": '{"version": "9"}'})
    after = manager.get_skills_metadata()
    changed = {new.name: new for old, new in zip(before, after, strict=True) if old is not new}
    assert list(changed) == ["tidy-csv", "word-count"]
    assert (changed["tidy-csv"].description[:5], changed["word-count"].version) == ("Scrub", "9")


def test_threads_share_a_manager(stocked):
    manager = SkillsManager()

    def work(number):
        write(STORE, {f"n{number}/SKILL.md": skill_md(f"n{number}", f"About topic{number}.")})
        return manager.route(f"topic{number}")[0].name

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(24))) == [f"n{number}" for number in range(24)]


def test_earlier_layers_override_and_list_shows_which(one_skill, monkeypatch):
    write("user", {"a/SKILL.md": skill_md("a", "User."), "b/SKILL.md": skill_md("b", "User.")})
    write(
        "built-in",
        {"b/SKILL.md": skill_md("b", "Built in."), "c/SKILL.md": skill_md("c", "Zebra.")},
    )
    monkeypatch.setenv("SKILLS_PATH", os.pathsep.join(["user", "built-in"]))
    listed = {
        s["name"]: (Path(s["layer"]).name, len(s["overrides"])) for s in data("list")["skills"]
    }
    assert listed == {"a": (".skills", 1), "b": ("user", 1), "c": ("built-in", 0)}
    assert "user (overrides built-in)" in cli("list").out
    assert "Zebra." in cli("show", "c").out
    assert SkillsManager().route("zebra")[0].name == "c"
    assert (
        SkillsManager(fallback_dirs=["built-in"]).load_skill_content("b").metadata.description
        == "Built in."
    )
    refusal("remove", "c")


def _describe(folder, description):
    (folder / "SKILL.md").write_text(skill_md("a", description), encoding="utf-8")


def _edit_in_place(_):
    _describe(STORE / "a", "Brews coffee.")


def _edit_through_another_name(tmp_path):
    _describe(tmp_path / "twin", "Brews coffee.")


def _add_a_header_file(_):
    write(STORE, {"a/metadata.json": '{"tags": ["coffee"]}'})


def _add_a_skill(_):
    write(STORE, {"b/SKILL.md": skill_md("b", "Brews coffee.")})


def _swap_what_a_link_leads_to(tmp_path):
    write(tmp_path / "new", {"c/SKILL.md": skill_md("c", "Brews coffee.")})
    (tmp_path / "outside").rename(tmp_path / "old")
    (tmp_path / "new").rename(tmp_path / "outside")


@posix_only
@pytest.mark.parametrize(
    "edit",
    [
        _edit_in_place,
        _edit_through_another_name,
        _add_a_header_file,
        _add_a_skill,
        _swap_what_a_link_leads_to,
    ],
)
def test_a_call_during_a_watch_sees_an_edit_before_the_watcher_does(one_skill, tmp_path, edit):
    write(tmp_path / "outside", {"c/SKILL.md": skill_md("c")})
    (STORE / "c").symlink_to(tmp_path / "outside/c")
    (tmp_path / "twin").mkdir()
    os.link(STORE / "a/SKILL.md", tmp_path / "twin/SKILL.md")
    manager = SkillsManager()
    # No stamp is believed within the clock's tick.
    time.sleep(0.05)
    with manager.watch(lambda _: None):
        assert [manager.route("coffee") for _ in range(3)] == [[], [], []]
        edit(tmp_path)
        assert len(manager.route("coffee")) == 1
