"""The commands that hints give. They are built only here, so that each is safe to paste."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from skillctl.base import system

Option = str | Sequence[str] | bool | None
_StoreFlags = Callable[[], Sequence[str]]
_store_flags: ContextVar[_StoreFlags] = ContextVar("store_flags", default=tuple)
typed_arguments: ContextVar[Sequence[str]] = ContextVar("typed_arguments", default=())


@contextmanager
def acting_on(store_flags: _StoreFlags) -> Iterator[None]:
    """Have the hints of a block name a store, by the flags that choose it."""
    token = _store_flags.set(store_flags)
    try:
        yield
    finally:
        _store_flags.reset(token)


def command(words: str, /, *arguments: str, **options: Option) -> str:
    """Spell a command in backticks, for the store in hand.

    `words` is fixed text, such as "validate --fix". All else is quoted. An option that is True is
    a flag, one with a list is repeated, and one that is empty is left out.
    """
    flags = [word for name, value in options.items() for word in _option(name, value)]
    flags += _store_flags.get()()
    if any(each.startswith("-") for each in arguments):
        # Or a skill's name would be read as a flag.
        return shell_command(f"skillctl {words}", *flags, "--", *arguments)
    return shell_command(f"skillctl {words}", *arguments, *flags)


def rerun(flag: str) -> str:
    """Spell the command in hand with one more flag, unless it reads a pipe or holds a secret."""
    typed = list(typed_arguments.get())
    if not typed or any(re.search(r"^-$|^/dev/|://[^/]*@|://.*\?", each) for each in typed):
        return f"this again with {flag}"
    at = typed.index("--") if "--" in typed else len(typed)
    return shell_command("skillctl", *typed[:at], flag, *typed[at:])


def plain_command(words: str) -> str:
    """Spell a command that needs no store, or that is meant for someone else's."""
    return shell_command(f"skillctl {words}")


def shell_command(words: str, /, *arguments: str) -> str:
    """Spell any program's command in backticks. `words` is fixed text."""
    return f"`{' '.join([words, *map(quoted, arguments)])}`"


def _option(name: str, value: Option) -> list[str]:
    name = name.rstrip("_").replace("_", "-")
    flag = f"-{name}" if len(name) == 1 else f"--{name}"
    if value is True:
        return [flag]
    values = [value] if isinstance(value, str) else value
    return [word for each in values or () if each for word in (flag, each)]


def quoted(argument: str) -> str:
    """Quote an argument for the user's shell, unless it means itself."""
    if system.IS_WINDOWS:
        if re.fullmatch(r"[\w./\\-][\w@#:./\\+=-]*", argument):
            return argument
        # cmd knows only double quotes, in which PowerShell would still expand these.
        if re.search(r'[$`"%]', argument):
            return "'{}'".format(argument.replace("'", "''"))
        return f'"{argument}"'
    if re.fullmatch(r"[\w./-][\w@:./+=,-]*", argument):
        return argument
    import shlex

    return shlex.quote(argument)


def arguments_for(names: Sequence[str], most: int = 5) -> Sequence[str]:
    """Give skills' names for a command, or a placeholder if they would not fit a line."""
    return names if len(names) <= most else ["NAME..."]
