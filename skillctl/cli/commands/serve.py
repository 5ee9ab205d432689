from functools import partial
from typing import Annotated

import typer

from skillctl.cli.options import (
    Budget,
    MaxOutput,
    Memory,
    Mounts,
    Network,
    SceneName,
    Timeout,
    Variables,
)
from skillctl.cli.session import Session
from skillctl.runtime.mcp import serve as operation
from skillctl.runtime.scripts.workspace import (
    MODELS_DISK_MB,
    MODELS_MAX_OUTPUT,
    MODELS_MAX_PROCESSES,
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
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="For --http: let any program call it, with no token.")
    ] = False,
    scene: SceneName = None,
    budget: Budget = None,
    per_client: Annotated[
        bool,
        typer.Option("--per-client", help="For --http: give each client its own conversation."),
    ] = False,
    run: Annotated[
        bool, typer.Option("--run", help="Let the model run bundled scripts, in the sandbox.")
    ] = False,
    shell: Annotated[
        bool, typer.Option("--shell", help="With --run: let it run any command there.")
    ] = False,
    mounts: Mounts = None,
    variables: Variables = None,
    network: Network = False,
    timeout: Timeout = MODELS_TIMEOUT,
    memory: Memory = MODELS_MEMORY_MB,
    max_output: MaxOutput = MODELS_MAX_OUTPUT,
    disk: Annotated[
        int,
        typer.Option(
            "--disk", min=0, metavar="MB", help="Limit a conversation's files; 0 for none."
        ),
    ] = MODELS_DISK_MB,
    max_processes: Annotated[
        int,
        typer.Option(
            "--max-processes", min=0, metavar="N", help="Limit a script's processes; 0 for none."
        ),
    ] = MODELS_MAX_PROCESSES,
) -> None:
    """Serve the skills and their tools over MCP.

    Changes on disk reach connected clients. With --http it prints a URL with your token, which
    every request needs. Needs the extra `agent`.

    Examples:
        skillctl serve --http --scene review --budget 20
        skillctl serve --run --mount ./data:ro --timeout 30
        skillctl serve --run --shell --disk 200
        claude mcp add skills -- skillctl serve
    """
    if not http:
        for_http = {"--port": port != _PORT, "--no-auth": no_auth, "--per-client": per_client}
        session.warn_of_unused(for_http, "without --http")
    grants = {"--shell": shell, "--mount": mounts, "--env": variables, "--network": network}
    limits = {
        "--timeout": timeout != MODELS_TIMEOUT,
        "--memory": memory != MODELS_MEMORY_MB,
        "--max-output": max_output != MODELS_MAX_OUTPUT,
        "--disk": disk != MODELS_DISK_MB,
        "--max-processes": max_processes != MODELS_MAX_PROCESSES,
    }
    if not run:
        session.warn_of_unused({**grants, **limits}, "without --run")
    new_workspace = partial(
        Workspace,
        mounts=mounts or (),
        env=variables or (),
        network=network,
        timeout=timeout,
        memory_mb=memory,
        max_output=max_output,
        shell=shell,
        disk_mb=disk,
        max_processes=max_processes,
    )
    session.out.is_long_running = True
    operation.serve(
        session.store,
        http=http,
        port=port,
        auth=not no_auth,
        scene=scene,
        budget=budget,
        per_client=per_client,
        run=new_workspace if run else False,
        on_listening=lambda url: session.out.note(f"Serving {url}"),
    )
