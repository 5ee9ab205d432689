"""validate: every finding for one skill."""

import os
import re
from collections.abc import Collection, Iterator

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree, is_binary, parents
from skillctl.base.names import did_you_mean, windows_can_hold
from skillctl.formats import jsontext, markdown
from skillctl.formats.backends import BACKENDS, own_prefix
from skillctl.formats.header import (
    ROLE_JSON,
    SKILL_MD,
    NoDescription,
    find_file,
    main_file,
    read_file,
    read_header,
)
from skillctl.formats.markdown import file_links
from skillctl.formats.mcpconfig import MCP_JSON, read_servers
from skillctl.formats.model import Finding
from skillctl.formats.needs.page import Page, missing_scripts
from skillctl.formats.needs.paths import is_small_file
from skillctl.formats.tokens import estimate_tokens
from skillctl.rules.agent_rules import check_agent_rules
from skillctl.rules.header_rules import PLACEHOLDER, PROMPT_PLACEHOLDER, check_header
from skillctl.rules.strict import check_strictly, strict_severity

# What the spec recommends for a body.
_MOST_LINES, _MOST_TOKENS = 500, 5000
# Each suggestion costs a comparison with every file.
_MOST_SUGGESTIONS = 10
_ROLE_FIELDS = ("name", "description", "backend", "model", "role_prompt")
_OPENING = re.compile(r"<{7}(?: |$)")
_CLOSING = re.compile(rb"(?m)^>{7}(?: |\r?$)")
# How `update --markers` opens a conflict, which no example in a code block is likely to.
_OURS = "<<<<<<< local"


def validate_skill(
    tree: Tree, folder_name: str, *, strict: bool = False, agents: Collection[str] = ()
) -> list[Finding]:
    """Check a skill. `agents` are those that will read it, as far as that is known."""
    findings = list(_findings(tree, folder_name, strict, agents))
    if strict:
        findings = [each._replace(severity=strict_severity(each, tree)) for each in findings]
    else:
        findings = [each for each in findings if each.rule != "vendor-key"]
    return sorted(findings, key=lambda each: (each.file, each.line, each.rule))


def _findings(
    tree: Tree, folder_name: str, strict: bool, agents: Collection[str]
) -> Iterator[Finding]:
    main = main_file(tree) or SKILL_MD
    yield from _check_file_names(tree)
    try:
        leniencies = read_header(tree).leniencies
    except NoDescription as error:
        # The rules below say so, and where.
        leniencies = error.leniencies
    except SkillError as error:
        yield Finding("unreadable", "error", main, 1, error.message, error.hint)
        return
    for rule, _, file, line, message, _ in leniencies:
        if rule == "invalid-json":
            yield Finding(
                rule, "error" if file == main else "warning", file, line, message, "Correct it."
            )
    yield from check_conflicts(tree)
    if role := find_file(tree, ROLE_JSON):
        yield from _check_role(role, tree, is_main=role == main)
    if MCP_JSON in tree:
        yield from _check_mcp_json(tree, folder_name)
    if main == role:
        if strict:
            message = f"a role has no {SKILL_MD}, which the spec requires"
            yield Finding(
                "no-skill-md", "error", main, 1, message, "Add one if other agents should load it."
            )
        return
    document = markdown.parse(tree[main].read())
    breaches = list(check_header(main, document, folder_name))
    yield from breaches
    yield from check_agent_rules(folder_name, tree, document, breaches, agents)
    yield from _check_body(main, document)
    yield from _check_links(main, document, tree)
    yield from check_scripts(tree)
    if strict:
        yield from check_strictly(main, document)


def _with_folders(tree: Tree) -> set[str]:
    return {*tree, *(folder for path in tree for folder in parents(path))}


def _check_file_names(tree: Tree) -> Iterator[Finding]:
    """Find the names that Windows cannot hold. A folder counts once, not for each file."""
    for path in _with_folders(tree):
        folder, _, name = path.rpartition("/")
        if not windows_can_hold(name) and windows_can_hold(folder):
            message = f"Windows cannot hold the name '{name}', so the skill cannot be used there"
            hint = 'Rename it: no \\:*?"<>|, no dot or space at the end, and no device such as aux.'
            yield Finding("windows-name", "warning", path, 1, message, hint)


def _check_body(file: str, document: markdown.Document) -> Iterator[Finding]:
    body = document.body
    lines, tokens = len(body.splitlines()), estimate_tokens(body)
    if lines > _MOST_LINES or tokens > _MOST_TOKENS:
        message = f"the body has {lines:,} lines and about {tokens:,} tokens"
        hint = f"Move detail to other files, to stay under {_MOST_LINES} lines "
        hint += f"and {_MOST_TOKENS:,} tokens."
        yield Finding("body-size", "warning", file, 1, message, hint)


def _check_links(file: str, document: markdown.Document, tree: Tree) -> Iterator[Finding]:
    present = {*_with_folders(tree), "."}
    missing = 0
    for line, written, path in file_links(document):
        if path.startswith(".."):
            message = (
                f"the link to {written} leaves the skill, and breaks when it is installed alone"
            )
            hint = "Move that file into the skill, or have `install --bundle` copy it in."
            yield Finding("outside-link", "warning", file, line, message, hint)
        elif path not in present:
            missing += 1
            near = tree if missing <= _MOST_SUGGESTIONS else ()
            hint = did_you_mean(path, near, "Add the file, or correct the link.")
            yield Finding(
                "missing-file", "error", file, line, f"the linked {path} is missing", hint
            )


def check_scripts(tree: Tree) -> Iterator[Finding]:
    """Find the scripts that SKILL.md says to run and the skill lacks. One may be the user's."""
    main = find_file(tree, SKILL_MD)
    if main is None or not is_small_file(tree[main]):
        return
    page = Page(main, tree[main].read(), is_main=True)
    seen = set()
    for start, end, path, _ in missing_scripts(page, tree):
        if path not in seen and page.is_meant(start, end):
            seen.add(path)
            message = f"it says to run {path}, which the skill lacks"
            hint = "Add the script, or correct the path."
            yield Finding("missing-script", "warning", main, page.line_at(start), message, hint)


def _check_role(file: str, tree: Tree, is_main: bool) -> Iterator[Finding]:
    try:
        content = read_file(file, tree[file])
        role = jsontext.parse_object(content)[0]
    except (SkillError, jsontext.InvalidJson):
        return
    # Beside a SKILL.md, other tools keep files of this name that are no role.
    if not is_main and "role_prompt" not in role:
        return

    def at(key: str, rule: str, message: str, hint: str, severity: str = "error") -> Finding:
        line = content[: max(content.find(f'"{key}"'.encode()), 0)].count(b"\n") + 1
        return Finding(rule, severity, file, line, message, hint)

    for key in _ROLE_FIELDS:
        value = role.get(key)
        if value == "" and key in ("backend", "model"):
            yield at(key, "role-field", f"{key} is empty", "The caller's will be used.", "warning")
        elif not isinstance(value, str) or not value.strip():
            yield at(key, "role-field", f"the role has no {key}", f'Add "{key}", as text.')
        elif value in (PLACEHOLDER, PROMPT_PLACEHOLDER):
            rule = "description-placeholder" if key == "description" else "role-field"
            yield at(key, rule, f"the {key} is still the placeholder", value, "warning")
    backend = str(role.get("backend") or "")
    variable = f"{own_prefix(backend)}_BASE_URL"
    if backend and backend.lower() not in BACKENDS and variable not in os.environ:
        hint = f"Use one of {', '.join(BACKENDS)}, or configure your own."
        yield at("backend", "role-backend", f"'{backend}' is not a known backend", hint)
    tools = role.get("tools") or []
    if not isinstance(tools, list) or not all(isinstance(tool, str) for tool in tools):
        yield at("tools", "role-field", "tools is not a list of names", 'Write it like ["grep"].')


def _check_mcp_json(tree: Tree, folder_name: str) -> Iterator[Finding]:
    try:
        content = read_file(MCP_JSON, tree[MCP_JSON])
        read_servers(content, folder_name)
    except SkillError as error:
        line = getattr(error.__cause__, "line", 1)
        yield Finding("mcp-config", "error", MCP_JSON, line, error.message, error.hint)
        return
    if complaint := jsontext.parse_object(content)[1]:
        message = f"{MCP_JSON} is not valid JSON ({complaint})"
        yield Finding("mcp-config", "error", MCP_JSON, complaint.line, message, "Correct it.")


def check_conflicts(tree: Tree) -> Iterator[Finding]:
    for path, node in tree.items():
        if node.kind != "file" or node.size > limits.HEADER_FILE.value:
            continue
        content = node.read()
        is_suspect = b"<<<<<<<" in content and _CLOSING.search(content) and not is_binary(content)
        if is_suspect and (line := _first_marker(path, content)):
            message = "the file holds merge-conflict markers"
            hint = "Keep one side of each conflict, and delete the markers."
            yield Finding("conflict-markers", "warning", path, line, message, hint)


def _first_marker(path: str, content: bytes) -> int | None:
    lines = [line.removesuffix("\r") for line in content.decode(errors="replace").split("\n")]
    # A skill about git shows markers in its code blocks.
    has_examples = path.lower().endswith(".md") and _OURS not in lines
    examples = markdown.code_lines("\n".join(lines)) if has_examples else {}
    numbered = (each for each in enumerate(lines, 1) if each[0] not in examples)
    return next((number for number, line in numbered if _OPENING.match(line)), None)
