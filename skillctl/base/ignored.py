"""The one list of files to ignore, and for what."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import cache

_SYSTEM = "__pycache__ .DS_Store"
_PACKAGES = "node_modules .venv"
_DESKTOP = "__MACOSX Thumbs.db desktop.ini ._*"
_ENV_TEMPLATE = r"(?:\.env\..*|.*\.)?(?:example|sample|template|dist)(?:\.env)?\Z"


def _matcher(*rows: str) -> Callable[[str], bool]:
    """Make the test of whether a slash-separated path has one of these names or globs in it."""
    patterns = " ".join(rows).split()
    names = frozenset(each for each in patterns if "*" not in each)
    globs = tuple(each for each in patterns if "*" in each)

    def matches(path: str) -> bool:
        parts = path.split("/")
        if not names.isdisjoint(parts):
            return True
        return bool(globs) and any(map(_compiled(globs).match, parts))

    return matches


@cache
def _compiled(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(f"(?!{_ENV_TEMPLATE})(?:{'|'.join(map(translate, globs))})")


# Made by the system or the interpreter, and so no part of a digest or a merge.
is_junk = _matcher(_SYSTEM)
is_desktop_junk = _matcher(_DESKTOP)
is_tool_cache = _matcher(
    _PACKAGES, ".pytest_cache .ruff_cache .mypy_cache .hypothesis .tox .nox .ipynb_checkpoints"
)
# Packages and build output, which git is often told to ignore though scripts need them.
is_built = _matcher(
    _PACKAGES, "venv vendor site-packages dist build out target bin lib *.egg-info *.so *.pyd"
)
# What editors write while they save.
is_editors_file = _matcher(
    "4913 .#* #* .goutputstream-* *~ *.swp *.swo *.swx *.tmp *___jb_tmp___ *___jb_old___"
)
never_unpacked = _matcher(_SYSTEM, _DESKTOP)
never_searched = _matcher(".git node_modules .skillctl .archived")
never_watched = _matcher(_SYSTEM, _PACKAGES, ".git .skillctl")
never_installed = _matcher(_SYSTEM, ".git .skillctl")
never_shown = _matcher(_SYSTEM, ".git")
never_checked = _matcher(".DS_Store .git")
_is_this_machines = _matcher(_SYSTEM, _PACKAGES)
_is_private = _matcher(
    ".git .env .env.* *.env .envrc .dev.vars secrets.toml *.tfstate *.tfstate.backup",
    ".netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials",
    "credentials.json .credentials.json client_secret*.json",
    ".ssh .aws .azure .gnupg .kube",
    "id_rsa id_dsa id_ecdsa id_ed25519 id_*_sk *.ppk *.p12 *.pfx *.jks *.keystore",
)


def never_copied(path: str) -> bool:
    """Whether a path is left out of an agent's copy, and of what trust covers."""
    return is_junk(path) or path.partition("/")[0] == ".git"


def is_private(path: str) -> bool:
    """Whether a path holds secrets. It then reaches no zip, site, patch, copy or model."""
    return _is_private(path.lower())


def is_unshareable(path: str) -> bool:
    """Whether a path is private or this machine's, and so says nothing of what a skill does."""
    return _is_this_machines(path) or is_private(path)
