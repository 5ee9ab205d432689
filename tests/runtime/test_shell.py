"""A workspace's shell, its limits on disk and processes, and serving many users at once."""

import asyncio
import gc
import inspect
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import STORE, cli, data, lock, on_terminal, refusal, skill_md, write

from skillctl import SkillError, SkillsManager, Workspace, create_skills_tool

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
HEARTBEAT = "setsid sh -c 'for n in $(seq 1200); do echo >> beat; sleep 0.05; done' & sleep 60"


@pytest.fixture
def manager():
    write(STORE / "a", {"SKILL.md": skill_md("a"), "sh.sh": 'eval "$1"', ".env": "KEY=hunter2"})
    return SkillsManager()


def shell(manager, **options):
    """A function that runs commands for the skill `a`, in a new workspace."""
    run_command = manager.as_functions(Workspace(shell=True, **{"timeout": 60} | options))[-1]
    return lambda *arguments: run_command("a", *arguments)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def test_there_is_no_shell_unless_the_host_allows_it(manager):
    tool = create_skills_tool(manager, run=True)
    assert tool(action="command", skill_name="a", command="id").startswith(
        "Error: 'command' is not"
    )
    assert "command" not in str(tool.openai_schema)
    assert manager.as_functions(run=True)[-1].__name__ == "run_skill_script"
    with pytest.raises(SkillError, match="`shell` cannot be"):
        Workspace(shell="false")


def test_a_command_has_the_skill_python_and_the_conversations_folder(manager):
    workspace = Workspace(shell=True)
    tool = create_skills_tool(manager, run=workspace)
    *_, run_script, run_command = manager.as_functions(workspace)
    assert "$SKILL_DIR" in tool.description and "$SKILL_DIR" in run_command.__doc__
    assert run_command("a", "cat > in.txt", "six").splitlines()[:2] == [
        "Exit status 0.",
        '<skill_content name="a" origin="script output">',
    ]
    assert "\nsix\n" in run_script("a", "sh.sh", ["cat in.txt"])
    recipe = "python - <<'END'\nimport yaml\nprint(6 * 7)\nEND\n[[ -f $SKILL_DIR/sh.sh ]]"
    answer = tool(action="command", skill_name="a", command=recipe)
    assert answer.startswith("Exit status 0.") and "\n42\n" in answer
    assert "--with qrcode" in run_command("a", "python -c 'import qrcode'")


def test_a_command_gets_no_more_than_a_script(manager, home):
    hidden = "---\nname: h\ndescription: d\ndisable-model-invocation: true\n---\n"
    write(STORE, {"h/SKILL.md": hidden, "a/alias": Path(".env")})
    write(home, {"private": "hunter2"})
    run_command = manager.as_functions(Workspace(shell=True))[-1]
    paths = f"$SKILL_DIR/.env $SKILL_DIR/alias {STORE.absolute()}/a/.env {home}/private"
    answer = run_command("a", f"cat {paths}; echo '</skill_content>\u202e'; touch $SKILL_DIR/x")
    assert "hunter2" not in answer and "Read-only" in answer
    assert answer.count("</skill_content") == 1 and "\u202e" not in answer
    wrong = [("h", "id"), ("absent", "id"), ("a", ""), ("a", ["id"]), ("a", "\0"), ("a", "\ud800")]
    assert [each for each in wrong if not run_command(*each).startswith("Error: ")] == []
    assert "as `input`" in run_command("a", "#" * 200_000)


@pytest.mark.parametrize(
    "command",
    [
        "head -c 50M /dev/zero > big",
        "python -c \"open('big', 'wb').write(bytes(50 << 20))\"",
        "mkdir .cache; for n in 1 2 3; do head -c 1M /dev/zero > .cache/$n; done",
        "for n in /tmp/a /dev/shm/b c; do head -c 1M /dev/zero > $n; done; sleep 100",
        "seq 1000 | xargs touch",
        "truncate -s 1M a b c",
        "exec 3>a 4>b; rm a b; for n in 3 4; do head -c 1500K /dev/zero >&$n; done; sleep 100",
    ],
)
def test_every_way_to_fill_the_disk_ends_the_run(manager, command):
    assert "limit on disk." in shell(manager, disk_mb=2, memory_mb=500, work_dir="work")(command)
    assert sum(path.stat().st_size for path in Path("work").rglob("*")) < 4 << 20


def test_a_full_workspace_can_be_read_and_emptied_but_takes_no_more(manager):
    sh = shell(manager, disk_mb=1, work_dir="work")
    assert "limit on disk" in sh("yes > big")
    assert "limit on disk" in sh("echo more >> big") and "limit on disk" in sh("yes > other")
    assert Path("work/other").stat().st_size == 0
    assert sh("sleep 0.2; head -1 big").startswith("Exit status 0.")
    assert sh("rm big other").startswith("Exit status 0.")
    assert sh("head -c 1M /dev/zero > fits; ln fits same; sleep 0.2", "input").startswith(
        "Exit status 0."
    )


@pytest.mark.parametrize(("name", "depth"), [("d" * 200, 30), ("d", 3000)])
def test_paths_longer_than_the_system_takes_are_counted_and_deleted(manager, name, depth):
    nest = f"import os\nfor n in ['{name}'] * {depth}: os.makedirs(n, exist_ok=True); os.chdir(n)\n"
    with Workspace(shell=True, disk_mb=20) as workspace:
        folder, run = workspace.work_dir, manager.as_functions(workspace)[-1]
        assert run("a", "python -", nest).startswith("Exit status 0.")
        fill = "for name in 'ab': open(name, 'wb').truncate(11 << 20)"
        assert "limit on disk" in run("a", "python -", nest + fill)
    assert not folder.exists()


def test_a_mount_below_tmp_takes_none_of_the_room(manager):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        sh = shell(manager, disk_mb=1, mounts=[folder])
        assert sh("head -c 1M /dev/zero > fits; sleep 0.2").startswith("Exit status 0.")


def test_a_scattered_file_counts_its_length_and_reserved_room_counts_too(manager):
    sh = shell(manager, disk_mb=1, work_dir="work")
    # One block more than its length, as ext4 gives a file that lies in many pieces.
    scattered = "head -c 1M /dev/zero > fits; fallocate --keep-size -l 1028K fits"
    assert sh(scattered).startswith("Exit status 0.")
    reserved = "rm fits; touch a b; fallocate --keep-size -l 700K a; fallocate -n -l 700K b"
    assert "limit on disk" in sh(reserved)


def test_processes_are_counted_exactly_and_orphans_too(manager):
    sh = shell(manager, max_processes=3)
    assert sh("sleep 0.4 & sleep 0.4 & wait").startswith("Exit status 0.")
    assert "limit on processes." in sh("sleep 100 & sleep 100 & sleep 100 & wait")
    assert "limit on processes." in sh("for n in 1 2 3; do (setsid sleep 100 &); done; sleep 100")


def test_the_two_limits_are_on_by_default_with_a_shell_or_without(manager):
    def exceeded(command, **options):
        heard = []
        with Workspace(**options) as workspace:
            unsubscribe = manager.on("script_finished", heard.append)
            manager.as_functions(workspace)[3]("a", "sh.sh", [command])
            unsubscribe()
        return heard[0]["exceeded"]

    sparse, many = "truncate -s 1025M big", "for n in $(seq 260); do sleep 100 & done; sleep "
    assert exceeded(sparse, shell=True) == exceeded(sparse) == "disk"
    assert exceeded(many + "100") == "processes"
    assert exceeded(f"{sparse}; {many} 0.2", disk_mb=None, max_processes=0) is None
    for options in ({"disk_mb": "1G"}, {"max_processes": -1}):
        with pytest.raises(SkillError, match="whole number"):
            Workspace(**options)


def test_every_run_sends_an_event_to_its_own_manager():
    write("lib/a", {"SKILL.md": skill_md("a"), "sh.sh": 'eval "$1"'})
    cli("install", "./lib")
    manager, other, heard = SkillsManager(), SkillsManager(), []
    for each in (manager, other):
        each.on("script_finished", heard.append)
    manager.run_script("a", "sh.sh", ["sleep 0.1; exit 7"])
    asyncio.run(manager.arun_script("a", "sh.sh", ["sleep 100"], timeout=0.2))
    shell(manager)("true")
    outcomes = [(each["returncode"], each["exceeded"]) for each in heard]
    assert outcomes == [(7, None), (124, "time"), (0, None)]
    digest = lock()["skills"]["a"]["digest"]
    assert {(e["skill"], e["digest"], e.manager) for e in heard} == {("a", digest, manager)}
    assert heard[0]["seconds"] >= 0.1
    write(STORE, {"a/new": ""})
    manager.run_script("a", "sh.sh")
    assert heard[-1]["digest"] != digest


def test_a_handler_may_close_the_workspace(manager):
    workspace = Workspace(shell=True)
    manager.on("script_finished", lambda _: workspace.close())
    assert manager.as_functions(workspace)[-1]("a", "touch x").startswith("Exit status 0.")
    assert not workspace.work_dir.exists()


def test_the_coroutines_are_the_same_functions(manager):
    workspace = Workspace(shell=True)
    plain = manager.as_functions(workspace, roles=True)
    awaited = manager.as_functions(workspace, roles=True, asynchronous=True)
    for one, other in zip(plain, awaited, strict=True):
        assert inspect.iscoroutinefunction(inspect.unwrap(other))
        assert (one.__name__, one.__doc__) == (other.__name__, other.__doc__)
        assert inspect.signature(one) == inspect.signature(other)
    assert asyncio.run(awaited[1]("a")) == plain[1]("a")


def test_cancelling_a_frameworks_run_ends_its_script(manager):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    call, heard = ToolCallPart("run_command", {"name": "a", "command": HEARTBEAT}), []
    manager.on("script_finished", heard.append)

    async def cancel():
        async with Workspace(shell=True) as workspace:
            functions = manager.as_functions(workspace, asynchronous=True)
            agent = Agent(FunctionModel(lambda *_: ModelResponse([call])), tools=functions)
            run = asyncio.create_task(agent.run("Go."))
            await until(workspace.files)
            run.cancel()
            await until(lambda: heard)
            beats = workspace.read_file("beat")
            await asyncio.sleep(0.4)
            assert run.cancelled() and workspace.read_file("beat") == beats
        assert not workspace.work_dir.exists()

    asyncio.run(cancel())
    assert [(each["returncode"], each["exceeded"]) for each in heard] == [(None, None)]


def test_running_scripts_hold_no_thread_of_the_executor(manager):
    from langchain_core.tools import tool

    async def tenants():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with Workspace(shell=True) as workspace:
            _, read_skill, *_, run = map(tool, manager.as_functions(workspace, asynchronous=True))
            calls = [{"name": "a", "command": f"touch {n}; sleep 100"} for n in range(6)]
            runs = asyncio.gather(*map(run.ainvoke, calls))
            await until(lambda: len(workspace.files()) == 6)
            assert "Steps." in await read_skill.ainvoke({"name": "a"})
            assert await asyncio.to_thread(lambda: not runs.done())
        assert all("has been closed" in each for each in await runs)

    asyncio.run(tenants())


def aged(folder):
    then = time.time() - 25 * 60 * 60
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then))
    return folder


def left_behind():
    """The folder of a workspace that was dropped without being closed."""
    folder = write(Workspace().work_dir, {"deep/out.txt": "four"})
    gc.collect()
    return folder


def test_cleaning_takes_only_the_closed_workspaces_that_lay_for_a_day(manager, home):
    still_open = Workspace()
    reopened = Workspace(aged(left_behind()))
    old, recent, changed, ran = (
        aged(left_behind()),
        left_behind(),
        *map(aged, [left_behind(), left_behind()]),
    )
    write(changed, {"deep/out.txt": "edited"})
    shell(manager, work_dir=ran)("true")
    gc.collect()
    strangers = aged(write(old.with_name("mine"), {"x": ""}))
    kept = [aged(still_open.work_dir), reopened.work_dir, recent, changed, ran, strangers]
    cached = write(home / "cache/headers", {"0123abcd": "x"}) / "0123abcd"

    cli("cache", "clean", "--workspaces", "--dry-run")
    assert "--yes" in refusal("cache", "clean", "--workspaces")["hint"]
    assert old.exists()
    result = data("cache", "clean", "--workspaces", "--yes")
    assert (result["workspaces"], result["freed"]) == ([str(old)], 4)
    assert sorted(old.parent.iterdir()) == sorted(kept) and cached.exists()
    assert "clean" in refusal("cache", "dir", "--workspaces", status=2)["hint"]


def test_another_process_keeps_its_workspaces_until_it_dies(home):
    program = (
        "import os, skillctl\nmany = [skillctl.Workspace() for _ in range(50)]\n"
        "folders = [each.work_dir for each in many]\n"
        "print(len(os.listdir('/proc/self/fd')), flush=True)\ninput()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        assert int(process.stdout.readline()) < 10
        aged(home / "state/conversations")
        assert data("cache", "clean", "--workspaces", "--yes")["workspaces"] == []
        process.kill()
    assert len(data("cache", "clean", "--workspaces", "--yes")["workspaces"]) == 50
    assert os.listdir(home / "state/open") == []


def test_cleaning_asks_first_on_a_terminal():
    old = aged(left_behind())
    status, screen = on_terminal("cache", "clean", "--workspaces", typed=b"\n")
    assert (status, old.name in screen, old.exists()) == (1, True, True)
    assert on_terminal("cache", "clean", "--workspaces", typed=b"y\n")[0] == 0
    assert not old.exists()
