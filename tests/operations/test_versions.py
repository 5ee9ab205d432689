"""Tags in the lock and in what commands show, and ranges that step over revoked versions."""

import json
import shutil
from collections import Counter

import pytest
from support import (
    STORE,
    cli,
    codes,
    data,
    git,
    lock,
    names,
    on_terminal,
    posix_only,
    refusal,
    skill_md,
    skills,
    states,
    write,
)

from skillctl.engine.upstream import moved

CONFIG = STORE / "skillctl.toml"
MANIFEST = {".claude-plugin/plugin.json": '{"name": "kit"}'}


def release(library, tag, more=None):
    return library.commit({"skills/a/version.md": tag} | (more or {}), tag=tag)


@pytest.fixture
def library(github):
    library = github("acme/kit", skills("a", "b") | MANIFEST)
    release(library, "v1.0.0")
    release(library, "v1.1.0")
    return library


def tags():
    return {each["name"]: each["tag"] for each in data("status")["skills"]}


def revoke(*picks):
    digests = [data("show", each)["digest"] for each in picks]
    lines = "".join(f'"{each}" = "It drops tables."\n' for each in digests)
    before = CONFIG.read_text() if CONFIG.exists() else ""
    write(STORE, {CONFIG.name: f"{before}\n[policy.revoked]\n{lines}"})


def forget_tags():
    old = lock() | {"version": 3}
    for entry in old["skills"].values():
        del entry["tag"]
    write(STORE, {"skillctl.lock": json.dumps(old)})


@pytest.mark.parametrize("flags", [[], ["--plugin"], ["--bundle"]])
@pytest.mark.parametrize(
    ("ref", "tag"), [("^1", "v1.1.0"), ("v1.0.0", "v1.0.0"), ("main", None), ("", None)]
)
def test_the_lock_has_a_tag_only_if_one_chose_the_commit(library, ref, tag, flags):
    cli("install", f"acme/kit#{ref}".rstrip("#"), *flags)
    online = lock()
    assert {entry.get("tag") for entry in online["skills"].values()} == {tag}
    shutil.rmtree(STORE)
    cli("install", f"acme/kit#{ref}".rstrip("#"), *flags, "--offline")
    assert lock() == online


def test_every_command_shows_tags(library):
    assert "+ a v1.1.0" in cli("install", "acme/kit#^1").out
    assert "v1.1.0" in cli("list").out and "#^1 at v1.1.0" in cli("status").out
    assert data("show", "a")["origin"]["tag"] == "v1.1.0"
    entry, row = lock()["skills"]["a"], data("status")["skills"][0]
    assert all(row[key] == entry[key] for key in ("source", "commit", "tag", "digest"))
    git(".", "init", "-q")
    git(".", "add", "-A")
    git(".", "commit", "-qm", "Install")
    release(library, "v1.2.0")
    found = [(e["state"], e["tag"], e["latest_tag"]) for e in data("outdated")["skills"]]
    assert found == [("outdated", "v1.1.0", "v1.2.0"), ("current", "v1.1.0", "v1.2.0")]
    assert cli("outdated").out == "a  outdated  v1.1.0 -> v1.2.0\n"
    assert "a: v1.1.0 -> v1.2.0" in cli("diff", "--upstream").err
    assert "`v1.1.0 -> v1.2.0`" in cli("update", "--format", "markdown", "--dry-run").out
    assert cli("update").out == "Updated a (v1.1.0 -> v1.2.0)\nLocked 1 unchanged skill at v1.2.0\n"
    assert "a: v1.1.0 -> v1.2.0" in cli("diff", "--from", "HEAD").err
    assert tags() == {"a": "v1.2.0", "b": "v1.2.0"}
    assert cli("update").out == "Up to date: 2 skills\n"
    cli("undo")
    assert (tags(), set(states().values())) == ({"a": "v1.1.0", "b": "v1.1.0"}, {"clean"})
    cli("update", "--to", "main")
    assert tags() == {"a": None, "b": None}


def test_a_new_tag_keeps_the_edits_and_the_name_of_an_unchanged_skill(library):
    cli("install", "acme/kit@b#^1", "--as", "mine")
    write(STORE, {"mine/ours.md": "Ours."})
    release(library, "v1.2.0")
    cli("outdated", "--check")
    assert names("update", key="unchanged") == ["mine"]
    assert (tags(), data("status")["skills"][0]["behind"]) == ({"mine": "v1.2.0"}, False)
    cli("revert", "mine")
    assert states() == {"mine": "clean"}


@pytest.mark.parametrize("ref", ["^1", "v1.1.0"])
def test_an_older_lock_lacks_only_the_tags(library, ref):
    cli("install", f"acme/kit#{ref}")
    forget_tags()
    assert set(states().values()) == {"clean"}
    assert [each["tag"] for each in data("outdated", "--check")["skills"]] == ["v1.1.0"] * 2
    assert (names("update", key="updated"), set(tags().values())) == ([], {"v1.1.0"})
    forget_tags()
    release(library, "v1.2.0")
    assert "Updated a (v1.1.0 -> v1.2.0" in cli("update", "--to", "^1").out


@pytest.mark.parametrize("flags", [[], ["--follow"], ["--bundle"], ["-s", "a,b"]])
def test_install_steps_over_revoked_versions(library, flags):
    release(library, "v1.2.0")
    git(library.path, "tag", "v1.2")
    revoke("acme/kit@a#v1.2.0", "acme/kit@a#v1.1.0")
    assert (
        "v1.2.0 of a is revoked (It drops tables), so ^1 takes v1.0.0"
        in cli("install", "acme/kit#^1", *flags).err
    )
    assert tags() == {"a": "v1.0.0", "b": "v1.2.0"}
    assert (STORE / "a/version.md").read_text() == "v1.0.0"
    assert {entry["ref"] for entry in lock()["skills"].values()} == {"^1"}
    cli("outdated", "--check")
    assert names("update", key="updated") == []


@pytest.mark.parametrize(
    "flags", [["--plugin"], ["--plugin", "--except", "b"], ["-s", "a", "--as", "kit"]]
)
def test_a_plugin_or_a_renamed_skill_steps_back(library, flags):
    cli("install", "acme/kit#^1", *flags)
    revoke("acme/kit@a#v1.1.0")
    assert "Updated kit (v1.1.0 -> v1.0.0)" in cli("update").out
    stepped = lock()
    cli("remove", "kit")
    cli("install", "acme/kit#^1", *flags)
    assert lock() == stepped


def test_a_skill_steps_back_over_a_move_by_its_own_tags(github):
    library = github("acme/kit", skills("a", under="old"))
    library.commit({}, tag="a-v1.0.0")
    library.commit({"old/a/SKILL.md": None})
    release(library, "a-v1.1.0", skills("a"))
    cli("install", "acme/kit#^1")
    assert tags() == {"a": "a-v1.1.0"}
    revoke("a")
    cli("update")
    assert (tags(), lock()["skills"]["a"]["path"]) == ({"a": "a-v1.0.0"}, "old/a")


def test_a_range_with_only_revoked_versions_says_so(library):
    cli("install", "acme/kit@a#^1.1")
    revoke("a")
    for command in (
        ["update"],
        ["outdated", "--check"],
        ["install", "acme/kit@a#^1.1", "--as", "c"],
    ):
        assert "^1.1 has no version of it that is not" in cli(*command, status=3).err
    assert refusal("install", "acme/kit@a#v1.1.0", "--as", "c", status=3)["code"] == "policy"
    cli("update", "--to", "^1")
    assert tags() == {"a": "v1.0.0"}


def test_a_followed_librarys_new_skills_step_back_or_wait(library):
    cli("install", "acme/kit#^1", "--follow")
    release(library, "v1.2.0", skills("c"))
    release(library, "v1.3.0", skills("d") | {"skills/c/bad.md": ""})
    revoke("acme/kit@c#v1.3.0", "acme/kit@d#v1.3.0")
    result = cli("update")
    assert "Added c (v1.2.0)" in result.out and "v1.3.0 of d is revoked" in result.err
    assert names() == ["a", "b", "c"]
    cli("outdated", "--check")


@pytest.mark.parametrize(
    ("ref", "newer", "advice"),
    [("^1", "v2.0.1", "'^2'"), ("~1.1", "v1.4.2", "'~1.4'"), ("v1.1.0", "v2.0.1", "v2.0.1")],
)
def test_a_newer_tag_is_told_once_and_a_range_stays_one(library, ref, newer, advice):
    cli("install", f"acme/kit#{ref}")
    release(library, newer)
    result = cli("outdated")
    assert len(result.out.splitlines()) == 1 and f"v1.1.0; newer: {newer}" in result.out
    for text in (result.err, cli("update").out):
        assert f"--to {advice}`".replace("'", "") in text.replace("'", "").replace('"', "")


def test_going_back_in_history_is_said_and_not_advised(library):
    for tag in ("v0.4.0", "v0.5.0"):
        release(library, tag)
    cli("install", "acme/kit#v0.4.0")
    result = cli("outdated")
    assert "--to v0.5.0" in result.err and "v1.1.0 comes before v0.4.0" in result.err
    assert codes(data("update", "--to", "v0.5.0")) == []
    assert codes(data("update", "--to", "v1.0.0")) == ["goes-back"]


@posix_only
def test_a_terminal_counts_what_needs_no_attention(library):
    release(library, "v1.2.0", skills("c"))
    cli("install", "acme/kit#^1")
    write(STORE, {"a/ours.md": ""})
    release(library, "v1.3.0")

    def screen(*command):
        text = on_terminal(*command, env={"NO_COLOR": "1"})[1]
        return [" ".join(line.split()) for line in text.splitlines()]

    origin = "github:acme/kit#^1 at v1.2.0"
    assert screen("status")[-3:] == [
        f"2 skills clean {origin}",
        "Skill State Source",
        f"a modified {origin}",
    ]
    assert f"b clean {origin}" in screen("status", "b")
    assert f"b clean {origin}" in screen("status", "-v")
    assert "Up to date: 2 skills" in screen("outdated")
    assert len(cli("status").out.splitlines()) == 3
    assert "Up to date" not in cli("outdated").out


def test_each_text_is_read_a_fixed_number_of_times_however_many_are_renamed(github, monkeypatch):
    def generation(prefix):
        return {
            f"skills/{prefix}{n}/SKILL.md": skill_md(
                f"{prefix}{n}", body="".join(f"Do {n}.{k}\n" for k in range(8))
            )
            for n in range(20)
        }

    library = github("acme/kit", generation("old"))
    cli("install", "acme/kit")
    library.commit(dict.fromkeys(generation("old")) | generation("new"))
    reads, lines_of = Counter(), moved._lines
    monkeypatch.setattr(moved, "_lines", lambda f: reads.update([f.read()]) or lines_of(f))
    found = {each["name"]: each["renamed_to"] for each in data("outdated")["skills"]}
    assert found == {f"old{n}": f"new{n}" for n in range(20)}
    assert max(reads.values()) == 2
