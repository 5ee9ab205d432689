"""Measure what a service pays for each user, call and round, with a store of 1,000 skills.

python benchmarks/embedded.py
"""

import json
import os
import random
import statistics
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from skillctl import Backend, Governor, SkillRegistry, SkillsManagementManager, SkillsManager

SKILLS = 1000
WHITELISTS = 30
TOOLS_PY = "from skillctl import skill\n\n@skill\ndef ping():\n    return 1\n"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"delta": {"content": "Hi"}, "finish_reason": "stop"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_):
        pass


def make_store(scratch):
    words = random.Random(0)
    for number in range(SKILLS):
        (folder := scratch / "source" / f"s{number}").mkdir(parents=True)
        body = " ".join(f"w{words.randrange(5000)}" for _ in range(300))
        text = f"---\nname: s{number}\ndescription: {body[:100]}\n---\n{body}\n"
        (folder / "SKILL.md").write_text(text)
    (scratch / "source/s0/tools.py").write_text(TOOLS_PY)
    SkillsManagementManager(scratch / "store").install_skill(scratch / "source", skills=["*"])
    return scratch / "store"


def show(title, work):
    """Processor time, which other programs on the machine disturb less than the clock's."""
    times = []
    for _ in range(31):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    print(f"{title:<28}{statistics.median(times) * 1000:>8.1f} ms")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("cache", "state"):
            os.environ[f"SKILLCTL_{kind.upper()}_DIR"] = f"{scratch}/{kind}"
        store = make_store(Path(scratch))
        names = [f"s{number}" for number in range(SKILLS)]
        whitelists = [random.Random(n).sample(names, SKILLS // 2) for n in range(WHITELISTS)]
        managers = [SkillsManager(store, whitelist) for whitelist in whitelists]
        for manager in managers:
            manager.route("w1 w2")
        size = sum(file.stat().st_size for file in Path(scratch, "cache/search").iterdir())
        print(f"{f'indexes for {WHITELISTS} whitelists':<28}{size / 1e6:>8.1f} MB")
        show("route with a whitelist", lambda: managers[0].route("w1 w2"))
        registry = SkillRegistry()
        with SkillsManager(store) as manager:
            manager.load_tools(registry, trust="s0")
            show("a governed call", lambda: Governor(registry, manager=manager).call("ping"))
        with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            backend = Backend("local", "model", f"http://127.0.0.1:{server.server_port}")
            show("a round with a model", lambda: Governor(registry, backend=backend).reply("Hi"))
            server.shutdown()


if __name__ == "__main__":
    main()
