"""Crossing between synchronous and async code, in both directions.

The runtime is written once, as synchronous code. An async caller runs it on a thread, and lends
it its own task for whatever must be awaited.
"""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from skillctl.base import report

T = TypeVar("T")
_Request: TypeAlias = tuple[Awaitable[Any], Future[Any]]

_SECONDS_TO_UNWIND = 5

_guard = threading.Lock()
_running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None


class Abandoned(BaseException):
    """Unwinds a thread's work once the task that waited for it has been cancelled."""


class _Caller:
    """The task that waits for a thread, as that thread sees it."""

    def __init__(self, lends_loop: bool, ends_scripts: bool) -> None:
        self.lends_loop, self.ends_scripts = lends_loop, ends_scripts
        self.loop = asyncio.get_running_loop()
        # None says that the work has ended.
        self._inbox: asyncio.Queue[_Request | None] = asyncio.Queue()
        self.gone: Future[None] = Future()

    def post(self, request: _Request | None) -> None:
        # The loop may have closed since the task was cancelled.
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self._inbox.put_nowait, request)

    def ask(self, awaitable: Awaitable[Any]) -> Any:
        """Have the task await `awaitable`, and give the result to the calling thread."""
        answer: Future[Any] = Future()
        self.post((awaitable, answer))
        wait([answer, self.gone], return_when=FIRST_COMPLETED)
        if answer.done():
            return answer.result()
        if asyncio.iscoroutine(awaitable):
            awaitable.close()
        raise Abandoned

    async def serve(self) -> None:
        """Await what the thread asks for, until its work has ended."""
        answer = None
        try:
            while request := await self._inbox.get():
                awaitable, answer = request
                try:
                    answer.set_result(await _catching_exit(awaitable))
                except Exception as error:
                    answer.set_exception(error)
        except BaseException as error:
            self.gone.set_result(None)
            # The thread then only unwinds: it ends its script, or gives back what its call took.
            is_unwinding = self.ends_scripts or (answer is not None and not answer.done())
            if is_unwinding and isinstance(error, asyncio.CancelledError):
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SECONDS_TO_UNWIND):
                        while await self._inbox.get():
                            pass
            raise


class _ThreadState(threading.local):
    caller: _Caller | None = None


_thread = _ThreadState()


async def on_own_thread(
    work: Callable[[], T], *, lends_loop: bool = True, ends_scripts: bool = False
) -> T:
    """Run `work` on a new thread, and await its result.

    With `lends_loop`, this task awaits whatever the work gives to `wait_for`. With `ends_scripts`,
    cancelling it first ends the work's script. There is no pool of threads: quick work would queue
    behind slow work, and calls that wait for each other could fill it.
    """
    caller = _Caller(lends_loop, ends_scripts)
    outcome: Future[T] = Future()

    def run() -> None:
        _thread.caller = caller
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        caller.post(None)

    context = contextvars.copy_context()
    threading.Thread(
        target=context.run, args=(report.heard_here(run),), name="skillctl-call", daemon=True
    ).start()
    await caller.serve()
    return outcome.result()


def stop_if_abandoned() -> None:
    """Raise `Abandoned` if this thread works for a task that has been cancelled."""
    if _thread.caller is not None and _thread.caller.gone.done():
        raise Abandoned


def stop_script_if_abandoned() -> None:
    """Do the same only under `ends_scripts`: a script that a sync tool runs goes on to its end."""
    if _thread.caller is not None and _thread.caller.ends_scripts:
        stop_if_abandoned()


def lent_loop() -> asyncio.AbstractEventLoop | None:
    """Give the loop of the async caller that this thread works for, if there is one."""
    return _thread.caller.loop if _thread.caller is not None and _thread.caller.lends_loop else None


def wait_for(awaitable: Awaitable[Any]) -> Any:
    """Await something from synchronous code, on the async caller's loop or else on skillctl's.

    skillctl's loop lasts as long as the process, since a tool may keep a client that is bound to
    it.
    """
    if _thread.caller is not None and _thread.caller.lends_loop:
        return _thread.caller.ask(awaitable)
    loop, thread = _own_loop()
    if threading.current_thread() is thread:
        # One async tool is calling another, and its loop cannot wait for itself.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, _catching_exit(awaitable)).result()
    result = asyncio.run_coroutine_threadsafe(_catching_exit(awaitable), loop)
    try:
        return result.result()
    finally:
        result.cancel()


def _own_loop() -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    global _running

    with _guard:
        if _running is None or not _running[1].is_alive():
            loop = asyncio.new_event_loop()
            thread = threading.Thread(target=loop.run_forever, name="skillctl-tools", daemon=True)
            thread.start()
            _running = (loop, thread)
        return _running


async def _catching_exit(awaitable: Awaitable[Any]) -> Any:
    """Await something, and turn its SystemExit into an ordinary error.

    asyncio would let SystemExit end the loop, and the caller would wait for ever.
    """
    try:
        return await awaitable
    except SystemExit as error:
        raise RuntimeError(f"it exited with {error.code}") from error
