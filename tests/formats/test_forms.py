import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FORMS, STORE, cli, data, refusal, write, write_form

from skillctl import SkillError, SkillsManager
from skillctl.base.filetree.nodes import MemoryNode
from skillctl.formats import yamltext
from skillctl.formats.header import read_header
from skillctl.formats.set_name import with_name
from skillctl.formats.source.syntax import parse

INSTALLABLE = [case for case in FORMS if "problem" not in case["expect"]]
SAVED_AS = [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("utf-8", "\r")]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["id"])


def assert_listed_as(expected, *options):
    (listed,) = data("list", *options)["skills"]
    assert {key: listed[key] for key in expected} == expected


@each(INSTALLABLE)
def test_a_form_reads_rightly(case):
    cli("install", write_form(case))
    assert_listed_as(case["expect"])


@each([case for case in FORMS if case not in INSTALLABLE])
def test_an_unusable_form_says_why_and_can_still_be_handled(case):
    assert case["expect"]["problem"] in refusal("install", write_form(case))["message"]
    write(STORE, {f"tidy/{name}": text for name, text in case["files"].items()})
    (problem,) = data("list")["problems"]
    assert case["expect"]["problem"] in problem["message"]
    assert cli("show", "tidy").out == case["files"]["SKILL.md"]
    for command in ("archive", "unarchive", "remove"):
        cli(command, "tidy")


@each(INSTALLABLE)
def test_a_form_reads_the_same_in_every_encoding_and_line_end(case):
    if case["encoding"] == "cp1252":
        case = case | {"expect": {"description": "Tidy café menus."}}
    for number, (encoding, newline) in enumerate(SAVED_AS):
        files = {
            n: t.replace("\r\n", "\n").replace("\n", newline) for n, t in case["files"].items()
        }
        cli("install", write_form(case | {"files": files, "encoding": encoding}), "--dir", number)
        assert_listed_as(case["expect"], "--dir", number)


@each(INSTALLABLE)
def test_naming_a_form_changes_only_its_name(case):
    folder = write_form(case)
    cli("install", folder, "--as", "first")
    cli("rename", "first", "second")
    cli("copy", "second", "third")
    declared = SkillsManager().load_skill_content("third").metadata.frontmatter.get("name")
    assert declared == (None if case["id"] in ("name-missing", "no-header") else "third")
    for name, text in case["files"].items():
        before, _, after = (
            (STORE / "third" / name).read_bytes().decode(case["encoding"]).partition("third")
        )
        assert text.startswith(before)
        assert text.endswith(after)
        assert "\n" not in text[len(before) : len(text) - len(after)]
        assert (STORE / "third" / name).read_bytes()[:3] == (folder / name).read_bytes()[:3]


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("name: a\ndescription: No opening.\n---\nBody\n", "No opening."),
        ("Some words first.\n\n---\nname: a\ndescription: After prose.\n---\n", "After prose."),
        ("# A\n\nAn example:\n\n```\n---\nname: x\ndescription: y\n---\n```\n", "An example:"),
        (
            "---\nname: a\ndescription: Unclosed.\n\n# A\n\nProse here.\n\n---\n\nMore\n",
            "Unclosed.",
        ),
        ("---\nname: a\ndescription: Open.\n\n# A\n\nname: other\n\n---\n", "Open."),
        ("---\nname: a\ndescription: Open.\n\nLike:\n\n```\n---\nname: x\n---\n```\n", "Open."),
        ("---\n\n# A\n\nJust a rule above.\n\n---\n", "Just a rule above."),
        ("---\nname: a\ndescription: Wrapped with\nno indent: at all.\n---\n", "Wrapped with"),
        (
            "---\nname: a\ndescription: Wrapped\nwithout an indent.\n---\n",
            "Wrapped without an indent.",
        ),
        ("---\nname: a\ndescription: [beta]\n---\n", "[beta]"),
        ("---\nname: a\ndescription: |\n  One\n  Two\nx: [a] [b]\n---\n", "One\nTwo"),
        ('---\nname: a\ndescription: "a" or "b"\n---\n', '"a" or "b"'),
        ("---\nname: a\ndescription: 'It's fine'\n---\n", "It's fine"),
        ('---\nname: a\ndescription: "In C:\\Users\\me"\n---\n', "In C:\\Users\\me"),
        ("---\nname: a\ndescription: !important thing\n---\n", "!important thing"),
        ("---\nname: a\ndescription: Old\ndescription: New\n---\n", "New"),
        ("---\nname:a\ndescription:No space\n---\n", "No space"),
        ("---\n  name: a\n  description: Use: indented\n---\n", "Use: indented"),
        ('---\n{"name": "a", "description": "As JSON"}\n---\n', "As JSON"),
        ("---\nname: a\nmetadata:\n  description: Below metadata\n---\n", "Below metadata"),
        ("A\n===\n\n[![badge](x)](y)\n\n> Quoted\n> summary.\n", "Quoted summary."),
    ],
)
def test_more_ways_to_write_a_header(text, description):
    cli("install", write("a", {"SKILL.md": text}))
    assert_listed_as({"name": "a", "description": description})
    cli("rename", "a", "b")
    cli("install", STORE / "b", "--dir", "again")
    assert_listed_as({"name": "b", "description": description}, "--dir", "again")


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "a", "description": "D", "version": 1.10}',
        '\ufeff{"Name": "a", "Description": "D", "Version": "1.10",}',
        "// mine\n{name: 'a', /* x */ description: 'D', version: 1.10, dir: 'C:\\skills'}",
        '{"author": {"name": "Team"}, "name": "a", "description": "D", "version": "1.10"}',
    ],
)
@pytest.mark.parametrize("file", ["metadata.json", "skill.json"])
def test_json_files_are_read_as_people_write_them(file, text):
    cli(
        "install",
        write("x", {file: text} | ({"SKILL.md": "# A\n"} if file != "skill.json" else {})),
    )
    assert_listed_as({"name": "a", "description": "D", "version": "1.10"})
    cli("rename", "a", "b")
    assert (STORE / "b" / file).read_text("utf-8") == text.replace('"a"', '"b"').replace(
        "'a'", '"b"'
    )


def test_invalid_yaml_warns_and_unknown_keys_stay_as_typed():
    text = "---\nname: a\ndescription: Use: this\nx-flag: no\n"
    text += "nested:\n  n: 010\n  list: [1.0, on]\n---\n"
    assert "not valid YAML" in cli("install", write("a", {"SKILL.md": text})).err
    fields = SkillsManager().get_skills_metadata()[0].frontmatter
    assert (fields["x-flag"], fields["nested"]) == ("no", {"n": "010", "list": ["1.0", "on"]})


@pytest.mark.parametrize(
    ("line", "name", "expected"),
    [
        ("name: 'a'  # mine", "b", "name: 'b'  # mine"),
        ("name: a # mine", "2048", 'name: "2048" # mine'),
        ("name: &n a", "b", "name: &n b"),
        ("name:", "no", 'name: "no"'),
        ("name: >-\n  a", "b", "name: b"),
        ("name: a", "数据", 'name: "\\u6570\\u636e"'),
    ],
)
def test_a_new_name_is_written_so_that_yaml_reads_it_back(line, name, expected):
    template = "---\n{}\ndescription: café\nmetadata:\n  name: kept\n---\nname: kept\n"
    write(STORE, {"a/SKILL.md": template.format(line).encode("cp1252")})
    cli("rename", "a", name)
    assert (STORE / name / "SKILL.md").read_text("cp1252") == template.format(expected)
    assert yaml.safe_load(expected) == {"name": name}


PIECES = [
    "---",
    "\n",
    "\r\n",
    "name",
    "description",
    ": ",
    ":",
    "：",
    " ",
    "\t",
    '"',
    "'",
    "#",
    "- ",
    "[",
    "]",
    "{",
    "}",
]
PIECES += [
    "&a",
    "*a",
    "|",
    ">",
    "!",
    "<!--",
    "-->",
    "skill",
    "```",
    "\\",
    ",",
    "x",
    "é",
    "\0",
    "\ufeff",
    "\x85",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join)
contents = st.one_of(
    st.binary(max_size=60),
    st.builds(str.encode, texts, st.sampled_from(["utf-8", "utf-16"])),
    texts.map(lambda text: f"---\nname: {text}\ndescription: x{text}\n---\n".encode()),
)


@settings(max_examples=600)
@given(
    st.dictionaries(
        st.sampled_from(["SKILL.md", "metadata.json", "skill.json"]), contents, min_size=1
    )
)
def test_the_header_parser_never_crashes(files):
    tree = {name: MemoryNode(content) for name, content in files.items()}
    try:
        header = read_header(tree)
    except SkillError as error:
        assert error.hint
    else:
        assert json.dumps(header.description, ensure_ascii=False).encode()
        assert with_name(tree, "new").keys() == tree.keys()


@pytest.mark.parametrize("value", ["a", "a b  ", "a#b, http://c", "'a: b'", '"a # b"', "1.10", "é"])
def test_the_shortcut_takes_plain_headers(value):
    text = f"name: a\n\ndescription: {value}\n"
    assert yamltext._parse_simple(text) == yaml.load(text, yaml.BaseLoader)


@settings(max_examples=600)
@given(texts)
def test_the_shortcut_for_plain_headers_agrees_with_yaml(value):
    text = f"key: a{value}\nother: '{value}'\n"
    for part in (text, text.partition("\nother")[0]):
        quick = yamltext._parse_simple(part)
        assert quick is None or quick == yaml.load(part, yaml.BaseLoader)


SOURCE_PIECES = [
    "github:",
    "gitlab:",
    "https://",
    "ssh://",
    "file://",
    "git@",
    "github.com",
    "/",
    "/-/",
    "tree",
]
SOURCE_PIECES += [
    "a",
    "..",
    "#",
    "@",
    ":",
    "[",
    "]",
    "%",
    "^1",
    ".git",
    ".zip",
    "?token=",
    "~",
    "-",
    "\\",
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(SOURCE_PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_the_source_parser_never_crashes(typed):
    try:
        spec = parse(typed, Path.cwd())
    except SkillError as error:
        assert error.hint
    else:
        assert ".." not in spec.path.split("/")
        assert not spec.address.startswith("-")
