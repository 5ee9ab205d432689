"""Which conversation a client's request belongs to."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from skillctl.base.errors import SkillError
from skillctl.runtime.mcp.tools import ServedTools

# The key of the conversation that all clients share.
SHARED = ""
_MOST_KEPT = 1024


class Conversations:
    """Keeps a server's one conversation or, with `per_client`, the clients' most recent ones."""

    def __init__(self, start: Callable[[str], ServedTools], per_client: bool) -> None:
        self._start, self._per_client = start, per_client
        self._kept: OrderedDict[str, ServedTools] = OrderedDict()
        self._guard = threading.Lock()

    def key_of(self, context: Any) -> str | None:
        """Identify a client by the name in its URL, or else by its session. None means neither."""
        request = context.request
        if not self._per_client or request is None:
            return SHARED
        if name := request.query_params.get("conversation"):
            return f"name:{name}"
        session = request.headers.get("mcp-session-id")
        return f"session:{session}" if session else None

    def get(self, key: str | None) -> ServedTools:
        if key is None:
            raise SkillError(
                "invalid-arguments",
                "this server keeps a conversation for each client, so begin with `initialize`, "
                "or add ?conversation=NAME to its URL",
            )
        with self._guard:
            if key not in self._kept:
                self._kept[key] = self._start(key)
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
            return self._kept[key]

    def offers(self) -> dict[str, object]:
        """Give what each conversation has on offer now, to be compared with an earlier look."""
        self.get(SHARED).refresh()
        with self._guard:
            kept = dict(self._kept)
        return {key: each.offer() for key, each in kept.items()}
