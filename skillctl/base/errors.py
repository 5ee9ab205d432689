"""The one error type, and the translation of the system's errors into it."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from skillctl.base import system, userdirs
from skillctl.base.hints import command, plain_command, shell_command

if TYPE_CHECKING:
    from skillctl.base.codes import ErrorCode


class SkillError(Exception):
    """A failure with a stable `code`, a `message` that names the cause, and a `hint`."""

    def __init__(self, code: "ErrorCode", message: str, hint: str = "") -> None:
        super().__init__(code, message, hint)
        self.code: ErrorCode = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} ({self.hint})" if self.hint else self.message


# Why a version of a skill may not be had from its source, or from the cache.
UNAVAILABLE: tuple["ErrorCode", ...] = (
    "authentication",
    "digest-mismatch",
    "git-failed",
    "git-missing",
    "invalid-archive",
    "invalid-index",
    "invalid-source",
    "network",
    "not-found",
    "offline",
    "ref-not-found",
    "source-not-found",
    "timeout",
)


# Why a store's lock or settings may not be read. A command that needs them says so itself.
UNREADABLE: tuple["ErrorCode", ...] = (
    "invalid-config",
    "invalid-lock",
    "limit",
    "lock-conflict",
    "newer-format",
    "not-a-file",
    "wrong-version",
)


def from_os_error(error: OSError) -> SkillError:
    where = f": {system.plain_path(error.filename)}" if isinstance(error.filename, str) else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        ways = f"{plain_command('cache clean')} and {command('history --prune')}"
        hint = f"Free some, as {ways} do, and retry."
        return SkillError("disk-full", f"no space left on the disk{where}", hint)
    if is_in_use(error):
        hint = "Close that program, or leave that folder in it, and retry."
        return SkillError("in-use", f"another program has it open, or it is read-only{where}", hint)
    if getattr(error, "winerror", None) == system.PRIVILEGE_NOT_HELD:
        return SkillError(
            "permission-denied",
            f"Windows does not let you make a link, and a junction cannot stand in for it{where}",
            "Turn on Developer Mode in Settings. Without --editable, `install` makes a copy.",
        )
    if _is_too_long_for_windows(error):
        hint = "Move the project to a shorter path, or turn on Windows' LongPathsEnabled setting."
        return SkillError("io-error", f"the path may be too long for Windows{where}", hint)
    if error.errno == errno.EROFS:
        return SkillError(
            "permission-denied",
            f"the file system is read-only{where}",
            _hint_to_move(error.filename) or "Mount it for writing, or use another folder.",
        )
    if error.errno in (errno.EACCES, errno.EPERM):
        hints = filter(None, [_whose(error.filename), _hint_to_move(error.filename)])
        hint = " ".join(hints) or "Check that it is not read-only or another user's."
        return SkillError("permission-denied", f"permission denied{where}", hint)
    cause = error.strerror or str(error)
    return SkillError("io-error", f"{cause[:1].lower()}{cause[1:]}{where}", "Check it and retry.")


def _hint_to_move(path: object) -> str | None:
    """Name the variable that moves a per-user folder, for a path in it or on the way to it."""
    if not isinstance(path, str | os.PathLike):
        return None
    place = Path(path).absolute()
    folders = {
        "SKILLCTL_CACHE_DIR": userdirs.cache_dir(),
        "SKILLCTL_STATE_DIR": userdirs.state_dir(),
    }
    variables = [
        variable
        for variable, folder in folders.items()
        if place.is_relative_to(folder) or folder.is_relative_to(place)
    ]
    return (
        f"Set {' and '.join(variables)} to a folder that you can write to." if variables else None
    )


def _is_too_long_for_windows(error: OSError) -> bool:
    """Whether a path is past Windows' limit, which Windows reports as not found."""
    is_long = len(str(error.filename)) >= system.LONG_PATH
    return system.IS_WINDOWS and error.errno == errno.ENOENT and is_long


def is_in_use(error: OSError) -> bool:
    """Whether Windows refused because another program has the file, or one in the folder, open."""
    code = getattr(error, "winerror", None)
    return code in (32, 33) or (code == 5 and error.filename2 is not None)


def _whose(path: object) -> str | None:
    """Make a hint that names the other user who owns a path or the folder that holds it."""
    if sys.platform == "win32" or not isinstance(path, str | os.PathLike):
        return None
    import pwd

    place = Path(path).absolute()
    owners = [(p, p.lstat().st_uid) for p in (place, *place.parents) if os.path.lexists(p)]
    start = 1 if owners[0] == (place, os.geteuid()) else 0
    theirs = list(takewhile(lambda each: each[1] != os.geteuid(), owners[start:]))
    if not theirs:
        return None
    top, user = theirs[-1][0], theirs[0][1]
    owner = next((each.pw_name for each in pwd.getpwall() if each.pw_uid == user), f"user {user}")
    # Only what lies inside a folder of the user's own is likely to be meant for them.
    if top == top.parent:
        return f"It belongs to {owner}. Work as that user, or in a folder of your own."
    chown = shell_command('sudo chown -R "$USER"', str(top))
    return f"It belongs to {owner}. If it should be yours, run {chown}."


@contextmanager
def os_errors() -> Iterator[None]:
    """Let only `SkillError` out of a block, or of a function when used as a decorator."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise from_os_error(error) from error


@contextmanager
def ignoring(*codes: "ErrorCode") -> Iterator[None]:
    """Suppress the errors that have one of these codes. Others, such as `policy`, get out."""
    try:
        yield
    except SkillError as error:
        if error.code not in codes:
            raise


def missing_extra(extra: str, feature: str) -> SkillError:
    return SkillError(
        "missing-extra",
        f"{feature} needs skillctl's extra '{extra}'",
        f"In skillctl's source folder, run `pip install '.[{extra}]'`. "
        "If you used pipx or `uv tool`, give it the same with `install --force`.",
    )


def changed_meanwhile(what: object) -> SkillError:
    return SkillError("changed-meanwhile", f"{what} changed while skillctl was working", "Retry.")
