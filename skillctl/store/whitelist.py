"""Which skills a command may see. `Store` applies it to every list of names that it gives out."""

from collections.abc import Iterable

from skillctl.base.errors import SkillError
from skillctl.base.names import fold


class Whitelist:
    def __init__(self, typed: Iterable[str] | None) -> None:
        if isinstance(typed, str):
            typed = typed.split(",")
        names = {"*"} if typed is None else {fold(name.strip()) for name in typed} - {""}
        # Sorted, so that caches can be keyed on it.
        self.patterns = () if "/*/" in names else ("*",) if "*" in names else tuple(sorted(names))
        self.hides_any = self.patterns != ("*",)
        self._names = frozenset(self.patterns)

    def allows(self, name: str) -> bool:
        return not self.hides_any or fold(name) in self._names

    def keep(self, names: Iterable[str]) -> list[str]:
        return list(filter(self.allows, names) if self.hides_any else names)

    def require(self, name: str) -> None:
        if not self.allows(name):
            raise SkillError(
                "not-whitelisted",
                f"'{name}' is outside the whitelist",
                "Add it to --whitelist or SKILLS_WHITELIST.",
            )

    @property
    def scope(self) -> str:
        """The words for a message about skills that the whitelist may have narrowed."""
        return " within the whitelist" if self.hides_any else ""
