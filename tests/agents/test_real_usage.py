"""Each real agent uses one skill of three, and `usage` reports exactly that."""

import os
from pathlib import Path

import pytest
from support import cli, data, git, skill_md, skills, write

pytestmark = pytest.mark.skipif(not os.environ.get("REAL_AGENTS"), reason="needs `make agents`")
HOME_VARIABLES = {
    "claude-code": "CLAUDE_CONFIG_DIR",
    "codex": "CODEX_HOME",
    "gemini-cli": "GEMINI_CLI_HOME",
    "github-copilot": "COPILOT_HOME",
    "opencode": "XDG_DATA_HOME",
}


@pytest.mark.parametrize("is_moved", [False, True], ids=["home", "moved"])
@pytest.mark.parametrize("agent", HOME_VARIABLES)
def test_usage_reports_the_one_skill(agent, is_moved, home, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    import real_agents

    git(Path.cwd(), "init")
    cli("install", write(tmp_path / "source", skills("alpha", "beta", "gamma")), "-a", agent)
    variables = {}
    if is_moved:
        moved = write(tmp_path / "moved", real_agents.SETTINGS)
        variables[HOME_VARIABLES[agent]] = str(moved / ".codex" if agent == "codex" else moved)
        monkeypatch.setenv(HOME_VARIABLES[agent], variables[HOME_VARIABLES[agent]])
    done = real_agents.ask(agent, "hello [use beta]", home, variables=variables)
    assert done.status == 0, done.err
    result = data("usage")
    used = {each["name"]: each["agents"] for each in result["skills"]}
    assert used == {"alpha": {}, "beta": {agent: 1}, "gamma": {}}
    assert [each["agent"] for each in result["records"]] == [agent]
    assert "warnings" not in result
    assert "too early" in cli("usage", "--unused").out


@pytest.mark.parametrize(
    ("agent", "typed"),
    [
        ("claude-code", "alpha"),
        ("codex", "kit:alpha"),
        ("gemini-cli", "alpha"),
        ("github-copilot", "alpha"),
    ],
)
def test_usage_reports_the_skill_of_an_agents_own_plugin(agent, typed, home, tmp_path):
    import probes
    import real_agents
    import record

    scenario = probes.installed(agent)
    record.install(scenario, tmp_path, scenario.build(tmp_path))
    # A namesake that no agent is given.
    write(".skills", {"alpha/SKILL.md": skill_md("alpha")})
    done = real_agents.ask(agent, f"hello [use {typed}]", home)
    assert done.status == 0, done.err
    result = data("usage")
    used = [(e["name"], e["agents"]) for e in result["skills"] + result["others"] if e["uses"]]
    assert used == [("kit:alpha", {agent: 1})]
