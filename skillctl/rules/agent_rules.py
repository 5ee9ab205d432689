"""What makes an agent skip a skill or keep it from the model, by agent_rules.toml."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from skillctl.base import limits
from skillctl.base.filetree.nodes import Tree
from skillctl.formats import markdown, yamltext
from skillctl.formats.header import SKILL_MD, find_file, read_file
from skillctl.formats.model import Fields, Finding, is_true
from skillctl.rules.header_rules import check_header
from skillctl.store.agents import modelled_agents, title_of

OPENAI_YAML = "agents/openai.yaml"
_KINDS = {type(None): "null", bool: "boolean", str: "text", list: "list", dict: "mapping"}
_MAY_BE_TYPED = re.compile(r"(?i)|~|null|true|false|[-+.\d]\S*")
_TAG = (r"(?m)(?<=: )!\w+ ", "")
# How each reader of YAML differs from ours, as substitutions that are made first.
_REPAIRS = {
    "yaml-as-written": [_TAG],
    "yaml-with-quotes": [_TAG, (r"(?m)^( *[\w-]+): +(?:[\[{@`]|[^\s\"'|>].*: ).*", r"\1: 'text'")],
    "yaml-with-blocks": [(r"(?m)^\t", "  "), (r"(?m)^(\w+): *([^\s\"'].*:.*)", r"\1: |-\n  \2")],
}


class AgentRule(NamedTuple):
    id: str
    message: str = ""
    hint: str = "Put its value in quotes."
    # It applies when `validate` has this finding, and `_facts` has this fact;
    breach: str = ""
    fact: str = ""
    # or when this key's value is of one of these kinds, or is text that matches this pattern.
    key: str = ""
    kinds: Sequence[str] = ()
    pattern: str = ""
    # The findings of `validate` that may already tell of the same fault.
    covered_by: Sequence[str] = ()
    # Whether it is an error in a skill of the user's own, whichever agents are linked.
    is_malformed: bool = False
    refused_by: Sequence[str] = ()
    # Whether the spec expressly allows it, so that only the users of those agents hear of it.
    is_quiet: bool = False
    manual_in: Sequence[str] = ()
    # The agents that offer the skill against its author's wish.
    misleads: Sequence[str] = ()
    # Of a skill that breaks it: the place, and how grave `validate` finds that.
    file: str = SKILL_MD
    line: int = 1
    level: str = "warning"

    def is_told(self, agents: Iterable[str]) -> bool:
        return not self.is_quiet or bool(refusing(agents, self.refused_by))

    def applies(self, facts: Collection[str], fields: Fields | None) -> bool:
        if self.breach or self.fact:
            return all(each in facts for each in (self.breach, self.fact) if each)
        if fields is None:
            return False
        value = fields.get(self.key)
        if self.pattern:
            return isinstance(value, str) and bool(re.search(self.pattern, value.strip(), re.S))
        kind = "empty" if value == "" else _KINDS.get(type(value), "number")
        return (kind if self.key in fields else "absent") in self.kinds


@cache
def _rules() -> list[AgentRule]:
    import tomllib

    rows = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [AgentRule(id, **row) for id, row in rows.items()]


@cache
def agents_own_rules() -> frozenset[str]:
    return frozenset(each.id for each in _rules() if each.refused_by and not each.breach)


def linked_file_rule() -> AgentRule:
    """Give the rule about a SKILL.md that is a link, which a skill's files alone do not show."""
    return next(each for each in _rules() if each.fact == "linked-file")


def broken_rules(name: str, tree: Tree) -> list[AgentRule]:
    if (file := find_file(tree, SKILL_MD)) is None:
        return []
    document = markdown.parse(read_file(file, tree[file]))
    return _applying(name, tree, document, list(check_header(file, document, name)))


def _applying(
    name: str, tree: Tree, document: markdown.Document, breaches: list[Finding]
) -> list[AgentRule]:
    """Give each rule that `validate` also finds that finding's code as `breach`, and its hint."""
    found = {each.rule: each for each in reversed(breaches)}
    fields, failed_readers = _typed_fields(document, "invalid-yaml" in found)
    facts = {*found, *failed_readers, *_facts(name, tree, document)}
    rules, text = [], document.source.text
    for rule in _rules():
        if rule.applies(facts, fields):
            codes = [each for each in (rule.breach, *rule.covered_by) if each in found]
            if codes:
                breach = found[codes[0]]
                message = rule.message or breach.message
                rule = rule._replace(breach=breach.rule, message=message, hint=breach.hint)
                rule = rule._replace(line=breach.line, level=breach.severity)
            elif key := re.search(rf"(?m)^{re.escape(rule.key or 'name')}\b", text):
                rule = rule._replace(line=text.count("\n", 0, key.start()) + 1)
            rules.append(rule._replace(file=find_file(tree, SKILL_MD) or SKILL_MD))
    return rules


def _typed_fields(document: markdown.Document, is_invalid: bool) -> tuple[Fields | None, list[str]]:
    """Read the header as agents do, with numbers and booleans. Also names the readers that fail."""
    block = document.frontmatter
    if block is None:
        return None, []
    values = [block.fields.get(rule.key, "text") for rule in _rules()]
    is_plain = all(isinstance(each, str) and not _MAY_BE_TYPED.fullmatch(each) for each in values)
    # Most headers are, and need not wait for PyYAML.
    if is_plain and not block.leniencies:
        return block.fields, []
    fields, failed = None, []
    for reader, repairs in _REPAIRS.items() if is_invalid else [("", [])]:
        text = document.yaml
        for pattern, replacement in repairs:
            text = re.sub(pattern, replacement, text)
        try:
            value = yamltext.parse(text, typed=True)
        except yamltext.InvalidYaml as error:
            # Codex minds a repeated key only if it reads that key.
            is_harmless = re.match(r"the key '(?!name'|description'|metadata')", str(error))
            if not (is_harmless and reader == "yaml-with-quotes"):
                failed.append(reader)
        else:
            if fields is None:
                fields = value if isinstance(value, dict) else {}
    return fields, failed


def _facts(name: str, tree: Tree, document: markdown.Document) -> list[str]:
    block, fields = document.frontmatter, document.fields
    keys = document.source.text[block.start : block.end] if block else ""
    named = re.findall(r"(?im)(?:^|[{,])[ \t\"']*(name|description)[ \t\"']*:", keys)
    is_manual = is_true(fields.get("disable-model-invocation"))
    is_explicit = _forbids_implicit_use(tree)
    facts = {
        "wide-encoding": document.source.encoding.startswith(("utf-16", "utf-32")),
        "long-closing": block is not None and document.source.text.startswith("----", block.end),
        "no-key-lines": block is not None and len(set(map(str.lower, named))) < 2,
        "metadata-not-mapping": not isinstance(fields.get("metadata") or {}, dict),
        "named-synced": name.lower() == "synced",
        "not-for-models": is_manual,
        "explicit-only": is_explicit,
        "implicit-anyway": is_manual and not is_explicit,
    }
    return [fact for fact, holds in facts.items() if holds]


def _forbids_implicit_use(tree: Tree) -> bool:
    node = tree.get(OPENAI_YAML)
    if node is None or node.kind != "file" or node.size > limits.HEADER_FILE.value:
        return False
    return bool(re.search(rb'(?im)^[^#\n]*allow_implicit_invocation"?\s*:\s*false', node.read()))


def refusing(agents: Iterable[str], refused_by: Collection[str]) -> list[str]:
    """Pick the agents that refuse. One whose rules are not known refuses what any other does."""
    if not refused_by:
        return []
    modelled = modelled_agents()
    return sorted(each for each in agents if each in refused_by or each not in modelled)


def keeps_manual(agent: str) -> bool:
    """Whether an agent leaves a skill with disable-model-invocation out of its list."""
    return any(rule.fact == "not-for-models" and agent in rule.manual_in for rule in _rules())


def who_skips(agents: Sequence[str]) -> str:
    """Start a sentence about agents that refuse, and say of a guess that it is one."""
    known = [each for each in agents if each in modelled_agents()]
    names = [title_of(each) for each in known or agents]
    if len(names) == 1:
        return f"{names[0]} {'skips' if known else 'may skip'}"
    return f"{', '.join(names[:-1])} and {names[-1]} {'skip' if known else 'may skip'}"


def check_agent_rules(
    name: str,
    tree: Tree,
    document: markdown.Document,
    breaches: list[Finding],
    agents: Collection[str],
) -> Iterator[Finding]:
    """Warn of what the spec allows, but hides the skill from any agent or misleads `agents`."""
    for rule in _applying(name, tree, document, breaches):
        message = misleading(rule, agents, "the skill")
        if rule.refused_by and not rule.breach and rule.is_told(agents):
            message = f"{who_skips(rule.refused_by)} the skill: {rule.message}"
        if message:
            yield Finding(rule.id, "warning", rule.file, rule.line, message, rule.hint)


def misleading(rule: AgentRule, agents: Collection[str], skills: str) -> str | None:
    misled = " and ".join(title_of(each) for each in rule.misleads if each in agents)
    return f"{misled} may use {skills} unasked: {rule.message}" if misled else None
