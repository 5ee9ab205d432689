"""An update's result, its warnings, and its summary for a reviewer."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.base.results import (
    Failure,
    Named,
    Record,
    Result,
    Skipped,
    by_cause,
    failures,
    internal,
    named,
)
from skillctl.engine.install.dependencies import InstalledSkill
from skillctl.engine.needs.status import NeedStatus
from skillctl.engine.screen import HeldBack
from skillctl.engine.trust import has_lapsed
from skillctl.engine.upstream.latest import Upstream
from skillctl.engine.upstream.survey import NewerTag, way_to_successor
from skillctl.formats.header import read_header
from skillctl.formats.model import Finding
from skillctl.merging.diff import FileDiff, diff_trees
from skillctl.merging.text import Strategy
from skillctl.merging.trees import Conflict
from skillctl.operations.update.merge import Merge
from skillctl.rules.audit import new_findings
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store


class MergedSkill(Record):
    name: str
    commit: str | None
    conflicts: list[Conflict]
    kept_edits: bool = False
    renamed_from: str | None = None
    # The lock entry before and after.
    entries: tuple[Entry | None, Entry] = internal()


class UnchangedSkill(Named):
    has_newer_tag: bool = internal()
    # If the same files are locked at another tag now.
    new_tag: str | None = internal()


class AddedSkill(Named):
    source: str
    commit: str | None
    tag: str | None = internal()


class Updated(Result):
    updated: list[MergedSkill]
    conflicted: list[MergedSkill]
    unchanged: list[UnchangedSkill]
    # The new and the retired skills of followed libraries.
    added: list[AddedSkill]
    removed: list[Named]
    gone: list[Named]
    failed: list[Failure]
    # The skills that the new versions require, and those of them that had to be left out.
    installed: list[InstalledSkill]
    skipped: list[Skipped]
    # The unmet needs of the new versions.
    needs: list[NeedStatus]
    newer_tags: Sequence[NewerTag] = internal(default=())
    # By skill: what it was renamed to if it is gone, and how it is deprecated.
    successors: Mapping[str, str] = internal(default={})
    deprecated: Mapping[str, str] = internal(default={})
    reviews: Mapping[str, "Review"] = internal(default={})


def warn_of_merges(
    store: Store, merges: list[Merge], strategy: Strategy | None, applied: list[Merge]
) -> None:
    settled = f"; settled with --{strategy}" if strategy else ""
    if strategy == "markers":
        settled = "; left for you to settle"
    for each in merges:
        for conflict in each.conflicts:
            place = f"{each.name}/{conflict.path}".removesuffix("/.")
            report.warn("conflict", f"conflict in {place}: {conflict.reason}{settled}")
    for each in applied:
        name = each.new_name
        if has_lapsed(store, name):
            message = f"the trust in {name} has lapsed; renew it with {command('trust', name)}"
            report.warn("trust-lapsed", message)


def warn_of_idle(store: Store, idle: list[Upstream]) -> None:
    for each in idle:
        if each.successor:
            report.warn("gone-upstream", f"{renaming_of(each)}: {way_to_successor(store, each)}")
        elif each.state == "gone":
            message = (
                f"{each.installed.name} is no longer in {each.entry.source}; your copy is kept"
            )
            report.warn("gone-upstream", message)
    kept = [each.installed for each in idle if each.state != "gone"]
    if missing := [each.name for each in kept if each.state == "missing"]:
        message = f"missing from the store: {report.some(missing)}; {command('sync')} restores that"
        report.warn("missing", message)


def renaming_of(upstream: Upstream) -> str:
    assert upstream.successor is not None
    said = f"{upstream.installed.name} was renamed to {upstream.successor.skill.name}"
    return f"{said} (inferred)" if upstream.successor.is_guess else said


def conflict_error(stuck: list[Merge], source: str | None) -> SkillError:
    """Say which skills have conflicts, and give the commands that settle the first."""
    name = stuck[0].name
    old, new = stuck[0].upstream.installed.entry, stuck[0].pending.entry
    to = (new.ref or "HEAD") if old and new.commit and old.ref != new.ref else None
    if source is None:
        preview = command("diff", name, to=to, upstream=not to)
        update = command("update", name, to=to)
    else:
        preview = command("diff", name)
        update = command("update", name, source=source)
    return SkillError(
        "conflict",
        f"not updated, because of conflicts: {report.some([each.name for each in stuck])}",
        f"See {preview}. Then run {update} with --ours, --theirs or --markers.",
    )


def result_of(
    done: list[Merge], stuck: list[Merge], idle: list[Upstream], failed: dict[str, SkillError]
) -> Updated:
    return Updated(
        updated=list(map(_applied, done)),
        conflicted=list(map(_described, stuck)),
        unchanged=[
            UnchangedSkill(
                name=each.installed.name,
                has_newer_tag=bool(each.newer_tags),
                new_tag=each.entry.tag if each.entry != each.installed.entry else None,
            )
            for each in idle
            if each.state != "gone"
        ],
        gone=named(each.installed.name for each in idle if each.state == "gone"),
        successors={e.installed.name: e.successor.skill.name for e in idle if e.successor},
        failed=failures(failed),
        added=[],
        removed=[],
        installed=[],
        skipped=[],
        needs=[],
        errors=_errors(failed),
    )


def _errors(failed: dict[str, SkillError]) -> list[SkillError]:
    held = [name for name, error in failed.items() if isinstance(error, HeldBack)]
    others = by_cause("could not update", {n: e for n, e in failed.items() if n not in held})
    return [*others, HeldBack(held)] if held else others


def _applied(merge: Merge) -> MergedSkill:
    skill = _described(merge)
    skill.kept_edits = merge.keeps_edits
    if merge.new_name != merge.name:
        skill.name, skill.renamed_from = merge.new_name, merge.name
    return skill


def _described(merge: Merge) -> MergedSkill:
    return MergedSkill(
        name=merge.name,
        commit=merge.pending.entry.commit,
        conflicts=merge.conflicts,
        entries=(merge.upstream.locked, merge.pending.entry),
    )


class Review(NamedTuple):
    # What the headers say, before and after.
    versions: tuple[str | None, str | None]
    tags: tuple[str | None, str | None]
    files: list[FileDiff]
    findings: list[Finding]


def review(
    name: str, before: Tree, after: Tree, tags: tuple[str | None, str | None] = (None, None)
) -> Review:
    return Review(
        (_version(before), _version(after)),
        tags,
        diff_trees(name, before, after),
        new_findings(after, before, "medium"),
    )


def _version(tree: Tree) -> str | None:
    try:
        return read_header(tree).version
    except SkillError:
        return None
