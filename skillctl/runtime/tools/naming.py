"""Names for tools that every model's API accepts."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable

_LONGEST = 64
_UNACCEPTED = re.compile(r"[^A-Za-z0-9_-]")


def plain_name(name: str) -> str:
    return _UNACCEPTED.sub("_", name)


def accepted_names(names: Iterable[str], longest: int | None = _LONGEST) -> dict[str, str]:
    """Map each name to a distinct one of ASCII letters, digits, `_` and `-`.

    A name that is fine stays. Where replacing the other characters is not enough, a checksum is
    added, so the result does not depend on the order of the tools.
    """
    plain = {name: plain_name(name) for name in names}
    uses = Counter(plain.values())

    def accepted(name: str, simple: str) -> str:
        is_clear = simple == name or (uses[simple] == 1 and simple.strip("_"))
        if is_clear and 0 < len(simple) <= (longest or len(simple)):
            return simple
        checksum = zlib.crc32(name.encode(errors="backslashreplace"))
        return f"{(simple.strip('_') or 'tool')[: _LONGEST - 9]}_{checksum:08x}"

    return {name: accepted(name, simple) for name, simple in plain.items()}


def own_name(called: str, accepted: dict[str, str]) -> str:
    """Map the name that a model called back to the tool's own, given the `accepted_names`."""
    return next((name for name, shown in accepted.items() if shown == called), called)
