import hashlib
import json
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
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    states,
    write,
)

pytestmark = posix_only
BODY = "One.\n\nTwo.\n\nThree.\n\nFour.\n"
FILES = {
    "metadata.json": "{}",
    "ref_b.md": "b",
    "ref-a.md": "a",
    "SKILL.md": skill_md("a", body=BODY),
}


@pytest.fixture
def repo(github):
    repo = github("acme/kit", {f"skills/a/{name}": text for name, text in FILES.items()})
    repo.installed = repo.head
    repo.commit({"skills/a/SKILL.md": skill_md("a", body=BODY.replace("Four", "Theirs"))})
    return repo


def as_skills(repo, folder=".", lock_file="skills-lock.json", **record):
    computed = hashlib.sha256("".join(name + text for name, text in FILES.items()).encode())
    record = record or {"computedHash": computed.hexdigest()}
    record |= {"source": "acme/kit", "sourceType": "github", "skillPath": "skills/a/SKILL.md"}
    write(folder, {lock_file: json.dumps({"version": 1, "skills": {"a": record}})})
    write(folder, {".claude/skills/a": Path("../../.agents/skills/a")})
    return write(
        Path(folder, ".agents/skills/a"), {n: t for n, t in FILES.items() if n != "metadata.json"}
    )


def as_apm(repo, kind="  virtual_path: skills/a\n  package_type: claude_skill\n"):
    dependency = (
        f"- repo_url: acme/kit\n  host: github.com\n  resolved_commit: {repo.installed}\n{kind}"
    )
    files = "  deployed_files:\n  - .claude/skills/a\n  - .claude/skills/a/SKILL.md\n"
    write(".", {"apm.lock.yaml": f"lockfile_version: '1'\ndependencies:\n{dependency}{files}"})
    return write(".claude/skills/a", FILES)


def as_apm_bundle(repo):
    return as_apm(repo, "  package_type: skill_bundle\n  skill_subset:\n  - a\n")


def as_openskills(repo):
    record = {"sourceType": "git", "repoUrl": "https://github.com/acme/kit", "subpath": "skills/a"}
    return write(".agent/skills/a", FILES | {".openskills.json": json.dumps(record)})


def as_gh(repo):
    keys = {
        "path": "skills/a",
        "ref": "refs/heads/main",
        "repo": "https://github.com/acme/kit",
        "tree-sha": git(repo.path, "rev-parse", f"{repo.installed}:skills/a"),
    }
    metadata = "".join(f"    github-{key}: {value}\n" for key, value in keys.items())
    text = f"---\ndescription: Does a thing.\nmetadata:\n{metadata}name: a\n---\n{BODY}"
    return write(".agents/skills/a", FILES | {"SKILL.md": text})


def edit(folder):
    write(folder, {"SKILL.md": (folder / "SKILL.md").read_text().replace("One", "Mine")})


@pytest.mark.parametrize("install", [as_skills, as_apm, as_apm_bundle, as_openskills, as_gh])
def test_an_untouched_skill_is_adopted_clean_and_undo_puts_it_back(repo, install):
    folder = install(repo)
    before = snapshot(".")
    cli("migrate", "--dry-run")
    assert not STORE.exists()
    cli("migrate")
    assert (states(), lock()["skills"]["a"]["commit"]) == ({"a": "clean"}, repo.installed)
    assert folder.resolve() == (STORE / "a").resolve()
    assert cli("migrate").out == "Nothing to adopt\n"
    cli("undo")
    assert snapshot(".") == before


@pytest.mark.parametrize("install", [as_skills, as_apm, as_gh])
def test_an_edited_skill_updates_at_once(repo, install):
    folder = install(repo)
    edit(folder)
    cli("migrate")
    cli("update")
    expected = skill_md("a", body=BODY.replace("One", "Mine").replace("Four", "Theirs"))
    assert (folder / "SKILL.md").read_text() == expected


def test_an_unknown_base_is_said_and_the_edits_are_kept(repo):
    edit(as_openskills(repo))
    assert "base of a is unknown" in cli("migrate").err
    assert lock()["skills"]["a"]["commit"] == repo.installed
    cli("update")
    expected = skill_md("a", body=BODY.replace("One", "Mine").replace("Four", "Theirs"))
    assert (STORE / "a/SKILL.md").read_text() == expected


def test_the_per_user_lock_of_skills(repo, home):
    tree = git(repo.path, "rev-parse", f"{repo.installed}:skills/a")
    edit(as_skills(repo, home, ".agents/.skill-lock.json", skillFolderHash=tree))
    cli("migrate", "-g")
    assert lock(home / ".skills")["skills"]["a"]["commit"] == repo.installed
    assert os.readlink(home / ".claude/skills/a") == "../../.skills/a"


@pytest.mark.parametrize("mode", [None, "--copy"])
def test_plain_skills_are_adopted_and_a_differing_twin_is_left(mode):
    if mode:
        cli("link", "claude-code", mode)
    write(
        ".", skills("a", under=".claude/skills") | skills("a", under=".roo/skills") | skills("own")
    )
    write(".windsurf/skills", {"a/SKILL.md": skill_md("a", "Different.")})
    before = snapshot(".")
    result = data("migrate")
    assert (states(), list(lock()["agents"])) == ({"a": "local"}, ["claude-code", "roo"])
    assert ".windsurf" in result["skipped"][0]["path"]
    cli("undo")
    assert snapshot(".") == before


def test_an_unreachable_origin_leaves_that_skill_where_it_is(repo):
    folder = as_openskills(repo)
    shutil.rmtree(repo.path)
    assert "could not adopt a" in refusal("migrate")["message"]
    assert (folder / ".openskills.json").exists()


def test_links_out_of_an_adopted_skill_still_arrive():
    files = {"SKILL.md": skill_md("a"), "out": Path("../../../notes.md"), "in": Path("SKILL.md")}
    write(
        ".",
        {"notes.md": "shared"} | {f".claude/skills/a/{name}": each for name, each in files.items()},
    )
    cli("migrate")
    assert (Path(".claude/skills/a/out").read_text(), os.readlink(STORE / "a/in")) == (
        "shared",
        "SKILL.md",
    )


def test_migrate_says_that_the_other_manager_would_put_its_copy_back(repo):
    as_skills(repo)
    (warning,) = [e for e in data("migrate")["warnings"] if e["code"] == "other-manager"]
    assert "`skills update` would replace the links" in warning["message"]
