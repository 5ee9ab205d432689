"""install and import: bring skills from sources into the store, as one change."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.nodes import link_to
from skillctl.base.ignored import is_unshareable
from skillctl.base.names import check_new_name
from skillctl.checks.auditing import Severity
from skillctl.checks.header_rules import is_unloadable
from skillctl.engine.applying import change
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.placing import Arrival, Placement, place
from skillctl.engine.pristine import cache_download
from skillctl.engine.screening import screen
from skillctl.engine.selection import Choice, Selection, open_typed, select
from skillctl.formats.header import read_header
from skillctl.formats.naming import with_name
from skillctl.formats.sourcespec import SourceSpec
from skillctl.operations.link import checked_agents
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Opened
from skillctl.store.files import stored_tree
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.plan import Plan

_STDIN = SourceSpec("local", "stdin", "")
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
    offline: bool = False
    dry_run: bool = False
    # To link along with the install, by copies if `copy` is set.
    agents: Sequence[str] = ()
    copy: bool = False
    fail_on: Severity | None = None
    # Narrows the skills on offer, as the interactive picker does.
    choose: Callable[[list[Choice]], list[Choice]] | None = field(default=None, repr=False)


class Installation(NamedTuple):
    installed: list[Arrival]
    unchanged: list[Arrival]
    set_aside: list[Candidate]


class NothingInstallable(SkillError):
    def __init__(self, set_aside: list[Candidate]) -> None:
        first = next((each for each in set_aside if each.hint), set_aside[0])
        super().__init__(
            "no-skills", f"nothing could be installed: {first.path}: {first.reason}", first.hint
        )
        self.set_aside = set_aside


def offer(store: Store, sources: Sequence[str], options: InstallOptions) -> Selection:
    """What `install` would choose from."""
    with fetcher_for(store, offline=options.offline) as fetcher:
        opened = [open_typed(store, fetcher, typed) for typed in sources]
        selection = select(opened, options.skills, prefetch_up_to=0)
    selection.chosen = [each for each in selection.chosen if store.allows(each.candidate.name)]
    return selection


def install(store: Store, sources: Sequence[str], options: InstallOptions) -> Installation:
    _check_early(store, options)
    with fetcher_for(store, offline=options.offline) as fetcher:
        opened = [open_typed(store, fetcher, typed) for typed in sources]
        return _install(store, "install", opened, options)


def import_files(
    store: Store, files: Sequence[str | IO[bytes]], options: InstallOptions
) -> Installation:
    _check_early(store, options)
    with fetcher_for(store) as fetcher:
        opened = []
        for file in files:
            if not isinstance(file, str):
                opened.append(Opened(_STDIN, fetcher.open_stream(file)))
            elif file.startswith(("/dev/stdin", "/dev/fd/")):
                # It cannot be read again, so it is no source for the lock.
                with open(file, "rb") as stream:
                    opened.append(Opened(_STDIN, fetcher.open_stream(stream)))
            elif os.path.isfile(os.path.expanduser(file)):
                opened.append(open_typed(store, fetcher, file))
            else:
                raise SkillError(
                    "source-not-found",
                    f"{file} is not a file",
                    "Check the path. For a folder or a URL, use `skillctl install`.",
                )
        return _install(store, "import", opened, options)


def _check_early(store: Store, options: InstallOptions) -> None:
    """What can fail without fetching should not wait for a fetch."""
    if options.new_name is not None:
        store.check_allowed(check_new_name(options.new_name))
    checked_agents(store, options.agents)
    read_lock(store.root / LOCK)


def _install(
    store: Store, action: str, sources: list[Opened], options: InstallOptions
) -> Installation:
    batch = sys.maxsize if options.everything else limits.SKILLS_WITHOUT_ASKING
    selection = select(sources, options.skills, prefetch_up_to=0 if options.choose else batch)
    _narrow(store, selection, options)
    for opened in sources:
        opened.source.prefetch(c.candidate.folder for c in selection.chosen if c.opened is opened)
    arrivals = []
    for done, choice in enumerate(selection.chosen):
        report.progress("Checking skills", done, len(selection.chosen))
        try:
            arrivals.append(_arrival(store, choice, options))
        except SkillError as error:
            if choice.named or error.code not in _FAULTS_OF_ONE_SKILL:
                raise
            choice.candidate.set_aside("broken", error.message, error.hint)
            selection.set_aside.append(choice.candidate)
    if not arrivals:
        raise NothingInstallable(selection.set_aside)

    def fill(plan: Plan) -> Placement:
        for agent in checked_agents(store, options.agents):
            plan.lock.agents[agent] = (
                "copy" if options.copy else plan.lock.agents.get(agent, "link")
            )
        placement = place(plan, arrivals, options.force)
        if options.fail_on:
            _screen(placement.installed, options.fail_on)
        return placement

    placement = change(store, action, fill, options.dry_run)
    if placement.installed:
        _warn_of_sources([opened.spec for opened in sources])
        _warn_of_arrivals(placement, is_screened=bool(options.fail_on))
    return Installation(placement.installed, placement.unchanged, selection.set_aside)


def _warn_of_sources(specs: list[SourceSpec]) -> None:
    for spec in specs:
        if spec.kind == "web" and spec.address.partition("?")[2] != spec.location.partition("?")[2]:
            report.warn(
                "secret-not-locked",
                f"the lock records {spec.location}, without the parameters that look like "
                "secrets; if the address needs them, sync and update cannot fetch it",
            )


def _warn_of_arrivals(placement: Placement, is_screened: bool) -> None:
    for name, refs in placement.redirected.items():
        old, new = (ref or "no ref" for ref in refs)
        report.warn("ref-changed", f"{name} has the same files, but follows {new} instead of {old}")
    for arrival in placement.installed:
        for warning in arrival.warnings:
            report.warn("odd-content", f"{arrival.name}: {warning}")
    try:
        if not is_screened:
            _screen(placement.installed, None)
    except OSError as error:
        # The change stands, so this is no failure of the command.
        report.warn("unreadable", f"the audit was cut short ({error}); run `skillctl audit`")
    if unloadable := [arrival.name for arrival in placement.installed if arrival.needs_fix]:
        report.warn(
            "strict-header",
            f"strict agents skip {report.some(unloadable)}; `skillctl validate --fix` mends that",
        )


def _screen(arrivals: list[Arrival], fail_on: Severity | None) -> None:
    for done, arrival in enumerate(arrivals):
        report.progress("Auditing skills", done, len(arrivals))
        screen(arrival.name, arrival.files, None, fail_on)


def _narrow(store: Store, selection: Selection, options: InstallOptions) -> None:
    if options.new_name is None:
        for choice in selection.chosen:
            if choice.named:
                store.check_allowed(choice.candidate.name)
            if not store.allows(choice.candidate.name):
                choice.candidate.set_aside(
                    "hidden", "outside the whitelist", "Add it to the whitelist."
                )
                selection.set_aside.append(choice.candidate)
        selection.chosen = [c for c in selection.chosen if c.candidate.status == "offered"]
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


def _arrival(store: Store, choice: Choice, options: InstallOptions) -> Arrival:
    (spec, source), candidate = choice.opened, choice.candidate
    name = check_new_name(options.new_name) if options.new_name is not None else candidate.name
    if options.editable:
        link = {"": link_to(_link_target(store, spec, candidate))}
        files = stored_tree(store, os.path.join(spec.address, candidate.folder), is_unshareable)
        return Arrival(name, candidate.path, None, link, link, files, [], False)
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
    recorded = None if spec is _STDIN else entry
    needs_fix = is_unloadable(header, upstream)
    return Arrival(
        name, candidate.path, recorded, upstream, pristine, pristine, warnings, needs_fix
    )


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
