"""The second promise: what users stored with a release opens, whole, in every later one."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest
from release import stored
from release.stored import LINES
from support import STORE, cli, data, git, lock, names, posix_only, skills, snapshot, states, write

pytestmark = posix_only
RELEASES = sorted(path.name for path in stored.PACKED.glob("*.tar.gz"))


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    stored.unpack(stored.PACKED / request.param, tmp_path)


@pytest.fixture(params=[each for each in RELEASES if each != "a9f82d3.tar.gz"])
def team(request, tmp_path, monkeypatch):
    stored.unpack(stored.PACKED / request.param, tmp_path)
    monkeypatch.chdir(tmp_path / "team")


@pytest.fixture(params=[e for e in RELEASES if e not in ("a9f82d3.tar.gz", "dcbd1d9.tar.gz")])
def company(request, tmp_path, monkeypatch):
    stored.unpack(stored.PACKED / request.param, tmp_path)
    monkeypatch.chdir(tmp_path / "company")


def installed(project):
    """The skills' files and entries. Commits, signatures and archives' ids differ in each run."""
    store = project / STORE
    files = snapshot(store, skip=(".skillctl", ".archived"))
    keys = ("source", "path", "renamed", "bundled")
    return (
        {path: each for path, each in files.items() if "/" in path and not path.endswith(".sig")},
        {name: [entry.get(key) for key in keys] for name, entry in lock(store)["skills"].items()},
        lock(store).get("agents"),
    )


def test_todays_code_makes_a_store_like_the_released_one(tmp_path):
    stored.make(tmp_path)
    stored.make_team(tmp_path)
    stored.make_company(tmp_path)
    with tarfile.open(stored.PACKED / "b169e72.tar.gz") as archive:
        archive.extractall(tmp_path / "released", filter="fully_trusted")
    # That release installed what git ignores, too.
    (tmp_path / "released/company/.skills/local/.env").unlink()
    for project in ("project", "team", "company"):
        assert installed(tmp_path / project) == installed(tmp_path / "released" / project)
    if name := os.environ.get("RECORD_RELEASE"):
        stored.pack(tmp_path, name)


def test_it_opens(released):
    before = snapshot(".")
    assert states() == {
        "helper": "clean",
        "kept": "modified",
        "local": "modified",
        "new-name": "clean",
    }
    assert names("list", "--archived") == ["resting"]
    assert data("doctor")["problems"] == []
    assert data("call", "greet")["result"] == "hello"
    assert "+My line." in cli("diff", "local").out
    assert snapshot(".") == before


def test_it_syncs(released):
    before = snapshot(".")
    for folder in (STORE / "new-name", STORE / "helper", ".agents/skills/kept", ".claude"):
        shutil.rmtree(folder)
    assert names("sync", key="restored") == ["helper", "new-name"]
    assert snapshot(".") == before


def test_it_updates_and_keeps_the_edits(released, tmp_path):
    upstream = tmp_path / "github/acme/kit"
    theirs = LINES.replace("Line 5", "Their line") + "Added.\n"
    write(upstream, {"skills/kept/notes.md": theirs, "skills/renamed/new.md": "New."})
    git(upstream, "add", "-A")
    git(upstream, "commit", "-q", "-m", "Change")
    write("local", {"notes.md": theirs})
    assert names("update", key="updated") == ["kept", "local", "new-name"]
    for folder in (STORE, Path(".agents/skills"), Path(".claude/skills")):
        for name in ("kept", "local"):
            assert (folder / name / "notes.md").read_text() == theirs.replace("Line 0", "My line")
        assert "name: new-name" in (folder / "new-name/SKILL.md").read_text()
    assert states()["new-name"] == "clean"


def test_its_history_undoes_to_the_start(released):
    assert data("undo")["undone"]["action"] == "remove"
    assert (STORE / "removed/mine.md").read_text() == "Only in the history."
    assert data("undo")["undone"]["action"] == "update"
    assert (STORE / "kept/notes.md").read_text() == LINES.replace("Line 0", "My line")
    for action in ("archive", "rename", "link", "link"):
        assert data("undo")["undone"]["action"] == action
    assert names() == ["helper", "kept", "local", "removed", "renamed", "resting"]
    assert os.listdir(".agents/skills") == os.listdir(".claude/skills") == []
    cli("undo", "--force")
    cli("undo", "--force")
    assert names() == []
    assert names("list", "--archived") == ["kept", "local", "removed"]


def test_its_archive_and_its_zip_come_back(released):
    cli("unarchive", "resting")
    assert states()["resting"] == "clean"
    assert data("show", "resting")["origin"]["source"] == "github:acme/kit"
    cli("import", "exported.zip", "--dir", "other")
    assert snapshot("other/kept")["notes.md"] == (LINES.encode(), False)
    assert snapshot("other/kept")["run.sh"] == (b"#!/bin/sh\n", True)


def test_a_teams_store_opens(team):
    before = snapshot(".")
    listed = {each["name"]: each["enabled"] for each in data("list")["skills"]}
    assert listed == {"approved": True, "bundled": True, "disabled": False, "undone": True}
    assert states()["approved"] == "modified"
    assert data("check")["problems"] == []
    assert sorted(os.listdir(".claude/skills")) == ["approved", "bundled", "undone"]
    assert snapshot(".") == before


def test_its_bundle_is_rebuilt_byte_for_byte(team):
    before = snapshot(STORE / "bundled")
    assert before["_bundled/docs/style.md"] == (LINES.encode(), False)
    shutil.rmtree(STORE / "bundled")
    assert names("sync", key="restored") == ["bundled"]
    assert snapshot(STORE / "bundled") == before


def test_it_still_follows_its_library(team, tmp_path):
    library = write(tmp_path / "github/acme/library", skills("fresh"))
    git(library, "rm", "-rq", "skills/undone")
    git(library, "add", "-A")
    git(library, "commit", "-q", "-m", "Change")
    cli("update")
    assert names() == ["approved", "bundled", "disabled", "fresh"]


def test_its_undone_change_is_redone_and_its_settings_are_undone(team):
    config = STORE / "skillctl.toml"
    assert data("redo")["redone"]["names"] == ["undone", "redone"]
    assert states()["redone"] == "clean"
    assert "dropped" in config.read_text()
    for action in ("rename", "remove", "disable"):
        assert data("undo")["undone"]["action"] == action
    assert "dropped" not in config.read_text()
    assert len(os.listdir(".claude/skills")) == 5
    assert data("undo")["undone"]["action"] == "approve"
    assert [each["code"] for each in data("check", status=3)["problems"]] == ["modified"]
    cli("undo", "--force")
    assert config.read_text() == "# The team's own.\n"


def test_its_zip_follows_its_origin(team):
    cli("import", "approved.zip", "--dir", "other")
    assert data("show", "approved", "--dir", "other")["origin"]["source"] == "github:acme/library"
    assert states("--dir", "other") == {"approved": "modified"}


def test_a_companys_store_opens_with_its_policy(company):
    before = snapshot(".")
    found = {each["name"]: each for each in data("status")["skills"]}
    assert [name for name, each in found.items() if each["state"] != "clean"] == ["vendored"]
    assert [name for name, each in found.items() if each["revoked"]] == ["recalled"]
    errors = [each for each in data("check", status=3)["problems"] if each["severity"] == "error"]
    assert {each["skill"] for each in errors} == {"recalled", "vendored"}
    assert "+My line." in cli("diff", "vendored").out
    assert snapshot(".") == before


@pytest.mark.parametrize("has_records", [True, False])
def test_it_restores_signed_bundled_and_local_skills(company, has_records):
    before, gone = snapshot(STORE), ["local", "risky", "signed", "tool"]
    assert "local/.env" in before or lock()["version"] > 3
    for name in gone if has_records else [*gone, ".skillctl"]:
        shutil.rmtree(STORE / name)
    result = data("sync", status=3)
    assert [each["name"] for each in result["restored"]] == gone
    assert [each["name"] for each in result["failed"]] == ["recalled"]
    assert snapshot(STORE) == before
    assert sorted(os.listdir(".claude/skills")) == [*gone, "vendored"]


def test_it_updates_out_of_a_revocation_and_keeps_edits_and_approvals(company, tmp_path):
    before = snapshot(STORE)
    news = {f"skills/{name}/new.md": "New." for name in ("recalled", "risky", "vendored")}
    library = write(tmp_path / "github/acme/company", news | {"plugins/p/tool/main.py": "pass\n"})
    git(library, "add", "-A")
    git(library, "commit", "-q", "-m", "Change")
    assert {"recalled", "risky", "tool", "vendored"} <= set(names("update", key="updated"))
    assert "My line" in (STORE / "vendored/node_modules/left/index.js").read_text()
    assert (STORE / "local/.env").exists() == ("local/.env" in before)
    assert os.path.exists(".claude/skills/recalled/new.md")
    assert lock()["version"] == 4
    cli("check", "--allow-modified")


def test_its_settings_and_installs_are_undone(company):
    config = STORE / "skillctl.toml"
    for gone in ("tiny", "!kept"):
        assert gone in config.read_text()
        cli("undo")
        assert gone not in config.read_text()
    assert "It leaks." in config.read_text()
    while data("history")["changes"]:
        cli("undo", "--force")
    assert (names(), names("list", "--archived")) == ([], ["vendored"])
