"""`Governor.as_functions`, `acall` and `areply`."""

import asyncio
import contextvars
import enum
import inspect
import threading
from datetime import date
from typing import get_type_hints

import pytest
from chatting import Model
from pydantic import BaseModel, Field, TypeAdapter
from support import write

from skillctl import Governor, SkillError, SkillRegistry, skill


class Size(enum.Enum):
    SMALL = "small"


class Place(BaseModel):
    city: str


@pytest.fixture
def registry():
    return SkillRegistry()


def functions(registry, **options):
    return {each.__name__: each for each in Governor(registry, **options).as_functions()}


def schema(function):
    return TypeAdapter(function).json_schema()


def test_a_function_has_the_tools_name_and_texts_and_is_governed(registry):
    @skill(name="deploy", description="Ship it.", cooldown=60, registry=registry)
    def _impl(target: str, tries: int = 2):
        """Internal.

        Args:
            target (str): Where to,
                by name.
        """
        return {"to": target, "tries": tries}

    deploy = functions(registry)["deploy"]
    assert inspect.isfunction(deploy)
    assert deploy.__doc__ == "Ship it.\n\nArgs:\n    target: Where to, by name."
    assert get_type_hints(deploy) == {"target": str, "tries": int, "return": str}
    assert schema(deploy)["properties"]["target"]["description"] == "Where to, by name."
    for wrong in (deploy(), deploy(1), deploy("a", 1, 2), deploy("a", target="b"), deploy(x=1)):
        assert wrong.startswith("Error: ")
    assert deploy("web") == '{"to": "web", "tries": 2}'
    assert deploy(target="web").startswith("Error: deploy is on cooldown")
    assert registry.all_tools() == [_impl]


@pytest.mark.parametrize(
    "docstring",
    [
        "Do.\n\nArguments:\n  a: The first\n    one.\n\n  b: Second.\n\nReturns:\n  c: No.",
        "Do.\n\n:param int a: The first\n    one.\n:param b: Second.\n:returns: No.",
        "Do.\n\nParameters\n----------\na : int\n    The first\n    one.\nb\n    Second.\n\n"
        "Returns\n-------\nc\n    No.",
    ],
)
def test_a_docstring_describes_the_arguments_in_the_schema(registry, docstring):
    def tool(a: int, b, c): ...

    tool.__doc__ = docstring
    skill(registry=registry)(tool)
    properties = registry.get_skill("tool").parameters["properties"]
    assert [each.get("description") for each in properties.values()] == [
        "The first one.",
        "Second.",
        None,
    ]


def test_a_frameworks_own_values_reach_the_tool_as_its_types(registry):
    @skill(registry=registry)
    def trip(to: Place, day: date, size: Size, raw=b"\xff", n: int = Field(1, gt=0)):
        return repr((to, day, size, raw, n))

    arguments = {"to": {"city": "Oslo"}, "day": "2030-01-02", "size": "small"}
    answer = TypeAdapter(functions(registry)["trip"]).validate_python(arguments)
    assert answer == repr((Place(city="Oslo"), date(2030, 1, 2), Size.SMALL, b"\xff", 1))


def test_a_spelled_out_schema_becomes_a_signature(registry):
    properties = {
        "limit": {"type": "integer"},
        "from": {"type": "string", "enum": ["a", "b"], "description": "Start."},
        "file-names": {"type": "array", "items": {"$ref": "#/$defs/name"}},
        "odd": {"type": 7, "anyOf": "no", "items": True},
    }
    whole = {"type": "object", "properties": properties, "$defs": {"name": {"type": "string"}}}
    registry.register("find it", "", whole, ["from"])(lambda **given: given)
    find = functions(registry)["find_it"]
    assert list(inspect.signature(find).parameters) == ["from_", "limit", "file_names", "odd"]
    assert schema(find)["properties"]["from_"]["enum"] == ["a", "b"]
    assert get_type_hints(find)["file_names"] == list[str] | None
    assert find("a", None, ["x"]) == '{"from": "a", "file-names": ["x"]}'


def test_answers_and_errors_pass_the_firewall_and_the_scene_holds(registry):
    noise = "\U000e0041" + "word " * 9000
    skill(name="long", registry=registry)(lambda: noise)
    skill(name="fail", prerequisites=["long"], registry=registry)(lambda: getattr(0, noise))
    skill(name="outside", registry=registry)(lambda: None)
    write(".", {"scene.yaml": "tools: [long, fail]"})
    long, fail = Governor(registry, scene="scene.yaml").as_functions(max_tokens=50)
    assert "prerequisite" in fail()
    for answer in (long(), fail()):
        assert (len(answer) < 300, answer.isascii(), "Cut here" in answer) == (True, True, True)


def test_async_tools_run_in_the_callers_task_and_others_off_its_loop(registry, site):
    user, seen = contextvars.ContextVar("user"), []

    @skill(registry=registry)
    async def where():
        seen.append(asyncio.current_task())
        return user.get()

    @skill(registry=registry)
    def blocking():
        return [user.get(), threading.current_thread() is threading.main_thread()]

    async def note(_):
        seen.append(asyncio.current_task())

    model = Model(site)
    model.script = [("where", "{}"), "Hi"]
    governor = Governor(registry, backend=model.backend)
    governor.add_interceptor(note)

    async def main():
        user.set("ada")
        assert await governor.acall("where") == await governor.as_functions()[0]() == "ada"
        assert await governor.acall("blocking") == ["ada", False]
        assert await governor.areply("Go", on_text=note) == "Hi"
        assert seen == [asyncio.current_task()] * 5
        with pytest.raises(SkillError, match="no tool"):
            await governor.acall("nothing")

    asyncio.run(main())


def test_many_calls_at_once_never_wait_for_each_other(registry):
    barrier = threading.Barrier(60, timeout=60)
    skill(name="meet", registry=registry)(lambda: barrier.wait())

    async def main():
        return await asyncio.gather(*(Governor(registry).acall("meet") for _ in range(60)))

    assert sorted(asyncio.run(main())) == list(range(60))


@pytest.mark.parametrize("method", ["acall", "areply"])
def test_cancelling_stops_an_async_tool_and_gives_back_what_it_took(registry, site, method):
    started, model = asyncio.Event(), Model(site)
    model.script = [("hang", "{}"), "Done."]

    @skill(cooldown=60, registry=registry)
    async def hang():
        started.set()
        await asyncio.Event().wait()

    governor = Governor(registry, budget=1, backend=model.backend)

    async def main():
        task = asyncio.create_task(getattr(governor, method)("hang"))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (governor.budget_left, governor.why_hidden("hang")) == (1, None)

    asyncio.run(main())
    assert len(model.requests) == (method == "areply")
