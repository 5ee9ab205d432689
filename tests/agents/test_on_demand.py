"""Skills on demand, what a model may get of them, and a newcomer's first minute."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    ROOT,
    STORE,
    cli,
    codes,
    data,
    git,
    lock,
    names,
    needs_links,
    on_terminal,
    posix_only,
    refusal,
    skill_md,
    skills,
    write,
)

from skillctl import SkillsManager, create_skills_tool
from skillctl.formats.tokens import estimate_tokens

CLAUDE = Path(".claude/skills")
CONFIG = STORE / "skillctl.toml"
IGNORED = ".skills/*\n!.skills/skillctl.*\n"


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "source", skills("alpha", "beta", "gamma"))


def listed(folder=CLAUDE):
    return sorted(each.parent.name for each in Path(folder).glob("*/SKILL.md"))


@pytest.mark.parametrize("mode", [[], ["--copy"]])
def test_one_small_skill_stands_for_the_others(source, mode):
    git(".", "init")
    cli("install", source, "-a", "claude", *mode)
    before = lock()
    result = data("link", "claude", "--on-demand")
    assert "Bash(skillctl show --for-model:*)" in result["linked"][0]["permission"]
    assert (listed(), codes(result), lock()) == (["skillctl"], [], before)
    assert os.listdir(".claude") == ["skills"]
    assert estimate_tokens((CLAUDE / "skillctl/SKILL.md").read_text()) < 100
    assert (CLAUDE / "skillctl").is_symlink() != bool(mode)
    assert names() == ["alpha", "beta", "gamma"]
    assert data("check")["problems"] == data("doctor")["problems"] == []
    assert "on demand" in cli("doctor", "beta", status=None).out
    assert "Nothing to adopt" in cli("migrate", "--dry-run").out
    cli("link", "claude", "--only", "beta")
    cli("link", "claude", "--on-demand")
    assert listed() == ["beta", "skillctl"]
    assert codes(data("link", "claude", "--no-on-demand")) == []
    assert listed() == ["beta"]
    cli("undo")
    assert listed() == ["beta", "skillctl"]
    cli("unlink", "claude")
    assert os.listdir(CLAUDE) == []
    assert "on-demand" not in CONFIG.read_text()


@needs_links
def test_sync_refreshes_it(source):
    cli("install", source)
    cli("link", "claude", "--only", "*")
    cli("link", "claude", "--on-demand")
    text = (CLAUDE / "skillctl/SKILL.md").read_text()
    write(CLAUDE, {"skillctl/SKILL.md": skill_md("skillctl", "From an earlier version.")})
    assert "out-of-date" in [each["code"] for each in data("doctor", status=None)["problems"]]
    cli("sync")
    assert (CLAUDE / "skillctl/SKILL.md").read_text() == text
    shutil.rmtree(STORE / ".skillctl")
    cli("sync")
    assert listed() == ["skillctl"]


def test_the_choice_survives_a_merge(source):
    git(".", "init", "-b", "main")
    cli("install", source, "-a", "claude", "-a", "codex")
    write(".", {".gitignore": ".claude\n.agents\n", CONFIG: "[sets]\nall = ['*']\n"})
    for branch, agent in (("base", None), ("ours", "claude"), ("theirs", "codex")):
        git(".", "checkout", "-b", branch, *(["base"] if agent else []))
        if agent:
            cli("link", agent, "--on-demand")
        git(".", "add", "-A")
        git(".", "commit", "-m", branch)
    assert subprocess.run(["git", "merge", "ours"], capture_output=True).returncode == 1
    cli("check", "--fix")
    assert listed() == listed(".agents/skills") == ["skillctl"]


@pytest.mark.parametrize("line", ['claude = "yes"', "nobody = true"])
def test_a_wrong_entry_is_refused(line):
    write(".", {CONFIG: f"[on-demand]\n{line}\n"})
    assert "line 2" in refusal("link", "claude")["message"]


def test_the_answers_are_the_skills_tools(tmp_path):
    files = skills(*(f"thing-{n}" for n in range(12))) | {"skills/thing-1/a.md": "One\nTwo\n"}
    cli("install", write(tmp_path / "source", files))
    tool = create_skills_tool(SkillsManager())
    found = cli("search", "--for-model", "thing").out
    assert found == tool(action="search", query="thing") + "\n"
    assert found.count("- thing") == 10
    opening, _, rest = cli("show", "--for-model", "thing-1").out.partition("\n")
    assert str(STORE.absolute() / "thing-1") in opening
    assert rest == tool(action="load", skill_name="thing-1") + "\n"
    text = data("show", "--for-model", "thing-1", "a.md")["text"]
    assert text == tool(action="read", skill_name="thing-1", path="a.md")


@pytest.mark.parametrize("file", [[], ["SKILL.md"]])
def test_a_long_text_says_how_to_go_on(file):
    body = "".join(f"Step {n} of a long way.\n" for n in range(2000))
    write(STORE, {"long/SKILL.md": skill_md("long", body=body)})
    text = part = cli("show", "--for-model", "long", *file).out
    while more := re.search(r"`skillctl (.*)` goes on", part):
        text += (part := cli(*(each.strip("'\"") for each in more[1].split())).out)
    assert re.findall(r"Step (\d+)", text) == [str(n) for n in range(2000)]


def test_no_argument_widens_what_a_model_gets(github, home, monkeypatch):
    def secret(name, extra=""):
        return {f"{name}/SKILL.md": skill_md(name, f"Zeppelin.{extra}", "Withheld.\n")}

    github("acme/kit", secret("remote"))
    write(home / ".skills", secret("mine"))
    write("loose", secret("loose"))
    write(STORE, secret("off") | secret("old") | secret("hidden"))
    write(STORE, secret("manual", "\ndisable-model-invocation: true"))
    write(STORE, {"open/SKILL.md": skill_md("open"), "open/.env": "Withheld."})
    cli("disable", "off")
    cli("archive", "old")
    (archive,) = (each.name for each in (STORE / ".archived").glob("*/"))
    monkeypatch.setenv("SKILLS_WHITELIST", "*,!hidden")
    assert "No skill matches" in cli("search", "--for-model", "zeppelin").out
    for arguments in (
        "show off", "show manual", "show manual SKILL.md", "show hidden", "show o*",
        "show hidden --whitelist hidden", "show old --archived", f"show .archived/{archive}",
        f"show {archive} --dir .skills/.archived", "show loose --dir loose", "show ./loose/loose",
        "show mine -g", "show acme/kit@remote", "show open .env", "show open .env --raw",
        "show open ../off/SKILL.md", "search zeppelin --in acme/kit", "search zeppelin -g",
        "search zeppelin --dir loose", "search zeppelin --whitelist *",
    ):  # fmt: skip
        verb, *rest = arguments.split()
        result = cli(verb, "--for-model", *rest, status=None)
        assert result.status in (1, 2), arguments
        assert not re.search("Withheld|Zeppelin", result.out + result.err), arguments


def test_a_per_user_store_is_named_in_the_commands(source, home):
    cli("install", source, "-g")
    cli("link", "claude", "--on-demand", "-g")
    assert "--for-model NAME -g`" in (home / CLAUDE / "skillctl/SKILL.md").read_text()
    assert "Steps." in cli("show", "--for-model", "beta", "-g").out
    assert "WORDS -g` searches" in cli("search", "--for-model", "beta").out


def test_usage_counts_it_and_keeps_the_used_skills_listed(source, home):
    cli("install", source, "-a", "claude")
    for each in STORE.glob("*/"):
        os.utime(each, (0, 0))
    result = {"type": "tool_result", "content": cli("show", "--for-model", "beta").out}
    row = {"type": "user", "cwd": os.getcwd(), "timestamp": "2020-01-01T00:00:00Z"}
    row["message"] = {"content": [result]}
    write(home, {".claude/projects/p/a.jsonl": f"{json.dumps(row)}\n" * 2})
    assert [(e["name"], e["uses"]) for e in data("usage")["skills"] if e["uses"]] == [("beta", 1)]
    command = re.search(r"(?m)^skillctl (link .*)", cli("usage", "--unused").out)
    cli(*command[1].split())
    assert listed() == ["beta", "skillctl"]
    assert "To save" not in cli("usage", "--unused").out


@pytest.mark.parametrize("command", ["disable beta", "link claude --only alpha,gamma"])
def test_a_project_cannot_hide_a_per_user_skill(source, command):
    cli("install", source, "-g", "-a", "claude")
    cli("install", source, "-a", "claude")
    (warning,) = (e for e in data(*command.split())["warnings"] if e["code"] == "still-visible")
    file, line = re.search(r"This in (\S+) does: (.*)", warning["message"]).groups()
    write(".", {file: line})
    states = {e["name"]: e["state"] for e in data("list", "--agent", "claude")["skills"]}
    assert states["beta"] == "refused"
    cli("undo")
    assert "still-visible" not in codes(data(*command.split()))


@needs_links
def test_check_warns_of_committed_links_to_ignored_folders(github):
    github("acme/kit", skills("alpha"))
    git(".", "init")
    cli("install", "acme/kit", "-a", "claude")
    write(".", {".gitignore": IGNORED})
    assert data("check")["problems"] == []
    git(".", "add", "-A")
    assert [each["code"] for each in data("check")["problems"]] == ["tracked-link"]
    git(".", "add", "-f", ".skills/alpha")
    assert data("check")["problems"] == []


@posix_only
@pytest.mark.parametrize("typed", [b"\n", b"n\n"])
def test_install_asks_once_whether_to_link(source, home, typed):
    (home / ".claude").mkdir()
    assert "[Y/n]" not in cli("install", source, "-s", "alpha").err
    assert "Claude Code? [Y/n]" in re.sub(
        r"\x1b.*?m", "", on_terminal("install", source, "-s", "beta", typed=typed)[1]
    )
    assert listed() == (["alpha", "beta"] if typed == b"\n" else [])
    cli("unlink", "claude")
    assert "[Y/n]" not in on_terminal("install", source, "-s", "gamma", typed=b"\n")[1]
    assert listed() == []


@posix_only
def test_only_a_terminal_falls_back_to_the_per_user_store(github, home):
    repo = github("acme/kit", skills("alpha"))
    cli("install", "acme/kit", "-g")
    screen = on_terminal("list")[1]
    assert "alpha" in screen
    assert "this is about ~/.skills" in screen
    assert names() == []
    repo.commit({"skills/alpha/new.md": "New."})
    on_terminal("update")
    assert (home / ".skills/alpha/new.md").exists()
    assert on_terminal("remove", "alpha")[0] == 1
    STORE.mkdir()
    assert "this is about" not in on_terminal("list")[1]


def test_the_overview_fits_a_screen():
    overview = cli("--help").out
    assert len(overview.splitlines()) <= 40
    assert {"remove", "sync", "doctor", "import"} <= set(re.findall(r"(?m)^  (\w+)  ", overview))


@posix_only
def test_the_session_hook_of_the_manual(github):
    github("acme/kit", skills("alpha"))
    cli("install", "acme/kit", "-a", "claude")
    for each in (CLAUDE, STORE / "alpha", STORE / ".skillctl"):
        shutil.rmtree(each)
    page = (ROOT / "docs/teams.md").read_text(encoding="utf-8")
    (group,) = json.loads(re.search(r"(?s)```json\n(.*?)```", page)[1])["hooks"]["SessionStart"]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    answer = subprocess.check_output(group["hooks"][0]["command"], shell=True, env=env)
    assert json.loads(answer)["hookSpecificOutput"]["reloadSkills"]
    assert listed() == ["alpha"]


def test_the_history_names_the_agent_once():
    cli("new", "mine")
    cli("link", "claude-code")
    cli("link", "claude-code", "--on-demand", "--only", "mine")
    assert cli("undo").out == "Undid link claude-code\n"
