"""What the commands say of an agent's own plugins and built-in skills.

test_replay.py holds the lists themselves to what the real agents sent.
"""

import json
from pathlib import Path

import probes
import pytest
from support import cli, data, needs_links, skill_md, skills, snapshot, write

SETTINGS = {"claude-code": ".claude/settings.json", "github-copilot": ".copilot/settings.json"}


@pytest.fixture
def kit(home, tmp_path):
    """Enable a plugin with the skills `alpha` and `beta` in two agents."""
    catalog = {"name": "mk", "plugins": [{"name": "kit", "source": "./kit"}]}
    files = {f"kit/skills/{name}/SKILL.md": skill_md(name) for name in ("alpha", "beta")}
    market = write(
        tmp_path / "mk", files | {".claude-plugin/marketplace.json": json.dumps(catalog)}
    )
    source = {"source": {"source": "directory", "path": str(market)}}
    settings = {"extraKnownMarketplaces": {"mk": source}, "enabledPlugins": {"kit@mk": True}}
    write(home, dict.fromkeys(SETTINGS.values(), json.dumps(settings)))
    return market / "kit"


def listed(agent, *flags):
    return {each["name"]: each for each in data("list", "--agent", agent, *flags)["skills"]}


def verdict(name, agent):
    found = {each["agent"]: each for each in data("doctor", name, status=None)["agents"]}
    return found[agent]["state"], found[agent]["reason"]


def doctor_says():
    return " ".join(each["message"] for each in data("doctor")["problems"])


def test_the_list_names_the_plugin_and_marks_what_is_built_in(kit, tmp_path):
    write(kit, {"commands/go.md": "---\ndescription: Goes.\n---\nMany words to say.\n"})
    before = snapshot(tmp_path)
    found = listed("claude-code", "--tokens")
    assert (found["kit:alpha"]["plugin"], found["kit:alpha"]["managed"]) == ("kit", False)
    assert found["kit:go"]["tokens"]["loaded"] > 0
    assert (found["simplify"]["plugin"], found["simplify"]["builtin"]) == (None, True)
    assert listed("github-copilot")["alpha"]["plugin"] == "kit"
    assert "finds no skills" not in cli("list", "--agent", "claude-code").err
    assert "finds no skills here, other than its own" in cli("list", "--agent", "codex").err
    assert snapshot(tmp_path) == before


def test_a_stored_skill_has_no_plugin():
    write(".skills", {"a/SKILL.md": skill_md("a")})
    assert data("list")["skills"][0]["plugin"] is None


@pytest.mark.parametrize("name", ["alpha", "kit:alpha", "kit"])
def test_doctor_explains_a_plugins_skill(kit, name):
    for agent in SETTINGS:
        state, reason = verdict(name, agent)
        assert (state, "from the plugin kit" in reason) == ("offered", True)
    assert verdict("simplify", "claude-code") == ("offered", "it is built in")


@pytest.mark.parametrize(
    ("agent", "name", "words"),
    [
        ("claude-code", "alpha", "lists both alpha of the plugin kit and this store's alpha"),
        ("github-copilot", "alpha", "uses this store's alpha, and not alpha of the plugin kit"),
        ("claude-code", "code-review", "this store's code-review, and not the built-in"),
        ("opencode", "customize-opencode", "this store's customize-opencode, and not the built-in"),
        ("codex", "imagegen", "lists both the built-in imagegen and this store's"),
    ],
)
def test_twins_are_named_with_the_one_that_is_used(kit, tmp_path, agent, name, words):
    cli("install", write(tmp_path / "source", skills(name)), "-a", agent)
    assert words in doctor_says()
    assert verdict(name, agent)[0] == "offered"


def test_plugins_overrun_the_room_of_an_agent_that_is_not_linked(kit):
    write(
        kit, {f"skills/s{n}/SKILL.md": skill_md(f"s{n}", "word " * 80 + "end") for n in range(72)}
    )
    said = doctor_says()
    assert "Claude Code has room for" in said
    assert "plugins' skills take" in said


@needs_links
@pytest.mark.parametrize(
    ("make", "words"),
    [(probes.whole_untrusted, "does not trust"), (probes.whole_from_below, "only if it starts in")],
)
def test_doctor_says_why_claude_code_loads_no_plugin_of_the_project(make, words, tmp_path):
    make("claude-code").build(tmp_path)
    state, reason = verdict("kit:kit-a", "claude-code")
    assert (state, words in reason) == ("refused", True)


@needs_links
@pytest.mark.parametrize("agent", probes.COMMANDS)
def test_a_stored_plugins_skills_are_managed_in_every_agent(agent, tmp_path):
    probes.whole(agent).build(tmp_path)
    found = [each for each in listed(agent).values() if each["name"].endswith("-a")]
    assert [(each["plugin"], each["managed"]) for each in found] == [("kit", True), ("mine", True)]


def test_a_denied_call_and_a_hidden_description_are_said(home):
    write(".claude", skills("a", "b"))
    settings = {"permissions": {"deny": ["Skill(a *)"]}, "skillOverrides": {"b": "name-only"}}
    write(home, {".claude/settings.json": json.dumps(settings)})
    found = listed("claude-code")
    assert (found["a"]["state"], found["b"]["state"]) == ("manual", "offered")
    assert "keeps its description" in found["b"]["reason"]


@pytest.mark.parametrize("odd", [3, "\0", "\ud800", "../..", [None, {"name": []}], {"a@b": [1]}])
def test_odd_values_in_an_agents_files_hide_no_other_skill(kit, home, odd):
    keys = ("name", "skills", "commands", "plugins", "installedPlugins", "projects", "mk", "kit")
    text = json.dumps(dict.fromkeys((*keys, "trustedFolders", "source"), odd) | {"type": "link"})
    files = (
        *(f".claude/plugins/{each}.json" for each in ("installed_plugins", "known_marketplaces")),
        *(".claude.json", ".copilot/config.json", ".claude/skills/p/.claude-plugin/plugin.json"),
        ".gemini/extensions/extension-enablement.json",
        *(
            f".gemini/extensions/kit/{e}.json"
            for e in (".gemini-extension-install", "gemini-extension")
        ),
    )
    write(home, dict.fromkeys(files, text))
    write(kit, {".claude-plugin/plugin.json": text})
    write(
        Path.cwd(), {".git/HEAD": "", ".claude/settings.json": json.dumps({"enabledPlugins": odd})}
    )
    for agent, folder in (
        ("claude-code", ".claude"),
        ("gemini", ".gemini"),
        ("copilot", ".copilot"),
    ):
        write(home / folder, skills("a"))
        assert listed(agent)["a"]["state"] == "offered"
        assert cli("list", "--agent", agent, "--tokens").out


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_stored_plugins_skills_take_their_room_once(agent, home, tmp_path, monkeypatch):
    files = skills(*(f"s{number}" for number in range(20)))
    source = write(tmp_path / "kit", files | {".claude-plugin/plugin.json": '{"name": "kit"}'})
    cli("install", source, "--plugin", "-a", agent)
    assert {each["plugin"] for each in data("list")["skills"]} == {"kit"}
    monkeypatch.setenv("SLASH_COMMAND_TOOL_CHAR_BUDGET", "1")
    write(home, {".codex/config.toml": "[skills]\nmax_context_tokens = 1\n"})
    assert "leave out about 20 " in doctor_says()
