"""What differs between the vendors of models, against loopback servers."""

import json
import re

import httpx2
import pytest
from chatting import Model
from support import write

from skillctl import Backend, Governor, SkillError, SkillRegistry, skill
from skillctl.runtime.llm.backends import configured


def stream(*deltas, ending="stop"):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": ending}]
    return "".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices).encode()


@pytest.fixture
def model(site):
    return Model(site)


@pytest.fixture
def registry():
    registry = SkillRegistry()
    skill(name="look", registry=registry)(lambda: "seen")
    return registry


def test_a_thinking_model_gets_its_reasoning_back_and_is_not_forced(site, model, registry):
    sent = []

    def deepseek(request):
        sent.append(body := json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        answers = [each for each in body["messages"] if each["role"] == "assistant"]
        if "tool_choice" in body or any("reasoning_content" not in each for each in answers):
            return 400
        thoughts = [{"reasoning_content": part} for part in ("step ", str(len(answers)))]
        call = {"index": 0, "id": "c", "function": {"name": "look", "arguments": "{}"}}
        is_due = body["messages"][-1]["role"] == "user"
        return stream(*thoughts, {"tool_calls": [call]} if is_due else {"content": "Done."})

    site.routes["/deep/chat/completions"] = deepseek
    write(".", {"scene.yaml": "tools: {look: required}"})
    backend = Backend("thinker", "m", f"{site.url}/deep")
    governor, shown = Governor(registry, scene="scene.yaml", backend=backend), []
    assert governor.reply("Go", on_text=shown.append) == governor.reply("Again") == "Done."
    assert shown == ["Done."]
    thoughts = [each.get("reasoning_content") for each in sent[-1]["messages"]]
    assert thoughts == [None, "step 1", None, "step 1", None]
    governor.backend, model.script = model.backend, [("look", "{}"), "Mine."]
    assert governor.reply("You?") == "Mine."
    assert "reasoning_content" not in json.dumps(model.requests)


def test_any_tool_name_is_mapped_to_a_valid_one_and_back(model):
    registry, names = (
        SkillRegistry(),
        ["a b", "a.b", "a_b", "搜索", "查找", "x" * 70, "x" * 71, "c d"],
    )
    for name in names:
        skill(name=name, registry=registry)(lambda name=name: name)
    governor = Governor(registry, backend=model.backend)
    model.script = ["Hello."]
    governor.reply("Hi")
    offered = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in offered)
    assert (offered[2], offered[-1]) == ("a_b", "c_d")
    assert [function.__name__ for function in governor.as_functions()] == offered
    model.script = [[(name, "{}") for name in offered], "Done."]
    governor.reply("Go")
    assert [each["content"] for each in model.requests[-1]["messages"][-8:]] == names


def test_a_refusal_and_an_unknown_ending_are_shown(model, registry, caplog):
    model.script = [
        stream({"refusal": "I cannot"}, {"refusal": " help."}),
        stream(ending="insufficient_system_resource"),
    ]
    governor, shown = Governor(registry, backend=model.backend), []
    assert governor.reply("Go", on_text=shown.append) == "".join(shown) == "I cannot help."
    assert caplog.text == ""
    assert governor.reply("Go") == ""
    assert "insufficient_system_resource" in caplog.text


@pytest.mark.parametrize("name", ["openai", "deepseek", "mine"])
def test_openais_headers_go_to_openai_alone_and_no_cookie_is_kept(site, name, monkeypatch):
    seen = []

    def answer(request):
        seen.append(str(request.headers))
        request.rfile.read(int(request.headers["Content-Length"]))
        request.reply(stream({"content": "Hi"}), headers={"Set-Cookie": "user=first"})

    site.routes["/chat/completions"] = answer
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: secret-1\nauthorization: secret-2")
    monkeypatch.setenv("OPENAI_ORG_ID", "secret-3")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "secret-4")
    for _ in range(2):
        Governor(SkillRegistry(), backend=Backend(name, "m", site.url, "own")).reply("Hi")
    assert seen[1].count("secret-") == (4 if name == "openai" else 0)
    assert ("Bearer own" in seen[1], "user=first" in seen[1]) == (name != "openai", False)


def test_rounds_and_governors_share_one_http_client(model, registry, monkeypatch):
    model.script = ["Hi", ("look", "{}"), "Done."]
    Governor(registry, backend=model.backend).reply("Go")
    monkeypatch.setattr(httpx2.Client, "__init__", None)
    assert Governor(registry, backend=model.backend).reply("Go") == "Done."


@pytest.mark.parametrize(
    ("host", "url"),
    [
        (":11434", "http://127.0.0.1:11434/v1"),
        ("box", "http://box:11434/v1"),
        ("box/path/", "http://box:11434/path/v1"),
        (' "box:1/path" ', "http://box:1/path/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://me:pw@box/v1/", "https://me:pw@box/v1"),
        ("http://:8", "http://127.0.0.1:8/v1"),
    ],
)
def test_ollama_host_is_read_as_its_own_client_reads_it(host, url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert configured(Backend("ollama", "m")).base_url == url


def test_an_impossible_ollama_host_is_explained(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "box:port")
    with pytest.raises(SkillError, match="OLLAMA_HOST is not an address"):
        configured(Backend("ollama", "m"))


@pytest.mark.parametrize("is_mended", [True, False])
def test_a_refusal_that_names_reasoning_effort_gets_one_retry(site, registry, is_mended):
    sent = []

    def answer(request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        sent.append(body.get("reasoning_effort"))
        if is_mended and sent[-1] == "none":
            return stream({"content": "Done."})
        message = "Function tools with reasoning_effort are not supported for this model."
        return request.reply(json.dumps({"error": {"message": message}}).encode(), 400)

    site.routes["/chat/completions"] = answer
    governor = Governor(registry, backend=Backend("openai", "m", site.url))
    if is_mended:
        assert governor.reply("Go") == "Done."
    else:
        with pytest.raises(SkillError, match="reasoning_effort") as raised:
            governor.reply("Go")
        assert "key" not in raised.value.hint
    assert sent == [None, "none"]


@pytest.mark.parametrize(
    ("name", "address", "typed", "path", "key"),
    [
        ("claude", "ANTHROPIC_BASE_URL", "/gate", "/gate/v1", "ANTHROPIC_AUTH_TOKEN"),
        ("claude", "ANTHROPIC_BASE_URL", "/gate/v1/", "/gate/v1", "ANTHROPIC_API_KEY"),
        ("claude", "ANTHROPIC_BASE_URL", "", "/v1", "ANTHROPIC_API_KEY"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "/gate/", "/gate/v1beta/openai", "GEMINI_API_KEY"),
    ],
)
def test_a_gateway_is_set_as_for_the_vendors_client(
    site, name, address, typed, path, key, monkeypatch
):
    monkeypatch.setenv(address, site.url + typed)
    monkeypatch.setenv(key, "gate-key")
    assert configured(Backend(name, "m")) == Backend(name, "m", site.url + path, "gate-key")
