from functools import partial
from typing import Annotated

import typer

from skillctl.cli import options
from skillctl.cli.options import Budget, SceneName
from skillctl.cli.session import Session
from skillctl.runtime.mcp import serve as operation
from skillctl.runtime.scripts.workspace import (
    MODELS_MAX_OUTPUT,
    MODELS_MEMORY_MB,
    MODELS_TIMEOUT,
    Workspace,
)

_PORT = 8765


def serve(
    session: Session,
    http: Annotated[
        bool, typer.Option("--http", help="Serve on 127.0.0.1 instead of stdin and stdout.")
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
    run: Annotated[
        bool, typer.Option("--run", help="Let the model run bundled scripts, in the sandbox.")
    ] = False,
    mounts: options.Mounts = None,
    variables: options.Variables = None,
    network: options.Network = False,
    timeout: options.Timeout = MODELS_TIMEOUT,
    memory: options.Memory = MODELS_MEMORY_MB,
    max_output: options.MaxOutput = MODELS_MAX_OUTPUT,
) -> None:
    """Serve the skills and their tools over MCP.

    Changes on disk reach connected clients. Needs the extra `agent`.

    Examples:
        skillctl serve --http --scene review --budget 20
        skillctl serve --run --mount ./data:ro --timeout 30
        claude mcp add skills -- skillctl serve
    """
    session.warn_of_unused(
        {"--port": port != _PORT and not http, "--per-client": per_client and not http},
        "without --http",
    )
    grants = {"--mount": mounts, "--env": variables, "--network": network}
    limits = {
        "--timeout": timeout != MODELS_TIMEOUT,
        "--memory": memory != MODELS_MEMORY_MB,
        "--max-output": max_output != MODELS_MAX_OUTPUT,
    }
    session.warn_of_unused({} if run else {**grants, **limits}, "without --run")
    new_workspace = partial(
        Workspace,
        mounts=mounts or (),
        env=variables or (),
        network=network,
        timeout=timeout,
        memory_mb=memory,
        max_output=max_output,
    )
    session.out.most_warnings = None
    operation.serve(
        session.store,
        http=http,
        port=port,
        scene=scene,
        budget=budget,
        per_client=per_client,
        run=run and new_workspace,
        on_listening=lambda url: session.out.note(f"Serving {url}"),
    )
