"""dispatch and ask: the host hands a task to a skill."""

from collections.abc import Callable

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.disk import StrPath
from skillctl.base.results import Result
from skillctl.runtime.governor import Governor
from skillctl.runtime.library.library import Library
from skillctl.runtime.llm.backends import Backend
from skillctl.runtime.llm.roles import read_role, run_role
from skillctl.runtime.manager import SkillsManager, library_of, manager_of
from skillctl.runtime.tools.registry import SkillRegistry
from skillctl.store.lookup import holder_at
from skillctl.store.store import Store


@os_errors()
def dispatch(
    name: str | None,
    task: str,
    *,
    manager: SkillsManager | None = None,
    governor: Governor | None = None,
    on_text: Callable[[str], object] | None = None,
) -> str:
    """Have the skill `name`, or with None the best one for the task, answer it.

    The governor lends its rules, budget and interceptors, and its backend is the fallback. Its
    own backend and history are left as they are.
    """
    if manager is None and governor is not None:
        manager = governor._manager
    manager = manager or SkillsManager()
    library = library_of(manager)
    if name is None:
        name = _best_role(library, task)
    role = library.layers.with_skill(name, read_role)
    governor = governor or Governor(manager=manager)
    return run_role(library, role, task, governor._settings, governor.backend, on_text).text()


def _best_role(library: Library, task: str) -> str:
    matches = library.route_for_model(task, 1)
    if not matches:
        raise SkillError(
            "not-found", "no skill matches that task", "Name the skill, or use other words."
        )
    return matches[0].name


class Answered(Result):
    skill: str
    answer: str


def ask(
    store: Store,
    name: str | None,
    task: str,
    *,
    backend: str | None = None,
    model: str | None = None,
    scene: StrPath | None = None,
    budget: float | None = None,
    on_text: Callable[[str], object] | None = None,
    _on_chosen: Callable[[str], object] = lambda _: None,
) -> Answered:
    """Have the skill `name`, or with None the best one for the task, answer it.

    `backend` and `model` beat the skill's own.
    """
    if name is not None:
        store, name = holder_at(store, name)
    with manager_of(store) as manager:
        library = library_of(manager)
        if name is None:
            name = _best_role(library, task)
            _on_chosen(name)
        governor = Governor(
            SkillRegistry(),
            scene=scene,
            budget=budget,
            manager=manager,
            backend=backend,
            model=model,
        )
        role = library.layers.with_skill(name, read_role)
        insisted = Backend(backend or "", model or "")
        reply = run_role(
            library, role, task, governor._settings, governor.backend, on_text, insisted
        )
    result = Answered(skill=name, answer=reply.context.response or "")
    if cause := reply.answer.cut_short:
        result.errors = [
            SkillError("backend-failed", cause, "Narrow the task, or use another model.")
        ]
    return result
