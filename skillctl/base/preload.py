"""Importing what a command will need while it waits for another program."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module

_pending: ContextVar[Iterator[str]] = ContextVar("pending")


@contextmanager
def needed_next(*modules: str) -> Iterator[None]:
    """Name the modules that the waits within a block may import, in the order of their use."""
    token = _pending.set(iter(modules))
    try:
        yield
    finally:
        _pending.reset(token)


def import_while(is_waiting: Callable[[], bool]) -> None:
    """Import some of those modules, and leave the rest for the next wait."""
    pending = _pending.get(iter(()))
    while is_waiting() and (module := next(pending, None)):
        import_module(module)
