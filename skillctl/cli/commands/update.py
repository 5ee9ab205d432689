from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from skillctl.base.hints import command
from skillctl.base.report import count, some
from skillctl.cli.options import (
    APPROVE,
    CHECK,
    DRY_RUN,
    FAIL_ON,
    NAMES_OR_ALL,
    NO_DEPS,
    RECURSIVE,
    YES,
)
from skillctl.cli.output import Output, Span
from skillctl.cli.parameters import flag, option, takes
from skillctl.cli.problems import choose_format
from skillctl.cli.render import change_text, render_arrival, render_unmet_needs
from skillctl.cli.session import Session, wrong_usage

if TYPE_CHECKING:
    from skillctl.operations.outdated import Outdated, UpstreamStatus
    from skillctl.operations.update import Updated

_MOST_PLACES = 5
_MOST_LINES = 4
_MOST_HINTS = 3
_Form = Literal["text", "json", "markdown"]


@takes(
    NAMES_OR_ALL,
    flag("--all", "Update every skill, as with no names."),
    option("--to REF", "Go to this branch, tag, commit or range."),
    option("--source SOURCE", "Take the named skills from this source from now on."),
    flag("--ours", "In a conflict, keep your side."),
    flag("--theirs", "In a conflict, take the author's side."),
    flag("--markers", "In a conflict, write both sides between markers."),
    NO_DEPS,
    FAIL_ON,
    APPROVE,
    option(
        "--format FORMAT", "text, json, or markdown for a pull request.", _Form, "text", name="form"
    ),
    DRY_RUN,
    YES,
)
def update(
    session: Session, names: list[str], all: bool, form: _Form, yes: bool, **flags: Any
) -> None:
    """Update skills, and keep your edits.

    The author's changes are merged with yours. A skill with a conflict stays exactly as it was,
    the others are updated, and the exit status is 1. After `install --follow`, the source's new
    skills are added too, those its marketplace renames take their new names, and those it has
    dropped are removed unless you have edited them.

    Examples:
        skillctl update
        skillctl update pdf --to v2.0
        skillctl update pdf --theirs
        skillctl update pdf --source pdf-v2.zip
    """
    from skillctl.cli.commands.install import offer_mentioned
    from skillctl.operations import update as operation

    session.out.may_ask = not yes
    if form != "markdown":
        choose_format(session.out, form)
    elif session.out.as_json:
        raise wrong_usage("--json and --format markdown exclude each other", "Give one of them.")
    if names:
        session.warn_of_unused("--all", "beside names")
    result = operation.update(session.store, names, _for_review=form == "markdown", **flags)
    if form == "markdown":
        from skillctl.cli.pull_request import pull_request_text

        session.out.raw("\n".join([*pull_request_text(result), ""]).encode())
        session.take_outcome(result)
    else:
        if session.shows(result):
            _render_update(session, flags["markers"], result)
        if not (result.errors or flags["no_deps"]):
            offer_mentioned(session, result.needs, fail_on=flags["fail_on"])


def _has_skills(result: "Updated") -> bool:
    return any((result.updated, result.unchanged, result.gone, result.added, result.removed))


def _render_update(session: Session, markers: bool, result: "Updated") -> None:
    out = session.out
    for each in result.updated:
        notes = [change_text(*each.entries), "your edits kept" if each.kept_edits else ""]
        detail = "; ".join(filter(None, notes))
        what = f"{each.name} ({detail})" if detail else each.name
        if each.renamed_from:
            out.did("Renamed", "rename", f"{each.renamed_from} to {what}")
        else:
            out.did("Updated", "update", what)
        if each.conflicts and markers:
            out.hint(f"Edit the markers out of {each.name} before an agent reads them.")
    for added in result.added:
        out.did("Added", "add", f"{added.name} ({added.tag})" if added.tag else added.name)
    for removed in result.removed:
        out.did("Removed", "remove", f"{removed.name} (retired from its library)")
    if result.installed:
        out.did("Installed", "install", count(len(result.installed), "skill"))
    for brought in result.installed:
        render_arrival(out, brought)
    for tag, total in Counter(each.new_tag for each in result.unchanged if each.new_tag).items():
        out.did("Locked", "lock", f"{count(total, 'unchanged skill')} at {tag}")
    for names, ref, update in result.newer_tags:
        what = f"{count(len(names), 'skill')} stay" if len(names) > 1 else f"{names[0]} stays"
        out.wrapped(f"{what} at {ref}; {update} takes the newest tag")
    current = [each for each in result.unchanged if not (each.has_newer_tag or each.new_tag)]
    if current or not (_has_skills(result) or result.error):
        out.line(f"Up to date: {session.count_skills(each.name for each in current)}")
    render_unmet_needs(out, result.needs, "install the skills that use them again, with --bundle")
    _render_conflicts(out, result)


def _render_conflicts(out: Output, result: "Updated") -> None:
    places = [
        (f"{skill.name}/{conflict.path}", sides)
        for skill in result.conflicted
        for conflict in skill.conflicts
        for sides in conflict.sides
    ]
    shown = places if out.verbose else places[:_MOST_PLACES]
    for file, (ours, theirs) in shown:
        out.note((f"In {file}:", "bold"))
        for side, style, lines in (("yours", "green", ours), ("upstream", "cyan", theirs)):
            first = lines if out.verbose else lines[:_MOST_LINES]
            for line in first or ["(deleted)"]:
                out.note((f"  {side:8} | ", style), line)
            if rest := len(lines) - len(first):
                out.note((f"  {side:8} | ", style), (f"(and {count(rest, 'more line')})", "dim"))
    if rest := len(places) - len(shown):
        out.note((f"And {count(rest, 'more place')}; -v shows them all.", "dim"))


@takes(NAMES_OR_ALL, CHECK, RECURSIVE)
def outdated(session: Session, names: list[str], check: bool, recursive: bool) -> None:
    """Show which skills have a newer version in their source.

    A skill is outdated only when its own files changed. One that is pinned to a tag or a commit
    never is, but newer tags are mentioned. So are skills that were renamed or deprecated.

    Examples:
        skillctl outdated
        skillctl outdated --check
    """
    from skillctl.operations import outdated as operation

    result = operation.outdated(session.store, names, check=check, recursive=recursive)
    session.show_stores(result, partial(_render_outdated, session))


def _render_outdated(session: Session, result: "Outdated") -> None:
    out = session.out
    notable = [s for s in result.skills if s.state in ("outdated", "gone") or s.newer_tags]
    retired = {each.name for each in result.retired}
    rows: list[list[Span]] = []
    # Skills that only have newer tags share a line.
    staying: dict[tuple[str, str, str], list[str]] = {}
    for each in notable:
        if each.state not in ("outdated", "gone"):
            key = (each.entries[1].source, each.state, _version_text(each))
            staying.setdefault(key, []).append(each.name)
            continue
        state = "retired" if each.name in retired else each.state
        if each.renamed_to and state == "gone":
            state = "renamed"
        style = "dim" if state == "gone" else "yellow"
        rows.append([(each.name, "bold"), (state, style), _version_text(each)])
    for (_, state, version), names in staying.items():
        rows.append([(some(names, 2), "bold"), (state, "dim"), version])
    for new in result.new:
        if new.followed:
            rows.append([(new.name, "bold"), ("new", "yellow"), f"in {new.source}"])
    out.table(rows, heading=("Skill", "State", "Version"))
    rest = {e.name for e in result.skills if e.state != "unknown"} - {e.name for e in notable}
    if (rest and out.is_terminal) or not (rows or result.failed):
        out.line(f"Up to date: {session.count_skills(rest, result.path)}")
    for each in result.skills:
        if each.deprecated:
            out.wrapped(f"{each.name} is {each.deprecated}", style="yellow")
    if others := [each for each in result.new if not each.followed]:
        sources, names = list(dict.fromkeys(e.source for e in others)), [e.name for e in others]
        out.line((f"New in {some(sources, 2)}, and not followed: {some(names, 3)}", "dim"))
    for name, way in result.ways.items():
        out.hint(f"{name} has another name: {way}.")
    renamed = {each.name for each in notable if each.renamed_to}
    if renamed - retired - result.ways.keys() or any(each.state == "outdated" for each in notable):
        out.hint(f"{command('update')} takes the new versions, and keeps your edits.")
    for newer in result.newer_tags[:_MOST_HINTS]:
        out.hint(f"A newer tag is taken only if you ask, as in {newer.command}.")


def _version_text(skill: "UpstreamStatus") -> str:
    locked, latest = skill.entries
    if skill.renamed_to:
        return f"now {skill.renamed_to}" + (" (inferred)" if skill.is_guess else "")
    if skill.state == "gone":
        return f"no longer in {latest.source}"
    newer = f"newer: {some(skill.newer_tags[::-1], 2)}" if skill.newer_tags else ""
    now = change_text(locked, latest) if skill.state == "outdated" else latest.tag or latest.ref
    if skill.state == "outdated" and locked == latest:
        now = "your edits are to an earlier version than the lock's"
    return "; ".join(filter(None, (now, newer)))
