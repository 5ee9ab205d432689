"""Opening the sources that a user typed. One of them may stand for several."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import split_commas
from skillctl.formats.source import syntax
from skillctl.formats.source.spec import VERSION_RANGE, SourceSpec, check_ref
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.sources.git import refs, tokens
from skillctl.sources.skill_folders import skill_folders
from skillctl.store.agents import is_agent
from skillctl.store.store import Store


def open_sources(
    store: Store,
    fetcher: Fetcher,
    typed: Sequence[str],
    skills: Sequence[str] = (),
    excepted: Sequence[str] = (),
    agents: Sequence[str] = (),
) -> list[Opened]:
    """Open the typed sources, once every spelling is checked. The lists are those of the flags."""
    words = [each for each in typed if syntax.is_bare_word(each)]
    if words and len(words) < len(typed):
        hint = f"To pick skills from a source, write --skill {','.join([*skills, *words])}."
        if all(map(is_agent, words)):
            hint = f"To name several agents, write -a {','.join([*agents, *words])}."
        elif excepted and not skills:
            hint = f"To leave several out, write --except {','.join([*excepted, *words])}."
        raise SkillError("source-not-found", f"there is no file or folder '{words[0]}'", hint)
    specs = [parse_typed(store, each) for each in typed]
    picks = [pick for spec in specs for pick in _one_for_each_pick(spec)]
    opened = [each for spec in picks for each in open_spec(fetcher, spec, skills)]
    for each in opened:
        _refuse_stand_in(each)
    # Only the remote can tell that `#@a,b` is a pick and no branch.
    return [Opened(pick, source) for spec, source in opened for pick in _one_for_each_pick(spec)]


def _one_for_each_pick(spec: SourceSpec) -> list[SourceSpec]:
    if not spec.skill or spec.literally:
        return [spec]
    return [spec._replace(skill=each) for each in split_commas(spec.skill)]


def open_spec(fetcher: Fetcher, spec: SourceSpec, skills: Sequence[str] = ()) -> list[Opened]:
    wanted = [part for each in skills for part in each.split(",")]
    try:
        opened = fetcher.open(spec)
    except SkillError as error:
        if error.code == "ref-not-found" and (tagged := _by_own_tags(fetcher, spec, wanted)):
            return tagged
        raise
    if spec.kind != "package" or spec.skill:
        return [opened]
    return list(_with_listed(fetcher, opened, wanted, {spec.location})) or [opened]


def parse_typed(store: Store, typed: str) -> SourceSpec:
    spec = syntax.parse(typed, store.root.parent)
    if (host := tokens.other_host()) and syntax.is_shorthand(typed, spec):
        slug = spec.location.partition(":")[2]
        # Anyone may register on github.com the name that a company has on its own host.
        raise SkillError(
            "invalid-source",
            f"'{typed}' is ambiguous, since GH_HOST names {host}",
            f"Write https://{host}/{slug}, or github:{typed.strip()} for github.com.",
        )
    return spec


def _refuse_stand_in(opened: Opened) -> None:
    if root := opened.source.stand_in:
        raise SkillError(
            "source-not-found",
            f"{opened.spec.location} is an HTML page with no skills index of its own",
            f"For its host's skills, see {command('install', root, list=True)}.",
        )


def _by_own_tags(fetcher: Fetcher, spec: SourceSpec, wanted: Sequence[str]) -> list[Opened]:
    """Where each skill or plugin has tags of its own, open each one's folder at its best tag."""
    if not (spec.ref and VERSION_RANGE.fullmatch(spec.ref)):
        return []
    version_range = spec.ref
    spec = spec._replace(kind="git")
    repository = fetcher.repository(spec)
    owners = refs.tag_owners(repository.remote_refs)
    wanted = [spec.skill] if spec.skill else wanted
    # A wanted skill that has no tags may lie in a plugin that has.
    is_named = bool(wanted) and all(any(fnmatchcase(each, w) for each in owners) for w in wanted)
    found = []
    for owner in owners:
        ref = refs.range_of(owner, version_range)
        is_wanted = not is_named or any(fnmatchcase(owner, each) for each in wanted)
        if is_wanted and refs.full_name(ref, repository.remote_refs):
            tagged, source = fetcher.at_ref(spec, ref)
            folders = list(skill_folders(source, spec.path))
            if spec.skill:
                folders = [each for each in folders if f"/{each}".endswith(f"/{spec.skill}")]
            scope = _folder_called(owner, folders)
            # Tags that name no folder are the whole repository's, if there are no others.
            if scope is not None or (folders and owners == [owner] and not spec.skill):
                found.append(Opened(tagged._replace(path=scope or spec.path), source))
    return found


def _folder_called(name: str, skills: list[str]) -> str | None:
    """Find the folder of this name that is a skill, or holds some."""
    paths = [each.split("/") for each in skills]
    found = [parts[: parts.index(name) + 1] for parts in paths if name in parts]
    if not found:
        return None
    # Dot-folders are mostly agents' copies.
    return "/".join(min(found, key=lambda parts: (parts[0].startswith("."), len(parts))))


def _with_listed(
    fetcher: Fetcher, opened: Opened, wanted: Sequence[str], seen: set[object]
) -> Iterator[Opened]:
    """Give a package if it ships skills, and what the `skills` of its package.json lists."""
    if skill_folders(opened.source, ""):
        yield opened
    for number, entry in enumerate(opened.source.listed, 1):
        for spec in _listed_specs(entry, number, opened.spec.location):
            if wanted and spec.skill and not any(fnmatchcase(spec.skill, w) for w in wanted):
                continue
            is_whole_package = spec.kind == "package" and not spec.skill
            key = spec.location if is_whole_package else spec
            if key in seen:
                continue
            seen.add(key)
            if is_whole_package:
                yield from _with_listed(fetcher, fetcher.open(spec), wanted, seen)
            else:
                yield fetcher.open(spec)


def _listed_specs(entry: Any, number: int, package: str) -> list[SourceSpec]:
    """Read an entry of a package's `skills`: a package or a remote repository, never a path."""
    from skillctl.sources.marketplace.pointers import is_here

    fields = entry if isinstance(entry, dict) else {"source": entry}
    source, names = fields.get("source"), fields.get("skills") or []
    try:
        if not isinstance(source, str) or not isinstance(names, list):
            raise SkillError("invalid-source", "it is malformed")
        spec = syntax.parse_remote(source.strip())._replace(literally=None)
        if spec.kind != "package":
            if spec.kind not in ("git", "url") or is_here(spec.address):
                raise SkillError("invalid-source", "it is no remote repository")
            ref = spec.ref or check_ref(str(fields.get("ref") or ""))
            spec = spec._replace(kind="git", ref=ref)
    except SkillError as error:
        message = f"skipped entry {number} of the skills in {package}: {error.message}"
        report.warn("skipped", message)
        return []
    return [spec._replace(skill=str(name)) for name in names] or [spec]


def open_typed(store: Store, fetcher: Fetcher, typed: str) -> Opened:
    opened = fetcher.open(parse_typed(store, typed))
    _refuse_stand_in(opened)
    return opened
