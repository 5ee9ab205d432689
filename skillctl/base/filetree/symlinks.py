"""Recognising, reading and making links. Windows' junctions count, though Python's calls differ."""

import os
import stat
from importlib import import_module

from skillctl.base import system

_Path = str | os.PathLike[str]
_JUNCTION_TAG = 0xA0000003


def is_link(path: _Path | os.stat_result) -> bool:
    """Whether a path, or the result of its `lstat`, is a symbolic link or a junction."""
    status = _status(path)
    return status is not None and (stat.S_ISLNK(status.st_mode) or is_junction(status))


def read_link(path: _Path) -> str:
    """Give a link's target as it was written."""
    return system.plain_path(os.readlink(path))


def is_junction(path: _Path | os.stat_result) -> bool:
    return getattr(_status(path), "st_reparse_tag", 0) == _JUNCTION_TAG


def _status(path: _Path | os.stat_result) -> os.stat_result | None:
    try:
        return os.lstat(path) if isinstance(path, str | os.PathLike) else path
    except (OSError, ValueError):
        return None


def make_link(target: str, location: str, *, whole_target: str | None = None) -> None:
    """Make a symbolic link or, where Windows keeps those for the privileged, a junction.

    A junction needs an absolute path: `target` if it is one, else `whole_target`. A failure may
    leave an empty folder or a dead junction, so `location` should be a draft.
    """
    # Only Windows asks, and there the links that skillctl makes lead to folders.
    is_file = system.IS_WINDOWS and os.path.isfile(os.path.join(os.path.dirname(location), target))
    try:
        os.symlink(target, location, target_is_directory=not is_file)
    except OSError as refusal:
        whole = target if os.path.isabs(target) else whole_target
        is_for_privilege = getattr(refusal, "winerror", None) == system.PRIVILEGE_NOT_HELD
        if not (is_for_privilege and whole and _made_junction(whole, location)):
            raise


def _made_junction(target: str, location: str) -> bool:
    try:
        # Python has no public call for this.
        import_module("_winapi").CreateJunction(target, location)
    except OSError:
        return False
    # One that leads to a network drive can be made, but not followed.
    return is_junction(location) and os.path.isdir(location)


def links_can_be_relative() -> bool:
    """Whether this user may make symbolic links, and so needs no junctions."""
    if not system.IS_WINDOWS:
        return True
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        try:
            os.symlink("target", os.path.join(folder, "link"))
        except OSError:
            return False
    return True
