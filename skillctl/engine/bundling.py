"""Choosing the files outside a skill that it needs in order to stand alone."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree, is_below, join, parents
from skillctl.base.ignored import is_unshareable
from skillctl.engine.bundles import assemble, real_file
from skillctl.engine.needs.finding import Home
from skillctl.engine.needs.siblings import SourcePlace, place_in
from skillctl.formats.header import main_file
from skillctl.formats.needs import paths
from skillctl.formats.needs.files import Page, targets


class Bundle(NamedTuple):
    tree: Tree
    # For the lock. Empty when the skill stands alone as it is.
    paths: tuple[str, ...]
    # Linked, but secret or ignored by git.
    withheld: list[str]

    @property
    def warnings(self) -> list[str]:
        said = f"not bundled, being private or ignored by git: {report.some(self.withheld)}"
        return [said] if self.withheld else []


def bundle(home: Home, tree: Tree) -> Bundle:
    """Copy in what the skill's files point to, and what those files point to in turn."""
    place, source = place_in(home.siblings, home.folder), home.siblings.source
    wanted = _pointed_to(tree, place)
    chosen = {path for path in wanted if is_below(path, place.folder)}
    wave = {file for path in wanted - chosen for file in _files_at(place, path)}
    withheld: set[str] = set()
    while wave:
        withheld |= _private(home, wave)
        taken = {
            path: source.nodes[real]
            for path in wave - withheld
            if (real := real_file(source, path))
        }
        chosen.update(taken)
        limits.SKILL_FILES.check(len(chosen), "the bundle")
        source.fetch(taken.values())
        further = {
            target
            for path, node in taken.items()
            if paths.may_hold_paths(path, node)
            for target in _needed_by(place, path, node.read())
            if real_file(source, target)
        }
        own = {path for path in further if is_below(path, place.folder)}
        wave = further - own - chosen - withheld
    listed = tuple(sorted(chosen))
    return Bundle(assemble(source, home.folder, tree, listed), listed, sorted(withheld))


def _pointed_to(tree: Tree, place: SourcePlace) -> set[str]:
    main = main_file(tree)
    return {
        target
        for file, node in tree.items()
        if paths.may_hold_paths(file, node)
        for target in targets(Page(file, node.read(), file == main), tree, place)
        # A link to a folder above the skill would bring every other skill.
        if target != "." and target not in parents(place.folder)
    }


def _files_at(place: SourcePlace, path: str) -> list[str]:
    source = place.siblings.source
    if real_file(source, path):
        return [path]
    with suppress(SkillError):
        if real := source.resolve(path):
            inside = (join(path, inner) for inner, _ in source.below(real))
            return [each for each in inside if real_file(source, each)]
    return []


def _needed_by(place: SourcePlace, path: str, content: bytes) -> Iterator[str]:
    """What a bundled file points to. A script also needs the neighbours that it names."""
    folder, _, file = path.rpartition("/")
    page = Page(file, content, is_main=False)
    yield from targets(page, {}, place._replace(folder=folder), is_outside=True)
    if paths.is_markdown(file):
        return
    text = page.content.decode(errors="replace")
    words = set(re.findall(r"[\w.-]+\.\w+", text))
    modules = set(re.findall(r"(?m)^\s*(?:from|import)\s+\.?(\w+)|['\"]\./([\w-]+)['\"]", text))
    stems = {python or script for python, script in modules}
    for inner, _ in place.siblings.source.below(folder):
        if inner in words or re.split("[/.]", inner)[0] in stems:
            yield join(folder, inner)


def _private(home: Home, files: set[str]) -> set[str]:
    """Judge a link by its own name, and by the name of what it leads to."""
    from skillctl.engine.gitignore import ignored

    source = home.siblings.source
    real = {path: real_file(source, path) or path for path in files}
    # Git refuses a path that goes through a linked folder.
    direct = {path for path in (*files, *real.values()) if path in source.nodes}
    is_folder = home.spec.kind == "local" and os.path.isdir(home.spec.address)
    hidden = ignored(source, direct, home.spec.address if is_folder else None)
    return {
        path
        for path in files
        if any(each in hidden or is_unshareable(each) for each in (path, real[path]))
    }
