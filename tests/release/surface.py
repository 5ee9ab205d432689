"""What programs can depend on, as one fact a line. `make release` adds today's to the record."""

import dataclasses
import enum
import inspect
import re
from pathlib import Path
from typing import get_args

import skillctl
from skillctl.base.codes import ErrorCode, WarningCode
from skillctl.cli.app import load_command
from skillctl.cli.command_table import ALIASES, COMMANDS

RECORD = Path(__file__).with_name("released.txt")
_PROTOCOLS = ("__init__", "__call__", "__enter__", "__exit__", "__getitem__", "__setitem__")


def released(kind):
    return {line for line in RECORD.read_text().splitlines() if line.startswith(f"{kind} ")}


def python_facts():
    for name in skillctl.__all__:
        value = getattr(skillctl, name)
        yield f"python {name}"
        if inspect.isclass(value):
            yield from _class_facts(name, value)
        elif inspect.isfunction(value):
            yield from _signature_facts(name, value)


def _class_facts(name, cls):
    fields = (
        [each.name for each in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    )
    ours = [base for base in cls.__mro__ if base.__module__.startswith("skillctl")]
    members = cls.__members__ if issubclass(cls, enum.Enum) else [m for b in ours for m in vars(b)]
    for member in {*fields, *members}:
        if member[0] != "_" or member in _PROTOCOLS:
            yield f"python {name}.{member}"
            if inspect.isfunction(function := getattr(cls, member, None)):
                yield from _signature_facts(f"{name}.{member}", function)


def _signature_facts(name, function):
    """A new optional parameter adds facts. Any other change takes one away."""
    parameters = list(inspect.signature(function).parameters.values())
    required = [each.name for each in parameters if each.default is each.empty]
    yield f"python {name} requires ({', '.join(required)})"
    for position, each in enumerate(parameters):
        if each.kind is not each.KEYWORD_ONLY:
            yield f"python {name} takes {each.name} at {position}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"python {name} takes {each.name} by name"
        if each.default is not each.empty:
            default = re.sub(r"<.* at 0x\w+>", "an object", repr(each.default))
            yield f"python {name} defaults {each.name} to {default}"


def command_facts():
    yield from (f"command {alias} means {name}" for alias, name in ALIASES.items())
    for name in COMMANDS:
        parameters = load_command(name).params
        arguments = [each for each in parameters if each.param_type_name == "argument"]
        yield f"command {name} requires {sum(each.required for each in parameters)} values"
        for position, each in enumerate(arguments):
            yield f"command {name} takes {'many' if each.nargs == -1 else 'one'} at {position}"
        for each in parameters:
            label = f"argument {arguments.index(each)}" if each in arguments else each.opts[0]
            for choice in getattr(each.type, "choices", ()):
                yield f"command {name} accepts {choice} for {label}"
            for flag in each.opts if each not in arguments else ():
                # A flag that may be repeated still takes one value.
                for kind in ["flag"] if each.is_flag else ["value", "list"][: 1 + each.multiple]:
                    yield f"command {name} {flag} is a {kind}, by default {each.default!r}"


def code_facts():
    return {f"error {code}" for code in get_args(ErrorCode)} | {
        f"error {code} is a warning" for code in get_args(WarningCode)
    }


def json_facts(command, value, path=""):
    """Each key with the type of its value. Null says nothing about a key's type."""
    if path:
        yield f"json {command} {path}"
        if value is not None:
            yield f"json {command} {path} is a {type(value).__name__}"
    if isinstance(value, list):
        for item in value:
            yield from json_facts(command, item, f"{path}[]")
    # These hold a skill's own keys.
    elif isinstance(value, dict) and not path.endswith(("frontmatter", "parameters")):
        for key, item in value.items():
            yield from json_facts(command, item, f"{path}.{key}".lstrip("."))


def add_to_record(facts):
    lines = sorted({*RECORD.read_text().splitlines(), *facts})
    RECORD.write_text("".join(f"{line}\n" for line in lines), newline="\n")
