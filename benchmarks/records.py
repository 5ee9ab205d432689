"""`usage` over 1 GB of made-up records of each agent, beside `grep -c`."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import corpus
from measure import Contender, print_race, race

_SIZE = 10**9
_ROWS = 500
_TIME = "2026-01-01T12:00:00.000Z"


def _claude(project, number, name):
    call = {"type": "tool_use", "id": f"c{number}", "name": "Skill", "input": {"skill": name}}
    use = {"type": "assistant", "message": {"content": [call]}}
    return f".claude/projects/p/{number}.jsonl", use


def _codex(project, number, name):
    arguments = json.dumps({"cmd": f"cat {project}/.skills/{name}/SKILL.md"})
    call = {"type": "function_call", "call_id": f"c{number}", "arguments": arguments}
    return f".codex/sessions/2026/01/01/rollout-{number}.jsonl", {"payload": call}


def _gemini(project, number, name):
    call = {"id": number, "name": "activate_skill", "args": {"name": name}, "status": "success"}
    return f".gemini/tmp/p/chats/session-{number}.jsonl", {"toolCalls": [call]}


def _copilot(project, number, name):
    use = {"type": "skill.invoked", "id": number, "data": {"name": name}}
    return f".copilot/session-state/{number}/events.jsonl", use


def _write_logs(home, project, name, shape, texts):
    common = {"type": "user", "timestamp": _TIME, "cwd": str(project)}
    half = "".join(json.dumps(common | {"content": text}) + "\n" for text in texts[: _ROWS // 2])
    sessions = _SIZE // (2 * len(half))
    for number in range(sessions):
        path, use = shape(project, number, name)
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(f"{half}{json.dumps(common | use)}\n{half}")
    return sessions


def _write_database(home, project, name, texts):
    (folder := home / ".local/share/opencode").mkdir(parents=True)
    parts = [json.dumps({"type": "text", "text": text}) for text in texts]
    with closing(sqlite3.connect(folder / "opencode.db")) as database, database:
        database.executescript(
            """CREATE TABLE session (id, directory, time_created);
            CREATE TABLE part (session_id, message_id, data);
            CREATE INDEX by_session ON part (session_id)"""
        )
        sessions = _SIZE // sum(map(len, parts))
        for number in range(sessions):
            state = {"status": "completed", "input": {"name": name}, "time": {"start": number}}
            rows = [
                (number, each) for each in (*parts, json.dumps({"tool": "skill", "state": state}))
            ]
            database.execute("INSERT INTO session VALUES (?, ?, 0)", (number, str(project)))
            database.executemany("INSERT INTO part VALUES (?, '', ?)", rows)
    return sessions


def beside_grep(bench, skillctl):
    """Each session has about 1 MB and one use, and all are in the project, so none is skipped."""
    project, name = bench.projects[bench.small], bench.names(bench.small)[0]
    words = corpus.Writer().words
    texts = [" ".join(words[row : row + 20 + row % 10 * 50]) for row in range(_ROWS)]
    shapes = {"Claude Code": _claude, "Codex": _codex, "Gemini CLI": _gemini, "Copilot": _copilot}
    for agent in (*shapes, "OpenCode"):
        home = Path(tempfile.mkdtemp(dir=bench.scratch))
        if agent in shapes:
            uses = _write_logs(home, project, name, shapes[agent], texts)
        else:
            uses = _write_database(home, project, name, texts)
        ours = Contender(
            "skillctl",
            [skillctl, "usage", "--json"],
            lambda _: project,
            lambda _, said, uses=uses: f'"uses": {uses},' in said,
        )
        grep = Contender(
            "grep -c",
            ["grep", "-rc", "skill", str(home)],
            lambda _: project,
            lambda _, said: bool(said),
        )
        race([ours, grep], bench.runs, bench.scratch, bench.environment | {"HOME": str(home)})
        print_race(f"usage, 1 GB of {agent}'s records", [ours, grep], 5, bench, most_mb=100)
        shutil.rmtree(home)
