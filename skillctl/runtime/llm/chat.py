"""One streamed request to a model, on the first backend that answers."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError, missing_extra
from skillctl.runtime.awaiting import stop_if_abandoned
from skillctl.runtime.llm.backends import Backend, configured

# A local server may have to load the model first.
_SILENCE_SECONDS = 300
_CONNECT_SECONDS = 10
_DOWN_STATUSES = (401, 402, 403, 404, 408, 429)
_CUT_SHORT_BY = {"length": "its limit on length", "content_filter": "a content filter"}


class Answer(NamedTuple):
    text: str
    # As the protocol has them, to be sent back unchanged.
    tool_calls: list[dict[str, Any]]


class Chat:
    def __init__(self, backends: list[Backend]) -> None:
        """The preferred backend, then its fallbacks."""
        self._backends = list(dict.fromkeys(backends))

    def ask(self, request: dict[str, Any], on_text: Callable[[str], object] | None) -> Answer:
        while True:
            try:
                return _stream(configured(self._backends[0]), request, on_text)
            except SkillError as error:
                if (
                    error.code not in ("backend-unconfigured", "backend-down")
                    or not self._backends[1:]
                ):
                    raise
                del self._backends[0]
                report.warn(
                    "backend-fallback", f"{error.message}; falling back to {self._backends[0].name}"
                )


def _stream(
    backend: Backend, request: dict[str, Any], on_text: Callable[[str], object] | None
) -> Answer:
    try:
        import httpx2
        import openai
    except ImportError as error:
        raise missing_extra("agent", "talking to a model") from error
    parts: list[str] = []
    calls: list[dict[str, Any]] = []
    ending = None
    timeout = openai.Timeout(_SILENCE_SECONDS, connect=_CONNECT_SECONDS)
    try:
        # Given no key, the SDK would send OPENAI_API_KEY to whichever backend this is.
        key = backend.api_key or "none"
        with openai.OpenAI(
            base_url=backend.base_url, api_key=key, timeout=timeout, max_retries=1
        ) as client:
            for chunk in client.chat.completions.create(
                model=backend.model, stream=True, **request
            ):
                stop_if_abandoned()
                for choice in chunk.to_dict(warnings=False).get("choices") or []:
                    delta = choice.get("delta") or {}
                    ending = choice.get("finish_reason") or ending
                    if text := _text_of(delta.get("content")):
                        parts.append(text)
                        if on_text is not None:
                            on_text(text)
                    for piece in delta.get("tool_calls") or []:
                        _add_piece(calls, piece)
    except (openai.OpenAIError, httpx2.HTTPError, httpx2.InvalidURL, json.JSONDecodeError) as error:
        status = getattr(error, "status_code", 500)
        is_down = status >= 500 or status in _DOWN_STATUSES
        raise _failed(backend, str(error)[:300].rstrip("."), is_down and not parts) from error
    if not ending:
        raise _failed(backend, "its answer broke off", is_down=not parts)
    if ending in _CUT_SHORT_BY:
        report.warn(
            "incomplete-reply",
            f"the answer of {backend.model} was cut short by {_CUT_SHORT_BY[ending]}",
        )
    for number, call in enumerate(calls):
        call.pop("index", None)
        call["id"] = call.get("id") or f"call_{number}"
    return Answer("".join(parts), calls)


def _text_of(content: Any) -> str:
    """Some servers send a list of typed parts."""
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return str(content or "")


def _add_piece(calls: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Some servers number every call 0, and tell them apart only by id."""
    same = (
        call
        for call in reversed(calls)
        if call.get("index") == piece.get("index") and piece.get("id") in (None, "", call.get("id"))
    )
    call = next(same, None)
    if call is None:
        calls.append(
            call := piece | {"type": "function", "function": {"name": "", "arguments": ""}}
        )
    function = piece.get("function") or {}
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    arguments = function.get("arguments") or ""
    call["function"]["arguments"] += (
        arguments if isinstance(arguments, str) else json.dumps(arguments)
    )


def _failed(backend: Backend, cause: str, is_down: bool) -> SkillError:
    return SkillError(
        "backend-down" if is_down else "backend-failed",
        f"the backend {backend.name} failed: {cause}",
        f"Check that it is running and has the model {backend.model}, and check its key.",
    )
