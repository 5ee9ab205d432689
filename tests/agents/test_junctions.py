"""Links on Windows, for a user who may not make symbolic ones."""

import os
from pathlib import Path

import pytest
from imitations import as_on_windows, without_the_link_privilege
from support import STORE, cli, codes, data, names, refusal, skill_md, skills, snapshot, write

from skillctl.base.filetree.symlinks import is_junction, read_link

CLAUDE = Path(".claude/skills")


@pytest.fixture
def junction(monkeypatch):
    create = without_the_link_privilege(monkeypatch)
    return lambda target, location: create(os.path.realpath(target), str(location))


def junctions(folder):
    return {each.name: Path(read_link(each)) for each in folder.iterdir() if is_junction(each)}


def in_step():
    return junctions(CLAUDE) == {name: (STORE / name).resolve() for name in names()}


def test_agents_get_junctions_that_follow_every_change(junction):
    cli("install", write("src", skills("a", "b")), "-a", "claude-code")
    for command in (["sync"], ["rename", "b", "c"], ["archive", "c"], ["undo"], ["doctor"]):
        assert (codes(data(*command)), in_step()) == ([], True)
    before = snapshot(STORE / "a")
    cli("link", "claude-code", "--copy")
    assert (junctions(CLAUDE), snapshot(CLAUDE / "a")) == ({}, before)
    cli("link", "claude-code")
    assert in_step()
    cli("unlink", "claude-code")
    assert (os.listdir(CLAUDE), snapshot(STORE / "a")) == ([], before)


def test_junctions_are_made_again_after_the_project_has_moved(junction, tmp_path):
    cli("install", write("src", skills("a")), "-a", "claude-code")
    os.chdir(tmp_path)
    os.rename("project", "moved")
    os.chdir("moved")
    assert (codes(data("sync")), in_step()) == ([], True)


def test_somebody_elses_junction_is_left_alone(junction):
    CLAUDE.mkdir(parents=True)
    junction(write("theirs/.skills/a", {"SKILL.md": skill_md("a")}), CLAUDE / "a")
    before = junctions(CLAUDE)
    installed = cli("install", write("src", skills("a")), "-a", "claude-code")
    assert "not put there by skillctl" in installed.err
    cli("unlink", "claude-code")
    assert junctions(CLAUDE) == before


def test_an_editable_skill_is_a_junction_and_its_folder_outlives_it(junction):
    folder = write("a", {"SKILL.md": skill_md("a"), "notes.md": "mine"})
    before = snapshot(folder)
    cli("install", "-e", "./a")
    assert names("install", "-e", "./a", key="unchanged") == ["a"]
    assert str(folder.resolve()) in cli("tree", "a").out
    for command in (["archive", "a"], ["unarchive", "a"], ["remove", "a"], ["undo"]):
        cli(*command)
        assert snapshot(folder) == before
    assert junctions(STORE) == {"a": folder.resolve()}


def test_a_junction_inside_a_skill_is_never_entered(junction):
    outside = write("outside", {"precious.md": "x"})
    write(STORE, {"a/SKILL.md": skill_md("a")})
    junction(outside, STORE / "a/shared")
    assert "a link to nothing inside" in cli("export", "a").err
    cli("remove", "a")
    assert os.listdir(outside) == ["precious.md"]
    cli("undo")
    assert junctions(STORE / "a") == {"shared": outside.resolve()}


def test_migrate_takes_another_tools_junction_for_a_link(junction):
    CLAUDE.mkdir(parents=True)
    junction(write(".agents/skills/a", {"SKILL.md": skill_md("a")}), CLAUDE / "a")
    cli("migrate")
    assert (names(), in_step()) == (["a"], True)
    cli("undo")
    assert junctions(CLAUDE) == {"a": Path(".agents/skills/a").resolve()}


def test_without_junctions_agents_get_copies_and_editable_gets_a_hint(monkeypatch):
    without_the_link_privilege(monkeypatch, junctions=False)
    cli("install", write("src", skills("a")), "-a", "claude-code")
    assert (os.listdir(CLAUDE), snapshot(CLAUDE / "a")) == (["a"], snapshot(STORE / "a"))
    cli("doctor")
    error = refusal("install", "-e", write("other", skills("b")))
    assert (error["code"], "Developer Mode" in error["hint"]) == ("permission-denied", True)


@pytest.mark.parametrize(
    ("given", "target"),
    [
        (r"\\?\C:\work\a", r"C:\work\a"),
        (r"\\?\UNC\server\share\a", r"\\server\share\a"),
        (r"\\?\Volume{1}\a", r"\\?\Volume{1}\a"),
        (r"..\a", r"..\a"),
    ],
)
def test_a_links_target_is_read_as_it_was_written(given, target, monkeypatch):
    as_on_windows(monkeypatch)
    monkeypatch.setattr(os, "readlink", lambda _: given)
    assert read_link("link") == target
