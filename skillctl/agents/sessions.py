"""Uses of skills, from the records that five agents keep of their sessions.

None of the formats is promised. Only names, times and paths leave this module.
"""

import io
import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from zstandard import ZstdDecompressor, ZstdError

from skillctl.base import report
from skillctl.base.parallel import parallel_map
from skillctl.store.agents import known_agents

# Small enough to stay in the processor's cache while it is searched several times.
_BLOCK = 256 * 1024
# A longer line holds an image or the like, and is skipped as a damaged one is.
_LONGEST_LINE = 4 * 1024 * 1024
_LOCK_SECONDS = 1
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
_FOLDER = re.compile(rb'"cwd": ?("(?:[^"\\\n]|\\.)+")')
_TIME = re.compile(rb'"(?:timestamp|startTime)": ?"(\d{4}-[^"\n]+)"')
_KIND = re.compile(rb'"(?:type|sessionId)": ?"')
_BASE_DIRECTORY = "Base directory for this skill: "
# How `show --for-model` begins, in JSON. Its output tells that it succeeded, and in which store.
_SHOWN = re.compile(r'\[The skill ([^"\\]+?) is in the folder ((?:[^"\\]|\\[^n])+?)\]\\')

# Whether a session that began in this folder is wanted.
Scope = Callable[[str], bool]


class Use(NamedTuple):
    name: str
    time: datetime
    # The same wherever a format repeats this use, as a forked session does.
    id: str
    # The skill's folder, if the record has it.
    folder: str | None = None


class ShownList(NamedTuple):
    """The list of skills that the model was shown."""

    time: datetime
    # For each name, whether it had its description.
    described: dict[str, bool]


class AgentSession(NamedTuple):
    # Where it began. None if damage has taken that.
    folder: str | None
    began: datetime
    uses: list[Use]
    shown: ShownList | None = None


class _Marker(NamedTuple):
    """Finds the few lines that are worth parsing. A search for bytes is far faster than `re`."""

    text: bytes
    followed_by: re.Pattern[bytes] = re.compile(b"")

    def lines(self, block: bytes) -> Iterator[tuple[int, int]]:
        position = 0
        while (found := block.find(self.text, position)) >= 0:
            position = found + len(self.text)
            if self.followed_by.match(block, position):
                position = block.find(b"\n", position) + 1 or len(block)
                yield block.rfind(b"\n", 0, found) + 1, position


class _Log:
    """One session, as a file with a JSON object on each line."""

    home: ClassVar[str]
    patterns: ClassVar[tuple[str, ...]]
    markers: ClassVar[tuple[_Marker, ...]]
    # For the lines that say how a use went, which are looked for only after one.
    outcomes: ClassVar[tuple[_Marker, ...]] = ()

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder: str | None = None
        self.began: datetime | None = None
        # By the id of the call or the message that made them.
        self.uses: dict[str, list[Use]] = {}
        self.shown: ShownList | None = None

    def take(self, row: Any) -> None:
        raise NotImplementedError

    def take_outcome(self, row: Any) -> None:
        raise NotImplementedError

    def read(self, scope: Scope) -> AgentSession | None:
        """Give None for an empty or unwanted session. Raise ValueError at an unknown format."""
        is_known = self.path.stat().st_size == 0
        for block in self._blocks():
            is_known = is_known or bool(_KIND.search(block))
            self._find_start(block)
            if self.folder and not scope(self.folder):
                return None
            _parse(block, self.markers, self.take)
            _parse(block, (_Marker(b"[The skill "),), self._take_shown)
            if self.uses:
                _parse(block, self.outcomes, self.take_outcome)
        if not is_known:
            raise ValueError("its format is unknown")
        uses = [use for each in self.uses.values() for use in each]
        return AgentSession(self.folder, self.began, uses, self.shown) if self.began else None

    def _take_shown(self, row: Any) -> None:
        # Some formats repeat a command's output, so a skill counts once in a session.
        for use in _shown_in(row, _from_iso(row["timestamp"])):
            self.uses.setdefault(str(use.folder), [use])

    def _blocks(self) -> Iterator[bytes]:
        is_packed = self.path.suffix == ".zst"
        with open(self.path, "rb") as raw:
            file = io.BufferedReader(ZstdDecompressor().stream_reader(raw)) if is_packed else raw
            while block := file.read(_BLOCK):
                yield block + file.readline(_LONGEST_LINE)

    def _find_start(self, block: bytes) -> None:
        if self.folder is None and (found := _FOLDER.search(block)):
            with suppress(ValueError):
                self.folder = json.loads(found[1])
        if self.began is None:
            for found in _TIME.finditer(block):
                with suppress(*_DAMAGE):
                    self.began = _from_iso(found[1].decode())
                    break


def _parse(block: bytes, markers: tuple[_Marker, ...], take: Callable[[Any], None]) -> None:
    for start, end in sorted({line for marker in markers for line in marker.lines(block)}):
        with suppress(*_DAMAGE):
            take(json.loads(block[start:end].decode("utf-8-sig", "replace")))


def _shown_in(row: Any, time: datetime) -> Iterator[Use]:
    """Find the skills that a model has read on demand."""
    for name, folder in set(_SHOWN.findall(json.dumps(row, ensure_ascii=False))):
        yield Use(name, time, f"{name} {time}", json.loads(f'"{folder}"'))


def _from_iso(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def _from_milliseconds(number: int) -> datetime:
    return datetime.fromtimestamp(number / 1000, UTC)


def _parts(content: Any) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


class _ClaudeCode(_Log):
    home = "~/.claude"
    patterns = ("projects/*/*.jsonl", "projects/*/*/subagents/**/agent-*.jsonl")
    markers = (
        _Marker(b'"skill', re.compile(rb'": ?"|_listing"')),
        _Marker(b"<command-name>"),
        _Marker(b'"content":"/'),
    )
    outcomes = (_Marker(b'"is_error":', re.compile(b" ?true")), _Marker(_BASE_DIRECTORY.encode()))
    _TYPED = re.compile(r"\s*(?:<command-message>.*?</command-message>\s*)?<command-name>/?(.+?)<")
    # A skill that runs in a fork leaves only what was typed.
    _TYPED_FORK = re.compile(r"/([^\s/]+)(?!\S)")
    # As in "- folder (declared name): description".
    _LISTED = re.compile(r"^- (\S+?)(?: \(.*?\))?(?:: (.*))?$", re.MULTILINE)

    def take(self, row: Any) -> None:
        stamp = row["timestamp"]
        time = _from_iso(stamp)
        if row["type"] == "assistant":
            for part in _parts(row["message"]["content"]):
                if part["type"] == "tool_use" and part["name"] == "Skill":
                    use = Use(part["input"]["skill"].lstrip("/"), time, f"{part['id']} {stamp}")
                    self.uses.setdefault(part["id"], [use])
        elif row["type"] == "user":
            for part in _parts(row["message"]["content"]):
                text = part.get("text", "")
                if typed := self._TYPED.match(text) or self._TYPED_FORK.match(text):
                    key = str(row.get("uuid", stamp))
                    self.uses[key] = [Use(typed[1], time, key)]
        elif row["attachment"]["type"] == "skill_listing" and not row.get("isSidechain"):
            listing = row["attachment"]
            listed = {name: bool(text) for name, text in self._LISTED.findall(listing["content"])}
            if listing.get("isInitial", True):
                self.shown = ShownList(time, listed)
            elif self.shown and self.shown.described:
                # A later list holds only the skills that have come since.
                self.shown = ShownList(time, self.shown.described | listed)

    def take_outcome(self, row: Any) -> None:
        for part in _parts(row["message"]["content"]):
            if part.get("is_error"):
                self.uses.pop(part["tool_use_id"], None)
            elif (line := part.get("text", "").partition("\n")[0]).startswith(_BASE_DIRECTORY):
                uses = self.uses[row.get("sourceToolUseID") or row["parentUuid"]]
                uses[0] = uses[0]._replace(folder=line.removeprefix(_BASE_DIRECTORY))


class _Codex(_Log):
    home = "~/.codex"
    patterns = ("sessions/**/rollout-*", "archived_sessions/**/rollout-*")
    markers = (_Marker(b"<skill"), _Marker(b"SKILL.md"))
    outcomes = (_Marker(b"exited with code ", re.compile(b"[^0]")),)
    _TYPED = re.compile(r"\s*<skill>\s*<name>(.+?)</name>(?:\s*<path>(.+?).SKILL\.md</path>)?")
    _LISTED = re.compile(r"^- (.+?): (.*?) ?\(file: .*\)$", re.MULTILINE)
    # It has no tool for skills: the model prints the file. `sed -i` and `cat >` would write it.
    _COMMANDS = re.compile(
        r"(?:^|[;&|\n(\"'`])\s*(cd|cat|sed(?! -i)|head|tail|nl|bat|less|more|type|Get-Content)\s"
        r"([^;&|>\n]*)"
    )
    _WORD = re.compile(r""""([^"]+)"?|'([^']+)'?|((?:\\ |[^\s"'])+)""")
    _SKILL_FILE = re.compile(r"(|.*[/\\])SKILL\.md(?![\w.])")

    def take(self, row: Any) -> None:
        item, time = row["payload"], _from_iso(row["timestamp"])
        # A long skill is read in pieces, and a typed one is often read again, all in one turn.
        turn = (item.get("internal_chat_message_metadata_passthrough") or {}).get("turn_id")
        key = str(item.get("call_id") or item.get("id") or time)
        use_id = str(turn or f"{key} {time}")
        if item["type"] == "function_call":
            arguments = json.loads(item["arguments"])
            command = arguments.get("cmd") or arguments["command"]
            text = command if isinstance(command, str) else "\n".join([" ".join(command), *command])
            self._take_command(key, text, Use("", time, use_id, arguments.get("workdir")))
        elif item["type"] == "custom_tool_call" and item["name"] != "apply_patch":
            self._take_command(key, item["input"], Use("", time, use_id))
        elif item["type"] == "message" and item["role"] != "assistant":
            for text in (part.get("text", "") for part in item["content"]):
                if typed := self._TYPED.match(text):
                    self.uses.setdefault(key, []).append(Use(typed[1], time, use_id, typed[2]))
                elif text.startswith("<skills_instructions>"):
                    listed = self._LISTED.findall(text)
                    self.shown = ShownList(time, {name: bool(about) for name, about in listed})

    def _take_command(self, key: str, command: str, call: Use) -> None:
        here = call.folder or self.folder or ""
        for program, arguments in self._COMMANDS.findall(command):
            for spellings in self._WORD.findall(arguments):
                word = os.path.expanduser("".join(spellings).replace("\\ ", " "))
                if program == "cd":
                    here = os.path.join(here, word)
                    break
                if file := self._SKILL_FILE.match(word):
                    folder = os.path.normpath(os.path.join(here, file[1].rstrip("\\")))
                    use = call._replace(name=os.path.basename(folder), folder=folder)
                    self.uses.setdefault(key, []).append(use)

    def take_outcome(self, row: Any) -> None:
        # A command may fail after it has printed the skill.
        if "\ndescription:" not in row["payload"]["output"]:
            self.uses.pop(row["payload"]["call_id"], None)


class _GeminiCli(_Log):
    home = "~/.gemini"
    patterns = ("tmp/*/chats/**/*.json*",)
    markers = (_Marker(b'"activate_skill"'),)
    _LOADED = re.compile("loaded from `(.+?)`")

    def read(self, scope: Scope) -> AgentSession | None:
        if self.path.suffix != ".jsonl":
            raise ValueError("its format is unknown")
        chats = next(each for each in self.path.parents if each.name == "chats")
        with suppress(OSError):
            self.folder = os.fsdecode(chats.with_name(".project_root").read_bytes()).strip()
        return super().read(scope)

    def take(self, row: Any) -> None:
        for call in row["toolCalls"]:
            if call["name"] == "activate_skill" and call["status"] == "success":
                loaded = self._LOADED.search(str(call.get("resultDisplay")))
                folder = loaded[1] if loaded else None
                time = _from_iso(call.get("timestamp") or row["timestamp"])
                key = str(call["id"])
                self.uses[key] = [Use(str(call["args"]["name"]), time, f"{key} {time}", folder)]


class _Copilot(_Log):
    home = "~/.copilot"
    patterns = ("session-state/*/events.jsonl",)
    markers = (_Marker(b'"skill.invoked'),)

    def take(self, row: Any) -> None:
        # The second is a later use in one session, which only refers to the skill's text.
        if row["type"] in ("skill.invoked", "skill.invoked_ref"):
            data, time = row["data"], _from_iso(row["timestamp"])
            key = f"{row.get('id')} {time}"
            folder = os.path.dirname(data.get("path") or "")
            name = ":".join(filter(None, [data.get("pluginName"), data["name"].rpartition(":")[2]]))
            self.uses[key] = [Use(name, time, key, folder or None)]


_LOGS: dict[str, type[_Log]] = {
    "claude-code": _ClaudeCode,
    "codex": _Codex,
    "gemini-cli": _GeminiCli,
    "github-copilot": _Copilot,
}
READABLE_AGENTS = (*_LOGS, "opencode")


def read_sessions(agent: str, scope: Scope) -> Iterator[AgentSession]:
    """Give an agent's sessions. A file that cannot be read gets one warning."""
    label = f"Reading {known_agents()[agent].name}'s records"
    if agent not in _LOGS:
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        for path in sorted(data.glob("opencode/opencode*.db")):
            try:
                yield from _opencode_sessions(path, scope, label)
            except sqlite3.Error as error:
                is_locked = "locked" in str(error)
                _warn(path, "it is locked" if is_locked else "its format is unknown")
        return
    log = _LOGS[agent]
    home = known_agents()[agent].per_user(f"{log.home}/")
    paths = sorted(
        path for each in log.patterns for path in home.glob(each) if os.path.isfile(path)
    )

    def read(path: Path) -> AgentSession | str | None:
        try:
            return log(path).read(scope)
        except OSError as error:
            return error.strerror
        except (ValueError, ZstdError):
            return "its format is unknown"

    for done, (path, result) in enumerate(zip(paths, parallel_map(read, paths), strict=True)):
        report.progress(label, done, len(paths))
        if isinstance(result, str):
            _warn(path, result)
        elif result:
            yield result


def _warn(path: Path, reason: str) -> None:
    report.warn("unreadable-record", f"{report.short_path(path)} is not counted: {reason}")


def _opencode_sessions(path: Path, scope: Scope, label: str) -> Iterator[AgentSession]:
    # With no log beside it nobody has it open, and even a read-only connection would create one.
    is_idle = _is_write_ahead(path) and not os.path.exists(f"{path}-wal")
    address = f"{path.absolute().as_uri()}?mode=ro&immutable={int(is_idle)}"
    with closing(sqlite3.connect(address, uri=True, timeout=_LOCK_SECONDS)) as database:
        database.text_factory = lambda raw: raw.decode(errors="replace")
        sessions = database.execute("SELECT id, directory, time_created FROM session").fetchall()
        select = "SELECT message_id, data FROM part WHERE session_id = ? AND data GLOB '*kill*'"
        for done, (session, folder, began) in enumerate(sessions):
            report.progress(label, done, len(sessions))
            if scope(str(folder)):
                uses: list[Use] = []
                for message, data in database.execute(select, (session,)):
                    with suppress(*_DAMAGE):
                        uses += _opencode_uses(database, message, json.loads(data))
                with suppress(*_DAMAGE):
                    yield AgentSession(folder, _from_milliseconds(began), uses)


def _is_write_ahead(path: Path) -> bool:
    """Whether SQLite's header says that the database is in WAL mode."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(19)[18:] == b"\2"
    return False


def _opencode_uses(database: sqlite3.Connection, message: str, part: Any) -> Iterator[Use]:
    """A fork gives its copies new ids, so a use is known by its time."""
    if part.get("tool") == "skill" and (state := part["state"])["status"] == "completed":
        time = _from_milliseconds(state["time"]["start"])
        folder = state.get("metadata", {}).get("dir")
        yield Use(str(state["input"]["name"]), time, str(time), str(folder) if folder else None)
    elif part.get("tool") == "bash":
        yield from _shown_in(part, _from_milliseconds(part["state"]["time"]["start"]))
    elif typed := re.search(f"\n{_BASE_DIRECTORY}(.+)\nRelative paths", part.get("text", "")):
        select = "SELECT time_created FROM message WHERE id = ?"
        time = _from_milliseconds(database.execute(select, (message,)).fetchone()[0])
        yield Use(os.path.basename(typed[1]), time, str(time), typed[1])
