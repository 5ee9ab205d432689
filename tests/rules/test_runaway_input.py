"""Input on which a quadratic reader takes minutes or hours, and so outlasts `spawn`."""

import json

import pytest
from support import skill_md, spawn, write

HEADER = "---\nname: a\ndescription: D\n"
SPELLINGS = "".join(
    "".join(c.upper() if n >> at & 1 else c for at, c in enumerate("description")) + ": [a]\n"
    for n in range(1, 2048)
)
SKILLS = {
    "backticks": (
        {"SKILL.md": skill_md("a", body="a" + "`" * 3_000_001 + "[x](y.md)")},
        "missing-file",
    ),
    "an open link": ({"SKILL.md": skill_md("a", body="[x](" + "a" * 3_000_000)}, "body-size"),
    "open brackets": ({"SKILL.md": skill_md("a", body="[a](" * 20_000)}, "body-size"),
    "broken links": (
        {"SKILL.md": skill_md("a", body="".join(f"[x](docs/page-{n}.md)\n" for n in range(9000)))}
        | {f"docs/page-{n}.txt": "" for n in range(900)},
        "missing-file",
    ),
    "comment headers": ({"SKILL.md": "<!-- name: a -->\n" * 200_000 + "Text."}, None),
    "spellings of a key": (
        {"SKILL.md": f"{HEADER}{SPELLINGS}x:\n" + " - y\n" * 15_000 + "---\n"},
        None,
    ),
    "spaces in the name": (
        {"SKILL.md": f"---\ndescription: D\nname: a{' ' * 120_000}b\n---\n"},
        None,
    ),
    "escaped quotes": ({"skill.json": "{" + '\\"' * 150_000}, "unreadable"),
    "escaped apostrophes": ({"skill.json": "{" + "\\'" * 150_000}, "unreadable"),
    "curly quotes": ({"skill.json": "{" + "“ " * 500_000}, "unreadable"),
}


@pytest.mark.parametrize("case", SKILLS)
def test_validate_and_fix_come_to_an_end(case):
    files, rule = SKILLS[case]
    write("a", files)
    result = json.loads(spawn("validate", "./a", "--fix", "--json").stdout)
    assert result["fixed"] if rule is None else rule in {f["rule"] for f in result["findings"]}
