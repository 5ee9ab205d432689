"""claude.ai's rules for an uploaded skill."""

from skillctl.base import report
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.formats import markdown
from skillctl.formats.header import SKILL_MD, find_file, read_file
from skillctl.rules.header_rules import SPEC_KEYS, check_header

_MOST_FILES, _MOST_MB = 200, 30
_RESERVED_WORDS = ("claude", "anthropic")
_PLUGIN_MANIFEST = "/.claude-plugin/plugin.json"


def with_spec_keys(tree: Tree) -> tuple[Tree, list[str]]:
    """Take the keys that claude.ai refuses out of a skill's header, and name them."""
    if (main := find_file(tree, SKILL_MD)) is None:
        return tree, []
    document = markdown.parse(read_file(main, tree[main]))
    text = document.source.text
    # A key of the spec in another case is a fault to mend, and nothing to drop.
    others = [each for each in document.entries if each.key.lower() not in SPEC_KEYS]
    for each in reversed(others):
        text = text[: each.start] + text[text.find("\n", each.end) + 1 :]
    changed = {main: MemoryNode(document.source.encode(text), tree[main].mode)} if others else {}
    return tree | changed, [each.key for each in others]


def claude_refusals(tree: Tree, name: str) -> list[str]:
    main = find_file(tree, SKILL_MD)
    if main is None:
        return [f"it has no {SKILL_MD}"]
    document = markdown.parse(read_file(main, tree[main]))
    refusals = [
        finding.message
        for finding in check_header(main, document, name)
        if finding.severity == "error" or finding.rule.endswith("-key")
    ]
    refusals += [
        f"{path} is a second {SKILL_MD}" for path in tree if path.lower().endswith("/skill.md")
    ]
    if {"<", ">"} & set(str(document.fields.get("description", ""))):
        refusals.append("the description has angle brackets")
    return refusals


def claude_doubts(tree: Tree, name: str) -> list[str]:
    """List what users report that claude.ai refuses. Its validator does not check these."""
    sizes = [node.size for node in tree.values() if node.kind == "file"]
    doubts = [
        f"its name holds the reserved word '{w}'" for w in _RESERVED_WORDS if w in name.lower()
    ]
    if len(sizes) > _MOST_FILES:
        doubts.append(f"it has {len(sizes):,} files, and the limit is {_MOST_FILES}")
    if sum(sizes) > _MOST_MB * 10**6:
        doubts.append(f"it unpacks to {sum(sizes) / 10**6:.1f} MB, and the limit is {_MOST_MB} MB")
    if odd := [path for path in tree if not path.isascii()]:
        doubts.append(f"a file's name has letters outside ASCII: {report.some(sorted(odd))}")
    return doubts + [
        f"{path} is a plugin manifest" for path in tree if f"/{path}".endswith(_PLUGIN_MANIFEST)
    ]
