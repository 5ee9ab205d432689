"""Nothing in an agent's folder is deleted unless skillctl wrote it and can write it again."""

import itertools
import os
import shutil
from pathlib import Path

import pytest
from store.test_transactions import fill_disk, kill, struck_at
from support import (
    STORE,
    cli,
    data,
    git,
    names,
    on_call,
    posix_only,
    skill_md,
    skills,
    snapshot,
    write,
)

pytestmark = [posix_only, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]
CLAUDE = Path(".claude/skills")


@pytest.fixture
def copies():
    write(STORE, skills("a", "b", under="."))
    cli("install", write("c", {"SKILL.md": skill_md("c")}), "-a", "claude-code", "--copy")


def test_a_copy_that_became_an_editable_skill_is_no_copy_any_more(copies):
    shutil.rmtree(STORE / "a")
    cli("install", "-e", CLAUDE / "a")
    cli("remove", "a")
    cli("unlink", "claude-code")
    assert os.listdir(CLAUDE) == ["a"]


def test_a_source_in_an_agents_folder_is_not_taken_for_a_committed_copy():
    write(CLAUDE, skills("mine", under="."))
    cli("install", CLAUDE / "mine", "-a", "claude-code", "--copy")
    shutil.rmtree(STORE / ".skillctl")
    cli("unlink", "claude-code")
    assert (CLAUDE / "mine/SKILL.md").exists()


@pytest.mark.parametrize("moment", [("mkdir", ".skillctl-draft"), ("rename", ".skillctl-old")])
def test_an_edit_made_while_copies_are_being_replaced_is_kept(copies, moment):
    write(STORE, {"a/new.md": "x", "b/new.md": "x"})
    function, sign = moment
    with on_call(
        function, lambda *paths: sign in str(paths), lambda: write(CLAUDE, {"a/mine.md": "Mine."})
    ):
        assert "copy with edits" in cli("sync").err
    assert sorted(os.listdir(CLAUDE / "a")) == ["SKILL.md", "mine.md"]
    assert sorted(os.listdir(CLAUDE)) == ["a", "b", "c"]
    assert (CLAUDE / "b/new.md").exists()


def test_a_save_while_a_copy_is_being_made_does_not_disown_it(copies):
    write(STORE, {"a/notes.md": "One."})
    with on_call(
        "mkdir",
        lambda path, *_: ".skillctl-draft" in path,
        lambda: write(STORE, {"a/notes.md": "Two."}),
    ):
        cli("sync")
    write(STORE, {"a/notes.md": "Three."})
    assert cli("sync").err == ""
    assert (CLAUDE / "a/notes.md").read_text() == "Three."


@pytest.mark.parametrize("fault", [kill, fill_disk])
@pytest.mark.parametrize("mode", [[], ["--copy"]])
def test_the_next_command_finishes_the_links_and_leaves_no_litter(mode, fault):
    cli("install", write("src", skills("a", "b")), "-a", "claude-code", *mode)
    shutil.copytree(".", "../saved", symlinks=True)
    for step in itertools.count():
        for folder in (".skills", ".claude"):
            shutil.rmtree(folder)
            shutil.copytree(f"../saved/{folder}", folder, symlinks=True)
        if struck_at(step, fault, ["rename", "a", "c"], within=(".skills", ".claude")) is None:
            break
        listed = names()
        assert sorted(os.listdir(CLAUDE)) == listed, step
        assert all(snapshot(CLAUDE / name) == snapshot(STORE / name) for name in listed), step
    assert step > 20


def test_doctor_names_litter(copies):
    write(CLAUDE, {".skillctl-old/SKILL.md": skill_md("a")})
    assert [each["code"] for each in data("doctor", status=3)["problems"]] == ["left-over"]
    cli("doctor", "--fix")
    assert sorted(os.listdir(CLAUDE)) == ["a", "b", "c"]


def test_a_project_that_is_itself_a_skill_is_not_copied_into_itself():
    write(".", {"SKILL.md": skill_md("root")})
    cli("install", "-e", ".", "-a", "claude-code", "-a", "codex", "--copy")
    for _ in range(3):
        cli("sync")
    assert sorted(path for path in snapshot(".") if path.endswith("SKILL.md")) == [
        ".agents/skills/root/SKILL.md",
        ".claude/skills/root/SKILL.md",
        "SKILL.md",
    ]


def test_the_copy_of_a_vanished_editable_skill_is_kept_until_it_is_back():
    cli(
        "install", "-e", write("disk/a", {"SKILL.md": skill_md("a")}), "-a", "claude-code", "--copy"
    )
    os.rename("disk", "unplugged")
    for command in (["new", "b"], ["remove", "a"], ["undo"], ["unlink", "claude-code"], ["undo"]):
        assert "has gone" in cli(*command).err
        assert (CLAUDE / "a/SKILL.md").exists()
    os.rename("unplugged", "disk")
    cli("remove", "a")
    assert os.listdir(CLAUDE) == ["b"]


@pytest.mark.parametrize("is_in_git", [True, False])
def test_links_and_originals_go_to_the_stores_own_project(is_in_git, tmp_path, monkeypatch):
    project = Path.cwd()
    if is_in_git:
        git(".", "init", "-q")
    monkeypatch.setenv("SKILLS_DIR", str(project / "team-skills"))
    write(CLAUDE, skills("own", under="."))
    cli("migrate")
    monkeypatch.chdir(write(tmp_path / "other", skills("a", under="src")))
    git(".", "init", "-q")
    cli("install", "src")
    assert sorted(os.listdir(project / CLAUDE)) == ["a", "own"]
    cli("undo")
    cli("undo")
    assert list(snapshot(project / CLAUDE)) == ["own/SKILL.md"]
    assert sorted(os.listdir()) == [".git", "src"]


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_link_between_adopted_skills_points_into_the_store(is_absolute):
    target = (CLAUDE / "b/SKILL.md").absolute() if is_absolute else Path("../b/SKILL.md")
    write(CLAUDE, skills("a", "b", under=".") | {"a/x": target})
    cli("migrate")
    cli("unlink", "claude-code")
    assert (STORE / "a/x").resolve() == (STORE / "b/SKILL.md").resolve()


@pytest.mark.parametrize("name", [".envrc", "prod.env", ".ENV", ".ssh/config"])
def test_private_files_are_left_out_and_named_wherever_a_skill_goes(name):
    write(STORE, {"a/SKILL.md": skill_md("a"), f"a/{name}": "KEY=1", "a/.env.example": ""})
    for command in (["export", "a"], ["publish", "site"], ["link", "claude-code", "--copy"]):
        (warning,) = data(*command)["warnings"]
        assert warning["code"] == "left-out"
        assert name.partition("/")[0] in warning["message"]
    assert sorted(snapshot(CLAUDE / "a")) == [".env.example", "SKILL.md"]


def test_a_local_install_leaves_what_git_ignores_behind():
    write("lib", skills("a", "b") | {".gitignore": "build/", "skills/a/build/x": ""})
    git("lib", "init", "-q")
    git("lib", "add", "-A")
    assert "left out build, which git ignores" in cli("install", "lib").err
    assert list(snapshot(STORE / "a")) == ["SKILL.md"]
