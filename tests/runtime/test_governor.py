"""Governance, the reply loop and roles, against a loopback server that speaks the chat protocol."""

import json
from contextlib import nullcontext
from pathlib import Path

import pytest
from chatting import Model
from support import FIXTURES, STORE, cli, data, refusal, write

from skillctl import Governor, SkillError, SkillRegistry, SkillsManager, dispatch, skill

SCENES = """
scenes:
  heist:
    packs: [crew]
    categories: {Memory: auto}
    tags: [loud]
    tools: {report: required}
    match: any
  quiet:
    tools: [scout]
"""


@pytest.fixture
def registry():
    registry = SkillRegistry()
    for name, options in {
        "scout": {"pack": "crew"},
        "rob": {"pack": "crew", "prerequisites": ["scout"], "cost": 3},
        "blast": {"tags": ["loud"], "cooldown": 60},
        "report": {"cost": 0},
        "dance": {},
    }.items():
        skill(name=name, registry=registry, **options)(lambda name=name: f"{name} done")
    skill(name="recall", category="memory", cost=0, registry=registry)(
        lambda query: f"recalled {query}"
    )
    write(STORE, {"scenes.yaml": SCENES})
    return registry


@pytest.fixture
def model(site):
    return Model(site)


def available(governor):
    return {meta.name for meta in governor.available()}


def test_the_rules_hide_a_tool_say_why_and_hold_at_the_call(registry):
    governor = Governor(registry, scene="heist", budget=4)

    def assert_hidden(name, reason):
        assert reason in governor.why_hidden(name)
        with pytest.raises(SkillError, match=reason):
            governor.call(name)

    assert available(governor) == {"scout", "blast", "report", "recall"}
    assert_hidden("dance", "not in the scene")
    assert_hidden("rob", "prerequisite scout")
    governor.call("scout")
    assert governor.why_hidden("rob") is None
    with pytest.raises(SkillError, match="wrong arguments"):
        governor.call("blast", {"size": 1})
    governor.call("blast")
    assert_hidden("blast", "cooldown")
    assert_hidden("rob", "costs 3, and 2 is left")
    governor.reset()
    assert (governor.budget_left, available(governor)) == (4, {"scout", "report", "recall"})


def test_a_thousand_tools_are_cut_down_to_the_scenes():
    registry = SkillRegistry()
    for number in range(1000):
        skill(name=f"t{number}", pack=f"p{number % 100}", registry=registry)(lambda: None)
    write(".", {"small.YAML": "packs:\n- p1\n- p2:\xa0optional\n"})
    assert len(Governor(registry, scene="small.YAML").available()) == 20


def test_the_manifest_is_reloaded_and_a_broken_edit_opens_nothing(registry, caplog):
    governor = Governor(registry, scene="quiet")
    write(STORE, {"scenes.yaml": SCENES.replace("[scout]", "[dance]")})
    assert available(governor) == {"dance"}
    for broken in ("", "scenes: [", "quiet: {tool: [scout]}", "quiet: {tools: {scout: always}}"):
        write(STORE, {"scenes.yaml": broken})
        assert available(governor) == {"dance"}
        assert refusal("tools", "--scene", "quiet")["code"] == "invalid-scene"
    assert caplog.text.count("stays as it was") == 4


def test_impossible_prerequisites_are_reported(registry):
    for name, needs in {"egg": "hen", "hen": "egg", "lost": "ghost"}.items():
        skill(name=name, prerequisites=[needs], registry=registry)(lambda: None)
    assert Governor(registry).problems() == [
        "lost has the unknown prerequisite ghost",
        "egg has a circular prerequisite",
        "hen has a circular prerequisite",
    ]


def test_the_command_says_why_a_tool_is_hidden(stocked, registry):
    cli("trust", "word-count")
    assert "hidden: not in the scene quiet" in cli("tools", "--scene", "quiet").out
    assert refusal("call", "count_words", "--scene", "quiet")["code"] == "not-allowed"


def test_the_pipeline_runs_in_order(registry, model):
    model.script = [("report", "{}"), [("scout", ""), ("blast", "{}")], ("rob", "{}"), "All done."]
    governor = Governor(registry, scene="heist", backend=model.backend, system_prompt="Base.")
    order, streamed, manager = [], [], SkillsManager()
    manager.on("reply_completed", lambda event: order.append(event["response"]), isolated=False)

    def first(context):
        order.append(context.auto_results)
        context.tools.remove("blast")

    def last(context):
        order.append([(call.name, call.error is None) for call in context["tool_calls"]])
        context.response += " Checked."

    governor.add_interceptor(last, phase="post")
    governor.add_interceptor(lambda context: order.append("second"), priority=16)
    governor.add_interceptor(first, priority=4)
    assert governor.reply("Go", on_text=streamed.append) == "All done. Checked."
    calls = [("recall", True), ("report", True), ("scout", True), ("blast", False), ("rob", True)]
    assert order == [{"recall": "recalled Go"}, "second", calls, "All done. Checked."]
    assert streamed == ["Al", "l done."]
    assert "recalled Go" in model.requests[0]["messages"][0]["content"]
    assert (model.requests[0]["tool_choice"], model.offered(0)) == ("required", {"report"})
    assert (model.offered(1), model.offered(2) - model.offered(1)) == (
        {"scout", "report", "recall"},
        {"rob"},
    )
    assert model.requests[3]["messages"][-1] == {
        "role": "tool",
        "tool_call_id": "c0",
        "content": "rob done",
    }


def test_a_model_that_skips_a_required_tool_is_reminded(registry, model):
    model.script = ["Too soon.", ("report", "{}"), "Now."]
    streamed = []
    assert (
        Governor(registry, scene="heist", backend=model.backend).reply(
            "Go", on_text=streamed.append
        )
        == "Now."
    )
    assert "".join(streamed) == "Now."


def test_a_models_mistakes_go_back_to_it_and_the_loop_is_bounded(registry, model):
    skill(name="crash", registry=registry)(lambda: 1 / 0)
    model.script = [
        [("scoot", "{}"), ("scout", "{oops"), ("crash", "{}")],
        "Sorry.",
        ("dance", "{}"),
    ]
    governor = Governor(registry, backend=model.backend, max_rounds=3)
    assert governor.reply("Go") == "Sorry."
    answers = [message["content"] for message in model.requests[1]["messages"][-3:]]
    assert all(
        part in answer
        for part, answer in zip(["'scout'", "JSON object", "ZeroDivision"], answers, strict=True)
    )
    with pytest.raises(SkillError, match="3 rounds"):
        governor.reply("Again")
    assert [message["content"] for message in model.requests[2]["messages"]] == [
        "Go",
        "Sorry.",
        "Again",
    ]
    assert (len(model.requests), model.offered(-1)) == (6, set())


@pytest.mark.parametrize(
    "failure",
    [
        400,
        401,
        500,
        b"<html>",
        b"data: {broken\n\n",
        b'data: {"choices": [{"delta": {"content": "Half"}}]}\n\n',
        b'data: {"error": {"message": "overloaded"}}\n\n',
    ],
)
def test_a_failing_backend_is_a_clear_error(registry, model, failure):
    model.script = [failure]
    with pytest.raises(SkillError, match="the backend test failed"):
        Governor(registry, backend=model.backend).reply("Go")


def add_role(**fields):
    role = {
        "name": "r",
        "description": "Audit ledgers.",
        "role_prompt": "You audit.",
        "model": "big",
    }
    write(STORE, {"r/skill.json": json.dumps(role | fields)})


@pytest.mark.parametrize("tools", [[], ""])
def test_a_role_that_asks_for_no_tools_gets_none(registry, model, tools):
    model.script = [[("scout", "{}")], "Done."]
    add_role(tools=tools)
    assert dispatch("r", "Check", governor=Governor(registry, backend=model.backend)) == "Done."
    assert "tools" not in model.requests[0]
    assert "error" in model.requests[1]["messages"][-1]["content"].lower()


def test_a_role_runs_on_its_own_backend_with_only_its_tools(
    registry, site, model, monkeypatch, caplog
):
    own = Model(site, "/deepseek")
    own.script, model.script = [[("scout", "{}"), ("dance", "{}")], "Audited."], ["Mine."]
    monkeypatch.setenv("SKILLCTL_DEEPSEEK_BASE_URL", own.url)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "deep")
    monkeypatch.setenv("OPENAI_API_KEY", "not for others")
    add_role(backend="deepseek", tools=["scout", "bash"], base_url="http://ignored.invalid")
    governor = Governor(registry, backend=model.backend)
    assert dispatch("r", "Check", governor=governor) == "Audited."
    assert (own.requests[0]["model"], own.offered(0), own.keys[0]) == (
        "big",
        {"scout"},
        "Bearer deep",
    )
    assert own.requests[0]["messages"][0] == {"role": "system", "content": "You audit."}
    assert "not on offer" in own.requests[1]["messages"][-1]["content"]
    assert "bash, which nobody registered" in caplog.text
    assert governor.reply("You?") == "Mine."
    assert (len(model.requests[0]["messages"]), model.keys) == (1, ["Bearer none"])


@pytest.mark.parametrize("backend", ["claude", "forai", "ollama", "http://evil.invalid/v1"])
def test_an_unconfigured_or_down_backend_falls_back_with_a_warning(
    site, model, backend, monkeypatch
):
    Model(site, "/down/v1").script, model.script = [503], ["Fallback."]
    settings = {
        "OLLAMA_HOST": f"{site.url}/down",
        "SKILLCTL_BACKEND": "mine",
        "SKILLCTL_MODEL": "small",
    }
    for name, value in (settings | {"SKILLCTL_MINE_BASE_URL": model.url}).items():
        monkeypatch.setenv(name, value)
    add_role(backend=backend)
    result = cli("ask", "r", "Check")
    assert (result.out, model.requests[0]["model"]) == ("Fallback.\n", "small")
    assert "falling back to mine" in result.err


def test_ask_auto_routes_to_a_skill_md_which_gets_all_the_tools(stocked, model, monkeypatch):
    cli("trust", "word-count")
    assert "--model" in refusal("ask", "word-count", "Count")["hint"]
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    model.script = [("count_words", '{"text": "a b"}'), "Two."]
    result = data("ask", "--auto", "count the words", "--backend", "openai", "--model", "m")
    assert result == {"skill": "word-count", "answer": "Two."}
    body = Path(FIXTURES, "word-count/SKILL.md").read_text().split("---")[2].strip()
    assert [model.requests[1]["messages"][at]["content"] for at in (0, -1)] == [body, "2"]


def test_an_interceptor_withholds_even_a_tool_that_is_unlocked_later(registry, model):
    model.script = [("scout", "{}"), ("rob", "{}"), "Done."]
    governor = Governor(registry, backend=model.backend)

    async def only_scouting(context):
        context.tools = ["scout"]

    governor.add_interceptor(only_scouting)
    governor.reply("Go")
    assert model.offered(0) == model.offered(1) == {"scout"}
    assert "not on offer" in model.requests[2]["messages"][-1]["content"]


def test_ask_reads_stdin_in_any_encoding_and_tells_of_an_answer_cut_short(model, monkeypatch):
    add_role(backend="openai")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    choice = {"delta": {"content": [{"type": "text", "text": "Half"}]}, "finish_reason": "length"}
    model.script = [f"data: {json.dumps({'choices': [choice]})}\n\n".encode()]
    result = cli("ask", "r", "Review:", "-", stdin="- café".encode("cp1252"), status=1)
    assert model.requests[0]["messages"][-1]["content"] == "Review: - caf\ufffd"
    assert "not UTF-8" in result.err
    assert (result.out, "cut short" in result.err) == ("Half\n", True)
    assert "Put --" in refusal("ask", "r", "- fix it", status=2)["hint"]


@pytest.mark.parametrize("fails", [True, False])
def test_a_call_that_outlasts_a_reset_leaves_the_new_conversation_alone(registry, fails):
    governor = Governor(registry, budget=4)

    @skill(name="scout", registry=registry)
    def scout_during_a_reset():
        governor.reset()
        assert not fails

    with pytest.raises(SkillError) if fails else nullcontext():
        governor.call("scout")
    assert governor.budget_left == 4
    assert "prerequisite scout" in governor.why_hidden("rob")


def test_a_comma_at_the_end_of_a_scenes_list_names_no_tool(registry):
    write(".", {"small.yaml": "tools: scout, dance,"})
    governor = Governor(registry, scene="small.yaml")
    assert (available(governor), governor.problems()) == ({"scout", "dance"}, [])


def test_a_manifest_without_scenes_says_so(registry):
    write(STORE, {"scenes.yaml": "scenes: {}"})
    with pytest.raises(SkillError, match="it has no scenes"):
        Governor(registry, scene="heist")
