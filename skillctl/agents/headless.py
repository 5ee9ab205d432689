"""How to ask each real agent with the least rights, and how to read what it prints.

The request always goes to the standard input, where it can be neither a flag nor a command.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from skillctl.agents.settings import AgentSettings
from skillctl.store.agents import Agent


class Invocation(NamedTuple):
    arguments: list[str]
    # Files of the scratch project, as JSON.
    files: Mapping[str, object] = {}
    # None takes a variable away.
    variables: Mapping[str, str | None] = {}


class Driver:
    program: ClassVar[str]
    # For an agent that has no switch for all its MCP servers: the arguments that list them.
    lists_servers: ClassVar[list[str]] = []

    def __init__(self, agent: Agent, path: str) -> None:
        self.agent, self.path = agent, path

    def servers_in(self, listing: Any) -> list[str]:
        raise NotImplementedError

    def invocation(self, project: Path, servers: list[str]) -> Invocation:
        raise NotImplementedError

    def skills_in(self, event: Any) -> Iterator[str]:
        """Yield the skills that the model asks for in a line of the output."""
        raise NotImplementedError

    def failure_in(self, event: Any) -> str | None:
        raise NotImplementedError

    def is_answer(self, event: Any) -> bool:
        """Whether this line shows that the model finished. Silence is never "not triggered"."""
        return bool(event["type"] == "result")


class _ClaudeCode(Driver):
    program = "claude"

    def invocation(self, project: Path, servers: list[str]) -> Invocation:
        # The second is for the user's own skills, which are no stubs.
        settings = {"disableAllHooks": True, "disableSkillShellExecution": True}
        return Invocation(
            [
                *("--print", "--output-format", "stream-json", "--verbose"),
                *("--tools", "Skill", "--permission-mode", "dontAsk", "--strict-mcp-config"),
                *("--settings", str(project / ".claude/test.json"), "--no-session-persistence"),
            ],
            {".claude/test.json": settings},
            {"CLAUDECODE": None},
        )

    def skills_in(self, event: Any) -> Iterator[str]:
        if event["type"] == "assistant":
            for part in event["message"]["content"]:
                if part["type"] == "tool_use" and part["name"] == "Skill":
                    yield part["input"]["skill"].lstrip("/")

    def failure_in(self, event: Any) -> str | None:
        if event["type"] == "result" and event["is_error"]:
            return str(event.get("result") or event["subtype"])
        return None


class _Codex(Driver):
    program = "codex"
    lists_servers: ClassVar = ["mcp", "list", "--json", "-c", "features.plugins=false"]
    _FEATURES_OFF = ("hooks", "plugins", "apps", "multi_agent", "view_image", "image_generation")
    # It has no tool for skills: the model prints the file.
    _SKILL_FILE = re.compile(r"""([^\s"'/\\]+)[/\\]+SKILL\.md""")

    def servers_in(self, listing: Any) -> list[str]:
        return [each["name"] for each in listing]

    def invocation(self, project: Path, servers: list[str]) -> Invocation:
        # Its `read-only` sandbox would show every file of the user's. In this one, it needs its
        # own program, which npm keeps in a package beside the one with the script.
        program = Path(os.path.realpath(self.path))
        own = program.parents[2] if program.suffix == ".js" else program
        readable = (f'{json.dumps(each)}="read"' for each in (":minimal", str(project), str(own)))
        servers_off = (f"{json.dumps(name)}={{enabled=false}}" for name in servers)
        settings = [
            'default_permissions="skillctl"',
            f"permissions.skillctl.filesystem={{{','.join(readable)}}}",
            'approval_policy="never"',
            'shell_environment_policy.inherit="core"',
            f"mcp_servers={{{','.join(servers_off)}}}",
            "notify=[]",
            'web_search="disabled"',
            *(f"features.{each}=false" for each in self._FEATURES_OFF),
        ]
        options = [word for each in settings for word in ("-c", each)]
        return Invocation(["exec", "--json", "--ephemeral", "--ignore-rules", *options, "-"])

    def skills_in(self, event: Any) -> Iterator[str]:
        if event["type"].startswith("item.") and event["item"]["type"] == "command_execution":
            yield from self._SKILL_FILE.findall(event["item"]["command"])

    def failure_in(self, event: Any) -> str | None:
        return str(event["error"]["message"]) if event["type"] == "turn.failed" else None

    def is_answer(self, event: Any) -> bool:
        return bool(event["type"] == "turn.completed")


class _GeminiCli(Driver):
    program = "gemini"

    def invocation(self, project: Path, servers: list[str]) -> Invocation:
        settings = {"hooksConfig": {"enabled": False}, "tools": {"core": ["activate_skill"]}}
        return Invocation(
            [
                *("--output-format", "stream-json", "--approval-mode", "default"),
                *("--allowed-tools", "activate_skill", "--extensions", "none"),
                *("--allowed-mcp-server-names", "skillctl-allows-none"),
            ],
            {".gemini/settings.json": settings},
            # It reads neither skills nor settings in a folder that it does not trust.
            {self.agent.settings.trust_variable: "true"},
        )

    def skills_in(self, event: Any) -> Iterator[str]:
        if event["type"] == "tool_use" and event["tool_name"] == "activate_skill":
            yield event["parameters"]["name"]

    def failure_in(self, event: Any) -> str | None:
        if event["type"] == "result" and event["status"] != "success":
            return str(event.get("error", {}).get("message") or event["status"])
        return None


class _Copilot(Driver):
    program = "copilot"
    lists_servers: ClassVar = ["mcp", "list", "--json"]

    def servers_in(self, listing: Any) -> list[str]:
        return list(listing["mcpServers"])

    def invocation(self, project: Path, servers: list[str]) -> Invocation:
        return Invocation(
            [
                *("--output-format", "json", "--available-tools", "skill", "--no-remote-export"),
                # Only then does it read the scratch project's settings. That approves no tool.
                "--trust-folder",
                "--disable-builtin-mcps",
                *(f"--disable-mcp-server={name}" for name in servers),
            ],
            {".github/copilot/settings.json": {"disableAllHooks": True}},
            {"COPILOT_ALLOW_ALL": None},
        )

    def skills_in(self, event: Any) -> Iterator[str]:
        if event["type"] == "tool.execution_start" and event["data"]["toolName"] == "skill":
            yield event["data"]["arguments"]["skill"]

    def failure_in(self, event: Any) -> str | None:
        return str(event["data"]["message"]) if event["type"] == "session.error" else None


class _OpenCode(Driver):
    program = "opencode"
    lists_servers: ClassVar = ["debug", "config", "--pure"]
    _MODEL_KEYS = ("provider", "model", "enabled_providers", "disabled_providers")

    def servers_in(self, listing: Any) -> list[str]:
        return list(listing.get("mcp", {}))

    def invocation(self, project: Path, servers: list[str]) -> Invocation:
        tester = {"mode": "primary", "permission": {"*": "deny", "skill": "allow"}}
        settings = {
            "agent": {"skillctl": tester},
            "mcp": {name: {"enabled": False} for name in servers},
            "share": "disabled",
        }
        files: dict[str, object] = {"opencode.json": settings}
        # Even with --pure it imports the user's plugins, so it gets a folder of settings without.
        for file, document in AgentSettings(self.agent, None).documents.items():
            kept = {key: document[key] for key in self._MODEL_KEYS if key in document}
            # The file that OPENCODE_CONFIG names is read where it is.
            files.setdefault(f".config/opencode/{file.name}", kept)
        return Invocation(
            # With no title, it would pay a model to make one up.
            ["run", "--format", "json", "--pure", "--agent", "skillctl", "--title", "test"],
            files,
            {
                "XDG_CONFIG_HOME": str(project / ".config"),
                "OPENCODE_CONFIG_DIR": None,
                "OPENCODE_DISABLE_PROJECT_CONFIG": None,
            },
        )

    def skills_in(self, event: Any) -> Iterator[str]:
        if event["type"] == "tool_use" and event["part"]["tool"] == "skill":
            yield event["part"]["state"]["input"]["name"]

    def failure_in(self, event: Any) -> str | None:
        if event["type"] == "error":
            return str(event["error"].get("data", {}).get("message") or event["error"]["name"])
        return None

    def is_answer(self, event: Any) -> bool:
        return bool(event["type"] == "step_finish" and event["part"]["reason"] != "tool-calls")


DRIVERS: dict[str, type[Driver]] = {
    "claude-code": _ClaudeCode,
    "codex": _Codex,
    "gemini-cli": _GeminiCli,
    "github-copilot": _Copilot,
    "opencode": _OpenCode,
}
