"""Reading the store as it is between changes, without taking a lock."""

import os
from collections.abc import Callable
from typing import TypeVar

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular
from skillctl.store.layout import GENERATION, WORK
from skillctl.store.store import Store

T = TypeVar("T")


def reading(store: Store, read: Callable[[], T]) -> T:
    """Run `read` on the store as it is between changes, again if one came in the way."""
    while True:
        generation = _generation(store)
        if os.path.lexists(f"{store.root}/{WORK}"):
            from skillctl.store.transaction.journal import settle

            settle(store)
        try:
            result = read()
        except (SkillError, OSError):
            if _generation(store) == generation:
                raise
        else:
            if _generation(store) == generation:
                return result


def _generation(store: Store) -> bytes:
    try:
        return read_regular(f"{store.root}/{GENERATION}")
    except (OSError, SkillError):
        return b""
