import json
from pathlib import Path

import pytest
from support import STORE, data, skill_md, write


def reported():
    warnings = data("publish", "site").get("warnings", ())
    return [each["message"] for each in warnings if each["code"] == "not-conforming"]


def test_the_fixtures_that_other_clients_skip_are_named(stocked):
    said = " ".join(reported())
    unnamed = [each.name for each in sorted(STORE.glob("*/")) if each.name not in said]
    assert [name for name in unnamed if name[0] != "."] == ["tidy-csv", "word-count"]


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("总结", {}, "a-z"),
        ("2048", {}, "the name as text"),
        ("a", {f"{number}.txt": "" for number in range(1000)}, "1,000 files"),
    ],
)
def test_what_other_clients_refuse_is_reported(name, files, cause):
    write(STORE / name, files | {"SKILL.md": skill_md(name)})
    (warning,) = reported()
    assert cause in warning


def test_a_description_is_cut_in_utf_16_units_and_between_characters():
    write(STORE, {"a/SKILL.md": skill_md("a", "x" + "😀" * 600)})
    assert reported() == []
    index = json.loads(Path("site/.well-known/agent-skills/index.json").read_text())
    assert index["skills"][0]["description"] == "x" + "😀" * 511
