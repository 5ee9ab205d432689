"""`check --fix` after two branches changed the lock or skillctl.toml."""

import shlex
import subprocess
import tomllib

import pytest
from support import STORE, cli, data, git, lock, skills, snapshot, write

CONFIG = STORE / "skillctl.toml"


def merge(theirs, ours):
    """Run each function on a branch of its own, and merge them."""
    git(".", "init", "-q", "-b", "main")
    git(".", "add", "-A")
    git(".", "commit", "-qm", "Start")
    for branch, work in (("theirs", theirs), ("ours", ours)):
        git(".", "checkout", "-q", "-b", branch, "main")
        work()
        git(".", "add", "-A")
        git(".", "commit", "-qm", branch)
    assert subprocess.run(["git", "merge", "theirs"], capture_output=True).returncode == 1


def disputes():
    problems = data("check", "--fix", status=3)["problems"]
    return [each for each in problems if each["code"] == "disputed-entry"]


@pytest.mark.parametrize("installs", [True, False])
@pytest.mark.parametrize("before", [None, '# Ours.\n[sets]\nall = ["*"]\n'])
def test_two_approvals_are_both_kept(github, installs, before):
    github("acme/skills", skills("a", "b", "c"))
    cli("install", "acme/skills@c" if installs else "acme/skills")
    write(".", {CONFIG: before} if before else {})

    def approve(name):
        cli("install", f"acme/skills@{name}")
        cli("approve", name)
        write(".", {CONFIG: f"{CONFIG.read_text().rstrip()} # Read {name}.\n"})

    merge(lambda: approve("a"), lambda: approve("b"))
    conflicted = snapshot(STORE)
    assert "check --fix" in data("check", status=3)["problems"][0]["hint"]
    cli("check", "--fix", "--dry-run")
    assert snapshot(STORE) == conflicted
    cli("check", "--fix")
    text = CONFIG.read_text()
    assert sorted(tomllib.loads(text)["approved"]) == ["a", "b"]
    assert text.startswith(before or "") and "# Read a." in text and "# Read b." in text
    assert list(lock()["skills"]) == ["a", "b", "c"]
    cli("undo")
    assert snapshot(STORE) == conflicted


def test_an_entry_that_both_changed_is_reported_and_a_deletion_stays():
    write(STORE, skills("a", under="."))
    write(".", {CONFIG: '[packages]\na = ["old"]\ngone = ["old"]\n'})
    merge(
        lambda: write(".", {CONFIG: '[packages]\na = ["theirs"]\n'}),
        lambda: write(".", {CONFIG: '[packages]\na = ["ours"]\ngone = ["old"]\n'}),
    )
    assert "['ours'] was kept, and the other side has ['theirs']" in disputes()[0]["message"]
    assert tomllib.loads(CONFIG.read_text()) == {"packages": {"a": ["ours"]}}


def test_a_conflict_in_the_policy_is_left_to_people():
    cli("new", "a")
    merge(
        lambda: write(".", {CONFIG: '[policy]\ndeny = ["a/b"]\n'}),
        lambda: write(".", {CONFIG: '[policy]\ndeny = ["c/d"]\n'}),
    )
    conflicted = CONFIG.read_text()
    assert "Keep what you want" in data("check", "--fix", status=3)["problems"][0]["hint"]
    assert CONFIG.read_text() == conflicted


@pytest.mark.parametrize("how", ["branch", "tag", "fork", "removed"])
@pytest.mark.parametrize("has_folders", [True, False])
def test_a_disputed_entry_names_both_versions_and_the_way_to_the_other(github, how, has_folders):
    library = github("acme/skills", skills("a", "b") | {"skills/a/version.md": "0"})
    fork = github("acme/fork", skills("a") | {"skills/a/version.md": "theirs"})
    write(".", {} if has_folders else {".gitignore": ".skills/*\n!.skills/skillctl.lock\n"})
    cli("install", "acme/skills")
    commit = library.commit({"skills/a/version.md": "theirs"}, tag="v1.0.0")
    commands = {
        "branch": (["update", "a"], commit[:7]),
        "tag": (["update", "a", "--to", "v1.0.0"], f"#v1.0.0 at {commit[:7]}"),
        "fork": (["update", "a", "--source", "acme/fork"], f"acme/fork at {fork.head[:7]}"),
        "removed": (["remove", "a"], "removed it"),
    }

    def ours():
        library.commit({"skills/a/version.md": "ours"})
        cli("sync")
        cli("update", "a")

    merge(lambda: cli(*commands[how][0]), ours)
    if has_folders:
        git(".", "checkout", "ours", "--", ".skills/a")
    (problem,) = disputes()
    assert f"{library.head[:7]} was kept" in problem["message"]
    assert problem["message"].endswith(commands[how][1])
    cli(*shlex.split(problem["hint"].split("`")[1])[1:])
    if how == "removed":
        assert list(lock()["skills"]) == ["b"]
    else:
        assert (STORE / "a/version.md").read_text() == "theirs"
