"""The server itself, on the SDK's low-level class, since its tools come and go while it runs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import mcp.types as types
from mcp import MCPError
from mcp.server import NotificationOptions, Server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ToolsListChanged,
)

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.version import __version__
from skillctl.runtime.library.library import Library
from skillctl.runtime.mcp.skills import EXTENSION, GetSkillParams, SkillResources
from skillctl.runtime.mcp.tools import ServedTools
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.watch.watcher import Watcher

_INSTRUCTIONS = "Before a task, call search_skills; if a skill fits, call read_skill and follow it."
# Cooldowns end, and trust and scenes change, with no event from the store.
_RECHECK_SECONDS = 2
_MOST_OLDER_CLIENTS = 256


class SkillServer(Server[None]):
    def __init__(self, library: Library, gate: Gate) -> None:
        self._library = library
        self._tools = ServedTools(library, gate)
        self._bus = InMemorySubscriptionBus()
        self._older_clients: list[Any] = []
        self._stirred = asyncio.Event()
        self._skills_changed = False
        resources = SkillResources(library)
        super().__init__(
            "skillctl",
            version=__version__,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._handler(self._tools.list_tools),
            on_call_tool=self._handler(self._tools.call_tool, stirs=True),
            on_list_resources=self._handler(resources.list_resources),
            on_read_resource=self._handler(resources.read),
            on_subscriptions_listen=ListenHandler(self._bus),
        )
        self.extensions[EXTENSION] = {}
        self.add_request_handler(
            "skills/list", types.PaginatedRequestParams, self._handler(resources.list_skills)
        )
        self.add_request_handler("skills/get", GetSkillParams, self._handler(resources.get_skill))
        self.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._greet
        )

    def create_initialization_options(self, *_: Any, **__: Any) -> Any:
        changes = NotificationOptions(resources_changed=True, tools_changed=True)
        return super().create_initialization_options(changes)

    def _handler(
        self, work: Callable[[Any], Any], stirs: bool = False
    ) -> Callable[[Any, Any], Awaitable[Any]]:
        async def handle(_: Any, params: Any) -> Any:
            try:
                # On a thread, so that a slow tool does not hold up the other requests.
                return await asyncio.to_thread(report.heard_here(os_errors()(work)), params)
            except SkillError as error:
                raise MCPError(types.INVALID_PARAMS, error.message) from error
            finally:
                if stirs:
                    self._stirred.set()

        return handle

    async def _greet(self, context: Any, _: Any) -> None:
        """Only clients of the older protocol send this, and they cannot subscribe."""
        self._older_clients = [*self._older_clients[1 - _MOST_OLDER_CLIENTS :], context.session]

    @asynccontextmanager
    async def announcing(self) -> AsyncIterator[None]:
        """Tell clients of changes for as long as the block runs."""
        loop = asyncio.get_running_loop()

        def note_change() -> None:
            self._skills_changed = True
            self._stirred.set()

        with Watcher(self._library).running(lambda _: loop.call_soon_threadsafe(note_change)):
            announcer = asyncio.create_task(self._announce())
            try:
                yield
            finally:
                announcer.cancel()

    async def _announce(self) -> None:
        # Loaded in the background, so that a slow skill cannot hold up the handshake.
        tools: list[types.Tool] | None = None
        self._stirred.set()
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), _RECHECK_SECONDS)
            self._stirred.clear()
            skills_changed, self._skills_changed, before = self._skills_changed, False, tools
            try:
                tools = await asyncio.to_thread(
                    report.heard_here(os_errors()(self._tools.governed))
                )
            except SkillError as error:
                report.debug(f"cannot list the tools just now: {error}")
            if skills_changed:
                await self._send(ResourcesListChanged(), "send_resource_list_changed")
            if skills_changed or before not in (None, tools):
                await self._send(ToolsListChanged(), "send_tool_list_changed")

    async def _send(self, event: Any, older_call: str) -> None:
        await self._bus.publish(event)
        for session in list(self._older_clients):
            try:
                await asyncio.wait_for(getattr(session, older_call)(), _RECHECK_SECONDS)
            # The transports share no error for a client that has gone.
            except Exception:
                self._older_clients = [each for each in self._older_clients if each is not session]
