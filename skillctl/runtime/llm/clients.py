"""The SDK's client for a backend. It needs the extra `agent`."""

import os
from functools import lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2
import openai

from skillctl.runtime.llm.backends import Backend

# A local server may have to load the model first.
_TIMEOUT = openai.Timeout(300, connect=10)


class _OtherVendor(openai.OpenAI):
    """Leaves out the headers that the SDK takes from OPENAI_ variables, which may hold secrets."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        kind = "application/json"
        return {"Accept": kind, "Content-Type": kind, "User-Agent": self.user_agent}


def client_for(backend: Backend) -> openai.OpenAI:
    """Make a client for a backend. Do not close it: all clients share their connections."""
    settings = [
        (name, value)
        for name, value in os.environ.items()
        if name.upper().endswith("_PROXY") or name.startswith("SSL_")
    ]
    client_class = openai.OpenAI if backend.name == "openai" else _OtherVendor
    return client_class(
        base_url=backend.base_url,
        # Given no key, the SDK would send OPENAI_API_KEY to whichever backend this is.
        api_key=backend.api_key or "none",
        timeout=_TIMEOUT,
        max_retries=1,
        http_client=_connections(os.getpid(), *settings),
    )


@lru_cache(maxsize=1)
def _connections(*_cache_key: object) -> httpx2.Client:
    """Give the shared pool of connections, since making one takes 100 ms.

    The arguments are only the cache's key: a forked process, or other settings for proxies or
    certificates, get a new pool. It keeps no cookies, which would pass from one user's requests to
    another's.
    """
    return openai.DefaultHttpxClient(cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))
