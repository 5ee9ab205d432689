"""What a check reports."""

from typing import NamedTuple


class Finding(NamedTuple):
    rule: str
    severity: str
    # From the skill's folder.
    file: str
    line: int
    message: str
    # What to do about it.
    hint: str
