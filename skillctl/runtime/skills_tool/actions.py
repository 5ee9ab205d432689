"""The actions through which a model finds, reads and runs skills."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.names import did_you_mean, is_passable
from skillctl.formats.encoding import as_text, well_formed
from skillctl.formats.tokens import estimate_tokens
from skillctl.runtime.library.content import is_shareable, require_for_models, resources_of
from skillctl.runtime.library.library import Library
from skillctl.runtime.scripts.runner import ScriptResult
from skillctl.runtime.scripts.workspace import Workspace, run_in
from skillctl.runtime.skills_tool import firewall
from skillctl.store.files import body_of, bundled_file
from skillctl.store.lookup import NoSuchSkill, live_entry
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store

TOOL_NAME = "skills"
DEFAULT_BUDGET = 5000
_ARGUMENTS = {
    "query": "The task, in plain words.",
    "skill_name": "The skill's exact name.",
    "path": "A bundled file, as listed when the skill is loaded.",
    "section": "Only the section with this title.",
    "lines": 'Only these lines, such as "120-200".',
}
_RUN_ARGUMENTS = {
    "args": "The script's arguments, one to an item. No shell reads them.",
    "input": "Text for the script's standard input.",
}
_NEEDS = {
    "list": (),
    "search": ("query",),
    "load": ("skill_name",),
    "read": ("skill_name", "path"),
    "run": ("skill_name", "path"),
}
_HINTS_FOR_THE_USER = ("lock-conflict", "invalid-lock", "newer-format")
_SEARCH_RESULTS = 8
_LARGEST_FILE = 20_000_000


def actions(can_run: bool) -> list[str]:
    return [each for each in _NEEDS if can_run or each != "run"]


def argument_schemas(can_run: bool) -> dict[str, dict[str, Any]]:
    """Give the JSON Schema of each argument but `action`."""
    texts = _ARGUMENTS | (_RUN_ARGUMENTS if can_run else {})
    schemas: dict[str, dict[str, Any]] = {
        key: {"type": "string", "description": text} for key, text in texts.items()
    }
    if can_run:
        schemas["args"] |= {"type": "array", "items": {"type": "string"}}
    return schemas


def for_model(error: SkillError) -> str:
    """Word an error for a model, without the hints that only a user can follow."""
    is_for_the_user = isinstance(error, NoSuchSkill) or error.code in _HINTS_FOR_THE_USER
    hint = "List or search the skills to find its name." if is_for_the_user else error.hint
    if error.code == "no-sandbox":
        hint = "No script can be run, so tell the user or go on without it."
    # It may quote a skill's file names, or whatever the model sent.
    return firewall.clipped(f"Error: {error.message}. {hint}".strip(), DEFAULT_BUDGET)


def as_mapping(arguments: object) -> dict[str, Any]:
    """Read a call's arguments from a mapping, a JSON object or the bare name of an action."""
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


def perform(
    library: Library, arguments: dict[str, Any], budget: int, workspace: Workspace | None = None
) -> str:
    """Answer one call, and publish `tool_executed` whether or not it succeeds."""
    result, failure = None, None
    try:
        with os_errors():
            result = _answer(library, _checked(arguments, bool(workspace)), budget, workspace)
    except SkillError as error:
        failure = error.message
        raise
    finally:
        library.events.publish(
            "tool_executed", tool=TOOL_NAME, arguments=arguments, result=result, error=failure
        )
    return result


def _checked(arguments: dict[str, Any], can_run: bool) -> dict[str, Any]:
    given = {key: value for key, value in arguments.items() if value not in (None, "")}
    action, schemas = given.pop("action", None), argument_schemas(can_run)
    if not isinstance(action, str) or action not in actions(can_run):
        hint = f"Set `action` to one of: {', '.join(actions(can_run))}."
        raise _wrong(f"'{action}' is not an action" if action else "no action was given", hint)
    for key in _NEEDS[action]:
        if key not in given:
            raise _wrong(f"`{action}` needs `{key}`", _ARGUMENTS[key])
    for key in given:
        if key not in schemas:
            hint = did_you_mean(str(key), schemas, f"The arguments are {', '.join(schemas)}.")
            raise _wrong(f"there is no argument `{key}`", hint)
    return {"action": action} | {key: _value(key, given[key], schemas[key]) for key in given}


def _value(key: str, value: object, schema: dict[str, Any]) -> str | list[str]:
    if schema["type"] == "array":
        if isinstance(value, list | tuple) and all(isinstance(e, str | int | float) for e in value):
            return [str(each) for each in value]
        raise _wrong(f"`{key}` must be a list of strings", schema["description"])
    if not isinstance(value, str | int):
        raise _wrong(f"`{key}` must be a string", schema["description"])
    if key == "path" and not is_passable(str(value).replace("\0", "")):
        raise _wrong("`path` holds a character that no file name can have", schema["description"])
    return str(value)


def _answer(
    library: Library, given: dict[str, Any], budget: int, workspace: Workspace | None
) -> str:
    if given["action"] == "list":
        skills = [(each.name, each.header.description) for each in library.offered()]
        return _listing(skills, budget) or "No skills are available."
    if given["action"] == "search":
        matches = library.route_for_model(given["query"], _SEARCH_RESULTS)
        found = _listing([(match.name, match.description) for match in matches], budget)
        return found or "No skill matches. Try other words, or go on without one."
    name = given["skill_name"]
    try:
        if workspace and given["action"] == "run":
            path, args, text = given["path"], given.get("args", ()), given.get("input", "")
            result = run_in(workspace, library.layers, name, path, args, text)
            return report_of(result, name, path, budget)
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
    """Answer `load` or `read`."""
    require_for_models(skill)
    part = given.get("section"), given.get("lines")
    if given["action"] == "read":
        path = given["path"]
        text = firewall.excerpt(_file_text(skill, path), budget, *part)
    else:
        path = skill.header.file
        text = firewall.excerpt(body_of(skill), budget, *part).rstrip()
        if not any(part) and (files := resources_of(store, skill)):
            text = "\n".join([text, "", *firewall.file_list("Bundled files", files, budget // 10)])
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


def _origin(store: Store, skill: StoredSkill) -> str:
    try:
        entry = live_entry(store, skill.name)
    except SkillError:
        return "unknown"
    return entry.source if entry else "local"


def report_of(result: ScriptResult, name: str, path: str, budget: int) -> str:
    """Describe a run: its exit status, and then its output and files inside the firewall's tag."""
    status = f"Exit status {result.returncode}."
    if result.exceeded:
        status += f" The script was ended, since it passed the limit on {result.exceeded}."
    title = f"Files made or changed, in {result.work_dir}"
    notes = firewall.file_list(title, result.files, budget // 5)
    if result.hint:
        notes += ["[For the user, who alone can add packages:]", result.hint]
    room = max(budget - estimate_tokens("\n".join(notes)), budget // 2)
    # Each stream has half of the room, and also what the other does not use.
    for_errors = max(room // 2, room - estimate_tokens(result.stdout))
    for_output = max(room // 2, room - estimate_tokens(result.stderr))
    lines = [
        *_stream("stdout", result.stdout, for_output),
        *_stream("stderr", result.stderr, for_errors),
        *notes,
    ]
    if not lines:
        return f"{status} It printed nothing, and made no file."
    told = firewall.delimited("\n".join(lines), name=name, file=path, origin="script output")
    return well_formed(f"{status}\n{told}")


def _stream(title: str, text: str, budget: int) -> list[str]:
    return [f"[{title}:]", firewall.both_ends(text, budget).rstrip("\n")] if text else []
