"""A scripted model that speaks the four APIs of the five agents.

It takes up a skill when the prompt holds `[use NAME]`, answers with status 500 when it holds
`[fail]` and with 401 for `[refuse]`, and otherwise says "done". With `[script]`, it makes the calls
in ~/script.json in turn, each `[TOOL, ARGUMENTS]`. Each request is appended to a log as a line of
JSON.
"""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CALL = "scripted_call_1"


def anthropic(request, raw, name):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    reason = "end_turn"
    if name and '"Skill"' in json.dumps(request.get("tools", [])):
        block = {"type": "tool_use", "id": CALL, "name": "Skill", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"skill": name})}
        reason = "tool_use"
    message = {
        "id": f"m{len(raw)}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]


def responses(request, raw, name):
    content = [{"type": "output_text", "text": "done"}]
    item = {"type": "message", "role": "assistant", "id": "m", "content": content}
    if listed := name and re.search(rf"- {re.escape(name)}:.*?\(file: (\S+?)\)", raw):
        root, _, rest = listed[1].partition("/")
        alias = re.search(rf"`{root}` = `(.+?)`", raw)
        path = f"{alias[1]}/{rest}" if alias else listed[1]
        item = {
            "type": "function_call",
            "call_id": CALL,
            "name": "exec_command",
            "arguments": json.dumps({"cmd": f"cat {path}"}),
        }
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def chat(request, raw, name):
    functions = [each.get("function", {}) for each in request.get("tools", [])]
    tool = next((each for each in functions if each.get("name") == "skill"), None)
    message, reason = {"role": "assistant", "content": "done"}, "stop"
    if name and tool:
        parameter = next(iter(tool["parameters"]["properties"]))
        function = {"name": "skill", "arguments": json.dumps({parameter: name})}
        call = {"index": 0, "id": CALL, "type": "function", "function": function}
        message, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}

    def reply(kind, **choice):
        choices = [{"index": 0, **choice}]
        return {"id": "c", "created": 1, "model": "m", "usage": usage, "object": kind} | {
            "choices": choices
        }

    if not request.get("stream"):
        return reply("chat.completion", message=message, finish_reason=reason)
    return [
        reply("chat.completion.chunk", delta=message, finish_reason=None),
        reply("chat.completion.chunk", delta={}, finish_reason=reason),
        "[DONE]",
    ]


def gemini(request, raw, name):
    part = {"text": "done"}
    has_tool = "activate_skill" in json.dumps(request.get("tools", []))
    if name and has_tool and '"functionResponse"' not in raw:
        part = {"functionCall": {"name": "activate_skill", "args": {"name": name}}}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def next_step(dialect, request, raw):
    """Make the script's next call, by changing the call that takes up a skill."""
    steps = json.loads((Path.home() / "script.json").read_text(encoding="utf-8"))
    done = len(set(re.findall(r"step_call_(\d+)", raw)))
    if dialect is gemini:
        done = raw.count('"functionResponse"')
    if not request.get("tools") or done >= len(steps):
        return None
    (tool, arguments), id = steps[done], f"step_call_{done}"
    call = {"name": tool, "arguments": json.dumps(arguments)}
    if dialect is gemini:
        answer = gemini(request, raw, None)
        part = {"functionCall": {"name": tool, "args": arguments}}
        answer["candidates"][0]["content"]["parts"] = [part]
    elif dialect is anthropic:
        answer = anthropic(request | {"tools": ["Skill"]}, raw, "any")
        answer[1]["content_block"].update(id=id, name=tool)
        answer[2]["delta"]["partial_json"] = call["arguments"]
    elif dialect is responses:
        answer = responses(request, raw, None)
        answer[1]["item"] = {"type": "function_call", "call_id": id, **call}
    else:
        tools = [{"function": {"name": "skill", "parameters": {"properties": ["any"]}}}]
        answer = chat(request | {"tools": tools}, raw, "any")
        choice = (answer[0] if request.get("stream") else answer)["choices"][0]
        (choice.get("delta") or choice["message"])["tool_calls"][0].update(id=id, function=call)
    return answer


DIALECTS = {"/messages": anthropic, "/responses": responses, "completions": chat}


def event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    kind = f"event: {data['type']}\n" if "type" in data else ""
    return f"{kind}data: {json.dumps(data)}\n\n"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.answer({"data": [], "models": []})

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        request = json.loads(raw or "{}")
        with open(self.server.log, "a", encoding="utf-8") as log:
            log.write(json.dumps({"path": self.path, "body": request}) + "\n")
        if "[fail]" in raw:
            self.answer({"error": {"type": "api_error", "message": "scripted failure"}}, 500)
        elif "[refuse]" in raw:
            self.answer({"error": {"type": "authentication_error", "message": "no such key"}}, 401)
        elif "count" in self.path:
            self.answer({"input_tokens": 1, "totalTokens": 1})
        else:
            wanted = CALL not in raw and re.search(r"\[use (\S+?)\]", raw)
            dialect = next((f for word, f in DIALECTS.items() if word in self.path), gemini)
            step = "[script]" in raw and next_step(dialect, request, raw)
            answer = step or dialect(request, raw, wanted and wanted[1])
            self.answer([answer] if dialect is gemini and "stream" in self.path else answer)

    def answer(self, value, status=200):
        kind, body = "application/json", json.dumps(value)
        if isinstance(value, list):
            kind, body = "text/event-stream", "".join(map(event, value))
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, port, log):
        super().__init__(("127.0.0.1", port), Handler)
        self.log = log
