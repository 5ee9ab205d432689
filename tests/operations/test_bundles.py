"""--bundle makes a skill stand alone, and is no edit."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    data,
    git,
    lock,
    names,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    states,
    write,
)

from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import MemoryNode

HOME = "plugins/p/skills/a"
BODY = """Read [the rules](../../shared/rules.md#top) and `docs/guide.md`.
Save the result to `docs/out.md`.

```sh
"${CLAUDE_PLUGIN_ROOT}/scripts/run.py" --all
cat ${CLAUDE_PLUGIN_ROOT}/skills/a/notes/n.md
```

## See also

- [b](../b/SKILL.md)
"""
BUNDLED_BODY = """\
Read [the rules](_bundled/plugins/p/shared/rules.md#top) and `_bundled/docs/guide.md`.
Save the result to `docs/out.md`.

```sh
"_bundled/plugins/p/scripts/run.py" --all
cat notes/n.md
```

## See also

- [b](_bundled/plugins/p/skills/b/_SKILL.md)
"""
FILES = {
    f"{HOME}/SKILL.md": skill_md("a", body=BODY),
    f"{HOME}/notes/n.md": "See [this](<../../../shared/two words.md>).\r\n",
    "plugins/p/skills/b/SKILL.md": skill_md("b", body="Back to [a](../a/SKILL.md).\n"),
    "plugins/p/shared/rules.md": "One, and [more](more.md).\n",
    "plugins/p/shared/more.md": "More, and [back](rules.md).\n",
    "plugins/p/shared/two words.md": "Two.\n",
    "plugins/p/scripts/run.py": "#!/usr/bin/env python\nimport helper\n",
    "plugins/p/scripts/helper.py": "",
    "plugins/p/scripts/unrelated.py": "",
    "docs/guide.md": "Guide.\n",
    "docs/out.md": "Theirs.\n",
}
RULES = STORE / "a/_bundled/plugins/p/shared/rules.md"


@pytest.fixture
def repo(github):
    return github("o/r", FILES)


def codes(result):
    return [each["code"] for each in result.get("warnings", [])]


def test_without_the_flag_the_bytes_are_upstreams_and_one_line_offers_it(repo):
    assert cli("install", "o/r@a").err.count("--bundle") == 1
    assert snapshot(STORE / "a") == snapshot(repo.path / HOME)
    hint = data("deps")["needs"][0]["hint"]
    cli(*hint.split("`")[1].split()[1:])
    assert RULES.exists()


def test_a_bundle_stands_alone(repo):
    result = data("install", "o/r@a", "--bundle")
    assert (result["needs"], codes(result)) == ([], [])
    files = {path: content for path, (content, _) in snapshot(STORE / "a").items()}
    assert files["SKILL.md"].decode() == skill_md("a", body=BUNDLED_BODY)
    assert files["notes/n.md"] == b"See [this](<../_bundled/plugins/p/shared/two%20words.md>).\r\n"
    assert files["_bundled/plugins/p/skills/b/_SKILL.md"].endswith(b"(../../../../../SKILL.md).\n")
    assert lock()["skills"]["a"]["bundled"] == [
        "docs/guide.md",
        "plugins/p/scripts/helper.py",
        "plugins/p/scripts/run.py",
        "plugins/p/shared/more.md",
        "plugins/p/shared/rules.md",
        "plugins/p/shared/two words.md",
        f"{HOME}/notes/n.md",
        "plugins/p/skills/b/SKILL.md",
    ]
    assert (states(), data("deps")["needs"], data("diff")["files"]) == ({"a": "clean"}, [], [])
    assert names("install", "o/r@a", key="unchanged") == ["a"]
    cli("install", "o/r@a", "--force")
    assert not RULES.exists()


@pytest.mark.parametrize("kind", ["git", "folder"])
def test_sync_reproduces_it_from_the_lock_alone(repo, home, kind):
    cli("install", "o/r" if kind == "git" else repo.path, "-s", "a", "--bundle", "--as", "x")
    before = snapshot(STORE)
    for folder in (STORE / "x", STORE / ".skillctl", home / "cache"):
        shutil.rmtree(folder, ignore_errors=True)
    assert names("sync", key="restored") == ["x"]
    assert (snapshot(STORE), states()) == (before, {"x": "clean"})


def test_update_follows_the_outside_files_and_keeps_edits(repo):
    cli("install", "o/r@a", "--bundle")
    write(STORE, {"a/_bundled/docs/guide.md": "Mine.\n"})
    repo.commit({"plugins/p/scripts/unrelated.py": "# New\n"})
    assert states() == {"a": "modified"}
    assert names("update", key="unchanged") == ["a"]
    repo.commit({"plugins/p/shared/rules.md": "[New](new.md)\n", "plugins/p/shared/new.md": "N\n"})
    assert names("update", key="updated") == ["a"]
    assert sorted(p.name for p in RULES.parent.iterdir()) == ["new.md", "rules.md", "two words.md"]
    assert (STORE / "a/_bundled/docs/guide.md").read_text() == "Mine.\n"
    cli("revert", "a")
    repo.commit({f"{HOME}/SKILL.md": skill_md("a"), f"{HOME}/notes/n.md": None})
    cli("update")
    assert list(snapshot(STORE / "a")) == ["SKILL.md"]
    assert not {"bundled", "bundle_rules"} & lock()["skills"]["a"].keys()


RUNS = """---
name: a
description: Runs {root}/scripts/x.sh.
allowed-tools:
  - Bash({tools}/scripts/x.sh:*)
hooks:
  Stop:
    - hooks:
        - type: command
          command: sh "{hook}/scripts/x.sh" {own_in_hook}/own.sh
---

State: !`{tools}/scripts/x.sh` and !`sh {own}/own.sh`

```!
{tools}/scripts/x.sh
```

Run `{root}/scripts/x.sh`.
"""
ROOT, SKILL_DIR = "${CLAUDE_PLUGIN_ROOT}", "${CLAUDE_SKILL_DIR}"
COPIES = "_bundled/plugins/p"


def runs(root, tools, hook, own, own_in_hook):
    return RUNS.format_map(locals())


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_what_claude_code_runs_is_never_the_projects_file(github, end):
    upstream = runs(ROOT, ROOT, ROOT, f"{ROOT}/skills/a", f"{ROOT}/skills/a")
    files = {f"{HOME}/SKILL.md": upstream.replace("\n", end), f"{HOME}/own.sh": "echo\n"}
    github("o/r", files | {"plugins/p/scripts/x.sh": "echo\n"})
    cli("install", "o/r", "--bundle")
    expected = runs(COPIES, f"{SKILL_DIR}/{COPIES}", f"{ROOT}/{COPIES}", SKILL_DIR, ROOT)
    assert (STORE / "a/SKILL.md").read_bytes().decode() == expected.replace("\n", end)
    assert lock()["skills"]["a"]["bundle_rules"] == 3
    assert [each for each in data("deps")["needs"] if each["kind"] == "file"] == []
    cli("check")


def test_a_path_that_only_a_hook_names_is_bundled(github):
    hook = "---\nname: a\ndescription: D.\nhooks:\n  Stop: sh {}/x.sh\n---\nSteps.\n"
    github("o/r", {f"{HOME}/SKILL.md": hook.format(ROOT), "plugins/p/x.sh": "echo\n"})
    cli("install", "o/r", "--bundle")
    assert (STORE / "a/SKILL.md").read_text() == hook.format(f"{ROOT}/{COPIES}")


@pytest.mark.parametrize("rules", [None, 2])
@pytest.mark.parametrize("kind", ["git", "folder"])
def test_a_bundle_of_earlier_rules_is_restored_and_can_be_made_anew(github, kind, rules):
    def text(root):
        return skill_md("a", body=f"State: !`{root}/x.sh {root}/prod.env`\n")

    outside = {"plugins/p/prod.env": "A=1\n", "plugins/p/x.sh": "echo\n"}
    repo = github("o/r", {f"{HOME}/SKILL.md": text(ROOT), ".gitignore": "*.log\n"} | outside)
    ignored = {"run.log": "x"} if kind == "folder" else {}
    write(repo.path / HOME, ignored)
    cli("install", "o/r" if kind == "git" else repo.path, "--bundle")

    def digest_of(files):
        return digest({path: MemoryNode(each.encode()) for path, each in (files | ignored).items()})

    files = {"SKILL.md": text(COPIES)} | {f"_bundled/{p}": each for p, each in outside.items()}
    document = lock()
    document["skills"]["a"] |= {
        "bundled": list(outside),
        "bundle_rules": rules,
        "digest": digest_of(files),
        "unbundled": {digest_of(files): digest_of({"SKILL.md": text(ROOT)})},
    }
    shutil.rmtree(STORE)
    write(STORE, {"skillctl.lock": json.dumps(document)})
    cli("sync")
    assert {p: each.decode() for p, (each, _) in snapshot(STORE / "a").items()} == files | ignored
    cli("install", "o/r" if kind == "git" else repo.path, "--bundle", "--force")
    assert f"!`{SKILL_DIR}/{COPIES}/x.sh" in (STORE / "a/SKILL.md").read_text()


def test_a_lock_cannot_fetch_a_file_that_its_digest_does_not_cover(repo):
    cli("install", repo.path, "-s", "a", "--bundle")
    write(repo.path, {".env": "SECRET"})
    document = lock()
    document["skills"]["a"]["bundled"].append(".env")
    shutil.rmtree(STORE)
    write(STORE, {"skillctl.lock": json.dumps(document)})
    assert refusal("sync")["code"] == "digest-mismatch"


def test_bundling_never_replaces_edits(repo):
    cli("install", "o/r@a")
    write(STORE, {"a/mine.md": "Mine."})
    assert "your edits" in refusal("install", "o/r@a", "--bundle")["message"]
    assert refusal("install", "-e", repo.path, "--bundle", status=2)["code"] == "usage"


@posix_only
@pytest.mark.parametrize("kind", ["git", "folder", "checkout"])
def test_private_files_and_those_beyond_the_source_stay_out(github, tmp_path, kind):
    links = [".env", "keys/k.json", "alias.md", "escape.md", "../secret.md", "ok.md", "conf/"]
    body = "".join(f"[x](../../{link})\n" for link in links)
    files = {
        "skills/a/SKILL.md": skill_md("a", body=body),
        ".gitignore": "keys/\n*.local\n",
        "alias.md": Path(".env"),
        "escape.md": Path("../secret.md"),
        "ok.md": "Fine.",
        "conf/a.txt": "Fine.",
    } | dict.fromkeys([".env", "keys/k.json", "conf/.env", "conf/b.local"], "SECRET")
    source = "o/r" if kind == "git" else tmp_path / "github/o/r"
    github("o/r", files) if kind == "git" else write(source, files)
    write(tmp_path / "github/o", {"secret.md": "SECRET"})
    if kind == "checkout":
        # The rules are those of a repository around the source.
        (source / ".gitignore").rename(source.parent / ".gitignore")
        git(source.parent, "init", "-q")
    said = cli("install", source, "--bundle").err
    assert lock()["skills"]["a"]["bundled"] == ["conf/a.txt", "ok.md"]
    assert "SECRET" not in str(snapshot(STORE))
    assert "not bundled, being private or ignored by git: .env, alias.md" in said


def test_a_lock_cannot_bundle_a_path_out_of_the_source(repo):
    cli("install", "o/r@a", "--bundle")
    document = lock()
    document["skills"]["a"]["bundled"] = ["../x"]
    write(STORE, {"skillctl.lock": json.dumps(document)})
    assert refusal("sync")["code"] == "invalid-lock"


def test_export_bundles_without_changing_the_store(repo):
    body = BODY.replace("Save", "You must use the `/c-kit` skill. Save")
    repo.commit({f"{HOME}/SKILL.md": skill_md("a", body=body)} | skills("c-kit"))
    cli("install", "o/r@a")
    write(STORE, {"a/mine.md": "Mine."})
    before = snapshot(STORE)
    assert names("export", "a", "--bundle") == ["a", "c-kit"]
    assert "dependency-left-out" in codes(
        data("export", "a", "--bundle", "--for", "kode", "-o", "k")
    )
    assert snapshot(STORE) == before
    assert data("import", "a.zip", "--dir", "other")["needs"] == []
    assert Path("other/a/mine.md").exists()


def test_export_bundles_a_hand_written_skill_from_its_store():
    body = "[b](../b/ref.md) and [ours](../../README.md)"
    write(STORE, {"a/SKILL.md": skill_md("a", body=body), "b/ref.md": "R", "../README.md": "P"})
    cli("export", "a", "--bundle")
    assert zipfile.ZipFile("a.zip").namelist() == ["a/SKILL.md", "a/_bundled/b/ref.md"]


def test_a_path_after_a_quoted_variable_is_bundled(github):
    text = "---\nname: a\ndescription: D.\nhooks:\n  Stop: sh {}\n---\nState: !`sh {}`\n"
    written = f'"{ROOT}"/x.sh'
    github("o/r", {f"{HOME}/SKILL.md": text.format(written, written), "plugins/p/x.sh": "echo\n"})
    cli("install", "o/r", "--bundle")
    expected = text.format(*(f'"{each}/{COPIES}/x.sh"' for each in (ROOT, SKILL_DIR)))
    assert (STORE / "a/SKILL.md").read_text() == expected
    shutil.rmtree(STORE / "a")
    cli("sync")
    assert (STORE / "a/SKILL.md").read_text() == expected
