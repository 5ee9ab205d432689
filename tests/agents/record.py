"""Ask the real agents every question, and record the lines of their lists of skills.

    python tests/agents/record.py [PATTERN...]      such as 'codex/*' or '*/headers'

Nothing else of what an agent sent is kept. test_replay.py holds the model to the recordings.
"""

import html
import json
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import real_agents
from probes import QUESTIONS

RECORDINGS = Path(__file__).with_name("recordings")
_ELEMENT = re.compile(
    r"<skill>\s*<name>(.*?)</name>\s*<description>(.*?)</description>\s*<location>(.*?)</", re.S
)


def texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)


def entries(agent, sent):
    """Yield the name, description and path of each listed skill, as far as the list has them."""
    if agent == "claude-code":
        listing = sent.partition("skills are available for use with the Skill tool:")[2]
        for name, description in re.findall(r"(?m)^- (\S+?)(?: \(.*?\))?(?:: (.*))?$", listing):
            yield name, description, ""
    elif agent == "codex":
        roots = dict(re.findall(r"`(r\d+)` = `(.+?)`", sent))
        for name, description, path in re.findall(r"(?m)^- (.+?): (.*?) ?\(file: (.+)\)$", sent):
            root, _, rest = path.partition("/")
            yield name, description, f"{roots.get(root, root)}/{rest}"
    else:
        for found in _ELEMENT.findall(sent):
            yield tuple(map(html.unescape, found))
        # Copilot names the skills for whose descriptions it has no room.
        for names in re.findall(r"(?m)^Additional skills available[^:]*: (.*)", sent):
            yield from ((name, "", "") for name in names.split(", "))


def probe_of(scenario, root, name, description, path):
    by_path = {f"{root}/{folder}": folder for folder in scenario.probes.values()}
    tokens = re.findall(r"zq[a-z0-9]+?qz", f"{description} {name}")
    by_token = (scenario.probes[each] for each in tokens if each in scenario.probes)
    return by_path.get(path.rpartition("/")[0]) or next(by_token, None)


def record(question):
    agent, scenario = question.agent, question.make(question.agent)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        # Copilot unpacks itself into the cache, which takes longer than a run.
        cache = {"XDG_CACHE_HOME": str(real_agents.INSTALLATION.resolve() / "cache")}
        variables = scenario.build(root) | cache
        done = real_agents.ask(agent, "hello", root / "home", root / "project", variables)
    if not done.requests and "not running in a trusted directory" not in done.err:
        return f"{question}: the model was never asked: {done.err[-500:]}"
    sent = "\n".join(texts(max(done.requests, key=lambda each: len(str(each)), default="")))
    listed = {}
    for name, description, path in entries(agent, sent):
        if probe := probe_of(scenario, root, name, description, path):
            listed[probe] = f"{name}: {description[:24]}".strip()
    recording = {"version": real_agents.version(agent), "listed": dict(sorted(listed.items()))}
    file = RECORDINGS / f"{question}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(recording, indent=0) + "\n", encoding="utf-8")
    print(f"{question}: {len(listed)} of {len(scenario.probes)} listed", flush=True)
    return None


def main(patterns):
    chosen = [q for q in QUESTIONS if any(fnmatch(str(q), each) for each in patterns or ["*"])]
    with ThreadPoolExecutor(3) as pool:
        return "\n".join(filter(None, pool.map(record, chosen))) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
