"""Results to stdout, as text or as JSON; progress, warnings and errors to stderr."""

import json
import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TextIO

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.results import fields_of
from skillctl.cli import terminal

if TYPE_CHECKING:
    from skillctl.base.codes import WarningCode
    from skillctl.cli.progress import ProgressBar

Span = str | tuple[str, str]
_MOST_WARNINGS = 20
# Work that is over sooner needs no bar, nor the time that Rich takes to load.
_PROGRESS_AFTER = 0.4


class Output(report.Listener):
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.verbose = os.environ.get("LOG_LEVEL", "").lower() == "debug"
        self.is_terminal = sys.stdout.isatty()
        self.dry_run = False
        self.may_ask = True
        # Such a command runs until it is stopped, and must not fall silent after some warnings.
        self.is_long_running = False
        self._data: dict[str, Any] | None = None
        # Each message has its code.
        self._warnings: dict[str, str] = {}
        self._held_back = 0
        self._mid_line: TextIO | None = None
        self._shows_progress = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._progress_from = time.monotonic() + _PROGRESS_AFTER
        self._bar: ProgressBar | None = None
        self._guard = threading.RLock()

    def data(self, **data: Any) -> None:
        """Add to the result for --json. It is printed last, with the error if there is one."""
        self._data = (self._data or {}) | data

    def line(self, *spans: Span) -> None:
        """Print one line of the result. A span is text, or text with a style."""
        if not self.as_json:
            self._write(sys.stdout, spans)

    def text(self, text: str) -> None:
        """Print a result that has lines of its own."""
        if not self.as_json:
            self._write(sys.stdout, [text], line_break="\n")

    def did(self, verb: str, would: str, rest: str) -> None:
        """Say what a changing command did or, in a dry run, would do."""
        self.line((f"Would {would}" if self.dry_run else verb, "green"), f" {rest}")

    def table(
        self, rows: Sequence[Sequence[Span]], indent: str = "", heading: Sequence[str] = ()
    ) -> None:
        """Print aligned columns. A terminal gets the heading, and the last column cut to fit."""
        if self.as_json or not rows:
            return
        cells = [[(terminal.one_line(t), s) for t, s in map(_with_style, row)] for row in rows]
        widths = [max(terminal.width_of(t) for t, _ in each) for each in zip(*cells, strict=True)]
        if heading and self.is_terminal:
            # An empty column takes no room, so it has no title.
            titles = [title if width else "" for title, width in zip(heading, widths, strict=True)]
            cells.insert(0, [(title, "dim") for title in titles])
            widths = list(map(max, widths, map(len, titles)))
        # One long name must not push every other row's text off the screen.
        room = terminal.columns()
        widths = [min(width, room // 2 if self.is_terminal else 1000) for width in widths]
        colour = terminal.wants_colour(sys.stdout)
        lines = []
        for *first, (last, last_style) in cells:
            line, used = indent, len(indent)
            for (text, style), width in zip(first, widths, strict=False):
                if width:
                    gap = max(width - terminal.width_of(text), 0) + 2
                    line += terminal.styled(text, style, colour) + " " * gap
                    used += terminal.width_of(text) + gap
            if self.is_terminal:
                last = terminal.clipped(last, max(room - used, 12))
            lines.append((line + terminal.styled(last, last_style, colour)).rstrip(" "))
        self._put(sys.stdout, "\n".join(lines))

    def wrapped(self, text: str, indent: str = "", style: str = "", label: Span = "") -> None:
        """Print one line when piped; on a terminal, break it between words."""
        start, start_style = _with_style(label)
        gap = " " if label else ""
        lines = [terminal.one_line(text)]
        if self.is_terminal:
            lines = terminal.wrap(lines[0], terminal.columns() - len(indent + start + gap))
        self.line(indent, (start, start_style), gap, (lines[0], style))
        for line in lines[1:]:
            self.line(indent, " " * len(start), gap, (line, style))

    def excerpt(self, text: str, indent: str) -> None:
        """Print the start of a long text: on a terminal two lines, and when piped all of it."""
        lines = [terminal.one_line(text)]
        if self.is_terminal:
            first, *rest = terminal.wrap(lines[0][:1000], terminal.columns() - len(indent))
            lines = [first, " ".join(rest)]
        self.table([[line] for line in lines if line], indent)

    def stream(self, stdout: TextIO, text: str) -> None:
        """Print a piece of a result. On a terminal, a warning then starts a new line."""
        with self._guard:
            self.clear_progress()
            stdout.write(terminal.inert(text))
            stdout.flush()
            self._mid_line = None if text.endswith("\n") else stdout

    def _end_line(self) -> None:
        if self._mid_line is not None:
            self.stream(self._mid_line, "\n")

    def raw(self, content: bytes) -> None:
        self.clear_progress()
        sys.stdout.flush()
        sys.stdout.buffer.write(content)

    def note(self, *spans: Span) -> None:
        """Print a line for the person at the keyboard, to stderr."""
        self._write(sys.stderr, spans)

    def _say(self, label: tuple[str, str], text: str) -> None:
        """Print a labelled note. On a terminal, it breaks between words."""
        room = terminal.columns() - len(label[0]) - 1
        first, *rest = terminal.wrap(text, room) if sys.stderr.isatty() else [text]
        self.note(label, f" {first}")
        for line in rest:
            self.note(" " * len(label[0]), f" {line}")

    def hint(self, text: str) -> None:
        self._say(("hint:", "cyan"), text)

    def error(self, error: SkillError) -> None:
        self._say(("error:", "red"), error.message)
        if error.hint:
            self.hint(error.hint)

    def warn(self, code: "WarningCode", message: str) -> None:
        if not self.is_long_running:
            # A command may read a file or make its plan several times, and says each thing once.
            if message in self._warnings:
                return
            self._warnings[message] = code
        is_many = not self.is_long_running and len(self._warnings) > _MOST_WARNINGS
        # These sum up others, which may be among those that are not shown.
        if is_many and not self.verbose and code not in ("check-will-fail", "held-back"):
            self._held_back += 1
        else:
            self._say(("warning:", "yellow"), message)

    def debug(self, message: str) -> None:
        if self.verbose:
            self.note((f"debug: {message}", "dim"))

    def waiting(self, reason: str) -> None:
        self.note((reason, "dim"))

    def progress(self, label: str, done: int, total: int | None) -> None:
        if self._shows_progress and time.monotonic() > self._progress_from:
            from skillctl.cli.progress import ProgressBar

            with self._guard:
                self._bar = self._bar or ProgressBar()
                self._bar.show(terminal.one_line(label), done, total)

    def clear_progress(self) -> None:
        with self._guard:
            if self._bar is not None:
                self._bar.close()
                self._bar = None

    def ask(self, question: str, lines: Sequence[str] = (), default: bool = False) -> bool | None:
        if not (self.may_ask and terminal.is_interactive()) or self.as_json or self.dry_run:
            return None
        for line in lines:
            text = line.lstrip()
            self._say((" " * (len(line) - len(text) + 1), ""), text)
        self.note((question, "bold"), " [Y/n]" if default else " [y/N]")
        answer = sys.stdin.readline()
        return answer.strip().lower() in ("y", "yes") or (default and answer.isspace())

    def yield_terminal(self) -> bool:
        can_ask = terminal.is_interactive()
        if can_ask:
            self._shows_progress = False
            self.clear_progress()
        return can_ask

    def finish(self, error: SkillError | None) -> None:
        self.clear_progress()
        self._end_line()
        if self._held_back:
            self.note(("warning:", "yellow"), f" and {self._held_back:,} more; -v shows them all")
        if error is not None:
            self.error(error)
            self.data(error={"code": error.code, "message": error.message, "hint": error.hint})
        if self.as_json and self._data is not None:
            data = self._data
            if self.dry_run:
                data["dry_run"] = True
            # SARIF allows no keys but its own.
            if self._warnings and "$schema" not in data:
                data["warnings"] = [{"code": c, "message": m} for m, c in self._warnings.items()]
            # ASCII, so that neither a control character nor the locale can get in the way.
            print(json.dumps(data, indent=2 if self.is_terminal else None, default=fields_of))

    def _write(self, stream: TextIO, spans: Sequence[Span], line_break: str = "\\n") -> None:
        """Print spans as one line. CI could take a line that a name starts for a command."""
        colour = terminal.wants_colour(stream)
        parts = (
            terminal.styled(terminal.inert(text).replace("\n", line_break), style, colour)
            for text, style in map(_with_style, spans)
        )
        self._put(stream, "".join(parts).rstrip(" "))

    def _put(self, stream: TextIO, inert: str) -> None:
        with self._guard:
            self.clear_progress()
            if self.is_terminal:
                self._end_line()
            if stream is sys.stderr:
                # Keeps the order when both go to one log.
                with suppress(OSError):
                    sys.stdout.flush()
            stream.write(f"{inert}\n")


def _with_style(span: Span) -> tuple[str, str]:
    return (span, "") if isinstance(span, str) else span
