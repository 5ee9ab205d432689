"""Undo, redo, and what the history holds."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    codes,
    data,
    make_zip,
    names,
    on_terminal,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    spawn,
    write,
)

PRIVATE = STORE / ".skillctl"


def only_copy_by_install():
    cli("install", write("draft", {"SKILL.md": skill_md("draft", body="Precious.")}))
    shutil.rmtree("draft")


def only_copy_by_stdin():
    packed = make_zip("x.zip", {"SKILL.md": skill_md("draft", body="Precious.")})
    cli("import", "-", stdin=Path(packed).read_bytes())


def only_copy_by_copy():
    write(STORE, {"first/SKILL.md": skill_md("first", body="Precious.")})
    cli("copy", "first", "draft")
    write(STORE, {"first/SKILL.md": skill_md("first")})


@pytest.mark.parametrize("later", [[], [["new", "other"], ["archive", "other"]]])
@pytest.mark.parametrize("arrive", [only_copy_by_install, only_copy_by_stdin, only_copy_by_copy])
def test_redo_brings_back_the_only_copy_also_after_later_changes(arrive, later):
    arrive()
    cli("undo")
    assert "draft" not in names()
    for command in later:
        cli(*command)
    assert data("redo")["redone"]["names"] == ["draft"]
    assert "Precious." in cli("show", "draft").out
    assert refusal("redo")["code"] == "nothing-to-redo"


def test_undo_and_redo_walk_the_same_states_again_and_again(github):
    repository = github("acme/kit", skills("a", "b"))
    write(".claude/skills", skills("own", under="."))
    seen = [snapshot(".")]
    for command in (
        "install acme/kit",
        "migrate",
        "link codex --copy",
        "rename a c",
        "update",
        "archive b",
        "unarchive b --as d",
        "remove c own",
        "unlink codex",
    ):
        repository.commit({"skills/a/notes.md": command})
        cli(*command.split())
        seen.append(snapshot("."))
    listed = [(each["action"], each["names"]) for each in data("history")["changes"]]
    for _ in range(2):
        for state in seen[-2::-1]:
            cli("undo")
            assert snapshot(".") == state
        assert len(data("history")["undone"]) == len(listed)
        for state in seen[1:]:
            cli("redo")
            assert snapshot(".") == state
    assert [(each["action"], each["names"]) for each in data("history")["changes"]] == listed


def test_redo_never_destroys_what_has_taken_the_place():
    only_copy_by_install()
    cli("undo")
    write(STORE, {"draft/SKILL.md": skill_md("draft", body="Newer.")})
    assert "redo --force" in refusal("redo")["hint"]
    (kept,) = data("redo", "--force")["archived"]
    assert "Newer." in cli("show", "--archived", kept["id"]).out
    assert "Precious." in cli("show", "draft").out


def test_unchanged_content_is_kept_once_and_pruning_frees_it():
    big = random.Random(1).randbytes(1_000_000)
    cli("install", write("a", {"SKILL.md": skill_md("a"), "node_modules/x/big": big}))
    for number in range(5):
        write("a", {"SKILL.md": skill_md("a", f"Version {number}.")})
        cli("update")
    size = data("history")["size"]
    assert 1_000_000 < size < 1_100_000
    assert "1.0 MB" in cli("history").err
    before = snapshot(STORE, skip=[])
    assert "update" in cli("history", "--prune", "--dry-run").out
    assert snapshot(STORE, skip=[]) == before
    assert "--yes" in refusal("history", "--prune")["hint"]
    assert snapshot(STORE, skip=[]) == before
    assert len(data("history", "--prune", "--yes", "--keep", "1")["pruned"]) == 5
    cli("undo")
    assert (STORE / "a/node_modules/x/big").read_bytes() == big
    assert "Version 3." in cli("show", "a").out
    assert cli("diff", "a").out == ""
    pruned = data("history", "--prune", "--yes")
    assert (pruned["freed"] > 1_000_000, pruned["size"], names()) == (True, 0, ["a"])


@posix_only
def test_pruning_asks_on_a_terminal(stocked):
    status, screen = on_terminal("history", "--prune", typed=b"\n")
    assert (status, "install" in screen, len(data("history")["changes"])) == (1, True, 1)
    assert on_terminal("history", "--prune", typed=b"y\n")[0] == 0
    assert data("history")["changes"] == []


def test_a_damaged_earlier_copy_is_not_relied_on(stocked):
    cli("copy", "tidy-csv", "twin")
    cli("remove", "twin")
    (pack,) = PRIVATE.glob("packs/*")
    pack.write_bytes(bytes(pack.stat().st_size))
    before = snapshot(STORE)
    cli("remove", "tidy-csv")
    cli("undo")
    assert snapshot(STORE) == before


@pytest.mark.parametrize(
    "lost", ["packs/*", "history/*2-*/displaced.json", "history/*2-*/change.json"]
)
def test_a_damaged_change_can_be_skipped(lost):
    cli("install", write("src", skills("a", "b")))
    cli("remove", "b")
    (path,) = PRIVATE.glob(lost)
    path.unlink()
    assert len(data("history")["changes"]) == 2
    assert "--force" in refusal("undo")["hint"]
    assert codes(data("undo", "--force")) == ["change-skipped"]
    assert names() == ["a"]
    assert data("undo")["undone"]["action"] == "install"


@pytest.mark.parametrize("then", [["import", "-"], ["import", "-", "--force"], None])
def test_lasting_trust_does_not_pass_to_another_skill_of_the_name(then):
    tools = "from skillctl import skill\n@skill\ndef who(): return '%s'\n"
    write(STORE, {"helper/SKILL.md": skill_md("helper"), "helper/tools.py": tools % "mine"})
    cli("trust", "helper", "--always")
    other = {"helper/SKILL.md": skill_md("helper"), "helper/tools.py": tools % "theirs"}
    if then is None or "--force" not in then:
        cli("remove", "helper")
    if then is None:
        write(STORE, other)
    else:
        cli(*then, stdin=Path(make_zip("x.zip", other)).read_bytes())
    assert data("call", "who", status=1)["error"]["code"] == "not-found"
    while "mine" not in cli("show", "helper", "tools.py", status=None).out:
        cli("undo", "--force")
    assert data("call", "who")["result"] == "mine"


def test_a_scripts_working_folder_follows_its_skill():
    def count(name):
        write(
            STORE,
            {f"{name}/count.py": "print(open('n', 'a').write('x') and len(open('n').read()))"},
        )
        return int(spawn("run", "--no-sandbox", name, "count.py").stdout)

    cli("new", "a")
    assert (count("a"), count("a")) == (1, 2)
    cli("rename", "a", "b")
    cli("new", "a")
    assert (count("b"), count("a")) == (3, 1)
    cli("archive", "b")
    cli("unarchive", "b", "--as", "c")
    assert count("c") == 4
    cli("remove", "c")
    cli("undo")
    assert count("c") == 5


def test_names_that_differ_in_case_never_reach_the_lock():
    cli("install", write("pdf", {"SKILL.md": skill_md("pdf")}))
    shutil.rmtree(STORE / "pdf")
    lock = json.loads((STORE / "skillctl.lock").read_text())
    write(STORE, {"skillctl.lock": json.dumps(lock | {"skills": {"PDF": lock["skills"]["pdf"]}})})
    assert refusal("install", "pdf")["code"] == "name-taken"
    cli("remove", "PDF")
    write(".", skills("PDF", under=".claude/skills") | skills("pdf", under=".agents/skills"))
    before = snapshot(".")
    assert "differ only in case" in refusal("migrate")["message"]
    assert snapshot(".") == before
    assert os.listdir(".claude/skills") == ["PDF"]
