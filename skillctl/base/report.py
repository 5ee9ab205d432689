"""How code that may not print tells of warnings and progress.

Each thread has a listener of its own. By default warnings go to the `skillctl` logger, and
progress goes nowhere.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from skillctl.base.userdirs import current_folder

if TYPE_CHECKING:
    from skillctl.base.codes import WarningCode

P = ParamSpec("P")
T = TypeVar("T")


class Listener:
    def warn(self, code: "WarningCode", message: str) -> None:
        import logging

        logging.getLogger("skillctl").warning("%s", message, extra={"code": code})

    def debug(self, message: str) -> None:
        import logging

        logging.getLogger("skillctl").debug("%s", message)

    def waiting(self, reason: str) -> None:
        """Hear why the work has stood still for a while."""
        self.debug(reason)

    def progress(self, label: str, done: int, total: int | None) -> None:
        """Hear how far long work has come."""

    def ask(self, question: str, lines: Sequence[str] = (), default: bool = False) -> bool | None:
        """Show some lines and ask for a yes or a no. None means that there is nobody to ask."""
        return None

    def yield_terminal(self) -> bool:
        """Clear the terminal for another program's prompt; false when nobody could answer it."""
        return False


class _Current(threading.local):
    listener = Listener()
    prefix = ""


_current = _Current()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    outer, _current.listener = _current.listener, listener
    try:
        yield
    finally:
        _current.listener = outer


@contextmanager
def prefixed(prefix: str) -> Iterator[None]:
    """Start each warning of a block with the same words."""
    outer, _current.prefix = _current.prefix, prefix
    try:
        yield
    finally:
        _current.prefix = outer


def heard_here(work: Callable[P, T]) -> Callable[P, T]:
    """Wrap work for another thread, so that it reports to this thread's listener."""
    listener, prefix = _current.listener, _current.prefix

    @wraps(work)
    def heard(*arguments: P.args, **keywords: P.kwargs) -> T:
        with listening(listener), prefixed(prefix):
            return work(*arguments, **keywords)

    return heard


def warn(code: "WarningCode", message: str) -> None:
    _current.listener.warn(code, _current.prefix + message)


def debug(message: str) -> None:
    _current.listener.debug(message)


def waiting(reason: str) -> None:
    _current.listener.waiting(reason)


def progress(label: str, done: int = 0, total: int | None = None) -> None:
    _current.listener.progress(label, done, total)


def ask(question: str, lines: Sequence[str] = (), default: bool = False) -> bool | None:
    return _current.listener.ask(question, lines, default)


def yield_terminal() -> bool:
    return _current.listener.yield_terminal()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: list[str], most: int = 5) -> str:
    """The first few items, for a message."""
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def short_path(path: str | Path) -> str:
    """Spell a path from the current folder or the home folder, when it is below one of them."""
    path = os.path.normpath(path)
    for base, prefix in ((current_folder(), ""), (os.path.expanduser("~"), "~")):
        # For the root folder this ends in two separators, and so fits no path.
        top = f"{base}{os.sep}"
        if os.path.normcase(path + os.sep).startswith(os.path.normcase(top)):
            return os.path.join(prefix, path[len(top) :]).rstrip(os.sep) or "."
    return path
