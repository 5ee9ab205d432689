"""What an author does with a skill: give it cases, share it, and send an edit back."""

import json
import re
import zipfile
from pathlib import Path

import pytest
import yaml
from support import ROOT, STORE, cli, data, git, needs_links, refusal, skill_md, skills, write


def codes(*arguments):
    return [each["code"] for each in data(*arguments).get("warnings", [])]


def test_cases_that_name_the_expected_skill_are_examples():
    cases = [
        {"question": "The kettle is cold", "expected_skill": "a"},
        {"question": "The toaster smokes", "expected_skill": None},
        {"question": "The fridge hums", "expected_skill": "b"},
    ]
    write(STORE, {"a/SKILL.md": skill_md("a"), "a/evals/evals.json": json.dumps(cases)})
    found = {word: cli("search", word).out for word in ("kettle", "toaster", "fridge")}
    assert [word for word, out in found.items() if re.search(r"\ba\b", out)] == ["kettle"]


def test_an_untouched_description_is_a_warning():
    cli("new", "a")
    (finding,) = data("validate")["findings"]
    assert (finding["rule"], finding["severity"]) == ("description-placeholder", "warning")


def test_a_zip_without_a_required_skill_says_so():
    needy = skill_md("a", body="**REQUIRED SUB-SKILL:** Use the `b` skill.\n")
    write(STORE, {"a/SKILL.md": needy, "b/SKILL.md": skill_md("b")})
    said = re.search("lacks b, .* Run `skillctl (.*)`", cli("export", "a", "-o", "mine.zip").err)
    assert codes(*said[1].split()) == codes("export", "a", "b") == []
    with zipfile.ZipFile("mine.zip") as archive:
        assert "b/SKILL.md" in archive.namelist()


@needs_links
def test_a_skill_that_is_the_project_is_packed_without_copies_and_sites():
    write(".", {"SKILL.md": skill_md("a"), ".claude/settings.json": "{}"})
    cli("install", "-e", ".")
    cli("link", "claude-code", "--copy")
    first = data("publish", "site")["published"]
    assert data("publish", "site")["published"] == first
    with zipfile.ZipFile(data("export", "a")["path"]) as archive:
        files = [name for name in archive.namelist() if not name.endswith("/")]
    assert files == ["a/.claude/settings.json", "a/SKILL.md"]


@pytest.mark.parametrize("file", ["id_rsa", ".npmrc", "keys/credentials.json"])
def test_credentials_in_a_zip_are_left_out(file):
    write(STORE / "a", {"SKILL.md": skill_md("a"), file: "x", "id_rsa.pub": "x"})
    assert data("export", "a")["left_out"] == [f"a/{file}"]


@pytest.mark.parametrize(
    ("terms", "warned"),
    [
        ("© Acme. All rights\nreserved.", ["restricted-licence"]),
        ("© Acme. All rights reserved.\n\nRedistribution and use in source ...", []),
    ],
)
def test_publish_reads_the_licence_file(terms, warned):
    header = skill_md("a", "Does it.\nlicense: Complete terms in LICENSE.txt")
    write(STORE / "a", {"SKILL.md": header, "LICENSE.txt": terms})
    assert codes("publish", "site", "a") == warned
    assert cli("publish", "site", status=None).status == len(warned)


def test_the_hook_leaves_test_data_alone():
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (exclude,) = (each["exclude"] for each in hooks if each["id"] == "skillctl-validate")
    kept = ["a", "skills/test", "skills/tests/a", "contest/a"]
    folders = [*kept, "tests/fixtures/a", "lib/__tests__/a", "skills/x/testdata/a"]
    assert [each for each in folders if not re.search(exclude, f"{each}/SKILL.md")] == kept


BODY = "Read [the rules](../../shared/rules.md).\n\nOne.\n\nTwo.\n"
SOURCE = {
    "skills/a/SKILL.md": skill_md("a", "Does it.", body=BODY),
    "skills/a/old.txt": "Old.\n",
    "skills/a/logo.bin": b"\0\1",
    "shared/rules.md": "Rules.\n",
}


def edit(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize("has_crlf", [False, True])
@pytest.mark.parametrize("flags", [[], ["--as", "b"], ["--bundle"], ["--bundle", "--as", "b"]])
def test_a_patch_applies_in_the_source(github, flags, has_crlf):
    github("acme/kit", SOURCE)
    cli("install", "acme/kit", *flags)
    name = "b" if "b" in flags else "a"
    assert cli("diff", name, "--patch").out == ""
    added = {"logo.bin": b"\0\2\xff", "new file.txt": b"caf\xe9\n"}
    folder = write(STORE / name, added)
    (folder / "old.txt").unlink()
    edit(folder / "SKILL.md", b"Does it.", b"Does more.")
    edit(folder / "SKILL.md", b"Two.", b"Three.")
    edit(folder / "SKILL.md", b"\n", b"\r\n" if has_crlf else b"\n")
    expected = {
        "skills/a/SKILL.md": skill_md(
            "a", "Does more.", body=BODY.replace("Two", "Three")
        ).encode(),
        "shared/rules.md": b"Rules.\n",
    } | {f"skills/a/{path}": content for path, content in added.items()}
    if "--bundle" in flags:
        edit(folder / "_bundled/shared/rules.md", b"Rules", b"Laws")
        expected["shared/rules.md"] = b"Laws.\n"
    patch = cli("diff", name, "--patch").raw
    assert data("diff", name, "--patch")["patch"].encode(errors="surrogateescape") == patch
    git(".", "clone", "-q", "https://github.com/acme/kit", "clone")
    git("clone", "apply", write(".", {"edit.patch": patch}).resolve() / "edit.patch")
    files = (each for each in Path("clone").glob("[!.]*/**/*") if each.is_file())
    assert {each.relative_to("clone").as_posix(): each.read_bytes() for each in files} == expected


LINKED = {
    "skills/a/rules.md": Path("../../shared/rules.md"),
    "skills/a/docs": Path("../../shared"),
    "shared/more.md": "More.\n",
}


@pytest.mark.parametrize(
    ("edits", "changed"),
    [
        ({"rules.md": None}, "D skills/a/rules.md"),
        ({"docs/rules.md": None, "docs/more.md": None}, "D skills/a/docs"),
        ({"rules.md": "Laws.\n"}, "M shared/rules.md"),
        ({"docs/new/a.md": "New.\n"}, "?? shared/new/"),
    ],
)
def test_a_patch_deletes_a_link_and_edits_its_target(github, edits, changed):
    repo = github("acme/kit", SOURCE | LINKED)
    cli("install", "acme/kit")
    write(STORE / "a", edits)
    write(".", {"edit.patch": cli("diff", "a", "--patch").raw})
    git(repo.path, "apply", Path("edit.patch").resolve())
    assert git(repo.path, "status", "--short") == changed


def test_deleting_part_of_a_linked_folder_is_refused(github):
    github("acme/kit", SOURCE | LINKED)
    cli("install", "acme/kit")
    write(STORE / "a", {"docs/more.md": None})
    assert "a linked folder" in refusal("diff", "a", "--patch")["message"]


def test_an_edit_of_a_line_that_the_bundle_rewrote_is_refused(github):
    github("acme/kit", SOURCE)
    cli("install", "acme/kit", "--bundle")
    edit(STORE / "a/SKILL.md", b"Read", b"Study")
    assert "a/SKILL.md touches a line" in refusal("diff", "a", "--patch")["message"]


@pytest.mark.parametrize("arguments", [[], ["a", "b"], ["a", "--upstream"]])
def test_a_patch_is_of_one_skills_edits(arguments):
    cli("install", write("kit", skills("a", "b")))
    assert refusal("diff", "--patch", *arguments, status=2)["code"] == "usage"
