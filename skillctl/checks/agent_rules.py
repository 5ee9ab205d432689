"""The rules of single agents. The rows are in agent_rules.toml."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from skillctl.base import limits
from skillctl.base.filetree.nodes import Tree
from skillctl.formats.model import Finding, Header, is_true


class AgentRule(NamedTuple):
    id: str
    agent: str
    message: str
    hint: str
    skips: bool = False
    folder: str | None = None
    not_text: str | None = None
    is_true: str | None = None
    unless: dict[str, str] | None = None

    def applies(self, name: str, header: Header, tree: Tree) -> bool:
        fields = header.fields
        return (
            self.folder in (None, name.lower())
            and (not self.not_text or isinstance(fields.get(self.not_text), list | dict))
            and (not self.is_true or is_true(fields.get(self.is_true)))
            and not (self.unless and _matches(tree, **self.unless))
        )

    def about(self, skills: str) -> str:
        return self.message.replace("{skill}", skills)


def _matches(tree: Tree, file: str, pattern: str) -> bool:
    node = tree.get(file)
    if node is None or node.kind != "file" or node.size > limits.HEADER_FILE.value:
        return False
    return re.search(pattern.encode(), node.read()) is not None


@cache
def _rules() -> list[AgentRule]:
    import tomllib

    rows = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [AgentRule(id, **row) for id, row in rows.items()]


def broken_rules(name: str, header: Header, tree: Tree, agents: Collection[str]) -> list[AgentRule]:
    """List the broken rules that hide the skill from any agent, or mislead one of `agents`."""
    rules = (rule for rule in _rules() if rule.skips or rule.agent in agents)
    return [rule for rule in rules if rule.applies(name, header, tree)]


def check_agent_rules(
    name: str, header: Header, tree: Tree, agents: Collection[str]
) -> Iterator[Finding]:
    for rule in broken_rules(name, header, tree, agents):
        key = re.escape(rule.not_text or rule.is_true or "name").encode()
        content = tree[header.file].read()
        found = re.search(rb"(?m)^%s\b" % key, content)
        line = content.count(b"\n", 0, found.start() if found else 0) + 1
        yield Finding(rule.id, "warning", header.file, line, rule.about("the skill"), rule.hint)
