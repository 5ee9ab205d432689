"""The store's skills that compete for the same requests, for `doctor` and `install`."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.base.results import Problem, skill_problem
from skillctl.engine.lint.visibility import other_headers
from skillctl.formats.header import ROLE_JSON, read_header
from skillctl.formats.model import Header
from skillctl.formats.source.canonical import source_key
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.search.overlap import Pair


def overlap_problems(
    store: Store, skills: Iterable[StoredSkill], only: str | None = None
) -> list[Problem]:
    """Warn of each pair among `skills`, or of the pairs that the skill `only` is in."""
    headers = {each.name: each.header for each in skills}
    entries = read_lock(store.root / LOCK).skills
    return [
        skill_problem(
            "overlap",
            "warning",
            store.root / first.name,
            f"{first.name} and {second.name} may compete for the same requests",
            f"Keep one, as with {command('disable', second.name)}, "
            "or say in a description what it is not for.",
        )
        for first, second in _pairs(store, headers, entries, None if only is None else {only})
    ]


def warn_of_overlap(
    store: Store, arrived: Mapping[str, Tree], entries: Mapping[str, Entry]
) -> None:
    """Say in one line which skills that just came compete with one from another source."""
    names = store.skill_names(arrived)
    if not arrived or len({_source(entries, name) for name in names}) < 2:
        return
    headers = other_headers(store, arrived)
    for name, tree in arrived.items():
        with suppress(SkillError, OSError):
            headers[name] = read_header(tree)
    pairs = [(a, b) for a, b in _pairs(store, headers, entries, arrived) if a.source != b.source]
    if pairs:
        (first, second), *rest = pairs
        more = f", and {report.count(len(rest), 'more pair')}" if rest else ""
        message = f"{first.name} may compete with {second.name}{more}; see {command('doctor')}"
        report.warn("overlap", message)


def _pairs(
    store: Store,
    headers: Mapping[str, Header],
    entries: Mapping[str, Entry],
    only: Collection[str] | None,
) -> list["Pair"]:
    """Compare the skills that a model can choose between."""
    from skillctl.search.overlap import Profile, competing_pairs

    disabled = store.disabled()
    profiles = [
        Profile(name, header.description, _source(entries, name))
        for name, header in headers.items()
        if header.is_for_models and header.file.lower() != ROLE_JSON and name not in disabled
    ]
    return competing_pairs(profiles, only)


def _source(entries: Mapping[str, Entry], name: str) -> str | None:
    return source_key(entries[name].source) if name in entries else None
