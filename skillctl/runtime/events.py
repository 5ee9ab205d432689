"""The event bus."""

import sys
import threading
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
EVENTS = (
    "tool_executed",
    "tool_manual_updated",
    "skill_registered",
    "reply_completed",
    "script_finished",
)


@dataclass(frozen=True)
class Event:
    """Something that happened. `event["key"]` is short for `event.data["key"]`."""

    name: str
    data: dict[str, Any]
    # The `SkillsManager` that it comes from, if any, and the scope that its governor was given.
    manager: Any = field(default=None, compare=False)
    scope: str | None = field(default=None, compare=False)

    def __getitem__(self, key: str) -> Any:
        return self.data[key]


class Callback:
    """Calls a host's function, sync or async, and turns its exceptions into warnings.

    An async one runs on the loop that was running when it was handed over, as a task of its own. If
    there was none, it runs on the loop of the code that calls it, or else on skillctl's.
    """

    def __init__(self, what: str, function: Callable[[Any], object]) -> None:
        self._what, self._function = what, function
        self._loop = _running_loop()

    def __call__(self, argument: object) -> None:
        try:
            if isinstance(result := self._function(argument), Awaitable):
                self._start(result)
        except Exception as error:
            self._warn(error)

    def _start(self, awaitable: Awaitable[object]) -> None:
        import asyncio

        from skillctl.runtime.async_bridge import lent_loop, wait_for

        warn = report.heard_here(self._warn)

        async def guarded() -> None:
            try:
                await awaitable
            except Exception as error:
                warn(error)

        loops = (self._loop, _running_loop(), lent_loop())
        loop = next((each for each in loops if each and each.is_running()), None)
        if loop is None:
            wait_for(guarded())
            return
        # Not waited for: that loop's thread may be this one, or be waiting for this one.
        task = asyncio.run_coroutine_threadsafe(guarded(), loop)
        _started.add(task)
        task.add_done_callback(_started.discard)

    def _warn(self, error: Exception) -> None:
        report.warn("callback-failed", f"{self._what} raised {type(error).__name__}: {error}")


def _running_loop() -> "asyncio.AbstractEventLoop | None":
    """Give this thread's running loop, if any, without paying for an import of asyncio."""
    if "asyncio" not in sys.modules:
        return None
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class _Subscription(NamedTuple):
    name: str
    handler: Callback
    is_isolated: bool


class EventBus:
    """One manager's event handlers. Code that has no manager names an event's owner by its bus."""

    def __init__(self) -> None:
        self._subscriptions: list[_Subscription] = []
        # Held weakly, so that a manager that is dropped stops hearing events at once.
        self.manager: Callable[[], object] = lambda: None
        with _guard:
            _buses.add(self)

    def on(
        self, name: str, handler: Callable[[Event], object], isolated: bool
    ) -> Callable[[], None]:
        if name not in EVENTS:
            hint = did_you_mean(name, EVENTS, f"The events are {', '.join(EVENTS)}.")
            raise SkillError("unknown-event", f"there is no event called '{name}'", hint)
        added = _Subscription(name, Callback(f"a handler of {name}", handler), isolated)

        def unsubscribe() -> None:
            with _guard:
                self._subscriptions = [each for each in self._subscriptions if each is not added]

        with _guard:
            self._subscriptions = [*self._subscriptions, added]
        return unsubscribe

    def has_handlers(self, name: str) -> bool:
        return any(each.name == name for each in self._subscriptions)

    def publish(self, name: str, /, **data: Any) -> None:
        """Tell this manager's handlers alone."""
        self.deliver(Event(name, data, self.manager()), is_own=True)

    def deliver(self, event: Event, is_own: bool) -> None:
        for name, handler, is_isolated in self._subscriptions:
            if name == event.name and (is_own or not is_isolated):
                handler(event)


_guard = threading.Lock()
_buses: weakref.WeakSet[EventBus] = weakref.WeakSet()
# A loop holds its tasks only weakly.
_started: set[object] = set()


def broadcast(name: str, owner: EventBus | None, scope: str | None, /, **data: Any) -> None:
    """Send every manager an event of a registry or governor, marked with its owner and scope."""
    event = Event(name, data, owner.manager() if owner else None, scope)
    with _guard:
        buses = list(_buses)
    # A tool that the host registers is every manager's, but what a user does with it is not.
    is_common = owner is None and name == "skill_registered"
    for bus in buses:
        bus.deliver(event, is_own=is_common or bus is owner)


def publishing_outcome(call: Callable[[], T], what: str, publish: Callable[..., None]) -> T:
    """Make a call, and then publish its `result` and `error`, whether or not it succeeded."""
    result, failure = None, None
    try:
        result = call()
    except SkillError as error:
        failure = error.message
        raise
    except BaseException:
        failure = f"{what} was cancelled"
        raise
    finally:
        publish(result=result, error=failure)
    return result
