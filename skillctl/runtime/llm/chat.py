"""One streamed request to a model, on the first backend that answers."""

import json
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError, missing_extra
from skillctl.runtime.async_bridge import stop_if_abandoned
from skillctl.runtime.llm.backends import Backend, configured, is_on_loopback

_DOWN_STATUSES = (401, 402, 403, 404, 408, 429)
_REFUSED_STATUSES = (400, 422)
_CUT_SHORT_BY = {"length": "its limit on length", "content_filter": "a content filter"}
# The protocol's words for a normal end, and those of compatible servers.
_NORMAL_ENDINGS = ("stop", "tool_calls", "function_call", "eos", "end_turn", "stop_sequence")
_REASONING = "reasoning_content"
_EFFORT = "reasoning_effort"


class Reasoning(NamedTuple):
    """A thinking model's thoughts. Its backend wants them back, and others may refuse them."""

    backend: str
    text: str


class Answer(NamedTuple):
    text: str
    # As the protocol has them, to be sent back unchanged.
    tool_calls: list[dict[str, Any]]
    reasoning: Reasoning | None = None
    # Why it is not whole, if it is not.
    cut_short: str = ""

    def as_message(self) -> dict[str, Any]:
        message = {"role": "assistant", "content": self.text, _REASONING: self.reasoning}
        calls = {"content": self.text or None, "tool_calls": self.tool_calls}
        return message | calls if self.tool_calls else message


class _Refused(SkillError):
    """The backend did not accept the request as it was written. It has the cause in full."""


class Chat:
    """Asks the first of its backends, and moves on to the next when one is unconfigured or down."""

    def __init__(self, backends: list[Backend]) -> None:
        self._backends = list(dict.fromkeys(backends))
        # For each backend, the fields that it refused, and what it gets instead. None is nothing.
        self._adjusted: defaultdict[Backend, dict[str, str | None]] = defaultdict(dict)

    def ask(self, request: dict[str, Any], on_text: Callable[[str], object] | None) -> Answer:
        while True:
            try:
                return self._ask(configured(self._backends[0]), request, on_text)
            except SkillError as error:
                is_unavailable = error.code in ("backend-unconfigured", "backend-down")
                if not is_unavailable or len(self._backends) == 1:
                    raise
                if is_on_loopback(self._backends[0]) and not is_on_loopback(self._backends[1]):
                    error.hint += (
                        f" It is local, so {self._backends[1].name} was not asked instead."
                    )
                    raise
                del self._backends[0]
                report.warn(
                    "backend-fallback", f"{error.message}; falling back to {self._backends[0].name}"
                )

    def _ask(
        self, backend: Backend, request: dict[str, Any], on_text: Callable[[str], object] | None
    ) -> Answer:
        """Ask one backend, and again without each of two things that thinking models refuse."""
        request = request | {"messages": _with_own_reasoning(request["messages"], backend)}
        adjusted = self._adjusted[backend]
        while True:
            sent = {key: value for key, value in (request | adjusted).items() if value is not None}
            try:
                return _stream(backend, sent, on_text)
            except _Refused as error:
                if _EFFORT in str(error.__cause__) and _EFFORT not in sent:
                    adjusted[_EFFORT] = "none"
                elif "tool_choice" in sent:
                    adjusted["tool_choice"] = None
                else:
                    raise


def _with_own_reasoning(messages: list[dict[str, Any]], backend: Backend) -> list[dict[str, Any]]:
    """Copy the messages, keeping only the reasoning that came from this backend.

    DeepSeek wants the field in every answer, even one that came from an interceptor.
    """
    found = [message.get(_REASONING) for message in messages]
    own = [each.text if each and each.backend == backend.name else None for each in found]
    is_wanted = backend.name == "deepseek" or any(own)
    sent = []
    for message, text in zip(messages, own, strict=True):
        sent.append({key: value for key, value in message.items() if key != _REASONING})
        if is_wanted and message["role"] == "assistant":
            sent[-1][_REASONING] = text or ""
    return sent


def _stream(
    backend: Backend, request: dict[str, Any], on_text: Callable[[str], object] | None
) -> Answer:
    parts: list[str] = []
    thoughts: list[str] = []
    calls: list[dict[str, Any]] = []
    ending = None
    with closing(_choices(backend, request, has_spoken=lambda: bool(parts))) as choices:
        for choice in choices:
            stop_if_abandoned()
            delta = choice.get("delta") or {}
            ending = choice.get("finish_reason") or ending
            thoughts.append(_text_of(delta.get(_REASONING)))
            if text := _text_of(delta.get("content")) + _text_of(delta.get("refusal")):
                parts.append(text)
                if on_text is not None:
                    on_text(text)
            for piece in delta.get("tool_calls") or []:
                _add_piece(calls, piece)
    if not ending:
        raise _failed(backend, "its answer broke off", is_down=not parts)
    cut_short = ""
    if str(ending).lower() not in _NORMAL_ENDINGS:
        cause = _CUT_SHORT_BY.get(str(ending), f"its backend, which gave the reason '{ending}'")
        cut_short = f"the answer of {backend.model} was cut short by {cause}"
    for number, call in enumerate(calls):
        call.pop("index", None)
        call["id"] = call.get("id") or f"call_{number}"
    reasoning = Reasoning(backend.name, "".join(thoughts)) if any(thoughts) else None
    return Answer("".join(parts), calls, reasoning, cut_short)


def _choices(
    backend: Backend, request: dict[str, Any], has_spoken: Callable[[], bool]
) -> Generator[dict[str, Any], None, None]:
    """Yield the pieces of an answer.

    A failure after the first words never counts as "down", so that no other backend takes over in
    the middle of an answer.
    """
    try:
        import httpx2
        import openai
    except ImportError as error:
        raise missing_extra("agent", "talking to a model") from error
    from skillctl.runtime.llm.clients import client_for

    stop_if_abandoned()
    try:
        completions = client_for(backend).chat.completions
        with completions.create(model=backend.model, stream=True, **request) as chunks:
            for chunk in chunks:
                yield from chunk.to_dict(warnings=False).get("choices") or []
    except (openai.OpenAIError, httpx2.HTTPError, httpx2.InvalidURL, json.JSONDecodeError) as error:
        status = getattr(error, "status_code", 500)
        is_down = (status >= 500 or status in _DOWN_STATUSES) and not has_spoken()
        failure = _failed(backend, str(error)[:300].rstrip("."), is_down)
        if status in _REFUSED_STATUSES:
            hint = f"Check that {backend.model} takes tools, and a text of this length."
            raise _Refused(failure.code, failure.message, hint) from error
        raise failure from error


def _text_of(content: Any) -> str:
    """Give the text of a field, which some servers send as a list of typed parts."""
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return str(content or "")


def _add_piece(calls: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Add a streamed piece to its tool call, or begin a new call with it.

    Some servers number every call 0, so the id is compared as well as the index.
    """
    same = (
        call
        for call in reversed(calls)
        if call.get("index") == piece.get("index") and piece.get("id") in (None, "", call.get("id"))
    )
    call = next(same, None)
    if call is None:
        call = piece | {"type": "function", "function": {"name": "", "arguments": ""}}
        calls.append(call)
    function = piece.get("function") or {}
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    arguments = function.get("arguments") or ""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    call["function"]["arguments"] += arguments


def _failed(backend: Backend, cause: str, is_down: bool) -> SkillError:
    return SkillError(
        "backend-down" if is_down else "backend-failed",
        f"the backend {backend.name} failed: {cause}",
        f"Check that it is running and has the model {backend.model}, and check its key.",
    )
