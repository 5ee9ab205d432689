"""What interceptors see and may change."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool during a reply. `error` is None when it succeeded."""

    name: str
    arguments: Any
    result: Any
    error: str | None


@dataclass
class ResponseContext:
    """One reply in the making. `context["key"]` is short for `context.key`.

    Before the call, an interceptor may change the prompt, the message and `tools`, or set
    `response` to answer without the model. After it, it may change `response`. `tools` names all
    that the scene has; the other rules still decide when each is on offer.
    """

    scene: str | None
    agent: str
    user_message: str
    system_prompt: str
    tools: list[str]
    auto_results: dict[str, Any] = field(default_factory=dict)
    tool_calls: list[ToolCall] = field(default_factory=list)
    response: str | None = None
    # A copy of the scene's rules, with the keys of its file; None without a scene.
    manifest: dict[str, Any] | None = None
    # The conversation's `budget`, `budget_left`, `scope` and `max_rounds`, as the reply began.
    policy: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __setitem__(self, key: str, value: Any) -> None:
        vars(self)[key] = value
