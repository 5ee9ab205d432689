"""The cursors of lists that come in pages.

A cursor holds the page's last name, so a change between pages neither skips nor repeats a skill.
"""

import re

import mcp.types as types

from skillctl.base.errors import SkillError

_CURSOR = re.compile(r"after-((?:[0-9a-f]{2})+)")


def cursor_after(name: str) -> str:
    return f"after-{name.encode(errors='surrogateescape').hex()}"


def name_in(params: types.PaginatedRequestParams | None) -> str:
    """Give the name that a request's page comes after; "" for the first page."""
    if params is not None and (match := _CURSOR.fullmatch(params.cursor or "")):
        return bytes.fromhex(match[1]).decode(errors="surrogateescape")
    refuse_cursor(params)
    return ""


def refuse_cursor(params: types.PaginatedRequestParams | None) -> None:
    """Refuse a cursor that this server did not give. Some clients begin with an empty one."""
    if params is not None and params.cursor:
        raise SkillError("invalid-arguments", "the cursor is not valid; list again without one")
