"""The token that keeps the machine's other users from the HTTP server."""

import os
import secrets

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from skillctl.base import filelock, userdirs
from skillctl.base.filetree.delete import own_place, replacing


def lasting_token() -> str:
    """Give the user's token. It is made once, so that clients' settings go on working."""
    path = userdirs.state_dir() / "serve" / "token"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with filelock.locked(path.with_suffix(".lock")):
        if path.exists() and (token := path.read_text("ascii", "ignore").strip()):
            return token
        token = secrets.token_hex(32)
        with replacing(path, own_place) as file:
            os.chmod(file.name, 0o600)
            file.write(token.encode())
    return token


def requiring(token: str, app: ASGIApp) -> ASGIApp:
    """Refuse requests without the token. The SDK's check wants OAuth, and reads no URL."""

    def has_token(request: HTTPConnection) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = (
            request.query_params.get("token", ""),
            bearer if scheme.lower() == "bearer" else "",
        )
        return any(secrets.compare_digest(each.encode(), token.encode()) for each in given)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or has_token(HTTPConnection(scope)):
            await app(scope, receive, send)
        else:
            advice = "Use the whole URL that the server printed, or its token as a bearer token."
            refusal = PlainTextResponse(
                advice, 401, {"WWW-Authenticate": 'Bearer realm="skillctl"'}
            )
            await refusal(scope, receive, send)

    return guarded
