from typing import Annotated

import typer

from skillctl.base.errors import missing_extra
from skillctl.cli.session import Session
from skillctl.cli.toolbox import Budget, SceneName, open_gate
from skillctl.runtime.library.library import Library


def serve(
    session: Session,
    http: Annotated[
        bool, typer.Option("--http", help="Serve on loopback instead of stdio.")
    ] = False,
    port: Annotated[
        int,
        typer.Option(
            "--port", min=0, max=65535, metavar="N", help="For --http; 0 picks a free one."
        ),
    ] = 8765,
    scene: SceneName = None,
    budget: Budget = None,
) -> None:
    """Serve the skills and their tools over MCP.

    Changes on disk reach connected clients. Needs the extra `agent`.

    Examples:
        skillctl serve --http --scene review --budget 20
        claude mcp add skills -- skillctl serve
    """
    import asyncio

    try:
        from skillctl.runtime.mcp import transports
        from skillctl.runtime.mcp.app import SkillServer
    except ImportError as error:
        raise missing_extra("agent", "serve") from error
    session.out.most_warnings = None
    with open_gate(session, scene, budget) as (gate, _):
        server = SkillServer(Library(session.layers), gate)
        if not http:
            asyncio.run(transports.serve_stdio(server))
            return
        with transports.listen(port) as listener:
            session.out.note(
                f"Serving http://{transports.LOOPBACK}:{listener.getsockname()[1]}/mcp"
            )
            asyncio.run(transports.serve_http(server, listener))
