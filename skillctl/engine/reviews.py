"""What a reviewer wants to know of a skill's new version."""

from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.engine.screening import new_findings
from skillctl.formats.header import read_header
from skillctl.formats.model import Finding
from skillctl.merging.diff import diff_trees


class Review(NamedTuple):
    # What the headers say, before and after.
    versions: tuple[str | None, str | None]
    # Each path, with how it changed.
    files: dict[str, str]
    findings: list[Finding]


def review(name: str, before: Tree, after: Tree) -> Review:
    return Review(
        (_version(before), _version(after)),
        {each.path: each.change for each in diff_trees(name, before, after)},
        new_findings(after, before, "medium"),
    )


def _version(tree: Tree) -> str | None:
    try:
        return read_header(tree).version
    except SkillError:
        return None
