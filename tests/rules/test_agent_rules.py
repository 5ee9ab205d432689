"""What agents make of a skill, as `install`, `update`, `doctor` and `validate` tell it."""

import pytest
from support import STORE, cli, data, skill_md, skills, write

CONFLICT = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> theirs\n"


def header(*lines, name="a"):
    return "\n".join(["---", f"name: {name}", "description: Does a thing.", *lines, "---", ""])


def warnings(result, code):
    return [each["message"] for each in result.get("warnings", ()) if each["code"] == code]


def problems(code):
    return [each for each in data("doctor", status=None)["problems"] if each["code"] == code]


@pytest.mark.parametrize(
    ("name", "line", "rule", "agent"),
    [
        ("a", "argument-hint: [file]", "argument-hint-type", "Copilot"),
        ("synced", "license: MIT", "reserved-name", "Claude Code"),
        ("a", "disable-model-invocation: true", "implicit-invocation", "Codex"),
    ],
)
def test_every_command_tells_of_an_agents_rule(github, name, line, rule, agent):
    repo = github("o/r", skills(name))
    linked = agent.split()[0].lower()
    cli("install", "o/r", "-a", linked)
    repo.commit({f"skills/{name}/SKILL.md": header(line, name=name)})
    for command in (["update"], ["install", "o/r", "-g", "-a", linked]):
        assert agent in warnings(data(*command), "agent-rule")[0]
    assert agent in problems(rule)[0]["message"]
    assert f"warning {rule}" in cli("validate").out
    cli("doctor", status=0 if rule == "implicit-invocation" else 3)


def test_a_skill_that_keeps_the_rules_or_has_no_such_agent_is_left_in_peace():
    content = header('argument-hint: "[file]"', "disable-model-invocation: true")
    assert "warning" not in cli("install", write("a", {"SKILL.md": content}), "-a", "claude").err
    assert data("doctor")["problems"] == []
    write(STORE, {"a/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n"})
    cli("link", "codex")
    assert data("doctor")["problems"] == []
    assert "warning " not in cli("validate").out


@pytest.mark.parametrize(
    "content",
    [
        skill_md("a", "Use when: it rains"),
        header("License: MIT"),
        "\ufeff" + header(),
        "# A\n\nDoes a thing.\n",
        "---\ndescription: Does a thing.\n---\n",
    ],
)
def test_every_command_agrees_on_what_strict_agents_skip(github, content):
    repo = github("o/r", skills("a"))
    assert not warnings(data("install", "o/r"), "strict-header")
    repo.commit({"skills/a/SKILL.md": content})
    assert warnings(data("update"), "strict-header")
    assert warnings(data("install", "o/r", "--dir", "other"), "strict-header")
    assert warnings(data("install", "-e", repo.path, "--dir", "linked"), "strict-header")
    told = {each["code"] for each in data("doctor", status=None)["problems"]} - {"no-agent"}
    assert told and told <= {each["code"] for each in data("validate", status=3)["findings"]}


@pytest.mark.parametrize(
    ("file", "content", "is_found"),
    [
        ("SKILL.md", skill_md("a", body=CONFLICT), True),
        ("scripts/x.py", CONFLICT.replace("\n", "\r\n"), True),
        ("notes.md", f"```\n{CONFLICT.replace('HEAD', 'local')}```\n", True),
        ("notes.md", f"Git shows this:\n\n```\n{CONFLICT}```\n", False),
    ],
)
def test_conflict_markers_are_found_but_not_examples_of_them(file, content, is_found):
    write(STORE / "a", {"SKILL.md": skill_md("a")} | {file: content})
    assert bool(problems("conflict-markers")) is is_found
    assert ("conflict-markers" in cli("validate").out) is is_found


@pytest.mark.parametrize(("agent", "is_told"), [("codex", True), ("claude-code", False)])
def test_skills_inside_a_skill_are_told_of_when_an_agent_lists_them(github, agent, is_told):
    files = {"SKILL.md": skill_md("root")} | skills("a", "b") | skills("c", under=".hidden")
    github("o/r", files | skills("sample", under="tests/fixtures"))
    said = warnings(data("install", "o/r", "-a", agent), "listed-twice")
    said += [each["message"] for each in problems("listed-twice")]
    assert len(said) == 2 * is_told
    for each in said:
        assert "2 listed twice (skills/a, skills/b)" in each
        assert "1 that you did not install (tests/fixtures/sample)" in each


def test_two_folders_with_one_name_are_told_of_with_a_fix_that_works(github):
    github("o/r", {f"skills/{f}/SKILL.md": skill_md("pdf", f) for f in ("pdf", "pdf-official")})
    (warning,) = warnings(data("install", "o/r", "-a", "codex"), "listed-twice")
    assert "pdf, pdf-official" in warning
    (problem,) = problems("listed-twice")
    cli("remove", "pdf")
    assert warnings(data("install", "o/r@pdf"), "listed-twice") == [warning]
    cli(*problem["hint"].split("`")[1].split()[1:])
    assert problems("listed-twice") == []


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("a", {f"{n}.txt": "" for n in range(200)}, "201 files"),
        ("a", {"big.bin": 30_000_001}, "30.0 MB"),
        ("my-claude-aid", {}, "reserved word 'claude'"),
        ("a", {".claude-plugin/plugin.json": "{}"}, "plugin manifest"),
        ("a", {f"{n}.txt": "" for n in range(199)}, None),
    ],
)
def test_an_export_for_claude_warns_of_what_is_reported_refused(name, files, cause):
    files = {path: bytes(each) if isinstance(each, int) else each for path, each in files.items()}
    write(STORE / name, files | {"SKILL.md": skill_md(name)})
    said = warnings(data("export", name, "--for", "claude"), "upload-rules")
    assert [cause in each for each in said] == ([True] if cause else [])
    assert not warnings(data("export", name, "--force"), "upload-rules")
