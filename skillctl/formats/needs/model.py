"""A need, and what its reader may know of the skill's source."""

import re
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

PLUGIN_JSON = ".claude-plugin/plugin.json"
LARGEST_MANIFEST = 1_000_000

NeedKind = Literal["skill", "file", "program", "variable", "python"]
Basis = Literal["declared", "plugin", "system", "link", "text", "import", "module", "home"]


class Need(NamedTuple):
    kind: NeedKind
    name: str
    # False for a "see also", an example, or an alternative.
    required: bool
    file: str
    line: int
    # How it is known. A "plugin" is a set of skills, and a "system" is an operating system.
    # A "module" is an import that may be no package, since the skill changes `sys.path`.
    # "home" is a file of the skill that is called by its path among an agent's per-user skills.
    basis: Basis = "declared"
    # The programs, systems or modules of which any one meets the need.
    choices: tuple[str, ...] = ()
    # Where a path leads, from the skill's folder. Empty if it leads nowhere once installed.
    path: str = ""
    # The file or folder in the skill's source that a path means, if the source has one.
    target: str | None = None
    # What to hand to an installer: a skill's source, or a package with its versions.
    spelling: str = ""
    # Where its author says that a program comes from, such as "the brew formula jq".
    provider: str = ""

    @property
    def is_declared(self) -> bool:
        """Whether the author declared it. Any other need was inferred, and may be wrong."""
        return self.basis in ("declared", "plugin", "system")

    @property
    def source(self) -> str:
        """The source of a skill, if that is plainly one. `a/b` may as well be a folder."""
        is_plain = self.file.endswith("apm.yml") or re.search(r"[:@#]|^[^/]*\.", self.spelling)
        return self.spelling if self.kind == "skill" and is_plain else ""


class Surroundings(Protocol):
    """A skill's folder in its source, and what lies around it."""

    @property
    def folder(self) -> str: ...

    @property
    def plugin(self) -> str | None:
        """The folder of the plugin that holds it."""

    def has(self, path: str) -> bool:
        """Whether the source has this file or folder."""

    def is_file(self, path: str) -> bool: ...


class NameSet(frozenset[str]):
    """Skills' names, which one text after another is searched for."""

    @cached_property
    def beyond_ascii(self) -> list[str]:
        """The names that cannot be found by splitting a text into words."""
        return [name for name in self if not name.isascii()]
