"""new: a skill that validates."""

import json

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.results import Result
from skillctl.engine.transaction import change
from skillctl.formats.encoding import well_formed
from skillctl.formats.header import ROLE_JSON, SKILL_MD
from skillctl.formats.model import EVALS, QUERIES_JSON
from skillctl.formats.yamltext import yaml_entry
from skillctl.rules.header_rules import PLACEHOLDER, PROMPT_PLACEHOLDER
from skillctl.rules.validate import validate_skill
from skillctl.store import lookup
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

_BODY = """
# {title}

Write the steps for an agent to follow. Keep long reference material in separate files, and link
to them from here.
"""
_TOOLS_PY = '''from skillctl import skill


@skill
def {tool}(text: str) -> str:
    """Say what this tool does; a model chooses tools by this line."""
    return text
'''
# The queries are empty, since routing would take any words here for the skill's subject.
_EXAMPLES = """[
  {"query": "", "should_trigger": true},
  {"query": "", "should_trigger": true},
  {"query": "", "should_trigger": true},
  {"query": "", "should_trigger": false}
]
"""


class Created(Result):
    name: str
    path: str
    files: list[str]


def new(
    store: Store,
    name: str,
    description: str | None = None,
    *,
    tools: bool = False,
    role: bool = False,
    examples: bool = False,
    dry_run: bool = False,
) -> Created:
    """Start a skill of the user's own."""
    name = lookup.new_name(store, name)
    files = _files(name, well_formed(description or "").strip() or PLACEHOLDER, tools, role)
    if examples:
        files[f"{EVALS}/{QUERIES_JSON}"] = _EXAMPLES
    tree: Tree = {path: MemoryNode(text.encode()) for path, text in files.items()}
    for finding in validate_skill(tree, name):
        if finding.severity == "error":
            raise SkillError("invalid-skill", finding.message, finding.hint)

    def fill(plan: Plan) -> None:
        plan.check_free(name, "Choose another name.")
        plan.create_skill(name, tree)

    change(store, "new", fill, dry_run)
    return Created(name=name, path=str(store.root / name), files=list(files))


def _files(name: str, description: str, tools: bool, role: bool) -> dict[str, str]:
    # Tool names are shared by all skills, and models accept only ASCII ones.
    tool = "_".join(["echo", *filter(str.isascii, name.split("-"))])[:64]
    if role:
        manifest: dict[str, object] = {
            "name": name,
            "description": description,
            "backend": "ollama",
            "model": "qwen3:8b",
            "role_prompt": PROMPT_PLACEHOLDER,
        }
        if tools:
            manifest["tools"] = [tool]
        files = {ROLE_JSON: json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"}
    else:
        header = yaml_entry("name", name) + yaml_entry("description", description)
        body = _BODY.format(title=name.replace("-", " ").capitalize())
        files = {SKILL_MD: f"---\n{header}---\n{body}"}
    if tools:
        files["tools.py"] = _TOOLS_PY.format(tool=tool)
    return files
