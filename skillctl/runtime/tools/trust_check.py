"""Checking whether a skill's code is trusted now, cheaply enough for every call of a tool."""

from itertools import chain
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.ignored import never_copied
from skillctl.base.stamps import Stamps, paths_below, take_stamps
from skillctl.engine import trust
from skillctl.engine.trust import Verdict
from skillctl.store.files import bundled_file
from skillctl.store.layout import GENERATION, LOCK
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store


class CodeState(NamedTuple):
    """A skill's code and the verdict on it. The skill is loaded again only when this changes.

    Data files are no part of it, so a tool that writes its own data is not restarted.
    """

    folder: str
    code: dict[str, str]
    verdict: Verdict


class TrustCheck(NamedTuple):
    # None for a skill that has no tools.
    state: CodeState | None = None
    # Its Python files and mcp.json, if it is due to be loaded.
    sources: dict[str, bytes] = {}  # noqa: RUF012
    # The stamps of the files that it rests on; None if they might not show a change.
    marks: object = None


def check_trust(store: Store, skill: StoredSkill, by_host: bool, before: TrustCheck) -> TrustCheck:
    """Check a skill's code. If no file has been touched since `before`, that result stands."""
    if not (files := trust.brings_tools(skill)):
        return TrustCheck()
    if not (by_host or trust.was_granted(skill)):
        return TrustCheck(CodeState(skill.folder, {}, Verdict("untrusted")))
    stamps = _stamps(store, skill)
    marks = (stamps, by_host) if stamps else None
    if marks and marks == before.marks:
        return before
    try:
        evidence = trust.evidence_of(store, skill)
        verdict = Verdict("trusted") if by_host else trust.verdict_on(skill, evidence)
        state = CodeState(skill.folder, evidence.code, verdict)
        is_due = state != before.state and verdict.state == "trusted"
        return TrustCheck(state, _sources(state, files) if is_due else {}, marks)
    except (SkillError, OSError) as error:
        verdict = Verdict("lapsed", f"it cannot be checked: {error}")
        return TrustCheck(CodeState(skill.folder, {}, verdict))


def _stamps(store: Store, skill: StoredSkill) -> Stamps | None:
    """Stamp the files that a verdict rests on."""
    records = (store.root / LOCK, store.root / GENERATION, trust.record_path(skill.folder))
    return take_stamps(chain(map(str, records), paths_below(skill.folder, never_copied)))


def _sources(state: CodeState, files: list[str]) -> dict[str, bytes]:
    """Read the code now, so that a later import gets this version whatever the disk holds then."""
    sources = {}
    for path in {*files, *(path for path in state.code if path.endswith(".py"))}:
        try:
            sources[path] = bundled_file(state.folder, path).read()
        except SkillError:
            # A link that leaves the skill is no part of it.
            if path in files:
                raise
    return sources
