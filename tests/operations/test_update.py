import io
import os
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
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    states,
    write,
)

LINES = "".join(f"Line {number}.\n" for number in range(1, 10))
ORIGINAL = skill_md("a", body=LINES)


def edited(*changes, text=ORIGINAL):
    for number, new in changes:
        text = text.replace(f"Line {number}.", new)
    return text


@pytest.fixture
def repo(github):
    files = {"SKILL.md": ORIGINAL, "old.md": "old\n", "pic.bin": b"\0one", "run.sh": "echo\n"}
    repo = github(
        "acme/kit", {f"skills/a/{name}": body for name, body in files.items()} | skills("b")
    )
    repo.commit({}, tag="v1.0")
    return repo


@pytest.fixture
def installed(repo):
    cli("install", "acme/kit")
    return repo


def upstream_states():
    return {each["name"]: each["state"] for each in data("outdated")["skills"]}


def test_only_a_skill_whose_own_files_changed_is_outdated_or_touched(installed):
    installed.commit({"README.md": "x", "skills/b/new.md": "x"} | skills("c"))
    before, entry = snapshot(STORE, skip=[]), lock()["skills"]["a"]
    assert upstream_states() == {"a": "current", "b": "outdated"}
    cli("outdated", "--check", status=3)
    cli("outdated", "a", "--check")
    for command in (
        ["status"],
        ["diff", "b", "--upstream"],
        ["update", "--dry-run"],
        ["sync", "--dry-run"],
    ):
        cli(*command)
    assert snapshot(STORE, skip=[]) == before
    assert names("update", key="updated") == ["b"]
    assert (names(), lock()["skills"]["a"]) == (["a", "b"], entry)
    assert lock()["skills"]["b"]["commit"] == installed.head


@pytest.mark.parametrize("ref", ["", "#main", "#v1.0"])
def test_an_unreachable_source_is_never_up_to_date(repo, ref):
    cli("install", f"acme/kit{ref}")
    shutil.rmtree(repo.path)
    result = cli("outdated", "--check", status=1)
    assert "could not check" in result.err
    assert "Up to date" not in result.out
    assert refusal("update")["code"] == "source-not-found"


def test_tags_and_commits_stay_put_and_ranges_follow(repo):
    for name, ref in {"tag": "v1.0", "commit": repo.head, "caret": "^1.0", "tilde": "~1.0"}.items():
        cli("install", f"acme/kit@a#{ref}", "--as", name)
    for tag in ("v1.0.1", "v1.9.0", "v1.10.0", "v2.0.0", "v1.11.0-rc1"):
        repo.commit({"skills/a/old.md": tag}, tag=tag)
    found = {each["name"]: each for each in data("outdated")["skills"]}
    assert found["tag"]["newer_tags"] == ["v1.0.1", "v1.9.0", "v1.10.0", "v2.0.0"]
    assert "v2.0.0" in found["commit"]["newer_tags"]
    assert "v2.0.0" in cli("outdated", "tag").out
    cli("update")
    reached = {name: (STORE / name / "old.md").read_text() for name in found}
    assert reached == {"tag": "old\n", "commit": "old\n", "caret": "v1.10.0", "tilde": "v1.0.1"}
    cli("update", "tag", "--to", "v2.0.0")
    assert (lock()["skills"]["tag"]["ref"], (STORE / "tag/old.md").read_text()) == ("v2.0.0",) * 2


@posix_only
def test_update_merges_edits_files_and_modes_and_can_be_undone(installed):
    write(STORE / "a", {"SKILL.md": edited((2, "Mine.")), "notes.md": "mine", "pic.bin": None})
    (STORE / "a/SKILL.md").chmod(0o700)
    (STORE / "a/drafts").mkdir()
    Path(installed.path, "skills/a/run.sh").chmod(0o755)
    installed.commit(
        {
            "skills/a/SKILL.md": edited((8, "Theirs.")),
            "skills/a/old.md": None,
            "skills/a/new.md": "new",
        }
    )
    before = snapshot(STORE)
    assert "your edits kept" in cli("update").out
    assert snapshot(STORE / "a") == {
        "SKILL.md": (edited((2, "Mine."), (8, "Theirs.")).encode(), True),
        "notes.md": (b"mine", False),
        "new.md": (b"new", False),
        "run.sh": (b"echo\n", True),
    }
    assert (STORE / "a/drafts").is_dir()
    assert states()["a"] == "modified"
    assert "Theirs." not in cli("diff", "a").out
    cli("undo")
    assert snapshot(STORE) == before


CONFLICTS = {
    "same lines": ("SKILL.md", edited((2, "Mine.")), edited((2, "Theirs."))),
    "binary": ("pic.bin", b"\0mine", b"\0theirs"),
    "deleted upstream": ("old.md", "mine\n", None),
    "deleted here": ("old.md", None, "theirs\n"),
    "both added": ("new.md", "mine\n", "theirs\n"),
}


@pytest.mark.parametrize(("file", "mine", "theirs"), CONFLICTS.values(), ids=CONFLICTS)
def test_a_conflict_leaves_that_skill_as_it_was_until_it_is_settled(installed, file, mine, theirs):
    write(STORE / "a", {file: mine})
    installed.commit({f"skills/a/{file}": theirs, "skills/a/more.md": "x", "skills/b/more.md": "x"})
    before = snapshot(STORE / "a"), lock()["skills"]["a"]
    result = data("update", status=1)
    assert (result["error"]["code"], result["conflicted"][0]["conflicts"][0]["path"]) == (
        "conflict",
        file,
    )
    assert (snapshot(STORE / "a"), lock()["skills"]["a"]) == before
    assert (STORE / "b/more.md").exists()
    for flag, expected in (("--ours", mine), ("--theirs", theirs)):
        cli("update", flag)
        found = snapshot(STORE / "a")
        assert found.get(file, [None])[0] == (
            expected.encode() if isinstance(expected, str) else expected
        )
        assert "more.md" in found
        cli("undo")


def test_a_file_against_a_folder_is_a_conflict(installed):
    write(STORE / "a", {"docs": "mine"})
    installed.commit({"skills/a/docs/x.md": "theirs"})
    assert refusal("update")["code"] == "conflict"
    cli("update", "--ours")
    assert (STORE / "a/docs").read_text() == "mine"


@pytest.mark.parametrize(
    ("flag", "middle"),
    [
        ("--ours", "Mine."),
        ("--theirs", "Theirs."),
        ("--markers", "<<<<<<< local\nMine.\n=======\nTheirs.\n>>>>>>> upstream"),
    ],
)
def test_a_strategy_decides_only_the_conflicting_lines(flag, middle):
    cli("install", write("src", {"SKILL.md": ORIGINAL}))
    write(STORE / "a", {"SKILL.md": edited((1, "Top."), (5, "Mine."))})
    write("src", {"SKILL.md": edited((5, "Theirs."), (9, "End."))})
    assert refusal("update")["code"] == "conflict"
    cli("update", flag)
    assert (STORE / "a/SKILL.md").read_text() == edited((1, "Top."), (5, middle), (9, "End."))


def test_without_git_only_a_file_that_both_changed_stops_an_update(monkeypatch):
    cli("install", write("src", {"SKILL.md": ORIGINAL}))
    monkeypatch.setenv("PATH", os.getcwd())
    write(STORE / "a", {"SKILL.md": edited((1, "Mine."))})
    write("src", {"new.md": "x"})
    assert "your edits kept" in cli("update").out
    write("src", {"SKILL.md": edited((9, "End."))})
    assert refusal("update")["code"] == "git-missing"


def test_a_crlf_checkout_merges_cleanly(installed):
    write(STORE / "a", {"SKILL.md": edited((2, "Mine.")).replace("\n", "\r\n")})
    installed.commit({"skills/a/SKILL.md": edited((8, "Theirs."))})
    cli("update")
    expected = edited((2, "Mine."), (8, "Theirs.")).replace("\n", "\r\n")
    assert (STORE / "a/SKILL.md").read_bytes() == expected.encode()


def test_a_new_name_survives_update(installed, github):
    github("other/kit", skills("a"))
    assert refusal("install", "other/kit")["code"] == "name-taken"
    cli("install", "other/kit", "--as", "other")
    cli("rename", "a", "mine")
    installed.commit({"skills/a/SKILL.md": ORIGINAL.replace("Does a thing.", "Better.")})
    cli("update")
    assert (STORE / "mine/SKILL.md").read_text() == skill_md("mine", "Better.", LINES)
    assert states() == {"b": "clean", "mine": "clean", "other": "clean"}


def test_a_moved_skill_is_followed_and_a_vanished_one_is_kept(repo):
    repo.commit({"legacy/b/SKILL.md": skill_md("b", "Another b, there all along.")})
    cli("install", "acme/kit")
    Path(repo.path, "packs").mkdir()
    git(repo.path, "mv", "skills/a", "packs/alpha")
    repo.commit({"packs/alpha/new.md": "x", "skills/b/SKILL.md": None})
    assert upstream_states() == {"a": "outdated", "b": "gone"}
    assert "b is no longer in" in cli("update").err
    assert lock()["skills"]["a"]["path"] == "packs/alpha"
    assert states() == {"a": "clean", "b": "clean"}


def test_a_broken_upstream_version_is_not_taken(installed):
    installed.commit({"skills/a/SKILL.md": ""})
    assert "empty" in refusal("update")["message"]


@pytest.mark.parametrize("kind", ["folder", "zip", "web"])
def test_every_kind_of_source_updates(kind, site):
    def publish(text, version):
        files = {f"kit-{version}/SKILL.md": text}
        site.routes["/a.zip"] = make_zip(io.BytesIO(), files).getvalue()
        write(".", {"a.zip": site.routes["/a.zip"], "src/SKILL.md": text})

    publish(ORIGINAL, 1)
    cli("install", {"folder": "src", "zip": "a.zip", "web": f"{site.url}/a.zip"}[kind])
    cli("archive", "a")
    cli("unarchive", "a")
    cli("cache", "clean")
    write(STORE / "a", {"SKILL.md": edited((1, "Mine."))})
    for version in (5, 9):
        publish(edited(*[(5, "Five."), (9, "Nine.")][: version // 4]), version)
        assert upstream_states() == {"a": "outdated"}
        cli("update")
    assert (STORE / "a/SKILL.md").read_text() == edited((1, "Mine."), (5, "Five."), (9, "Nine."))


def test_with_no_base_an_edited_skill_conflicts_and_an_untouched_one_updates():
    cli("install", write("src", skills("a", "b")))
    shutil.rmtree(STORE / ".skillctl")
    write(STORE, {"a/notes.md": "mine"})
    write("src/skills", {"a/new.md": "x", "b/new.md": "x"})
    result = data("update", status=1)
    assert [[each["name"] for each in result[key]] for key in ("conflicted", "updated")] == [
        ["a"],
        ["b"],
    ]


def test_diff_is_a_patch_that_git_applies(installed):
    assert cli("diff", "a").out == ""
    write(STORE / "a", {"SKILL.md": edited((2, "Mine.")), "old.md": None, "new.md": "no newline"})
    mine, patch = snapshot(STORE / "a"), cli("diff", "a").raw
    assert b"-Line 2.\n+Mine.\n" in patch
    cli("revert", "a")
    git(write(STORE, {"../edits.patch": patch}), "apply", "../edits.patch")
    assert snapshot(STORE / "a") == mine


def test_names_without_a_source_are_refused(installed):
    cli("copy", "a", "own")
    for command in ("update", "diff", "revert", "outdated"):
        assert refusal(command, "own")["code"] == "not-locked"
        assert "own" in refusal(command, "owm")["hint"]


@pytest.mark.parametrize("committed", [".skills", ".skills/skillctl.lock"])
def test_two_people_share_a_project(repo, tmp_path, monkeypatch, committed):
    def as_person(name):
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setenv("SKILLCTL_CACHE_DIR", str(tmp_path / f"{name}-cache"))

    def push():
        git(".", "add", committed)
        git(".", "commit", "-qm", "Skills")

    as_person("project")
    git(".", "init", "-q", "-b", "main")
    cli("install", "acme/kit", "-a", "claude-code")
    push()
    repo.commit({"skills/a/SKILL.md": edited((8, "Theirs.")), "skills/b/new.md": "x"})

    git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", "project", "clone")
    as_person("clone")
    cli("sync")
    cli("status", "--check")
    assert Path(".claude/skills/a/SKILL.md").read_text() == ORIGINAL
    assert git(".", "status", "--porcelain", ".skills/skillctl.lock") == ""

    write(STORE / "a", {"SKILL.md": edited((2, "Mine."))})
    cli("outdated", "--check", status=3)
    assert "+Mine." in cli("diff", "a").out
    assert "+Theirs." in cli("diff", "a", "--upstream").out
    cli("update")
    merged = edited((2, "Mine."), (8, "Theirs."))
    assert Path(".claude/skills/a/SKILL.md").read_text() == merged
    push()

    repo.commit({"skills/a/SKILL.md": edited((2, "Clash."), (8, "Theirs."))})
    assert refusal("update")["code"] == "conflict"
    cli("update", "--theirs")
    cli("undo")
    assert (STORE / "a/SKILL.md").read_text() == merged

    as_person("project")
    git(".", "pull", "-q", "../clone", "main")
    cli("sync")
    cli("status", "--check", "--allow-modified")
    assert (STORE / "b/new.md").exists()
    assert "Theirs." in (STORE / "a/SKILL.md").read_text()
    assert "Theirs." not in cli("diff", "a").out


def pull_an_update(with_folders):
    """A teammate's update arrives through git, with or without the skills' folders."""
    git(".", "init", "-q")
    git(".", "add", STORE if with_folders else STORE / "skillctl.lock")
    shutil.copytree(STORE, "theirs")
    cli("update", "--theirs", "--dir", "theirs")
    shutil.copy("theirs/skillctl.lock", STORE)
    if with_folders:
        shutil.copytree("theirs/a", STORE / "a", dirs_exist_ok=True)


def test_edits_that_upstream_took_over_do_not_hide_its_other_changes(installed):
    fixes = [(1, "Fix one."), (2, "Fix two.")]
    write(STORE / "a", {"SKILL.md": edited(*fixes)})
    installed.commit({"skills/a/SKILL.md": edited(*fixes, (8, "Security."))})
    pull_an_update(with_folders=False)
    cli("update")
    assert (STORE / "a/SKILL.md").read_text() == edited(*fixes, (8, "Security."))


def test_deleting_a_file_that_a_pull_brought_is_an_edit(installed):
    installed.commit({"skills/a/new.md": LINES, "skills/a/old.md": "changed\n"})
    pull_an_update(with_folders=True)
    write(STORE / "a", {"new.md": None})
    assert [(each["path"], each["change"]) for each in data("diff", "a")["files"]] == [
        ("new.md", "deleted")
    ]
    assert data("update")["updated"] == []


@pytest.mark.parametrize("in_git", [True, False])
def test_update_leaves_a_hand_written_namesake_alone(installed, in_git):
    if in_git:
        git(".", "init", "-q")
    for folder in ("a", ".skillctl"):
        shutil.rmtree(STORE / folder)
    write(STORE, {"a/SKILL.md": skill_md("a", "My own.")})
    installed.commit({"skills/a/new.md": "x"})
    assert "hand-written" in refusal("update", "a")["message"]


def test_large_files_are_compared_by_git_and_huge_ones_as_binary():
    lines = [f"{number % 300}\n" for number in range(20_000)]
    cli(
        "install",
        write("src", {"SKILL.md": ORIGINAL, "big": "".join(lines), "huge": "x\n" * 2_100_000}),
    )
    lines[10_000] = "edited\n"
    write(STORE / "a", {"big": "".join(lines), "huge": "y\n"})
    patch = cli("diff", "a").out
    assert "\n-100\n+edited\n" in patch
    assert "Binary files a/a/huge" in patch


def test_a_change_of_line_ends_upstream_arrives(installed, repo):
    repo.commit({"skills/a/run.sh": "echo\r\n"})
    assert names("update", key="updated") == ["a"]
    assert (STORE / "a/run.sh").read_bytes() == b"echo\r\n"
    assert names("update", key="updated") == []


def test_an_agents_copy_is_never_taken_for_the_source():
    cli("install", write(".", skills("a")), "-a", "claude-code", "--copy")
    shutil.rmtree("skills/a")
    assert names("update", key="gone") == ["a"]


def test_the_same_files_under_another_ref_say_that_the_ref_changed(repo):
    cli("install", "acme/kit@b#v1.0")
    assert "follows main instead of v1.0" in cli("install", "acme/kit@b#main").err


@posix_only
@pytest.mark.parametrize("name", ["x\n::error::boom", "tab\there", 'a"b', "e\x1b[2J", "é\r"])
def test_a_diff_quotes_a_files_name_as_git_does(name):
    cli("install", write("a", {"SKILL.md": skill_md("a")}))
    git(write(STORE, {}), "init", "-q")
    write(STORE, {f"a/{name}": "Text.\n"})
    git(STORE, "add", "-N", f"a/{name}")
    ours, theirs = cli("diff").out.splitlines(), git(STORE, "diff").splitlines()
    assert ours == [line for line in theirs if not line.startswith("index ")]


def merged_notes(base, mine, theirs, *flags, file="notes.md", status=0):
    write("kit", skills("a") | {f"skills/a/{file}": base})
    cli("install", "kit")
    write(STORE / "a", {file: mine})
    write("kit", {f"skills/a/{file}": theirs})
    said = cli("update", *flags, status=status).err
    return (STORE / "a" / file).read_bytes().decode(), said


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "merged"),
    [
        ("A\nB\n", "A\nB\nM\n", "A\nX\nY\n", "A\nX\nY\nM\n"),
        ("A\nB\n", "A\nB\n\n## M\n", "A\nB\nX", "A\nB\nX\n\n## M\n"),
        ("A\nB\n", "A\nB\nM\n", "A\n", "A\nM\n"),
        ("A\r\nB\r\n", "A\r\nB\r\nM\n", "A\r\nX\r\n", "A\r\nX\r\nM\n"),
        ("A\nB\n", "A\r\nB\r\nM\r\n", "A\nX\n", "A\r\nX\r\nM\r\n"),
        # The base has no last line end.
        ("A\nB.", "A\nB.\nM\n", "A\nX.", "A\nX.\nM\n"),
        ("A\r\nB.", "A\r\nB.\r\nM", "A\r\nB.\r\nX", "A\r\nB.\r\nX\r\nM"),
        # There is an edit further up too.
        ("A\nB\nC\nD\n", "N\nB\nC\nD\nM\n", "A\nB\nC\nX\n", "N\nB\nC\nX\nM\n"),
        # Upstream has the lines too, or some of them. None is dropped.
        ("A\nB\n", "A\nB\nM\n", "A\nB\nM\nX\n", "A\nB\nM\nX\nM\n"),
        ("A\nB\n", "A\nB\n\n# M\nN\n", "# M\nN\nA\nB\n", "# M\nN\nA\nB\n\n# M\nN\n"),
        ("A\nB\n", "A\nB\nM\nN\n", "A\nX\nM\n", "A\nX\nM\nM\nN\n"),
        (
            "Always:\nB\n",
            "Always:\nB\nNever:\nM\nN\n",
            "Always:\nM\nB\n",
            "Always:\nM\nB\nNever:\nM\nN\n",
        ),
        ("M\nB\n", "M\nB\nM\n", "M\nX\n", "M\nX\nM\n"),
        ("A\n", "A\nM\n", "A\nNot M\n", "A\nNot M\nM\n"),
        ("A\n", "A\n```\nM\n```\n", "A\n```\nX\n```\n", "A\n```\nX\n```\n```\nM\n```\n"),
    ],
)
def test_appended_lines_follow_upstreams_text(base, mine, theirs, merged):
    notes, said = merged_notes(base, mine, theirs)
    assert notes == merged
    assert [line for line in said.splitlines() if "will fail: a has edits" not in line] == []


@pytest.mark.parametrize(
    ("file", "base", "mine"),
    [
        ("run.sh", "A\nB\n", "A\nB\nM\n"),
        ("notes.md", "A\nB\n", "A\nN\nM\n"),
        ("notes.md", "A\nB", "A\nB and more"),
        ("notes.md", "A\nB.", "A\nB.M\n"),
    ],
)
def test_other_changes_to_the_end_still_conflict(file, base, mine):
    assert merged_notes(base, mine, "A\nX\n", file=file, status=1)[0] == mine


@pytest.mark.parametrize("rest", ["/tmp", "-old\nMore.\n", "2"])
def test_an_edit_of_an_unended_last_line_is_never_split(rest):
    base = "Clean up:\nrm -rf build"
    assert merged_notes(base, base + rest, f"{base}\nDone.\n", status=1)[0] == base + rest


@pytest.mark.parametrize("moved", ["server.cjs", "lib/é b.js"])
@pytest.mark.parametrize("who_renames", ["upstream", "user"])
def test_an_edit_follows_a_renamed_file(repo, who_renames, moved):
    repo.commit({"skills/a/server.js": LINES})
    cli("install", "acme/kit@a")
    renamed = {"server.js": None, moved: edited((8, "Moved."), text=LINES)}
    stayed = {"server.js": edited((2, "Edited."), text=LINES)}
    mine, theirs = (stayed, renamed) if who_renames == "upstream" else (renamed, stayed)
    write(STORE / "a", mine)
    repo.commit({f"skills/a/{path}": text for path, text in theirs.items()})
    cli("update")
    assert (STORE / "a" / moved).read_text() == edited((2, "Edited."), (8, "Moved."), text=LINES)
    assert not (STORE / "a/server.js").exists()


def test_a_conflict_in_a_renamed_file_is_settled_there(installed):
    installed.commit({"skills/a/old.md": LINES})
    cli("update")
    write(STORE / "a", {"old.md": edited((2, "Mine."), text=LINES)})
    installed.commit({"skills/a/old.md": None, "skills/a/new.md": edited((2, "No."), text=LINES)})
    assert data("update", status=1)["conflicted"][0]["conflicts"][0]["path"] == "new.md"
    cli("update", "--ours")
    assert (STORE / "a/new.md").read_text() == edited((2, "Mine."), text=LINES)
    assert not (STORE / "a/old.md").exists()


def test_an_unlike_file_is_no_rename(installed):
    write(STORE / "a", {"old.md": "mine\n"})
    installed.commit({"skills/a/old.md": None, "skills/a/new.md": LINES})
    assert data("update", status=1)["conflicted"][0]["conflicts"][0]["path"] == "old.md"


def test_appended_lines_outlive_a_conflict_elsewhere():
    versions = ("A\nB\nC\nD\n", "N\nB\nC\nD\nM\n", "Y\nB\nC\nX\n")
    assert merged_notes(*versions, "--theirs")[0] == "Y\nB\nC\nX\nM\n"


def test_a_conflict_shows_its_lines_as_text():
    theirs = "".join(f"Theirs {number}\n" for number in range(9))
    _, said = merged_notes("A\nB\nC\n", "A\nMine\x1b[2J\nC\n", f"A\n{theirs}C\n", status=1)
    assert "In a/notes.md:\n  yours    | Mine\\x1b[2J\n  upstream | Theirs 0\n" in said
    assert "(and 5 more lines)" in said
    assert "Theirs 8" in cli("update", "-v", status=1).err
