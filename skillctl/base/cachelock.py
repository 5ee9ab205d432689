"""The lock that keeps `cache clean` from emptying the cache under another command."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from skillctl.base import oslock, userdirs


def cache_lock(*, shared: bool) -> AbstractContextManager[bool]:
    userdirs.cache_dir().mkdir(parents=True, exist_ok=True)
    return oslock.locked(userdirs.cache_dir() / ".skillctl-lock", shared=shared)


@contextmanager
def kept_from_cleaning() -> Iterator[None]:
    """Have `cache clean` wait until the block ends."""
    with ExitStack() as stack:
        # A cache that cannot be written cannot be cleaned either.
        with suppress(OSError):
            stack.enter_context(cache_lock(shared=True))
        yield
