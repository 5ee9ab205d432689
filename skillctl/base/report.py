"""How code that may not print tells of warnings and progress.

By default warnings go to the `skillctl` logger and progress goes nowhere. The CLI installs a
listener of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager


class Listener:
    def warn(self, message: str) -> None:
        import logging

        logging.getLogger("skillctl").warning("%s", message)

    def debug(self, message: str) -> None:
        import logging

        logging.getLogger("skillctl").debug("%s", message)

    def progress(self, label: str, done: int, total: int | None) -> None:
        """Long work has advanced."""

    def yield_terminal(self) -> bool:
        """Clear the terminal for another program's prompt; false when nobody could answer it."""
        return False


_listener = Listener()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listener
    outer, _listener = _listener, listener
    try:
        yield
    finally:
        _listener = outer


def warn(message: str) -> None:
    _listener.warn(message)


def debug(message: str) -> None:
    _listener.debug(message)


def progress(label: str, done: int = 0, total: int | None = None) -> None:
    _listener.progress(label, done, total)


def yield_terminal() -> bool:
    return _listener.yield_terminal()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: list[str], most: int = 5) -> str:
    """The first few items, for a message."""
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")
