"""Bringing skills from opened sources into the store, as one change."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.nodes import link_to
from skillctl.base.ignored import is_unshareable
from skillctl.base.names import check_new_name
from skillctl.base.results import Record, Result, Skipped
from skillctl.checks.auditing import Severity
from skillctl.engine.applying import change
from skillctl.engine.choosing import select
from skillctl.engine.gitignored import warn_of_git_ignored
from skillctl.engine.placing import Delivery, Placement, place
from skillctl.engine.pristine import cache_download
from skillctl.engine.recipient import Recipient
from skillctl.engine.remarks import warn_of_selection
from skillctl.engine.selection import Choice, Selection, sort_set_aside
from skillctl.engine.sightings import warn_of_sightings
from skillctl.formats.header import read_header
from skillctl.formats.naming import with_name
from skillctl.formats.sourcespec import SourceSpec
from skillctl.links.choosing import checked_agents
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.store import lookup
from skillctl.store.files import stored_tree
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.plan import Plan

STDIN = SourceSpec("local", "stdin", "")
_FAULTS_OF_ONE_SKILL = (
    "limit",
    "invalid-skill",
    "not-found",
    "source-not-found",
    "invalid-archive",
    "unsafe-archive",
)
# The others leave no doubt about what the author meant.
_DOUBTFUL_LENIENCIES = ("invalid-yaml", "invalid-json", "guessed-encoding")


@dataclass(frozen=True)
class InstallOptions:
    skills: Sequence[str] = ()
    everything: bool = False
    new_name: str | None = None
    force: bool = False
    editable: bool = False
    dry_run: bool = False
    # To link along with the install, by copies if `copy` is set.
    agents: Sequence[str] = ()
    copy: bool = False
    fail_on: Severity | None = None
    # Narrows the skills on offer, as the interactive picker does.
    choose: Callable[[list[Choice]], list[Choice]] | None = field(default=None, repr=False)


class InstalledSkill(Record):
    name: str
    # Its folder in the source.
    path: str


class Installed(Result):
    installed: list[InstalledSkill]
    unchanged: list[InstalledSkill]
    skipped: list[Skipped]
    duplicates: list[Skipped]
    nested: list[Skipped]


class NothingInstallable(SkillError):
    def __init__(self, first: Candidate, result: Installed) -> None:
        super().__init__(
            "no-skills", f"nothing could be installed: {first.path}: {first.reason}", first.hint
        )
        self.result = result


def check_early(store: Store, options: InstallOptions) -> None:
    """What can fail without fetching should not wait for a fetch."""
    if options.new_name is not None:
        lookup.new_name(store, options.new_name)
    if not read_lock(store.root / LOCK).agents:
        store.serve_this_project()
    checked_agents(store, options.agents)


def install_from(
    store: Store, action: str, fetcher: Fetcher, sources: list[Opened], options: InstallOptions
) -> Installed:
    batch = sys.maxsize if options.everything else limits.SKILLS_WITHOUT_ASKING
    recipient = Recipient(store, fetcher, options.agents, options.everything)
    selection = select(
        sources, options.skills, prefetch_up_to=0 if options.choose else batch, recipient=recipient
    )
    _narrow(store, selection, options)
    for opened in selection.sources:
        opened.source.prefetch(c.candidate.folder for c in selection.chosen if c.opened is opened)
    deliveries = []
    for done, choice in enumerate(selection.chosen):
        report.progress("Checking skills", done, len(selection.chosen))
        try:
            deliveries.append(_delivery(store, choice, options))
        except SkillError as error:
            if choice.named or error.code not in _FAULTS_OF_ONE_SKILL:
                raise
            choice.candidate.set_aside("broken", error.message, error.hint)
            selection.set_aside.append(choice.candidate)
    if not deliveries:
        raise _nothing_installable(selection.set_aside)

    def fill(plan: Plan) -> Placement:
        for agent in checked_agents(store, options.agents):
            plan.lock.agents[agent] = (
                "copy" if options.copy else plan.lock.agents.get(agent, "link")
            )
        return place(plan, deliveries, options.force)

    placement = change(store, action, fill, options.dry_run, fail_on=options.fail_on)
    if placement.installed:
        _warn_of_sources([opened.spec for opened in selection.sources])
        warn_of_selection(selection, {each.path for each in placement.installed})
        _warn_of_deliveries(placement)
        warn_of_git_ignored(store, placement.installed)
        arrived = {each.name: each.files for each in placement.installed}
        headers = {each.name: each.header for _, each, _ in selection.chosen}
        warn_of_sightings(store, arrived, recipient.agents, headers)
    return _result(placement, selection.set_aside)


def _result(placement: Placement, set_aside: list[Candidate], *, warns: bool = True) -> Installed:
    skipped, duplicates, nested = sort_set_aside(set_aside, warns=warns)
    return Installed(
        installed=[InstalledSkill(name=each.name, path=each.path) for each in placement.installed],
        unchanged=[InstalledSkill(name=each.name, path=each.path) for each in placement.unchanged],
        skipped=skipped,
        duplicates=duplicates,
        nested=nested,
    )


def _nothing_installable(set_aside: list[Candidate]) -> NothingInstallable:
    first = next((each for each in set_aside if each.hint), set_aside[0])
    # The error says all that there is to say of a lone skill.
    result = _result(Placement([], [], {}), set_aside, warns=len(set_aside) > 1)
    return NothingInstallable(first, result)


def _warn_of_sources(specs: list[SourceSpec]) -> None:
    for spec in specs:
        if spec.kind == "web" and spec.address.partition("?")[2] != spec.location.partition("?")[2]:
            report.warn(
                "secret-not-locked",
                f"the lock records {spec.location}, without the parameters that look like "
                "secrets; if the address needs them, sync and update cannot fetch it",
            )


def _warn_of_deliveries(placement: Placement) -> None:
    for name, refs in placement.redirected.items():
        old, new = (ref or "no ref" for ref in refs)
        report.warn("ref-changed", f"{name} has the same files, but follows {new} instead of {old}")
    for delivery in placement.installed:
        for warning in delivery.warnings:
            report.warn("odd-content", f"{delivery.name}: {warning}")


def _narrow(store: Store, selection: Selection, options: InstallOptions) -> None:
    if options.new_name is None:
        for choice in selection.chosen:
            if choice.named:
                store.whitelist.require(choice.candidate.name)
        selection.hide_what_is_outside(store)
    if options.choose and selection.chosen:
        selection.chosen = options.choose(selection.chosen)
    found = len(selection.chosen)
    if options.new_name is not None and found > 1:
        raise SkillError(
            "too-many-skills",
            f"--as names one skill, but {found:,} were found",
            "Pick one with --skill.",
        )
    if found > limits.SKILLS_WITHOUT_ASKING and not (
        options.everything or options.skills or options.choose
    ):
        raise SkillError(
            "too-many-skills",
            f"found {found:,} skills, over the default limit of {limits.SKILLS_WITHOUT_ASKING}",
            "Pick with --skill or -i, see them with --list, or take them all with --all.",
        )


def _delivery(store: Store, choice: Choice, options: InstallOptions) -> Delivery:
    (spec, source), candidate = choice.opened, choice.candidate
    name = check_new_name(options.new_name) if options.new_name is not None else candidate.name
    if options.editable:
        link = {"": link_to(_link_target(store, spec, candidate))}
        files = stored_tree(store, os.path.join(spec.address, candidate.folder), is_unshareable)
        return Delivery(name, candidate.path, None, link, link, files, [])
    upstream, warnings = source.load(candidate.folder)
    # An index only advertises a skill; its files have the last word.
    header = (
        candidate.header if candidate.header and candidate.header.file else read_header(upstream)
    )
    warnings += [each.message for each in header.leniencies if each.rule in _DOUBTFUL_LENIENCIES]
    cache_download(spec, upstream)
    renamed = name != candidate.name
    entry = Entry(spec.location, spec.ref, candidate.path, source.commit, "", renamed)
    pristine = with_name(upstream, name) if renamed else upstream
    recorded = None if spec is STDIN else entry
    return Delivery(name, candidate.path, recorded, upstream, pristine, pristine, warnings)


def _link_target(store: Store, spec: SourceSpec, candidate: Candidate) -> str:
    if spec.kind != "local" or not os.path.isdir(spec.address):
        raise SkillError(
            "invalid-source",
            f"--editable needs a local folder, and {spec.location} is not one",
            "Clone or unpack it first.",
        )
    target = os.path.realpath(os.path.join(spec.address, candidate.folder))
    if is_within(target, store.root):
        raise SkillError(
            "invalid-source", f"{spec.location} is inside the store already", "Edit it where it is."
        )
    # Inside the project a relative link survives a move or a clone.
    if is_within(target, store.root.parent):
        return os.path.relpath(target, os.path.realpath(store.root))
    return target
