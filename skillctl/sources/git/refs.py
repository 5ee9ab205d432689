"""What a ref means among a remote's branches and tags."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean
from skillctl.formats.source.spec import VERSION_RANGE

FULL_COMMIT = re.compile(r"[0-9a-f]{40}")
SHORT_COMMIT = re.compile(r"[0-9a-f]{6,40}")
# A repository of several skills or plugins may release each by itself: a-v1, a--v1, a/v1, a@1.
_RELEASE = re.compile(r"(?:(?P<owner>.+?)(?:--?v|[@/]v?)|v?)(?P<version>\d{1,9}(?:\.\d{1,9}){0,2})")


def parse(listing: bytes) -> dict[str, str]:
    """Read `git ls-remote`. A tag's peeled line follows the tag's own, and so wins."""
    lines = (line.partition("\t") for line in listing.decode(errors="replace").splitlines())
    return {name.removesuffix("^{}"): commit for commit, _, name in lines}


def full_name(ref: str, remote_refs: Iterable[str]) -> str | None:
    """Find a ref. A tag wins over a branch, as in git, and a range means its highest release."""
    known = set(remote_refs)
    owner, _, span = ref.rpartition(" ")
    if wanted := VERSION_RANGE.fullmatch(span):
        releases = _releases(known, owner)
        fitting = [tag for tag, version in releases if _fits(version, wanted[1], wanted[2])]
        return f"refs/tags/{fitting[-1]}" if fitting else None
    return next((n for n in (ref, f"refs/tags/{ref}", f"refs/heads/{ref}") if n in known), None)


def may_exist(ref: str, remote_refs: Iterable[str]) -> bool:
    return bool(full_name(ref, remote_refs) or SHORT_COMMIT.fullmatch(ref))


def range_of(owner: str, span: str) -> str:
    """Spell a range over one skill's own tags. It has a space, and so is nobody's branch."""
    return f"{owner} {span}"


def tag_owners(remote_refs: Mapping[str, str], commit: str | None = None) -> list[str]:
    """List what has release tags of its own, or only what has one on this commit."""
    tags = (name for name, at in remote_refs.items() if commit in (None, at))
    return sorted({release["owner"] for release in _release_tags(tags) if release["owner"]})


def tag_at(commit: str, remote_refs: Mapping[str, str], owners: Collection[str]) -> str | None:
    """Name a commit by a tag: the fullest release, and never one of another skill than `owners`."""
    names = [name for name, at in remote_refs.items() if at == commit]
    releases = [e[0] for e in _release_tags(names) if not e["owner"] or e["owner"] in owners]
    tags = [short_name(name) for name in names if name.startswith("refs/tags/")]
    return max(releases or [tag for tag in tags if not is_release(tag)], key=len, default=None)


def short_name(full: str) -> str:
    return full.removeprefix("refs/heads/").removeprefix("refs/tags/")


def is_release(tag: str) -> bool:
    return bool(_RELEASE.fullmatch(tag))


def newer_tags(than: str, remote_refs: Iterable[str]) -> list[str]:
    """Release tags above the one given, and of the same skill if it is one's own; lowest first."""
    owner, current = _parts(than)
    return [tag for tag, version in _releases(remote_refs, owner) if version > current]


def lower_tags(than: str, span: str, remote_refs: Iterable[str]) -> list[str]:
    """The releases below a tag that are still within a range, one for each; highest first."""
    owner, current = _parts(than)
    fullest = {version: tag for tag, version in _releases(remote_refs, owner)}
    lower = (each for each in reversed(fullest) if each < current)
    return [fullest[each] for each in lower if _fits(each, span[0], span[1:].removeprefix("v"))]


def ref_like(ref: str | None, tag: str) -> str:
    """Spell the ref that reaches a tag. For whoever follows a range, that is a range."""
    if not (ref and VERSION_RANGE.fullmatch(ref) and is_release(tag)):
        return tag
    version = _parts(tag)[1]
    return ref[0] + ".".join(map(str, version[: _fixed(ref[0], version)]))


def split_browser_path(path: str, remote_refs: Iterable[str]) -> tuple[str, str]:
    """Split `feature/x/skills/a` into a ref and a folder. The longest known ref wins."""
    known, parts = set(remote_refs), path.split("/")
    ends = [n for n in range(1, len(parts) + 1) if full_name("/".join(parts[:n]), known)]
    end = max(ends, default=1)
    return "/".join(parts[:end]), "/".join(parts[end:])


def unknown(ref: str, location: str, remote_refs: Iterable[str]) -> SkillError:
    what = "release tag within" if VERSION_RANGE.fullmatch(ref) else "branch, tag or commit"
    releases = sorted(_release_tags(remote_refs), key=lambda each: _version(each["version"]))
    newest = report.some([each[0] for each in reversed(releases)], 4)
    hint = f"Its releases include {newest}." if releases else "Check the ref, or leave it out."
    if not (releases and VERSION_RANGE.fullmatch(ref)):
        hint = did_you_mean(ref, map(short_name, remote_refs), hint)
    return SkillError("ref-not-found", f"{location} has no {what} '{ref}'", hint)


def _parts(tag: str) -> tuple[str, tuple[int, ...]]:
    release = _RELEASE.fullmatch(tag)
    assert release is not None
    return release["owner"] or "", _version(release["version"])


def _version(text: str) -> tuple[int, ...]:
    return (*map(int, text.split(".")), 0, 0)[:3]


def _release_tags(remote_refs: Iterable[str]) -> Iterator[re.Match[str]]:
    tags = (short_name(name) for name in remote_refs if name.startswith("refs/tags/"))
    return filter(None, map(_RELEASE.fullmatch, tags))


def _releases(remote_refs: Iterable[str], owner: str) -> list[tuple[str, tuple[int, ...]]]:
    own = (each for each in _release_tags(remote_refs) if (each["owner"] or "") == owner)
    found = [(each[0], _version(each["version"])) for each in own]
    return sorted(found, key=lambda release: (release[1], len(release[0]), release[0]))


def _fits(version: tuple[int, ...], operator: str, floor: str) -> bool:
    given = tuple(map(int, floor.split(".")))
    fixed = _fixed(operator, given)
    return version >= _version(floor) and version[:fixed] == given[:fixed]


def _fixed(operator: str, given: tuple[int, ...]) -> int:
    """Count the numbers that a range holds fixed, as npm and Cargo read `^` and `~`."""
    if operator == "~":
        return min(len(given), 2)
    return next((at + 1 for at, number in enumerate(given) if number), len(given))
