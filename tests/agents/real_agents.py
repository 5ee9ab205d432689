"""Run a real coding agent against a scripted model, with no network and a throw-away home.

    python tests/agents/real_agents.py HOME AGENT PROMPT
    python tests/agents/real_agents.py HOME -- COMMAND...

From Python, call `ask` or `run`. It needs Linux, `unshare -n`, `ip`, node and ripgrep. The agents
are those that `make agents` installed, or those in the npm folder that REAL_AGENTS names. Of the
caller's variables, only PATH reaches them.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from scripted_model import ScriptedModel

INSTALLATION = Path(os.environ.get("REAL_AGENTS") or Path(__file__).parents[2] / ".real-agents")
PACKAGES = {
    "claude-code": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini-cli": "@google/gemini-cli",
    "github-copilot": "@github/copilot",
    "opencode": "opencode-ai",
}
COMMANDS = {
    "claude-code": ["claude", "--output-format", "stream-json", "--verbose", "-p"],
    "codex": ["codex", "exec", "--json", "--skip-git-repo-check"],
    "gemini-cli": ["gemini", "-o", "stream-json", "--allowed-tools", "activate_skill", "-p"],
    "github-copilot": ["copilot", "--output-format", "json", "-p"],
    "opencode": ["opencode", "run", "--format", "json"],
}
# With --ignore-scripts, npm leaves three of the programs in their platform's package.
PROGRAMS = (
    "node_modules/@anthropic-ai/claude-code-linux-*",
    "node_modules/@github/copilot-linux-*",
    "node_modules/opencode-linux-*/bin",
    "node_modules/.bin",
    "env/bin",
)
# Each run has a network of its own, so the port is always free.
PORT = 8765
URL = f"http://127.0.0.1:{PORT}"
VARIABLES = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": "scripted",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "GEMINI_API_KEY": "scripted",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "COPILOT_OFFLINE": "true",
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
    "COPILOT_MODEL": "scripted",
    "COPILOT_AUTO_UPDATE": "false",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "LANG": "C.UTF-8",
}
CODEX_SETTINGS = f"""model = "scripted"
model_provider = "m"
check_for_update_on_startup = false
[analytics]
enabled = false
[model_providers.m]
name = "m"
base_url = "{URL}/v1"
wire_api = "responses"
"""
GEMINI_SETTINGS = {
    "model": {"name": "gemini-2.5-flash"},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
}
OPENCODE_SETTINGS = {
    "model": "m/scripted",
    "provider": {
        "m": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1"},
            "models": {"scripted": {}},
        }
    },
}
# Written into a home that lacks them.
SETTINGS = {
    ".codex/config.toml": CODEX_SETTINGS,
    ".gemini/settings.json": json.dumps(GEMINI_SETTINGS),
    ".config/opencode/opencode.json": json.dumps(OPENCODE_SETTINGS),
}


class Run(NamedTuple):
    status: int
    out: str
    err: str
    # What the model was sent: each request's `path` and `body`.
    requests: list[dict]


def version(agent):
    package = INSTALLATION / "node_modules" / PACKAGES[agent] / "package.json"
    return json.loads(package.read_text(encoding="utf-8"))["version"]


def ask(agent, prompt, home, cwd=".", variables=None):
    """Give an agent one prompt. With `[use NAME]` in it, the model takes up that skill."""
    return run([*COMMANDS[agent], prompt], home, cwd, variables)


def run(command, home, cwd=".", variables=None):
    """Run any command. The agents that it starts find the scripted model."""
    home = Path(home).resolve()
    # Or an agent of the same name on PATH would run in their place.
    if not (INSTALLATION / "node_modules").is_dir():
        raise FileNotFoundError(f"no agents in {INSTALLATION}: run `make agents`")
    for name, text in SETTINGS.items():
        if not (home / name).exists():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text, encoding="utf-8")
    programs = [str(p) for each in PROGRAMS for p in sorted(INSTALLATION.resolve().glob(each))]
    path = os.pathsep.join([*programs, os.environ["PATH"], "/usr/sbin", "/sbin"])
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as log:
        done = subprocess.run(
            ["unshare", "-n", sys.executable, __file__, "--inside", log.name, *map(str, command)],
            cwd=cwd,
            env=VARIABLES | {"HOME": str(home), "PATH": path} | (variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        return Run(done.returncode, done.stdout, done.stderr, list(map(json.loads, log)))


def _inside(log, *command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    threading.Thread(target=ScriptedModel(PORT, log).serve_forever, daemon=True).start()
    return subprocess.run(command, timeout=300).returncode


def main(arguments):
    if arguments[:1] == ["--inside"]:
        return _inside(*arguments[1:])
    if len(arguments) < 3 or arguments[1] not in (*COMMANDS, "--"):
        return __doc__
    home, agent, *rest = arguments
    if Path(home).resolve() == Path.home().resolve():
        return "give a throw-away home, not this shell's own"
    done = run([*COMMANDS.get(agent, []), *rest], home)
    sys.stdout.write(done.out)
    sys.stderr.write(done.err)
    return done.status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
