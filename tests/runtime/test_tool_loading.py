import json
import os
import py_compile
import queue
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from imitations import ON_WINDOWS, as_on_windows, windows_error
from support import (
    PROGRAM,
    STORE,
    cli,
    data,
    git,
    names,
    posix_only,
    refusal,
    skill_md,
    snapshot,
    spawn,
    write,
)

from skillctl import Governor, SkillError, SkillRegistry, SkillsManager

TUFFY = """
from pathlib import Path
from src.tools.registry import registry

@registry.register(name="note", description="Keep a note.",
                   parameters={"text": {"type": "string"}}, required=["text"])
def note(text):
    print("noise")
    Path(__file__).with_name("notes.json").write_text(text)
    return "kept"
"""
CHILD_SERVER = '''
import os
from mcp.server import MCPServer

server = MCPServer("child")

@server.tool()
def pid(greeting: str) -> str:
    """Say who I am."""
    return f"{greeting} {os.environ['WHO']} {os.getpid()}"

@server.tool()
def die() -> str:
    os._exit(1)

server.run()
'''


def returning(expression, imports="", name="answer"):
    return (
        f"from skillctl import skill\n{imports}\n@skill\ndef {name}():\n    return {expression}\n"
    )


def add_skill(name, files, under=STORE):
    return write(Path(under, name), {"SKILL.md": skill_md(name)} | files)


def tools(*options):
    return names("tools", *options, key="tools")


def test_nothing_runs_until_it_is_trusted(home):
    add_skill(
        "a",
        {
            "tools.py": returning(1, "open('ran', 'w')"),
            "mcp.json": '{"command": "touch", "args": ["ran"]}',
        },
        "src",
    )
    cli("install", "src")
    assert "skillctl trust a" in cli("tools").err
    assert refusal("call", "answer")["code"] == "not-found"
    cli("trust", "a", "--dry-run")
    assert SkillsManager().load_tools(SkillRegistry()) == []
    assert not list(Path().rglob("ran"))


def test_trust_is_per_user_and_place_and_can_be_revoked(stocked):
    before = snapshot(".", skip=[])
    cli("trust", "word-count")
    (listed,) = data("tools")["tools"]
    assert (listed["name"], listed["pack"], listed["parameters"]["required"]) == (
        "count_words",
        "word-count",
        ["text"],
    )
    assert cli("call", "count_words", "--args", '{"text": "a b c"}').out == "3\n"
    assert refusal("call", "count_words", "--args", '{"text": 1}')["code"] == "invalid-arguments"
    assert snapshot(".", skip=[]) == before
    shutil.copytree(STORE, "clone")
    assert tools("--dir", "clone") == tools("--whitelist", "tidy-csv") == []
    cli("trust", "word-count", "--revoke")
    assert tools() == []


def test_a_tuffy_skill_works_unchanged_and_its_own_data_does_not_lapse_trust():
    add_skill("scratchpad", {"tools.py": TUFFY})
    cli("trust", "scratchpad")
    for text in ("one", "two"):
        assert data("call", "note", "--args", json.dumps({"text": text})) == {"result": "kept"}
    assert data("tools")["tools"][0]["category"] == "docs"
    assert "required" in refusal("call", "note")["message"]
    assert "src" not in sys.modules


@pytest.mark.parametrize(
    "change",
    [
        {"tools.py": returning(2)},
        {"SKILL.md": skill_md("a", "New.")},
        {"lib/x.py": ""},
        {"mcp.json": "{}"},
        {"run": "#!/bin/sh"},
    ],
)
def test_an_edit_or_new_code_lapses_trust_unless_always(change):
    add_skill("a", {"tools.py": returning(1)})
    cli("trust", "a")
    write(STORE / "a", change)
    result = cli("tools", "--json")
    assert result.json["tools"] == []
    assert f"lapsed, since {next(iter(change))}" in result.err
    cli("trust", "a", "--always")
    write(STORE / "a", {"tools.py": returning(3)})
    assert data("call", "answer") == {"result": 3}


def test_an_update_or_another_source_lapses_trust():
    cli("install", add_skill("a", {"tools.py": returning(1)}, "src"))
    cli("trust", "a")
    write("src/a", {"settings.json": "{}"})
    assert "trust" in cli("update").err
    assert tools() == []
    cli("trust", "a", "--always")
    cli("install", add_skill("a", {"tools.py": returning(2)}, "other"), "--force")
    assert tools() == []


@pytest.mark.parametrize(
    "imports",
    [
        "import helper",
        "from . import helper",
        "import sys; sys.path.insert(0, __file__[:-8] + 'lib'); import deep as helper",
    ],
)
def test_helpers_are_each_skills_own_and_bytecode_is_never_loaded(imports, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    poisoned = {
        "tools.py": returning("'bytecode'"),
        "helper.py": "X = 'bytecode'",
        "lib/deep.py": "X = 'bytecode'",
    }
    folder = add_skill("a", poisoned)
    for file in poisoned:
        py_compile.compile(
            str(folder / file), invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH
        )
    write(
        folder,
        {
            "tools.py": returning("helper.X", imports),
            "helper.py": "X = 'a'",
            "lib/deep.py": "X = 'a'",
        },
    )
    add_skill(
        "b", {"tools.py": returning("helper.X", "import helper", "other"), "helper.py": "X = 'b'"}
    )
    with SkillsManager() as manager:
        assert [meta.func() for meta in manager.load_tools(SkillRegistry(), trust="*")] == [
            "a",
            "b",
        ]


@pytest.mark.parametrize(
    "files",
    [
        {"tools.py": "def ("},
        {"tools.py": returning(1, name="half") + "raise SystemExit(3)"},
        {"mcp.json": '{"command": "no-such-program"}'},
        {"mcp.json": json.dumps({"command": sys.executable, "args": ["-c", "pass"]})},
        {"mcp.json": '{"args": 1}'},
    ],
)
def test_a_broken_skill_warns_and_spoils_nothing_else(files):
    add_skill("bad", files)
    add_skill("good", {"tools.py": returning(1)})
    cli("trust", "bad", "good")
    result = cli("tools", "--json")
    assert [tool["name"] for tool in result.json["tools"]] == ["answer"]
    assert "warning: bad" in result.err


def test_hot_reload_replaces_tools_and_archiving_withdraws_them():
    add_skill("a", {"tools.py": returning(1) + returning(0, name="old")})
    registry, changes = SkillRegistry(), queue.Queue()
    registry.register("answer")(lambda: "the host's")
    with SkillsManager() as manager, manager.watch(changes.put):
        manager.load_tools(registry, trust=["a"])
        write(STORE, {"a/tools.py": returning(2)})
        changes.get(timeout=20)
        assert (registry.execute_skill("answer"), registry.get_skill("old")) == (2, None)
        cli("archive", "a")
        changes.get(timeout=20)
        assert registry.execute_skill("answer") == "the host's"


@posix_only
@pytest.mark.parametrize(("form", "prefix"), [("single", "a"), ("several", "kid")])
def test_mcp_json_reaches_a_real_server_restarts_it_and_stops_it(form, prefix, monkeypatch):
    monkeypatch.setenv("NAME", "child")
    config = {"command": sys.executable, "args": ["server.py"], "env": {"WHO": "${NAME}"}}
    config = config if form == "single" else {"mcpServers": {"kid": config}}
    add_skill("a", {"server.py": CHILD_SERVER, "mcp.json": json.dumps(config)})
    registry = SkillRegistry()
    with SkillsManager() as manager:
        assert [meta.name for meta in manager.load_tools(registry, trust="a")] == [
            f"{prefix}_pid",
            f"{prefix}_die",
        ]
        with pytest.raises(SkillError, match="failed"):
            registry.execute_skill(f"{prefix}_die")
        greeting, who, pid = registry.execute_skill(f"{prefix}_pid", greeting="I am the").rsplit(
            " ", 2
        )
        assert (greeting, who) == ("I am the", "child")
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)
    assert registry.all_packs() == []


@posix_only
def test_a_server_outlasts_its_own_errors_and_comes_back_after_a_quiet_death():
    refusing = (
        "@server.tool()\ndef no() -> str:\n    raise MCPError(-32602, 'not now')\n\nserver.run"
    )
    source = "from mcp import MCPError\n" + CHILD_SERVER.replace("server.run", refusing)
    config = {"command": sys.executable, "args": ["server.py"], "env": {"WHO": "me"}}
    add_skill("a", {"server.py": source, "mcp.json": json.dumps(config)})
    registry = SkillRegistry()

    def pid():
        return int(registry.execute_skill("a_pid", greeting="").split()[-1])

    with SkillsManager() as manager:
        manager.load_tools(registry, trust="a")
        first = pid()
        with pytest.raises(SkillError, match="not now"):
            registry.execute_skill("a_no")
        assert pid() == first
        os.kill(first, signal.SIGKILL)
        with suppress(ProcessLookupError):
            while True:
                os.kill(first, 0)
                time.sleep(0.05)
        time.sleep(0.3)
        assert pid() != first


def test_odd_tools_and_results_harm_no_other():
    odd = returning("{'name': 'caf\\udce9', 'n': float('inf')}")
    add_skill("odd", {"tools.py": odd + "@skill\ndef default(x=b'\\xff'): pass\n"})
    add_skill("builtin", {"tools.py": "from skillctl import skill\nskill(max)\n"})
    cli("trust", "odd", "builtin")
    assert tools() == ["answer", "default"]
    assert "caf" in cli("call", "answer").out


def test_a_tools_output_is_no_part_of_the_json():
    add_skill(
        "a",
        {
            "tools.py": returning(
                "print('noise') or os.system('echo child')", "import os; print('x')"
            )
        },
    )
    cli("trust", "a")
    assert json.loads(spawn("call", "answer", "--json").stdout) == {"result": 0}


def test_trusting_again_leaves_a_tools_data_unbound():
    add_skill("scratchpad", {"tools.py": TUFFY})
    for _ in range(2):
        cli("trust", "scratchpad")
        for text in "ab":
            cli("call", "note", "--args", json.dumps({"text": text}))


def test_two_managers_share_a_registry_but_not_a_whitelist():
    lazy = "from skillctl import skill\n@skill\ndef answer():\n"
    lazy += "    import helper\n    return helper.X\n"
    add_skill("a", {"tools.py": lazy, "helper.py": "X = 1"})
    add_skill("b", {"tools.py": returning(2, name="other")})
    cli("trust", "a", "b")
    registry = SkillRegistry()
    with SkillsManager() as first:
        first.load_tools(registry)
        with SkillsManager(whitelist=["a"]) as second:
            assert [meta.name for meta in Governor(registry, manager=second).available()] == [
                "answer"
            ]
        assert registry.execute_skill("answer") == 1


@posix_only
def test_a_signal_ends_a_call_that_waits_for_a_server():
    slow = "import time\n@server.tool()\ndef slow() -> str:\n"
    slow += "    open('busy', 'w')\n    time.sleep(60)\n"
    config = json.dumps({"command": sys.executable, "args": ["server.py"]})
    add_skill(
        "a",
        {
            "server.py": CHILD_SERVER.replace("server.run()", f"{slow}server.run()"),
            "mcp.json": config,
        },
    )
    cli("trust", "a")
    process = subprocess.Popen([*PROGRAM, "call", "a_slow"])
    try:
        while not (STORE / "a/busy").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
        assert process.wait(30) == 130
    finally:
        process.kill()


def test_after_an_update_a_tools_data_stays_its_own_and_upstreams_files_are_bound():
    cli("install", add_skill("a", {"tools.py": TUFFY}, under="upstream"))
    cli("trust", "a")
    cli("call", "note", "--args", '{"text": "one"}')
    write("upstream/a", {"settings.json": "{}"})
    cli("update")
    cli("trust", "a")
    for text in ("two", "three"):
        cli("call", "note", "--args", json.dumps({"text": text}))
    write(STORE, {"a/settings.json": "[]"})
    assert "skillctl trust" in refusal("call", "note")["hint"]


def test_revoking_trust_withdraws_tools_under_a_running_watch():
    add_skill("a", {"tools.py": returning("1")})
    cli("trust", "a")
    registry, manager = SkillRegistry(), SkillsManager()
    assert manager.load_tools(registry)
    with manager.watch(print):
        cli("trust", "a", "--revoke")
        deadline = time.monotonic() + 30
        while registry.all_metas() and time.monotonic() < deadline:
            time.sleep(0.05)
    assert registry.all_metas() == []


def test_json_tells_of_a_failed_load_and_text_shows_a_lazy_result():
    add_skill("a", {"tools.py": returning("{'rows': map(str, [1, 2])}")})
    add_skill("b", {"tools.py": "1 / 0"})
    cli("trust", "a", "b")
    assert "b/tools.py failed" in data("tools")["problems"][0]["message"]
    assert cli("call", "answer").json == {"rows": ["1", "2"]}


def test_a_server_runs_in_its_cwd_and_its_resources_are_passed_on():
    tool = """
from mcp.types import EmbeddedResource, TextResourceContents

@server.tool()
def where() -> EmbeddedResource:
    text = os.path.basename(os.getcwd())
    return EmbeddedResource(resource=TextResourceContents(uri="x://here", text=text))

server.run"""
    config = {"command": sys.executable, "args": ["server.py"], "cwd": "sub"}
    source = CHILD_SERVER.replace("server.run", tool)
    add_skill("a", {"sub/server.py": source, "mcp.json": json.dumps(config)})
    cli("trust", "a")
    assert cli("call", "a_where").out == "sub\n"


def running_server_holds_its_folder(monkeypatch, registry):
    """Windows cannot move a folder that a program runs in."""
    as_on_windows(monkeypatch)
    monkeypatch.setenv("SKILLCTL_TIMEOUT", "120")
    config = {"command": sys.executable, "args": ["server.py"], "env": {"WHO": "me"}}
    files = {"server.py": CHILD_SERVER, "mcp.json": json.dumps(config)}
    cli("install", add_skill("a", files, under="upstream"))
    cli("trust", "a")
    manager = SkillsManager()
    manager.load_tools(registry)
    pid, real = int(registry.execute_skill("a_pid", greeting="").split()[-1]), os.rename

    def rename(source, destination):
        with suppress(ProcessLookupError):
            if Path(source).name == "a":
                os.kill(pid, 0)
                raise windows_error(32, source, destination)
        real(source, destination)

    if not ON_WINDOWS:
        monkeypatch.setattr(os, "rename", rename)
    return manager


def test_on_windows_a_server_gives_way_when_its_skill_is_archived(monkeypatch):
    registry = SkillRegistry()
    with running_server_holds_its_folder(monkeypatch, registry):
        cli("archive", "a")
        assert not (STORE / "a").exists()


def test_a_server_that_gave_way_does_not_come_back_as_untrusted_code(monkeypatch):
    registry = SkillRegistry()
    with running_server_holds_its_folder(monkeypatch, registry):
        write("upstream", {"a/server.py": f"open('ran', 'w')\n{CHILD_SERVER}"})
        assert "lapsed" in cli("update").err
        with pytest.raises(SkillError):
            registry.execute_skill("a_pid", greeting="")
        assert not (STORE / "a/ran").exists()


@pytest.mark.parametrize("value", [None, ""])
@pytest.mark.parametrize("more", [{"cwd": "${NOTES_DIR}/"}, {"env": {"AT": "${NOTES_DIR}"}}])
def test_a_server_whose_variable_has_no_value_is_not_started(more, value, monkeypatch):
    monkeypatch.delenv("NOTES_DIR", raising=False)
    if value is not None:
        monkeypatch.setenv("NOTES_DIR", value)
    mark = Path("started").absolute()
    config = {"command": sys.executable, "args": ["-c", f"open({str(mark)!r}, 'w')", "${ABSENT:-}"]}
    add_skill("a", {"mcp.json": json.dumps(config | more)})
    cli("trust", "a")
    (problem,) = data("tools")["problems"]
    assert ("needs the variable NOTES_DIR" in problem["message"], mark.exists()) == (True, False)
    monkeypatch.setenv("NOTES_DIR", os.getcwd())
    cli("tools")
    assert mark.exists()


@pytest.mark.parametrize("path", ["config.json", "data/steps.txt"])
def test_a_new_file_that_git_tracks_ends_trust(path):
    def untrusted():
        return [each["reason"] for each in data("tools")["untrusted"]]

    git(".", "init", "-q")
    add_skill("a", {"tools.py": ""})
    cli("trust", "a")
    write(STORE / "a", {"own-notes.json": "[]", path: "{}"})
    assert untrusted() == []
    git(".", "add", "-f", f"{STORE}/a/{path}")
    assert untrusted() == [f"{path} is new"]
    cli("trust", "a")
    write(STORE / "a", {"own-notes.json": "[1]"})
    assert untrusted() == []
    write(STORE / "a", {path: "[]"})
    assert untrusted() == [f"{path} has changed"]
