"""The second promise: what users stored with a release opens, whole, in every later one."""

import os
import shutil
from pathlib import Path

import pytest
from release import stored
from release.stored import LINES
from support import STORE, cli, data, git, names, posix_only, skills, snapshot, states, write

pytestmark = posix_only
RELEASES = sorted(path.name for path in stored.PACKED.glob("*.tar.gz"))


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    stored.unpack(stored.PACKED / request.param, tmp_path)


@pytest.fixture(params=[each for each in RELEASES if each != "a9f82d3.tar.gz"])
def team(request, tmp_path, monkeypatch):
    stored.unpack(stored.PACKED / request.param, tmp_path)
    monkeypatch.chdir(tmp_path / "team")


def test_todays_code_makes_a_store_like_the_released_ones(tmp_path):
    stored.make(tmp_path)
    stored.make_team(tmp_path)
    stored.make_company(tmp_path)
    assert names() == ["helper", "kept", "local", "new-name"]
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
