"""ask: have a skill answer a task."""

from collections.abc import Callable

from skillctl.base.filetree.disk import StrPath
from skillctl.base.results import Result
from skillctl.runtime.llm.governor import Governor
from skillctl.runtime.llm.roles import best_role, dispatch
from skillctl.runtime.manager import library_of, manager_of
from skillctl.runtime.tools.registry import SkillRegistry
from skillctl.store.layout import Store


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
    """Have the skill `name`, or with None the best one for the task, answer it."""
    with manager_of(store) as manager:
        if name is None:
            _on_chosen(name := best_role(library_of(manager), task))
        governor = Governor(
            SkillRegistry(),
            scene=scene,
            budget=budget,
            manager=manager,
            backend=backend,
            model=model,
        )
        return Answered(skill=name, answer=dispatch(name, task, governor=governor, on_text=on_text))
