"""What verbs return. The CLI renders a result, prints it as JSON, and Python gets it as it is."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, dataclass_transform

from skillctl.base import report
from skillctl.base.errors import SkillError

if TYPE_CHECKING:
    from skillctl.base.codes import ErrorCode


class _Internal(NamedTuple):
    default: Any


def internal(*, default: Any = None) -> Any:
    """Mark a field as not in the JSON. It serves skillctl's own code, and may change or go."""
    return _Internal(default)


@dataclass_transform(kw_only_default=True, field_specifiers=(internal,))
class Record:
    """Typed fields, which are also keys of the JSON unless they are `internal`.

    A field that is left at its default is absent from the JSON. These are no dataclasses, because
    importing and building those would slow the start of every command.
    """

    _internal: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        for name, value in list(vars(cls).items()):
            if isinstance(value, _Internal):
                setattr(cls, name, value.default)
                cls._internal |= {name}

    def __init__(self, /, **fields: Any) -> None:
        # Set one by one, the records of a class share their keys and take a third of the room.
        for key, value in fields.items():
            setattr(self, key, value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{key}={value!r}" for key, value in fields_of(self).items())
        return f"{type(self).__name__}({fields})"


def fields_of(record: Record) -> dict[str, Any]:
    hidden = record._internal
    return {key: value for key, value in vars(record).items() if key not in hidden}


class Named(Record):
    name: str


class Skipped(Record):
    path: str
    message: str


class Notice(Record):
    """A warning."""

    code: str
    message: str


class Fact(NamedTuple):
    """Something that is true of a store, a skill or a line. `severity` says how grave that is."""

    code: str
    skill: str | None
    # The skill's folder, or what else it is about.
    path: str
    message: str
    hint: str
    # The file below `path`, and the line.
    file: str | None = None
    line: int | None = None
    # Its row in the table of severities, if that is not its code.
    kind: str = ""
    # What the rule that found it says of a skill by itself, as `validate` and `audit` show it.
    level: str = ""
    # What `--fix` mends it by: "lock", "links" or "header".
    fix: str = ""
    # The `Need`, if it is about one.
    need: Any = None


def store_fact(code: str, path: str | Path, message: str, hint: str, **more: Any) -> Fact:
    return Fact(code, None, os.fspath(path), message, hint, **more)


def skill_fact(code: str, folder: str | Path, message: str, hint: str, **more: Any) -> Fact:
    """Make a fact about the skill in a folder of the store or of an agent."""
    return Fact(code, os.path.basename(folder), os.fspath(folder), message, hint, **more)


class Problem(Record):
    """Something that is wrong with a store, a skill, or a line of one of its files."""

    code: str
    # "error", "warning" or "note". From `audit`, "high", "medium" or "low".
    severity: str
    skill: str | None = None
    path: str
    line: int | None = None
    message: str
    hint: str
    # From `validate` and `audit`: the code again, and the file, which is below `path`.
    rule: str | None = None
    file: str | None = None
    # The severity that `audit` gives it, if it is an audit finding.
    risk: str | None = internal(default=None)
    fix: str = internal(default="")
    # Whether it is about an unedited skill, and only that skill's author can act on it.
    is_for_author: bool = internal(default=False)
    # The `Need`, if it is about one.
    need: Any = internal(default=None)


class Failure(Record):
    """A skill that a command had to leave out, while it went on with the others."""

    name: str
    code: str
    message: str


class Result(Record):
    warnings: Sequence[Notice] = ()
    dry_run: bool = False
    errors: Sequence[SkillError] = internal(default=())
    # False when a check found something.
    passed: bool = internal(default=True)

    @property
    def error(self) -> SkillError | None:
        """Why a part of the work failed, if any did."""
        return self.errors[-1] if self.errors else None

    @property
    def ok(self) -> bool:
        """Whether the command would exit with status 0."""
        return self.passed and not self.errors


class StoreResult(Result):
    """With `recursive`, `stores` has each store's result, and the other keys sum them up."""

    stores: Sequence[Self] = ()
    path: str | None = None


def named(names: Iterable[str]) -> list[Named]:
    return [Named(name=name) for name in names]


def failures(errors: Mapping[str, SkillError]) -> list[Failure]:
    return [Failure(name=name, code=e.code, message=e.message) for name, e in errors.items()]


def by_cause(what: str, errors: Mapping[str, SkillError]) -> list[SkillError]:
    """Join the errors of skills that failed alike into one error for each cause."""
    causes: dict[tuple[ErrorCode, str, str], list[str]] = {}
    for name, error in errors.items():
        causes.setdefault((error.code, error.message, error.hint), []).append(name)
    return [
        SkillError(code, f"{what} {report.some(names)}: {message}", hint)
        for (code, message, hint), names in causes.items()
    ]


def passes(problems: Iterable[Problem]) -> bool:
    return all(each.severity != "error" for each in problems)
