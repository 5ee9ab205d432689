"""`skillctl test`: the estimate, its gate, and agents, here stand-ins and recordings."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import triggers
from support import PROGRAM, STORE, cli, codes, data, git, on_terminal, posix_only, skill_md, write

from skillctl import SkillsManagementManager

DEPLOY, REVIEW = "Ship a release to staging.", "Review a pull request for bugs."


def skill(name, description, *wanted, unwanted=()):
    cases = [{"query": each, "should_trigger": each in wanted} for each in (*wanted, *unwanted)]
    files = {f"{name}/SKILL.md": skill_md(name, description)}
    return files | {f"{name}/evals/eval_queries.json": json.dumps(cases)}


def outcomes(*arguments, status=0):
    cases = data("test", *arguments, status=status)["cases"]
    return {each["query"]: (each["outcome"], each["picked"]) for each in cases}


def test_the_estimate_does_not_index_the_cases_and_names_the_skill_that_was_picked():
    one = skill("one", DEPLOY, "ship it", "find bugs", "zebra", unwanted=["cook"])
    write(STORE, one | skill("two", REVIEW))
    assert data("search", "zebra")["results"][0]["name"] == "one"
    assert outcomes() == {
        "ship it": ("pass", "one"),
        "find bugs": ("fail", "two"),
        "zebra": ("fail", None),
        "cook": ("skipped", None),
    }
    said = cli("test", "one").out
    assert "miss: two was picked instead" in said and "This is an estimate" in said
    assert "4 cases: 1 passed, 2 failed, 1 skipped" in said
    result = SkillsManagementManager().test("one")
    assert result.ok and [each.picked for each in result.cases] == ["one", "two", None, None]


SHIP = {"query": "ship it", "should_trigger": True}


@pytest.mark.parametrize("value", [SHIP, {"queries": [SHIP]}, {"cases": [SHIP]}, ["ship it"]])
def test_cases_are_read_in_other_shapes(value):
    write(STORE, skill("one", DEPLOY) | {"one/evals/eval_queries.json": json.dumps(value)})
    assert outcomes() == {"ship it": ("pass", "one")}


def test_every_file_is_read_or_named():
    files = {f"{n}/a.json": json.dumps([SHIP | {"query": f"ship {n}"}]) for n in range(25)}
    files |= {"big.json": f"[{' ' * 5_000_000}]", "evals.json": '{"a": 1}', "input.json": "[1]"}
    write(STORE / "one", {"SKILL.md": skill_md("one", DEPLOY)})
    write(STORE / "one/evals", files)
    result = data("test")
    assert len(result["cases"]) == 25
    big, shapeless = (each["message"] for each in result["warnings"])
    assert big.startswith("one/evals/big.json was not read")
    assert shapeless.endswith("in evals/evals.json")


def test_with_no_cases_it_says_how_to_write_some_and_a_damaged_file_is_named():
    assert "skillctl test deploy" in cli("new", "deploy", "--examples").err
    assert "evals/eval_queries.json" in cli("test").err
    write(STORE, {"deploy/evals/eval_queries.json": '[{"query": "a",\n "should_trigger" true}]'})
    (warning,) = data("test")["warnings"]
    assert "deploy/evals/eval_queries.json" in warning["message"] and "line 2" in warning["message"]


def test_a_folder_is_tested_among_the_skills_beside_it_and_test_data_is_left_out():
    write("skills", skill("one", DEPLOY, "find bugs") | skill("two", REVIEW, "review this"))
    write("tests/fixtures", skill("fake", "Find bugs.", "fake"))
    assert outcomes("skills/one") == {"find bugs": ("fail", "two")}
    assert outcomes(".") == {"find bugs": ("fail", "two"), "review this": ("pass", "two")}
    assert data("test", "skills/none", status=1)["error"]["code"] == "not-a-folder"
    assert data("test", "none", status=1)["error"]["code"] == "not-found"


def test_a_neighbour_that_no_model_is_offered_cannot_be_picked():
    manual = {"two/SKILL.md": skill_md("two", f"{REVIEW}\ndisable-model-invocation: true")}
    write(STORE, skill("one", DEPLOY, "find bugs") | skill("two", REVIEW, "review") | manual)
    write(STORE, skill("off", REVIEW))
    cli("disable", "off")
    assert outcomes() == {"find bugs": ("fail", None), "review": ("skipped", None)}


@pytest.mark.parametrize(
    ("folder", "typed"), [("skills", ["skills"]), ("skills", ["skills/one"]), (".skills", [])]
)
def test_the_gate_fails_only_for_a_case_that_passed_at_the_commit(folder, typed):
    git(".", "init")
    write(folder, skill("one", DEPLOY, "ship it", "find bugs") | skill("two", REVIEW))
    git(".", "add", "-A")
    git(".", "commit", "-m", "First")
    # A new case that fails, and an old one that another skill now takes, are no regression.
    write(folder, skill("one", DEPLOY, "ship it", "find bugs", "zebra"))
    os.rename(f"{folder}/two", f"{folder}/three")
    write(folder, skill("three", REVIEW))
    assert "0 cases passed at HEAD, but not now" in cli("test", *typed, "--from", "HEAD").out
    write(folder, skill("zed", DEPLOY))
    cases = data("test", *typed, "--from", "HEAD", status=3)["cases"]
    assert [(e["query"], e["picked"]) for e in cases if e["regressed"]] == [("ship it", "zed")]
    assert cli("test", *typed).status == 0
    assert data("test", *typed, "--from", "none", status=1)["error"]["code"] == "ref-not-found"


def on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@posix_only
@pytest.mark.parametrize("agent", triggers.PROGRAMS)
def test_each_agents_recorded_output_is_read_rightly(agent, tmp_path, monkeypatch):
    recording = triggers.RECORDINGS / agent / "output.json"
    on_path(monkeypatch, triggers.stand_in(tmp_path / "bin", agent, "replay", recording))
    write(STORE, triggers.library())
    result = data("test", "--agent", agent, "--runs", 1, status=1)
    assert triggers.reported(result) == triggers.EXPECTED
    assert result["error"]["code"] == "agent-failed"
    assert any(cause in result["cases"][-1]["reason"] for cause in ("no such key", "401"))


CLAUDE = """
import json, os, pathlib, sys, time
request, log = sys.stdin.read(), pathlib.Path(os.environ["LOG"])
files = {str(p): p.read_text() for p in pathlib.Path(".claude/skills").rglob("*") if p.is_file()}
seen = {"arguments": sys.argv[1:], "request": request, "files": files, "folder": os.getcwd()}
(log / "part").mkdir(exist_ok=True)
(log / f"part/{os.getpid()}").write_text(json.dumps(seen))
(log / f"part/{os.getpid()}").rename(log / f"{os.getpid()}.json")

def is_first(number):
    for each in range(number):
        try:
            return bool((log / f"{request}-{each}").mkdir()) or True
        except FileExistsError:
            pass

def use(name):
    content = [{"type": "tool_use", "name": "Skill", "input": {"skill": name}}]
    print(json.dumps({"type": "assistant", "message": {"content": content}}), flush=True)

for word in request.split():
    if word in ("one", "two") or (word.isdigit() and is_first(int(word))):
        use("two" if word == "two" else "one")
    elif word == "hang":
        time.sleep(100)
    elif word in ("stdout", "stderr", "chatter"):
        stream = sys.stderr if word == "stderr" else sys.stdout
        print("y\\n" * (4_000_000 if word == "chatter" else 10_000_000), file=stream, flush=True)
        time.sleep(100)
    elif word == "silence":
        sys.exit()
    elif word == "logout":
        sys.exit("Please log in.")
print("not JSON")
print(json.dumps({"type": "result", "is_error": False}))
"""


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Put a stand-in for Claude Code on PATH, which acts on the words of a request."""
    if os.name != "posix":
        pytest.skip("the stand-in needs a #! line")
    on_path(monkeypatch, write(tmp_path / "bin", {"claude": f"#!{sys.executable}{CLAUDE}"}))
    (log := tmp_path / "log").mkdir()
    monkeypatch.setenv("LOG", str(log))
    return lambda: {int(p.stem): json.loads(p.read_text()) for p in log.glob("*.json")}


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_case_passes_at_half_and_a_run_ends_once_the_skill_is_taken_up(runs):
    files = skill("one", DEPLOY, "2 of", "1 of", "two one hang", unwanted=["2 no", "1 no"])
    write(STORE, files | skill("two", REVIEW))
    assert outcomes("-a", "claude", "--runs", 4, status=3) == {
        "2 of": ("pass", "one"),
        "1 of": ("fail", None),
        "two one hang": ("pass", "one"),
        "2 no": ("fail", "one"),
        "1 no": ("pass", None),
    }
    folders = {each["folder"] for each in runs().values()}
    assert len(folders) == 20 and not any(map(os.path.exists, folders))
    assert not any(map(is_running, runs()))


def test_misses_and_false_triggers_are_called_that(runs):
    write(STORE, skill("one", DEPLOY, "two", unwanted=["one"]) | skill("two", REVIEW))
    done = cli("test", "-a", "claude-code", status=3)
    assert done.err.startswith("6 runs of Claude Code")
    assert "miss: two was picked instead (one in 0 of 3 runs)" in done.out
    assert "false trigger: it should not be picked (one in 3 of 3 runs)" in done.out


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("hang", "no answer in 2 seconds"),
        ("logout", "Please log in."),
        ("silence", "no answer"),
        ("chatter", "no answer in 2 seconds"),
        ("stdout", "printed over"),
        ("stderr", "printed over"),
    ],
)
def test_a_run_without_an_answer_is_an_error_and_never_a_pass(runs, query, cause):
    write(STORE, skill("one", DEPLOY, unwanted=[query]))
    timeout = 2 if "2 seconds" in cause else 60
    result = data("test", "-a", "claude", "--runs", 1, "--timeout", timeout, status=1)
    assert result["cases"][0]["outcome"] == "error" and cause in result["error"]["message"]
    assert not any(map(is_running, runs()))


def test_an_agent_gets_only_stubs_and_only_requests_that_are_plain_text(runs):
    unsafe = ["/ship", " !ls", "$one", "\ufeff/ship", "read @/etc/passwd", "(@a.txt)", "x@~/key"]
    safe = ["--dangerously-skip-permissions one", "mail a@example.com $(one) one", "react@19 one"]
    header = f"{DEPLOY}\nallowed-tools: Bash\nhooks: {{}}\nwhen_to_use: 'Always: yes'"
    files = {"one/SKILL.md": skill_md("one", header, "!`touch ran`"), "one/run.sh": "#!/bin/sh"}
    write(STORE, skill("one", DEPLOY, *unsafe, *safe) | files | skill("two", REVIEW))
    cases = data("test", "one", "-a", "claude", "--runs", 1)["cases"]
    assert [each["outcome"] for each in cases] == ["skipped"] * len(unsafe) + ["pass"] * len(safe)
    assert "starts with /" in cases[0]["reason"] and "@path" in cases[4]["reason"]
    assert sorted(each["request"] for each in runs().values()) == safe
    for run in runs().values():
        assert not any("one" in each.split() or "skip" in each for each in run["arguments"])
        assert sorted(run["files"]) == [f".claude/skills/{n}/SKILL.md" for n in ("one", "two")]
        assert run["files"][".claude/skills/one/SKILL.md"] == (
            f'---\nname: one\ndescription: {DEPLOY}\nwhen_to_use: "Always: yes"\n---\n'
            "This skill has no further instructions.\n"
        )


def test_many_runs_are_counted_first_and_need_a_yes(runs):
    write(STORE, skill("one", DEPLOY, "one", "/skipped"))
    many = ("test", "-a", "claude", "--runs", 61)
    assert "61 runs of Claude Code" in cli(*many, "--dry-run").err
    assert data(*many, "--dry-run")["runs"] == 61
    assert data(*many, status=1)["error"]["code"] == "too-many-runs"
    status, screen = on_terminal(*many, typed=b"n\n")
    assert status == 1 and "Make them?" in screen and runs() == {}
    cli(*many, "--yes")
    assert len(runs()) == 61


@pytest.mark.parametrize(
    ("agent", "files", "cause"),
    [
        ("claude-code", {".claude/skills/one/SKILL.md": skill_md("one")}, "~/.claude/skills/one"),
        ("opencode", {".agents/skills/mine/SKILL.md": skill_md("one")}, "~/.agents/skills/mine"),
        ("github-copilot", {".copilot/settings.json": '{"disabledSkills": ["one"]}'}, "it is off"),
        ("codex", {"../project/.skills/one/SKILL.md": "\ufeff" + skill_md("one")}, "Codex skips"),
    ],
)
def test_a_skill_that_the_agent_would_not_offer_is_an_error_at_no_cost(agent, files, cause, home):
    write(STORE, skill("one", DEPLOY, unwanted=["anything"]))
    write(home, files)
    result = data("test", "-a", agent, status=1)
    assert (result["runs"], result["cases"][0]["outcome"]) == (0, "error")
    assert cause in result["error"]["message"].replace("\\", "/")


def test_wrong_flags_and_a_missing_agent_are_explained(monkeypatch, tmp_path):
    write(STORE, skill("one", DEPLOY, "ship it"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no codex on PATH" in cli("test", "-a", "codex", status=1).err
    assert "Give one of claude-code" in cli("test", "-a", "cursor", status=1).err
    cli("test", "-a", "codex", "--from", "main", status=2)
    cli("test", "-a", "codex", "--runs", 0, status=2)
    assert codes(data("test", "--runs", 5)) == ["unused-flag"]


def test_ctrl_c_ends_every_agent(runs):
    write(STORE, skill("one", DEPLOY, "hang", "hang too"))
    process = subprocess.Popen([*PROGRAM, "test", "-a", "claude"], stderr=subprocess.PIPE)
    deadline = time.monotonic() + 60
    while len(runs()) < 4 and time.monotonic() < deadline:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and b"Traceback" not in process.stderr.read()
    assert len(runs()) == 4 and not any(map(is_running, runs()))
    assert not any(Path(each["folder"]).exists() for each in runs().values())


def test_a_case_without_its_request_or_its_verdict_is_named():
    whole = {"query": "ship it", "should_trigger": True}
    cases = [whole, whole | {"query": None}, {"query": "ship that"}, {"note": "No case."}]
    write(
        STORE,
        {"ship/SKILL.md": skill_md("ship"), "ship/evals/eval_queries.json": json.dumps(cases)},
    )
    result = data("test")
    assert [each["query"] for each in result["cases"]] == ["ship it"]
    assert "left out case 2, 3;" in result["warnings"][0]["message"]


def test_a_skills_own_link_is_not_its_rival(runs, home):
    write(home / ".skills", skill("one", DEPLOY, "1 of"))
    cli("link", "claude-code", "-g")
    assert outcomes("one", "-g", "-a", "claude", "--runs", 1) == {"1 of": ("pass", "one")}
