"""Git's complaints about a remote, in our words."""

import re
from typing import TYPE_CHECKING

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.hints import plain_command, shell_command

if TYPE_CHECKING:
    from skillctl.base.codes import ErrorCode

_KINDS: tuple[tuple[str, "ErrorCode", str, str], ...] = (
    (
        r"no space left|disk quota",
        "disk-full",
        "no space left in the cache for {}",
        "Free some and retry.",
    ),
    (
        r"authentication failed|could not read (username|password)|permission denied \(|"
        r"prompts disabled|host key verification failed|error: 40[13]|access denied",
        "authentication",
        "{} asks for authentication, or does not exist",
        "Check the spelling. If it is private, set up git's login for that address.",
    ),
    (
        r"unknown option .refetch",
        "git-failed",
        "{} will not send files by their ids, and this git cannot ask in another way",
        "Upgrade git to 2.36 or newer.",
    ),
    (
        r"timed out|too slow",
        "timeout",
        "{} timed out",
        f"Check the connection and any proxy, or raise {limits.SILENCE.variable}.",
    ),
    (
        r"mismatched algorithms|this repository's object format",
        "invalid-source",
        "{} is a SHA-256 repository, which skillctl cannot read through git",
        "Clone it, and install that folder with no #REF.",
    ),
    (
        r"couldn't find remote ref HEAD",
        "source-not-found",
        "{} is empty, or has no default branch",
        "Name a branch with #BRANCH.",
    ),
    (
        r"not found|not appear to be a git repo|is this a git repo|not exported|error: 404",
        "source-not-found",
        "there is no git repository at {}",
        "Check the spelling, and that you have access.",
    ),
    (
        r"unable to (access|connect|look up)|could not resolve|connection (refused|reset|closed)|"
        r"could not read from remote|unreachable",
        "network",
        "could not reach {}",
        "Check the connection and any proxy, and retry.",
    ),
)


def explain(stderr: str, location: str) -> SkillError:
    if foreign := re.search(
        r"(?m)^fatal: detected dubious ownership in repository at '(.*)'", stderr
    ):
        return _foreign(foreign[1], location)
    stderr = re.sub(r"//[^/@\s]+@", "//", stderr)
    said = [line for line in stderr.splitlines() if line.startswith(("fatal:", "error:", "ssh:"))]
    detail = (said or stderr.strip().splitlines() or ["no reason given"])[0]
    detail = f" (git: {detail.removeprefix('fatal: ').removeprefix('error: ').strip()})"
    for pattern, code, message, hint in _KINDS:
        if re.search(pattern, stderr, re.IGNORECASE):
            said_more = detail if code == "network" else ""
            return SkillError(code, message.format(location) + said_more, hint)
    return SkillError(
        "git-failed",
        f"git failed on {location}{detail}",
        f"Retry; if it fails again, run {plain_command('cache clean')}.",
    )


def _foreign(path: str, location: str) -> SkillError:
    allow = shell_command("git config --global --add safe.directory", path)
    return SkillError(
        "permission-denied",
        f"git refuses to read {location}, since it belongs to another user",
        f"If you trust them, run {allow} on the machine that holds it.",
    )
