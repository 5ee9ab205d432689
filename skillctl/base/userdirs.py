"""The per-user folders, and the current one."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """Holds only what can be fetched or computed again."""
    if chosen := os.environ.get("SKILLCTL_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("skillctl", appauthor=False)


def state_dir() -> Path:
    """Holds what is the user's alone and cannot be made again: trust, and scripts' workspaces."""
    if chosen := os.environ.get("SKILLCTL_STATE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_state_path("skillctl", appauthor=False)


def key_for(*parts: object) -> str:
    """A file name that stands for these things, whatever characters they hold."""
    import hashlib

    return hashlib.sha256(os.fsencode("\0".join(map(str, parts)))).hexdigest()[:24]


def git_root(start: Path) -> Path | None:
    return next((each for each in (start, *start.parents) if (each / ".git").exists()), None)


def current_folder() -> Path:
    """Give the current folder or, if a change has replaced or removed that, where it was."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.environ.get("PWD") or os.sep)
