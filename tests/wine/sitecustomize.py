"""Workarounds for Wine 8, loaded by every Python that the tests start there."""

import _winapi
import os

# Wine aborts in it, and shutil does without it.
del _winapi.CopyFile2


def _refuse(source, destination, *_, **__):
    """Wine reports success and makes nothing. This is Windows' answer without Developer Mode."""
    raise OSError(0, "A required privilege is not held by the client", source, 1314, destination)


os.symlink = _refuse
os.environ["UNDER_WINE"] = "1"
