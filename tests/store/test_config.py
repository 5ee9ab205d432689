"""skillctl.toml, selectors, each agent's own skills, and the personal switches."""

import json
import os
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    codes,
    data,
    git,
    names,
    posix_only,
    refusal,
    skills,
    snapshot,
    write,
)

from skillctl import SkillError, SkillsManagementManager, SkillsManager

WISHES = STORE / "skillctl.toml"
SETS = """# Ours.
[sets]
front = ["react-*", "set:more"]  # See the wiki.
more = ["css", "set:front"]
"""


@pytest.fixture(autouse=True)
def library(github):
    github("acme/kit", skills("react-a", "react-b", "css"))
    cli("install", "acme/kit", write("lib", skills("pdf")))
    write(STORE, skills("mine", under=".") | {"skillctl.toml": SETS})


def seen(folder=".agents/skills"):
    return sorted(os.listdir(folder))


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("REACT-?", ["react-a", "react-b"]),
        ("set:front", ["css", "react-a", "react-b"]),
        ("from:acme/kit", ["css", "react-a", "react-b"]),
        ("from:git@github.com:Acme/kit.git", ["css", "react-a", "react-b"]),
        ("from:./lib", ["pdf"]),
        ("from:lib", ["pdf"]),
    ],
)
def test_a_selector_works_wherever_skills_are_named(selector, expected):
    for command in ("status", "outdated", "export"):
        assert names(command, selector, *["--dry-run"] * (command == "export")) == expected
    assert names("list", "--whitelist", selector) == expected
    assert data("validate", selector)["checked"] == len(expected)
    assert [
        each.name for each in SkillsManager(whitelist=[selector]).get_skills_metadata()
    ] == expected
    assert not {each.name for each in SkillsManager().route("thing", exclude=[selector])} & {
        *expected
    }
    assert [each.name for each in SkillsManagementManager().remove(selector).removed] == expected


def test_what_matches_nothing_is_an_error_as_an_argument_and_a_warning_in_a_whitelist():
    assert refusal("remove", "vue-*")["code"] == "not-found"
    assert refusal("status", "set:frnt")["hint"] == "Did you mean 'front'?"
    assert codes(data("list", "--whitelist", "pdf,vue-*")) == ["no-match"]
    assert refusal("show", "react-*")["code"] == "ambiguous-name"
    assert data("show", "pd*")["name"] == "pdf"
    assert len(data("update", "*")["unchanged"]) == 4


@posix_only
def test_an_existing_name_means_itself_and_trust_takes_no_selector():
    assert refusal("trust", "react-*")["code"] == "not-found"
    with pytest.raises(SkillError):
        SkillsManager().read_skill("pd*")
    write(STORE, skills("react-*", under="."))
    assert names("status", "react-*") == names("list", "--whitelist", "react-*") == ["react-*"]


def test_a_managers_whitelist_follows_its_set():
    manager = SkillsManager(whitelist=["set:more"])
    assert len(manager.get_skills_metadata()) == 3
    WISHES.write_text('[sets]\nmore = ["pdf"]\n')
    assert [each.name for each in manager.get_skills_metadata()] == ["pdf"]


@pytest.mark.parametrize(
    ("text", "line", "hint"),
    [
        ("# A\n[polcy]\n", 2, "'policy'"),
        ('[policy]\naudit = "high"\nalow = []\n', 3, "'allow'"),
        ('[policy]\n"" = 1\nalow = []\n', 2, "allow"),
        ('[policy]\naudit = "hihg"\n', 2, "'high'"),
        ('[sets]\ncodx = []\n[agents]\ncodx = ["a"]\n', 4, "'codex'"),
        ('[sets]\nfront = "react-*"\n', 2, '["react-*"]'),
        ('[follow]\nsource = "a/b"\n', 1, "[[follow]]"),
        ('[[follow]]\nsource = "a/b"\nexcpt = []\n', 3, "'except'"),
        ("[sets]\nfront = [“a”]\n", 2, "double quotes"),
    ],
)
def test_a_wrong_key_or_value_is_refused_with_its_place(text, line, hint):
    write(STORE, {"skillctl.toml": text})
    error = refusal("install", write("other", skills("x")))
    assert (error["code"], f"line {line}" in error["message"]) == ("invalid-config", True)
    assert hint in error["hint"]
    cli("remove", "mine")


@pytest.mark.parametrize("saved", [SETS.encode(), SETS.replace("\n", "\r\n").encode("utf-8-sig")])
def test_only_is_remembered_and_the_file_keeps_its_comments(saved):
    WISHES.write_bytes(saved)
    cli("link", "codex", "--only", "set:more,pdf", "--only", "mine")
    cli("link", "codex", "--only", "react-*,pdf")
    cli("link", "claude-code")
    assert WISHES.read_bytes().startswith(saved)
    cli("install", write("other", skills("react-c", "vue")))
    assert seen() == ["pdf", "react-a", "react-b", "react-c"]
    assert seen(".claude/skills") == names()
    cli("doctor")
    for _ in range(4):
        cli("undo")
    assert (WISHES.read_bytes(), seen()) == (saved, [])


def test_undo_takes_back_only_its_own_wish():
    WISHES.unlink()
    cli("link", "codex", "--only", "pdf")
    cli("undo")
    assert not WISHES.exists()
    cli("redo")
    WISHES.write_text(WISHES.read_text() + '# Why.\n[policy]\naudit = "high"\n')
    cli("undo")
    assert sorted(WISHES.read_text().splitlines()) == ["# Why.", "[policy]", 'audit = "high"']


def test_agents_that_share_a_folder_cannot_differ_and_a_whitelist_does_not_last():
    cli("link", "codex", "--only", "pdf")
    assert codes(data("link", "cursor", "--only", "css")) == ["shared-folder"]
    assert seen() == ["css", "pdf"]
    assert "--only pdf" in cli("link", "kiro-cli", "--whitelist", "pdf").err
    assert refusal("link", "codex", "--only", "vue-*")["code"] == "not-found"


@pytest.mark.parametrize("mode", [[], ["--copy"]])
def test_disabling_is_personal(mode):
    cli("link", "codex", *mode)
    git(".", "init", "-q")
    git(".", "add", "-A")
    manager, before = SkillsManager(), snapshot(STORE)
    assert "<name>pdf</name>" in manager.system_prompt()
    assert codes(data("disable", "pdf")) == ["tracked-link"]
    cli("sync")
    assert snapshot(STORE) == before
    assert "pdf" not in manager.system_prompt() + cli("prompt").out + " ".join(seen())
    assert manager.load_skill_content("pdf") is None
    for command in ("list", "status"):
        assert [each["name"] for each in data(command)["skills"] if not each["enabled"]] == ["pdf"]
    cli("doctor")
    cli("rename", "pdf", "paper")
    assert "paper" not in seen()
    cli("undo")
    assert names("enable", "*", key="enabled") == ["pdf"]
    assert Path(".agents/skills/pdf/SKILL.md").exists()
    cli("undo")
    assert "pdf" not in seen()


TWO_TABLES = """\
# Ours.
[[follow]]
source = "acme/two"
skills = ["x",   "mine-*"]  # Spaced by hand.

[[follow]]
source = "acme/two"
skills = ["y"]
"""


@pytest.fixture
def config(github):
    github("acme/two", skills("x", "y", "z"))
    cli("install", "acme/two", "-s", "x,y")
    return write(STORE, {"skillctl.toml": TWO_TABLES}) / "skillctl.toml"


def test_of_two_tables_for_one_source_the_one_that_covers_a_skill_is_edited(config):
    cli("remove", "y")
    assert config.read_text() == TWO_TABLES + 'except = ["y"]\n'
    cli("install", "acme/two@y")
    assert config.read_text() == TWO_TABLES


@pytest.mark.parametrize(
    "command",
    [
        "remove y",
        "remove x y",
        "install acme/two -s z --follow",
        "update from:acme/two --to main",
        "approve x",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_undo_and_redo_give_the_file_back_byte_for_byte(config, command, encoding):
    config.write_bytes(before := f"\n\n{TWO_TABLES}\n\n".encode(encoding))
    cli(*command.split())
    after = config.read_bytes()
    assert after != before
    cli("undo")
    assert config.read_bytes() == before
    cli("redo")
    assert config.read_bytes() == after


def test_undo_finds_its_table_after_a_hand_edit(config):
    cli("remove", "y")
    config.write_text(f"# Later.\n{config.read_text()}")
    cli("undo")
    assert config.read_text() == f"# Later.\n{TWO_TABLES}"


def test_following_a_removed_skill_again_makes_both_edits(config):
    config.write_text('[[follow]]\nsource = "acme/two"\nskills = ["x"]\nexcept = ["z"]\n')
    cli("install", "acme/two", "-s", "z", "--follow")
    assert config.read_text() == '[[follow]]\nsource = "acme/two"\nskills = ["x", "z"]\n'


@pytest.mark.parametrize(
    ("command", "file", "old", "new"),
    [
        ("link codex --only x", "skillctl.toml", 'codex = ["x"]', 'codex = ["by-hand"]'),
        ("install acme/two@z", "skillctl.lock", '"skills/z"', '"by-hand"'),
    ],
)
def test_a_forced_undo_archives_the_hand_edit_that_is_in_its_way(config, command, file, old, new):
    cli(*command.split())
    (STORE / file).write_text(edited := (STORE / file).read_text().replace(old, new))
    assert "archive" in refusal("undo")["hint"]
    (archive,) = data("undo", "--force")["archived"]
    assert (STORE / ".archived" / archive["id"] / file).read_text() == edited
    assert "by-hand" not in (STORE / file).read_text()


def test_an_exclusion_keeps_working_as_skills_are_added(config):
    cli("link", "codex", "--only", "!x,!big-*")
    assert 'codex = ["*", "!x", "!big-*"]' in config.read_text()
    for name in ("big-one", "small"):
        cli("new", name)
    linked = set(os.listdir(".agents/skills"))
    assert linked == set(names()) - {"x", "big-one"}
    assert "no-match" not in cli("doctor", "--json").out


def test_an_exclusion_narrows_only_its_own_list(config):
    config.write_text('[sets]\nmost = ["from:acme/two", "!x"]\n')
    assert names("status", "set:most") == ["y"]
    assert names("status", "set:most", "x") == ["y", "x"]
    assert names("status", "from:acme/two", "!set:most") == ["x"]
    assert "y" not in names("list", "--whitelist", "*,!y")
    assert names("install", "acme/two", "-s", "*,!x", "--list") == ["y", "z"]
    assert refusal("remove", "*", "!typo")["code"] == "not-found"


@pytest.mark.parametrize(
    "command", ["remove !x", "copy !x", "list --whitelist !x", "install acme/two -s !x"]
)
def test_exclusions_alone_are_refused(config, command):
    assert "only excludes" in refusal(*command.split(), status=2)["message"]


def test_exclusions_alone_are_refused_in_the_file(config):
    config.write_text('[agents]\ncodex = ["!x"]\n')
    assert '["*", "!x"]' in refusal("approve", "x")["hint"]


def test_sets_that_all_name_each_other_are_resolved(config):
    every = [f"set:s{number}" for number in range(30)]
    rows = (f"s{n} = {json.dumps([*every, 'x' if n == 29 else 'none'])}\n" for n in range(30))
    config.write_text("[sets]\n" + "".join(rows))
    assert names("status", "set:s0") == ["x"]


@pytest.mark.parametrize("line", ['a =\u00a0"x"', 'a = "x\u201d', 'a = "C:\\Users\\me"'])
@pytest.mark.parametrize("end", ["\n", "\r\n", ""])
def test_invalid_toml_is_refused_with_its_line(line, end):
    write(STORE, {"skillctl.toml": f"[catalogs]\n{line}{end}"})
    error = refusal("find", "x")
    assert "line 2, column" in error["message"]
    assert "plain double quotes" in error["hint"]


@pytest.mark.parametrize("command", ["remove y", "undo"])
def test_a_hand_edit_made_while_a_change_is_staged_is_not_overwritten(config, monkeypatch, command):
    if command == "undo":
        cli("remove", "y")
    by_hand = TWO_TABLES + 'except = ["by-hand"]\n'

    def editing(label, *_):
        if label == "Writing":
            config.write_text(by_hand)

    monkeypatch.setattr("skillctl.base.report.progress", editing)
    cli(*command.split(), status=None)
    assert "by-hand" in config.read_text()
