"""Nothing is lost: a kill or a failure at every step, and writers and readers at once."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest
from support import (
    FIXTURES,
    PROGRAM,
    STORE,
    cli,
    data,
    lock,
    names,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    spawn,
    write,
)

from skillctl import SkillsManagementManager, SkillsManager

pytestmark = [posix_only, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]
WRITES = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.symlink", "os.chmod")
COMMANDS = {
    "install": ["install", "new", "--force"],
    "rename": ["rename", "a", "c"],
    "archive": ["archive", "a", "b"],
    "unarchive": ["unarchive", "old", "--as", "back"],
    "remove": ["remove", "a"],
    "undo": ["undo"],
}


@pytest.fixture
def prepared():
    """Returns a function that puts the store back as it was before the command under test."""
    with mock.patch("skillctl.store.transaction.plan.random_suffix", lambda: "0000abcd"):
        cli("install", write("src", skills("a", "b", "old")))
        write(STORE, {"a/notes.md": "my edit"})
        cli("archive", "old")
        write(
            "new", {"a/SKILL.md": skill_md("a", "New."), "a/x/y": "y", "n/SKILL.md": skill_md("n")}
        )
        shutil.copytree(STORE, "saved")
        yield lambda: (shutil.rmtree(STORE), shutil.copytree("saved", STORE))


def in_child(action, hook=None):
    if (child := os.fork()) == 0:
        status = 99
        try:
            if hook:
                sys.addaudithook(hook)
            status = action()
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def struck_at(step, fault, command, within=(".skills",)):
    """Run a command whose `step`-th write meets `fault`. Returns None if it has fewer writes."""
    writes = itertools.count()

    def hook(event, arguments):
        is_write = event in WRITES or (event == "open" and arguments[2] & os.O_CREAT)
        if is_write and any(each in str(arguments[:2]) for each in within) and next(writes) == step:
            fault()

    def action():
        status = cli(*command, status=None).status
        return 77 if next(writes) <= step else status

    status = in_child(action, hook)
    return None if status == 77 else status


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def press_ctrl_c():
    raise KeyboardInterrupt


def state():
    """What the next command finds, with the history that goes with it."""
    actions = [change["action"] for change in data("history")["changes"]]
    assert not (STORE / ".skillctl/work").exists()
    return snapshot(STORE), actions, json.loads((STORE / ".skillctl/placed.json").read_text())


@pytest.mark.parametrize("fault", [kill, fill_disk, press_ctrl_c])
@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_fault_at_any_step_leaves_the_store_before_or_after(prepared, command, fault):
    before = state()
    cli(*command)
    after = state()
    outcomes = set()
    for step in itertools.count():
        prepared()
        status = struck_at(step, fault, command)
        if status is None:
            break
        found = state()
        assert found in (before, after), step
        outcomes.add(found == after)
        if fault is fill_disk:
            assert status == (0 if found == after else 1), step
        if found == after and command != ["undo"]:
            cli("undo")
            assert state() == before, step
    assert outcomes == {False, True}


def crash_before_commit(command):
    def hook(event, arguments):
        if event == "os.rename" and str(arguments[0]).endswith("work/change"):
            kill()

    assert in_child(lambda: cli(*command).status, hook) == -signal.SIGKILL


@pytest.mark.parametrize("fault", [kill, fill_disk])
@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_recovery_survives_a_fault_at_any_step(prepared, command, fault):
    before = state()
    for step in itertools.count():
        prepared()
        crash_before_commit(command)
        finished = struck_at(step, fault, ["list"]) is None
        assert state() == before, step
        if finished:
            break
    assert step > 3


def test_edits_made_between_a_crash_and_its_recovery_are_kept(prepared):
    crash_before_commit(COMMANDS["install"])
    write(STORE, {"n/precious.md": "written after the crash"})
    assert "kept as .archived/n-" in cli("list").err
    assert cli("show", "n", "precious.md", "--archived").out == "written after the crash"
    assert (STORE / "a/notes.md").read_text() == "my edit"


def test_a_file_that_cannot_be_written_whole_changes_nothing(stocked):
    import resource

    write("big", {"SKILL.md": skill_md("big"), "data": bytes(200_000)})
    before = snapshot(STORE, skip=[])
    result = spawn(
        "install",
        "big",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000,) * 2),
    )
    assert (result.returncode, b"no space" in result.stderr) == (1, True)
    assert snapshot(STORE, skip=[]) == before


def test_a_read_only_store_is_readable_and_refuses_changes(stocked):
    def read_only(event, arguments):
        is_write = event in WRITES or (event == "open" and arguments[2] & (os.O_RDWR | os.O_WRONLY))
        if is_write and ".skills" in str(arguments[:2]):
            raise OSError(errno.EROFS, "Read-only file system")

    def use():
        assert len(names()) == len(names("install", FIXTURES, key="unchanged")) == 6
        assert "read-only" in refusal("remove", "tidy-csv")["message"]
        return 0

    assert in_child(use, read_only) == 0


def test_eight_installs_at_once_lose_no_lock_entry(github):
    wanted = [f"s{number}" for number in range(8)]
    github("acme/kit", skills(*wanted))
    running = [subprocess.Popen([*PROGRAM, "install", f"acme/kit@{name}"]) for name in wanted]
    assert [process.wait(120) for process in running] == [0] * 8
    assert names() == list(lock()["skills"]) == wanted
    assert len(data("history")["changes"]) == 8


def test_a_reader_never_sees_half_a_change():
    write("src", skills(*(f"s{number}" for number in range(30))))

    def churn():
        for _ in range(8):
            SkillsManagementManager().install_skill("src")
            spawn("undo")

    writer = threading.Thread(target=churn)
    writer.start()
    manager, seen = SkillsManager(), set()
    while writer.is_alive():
        seen.add(len(manager.get_skills_metadata()))
    assert seen == {0, 30}


@pytest.mark.parametrize("target", ["../victim", "out/victim"])
def test_a_forged_journal_or_history_reaches_nothing_outside(stocked, target):
    write(".", {"victim": "safe", ".skills/out": Path("..")})
    renames = [[".skillctl/work/new/0", target, None]]
    write(
        STORE,
        {".skillctl/work/change/journal.json": json.dumps({"version": 1, "renames": renames})},
    )
    cli("list", status=None)
    shutil.rmtree(STORE / ".skillctl/work", ignore_errors=True)
    (record,) = STORE.glob(".skillctl/history/*/change.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"steps": [["add", target, ""]]}))
    assert refusal("undo", "--force")["code"] == "unsafe-path"
    assert Path("victim").read_text() == "safe"


@pytest.mark.parametrize("folder", [".skillctl", ".archived"])
def test_a_linked_private_folder_is_not_written_through(folder):
    Path("elsewhere").mkdir()
    write(STORE, {"a/SKILL.md": skill_md("a"), folder: Path("../elsewhere")})
    assert refusal("archive", "a")["code"] == "unsafe-path"
    assert os.listdir("elsewhere") == []
