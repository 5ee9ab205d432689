"""`usage`, on small records in the shapes that the real agents write."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import zstandard
from support import (
    cli,
    codes,
    data,
    git,
    names,
    on_terminal,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    write,
)

from skillctl import SkillsManagementManager

PRIVATE = "a private remark"


def at(day):
    return f"2024-03-{day:02}T12:00:00.000Z"


def save(path, *rows):
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    return write(path.parent, {path.name: "".join(f"{line}\n" for line in lines)}) / path.name


def uses(*options):
    return {s["name"]: s["agents"] for s in data("usage", *options)["skills"] if s["uses"]}


def age(store=".skills"):
    for folder in Path(store).iterdir():
        os.utime(folder, (1e9, 1e9))


@pytest.fixture(autouse=True)
def three(tmp_path):
    source = write(tmp_path / "source", skills("alpha", "beta", "gamma"))
    cli("install", source, "-a", "claude-code", "-a", "codex")
    return source


def claude(*rows, file="s.jsonl", cwd=None, root="~/.claude"):
    first = said(PRIVATE, 1) | {"cwd": str(cwd or Path.cwd())}
    return save(Path(root).expanduser() / "projects/p" / file, first, *rows)


def said(content, day, **more):
    row = {"type": "user", "message": {"content": content}, "uuid": f"u{day}"}
    return row | {"timestamp": at(day)} | more


def call(name, day=2):
    part = {"type": "tool_use", "id": f"c{day}", "name": "Skill", "input": {"skill": name}}
    return said([part], day, type="assistant")


def listing(content, day, **more):
    attachment = {"type": "skill_listing", "content": content, "isInitial": True} | more
    return {"type": "attachment", "attachment": attachment, "timestamp": at(day)}


def codex(*items, file="rollout-1.jsonl", day=2):
    first = {"timestamp": at(1), "type": "session_meta", "payload": {"cwd": os.getcwd()}}
    rows = ({"timestamp": at(day), "type": "response_item", "payload": each} for each in items)
    return save(Path.home() / ".codex/sessions/2024/03/01" / file, first, *rows)


def in_turn(turn):
    return {"internal_chat_message_metadata_passthrough": {"turn_id": turn}}


def runs(command, turn="t1"):
    item = {"type": "function_call", "name": "exec_command", "call_id": command}
    return item | {"arguments": json.dumps({"cmd": command})} | in_turn(turn)


def message(text, role="user", turn="t1"):
    return {"type": "message", "role": role, "content": [{"text": text}]} | in_turn(turn)


def opencode(*parts):
    path = Path.home() / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """PRAGMA journal_mode = wal; CREATE TABLE session (id, directory, time_created);
            CREATE TABLE message (id, time_created);
            CREATE TABLE part (session_id, message_id, data)"""
        )
        # The second is a fork of the first.
        for each in "12":
            database.execute("INSERT INTO session VALUES (?, ?, 1.7e12)", (each, os.getcwd()))
            database.execute("INSERT INTO message VALUES (?, 1.71e12)", (each,))
            database.executemany(
                "INSERT INTO part VALUES (?, ?, ?)", [(each, each, p) for p in parts]
            )
    return path


def tool(name, status):
    state = {"status": status, "input": {"name": name}, "time": {"start": 1.71e12}}
    return json.dumps({"type": "tool", "tool": "skill", "state": state})


def test_claude_code_counts_calls_and_typed_uses_once_and_no_failure():
    rows = [
        {"type": "call-started", "timestamp": at(2), "name": "Skill", "input": {"skill": "alpha"}},
        call("alpha"),
        said("<command-message>beta</command-message>\n<command-name>/beta</command-name>", 3),
        call("gamma", 4),
        said([{"type": "tool_result", "tool_use_id": "c4", "is_error": True}], 4),
        said("What is <command-name>/gamma</command-name>?", 5),
        call("plugin:gamma", 6),
    ]
    claude(*rows)
    claude(*rows, file="fork.jsonl")
    claude(call("alpha", 7), file="s/subagents/agent-1.jsonl", cwd=Path.cwd() / "sub")
    claude(call("gamma", 8), file="other.jsonl", cwd=f"{Path.cwd()}-other")
    result = data("usage")
    assert result["skills"][0] == {
        "name": "alpha",
        "uses": 2,
        "last_used": "2024-03-07T12:00:00+00:00",
        "agents": {"claude-code": 2},
        "tokens": data("list", "--tokens")["skills"][0]["tokens"],
    }
    assert [(each["uses"], bool(each["last_used"])) for each in result["skills"][1:]] == [
        (1, True),
        (0, False),
    ]
    assert result["records"] == [{"agent": "claude-code", "since": "2024-03-01T12:00:00+00:00"}]


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("cat .agents/skills/alpha/SKILL.md", ["alpha"]),
        ("ls && sed -n '1,200p' '/my project/.agents/skills/alpha/SKILL.md'", ["alpha"]),
        ('cat ".skills/alpha/SKILL.md" .skills/beta/SKILL.md | head', ["alpha", "beta"]),
        ("cd .skills/alpha && cat SKILL.md", ["alpha"]),
        ("cd .agents; cd 'skills' && head -n 50 beta/SKILL.md", ["beta"]),
        ("cd ~/.agents/skills/alpha && cat ./SKILL.md", []),
        ("cd .skills/alpha && cat NOT-SKILL.md", []),
        ("sed -i s/a/b/ .skills/alpha/SKILL.md", []),
        ("cat notes > .skills/alpha/SKILL.md", []),
        ("git add .skills/alpha/SKILL.md", []),
        ("cat ~/.codex/skills/.system/alpha/SKILL.md", []),
    ],
)
def test_codex_uses_a_skill_by_printing_it(command, read):
    codex(runs(command))
    assert list(uses()) == read


def test_codex_counts_a_skill_once_in_a_turn_and_not_again_in_a_subagent():
    typed = message("<skill>\n<name>alpha</name>\n<path>/p/.skills/alpha/SKILL.md</path>\n</skill>")
    failing = runs("cat .skills/gamma/SKILL.md")
    failed = {"type": "function_call_output", "call_id": failing["call_id"]}
    failed["output"] = "Process exited with code 1"
    again = runs("head .skills/alpha/SKILL.md", "t2")
    codex(typed, runs("cat .skills/alpha/SKILL.md"), again, failing, failed)
    codex(typed, file="rollout-2.jsonl", day=9)
    assert uses() == {"alpha": {"codex": 2}}
    assert data("usage")["skills"][0]["last_used"].startswith("2024-03-02")


def test_gemini_counts_only_calls_that_succeeded(home):
    def row(name, status):
        called = {"id": name, "name": "activate_skill", "args": {"name": name}, "status": status}
        return {"type": "gemini", "timestamp": at(2), "toolCalls": [called]}

    folder = write(home / ".gemini/tmp/project", {".project_root": os.getcwd()})
    rows = [row("alpha", "scheduled"), *[row("alpha", "success")] * 2, row("gamma", "error")]
    save(folder / "chats/session-1.jsonl", {"sessionId": "1", "startTime": at(1)}, *rows)
    save(folder / "chats/1/subagent.jsonl", row("beta", "success"))
    assert uses() == {"alpha": {"gemini-cli": 1}, "beta": {"gemini-cli": 1}}


def test_copilot_counts_a_second_use_and_knows_a_skill_by_its_header(home):
    write(".skills", {"odd/SKILL.md": skill_md("Odd-Name")})
    start = {"type": "session.start", "timestamp": at(1), "data": {"context": {"cwd": os.getcwd()}}}
    kinds = ("skill.invoked", "skill.context_delivered_ref", "skill.invoked_ref")
    rows = ({"type": k, "id": k, "timestamp": at(2), "data": {"name": "Odd-Name"}} for k in kinds)
    save(home / ".copilot/session-state/1/events.jsonl", start, *rows)
    assert uses() == {"odd": {"github-copilot": 2}}


def test_opencode_is_read_without_a_trace():
    text = "Steps.\n\nBase directory for this skill: /p/beta\nRelative paths"
    typed = json.dumps({"type": "text", "text": text})
    path = opencode('{"tool": "skill', tool("alpha", "completed"), tool("gamma", "error"), typed)
    before = snapshot(path.parent)
    assert uses() == {"alpha": {"opencode": 1}, "beta": {"opencode": 1}}
    assert snapshot(path.parent) == before


def test_a_locked_or_unknown_file_gets_one_warning(home):
    claude(call("alpha"))
    write(home, {".codex/sessions/2024/rollout-1.jsonl.zst": b"\x28\xb5\x2f\xfd\n" * 9})
    with closing(sqlite3.connect(opencode(), isolation_level=None)) as database:
        database.executescript("PRAGMA locking_mode = exclusive; BEGIN; DELETE FROM session")
        result = data("usage")
    assert codes(result) == ["unreadable-record"] * 2
    assert "locked" in result["warnings"][1]["message"]
    assert result["skills"][0]["uses"] == 1


def test_damaged_lines_are_skipped_and_the_rest_counts():
    wrong = [call(7), call("beta") | {"timestamp": None}, '["skill_listing"]', call("\0", 5)]
    long = said("x" * 5_000_000, 2)
    path = claude(json.dumps(call("beta"))[:-9], *wrong, long, call("alpha", 3))
    path.write_bytes(b"\xff\xfe\0\n" + path.read_bytes() + json.dumps(call("gamma")).encode()[:-1])
    assert uses() == {"alpha": {"claude-code": 1}}
    assert codes(data("usage")) == []


def test_a_use_belongs_to_the_store_that_the_skill_came_from(home, three):
    def loaded(folder, day):
        text = f"Base directory for this skill: {folder}\n\nSteps."
        return said([{"type": "text", "text": text}], day, sourceToolUseID=f"c{day}")

    cli("install", three, "-g")
    claude(call("alpha"), loaded(home / ".claude/skills/alpha", 2))
    claude(call("beta", 3), loaded(Path.cwd() / ".claude/skills/beta", 3), file="2.jsonl")
    claude(call("gamma", 4), file="3.jsonl", cwd=home / "elsewhere")
    assert list(uses()) == ["beta"]
    assert list(uses("-g")) == ["alpha", "gamma"]


def test_a_moved_home_is_followed(tmp_path, monkeypatch):
    claude(call("alpha"))
    claude(call("beta"), root=tmp_path / "moved")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    assert list(uses()) == ["beta"]


def test_names_agents_and_the_period_narrow_it():
    claude(call("alpha", 2), call("beta", 9))
    codex(runs("cat .skills/gamma/SKILL.md"))
    assert list(uses("--since", "2024-03-05")) == ["beta"]
    assert uses("--since", "30d") == {}
    assert list(uses("--agent", "codex")) == ["gamma"]
    assert names("usage", "*a", "!beta") == ["alpha", "gamma"]
    result = SkillsManagementManager().usage("beta", since=datetime(2024, 3, 5), agents="claude")
    assert [(each.name, each.uses) for each in result.skills] == [("beta", 1)]
    assert "30d" in refusal("usage", "--since", "soon", status=2)["hint"]
    assert refusal("usage", "--agent", "nobody")["code"] == "unknown-agent"


def test_unused_ends_with_the_command_and_spares_new_skills():
    claude(call("alpha"))
    assert names("usage", "--unused") == []
    age()
    write(".skills", {"fresh/SKILL.md": skill_md("fresh")})
    out = cli("usage", "--unused").out
    assert out.splitlines()[-1] == "skillctl disable beta gamma"
    assert "within the period: fresh" in out
    cli("disable", "beta")
    assert names("usage", "--unused") == ["gamma"]


@pytest.mark.parametrize("flags", [[], ["--unused"]])
def test_without_records_nothing_is_called_unused(flags):
    age()
    cli("link", "cursor")
    said = cli("usage", *flags)
    assert "no records" in said.out
    assert "cannot read the records of Cursor" in said.out
    assert "unused" not in (said.out + said.err).lower()
    assert data("usage", *flags)["records"] == []
    assert names("usage", "--unused") == []


def test_it_says_what_the_last_list_lacked():
    claude(listing("- gamma: Does a thing.", 2), file="older.jsonl")
    claude(listing("- beta", 3), listing("- alpha: Does a thing.", 4, isInitial=False))
    shown = (
        "- alpha: (file: a/SKILL.md)\n- beta: Does it. (file: b/SKILL.md)\n- gamma: So. (file: c)"
    )
    codex(message(f"<skills_instructions>\n{shown}\n</skills_instructions>", "developer"))
    lines = [line for line in cli("usage").out.splitlines() if "missing" in line]
    assert [(line.split()[4], line.partition("missing ")[2]) for line in lines] == [
        ("Claude", "gamma."),
        ("Claude", "the description of beta."),
        ("Codex", "the description of alpha."),
    ]


def test_an_agent_that_lists_only_names_sends_nobody_to_the_doctor():
    shown = "\n".join(f"- {name}: (file: {name}/SKILL.md)" for name in ("alpha", "beta", "gamma"))
    codex(message(f"<skills_instructions>\n{shown}\n</skills_instructions>", "developer"))
    said = cli("usage")
    assert "Codex showed its model the names, but no description" in said.out
    assert "missing" not in said.out
    assert "doctor" not in said.err


def test_nothing_of_a_conversation_is_printed_or_kept(home):
    path = claude(call(PRIVATE), call("alpha", 3), f'{{"skill": "{PRIVATE}')
    before = path.read_bytes()
    for flags in ([], ["--json"], ["-v"]):
        said = cli("usage", *flags)
        assert PRIVATE not in said.out + said.err
    files = (each for each in home.parent.rglob("*") if each.is_file())
    assert [each for each in files if PRIVATE.encode() in each.read_bytes()] == [path]
    assert path.read_bytes() == before


def loaded_from(folder, day):
    text = f"Base directory for this skill: {folder}\n\nSteps."
    return said([{"type": "text", "text": text}], day, sourceToolUseID=f"c{day}")


def plugin(home, name, *held):
    """Give Claude Code a plugin, in its per-user skills folder."""
    files = {f"skills/{each}/SKILL.md": skill_md(each) for each in held}
    files[".claude-plugin/plugin.json"] = json.dumps({"name": name})
    folder = write(home / ".claude/skills" / name, files)
    os.utime(folder, (1e9, 1e9))
    return folder


def test_a_plugins_skill_and_a_built_in_one_are_counted_apart_from_the_stores(home):
    other = plugin(home, "other", "alpha", "delta")
    plugin(home, "idle", "epsilon")
    gone = home / ".claude/plugins/cache/mk/gone/1.0.0/skills/beta"
    claude(
        *(call("other:alpha"), loaded_from(other / "skills/alpha", 2)),
        *(call("delta", 3), loaded_from(other / "skills/delta", 3)),
        *(call("beta", 4), loaded_from(gone, 4)),
        call("simplify", 5),
    )
    result = data("usage")
    assert uses() == {}
    assert [(e["name"], e["plugin"], e.get("builtin")) for e in result["others"] if e["uses"]] == [
        ("other:alpha", "other", None),
        ("other:delta", "other", None),
        ("simplify", None, True),
    ]
    assert [each["name"] for each in data("usage", "--unused")["others"]] == ["idle:epsilon"]
    out = cli("usage").out
    assert "other:delta" in out
    assert "idle (" in out


def test_copilot_says_which_plugin_a_skill_is_from(home):
    start = {"type": "session.start", "timestamp": at(1), "data": {"context": {"cwd": os.getcwd()}}}
    used = {"name": "alpha", "path": "/src/skills/alpha/SKILL.md", "pluginName": "kit"}
    row = {"type": "skill.invoked", "id": "1", "timestamp": at(2), "data": used}
    save(home / ".copilot/session-state/1/events.jsonl", start, row)
    assert uses() == {}


def test_codex_prefixes_the_skills_of_a_project_that_is_a_plugin():
    write(".", {".claude-plugin/plugin.json": '{"name": "myplug"}'})
    shown = "\n".join(f"- myplug:{name}: (file: x)" for name in ("alpha", "beta", "gamma"))
    path = Path.cwd() / ".skills/beta/SKILL.md"
    codex(
        message(f"<skills_instructions>\n{shown}\n</skills_instructions>", "developer"),
        message(f"<skill>\n<name>myplug:beta</name>\n<path>{path}</path>\n</skill>"),
    )
    assert uses() == {"beta": {"codex": 1}}
    assert "missing" not in cli("usage").out


def test_a_use_in_another_worktree_counts(tmp_path):
    git(Path.cwd(), "init")
    git(Path.cwd(), "commit", "--allow-empty", "-m", "Start")
    git(Path.cwd(), "worktree", "add", "../sibling")
    sibling = tmp_path / "sibling"
    claude(call("alpha"), loaded_from(sibling / ".claude/skills/alpha", 2), cwd=sibling)
    assert list(uses()) == ["alpha"]


def test_a_typed_skill_that_runs_in_a_fork_counts():
    rows = (said(text, day) for day, text in enumerate(["/alpha now", "/beta/notes is a path"], 2))
    claude(*(json.dumps(each, separators=(",", ":")) for each in rows))
    assert list(uses()) == ["alpha"]


def test_a_compressed_record_is_read():
    path = codex(runs("cat .skills/alpha/SKILL.md"))
    frames = map(zstandard.compress, path.read_bytes().splitlines(keepends=True))
    path.with_suffix(".jsonl.zst").write_bytes(b"".join(frames))
    path.unlink()
    assert list(uses()) == ["alpha"]


def test_what_a_used_skill_requires_is_not_called_unused():
    for name, needed in (("top", "middle"), ("middle", "gamma")):
        header = f"---\nname: {name}\ndescription: Does a thing.\nrequires: [{needed}]\n---\n"
        write(".skills", {f"{name}/SKILL.md": header})
    age()
    claude(call("top"))
    assert names("usage", "--unused") == ["alpha", "beta"]


def test_a_call_that_fails_long_after_it_began_is_no_use():
    failure = said([{"type": "tool_result", "tool_use_id": "c2", "is_error": True}], 2)
    claude(call("alpha"), *[said("x" * 300_000, 2)] * 4, failure)
    assert uses() == {}


@posix_only
def test_a_path_that_the_system_cannot_spell_is_skipped():
    claude(call("alpha"), loaded_from("/p/\ud800/alpha", 2), call("\ud800", 3), call("beta", 4))
    claude(call("gamma"), file="2.jsonl", cwd="/p/\ud800")
    assert list(uses()) == ["beta"]


def test_records_of_minutes_are_too_young_to_call_a_skill_unused(home):
    age()
    began = datetime.now(UTC) - timedelta(minutes=5)
    row = said("hello", 1) | {"timestamp": began.isoformat(), "cwd": os.getcwd()}
    save(home / ".claude/projects/p/s.jsonl", row)
    assert names("usage", "--unused") == names("usage", "--unused", "--since", "30d") == []
    assert "too early" in cli("usage", "--unused").out
    later = (began + timedelta(minutes=1)).isoformat()
    assert names("usage", "--unused", "--since", later) == ["alpha", "beta", "gamma"]


@posix_only
@pytest.mark.parametrize("command", [["usage"], ["list", "--tokens"]])
def test_a_terminal_gets_the_costliest_first(command):
    write(".skills", {"zeta/SKILL.md": skill_md("zeta", "word " * 50 + "end")})
    claude(call("alpha"))
    shown, piped = on_terminal(*command)[1], cli(*command).out
    assert shown.index("zeta") < shown.index("alpha")
    assert piped.index("alpha") < piped.index("zeta")
