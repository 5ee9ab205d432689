from typing import Annotated

import typer

from skillctl.cli.session import Session
from skillctl.cli.toolbox import Budget, SceneName
from skillctl.runtime.mcp import serve as operation

_PORT = 8765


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
    ] = _PORT,
    scene: SceneName = None,
    budget: Budget = None,
    per_client: Annotated[
        bool,
        typer.Option("--per-client", help="For --http: give each client its own conversation."),
    ] = False,
) -> None:
    """Serve the skills and their tools over MCP.

    Changes on disk reach connected clients. Needs the extra `agent`.

    Examples:
        skillctl serve --http --scene review --budget 20
        claude mcp add skills -- skillctl serve
    """
    session.warn_of_unused(
        {"--port": port != _PORT and not http, "--per-client": per_client and not http},
        "without --http",
    )
    session.out.most_warnings = None
    operation.serve(
        session.store,
        http=http,
        port=port,
        scene=scene,
        budget=budget,
        per_client=per_client,
        on_listening=lambda url: session.out.note(f"Serving {url}"),
    )
