"""The actions through which a model finds, reads and runs skills."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.names import did_you_mean, is_passable
from skillctl.engine.prompt import descriptions_for_model
from skillctl.formats.encoding import as_text, well_formed
from skillctl.formats.tokens import estimate_tokens
from skillctl.runtime.events import publishing_outcome
from skillctl.runtime.library.content import require_for_models, resources_of, shared_file
from skillctl.runtime.library.library import Library
from skillctl.runtime.scripts.request import Request
from skillctl.runtime.scripts.runner import ScriptResult
from skillctl.runtime.scripts.workspace import Workspace, has_shell, run_in
from skillctl.runtime.skills_tool import firewall
from skillctl.store.files import body_of
from skillctl.store.lookup import NoSuchSkill, live_entry
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store

TOOL_NAME = "skills"
DEFAULT_BUDGET = 5000
_ABOUT_A_ROLE = (
    "\n[This skill is a role. Dispatch it, and it answers with its own model and tools.]"
)
_ARGUMENTS = {
    "query": "The task, in plain words. Leave it empty to list every skill.",
    "skill_name": "The skill's exact name.",
    "path": "A bundled file, as listed when the skill is loaded.",
    "section": "Only the section with this title.",
    "lines": 'Only these lines, such as "120-200".',
    "args": "The script's arguments, one to an item. No shell reads them.",
    "command": "A command line for bash. It may have several lines, and here-documents.",
    "input": "Text for its standard input.",
    "task": "What the role is to do, with all that it needs to know.",
}
_HINTS_FOR_THE_USER = ("lock-conflict", "invalid-lock", "newer-format")
_SEARCH_RESULTS = 10
_LARGEST_FILE = 20_000_000
# Linux passes no longer argument to a program.
_LONGEST_COMMAND = 2**17 - 1


class Action(NamedTuple):
    # Its name where each action is a tool of its own.
    tool: str
    description: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.required + self.optional


ACTIONS = {
    "list": Action("", "List every skill."),
    "search": Action(
        "search_skills",
        "Find the skills that fit a task. A skill is instructions for one kind of task.",
        ("query",),
    ),
    "load": Action(
        "read_skill",
        "Get a skill's instructions, and the list of the files that it bundles.",
        ("skill_name",),
        ("section", "lines"),
    ),
    "read": Action(
        "read_skill_file",
        "Read a file that a skill bundles.",
        ("skill_name", "path"),
        ("section", "lines"),
    ),
    "run": Action(
        "run_skill_script",
        "Run a script that a skill bundles, and get its exit status, output and new files. It "
        "runs in a sandbox, in a working folder whose files stay for this conversation.",
        ("skill_name", "path"),
        ("args", "input"),
    ),
    "command": Action(
        "run_command",
        "Run a shell command for a skill, and get its exit status, output and new files. It runs "
        "in a sandbox, in a working folder whose files stay for this conversation; nothing else "
        "stays, not even /tmp. The skill's own files are read-only at $SKILL_DIR, so where its "
        "instructions say `scripts/x.py`, write `$SKILL_DIR/scripts/x.py`. `python` has the "
        "skill's packages. Use it to read and write files, and to run code from the instructions.",
        ("skill_name", "command"),
        ("input",),
    ),
    "dispatch": Action(
        "dispatch_role",
        "Hand a task to a skill, which answers it with its own model, instructions and tools.",
        ("skill_name", "task"),
    ),
}


def argument_schema(key: str) -> dict[str, Any]:
    schema = {"type": "string", "description": _ARGUMENTS[key]}
    return schema | {"type": "array", "items": {"type": "string"}} if key == "args" else schema


class SkillActions:
    """The actions of one conversation. `budget` is the size of each answer, in tokens.

    `dispatch` has a role answer a task. `invoked` is a skill that the user chose, which the model
    may read even if it could not have chosen it.
    """

    def __init__(
        self,
        library: Library,
        budget: int = DEFAULT_BUDGET,
        workspace: Workspace | None = None,
        dispatch: Callable[[Library, str, str], str] | None = None,
        invoked: str | None = None,
    ) -> None:
        self._library, self._budget, self.workspace = library, budget, workspace
        self._dispatch, self._invoked = dispatch, invoked
        is_allowed = {"run": workspace, "command": has_shell(workspace), "dispatch": dispatch}
        self.names = [name for name in ACTIONS if is_allowed.get(name, True)]
        used = {key for name in self.names for key in ACTIONS[name].arguments}
        self.arguments = [key for key in _ARGUMENTS if key in used]

    def perform(self, arguments: dict[str, Any]) -> str:
        """Answer one call, and publish `tool_executed` whether or not it succeeds."""
        publish = partial(
            self._library.events.publish, "tool_executed", tool=TOOL_NAME, arguments=arguments
        )
        return publishing_outcome(partial(self._act, arguments), "the call", publish)

    def _checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in arguments.items() if value not in (None, "")}
        action = given.pop("action", None)
        if action == "search" and "query" in arguments and "query" not in given:
            action = "list"
        known = self.arguments
        if not isinstance(action, str) or action not in self.names:
            hint = f"Set `action` to one of: {', '.join(self.names)}."
            raise _invalid(
                f"'{action}' is not an action" if action else "no action was given", hint
            )
        for key in ACTIONS[action].required:
            if key not in given:
                raise _invalid(f"`{action}` needs `{key}`", _ARGUMENTS[key])
        for key in given:
            if key not in known:
                hint = did_you_mean(str(key), known, f"The arguments are {', '.join(known)}.")
                raise _invalid(f"there is no argument `{key}`", hint)
        return {"action": action} | {key: _value(key, value) for key, value in given.items()}

    @os_errors()
    def _act(self, arguments: dict[str, Any]) -> str:
        given = self._checked(arguments)
        library, budget = self._library, self._budget
        if given["action"] == "list":
            skills = descriptions_for_model(library.view())
            return _listing(skills, budget) or "No skills are available."
        if given["action"] == "search":
            matches = library.route_for_model(given["query"], _SEARCH_RESULTS)
            found = _listing({match.name: match.description for match in matches}, budget)
            return found or "No skill matches. Try other words, or go on without one."
        name = given["skill_name"]
        try:
            return self._use_skill(name, given)
        except NoSuchSkill as error:
            # The store's own hint could name a skill that models may not see.
            offered = descriptions_for_model(library.view())
            hint = did_you_mean(name, offered, "List or search the skills.")
            raise SkillError(error.code, error.message, hint) from None

    def _use_skill(self, name: str, given: dict[str, Any]) -> str:
        library, budget = self._library, self._budget
        if self.workspace and given["action"] in ("run", "command"):
            if given["action"] == "run":
                request = Request(name, given["path"], given.get("args", ()))
            else:
                request = Request(name, command=given["command"])
            result = run_in(self.workspace, library, request, given.get("input", ""))
            return _report_of(result, request, budget)
        if self._dispatch and given["action"] == "dispatch":
            answer = firewall.clipped(self._dispatch(library, name, given["task"]), budget)
            return firewall.delimited(answer, name=name, origin="role's answer")
        return library.layers.with_skill(name, partial(self._open, given))

    def _open(self, given: dict[str, str], store: Store, skill: StoredSkill) -> str:
        """Answer `load` or `read`."""
        if skill.name != self._invoked:
            require_for_models(skill)
        section, lines = given.get("section"), given.get("lines")
        note = ""
        if given["action"] == "read":
            path = given["path"]
            text = firewall.excerpt(_file_text(store, skill, path), self._budget, section, lines)
        else:
            path = skill.header.file
            is_role = {"backend", "role_prompt"} & set(map(str.lower, skill.header.fields))
            if self._dispatch and is_role:
                note = _ABOUT_A_ROLE
            text = firewall.excerpt(body_of(skill), self._budget, section, lines).rstrip()
            if not (section or lines) and (files := resources_of(store, skill)):
                listed = firewall.file_list("Bundled files", files, self._budget // 10)
                text = "\n".join([text, "", *listed])
        origin = _origin(store, skill)
        return firewall.delimited(text, name=skill.name, file=path, origin=origin) + note


def for_model(error: SkillError) -> str:
    """Word an error for a model, without the hints that only a user can follow."""
    hint = error.hint
    if isinstance(error, NoSuchSkill) or error.code in _HINTS_FOR_THE_USER:
        hint = "List or search the skills to find its name."
    elif error.code == "no-sandbox":
        hint = "No script can be run, so tell the user or go on without it."
    # It may quote a skill's file names, or whatever the model sent.
    return firewall.clipped(f"Error: {error.message}. {hint}".strip(), DEFAULT_BUDGET)


def as_mapping(arguments: object) -> dict[str, Any]:
    """Read a call's arguments from a mapping, a JSON object or the bare name of an action."""
    if isinstance(arguments, str):
        try:
            arguments = {"action": arguments} if arguments in ACTIONS else json.loads(arguments)
        except (ValueError, RecursionError):
            arguments = []
    if not isinstance(arguments, Mapping | None):
        raise _invalid("the arguments are not a JSON object", 'Try {"action": "list"}.')
    return dict(arguments or {})


def _invalid(message: str, hint: str) -> SkillError:
    return SkillError("invalid-arguments", message, hint)


def _value(key: str, value: object) -> str | list[str]:
    if key == "args":
        if isinstance(value, list | tuple) and all(isinstance(e, str | int | float) for e in value):
            return [str(each) for each in value]
        raise _invalid(f"`{key}` must be a list of strings", _ARGUMENTS[key])
    if not isinstance(value, str | int):
        raise _invalid(f"`{key}` must be a string", _ARGUMENTS[key])
    if key == "path" and not is_passable(str(value).replace("\0", "")):
        raise _invalid("`path` holds a character that no file name can have", _ARGUMENTS[key])
    if key == "command" and len(str(value).encode(errors="replace")) > _LONGEST_COMMAND:
        raise _invalid("the command is too long", "Give its text as `input`, as to `cat > FILE`.")
    return str(value)


def _listing(descriptions: dict[str, str], budget: int) -> str:
    if not descriptions:
        return ""
    lines = [f"- {name}: {' '.join(text[:1024].split())}" for name, text in descriptions.items()]
    shown = firewall.within(lines, budget)
    listing = firewall.delimited("\n".join(shown), origin="skill descriptions")
    if len(shown) < len(lines):
        listing += f"\n[{len(lines) - len(shown):,} more. Search to find one.]"
    return listing


def _file_text(store: Store, skill: StoredSkill, path: str) -> str:
    node = shared_file(store, skill, path)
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


def _report_of(result: ScriptResult, request: Request, budget: int) -> str:
    """Describe a run: its exit status, and then its output and files inside the firewall's tag."""
    status = f"Exit status {result.returncode}."
    if result.exceeded:
        status += f" The script was ended, since it passed the limit on {result.exceeded}."
    if result.exceeded == "disk":
        status += " While the working folder is too full, files can only be read or deleted."
    title = f"Files made or changed, in {result.work_dir}"
    # The folder is also the home, where a program may write dozens of settings.
    files = sorted(result.files, key=lambda path: path.startswith("."))
    notes = firewall.file_list(title, files, budget // 5)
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
    source = {"name": request.name}
    if request.script:
        source["file"] = request.script
    output = firewall.delimited("\n".join(lines), **source, origin="script output")
    return well_formed(f"{status}\n{output}")


def _stream(title: str, text: str, budget: int) -> list[str]:
    return [f"[{title}:]", firewall.both_ends(text, budget).rstrip("\n")] if text else []
