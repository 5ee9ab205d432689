"""The reply pipeline: manifest, context, auto tools, interceptors, the model and its tools."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.formats.encoding import well_formed
from skillctl.runtime.llm.chat import Answer, Chat
from skillctl.runtime.llm.context import ResponseContext, ToolCall
from skillctl.runtime.skills_tool import firewall
from skillctl.runtime.skills_tool.actions import DEFAULT_BUDGET, for_model
from skillctl.runtime.tools.gate import Availability, Gate
from skillctl.runtime.tools.meta import SkillMeta, accepted_names, own_name
from skillctl.runtime.tools.results import completed

Interceptor = Callable[[ResponseContext], object]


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


class Reply:
    """The work of answering one turn. After `run`, `context` holds the outcome."""

    def __init__(self, gate: Gate, turn: Turn, max_rounds: int) -> None:
        self._gate, self._turn, self._max_rounds = gate, turn, max_rounds
        scene = gate.scene.name if gate.scene else None
        message = well_formed(turn.message)
        self.context = ResponseContext(scene, turn.agent, message, turn.system_prompt, [])
        self._withheld: set[str] = set()
        # What the model calls each tool, in this round.
        self._names: dict[str, str] = {}
        # The model's last answer, if it was asked.
        self.answer = Answer("", [])

    def run(self, before: Sequence[Interceptor], after: Sequence[Interceptor]) -> Self:
        context = self.context
        self._run_auto_tools()
        # Tools that a later round may unlock are listed too, so that they can be withheld.
        offered = [
            meta.name
            for meta, mode, _ in self._gate.availability()
            if mode and self._may_have(meta.name)
        ]
        context.tools = list(offered)
        self._intercept(before)
        self._withheld = set(offered) - set(context.tools)
        if context.response is None:
            context.response = self._converse()
        elif self._turn.on_text is not None:
            self._turn.on_text(context.response)
        self._intercept(after)
        self._gate.tell("reply_completed", **vars(context))
        return self

    def _intercept(self, interceptors: Sequence[Interceptor]) -> None:
        for interceptor in interceptors:
            completed(interceptor(self.context))

    def _may_have(self, name: str) -> bool:
        return name not in self._withheld and (self._turn.tools is None or name in self._turn.tools)

    def _usable(self) -> list[Availability]:
        return [each for each in self._gate.usable() if self._may_have(each.meta.name)]

    def _run_auto_tools(self) -> None:
        tried: set[str] = set()
        # Looked up anew each time, since one may be another's prerequisite.
        while due := [
            s.meta for s in self._usable() if s.mode == "auto" and s.meta.name not in tried
        ]:
            tried.add(name := due[0].name)
            required = due[0].parameters.get("required", [])
            text = self._call(name, dict.fromkeys(required[:1], self.context.user_message))
            call = self.context.tool_calls[-1]
            if call.error is None:
                self.context.auto_results[name] = call.result
                self.context.system_prompt += (
                    f"\n\n{firewall.delimited(text, origin=f'tool {name}')}"
                )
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
            owed = [s.meta.name for s in usable if s.mode == "required" and s.meta.name not in done]
            insists = bool(owed) and not reminded
            request: dict[str, Any] = {"messages": messages}
            self._names = accepted_names(
                meta.name for meta in [*self._gate.tools(), *(each.meta for each in usable)]
            )
            if usable:
                request["tools"] = [self._schema(each.meta) for each in usable]
            if insists:
                # Naming the tool in tool_choice is not understood by llama.cpp.
                request["tools"] = [self._schema(s.meta) for s in usable if s.meta.name in owed]
                request["tool_choice"] = "required"
            on_text = None if insists else self._turn.on_text
            answer = self.answer = self._turn.chat.ask(request, on_text)
            if not answer.tool_calls and not insists:
                if owed:
                    report.warn(
                        "incomplete-reply",
                        f"the model answered without the required tool {owed[0]}",
                    )
                return answer.text
            if answer.tool_calls and round_number < self._max_rounds:
                messages.append(answer.as_message())
                messages += [self._tool_message(call) for call in answer.tool_calls]
            elif insists:
                # Not every server honours tool_choice.
                reminded = True
                messages.append(answer.as_message())
                wanted = ", ".join(self._names[name] for name in owed)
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
            result = self._gate.call(name, arguments)
        except SkillError as error:
            self.context.tool_calls.append(ToolCall(name, arguments, None, error.message))
            return for_model(error)
        self.context.tool_calls.append(ToolCall(name, arguments, result, None))
        return firewall.clipped(as_result_text(result), DEFAULT_BUDGET)

    def _schema(self, meta: SkillMeta) -> dict[str, Any]:
        about = {"description": meta.description, "parameters": meta.parameters}
        return {"type": "function", "function": {"name": self._names[meta.name], **about}}
