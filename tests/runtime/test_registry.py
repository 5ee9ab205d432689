import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Literal, NotRequired, TypedDict

import pytest
from pydantic import Field

import skillctl
from skillctl import (
    Governor,
    SkillCategory,
    SkillError,
    SkillPack,
    SkillRegistry,
    SkillsManager,
    skill,
)


@pytest.fixture
def registry():
    return SkillRegistry()


def test_the_shared_registry_and_its_shorthands():
    heard, manager = [], SkillsManager()
    manager.on("skill_registered", lambda event: heard.append(event["tool"]))

    @skill
    def shared_greet(name: str) -> str:
        """Say hello.

        At length."""
        return f"Hello, {name}!"

    @skill(
        name="shared_roll", pack="shared", tags=["dice"], category=SkillCategory.GAME, cooldown=60
    )
    def roll() -> int:
        return 4

    meta = skillctl.SKILL_REGISTRY.get_skill("shared_greet")
    assert (meta.pack, meta.description, meta.cost, shared_greet("you")) == (
        "default",
        "Say hello.",
        1,
        "Hello, you!",
    )
    assert heard == ["shared_greet", "shared_roll"]
    assert (
        skillctl.get_pack_tools("shared")
        == skillctl.get_skills(tags=["dice"])
        == SkillPack("shared").tools
        == [roll]
    )
    assert skillctl.get_skills(pack="default", tags=["dice"]) == []
    assert skillctl.SKILL_REGISTRY.execute_skill("shared_roll") == 4
    assert 0 < skillctl.COOLDOWN_TRACKER.get_remaining("shared_roll", 60) <= 60
    skillctl.COOLDOWN_TRACKER.reset()
    assert skillctl.COOLDOWN_TRACKER.can_use("shared_roll", cooldown_secs=60)
    assert skillctl.mcp_skill_pack("http://localhost/mcp", ["a"], name="x") == {
        "type": "ephemeral_mcp",
        "server_label": "x",
        "server_url": "http://localhost/mcp",
        "allowed_tools": ["a"],
    }


def test_queries_and_a_later_registration(registry, caplog):
    skill(name="a", pack="old", registry=registry)(lambda: 1)
    skill(name="b", pack="new", category="GAME", tags=["x"], cooldown=60, registry=registry)(
        lambda: 2
    )
    skill(name="a", pack="new", description="Third.", pillar="game", registry=registry)(lambda: 3)
    assert "replaces" in caplog.text
    assert (registry.all_packs(), registry.execute_skill("a")) == (["new"], 3)
    assert (
        registry.get_by_category("Game")
        == registry.get_available(tags=["x"], category="game")
        == [registry.get_skill("b")]
    )
    registry.execute_skill("b")
    assert [meta.name for meta in registry.get_available()] == ["a"]
    assert json.loads(json.dumps(registry.mcp_manifest()))[1]["pillar"] == "game"
    assert "a: Third." in registry.describe()


class Size(Enum):
    SMALL = "small"


@dataclass
class Point:
    x: int


def test_schemas_come_from_hints_and_arguments_are_checked_and_converted(registry):
    @skill(registry=registry)
    def draw(
        at: "Point",
        size: Size,
        /,
        tags: list[str] | None = None,
        mode: Literal["a", "b"] = "a",
        free=0,
    ):
        return at, size, mode

    schema = registry.get_skill("draw").parameters
    assert (schema["required"], schema["properties"]["mode"]["enum"]) == (
        ["at", "size"],
        ["a", "b"],
    )
    call, good = Governor(registry).call, {"at": {"x": 1}, "size": "small"}
    assert call("draw", good) == (Point(1), Size.SMALL, "a")
    for wrong in (
        {"at": {"x": "1"}},
        {"at": {"x": True}},
        {"size": "huge"},
        {"tags": [1]},
        {"extra": 1},
    ):
        with pytest.raises(SkillError, match=f"wrong arguments for draw: .*{next(iter(wrong))}"):
            call("draw", good | wrong)


def test_async_tools_run_with_or_without_a_loop(registry):
    @skill(registry=registry)
    async def double(name: int) -> int:
        await asyncio.sleep(0)
        return name * 2

    async def inside_a_loop():
        return await double(1), registry.execute_skill("double", name=2)

    assert (registry.execute_skill("double", 3), asyncio.run(inside_a_loop())) == (6, (2, 4))


def test_one_of_many_threads_takes_a_cooldown_and_a_failure_gives_it_back(registry, monkeypatch):
    @skill(cooldown=60, registry=registry)
    def divide(by):
        time.sleep(0.01)
        return 1 / by

    with pytest.raises(ZeroDivisionError):
        registry.execute_skill("divide", 0)
    start = threading.Barrier(16)

    def attempt(_):
        start.wait()
        try:
            return registry.execute_skill("divide", 1)
        except SkillError as error:
            return error.code

    with ThreadPoolExecutor(16) as pool:
        assert sorted(map(str, pool.map(attempt, range(16)))) == ["1.0"] + ["cooldown"] * 15
    monkeypatch.setattr(time, "time", lambda: 1e12)
    assert registry.get_available() == []


@pytest.mark.parametrize("cache", [None, {}])
def test_nexus_first_is_keyed_on_all_the_arguments(cache):
    registry, calls = SkillRegistry(cache=cache), []

    @skill(nexus_first=True, registry=registry)
    def look(query, limit=1):
        calls.append((query, limit))

    for args, kwargs in [
        (["a"], {}),
        ([], {"query": "a", "limit": 1}),
        (["a", 2], {}),
        (["a", True], {}),
    ]:
        registry.execute_skill("look", *args, **kwargs)
    registry.all_tools()[0]("a", limit=2)
    assert calls == [("a", 1), ("a", 2), ("a", True)]
    assert cache is None or len(cache) == 3
    skill(name="look", nexus_first=True, registry=registry)(lambda query, limit=1: "new code")
    assert registry.execute_skill("look", "a") == "new code"


def test_async_tools_keep_their_loop_and_may_be_cancelled(registry):
    @skill(registry=registry)
    async def loop(cancel: bool = False):
        if cancel:
            raise asyncio.CancelledError
        return asyncio.get_running_loop()

    assert registry.execute_skill("loop") is registry.execute_skill("loop")
    with pytest.raises(SkillError, match="loop failed"):
        Governor(registry).call("loop", {"cancel": True})


class Address(TypedDict):
    city: str
    floor: NotRequired[int]


def test_typed_dicts_fields_and_none_defaults(registry):
    @skill(registry=registry)
    def send(
        to: list[Address],
        copies: int = Field(5, description="How many", gt=0),
        at: int = None,  # noqa: RUF013
    ):
        return to, copies, at

    governor, schema = Governor(registry), registry.get_skill("send").parameters
    assert schema["required"] == ["to"]
    assert schema["properties"]["copies"].items() >= {("default", 5), ("description", "How many")}
    assert governor.call("send", {"to": [{"city": "x"}], "at": None}) == ([{"city": "x"}], 5, None)
    for wrong in ({"to": ["junk"]}, {"to": [{}]}, {"to": [], "copies": 0}):
        with pytest.raises(SkillError, match="wrong arguments"):
            governor.call("send", wrong)


def test_a_generator_is_run_to_its_end_and_its_failure_is_the_tools(registry):
    @skill(registry=registry, cooldown=60)
    def count(up_to: int):
        yield from range(up_to)
        assert up_to, "nothing to count"

    @skill(registry=registry)
    async def drip():
        yield "drop"

    governor = Governor(registry)
    with pytest.raises(SkillError, match="nothing to count"):
        governor.call("count", {"up_to": 0})
    assert (governor.call("count", {"up_to": 2}), governor.call("drip")) == ([0, 1], ["drop"])


def test_the_cache_tells_types_and_code_apart():
    shared = {}
    old, new = SkillRegistry(cache=shared), SkillRegistry(cache=shared)
    skill(name="f", nexus_first=True, registry=old)(lambda value: repr(value))
    skill(name="f", nexus_first=True, registry=new)(lambda value: "new")
    values = [{1: "a"}, {"1": "a"}, (1, 2), [1, 2], 1, True, 1.0]
    assert [old.execute_skill("f", value) for value in values] == list(map(repr, values))
    assert new.execute_skill("f", 1) == "new"


@pytest.mark.parametrize(
    "parameters",
    [{"city": "string"}, {"type": "object", "properties": {"city": {"type": "string"}}}],
)
def test_a_schema_may_be_shorthand_or_whole(registry, parameters):
    registry.register("look", "Look.", parameters, ["city"])(lambda city: city)
    assert registry.get_skill("look").parameters == {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    }
    with pytest.raises(SkillError, match="not JSON Schema"):
        registry.register("bad", "Bad.", {"city": str})


def test_a_partial_is_a_tool_and_a_category_is_found_in_any_case(registry):
    skill(category=SkillCategory("GAME"), registry=registry)(partial(round, ndigits=1))
    assert [meta.name for meta in registry.get_by_category("game")] == ["round"]


@pytest.mark.parametrize(
    "faulty",
    [{"type": "text"}, {"minimum": "1"}, {"maximum": 0, "title": 1}, {"$ref": "#/absent"}],
)
def test_a_faulty_schema_refuses_no_call(registry, faulty):
    registry.register("echo", "Echo.", {"value": faulty})(lambda value: value)
    assert Governor(registry).call("echo", {"value": 5}) == 5
