"""`sync` removes what has left the lock, and nothing that is anybody's work."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    data,
    git,
    lock,
    names,
    needs_links,
    refusal,
    skill_md,
    skills,
    snapshot,
    states,
    write,
)

LOCK = STORE / "skillctl.lock"
BODY = "".join(f"Check gauge {number} before step {number}.\n" for number in range(12))


@pytest.fixture
def library(github):
    git(".", "init", "-q")
    repository = github("acme/kit", skills("a", "b"))
    cli("install", "acme/kit", "-a", "codex")
    return repository


def pull_without(name):
    pulled = lock()
    del pulled["skills"][name]
    LOCK.write_text(json.dumps(pulled))


def test_an_unedited_skill_goes_and_undo_brings_it_back(library):
    pull_without("a")
    assert names("sync", "--dry-run", key="pruned") == ["a"]
    assert names("sync", "--no-prune", key="unlocked") == ["a"]
    assert names("sync", key="pruned") == ["a"]
    assert names() == os.listdir(".agents/skills") == ["b"]
    cli("undo")
    assert names() == sorted(os.listdir(".agents/skills")) == ["a", "b"]


KEEPERS = {
    "edited": lambda: write(STORE, {"a/notes.md": "Mine."}),
    "a private file": lambda: write(STORE, {"a/.env": "KEY=1"}),
    "a repository of its own": lambda: git(STORE / "a", "init", "-q"),
    "tracked": lambda: git(".", "add", STORE / "a"),
    "no lock": LOCK.unlink,
    "not installed here": (STORE / ".skillctl/placed.json").unlink,
}


@pytest.mark.parametrize("reason", KEEPERS.values(), ids=KEEPERS)
def test_nobodys_work_goes(library, reason):
    write(STORE, {"own/SKILL.md": skill_md("own")})
    pull_without("a")
    reason()
    before = snapshot(STORE)
    assert names("sync", key="pruned") == []
    assert snapshot(STORE) == before


def test_a_skill_that_cannot_be_fetched_again_is_archived(library):
    cli("install", write("lib", skills("c")))
    pull_without("c")
    assert "Archived c" in cli("sync").out
    cli("unarchive", "c")
    assert states()["c"] == "clean"


def test_a_disabled_skill_comes_back_disabled_with_its_branch(library):
    cli("disable", "a")
    with_it = LOCK.read_text()
    pull_without("a")
    assert names("sync", key="pruned") == ["a"]
    LOCK.write_text(with_it)
    cli("sync")
    assert os.listdir(".agents/skills") == ["b"]


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("by", ["its library", "a teammate"])
def test_a_pulled_rename_keeps_it_disabled_and_can_carry_the_edits(github, by, is_edited):
    library = github("acme/kit", {"skills/old/SKILL.md": skill_md("old", body=BODY)})
    theirs = ("--dir", "../theirs/.skills")
    for flags in (("-a", "codex"), theirs):
        cli("install", "acme/kit", "--follow", *flags)
    cli("disable", "old")
    if is_edited:
        write(STORE, {"old/notes.md": "Mine."})
    if by == "a teammate":
        cli("rename", "old", "new", *theirs)
    else:
        renames = {".claude-plugin/marketplace.json": '{"plugins": [], "renames": {"old": "new"}}'}
        library.commit(
            {"skills/old/SKILL.md": None, "skills/new/SKILL.md": skill_md("new", body=BODY)}
            | renames
        )
        cli("update", *theirs)
    pulled = lock(theirs[1]) | {"agents": lock()["agents"]}
    LOCK.write_text(json.dumps(pulled))
    said = cli("sync").err
    if is_edited:
        cli(*shlex.split(re.findall("`skillctl (update old --source [^`]*)`", said)[0]))
        assert (STORE / "new/notes.md").read_text() == "Mine."
        assert lock()["skills"] == pulled["skills"]
    assert [(each["name"], each["enabled"]) for each in data("list")["skills"]] == [("new", False)]
    assert os.listdir(".agents/skills") == []


@needs_links
def test_recursive_covers_all_the_projects_stores_and_no_example(library, github):
    cli("install", "acme/kit@a", "--dir", "shared")
    example = {"skills/c/example/.skills/skillctl.lock": LOCK.read_text()}
    github("acme/examples", skills("c") | example)
    cli("install", "acme/examples")
    cli("link", "claude-code", "--copy")
    write(".", {"member/.skills": Path("../shared")})
    stores = [each["path"] for each in data("sync", "--recursive")["stores"]]
    assert stores == [os.path.abspath(each) for each in (".skills", "member/.skills")]
    assert len(data("check", "--recursive")["stores"]) == 2


def test_remove_fails_when_it_cannot_stop_following(library):
    cli("install", "acme/kit", "--follow")
    config = STORE / "skillctl.toml"
    config.write_text(f"{config.read_text()}\nbroken =\n")
    assert refusal("remove", "a")["code"] == "invalid-config"
