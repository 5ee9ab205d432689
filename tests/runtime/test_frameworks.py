"""The plain functions inside real agent frameworks, each driven by its own fake model."""

import asyncio
import shutil

import pytest
from support import STORE, skill_md, write

from skillctl import Governor, SkillRegistry, SkillsManager, Workspace, skill


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")


# Each has an agent make some calls, and gives the schemas that the model saw and the answers.


def pydantic_ai(functions, calls):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    parts, schemas = iter([*(ToolCallPart(*call) for call in calls), TextPart("Done.")]), {}

    def model(_, info):
        schemas.update({each.name: each.parameters_json_schema for each in info.function_tools})
        return ModelResponse([next(parts)])

    messages = asyncio.run(Agent(FunctionModel(model), tools=functions).run("Go.")).all_messages()
    return schemas, [p.content for m in messages for p in m.parts if p.part_kind == "tool-return"]


def openai_agents(functions, calls):
    from agents import Agent, RunConfig, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    steps = [[function_call(*call, call_id=str(n))] for n, call in enumerate(calls)]
    model = ScriptedModel([*steps, [assistant_message("Done.")]])
    agent = Agent("agent", model=model, tools=[function_tool(each) for each in functions])
    result = asyncio.run(Runner.run(agent, "Go.", run_config=RunConfig(tracing_disabled=True)))
    schemas = {each.name: each.params_json_schema for each in model.first_call.tools}
    return schemas, [e.output for e in result.new_items if e.type == "tool_call_output_item"]


def langchain(functions, calls):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.utils.function_calling import convert_to_openai_function

    schemas = {}

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **_):
            schemas.update({t.name: convert_to_openai_function(t)["parameters"] for t in tools})
            return self

    steps = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(n)}])
        for n, (name, arguments) in enumerate(calls)
    ]
    agent = create_agent(Model(responses=[*steps, AIMessage("Done.")]), tools=functions)
    messages = asyncio.run(agent.ainvoke({"messages": ["Go."]}))["messages"]
    return schemas, [each.content for each in messages if each.type == "tool"]


each_framework = pytest.mark.parametrize("agent", [pydantic_ai, openai_agents, langchain])


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@each_framework
def test_an_agent_finds_reads_and_runs_a_skill(agent, stocked):
    write(STORE, {"tidy-csv/save.sh": 'cat > "$1"'})
    workspace = Workspace()
    script = {"name": "tidy-csv", "path": "save.sh", "arguments": ["a b.csv"], "input": "1,2"}
    schemas, (found, instructions, file, ran, wrong) = agent(
        SkillsManager().as_functions(run=workspace),
        [
            ("search_skills", {"query": "duplicate rows"}),
            ("read_skill", {"name": "tidy-csv"}),
            ("read_skill_file", {"name": "tidy-csv", "path": "scripts/tidy.py"}),
            ("run_skill_script", script),
            ("read_skill", {"name": "tidy-cvs"}),
        ],
    )
    assert {name: list(schema["properties"]) for name, schema in schemas.items()} == {
        "search_skills": ["query"],
        "read_skill": ["name", "section", "lines"],
        "read_skill_file": ["name", "path", "section", "lines"],
        "run_skill_script": ["name", "path", "arguments", "input"],
    }
    assert "- tidy-csv:" in found and "# Tidy CSV" in instructions and "import csv" in file
    assert ran.startswith("Exit status 0.") and "- a b.csv" in ran
    assert workspace.read_file("a b.csv") == b"1,2"
    assert wrong.startswith("Error: ") and "Did you mean 'tidy-csv'?" in wrong


@each_framework
def test_governed_tools_stand_beside_the_skills(agent, stocked):
    registry = SkillRegistry()

    @skill(name="deploy", description="Deploy a service.", cooldown=60, registry=registry)
    def _deploy(service: str, replicas: int = 2) -> str:
        return f"{service} x{replicas}"

    @skill(registry=registry)
    async def add(numbers: list[int]) -> int:
        """Add up some numbers."""
        return sum(numbers)

    schemas, (first, second, total, found) = agent(
        [*Governor(registry=registry).as_functions(), *SkillsManager().as_functions()],
        [
            ("deploy", {"service": "web"}),
            ("deploy", {"service": "db"}),
            ("add", {"numbers": [1, 2]}),
            ("search_skills", {"query": "duplicate rows"}),
        ],
    )
    assert list(schemas["deploy"]["properties"]) == ["service", "replicas"]
    assert (first, total) == ("web x2", "3")
    assert second.startswith("Error: ") and "tidy-csv" in found


FORMS = {
    "SKILL.md": skill_md("forms", "Fill in a form.", "Follow `filling.md`.\n"),
    "filling.md": "Run `python scripts/fields.py FORM fields.json`, write `values.json`, and run "
    "`python scripts/fill.py FORM values.json OUT`. For a table, use Python's csv.",
    "scripts/fields.py": "import json, re, sys\nform, out = sys.argv[1:]\n"
    "json.dump(re.findall('{(.*?)}', open(form).read()), open(out, 'w'))",
    "scripts/fill.py": "import json, sys\nform, values, out = sys.argv[1:]\n"
    "open(out, 'w').write(open(form).read().format(**json.load(open(values))))",
}


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("asynchronous", [False, True])
@each_framework
def test_an_agent_with_a_shell_follows_a_skill_to_its_end(agent, asynchronous):
    def command(text, **more):
        return "run_command", {"name": "forms", "command": text, **more}

    write(STORE / "forms", FORMS)
    recipe = "import csv\ncsv.writer(open('table.csv', 'w')).writerow(['total', 6 * 7])"
    with Workspace(shell=True) as workspace:
        write(workspace.work_dir, {"form.txt": "Name: {surname}"})
        schemas, (guide, fields, *rest) = agent(
            SkillsManager().as_functions(workspace, asynchronous=asynchronous),
            [
                ("read_skill_file", {"name": "forms", "path": "filling.md"}),
                command("python $SKILL_DIR/scripts/fields.py form.txt f.json && cat f.json"),
                command("cat > values.json", input='{"surname": "Doe"}'),
                command("python $SKILL_DIR/scripts/fill.py form.txt values.json out.txt"),
                command(f"python - <<'END'\n{recipe}\nEND"),
            ],
        )
        assert list(schemas["run_command"]["properties"]) == ["name", "command", "input"]
        assert "values.json" in guide and '["surname"]' in fields
        assert all(each.startswith("Exit status 0.") for each in rest)
        assert workspace.read_file("out.txt") == b"Name: Doe"
        assert workspace.read_file("table.csv") == b"total,42\r\n"


@each_framework
def test_the_model_is_shown_the_constraints_of_a_hand_written_schema(agent):
    registry = SkillRegistry()
    parameters = {
        "sides": {"type": "integer", "minimum": 2, "description": "Of each die."},
        "names": {"type": "array", "maxItems": 3, "items": {"type": "string", "pattern": "^d"}},
    }
    registry.register("roll", "Roll dice.", parameters, ["sides"])(lambda sides, names=(): sides)
    schemas, (refused,) = agent(Governor(registry).as_functions(), [("roll", {"sides": 1})])
    shown = schemas["roll"]["properties"]
    assert (shown["sides"]["minimum"], shown["sides"]["description"]) == (2, "Of each die.")
    assert "'maxItems': 3" in str(shown["names"]) and "'pattern': '^d'" in str(shown["names"])
    assert refused.startswith("Error: ") and "minimum" in refused
