"""The reply pipeline: manifest, context, auto tools, interceptors, the model and its tools."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.formats.encoding import well_formed
from skillctl.runtime.llm.chat import Answer, Chat
from skillctl.runtime.skills_tool import firewall
from skillctl.runtime.skills_tool.actions import DEFAULT_BUDGET, as_mapping, for_model
from skillctl.runtime.tools.gate import Availability, Gate
from skillctl.runtime.tools.meta import SkillMeta, accepted_names, own_name
from skillctl.runtime.tools.results import completed

MAX_ROUNDS = 8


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


Interceptor = Callable[[ResponseContext], object]


class ReplySettings(NamedTuple):
    """What all the replies of one conversation go by."""

    gate: Gate
    max_rounds: int = MAX_ROUNDS
    # Each with its priority and its phase, in the order in which they run.
    interceptors: Sequence[tuple[int, str, Interceptor]] = ()


class Turn(NamedTuple):
    """One message to answer: who answers it, with which model and with which tools."""

    agent: str
    system_prompt: str
    message: str
    history: Sequence[dict[str, Any]]
    chat: Chat
    # The only tools that it may have; None for all the governed ones.
    tools: Collection[str] | None
    on_text: Callable[[str], object] | None
    # Our own tools, which read skills. No rule applies to them, and a governed namesake wins.
    builtins: Sequence[SkillMeta] = ()


class Reply:
    """The work of answering one turn. After `run`, `context` holds the outcome."""

    def __init__(self, settings: ReplySettings, turn: Turn) -> None:
        gate = self._gate = settings.gate
        self._max_rounds = settings.max_rounds
        self._interceptors = settings.interceptors
        self._turn = turn
        self.context = ResponseContext(
            gate.scene.name if gate.scene else None,
            turn.agent,
            well_formed(turn.message),
            turn.system_prompt,
            [],
            manifest=gate.scene.rules().as_manifest() if gate.scene else None,
            policy=gate.policy() | {"max_rounds": settings.max_rounds},
        )
        self._builtins: dict[str, SkillMeta] = {}
        self._withheld: set[str] = set()
        # What the model calls each tool, in this round.
        self._names: dict[str, str] = {}
        # The model's last answer, if it was asked.
        self.answer = Answer("", [])

    def run(self) -> Self:
        context = self.context
        self._run_auto_tools()
        # Tools that a later round may unlock are listed too, so that they can be withheld.
        offered = [
            meta.name
            for meta, mode, _ in self._gate.availability()
            if mode and self._may_have(meta.name)
        ]
        self._builtins = {m.name: m for m in self._turn.builtins if m.name not in offered}
        offered += self._builtins
        context.tools = list(offered)
        self._intercept("pre")
        self._withheld = set(offered) - set(context.tools)
        if context.response is None:
            context.response = self._converse()
        elif self._turn.on_text is not None:
            self._turn.on_text(context.response)
        self._intercept("post")
        self._gate.publish("reply_completed", **vars(context))
        return self

    def text(self) -> str:
        """Give the response, with a warning if it is not whole."""
        if self.answer.cut_short:
            report.warn("incomplete-reply", self.answer.cut_short)
        return self.context.response or ""

    def _intercept(self, phase: str) -> None:
        # A copy, since an interceptor may add another.
        for _, its_phase, interceptor in list(self._interceptors):
            if its_phase == phase:
                completed(interceptor(self.context))

    def _may_have(self, name: str) -> bool:
        is_listed = self._turn.tools is None or name in self._turn.tools or name in self._builtins
        return is_listed and name not in self._withheld

    def _usable(self) -> list[Availability]:
        usable = [each for each in self._gate.usable() if each.meta.name not in self._builtins]
        usable += [Availability(meta, "optional", None) for meta in self._builtins.values()]
        return [each for each in usable if self._may_have(each.meta.name)]

    def _run_auto_tools(self) -> None:
        tried: set[str] = set()
        # Looked up anew each time, since one may be another's prerequisite.
        while due := [
            s.meta for s in self._usable() if s.mode == "auto" and s.meta.name not in tried
        ]:
            name = due[0].name
            tried.add(name)
            required = due[0].parameters.get("required", [])
            text = self._call(name, dict.fromkeys(required[:1], self.context.user_message))
            call = self.context.tool_calls[-1]
            if call.error is None:
                self.context.auto_results[name] = call.result
                tagged = firewall.delimited(text, origin=f"tool {name}")
                self.context.system_prompt += f"\n\n{tagged}"
            else:
                report.warn("incomplete-reply", f"the auto tool {name} has no result: {call.error}")

    def _converse(self) -> str:
        """Ask the model, and run the tools that it calls, until it answers in words."""
        context = self.context
        system = context.system_prompt.strip()
        messages: list[dict[str, Any]] = [{"role": "system", "content": system}] if system else []
        messages += [*self._turn.history, {"role": "user", "content": context.user_message}]
        reminded = False
        for round_number in range(self._max_rounds + 1):
            # The last round has no tools, so that the model must answer with what it has.
            usable = self._usable() if round_number < self._max_rounds else []
            done = {call.name for call in context.tool_calls if call.error is None}
            required = [each.meta.name for each in usable if each.mode == "required"]
            missing = [name for name in required if name not in done]
            insists = bool(missing) and not reminded
            request: dict[str, Any] = {"messages": messages}
            self._names = accepted_names(
                meta.name for meta in [*self._gate.tools(), *(each.meta for each in usable)]
            )
            if insists:
                # Naming the tool in tool_choice is not understood by llama.cpp.
                request["tools"] = [self._schema(s.meta) for s in usable if s.meta.name in missing]
                request["tool_choice"] = "required"
            elif usable:
                request["tools"] = [self._schema(each.meta) for each in usable]
            on_text = None if insists else self._turn.on_text
            answer = self.answer = self._turn.chat.ask(request, on_text)
            if not answer.tool_calls and not insists:
                if missing:
                    message = f"the model answered without the required tool {missing[0]}"
                    report.warn("incomplete-reply", message)
                return answer.text
            if answer.tool_calls and round_number < self._max_rounds:
                messages.append(answer.as_message())
                messages += [self._tool_message(call) for call in answer.tool_calls]
            elif insists:
                # Not every server honours tool_choice.
                reminded = True
                messages.append(answer.as_message())
                wanted = ", ".join(self._names[name] for name in missing)
                messages.append({"role": "user", "content": f"First call {wanted}."})
        raise SkillError(
            "tool-loop",
            f"the model still asks for tools after {report.count(self._max_rounds, 'round')}",
            "Narrow the task, or allow more rounds.",
        )

    def _tool_message(self, call: dict[str, Any]) -> dict[str, Any]:
        arguments = call["function"]["arguments"]
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            # Some servers refuse a history that holds broken JSON.
            call["function"]["arguments"] = "{}"
        text = self._call(own_name(call["function"]["name"], self._names), arguments)
        return {"role": "tool", "tool_call_id": call["id"], "content": text}

    def _call(self, name: str, arguments: Any) -> str:
        """Call a tool, record the call, and give the text that the model is to see."""
        from skillctl.runtime.tools.arguments import as_result_text

        try:
            if not self._may_have(name):
                raise SkillError(
                    "not-allowed", f"{name} is not on offer", "Use one of the listed tools."
                )
            if builtin := self._builtins.get(name):
                # It has passed the firewall already.
                text = result = builtin.func(**as_mapping(arguments))
            else:
                result = self._gate.call(name, arguments)
                text = firewall.clipped(as_result_text(result), DEFAULT_BUDGET)
        except SkillError as error:
            self.context.tool_calls.append(ToolCall(name, arguments, None, error.message))
            return for_model(error)
        self.context.tool_calls.append(ToolCall(name, arguments, result, None))
        return str(text)

    def _schema(self, meta: SkillMeta) -> dict[str, Any]:
        about = {"description": meta.description, "parameters": meta.parameters}
        return {"type": "function", "function": {"name": self._names[meta.name], **about}}
