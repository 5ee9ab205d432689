"""What skillctl refuses to read.

In five public collections, no SKILL.md is over 74 kB, and no skill over 15 MB or 1,101 files.
"""

import os
from typing import NamedTuple

from skillctl.base.errors import SkillError

YAML_DEPTH = 32
YAML_VALUES = 50_000
PATH_DEPTH = 64
LINK_HOPS = 40
SKILLS_WITHOUT_ASKING = 50


class Limit(NamedTuple):
    variable: str
    default: int
    unit: str
    scale: int = 1

    @property
    def value(self) -> int:
        typed = os.environ.get(self.variable, "").strip()
        if not typed:
            return self.default * self.scale
        if not (typed.isascii() and typed.isdigit() and len(typed) < 13 and int(typed)):
            raise SkillError(
                "invalid-setting",
                f"{self.variable} is '{typed}', not a positive whole number",
                f"Set it to a number of {self.unit}, or unset it.",
            )
        return int(typed) * self.scale

    def check(self, amount: int, what: str) -> None:
        if amount > self.value:
            raise SkillError(
                "limit",
                f"{what} is over the limit of {self.value // self.scale:,} {self.unit}",
                f"If you trust it, raise {self.variable}.",
            )


HEADER_FILE = Limit("SKILLCTL_MAX_HEADER_MB", 4, "MB", 10**6)
FRONTMATTER = Limit("SKILLCTL_MAX_FRONTMATTER_KB", 128, "kB", 10**3)
SKILL_SIZE = Limit("SKILLCTL_MAX_SKILL_MB", 250, "MB", 10**6)
SKILL_FILES = Limit("SKILLCTL_MAX_SKILL_FILES", 25_000, "files")
ARCHIVE_SIZE = Limit("SKILLCTL_MAX_ARCHIVE_MB", 1000, "MB", 10**6)
ARCHIVE_FILES = Limit("SKILLCTL_MAX_ARCHIVE_FILES", 200_000, "files")
DOWNLOAD = Limit("SKILLCTL_MAX_DOWNLOAD_MB", 250, "MB", 10**6)
INDEX = Limit("SKILLCTL_MAX_INDEX_MB", 20, "MB", 10**6)
LOCK = Limit("SKILLCTL_MAX_LOCK_MB", 50, "MB", 10**6)
SILENCE = Limit("SKILLCTL_TIMEOUT", 30, "seconds")


def settings() -> list[tuple[str, str]]:
    """List the limits that the user has changed. Whatever is cached depends on them."""
    return sorted(each for each in os.environ.items() if each[0].startswith("SKILLCTL_MAX_"))
