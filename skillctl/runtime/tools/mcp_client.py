"""An MCP server that a skill names in its mcp.json, as a source of tools."""

import atexit
import os
import re
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

from skillctl.base import limits, userdirs
from skillctl.base.errors import SkillError, missing_extra
from skillctl.formats.mcpconfig import ServerConfig
from skillctl.runtime.tools.meta import SkillMeta

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_MOST_PAGES = 100
_CALL_SECONDS = 600


class ChildServer:
    """A connection to one server, which starts when it is first needed and again if it has died."""

    def __init__(self, config: ServerConfig, folder: str) -> None:
        self._config, self._folder = config, folder
        self._cleanup = ExitStack()
        self._connection: tuple[Any, Any] | None = None
        # What the child process writes; None for a server at a URL.
        self._output: Any = None
        self._guard = threading.RLock()
        self._is_retired = False

    def tools(self, skill: str) -> list[SkillMeta]:
        """List the server's tools, each named `SERVER_TOOL`. No character is replaced yet."""
        listed: dict[str, Any] = {}
        cursors: list[str | None] = [None]
        while len(cursors) <= _MOST_PAGES:
            try:
                page = self._request("list_tools", cursor=cursors[-1])
            except SkillError as error:
                # Before the protocol's version 2026-07-28, a server could end with an empty cursor.
                if cursors[-1] == "" and error.code == "tool-failed":
                    break
                raise
            listed |= {tool.name: tool for tool in page.tools}
            if page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        return [
            SkillMeta(
                name=f"{self._config.name}_{tool.name}",
                func=partial(self._call, tool.name),
                pack=skill,
                skill=skill,
                description=tool.description or "",
                schema=tool.input_schema,
            )
            for tool in listed.values()
        ]

    def _call(self, tool: str, /, **arguments: Any) -> Any:
        result = self._request("call_tool", tool, arguments, read_timeout_seconds=_CALL_SECONDS)
        text = "\n".join(map(_as_text, result.content))
        if result.is_error:
            raise SkillError("tool-failed", f"{tool} failed: {text}", "Check its arguments.")
        return text or result.structured_content

    def _request(self, method: str, /, *arguments: Any, **options: Any) -> Any:
        try:
            portal, client = self._connect()
            answer = portal.start_task_soon(partial(getattr(client, method), *arguments, **options))
            try:
                return answer.result()
            finally:
                # After Ctrl-C, a request left pending would keep the client from ever closing.
                answer.cancel()
        except SkillError:
            raise
        # Whatever another program does wrong must spoil nothing else.
        except Exception as error:
            if self._connection is not None and _is_an_answer(error):
                message = f"the MCP server '{self._config.name}' refused: {error}"
                raise SkillError("tool-failed", message, "Check the arguments.") from error
            self.stop()
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            cause = str(error) or type(error).__name__
            raise SkillError(
                "server-failed",
                f"the MCP server '{self._config.name}' failed: {cause}",
                "It is started afresh for the next call; if that fails too, check mcp.json.",
            ) from error

    def _connect(self) -> tuple[Any, Any]:
        try:
            from anyio.from_thread import start_blocking_portal
            from mcp import Client
        except ImportError as error:
            raise missing_extra("agent", "a skill's mcp.json") from error
        with self._guard:
            if self._is_retired:
                message = f"the MCP server '{self._config.name}' stopped, as its skill is changing"
                raise SkillError("server-failed", message, "Call the tool again.")
            if self._output is not None and not self._output.statistics().open_send_streams:
                # It ended between two calls, and this one need not fail for that.
                self.stop()
            if self._connection is None:
                config = self._expanded()
                atexit.register(self.stop)
                portal = self._cleanup.enter_context(start_blocking_portal())
                client = Client(
                    self._transport(config, portal), read_timeout_seconds=limits.SILENCE.value
                )
                self._cleanup.enter_context(portal.wrap_async_context_manager(client))
                self._connection = (portal, client)
            return self._connection

    def _transport(self, config: ServerConfig, portal: Any) -> Any:
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if not config.command:
            import httpx2

            http = httpx2.AsyncClient(headers=config.headers, timeout=_CALL_SECONDS)
            self._cleanup.enter_context(portal.wrap_async_context_manager(http))
            return streamable_http_client(config.url, http_client=http)
        # Python would otherwise load the bytecode in the skill's __pycache__.
        variables = {"PYTHONPYCACHEPREFIX": str(userdirs.cache_dir() / "bytecode")}
        parameters = StdioServerParameters(
            command=config.command,
            args=config.args,
            env=variables | config.env,
            cwd=os.path.join(self._folder, config.cwd),
        )
        return self._observed(stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr))

    @asynccontextmanager
    async def _observed(self, transport: Any) -> AsyncIterator[Any]:
        async with transport as streams:
            self._output = streams[0]
            yield streams

    def _expanded(self) -> ServerConfig:
        """Fill in the variables. None may be empty, or `${DIR}/` would be the root folder."""
        config, known = self._config, os.environ | {"SKILL_DIR": self._folder}

        def value_of(found: re.Match[str]) -> str:
            name, default = found.groups()
            if not known.get(name) and default is None:
                message = f"the MCP server '{config.name}' needs the variable {name}"
                hint = f"Set it, or write ${{{name}:-DEFAULT}} in mcp.json."
                raise SkillError("server-failed", message, hint)
            return known.get(name) or default

        expand = partial(_VARIABLE.sub, value_of)
        return ServerConfig(
            config.name,
            command=expand(config.command),
            args=list(map(expand, config.args)),
            env={name: expand(value) for name, value in config.env.items()},
            cwd=expand(config.cwd),
            url=expand(config.url),
            headers={name: expand(value) for name, value in config.headers.items()},
        )

    def retire(self) -> None:
        """Stop the server for good, since the skill's next version may not be trusted."""
        self._is_retired = True
        self.stop()

    def stop(self) -> None:
        with self._guard, suppress(Exception):
            atexit.unregister(self.stop)
            self._connection = self._output = None
            self._cleanup.close()


def _is_an_answer(error: Exception) -> bool:
    """Whether an error is the server's own answer. Then it is alive, and needs no restart."""
    from mcp import MCPError

    # Its subclasses are for timeouts and lost connections.
    return type(error) is MCPError


def _as_text(part: Any) -> str:
    """Give the text of one part of a result, or a short note if the part is not text."""
    content = getattr(part, "resource", part)
    if isinstance(text := getattr(content, "text", None), str):
        return text
    details = (part.type, getattr(content, "uri", None), getattr(content, "mime_type", None))
    return f"[{' '.join(str(each) for each in details if each)}, not shown]"
