"""Choosing among a source's skills by name, folder, plugin or glob."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean, fold, safe_name
from skillctl.sources import search
from skillctl.sources.discovery import Candidate, describe, rank
from skillctl.sources.source import Source

_LOOKS_LIKE_REF = re.compile(r"v?\d+(\.\d+)*([-.+]\w+)*|[0-9a-f]{7,40}|main|master|latest")


def is_glob(selector: str) -> bool:
    return any(char in selector for char in "*?[")


def pick_by_folder(source: Source, scope: str, selectors: Sequence[str]) -> list[Candidate] | None:
    """Pick without reading the other skills' headers; None if that leaves any doubt."""
    if source.advertised() is not None or any(map(is_glob, selectors)):
        return None
    folders = search.skill_folders(source, scope)
    matches = []
    for selector in selectors:
        is_path = "/" in selector
        found = [f for f in folders if (f if is_path else f.rpartition("/")[2]) == selector]
        found = [f for f in found if is_path or search.enclosing_skill(f, folders, False) is None]
        found = [f for f in found if f.startswith("skills/")] or found
        if len(found) != 1:
            return None
        matches += found
    source.prefetch(matches)
    headers = search.read_headers(source, {folder: folders[folder] for folder in matches})
    picked = [describe(source, folder, header) for folder, header in headers.items()]
    # If a folder's skill calls itself something else, the typed name may be another skill's.
    if all(each.name in selectors or each.folder in selectors for each in picked):
        return [_asked_for(candidate) for candidate in picked]
    return None


def matching(candidates: list[Candidate], selector: str) -> list[Candidate]:
    """A glob also gives the broken and clashing skills that it meets. A name raises for them."""
    offered = [each for each in candidates if each.status == "offered"]
    wanted = fold(selector.removeprefix("./").rstrip("/"))
    if is_glob(selector):
        return [
            each
            for each in candidates
            if each.status in ("offered", "broken", "clash")
            and any(
                fnmatchcase(fold(it), wanted) for it in (each.name, each.folder_name, each.path)
            )
        ]
    ordered = sorted(candidates, key=lambda each: (each.status != "offered", rank(each)))
    named = (
        [each for each in offered if fold(each.name) == wanted]
        or [each for each in ordered if fold(each.path) == wanted]
        or [each for each in ordered if wanted in (each.name, fold(each.folder_name))]
        or [each for each in ordered if each.header and fold(each.header.name) == wanted]
    )
    if named:
        return [_asked_for(named[0])]
    return [
        each
        for each in offered
        if each.plugin == selector or fold(each.path).startswith(f"{wanted}/")
    ]


def _asked_for(candidate: Candidate) -> Candidate:
    if candidate.header is None and candidate.status == "broken":
        raise SkillError("invalid-skill", f"{candidate.path}: {candidate.reason}", candidate.hint)
    candidate.status = "offered"
    return candidate


def no_match(selector: str, candidates: list[Candidate], after_at_sign: bool) -> SkillError:
    names = [each.name for each in candidates if each.status in ("offered", "internal")]
    hint = did_you_mean(safe_name(selector), names, "See what is on offer with --list.")
    if after_at_sign:
        as_ref = f"For a branch, tag or commit, write #{selector}."
        hint = as_ref if _LOOKS_LIKE_REF.fullmatch(selector) else f"{hint} {as_ref}"
    return SkillError("not-found", f"no skill in the source matches '{selector}'", hint)
