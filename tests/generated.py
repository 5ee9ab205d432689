"""Files that are generated from the CLI. Run this to rewrite them; the tests compare them."""

import os
import re
from functools import cache
from unittest import mock

from support import ROOT, cli

from skillctl.cli.command_table import GROUPS

SCRIPTS = {
    "bash": "skillctl.bash",
    "zsh": "_skillctl",
    "fish": "skillctl.fish",
    "powershell": "skillctl.ps1",
}
GENERATED_LINE = "<!-- Below this line, `make generated` writes the CLI's own help. -->\n"
SHARED_OPTIONS = re.compile(r"\nOptions of every command:\n(?:  .*\n)+")


def commands_page():
    introduction = (
        (ROOT / "docs/commands.md").read_text(encoding="utf-8").partition(GENERATED_LINE)[0]
    )
    with mock.patch.dict(os.environ, COLUMNS="80"):
        parts = [
            introduction,
            GENERATED_LINE,
            f"\n```{SHARED_OPTIONS.search(cli('list', '-h').out)[0]}```\n",
        ]
        for title, names in GROUPS.items():
            parts.append(f"\n## {title}\n")
            parts += [
                f"\n### {name}\n\n```\n{SHARED_OPTIONS.sub('', cli(name, '-h').out)}```\n"
                for name in names
            ]
    return "".join(parts)


def codes_page():
    source = (ROOT / "skillctl/base/codes.py").read_text(encoding="utf-8")
    parts = [
        "# Error and warning codes\n\n<!-- `make generated` writes this page. -->\n\n"
        "Codes are stable; the wording of messages and hints is not. With `--json`, an error's\n"
        "code is in `error`, and the warnings are in `warnings`. In Python they are\n"
        "`SkillError.code` and a result's `warnings`. An error exits with status 1 unless its row\n"
        "says otherwise.\n"
    ]
    for kind, block in re.findall(r"(?ms)^(\w+)Code = Literal\[(.*?)^\]", source):
        parts.append(f"\n## {kind}s\n\n| Code | Meaning |\n|---|---|\n")
        parts += [
            f"| `{code}` | {text} |\n" for code, text in re.findall(r'"(.+)",  # (.+)', block)
        ]
    return "".join(parts)


@cache
def expected_files():
    scripts = {
        f"completions/{file}": cli("completions", shell).out for shell, file in SCRIPTS.items()
    }
    return scripts | {"docs/commands.md": commands_page(), "docs/codes.md": codes_page()}


if __name__ == "__main__":
    for path, content in expected_files().items():
        (ROOT / path).write_text(content, encoding="utf-8", newline="\n")
