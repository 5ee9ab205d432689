"""Runs of a real agent, each in a scratch project that holds stubs of the skills."""

import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from skillctl.agents.headless import DRIVERS, Driver, Invocation
from skillctl.agents.reading import read_on_disk
from skillctl.agents.settings import AgentSettings
from skillctl.agents.view import AgentPlace, AgentViews
from skillctl.base import processes, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.filetree.write import write_tree
from skillctl.base.hints import command
from skillctl.base.names import fold
from skillctl.engine.workspaces import TEST_PROJECTS, scratch_folder
from skillctl.formats.header import SKILL_MD
from skillctl.formats.yamltext import yaml_entry
from skillctl.operations.test.suite import Case, Suite
from skillctl.rules.agent_rules import OPENAI_YAML, refusing
from skillctl.store.agents import Agent
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store

_AT_ONCE = 4
_LOOK_EVERY = 0.05
_MOST_OUTPUT = 10_000_000
_INVOCATION_KEYS = ("when_to_use", "disable-model-invocation", "user-invocable", "paths")
_STUB_BODY = "This skill has no further instructions.\n"
# Without a repository of its own, an agent would take skills and settings from the folders above.
_EMPTY_REPOSITORY = {".git/HEAD": "ref: refs/heads/main\n", ".git/objects/x": "", ".git/refs/x": ""}
# Agents trim more than white space before they look at the first character.
_COMMAND = re.compile(r"[\s\x00-\x1f\u200b-\u200f\ufeff]*([/!$])")
# Any @ before a word, unless it is inside one, as in an address or in react@19.
_FILE_MENTION = re.compile(r"(?<![a-zA-Z0-9])@\S|@[^a-zA-Z0-9\s]")
_UNKNOWN_SHAPE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class AgentRunner:
    def __init__(self, agent: Agent, suite: Suite, timeout: float) -> None:
        if agent.id not in DRIVERS:
            hint = f"Give one of {', '.join(DRIVERS)}."
            raise SkillError("unknown-agent", f"skillctl cannot ask {agent.name}", hint)
        self.agent, self._timeout = agent, timeout
        self._cancelled = threading.Event()
        # Some agents call a skill by its folder, and some by its header.
        self._by_name = {fold(each.header.name): each.name for each in suite.skills}
        self._by_name |= {fold(each.name): each.name for each in suite.skills}
        # Why no run could say anything about a skill.
        self.obstacles: dict[str, SkillError] = {}
        self._stubs = dict(_EMPTY_REPOSITORY)
        self._originals = {each.name: os.path.realpath(each.folder) for each in suite.skills}
        for skill in suite.skills:
            self._add_stub(skill)
        self._find_rivals()

    def _add_stub(self, skill: StoredSkill) -> None:
        """Copy only what decides invocation. A body or another key could make an agent run code."""
        header, rules = skill.header, read_on_disk(skill.folder).rules
        for rule in rules:
            if refusing([self.agent.id], rule.refused_by):
                message = f"{self.agent.name} skips it: {rule.message}"
                hint = f"{command('validate', skill.folder)} says how to mend that."
                self.obstacles[skill.name] = SkillError("invalid-skill", message, hint)
                return
        fields = {"name": header.name or skill.name, "description": header.description}
        fields |= {key: header.fields[key] for key in _INVOCATION_KEYS if key in header.fields}
        keys = "".join(yaml_entry(key, value) for key, value in fields.items())
        folder = f"{self.agent.project_dir}/{skill.name}"
        self._stubs[f"{folder}/{SKILL_MD}"] = f"---\n{keys}---\n{_STUB_BODY}"
        if any(rule.fact == "explicit-only" for rule in rules):
            self._stubs[f"{folder}/{OPENAI_YAML}"] = "policy:\n  allow_implicit_invocation: false\n"

    def _find_rivals(self) -> None:
        """Find the stubs that the user's own skills or settings would keep from the model."""
        with scratch_folder(TEST_PROJECTS) as scratch:
            project = self._write_project(scratch, Invocation([]))
            settings = AgentSettings(self.agent, project)
            settings.trusts_project = True
            skills = AgentViews(Store(project)).skills(settings)
        for seen in skills:
            if seen.state == "refused" and seen.place.is_in_project:
                message = f"{self.agent.name} skips it: {seen.reason}"
                self.obstacles[seen.place.name] = SkillError("shadowed", message, "Turn it on.")
            elif seen.state == "shadowed" and seen.rival:
                self._add_rival(seen.place, seen.rival.place)
                if self.agent.same_name == "any" and not seen.place.is_built_in:
                    self._add_rival(seen.rival.place, seen.place)

    def _add_rival(self, loser: AgentPlace, winner: AgentPlace) -> None:
        # The user's own link to the skill is no other skill.
        if loser.is_in_project and os.path.realpath(winner.path) != self._originals.get(loser.name):
            where = winner.name if winner.is_in_project else report.short_path(winner.path)
            message = f"{self.agent.name} may take {where} in its place, which has the same name"
            hint = "Move that one away while you test."
            self.obstacles[loser.name] = SkillError("shadowed", message, hint)

    def why_not_sent(self, query: str) -> str | None:
        if starts := _COMMAND.match(query):
            return f"it starts with {starts[1]}, which an agent takes for a command"
        if _FILE_MENTION.search(query):
            return "it holds an @path, for which an agent would send that file"
        typed = map(fold, re.findall(r"\$([\w-]+)", query))
        if self.agent.id == "codex" and any(name in self._by_name for name in typed):
            return "it names a skill with $, which Codex loads without asking the model"
        return None

    def run_all(self, cases: list[Case], runs: int) -> list[list[str | None] | SkillError]:
        """Give, for each case, the skill that each run took up, or why one of them failed."""
        driver = self._driver()
        servers = self._servers(driver)
        errors: dict[int, SkillError] = {}

        def run(number: int) -> str | None:
            if number not in errors and not self._cancelled.is_set():
                try:
                    return self._run(driver, servers, cases[number])
                except SkillError as error:
                    errors.setdefault(number, error)
            return None

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                # Round by round, so that a case with an error seldom pays for its other runs.
                numbers = list(range(len(cases))) * runs
                futures = [pool.submit(report.heard_here(run), each) for each in numbers]
                while pending := wait(futures, 0.2).not_done:
                    done = len(futures) - len(pending)
                    report.progress(f"Asking {self.agent.name}", done, len(futures))
            finally:
                self._cancelled.set()
        picks = [each.result() for each in futures]
        return [errors.get(number) or picks[number :: len(cases)] for number in range(len(cases))]

    def _driver(self) -> Driver:
        kind = DRIVERS[self.agent.id]
        if (path := processes.find_program(kind.program)) is None:
            message = f"{self.agent.name} is not installed: there is no {kind.program} on PATH"
            raise SkillError("agent-failed", message, "Install it and log in, or name another.")
        return kind(self.agent, path)

    def _servers(self, driver: Driver) -> list[str]:
        """Ask for the user's MCP servers, so that each can be switched off."""
        if not driver.lists_servers:
            return []
        with scratch_folder(TEST_PROJECTS) as scratch:
            invocation = Invocation(driver.lists_servers)
            with self._started(driver, invocation, scratch, "") as process:
                listing = b"".join(self._lines(process, scratch))
            try:
                return driver.servers_in(json.loads(listing))
            except _UNKNOWN_SHAPE:
                raise self._failure(
                    f"it did not list its MCP servers: {_stderr_of(scratch)}"
                ) from None

    def _run(self, driver: Driver, servers: list[str], case: Case) -> str | None:
        """Give the skill under test as soon as it is taken up; else the first other one, if any."""
        other = failure = None
        is_answered = False
        with scratch_folder(TEST_PROJECTS) as scratch:
            invocation = driver.invocation(scratch / "project", servers)
            with self._started(driver, invocation, scratch, case.query) as process:
                for line in self._lines(process, scratch):
                    with suppress(*_UNKNOWN_SHAPE):
                        event: Any = json.loads(line)
                        for name in driver.skills_in(event):
                            name = self._by_name.get(fold(name), name)
                            if name == case.skill.name:
                                return name
                            other = other or name
                        failure = driver.failure_in(event) or failure
                        is_answered = is_answered or driver.is_answer(event)
            if failure or process.returncode or not is_answered:
                status = f"it ended with status {process.returncode} and no answer"
                raise self._failure(failure or _stderr_of(scratch) or status)
        return other

    def _write_project(self, scratch: Path, invocation: Invocation) -> Path:
        texts = self._stubs | {path: json.dumps(value) for path, value in invocation.files.items()}
        tree: Tree = {p: MemoryNode(text.encode(errors="replace")) for p, text in texts.items()}
        write_tree(tree, scratch / "project")
        return scratch / "project"

    @contextmanager
    def _started(
        self, driver: Driver, invocation: Invocation, scratch: Path, request: str
    ) -> Iterator["subprocess.Popen[bytes]"]:
        project = self._write_project(scratch, invocation)
        with open(scratch / "request", "xb") as file:
            file.write(request.encode())
        variables = {**os.environ, "PWD": str(project), **invocation.variables}
        with (
            open(scratch / "request", "rb") as stdin,
            open(scratch / "out", "xb") as stdout,
            open(scratch / "err", "xb") as stderr,
        ):
            process = subprocess.Popen(
                [driver.path, *invocation.arguments],
                cwd=project,
                env={name: value for name, value in variables.items() if value is not None},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            processes.end_all(process)

    def _lines(self, process: "subprocess.Popen[bytes]", scratch: Path) -> Iterator[bytes]:
        """Yield what an agent prints, as it comes. A file, unlike a pipe, never blocks a read."""
        deadline = time.monotonic() + self._timeout
        rest = b""
        is_over = False
        with open(scratch / "out", "rb") as output:
            while not is_over:
                if self._cancelled.wait(_LOOK_EVERY):
                    raise SkillError("interrupted", "interrupted")
                is_over = process.poll() is not None
                if max((scratch / name).stat().st_size for name in ("out", "err")) > _MOST_OUTPUT:
                    message = f"{self.agent.name} printed over {_MOST_OUTPUT:,} bytes"
                    raise SkillError("limit", message, "Check that it works when you start it.")
                *lines, rest = (rest + output.read(_MOST_OUTPUT)).split(b"\n")
                for line in lines:
                    yield line
                    self._check_time(deadline)
                if not is_over:
                    self._check_time(deadline)
        yield rest

    def _check_time(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            message = f"{self.agent.name} gave no answer in {self._timeout:g} seconds"
            hint = "Check that it works when you start it yourself, or raise --timeout."
            raise SkillError("timeout", message, hint)

    def _failure(self, cause: str) -> SkillError:
        message = f"{self.agent.name} failed: {' '.join(cause.split())[:300]}"
        return SkillError("agent-failed", message, "Start it yourself, and check its login.")


def _stderr_of(scratch: Path) -> str:
    """Give what an agent wrote to its standard error, less the warnings that come with any run."""
    lines = (scratch / "err").read_text(encoding="utf-8", errors="replace").splitlines()
    return " ".join(line for line in lines if not line.lower().startswith("warning")).strip()
