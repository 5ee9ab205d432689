"""Skills that compete for the same requests, and what a skill says that it is not for."""

import json

import pytest
from support import cli, codes, data, names, skill_md, write

from skillctl.search.words import without_exclusions

TDD = {"tdd": "Test-driven development. Use to build a feature or fix a bug with the test first."}
RIVAL = {"test-driven-development": "Use for any feature or bug, before the code is written."}


def source(folder, described):
    files = {f"{name}/SKILL.md": skill_md(name, json.dumps(d)) for name, d in described.items()}
    return write(folder, files).absolute()


def overlaps(verb="doctor"):
    return [each for each in data(verb, status=None)["problems"] if each["code"] == "overlap"]


def test_install_and_doctor_name_a_rival_from_another_source_and_check_does_not():
    assert "overlap" not in codes(data("install", source("one", TDD)))
    other = source("two", RIVAL | {"slides": "Make a deck of slides."})
    for flags in (["--dry-run"], []):
        lines = [
            line for line in cli("install", other, *flags).err.splitlines() if "compete" in line
        ]
        assert len(lines) == 1
        assert "test-driven-development may compete with tdd" in lines[0]
    (problem,) = overlaps()
    assert problem["severity"] == "warning"
    assert problem["message"].startswith("tdd and test-driven-development ")
    assert overlaps("check") == []
    cli("disable", "tdd")
    assert overlaps() == []


def test_install_is_silent_about_a_pair_from_one_source():
    cli("install", source("other", {"slides": "Make a deck of slides."}))
    assert "overlap" not in codes(data("install", source("one", TDD | RIVAL)))
    assert len(overlaps()) == 1


def test_a_reworded_description_competes_under_any_name():
    text = "Extract text and tables from PDF files, fill forms and merge documents."
    source(".skills", {"acrobat": text, "paper": text.replace("Extract", "Pull")})
    assert len(overlaps()) == 1


def test_a_manual_skill_competes_with_none():
    source(".skills", TDD | RIVAL)
    manual = skill_md("tdd", f"{TDD['tdd']}\ndisable-model-invocation: true")
    write(".skills", {"tdd/SKILL.md": manual})
    assert overlaps() == []


@pytest.mark.parametrize(
    "described",
    [
        RIVAL
        | {"tdd": "Draw timing diagrams. Not for test-driven development, a feature or a bug."},
        {f"{x}-testing": f"Write {x} unit tests with fixtures and mocks." for x in ("go", "ruby")},
        {f"{x}-spec": "Keep a specification file for the solution." for x in ("create", "update")},
    ],
)
def test_siblings_and_exclusions_do_not_compete(described):
    source(".skills", described)
    assert overlaps() == []


@pytest.mark.parametrize(
    "description",
    [
        "Edit Word files. Do NOT use for PDFs (e.g. scans), or slides. Keeps styles.",
        "Edit Word files; not for PDFs. Keeps styles.",
        "Edit Word files (not for PDFs) and keep styles.",
        "Edit Word files.\nDON\u2019T TRIGGER when: the file is a PDF. Keeps styles.",
        "Edit Word files. For PDFs, use acrobat instead. Keeps styles.",
        "Edit Word files. Not for PDFs, but for styles.",
        "Edit Word files. Skip when it is a report.pdf or other PDFs. Keeps styles.",
    ],
)
def test_only_the_exclusion_is_dropped(description):
    kept = without_exclusions(description)
    assert "Word" in kept
    assert "styles" in kept
    assert "PDF" not in kept


@pytest.mark.parametrize(
    "description",
    ["Trigger even if the user does not say PDF.", "Use when a PDF does not open. Skip links."],
)
def test_other_denials_stay(description):
    assert without_exclusions(description) == description


def test_an_exclusion_does_not_rank_a_skill():
    described = {"docx": "Edit Word files. Not for spreadsheets.", "xlsx": "Edit spreadsheets."}
    catalog = source("catalog", described)
    assert names("find", "spreadsheets", "--in", catalog, key="results") == ["xlsx"]
    cli("install", catalog)
    assert names("search", "spreadsheets", key="results") == ["xlsx"]
