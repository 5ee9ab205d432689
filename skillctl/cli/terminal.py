"""Making text safe for a terminal, making it fit, and paging it."""

import io
import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Spell out control characters, so that no skill can drive the terminal."""
    return _CONTROL.sub(lambda char: ascii(char[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if text.isprintable() else inert(text)


def wants_colour(stream: TextIO) -> bool:
    if not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    # The old Windows console prints escape sequences as they are.
    return os.name != "nt" or any(
        key in os.environ for key in ("WT_SESSION", "TERM", "TERM_PROGRAM")
    )


def is_interactive() -> bool:
    """Whether a person can answer a prompt. It is drawn on stderr, since stdout may be piped."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def styled(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and style and text else text


def columns() -> int:
    return shutil.get_terminal_size().columns


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.category(char) in ("Mn", "Cf") for char in text)


def clipped(text: str, width: int) -> str:
    if width_of(text[: 2 * width + 2]) <= width:
        return text
    text = text[:width]
    while text and width_of(text) >= width:
        text = text[:-1]
    return f"{text.rstrip()}…"


def wrap(text: str, width: int) -> list[str]:
    """Break text between words. A command in backticks stays whole, so that it can be copied."""
    lines = [""]
    for gap, word in re.findall(r"( *)((?:`[^`]*`|[^ ])+)", text):
        if lines[-1] and width_of(lines[-1] + gap + word) > max(width, 20):
            lines.append(word)
        else:
            lines[-1] += gap + word
    return lines


def tree_branch(is_last: bool) -> tuple[str, str]:
    """Give what a tree draws before an item, and before the lines below that item."""
    return ("└── ", "    ") if is_last else ("├── ", "│   ")


def human_size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


class _Screen(io.StringIO):
    """Collects what is meant for the terminal, colours included."""

    def isatty(self) -> bool:
        return True


@contextmanager
def paged() -> Iterator[None]:
    """Send a block's output through the user's pager, if it does not fit the terminal."""
    with redirect_stdout(screen := _Screen()):
        yield
    text = screen.getvalue()
    if text.count("\n") < shutil.get_terminal_size().lines:
        sys.stdout.write(text)
        return
    import pydoc

    # Without R, less shows colours as escape codes. X leaves the text on the screen.
    os.environ["LESS"] = f"{os.environ.get('LESS', '-X')} -R"
    pydoc.pager(text)
