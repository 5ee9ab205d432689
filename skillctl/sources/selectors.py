"""Choosing among a source's skills by name, folder, plugin or glob."""

import re
from collections.abc import Mapping, Sequence

from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean, fold, fold_pick, is_glob, safe_name, selects
from skillctl.sources import skill_folders
from skillctl.sources.discovery import Candidate, describe, rank, side_files
from skillctl.sources.marketplace.manifests import Plugin, read_plugins
from skillctl.sources.source import Source

_LOOKS_LIKE_REF = re.compile(r"v?\d+(\.\d+)*([-.+]\w+)*|[0-9a-f]{7,40}|main|master|latest")


def pick_by_folder(
    source: Source, scope: str, selectors: Sequence[str], locked: Mapping[str, str]
) -> list[Candidate] | None:
    """Pick without reading the other skills' headers; None if that leaves any doubt."""
    if source.advertised() is not None or any(map(is_glob, selectors)):
        return None
    folders, links = skill_folders.folders_and_links(source, scope)
    if any(link.rpartition("/")[2] in selectors and "/." not in f"/{link}" for link in links):
        return None
    matches = []
    for selector in selectors:
        folder = _only_folder(folders, selector)
        if folder is None or locked.get(selector, folder) != folder:
            return None
        matches.append(folder)
    source.fetch([*side_files(source), *(node for f in matches for _, node in source.below(f))])
    plugins = read_plugins(source)
    if any(each.name in selectors for each in plugins.here + plugins.elsewhere):
        return None
    headers = skill_folders.read_headers(source, {folder: folders[folder] for folder in matches})
    picked = [describe(source, folder, header) for folder, header in headers.items()]
    # If a folder's skill calls itself something else, the typed name may be another skill's.
    if all(each.folder in selectors or (each.header and each.name in selectors) for each in picked):
        return [_asked_for(candidate) for candidate in picked]
    return None


def _only_folder(folders: skill_folders.Folders, selector: str) -> str | None:
    """Find the folder that has this path, or the one skill's folder that has this name."""
    if "/" in selector:
        return selector if selector in folders else None
    found = [
        folder
        for folder in folders
        if folder.rpartition("/")[2] == selector
        and skill_folders.enclosing_skill(folder, folders, False) is None
    ]
    found = [folder for folder in found if folder.startswith("skills/")] or found
    return found[0] if len(found) == 1 and not skill_folders.is_fixture(found[0]) else None


def matching(candidates: list[Candidate], selector: str) -> list[Candidate]:
    """List what a selector means. A glob gives broken skills too, where a name raises for one."""
    if is_glob(selector):
        return [
            each
            for each in candidates
            if each.status in ("offered", "broken", "clash", "absent")
            and selects(selector, (each.name, each.folder_name), each.path)
        ]
    if found := named(candidates, selector):
        return [_asked_for(found)]
    return [c for c in candidates if c.status == "offered" and selects(selector, (), c.path)]


def named(candidates: list[Candidate], selector: str) -> Candidate | None:
    """Find the one skill that a name or a path means. One that can be read wins."""
    wanted = fold_pick(selector)
    ordered = sorted(candidates, key=lambda c: (c.status != "offered", not c.header, rank(c)))
    found = (
        [each for each in ordered if each.status == "offered" and fold(each.name) == wanted]
        or [each for each in ordered if fold(each.path) == wanted]
        or [each for each in ordered if wanted in (each.name, fold(each.folder_name))]
        or [each for each in ordered if each.header and fold(each.header.name) == wanted]
    )
    return found[0] if found else None


def namesakes(candidates: list[Candidate], chosen: Candidate) -> list[Candidate]:
    """List the other skills that its name could have meant. Mere copies are not among them."""
    return [
        each
        for each in candidates
        if each.name == chosen.name
        and each is not chosen
        and not each.is_fixture
        and (each.status in ("clash", "broken", "absent") or (each.build and chosen.build))
    ]


def plugin_skills(candidates: list[Candidate], plugin: Plugin) -> list[Candidate]:
    """List a plugin's skills, whatever became of them among the source's other skills."""
    # A source may have thousands of skills and a hundred plugins, so the first cut is a quick one.
    start = plugin.skill_folders or (plugin.folder,)
    near = {each.folder: each for each in candidates if each.folder.startswith(start)}
    return [near[each] for each in plugin.members_among(near)]


def _asked_for(candidate: Candidate) -> Candidate:
    if candidate.header is None:
        raise SkillError("invalid-skill", f"{candidate.path}: {candidate.reason}", candidate.hint)
    candidate.status = "offered"
    return candidate


def no_match(selector: str, names: Sequence[str], after_at_sign: bool) -> SkillError:
    hint = did_you_mean(safe_name(selector), names, "See what is on offer with --list.")
    if after_at_sign:
        as_ref = f"For a branch, tag or commit, write #{selector}."
        hint = as_ref if _LOOKS_LIKE_REF.fullmatch(selector) else f"{hint} {as_ref}"
    return SkillError("not-found", f"no skill in the source matches '{selector}'", hint)
