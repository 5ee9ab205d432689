import os
import shlex
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pytest
from support import (
    FIXTURES,
    STORE,
    cli,
    data,
    lock,
    make_zip,
    names,
    needs_links,
    on_terminal,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    spawn,
    write,
)

from skillctl import SkillError, SkillsManagementManager
from skillctl.base.filetree.nodes import MemoryNode
from skillctl.engine.transaction import change
from skillctl.store.store import Store


def test_a_folder_installs_in_every_layout_byte_for_byte():
    installed = names("install", FIXTURES, key="installed")
    assert installed == sorted(path.name for path in FIXTURES.iterdir())
    for name in installed:
        assert snapshot(STORE / name) == snapshot(FIXTURES / name, skip=["__pycache__"])


def test_installing_again_is_a_quiet_success_that_keeps_edits():
    write("src", skills("a"))
    cli("install", "src")
    write(STORE, {"a/notes.md": "mine"})
    before = snapshot(STORE)
    again = cli("add", "src", "-y", "--json")
    assert (again.json["installed"], again.err) == ([], "")
    assert [each["name"] for each in again.json["unchanged"]] == ["a"]
    assert snapshot(STORE) == before
    assert len(data("history")["changes"]) == 1


def test_a_local_source_is_locked_by_a_relative_path():
    cli("install", write("vendor", skills("a")).absolute())
    entry = lock()["skills"]["a"]
    assert (entry["source"], entry["path"], entry["commit"]) == ("./vendor", "skills/a", None)


def test_the_digest_is_computed_as_documented():
    cli("install", write("src", {"SKILL.md": skill_md("a"), "data/x.bin": b"\0\r\n"}))
    files = {"SKILL.md": skill_md("a").encode(), "data/x.bin": b"\0\r\n"}
    records = "".join(f"{path}\0file\0{sha256(body).hexdigest()}\n" for path, body in files.items())
    assert lock()["skills"]["a"]["digest"] == f"sha256:{sha256(records.encode()).hexdigest()}"


def test_the_digest_is_blind_to_crlf_modes_and_litter():
    text = skill_md("a") + "x" * (2**20 - len(skill_md("a")) - 6) + "\nend\n"
    write("unix", {"SKILL.md": text, "run": "#!/bin/sh\n"})
    write("dos", {"SKILL.md": text.replace("\n", "\r\n"), "run": "#!/bin/sh\r\n", ".DS_Store": "x"})
    Path("dos/run").chmod(0o644)
    for source in ("unix", "dos"):
        cli("install", source, "--dir", f"{source}-store")
    assert lock("unix-store")["skills"]["a"]["digest"] == lock("dos-store")["skills"]["a"]["digest"]


def test_a_hand_written_skill_keeps_its_name_and_force_can_be_undone():
    write(STORE, {"a/SKILL.md": skill_md("a", "Mine.")})
    before = snapshot(STORE)
    write("src", skills("a", "b"))
    assert refusal("install", "src")["code"] == "name-taken"
    cli("install", "src", "--force")
    assert (STORE / "a/SKILL.md").read_text() == skill_md("a")
    cli("undo")
    assert snapshot(STORE) == before


@pytest.mark.parametrize("existing", ["Café", "cafe\u0301"])
def test_names_clash_whatever_their_case_or_normalisation(existing):
    write(STORE, {f"{existing}/SKILL.md": skill_md("x")})
    assert refusal("install", write("src", skills("café")))["code"] == "name-taken"


def test_names_in_any_script_are_kept():
    cli("install", write("src", skills("数据", "翻译", "café", "हिन्दी")))
    assert set(names()) == {"数据", "翻译", "café", "हिन्दी"}


@pytest.mark.parametrize(
    ("declared", "folder", "expected"),
    [
        ("CON", "tidy", "tidy"),
        ("nul", "aux", "nul-skill"),
        ("x" * 80, "f", "x" * 64),
        ("🎉", "My_Dir", "my-dir"),
    ],
)
def test_declared_names_are_made_safe(declared, folder, expected):
    # Windows could not hold all of these as folders.
    cli("install", make_zip("src.zip", {f"{folder}/SKILL.md": skill_md(declared)}))
    assert names() == [expected]


def test_one_invocation_is_one_transaction():
    write("one", skills("a"))
    assert refusal("install", "one", "./absent")["code"] == "source-not-found"
    write("two", {"SKILL.md": skill_md("a", "Another.")})
    assert refusal("install", "one", "two")["code"] == "name-taken"
    assert not STORE.exists()


def test_skills_are_picked_by_name_folder_or_glob():
    write(
        "src", skills("web-a", "web-b", "other", "unwanted") | {"x/dir/SKILL.md": skill_md("inner")}
    )
    picked = names(
        "install", "src", "-s", "web-*", "-s", "other", "--skill", "dir", key="installed"
    )
    assert picked == ["inner", "other", "web-a", "web-b"]


def test_a_name_beats_another_skills_folder():
    write(
        "src",
        {"skills/review/SKILL.md": skill_md("pr"), "skills/code/SKILL.md": skill_md("review")},
    )
    assert data("install", "src", "-s", "review")["installed"] == [
        {"name": "review", "path": "skills/code"}
    ]


def test_one_wrong_name_installs_nothing_and_offers_the_nearest():
    write("src", skills("real", "typography"))
    error = refusal("install", "src", "--skill", "real", "--skill", "typografy")
    assert "typography" in error["hint"]


def test_more_than_fifty_skills_must_be_asked_for():
    write("src", skills(*(f"s{n}" for n in range(51))))
    assert "--all" in refusal("install", "src")["hint"]
    assert len(names("install", "src", "--list")) == 51
    assert len(names("install", "src", "--all", key="installed")) == 51


def test_as_renames_one_skill_on_the_way_in():
    write("src", skills("a", "b"))
    assert refusal("install", "src", "--as", "c")["code"] == "too-many-skills"
    assert refusal("install", "src", "-s", "a", "--as", "Bad Name")["code"] == "invalid-name"
    cli("install", "src", "-s", "a", "--as", "c")
    assert (STORE / "c/SKILL.md").read_text() == skill_md("c")
    assert lock()["skills"]["c"]["path"] == "skills/a"


def test_a_bad_skill_stops_the_rest_only_when_it_was_asked_for():
    write("src", skills("good") | {"skills/bad/SKILL.md": "---\nname: bad\n---\n"})
    assert "description" in refusal("install", "src", "-s", "good", "-s", "bad")["message"]
    result = cli("install", "src", "--json")
    assert [each["path"] for each in result.json["skipped"]] == ["skills/bad"]
    assert "skills/bad" in result.err
    assert names() == ["good"]


def test_the_project_itself_installs_without_its_store():
    write(
        ".", {"SKILL.md": skill_md("whole"), ".git/config": "", ".skills/x/SKILL.md": skill_md("x")}
    )
    cli("install", ".")
    assert list(snapshot(STORE / "whole")) == ["SKILL.md"]


@posix_only
@pytest.mark.parametrize("where", ["work", "../elsewhere"])
def test_no_command_touches_an_editable_skills_target(where):
    target = write(where, {"SKILL.md": skill_md("a")})
    cli("install", "-e", target)
    assert not (STORE / "skillctl.lock").exists()
    write(target, {"SKILL.md": skill_md("a", "Live.")})
    assert data("list")["skills"][0]["description"] == "Live."
    assert names("install", "-e", target, key="unchanged") == ["a"]
    before = snapshot(target)
    cli("rename", "a", "b")
    cli("copy", "b", "c")
    assert not (STORE / "c").is_symlink()
    cli("archive", "b")
    assert "Live." in cli("show", "b", "--archived").out
    cli("unarchive", "b", "--as", "d")
    assert (STORE / "d").resolve() == target.resolve()
    cli("remove", "d")
    for _ in range(5):
        cli("undo")
    assert (STORE / "a").resolve() == target.resolve()
    cli("install", write("src", skills("a")), "--force")
    assert snapshot(target) == before


def test_only_a_folder_outside_the_store_can_be_editable(stocked):
    assert "store" in refusal("install", "-e", STORE / "tidy-csv", "--force")["message"]
    make_zip("a.zip", skills("a"))
    assert "folder" in refusal("install", "-e", "a.zip")["message"]


@posix_only
def test_the_picker_installs_what_is_picked():
    write("src", skills("a", "b", "c", "d"))
    down = b"\x1b[B"
    status, _ = on_terminal("install", "src", "-i", typed=b"\t" + down + b"\t\t\r")
    assert (status, names()) == (0, ["a", "c", "d"])
    assert refusal("install", "src", "-i", status=2)["code"] == "usage"


def test_everything_but_git_sources_works_without_git(tmp_path):
    env = os.environ | {"PATH": str(tmp_path)}
    assert shutil.which("git", path=env["PATH"]) is None
    for command in (["install", FIXTURES], ["rename", "tidy-csv", "x"], ["export", "x"], ["undo"]):
        assert spawn(*command, env=env).returncode == 0
    failed = spawn("install", "github:a/b", env=env)
    assert failed.returncode == 1
    assert b"git is not installed" in failed.stderr


@pytest.mark.parametrize(
    "again", ["Acme/Kit", "https://github.com/acme/kit.git", "git@github.com:acme/kit.git"]
)
def test_another_spelling_of_a_source_is_the_same_source(github, again):
    for slug in {"acme/kit", "Acme/Kit", "acme/kit.git"}:
        with suppress(FileExistsError):
            github(slug, skills("a"))
    cli("install", "acme/kit")
    assert names("install", again, key="unchanged") == ["a"]
    assert lock()["skills"]["a"]["source"] == "github:acme/kit"


def test_a_new_verb_cannot_bring_a_skill_past_the_policy():
    write(STORE, {"skillctl.toml": '[policy]\nallow = ["github:acme/*"]\n'})
    tree = {"SKILL.md": MemoryNode(skill_md("a").encode())}
    with pytest.raises(SkillError, match="does not allow local"):
        change(Store(STORE), "conjure", lambda plan: plan.add("a", tree), dry_run=False)
    assert names() == []


@needs_links
def test_an_editable_skill_outlives_a_move_of_the_per_user_store(home):
    cli("install", "-e", write(home / "code/x", {"SKILL.md": skill_md("x")}), "-g", "-a", "codex")
    (home / "dotfiles").mkdir()
    (home / ".skills").rename(home / "dotfiles/skills")
    (home / ".skills").symlink_to("dotfiles/skills")
    cli("sync", "-g")
    assert (home / ".agents/skills/x/SKILL.md").exists()


@needs_links
def test_a_link_that_a_move_of_the_store_broke_is_reported_with_its_repair():
    cli("install", "-e", write("code/x", {"SKILL.md": skill_md("x")}), "-a", "codex")
    Path("dotfiles").mkdir()
    STORE.rename("dotfiles/skills")
    STORE.symlink_to("dotfiles/skills")
    for command in ("status", "sync"):
        (warning,) = data(command)["warnings"]
    assert Path(".agents/skills/x").is_symlink()
    cli(*shlex.split(warning["message"].split("`")[1])[1:])
    assert Path(".agents/skills/x/SKILL.md").exists()


@posix_only
def test_a_verb_goes_on_when_it_removes_the_current_folder(monkeypatch):
    cli("install", write("a", {"SKILL.md": skill_md("a")}), "-a", "codex")
    manager = SkillsManagementManager()
    monkeypatch.chdir(STORE / "a")
    assert [each.code for each in manager.remove("a").warnings] == ["folder-replaced"]
    assert manager.undo().undone.names == ["a"]
