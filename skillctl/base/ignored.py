"""The one table of files to ignore, and for what."""

from collections.abc import Callable, Iterable

# In a pattern, `*` stands for the rest of a name, and a leading `/` means only at the top.
_MADE_BY_THE_SYSTEM = "junk unshareable unpacked watched installed shown copied"
_TABLE = {
    "__pycache__": _MADE_BY_THE_SYSTEM,
    ".DS_Store": f"{_MADE_BY_THE_SYSTEM} checked",
    ".git": "unshareable searched watched installed shown checked",
    "/.git": "copied",
    "node_modules": "unshareable searched watched cache",
    ".pytest_cache .ruff_cache .mypy_cache .hypothesis .tox .nox .ipynb_checkpoints": "cache",
    ".venv": "watched private",
    ".skillctl": "searched watched installed",
    ".archived": "searched",
    ".env .env.*": "unshareable private",
    ".envrc *.env .netrc .npmrc .pypirc .git-credentials credentials.json": "private",
    "id_rsa id_dsa id_ecdsa id_ed25519": "private",
    "__MACOSX Thumbs.db desktop.ini ._*": "desktop unpacked",
    # What editors write while they save.
    "4913 .#* #* .goutputstream-* *~ *.swp *.swo *.swx *.tmp *___jb_tmp___ *___jb_old___": "saving",
}
_ENV_TEMPLATES = (".example", ".sample", ".template", ".dist")


def _matcher(purpose: str) -> Callable[[str], bool]:
    """Make the test of whether a slash-separated path, or a folder above it, is ignored."""
    patterns = [
        pattern
        for row, uses in _TABLE.items()
        if purpose in uses.split()
        for pattern in row.split()
    ]
    names = frozenset(each for each in patterns if "*" not in each)
    prefixes = tuple(each[:-1] for each in patterns if each.endswith("*"))
    suffixes = tuple(each[1:] for each in patterns if each.startswith("*"))
    has_top_names = any(each.startswith("/") for each in names)

    def matches(path: str) -> bool:
        parts = path.split("/")
        if not names.isdisjoint(parts) or (has_top_names and f"/{parts[0]}" in names):
            return True
        return bool(prefixes) and any(
            (part.startswith(prefixes) and not _is_env_template(part)) or part.endswith(suffixes)
            for part in parts
        )

    return matches


def _is_env_template(name: str) -> bool:
    return name.startswith(".env.") and name.endswith(_ENV_TEMPLATES)


# Made by the system or the interpreter, and so no part of a digest or a merge.
is_junk = _matcher("junk")
# Holds secrets or belongs to this machine, and so reaches neither a zip nor a model.
is_unshareable = _matcher("unshareable")
_is_private = _matcher("private")
is_desktop_junk = _matcher("desktop")
is_tool_cache = _matcher("cache")
is_editors_file = _matcher("saving")
never_unpacked = _matcher("unpacked")
never_searched = _matcher("searched")
never_watched = _matcher("watched")
never_installed = _matcher("installed")
never_shown = _matcher("shown")
never_checked = _matcher("checked")
# Left out of an agent's copy, and of what trust covers.
never_copied = _matcher("copied")


def private_looking(paths: Iterable[str]) -> list[str]:
    """Pick the files and folders that are seldom meant for others, without what is below them."""
    found = (path for path in paths if _is_private(path.lower()))
    return sorted(path for path in found if not _is_private(path.lower().rpartition("/")[0]))
