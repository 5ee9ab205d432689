"""Choosing the plugins that an install takes whole."""

from collections.abc import Sequence

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import is_below
from skillctl.base.names import did_you_mean, selects, split_commas
from skillctl.engine.plugin import declared_skills
from skillctl.engine.resolve import plugins
from skillctl.engine.resolve.plugins import PREFIX, Listed
from skillctl.engine.resolve.resolver import TargetStore, warn_of_manifests
from skillctl.engine.resolve.selection import Choice, PluginPick, Selection
from skillctl.sources.discovery import whole_plugin
from skillctl.sources.fetcher import Opened
from skillctl.sources.marketplace.manifests import Plugin, read_plugins


def select_plugins(
    sources: Sequence[Opened], selectors: Sequence[str], target: TargetStore, everything: bool
) -> Selection:
    """Choose the plugins that the selectors mean, with those that they depend on."""
    selection, unmatched, known = Selection(), set(selectors), list[str]()
    for opened in sources:
        warn_of_manifests(opened, opened.spec.path)
        offered = _on_offer(opened)
        known += offered
        wanted = [part for e in (opened.spec.skill, *selectors) if e for part in split_commas(e)]
        names = [n for n in offered if any(selects(e.removeprefix(PREFIX), [n]) for e in wanted)]
        unmatched -= {
            e
            for e in selectors
            if any(selects(p.removeprefix(PREFIX), names) for p in split_commas(e))
        }
        if opened.spec.skill and not names:
            unmatched.add(opened.spec.skill)
        if not wanted:
            names = _unasked(opened, offered, everything)
        for name in names:
            there, plugin = _opened(opened, offered[name], target)
            candidate = whole_plugin(plugin)
            if there.source.resolve(plugin.folder) is None:
                raise plugins.has_no_skills(plugin, there)
            selection.chosen.append(Choice(there, candidate, name in wanted))
            for needed in (each for each in plugin.dependencies() if each not in names):
                if needed in offered:
                    names.append(needed)
                else:
                    plugins.warn_of_dependency(plugin, needed)
    for selector in sorted(unmatched):
        hint = did_you_mean(selector, known, "See what is on offer with --plugin --list.")
        raise SkillError("not-found", f"no plugin in the source matches '{selector}'", hint)
    return selection


def _on_offer(opened: Opened) -> dict[str, Plugin | Listed]:
    here = (e for e in read_plugins(opened.source).here if is_below(e.folder, opened.spec.path))
    offered: dict[str, Plugin | Listed] = {e.name or whole_plugin(e).name: e for e in here}
    return offered | {each.pointer.name: each for each in plugins.elsewhere(opened)}


def _unasked(opened: Opened, offered: dict[str, Plugin | Listed], everything: bool) -> list[str]:
    """Give the source's only plugin or, with `everything`, all that it holds itself."""
    here = {name: each for name, each in offered.items() if isinstance(each, Plugin)}
    own = [name for name, each in here.items() if each.folder == opened.spec.path]
    for names in (here if everything else (), own, offered):
        if len(names) == 1 or (names and everything and names is here):
            return list(names)
    if not offered:
        message = f"{opened.spec.location} has no plugin"
        raise SkillError("no-skills", message, "To install its skills, leave out --plugin.")
    message = f"{opened.spec.location} has {len(offered):,} plugins: {report.some(list(offered))}"
    raise SkillError("ambiguous-name", message, "Pick with --skill NAME, or take all with --all.")


def _opened(opened: Opened, plugin: Plugin | Listed, target: TargetStore) -> tuple[Opened, Plugin]:
    if isinstance(plugin, Plugin):
        return opened, plugin
    assert target.fetcher is not None
    return plugins.open_plugin(plugin, target.fetcher, target.store.root.parent)


def leave_skills_out(selection: Selection, excepted: Sequence[str]) -> None:
    """Apply --except, which may name a plugin or one of its skills."""
    unmatched, known = set(excepted), list[str]()
    for opened, candidate, _ in list(selection.chosen):
        assert candidate.whole is not None
        members = declared_skills(opened.source, candidate.whole) if excepted else {}
        known += members
        without = set()
        for selector in excepted:
            found = {e for e in members if selects(selector, (e, f"{candidate.name}:{e}"))}
            if not found and selects(selector, [candidate.name]):
                selection.chosen = [e for e in selection.chosen if e.candidate is not candidate]
            elif not found:
                continue
            without |= found
            unmatched.discard(selector)
        candidate.without = tuple(sorted(without))
    for selector in sorted(unmatched):
        hint = did_you_mean(selector, known, "See the skills with --list.")
        raise SkillError("not-found", f"no skill in the source matches --except '{selector}'", hint)
    if not selection.chosen:
        raise SkillError("no-skills", "--except leaves no plugin", "Leave out fewer.")


def plugin_behind(selection: Selection) -> PluginPick | None:
    """Find the plugin whose skills are all that was chosen, if it has other parts too."""
    chosen = {id(each.candidate) for each in selection.chosen}
    for pick in selection.plugins:
        is_all = chosen and chosen == set(map(id, pick.members))
        is_skill = any(each.folder == pick.plugin.folder for each in pick.members)
        if is_all and not is_skill and pick.plugin.other_parts(pick.source):
            return pick
    return None
