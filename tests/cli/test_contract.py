"""What scripts rely on: where the store is, the whitelist, exit statuses and output."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from generated import expected_files
from support import (
    FIXTURES,
    ROOT,
    STORE,
    cli,
    data,
    git,
    lock,
    names,
    on_terminal,
    posix_only,
    refusal,
    skill_md,
    skills,
    spawn,
    write,
)

import skillctl
from skillctl.cli.command_table import COMMANDS


def test_the_store_is_chosen_in_order(home, monkeypatch):
    for folder in ("given", "env", home / ".skills", STORE):
        write(folder, skills(Path(folder).parent.name or Path(folder).name.strip("."), under="."))
    assert names() == ["skills"]
    monkeypatch.setenv("SKILLS_DIR", "env")
    assert names() == ["env"]
    assert names("list", "-g") == ["home"]
    assert names("list", "-g", "--dir", "given") == names("--dir", "given", "ls") == ["given"]


def test_the_upward_search_stays_inside_a_git_repository(monkeypatch):
    write(STORE, skills("a", under="."))
    Path("deep/er").mkdir(parents=True)
    monkeypatch.chdir("deep/er")
    assert names() == []
    git("../..", "init", "-q")
    assert names() == ["a"]
    git("..", "init", "-q")
    assert names() == []


def test_reading_creates_nothing():
    for command in (
        ["list"],
        ["tree"],
        ["history"],
        ["list", "--archived"],
        ["install", FIXTURES, "-l"],
    ):
        cli(*command)
    cli("install", FIXTURES, "--dry-run")
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("value", "expected"),
    [("a, B", ["a", "b"]), ("*", ["a", "b", "c"]), ("/*/", []), ("", ["a", "b", "c"])],
)
def test_the_whitelist_from_the_environment(value, expected, monkeypatch):
    write(STORE, skills("a", "b", "c", under="."))
    monkeypatch.setenv("SKILLS_WHITELIST", value)
    assert names() == expected
    assert names("list", "--whitelist", "c") == ["c"]


def test_hidden_skills_are_neither_seen_nor_touched(monkeypatch):
    write("src", skills("a", "b", "c"))
    cli("install", "src", "-s", "a", "-s", "b")
    monkeypatch.setenv("SKILLS_WHITELIST", "a")
    for command in ("show", "tree", "copy", "archive", "remove", "export", "unarchive"):
        assert refusal(command, "b")["code"] == "not-whitelisted"
    for command in (["rename", "a", "b"], ["install", "src", "-s", "c"], ["undo"]):
        assert refusal(*command)["code"] == "not-whitelisted"
    assert len(data("install", "src")["skipped"]) == 2
    assert data("export", "--all")["skills"] == [{"name": "a"}]
    cli("remove", "a")
    assert list(lock()["skills"]) == ["b"]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ('{\n<<<<<<< HEAD\n"version": 1\n=======\n>>>>>>> theirs\n}', "lock-conflict"),
        ('{"version": 99, "skills": {}}', "newer-format"),
        ("", "invalid-lock"),
        ("[]", "invalid-lock"),
        ('{"version": 1, "skills": {"a": {"source": "x"}}}', "invalid-lock"),
        (
            '{"version": 1, "skills": {"../a": {"source": "x", "digest": "sha256:%s"}}}'
            % ("0" * 64),
            "invalid-lock",
        ),
    ],
)
def test_a_damaged_lock_is_refused_and_never_rewritten(content, code):
    write(STORE, {"skillctl.lock": content, "a/SKILL.md": skill_md("a")})
    assert refusal("install", FIXTURES)["code"] == refusal("remove", "a")["code"] == code
    assert names() == ["a"]


def test_git_sees_only_the_skills_and_the_lock(stocked):
    git(".", "init", "-q")
    assert ".skillctl/" not in git(".", "status", "--porcelain", "-uall")


def test_wrong_usage_exits_2():
    assert "install" in refusal("instal", status=2)["hint"]
    for command in (["rename", "a"], ["list", "--nope"], ["export"], ["export", "a", "-o", "-"]):
        assert refusal(*command, status=2)["code"] == "usage"


def test_help_and_version():
    assert cli("--version").out == f"skillctl {skillctl.__version__}\n"
    overview = cli("--help").out
    assert len(overview.splitlines()) <= 40
    for name in COMMANDS:
        assert re.search(rf"(?m)^  {name}  |(  |, ){name}(,|$)", overview)
        assert "Examples:\n  skillctl " in cli(name, "--help").out


def test_errors_go_to_stderr_and_logs_need_asking(github, monkeypatch):
    result = cli("show", "nosuch", status=1)
    assert (result.out, result.err[:6]) == ("", "error:")
    github("acme/kit", skills("a"))
    assert "debug" not in cli("install", "acme/kit").err
    monkeypatch.setenv("LOG_LEVEL", "debug")
    assert "debug" in cli("install", "acme/kit").err


@posix_only
def test_skill_text_cannot_drive_the_terminal():
    nasty = "\x1b]0;owned\x07 \x9b2J [red]x[/red]"
    text = f"# {nasty}\n\n{nasty} &#27;]0;owned [link](http://x)\n"
    write(STORE, {"a/SKILL.md": text, f"a/{nasty[:9]}": ""})
    for command in (
        ["list"],
        ["show", "a"],
        ["show", "a", "--raw"],
        ["tree"],
        ["show", "a", "--json"],
    ):
        status, screen = on_terminal(*command)
        assert status == 0
        assert not any(sequence in screen for sequence in ("\x1b]", "\x07", "\x9b"))
        assert "[red]x[/red]" in screen or command == ["tree"]


@posix_only
def test_colour_only_on_a_terminal_that_wants_it(stocked):
    assert "\x1b[" in on_terminal("list")[1]
    assert "\x1b[" not in on_terminal("list", env={"NO_COLOR": "1"})[1] + cli("list").out
    assert max(map(len, on_terminal("list", env={"NO_COLOR": "1"})[1].splitlines())) <= 80
    assert "Origin" in on_terminal("show", "tidy-csv")[1]


@pytest.mark.parametrize(
    "locale",
    [
        {"PYTHONIOENCODING": "cp1252"},
        {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    ],
)
def test_utf8_skills_work_under_any_locale(locale):
    write("src", {"SKILL.md": skill_md("数据", "整理表格")})
    assert spawn("install", "src", env=os.environ | locale).returncode == 0
    assert "数据  整理表格" in spawn("list", env=os.environ | locale).stdout.decode()


@pytest.mark.parametrize(
    "command", [["list"], ["list", "--json"], ["show", "tidy-csv"], ["--help"]]
)
def test_a_closed_pipe_gives_no_traceback(stocked, command):
    reader, writer = os.pipe()
    os.close(reader)
    result = spawn(*command, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""


def test_list_json_imports_nothing_heavy(stocked):
    program = "import sys; from skillctl.cli.main import run; run(['list', '--json'])"
    program += "; print(*sys.modules)"
    listed, modules = subprocess.check_output(
        [sys.executable, "-c", program], text=True
    ).splitlines()
    assert json.loads(listed)["skills"]
    heavy = {
        "rich",
        "git",
        "watchfiles",
        "sqlite3",
        "pydantic",
        "asyncio",
        "zipfile",
        "tarfile",
        "ssl",
        "logging",
    }
    assert not heavy & set(modules.split())


@pytest.mark.parametrize("path", expected_files())
def test_generated_files_are_current(path):
    assert (ROOT / path).read_text(encoding="utf-8") == expected_files()[path], (
        "Run `make generated`."
    )


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            "source {}/skillctl.bash; COMP_WORDS=(skillctl show ti); COMP_CWORD=2; "
            "_skillctl_completion skillctl; echo ${{COMPREPLY[@]}}",
        ),
        (
            "zsh",
            "compdef() {{ :; }}; _arguments() {{ echo $@; }}; source {}/_skillctl; "
            "words=(skillctl rm ti); CURRENT=3; _skillctl_completion",
        ),
        ("fish", "source {}/skillctl.fish; complete -C 'skillctl rename ti'"),
        (
            "pwsh",
            ". {}/skillctl.ps1; $typed = 'skillctl show ti'; "
            "(TabExpansion2 $typed $typed.Length).CompletionMatches.CompletionText",
        ),
    ],
)
def test_real_shells_complete_skill_names(stocked, shell, script):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    write(STORE, {"ti$(touch owned)/SKILL.md": skill_md("x")})
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env["POWERSHELL_TELEMETRY_OPTOUT"] = "1"
    offered = subprocess.check_output(
        [shell, "-c", script.format(ROOT / "completions")], env=env, text=True
    )
    assert "tidy-csv" in offered
    assert "word-count" not in offered
    assert "owned" not in offered


def test_the_cache_of_headers_is_never_stale_and_is_disposable(stocked, home):
    time.sleep(0.05)
    listed = data("list")
    (cache,) = (home / "cache/headers").iterdir()
    assert data("list") == listed
    cache.write_bytes(cache.read_bytes().replace(b"Clean", b"Dirty"))
    assert data("list") == listed
    write(STORE, {"word-count/SKILL.md": skill_md("word-count", "Edited.")})
    assert data("list")["skills"][-1]["description"] == "Edited."


@posix_only
def test_on_a_terminal_a_long_message_breaks_between_words_but_not_inside_a_command():
    name = "a-skill-with-quite-a-long-name"
    cli("new", name)
    cli("archive", name)
    lines = on_terminal("show", name, env={"COLUMNS": "60", "NO_COLOR": "1"})[1].splitlines()
    assert lines[:3] == [
        "error: there is no skill called",
        f"       '{name}'",
        "hint: It is archived;",
    ]
    assert lines[3].strip() == f"`skillctl unarchive {name}`"


def test_help_has_none_of_typers_shorthand():
    text = cli("run", "--help").out
    assert "Usage: skillctl run [OPTIONS] NAME SCRIPT" in text
    assert "Default: 600." in " ".join(text.split())
    assert "x>=" not in text


def test_an_empty_whitelist_flag_hides_every_skill(stocked):
    assert names("list", "--whitelist", "") == []


def test_a_warm_list_of_plain_skills_loads_no_parser():
    cli("new", "a")
    program = "import sys; from skillctl.cli.main import run; run(['list', '--json'])"
    program += "; sys.exit('skillctl.formats.header' in sys.modules)"
    # A stamp is only believed once the clock has moved on.
    time.sleep(0.05)
    statuses = [subprocess.run([sys.executable, "-c", program]).returncode for _ in range(2)]
    assert statuses[-1] == 0
