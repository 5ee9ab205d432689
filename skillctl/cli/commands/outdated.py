from skillctl.base import report
from skillctl.cli.describe import change_text, report_failures
from skillctl.cli.options import Check, NamesOrAll
from skillctl.cli.session import CHECK_FAILED, Session
from skillctl.engine import upstream
from skillctl.engine.upstream import Upstream


def outdated(session: Session, names: NamesOrAll = None, check: Check = False) -> None:
    """See which skills have changed upstream.

    A skill is outdated only when its own files changed. One on a tag or a commit stays put, and
    newer tags are mentioned.

    Examples:
        skillctl outdated
        skillctl outdated --check
    """
    out = session.out
    skills = upstream.outdated(session.store, names or ())
    out.data(
        skills=[
            {
                "name": each.standing.name,
                "state": each.state,
                "commit": each.standing.entry and each.standing.entry.commit,
                "latest": each.entry.commit,
                "newer_tags": list(each.newer_tags),
            }
            for each in skills
        ]
    )
    notable = [s for s in skills if s.state in ("outdated", "gone") or s.newer_tags]
    out.table(
        [
            [
                (s.standing.name, "bold"),
                (s.state, "yellow" if s.state == "outdated" else "dim"),
                _detail(s),
            ]
            for s in notable
        ]
    )
    failed = {each.standing.name: each.error for each in skills if each.error}
    if not notable and not failed:
        out.line(f"Up to date: {report.count(len(skills), 'skill')}")
    report_failures(out, "could not check", failed)
    if check and any(each.state == "outdated" for each in skills):
        session.status = CHECK_FAILED


def _detail(skill: Upstream) -> str:
    if skill.state == "gone":
        return f"no longer in {skill.entry.source}"
    newer = f"newer: {report.some(list(skill.newer_tags)[::-1], 3)}" if skill.newer_tags else ""
    now = (
        change_text(skill.standing.entry, skill.entry)
        if skill.state == "outdated"
        else skill.entry.ref
    )
    return "; ".join(filter(None, (now, newer)))
