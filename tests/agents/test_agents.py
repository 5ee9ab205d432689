import os
import shutil
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    data,
    lock,
    names,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    write,
)

from skillctl.store.agents import known_agents

pytestmark = posix_only
CLAUDE = Path(".claude/skills")


@pytest.fixture(autouse=True)
def source():
    cli("install", write("src", skills("a", "b")))


def seen(folder=CLAUDE):
    return sorted(path.parent.name for path in Path(folder).glob("*/SKILL.md"))


def test_every_agent_can_be_linked_for_a_project_and_per_user(home):
    agents = known_agents().values()
    assert len(data("agents")["agents"]) == len(agents) == 79
    cli("link", *(agent.id for agent in agents))
    assert all(seen(agent.project_dir) == ["a", "b"] for agent in agents)
    assert os.readlink(CLAUDE / "a") == "../../.skills/a"
    per_user = [agent for agent in agents if agent.global_dir]
    cli("install", "src", "-g", *(word for agent in per_user for word in ("-a", agent.id)))
    assert all(seen(home / agent.global_dir[2:]) == ["a", "b"] for agent in per_user)
    assert "per-user" in refusal("link", "eve", "-g")["message"]
    assert "claude-code" in refusal("link", "claude-cod")["hint"]


def test_an_agents_own_variable_moves_its_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    cli("install", "src", "-g", "-a", "claude-code,goose")
    assert seen(tmp_path / "moved/skills") == seen(tmp_path / "config/goose/skills") == ["a", "b"]


@pytest.mark.parametrize("mode", [[], ["--copy"]])
def test_every_command_keeps_the_folder_in_step(mode):
    cli("link", "claude-code", *mode)
    write("src", {"skills/a/new.md": "x"})
    for command in (
        ["update"],
        ["rename", "b", "c"],
        ["copy", "a", "d"],
        ["archive", "c"],
        ["rm", "d"],
        ["undo"],
    ):
        cli(*command)
        assert sorted(os.listdir(CLAUDE)) == names()
        assert all(snapshot(CLAUDE / name) == snapshot(STORE / name) for name in names())
        assert (CLAUDE / "a").is_symlink() == (not mode)
    cli("unlink", "claude-code")
    assert (os.listdir(CLAUDE), lock()["agents"]) == ([], {})
    cli("undo")
    assert seen() == names()


def test_switching_between_links_and_copies():
    for mode in ([], ["--copy"], []):
        cli("link", "claude-code", *mode)
        assert (CLAUDE / "a").is_symlink() == (not mode)


def test_copies_are_the_fallback_where_links_fail(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "symlink", refuse)
    write(CLAUDE, {"b": "../../.skills/b"})
    cli("link", "claude-code")
    write(STORE, {"a/notes.md": "x"})
    cli("sync")
    assert (seen(), (CLAUDE / "a/notes.md").exists()) == (["a", "b"], True)
    cli("doctor")


@pytest.mark.parametrize("mode", [[], ["--copy"]])
def test_what_skillctl_did_not_put_there_is_never_touched(mode):
    write(CLAUDE, {"a/SKILL.md": skill_md("a"), "own/SKILL.md": "x", "far": Path("/nowhere")})
    before = snapshot(CLAUDE)
    assert "not put there by skillctl" in cli("link", "claude-code", *mode).err
    for command in (["doctor", "--fix"], ["remove", "a"], ["unlink", "claude-code"]):
        cli(*command, status=None)
    assert snapshot(CLAUDE) == before


def test_an_edited_copy_is_never_overwritten_or_removed():
    cli("link", "claude-code", "--copy")
    write(CLAUDE, {"a/notes.md": "precious"})
    write("src", {"skills/a/new.md": "x"})
    for command in (["update"], ["remove", "a"], ["unlink", "claude-code"]):
        assert "copy with edits" in cli(*command).err
    assert sorted(snapshot(CLAUDE)) == ["a/SKILL.md", "a/notes.md"]


@pytest.mark.parametrize("arrival", ["clone", "pull"])
def test_committed_copies_count_as_skillctls(arrival):
    cli("link", "claude-code", "--copy")
    for folder in (STORE, CLAUDE):
        write(folder, {"a/notes.md": "a teammate's edit"})
    if arrival == "clone":
        shutil.rmtree(STORE / ".skillctl")
    cli("doctor")
    cli("remove", "a")
    assert seen() == ["b"]


def test_a_shared_folder_stays_until_its_last_agent_is_unlinked():
    cli("link", "codex", "cursor")
    assert "shares a folder" in cli("unlink", "codex").err
    assert seen(".agents/skills") == ["a", "b"]
    cli("unlink", "cursor")
    assert seen(".agents/skills") == []


def test_hidden_skills_keep_their_links():
    cli("link", "claude-code")
    cli("unlink", "claude-code", "--whitelist", "a")
    assert seen() == ["b"]


def test_the_store_may_be_an_agents_folder(monkeypatch):
    monkeypatch.setenv("SKILLS_DIR", str(CLAUDE))
    assert cli("install", "src").err == ""
    cli("link", "claude-code", "codex")
    assert (seen(), os.readlink(".agents/skills/a")) == (["a", "b"], "../../.claude/skills/a")
    assert cli("archive", "a").err == ""
    assert [path.parent.name for path in CLAUDE.rglob("SKILL.md")] == ["b"]
    cli("unlink", "claude-code")
    assert seen() == ["b"]


def test_an_agent_folder_that_leads_out_of_the_project_is_not_written(tmp_path):
    (tmp_path / "outside").mkdir()
    write(".", {".claude": tmp_path / "outside"})
    assert data("link", "claude-code", status=1)["error"]["code"] == "outside-project"
    assert os.listdir(tmp_path / "outside") == []


def test_an_install_names_the_detected_agents_until_one_is_linked(home):
    for folder in (".claude", ".codex"):
        (home / folder).mkdir()
    assert "`skillctl link claude-code codex`" in cli("install", write("c", skills("c"))).err
    assert "No agent" not in cli("install", write("d", skills("d")), "-a", "codex").err
    flags = {
        a["name"]: (a["detected"], a["linked"]) for a in data("agents")["agents"] if a["detected"]
    }
    assert flags == {"claude-code": (True, False), "codex": (True, True)}


def test_doctor_explains_and_mends_the_links():
    assert [each["code"] for each in data("doctor")["problems"]] == ["no-agent"]
    cli("copy", "a", "gone")
    cli("link", "claude-code")
    assert cli("doctor").out == "No problems found\n"
    shutil.rmtree(STORE / "gone")
    (CLAUDE / "b").unlink()
    write(CLAUDE, {"b/SKILL.md": "x"})
    write(".", {".skills/bom/SKILL.md": "\ufeff" + skill_md("bom")} | skills("old"))
    unmendable = {"shadowed", "encoding", "no-frontmatter"}
    found = {each["code"] for each in data("doctor", status=3)["problems"]}
    assert found == unmendable | {"dangling-link", "not-linked"}
    assert {each["code"] for each in data("doctor", "--fix", status=3)["problems"]} == unmendable
    assert sorted(os.listdir(CLAUDE)) == ["a", "b", "bom"]


def test_a_committed_copy_of_the_locked_version_is_ours_though_the_skill_is_edited():
    cli("link", "claude-code", "--copy")
    shutil.rmtree(STORE / ".skillctl")
    write(STORE, {"a/mine.md": "Mine."})
    cli("sync")
    assert Path(".claude/skills/a/mine.md").exists()
    cli("remove", "a")
    assert not Path(".claude/skills/a").exists()


def test_a_file_in_place_of_an_agents_folder_is_named_and_nothing_is_recorded(stocked):
    write(".", {".claude/skills": "a file"})
    assert "skills is not a folder" in refusal("link", "claude-code")["message"]
    cli("link", "codex")
    shutil.rmtree(".agents")
    write(".", {".agents": "a file"})
    assert "not-a-folder" in [each["code"] for each in data("doctor", status=3)["problems"]]
