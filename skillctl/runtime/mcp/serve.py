"""serve: offer the skills and their tools over MCP."""

from collections.abc import Callable

from skillctl.base.errors import missing_extra
from skillctl.base.filetree.disk import StrPath
from skillctl.runtime.library.library import Library
from skillctl.runtime.scripts.workspace import Workspace, workspaces_for
from skillctl.runtime.tools.verbs import open_gate
from skillctl.store.layers import Layers
from skillctl.store.store import Store


def serve(
    store: Store,
    *,
    http: bool = False,
    port: int = 8765,
    auth: bool = True,
    scene: StrPath | None = None,
    budget: float | None = None,
    per_client: bool = False,
    run: bool | Callable[[], Workspace] = False,
    on_listening: Callable[[str], object] = lambda _: None,
) -> None:
    """Serve on stdio or on loopback until interrupted. `on_listening` is told the URL.

    With `auth`, the URL holds a token, which every request needs.
    With `run`, clients can run scripts. It may be a function that makes a conversation's workspace.
    """
    import asyncio

    try:
        from skillctl.runtime.mcp import app
        from skillctl.runtime.mcp.token import lasting_token
    except ImportError as error:
        raise missing_extra("agent", "serve") from error
    layers = Layers(store)
    with open_gate(layers, scene, budget) as (gate, _):
        server = app.SkillServer(Library(layers), gate, per_client and http, workspaces_for(run))
        if not http:
            asyncio.run(app.serve_stdio(server))
            return
        token = lasting_token() if auth else None
        with app.listen(port) as listener:
            url = f"http://{app.LOOPBACK}:{listener.getsockname()[1]}/mcp"
            on_listening(f"{url}?token={token}" if token else url)
            asyncio.run(app.serve_http(server, listener, token))
