"""Working folders, whole versions, limits and cancelling, for a script that the host runs."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import PROGRAM, STORE, cli, skill_md, spawn, write

from skillctl import SkillError, SkillsManager

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
HEARTBEAT = "setsid sh -c 'for n in $(seq 1200); do echo >> beat; sleep 0.05; done' & sleep 60"


def skill(**scripts):
    files = {name.replace("_", "."): text for name, text in scripts.items()}
    write(STORE / "a", files | {"SKILL.md": skill_md("a")})
    return SkillsManager()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_still(path):
    size = path.stat().st_size
    time.sleep(0.4)
    return path.stat().st_size == size


def test_each_caller_can_have_a_folder_of_its_own(tmp_path):
    manager = skill(x_sh='echo "$1" > out.txt; sleep 0.3; cat out.txt')
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda n: manager.run_script("a", "x.sh", n, work_dir=tmp_path / n), "0123")
        )
    for n, result in zip("0123", results, strict=True):
        assert (result.stdout, result.files) == (f"{n}\n", ["out.txt"])
        assert (result.work_dir / "out.txt").read_text() == f"{n}\n"
    first, second = (manager.run_script("a", "x.sh").work_dir for _ in range(2))
    assert first != second


def test_a_new_folder_stays_only_if_the_script_wrote_there(home):
    manager = skill(x_sh='ls; mkdir .cache; [ -z "$1" ] || echo > "$1"')
    kept = manager.run_script("a", "x.sh", "out.txt").work_dir
    idle = manager.run_script("a", "x.sh")
    assert (idle.stdout, idle.work_dir.exists()) == ("", False)
    with pytest.raises(SkillError, match="cannot mount"):
        manager.run_script("a", "x.sh", mounts=["absent"])
    assert list(home.glob("state/conversations/*")) == [kept]
    assert (kept / "out.txt").exists()


def test_only_what_this_run_wrote_is_listed_and_never_a_link():
    manager = skill(x_sh='mkdir -p d .cache; echo > "d/$1"; echo > .cache/x; ln -sf d/one link')
    assert manager.run_script("a", "x.sh", "one", work_dir="work").files == ["d/one"]
    assert manager.run_script("a", "x.sh", "two", work_dir="work").files == ["d/two"]


def test_a_working_folder_that_holds_the_store_does_not_show_it():
    result = skill(x_sh="find . -name SKILL.md; touch .skills/x").run_script(
        "a", "x.sh", work_dir="."
    )
    assert (result.stdout, (STORE / "x").exists()) == ("", False)


@pytest.mark.parametrize(("change", "stored"), [(["update"], ["two "]), (["remove", "a"], [])])
def test_a_running_script_keeps_the_version_that_it_began_with(change, stored, github):
    script = 'touch begun; until [ -e go ]; do sleep 0.02; done; cd "$SKILL_DIR"; cat v node_*/m'
    repo = github("acme/kit", {"a/SKILL.md": skill_md("a"), "a/x.sh": script, "a/v": "one "})
    cli("install", "github:acme/kit")
    write(STORE, {"a/node_modules/m": "module"})
    repo.commit({"a/v": "two "})
    with ThreadPoolExecutor() as pool:
        run = pool.submit(SkillsManager().run_script, "a", "x.sh", work_dir="work", timeout=60)
        until(Path("work/begun").exists)
        cli(*change)
        Path("work/go").touch()
    assert run.result().stdout == "one module"
    assert [path.read_text() for path in STORE.glob("a/v")] == stored


def test_the_copy_of_a_killed_run_is_cleared_by_the_next(home):
    manager = skill(x_sh="touch begun; sleep 60", y_sh="")
    with subprocess.Popen([*PROGRAM, "run", "a", "x.sh", "--here"]) as process:
        until(Path("begun").exists)
        manager.run_script("a", "y.sh")
        assert len(list(home.glob("state/running/*/skill-*/x.sh"))) == 1
        process.kill()
    manager.run_script("a", "y.sh")
    assert os.listdir(home / "state/running") == []


def test_a_run_that_ends_spares_the_lock_of_one_that_is_starting(home):
    """Without its lock, that run's copy would be taken for abandoned."""
    not_yet_taken = write(home / "state/running", {"0123456789abcdef.lock": ""})
    skill(x_sh="").run_script("a", "x.sh")
    assert os.listdir(not_yet_taken) == ["0123456789abcdef.lock"]


def test_python_may_be_started_through_a_path_that_goes_up():
    skill(x_py="import yaml; print('ran')")
    python = os.path.relpath(sys.executable)
    assert python.startswith("..")
    done = subprocess.run([python, *PROGRAM[1:], "run", "a", "x.py"], capture_output=True)
    # Python 3.14 itself warns of such a path.
    said = [line for line in done.stderr.splitlines() if not line.startswith(b"<frozen site>")]
    assert (done.stdout, said) == (b"ran\n", [])


def test_here_starts_in_the_current_folder_and_new_files_are_named_without_it():
    skill(x_sh='tr a-z A-Z > "$2" < "$1"', y_sh="ls -A .skills; touch new")
    Path("in.txt").write_text("text")
    lost = spawn("run", "a", "x.sh", "--mount", ".", "--", "in.txt", "out.txt", text=True)
    assert lost.returncode and "in.txt; --here" in lost.stderr
    assert Path(lost.stderr.partition("Wrote out.txt in ")[2].splitlines()[0], "out.txt").exists()

    done = spawn("run", "a", "x.sh", "--here", "--", "in.txt", "out.txt")
    assert (done.returncode, done.stderr, Path("out.txt").read_text()) == (0, b"", "TEXT")
    guarded = spawn("run", "a", "y.sh", "--here", "--mount", ".:ro")
    assert (guarded.stdout, Path("new").exists()) == (b"", False)
    assert spawn("run", "a", "y.sh", "--here", "--no-sandbox").returncode == 0
    assert Path("new").exists()


def test_memory_is_limited_for_one_process_and_for_all_together():
    many = "import os, time\nos.fork(); os.fork()\nheld = b'x' * 60_000_000\ntime.sleep(60)"
    manager = skill(
        one_py="import sys; held = b'x' * int(sys.argv[1])",
        many_py=many,
        tmp_sh="stat -f -c %T /tmp /dev/shm $HOME | uniq | wc -l; echo > /tmp/x && touch /dev/x",
    )
    assert manager.run_script("a", "one.py", ["50000000"], memory_mb=150).returncode == 0
    assert "MemoryError" in manager.run_script("a", "one.py", ["200000000"], memory_mb=150).stderr
    ended = manager.run_script("a", "many.py", memory_mb=150)
    assert (ended.returncode, ended.exceeded, ended.timed_out) == (137, "memory", False)
    on_disk = manager.run_script("a", "tmp.sh", memory_mb=150)
    assert (on_disk.stdout, "/dev/x" in on_disk.stderr) == ("1\n", True)
    assert b"--memory" in spawn("run", "a", "many.py", "--memory", "150").stderr


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_node_starts_under_a_limit_on_memory():
    assert skill(x_js="console.log(1)").run_script("a", "x.js", memory_mb=512).stdout == "1\n"


@pytest.mark.parametrize("script", ["yes", "yes >&2", "yes | head -c 1001"])
def test_a_script_is_ended_at_the_limit_on_output(script):
    result = skill(x_sh=script).run_script("a", "x.sh", max_output=1000)
    assert (result.exceeded, len(result.stdout + result.stderr)) == ("output", 1000)


def test_no_output_is_dropped_in_silence():
    manager = skill(x_sh="head -c 12000000 /dev/zero")
    cut, whole = manager.run_script("a", "x.sh"), manager.run_script("a", "x.sh", max_output=None)
    assert (cut.exceeded, len(cut.stdout)) == ("output", 10_000_000)
    assert (whole.exceeded, len(whole.stdout)) == (None, 12_000_000)


@pytest.mark.parametrize(
    "options",
    [{"memory_mb": -1}, {"max_output": "1"}, {"args": ["\0"]}, {"memory_mb": 9, "sandbox": False}],
)
def test_what_cannot_be_honoured_is_refused(options):
    with pytest.raises(SkillError) as refused:
        skill(x_sh="").run_script("a", "x.sh", **options)
    assert refused.value.code == "invalid-arguments"


def test_arun_script_leaves_the_loop_free():
    manager = skill(x_sh='touch "$1"; until [ -e "$2" ]; do sleep 0.02; done; cat')

    async def both():
        with pytest.raises(SkillError, match="no file"):
            await manager.arun_script("a", "absent.sh")
        runs = (
            manager.arun_script("a", "x.sh", list(n), input=n, timeout=60, work_dir="work")
            for n in ("ab", "ba")
        )
        return await asyncio.gather(*runs)

    assert [each.stdout for each in asyncio.run(both())] == ["ab", "ba"]


@pytest.mark.parametrize("sandbox", [True, False])
def test_cancelling_ends_every_process(sandbox):
    manager, beat = skill(x_sh=HEARTBEAT), Path("work/beat")

    async def cancel():
        run = asyncio.create_task(
            manager.arun_script("a", "x.sh", work_dir="work", sandbox=sandbox)
        )
        await asyncio.to_thread(until, beat.exists)
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run
        assert is_still(beat)

    asyncio.run(cancel())


def test_cancelling_a_script_as_it_starts_leaves_nothing_running(caplog):
    manager, beat = skill(x_sh=HEARTBEAT), write("work", {"beat": ""}) / "beat"

    async def cancel():
        for step in range(12):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(
                    manager.arun_script("a", "x.sh", work_dir="work"), step / 100
                )

    asyncio.run(cancel())
    assert is_still(beat)
    assert caplog.messages == []


def test_a_shebang_must_name_a_shell_and_not_merely_hold_its_letters():
    manager = skill(dash="#!/bin/dash\necho ran", other="#!/usr/bin/env pwsh\necho ran")
    assert manager.run_script("a", "dash").stdout == "ran\n"
    with pytest.raises(SkillError, match="not a Python, shell or Node script"):
        manager.run_script("a", "other")
