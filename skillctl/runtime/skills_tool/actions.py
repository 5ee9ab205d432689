"""The `skills` tool, through which a model finds and loads skills."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.names import did_you_mean
from skillctl.formats.encoding import as_text
from skillctl.runtime.library.content import is_shareable, resources_of
from skillctl.runtime.library.library import Library
from skillctl.runtime.manager import SkillsManager, library_of
from skillctl.runtime.skills_tool import firewall
from skillctl.store.files import body_of, bundled_file
from skillctl.store.layout import Store
from skillctl.store.lookup import NoSuchSkill, live_entry
from skillctl.store.scan import StoredSkill

DEFAULT_BUDGET = 5000
ARGUMENTS = {
    "query": "The task, in plain words.",
    "skill_name": "The skill's exact name.",
    "path": "A bundled file, as listed when the skill is loaded.",
    "section": "Only the section with this title.",
    "lines": 'Only these lines, such as "120-200".',
}
_NEEDS = {"list": (), "search": ("query",), "load": ("skill_name",), "read": ("skill_name", "path")}
_HINTS_FOR_THE_USER = ("lock-conflict", "invalid-lock", "newer-format")
_SEARCH_RESULTS = 8
_LARGEST_FILE = 20_000_000


class SkillsTool:
    """Call it with keywords, a dict or a JSON string. It returns text, and never raises."""

    name = "skills"
    description = (
        "Find and load skills: instructions for particular kinds of task. Use `search` or `list` "
        "to find one, `load` to get its instructions, and `read` for a file that it bundles."
    )

    def __init__(self, manager: SkillsManager, max_tokens: int = DEFAULT_BUDGET) -> None:
        self._library = library_of(manager)
        self._budget = max_tokens

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments' JSON Schema."""
        action = {"action": {"type": "string", "enum": list(_NEEDS)}}
        others = {key: {"type": "string", "description": text} for key, text in ARGUMENTS.items()}
        return {"type": "object", "properties": action | others, "required": ["action"]}

    @property
    def openai_schema(self) -> dict[str, Any]:
        function = {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
        }
        return {"type": "function", "function": function}

    @property
    def anthropic_schema(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": self.parameters}

    def __call__(self, arguments: Mapping[str, Any] | str | None = None, /, **keywords: Any) -> str:
        try:
            return perform(self._library, _as_mapping(arguments) | keywords, self._budget)
        except SkillError as error:
            return for_model(error)


def create_skills_tool(manager: SkillsManager, *, max_tokens: int = DEFAULT_BUDGET) -> SkillsTool:
    """`max_tokens` is the size budget of each answer."""
    return SkillsTool(manager, max_tokens)


def for_model(error: SkillError) -> str:
    """Put an error for a model, which cannot run the commands that some hints name."""
    is_for_the_user = isinstance(error, NoSuchSkill) or error.code in _HINTS_FOR_THE_USER
    hint = "List or search the skills to find its name." if is_for_the_user else error.hint
    return f"Error: {error.message}. {hint}".strip()


def _as_mapping(arguments: object) -> dict[str, Any]:
    if isinstance(arguments, str):
        try:
            arguments = {"action": arguments} if arguments in _NEEDS else json.loads(arguments)
        except (ValueError, RecursionError):
            arguments = []
    if not isinstance(arguments, Mapping | None):
        raise _wrong("the arguments are not a JSON object", 'Try {"action": "list"}.')
    return dict(arguments or {})


def _wrong(message: str, hint: str) -> SkillError:
    return SkillError("invalid-arguments", message, hint)


def perform(library: Library, arguments: dict[str, Any], budget: int) -> str:
    """Answer one call, and publish `tool_executed` whether or not it succeeds."""
    result, failure = None, None
    try:
        with os_errors():
            result = _answer(library, _checked(arguments), budget)
    except SkillError as error:
        failure = error.message
        raise
    finally:
        library.events.publish(
            "tool_executed", tool=SkillsTool.name, arguments=arguments, result=result, error=failure
        )
    return result


def _checked(arguments: dict[str, Any]) -> dict[str, str]:
    given = {key: value for key, value in arguments.items() if value not in (None, "")}
    action = given.get("action")
    if not isinstance(action, str) or action not in _NEEDS:
        raise _wrong(
            f"'{action}' is not an action", f"Set `action` to one of: {', '.join(_NEEDS)}."
        )
    for key in _NEEDS[action]:
        if key not in given:
            raise _wrong(f"`{action}` needs `{key}`", ARGUMENTS[key])
    for key, value in given.items():
        if key not in ("action", *ARGUMENTS):
            hint = did_you_mean(str(key), ARGUMENTS, f"The arguments are {', '.join(ARGUMENTS)}.")
            raise _wrong(f"there is no argument `{key}`", hint)
        if not isinstance(value, str | int):
            raise _wrong(f"`{key}` must be a string", ARGUMENTS[key])
    return {key: str(value) for key, value in given.items()}


def _answer(library: Library, given: dict[str, str], budget: int) -> str:
    if given["action"] == "list":
        skills = [(each.name, each.header.description) for each in library.offered()]
        return _listing(skills, budget) or "No skills are available."
    if given["action"] == "search":
        matches = library.route_for_model(given["query"], _SEARCH_RESULTS)
        found = _listing([(match.name, match.description) for match in matches], budget)
        return found or "No skill matches. Try other words, or go on without one."
    name = given["skill_name"]
    try:
        return library.layers.with_skill(name, partial(_open, given, budget))
    except NoSuchSkill as error:
        # The store's own hint could name a skill that models may not see.
        hint = did_you_mean(
            name, [each.name for each in library.offered()], "List or search the skills."
        )
        raise SkillError(error.code, error.message, hint) from None


def _listing(skills: list[tuple[str, str]], budget: int) -> str:
    lines = [f"- {name}: {' '.join(description[:1024].split())}" for name, description in skills]
    shown = firewall.within(lines, budget)
    rest = f"\n[{len(lines) - len(shown):,} more. Search to find one.]" if shown != lines else ""
    return firewall.delimited("\n".join(shown), origin="skill descriptions") + rest if lines else ""


def _open(given: dict[str, str], budget: int, store: Store, skill: StoredSkill) -> str:
    if not skill.header.is_for_models:
        message = f"'{skill.name}' sets disable-model-invocation"
        raise SkillError("not-allowed", message, "Only the user can invoke it.")
    part = given.get("section"), given.get("lines")
    if given["action"] == "read":
        path = given["path"]
        text = firewall.excerpt(_file_text(skill, path), budget, *part)
    else:
        path = skill.header.file
        files = [] if any(part) else _file_list(store, skill, budget // 10)
        text = "\n".join([firewall.excerpt(body_of(skill), budget, *part).rstrip(), *files])
    return firewall.delimited(text, name=skill.name, file=path, origin=_origin(store, skill))


def _file_text(skill: StoredSkill, path: str) -> str:
    node = bundled_file(skill.folder, path)
    if not is_shareable(skill, path):
        raise SkillError("not-allowed", f"{path} is private", "Read one of the listed files.")
    text = as_text(node.read()) if node.size <= _LARGEST_FILE else None
    if text is None:
        message = f"{path} is binary or too large to read ({node.size:,} bytes)"
        raise SkillError("not-text", message, "Read one of the text files instead.")
    return text


def _file_list(store: Store, skill: StoredSkill, budget: int) -> list[str]:
    files = [f"- {path}" for path in resources_of(store, skill)]
    shown = firewall.within(files, budget)
    more = [f"- and {len(files) - len(shown):,} more"] if shown != files else []
    return ["", "[Bundled files:]", *shown, *more] if files else []


def _origin(store: Store, skill: StoredSkill) -> str:
    try:
        entry = live_entry(store, skill.name)
    except SkillError:
        return "unknown"
    return entry.source if entry else "local"
