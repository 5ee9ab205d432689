"""Ask the real agents every question, and record the lines of their lists of skills.

    python tests/agents/record.py [PATTERN...]      such as 'codex/*' or '*/headers'

Nothing else of what an agent sent is kept. Where its own commands install plugins, the files that
they wrote are kept too. test_replay.py holds the model to the recordings.
"""

import html
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import real_agents
from probes import BY_NAME, GIT_HOST, QUESTIONS

RECORDINGS = Path(__file__).with_name("recordings")
_TOKEN = re.compile(r"zq[a-z0-9]+?qz")
# Of all that an agent writes, its settings and its plugins.
_KEPT = re.compile(r"\.\w+/((installed-)?plugins/|extensions/|settings\.json|config\.(json|toml))")
_DROPPED = re.compile(r"/\.git/|_sweep$|_at$|\.lock$")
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
        listing = listing.strip().partition("\n\n")[0]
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
    tokens = _TOKEN.findall(f"{description} {name}")
    by_token = (scenario.probes[each] for each in tokens if each in scenario.probes)
    return by_path.get(path.rpartition("/")[0]) or next(by_token, None)


def token_of(description, path):
    """Codex sends a path in place of the description."""
    text = Path(path).read_text(encoding="utf-8") if Path(path).is_file() else description
    return "".join(_TOKEN.findall(text)[:1])


def files_in(root):
    paths = {each.relative_to(root).as_posix(): each for each in sorted(root.rglob("*"))}
    return {
        name: path.read_bytes().replace(bytes(root), b"{root}")
        for name, path in paths.items()
        if path.is_file() and _KEPT.match(name.partition("/")[2]) and not _DROPPED.search(name)
    }


def install(scenario, root, variables):
    """Run the scenario's commands, and give the files that they wrote."""
    for folder in scenario.repositories:
        git = ["git", "-C", root / folder, "-c", "user.name=t", "-c", "user.email=t@git.test"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add"]):
            subprocess.run([*git, *arguments], check=True)
        with open(root / "home/.gitconfig", "a", encoding="utf-8") as file:
            file.write(f'[url "file://{root}/{folder}"]\ninsteadOf = {GIT_HOST}/{folder}.git\n')
    before = files_in(root)
    for command in scenario.commands:
        words = [each.replace("{root}", str(root)) for each in shlex.split(command)]
        done = real_agents.run(words, root / "home", root / "project", variables)
        assert done.status == 0, f"{command}: {done.out}{done.err}"
    return {p: text.decode() for p, text in files_in(root).items() if before.get(p) != text}


def record(question):
    agent, scenario = question.agent, question.make(question.agent)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        # Copilot unpacks itself into the cache, which takes longer than a run.
        cache = {"XDG_CACHE_HOME": str(real_agents.INSTALLATION.resolve() / "cache")}
        variables = scenario.build(root) | cache
        written = install(scenario, root, variables)
        done = real_agents.ask(agent, "hello", root / "home", root / "project", variables)
        if not done.requests and "not running in a trusted directory" not in done.err:
            return f"{question}: the model was never asked: {done.err[-500:]}"
        sent = "\n".join(texts(max(done.requests, key=lambda each: len(str(each)), default="")))
        found = list(entries(agent, sent))
        if question in BY_NAME:
            listed = sorted(f"{name} {token_of(*rest)}".strip() for name, *rest in found)
        else:
            lines = {probe_of(scenario, root, *e): f"{e[0]}: {e[1][:24]}".strip() for e in found}
            listed = {probe: lines[probe] for probe in sorted(filter(None, lines))}
    recording = {"version": real_agents.version(agent), "listed": listed}
    if written:
        recording["written"] = written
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
