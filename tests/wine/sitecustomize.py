"""Workarounds for Wine 8, loaded by every Python that the tests start there."""

import _winapi
import ntpath
import os

# Wine aborts in it, and shutil does without it.
del _winapi.CopyFile2


def _refuse(source, destination, *_, **__):
    """Wine reports success and makes nothing. This is Windows' answer without Developer Mode."""
    raise OSError(0, "A required privilege is not held by the client", source, 1314, destination)


def _final_path(path, real=ntpath._getfinalpathname):
    """Wine fails on a path past 260 characters. Having no links, it has nothing to resolve."""
    try:
        return real(path)
    except OSError as error:
        if error.winerror != 234:
            raise
        return ntpath.abspath(path)


os.symlink = _refuse
ntpath._getfinalpathname = _final_path
os.environ["UNDER_WINE"] = "1"
