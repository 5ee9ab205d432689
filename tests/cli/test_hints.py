"""The commands that hints give do what they say when they are pasted."""

import re
import shlex

import pytest
from support import STORE, cli, data, lock, names, on_terminal, posix_only, refusal, skill_md, write


def commands_in(text):
    return [shlex.split(each) for each in re.findall(r"`skillctl ([^`]+)`", text)]


def version(name, text):
    return {f"skills/{name}/SKILL.md": skill_md(name, body=f"{text}\n")}


@pytest.fixture
def tagged(github):
    repository = github("acme/kit", version("a", "One.") | version("b", "One."))
    repository.commit(version("c", "One."), tag="v1")
    repository.commit(version("a", "Two."), tag="v2")
    return repository


def test_the_hint_for_a_conflict_keeps_the_ref(tagged):
    cli("install", "acme/kit@a#v1")
    write(STORE, {"a/SKILL.md": skill_md("a", body="Mine.\n")})
    preview, update = commands_in(refusal("update", "--to", "v2")["hint"])
    assert "+Two." in cli(*preview).out
    cli(*update, "--theirs")
    assert lock()["skills"]["a"]["ref"] == "v2"


def test_the_hint_for_pinned_skills_moves_no_other(tagged):
    cli("install", "acme/kit#v1", "-s", "a,b")
    cli("install", "acme/kit@c")
    said = cli("update").out
    assert "Up to date: 1 skill" in said
    cli(*commands_in(said)[0])
    assert [each["ref"] for each in lock()["skills"].values()] == ["v2", "v2", None]


def test_the_hint_for_another_version_reaches_that_version(tagged):
    cli("install", "acme/kit@a#v2")
    cli(*commands_in(refusal("install", "acme/kit@a#v1")["hint"])[0])
    assert "One." in (STORE / "a/SKILL.md").read_text()


def test_force_says_what_it_replaced_and_its_hint_acts_on_that_store(tagged, home):
    cli("install", "acme/kit@a", "--dir", home / "other")
    write(home / "other", {"a/mine.md": "Mine."})
    said = cli("install", "acme/kit@a", "--dir", home / "other", "--force").err
    assert "replaced the earlier a" in said
    cli(*commands_in(said)[0])
    assert (home / "other/a/mine.md").exists()


def test_an_empty_list_points_to_the_skills_in_agents_folders():
    write(".claude/skills", {"a/SKILL.md": skill_md("a")})
    cli(*commands_in(cli("list").err)[0])
    assert names() == ["a"]


def test_publish_tells_a_folder_from_a_skill():
    cli("new", "a")
    cli("new", "b")
    (command,) = commands_in(cli("publish", "a").err)
    assert [each["name"] for each in data(*command)["published"]] == ["a"]


def test_deps_gives_one_pip_command():
    write(STORE, {"a/SKILL.md": skill_md("a"), "a/x.py": "import pypdf\nimport pdfplumber\n"})
    assert re.findall("`pip .*`", cli("deps").out) == ["`pip install pypdf pdfplumber`"]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (["cache"], "Choose from: dir, clean"),
        (["info", "a"], "Did you mean 'show'?"),
        (["install", "acme/kit", "a"], "write --skill a."),
    ],
)
def test_a_slip_is_answered_with_what_was_meant(typed, said):
    assert said in cli(*typed, status=None).err


@posix_only
def test_only_a_terminal_gets_headings(tagged):
    cli("install", "acme/kit@a")
    drawn = on_terminal("status", env={"NO_COLOR": "1"})[1]
    assert drawn.splitlines()[0].split() == ["Skill", "State", "Source"]
    assert cli("status").out.split()[:2] == ["a", "clean"]
