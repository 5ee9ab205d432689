"""A loopback server that speaks the chat protocol."""

import json

from skillctl import Backend


class Model:
    """Plays a script: text, a (tool, arguments) pair, a list of those, or an HTTP status."""

    def __init__(self, site, path="/v1"):
        self.script, self.requests, self.keys = [], [], []
        self.url = site.url + path
        self.backend = Backend("test", "small", self.url)
        site.routes[f"{path}/chat/completions"] = self.answer

    def answer(self, request):
        self.requests.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        self.keys.append(request.headers["Authorization"])
        step = self.script.pop(0) if self.script[1:] else self.script[0]
        if isinstance(step, int | bytes):
            return step
        deltas = (
            [{"content": part} for part in (step[:2], step[2:])] if isinstance(step, str) else []
        )
        for index, (name, text) in enumerate(
            [] if deltas else step if isinstance(step, list) else [step]
        ):
            pieces = [
                {"id": f"c{index}", "function": {"name": name, "arguments": text[:1]}},
                {"function": {"arguments": text[1:]}},
            ]
            deltas += [{"tool_calls": [{"index": index} | piece]} for piece in pieces]
        choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": "stop"}]
        return (
            "".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices)
            + "data: [DONE]\n\n"
        )

    def offered(self, at):
        return {tool["function"]["name"] for tool in self.requests[at].get("tools", [])}
