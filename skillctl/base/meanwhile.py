"""Importing what a command will need while it waits for another program."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module

_modules: ContextVar[tuple[str, ...]] = ContextVar("modules", default=())


@contextmanager
def needed_next(*modules: str) -> Iterator[None]:
    token = _modules.set(modules)
    try:
        yield
    finally:
        _modules.reset(token)


def use_the_wait() -> None:
    for module in _modules.get():
        import_module(module)
