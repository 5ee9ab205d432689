"""Warnings about the chosen skills."""

from collections.abc import Collection

from skillctl.base import report
from skillctl.base.hints import command
from skillctl.engine.resolve.selection import Selection
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import spell_source
from skillctl.sources.borrowed import borrowed
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Opened


def warn_of_selection(selection: Selection, paths: Collection[str]) -> None:
    """Warn of what matters for the chosen skills that are at these paths of their sources."""
    if selection.elsewhere:
        names = [each.pointer.name for each in selection.elsewhere]
        report.warn(
            "plugins-elsewhere",
            f"left out {report.count(len(names), 'plugin')} from other sources "
            f"({report.some(names, 3)}); --skill NAME fetches one",
        )
    for opened in selection.sources:
        chosen = [c for o, c, _ in selection.chosen if o is opened and c.path in paths]
        _warn_of_builds(chosen, selection.set_aside)
        _warn_of_borrowed(opened, chosen)
        spec = opened.spec
        if spec.kind == "web" and spec.address.partition("?")[2] != spec.location.partition("?")[2]:
            report.warn(
                "secret-not-locked",
                f"the lock records {spec.location}, without the parameters that may be "
                "secrets; if the address needs them, sync and update cannot fetch it",
            )
    taken = {each.name for _, each, _ in selection.chosen if each.path in paths}
    folders = {each.folder for _, each, _ in selection.chosen if each.path in paths}
    left_out: dict[str, str] = {}
    kept: dict[str, str] = {}
    for pick in selection.plugins:
        is_taken = any(each.name in taken for each in pick.members)
        if is_taken and (found := ", ".join(pick.plugin.other_parts(pick.source))):
            parts = kept if pick.plugin.folder in folders else left_out
            parts[pick.plugin.name] = f"{pick.plugin.name} ({found})"
    if left_out:
        rest, first = report.some(list(left_out.values()), 3), next(iter(left_out))
        opened = next(e.opened for e in selection.chosen if e.candidate.path in paths)
        whole = command("install --plugin", spell_source(opened.spec), s=first)
        message = f"only skills are installed, and not the rest of {rest}; {whole} takes it whole"
        report.warn("plugin-parts", message)
    if kept:
        what = "a skill that is a plugin itself is installed with all its parts"
        report.warn("plugin-parts", f"{what}: {report.some(list(kept.values()), 3)}")


def _warn_of_builds(chosen: list[Candidate], set_aside: list[Candidate]) -> None:
    """Say which builds were taken. Skills that come in the same builds share one warning."""
    others: dict[str, dict[str, Candidate]] = {}
    for each in set_aside:
        if each.build:
            others.setdefault(each.name, {})[each.build.partition("/")[0]] = each
    groups: dict[tuple[str, ...], list[Candidate]] = {}
    for each in chosen:
        if each.build and each.name in others:
            groups.setdefault((each.build, *others[each.name]), []).append(each)
    for (taken, *rest), skills in groups.items():
        report.warn(
            "other-builds",
            f"took the build of {report.some([each.name for each in skills], 3)} in {taken}, "
            f"and not those in {', '.join(rest)}. To take another, pick it by its path, "
            f"as in --skill {others[skills[0].name][rest[0]].path}",
        )


def _warn_of_borrowed(opened: Opened, chosen: list[Candidate]) -> None:
    origins = borrowed(opened.source, (each.folder for each in chosen))
    found = [
        f"{each.name} from {origin}"
        for each in chosen
        if (origin := origins.get(each.folder))
        and not any(same_source(o, opened.spec.location) for o in (origin, f"github:{origin}"))
    ]
    if found:
        report.warn(
            "borrowed",
            f"{opened.spec.location} itself installed {report.some(found)}. "
            "To get their authors' updates, install them from there",
        )
