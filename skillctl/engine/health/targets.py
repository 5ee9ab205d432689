"""The skills to check: those of the store, of paths and sources, or all that the agents read."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skillctl.agents.audience import Audience
from skillctl.agents.folders import plain_links
from skillctl.base import report
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.delete import is_leftover
from skillctl.base.filetree.disk import StrPath, is_within, read_tree
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree, can_fork, is_below, join, without
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.ignored import is_unshareable, never_checked, never_searched
from skillctl.base.names import is_folder_name, top_of
from skillctl.formats import markdown
from skillctl.formats.header import SKILL_MD, find_file, main_file
from skillctl.formats.plugin import is_plugin
from skillctl.formats.source.spec import spell_path
from skillctl.sources import skill_folders
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.folder import folder_source
from skillctl.sources.git.worktree import git_ignored_in
from skillctl.sources.marketplace.manifests import read_plugins
from skillctl.sources.source import Source
from skillctl.store.agents import known_agents
from skillctl.store.files import count_skills, skills_at, stored_tree
from skillctl.store.holdings import holdings, outline
from skillctl.store.layers import Layers
from skillctl.store.layout import DEFAULT_NAME
from skillctl.store.lookup import find_skills, folder_meant, own_skills, warn_if_unsynced
from skillctl.store.scan import dangling_link
from skillctl.store.skill_files import SkillFiles
from skillctl.store.store import Store

_NOTHING_TO_CHECK = ("duplicate", "nested", "absent")


class Target(NamedTuple):
    # The folder's name.
    name: str
    # Its folder on the disk, or else its place in the source.
    path: str
    load: Callable[[], Tree]
    on_disk: bool = True
    in_store: bool = False
    # False for a folder of this machine, which a teammate's agent does not read.
    is_shared: bool = True
    # Gives what tools have left in its folder, which `load` leaves out.
    caches: Callable[[], Tree] = dict

    @property
    def may_fork(self) -> bool:
        """A source's files may come through a pipe, which workers cannot share."""
        return self.on_disk or (self.in_store and can_fork(self.load()))


def find_targets(store: Store, fetcher: Fetcher, typed: Sequence[str]) -> list[Target]:
    """Find what to check: by default the whole store. A plain name means its skill first."""
    if typed := typed or own_skills(store):
        found = (target for each in typed for target in _targets(store, fetcher, each))
        targets = list({target.path: target for target in found}.values())
    else:
        if behind := [report.short_path(each.root) for each in Layers(store).stores[1:]]:
            message = f"left out {report.some(behind)}, from SKILLS_PATH; name a folder to check it"
            report.warn("not-checked", message)
        targets = stored_targets(store)
    if not typed and warn_if_unsynced(store) and not targets:
        raise SkillError("no-skills", "no skill is installed yet", f"Run {command('sync')}.")
    if not targets:
        raise nothing_to_check(store, typed)
    return targets


def skills_among(targets: Iterable[Target]) -> int:
    return sum(count_skills([each.path]) if each.on_disk else 1 for each in targets)


def nothing_to_check(store: Store, typed: Sequence[str]) -> SkillError:
    where = report.some(list(typed)) or report.short_path(store.root)
    message = f"there is no skill to check in {where}{store.whitelist.scope}"
    return SkillError("no-skills", message, "Name a skill, its folder, or one that holds some.")


def means_stored_skills(store: Store, typed: str) -> bool:
    """Tell a name or a selector from a path or a source."""
    is_part = (
        ":" in typed and is_folder_name(top_of(typed)) and (store.root / top_of(typed)).is_dir()
    )
    is_name = (
        (is_folder_name(typed) and ":" not in typed)
        or is_part
        or typed.startswith(("set:", "from:"))
    )
    is_file = os.path.isfile(os.path.expanduser(typed)) and not os.path.lexists(store.root / typed)
    return is_name and not is_file and folder_meant(store, typed) is None


def _targets(store: Store, fetcher: Fetcher, typed: str) -> Iterator[Target]:
    path = Path(os.path.abspath(os.path.expanduser(typed)))
    if means_stored_skills(store, typed):
        yield from (
            on_disk(store, found.folder) for found in find_skills(store, [typed], inner=True)
        )
    elif path.is_dir():
        hidden = set(store.every_folder()).difference(store.skill_names())
        # A stored plugin is judged whole, however it is named.
        plugins = [store.root / each for each in holdings(store).plugins]
        tops = (
            next((p for p in plugins if is_within(p, path) and is_within(e, p)), e)
            for e in _skills_below(path)
        )
        for folder in dict.fromkeys(tops):
            if folder == path or folder.parent != store.root or folder.name not in hidden:
                yield on_disk(store, folder)
    elif path.is_file() and (holder := _holder(path)):
        yield on_disk(store, holder)
    elif not path.exists() and "#" not in typed and os.path.isdir(typed.partition("/")[0]):
        hint = f"Check the path. For a repository, write github:{typed}."
        raise SkillError("source-not-found", f"there is no file or folder '{typed}'", hint)
    else:
        yield from _in_source(store, fetcher, typed)


def _in_source(store: Store, fetcher: Fetcher, typed: str) -> Iterator[Target]:
    from skillctl.engine.resolve.resolver import select
    from skillctl.engine.resolve.sources import open_typed

    opened = open_typed(store, fetcher, typed)
    selection = select([opened], prefetch_up_to=0)
    others = [c for c in selection.set_aside if c.status not in _NOTHING_TO_CHECK]
    candidates = [choice.candidate for choice in selection.chosen] + others
    opened.source.prefetch(each.folder for each in candidates)
    for each in candidates:
        # An archive's root has no folder name of its own; it installs under the skill's.
        name = each.folder_name if each.folder else each.name
        place = join(opened.spec.location, each.folder)
        yield Target(name, place, partial(_load, opened.source, each.folder), on_disk=False)


def plugins_in(store: Store, fetcher: Fetcher, typed: str) -> Iterator[Target]:
    """Give what a source's plugins hold beside their skills."""
    from skillctl.engine.plugin import other_files
    from skillctl.engine.resolve.sources import open_typed

    path = os.path.abspath(os.path.expanduser(typed))
    is_in_a_skill = os.path.isfile(path) and _holder(Path(path))
    if means_stored_skills(store, typed) or is_in_a_skill or is_within(path, store.root):
        return
    spec, source = open_typed(store, fetcher, path if os.path.isdir(path) else typed)
    for each in read_plugins(source).here:
        is_meant = is_below(each.folder, spec.path) and spec.skill in (None, each.name)
        if is_meant and each.other_parts(source):
            place = join(path if os.path.isdir(path) else spec.location, each.folder)
            yield Target(each.name, place, partial(other_files, source, each), on_disk=False)


def _holder(file: Path) -> Path | None:
    """Find the skill that a file belongs to, since pre-commit passes the files that changed."""
    if file.suffix.lower() in (".zip", ".skill", ".gz", ".tgz", ".tar"):
        return None
    return next((each for each in file.parents if main_file(os.listdir(each))), None)


def _skills_below(folder: Path) -> list[Path]:
    """List the skills below a folder. Unlike an install, a check wants copies and broken ones."""
    is_repository = (folder / ".git").exists()
    if find_file(os.listdir(folder), SKILL_MD) and not is_repository:
        return [folder]
    # What git ignores, such as a virtual environment, is no part of a repository.
    ignored = git_ignored_in(folder) if is_repository else set()
    tree = read_tree(os.path.realpath(folder), lambda path: never_searched(path) or path in ignored)
    found = skill_folders.skill_folders(Source(tree, ""), "")
    if "" in found and not is_repository:
        return [folder]
    found = {each: names for each, names in found.items() if not _is_page(tree, each, names)}
    return [
        folder / each for each in found if skill_folders.enclosing_skill(each, found, False) is None
    ] or [folder]


def _is_page(tree: Tree, folder: str, names: list[str]) -> bool:
    """Whether this is a page such as docs/skill.md: in lower case, bare, and not among skills."""
    if names != [SKILL_MD.lower()] or "skills" in folder.replace(".", "").split("/"):
        return False
    with ignoring("limit"), suppress(OSError):
        return markdown.parse(tree[join(folder, names[0])].read()).frontmatter is None
    return False


def stored_targets(store: Store, names: Iterable[str] | None = None) -> list[Target]:
    """List the store's folders. A plugin is judged whole, and a library's group skill by skill."""
    files, chosen = SkillFiles(store), store.skill_names() if names is None else list(names)
    if store.is_library:
        chosen = list(holdings(store, chosen if names is not None else None).whole().values())
    root = os.path.join(store.root, "")
    return [_target(store, root + at.replace("/", os.sep), "/" not in at, files) for at in chosen]


def on_disk(store: Store, folder: Path) -> Target:
    if store.whitelist.hides_any and folder.parent == store.root:
        store.whitelist.require(folder.name)
    parent = folder.parent
    in_store = parent == store.root or os.path.realpath(parent) == os.path.realpath(store.root)
    return _target(store, str(folder), in_store, SkillFiles(store))


def _target(store: Store, folder: str, in_store: bool, files: SkillFiles) -> Target:
    own = _Folder(store, folder, files)
    return Target(os.path.basename(folder), folder, own.load, in_store=in_store, caches=own.caches)


class _Folder(NamedTuple):
    store: Store
    path: str
    files: SkillFiles

    def listing(self, _: StrPath, skip: Callable[[str], bool]) -> Tree:
        if is_link(self.path) and not os.path.isdir(self.path):
            raise dangling_link(self.path)
        return stored_tree(self.store, self.path, lambda path: never_checked(path) or skip(path))

    def load(self) -> Tree:
        return _load(folder_source(self.path, self.files.read(self.path, self.listing).own), "")

    def caches(self) -> Tree:
        if not self.files.read(self.path, self.listing).caches:
            return {}
        whole = _load(folder_source(self.path, self.listing(self.path, lambda _: False)), "")
        return self.files.split(self.path, whole).caches


def _load(source: Source, folder: str) -> Tree:
    return source.load(folder).tree


def skills_agents_read(audience: Audience) -> list[Target]:
    """List each skill once, the store's first. A link to one is that one, and so is a copy."""
    store = audience.store
    targets = stored_targets(store)
    stored = [each.name for each in targets if each.in_store]
    linked = {each.path: plain_links(each, stored) for each in audience.folders}
    for behind in Layers(store).stores[1:]:
        targets += (each._replace(in_store=False) for each in stored_targets(behind))
    others = [
        (top / name, is_shared)
        for top, is_shared in _agents_folders(audience)
        for name in store.names_in(top)
        # Agents keep their own skills in dot-folders.
        if name not in linked.get(top, ()) and (name[0] != "." or is_leftover(name))
    ]
    if not others:
        return targets
    inner = (store.root / at for at in holdings(store).folders.values() if "/" in at)
    known = [*targets, *(on_disk(store, each) for each in inner)]
    reached, namesakes = {_identity(e.path) for e in known}, {each.name: [each] for each in known}
    for place, is_shared in others:
        if _identity(place) in reached:
            continue
        # A plugin is one thing, whose hooks lie outside its skills.
        for folder in [place] if is_plugin(outline(place)) else skills_at(place):
            target = on_disk(store, folder)._replace(is_shared=is_shared)
            alike = namesakes.setdefault(target.name, [])
            if _identity(folder) not in reached and not any(_are_alike(target, e) for e in alike):
                targets.append(target)
                alike.append(target)
            reached.add(_identity(folder))
    return targets


def _are_alike(one: Target, other: Target) -> bool:
    with ignoring("limit", "invalid-skill"), suppress(OSError):
        return len({digest(without(each.load(), is_unshareable)) for each in (one, other)}) == 1
    return False


def _identity(folder: StrPath) -> object:
    """Be the same for every path to one folder. Asking for its real path is ten times slower."""
    with suppress(OSError):
        if (status := os.stat(folder)).st_ino:
            return status.st_dev, status.st_ino
    return os.path.realpath(folder)


def _folders_of(audience: Audience, agent: str) -> Iterator[tuple[Path, bool]]:
    """List an agent's folders, less those above the project that another store answers for."""
    for folder, is_in_project in audience.settings_of(agent).fixed_folders():
        is_above = is_in_project and not folder.is_relative_to(audience.store.project)
        if not (is_above and (folder.parents[1] / DEFAULT_NAME).is_dir()):
            yield folder, is_in_project


def _agents_folders(audience: Audience) -> list[tuple[Path, bool]]:
    agents = (each for each in audience.agents if each in known_agents())
    folders = [each for agent in agents for each in _folders_of(audience, agent)]
    folders.sort(key=lambda each: not each[1])
    return [(path, shared or audience.store.is_global) for path, shared in dict.fromkeys(folders)]


def warn_of_unchecked(audience: Audience, checked: Collection[Target]) -> None:
    """Name the folders of agents that are not linked, if they have skills of their own."""
    store, unread = audience.store, []
    read = {path for path, _ in _agents_folders(audience)}
    for agent in known_agents():
        for top, is_in_project in _folders_of(audience, agent):
            # A visible `skills/` is one agent's folder, but far more often the project's own work.
            if is_in_project == store.is_global or top in read or top in unread:
                continue
            if (store.is_global or top.parent.name.startswith(".")) and store.names_in(top):
                unread.append(top)
    reached = {_identity(each.path) for each in checked} if unread else set()
    for top in unread:
        skills = (each for name in store.names_in(top) for each in skills_at(top / name))
        if any(_identity(each) not in reached for each in skills):
            where, audit = report.short_path(top), command("audit", spell_path(str(top)))
            message = f"{where} was not checked, since no linked agent reads it; {audit} does that"
            report.warn("not-checked", message)
