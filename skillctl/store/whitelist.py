"""Which skills a command may see. `Store` applies it to every list of names that it gives out."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import fold, is_among, is_selector, split_exclusions
from skillctl.base.stamps import stamp_of
from skillctl.store.layout import CONFIG, LOCK

if TYPE_CHECKING:
    from skillctl.store.selectors import Test

# Hides every skill, which an empty variable cannot say.
_NONE = "/*/"


class Whitelist:
    def __init__(self, root: Path, typed: Iterable[str] | None) -> None:
        if isinstance(typed, str):
            typed = typed.split(",")
        given = {"*"} if typed is None else {each.strip() for each in typed} - {""}
        # Sorted, so that caches can be keyed on it.
        self.patterns = () if _NONE in given else tuple(sorted(given))
        included, excluded = split_exclusions(self.patterns)
        if "*" in included and not excluded:
            self.patterns = ("*",)
        self.hides_any = self.patterns != ("*",)
        self._root = root
        self._names = frozenset(map(fold, self.patterns))
        self._has_selectors = self.hides_any and any(map(is_selector, self.patterns))
        self._resolved: tuple[object, Test] | None = None
        self._told: set[str] = set()

    def revision(self) -> object:
        """Give a value that changes whenever the selectors may have come to mean other skills."""
        if not self._has_selectors:
            return None
        return stamp_of(self._root / LOCK), stamp_of(self._root / CONFIG)

    def _test(self) -> "Test":
        if not self._has_selectors:
            return lambda name, _: not self.hides_any or is_among(fold(name), self._names)
        from skillctl.store.selectors import Selectors

        revision, resolved = self.revision(), self._resolved
        if resolved is None or resolved[0] != revision:
            resolved = self._resolved = (revision, Selectors(self._root).test_of(self.patterns))
        return resolved[1]

    def allows(self, name: str, source: str | None = None) -> bool:
        """Whether a skill may be seen. `source` is for one that is about to be installed."""
        return self._test()(name, source)

    def keep(self, names: Iterable[str]) -> list[str]:
        if not self.hides_any:
            return list(names)
        test = self._test()
        return [name for name in names if test(name, None)]

    def require(self, name: str, source: str | None = None) -> None:
        if not self.allows(name, source):
            raise SkillError(
                "not-whitelisted",
                f"'{name}' is outside the whitelist",
                "Add it to --whitelist or SKILLS_WHITELIST.",
            )

    def warn_of_unmatched(self, names: Iterable[str]) -> None:
        """Warn, once, of what in the whitelist matches none of these skills."""
        if not self.hides_any:
            return
        from skillctl.store.selectors import Selectors

        untold = (each for each in self.patterns if each not in self._told)
        if unmatched := Selectors(self._root).unmatched(untold, names):
            self._told.update(unmatched)
            report.warn("no-match", f"no skill matches {report.some(unmatched)} in the whitelist")

    @property
    def scope(self) -> str:
        """The words for a message about skills that the whitelist may have narrowed."""
        return " within the whitelist" if self.hides_any else ""
