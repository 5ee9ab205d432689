"""How a command declares its arguments and flags: each once, spelled as its help shows it.

A command's function names the values that it reads itself, and hands the rest on to its verb.
"""

from collections.abc import Callable
from inspect import Parameter
from keyword import iskeyword
from typing import Annotated, Any, TypeVar

import typer

F = TypeVar("F", bound=Callable[..., None])


def takes(*parameters: Parameter) -> Callable[[F], F]:
    """Give a command its parameters, in the order of its help."""

    def declare(function: F) -> F:
        vars(function)["parameters"] = parameters
        return function

    return declare


def argument(name: str, metavar: str, about: str, kind: Any = str, **settings: Any) -> Parameter:
    """Declare an argument. In `metavar`, brackets make it optional, and dots make it a list."""
    default: Any = None
    if "..." in metavar:
        kind, default = list[str], []
    if not metavar.rstrip(".").endswith("]"):
        default = Parameter.empty
    declared = typer.Argument(metavar=metavar, help=about, **settings)
    return _parameter(name, kind, default, declared)


def option(
    spelling: str, about: str, kind: Any = str, default: Any = None, name: str = "", **settings: Any
) -> Parameter:
    """Declare an option such as "--output -o PATH", whose value is called `output` or `name`."""
    *flags, metavar = spelling.split()
    declared = typer.Option(*flags, metavar=metavar, help=about, **settings)
    return _parameter(name or _name_of(flags[0]), kind, default, declared)


def repeated(spelling: str, about: str, name: str = "", **settings: Any) -> Parameter:
    """Declare an option that may be given several times. Its value is a list."""
    return option(spelling, about, list[str], [], name, **settings)


def flag(spelling: str, about: str, default: bool | None = False, name: str = "") -> Parameter:
    """Declare a flag such as "--force -f", or a pair such as "--prune/--keep"."""
    flags = spelling.split()
    return _parameter(name or _name_of(flags[0]), bool, default, typer.Option(*flags, help=about))


def _name_of(flag: str) -> str:
    name = flag.partition("/")[0].lstrip("-").replace("-", "_")
    return f"{name}_" if iskeyword(name) else name


def _parameter(name: str, kind: Any, default: Any, declared: Any) -> Parameter:
    annotation = Annotated[kind, declared]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
