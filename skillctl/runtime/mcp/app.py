"""The MCP server, on stdio or HTTP. It uses the SDK's low-level class, since tools come and go."""

import asyncio
import socket
import sys
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, redirect_stdout, suppress
from functools import partial
from typing import Any

import mcp.types as types
from mcp import MCPError
from mcp.server import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ToolsListChanged,
)
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.version import __version__
from skillctl.runtime.async_bridge import on_own_thread
from skillctl.runtime.library.library import Library
from skillctl.runtime.mcp.skills import EXTENSION, GetSkillParams, SkillResources
from skillctl.runtime.mcp.token import requiring
from skillctl.runtime.mcp.tools import ServedTools
from skillctl.runtime.scripts.workspace import Workspace
from skillctl.runtime.skills_tool.actions import SkillActions
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.watch.watcher import Watcher
from skillctl.store.layers import View

_INSTRUCTIONS = "Before a task, call search_skills; if a skill fits, call read_skill and follow it."
# Cooldowns end, and trust and scenes change, with no event from the store.
_RECHECK_SECONDS = 2
_MOST_OLDER_CLIENTS = 256
# The key of the conversation that all clients share.
_SHARED = ""
_MOST_KEPT = 1024
LOOPBACK = "127.0.0.1"


class SkillServer(Server[None]):
    def __init__(
        self,
        library: Library,
        gate: Gate,
        per_client: bool,
        new_workspace: Callable[[], Workspace | None],
    ) -> None:
        self._library = library
        self._conversations = _Conversations(
            lambda key: ServedTools(
                SkillActions(library, workspace=new_workspace()),
                gate if key == _SHARED else gate.fork(key),
            ),
            per_client,
        )
        self._bus = InMemorySubscriptionBus()
        self._older_clients: list[tuple[str | None, Any]] = []
        self._wake_announcer = asyncio.Event()
        self._skills_changed = False
        resources = SkillResources(library)
        super().__init__(
            "skillctl",
            version=__version__,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._in_conversation(ServedTools.list_tools),
            on_call_tool=self._in_conversation(ServedTools.call_tool),
            on_list_resources=_handler(resources.list_resources),
            on_list_resource_templates=_handler(resources.list_templates),
            on_read_resource=_handler(resources.read),
            on_subscriptions_listen=ListenHandler(self._bus),
        )
        self.extensions[EXTENSION] = {}
        self.add_request_handler(
            "skills/list", types.PaginatedRequestParams, _handler(resources.list_skills)
        )
        self.add_request_handler("skills/get", GetSkillParams, _handler(resources.get_skill))
        self.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._on_initialized
        )
        if per_client:
            self.add_request_handler("server/discover", types.RequestParams, self._discover)

    def create_initialization_options(self, *_: Any, **__: Any) -> Any:
        changes = NotificationOptions(resources_changed=True, tools_changed=True)
        return super().create_initialization_options(changes)

    def _in_conversation(
        self, work: Callable[[ServedTools, Any], Any]
    ) -> Callable[[Any, Any], Awaitable[Any]]:
        async def handle(context: Any, params: Any) -> Any:
            key = self._conversations.key_of(context)
            try:
                return await _answer(lambda: work(self._conversations.get(key), params))
            finally:
                self._wake_announcer.set()

        return handle

    async def _discover(self, context: Any, _: Any) -> types.DiscoverResult:
        """List the protocol's versions that a client may use.

        A client with no name in its URL gets only the older ones, since only they have sessions.
        """
        is_known = self._conversations.key_of(context) is not None
        versions = MODERN_PROTOCOL_VERSIONS if is_known else HANDSHAKE_PROTOCOL_VERSIONS
        return types.DiscoverResult(
            supported_versions=list(versions),
            capabilities=self.get_capabilities(protocol_version=context.protocol_version),
            instructions=self.instructions,
        )

    async def _on_initialized(self, context: Any, _: Any) -> None:
        """Remember a client of the older protocol, which cannot subscribe to changes itself."""
        client = (self._conversations.key_of(context), context.session)
        self._older_clients = [*self._older_clients[1 - _MOST_OLDER_CLIENTS :], client]

    @asynccontextmanager
    async def announcing(self) -> AsyncIterator[None]:
        """Tell clients of changes for as long as the block runs."""
        # In the background, since reading every skill would hold up the handshake.
        announcer = asyncio.create_task(self._watch_and_announce(self._library.view()))
        try:
            yield
        finally:
            announcer.cancel()

    async def _watch_and_announce(self, first_view: View) -> None:
        loop = asyncio.get_running_loop()

        def note_change() -> None:
            self._skills_changed = True
            self._wake_announcer.set()

        watcher = await on_own_thread(partial(Watcher, self._library))
        with watcher.running(lambda _: loop.call_soon_threadsafe(note_change)):
            self._skills_changed = self._library.view() != first_view
            await self._announce()

    async def _announce(self) -> None:
        self._wake_announcer.set()
        offers: dict[str, object] = {}
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake_announcer.wait(), _RECHECK_SECONDS)
            self._wake_announcer.clear()
            skills_changed = self._skills_changed
            self._skills_changed = False
            before = offers
            try:
                offers = await _answer(self._conversations.offers)
            except MCPError as error:
                report.debug(f"cannot list the tools just now: {error}")
            # A conversation that has just begun had the offer of one that has done nothing.
            unused = before.get(_SHARED)
            changed = [key for key in offers if before and before.get(key, unused) != offers[key]]
            if skills_changed:
                await self._send(ResourcesListChanged(), "send_resource_list_changed")
                await self._send(ToolsListChanged(), "send_tool_list_changed")
            elif changed:
                await self._send(ToolsListChanged(), "send_tool_list_changed", only=changed)

    async def _send(self, event: Any, older_call: str, only: Collection[str] | None = None) -> None:
        """Tell the clients of a change. `only` narrows the older clients to those conversations."""
        await self._bus.publish(event)
        for key, session in list(self._older_clients):
            if only is not None and key not in only:
                continue
            try:
                await asyncio.wait_for(getattr(session, older_call)(), _RECHECK_SECONDS)
            # The transports share no error for a client that has gone.
            except Exception:
                self._older_clients = [e for e in self._older_clients if e[1] is not session]


def _handler(work: Callable[[Any], Any]) -> Callable[[Any, Any], Awaitable[Any]]:
    return lambda _, params: _answer(lambda: work(params))


async def _answer(work: Callable[[], Any]) -> Any:
    """Do a request's work on a thread of its own, so that a slow one holds up no other.

    Async tools are kept off the server's loop too, since one that blocks would stop it.
    """
    try:
        return await on_own_thread(os_errors()(work), lends_loop=False)
    except SkillError as error:
        raise MCPError(types.INVALID_PARAMS, error.message) from error


class _Conversations:
    """Keeps a server's one conversation or, with `per_client`, the clients' most recent ones."""

    def __init__(self, start: Callable[[str], ServedTools], per_client: bool) -> None:
        self._start, self._per_client = start, per_client
        self._kept: OrderedDict[str, ServedTools] = OrderedDict()
        self._guard = threading.Lock()

    def key_of(self, context: Any) -> str | None:
        """Identify a client by the name in its URL, or else by its session. None means neither."""
        request = context.request
        if not self._per_client or request is None:
            return _SHARED
        if name := request.query_params.get("conversation"):
            return f"name:{name}"
        session = request.headers.get("mcp-session-id")
        return f"session:{session}" if session else None

    def get(self, key: str | None) -> ServedTools:
        if key is None:
            raise SkillError(
                "invalid-arguments",
                "this server keeps a conversation for each client, so begin with `initialize`, "
                "or add conversation=NAME to its URL's query",
            )
        with self._guard:
            if key not in self._kept:
                self._kept[key] = self._start(key)
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
            return self._kept[key]

    def offers(self) -> dict[str, object]:
        """Give what each conversation has on offer now, to be compared with an earlier look."""
        self.get(_SHARED).refresh()
        with self._guard:
            kept = dict(self._kept)
        return {key: each.offer() for key, each in kept.items()}


async def serve_stdio(server: SkillServer) -> None:
    # The SDK moves the wire off the standard descriptors, and so before any tools.py runs.
    async with stdio_server() as (incoming, outgoing):
        with redirect_stdout(sys.stderr):
            async with server.announcing():
                await server.run(incoming, outgoing, server.create_initialization_options())


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or "there is no such port"
        message = f"cannot listen on port {port}: {cause.partition(' (')[0].lower()}"
        raise SkillError("port-unavailable", message, "Choose another with --port.") from error


async def serve_http(server: SkillServer, listener: socket.socket, token: str | None) -> None:
    import uvicorn

    # For a loopback host the SDK refuses any other Host or Origin, which stops DNS rebinding.
    app = server.streamable_http_app(host=LOOPBACK)
    guarded = requiring(token, app) if token else app
    # Its log of requests would hold the token.
    config = uvicorn.Config(
        guarded, access_log=False, log_level="critical", timeout_graceful_shutdown=1
    )
    async with server.announcing():
        await uvicorn.Server(config).serve([listener])
