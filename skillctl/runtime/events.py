"""The event bus."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean

EVENTS = ("tool_executed", "tool_manual_updated", "skill_registered", "reply_completed")


@dataclass(frozen=True)
class Event:
    """`event["key"]` is short for `event.data["key"]`."""

    name: str
    data: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.data[key]


class EventBus:
    def __init__(self) -> None:
        self._handlers: list[tuple[str, Callable[[Event], object]]] = []
        with _guard:
            _buses.add(self)

    def on(self, name: str, handler: Callable[[Event], object]) -> Callable[[], None]:
        if name not in EVENTS:
            hint = did_you_mean(name, EVENTS, f"The events are {', '.join(EVENTS)}.")
            raise SkillError("unknown-event", f"there is no event called '{name}'", hint)
        subscription = (name, handler)

        def unsubscribe() -> None:
            with _guard:
                self._handlers = [each for each in self._handlers if each is not subscription]

        with _guard:
            self._handlers = [*self._handlers, subscription]
        return unsubscribe

    def publish(self, name: str, /, **data: Any) -> None:
        for wanted, handler in self._handlers:
            if wanted == name:
                call_safely(f"a handler of {name}", handler, Event(name, data))


_guard = threading.Lock()
_buses: weakref.WeakSet[EventBus] = weakref.WeakSet()


def broadcast(name: str, /, **data: Any) -> None:
    """For registries and governors, which belong to no one manager: every manager hears it."""
    with _guard:
        buses = list(_buses)
    for bus in buses:
        bus.publish(name, **data)


def call_safely(what: str, callback: Callable[[Any], object], argument: object) -> None:
    """A host's faulty callback must not stop the work that it only observes."""
    try:
        callback(argument)
    except Exception as error:
        report.warn("callback-failed", f"{what} raised {type(error).__name__}: {error}")
