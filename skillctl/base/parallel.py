"""Spreading work that only reads the disk over every core."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
# With fewer items, starting the workers costs more than they save.
_WORTH_WORKERS = 100
_BATCH = 20
_work: list[Callable[[int], Any]] = []


def parallel_map(
    work: Callable[[T], R], items: Sequence[T], may_fork: Callable[[T], bool] = lambda _: True
) -> Iterator[R]:
    """Map in order. `work` must not print or write, and its results must pickle.

    The items for which `may_fork` is false are left to this process.
    """
    cores = _usable_cores() if len(items) >= _WORTH_WORKERS else 1
    forked = {at for at, item in enumerate(items) if cores > 1 and may_fork(item)}
    pool = None
    if len(forked) >= _WORTH_WORKERS:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        workers, task = min(cores, len(forked) // _BATCH), lambda at: work(items[at])
        # Some containers have no shared memory for the pool's locks.
        with suppress(OSError, NotImplementedError):
            pool = ProcessPoolExecutor(workers, get_context("fork"), _start_worker, (task,))
    if pool is None:
        yield from map(work, items)
        return
    try:
        results = pool.map(_do, sorted(forked), chunksize=_BATCH)
        for at, item in enumerate(items):
            yield next(results) if at in forked else work(item)
    finally:
        pool.shutdown(cancel_futures=True)


def _usable_cores() -> int:
    """Workers are forked, since a spawned one would run the host's main script again.

    That is only safe on Linux and with no other thread. The kernel is asked, since Python does not
    count the threads of a host's native libraries.
    """
    with suppress(OSError):
        if sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:
            return len(os.sched_getaffinity(0))
    return 1


def _start_worker(work: Callable[[int], Any]) -> None:
    # Ctrl-C reaches the whole group, and only the parent should answer it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _work.append(work)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _do(at: int) -> Any:
    return _work[0](at)
