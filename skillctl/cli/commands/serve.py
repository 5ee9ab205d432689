from functools import partial
from typing import Any

from skillctl.cli.options import BUDGET, ENV, MEMORY, MOUNT, NETWORK, SCENE, TIMEOUT
from skillctl.cli.parameters import flag, option, takes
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


@takes(
    flag("--http", "Serve on 127.0.0.1 instead of stdin and stdout."),
    option("--port N", "For --http; 0 picks a free one.", int, 8765, min=0, max=65535),
    flag("--no-auth", "For --http: let any program call it, with no token."),
    SCENE,
    BUDGET,
    flag("--per-client", "For --http: give each client its own conversation."),
    flag("--run", "Let the model run bundled scripts, in the sandbox."),
    flag("--shell", "With --run: let it run any command there."),
    MOUNT,
    ENV,
    NETWORK,
    TIMEOUT.replace(default=MODELS_TIMEOUT),
    MEMORY.replace(default=MODELS_MEMORY_MB),
    option("--max-output BYTES", "End a script that prints more.", int, MODELS_MAX_OUTPUT, min=0),
    option(
        "--disk MB",
        "Limit a conversation's files; 0 for none.",
        int,
        MODELS_DISK_MB,
        name="disk_mb",
        min=0,
    ),
    option(
        "--max-processes N",
        "Limit a script's processes; 0 for none.",
        int,
        MODELS_MAX_PROCESSES,
        min=0,
    ),
)
def serve(
    session: Session,
    http: bool,
    port: int,
    no_auth: bool,
    scene: str | None,
    budget: float | None,
    per_client: bool,
    run: bool,
    **for_workspace: Any,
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
        session.warn_of_unused("--port --no-auth --per-client", "without --http")
    if not run:
        limits = "--timeout --memory --max-output --disk --max-processes"
        session.warn_of_unused(f"--shell --mount --env --network {limits}", "without --run")
    session.out.is_long_running = True
    operation.serve(
        session.store,
        http=http,
        port=port,
        auth=not no_auth,
        scene=scene,
        budget=budget,
        per_client=per_client,
        run=partial(Workspace, **for_workspace) if run else False,
        on_listening=lambda url: session.out.note(f"Serving {url}"),
    )
