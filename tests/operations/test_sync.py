import json
import shutil
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    data,
    git,
    lock,
    make_zip,
    names,
    refusal,
    skill_md,
    skills,
    snapshot,
    states,
    write,
)


@pytest.fixture
def repo(github):
    repo = github("acme/kit", skills("a", "b") | {"skills/a/run.sh": "#!/bin/sh\n"})
    cli("install", "acme/kit")
    return repo


def teammate(*command):
    """The lock, and only the lock, arrives from someone who ran this command."""
    shutil.rmtree("theirs", ignore_errors=True)
    shutil.copytree(STORE, "theirs")
    cli(*command, "--dir", "theirs")
    shutil.copy("theirs/skillctl.lock", STORE)


def keep_only_the_lock():
    for path in STORE.iterdir():
        if path.is_dir():
            shutil.rmtree(path)


@pytest.mark.parametrize("command", ["sync", "install"])
def test_sync_restores_the_locked_bytes_however_upstream_has_moved(repo, command):
    cli("rename", "b", "mine")
    before = snapshot(STORE)
    repo.commit({"skills/a/SKILL.md": skill_md("a", "Moved on."), "skills/b/SKILL.md": None})
    keep_only_the_lock()
    cli("cache", "clean")
    assert states() == {"a": "missing", "mine": "missing"}
    assert names(command, key="restored") == ["a", "mine"]
    assert snapshot(STORE) == before
    assert states() == {"a": "clean", "mine": "clean"}


def test_sync_brings_the_untouched_forward_and_leaves_the_rest(repo):
    repo.commit({"skills/a/new.md": "new", "skills/b/new.md": "new"})
    teammate("update")
    write(STORE, {"b/notes.md": "edit", "own/SKILL.md": skill_md("own")})
    locked = (STORE / "skillctl.lock").read_bytes()
    assert states() == {"a": "stale", "b": "modified", "own": "local"}
    assert "b is modified" in cli("sync", "--prune").err
    assert states() == {"a": "clean", "b": "modified", "own": "local"}
    assert (STORE / "skillctl.lock").read_bytes() == locked
    cli("update", "b")
    assert sorted(snapshot(STORE / "b")) == ["SKILL.md", "new.md", "notes.md"]


def test_sync_brings_a_change_of_mode(repo):
    Path(repo.path, "skills/a/run.sh").chmod(0o644)
    repo.commit({})
    teammate("update")
    cli("sync")
    assert snapshot(STORE / "a")["run.sh"] == (b"#!/bin/sh\n", False)


def test_prune_removes_only_untouched_skills_that_left_the_lock(repo):
    teammate("remove", "a", "b")
    write(STORE, {"b/notes.md": "edit"})
    assert names("sync", "--no-prune", key="unlocked") == ["a", "b"]
    assert names("sync", key="pruned") == ["a"]
    assert "+edit" in cli("diff", "b").out
    cli("undo")
    assert names() == ["a", "b"]


def test_without_proof_nothing_is_replaced_or_pruned(repo):
    repo.commit({"skills/a/new.md": "new"})
    teammate("update")
    teammate("remove", "b")
    shutil.rmtree(STORE / ".skillctl")
    before = snapshot(STORE)
    cli("sync", "--prune")
    assert snapshot(STORE) == before


def test_committed_folders_need_no_source_and_become_proof(repo):
    shutil.rmtree(STORE / ".skillctl")
    cli("cache", "clean")
    assert names("sync", "--offline", key="unchanged") == ["a", "b"]
    assert data("history")["changes"] == []
    teammate("remove", "a")
    assert names("sync", "--prune", key="pruned") == ["a"]


def test_a_warm_cache_needs_no_network_and_offline_forbids_any(repo, site):
    site.routes["/c.zip"] = make_zip(Path("c.zip"), skills("c")).read_bytes()
    cli("install", f"{site.url}/c.zip")
    shutil.rmtree(repo.path)
    site.requests.clear()
    keep_only_the_lock()
    assert names("sync", key="restored") == ["a", "b", "c"]
    keep_only_the_lock()
    assert data("cache", "clean")["freed"] > 0
    assert refusal("sync", "--offline")["code"] == "offline"
    assert site.requests == []


def test_each_repository_is_asked_once_for_commits_and_once_for_files(repo, github):
    repo.commit(skills("c", "d"))
    github("acme/other", skills("e"))
    cli("install", "acme/kit@c", "acme/kit@d", "acme/other")
    keep_only_the_lock()
    cli("cache", "clean")
    log = cli("sync", "-v").err
    assert (log.count("acme/kit: git"), log.count("acme/other: git")) == (2, 2)


def test_a_wrong_digest_is_an_error_and_the_others_go_on(repo):
    tampered = lock()
    tampered["skills"]["a"]["digest"] = "sha256:" + "0" * 64
    write(STORE, {"skillctl.lock": json.dumps(tampered)})
    shutil.rmtree(STORE / "b")
    files = snapshot(STORE / "a")
    result = data("sync", status=1)
    assert (result["error"]["code"], result["restored"]) == ("digest-mismatch", [{"name": "b"}])
    assert (snapshot(STORE / "a"), lock()) == (files, tampered)


def test_a_folder_source_that_has_changed_is_restored_from_its_snapshot():
    cli("install", write("src", skills("a")))
    write("src", {"skills/a/SKILL.md": skill_md("a", "Changed.")})
    shutil.rmtree(STORE / "a")
    cli("sync")
    assert (STORE / "a/SKILL.md").read_text() == skill_md("a")
    keep_only_the_lock()
    assert refusal("sync")["code"] == "digest-mismatch"


def test_status_check(repo):
    write(STORE, {"own/SKILL.md": skill_md("own"), "a/__pycache__/x.pyc": "x"})
    cli("status", "--check")
    write(STORE, {"a/notes.md": "edit"})
    cli("status")
    cli("status", "--check", status=3)
    cli("status", "--check", "--allow-modified")
    shutil.rmtree(STORE / "b")
    cli("status", "--check", "--allow-modified", status=3)


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_renaming_an_edited_skill_keeps_it_modified_and_restorable(repo, cache):
    write(STORE, {"a/notes.md": "edit"})
    if cache == "cold":
        cli("cache", "clean")
    cli("rename", "a", "c")
    assert states()["c"] == "modified"
    cli("revert", "c")
    assert states()["c"] == "clean"
    assert (STORE / "c/SKILL.md").read_text() == skill_md("c")
    cli("undo")
    assert (STORE / "c/notes.md").read_text() == "edit"


def test_sync_keeps_to_the_whitelist_and_needs_a_lock(repo):
    keep_only_the_lock()
    assert names("sync", "--whitelist", "a", key="restored") == names() == ["a"]
    assert refusal("sync", "--dir", "elsewhere")["code"] == "no-lock"


def test_after_a_forced_push_unchanged_skills_are_restored_and_update_locks_anew(repo):
    write(repo.path, {"skills/a/run.sh": "rewritten\n"})
    git(repo.path, "commit", "-qa", "--amend", "-m", "Rewritten")
    git(repo.path, "reflog", "expire", "--expire=now", "--all")
    git(repo.path, "gc", "-q", "--prune=now")
    keep_only_the_lock()
    cli("cache", "clean")
    result = data("sync", status=1)
    assert (result["restored"], "update" in result["error"]["hint"]) == ([{"name": "b"}], True)
    cli("update")
    assert {each["commit"] for each in lock()["skills"].values()} == {
        git(repo.path, "rev-parse", "HEAD")
    }
    assert states() == {"a": "clean", "b": "clean"}


def test_a_folder_with_only_bytecode_left_is_no_skill_and_no_edit(repo):
    def leave_a_husk():
        write(STORE, {"b/SKILL.md": None, "b/scripts/__pycache__/x.pyc": b"\0"})

    leave_a_husk()
    assert "missing from the store: b" in cli("update").err
    assert names("sync", key="restored") == ["b"]
    teammate("remove", "b")
    leave_a_husk()
    assert names("sync", "--prune", "--dry-run", key="pruned") == ["b"]
    cli("install", "acme/kit@b")
    assert states() == {"a": "clean", "b": "clean"}
