"""The files that a skill points to and does not hold."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from skillctl.base.filetree.nodes import Tree, is_below, join, parents
from skillctl.engine.needs.imports import is_in_docstring
from skillctl.engine.needs.mentions import requires
from skillctl.engine.needs.requirements import is_binding
from skillctl.engine.resolve.siblings import SourcePlace
from skillctl.formats.needs import paths
from skillctl.formats.needs.model import Need
from skillctl.formats.needs.page import MOST_PATHS, PLACEHOLDER, Page, is_comment, missing_scripts
from skillctl.formats.needs.paths import Reference
from skillctl.formats.needs.wording import says_required, says_to_use

_SIBLING = re.compile(r"\.\./([^/.][^/]*)(?:/skill\.md)?", re.IGNORECASE)
# Words that show a path to be one in the user's project.
_OUTPUT = re.compile(
    r"\b(?:save[sd]?|writ(?:e|es|ten)|create[sd]?|generate[sd]?|output|append|edit|update|exists?"
    r"|if present|is missing)\b|保存|写入|寫入|创建|建立|生成|输出|輸出|存在",
    re.IGNORECASE,
)
_PER_USER = re.compile(
    rb"(?:(?:~|\$HOME|\$\{HOME\})/\.[\w./-]{1,40}?|\$\{?CODEX_HOME\}?)/skills/[\w.-]+/([\w./-]*\w)"
)
_LOOKS = 6


def outside_files(page: Page, tree: Tree, place: SourcePlace | None) -> Iterator[Need]:
    # Most lesser files have no path that plainly leaves, and the rest are not worth the time.
    if not (page.is_main or paths.may_leave(page.content)):
        return
    above = ["", *[f"{each}/" for each in parents(place.folder)]] if place else []

    def is_idle(path: str) -> bool:
        """Whether a path is plainly the skill's own or the user's, as most are."""
        if path in tree:
            return True
        return not (page.is_main and place and any(place.is_file(each + path) for each in above))

    # How much more to look at each path. Its first few places settle whether it is required.
    looks: dict[str, int] = {}
    for reference in islice(paths.references(page.content, skip=is_idle), MOST_PATHS):
        looks[reference.path] = looks.get(reference.path, _LOOKS) - 1
        if looks[reference.path] < 0:
            continue
        meanings = paths.relative_meanings(reference, page.file)
        if tree.keys() & meanings or paths.is_hooks_own(reference, page.content, tree):
            continue
        target = paths.locate(reference, page.file, place) if place else None
        leaves = bool(meanings) and all(each.startswith("..") for each in meanings)
        if target is not None and place is not None:
            needs = list(_found(page, reference, meanings[0] if leaves else "", target, place))
        elif leaves or reference.base == "plugin":
            needs = list(_not_found(page, reference, meanings[0] if leaves else ""))
        else:
            continue
        yield from needs
        if needs and (needs[0].required or not page.is_main):
            looks[reference.path] = 0


def lacking_scripts(page: Page, tree: Tree, place: SourcePlace | None) -> Iterator[Need]:
    """Yield the scripts that SKILL.md runs, and that neither the skill nor its source has."""
    for reference in missing_scripts(page, tree):
        if not (place and paths.locate(reference, page.file, place)):
            yield _file_need(page, reference, reference.path)._replace(basis="text")


def per_user_paths(page: Page, tree: Tree) -> Iterator[Need]:
    """Yield the first place where SKILL.md calls its own script by a path in the user's home."""
    for found in _PER_USER.finditer(page.content) if b"/skills/" in page.content else ():
        inner = found[1].decode()
        if inner in tree and not paths.is_markdown(inner) and page.is_meant(*found.span()):
            line = page.line_at(found.start())
            yield Need("file", found[0].decode(), True, page.file, line, "home")
            return


def targets(
    page: Page, tree: Tree, place: SourcePlace, *, is_outside: bool = False
) -> Iterator[str]:
    """What a page points to in the source, and will not find from its skill's folder.

    With `is_outside` the page is no part of a skill, and `place` is the folder that holds it.
    """
    for reference in paths.references(page.content, bare_links=is_outside):
        target = paths.locate(reference, page.file, place)
        if target is None:
            continue
        meanings = paths.relative_meanings(reference, page.file)
        if any(posixpath.normpath(join(place.folder, each)) == target for each in meanings):
            if is_outside or not any(_holds(tree, each) for each in meanings):
                yield target
        elif reference.base != "plain" or _means_the_source(page, reference):
            yield target


def _holds(tree: Tree, path: str) -> bool:
    return path in tree or path == "." or any(each.startswith(f"{path}/") for each in tree)


def _found(
    page: Page, reference: Reference, path: str, target: str, place: SourcePlace
) -> Iterator[Need]:
    """Yield the needs of a path to something that the source has."""
    is_own = is_below(target, place.folder)
    if target == "." or target in parents(place.folder):
        return
    if is_own and not path and reference.base != "plugin":
        return
    if not path and reference.base == "plain" and not _means_the_source(page, reference):
        return
    need = _file_need(page, reference, path)._replace(target=target)
    holder = None if is_own else place.skill_holding(target)
    if holder:
        required = requires(page, reference.start, reference.end)
        skill = need._replace(kind="skill", name=holder.rpartition("/")[2], required=required)
        if _SIBLING.fullmatch(path):
            yield skill
            return
        yield skill._replace(path="")
    yield need


def _means_the_source(page: Page, reference: Reference) -> bool:
    """Whether a bare path such as `docs/x.md` is the source's file, and not one of the user's."""
    if not paths.is_markdown(page.file):
        return False
    if page.is_run(reference):
        return True
    before, after = page.around(reference.start, reference.end)
    return page.is_prose(reference.start) and not _OUTPUT.search(f"{before[-80:]} {after[:30]}")


def _not_found(page: Page, reference: Reference, path: str) -> Iterator[Need]:
    """Judge a path that leaves the skill, with no source to confirm it. Most are examples."""
    if not paths.is_markdown(page.file) or PLACEHOLDER.search(reference.path):
        return
    in_prose = page.is_prose(reference.start)
    is_link = in_prose and reference.base == "link"
    is_document = in_prose and paths.is_markdown(path)
    if (sibling := _SIBLING.fullmatch(path)) and (is_link or is_document):
        required = requires(page, reference.start, reference.end)
        need = _file_need(page, reference, path)
        yield need._replace(kind="skill", name=sibling[1], required=required)
        return
    is_anchored = reference.base in ("plugin", "skill") and reference.path != ""
    if is_link or (page.is_main and (is_anchored or is_document or page.is_run(reference))):
        yield _file_need(page, reference, path)


def _is_required(page: Page, reference: Reference) -> bool:
    """Whether a script's code uses the path, or SKILL.md says to with no condition."""
    before, after = page.around(reference.start, reference.end)
    if not paths.is_markdown(page.file):
        line = page.line_at(reference.start)
        is_remark = is_comment(before) or (
            page.file.endswith(".py") and is_in_docstring(page.text, line)
        )
        return is_binding(page.file) and not is_remark
    if not page.is_main or not page.is_meant(reference.start, reference.end):
        return False
    if page.is_run(reference) or not page.is_prose(reference.start):
        return page.is_run(reference) or reference.base in ("plugin", "skill")
    return says_required(before, after) or says_to_use(before, after)


def _file_need(page: Page, reference: Reference, path: str) -> Need:
    written = page.content[reference.start : reference.end].decode(errors="replace")
    required = _is_required(page, reference)
    line = page.line_at(reference.start)
    return Need("file", path or written, required, page.file, line, "link", path=path)
