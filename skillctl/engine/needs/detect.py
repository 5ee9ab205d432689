"""Reading a skill's needs with the help of its source."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from skillctl.base.errors import ignoring
from skillctl.base.filetree.nodes import Tree, join, parents
from skillctl.base.names import safe_name
from skillctl.engine.needs.reader import merged, read_needs
from skillctl.engine.resolve.siblings import SkillLocation, SourcePlace, place_in
from skillctl.formats.header import read_header
from skillctl.formats.model import Header
from skillctl.formats.needs.model import NameSet, Need


class SkillNeeds(NamedTuple):
    """A skill, under its name in the store, with what it needs."""

    name: str
    needs: list[Need]
    location: SkillLocation | None = None


def find_needs(
    tree: Tree, location: SkillLocation, header: Header | None = None, *, brief: bool = False
) -> list[Need]:
    """Read what a skill needs; if `brief`, not all that is optional. Unreadable, it needs none."""
    with suppress(OSError), ignoring("invalid-skill", "limit", "offline"):
        header = header if header and header.file else read_header(tree)
        return _with_source(tree, header, location, brief or location.siblings.come_in_bulk)
    return []


def find_needs_among(tree: Tree, names: NameSet, *, brief: bool = False) -> list[Need]:
    """Read what a skill needs when its source is not at hand, and `names` are the known skills."""
    with suppress(OSError), ignoring("invalid-skill", "limit", "offline"):
        return read_needs(tree, read_header(tree), names, brief=brief)
    return []


def _with_source(tree: Tree, header: Header, location: SkillLocation, brief: bool) -> list[Need]:
    siblings, place = location.siblings, place_in(location.siblings, location.folder)
    folder_name = location.folder.rpartition("/")[2]
    if folder_name and header.name != folder_name and safe_name(header.name) != folder_name:
        # Then its siblings may not be called after their folders either.
        siblings.learn_declared_names()
    needs = read_needs(tree, header, siblings.sought, place, brief=brief)
    if all(need.kind != "skill" for need in needs):
        return needs
    return merged(each for need in needs for each in _confirmed(need, location, place))


def _confirmed(need: Need, location: SkillLocation, place: SourcePlace) -> Iterator[Need]:
    """Put a plugin's skills in its stead, and drop the names that are no sibling's."""
    if need.kind != "skill":
        yield need
    elif need.basis == "plugin":
        folders = location.siblings.in_plugin(need.name)
        for folder in folders:
            yield need._replace(name=folder.rpartition("/")[2], basis="declared", target=folder)
        if not folders:
            # It may hold only commands or hooks, or live in another repository.
            yield need._replace(required=False)
    elif need.spelling and not need.source and (holder := _folder_called(need.spelling, place)):
        yield need._replace(name=holder.rpartition("/")[2], target=holder, spelling="")
    elif need.basis != "text":
        if not need.spelling and need.name not in location.siblings.by_name:
            location.siblings.learn_declared_names()
        yield need
    elif location.folder_of(need) is not None:
        yield need


def _folder_called(path: str, place: SourcePlace) -> str | None:
    """Find the skill that holds a path such as `core/setup`, from any folder above this skill."""
    paths = (join(folder, path) for folder in (*parents(place.folder), ""))
    found = next(filter(place.has, paths), None)
    return found and place.skill_holding(found)
