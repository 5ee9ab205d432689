"""Handing a task to a skill, as a role with its own backend, prompt and tools."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.engine import trust
from skillctl.formats.invisible import visible
from skillctl.formats.model import Fields
from skillctl.runtime.library.content import require_for_models, resources_of
from skillctl.runtime.library.library import Library
from skillctl.runtime.llm.backends import Backend, current_backend
from skillctl.runtime.llm.chat import Chat
from skillctl.runtime.llm.loop import Reply, ReplySettings, Turn
from skillctl.runtime.skills_tool.actions import SkillActions
from skillctl.runtime.skills_tool.functions import builtin_tools
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.meta import SkillMeta
from skillctl.store.files import body_of
from skillctl.store.lookup import live_entry
from skillctl.store.records import RECEIVED, identity_of
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store

_is_in_role = ContextVar("is_in_role", default=False)
_NO_CHOICE = Backend("")


class Role(NamedTuple):
    skill: StoredSkill
    body: str
    # The bundled files that it may want to read.
    files: list[str]
    # For someone else's skill that the user does not trust, the command that would.
    to_trust: str


def read_role(store: Store, skill: StoredSkill) -> Role:
    files = [path for path in resources_of(store, skill) if path not in ("tools.py", "mcp.json")]
    is_received = identity_of(store, skill.name).startswith(RECEIVED)
    is_trusted = not (is_received or live_entry(store, skill.name)) or (
        trust.was_granted(skill)
        and trust.verdict_on(skill, trust.evidence_of(store, skill)).state == "trusted"
    )
    to_trust = "" if is_trusted else store.command("trust", skill.name)
    return Role(skill, body_of(skill), files, to_trust)


def run_role(
    library: Library,
    role: Role,
    task: str,
    settings: ReplySettings,
    fallback: Backend,
    on_text: Callable[[str], object] | None = None,
    insisted: Backend = _NO_CHOICE,
) -> Reply:
    """Have a role answer a task. A name or a model in `insisted` beats the role's own."""
    name = role.skill.name
    fields = {key.lower(): value for key, value in role.skill.header.fields.items()}
    tools = _listed_tools(fields)
    builtins = [_file_reader(library, role)] if role.files and tools != [] else []
    known = [each.meta.name for each in settings.gate.availability() if each.mode]
    backend = _own_backend(fields, fallback)
    if insisted.name and insisted.name.lower() != backend.name.lower():
        backend = fallback
    backend = replace(backend, model=insisted.model or backend.model)
    if role.to_trust and not any(loader.vouches_for(name) for loader in library.loaders):
        if backend != fallback or any(tools is None or each in tools for each in known):
            library.warn_once(
                "untrusted",
                f"{name} chooses no backend, model or tools, since it is not trusted. "
                f"Review it, then run {role.to_trust}",
            )
        backend, tools = fallback, []
    registered = {meta.name for meta in (*settings.gate.tools(), *builtins)} if tools else set()
    if unknown := [each for each in dict.fromkeys(tools or ()) if each not in registered]:
        message = f"{name} lists {report.some(unknown, 10)}, which nobody registered"
        hint = "A trusted skill's tools.py, or @skill, can supply a tool"
        report.warn("tool-problem", f"{message}; it runs without. {hint}")
    chat = Chat([backend, fallback])
    prompt = visible(str(fields.get("role_prompt") or role.body))
    token = _is_in_role.set(True)
    try:
        return Reply(settings, Turn(name, prompt, task, (), chat, tools, on_text, builtins)).run()
    finally:
        _is_in_role.reset(token)


def dispatch_for_model(library: Library, name: str, task: str) -> str:
    """Run a role that a model has chosen. It gets no tool that another manager loaded."""
    if _is_in_role.get():
        raise SkillError("not-allowed", "a role cannot dispatch another", "Do the task yourself.")
    role = library.layers.with_skill(name, read_role)
    require_for_models(role.skill)
    loader = library.tool_loader(None)
    settings = ReplySettings(Gate(loader.registry, loader=loader))
    return run_role(library, role, task, settings, current_backend(None, None)).text()


def _file_reader(library: Library, role: Role) -> SkillMeta:
    """Make a `read_skill_file` for the role's own files alone, which needs no skill's name."""
    own = role.skill.name
    tool = builtin_tools(SkillActions(library, invoked=own))["read_skill_file"]

    def read(name: object = None, **arguments: Any) -> Any:
        if name and name != own:
            message = f"only the files of {own} can be read"
            raise SkillError("not-allowed", message, "Leave out `name`.")
        return tool.func(name=own, **arguments)

    description = visible(f"Read a file of the skill {own}. It has {report.some(role.files, 50)}.")
    schema = tool.parameters | {"required": ["path"]}
    return replace(tool, func=read, description=description, schema=schema)


def _listed_tools(fields: Fields) -> list[str] | None:
    """List a role's tools. None, for a role without the key, means all."""
    if "tools" not in fields:
        return None
    listed = fields["tools"]
    names = listed.replace(",", " ").split() if isinstance(listed, str) else listed
    return [str(name) for name in names] if isinstance(names, list | dict) else []


def _own_backend(fields: Fields, current: Backend) -> Backend:
    """Give the backend and model that a role's header asks for, or else the current ones."""
    name, model = (str(fields.get(key) or "").strip() for key in ("backend", "model"))
    if not name:
        # Without a backend, `model` may be another product's word, such as Claude Code's "opus".
        is_meant = "role_prompt" in fields or not current.model
        return replace(current, model=model) if model and is_meant else current
    if name.lower() == current.name.lower():
        return replace(current, model=model or current.model)
    return Backend(name, model)
