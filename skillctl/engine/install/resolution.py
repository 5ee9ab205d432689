"""Settling which skills an install takes, and fetching their files."""

import sys
from typing import NamedTuple

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.engine.install.options import InstallOptions
from skillctl.engine.resolve.resolver import TargetStore, select
from skillctl.engine.resolve.selection import Choice, Excludes, Selection
from skillctl.formats.source.canonical import same_source
from skillctl.sources.discovery import whole_plugin
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.store import Store


class Resolution(NamedTuple):
    # As the user gave them. A plugin may have led the selection to others.
    sources: list[Opened]
    selection: Selection
    target: TargetStore


def resolve_skills(
    store: Store, fetcher: Fetcher, sources: list[Opened], options: InstallOptions
) -> Resolution:
    batch = sys.maxsize if options.everything or options.follow else limits.SKILLS_WITHOUT_ASKING
    target = TargetStore(store, fetcher, options.agents, options.everything)
    if options.plugin:
        from skillctl.engine.resolve.whole import select_plugins

        selection = select_plugins(sources, options.skills, target, options.everything)
    else:
        selection = select(
            sources, options.skills, prefetch_up_to=0 if options.choose else batch, target=target
        )
        selection = _whole_if_wanted(store, selection, options) or selection
    _narrow(store, selection, options)
    selection.prefetch()
    if any(each.opened.spec.tag for each in selection.chosen):
        from skillctl.engine.upstream.ranges import Ranges

        # With no better version, the screen refuses this one.
        ranges = Ranges(store, fetcher)
        selection.chosen = [ranges.best_choice(each) or each for each in selection.chosen]
    return Resolution(sources, selection, target)


def _whole_if_wanted(
    store: Store, selection: Selection, options: InstallOptions
) -> Selection | None:
    """Offer a plugin whole, if its skills were asked for and that would drop its other parts."""
    if (
        not selection.plugins
        or options.bundle
        or options.follow
        or options.new_name
        or options.choose
    ):
        return None
    from skillctl.engine.resolve.whole import plugin_behind

    if (pick := plugin_behind(selection)) is None:
        return None
    candidate, parts = whole_plugin(pick.plugin), ", ".join(pick.plugin.other_parts(pick.source))
    question = f"{candidate.name} is a plugin, which also has {parts}. Install it whole?"
    opened, held = (
        selection.chosen[0].opened,
        read_lock(store.root / LOCK).skills.get(candidate.name),
    )
    is_held = held and held.plugin and same_source(held.source, opened.spec.location)
    if not (is_held or report.ask(question, default=True)):
        return None
    return Selection([Choice(opened, candidate, named=True)])


def _narrow(store: Store, selection: Selection, options: InstallOptions) -> None:
    if selection.chosen and all(each.candidate.whole for each in selection.chosen):
        from skillctl.engine.resolve.whole import leave_skills_out

        leave_skills_out(selection, options.excepted)
    else:
        Excludes(options.excepted).apply(selection)
    if options.new_name is None:
        for choice in selection.chosen:
            if choice.named:
                store.whitelist.require(choice.candidate.name, choice.opened.spec.location)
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
        options.everything or options.follow or options.skills or options.choose
    ):
        raise SkillError(
            "too-many-skills",
            f"found {found:,} skills, over the default limit of {limits.SKILLS_WITHOUT_ASKING}",
            "Pick with --skill or -i, see them with --list, or take them all with --all.",
        )
