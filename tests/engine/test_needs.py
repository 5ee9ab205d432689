"""What is read as a need, and what is not."""

import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STORE, cli, data, skill_md, skills, write

from skillctl.base.filetree.nodes import MemoryNode
from skillctl.engine.needs.detect import find_needs_among
from skillctl.formats.needs.model import NameSet


def needs_of(files, *, key=lambda need: (need["kind"], need["name"], need["required"])):
    write(STORE / "a", files)
    return {key(need) for need in data("deps", "a")["needs"]}


def with_header(lines):
    return {"SKILL.md": f"---\nname: a\ndescription: Does a thing.\n{lines}\n---\nSteps.\n"}


def brought_by(body):
    write("source", skills("base-kit", "tdd") | {"skills/a/SKILL.md": skill_md("a", body=body)})
    return [each["name"] for each in data("install", "source", "-s", "a")["installed"][1:]]


@pytest.mark.parametrize(
    "body",
    [
        "**REQUIRED SUB-SKILL:** Use kit:base-kit",
        "> **Prerequisite:** Read `../base-kit/SKILL.md` for auth. If missing, ask.",
        "**MANDATORY**: You MUST also load [the basics](../base-kit/SKILL.md) first.",
        "The base-kit skill is required.",
        "This skill depends on `base-kit`.",
        "**Required skills:** `base-kit`",
        "| **base-kit** (required) | Triage |",
        "```sh\npython ../base-kit/SKILL.py\n```\nYou must use the base-kit skill.",
        "**开始前必须先读取 [说明](../base-kit/SKILL.md)**\n**如果出错，不要重试**",
        "**前置条件：** 先阅读../base-kit/SKILL.md了解认证。",
    ],
)
def test_what_requires_a_sibling(body):
    assert brought_by(body) == ["base-kit"]


@pytest.mark.parametrize(
    "body",
    [
        "Run a `/base-kit` session.",
        "1. Use the `base-kit` skill to draft it.",
        "## Prerequisites\n\n- `base-kit`\n",
        "**REQUIRED:** Use kit:base-kit if the plan is long.",
        "**REQUIRED:** Use kit:base-kit or kit:tdd.",
        "For forms, you must use the `base-kit` skill.",
        "You must use the tracker that `base-kit` set up.",
        "Good: `You MUST understand kit:base-kit`",
        "**Prerequisite:** `tdd` on your PATH.",
        "```sh\npython ../base-kit/SKILL.md\n```",
        "## Related skills\n\n- Use kit:base-kit\n",
        "## See also\n\n- [base-kit](../base-kit/SKILL.md)\n",
        "For forms, use the `base-kit` skill.",
        "If the tests are slow, run `/base-kit`.",
        "No codebase? Run `/base-kit`.",
        "Do not invoke the base-kit skill.",
        "Use kit:base-kit instead.",
        "- Slow builds → invoke the base-kit skill",
        "## When NOT to use\n\n1. Use the `base-kit` skill.\n",
        "```\nREQUIRED: Use kit:base-kit\n```",
        "Run `npm install base-kit` first.",
        "You must use tdd.",
        "Run https://example.org/base-kit now.",
        "**REQUIRED:** Use kit:no-such-skill",
        "## 相关技能\n\n- 调用 base-kit 技能\n",
        "如果需要表格，请使用 base-kit 技能。",
    ],
)
def test_what_does_not(body):
    assert brought_by(body) == []


def test_each_object_of_a_verb_is_required():
    assert brought_by("You must load the `/base-kit` and `/tdd` skills.") == ["base-kit", "tdd"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("metadata:\n  openclaw:\n    requires:\n      skills: [b]", [("skill", "b")]),
        ("metadata:\n  requires: b o/r@c", [("skill", "b"), ("skill", "c")]),
        ("metadata:\n  requires:\n    bins: jq, rg", [("program", "jq"), ("program", "rg")]),
        ("""metadata: '{"clawdbot": {"requires": {"env": ["KEY"]}}}'""", [("variable", "KEY")]),
        ("metadata:\n  clawdis:\n    requires:\n      anyBins: [x, y]", [("program", "x or y")]),
        ("dependencies: [torch>=2, git]", [("python", "torch"), ("program", "git")]),
        ("depends: b", [("skill", "b")]),
        ("prerequisites:\n  commands: [jq]", [("program", "jq")]),
        ("prerequisites: A basic grasp of SQL", []),
        ("requires: none\nmetadata:\n  openclaw: 7\n  requires: [[1], {a: b}, -x]", []),
    ],
)
def test_declarations(header, expected):
    assert needs_of(with_header(header)) == {(*each, True) for each in expected}


def test_systems_and_optional_variables():
    here = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    header = (
        "metadata:\n  openclaw:\n    os: [%s]\n    envVars:\n      - {name: K, required: false}"
    )

    def key(need):
        return need["name"], need["required"], need["met"], need["evidence"]

    assert needs_of(with_header(header % "plan9"), key=key) == {
        ("plan9", True, False, "SKILL.md:6"),
        ("K", False, False, "SKILL.md:8"),
    }
    assert (here, True, True, "SKILL.md:6") in needs_of(with_header(header % here), key=key)


def test_python_packages(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    script = (
        '# /// script\n# dependencies = ["rich>=13"]\n# ///\n"""\nimport in_a_docstring\n"""\n'
        "import os, yaml as y\nfrom PIL import Image\nfrom . import x\nimport helper\n"
        "import unheard_of\ntry:\n    import ujson\nexcept ImportError:\n    pass\n"
    )
    files = {
        "SKILL.md": skill_md("a", body="```python\nimport pandas\nimport myapp\n```\n"),
        "scripts/run.py": script,
        "scripts/helper.py": "",
        "tests/test_run.py": "import pytest\n",
        "requirements.txt": "# Tools\n-r more.txt\nPyYAML==6.0 # pinned\ncolorama;os_name=='x'\n",
        "pyproject.toml": '[project]\ndependencies = ["httpx[http2]>=0.2"]\n',
    }
    assert needs_of(files, key=lambda n: (n["name"], n["required"], n["evidence"])) == {
        ("rich", True, "scripts/run.py:2"),
        ("pyyaml", True, "requirements.txt:3"),
        ("pillow", True, "scripts/run.py:8"),
        ("unheard_of", True, "scripts/run.py:11"),
        ("httpx", True, "pyproject.toml:2"),
        ("ujson", False, "scripts/run.py:13"),
        ("colorama", False, "requirements.txt:4"),
        ("pandas", False, "SKILL.md:7"),
    }
    found = {need["name"]: need for need in data("deps")["needs"]}
    # skillctl's own PyYAML is later than the pin.
    assert (found["rich"]["met"], found["pyyaml"]["met"]) == (True, False)
    # A package of that name on the index could be anybody's.
    assert "pip install" not in found["unheard_of"]["hint"]


@pytest.mark.parametrize(
    ("file", "text", "required"),
    [
        ("x.py", 'Q = \'"""\'\nimport yaml\n', True),
        ("write_spec.py", "import os; import yaml\n", True),
        ("x.py", "import os, \\\n    yaml\nX = '\\d'\n", True),
        ("x.py", "from yaml import (\n    load,\n)\nprint 'Python 2'\n", True),
        ("x.py", "try:\n    import yaml\nexcept ImportError:\n    raise SystemExit(1)\n", True),
        ("x.py", "def f():\n    import yaml\n", False),
        ("x.py", "import os\ndef f():\n    import yaml\n@f\ndef g(): pass\n", False),
        ("x.py", 'def f():\n    import yaml\n    return """\ndef g():\n"""\n', False),
        ("x.py", '# /// script \r# dependencies = ["pyyaml"]\r# /// \r', True),
        ("requirements.txt", "PyYAML (>=2.0)\n", True),
        ("requirements.txt", 'pyyaml>=4; python_version>="3.8"\n', True),
        ("requirements.txt", 'pyyaml>=4; python_version<"3"\n', False),
        ("requirements.txt", "pyyaml==6.0 \\\n    --hash=sha256:00\n", True),
    ],
)
def test_ordinary_forms_of_imports_and_requirements(file, text, required):
    assert needs_of({"SKILL.md": skill_md("a"), file: text}) == {("python", "pyyaml", required)}


def test_a_package_with_a_source_of_its_own_is_not_advised_from_the_index():
    project = '[project]\ndependencies = ["zq-own"]\n[tool.uv.sources]\nzq-own = {path = "../x"}\n'
    files = {"SKILL.md": skill_md("a"), "pyproject.toml": project}
    assert needs_of(files, key=lambda n: (n["name"], "pip" in n["hint"])) == {("zq-own", False)}


def test_files_outside_and_scripts_that_are_lacking():
    body = (
        "Read [the rules](../../rules.md).\n\n```sh\n"
        "python scripts/gone.py\npython scripts/here.py\n"
        "${CLAUDE_PLUGIN_ROOT}/bin/x.sh\ncd ../build && cat ../../etc/x.conf\n```\n"
    )
    assert needs_of({"SKILL.md": skill_md("a", body=body), "scripts/here.py": ""}) == {
        ("file", "../../rules.md", True),
        ("file", "scripts/gone.py", True),
        ("file", "${CLAUDE_PLUGIN_ROOT}/bin/x.sh", True),
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32-be"])
def test_the_encoding_and_the_line_ends_do_not_matter(encoding):
    body = "这个技能用来整理每周的会议记录和待办事项。\n\n**前置条件：** 先阅读 `../b/SKILL.md`。\n"
    text = skill_md("a", body=body).replace("\n", "\r\n")
    found = needs_of({"SKILL.md": text.encode(encoding)}, key=lambda n: tuple(n.values())[1:6])
    assert found == {("skill", "b", True, False, "SKILL.md:8")}


@pytest.mark.parametrize(
    ("file", "text", "required"),
    [
        ("run.sh", "cat ../../common/x.sh\n", True),
        ("run.py", "open('../../common/x.sh')\n", True),
        ("SKILL.md", "```sh\nbash ../../common/x.sh\n```\n", True),
        ("run.sh", "true  # as ../../common/x.sh does\n", False),
        ("run.js", "/**\n * See ../../common/x.sh\n */\n", False),
        ("run.py", 'def f():\n    """Like\n    ../../common/x.sh"""\n', False),
        ("run.test.js", "read('../../common/x.sh')\n", False),
        ("tests/run.sh", "cat ../../../common/x.sh\n", False),
        ("examples/run.sh", "cat ../../../common/x.sh\n", False),
        ("SKILL.md", "```js\nimport x from '../../common/x.sh'\n```\n", False),
        ("SKILL.md", "```yaml\nrun: bash ../../common/x.sh\n```\n", False),
        ("SKILL.md", "```sh\n# bash ../../common/x.sh\n```\n", False),
    ],
)
def test_a_path_in_a_test_a_comment_or_a_sample_is_not_required(file, text, required):
    text = skill_md("a", body=text) if file == "SKILL.md" else text
    write("source", skills("a") | {f"skills/a/{file}": text, "common/x.sh": ""})
    (need,) = data("install", "source")["needs"]
    assert (need["kind"], need["required"]) == ("file", required)


def test_a_variables_value_is_never_shown(monkeypatch):
    monkeypatch.setenv("A_KEY", "s3cret")
    assert needs_of(with_header("requires:\n  env: [A_KEY=s3cret]"), key=lambda n: n["met"]) == {
        True
    }
    assert "s3cret" not in cli("deps").out + cli("deps", "--json").out


PIECES = [
    "../",
    "b-c",
    "/SKILL.md",
    "](",
    ")",
    "`",
    "```",
    "\n",
    "# ",
    "- ",
    "Run ",
    "${X}",
    "先",
    "<",
    "\0",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_gives_evidence_inside_it(pieces):
    text = skill_md("a", body="".join(pieces))
    for need in find_needs_among({"SKILL.md": MemoryNode(text.encode())}, NameSet({"b-c"})):
        assert need.name
        assert 6 <= need.line <= text.count("\n") + 1


def test_lone_carriage_returns_end_lines_and_an_unreadable_skill_is_named():
    files = {"SKILL.md": skill_md("a"), "requirements.txt": "# Tools\rpypdf\r"}
    assert needs_of(files, key=lambda need: need["evidence"]) == {"requirements.txt:2"}
    write(STORE, {"a/SKILL.md": ""})
    assert "the needs of a are unknown" in cli("deps").err
