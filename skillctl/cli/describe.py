"""How skills, origins, diffs and failures are put, so that every command puts them alike."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.cli.output import Output
from skillctl.formats.model import Header

if TYPE_CHECKING:
    from skillctl.merging.diff import FileDiff
    from skillctl.store.lockfile import Entry

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": ""}


def skill_json(name: str, path: str, header: Header) -> dict[str, Any]:
    return {
        "name": name,
        "description": header.description,
        "path": path,
        "version": header.version,
        "author": header.author,
        "tags": header.tags,
    }


def named(names: Iterable[str]) -> list[dict[str, str]]:
    return [{"name": name} for name in names]


def origin_text(entry: "Entry") -> str:
    ref = f"#{entry.ref[:7] if entry.ref == entry.commit else entry.ref}" if entry.ref else ""
    is_implied = entry.commit is None or entry.commit.startswith(entry.ref or "-")
    return f"{entry.source}{ref}" + ("" if is_implied else f" at {(entry.commit or '')[:7]}")


def change_text(old: "Entry | None", new: "Entry") -> str:
    parts = []
    if old and old.commit and new.commit and old.commit != new.commit:
        parts.append(f"{old.commit[:7]} -> {new.commit[:7]}")
    if old and old.ref != new.ref:
        parts.append(f"now on {new.ref or 'the default branch'}")
    if old and old.path != new.path:
        parts.append(f"moved to {new.path}")
    return ", ".join(parts)


def report_failures(out: Output, what: str, failures: dict[str, SkillError]) -> None:
    """For a command that goes on past a failing skill. Raises the last, so that it exits 1."""
    out.data(
        failed=[{"name": n, "code": e.code, "message": e.message} for n, e in failures.items()]
    )
    causes: dict[tuple[Any, str, str], list[str]] = {}
    for name, error in failures.items():
        causes.setdefault((error.code, error.message, error.hint), []).append(name)
    errors = [
        SkillError(code, f"{what} {report.some(names)}: {message}", hint)
        for (code, message, hint), names in causes.items()
    ]
    for error in errors[:-1]:
        out.error(error)
    if errors:
        raise errors[-1]


def render_diffs(out: Output, files: list["FileDiff"]) -> None:
    for each in files if not out.as_json else []:
        if not out.is_terminal:
            out.raw(each.patch.encode(errors="surrogateescape"))
            continue
        in_header = True
        for line in each.patch.removesuffix("\n").split("\n"):
            in_header = in_header and not line.startswith("@@")
            out.line((line, "bold" if in_header else _DIFF_STYLES.get(line[:1], "dim")))
