"""publish: a library of skills, as a static site or as a marketplace for a git repository."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree
from skillctl.base.names import StrPaths, as_list, as_paths
from skillctl.base.results import Record, Result
from skillctl.engine.export.zip import Packable, report_packing
from skillctl.engine.needs.installed import lacking_skills
from skillctl.operations.publish.earlier import sift
from skillctl.operations.publish.index import render_index
from skillctl.operations.publish.library import SiteMaker
from skillctl.operations.publish.marketplace import Marketplace
from skillctl.operations.publish.page import FRONT_PAGE, front_page, page_of
from skillctl.operations.publish.selection import header_of, publishable
from skillctl.operations.publish.site import Site
from skillctl.store.consistency import reading
from skillctl.store.lookup import skills_in
from skillctl.store.policy import policy_of
from skillctl.store.store import Store


class PublishedSkill(Record):
    name: str
    digest: str


class Published(Result):
    path: str
    published: list[PublishedSkill]
    # For a marketplace: each agent's commands to install from it, where URL is the repository's.
    install: Mapping[str, list[str]] = {}


def publish(
    store: Store,
    site: StrPath,
    names: Iterable[str] = (),
    *,
    marketplace: bool = False,
    name: str | None = None,
    include: StrPaths = (),
    keep: bool = True,
    prune: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> Published:
    """Write a library of the named skills, or of all, into the folder `site`.

    The archives of earlier versions stay for those who have locked them, unless `prune` is set
    or `keep` is not. With `marketplace` the folder becomes a plugin marketplace, called `name`.
    """
    typed, included = as_list(names), as_paths(include)
    folder = Path(os.path.abspath(os.path.expanduser(site)))
    if marketplace:
        return _publish_marketplace(
            store, Marketplace(store, folder, force, name), typed, included, dry_run
        )
    if name is not None:
        raise SkillError("usage", "only a marketplace has a name", "Add --marketplace.")
    destination = Site(store, folder, force)

    def pack() -> tuple[dict[str, Packable], SiteMaker]:
        skills = publishable(store, typed or None, included, takes_plugins=False)
        maker = SiteMaker(store, destination, skills)
        maker.make(dry_run)
        return skills, maker

    skills, maker = reading(store, pack)
    made = maker.made
    _report_gaps(store, skills)
    for cause in dict.fromkeys(cause for each in made.values() for cause in each.faults):
        skipped = report.some([n for n, each in made.items() if cause in each.faults])
        report.warn("not-conforming", f"other clients will skip {skipped}: {cause}")
    if leaving := sorted(destination.skill_names() - skills.keys()):
        message = f"no longer on the site: {', '.join(leaving)}. Publish them with the others"
        report.warn("unpublished", message)
    if not dry_run:
        index = render_index([each.entry for each in made.values()])
        pages = maker.pages | {FRONT_PAGE: front_page({n: header_of(s) for n, s in skills.items()})}
        maker.remember(edited=destination.finish(index, pages, set(map(page_of, skills))))
        current = {each.archive for each in made.values()}
        sift(destination.archives, current, policy_of(store), [*skills.values()], prune or not keep)
    listed = [PublishedSkill(name=n, digest=each.entry["digest"]) for n, each in made.items()]
    return Published(path=str(folder), published=listed)


def _publish_marketplace(
    store: Store, market: Marketplace, typed: list[str], include: list[str], dry_run: bool
) -> Published:
    if market.is_in_place and typed:
        message = f"{market.folder} has its own skills/, all of which agents would get"
        raise SkillError("usage", message, "Name no skills, or choose another folder.")

    def write() -> tuple[dict[str, Packable], dict[str, Tree]]:
        named = typed or None
        if market.is_in_place:
            # Nothing can be left out, so each counts as named.
            named = [str(each.folder) for each in skills_in(store, market.folder / "skills")]
        skills = publishable(store, named, include, takes_plugins=True)
        return skills, market.write(skills, dry_run)

    skills, trees = reading(store, write)
    if not market.is_in_place:
        _report_gaps(store, skills)
    listed = [PublishedSkill(name=name, digest=digest(tree)) for name, tree in trees.items()]
    return Published(path=str(market.folder), published=listed, install=market.commands())


def _report_gaps(store: Store, skills: dict[str, Packable]) -> None:
    stored = [each.name for each in skills.values() if not each.found.is_outside]
    report_packing(list(skills.values()), lacking_skills(store, stored), "Name them too")
