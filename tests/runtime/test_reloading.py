"""Skills' tools that change, break or load slowly while they are in use."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support import STORE, cli, skill_md, write

from skillctl import Governor, SkillError, SkillRegistry, SkillsManager

LATE_IMPORT = """
import rendezvous
from skillctl import skill

@skill
def answer():
    rendezvous.pause()
    import helper
    from lib import deep
    return [{version}, helper.X, deep.X]
"""
PAGED_SERVER = """
import json, sys

PAGES = json.loads(sys.argv[1])
for line in sys.stdin:
    request = json.loads(line)
    params, reply = request.get("params") or {}, {"error": {"code": -32602, "message": "no"}}
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
        reply = {"result": about | {"protocolVersion": params["protocolVersion"]}}
    elif request["method"] == "tools/call":
        reply = {"result": {"content": [{"type": "text", "text": params["name"]}]}}
    elif request["method"] == "tools/list" and (page := PAGES.get(params.get("cursor", "first"))):
        tools = [{"name": page[0], "inputSchema": {"type": "object"}}]
        reply = {"result": {"tools": tools} | ({"nextCursor": page[1]} if page[1:] else {})}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""


def add_skill(name, files):
    write(STORE / name, {"SKILL.md": skill_md(name)} | files)


def tool(name, result, before=""):
    return f"{before}\nfrom skillctl import skill\n@skill\ndef {name}():\n    return {result}\n"


def version(number):
    module = f"X = {number}"
    return {
        "tools.py": LATE_IMPORT.format(version=number),
        "helper.py": module,
        "lib/deep.py": module,
    }


@pytest.fixture
def rendezvous(monkeypatch):
    """The first code to call `pause` waits there until the test lets it go."""
    reached, go = threading.Event(), threading.Event()

    def pause():
        if not reached.is_set():
            reached.set()
            assert go.wait(60)

    module = SimpleNamespace(pause=pause, reached=reached, go=go)
    monkeypatch.setitem(sys.modules, "rendezvous", module)
    yield module
    go.set()


@pytest.fixture
def governor():
    with SkillsManager() as manager:
        registry = SkillRegistry()
        manager.load_tools(registry, trust="*")
        yield Governor(registry, manager=manager)


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_call_ends_on_the_code_that_it_began_with(governor, rendezvous, is_removed):
    def packages():
        return {name for name in sys.modules if name.startswith("_skillctl_tools_")}

    before = packages()
    add_skill("a", version(1))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(governor.call, "answer")
        assert rendezvous.reached.wait(60)
        old = packages() - before
        if is_removed:
            cli("archive", "a")
            assert governor.available() == []
        else:
            add_skill("a", version(2))
            assert governor.call("answer") == [2, 2, 2]
        rendezvous.go.set()
        assert running.result() == [1, 1, 1]
    assert old
    assert not old & packages()


@pytest.mark.parametrize(
    "broken", [{"tools.py": "def ("}, {"helper.py": "1 / 0"}, {"mcp.json": "{"}]
)
def test_the_last_good_version_stays_while_a_file_is_broken(governor, broken, caplog):
    add_skill("a", {"tools.py": tool("answer", "helper.X", "import helper"), "helper.py": "X = 1"})
    assert governor.call("answer") == 1
    add_skill("a", broken)
    assert governor.call("answer") == governor.call("answer") == 1
    assert caplog.text.count("the last good version stays") == 1
    (STORE / "a/mcp.json").unlink(missing_ok=True)
    add_skill("a", {"tools.py": tool("answer", 2)})
    assert governor.call("answer") == 2


@pytest.mark.parametrize("flags", [[], ["--always"]])
def test_a_good_version_does_not_outlast_its_trust(flags):
    add_skill("a", {"tools.py": tool("answer", 1)})
    cli("trust", "a", *flags)
    with SkillsManager() as manager:
        governor = Governor(SkillRegistry(), manager=manager)
        assert governor.call("answer") == 1
        add_skill("a", {"tools.py": "def ("})
        if flags:
            assert governor.call("answer") == 1
            cli("trust", "a", "--revoke")
        with pytest.raises(SkillError, match="no tool"):
            governor.call("answer")


def test_a_slow_import_holds_up_only_its_own_skill(governor, rendezvous):
    add_skill("a", {"tools.py": tool("slow", 1)})
    add_skill("b", {"tools.py": tool("quick", 1)})
    governor.available()
    add_skill("a", {"tools.py": tool("slow", 2, "import rendezvous; rendezvous.pause()")})
    assert (governor.call("quick"), rendezvous.reached.is_set()) == (1, False)
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(governor.call, "slow") for _ in range(2)]
        assert rendezvous.reached.wait(60)
        add_skill("b", {"tools.py": tool("quick", 2)})
        add_skill("c", {"tools.py": tool("fresh", 3)})
        assert (governor.call("quick"), governor.call("fresh")) == (2, 3)
        assert {meta.name for meta in governor.available()} == {"slow", "quick", "fresh"}
        assert not any(call.done() for call in calls)
        rendezvous.go.set()
        assert [call.result() for call in calls] == [2, 2]


def test_a_call_looks_at_no_other_skill(monkeypatch):
    add_skill("a", {"tools.py": tool("answer", 1)})
    registry = SkillRegistry()
    registry.register("own")(lambda: 0)
    with SkillsManager() as manager:
        manager.load_tools(registry, trust="*")
        governor = Governor(registry, manager=manager)
        with monkeypatch.context() as patch:
            patch.setattr("skillctl.store.scan.Scanner.scan", None)
            assert (governor.call("answer"), governor.call("own")) == (1, 0)
        add_skill("b", {"tools.py": tool("own", 2)})
        assert governor.call("own") == 2


@pytest.mark.parametrize(
    ("pages", "found"),
    [
        ({"first": ["a.b", ""], "": ["a_b", "next"], "next": ["c.d"]}, ["a.b", "a_b", "c.d"]),
        # Older servers end with an empty cursor, and then repeat themselves or refuse it.
        ({"first": ["c.d", ""], "": ["c.d", ""]}, ["c.d"]),
        ({"first": ["c.d", ""]}, ["c.d"]),
    ],
)
def test_every_tool_of_a_server_is_reached(governor, pages, found):
    config = {"command": sys.executable, "args": ["server.py", json.dumps(pages)]}
    add_skill("s", {"server.py": PAGED_SERVER, "mcp.json": json.dumps(config)})
    names = [meta.name for meta in governor.available()]
    assert (list(map(governor.call, names)), names[-1]) == (found, "s_c_d")


def test_a_folder_of_modules_beats_a_stray_folder_of_its_name(governor, monkeypatch):
    monkeypatch.syspath_prepend(write("host", {"lib/notes.txt": ""}).absolute())
    add_skill(
        "a", {"tools.py": tool("answer", "own.X", "from lib import own"), "lib/own.py": "X = 1"}
    )
    assert governor.call("answer") == 1
