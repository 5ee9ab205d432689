"""Origins, diffs and unmet needs as text, so that every command shows them alike."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from skillctl.base.hints import command
from skillctl.base.report import count, some
from skillctl.cli.output import Output

if TYPE_CHECKING:
    from skillctl.engine.install.dependencies import InstalledSkill
    from skillctl.engine.needs.status import NeedStatus
    from skillctl.merging.diff import FileDiff
    from skillctl.store.lockfile import Entry

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": ""}
_LABELS = {
    "skill": "skills",
    "file": "files",
    "program": "programs",
    "system": "system",
    "variable": "variables",
    "python": "Python",
}
_ROOM = 62
_MOST_COMMANDS = 3


def origin_text(entry: "Entry", *, commit: bool = True) -> str:
    text = entry.source
    if entry.ref:
        text += f"#{entry.ref[:7] if entry.ref == entry.commit else entry.ref}"
    version = entry.tag or (entry.commit if commit else None)
    if version and not (entry.ref and version.startswith(entry.ref)):
        text += f" at {entry.tag or version[:7]}"
    return text


def change_text(old: "Entry | None", new: "Entry") -> str:
    if old is None:
        return ""
    if old.source != new.source:
        return f"now from {origin_text(new)}"
    parts = []
    if old.commit and new.commit and old.commit != new.commit:
        # If a tag was moved, only the commits tell.
        tags = (old.tag, new.tag) if old.tag != new.tag else (None, None)
        parts.append(f"{tags[0] or old.commit[:7]} -> {tags[1] or new.commit[:7]}")
    elif old.tag and new.tag and old.tag != new.tag:
        parts.append(f"{old.tag} -> {new.tag}")
    if old.ref != new.ref and not (parts and new.tag and new.ref == new.tag):
        parts.append(f"now on {new.ref or 'the default branch'}")
    if old.path != new.path:
        parts.append(f"moved to {new.path}")
    return ", ".join(parts)


def render_diffs(out: Output, files: list["FileDiff"]) -> None:
    for each in files:
        if not out.is_terminal:
            out.raw(each.patch.encode(errors="surrogateescape"))
            continue
        in_header = True
        for line in each.patch.removesuffix("\n").split("\n"):
            in_header = in_header and not line.startswith("@@")
            out.line((line, "bold" if in_header else _DIFF_STYLES.get(line[:1], "dim")))


def kind_of(status: "NeedStatus") -> str:
    return "system" if status.need.basis == "system" else status.kind


def render_arrival(out: Output, skill: "InstalledSkill", skills: int | None = None) -> None:
    why = f" {skill.tag}" if skill.tag else ""
    why += f" (for {some(list(skill.required_by), 1)})" if skill.required_by else ""
    why += f" (follows {skill.origin})" if skill.origin else ""
    why += "" if skills is None else f" ({count(skills, 'skill')})"
    out.line((" +", "green"), f" {skill.name}", (why, "dim"))


def render_unmet_needs(out: Output, unmet: Sequence["NeedStatus"], way_to_bundle: str) -> None:
    required = [each for each in unmet if each.required]
    if required:
        out.note(("Still needed:", "yellow"))
    for kind, label in _LABELS.items():
        for declared, note in ((True, ""), (False, " (inferred)")):
            names = [e.name for e in required if kind_of(e) == kind and e.declared == declared]
            if names:
                out.note(f"  {label:<10}", commonest(names, _ROOM - len(note)), (note, "dim"))
    mention_siblings(out, unmet)
    optional = [e.name for e in unmet if e.kind == "skill" and not (e.required or e.pick)]
    if optional:
        out.note((f"Optional skills: {commonest(optional, _ROOM)}", "dim"))
    elsewhere = [
        each.hint
        for each in required
        if (each.need.source and not each.pick) or each.need.basis == "home"
    ]
    for hint in list(dict.fromkeys(elsewhere))[:_MOST_COMMANDS]:
        out.hint(hint)
    if paths := {each.need.target for each in unmet if each.can_bundle}:
        out.hint(f"To copy in {count(len(paths), 'outside file')}, {way_to_bundle}.")
    if required and not out.dry_run:
        skills = {each.skill for each in required}
        deps = command("deps", *skills) if len(skills) == 1 else command("deps")
        out.hint(f"{deps} says what to do.")


def mentioned_siblings(needs: Sequence["NeedStatus"]) -> dict[str, list[str]]:
    """Give, for each source, the skills that others of it mention and that are not installed."""
    picks: dict[str, list[str]] = {}
    for source, pick in sorted({each.pick for each in needs if each.pick}):
        picks.setdefault(source, []).append(pick)
    return picks


def mention_siblings(out: Output, needs: Sequence["NeedStatus"]) -> None:
    for source, names in mentioned_siblings(needs).items():
        install = command("install", source, s=",".join(names))
        out.hint(f"To add the {count(len(names), 'skill')} mentioned and not installed: {install}")


def commonest(names: list[str], room: int) -> str:
    """Join as many names as fit on a line, the most needed first."""
    ordered = [name for name, _ in Counter(names).most_common()]
    fitting = (n for n in range(min(len(ordered), 12), 1, -1) if len(some(ordered, n)) <= room)
    return some(ordered, next(fitting, 1))
