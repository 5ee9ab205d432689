"""Reading .gitignore files, where there may be no repository to ask."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from skillctl.base.filetree.nodes import Tree, join, parents

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

GITIGNORE = ".gitignore"


def gitignore_test(read: Callable[[str], bytes | None]) -> Callable[[str], bool]:
    """Make the test of whether a file is ignored. `read` gives a .gitignore by its path."""

    @cache
    def rules_in(folder: str) -> "GitIgnoreSpec | None":
        content = read(join(folder, GITIGNORE))
        return _parsed(content) if content else None

    @cache
    def is_ignored(path: str, ending: str = "") -> bool:
        above = list(parents(path))
        if above and is_ignored(above[0], "/"):
            return True
        # The nearest file that has a word on it decides.
        for folder in (*above, ""):
            if rules := rules_in(folder):
                verdict = rules.check_file(path[len(folder) :].lstrip("/") + ending).include
                if verdict is not None:
                    return verdict
        return False

    return is_ignored


def gitignore_test_of(tree: Tree) -> Callable[[str], bool]:
    return gitignore_test(lambda path: tree[path].read() if path in tree else None)


def _parsed(content: bytes) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    rules = GitIgnoreSpec([])
    for line in content.decode("utf-8-sig", "surrogateescape").splitlines():
        # git skips a malformed line too.
        with suppress(ValueError):
            rules += GitIgnoreSpec.from_lines([line])
    return rules
