"""What the commands say that agents see, and how that decides what fails."""

import shlex
import shutil
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    data,
    git,
    needs_links,
    on_terminal,
    posix_only,
    skill_md,
    skills,
    snapshot,
    write,
)

from skillctl import SkillsManager

LONG = skill_md("a", "word " * 220 + "end")
HINTED = "---\nname: a\ndescription: Does a thing.\nargument-hint: [x]\n---\n"
MANUAL = "---\nname: m\ndescription: Does a thing.\ndisable-model-invocation: true\n---\n"
DEAD_LINK = skill_md("a", body="See [this](gone.md).\n")


def install(content, *agents, name="a"):
    flags = [word for agent in agents for word in ("-a", agent)]
    return data("install", write(f"../source/{name}", {"SKILL.md": content}), *flags)


def said(result):
    return " ".join(each["message"] for each in result.get("warnings", ()))


def errors(command="check"):
    return [each for each in data(command, status=None)["problems"] if each["severity"] == "error"]


def follow(text):
    """Run the `link` commands of a hint."""
    commands = [each for each in text.split("`") if each.startswith("skillctl link")]
    assert commands
    for each in commands:
        cli(*shlex.split(each)[1:])


def states(agent):
    listed = data("list", "-a", agent)["skills"]
    return [(e["name"], e["state"], e["managed"]) for e in listed if not e.get("builtin")]


def verdict(name, agent):
    found = {each["agent"]: each for each in data("doctor", name, status=None)["agents"]}
    return found[agent]["state"], found[agent]["reason"]


@pytest.mark.parametrize(
    ("content", "agents", "fails"),
    [
        (LONG, [], False),
        (LONG, ["claude-code", "codex"], False),
        (LONG, ["claude-code", "copilot"], True),
        (LONG, ["windsurf"], True),
        (DEAD_LINK, ["windsurf", "copilot"], False),
        (HINTED, [], False),
        (HINTED, ["codex"], False),
        (HINTED, ["copilot"], True),
        (HINTED, ["windsurf"], True),
        ("\ufeff" + skill_md("a"), ["claude-code"], False),
        ("\ufeff" + skill_md("a"), ["codex"], True),
        ("# A\n\nDoes a thing.\n", [], False),
        (MANUAL.replace("name: m", "name: a"), ["claude-code", "copilot", "gemini"], False),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else str(value)[-9:-4],
)
def test_an_installed_skill_fails_only_if_a_linked_agent_refuses_it(content, agents, fails):
    assert ("will fail" in said(install(content, *agents))) is fails
    assert (bool(errors()), bool(errors("doctor"))) == (fails, fails)
    if fails:
        follow(errors()[0]["hint"])
        assert errors() == errors("doctor") == []


def test_a_skill_that_the_user_wrote_or_edited_loses_no_error():
    install("\ufeff" + skill_md("a"), "claude-code")
    write(STORE, {"a/mine.md": "Mine.", "b/SKILL.md": "\ufeff" + skill_md("b")})
    cli("sync")
    assert {each["skill"] for each in errors() if each["code"] == "encoding"} == {"a", "b"}
    assert [each["skill"] for each in errors("doctor")] == ["a", "b"]


@pytest.mark.parametrize("only", ["a,b", "a,b,c", "!d"])
def test_the_way_out_keeps_earlier_choices_and_covers_every_folder_and_skill(only):
    for name in "ab":
        install(HINTED.replace("name: a", f"name: {name}"), name=name)
    for name in "cd":
        install(skill_md(name), name=name)
    cli("link", "claude-code")
    assert "will fail" in said(data("link", "copilot", "--only", only))
    for each in errors():
        follow(each["hint"])
    assert errors() == []
    assert not Path(".agents/skills/d").exists()
    assert Path(".agents/skills/c").exists() is (only != "a,b")


def test_only_linked_agents_are_spoken_of():
    assert said(install(HINTED, "codex")) == ""
    assert data("doctor")["problems"] == []
    assert [each["severity"] for each in data("check")["problems"]] == ["note"]
    assert "Copilot" in cli("validate").out


def test_an_agent_that_reads_anothers_folder_is_said_to(stocked):
    cli("link", "claude-code")
    assert "also reads .claude" in said(data("link", "copilot", "--only", "tidy-csv"))
    assert "shared-folder" in [each["code"] for each in data("doctor", status=None)["problems"]]
    assert "still sees" in said(data("unlink", "copilot"))


def test_install_says_who_else_gets_a_skill(github):
    github("o/r", skills("a", "b"))
    cli("install", "o/r", "-s", "a", "-a", "claude-code")
    err = cli("install", "o/r", "-s", "b", "-a", "windsurf").err
    follow(next(line for line in err.splitlines() if "Claude Code" in line))
    assert states("claude-code") == [("a", "offered", True)]


@pytest.mark.parametrize(
    ("agent", "folder", "words"),
    [
        ("claude-code", ".claude", "Claude Code uses ~"),
        ("codex", ".agents", "Codex lists both"),
        ("windsurf", ".codeium/windsurf", "is not known"),
        ("copilot", ".agents", None),
    ],
)
def test_a_per_user_namesake_is_judged_as_the_agent_does(home, agent, folder, words):
    write(home / folder, skills("a"))
    told = [said(install(skill_md("a"), agent))]
    told += [each["message"] for each in data("doctor")["problems"]]
    assert [words in each for each in told] == [True, True] if words else told == [""]


def test_list_by_agent_needs_no_store_and_changes_nothing(home):
    write(home / ".claude", skills("a") | {"skills/m/SKILL.md": MANUAL})
    write(".claude", skills("a", "synced"))
    before = snapshot("..", skip=())
    assert states("claude") == [
        ("a", "offered", False),
        ("a", "shadowed", False),
        ("m", "manual", False),
        ("synced", "refused", False),
    ]
    assert snapshot("..", skip=()) == before


def test_a_per_user_store_and_a_copy_count_as_managed():
    cli("install", write("../g", {"SKILL.md": skill_md("g")}), "-g", "-a", "claude-code")
    cli("install", write("../c", {"SKILL.md": skill_md("c")}), "-a", "claude-code", "--copy")
    assert states("claude-code") == [("c", "offered", True), ("g", "offered", True)]


@pytest.mark.parametrize("settings", ["{", "[]", '{"skillOverrides": 3}', "\0", ""])
def test_damaged_settings_hide_nothing(home, settings):
    write(home / ".claude", skills("a") | {"settings.json": settings})
    assert states("claude-code") == [("a", "offered", False)]


@needs_links
def test_doctor_follows_one_skill_from_the_lock_to_the_agent(home):
    install(skill_md("a"))
    install(skill_md("b"), name="b")
    assert "skillctl link codex" in verdict("a", "codex")[1]
    cli("link", "codex", "--only", "b")
    follow(verdict("a", "codex")[1])
    assert verdict("a", "codex") == verdict("b", "codex") == ("offered", "")
    cli("disable", "a")
    assert "skillctl enable a" in verdict("a", "codex")[1]
    shutil.rmtree(STORE / "b")
    assert "skillctl sync" in verdict("b", "codex")[1]
    assert data("doctor", "nope", status=1)["error"]["code"] == "not-found"


def test_distrust_is_told_but_fails_nothing(home):
    write(home, {".gemini/settings.json": "{}"})
    install(skill_md("a"), "gemini")
    assert verdict("a", "gemini-cli")[0] == "refused"
    assert [each["code"] for each in data("doctor")["problems"]] == ["untrusted-folder"]
    assert [each["code"] for each in data("check")["problems"]] == ["untrusted-folder"]


def test_skills_that_are_not_managed_are_mentioned_and_the_broken_one_named(home):
    write(home / ".claude", skills("a", "b"))
    write(home / ".agents", skills("c") | {"skills/bad/SKILL.md": "---\nname: bad\n---\n"})
    assert "4 other skills" in cli("list").err
    assert [each["skill"] for each in data("doctor", "-g")["problems"]] == ["bad"]


@posix_only
def test_a_terminal_gets_marks_and_the_per_user_store(home):
    install(skill_md("a"), "claude-code")
    cli("install", write("../tdd", {"SKILL.md": skill_md("tdd", "Test first.")}), "-g")
    write(".", {".skills/a/mine.md": "Mine.", ".claude/skills/x/SKILL.md": skill_md("x")})
    screen = on_terminal("list")[1]
    assert "(edited)" in screen and "1 other skill" in screen
    assert (cli("list").out.split(), cli("list").err) == (["a", "Does", "a", "thing."], "")
    assert "Test first." in on_terminal("show", "tdd", env={"PAGER": "cat"})[1]
    assert "add -g" in cli("show", "tdd", status=1).err
    for command in (["status"], ["search", "test"], ["find", "test", "--in", "../source"]):
        assert "~/.skills also has tdd" in cli(*command).err


def test_check_names_the_folders_that_it_leaves_out():
    install(skill_md("a"), "claude-code")
    assert said(data("check")) == ""
    write(".cursor", skills("x"))
    assert "skills was not checked" in said(data("check"))
    cli("link", "cursor")
    assert said(data("check")) == ""


def test_link_warns_as_install_and_doctor_do():
    write(STORE / "root", {"SKILL.md": skill_md("root")} | skills("inner"))
    cli("new", "helper", "--role")
    (STORE / "helper/SKILL.md").unlink(missing_ok=True)
    warned = data("link", "codex")["warnings"]
    problems = {each["code"]: each for each in data("doctor")["problems"]}
    assert {each["code"] for each in warned} == {"listed-twice", "role"}
    assert all(each["message"].startswith(problems[each["code"]]["message"]) for each in warned)


def test_a_committed_copy_that_lags_is_called_stale(monkeypatch):
    write(STORE, {"a/SKILL.md": skill_md("a")})
    cli("link", "claude-code", "--copy")
    write(STORE, {"a/SKILL.md": skill_md("a", "Does more.")})
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "a"], ["clone", ".", "../b"]):
        git(".", *arguments)
    monkeypatch.chdir("../b")
    (problem,) = errors()
    assert "is a stale copy" in problem["message"]
    shutil.rmtree(".claude/skills/a")
    cli("check", "--fix")


def test_a_repositorys_own_skills_folder_is_no_fault(caplog):
    write(".", skills("a"))
    assert data("doctor")["problems"] == []
    assert "skillctl install -e ." in said(data("list"))
    SkillsManager()
    assert "skills/ has skills" in caplog.text


@pytest.mark.parametrize(
    ("agent", "file", "settings"),
    [
        ("claude-code", ".claude/settings.json", '{"skillListingBudgetFraction": 1e999}'),
        ("opencode", ".config/opencode/opencode.json", r'{"skills": {"paths": ["a\u0000"]}}'),
        ("codex", ".codex/config.toml", '[[skills.config]]\npath = "/a\\u0000"\nenabled = false'),
        ("gemini-cli", ".gemini/trustedFolders.json", r'{"/a\u0000": "TRUST_FOLDER"}'),
    ],
)
def test_a_setting_that_no_system_can_use_is_passed_over(home, agent, file, settings):
    install(skill_md("a"), agent)
    before = data("doctor", status=None), states(agent)
    write(home, {file: settings})
    assert (data("doctor", status=None), states(agent)) == before
