"""What agents make of a skill's own files: its header, the rules it breaks, skills in it."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillctl.base.errors import SkillError, ignoring, os_errors
from skillctl.base.filetree.disk import node_at
from skillctl.base.filetree.nodes import Tree
from skillctl.base.filetree.symlinks import is_link
from skillctl.formats.header import SKILL_MD, NoDescription, find_file, read_header
from skillctl.formats.model import HEADER_FILES, Header
from skillctl.formats.plugin import skills_in_tree
from skillctl.rules.agent_rules import OPENAI_YAML, AgentRule, broken_rules, linked_file_rule
from skillctl.store.agents import modelled_agents
from skillctl.store.content_cache import Question, open_content_cache
from skillctl.store.scan import header_from_plain, plain_header
from skillctl.store.store import Store

_READ = {*HEADER_FILES, OPENAI_YAML}


class SkillReading(NamedTuple):
    header: Header | None
    rules: list[AgentRule]
    # Why skillctl cannot read its header, and what to do about that.
    fault: tuple[str, str] | None = None
    # The folder of each skill inside it, with that one's name. None if nobody has looked.
    inner: dict[str, str] | None = None


def _readings(name: str, tree: Tree) -> list[tuple[Any, ...]]:
    rows = []
    for skill, folder, files in skills_in_tree(name, tree):
        header, rules, fault, _ = _reading(skill.rpartition(":")[2], files)
        plain = header and plain_header(header), list(map(tuple, rules)), fault
        rows.append((skill, folder, *plain, dict(_inner_skills(files))))
    return rows


HEADERS = Question.of("header", _readings)


def from_answer(rows: list[tuple[Any, ...]]) -> Iterator[tuple[str, str, SkillReading]]:
    """Give the name, the folder and the reading of a skill, or of each of a plugin's."""
    for name, folder, header, rules, fault, inner in rows:
        parsed = header and header_from_plain(header), list(map(AgentRule._make, rules))
        yield name, folder, SkillReading(*parsed, fault, inner)


def stored_readings(store: Store) -> dict[str, SkillReading]:
    """Give the readings that the cache has of the store's skills, by their real folders."""
    root, names = os.path.realpath(store.root), store.skill_names()
    with open_content_cache(store) as cache:
        cache.prepare(names, lambda _: [HEADERS])
        return {
            os.path.normpath(os.path.join(root, top, folder)): reading
            for top in names
            for _, folder, reading in from_answer(cache.recall(top, HEADERS) or [])
        }


def read_on_disk(folder: str) -> SkillReading:
    """Read a folder as an agent does, which skips one that has no readable SKILL.md."""
    try:
        with os_errors():
            paths = (each for each in (*os.listdir(folder), OPENAI_YAML) if each.lower() in _READ)
            files = {each: os.path.join(folder, each) for each in paths}
            tree = {p: node_at(at, os.stat(at)) for p, at in files.items() if os.path.exists(at)}
            reading = _reading(os.path.basename(folder), tree)
    except SkillError as error:
        tree, reading = {}, SkillReading(None, [], (error.message, error.hint))
    if (file := find_file(tree, SKILL_MD)) and (reading.header or reading.rules):
        is_linked = is_link(files[file])
        return (
            reading._replace(rules=[*reading.rules, linked_file_rule()]) if is_linked else reading
        )
    cause = reading.fault[0] if file and reading.fault else f"it has no {SKILL_MD}"
    return reading._replace(rules=[AgentRule("unreadable", cause, refused_by=modelled_agents())])


def _reading(name: str, tree: Tree) -> SkillReading:
    rules = []
    try:
        rules = broken_rules(name, tree)
        return SkillReading(read_header(tree), rules)
    except SkillError as error:
        # The rules say where a description is missing.
        is_told = isinstance(error, NoDescription) and any(each.breach for each in rules)
        return SkillReading(None, rules, None if is_told else (error.message, error.hint))


def _inner_skills(tree: Tree) -> Iterator[tuple[str, str]]:
    for path in sorted(p for p in tree if p.endswith(f"/{SKILL_MD}") and "/." not in f"/{p}"):
        folder = path.rpartition("/")[0]
        with ignoring("invalid-skill", "limit"):
            yield folder, read_header({SKILL_MD: tree[path]}).name or folder.rpartition("/")[2]
