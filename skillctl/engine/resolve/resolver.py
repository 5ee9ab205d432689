"""Resolving names, globs and plugins to the skills of one source or several."""

from collections.abc import Sequence
from functools import cached_property

from skillctl.agents.detect import checked_agents
from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import is_below
from skillctl.base.hints import command
from skillctl.base.names import is_glob
from skillctl.engine.resolve import plugins
from skillctl.engine.resolve.plugins import Listed
from skillctl.engine.resolve.selection import Choice, PluginPick, Selection
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import SourceSpec
from skillctl.sources.discovery import Candidate, Preferences, discover, identity
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.sources.marketplace.manifests import Plugin, read_plugins
from skillctl.sources.selectors import (
    matching,
    named,
    namesakes,
    no_match,
    pick_by_folder,
    plugin_skills,
)
from skillctl.store.agents import known_agents
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, Lock, read_lock
from skillctl.store.store import Store


class TargetStore:
    """The store that skills are being chosen for.

    With a `fetcher`, a plugin that is picked by name is followed to where it lives. `agents` are
    those that are about to be linked, and `everything` takes what a repository's own plugin
    leaves out too.
    """

    def __init__(
        self,
        store: Store,
        fetcher: Fetcher | None = None,
        agents: Sequence[str] = (),
        everything: bool = False,
    ) -> None:
        self.store, self.fetcher = store, fetcher
        self._agents, self._everything = agents, everything

    @cached_property
    def _lock(self) -> Lock:
        try:
            return read_lock(self.store.root / LOCK)
        except SkillError:
            # A listing needs no lock, and an install has refused a damaged one already.
            return Lock()

    @cached_property
    def agents(self) -> list[str]:
        return list(dict.fromkeys([*self._lock.agents, *checked_agents(self.store, self._agents)]))

    def _installed_from(self, spec: SourceSpec) -> dict[str, Entry]:
        entries = self._lock.skills.items()
        return {name: entry for name, entry in entries if same_source(entry.source, spec.location)}

    def preferences(self, spec: SourceSpec) -> Preferences:
        known = known_agents()
        return Preferences(
            agents=[known[each].project_dirs for each in self.agents if each in known],
            locked={name: entry.path for name, entry in self._installed_from(spec).items()},
            undeclared=self._everything,
        )

    def warn_of_moved_pin(self, spec: SourceSpec, skills: list[Candidate]) -> None:
        """Say how to follow a marketplace that has moved its pin, since `update` stays put."""
        installed = self._installed_from(spec)
        behind = [
            c.name for c in skills if c.name in installed and installed[c.name].ref != spec.ref
        ]
        if behind and spec.kind == "git" and spec.ref:
            update = command("update", *behind, to=spec.ref)
            report.warn("ref-changed", f"the marketplace has another pin now; {update} follows it")


def select(
    sources: Sequence[Opened],
    selectors: Sequence[str] = (),
    *,
    prefetch_up_to: int = limits.SKILLS_WITHOUT_ASKING,
    target: TargetStore | None = None,
) -> Selection:
    """Choose the skills that the selectors mean, or all. Each must match in some source."""
    resolver = _Resolver(selectors, target)
    for opened in sources:
        resolver.take_from(opened, prefetch_up_to)
    try:
        return resolver.finish()
    except SkillError as error:
        # A comma separates names, unless a skill is really called that.
        split = resolver.split_unmatched()
        if error.code != "not-found" or split == list(selectors):
            raise
    return select(sources, split, prefetch_up_to=prefetch_up_to, target=target)


class _Resolver:
    def __init__(self, selectors: Sequence[str], target: TargetStore | None) -> None:
        self._selectors, self._target = selectors, target
        self._selection = Selection()
        self._matched: set[str] = set()
        self._asked: set[str] = set()
        # For the errors of selectors that match nothing.
        self._names: list[str] = []
        self._empty_plugins: dict[str, SkillError] = {}
        # Skills of picked plugins that lost their name to another skill of their source.
        self._losers: list[tuple[Choice, list[Candidate]]] = []

    def _preferences(self, spec: SourceSpec) -> Preferences:
        return self._target.preferences(spec) if self._target else Preferences()

    def take_from(self, opened: Opened, prefetch_up_to: int) -> None:
        spec, source = opened
        preferences = self._preferences(spec)
        wanted = [spec.skill, *self._selectors] if spec.skill else list(self._selectors)
        if not wanted:
            candidates = discover(
                source, spec.path, prefetch_up_to=prefetch_up_to, preferences=preferences
            )
            self._take_all(opened, candidates)
        elif picked := pick_by_folder(source, spec.path, wanted, preferences.locked):
            self._add(opened, picked, named=True)
            self._matched.update(wanted)
        else:
            candidates = discover(
                source, spec.path, preferences=preferences._replace(fixtures=True, undeclared=True)
            )
            self._take_some(opened, candidates, wanted)

    def _add(self, opened: Opened, candidates: list[Candidate], named: bool) -> None:
        for each in candidates:
            if each.status == "offered":
                self._selection.chosen.append(Choice(opened, each, named))
            else:
                self._selection.set_aside.append(each)

    def _take_all(self, opened: Opened, candidates: list[Candidate]) -> None:
        elsewhere = plugins.elsewhere(opened)
        only_lists = self._target is not None and self._target.fetcher is None
        is_empty = all(each.status == "absent" for each in candidates)
        has_more = any(
            any(plugins.in_submodules(opened, e)) for e in read_plugins(opened.source).here
        )
        if is_empty and not ((elsewhere and only_lists) or has_more):
            raise _no_skills(opened, candidates, elsewhere)
        warn_of_manifests(opened, opened.spec.path)
        self._add(opened, candidates, named=False)
        self._selection.elsewhere += elsewhere
        for plugin in read_plugins(opened.source).here:
            if is_below(plugin.folder, opened.spec.path):
                members = plugin_skills(candidates, plugin)
                self._selection.plugins.append(PluginPick(opened.source, plugin, members))
                self._take_from_submodules(opened, plugin, named=False)

    def _take_from_submodules(self, opened: Opened, plugin: Plugin, named: bool) -> bool:
        """Take the skills that a plugin lists in a submodule, from there and at that commit."""
        if self._target is None or self._target.fetcher is None:
            return False
        found = False
        for path, listed in plugins.in_submodules(opened, plugin):
            there, _ = plugins.open_plugin(
                listed, self._target.fetcher, self._target.store.root.parent
            )
            skills = discover(
                there.source, there.spec.path, preferences=self._preferences(there.spec)
            )
            self._add(there, skills, named)
            self._selection.set_aside = [e for e in self._selection.set_aside if e.folder != path]
            found = found or bool(skills)
        return found

    def _take_some(self, opened: Opened, candidates: list[Candidate], wanted: list[str]) -> None:
        elsewhere = plugins.elsewhere(opened)
        self._names += [each.name for each in candidates if each.status in ("offered", "internal")]
        self._names += [each.name for each in read_plugins(opened.source).here]
        self._names += [each.pointer.name for each in elsewhere]
        for selector in wanted:
            if self._take(opened, candidates, selector):
                self._matched.add(selector)
                continue
            if not (candidates or elsewhere or selector in self._empty_plugins):
                raise _no_skills(opened, candidates, elsewhere)
            warn_of_manifests(opened, opened.spec.path)
            if selector == opened.spec.skill:
                raise self._no_match(selector, after_at_sign=True)

    def _take(self, opened: Opened, candidates: list[Candidate], selector: str) -> bool:
        """Take what one selector means. A skill's name wins over a plugin's."""
        is_name = not is_glob(selector)
        skill = named(candidates, selector) if is_name else None
        plugin = plugins.find_plugin(opened, selector) if is_name else None
        if plugin and not (skill and skill.header and not skill.is_fixture):
            if self._take_plugin(opened, candidates, plugin, selector):
                return True
        elif plugin and skill:
            self._note_namesake_plugin(opened, candidates, plugin, skill)
        was_offered = skill is not None and skill.status == "offered"
        matches = matching(candidates, selector)
        self._add(opened, matches, is_name)
        if skill and was_offered and selector == skill.name:
            self._selection.set_aside += namesakes(candidates, skill)
        return bool(matches)

    def _note_namesake_plugin(
        self, opened: Opened, candidates: list[Candidate], plugin: Plugin | Listed, skill: Candidate
    ) -> None:
        """Say how to get a plugin whose name was taken for a skill's, if it has more to give."""
        if isinstance(plugin, Plugin):
            members = plugin_skills(candidates, plugin)
            self._selection.plugins.append(PluginPick(opened.source, plugin, members))
            if all(each.name == skill.name for each in members):
                return
            name = plugin.name
        else:
            name = plugin.pointer.name
        message = f"took the skill {name}; for that plugin, write --skill {plugins.PREFIX}{name}"
        report.warn("ambiguous-pick", message)

    def _take_plugin(
        self, opened: Opened, candidates: list[Candidate], plugin: Plugin | Listed, selector: str
    ) -> bool:
        listing, offered = opened, candidates
        if isinstance(plugin, Plugin):
            warn_of_manifests(opened, plugin.folder)
            members = plugin_skills(candidates, plugin)
        elif self._target is None or self._target.fetcher is None:
            self._selection.elsewhere.append(plugin)
            return True
        else:
            base = self._target.store.root.parent
            opened, plugin = plugins.open_plugin(plugin, self._target.fetcher, base)
            candidates = discover(
                opened.source, opened.spec.path, preferences=self._preferences(opened.spec)
            )
            members = plugin_skills(candidates, plugin)
            members = members or [each for each in candidates if each.status == "offered"]
            self._target.warn_of_moved_pin(opened.spec, members)
        has_more = self._take_from_submodules(opened, plugin, named=True)
        self._asked.add(plugin.name)
        for name in (each for each in plugin.dependencies() if each not in self._asked):
            if (needed := plugins.find_plugin(listing, name)) is None:
                plugins.warn_of_dependency(plugin, name)
            elif not members:
                # With skills of its own, those that require another's say so themselves.
                has_more |= self._take_plugin(listing, offered, needed, name)
        if not members:
            self._empty_plugins[selector] = plugins.has_no_skills(plugin, opened)
            return has_more
        self._selection.plugins.append(PluginPick(opened.source, plugin, members))
        for each in members:
            if each.status in ("clash", "duplicate", "nested", "fixture") and each.header:
                self._losers.append((Choice(opened, each, True), candidates))
            else:
                self._add(opened, [each], named=True)
        return True

    def _settle_losers(self) -> None:
        """Give each its name, unless another chosen or installed skill has that."""
        holders = {choice.candidate.name: choice.candidate for choice in self._selection.chosen}
        for (opened, loser, _), candidates in self._losers:
            locked = self._preferences(opened.spec).locked.get(loser.name)
            installed = next((each for each in candidates if each.path == locked), None)
            holder = holders.setdefault(loser.name, installed or loser)
            is_near = any(each is holder for each in candidates)
            if holder is loser:
                loser.set_aside("offered", "")
            elif is_near and identity(opened.source, holder) == identity(opened.source, loser):
                loser = holder
            else:
                loser.lose_to(holder)
            self._add(opened, [loser], named=True)

    def _no_match(self, selector: str, after_at_sign: bool) -> SkillError:
        known = self._empty_plugins.get(selector)
        return known or no_match(selector, self._names, after_at_sign)

    def split_unmatched(self) -> list[str]:
        """Give the selectors, with those that matched nothing split at commas and spaces."""
        parts = []
        for each in self._selectors:
            parts += [each] if each in self._matched else each.replace(",", " ").split()
        return parts or list(self._selectors)

    def finish(self) -> Selection:
        for selector in self._selectors:
            if selector not in self._matched:
                raise self._no_match(selector, after_at_sign=False)
        self._settle_losers()
        selection = self._selection
        unique = {(id(c.opened.source), c.candidate.folder): c for c in selection.chosen}
        selection.chosen = sorted(unique.values(), key=lambda choice: choice.candidate.name)
        aside = {id(each): each for each in selection.set_aside if each.status != "offered"}
        selection.set_aside = list(aside.values())
        return selection


def warn_of_manifests(opened: Opened, folder: str) -> None:
    for path, fault in read_plugins(opened.source).unreadable.items():
        if is_below(path, folder):
            report.warn("ignored-file", f"ignored {path}, which {fault}")


def _no_skills(opened: Opened, gaps: list[Candidate], elsewhere: list[Listed]) -> SkillError:
    spec, source = opened
    message = f"{spec.location} has no skills{f' in {spec.path}' if spec.path else ''}"
    if elsewhere:
        hint = "Its plugins live elsewhere: see them with --list, and pick one with --skill."
        return SkillError("no-skills", f"{message} of its own", hint)
    if gaps:
        return SkillError("no-skills", message, f"{gaps[0].path}: {gaps[0].reason}. {gaps[0].hint}")
    if spec.path and source.resolve(spec.path) is None:
        wanted = spec.path.rpartition("/")[2]
        return SkillError(
            "not-found",
            f"{spec.location} has no folder '{spec.path}'",
            f"Check the path, or look for it by name with --skill {wanted}.",
        )
    hint = "A skill is a folder with a SKILL.md, or with a role's skill.json."
    return SkillError("no-skills", message, hint)
