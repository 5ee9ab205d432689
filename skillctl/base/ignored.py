"""The one table of files to ignore, and for what."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import cache

# A pattern is a glob for one name. A leading `/` means only at the top.
_MADE_BY_THE_SYSTEM = "junk unpacked watched installed shown copied"
_TABLE = {
    "__pycache__": _MADE_BY_THE_SYSTEM,
    ".DS_Store": f"{_MADE_BY_THE_SYSTEM} checked",
    ".git": "private searched watched installed shown checked",
    "/.git": "copied",
    "node_modules": "packages searched watched cache built",
    ".venv": "packages watched cache built",
    ".pytest_cache .ruff_cache .mypy_cache .hypothesis .tox .nox .ipynb_checkpoints": "cache",
    "venv vendor site-packages dist build out target bin lib *.egg-info *.so *.pyd": "built",
    ".skillctl": "searched watched installed",
    ".archived": "searched",
    ".env .env.* *.env .envrc .dev.vars secrets.toml *.tfstate *.tfstate.backup": "private",
    ".netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials": "private",
    "credentials.json .credentials.json client_secret*.json": "private",
    ".ssh .aws .azure .gnupg .kube": "private",
    "id_rsa id_dsa id_ecdsa id_ed25519 id_*_sk *.ppk *.p12 *.pfx *.jks *.keystore": "private",
    "__MACOSX Thumbs.db desktop.ini ._*": "desktop unpacked",
    # What editors write while they save.
    "4913 .#* #* .goutputstream-* *~ *.swp *.swo *.swx *.tmp *___jb_tmp___ *___jb_old___": "saving",
}
_ENV_TEMPLATE = r"(?:\.env\..*|.*\.)?(?:example|sample|template|dist)(?:\.env)?\Z"


def _matcher(purpose: str) -> Callable[[str], bool]:
    """Make the test of whether a slash-separated path, or a folder above it, is ignored."""
    patterns = [
        pattern
        for row, uses in _TABLE.items()
        if purpose in uses.split()
        for pattern in row.split()
    ]
    names = frozenset(each for each in patterns if "*" not in each)
    globs = tuple(each for each in patterns if "*" in each)
    has_top_names = any(each.startswith("/") for each in names)

    def matches(path: str) -> bool:
        parts = path.split("/")
        if not names.isdisjoint(parts) or (has_top_names and f"/{parts[0]}" in names):
            return True
        return bool(globs) and any(map(_compiled(globs).match, parts))

    return matches


@cache
def _compiled(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(f"(?!{_ENV_TEMPLATE})(?:{'|'.join(map(translate, globs))})")


# Made by the system or the interpreter, and so no part of a digest or a merge.
is_junk = _matcher("junk")
is_desktop_junk = _matcher("desktop")
is_tool_cache = _matcher("cache")
# Packages and build output, which git is often told to ignore though scripts need them.
is_built = _matcher("built")
is_editors_file = _matcher("saving")
never_unpacked = _matcher("unpacked")
never_searched = _matcher("searched")
never_watched = _matcher("watched")
never_installed = _matcher("installed")
never_shown = _matcher("shown")
never_checked = _matcher("checked")
# Left out of an agent's copy, and of what trust covers.
never_copied = _matcher("copied")
_is_private = _matcher("private")
_is_packages = _matcher("packages")


def is_private(path: str) -> bool:
    """Whether a path holds secrets. It then reaches no zip, site, patch, copy or model."""
    return _is_private(path.lower())


def is_unshareable(path: str) -> bool:
    """Whether a path is private or this machine's, and so says nothing of what a skill does."""
    return is_junk(path) or _is_packages(path) or is_private(path)
