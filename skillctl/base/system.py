"""What is particular to Windows' paths and errors."""

import os
import sys

# Read it as `system.IS_WINDOWS`, so that tests on other systems can set it.
IS_WINDOWS = sys.platform == "win32"
# Unless a setting lifts the limit, a folder's path must be shorter. A file's may have 11 more.
LONG_PATH = 248
# The `winerror` of making a symbolic link without Developer Mode.
PRIVILEGE_NOT_HELD = 1314
_VERBATIM = "\\\\?\\"
_VERBATIM_SHARE = f"{_VERBATIM}UNC\\"


def long_path(location: str) -> str:
    """Spell a path so that Windows takes it at any length. A short one stays as it is."""
    if not IS_WINDOWS:
        return location
    full = os.path.abspath(plain_path(location))
    if len(full.encode("utf-16-le", "surrogatepass")) < 2 * LONG_PATH:
        return location
    return f"{_VERBATIM_SHARE}{full[2:]}" if full.startswith("\\\\") else f"{_VERBATIM}{full}"


def plain_path(location: str) -> str:
    """Take off the prefix that `long_path` adds, and that Windows puts before a link's target."""
    if not IS_WINDOWS or location.startswith(f"{_VERBATIM}Volume{{"):
        return location
    if location.startswith(_VERBATIM_SHARE):
        return f"\\\\{location.removeprefix(_VERBATIM_SHARE)}"
    return location.removeprefix(_VERBATIM)


def path_from(start: str | os.PathLike[str], path: str | os.PathLike[str]) -> str:
    """Give the relative path from `start`, or the whole one if it is on another drive."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return os.path.abspath(path)
