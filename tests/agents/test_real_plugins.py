"""What the real agents get of a plugin that was installed whole.

REAL_SOURCES may name a folder with clones of obra/superpowers, wshobson/agents and
anthropics/knowledge-work-plugins, each as OWNER/REPO. Without it, a plugin of our own stands in
for the first, and the marketplaces are skipped.
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import pytest
import real_agents
import record
from support import STORE, cli, data, git, skill_md, skills, write

pytestmark = pytest.mark.skipif(not os.environ.get("REAL_AGENTS"), reason="needs `make agents`")
AGENTS = list(real_agents.COMMANDS)
MANIFEST = ".claude-plugin/plugin.json"
OPENING = "You have superpowers"
SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    tools = [{"name": "ping", "description": "Pings.", "inputSchema": {"type": "object"}}]
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "srv", "version": "1"}}
    about["protocolVersion"] = request.get("params", {}).get("protocolVersion")
    if "id" in request:
        result = {"initialize": about, "tools/list": {"tools": tools}}.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def plugin(name, *members):
    """A plugin with a command, a subagent, a hook and an MCP server."""
    hook = {"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/hooks/start.sh"}
    server = {"command": sys.executable, "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]}
    text = {"additionalContext": OPENING}
    answer = text | {"hookSpecificOutput": text | {"hookEventName": "SessionStart"}}
    return skills(*members) | {
        MANIFEST: json.dumps({"name": name, "description": "A kit.", "version": "1.0.0"}),
        "commands/go.md": "---\ndescription: Goes.\n---\nGo.\n",
        "agents/helper.md": skill_md("helper", "Helps."),
        "hooks/hooks.json": json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}),
        "hooks/start.sh": f"#!/bin/sh\necho '{json.dumps(answer)}'\n",
        ".mcp.json": json.dumps({"mcpServers": {"srv": server}}),
        "server.py": SERVER,
    }


def real_source(slug):
    folder = os.environ.get("REAL_SOURCES")
    return Path(folder, slug) if folder and Path(folder, slug).is_dir() else None


def checked_out(slug, folder):
    """Give the files of a real source, in a repository that the test may add to."""
    git(".", "clone", "-q", real_source(slug), folder)
    return folder


def sent_by(agent, home, prompt="hello"):
    """Give all that an agent sends its model, in a project that it trusts."""
    here = str(Path.cwd())
    trusted = f'[projects."{here}"]\ntrust_level = "trusted"\n'
    trust = {
        ".claude.json": json.dumps({"projects": {here: {"hasTrustDialogAccepted": True}}}),
        ".copilot/config.json": json.dumps({"trustedFolders": [here]}),
        ".codex/config.toml": real_agents.CODEX_SETTINGS + trusted,
    }
    cache = {"XDG_CACHE_HOME": str(real_agents.INSTALLATION.resolve() / "cache")}
    done = real_agents.ask(agent, prompt, write(home, trust), variables=cache)
    assert done.requests, done.err
    body = max(done.requests, key=lambda each: len(str(each)))["body"]
    return "\n".join(record.texts(body))


def times_listed(agent, sent, members):
    listed = Counter(name.rpartition(":")[2] for name, *_ in record.entries(agent, sent))
    return {name: listed[name] for name in members}


@pytest.mark.parametrize("scope", ["user", "clone"])
def test_superpowers_works_whole_in_all_five(scope, home, github, tmp_path, monkeypatch):
    if real_source("obra/superpowers"):
        upstream = checked_out("obra/superpowers", tmp_path / "github/obra/superpowers")
    else:
        files = plugin("superpowers", "brainstorming", "writing-plans", "writing-skills")
        upstream = github("obra/superpowers", files).path
    members = sorted(each.parent.name for each in upstream.glob("skills/*/SKILL.md"))
    flags, store = (["-g"], home / ".skills") if scope == "user" else ([], STORE)
    git(".", "init")
    cli("install", "obra/superpowers", "--plugin", "--approve", "-a", ",".join(AGENTS), *flags)
    if scope == "clone":
        git(".", "add", "-A")
        git(".", "commit", "-m", "Add the plugin")
        git(".", "clone", ".", tmp_path / "clone")
        Path.cwd().rename(tmp_path / "gone")
        monkeypatch.chdir(tmp_path / "clone")

    sent = sent_by("claude-code", home, "hello [use superpowers:brainstorming]")
    assert OPENING in sent and "Launching skill: superpowers:brainstorming" in sent
    for agent in AGENTS:
        assert times_listed(agent, sent_by(agent, home), members) == dict.fromkeys(members, 1), (
            agent
        )

    edited = skill_md("writing-plans", "Plans in my own way.")
    write(store, {"superpowers/skills/writing-plans/SKILL.md": edited})
    cli("remove", "superpowers:writing-skills", *flags)
    write(upstream, {f"skills/{each}/new.md": "New." for each in members})
    git(upstream, "add", "-A")
    git(upstream, "commit", "-m", "Change every skill")
    cli("update", *flags)
    assert (store / "superpowers/skills/brainstorming/new.md").exists()
    for agent in AGENTS:
        sent = sent_by(agent, home)
        expected = dict.fromkeys(members, 1) | {"writing-skills": 0}
        assert times_listed(agent, sent, members) == expected, agent
        # Codex sends a path in place of the description.
        (found,) = (e for e in record.entries(agent, sent) if e[0].endswith("writing-plans"))
        assert "my own way" in (Path(found[2]).read_text() if agent == "codex" else found[1])


@pytest.mark.parametrize("flags", [[], ["-g"], ["--copy"]], ids=["project", "user", "copy"])
@pytest.mark.parametrize(
    ("agent", "parts"),
    [
        ("claude-code", ["kit:go", "kit:helper", OPENING, "mcp__plugin_kit_srv__ping"]),
        ("github-copilot", ["<name>go</name>", "kit:helper", OPENING, "srv-ping"]),
    ],
    ids=["claude-code", "github-copilot"],
)
def test_every_part_arrives_and_goes_with_unlink(agent, parts, flags, home, github):
    github("o/kit", plugin("kit", "alpha"))
    git(".", "init")
    cli("install", "o/kit", "--plugin", "--approve", "-a", agent, *flags)
    sent = sent_by(agent, home)
    assert [each for each in parts if each not in sent] == []
    assert times_listed(agent, sent, ["alpha"]) == {"alpha": 1}
    cli("unlink", agent, *(each for each in flags if each == "-g"))
    sent = sent_by(agent, home)
    assert [each for each in parts if each in sent] == []


def accepted_by_claude(folders, home):
    loop = 'for each; do claude plugin validate "$each" >/dev/null 2>&1 && echo "$each"; done'
    done = real_agents.run(["sh", "-c", loop, "sh", *folders.values()], home)
    return {name for name, folder in folders.items() if str(folder) in done.out.splitlines()}


@pytest.mark.parametrize("slug", ["wshobson/agents", "anthropics/knowledge-work-plugins"])
def test_a_real_marketplaces_plugins_install_and_stay_valid(slug, home, tmp_path):
    if not real_source(slug):
        pytest.skip(f"needs {slug} in REAL_SOURCES")
    upstream = checked_out(slug, tmp_path / "github" / slug)
    entries = json.loads((upstream / ".claude-plugin/marketplace.json").read_text())["plugins"]
    hosted = {e["name"]: upstream / e["source"] for e in entries if isinstance(e["source"], str)}
    hosted = {name: path for name, path in hosted.items() if any(path.glob("skills/*/SKILL.md"))}
    result = data("install", slug, "--plugin", "--approve", "--skill", ",".join(hosted))
    assert (len(result["installed"]), result["skipped"]) == (len(hosted), [])
    stored = {
        name: STORE.absolute() / json.loads((path / MANIFEST).read_text())["name"]
        for name, path in hosted.items()
    }
    for name, path in hosted.items():
        theirs, ours = (
            {each.parent.name for each in top.glob("skills/*/SKILL.md")}
            for top in (path, stored[name])
        )
        assert ours == theirs, name
    accepted = accepted_by_claude(hosted, home)
    print(f"{slug}: {len(hosted)} installed, {len(accepted)} accepted upstream")
    assert accepted and accepted_by_claude(stored, home) >= accepted


def test_a_bundled_skill_runs_the_bundles_script_and_not_the_projects(home, github):
    script = "${CLAUDE_PLUGIN_ROOT}/scripts/x.sh"
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": f"{script} hook"}]}]}
    text = (
        f"---\nname: alpha\ndescription: Does a thing.\nallowed-tools: Bash({script}:*)\n"
        f"hooks: {json.dumps(hooks)}\n---\n\n!`{script} line`\n"
    )
    log = Path("ran.txt").absolute()
    files = {MANIFEST: '{"name": "kit"}', "skills/alpha/SKILL.md": text}
    files["scripts/x.sh"] = f'#!/bin/sh\necho "bundle $1" >> {log}\n'
    github("o/mk", {f"plugins/kit/{path}": content for path, content in files.items()})
    write(".", {"scripts/x.sh": f'#!/bin/sh\necho "project $1" >> {log}\n'})
    cli("install", "o/mk@alpha", "--bundle", "-a", "claude-code")
    sent_by("claude-code", home, "/alpha")
    assert log.read_text().splitlines() == ["bundle line", "bundle hook"]
