"""The per-user folders."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """Holds only what can be fetched or computed again."""
    if chosen := os.environ.get("SKILLCTL_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("skillctl", appauthor=False)
