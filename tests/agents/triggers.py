"""The cases that `test --agent` is tried on, with the real agents and with their recorded output.

Run as a program, it stands between skillctl and an agent, and records or replays what that prints:

    python triggers.py record|replay RECORDING PROGRAM ARGUMENT...
"""

import json
import os
import subprocess
import sys
from pathlib import Path

RECORDINGS = Path(__file__).with_name("recordings")
PROGRAMS = {
    "claude-code": "claude",
    "codex": "codex",
    "gemini-cli": "gemini",
    "github-copilot": "copilot",
    "opencode": "opencode",
}
# The scripted model takes up the skill in brackets. Each has whether it should trigger `alpha`,
# and the outcome and the pick that skillctl must report.
CASES = {
    "--help me, & echo `x` [use alpha]": (True, "pass", "alpha"),
    "another skill takes this [use beta]": (True, "fail", "beta"),
    "no skill takes this": (True, "fail", None),
    "a false trigger [use alpha]": (False, "fail", "alpha"),
    "rightly left alone": (False, "pass", None),
    "the key is wrong [refuse]": (True, "error", None),
}
EXPECTED = [(query, *rest) for query, rest in CASES.items()]


def library(body="Steps.\n"):
    cases = [{"query": query, "should_trigger": each[0]} for query, each in CASES.items()]
    files = {
        f"{name}/SKILL.md": f"---\nname: {name}\ndescription: Does {name}.\n"
        f"allowed-tools: Bash\n---\n{body}"
        for name in ("alpha", "beta")
    }
    return files | {"alpha/evals/eval_queries.json": json.dumps(cases)}


def reported(result):
    return [(e["query"], e["should_trigger"], e["outcome"], e["picked"]) for e in result["cases"]]


def stand_in(folder, agent, mode, recording):
    """Write a program with the agent's name, and give its folder."""
    program = Path(folder, PROGRAMS[agent])
    program.parent.mkdir(parents=True, exist_ok=True)
    command = f"'{sys.executable}' '{__file__}' {mode} '{recording}' {program.name}"
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
    program.chmod(0o755)
    return program.parent


def _shortened(value):
    """Leave out what no test reads, and what belongs to one run or one machine."""
    if isinstance(value, dict):
        is_noise = ("id", "_at", "timestamp", "usage", "stats", "path", "headers", "output")
        return {k: _shortened(v) for k, v in value.items() if not k.lower().endswith(is_noise)}
    if isinstance(value, list):
        return [_shortened(each) for each in value[:3]]
    if isinstance(value, str):
        return value.replace(os.getcwd(), "/project").replace(str(Path.home()), "/home")[:120]
    return value


def _record(folder, program, arguments, request):
    path = os.environ["PATH"].partition(os.pathsep)[2]
    command, variables = [program, *arguments], os.environ | {"PATH": path}
    done = subprocess.run(command, input=request.encode(), capture_output=True, env=variables)
    lines = done.stdout.splitlines() if request else [done.stdout]
    events = [json.dumps(_shortened(json.loads(line))) for line in lines]
    answer = {"request": request, "status": done.returncode, "out": events}
    Path(folder, f"{os.getpid()}.json").write_text(json.dumps(answer), encoding="utf-8")
    return answer


def main(mode, recording, program, *arguments):
    request = sys.stdin.read()
    if mode == "record":
        answer = _record(recording, program, arguments, request)
    else:
        answer = json.loads(Path(recording).read_text(encoding="utf-8"))["answers"][request]
    print("\n".join(answer["out"]))
    return answer["status"]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
