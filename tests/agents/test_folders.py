"""Agents that read several folders, or whose folder has moved."""

import json
import os
from pathlib import Path

import pytest
from support import cli, data, lock, names, posix_only, skill_md, skills, snapshot, write


@pytest.fixture
def source():
    return write("src", skills("a"))


def holders(home):
    found = (Path(top, "a") for top, folders, _ in os.walk(home) if "a" in folders)
    folders = {each.parent.relative_to(home).as_posix() for each in found}
    return sorted(folders - {".skills"})


@pytest.mark.parametrize(
    ("agent", "own"),
    [
        ("gemini-cli", ".gemini/skills"),
        ("github-copilot", ".copilot/skills"),
        ("cursor", ".cursor/skills"),
        ("opencode", ".config/opencode/skills"),
    ],
)
@pytest.mark.parametrize("way", [[], ["--copy"]])
def test_an_agent_that_reads_several_folders_gets_each_skill_once(home, source, agent, own, way):
    cli("install", source, "-g", "-a", agent, *way)
    assert holders(home) == [own]
    cli("link", "-g", "codex")
    assert holders(home) == [".agents/skills"]
    assert data("link", "-g", agent, *way)["linked"][0]["path"] == str(home / ".agents/skills")
    assert data("doctor", "-g")["problems"] == []
    cli("unlink", "-g", "codex")
    assert holders(home) == [own]
    cli("link", "-g", "codex")
    assert "still sees" in cli("unlink", "-g", agent).err


def test_an_agent_that_is_served_by_a_shared_folder_still_gets_all_its_skills(home):
    cli("install", write("src", skills("a", "b")), "-g")
    cli("link", "-g", "codex", "--only", "b")
    assert (
        "also sees the skills that were chosen for the others"
        in cli("link", "-g", "gemini-cli").err
    )
    assert holders(home) == [".agents/skills"]


@pytest.mark.parametrize(
    ("agent", "variable", "folder"),
    [
        ("gemini-cli", "GEMINI_CLI_HOME", "moved/.gemini/skills"),
        ("github-copilot", "COPILOT_HOME", "moved/skills"),
    ],
)
def test_a_variable_moves_what_its_agent_says(home, source, monkeypatch, agent, variable, folder):
    for name in (variable, "CODEX_HOME"):
        monkeypatch.setenv(name, str(home / "moved"))
    cli("install", source, "-g", "-a", agent, "-a", "codex")
    assert holders(home) == [".agents/skills", folder]


@posix_only
@pytest.mark.parametrize("way", [[], ["--copy"]])
def test_links_and_copies_leave_the_folder_that_an_agent_has_left(home, source, way):
    cli("install", source, "-g", "-a", "antigravity", *way)
    assert holders(home) == [".gemini/config/skills"]
    # This is where an earlier skillctl put them.
    old = (home / ".gemini/config").rename(home / ".gemini/antigravity") / "skills"
    write(old, {"mine/SKILL.md": skill_md("mine")})
    cli("sync", "-g")
    assert (holders(home), os.listdir(old)) == ([".gemini/config/skills"], ["mine"])
    assert data("doctor", "-g")["problems"] == []


@pytest.mark.parametrize(
    ("folder", "agent", "scope"),
    [
        (".github/skills", "github-copilot", []),
        (".cursor/skills", "cursor", []),
        (".gemini/skills", "gemini-cli", []),
        (".opencode/skills", "opencode", []),
        (".codex/skills", "codex", []),
        (".codex/skills", "codex", ["-g"]),
    ],
)
def test_skills_in_any_folder_that_an_agent_reads_are_adopted(home, folder, agent, scope):
    base = home if scope else Path()
    write(base, skills("a", under=folder) | skills("own", under=f"{folder}/.system"))
    before = snapshot(base / folder)
    assert names("migrate", *scope, key="migrated") == ["a"]
    assert lock(base / ".skills")["agents"] == {agent: "link"}
    assert holders(base) == [".agents/skills"]
    cli("undo", *scope)
    assert (holders(base), snapshot(base / folder)) == ([folder], before)


def test_a_lock_cannot_name_a_folder_that_is_not_in_the_table():
    agents = {"codex@..+outside": "link"}
    document = {"version": 1, "agents": agents, "skills": {}}
    write(".skills", {"a/SKILL.md": skill_md("a"), "skillctl.lock": json.dumps(document)})
    assert [each["code"] for each in data("doctor")["problems"]] == ["unknown-agent"]
