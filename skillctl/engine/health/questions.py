"""What the rules say of one skill's files, in the plain values that the cache keeps."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any

from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.nodes import Tree, join
from skillctl.formats.header import SKILL_MD, NoDescription, read_header
from skillctl.formats.model import Finding
from skillctl.formats.plugin import manifest_fault, skills_in_tree
from skillctl.rules.agent_rules import AgentRule, broken_rules
from skillctl.store.content_cache import Question
from skillctl.store.scan import plain_header


def questions_for(tags: Collection[str], agents: list[str], strict: bool) -> dict[str, Question]:
    # A backend is known if it has such a variable.
    backends = sorted(each for each in os.environ if each.endswith("_BASE_URL"))
    every = {
        "header": Question.of("header", _headers),
        "spec": Question.of("spec", partial(_spec, agents, strict), agents, strict, backends),
        "audit": Question.of("audit", _audit),
    }
    asked = {*tags, "spec"} if "agents" in tags else tags
    return {tag: question for tag, question in every.items() if tag in asked}


def _plain(findings: Iterable[Finding]) -> list[tuple[Any, ...]]:
    # A skill's findings share many words, and marshal writes an interned one once.
    return [tuple(sys.intern(v) if isinstance(v, str) else v for v in each) for each in findings]


def _spec(agents: list[str], strict: bool, name: str, tree: Tree) -> list[tuple[Any, ...]]:
    from skillctl.rules.validate import validate_skill

    return _plain(filter(None, [manifest_fault(tree)])) + _plain(
        each._replace(file=join(folder, each.file))
        for skill, folder, files in skills_in_tree(name, tree)
        for each in validate_skill(files, skill.rpartition(":")[2], strict=strict, agents=agents)
        # A plugin's skill may link to the rest of it.
        if not (folder and each.rule == "outside-link")
    )


def _audit(_: str, tree: Tree) -> list[tuple[Any, ...]]:
    from skillctl.rules.audit import audit_skill

    return _plain(audit_skill(tree))


def _headers(name: str, tree: Tree) -> list[tuple[Any, ...]]:
    return [_header(*each) for each in skills_in_tree(name, tree)]


def _header(name: str, folder: str, tree: Tree) -> tuple[Any, ...]:
    """Give a skill's name, folder, header, its fault if unreadable, rules and inner skills."""
    header, fault, rules = None, None, []
    try:
        rules = list(map(tuple, broken_rules(name.rpartition(":")[2], tree)))
        header = plain_header(read_header(tree))
    except SkillError as error:
        # The rules say where a description is missing.
        is_told = isinstance(error, NoDescription) and any(AgentRule._make(r).breach for r in rules)
        fault = None if is_told else (error.message, error.hint)
    return name, folder, header, fault, rules, dict(_inner_skills(tree))


def _inner_skills(tree: Tree) -> Iterator[tuple[str, str]]:
    for path in sorted(p for p in tree if p.endswith(f"/{SKILL_MD}") and "/." not in f"/{p}"):
        folder = path.rpartition("/")[0]
        with ignoring("invalid-skill", "limit"):
            yield folder, read_header({SKILL_MD: tree[path]}).name or folder.rpartition("/")[2]
