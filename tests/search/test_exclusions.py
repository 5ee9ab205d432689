"""What a skill says that it is not for."""

import json

import pytest
from support import cli, names, skill_md, write

from skillctl.search.words import without_exclusions


def source(folder, described):
    files = {f"{name}/SKILL.md": skill_md(name, json.dumps(d)) for name, d in described.items()}
    return write(folder, files).absolute()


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
