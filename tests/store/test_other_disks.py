"""Mounts, container layers, other users' files, and links to the lock."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from store.test_transactions import kill, struck_at
from support import (
    PROGRAM,
    STORE,
    cli,
    codes,
    data,
    names,
    on_call,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    spawn,
    write,
)

pytestmark = [posix_only, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]
STRANGER = 65534
WITHOUT_ROOTS_POWERS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def works(*command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


as_root = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() or not works(*WITHOUT_ROOTS_POWERS, "true"),
    reason="needs root, to make another user's files",
)


def with_mounts(setup, script):
    """Run a shell script in a mount namespace of its own."""
    if not works("unshare", "-m", "sh", "-ec", setup):
        pytest.skip("cannot mount here")
    define = f'skillctl() {{ "{sys.executable}" -m skillctl "$@"; }}'
    command = ["unshare", "-m", "sh", "-ec", f"{define}\n{setup}\n{script}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def as_user(*arguments, status=0):
    done = subprocess.run(
        [*WITHOUT_ROOTS_POWERS, *PROGRAM, *arguments], capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stderr


def give_away(path, mode=None):
    for each in (Path(path), *Path(path).rglob("*")):
        os.chown(each, STRANGER, STRANGER)
    if mode is not None:
        os.chmod(path, mode)


@pytest.fixture
def outdated():
    cli("install", write("src", skills("a", "b") | {"skills/a/same.md": "Same."}))
    write("src", {f"skills/{name}/SKILL.md": skill_md(name, "New.") for name in "ab"})


def test_an_update_leaves_unchanged_files_the_same_files(outdated):
    folder = write(STORE / "a", {"mine/log": "one", "locked": "x"})
    os.link(folder / "locked", "elsewhere")
    modes = {"": 0o700, "mine": 0o700, "locked": 0o444, "SKILL.md": 0o600}
    for name, mode in modes.items():
        (folder / name).chmod(mode)
    os.utime(folder / "same.md", (1000, 1000))
    with open(folder / "mine/log", "a") as log:
        cli("update")
        log.write(" two")
    assert (folder / "mine/log").read_text() == "one two"
    assert {name: (folder / name).stat().st_mode & 0o777 for name in modes} == modes
    assert (folder / "same.md").stat().st_mtime == 1000
    assert (folder / "locked").samefile("elsewhere")
    cli("undo", "--force")
    assert (folder / "mine/log").read_text() == "one"


def test_without_hard_links_modes_and_times_are_copied(outdated, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    (STORE / "a/same.md").chmod(0o444)
    os.utime(STORE / "a/same.md", (1000, 1000))
    cli("update")
    status = (STORE / "a/same.md").stat()
    assert (status.st_mode & 0o777, status.st_mtime) == (0o444, 1000)


def test_a_write_to_a_replaced_file_that_is_still_open_is_kept(outdated):
    with (
        open(STORE / "a/SKILL.md", "a", buffering=1) as late,
        on_call(
            "rename", lambda old, _: old.endswith("work/change"), lambda: late.write("Late.\n")
        ),
    ):
        assert codes(data("update")) == ["kept"]
    assert "Late." in cli("show", "--archived", "a").out


def test_a_shell_that_stands_in_an_updated_skill_can_go_on(outdated):
    subprocess.run(["git", "init", "-q"], check=True)
    program = " ".join(PROGRAM)
    script = "cd .skills/a && S update && S status && S remove a; S list".replace("S", program)
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    assert "a  clean" in done.stdout
    assert "cd ." in done.stderr.splitlines()[0]
    assert done.stderr.splitlines()[-1].endswith("has gone; leave it")
    assert done.returncode == 0


def test_twelve_updates_at_once_all_succeed(github):
    repository = github("acme/kit", skills("a"))
    cli("install", "acme/kit")
    repository.commit({"skills/a/new.md": "New."})
    running = [subprocess.Popen([*PROGRAM, "update"], stdout=subprocess.DEVNULL) for _ in range(12)]
    assert [process.wait(240) for process in running] == [0] * 12
    assert [each["action"] for each in data("history")["changes"]] == ["update", "install"]


def test_a_wait_for_the_lock_is_explained(stocked):
    import fcntl

    with open(STORE / ".skillctl/mutex") as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        waiting = subprocess.Popen([*PROGRAM, "remove", "tidy-csv"], stderr=subprocess.PIPE)
        assert b"Waiting for another skillctl" in waiting.stderr.readline()
    assert waiting.communicate()[1] == b""
    assert waiting.returncode == 0


def test_no_deletion_crosses_a_mount(outdated):
    write(".", {"outside/precious": "x", ".skills/a/data/.keep": ""})
    script = "skillctl update && exit 1; skillctl remove a && exit 1; skillctl remove b"
    done = with_mounts("mount --bind outside .skills/a/data", script)
    assert done.stderr.count("data is a mount") == 2
    assert "Updated b" in done.stdout
    assert (os.listdir("outside"), names()) == (["precious"], ["a"])


def test_a_store_in_a_container_layer_can_be_changed(outdated, tmp_path):
    cli("link", "claude-code", "--copy")
    for name in ("upper", "merged"):
        (tmp_path / name).mkdir()
    setup = """mount -t tmpfs none ../upper; mkdir ../upper/u ../upper/w
    layers=lowerdir=.,upperdir=../upper/u,workdir=../upper/w
    mount -t overlay -o $layers,redirect_dir=off overlay ../merged
    """
    script = """cd ../merged
    skillctl update a; skillctl archive b; skillctl status --check; skillctl doctor
    grep New .claude/skills/a/SKILL.md; test ! -e .claude/skills/b
    skillctl undo; skillctl undo; diff -r -x .skillctl . ../project
    skillctl undo; skillctl undo; test "$(ls .skills)" = ""
    """
    assert "warning" not in with_mounts(setup, script).stderr


def test_skills_are_adopted_from_another_volume(home):
    (home / ".claude").mkdir()
    write(".", skills("a"))
    script = """cp -r skills ~/.claude
    skillctl migrate -g; test -L ~/.claude/skills/a; test -f ~/.skills/a/SKILL.md
    skillctl undo -g; test ! -L ~/.claude/skills/a; test "$(ls -A ~/.claude/skills)" = a
    test -f ~/.claude/skills/a/SKILL.md
    """
    assert "warning" not in with_mounts("mount -t tmpfs none ~/.claude", script).stderr


@pytest.mark.parametrize("command", [["update", "a"], ["archive", "a"]])
def test_a_kill_at_any_step_of_a_crossing_loses_nothing(outdated, command, monkeypatch):
    write(STORE, {"a/mine/notes.md": "Mine."})
    shutil.copytree(STORE, "saved")
    before, rename = snapshot(STORE), os.rename

    def as_in_a_lower_layer(source, destination):
        if (
            Path(source) == (STORE / "a").absolute()
            and Path(source, "same.md").stat().st_mtime == 1
        ):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, destination)

    outcomes = set()
    for step in itertools.count():
        shutil.rmtree(STORE)
        shutil.copytree("saved", STORE)
        os.utime(STORE / "a/same.md", (1, 1))
        with monkeypatch.context() as patch:
            patch.setattr(os, "rename", as_in_a_lower_layer)
            if struck_at(step, kill, command) is None:
                break
        outcomes.add(is_done := len(data("history")["changes"]) == 2)
        if is_done:
            cli("undo")
        assert snapshot(STORE) == before, step
    assert outcomes == {False, True}


@as_root
@pytest.mark.parametrize("mode", [0o755, 0o700])
def test_what_cannot_be_deleted_is_set_aside_and_blocks_nothing(outdated, mode):
    give_away(write(STORE, {"a/__pycache__/x.pyc": "x"}) / "a/__pycache__", mode)
    said = as_user("remove", "a")
    assert "set aside" in said
    assert "belongs to nobody" in said
    assert as_user("update") == as_user("undo") == as_user("undo") == ""
    assert names() == ["a", "b"]


@as_root
def test_an_unreadable_copy_blocks_only_itself(outdated):
    cli("link", "claude-code", "--copy")
    give_away(".claude/skills/a/same.md", 0o600)
    assert "belongs to nobody" in as_user("update")
    assert "New." in Path(".claude/skills/b/SKILL.md").read_text()
    assert "New." not in Path(".claude/skills/a/SKILL.md").read_text()


@as_root
def test_an_unreadable_skill_blocks_only_itself(outdated):
    cli("link", "claude-code", "--copy")
    give_away(STORE / "a/same.md", 0o600)
    as_user("update", status=1)
    assert "New." in Path(".claude/skills/b/SKILL.md").read_text()
    assert "belongs to nobody" in as_user("remove", "a", status=1)
    as_user("remove", "b")
    assert names() == ["a"]


@as_root
def test_a_store_whose_records_another_user_made_names_them(outdated):
    give_away(STORE / ".skillctl")
    assert f'chown -R "$USER" {(STORE / ".skillctl").absolute()}`' in as_user("update", status=1)


@as_root
@pytest.mark.parametrize("folder", [".skills/a", "lib/a", ".claude/skills/a"])
def test_root_leaves_a_users_files_the_users(folder):
    give_away(write(folder, {"SKILL.md": "\ufeff" + skill_md("a")}), 0o700)
    Path(folder, "SKILL.md").chmod(0o640)
    cli(*(["migrate"] if ".claude" in folder else ["validate", "--fix", folder]))
    found = [Path(folder, name).stat() for name in ("", "SKILL.md")]
    assert [(s.st_uid, s.st_mode & 0o777) for s in found] == [(STRANGER, 0o700), (STRANGER, 0o640)]


def test_a_lock_that_is_a_link_is_written_through_where_that_is_safe(home, tmp_path):
    empty = '{"version": 1, "skills": {}}'
    write("src", skills("a"))
    write(home, {"dotfiles/lock": empty, ".skills/skillctl.lock": Path("../dotfiles/lock")})
    cli("install", "src", "-g")
    assert (home / ".skills/skillctl.lock").is_symlink()
    assert '"a"' in (home / "dotfiles/lock").read_text()
    write(tmp_path, {"outside": empty, "project/inside": empty, "project/.git/lock": empty})
    for target in ("../../outside", "../.git/lock"):
        write(STORE, {"skillctl.lock": Path(target)})
        assert refusal("install", "src")["code"] == "unsafe-path"
        write(STORE, {"skillctl.lock": None})
    write(STORE, {"skillctl.lock": Path("../inside")})
    cli("install", "src")
    assert '"a"' in Path("inside").read_text()
    cli("undo")
    assert ((STORE / "skillctl.lock").is_symlink(), '"a"' in Path("inside").read_text()) == (
        True,
        False,
    )


def test_a_full_disk_names_what_frees_space(stocked):
    import resource

    write(STORE, {"tidy-csv/big": bytes(100_000)})

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)

    assert b"history --prune" in spawn("remove", "tidy-csv", preexec_fn=little_room).stderr
    no_room = spawn(
        "history",
        "--prune",
        "--yes",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert (no_room.returncode, data("history")["changes"]) == (0, [])
    assert "tidy-csv" in names()


def test_a_lock_that_was_pulled_after_a_crash_stays(outdated):
    from store.test_transactions import crash_before_commit

    pulled = (STORE / "skillctl.lock").read_text().replace("./src", "./theirs")
    crash_before_commit(["install", write("c", {"SKILL.md": skill_md("c")})])
    write(STORE, {"skillctl.lock": pulled})
    assert codes(data("list")) == ["unfinished-change"]
    assert ((STORE / "skillctl.lock").read_text(), names()) == (pulled, ["a", "b"])
    assert not (STORE / ".archived").exists()
