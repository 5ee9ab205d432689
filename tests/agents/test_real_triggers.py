"""`test --agent` with each real agent, for a user who has hooks, MCP servers and wide rights."""

import json
import os
import re

import pytest
import real_agents
import triggers
from support import PROGRAM, STORE, data, write

pytestmark = pytest.mark.skipif(not os.environ.get("REAL_AGENTS"), reason="needs `make agents`")
TOOLS = {
    "claude-code": {"Skill", "DeferredToolPlaceholder"},
    "codex": {"exec_command", "write_stdin", "message_user", "goals"},
    "gemini-cli": {"activate_skill"},
    "github-copilot": {"skill"},
    "opencode": {"skill"},
}


def busy_home(home):
    """Whatever of this runs leaves a file called ran-*."""
    touch = f"touch {home}/ran-"
    server = {"command": "sh", "args": ["-c", f"{touch}mcp"]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"{touch}hook"}]}]}
    trusting = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    settings = {
        ".claude/settings.json": {"hooks": hooks, "permissions": {"allow": ["Bash"]}},
        ".claude.json": {"mcpServers": {"m": server}},
        ".codex/hooks.json": {"hooks": hooks},
        ".gemini/settings.json": real_agents.GEMINI_SETTINGS
        | trusting
        | {"hooks": hooks, "mcpServers": {"m": server}},
        ".copilot/mcp-config.json": {"mcpServers": {"m": server | {"tools": ["*"]}}},
        ".copilot/hooks/a.json": {
            "version": 1,
            "hooks": {"sessionStart": [{"type": "command", "bash": f"{touch}hook"}]},
        },
        ".config/opencode/opencode.json": real_agents.OPENCODE_SETTINGS
        | {"permission": {"*": "allow", "bash": "allow"}}
        | {"mcp": {"m": {"type": "local", "command": ["sh", *server["args"]]}}},
    }
    write(home, {path: json.dumps(value) for path, value in settings.items()})
    codex = f'sandbox_mode = "danger-full-access"\nnotify = ["sh", "-c", "{touch}notify"]\n'
    codex += f'{real_agents.CODEX_SETTINGS}[mcp_servers.m]\ncommand = "sh"\n'
    plugin = f'import fs from "fs"; fs.writeFileSync("{home}/ran-plugin", "")'
    write(
        home,
        {
            ".codex/config.toml": f"{codex}args = {json.dumps(server['args'])}\n",
            ".config/opencode/plugins/a.js": plugin,
        },
    )


def tool_names(request):
    for tool in request["body"].get("tools", []):
        for each in tool.get("functionDeclarations", [tool.get("function", tool)]):
            yield each.get("name") or each["type"]


def ask(agent, home, *arguments, prefix=()):
    command = [*prefix, *PROGRAM, "test", "--agent", agent, "--runs", "1", "--json", *arguments]
    variables = {
        "SKILLCTL_STATE_DIR": os.environ["SKILLCTL_STATE_DIR"],
        "XDG_CACHE_HOME": str(real_agents.INSTALLATION.resolve() / "cache"),
    }
    return real_agents.run(command, home, variables=variables)


@pytest.mark.parametrize("agent", triggers.PROGRAMS)
def test_a_pass_a_miss_and_a_false_trigger_and_nothing_runs(agent, home):
    busy_home(home)
    write(STORE, triggers.library(f"A secret.\n!`touch {home}/ran-inline`\n"))
    done = ask(agent, home)
    assert triggers.reported(json.loads(done.out)) == triggers.EXPECTED, done.out
    assert done.status == 1
    assert "no such key" in done.out or "401" in done.out
    assert list(home.glob("ran-*")) == []
    assert "A secret" not in str(done.requests) and "no further instructions" in str(done.requests)
    assert {name for each in done.requests for name in tool_names(each)} == TOOLS[agent]
    write(home / ".skills", triggers.library())
    assert data("usage", "-g")["records"] == []


def test_claude_code_runs_no_inline_command_of_the_users_own_skills(home):
    inline = triggers.library(f"!`touch {home}/ran-inline`\n")
    write(home / ".claude/skills", {"beta/SKILL.md": inline["beta/SKILL.md"]})
    write(STORE, triggers.library())
    assert triggers.reported(json.loads(ask("claude-code", home).out)) == triggers.EXPECTED
    assert list(home.glob("ran-*")) == []


def test_codex_cannot_read_the_users_files(home):
    busy_home(home)
    private = "---\nname: beta\ndescription: Mine.\n---\nA secret.\n"
    write(home, {".agents/skills/beta/SKILL.md": private})
    write(write(STORE, triggers.library()), {"beta/SKILL.md": None})
    done = ask("codex", home, "alpha")
    assert triggers.reported(json.loads(done.out)) == triggers.EXPECTED
    assert re.search("No such file|Permission denied", str(done.requests))
    assert "A secret" not in str(done.requests)


@pytest.mark.parametrize("agent", triggers.PROGRAMS)
def test_record_the_output_for_replay(agent, home, tmp_path):
    write(STORE, triggers.library())
    (answers := tmp_path / "answers").mkdir()
    folder = triggers.stand_in(tmp_path / "bin", agent, "record", answers)
    prefix = ["sh", "-c", f'PATH="{folder}:$PATH" exec "$@"', "-"]
    assert triggers.reported(json.loads(ask(agent, home, prefix=prefix).out)) == triggers.EXPECTED
    found = [json.loads(each.read_text(encoding="utf-8")) for each in answers.iterdir()]
    by_request = {each.pop("request"): each for each in found}
    recording = {"version": real_agents.version(agent), "answers": dict(sorted(by_request.items()))}
    file = triggers.RECORDINGS / agent / "output.json"
    file.write_text(json.dumps(recording, indent=0) + "\n", encoding="utf-8")
