"""What makes `validate --strict` give the verdict of skills-ref, the spec's own validator."""

from collections.abc import Iterator
from contextlib import suppress

from skillctl.base.filetree.nodes import Tree
from skillctl.formats import yamltext
from skillctl.formats.linewise import line_number, unix_lines
from skillctl.formats.markdown import Document
from skillctl.formats.model import FIX_IT, Finding
from skillctl.rules.header_rules import SPEC_KEYS

_REFUSED = ("vendor-key", "unknown-key")
# It does not look at these.
_IGNORED = ("missing-file", "invalid-json", "role-field", "role-backend", "mcp-config")


def strict_severity(finding: Finding, tree: Tree) -> str:
    if finding.rule in _IGNORED or (finding.rule == "file-name" and "skill.md" in tree):
        return "warning"
    return "error" if finding.rule in _REFUSED else finding.severity


def uses_more_than_strict_yaml(text: str) -> bool:
    """Whether YAML has `[...]`, `{...}`, anchors or tags, which skills-ref does not read."""
    import yaml

    with suppress(yaml.YAMLError, ValueError):
        return any(
            getattr(event, feature, None)
            for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
            for feature in ("flow_style", "anchor", "tag")
        )
    return False


def check_strictly(file: str, document: Document) -> Iterator[Finding]:
    text, block = document.source.text, document.frontmatter
    if block is None:
        return
    keys = document.yaml
    # Other keys are refused anyway, whatever their style.
    spans = [(e.start, e.end) for e in document.entries if e.key in SPEC_KEYS]
    for start, end in [(block.start, block.end)] if keys.lstrip().startswith("{") else spans:
        if uses_more_than_strict_yaml(unix_lines(text[start:end])):
            message = "skills-ref refuses [...], {...}, anchors and tags in YAML"
            yield Finding("yaml-style", "error", file, line_number(text, start), message, FIX_IT)
    if "---" in keys:
        line = line_number(text, text.index("---", block.start))
        severity = "warning" if _has_name_and_description(keys.partition("---")[0]) else "error"
        message = "skills-ref takes the --- in this line for the end of the frontmatter"
        yield Finding("dashes-in-value", severity, file, line, message, "Use another dash.")


def _has_name_and_description(keys: str) -> bool:
    with suppress(yamltext.InvalidYaml):
        fields = yamltext.parse_mapping(keys)
        return bool(fields.get("name") and fields.get("description"))
    return False
