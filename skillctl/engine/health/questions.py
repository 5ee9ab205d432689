"""What the rules say of one skill's files, in the plain values that the cache keeps."""

import os
import sys
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from skillctl.agents.reading import HEADERS
from skillctl.base.filetree.nodes import Tree, join
from skillctl.formats.model import Finding
from skillctl.formats.plugin import manifest_fault, skills_in_tree
from skillctl.store.content_cache import Question


def questions_for(tags: Collection[str], agents: list[str], strict: bool) -> dict[str, Question]:
    # A backend is known if it has such a variable.
    backends = sorted(each for each in os.environ if each.endswith("_BASE_URL"))
    every = {
        "header": HEADERS,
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
