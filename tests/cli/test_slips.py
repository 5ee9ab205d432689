"""What people type by habit is accepted, or answered with the right spelling."""

import errno
import os

import pytest
from support import cli, codes, data, names, refusal, skills


@pytest.fixture
def kit(github):
    return github("acme/kit", skills("a", "b", "c"))


@pytest.mark.parametrize(
    "typed",
    [
        "acme/kit@a,b",
        "acme/kit#@a,b",
        "acme/kit#main@a,b",
        "acme/kit -s a,b",
        "acme/kit --except c,d",
        "acme/kit --except [c,d]",
    ],
)
def test_commas_join_skills_and_following_keeps_them(kit, typed):
    kit.commit(skills("d"))
    cli("install", *typed.split(), "--follow")
    assert names() == ["a", "b"]
    kit.commit({"skills/a/SKILL.md": None})
    cli("update")
    assert names() == ["b"]


@pytest.mark.parametrize(
    ("typed", "status", "said"),
    [
        ("install acme/kit -a codex cursor", 1, "-a codex,cursor"),
        ("install -a codex claude acme/kit", 1, "-a codex,claude"),
        ("install acme/kit --except a b", 1, "--except a,b"),
        ("remove --all", 2, "*"),
        ("disable --all", 2, "*"),
        ("remove a,b", 1, "a b"),
        ("outdated --dir nope", 1, "spelling"),
        ("update --dir nope", 1, "spelling"),
        ("diff --dir nope", 1, "spelling"),
    ],
)
def test_the_hint_has_the_right_spelling(kit, typed, status, said):
    cli("install", "acme/kit")
    assert said in refusal(*typed.split(), status=status)["hint"]


@pytest.mark.parametrize("command", ["doctor", "deps"])
def test_a_mistyped_store_is_not_passed_in_silence(command):
    assert "not-checked" in codes(data(command, "--dir", "nope"))


@pytest.mark.parametrize("number", [errno.EROFS, errno.EACCES])
def test_a_cache_that_cannot_be_written_names_its_variable(kit, home, monkeypatch, number):
    def refusing(path, *arguments, real=os.open, **options):
        if str(path).startswith(str(home / "cache")):
            raise OSError(number, os.strerror(number), str(path))
        return real(path, *arguments, **options)

    cli("install", "acme/kit")
    monkeypatch.setattr(os, "open", refusing)
    assert "SKILLCTL_CACHE_DIR" in refusal("update")["hint"]


@pytest.mark.parametrize("command", ["check", "doctor", "validate", "audit", "status"])
def test_the_help_of_each_checking_command_says_who_runs_it(command):
    assert "  Run it " in cli(command, "--help").out


@pytest.mark.parametrize("typed", ["-g", "--dir here", "--dir=here", "-v -g"])
def test_a_shared_option_without_a_command_is_not_called_unknown(typed):
    assert "needs a command" in cli(*typed.split(), status=2).err
