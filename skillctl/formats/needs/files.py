"""The files that a skill points to and does not hold."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from skillctl.base.filetree.nodes import Tree, is_below, join, parents
from skillctl.formats.encoding import Decoded, decode
from skillctl.formats.needs import paths
from skillctl.formats.needs.model import Need, Surroundings
from skillctl.formats.needs.paths import Reference
from skillctl.formats.needs.prose import (
    Context,
    Prose,
    is_routing,
    requires_file,
    requires_skill,
    says,
)

_RUNNER = re.compile(
    r"\b(?:python[\d.]*|bash|sh|zsh|node|bun|deno|tsx|ruby|pwsh|source|run)(?: +-[\w-]+)* +\S*$",
    re.IGNORECASE,
)
_SIBLING = re.compile(r"\.\./([^/.][^/]*)(?:/skill\.md)?", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"[{}$]|\.\.\.|(?:^|/)(?:path/to|foo|xxx|your[-_]|my[-_])")
_MOST_PER_FILE = 2000
_LOOKS = 6


class Page:
    """One text file of a skill. It is only taken apart if something in it asks for that."""

    def __init__(self, file: str, content: bytes, is_main: bool) -> None:
        self.file, self.content, self.is_main = file, paths.searchable(content), is_main
        if b"\n" not in self.content:
            self.content = self.content.replace(b"\r", b"\n")

    @cached_property
    def _decoded(self) -> Decoded:
        return decode(self.content)

    @cached_property
    def prose(self) -> Prose:
        return Prose(self._decoded.text)

    def is_prose(self, reference: Reference) -> bool:
        """Whether it is outside code blocks. Counting fences will do for the lesser files."""
        if self.is_main:
            return self.prose.is_prose(self.line_at(reference.start))
        return self.content.count(b"```", 0, reference.start) % 2 == 0

    def is_run(self, reference: Reference) -> bool:
        """Whether it is the script of a command."""
        before = self.line_before(reference.start)[-80:]
        is_command = reference.path.startswith("./") and not before.strip(" $")
        is_document = paths.is_markdown(reference.path)
        return not is_document and (is_command or _RUNNER.search(before) is not None)

    def line_at(self, offset: int) -> int:
        return self.content.count(b"\n", 0, offset) + 1

    def line_before(self, offset: int) -> str:
        start = self.content.rfind(b"\n", 0, offset) + 1
        before = self.content[start:offset]
        return before.decode(errors="surrogateescape")

    def context(self, reference: Reference) -> Context:
        """Describe the place of the whole link, or path with a variable, that holds a reference."""
        before = self.line_before(reference.start)
        end = len(before) + len(
            self.content[reference.start : reference.end].decode(errors="ignore")
        )
        lead = re.search(r"(?:\[[^\[\]]*\]\(<?|\$?\{?\w+\}?/)?$", before[-200:])
        start = len(before) - len(lead[0] if lead else "")
        return self.prose.context(self.line_at(reference.start), start, end)


def outside_files(page: Page, tree: Tree, place: Surroundings | None) -> Iterator[Need]:
    # Most lesser files have no path that plainly leaves, and the rest are not worth the time.
    if not (page.is_main or paths.may_leave(page.content)):
        return
    above = ["", *[f"{each}/" for each in parents(place.folder)]] if place else []

    def is_idle(path: str) -> bool:
        """Whether a path is plainly the skill's own or the user's, as most are."""
        if path in tree:
            return True
        if place is not None and page.is_main:
            for folder in above:
                if place.is_file(folder + path):
                    return False
        return not (page.is_main and path.startswith("scripts/"))

    # How much more to look at each path. Its first few places settle whether it is required.
    looks: dict[str, int] = {}
    for reference in islice(paths.references(page.content, skip=is_idle), _MOST_PER_FILE):
        looks[reference.path] = looks.get(reference.path, _LOOKS) - 1
        if looks[reference.path] < 0:
            continue
        meanings = paths.relative_meanings(reference, page.file)
        if any(each in tree for each in meanings):
            continue
        target = paths.locate(reference, page.file, place) if place else None
        leaves = bool(meanings) and all(each.startswith("..") for each in meanings)
        if target is not None and place is not None:
            needs = list(_found(page, reference, meanings[0] if leaves else "", target, place))
        elif leaves or reference.base == "plugin":
            needs = list(_not_found(page, reference, meanings[0] if leaves else ""))
        else:
            needs = list(_lacking_script(page, reference, tree))
        yield from needs
        if needs and (needs[0].required or not page.is_main):
            looks[reference.path] = 0


def targets(
    page: Page, tree: Tree, place: Surroundings, *, is_outside: bool = False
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
    page: Page, reference: Reference, path: str, target: str, place: Surroundings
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
        required = _requires_its_skill(page, reference)
        skill = need._replace(kind="skill", name=holder.rpartition("/")[2], required=required)
        if _SIBLING.fullmatch(path):
            yield skill
            return
        if required:
            yield skill._replace(path="")
    yield need


def _means_the_source(page: Page, reference: Reference) -> bool:
    """Whether a bare path such as `docs/x.md` is the source's file, and not one of the user's."""
    if not paths.is_markdown(page.file):
        return False
    if page.is_run(reference):
        return True
    if not page.is_prose(reference):
        return False
    before = page.line_before(reference.start)
    after = page.content[reference.end : reference.end + 30].partition(b"\n")[0]
    return not says("output", f"{before[-80:]} {after.decode(errors='ignore')}")


def _not_found(page: Page, reference: Reference, path: str) -> Iterator[Need]:
    """Judge a path that leaves the skill, with no source to confirm it. Most are examples."""
    if not paths.is_markdown(page.file) or _PLACEHOLDER.search(reference.path):
        return
    in_prose = page.is_prose(reference)
    is_link = in_prose and reference.base == "link"
    is_document = in_prose and paths.is_markdown(path)
    if (sibling := _SIBLING.fullmatch(path)) and (is_link or is_document):
        required = _requires_its_skill(page, reference)
        need = _file_need(page, reference, path)
        yield need._replace(kind="skill", name=sibling[1], required=required)
        return
    is_anchored = reference.base in ("plugin", "skill") and reference.path != ""
    if is_link or (page.is_main and (is_anchored or is_document or page.is_run(reference))):
        yield _file_need(page, reference, path)


def _lacking_script(page: Page, reference: Reference, tree: Tree) -> Iterator[Need]:
    path = reference.path.removeprefix("./")
    if not page.is_main or not (path.startswith("scripts/") or reference.base == "skill"):
        return
    if _PLACEHOLDER.search(path) or any(each.endswith(path) for each in tree):
        return
    if page.is_run(reference):
        yield _file_need(page, reference, path)._replace(name=path, basis="text")


def _requires_its_skill(page: Page, reference: Reference) -> bool:
    """Whether the text demands the sibling, or always runs one of its scripts."""
    if not page.is_main:
        return False
    context = page.context(reference)
    if page.is_run(reference):
        return requires_file(context)
    if not page.is_prose(reference) or is_routing(context):
        return False
    is_to_instructions = reference.path.lower().endswith("/skill.md")
    return requires_skill(context, is_invocation=True, is_link=is_to_instructions)


def _file_need(page: Page, reference: Reference, path: str) -> Need:
    written = page.content[reference.start : reference.end].decode(errors="replace")
    required = not paths.is_markdown(page.file) or (
        page.is_main and requires_file(page.context(reference))
    )
    line = page.line_at(reference.start)
    return Need("file", path or written, required, page.file, line, "link", path=path)
