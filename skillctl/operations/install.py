"""install: bring skills from git, the web, folders or archives into the store."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from skillctl.base.errors import SkillError
from skillctl.base.names import StrPaths, as_list, as_paths, split_commas, split_exclusions
from skillctl.base.preload import needed_next
from skillctl.base.results import Result, Skipped
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.install.options import Installed, InstallOptions, check_early
from skillctl.engine.resolve.sources import open_sources
from skillctl.formats.model import Summary, summary_fields
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.engine.resolve.plugins import ListedPlugin
    from skillctl.engine.resolve.selection import Choice
    from skillctl.formats.model import Severity


_WHILE_GIT_WORKS = (
    "skillctl.sources.git.objects",
    "skillctl.sources.discovery",
    "skillctl.engine.install.resolution",
    "skillctl.store.transaction.plan",
    "skillctl.store.transaction.commit",
    "skillctl.engine.transaction",
    "skillctl.engine.needs.files",
    "skillctl.engine.needs.detect",
    "skillctl.engine.install.dependencies",
    "skillctl.engine.screen",
    "skillctl.agents.visibility",
    "skillctl.engine.health.arrivals",
    "skillctl.engine.install.installer",
)


class Offer(Result):
    skills: list[Summary]
    problems: list[Skipped]
    duplicates: list[Skipped]
    nested: list[Skipped]
    # Those that a marketplace lists, and that live in other sources.
    plugins: list["ListedPlugin"]


def install(
    store: Store,
    sources: StrPaths,
    *,
    skills: Iterable[str] = (),
    except_: Iterable[str] = (),
    all: bool = False,
    follow: bool = False,
    plugin: bool = False,
    no_deps: bool = False,
    bundle: bool = False,
    name: str | None = None,
    editable: bool = False,
    agents: Iterable[str] = (),
    copy: bool = False,
    fail_on: "Severity | None" = None,
    approve: bool = False,
    force: bool = False,
    offline: bool = False,
    dry_run: bool = False,
    _choose: Callable[[list["Choice"]], list["Choice"]] | None = None,
) -> Installed:
    """Install the skills of one source or several, and those that they require, in one change."""
    wanted, excepted = _picks(skills, except_)
    options = InstallOptions(
        skills=wanted,
        excepted=excepted,
        everything=all,
        brings_dependencies=not no_deps,
        bundle=bundle,
        follow=follow,
        plugin=plugin,
        new_name=name,
        force=force,
        editable=editable,
        dry_run=dry_run,
        agents=as_list(agents),
        copy=copy,
        fail_on=fail_on,
        approve=approve,
        choose=_choose,
    )
    check_early(store, options)
    with fetcher_for(store, offline=offline) as fetcher:
        with needed_next(*_WHILE_GIT_WORKS):
            opened = open_sources(
                store, fetcher, _required(sources), wanted, excepted, options.agents
            )
            from skillctl.engine.install.resolution import resolve_skills

            resolution = resolve_skills(store, fetcher, opened, options)
        from skillctl.engine.install.installer import install_resolved

        return install_resolved(store, "install", resolution, options)


def offer(
    store: Store,
    sources: StrPaths,
    *,
    skills: Iterable[str] = (),
    except_: Iterable[str] = (),
    all: bool = False,
    plugin: bool = False,
    offline: bool = False,
) -> Offer:
    """List what `install` would choose from, as `install --list` does."""
    from skillctl.engine.resolve.resolver import TargetStore, select
    from skillctl.engine.resolve.selection import Excludes, sort_set_aside

    skills, excepted = _picks(skills, except_)
    with fetcher_for(store, offline=offline) as fetcher:
        opened = open_sources(store, fetcher, _required(sources), skills, excepted)
        target = TargetStore(store, everything=all)
        if plugin:
            from skillctl.engine.resolve.whole import select_plugins

            selection = select_plugins(opened, skills, TargetStore(store, fetcher), everything=True)
        else:
            selection = select(opened, skills, prefetch_up_to=0, target=target)
    Excludes(excepted).apply(selection)
    problems, duplicates, nested = sort_set_aside(selection.set_aside)
    selection.hide_what_is_outside(store)
    return Offer(
        skills=[
            Summary(**summary_fields(each.name, each.path, each.header))
            for _, each, _ in selection.chosen
            if each.header
        ],
        problems=problems,
        duplicates=duplicates,
        nested=nested,
        plugins=[each.described(store.root.parent) for each in selection.elsewhere],
    )


def _required(sources: StrPaths) -> list[str]:
    if typed := as_paths(sources):
        return typed
    raise SkillError("invalid-source", "no source was given", "Give one, or use `sync`.")


def _picks(skills: Iterable[str], except_: Iterable[str]) -> tuple[list[str], list[str]]:
    """Give what to take and what to leave out. `--skill '!b'` means `--except b`."""
    typed = [part for each in as_list(skills) for part in re.split(",(?=!)", each)]
    wanted, excluded = split_exclusions(typed)
    excepted = [part for each in (*excluded, *as_list(except_)) for part in split_commas(each)]
    return wanted, excepted
