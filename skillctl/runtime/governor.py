"""Governor: one agent's conversation, under the rules on its tools."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.runtime import async_bridge
from skillctl.runtime.llm.backends import Backend, current_backend
from skillctl.runtime.llm.chat import Chat
from skillctl.runtime.llm.loop import (
    MAX_ROUNDS,
    Interceptor,
    Reply,
    ReplySettings,
    ResponseContext,
    Turn,
)
from skillctl.runtime.manager import SkillsManager, library_of
from skillctl.runtime.skills_tool.actions import DEFAULT_BUDGET, SkillActions
from skillctl.runtime.skills_tool.functions import builtin_tools
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.meta import SkillMeta
from skillctl.runtime.tools.registry import SKILL_REGISTRY, SkillRegistry
from skillctl.runtime.tools.results import completed
from skillctl.runtime.tools.scene import Scene
from skillctl.store.store import Store

_ABOUT_SKILLS = "If one of these skills fits the task, call read_skill first, and follow it."


class Governor:
    """One agent's conversation, whose tools obey a scene, prerequisites, a budget and cooldowns.

    With a `manager`, its trusted skills' tools are loaded, and kept current before each use.
    `isolated` hides the tools that other managers loaded, and keeps its cached answers to itself.
    Governors of one `scope` share cached answers, and cooldowns that are theirs alone.
    With `skills`, each reply lists the manager's skills, and the model can read them.
    """

    def __init__(
        self,
        registry: SkillRegistry | None = None,
        *,
        scene: StrPath | None = None,
        manifest: StrPath | None = None,
        budget: float | None = None,
        manager: SkillsManager | None = None,
        backend: Backend | str | None = None,
        model: str | None = None,
        name: str = "agent",
        system_prompt: str = "",
        max_rounds: int = MAX_ROUNDS,
        scope: str | None = None,
        isolated: bool = True,
        skills: bool = False,
    ) -> None:
        if not isinstance(max_rounds, int) or max_rounds < 0:
            message = f"max_rounds must be a whole number, not {max_rounds!r}"
            raise SkillError("invalid-arguments", message, f"The default is {MAX_ROUNDS}.")
        self.backend = current_backend(backend, model)
        self.system_prompt = system_prompt
        if skills and manager is None:
            manager = SkillsManager()
        self._name, self._manager, self._has_skills = name, manager, skills
        loader = library_of(manager).tool_loader(registry) if manager else None
        store = loader.store if loader else Store.locate()
        if scene is None:
            scene, manifest = manifest, None
        self._gate = Gate(
            loader.registry if loader else registry or SKILL_REGISTRY,
            Scene(scene, manifest, store) if scene else None,
            budget,
            loader,
            scope=None if scope is None else str(scope),
            isolated=isolated,
        )
        self._history: list[dict[str, Any]] = []
        self._interceptors: list[tuple[int, str, Interceptor]] = []
        self._settings = ReplySettings(self._gate, max_rounds, self._interceptors)

    @property
    def budget_left(self) -> float | None:
        return self._gate.budget_left

    def available(self) -> list[SkillMeta]:
        """List the tools that may be used now."""
        return [each.meta for each in self._gate.usable()]

    def why_hidden(self, name: str) -> str | None:
        """Say why a tool may not be used now, or give None if it may."""
        reasons = {each.meta.name: each.hidden for each in self._gate.availability()}
        return reasons.get(name, "not registered")

    def problems(self) -> list[str]:
        """List unknown or circular prerequisites, and unknown tools in the scene."""
        self._gate.refresh()
        return self._gate.problems()

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Run a tool as a model would: under the rules, with its arguments validated."""
        return self._gate.call(name, dict(arguments or {}))

    async def acall(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Await `call`. An async tool runs in the caller's task, and others on a thread."""
        return await async_bridge.on_own_thread(partial(self.call, name, arguments))

    def as_functions(self, *, max_tokens: int = DEFAULT_BUDGET) -> list[Callable[..., Any]]:
        """Give the scene's tools as plain, typed, documented functions, for any agent framework.

        Each call is governed, and returns text of at most `max_tokens`: the result, or
        `Error: ...`. An async tool gives an async function.
        """
        from skillctl.runtime.llm.functions import governed_functions

        return governed_functions(self._gate, max_tokens)

    def reset(self) -> None:
        """Start a new conversation. Cooldowns belong to the registry, and go on."""
        self._gate.reset()
        self._history = []

    def add_interceptor(
        self,
        interceptor: Callable[[ResponseContext], object],
        *,
        phase: Literal["pre", "post"] = "pre",
        priority: int = 50,
    ) -> None:
        """Add a function that sees each reply before (`pre`) or after (`post`) the model is asked.

        Lower priorities run first. One that raises stops the reply.
        """
        if phase not in ("pre", "post"):
            raise SkillError(
                "invalid-arguments", f"there is no phase '{phase}'", "Use pre or post."
            )
        self._interceptors.append((priority, phase, interceptor))
        self._interceptors.sort(key=lambda each: each[0])

    def reply(self, message: str, *, on_text: Callable[[str], object] | None = None) -> str:
        """Have the model answer a message with its tools, and add both to the history.

        `on_text` gets the model's words as they come, before any post-call interceptor.
        """
        prompt = self.system_prompt
        readers = []
        if self._has_skills and self._manager and (listed := self._manager.system_prompt()):
            prompt = f"{prompt}\n\n{_ABOUT_SKILLS}\n{listed}"
            tools = builtin_tools(SkillActions(library_of(self._manager)))
            readers = [tools["read_skill"], tools["read_skill_file"]]
        chat = Chat([self.backend])
        turn = Turn(self._name, prompt, message, self._history, chat, None, on_text, readers)
        reply = Reply(self._settings, turn).run()
        async_bridge.stop_if_abandoned()
        response = reply.text()
        self._history += [
            {"role": "user", "content": reply.context.user_message},
            reply.answer._replace(text=response).as_message(),
        ]
        return response

    async def areply(self, message: str, *, on_text: Callable[[str], object] | None = None) -> str:
        """Await `reply`. `on_text`, async tools and async interceptors run in the caller's task."""

        async def show(text: str) -> None:
            if on_text is not None and inspect.isawaitable(shown := on_text(text)):
                await shown

        forward = None if on_text is None else lambda text: completed(show(text))
        return await async_bridge.on_own_thread(partial(self.reply, message, on_text=forward))
