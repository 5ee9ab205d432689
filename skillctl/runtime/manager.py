"""SkillsManager: all that an agent's author needs, as one object."""

import os
import weakref
from collections.abc import (
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import contextmanager
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, Self

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.disk import StrPath
from skillctl.base.names import as_list, as_paths, did_you_mean, fold, is_selector
from skillctl.engine.prompt import chosen_skills, skills_block
from skillctl.formats.encoding import as_text
from skillctl.runtime.events import Event
from skillctl.runtime.library.content import SkillContent, SkillMetadata, content_of, resources_of
from skillctl.runtime.library.library import Library
from skillctl.runtime.library.nested import open_layers
from skillctl.runtime.scripts import runner
from skillctl.runtime.scripts.request import Grants, Request, RunLimits, as_variables
from skillctl.runtime.scripts.workspace import Workspace, workspace_for
from skillctl.runtime.skills_tool.actions import DEFAULT_BUDGET, SkillActions
from skillctl.runtime.watch.watcher import Change, Watcher
from skillctl.store.files import body_of, bundled_file
from skillctl.store.selectors import Selectors
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.runtime.tools.meta import SkillMeta
    from skillctl.runtime.tools.registry import SkillRegistry
    from skillctl.search.router import Match

P = ParamSpec("P")


def _cancellable(
    run_script: Callable[P, runner.ScriptResult],
) -> Callable[P, Coroutine[Any, Any, runner.ScriptResult]]:
    """Make `arun_script` from `run_script`, so that the two always take the same arguments."""

    @wraps(run_script, assigned=())
    async def arun_script(*arguments: P.args, **options: P.kwargs) -> runner.ScriptResult:
        """Await `run_script`. Cancelling it ends all the script's processes."""
        from skillctl.runtime.async_bridge import on_own_thread

        return await on_own_thread(partial(run_script, *arguments, **options), ends_scripts=True)

    arun_script.__qualname__ = "SkillsManager.arun_script"
    return arun_script


class SkillsManager:
    """Reads skills for an agent. Every call sees the disk as it is now; threads may share one."""

    def __init__(
        self,
        skills_dir: StrPath | None = None,
        whitelist: Iterable[str] | None = None,
        *,
        fallback_dirs: Iterable[StrPath] | None = None,
        recursive: bool = False,
    ) -> None:
        store = Store.locate(skills_dir, whitelist)
        if skills_dir is None and not store.root.exists():
            store.mention_own_skills()
        self._library = Library(open_layers(store, fallback_dirs, recursive))
        self._library.events.manager = weakref.ref(self)

    @os_errors()
    def get_skills_metadata(self) -> list[SkillMetadata]:
        """List the skills by name. Do not alter the items, since later calls may share them."""
        return self._library.metadata()

    @os_errors()
    def load_skill_content(self, name: str) -> SkillContent | None:
        """Load a skill, or give None if it is absent, outside the whitelist or broken."""
        try:
            return self._library.layers.with_skill(name, content_of)
        except SkillError as error:
            if error.code == "invalid-skill":
                report.warn("unreadable", error.message)
            return None

    @os_errors()
    def read_skill(self, name: str) -> str:
        """Read a skill's instructions, without the header."""
        return self._library.layers.with_skill(name, lambda _, skill: body_of(skill))

    @os_errors()
    def get_resources(self, name: str) -> list[str]:
        """List the paths of a skill's bundled files."""
        return self._library.layers.with_skill(name, resources_of)

    @os_errors()
    def read_resource(self, name: str, path: str) -> str | bytes:
        """Read a bundled file, as text unless it is binary."""
        content = self._library.layers.with_skill(
            name, lambda _, skill: bundled_file(skill.folder, os.fspath(path)).read()
        )
        text = as_text(content)
        return content if text is None else text

    @os_errors()
    def route(
        self,
        query: str,
        top_k: int = 5,
        tags: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        semantic: bool = False,
    ) -> list["Match"]:
        """Find the best skills for a task, among those with all `tags` and not in `exclude`."""
        view = self._library.view()
        unwanted = as_list(exclude)
        if any(map(is_selector, unwanted)):
            selectors = Selectors(self._library.layers.store.root)
            unwanted = selectors.pick(unwanted, (skill.name for skill in view.skills))
        return self._library.ranker.rank(view, query, top_k, as_list(tags), unwanted, semantic)

    @os_errors()
    def system_prompt(self, task: str | None = None, max_tokens: int | None = None) -> str:
        """Give the `<available_skills>` block, or "" when there is nothing to offer."""
        library = self._library
        return skills_block(
            chosen_skills(library.view(), library.route_for_model, task, max_tokens)
        )

    @contextmanager
    def watch(self, callback: Callable[[Change], object]) -> Iterator[None]:
        """Call `callback`, on another thread, for each change made while the block runs."""
        with os_errors():
            watcher = Watcher(self._library)
        with watcher.running(callback):
            yield

    @os_errors()
    def awatch(self) -> AsyncIterator[Change]:
        """Yield each change that is made from this call on, for `async for`."""
        return Watcher(self._library).stream()

    @os_errors()
    def on(
        self, name: str, handler: Callable[[Event], object], *, isolated: bool = True
    ) -> Callable[[], None]:
        """Subscribe to an event. Returns the function that unsubscribes.

        The handler hears only of this manager, its tools and its governors, unless not `isolated`.
        """
        if name == "tool_manual_updated":
            # Changes count from now.
            self._library.view()
        return self._library.events.on(name, handler, isolated)

    @os_errors()
    def run_script(
        self,
        name: str,
        script: str,
        args: Sequence[str] = (),
        *,
        input: str | bytes = "",
        timeout: float | None = runner.DEFAULT_TIMEOUT,
        mounts: Iterable[StrPath] = (),
        env: Iterable[str] | Mapping[str, str] = (),
        network: bool = False,
        sandbox: bool = True,
        here: bool = False,
        work_dir: StrPath | None = None,
        memory_mb: int | None = None,
        max_output: int | None = runner.DEFAULT_MAX_OUTPUT,
        packages: Iterable[str] = (),
        allow_builds: bool = False,
    ) -> runner.ScriptResult:
        """Run a bundled script in the skill's sandbox. `env` is names to inherit, or values.

        Without `work_dir` it has a new working folder, which stays only if the script writes there.
        """
        from skillctl.runtime.async_bridge import stop_script_if_abandoned

        grants = Grants(as_paths(mounts), as_variables(env), network, sandbox, here, work_dir)
        limits = RunLimits(timeout, memory_mb, max_output)
        request = Request(
            name, script, as_list(args), grants, limits, as_list(packages), allow_builds
        )
        return runner.run(self._library, request, input or b"", stop_script_if_abandoned)

    arun_script = _cancellable(run_script)

    def as_functions(
        self,
        run: bool | Workspace = False,
        *,
        max_tokens: int = DEFAULT_BUDGET,
        asynchronous: bool = False,
        roles: bool = False,
    ) -> list[Callable[..., Any]]:
        """Give the skills tool as plain functions, or coroutine functions, for any framework.

        They are `search_skills`, `read_skill` and `read_skill_file`; `run_skill_script` with `run`,
        `run_command` if its workspace has a shell, and `dispatch_role` with `roles`. The functions
        of one call are one conversation, with one workspace.
        """
        from skillctl.runtime.llm.functions import skill_functions

        return skill_functions(actions_of(self, max_tokens, run, roles), asynchronous)

    @os_errors()
    def load_tools(
        self, registry: "SkillRegistry | None" = None, *, trust: Iterable[str] | None = None
    ) -> list["SkillMeta"]:
        """Bring a registry, by default the shared one, in step with the trusted skills' tools.

        `trust` names further skills that the host vouches for; "*" is all. Calling it again, or
        a running `watch`, replaces the tools that changed and withdraws those that went.
        """
        loader = self._library.tool_loader(registry)
        trusted = as_list(trust)
        if trust is not None:
            loader.trusted = trusted
        names = [skill.name for skill in self._library.view().skills]
        for name in trusted:
            if name != "*" and fold(name) not in map(fold, names):
                hint = did_you_mean(name, names, "Give exact names, or '*' for all.")
                report.warn("tool-problem", f"there is no skill '{name}' to trust. {hint}")
        loader.refresh()
        return loader.tools()

    def close(self) -> None:
        """Withdraw the loaded tools and stop their servers. Leaving a `with` block does too."""
        while self._library.loaders:
            self._library.loaders.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def library_of(manager: SkillsManager) -> Library:
    """Give the library behind a manager, which is not part of its public interface."""
    return manager._library


def actions_of(
    manager: SkillsManager, max_tokens: int, run: bool | Workspace, roles: bool
) -> SkillActions:
    """Start a conversation with the skills tool."""
    if not roles:
        return SkillActions(manager._library, max_tokens, workspace_for(run))
    from skillctl.runtime.llm.roles import dispatch_for_model

    return SkillActions(manager._library, max_tokens, workspace_for(run), dispatch_for_model)


def manager_of(store: Store) -> SkillsManager:
    return SkillsManager(store.root, store.whitelist.patterns, recursive=store.is_library)
