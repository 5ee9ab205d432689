"""How every operation changes the store."""

from collections.abc import Callable
from typing import TypeVar

from skillctl.store.layout import Store
from skillctl.store.plan import Plan
from skillctl.store.transaction import transact

T = TypeVar("T")


def change(store: Store, action: str, fill: Callable[[Plan], T], dry_run: bool) -> T:
    return transact(store, action, fill, dry_run=dry_run)
