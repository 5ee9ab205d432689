import json
import os
import zipfile
from pathlib import Path

import pytest
import yaml
from imitations import renames_case
from skills_ref import validate as reference_errors
from support import (
    FORMS,
    ROOT,
    STORE,
    cli,
    data,
    names,
    posix_only,
    refusal,
    require,
    skill_md,
    skills,
    snapshot,
    write,
    write_form,
)

INSTALLABLE = [
    case for case in FORMS if "problem" not in case["expect"] and "skill.json" not in case["files"]
]
AUTHORS_DECISIONS = {"name-mismatch", "vendor-key", "unknown-key"}
ROLE = {"name": "a", "description": "D", "backend": "ollama", "model": "m", "role_prompt": "P"}


def findings(*arguments):
    result = cli("validate", *arguments, "--json", status=None)
    found = result.json["findings"]
    assert result.status == (3 if any(each["severity"] == "error" for each in found) else 0)
    assert all(each["hint"] for each in found)
    return found


def errors(*arguments):
    return {each["rule"] for each in findings(*arguments) if each["severity"] == "error"}


def header(*lines):
    return {"SKILL.md": "---\n" + "".join(f"{line}\n" for line in lines) + "---\nBody.\n"}


def body(text):
    return {"SKILL.md": skill_md("a", body=text), "docs/A b.md": ""}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            header(
                "name: a", "description: D", "argument-hint: x", "disable-model-invocation: true"
            ),
            None,
        ),
        (header("name: a", "description: D", "colour: red"), ("unknown-key", "warning", 4)),
        (header("name: b", "description: D"), ("name-mismatch", "error", 2)),
        (header("description: D", "name: A_b"), ("name-format", "error", 3)),
        (header("name: a"), ("description-missing", "error", 1)),
        (header("name: a", "description: " + "x" * 1025), ("description-length", "error", 3)),
        (
            header("name: a", "description: D", "compatibility:", "- x"),
            ("compatibility-type", "error", 4),
        ),
        (header("name: a", "description: Fix bug #12 fast"), ("description-cut", "warning", 3)),
        (header("name: a", 'description: "Fix bug #12" # why'), None),
        (header("name: a", "description: Use: this"), ("invalid-yaml", "error", 3)),
        ({"SKILL.md": "\ufeff" + skill_md("a")}, ("encoding", "error", 1)),
        ({"skill.md": skill_md("a")}, ("file-name", "error", 1)),
        ({"SKILL.md": "Prose.\n"}, ("no-frontmatter", "error", 1)),
        ({"README.md": ""}, ("unreadable", "error", 1)),
        (body("x\n" * 501), ("body-size", "warning", 1)),
        (body("\nSee [it](docs/a%20b.md).\n"), ("missing-file", "error", 7)),
        (body("[it]: scripts/gone.py\n"), ("missing-file", "error", 6)),
        (body("1. ```\n   [a](x.md)\n   ```\n[b](y.md)\n"), ("missing-file", "error", 9)),
        (body("- One\n\n    [b](y.md)\n"), ("missing-file", "error", 8)),
        (body("<!--\n[a](x.md)\n-->\n\n    [b](y.md)\n"), None),
        ({"SKILL.md": "---\nname: a\ndescription: D\n...\n"}, ("unclosed-frontmatter", "error", 1)),
        (body("[it](../other/x.md)\n"), ("outside-link", "warning", 6)),
        (
            body(
                "[a](./docs/A%20b.md#x) [b](docs/) [c](https://x.invalid/y.md) [d](#top) [e](url)"
            ),
            None,
        ),
        (body("`[a](x.md)` [b]({file}.md)\n````\n```\n[c](y.md)\n````\n"), None),
        ({"skill.json": json.dumps(ROLE)}, None),
        (
            {"skill.json": json.dumps(ROLE | {"backend": "olama"}, indent=1)},
            ("role-backend", "error", 4),
        ),
        ({"skill.json": json.dumps(ROLE | {"role_prompt": None})}, ("role-field", "error", 1)),
        (
            body("") | {"mcp.json": '{"mcpServers": {"x": {"command": "x", "args": "y"}}}'},
            ("mcp-config", "error", 1),
        ),
        (body("") | {"mcp.json": '{\n"command": }'}, ("mcp-config", "error", 2)),
    ],
)
def test_each_fault_is_found_with_its_place(files, expected):
    found = findings(write("a", files))
    assert [(each["rule"], each["severity"], each["line"]) for each in found] == (
        [expected] if expected else []
    )


@pytest.mark.parametrize("case", FORMS, ids=lambda case: case["id"])
def test_strict_gives_the_verdict_of_the_specs_validator(case):
    folder = write_form(case)
    try:
        refused = bool(reference_errors(folder))
    except UnicodeError:
        refused = True
    assert bool(errors(folder, "--strict")) == refused


@pytest.mark.parametrize(
    "case", [each for each in INSTALLABLE if each["id"] != "cp1252"], ids=lambda case: case["id"]
)
@pytest.mark.parametrize("where", ["store", "path"])
def test_a_fixed_form_means_the_same_and_passes_or_needs_its_author(case, where):
    if where == "path" and "skill.md" in case["files"]:
        require(renames_case)
    folder = write_form(case)
    if where == "store":
        folder = STORE / names("install", folder, key="installed")[0]
    before = snapshot(folder)
    cli("validate", folder, "--fix", "--dry-run", status=None)
    assert snapshot(folder) == before
    fixed = data("validate", folder, "--fix", status=None)["fixed"]
    assert errors(folder, "--strict") <= AUTHORS_DECISIONS - (
        {"name-mismatch"} if where == "store" else set()
    )
    assert data("validate", folder, "--fix", status=None)["fixed"] == []
    (offered,) = data("install", folder, "--list")["skills"]
    assert {key: offered[key] for key in case["expect"]} == case["expect"]
    frontmatter = yaml.safe_load(
        (folder / "SKILL.md").read_text("utf-8")[3:].split("\n---")[0].replace("2026-02-30", "")
    )
    assert frontmatter["description"].strip() == case["expect"]["description"]
    if fixed and where == "store":
        cli("undo")
        assert snapshot(folder) == before


def test_a_fix_touches_only_the_lines_that_it_must():
    template = (
        "---\r\n# mine\r\nname: 'a'\r\ndescription: {}\r\nmetadata: {{x: 1}}\r\n---\r\nBody.\r\n"
    )
    write("a", {"SKILL.md": template.format("Use: this")})
    assert '+description: "Use: this"' in cli("validate", "a", "--fix", "--dry-run").out
    cli("validate", "a", "--fix")
    assert Path("a/SKILL.md").read_bytes().decode() == template.format('"Use: this"')
    assert errors("a", "--strict") == {"yaml-style"}
    assert errors("a", "--strict", "--fix") == set(reference_errors(Path("a"))) == set()


@posix_only
def test_install_says_when_a_fix_is_needed_and_an_editable_target_is_left():
    assert "validate --fix" in cli("install", write("a", {"SKILL.md": "Prose.\n"})).err
    cli("install", "-e", write("b", {"SKILL.md": "Prose.\n"}))
    assert "not skillctl's to edit" in cli("validate", "--fix", status=3).err
    assert (errors("a"), Path("b/SKILL.md").read_text()) == (set(), "Prose.\n")


@pytest.mark.parametrize(("encoding", "is_certain"), [("utf-16", True), ("cp1252", False)])
def test_fix_converts_only_an_encoding_that_is_not_in_doubt(encoding, is_certain):
    text = skill_md("a", "“Größe” – café")
    write("a", {"SKILL.md": text.encode(encoding)})
    said = cli("validate", "./a", "--fix", status=0 if is_certain else 3).out
    assert Path("a/SKILL.md").read_bytes() == text.encode("utf-8" if is_certain else encoding)
    assert ("Only its author" in said) != is_certain


def test_a_mistyped_path_is_not_taken_for_a_repository():
    write(".", skills("a"))
    assert "no file or folder" in refusal("validate", "skills/b")["message"]


def test_a_repository_a_file_and_the_formats():
    write(".", skills("good") | {"skills/bad/SKILL.md": skill_md("bad", body="[x](a,b%.md)")})
    assert data("validate", ".", status=3)["checked"] == 2
    assert errors("skills/good/SKILL.md") == set()
    annotation = cli("validate", "skills", "--format", "github", status=3).out
    assert annotation.startswith(
        "::error file=skills/bad/SKILL.md,line=6,title=missing-file::the linked a,b%25.md"
    )
    sarif = cli("validate", "skills", "--format", "sarif", status=3).json
    (result,) = sarif["runs"][0]["results"]
    assert (
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        == "skills/bad/SKILL.md"
    )
    assert (sarif["version"], result["level"]) == ("2.1.0", "error")
    assert refusal("validate", "nosuch")["code"] == "not-found"


def test_the_pre_commit_hooks_run():
    write(STORE, skills("a", under="."))
    for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()):
        files = [".skills/a/SKILL.md"] if hook.get("pass_filenames", True) else []
        assert "Checked 1 skill" in cli(*hook["entry"].split()[1:], *files).out


@pytest.mark.parametrize("flags", [[], ["--tools"], ["--role"], ["--role", "--tools"]])
@pytest.mark.parametrize("name", ["deploy-it", "2048", "数据"])
def test_a_new_skill_validates(name, flags):
    description = 'Use when: "quoted" --- #1\nor more'
    cli("new", name, "--description", description, *flags)
    assert [each["rule"] for each in findings()] == ["role-field"] * ("--role" in flags)
    assert "--role" in flags or reference_errors(STORE / name) == []
    assert data("list")["skills"][0]["description"] == description
    cli("trust", name)
    assert len(data("tools")["tools"]) == ("--tools" in flags)
    assert refusal("new", name)["code"] == "name-taken"


def test_export_for_claude_says_what_would_be_refused(stocked):
    cli("export", "tidy-csv", "--for", "claude")
    os.remove("tidy-csv.zip")
    write(
        STORE / "a", header("name: a", "description: Make <b>", "version: 1") | {"x/SKILL.md": ""}
    )
    message = refusal("export", "a", "--for", "claude")["message"]
    assert all(cause in message for cause in ("x/SKILL.md", "angle brackets"))
    assert "one skill" in refusal("export", "--all", "--for", "claude")["message"]
    assert not list(Path().glob("*.zip"))


def test_export_for_kode_is_flat(stocked):
    cli("export", "commit-message", "--for", "kode")
    with zipfile.ZipFile("commit-message.zip") as archive:
        assert archive.namelist() == ["SKILL.md", "metadata.json"]


@posix_only
def test_names_that_windows_cannot_hold_are_warnings():
    bad = ["aux.md", "in/COM1", "nul .tar.gz", "why?.md", "10:30.md", "dot.", "space ", "a\\b"]
    good = ["auxiliary.md", "com10", "my.aux", ".hidden", "a b.md", "con./x", "con./y?"]
    found = findings(write("a", body("") | dict.fromkeys(bad + good, "")))
    assert {(each["rule"], each["severity"]) for each in found} == {("windows-name", "warning")}
    assert [each["file"] for each in found] == sorted([*bad, "con."])


@pytest.mark.parametrize(
    ("body", "missing"),
    [
        ("Call handlers\\[i\\](event.data).", None),
        ("A ``[a](docs/a.md) ` `` span.", None),
        ("A `span that\nwraps [a](docs/a.md)`.", None),
        ("[^1]: docs/a.md", None),
        ("One,\ntwo [a](docs/a(1).md).", ("docs/a(1).md", 7)),
        ('See [a][1].\n\n[1]: docs/a.md "A title"', ("docs/a.md", 8)),
        ("> - ![a](<img/a b.png> 'A title')", ("img/a b.png", 6)),
        ("<example>\n[a](docs/a%20b.md#top)\n</example>", ("docs/a b.md", 7)),
    ],
)
def test_links_are_read_as_commonmark(body, missing):
    write("a", {"SKILL.md": skill_md("a", body=body)})
    findings = data("validate", "./a", status=3 if missing else 0)["findings"]
    expected = [(f"the linked {missing[0]} is missing", missing[1])] if missing else []
    assert [(each["message"], each["line"]) for each in findings] == expected


@pytest.mark.parametrize(
    "body", ["Run `python scripts/peek.py`.", "```sh\nbash ${CLAUDE_SKILL_DIR}/bin/peek.sh\n```"]
)
def test_every_command_sees_a_missing_script(body):
    write(STORE, {"a/SKILL.md": skill_md("a", body=body)})
    (finding,) = data("validate", "a", "--strict")["findings"]
    assert (finding["rule"], finding["severity"]) == ("missing-script", "warning")
    for command in (["deps"], ["check"], ["export", "a"], ["publish", "site"]):
        done = cli(*command, status=None)
        assert "/peek." in done.out + done.err


@pytest.mark.parametrize(
    "body",
    [
        "Run `python scripts/here.py`.",
        "If the project has one, run `scripts/test.sh`.",
        "```yaml\nrun: python scripts/deploy.py\n```",
        "```sh\n# python scripts/old.py\n```",
    ],
)
def test_a_script_in_a_sample_or_a_condition_is_not_missing(body):
    write("a", {"SKILL.md": skill_md("a", body=body), "scripts/here.py": ""})
    assert data("validate", "./a")["findings"] == []


def test_claude_codes_keys_are_known():
    keys = "Does.\ndisplay-name: A\ndefault-enabled: false\nfallback: true"
    write("a", {"SKILL.md": skill_md("a", keys)})
    assert data("validate", "./a")["findings"] == []


def test_a_new_roles_placeholders_are_named():
    cli("new", "a", "--role")
    assert [each["message"] for each in data("validate", "a")["findings"]] == [
        "the description is still the placeholder",
        "the role_prompt is still the placeholder",
    ]
