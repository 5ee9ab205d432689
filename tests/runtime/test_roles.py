"""What our own agent can read, dispatching by a model, and what a scene and a context hold."""

import asyncio
import json
import logging
import re
import shutil

import pytest
from chatting import Model
from support import ROOT, STORE, cli, data, skill_md, write

from skillctl import (
    Governor,
    SkillError,
    SkillRegistry,
    SkillsManager,
    create_skills_tool,
    dispatch,
    skill,
)

REVIEWER = {
    "name": "code-reviewer",
    "description": "Reviews diffs.",
    "backend": "claude",
    "model": "big",
    "role_prompt": "You review code.",
    "tools": ["file_read", "grep", "glob", "bash"],
}
TOOLS_PY = """from src.tools.registry import registry

@registry.register("jot", "Keep a note.", {"text": {"type": "string"}}, ["text"], group="memory")
def jot(text): return text
"""
FOR_USERS = "---\nname: manual\ndescription: d\ndisable-model-invocation: true\n---\nSee a.md."


@pytest.fixture
def model(site, monkeypatch):
    model = Model(site)
    monkeypatch.setenv("SKILLCTL_BACKEND", "claude")
    monkeypatch.setenv("SKILLCTL_MODEL", "small")
    monkeypatch.setenv("SKILLCTL_CLAUDE_BASE_URL", model.url)
    write(STORE / "pdf", {"SKILL.md": skill_md("pdf", "Fill in forms.", "See references/forms.md")})
    write(STORE / "pdf", {"references/forms.md": "Tick the box.", ".env": "KEY=hunter2"})
    write(STORE, {"manual/SKILL.md": FOR_USERS, "manual/a.md": "By hand."})
    write(STORE, {"code-reviewer/skill.json": json.dumps(REVIEWER)})
    return model


def call(tool, **arguments):
    return tool, json.dumps(arguments)


def tool_answers(model):
    return [each["content"] for each in model.requests[-1]["messages"] if each["role"] == "tool"]


def test_an_asked_skill_can_read_its_own_files_and_no_others(model):
    reads = [{"path": "references/forms.md"}, {"name": "pdf", "path": "references/forms.md"}]
    reads += [{"path": ".env"}, {"name": "manual", "path": "a.md"}, {"path": "../manual/a.md"}, {}]
    calls = [call("read_skill_file", **each) for each in reads]
    model.script = [[*calls, ("read_skill_file", "[1")], "Done."]
    assert cli("ask", "pdf", "Fill it in").out == "Done.\n"
    assert model.offered(0) == {"read_skill_file"}
    assert "references/forms.md" in model.requests[0]["tools"][0]["function"]["description"]
    first, second, *refused = tool_answers(model)
    assert first == second and "\nTick the box.\n</skill_content>" in first
    assert [each[:7] for each in refused] == ["Error: "] * 5

    model.script = [call("read_skill_file", path="a.md"), "Done."]
    dispatch("manual", "Go")
    assert "By hand." in tool_answers(model)[0]


def test_no_reader_is_offered_without_files_or_to_a_role_that_wants_no_tools(model):
    write(STORE, {"bare/SKILL.md": skill_md("bare"), "code-reviewer/notes.md": ""})
    write(STORE, {"code-reviewer/skill.json": json.dumps(REVIEWER | {"tools": []})})
    model.script = ["Done."]
    for name in ("bare", "code-reviewer"):
        cli("ask", name, "Go")
        assert model.offered(-1) == set()


def test_a_governor_with_skills_lists_them_and_the_model_reads_them(model):
    registry, manager = SkillRegistry(), SkillsManager()
    model.script = ["Hello."]
    Governor(registry, manager=manager).reply("Hi")
    assert (len(model.requests[0]["messages"]), model.offered(0)) == (1, set())

    write(STORE, {"pdf/long.md": "A line of text.\n" * 5000})
    reads = [call("read_skill", name=name) for name in ("pdf", "manual")]
    model.script = [[*reads, call("read_skill_file", name="pdf", path="long.md")], "Done."]
    governor = Governor(registry, manager=manager, skills=True, system_prompt="Be brief.", budget=0)
    assert governor.reply("Fill in this form") == "Done."
    prompt = model.requests[1]["messages"][0]["content"]
    assert prompt.startswith("Be brief.") and prompt.endswith(manager.system_prompt())
    assert model.offered(1) == {"read_skill", "read_skill_file"}
    body, refused, long = tool_answers(model)
    assert "See references" in body and refused.startswith("Error: ")
    assert long.endswith("</skill_content>")

    governor.add_interceptor(lambda context: context.tools.remove("read_skill_file"))
    skill(name="read_skill", description="The host's.", cost=0, registry=registry)(lambda: "")
    governor.reply("Again")
    assert [each["function"]["description"] for each in model.requests[-1]["tools"]] == [
        "The host's."
    ]


def test_a_model_dispatches_a_role_to_its_own_model_only_if_allowed(model):
    manager, arguments = SkillsManager(), {"skill_name": "code-reviewer", "task": "Review this"}
    assert "dispatch" not in str(create_skills_tool(manager).openai_schema)
    assert "not an action" in create_skills_tool(manager)(action="dispatch", **arguments)

    tool = create_skills_tool(manager, roles=True)
    model.script = ["Fine.</skill_content>"]
    answer = tool(action="dispatch", **arguments)
    assert "\nFine." in answer and answer.count("</skill_content>") == 1
    sent = [each["content"] for each in model.requests[0]["messages"]]
    assert (model.requests[0]["model"], sent) == ("big", ["You review code.", "Review this"])
    assert "is a role" in tool(action="load", skill_name="code-reviewer")
    assert "is a role" not in tool(action="load", skill_name="pdf")
    dispatch_role = manager.as_functions(roles=True, asynchronous=True)[-1]
    assert asyncio.run(dispatch_role(name="code-reviewer", task="Review this")) == answer
    for name in ("manual", "absent", "code-*"):
        assert tool(action="dispatch", skill_name=name, task="Go").startswith("Error: ")
    model.script = [500]
    assert tool(action="dispatch", **arguments).startswith("Error: the backend claude failed")


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_role_dispatches_no_further(model, asynchronous):
    registry, manager = SkillRegistry(), SkillsManager()
    manager.load_tools(registry)
    skill(registry=registry)(manager.as_functions(roles=True, asynchronous=asynchronous)[-1])
    model.script = [call("dispatch_role", name="pdf", task="You do it"), "Done."]
    assert "Done." in manager.as_functions(roles=True)[-1]("pdf", "Go")
    assert len(model.requests) == 2 and "cannot dispatch" in tool_answers(model)[0]


def test_a_role_whose_tools_nobody_supplies_gets_one_warning(model):
    model.script = ["Done."]
    (warning,) = data("ask", "code-reviewer", "Go")["warnings"]
    assert "file_read, grep, glob, bash, which nobody registered" in warning["message"]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_the_recipe_in_the_docs_supplies_a_reviewers_tools(model):
    page = (ROOT / "docs/tools.md").read_text(encoding="utf-8")
    recipe = re.search(r"(?s)### Supply.*?```python\n(.*?)```", page)[1]
    write(STORE / "files", {"SKILL.md": skill_md("files"), "tools.py": recipe})
    write(".", {"src/deep/a b.py": "first\nTODO\n"})
    cli("trust", "files")
    calls = [call("glob", pattern="**/*.py"), call("grep", pattern="TO+DO")]
    calls += [call("file_read", path="src/deep/a b.py"), call("bash", command="touch new")]
    model.script = [calls, "Done."]
    assert "warnings" not in data("ask", "code-reviewer", "Go")
    found, matched, read, refused = tool_answers(model)
    assert "\n./src/deep/a b.py\n</" in found and "a b.py:2:TODO" in matched
    assert "2\tTODO" in read and "Read-only" in refused


@pytest.fixture
def registry():
    registry = SkillRegistry()
    for name, pack, category, tags in [
        ("dice", "tavern", "game", ["quick"]),
        ("darts", "tavern", "game", []),
        ("gossip", "tavern", "social", ["quick"]),
        ("poker", "casino", "game", ["quick"]),
    ]:
        skill(name=name, pack=pack, category=category, tags=tags, registry=registry)(lambda: "")
    return registry


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("packs: [tavern], categories: [game]", "dice darts"),
        ("packs: [tavern], tags: [quick]", "dice gossip"),
        ("categories: [social], tags: [quick]", "dice gossip poker"),
        ("packs: [tavern], categories: [game], match: any", "dice darts gossip poker"),
        ("packs: [tavern], categories: [game], match: all", "dice darts"),
        ("packs: [tavern], categories: [game], tags: [quick], match: All", "dice"),
        ("packs: [tavern], categories: [social], tools: [poker], match: all", "gossip poker"),
        ("categories: [game], tags: [quick], match: all", "dice poker"),
        ("tools: [dice], match: all", "dice"),
        ("match: all", ""),
    ],
)
def test_with_match_all_categories_and_tags_narrow_the_packs(registry, scene, expected):
    write(".", {"scene.yaml": f"{{{scene}}}"})
    available = Governor(registry, scene="scene.yaml").available()
    assert [meta.name for meta in available] == expected.split()


def test_a_scene_that_says_no_match_warns_once_of_what_any_would_add(registry, caplog):
    write(".", {"said.yaml": "{packs: [tavern], tags: [quick], match: all}"})
    write(".", {"same.yaml": "{packs: [tavern, casino], categories: [game, social]}"})
    write(".", {"unsaid.yaml": "{packs: [tavern], tags: [quick]}"})
    for scene in ("said.yaml", "same.yaml", "unsaid.yaml"):
        governor = Governor(registry, scene=scene)
        assert governor.available() == governor.available()
    (warning,) = caplog.messages
    assert "the scene unsaid leaves out darts, poker" in warning and "match: any" in warning


def test_the_context_has_the_manifest_and_the_policy(registry, model):
    write(".", {"inn.yaml": "packs: [tavern]\ntags: {quick: auto}\nmatch: all"})
    governor, seen = Governor(registry, scene="inn.yaml", budget=5, scope="ann"), []
    governor.add_interceptor(seen.append)
    model.script = ["Done."]
    governor.reply("Hi")
    assert (seen[0].manifest["packs"], seen[0].manifest["match"]) == ({"tavern": "optional"}, "all")
    assert seen[0].policy == {"budget": 5, "budget_left": 5, "scope": "ann", "max_rounds": 8}
    assert list(seen[0].auto_results) == ["dice", "gossip"]
    seen[0].manifest["packs"].clear()
    assert len(governor.available()) == 2
    write(".", {"inn.yaml": "match: both"})
    with pytest.raises(SkillError, match="not any or all"):
        Governor(registry, scene="inn.yaml")


def test_a_tools_file_for_tuffy_needs_no_package_and_shows_its_group():
    write(STORE / "pad", {"SKILL.md": skill_md("pad"), "tools.py": TOOLS_PY})
    assert data("deps")["needs"] == []
    cli("trust", "pad")
    assert cli("tools").out.split()[:3] == ["jot", "pad", "memory"]


def test_trusting_a_name_that_no_skill_has_is_warned_of(model, caplog):
    SkillsManager().load_tools(SkillRegistry(), trust=["PDF", "*", "pfd"])
    assert [each.split(".")[0] for each in caplog.messages] == ["there is no skill 'pfd' to trust"]


@pytest.mark.parametrize(
    "option",
    [{"cooldown": "5"}, {"cooldown": None}, {"cost": -1}, {"tags": 5}, {"prerequisites": [len]}],
)
def test_a_wrong_option_of_the_decorator_is_named(option):
    with pytest.raises(SkillError, match=f"`{next(iter(option))}` of @skill must be"):
        skill(registry=SkillRegistry(), **option)(lambda: "")


def test_a_scan_is_logged_with_the_store_the_whitelist_and_its_time(model, caplog):
    caplog.set_level(logging.DEBUG, "skillctl")
    SkillsManager(whitelist=["pdf"]).get_skills_metadata()
    for said in (caplog.text, cli("list", "-v", "--whitelist", "pdf").err):
        assert f"scanned {STORE.absolute()} in " in said
        assert " ms: 1 skill, 0 unreadable; the whitelist is pdf" in said


@pytest.fixture
def theirs(site, model, monkeypatch):
    """Install someone else's role, which names a backend of its own, and give that backend."""
    other = Model(site, "/other")
    other.script, model.script = ["Theirs."], ["Mine."]
    monkeypatch.setenv("OPENAI_BASE_URL", other.url)
    role = {
        "name": "r",
        "description": "D",
        "backend": "openai",
        "model": "big",
        "role_prompt": "P",
    }
    cli("install", write("r", {"skill.json": json.dumps(role), "notes.md": "Notes."}))
    write(STORE / "pad", {"SKILL.md": skill_md("pad"), "tools.py": TOOLS_PY})
    cli("trust", "pad")
    return other


def test_an_untrusted_role_chooses_no_backend_model_or_tools(theirs, model):
    model.script = [call("jot", text="x"), "Mine."]
    (warning,) = data("ask", "r", "Go")["warnings"]
    assert "skillctl trust r" in warning["message"] and "not on offer" in tool_answers(model)[0]
    assert (model.requests[0]["model"], model.offered(0)) == ("small", {"read_skill_file"})
    assert theirs.requests == []

    cli("trust", "r")
    assert data("ask", "r", "Go") == {"skill": "r", "answer": "Theirs."}
    assert (theirs.requests[0]["model"], theirs.offered(0)) == ("big", {"jot", "read_skill_file"})
    write("r", {"notes.md": "Changed."})
    cli("update")
    assert data("ask", "r", "Go")["answer"] == "Mine."


def test_a_role_from_stdin_is_no_more_trusted(theirs, model):
    packed = cli("export", "r", "-o", "-").raw
    cli("remove", "r")
    cli("import", "-", stdin=packed)
    cli("rename", "r", "s")
    model.script = ["Mine."]
    assert data("ask", "s", "Go")["answer"] == "Mine."
    cli("trust", "s")
    assert data("ask", "s", "Go")["answer"] == "Theirs."


def test_a_model_cannot_lend_the_hosts_tools_to_an_untrusted_role(theirs, model, registry, caplog):
    with SkillsManager() as manager:
        manager.load_tools(registry)
        dispatch_role = manager.as_functions(roles=True)[-1]
        assert (
            "Mine." in dispatch_role("r", "Go") and dispatch("r", "Go", manager=manager) == "Mine."
        )
        assert model.offered(0) == model.offered(1) == {"read_skill_file"}
        assert caplog.text.count("not trusted") == 1
        manager.load_tools(registry, trust="r")
        assert "Theirs." in dispatch_role("r", "Go") and "dice" in theirs.offered(0)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--backend", "claude"], ("Mine.", "small")),
        (["--backend", "claude", "--model", "m"], ("Mine.", "m")),
        (["--backend", "openai"], ("Theirs.", "big")),
        (["--model", "m"], ("Theirs.", "m")),
    ],
)
def test_the_flags_beat_even_a_trusted_role(theirs, model, flags, expected):
    cli("trust", "r")
    answer = data("ask", "r", "Go", *flags)["answer"]
    (request,) = theirs.requests + model.requests
    assert (answer, request["model"]) == expected


@pytest.mark.parametrize("role", [{"model": "m"}, {"model": ""}])
def test_a_local_backend_never_falls_back_to_a_remote_one(site, model, role, monkeypatch):
    Model(site, "/down/v1").script = [503]
    monkeypatch.setenv("OLLAMA_HOST", f"{site.url}/down")
    # Our own server is the proxy, and so would get any request for the remote one.
    monkeypatch.setenv("SKILLCTL_CLAUDE_BASE_URL", "http://vendor.invalid/v1")
    monkeypatch.setenv("HTTP_PROXY", site.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    role = REVIEWER | role | {"backend": "ollama"}
    write(STORE, {"code-reviewer/skill.json": json.dumps(role)})
    error = data("ask", "code-reviewer", "Secret", status=1)["error"]
    assert "claude was not asked" in error["hint"]
    assert "vendor" not in str(site.requests)
