"""Spreading work that only reads the disk over every core."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import compress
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
    if len(items) < _WORTH_WORKERS:
        yield from map(work, items)
        return
    is_forked = list(map(may_fork, items))
    with closing(_in_workers(work, list(compress(items, is_forked)))) as results:
        for item, forked in zip(items, is_forked, strict=True):
            yield next(results) if forked else work(item)


def _in_workers(work: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
    """Map in order, in other processes if that is safe and worth it.

    Workers are forked, since a spawned one would run the host's main script again. That is only
    safe on Linux and with no other thread, so elsewhere this process does it all.
    """
    cores = 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    if cores < 2 or len(items) < _WORTH_WORKERS or _has_other_threads():
        yield from map(work, items)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        pool = ProcessPoolExecutor(
            min(cores, len(items) // _BATCH),
            get_context("fork"),
            _start_worker,
            (lambda at: work(items[at]),),
        )
    except (OSError, NotImplementedError):
        # Some containers have no shared memory for the pool's locks.
        yield from map(work, items)
        return
    try:
        yield from pool.map(_do, range(len(items)), chunksize=_BATCH)
    finally:
        pool.shutdown(cancel_futures=True)


def _has_other_threads() -> bool:
    """Ask the kernel, since Python does not count the threads of a host's native libraries."""
    try:
        return len(os.listdir("/proc/self/task")) > 1
    except OSError:
        return True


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
