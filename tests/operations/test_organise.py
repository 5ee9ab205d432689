import os
import re
import shutil
import time
from pathlib import Path

import pytest
from imitations import renames_case
from support import (
    FIXTURES,
    STORE,
    cli,
    data,
    lock,
    names,
    posix_only,
    refusal,
    skill_md,
    snapshot,
    write,
)

pytestmark = pytest.mark.usefixtures("stocked")


def test_a_copy_is_the_users_own():
    name = data("copy", "tidy-csv")["name"]
    assert re.fullmatch("tidy-csv-[0-9a-f]{8}", name)
    assert name not in lock()["skills"]
    expected = snapshot(STORE / "tidy-csv")
    expected["SKILL.md"] = (
        expected["SKILL.md"][0].replace(b": tidy-csv", f": {name}".encode()),
        False,
    )
    assert snapshot(STORE / name) == expected
    cli("copy", name, "x" * 64)
    assert len(data("copy", "x" * 64)["name"]) == 64


def test_rename_keeps_provenance_and_renaming_back_restores_every_byte():
    before, entry = snapshot(STORE), lock()["skills"]["tidy-csv"]
    assert data("rename", "tidy-csv", "csv") == {"name": "csv"}
    assert entry.items() < lock()["skills"]["csv"].items()
    assert "tidy-csv" not in lock()["skills"]
    cli("rename", "csv", "tidy-csv")
    assert snapshot(STORE) == before


@renames_case
def test_a_hand_made_folder_can_be_renamed_to_its_own_lower_case():
    write(STORE, {"Mine/SKILL.md": skill_md("Mine")})
    cli("rename", "Mine", "mine")
    assert "mine" in names()
    cli("undo")
    assert "Mine" in names()


@pytest.mark.parametrize("name", ["../x", "a/b", "UPPER", "a b", "con", ".x", "x" * 65, "", "a--b"])
def test_an_invalid_new_name_is_refused(name):
    for command in ("copy", "rename"):
        assert refusal(command, "tidy-csv", name)["code"] == "invalid-name"


@pytest.mark.parametrize(
    "name", ["..", "../project", ".skillctl", "/", "tidy-csv/scripts", "x" * 300]
)
@pytest.mark.parametrize(
    "command", ["remove", "archive", "show", "tree", "export", "copy", "unarchive"]
)
def test_a_name_is_never_a_path(command, name):
    is_read_as_folder = command == "export" and os.path.isdir(name)
    assert refusal(command, name)["code"] == ("no-skills" if is_read_as_folder else "invalid-name")


def test_a_taken_or_wrong_name_changes_nothing():
    assert refusal("rename", "tidy-csv", "word-count")["code"] == "name-taken"
    assert refusal("copy", "tidy-csv", "word-count")["code"] == "name-taken"
    assert "tidy-csv" in refusal("remove", "word-count", "tidy-cvs")["hint"]


def test_archive_and_unarchive_keep_bytes_and_provenance():
    before, files = snapshot(STORE), snapshot(STORE / "tidy-csv")
    (archived,) = data("archive", "tidy-csv")["archived"]
    assert re.fullmatch("tidy-csv-[0-9a-f]{8}", archived["id"])
    assert snapshot(STORE / ".archived" / archived["id"]) == files
    assert "tidy-csv" not in [*names(), *lock()["skills"]]
    assert archived.items() < data("list", "--archived")["skills"][0].items()
    assert "unarchive" in refusal("show", "tidy-csv")["hint"]
    assert data("unarchive", "tidy-csv") == {"name": "tidy-csv"}
    assert snapshot(STORE) == before


def test_two_archives_of_one_name_are_told_apart_by_id():
    first = data("archive", "tidy-csv")["archived"][0]["id"]
    cli("install", FIXTURES)
    assert refusal("unarchive", first)["code"] == "name-taken"
    cli("archive", "tidy-csv")
    assert first in refusal("unarchive", "tidy-csv")["hint"]
    cli("unarchive", first, "--as", "old")
    assert lock()["skills"]["old"]["path"] == "tidy-csv"
    assert "name: old\n" in cli("show", "old").out
    cli("remove", "--archived", "tidy-csv")
    assert not (STORE / ".archived").exists()


def test_remove_also_drops_an_entry_whose_folder_is_gone():
    shutil.rmtree(STORE / "tidy-csv")
    cli("uninstall", "tidy-csv")
    assert "tidy-csv" not in lock()["skills"]


CHANGES = [
    ("copy", "tidy-csv", "mine"),
    ("rename", "tidy-csv", "csv"),
    ("archive", "csv", "mine"),
    ("unarchive", "csv", "--as", "back"),
    ("install", FIXTURES, "--force"),
    ("rm", "back", "word-count"),
    ("rm", "--archived", "mine"),
]


def test_every_change_has_a_dry_run_and_is_undone_in_reverse_order():
    states = []
    for command in CHANGES:
        everything = snapshot(STORE, skip=[])
        assert cli(*command, "--dry-run").out.startswith("Would ")
        assert snapshot(STORE, skip=[]) == everything
        states.append(snapshot(STORE))
        cli(*command)
    assert [c["action"] for c in data("history", "-n", 2)["changes"]] == ["remove", "remove"]
    for state in reversed(states):
        cli("undo")
        assert snapshot(STORE) == state
    cli("undo")
    assert snapshot(STORE) == {}
    assert refusal("undo")["code"] == "nothing-to-undo"


@posix_only
def test_undo_brings_back_everything_that_was_in_a_folder():
    folder = write(STORE / "tidy-csv", {".env": "KEY=1", ".git/HEAD": "x", "out": Path("/nowhere")})
    (folder / ".env").chmod(0o600)
    (folder / "empty").mkdir(0o700)
    before = snapshot(STORE)
    cli("remove", "tidy-csv")
    assert not [path for path in STORE.rglob("SKILL.md") if ".skillctl" in path.parts]
    cli("undo")
    assert snapshot(STORE) == before
    assert [(folder / name).stat().st_mode & 0o777 for name in (".env", "empty")] == [0o600, 0o700]


@pytest.mark.parametrize(
    ("command", "edited"),
    [
        (("copy", "tidy-csv", "mine"), "mine/notes.md"),
        (("rename", "tidy-csv", "csv"), "csv/SKILL.md"),
        (("remove", "tidy-csv"), "tidy-csv/SKILL.md"),
        (("archive", "tidy-csv"), "tidy-csv/SKILL.md"),
    ],
)
def test_undo_never_destroys_edits_made_since(command, edited):
    before = snapshot(STORE)
    cli(*command)
    write(STORE, {edited: "precious"})
    assert refusal("undo")["code"] == "edited-since"
    (kept,) = data("undo", "--force")["archived"]
    assert cli("show", "--archived", kept["id"], edited.partition("/")[2]).out == "precious"
    assert snapshot(STORE, skip=[".skillctl", ".archived"]) == before


def test_undoing_a_move_carries_edits_along():
    cli("rename", "tidy-csv", "csv")
    write(STORE, {"csv/notes.md": "mine"})
    cli("undo")
    assert (STORE / "tidy-csv/notes.md").read_text() == "mine"


def test_history_keeps_fifty_changes_and_thirty_days_and_archives_stay(monkeypatch):
    cli("archive", "word-count")
    for number in range(55):
        cli("copy", "meeting-notes", f"n{number}")
    assert len(data("history")["changes"]) == 57
    later = time.time() + 31 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    cli("remove", "n0")
    assert len(data("history")["changes"]) == 51
    assert names("list", "--archived") == ["word-count"]


def test_show_gives_exact_bytes_and_nothing_outside_the_skill():
    write(STORE, {"tidy-csv/a.bin": b"\xff\0\r\n\x1b"})
    assert cli("show", "tidy-csv").raw == (FIXTURES / "tidy-csv/SKILL.md").read_bytes()
    assert cli("show", "tidy-csv", "a.bin").raw == b"\xff\0\r\n\x1b"
    assert data("show", "tidy-csv")["origin"]["path"] == "tidy-csv"
    assert "scripts/tidy.py" in refusal("show", "tidy-csv", "tidy.py")["hint"]
    for path in ("../skillctl.lock", os.path.abspath(STORE / "skillctl.lock")):
        assert refusal("show", "tidy-csv", path)["code"] == "unsafe-path"


@posix_only
def test_links_in_a_stored_skill_are_not_read_through(tmp_path):
    secret = write(tmp_path, {"secret.md": skill_md("leak", "Secret.")}) / "secret.md"
    write(STORE, {"tidy-csv/out": secret, "leak/SKILL.md": secret})
    assert refusal("show", "tidy-csv", "out")["code"] == "unsafe-path"
    assert "Secret." not in cli("list", "--json").out + cli("show", "leak", status=1).out


def test_tree_adds_up_sizes():
    root = data("tree", "tidy-csv")
    assert root["size"] == sum(len(content) for content, _ in snapshot(STORE / "tidy-csv").values())
    assert [child["name"] for child in root["children"]] == [
        "SKILL.md",
        "assets",
        "references",
        "scripts",
    ]
    assert re.search(r"└── tidy\.py  \d+ B", cli("tree").out)
