"""Windows' behaviours, imitated on other systems. On Windows itself the real ones are used."""

import errno
import os
import stat
import sys
from types import SimpleNamespace

import pytest

from skillctl.base import system

ON_WINDOWS = sys.platform == "win32"
UNDER_WINE = "UNDER_WINE" in os.environ
renames_case = pytest.mark.skipif(UNDER_WINE, reason="Wine ignores a rename that only changes case")
_VERBATIM = "\\\\?\\"
# An imitated junction is a symbolic link whose target ends so.
_JUNCTION = "/././."


def windows_error(code, *paths):
    number = errno.EINVAL if code == system.PRIVILEGE_NOT_HELD else errno.EACCES
    first, second = (*map(str, paths), None, None)[:2]
    error = OSError(number, f"Windows error {code}", first, code, second)
    error.winerror = code
    return error


def as_on_windows(monkeypatch):
    """Have the product take its branches for Windows."""
    monkeypatch.setattr(system, "IS_WINDOWS", True)


def without_the_link_privilege(monkeypatch, junctions=True):
    """Refuse symbolic links. Returns the function that makes a junction."""
    if junctions and UNDER_WINE:
        pytest.skip("Wine has no junctions")
    as_on_windows(monkeypatch)
    if not ON_WINDOWS:
        _imitate_junctions(monkeypatch)

    def refuse(target, location, *_, **__):
        raise windows_error(system.PRIVILEGE_NOT_HELD, target, location)

    def fail_late(target, location):
        os.mkdir(location)
        raise windows_error(1, location)

    monkeypatch.setattr(os, "symlink", refuse)
    if not junctions:
        monkeypatch.setattr(sys.modules["_winapi"], "CreateJunction", fail_late)
    return sys.modules["_winapi"].CreateJunction


def _imitate_junctions(monkeypatch):
    """To `lstat` a junction is a folder with a tag, and `readlink` puts a prefix on its target."""
    symlink, lstat, readlink = os.symlink, os.lstat, os.readlink

    def is_imitated(path):
        # On Windows `realpath` follows junctions, so it is shown the link.
        is_resolving = "realpath" in sys._getframe(2).f_code.co_name
        return not is_resolving and readlink(path).endswith(_JUNCTION)

    def create(target, location):
        assert os.path.isabs(target)
        os.stat(target)
        symlink(f"{target}{_JUNCTION}", location)

    def status_of(path, **options):
        found = lstat(path, **options)
        if options or not stat.S_ISLNK(found.st_mode) or not is_imitated(path):
            return found
        fields = {name: getattr(found, name) for name in dir(found) if name.startswith("st_")}
        junction = {"st_mode": stat.S_IFDIR | 0o777, "st_reparse_tag": 0xA0000003}
        return SimpleNamespace(**fields | junction)

    def target_of(path):
        target = readlink(path)
        return _VERBATIM + target.removesuffix(_JUNCTION) if is_imitated(path) else target

    # Modules of the standard library take its presence to mean Windows, so they load first.
    import asyncio  # noqa: F401
    import mimetypes  # noqa: F401
    import multiprocessing.connection  # noqa: F401

    monkeypatch.setitem(sys.modules, "_winapi", SimpleNamespace(CreateJunction=create))
    monkeypatch.setattr(os, "lstat", status_of)
    monkeypatch.setattr(os, "readlink", target_of)


def with_short_paths(monkeypatch):
    """Find no path of 260 characters or more, unless it has the prefix that lifts the limit."""
    as_on_windows(monkeypatch)

    def checked(path):
        if not isinstance(path, str | os.PathLike):
            return path
        if os.fspath(path).startswith(_VERBATIM):
            return path if ON_WINDOWS else os.fspath(path).removeprefix(_VERBATIM)
        if len(os.path.abspath(path)) >= 260:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
        return path

    def limited(real):
        return lambda *arguments, **options: real(*map(checked, arguments), **options)

    calls = "chmod lchown link listdir lstat mkdir open rename rmdir scandir stat unlink utime"
    for name in calls.split():
        if hasattr(os, name):
            monkeypatch.setattr(os, name, limited(getattr(os, name)))
