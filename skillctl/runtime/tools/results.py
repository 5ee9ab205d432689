"""A tool's results: waiting for them, and the cache behind `nexus_first`."""

import copy
import hashlib
import inspect
import marshal
import pickle
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Protocol

_MOST_KEPT = 1024


class ResultCache(Protocol):
    """A place to keep results. A dict will do, as will most caching libraries' classes."""

    def __getitem__(self, key: str, /) -> Any: ...
    def __setitem__(self, key: str, value: Any, /) -> None: ...


class RecentResults:
    """The default cache, which keeps copies of the results that were used most recently."""

    def __init__(self) -> None:
        self._results: OrderedDict[str, Any] = OrderedDict()
        self._guard = threading.Lock()

    def __getitem__(self, key: str) -> Any:
        with self._guard:
            self._results.move_to_end(key)
            return _copy(self._results[key])

    def __setitem__(self, key: str, value: Any) -> None:
        with self._guard:
            self._results[key] = _copy(value)
            if len(self._results) > _MOST_KEPT:
                self._results.popitem(last=False)


def _copy(value: Any) -> Any:
    """Copy a result if that is possible, so that a caller cannot alter later answers."""
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):
        return value


def completed(result: Any) -> Any:
    """Run a coroutine or generator to its end, so that its failure shows now. Others pass as is."""
    if inspect.isawaitable(result) or inspect.isasyncgen(result):
        from skillctl.runtime.async_bridge import wait_for

        result = wait_for(_collected(result) if inspect.isasyncgen(result) else result)
    return list(result) if isinstance(result, Iterator) else result


async def _collected(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def call_key(function: Callable[..., Any], args: Any, kwargs: Any) -> str | None:
    """Make a cache key from a function's code and arguments, or give None if that is impossible."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    try:
        call = inspect.signature(function).bind(*args, **kwargs)
        call.apply_defaults()
        arguments = pickle.dumps(call.arguments)
    except (TypeError, ValueError, AttributeError, RecursionError, pickle.PicklingError):
        return None
    # Later versions of marshal give different bytes for the same code.
    return hashlib.sha256(marshal.dumps(code, 2) + arguments).hexdigest()
