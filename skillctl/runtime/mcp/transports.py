"""Serving over stdio, or over HTTP on loopback."""

import socket
import sys
from contextlib import redirect_stdout

from skillctl.base.errors import SkillError
from skillctl.runtime.mcp.app import SkillServer

LOOPBACK = "127.0.0.1"


async def serve_stdio(server: SkillServer) -> None:
    from mcp.server.stdio import stdio_server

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


async def serve_http(server: SkillServer, listener: socket.socket) -> None:
    import uvicorn

    # For a loopback host the SDK refuses any other Host or Origin, which stops DNS rebinding.
    app = server.streamable_http_app(host=LOOPBACK)
    config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)
    async with server.announcing():
        await uvicorn.Server(config).serve([listener])
