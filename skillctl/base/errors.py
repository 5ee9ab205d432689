"""The one error type, and the translation of the system's errors into it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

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


def from_os_error(error: OSError) -> SkillError:
    where = f": {error.filename}" if isinstance(error.filename, str) else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return SkillError("disk-full", f"no space left on the disk{where}", "Free some and retry.")
    if error.errno == errno.EROFS:
        return SkillError(
            "permission-denied",
            f"the file system is read-only{where}",
            "Mount it for writing, or use another folder.",
        )
    if error.errno in (errno.EACCES, errno.EPERM):
        return SkillError(
            "permission-denied",
            f"permission denied{where}",
            "Check that it is not read-only or another user's.",
        )
    cause = error.strerror or str(error)
    return SkillError("io-error", f"{cause[:1].lower()}{cause[1:]}{where}", "Check it and retry.")


@contextmanager
def os_errors() -> Iterator[None]:
    """Let only `SkillError` out of a block, or of a function when used as a decorator."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise from_os_error(error) from error


def missing_extra(extra: str, feature: str) -> SkillError:
    return SkillError(
        "missing-extra",
        f"{feature} needs skillctl's extra '{extra}'",
        f"In skillctl's source folder, run: pip install '.[{extra}]'",
    )
