"""claude.ai's rules for an uploaded skill."""

from skillctl.base.filetree.nodes import Tree
from skillctl.checks.header_rules import check_header
from skillctl.formats import markdown
from skillctl.formats.header import SKILL_MD, find_file, read_file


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
    fields = document.frontmatter.fields if document.frontmatter else {}
    if {"<", ">"} & set(str(fields.get("description", ""))):
        refusals.append("the description has angle brackets")
    return refusals
