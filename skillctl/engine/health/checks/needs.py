"""What skills need, and the store or this machine lacks."""

from collections.abc import Iterator

from skillctl.base import report
from skillctl.base.hints import arguments_for, command
from skillctl.base.results import Fact, skill_fact
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import check
from skillctl.engine.health.severity import ERROR, severity
from skillctl.engine.needs.status import NeedStatus
from skillctl.engine.upstream.locked import spec_of
from skillctl.formats.source.spec import spell_source

_NOUNS = {"variable": "the variable", "python": "the Python package"}


@check("needs")
def unmet(project: Project) -> Iterator[Fact]:
    """Give one fact for each required thing that is missing, however many skills need it."""
    groups: dict[tuple[str, ...], list[tuple[Fact, NeedStatus]]] = {}
    statuses = project.needs.statuses(None if project.is_whole else project.names, brief=True)
    for each in (each for each in statuses if not each.met):
        kind = (
            "" if each.kind != "skill" else "declared-skill" if each.declared else "inferred-skill"
        )
        folder = project.store.root / each.skill
        fact = skill_fact("unmet-need", folder, "", each.hint, kind=kind, need=each.need)
        grade = severity(fact, project.context_of(fact))
        # A missing file is mended in each skill's own way, unless one command bundles them all.
        entry = project.lock.skills.get(each.skill)
        is_plain = each.can_bundle and entry and not entry.renamed
        way = entry.source if entry and is_plain else each.hint if each.kind == "file" else ""
        groups.setdefault((grade, each.kind, each.name, way), []).append((fact, each))
    for (grade, *_), group in groups.items():
        yield _joined(project, group, grade)


def _joined(project: Project, group: list[tuple[Fact, NeedStatus]], grade: str) -> Fact:
    fact, first = max(group, key=lambda pair: pair[1].declared)
    names, hint = [each.skill for _, each in group], fact.hint
    noun = (
        "the system"
        if first.need.basis == "system"
        else _NOUNS.get(first.kind, f"the {first.kind}")
    )
    one, many = ("needs", "need") if first.declared else ("seems to need", "seem to need")
    message = f"{report.some(names, 3)} {many if len(group) > 1 else one} {noun} {first.name}"
    if first.can_bundle and first.kind == "file" and len(group) > 1:
        entries = [project.lock.skills[name] for name in names]
        source = spell_source(spec_of(project.store, entries[0]))
        hint = (
            f"Run {command('install', source, s=','.join(e.path for e in entries), bundle=True)}."
        )
    if grade == ERROR:
        hint = f"{hint} Or do without: {command('remove', *arguments_for(names))}."
    return fact._replace(message=message, hint=hint)
