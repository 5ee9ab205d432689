"""Which logins git may send: GitHub's tokens each to its own host alone, and none in clear."""

import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from skillctl.base.errors import SkillError
from skillctl.base.hints import shell_command
from skillctl.formats.source.spec import NO_LOGIN_IN_CLEAR, is_unencrypted

_GITHUB = "https://github.com"
_WITH_SSH = (_GITHUB, "https://gitlab.com", "https://bitbucket.org", "https://codeberg.org")
_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class Token(NamedTuple):
    # The scheme and host that it belongs to.
    origin: str
    variable: str

    @property
    def git_options(self) -> list[str]:
        """Have git read the token from the environment, so that no command line shows it.

        The user's own helpers are switched off, since git would ask them to store it.
        """
        answer = f'printf "username=x-access-token\\npassword=%s\\n" "${self.variable}"'
        helper = f'!f() {{ test "$1" = get && {answer}; }}; f'
        return ["-c", "credential.helper=", "-c", f"credential.{self.origin}.helper={helper}"]


def token_for(address: str) -> Token | None:
    origin = _origin(address)
    named = (name for name in _variables_of(origin) if os.environ.get(name, "").strip())
    return next((Token(origin, name) for name in named), None)


def without_logins(address: str) -> list[str]:
    """Give the options that keep git from sending a login in clear, if it would."""
    origin = _origin(address)
    if not is_unencrypted(origin):
        return []
    # An empty header has curl drop its own, also one from .netrc, which git cannot switch off.
    return ["-c", f"http.{origin}.extraHeader=Authorization:", "-c", f"credential.{origin}.helper="]


def other_host() -> str | None:
    """The host that GH_HOST names, unless that is github.com."""
    host = os.environ.get("GH_HOST", "").strip().lower().removeprefix("https://").rstrip("/")
    return host if host not in ("", "github.com") else None


def with_advice(error: SkillError, address: str) -> SkillError:
    """Add to a refusal what the environment had to do with it."""
    origin, advice = _origin(address), []
    if is_unencrypted(origin) and error.code == "authentication":
        return SkillError(error.code, error.message, NO_LOGIN_IN_CLEAR)
    if token := token_for(address):
        advice.append(f"The token in {token.variable} did not open it either.")
    elif (variables := _variables_of(origin)) and error.code == "authentication":
        advice.append(f"In CI, set {variables[0]}.")
    if origin in _WITH_SSH:
        host, path = origin.removeprefix("https://"), urlsplit(address).path.strip("/")
        rewrite = shell_command("git config --global", f"url.git@{host}:.insteadOf", f"{origin}/")
        advice.append(f"To use your SSH key, write git@{host}:{path}, or run {rewrite}.")
    if origin == "https://gitlab.com" and address.count("/") == 4:
        advice.append("In a subgroup, mark the repository's end: gitlab:group/sub/repo.git.")
    if origin == _GITHUB and (other := other_host()):
        advice.append(f"If it is on {other}, write https://{other}{urlsplit(address).path}.")
    return SkillError(error.code, error.message, " ".join([error.hint, *advice]))


def _variables_of(origin: str) -> list[str]:
    """List the variables that may hold a host's token, as `gh` and GitHub Actions use them."""
    if not origin:
        return []
    host = other_host() or ""
    is_named = origin == f"https://{host}"
    is_own = origin == _origin(os.environ.get("GITHUB_SERVER_URL") or _GITHUB)
    variables = list(_ENTERPRISE_VARIABLES) if is_named else []
    if is_own or (is_named and host.endswith(".ghe.com")):
        variables += _VARIABLES
    return variables


def _origin(address: str) -> str:
    scheme, _, rest = address.lower().partition("://")
    host = re.split("[/?#]", rest)[0].rpartition("@")[2]
    return f"{scheme}://{host}" if scheme in ("http", "https") else ""
