"""The cache behind `nexus_first`."""

import copy
import hashlib
import inspect
import json
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Protocol


class ResultCache(Protocol):
    """A dict will do, as will most caching libraries' classes."""

    def __getitem__(self, key: str, /) -> Any: ...
    def __setitem__(self, key: str, value: Any, /) -> None: ...


class RecentResults:
    def __init__(self, size: int = 1024) -> None:
        self._size = size
        self._results: OrderedDict[str, Any] = OrderedDict()
        self._guard = threading.Lock()

    def __getitem__(self, key: str) -> Any:
        with self._guard:
            self._results.move_to_end(key)
            return _copy(self._results[key])

    def __setitem__(self, key: str, value: Any) -> None:
        with self._guard:
            self._results[key] = _copy(value)
            if len(self._results) > self._size:
                self._results.popitem(last=False)


def _copy(value: Any) -> Any:
    """So that a caller who alters a result does not alter later answers."""
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):
        return value


def call_key(function: Callable[..., Any], args: Any, kwargs: Any) -> str | None:
    """Equal for calls that mean the same; None when the arguments cannot be compared."""
    try:
        call = inspect.signature(function).bind(*args, **kwargs)
        call.apply_defaults()
        text = json.dumps(call.arguments, sort_keys=True, default=lambda it: pickle.dumps(it).hex())
    except (TypeError, ValueError, AttributeError, pickle.PicklingError):
        return None
    return hashlib.sha256(text.encode()).hexdigest()
