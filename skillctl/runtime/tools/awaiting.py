"""Running async tools from synchronous code."""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_guard = threading.Lock()
_running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None


def wait_for(awaitable: Awaitable[Any]) -> Any:
    """All on one lasting loop, since a tool may keep a client that is bound to it."""
    global _running

    async def wait() -> Any:
        return await awaitable

    with _guard:
        if _running is None or not _running[1].is_alive():
            loop = asyncio.new_event_loop()
            _running = (
                loop,
                threading.Thread(target=loop.run_forever, name="skillctl-tools", daemon=True),
            )
            _running[1].start()
        loop, thread = _running
    if threading.current_thread() is thread:
        # One async tool is calling another, and its loop cannot wait for itself.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, wait()).result()
    result = asyncio.run_coroutine_threadsafe(_outliving_exit(wait()), loop)
    try:
        return result.result()
    finally:
        result.cancel()


async def _outliving_exit(awaitable: Awaitable[Any]) -> Any:
    """asyncio lets SystemExit end the loop, which would leave the caller waiting for ever."""
    try:
        return await awaitable
    except SystemExit as error:
        raise RuntimeError(f"it exited with {error.code}") from error
