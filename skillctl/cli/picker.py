"""Choosing skills on a terminal. Import this only to pick, since prompt_toolkit is slow to load."""

import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from prompt_toolkit import Application
from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.output import create_output
from prompt_toolkit.utils import is_dumb_terminal

from skillctl.base.errors import UNAVAILABLE, SkillError, ignoring
from skillctl.base.names import fold
from skillctl.base.report import some
from skillctl.cli import terminal
from skillctl.cli.output import Output

_KEYS = "↑↓ move  tab mark  ^A mark all  ←→ turn page  enter install  esc leave"
_MOST_PREVIEWED = 20_000
_MOST_MARKED_LINES = 3


class PickerRow(NamedTuple):
    name: str
    description: str
    # Where it is from.
    origin: str
    read_body: Callable[[], str]
    # An installed skill is shown, and cannot be picked.
    installed: bool = False


def pick(out: Output, rows: Sequence[PickerRow]) -> list[int]:
    """Return the places of the rows that the user picks, or raise if they pick none."""
    if is_dumb_terminal():
        raise SkillError("usage", "-i needs a terminal that can draw", "Name the skill instead.")
    out.clear_progress()
    if picked := _Picker(rows).run():
        return picked
    raise SkillError("cancelled", "nothing was picked", "Run it again to pick.")


class _Picker:
    """Only the rows in view are drawn, so their number does not matter."""

    def __init__(self, rows: Sequence[PickerRow]) -> None:
        self._rows = rows
        self._texts = [(fold(row.name), fold(f"{row.name} {row.description}")) for row in rows]
        self._name_width = max(terminal.width_of(terminal.one_line(row.name)) for row in rows)
        self._shown = list(range(len(rows)))
        # In the order of marking.
        self._marked: list[int] = []
        self._at = self._top = self._page = 0
        self._filter = Buffer(multiline=False, on_text_changed=self._narrow)

    def run(self) -> list[int]:
        typing = BufferControl(self._filter, [BeforeInput("Type to filter: ", "bold")])
        parts = [
            Window(typing, height=1),
            Window(FormattedTextControl(self._list), height=self._list_height),
            Window(FormattedTextControl(self._rule), height=1),
            Window(FormattedTextControl(self._preview)),
            Window(
                FormattedTextControl(lambda: "\n".join(self._marked_lines())),
                height=lambda: len(self._marked_lines()),
                style="bold",
            ),
            Window(FormattedTextControl(_KEYS), height=1, style="reverse"),
        ]
        application: Application[list[int]] = Application(
            Layout(HSplit(parts)),
            key_bindings=self._keys(),
            full_screen=True,
            # stdout may carry --json.
            output=create_output(sys.stderr),
        )
        # How long Escape waits to see whether it starts an arrow key.
        application.ttimeoutlen = 0.1
        return application.run()

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        actions: dict[str, Callable[[], object]] = {
            "up": lambda: self._move(-1),
            "down": lambda: self._move(1),
            "c-p": lambda: self._move(-1),
            "c-n": lambda: self._move(1),
            "pageup": lambda: self._move(-self._list_height()),
            "pagedown": lambda: self._move(self._list_height()),
            "left": lambda: self._turn(-1),
            "right": lambda: self._turn(1),
            "tab": lambda: self._mark_and_move(1),
            "s-tab": lambda: self._mark_and_move(-1),
            "c-a": lambda: self._mark(self._shown),
            "enter": self._accept,
            "c-j": self._accept,
            "escape": lambda: get_app().exit(result=[]),
            "c-c": lambda: get_app().exit(exception=KeyboardInterrupt()),
        }
        for key, action in actions.items():
            keys.add(key, eager=True)(lambda _, action=action: action())
        return keys

    def _narrow(self, typed: Buffer) -> None:
        """Keep the rows that have every typed word, with matches in a name first."""
        words = fold(typed.text).replace("-", " ").split()
        wanted = "-".join(words)
        fitting = [at for at, (_, text) in enumerate(self._texts) if all(w in text for w in words)]
        names = [name for name, _ in self._texts]
        self._shown = sorted(fitting, key=lambda at: (names[at] != wanted, wanted not in names[at]))
        self._at = self._top = self._page = 0

    def _current(self) -> list[int]:
        """The row under the cursor, or none if nothing matches."""
        return self._shown[self._at : self._at + 1]

    def _pickable(self, places: list[int]) -> list[int]:
        return [at for at in places if not self._rows[at].installed]

    def _move(self, by: int) -> None:
        self._at = max(min(self._at + by, len(self._shown) - 1), 0)
        self._page = 0

    def _turn(self, by: int) -> None:
        self._page = max(self._page + by, 0)

    def _mark(self, places: list[int]) -> None:
        these = self._pickable(places)
        chosen = set(these)
        others = [at for at in self._marked if at not in chosen]
        self._marked = others if chosen.issubset(self._marked) else others + these

    def _mark_and_move(self, by: int) -> None:
        self._mark(self._current())
        self._move(by)

    def _accept(self) -> None:
        if picked := self._marked or self._pickable(self._current()):
            get_app().exit(result=sorted(picked))

    def _list_height(self) -> int:
        return max(min((get_app().output.get_size().rows - 3) // 2, len(self._rows)), 1)

    def _list(self) -> StyleAndTextTuples:
        height = self._list_height()
        self._top = max(min(self._top, self._at), self._at - height + 1)
        in_view = self._shown[self._top : self._top + height]
        lines: StyleAndTextTuples = [
            ("reverse" if at in self._current() else "", f"{self._line(at)}\n") for at in in_view
        ]
        return lines or [("italic", "  Nothing matches.")]

    def _line(self, at: int) -> str:
        row = self._rows[at]
        width = min(self._name_width, _columns() // 3)
        box = "[x]" if at in self._marked else "[ ]"
        if row.installed:
            box = " ✓ "
        name = terminal.clipped(terminal.one_line(row.name), width)
        start = f"{'>' if at in self._current() else ' '} {box} {name}"
        gap = " " * (width - terminal.width_of(name) + 2)
        return terminal.clipped(start + gap + terminal.one_line(row.description), _columns() - 1)

    def _rule(self) -> str:
        counts = f"── {len(self._shown):,} of {len(self._rows):,}, {len(self._marked):,} marked "
        return counts.ljust(_columns(), "─")

    def _marked_lines(self) -> list[str]:
        """Name what Enter would install, which the filter may hide. The latest mark is first."""
        names = [terminal.one_line(self._rows[at].name) for at in reversed(self._marked)]
        for most in range(min(len(names), _columns()), 0, -1):
            lines = terminal.wrap(f"Marked: {some(names, most)}", _columns() - 1)
            if len(lines) <= _MOST_MARKED_LINES or most == 1:
                return lines
        return []

    def _preview(self) -> StyleAndTextTuples:
        if not self._shown:
            return []
        row = self._rows[self._shown[self._at]]
        body = ""
        with ignoring(*UNAVAILABLE, "invalid-skill", "limit"), suppress(OSError):
            body = row.read_body()[:_MOST_PREVIEWED]
        state = "installed" if row.installed else ""
        title = " · ".join(filter(None, [row.name, row.origin, state]))
        lines = _wrapped(f"{terminal.one_line(row.description)}\n\n{body.strip()}")
        taken = self._list_height() + len(self._marked_lines()) + 4
        height = max(get_app().output.get_size().rows - taken, 1)
        self._page = min(self._page, (len(lines) - 1) // height)
        page = lines[self._page * height :][:height]
        return [("bold", f"{terminal.one_line(title)}\n"), ("", "\n".join(page))]


def _columns() -> int:
    return get_app().output.get_size().columns


def _wrapped(text: str) -> list[str]:
    lines = []
    for line in terminal.inert(text).split("\n"):
        # textwrap counts characters, and some take two cells.
        width = (_columns() - 1) // (2 if terminal.width_of(line) > len(line) else 1)
        lines += textwrap.wrap(line, max(width, 1), tabsize=4) or [""]
    return lines
