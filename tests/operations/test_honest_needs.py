"""What is said about needs is true, and a guess is marked as one."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    data,
    names,
    on_terminal,
    posix_only,
    skill_md,
    skills,
    snapshot,
    write,
)

PLUGIN = {"plugins/p/.claude-plugin/plugin.json": '{"name": "p"}'}


def declaring(name, header, body="Steps.\n"):
    return f"---\nname: {name}\ndescription: Does a thing.\n{header}\n---\n\n{body}"


def needs(*arguments):
    return {(each["kind"], each["name"]): each for each in data("deps", *arguments)["needs"]}


def own(files):
    write(STORE / "a", {"SKILL.md": skill_md("a")} | files)
    return needs("a")


def test_a_need_is_declared_or_inferred_and_only_a_declared_one_fails(github):
    first = skill_md("first", body="**Prerequisite:** run the `base-kit` skill.\n")
    second = declaring("second", "metadata:\n  requires: base-kit")
    github("o/r", skills("base-kit") | {"skills/first/SKILL.md": first, "second/SKILL.md": second})
    (need,) = data("install", "o/r@first", "--no-deps")["needs"]
    assert (need["required"], need["declared"]) == (True, False)
    assert "inferred from SKILL.md:6" in cli("deps").out
    assert "first seems to need the skill base-kit" in cli("check").out
    (need,) = data("install", "o/r@second", "--no-deps")["needs"]
    assert need["declared"]
    (error,) = (p for p in data("check", status=3)["problems"] if p["severity"] == "error")
    assert error["message"] == "second needs the skill base-kit"
    cli(*shlex.split(re.findall("`skillctl (.*?)`", error["hint"])[-1]))
    cli("check")


@pytest.mark.parametrize("command", ["install", "deps", "update"])
def test_one_command_installs_every_sibling_that_is_mentioned(github, command):
    body = "See also `tdd`.\n\n```\n/code-review now\n```\n\nA plan is no skill, nor a/to-do/x.\n"
    files = {"skills/a/SKILL.md": skill_md("a", body=body), "skills/a/more.md": "Or use deep-dive."}
    repository = github("o/r", skills("tdd", "code-review", "deep-dive", "plan", "to-do") | files)
    said = cli("install", "o/r@a").err
    repository.commit({"skills/a/new.md": "New."})
    said = said if command == "install" else cli(command).err
    (words,) = re.findall("`skillctl (install .*?)`", said)
    cli(*shlex.split(words))
    assert names() == ["a", "code-review", "deep-dive", "tdd"]


@posix_only
@pytest.mark.parametrize("command", [["install", "o/r@a"], ["update"]])
@pytest.mark.parametrize(
    ("flags", "typed", "expected"),
    [([], b"y\n", ["a", "tdd"]), ([], b"\n", ["a"]), (["--yes"], b"y\n", ["a"])],
)
def test_a_terminal_offers_them(github, command, flags, typed, expected):
    repository = github("o/r", skills("a", "tdd"))
    if command == ["update"]:
        cli("install", "o/r@a")
    repository.commit({"skills/a/SKILL.md": skill_md("a", body="Run `/tdd`.")})
    status, screen = on_terminal(*command, *flags, typed=typed)
    assert (status, names()) == (0, expected)
    assert ("Install tdd too?" in screen) == (not flags)


@pytest.mark.parametrize(
    "sentence",
    [
        "GPU node of some kind and memory",
        "GPU node Blackwell, Hopper and Ampere for benchmarking",
        "docker running locally",
        "python 3.10, git",
        "GPU",
        "需要联网",
    ],
)
def test_a_sentence_is_not_a_list_of_skills(sentence):
    assert own({"SKILL.md": declaring("a", f'metadata:\n  requires: "{sentence}"')}) == {}


def test_a_list_of_words_may_name_programs():
    found = own({"SKILL.md": declaring("a", "metadata:\n  requires: docker house-style")})
    assert set(found) == {("program", "docker"), ("skill", "house-style")}


@pytest.mark.parametrize("module", ["house_helpers.py", "house_helpers/__init__.py"])
def test_a_module_of_the_source_is_never_advised_as_a_package(github, module):
    script = (
        "import sys\nfrom pathlib import Path\n"
        "sys.path.insert(0, str(Path(__file__).parents[3] / 'common' / 'py'))\n"
        "import house_helpers\nimport docx\nimport rare_thing\n"
    )
    github(
        "o/r", skills("a", "docx") | {"skills/a/scripts/x.py": script, f"common/py/{module}": ""}
    )
    cli("install", "o/r@a")
    (file,) = (name for kind, name in needs() if kind == "file")
    assert file.startswith("common/py/house_helpers")
    for _ in range(2):
        done = cli("deps")
        assert "house_helpers" in done.out
        assert "house-helpers" not in done.out + done.err
        assert "--with python-docx`" in done.err
        assert "a guess from imports" in done.out
        cli("cache", "clean")


@posix_only
def test_nor_is_it_for_an_editable_skill_or_through_another_script():
    files = {
        "main.py": "import sys\nsys.path.append('../../common')\nimport step\n",
        "step.py": "import house_helpers\n",
    }
    cli("install", "-e", write("repo/skills/a", {"SKILL.md": skill_md("a")} | files))
    done = cli("deps")
    assert "may be a module of the skill's source" in done.out
    assert "--with" not in done.out + done.err


def test_an_unknown_import_is_advised_only_as_a_guess():
    own({"x.py": "import rare_thing\n"})
    assert "Check that rare-thing is the right package" in cli("deps").err


def test_a_nested_skill_meets_a_need_for_it_and_no_path_is_taken_for_a_repository(github):
    header = "requires:\n  - core/setup\n  - far/away"
    files = skills("core", "core/setup") | {"skills/a/SKILL.md": declaring("a", header)}
    github("o/r", files)
    done = cli("install", "o/r@a")
    assert names() == ["a", "core"]
    for _ in range(2):
        assert [name for (_, name), need in needs().items() if not need["met"]] == ["away"]
        assert "install far/away" not in done.err + cli("deps").out
        cli("cache", "clean")


@pytest.mark.parametrize(
    ("declared", "module"),
    [("opencv-python-headless", "cv2"), ("psycopg2", "psycopg2"), ("faiss-gpu", "faiss")],
)
def test_a_declared_build_of_a_package_meets_its_import(declared, module):
    found = own({"requirements.txt": declared, "x.py": f"import {module}\n"})
    assert list(found) == [("python", declared)]


def test_poetrys_dependencies_are_read():
    table = (
        '[tool.poetry.dependencies]\npython = "^3.11"\nzq-a = "^1.2"\nzq-b = "^0.3.1"\nzq-c = "*"\n'
        'zq-d = {version = "~2.1", extras = ["x"]}\nzq-e = {version = "1", optional = true}\n'
        'zq-f = "4.0"\nzq-g = {git = "https://example.invalid/g"}\n'
    )
    found = own({"pyproject.toml": table})
    assert [each["evidence"] for each in found.values()][:2] == [
        "pyproject.toml:3",
        "pyproject.toml:4",
    ]
    advised = shlex.split(re.search("`pip install (.*?)`", cli("deps").out)[1])
    assert advised == ["zq-a<2,>=1.2", "zq-b<0.4,>=0.3.1", "zq-c", "zq-d[x]<2.2,>=2.1", "zq-f==4.0"]
    assert data("deps", "a", "--install", status=1)["error"]["code"] == "invalid-requirement"


def test_openclaws_install_primary_variable_and_always_count():
    ways = [
        {"kind": "brew", "formula": "acme/tap/zq-tool", "bins": ["zq"]},
        {"kind": "node", "package": "other", "bins": ["other"]},
    ]
    section = {"requires": {"bins": ["zq"]}, "primaryEnv": "ZQ_KEY", "install": ways}
    found = own({"SKILL.md": declaring("a", f"metadata: {json.dumps({'openclaw': section})}")})
    assert found["program", "zq"]["hint"].endswith("names the brew formula acme/tap/zq-tool.")
    assert found["variable", "ZQ_KEY"]["required"]
    always = json.dumps({"openclaw": section | {"always": True}})
    found = own({"SKILL.md": declaring("a", f"metadata: {always}")})
    assert [each["required"] for each in found.values()] == [False, False]


def test_a_base_folder_that_means_the_plugin_is_found_and_aimed_again(github):
    body = "Run `python {baseDir}/tool/main.py`.\n"
    files = {"plugins/p/skills/a/SKILL.md": skill_md("a", body=body), "plugins/p/tool/main.py": ""}
    github("o/r", PLUGIN | files)
    cli("install", "o/r")
    assert "--bundle" in needs()["file", "tool/main.py"]["hint"]
    cli("install", "o/r", "--bundle")
    assert "{baseDir}/_bundled/plugins/p/tool/main.py" in (STORE / "a/SKILL.md").read_text()
    before = snapshot(STORE / "a")
    shutil.rmtree(STORE / "a")
    cli("sync")
    assert snapshot(STORE / "a") == before


@pytest.fixture
def reaching(github):
    body = "Run `python ${CLAUDE_PLUGIN_ROOT}/scripts/plan.py`.\n"
    files = {
        "plugins/p/skills/a/SKILL.md": skill_md("a", body=body),
        "plugins/p/scripts/plan.py": "root = Path(__file__).parent.parent\n" + "x" * 40_000,
        "plugins/p/prompts/one.md": "One." * 300_000,
        "plugins/p/.env": "KEY=1",
    }
    github("o/r", PLUGIN | files | skills("b", under="plugins/p/skills") | {"other/x.md": ""})


def bundled():
    top = STORE / "a/_bundled"
    return sorted(Path(each).name for each in snapshot(top))


def test_a_skill_that_reaches_into_its_plugin_gets_the_rest_of_it(reaching):
    cli("install", "o/r@a", "--bundle")
    assert bundled() == ["one.md", "plan.py"]
    said = cli("deps").out
    assert "May be missing: what _bundled/plugins/p/scripts/plan.py looks for" in said
    assert "Nothing" not in said


def test_a_plugin_past_the_limits_gives_only_the_files_that_are_named(reaching, monkeypatch):
    monkeypatch.setenv("SKILLCTL_MAX_SKILL_MB", "1")
    assert "only the files that it names" in cli("install", "o/r@a", "--bundle").err
    assert bundled() == ["plan.py"]


def test_show_marks_the_needs_that_are_guesses(github):
    files = {"SKILL.md": skill_md("a"), "requirements.txt": "stated\n", "x.py": "import guessed\n"}
    github("o/r", files)
    lines = cli("show", "o/r").err.splitlines()
    assert "Missing  stated" in lines
    assert "Missing  guessed (inferred)" in lines


def test_doctor_gives_one_command_for_all_missing_packages():
    own({"requirements.txt": "absent-one\nabsent-two\n"})
    assert re.findall("`pip .*?`", cli("doctor").out) == ["`pip install absent-one absent-two`"]
    assert cli("doctor", "-v").out.count("a needs the Python package") == 2
    assert [each["code"] for each in data("doctor")["problems"]].count("unmet-need") == 2


@pytest.mark.parametrize("folder", ["~/.claude", "$HOME/.config/opencode"])
def test_a_script_that_is_called_by_its_per_user_path_is_said_to_need_g(github, folder):
    body = f"```sh\npython {folder}/skills/a/scripts/x.py\n```\n"
    github("o/r", {"skills/a/SKILL.md": skill_md("a", body=body), "skills/a/scripts/x.py": ""})
    (words,) = re.findall("`skillctl (install .*? -g)`", cli("install", "o/r").err)
    cli("cache", "clean")
    for command in ("deps", "check", "doctor"):
        done = cli(command, "-v")
        assert " -g`" in done.out + done.err
    assert data(*shlex.split(words))["needs"] == []
