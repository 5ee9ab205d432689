"""How grave each fact is. Every command that judges a skill asks here."""

from typing import Literal, NamedTuple

from skillctl.base.results import Fact

View = Literal["check", "doctor", "validate", "audit"]
# Whose a skill is. One that you wrote or have edited is "own", and so is the store itself.
Standing = Literal["own", "unedited", "approved"]
ERROR, WARNING, NOTE, APPROVED = "error", "warning", "note", "approved"


class _Row(NamedTuple):
    own: str
    unedited: str
    approved: str
    # For `doctor`, which asks about this machine, if that differs. It heeds no approval.
    doctor: str | None = None


# A fact's row is its `kind`, or else its code.
# fmt: off
_TABLE = {
    #                            own      unedited approved  doctor
    # What `validate` finds. A linked agent matters only if it skips the skill for that very fault,
    # by rules/agent_rules.toml. None does for a dead link.
    "skipped":              _Row(ERROR,   ERROR,   APPROVED),
    # A header, a role or an mcp.json that cannot be used.
    "broken":               _Row(ERROR,   ERROR,   APPROVED),
    # Any other error, such as a dead link (missing-file) or a wrong name.
    "breach":               _Row(ERROR,   WARNING, APPROVED),
    "advice":               _Row(WARNING, WARNING, APPROVED),
    # A warning that concerns no linked agent, or that the needs tell better.
    "remark":               _Row(NOTE,    NOTE,    APPROVED),

    # What `audit` finds. "barred" is any finding that a policy's audit refuses.
    "barred":               _Row(ERROR,   ERROR,   ERROR),
    "high":                 _Row(ERROR,   ERROR,   APPROVED),
    "medium":               _Row(WARNING, WARNING, APPROVED),
    "low":                  _Row(NOTE,    NOTE,    APPROVED),

    # Needs. A guess about someone else's skill is never an error.
    "declared-skill":       _Row(ERROR,   ERROR,   ERROR,    WARNING),
    "inferred-skill":       _Row(ERROR,   WARNING, ERROR,    WARNING),
    "unmet-need":           _Row(WARNING, WARNING, WARNING),

    # The lock and the policy. "setup" is a store, lock or settings that cannot be read.
    "setup":                _Row(ERROR,   ERROR,   ERROR),
    "missing":              _Row(ERROR,   ERROR,   ERROR),
    "stale":                _Row(ERROR,   ERROR,   ERROR),
    "modified":             _Row(ERROR,   ERROR,   APPROVED),
    "policy":               _Row(ERROR,   ERROR,   ERROR),

    # Agents' folders. Links depend on the machine, and so do not fail CI.
    "other-version":        _Row(ERROR,   ERROR,   WARNING),
    "plugin-parts":         _Row(NOTE,    NOTE,    NOTE),
    "still-visible":        _Row(NOTE,    NOTE,    NOTE),
    "link":                 _Row(WARNING, WARNING, WARNING,  ERROR),
}
# fmt: on
_ALWAYS_WARNINGS = """
    archives-visible deprecated ignored-by-git listed-twice nested-stores no-agent no-match
    not-loaded not-verified over-budget role shared-folder still-needed tracked-link twin
    unknown-agent unlocked untrusted-folder
"""
_TABLE |= dict.fromkeys(_ALWAYS_WARNINGS.split(), _Row(WARNING, WARNING, WARNING))
# --allow-modified approves these.
_EDITS = ("modified", "other-version")


class Context(NamedTuple):
    view: View
    standing: Standing = "own"
    # Whether a skill is the project's to mend. For `check`, one in a per-user folder is not. For
    # `doctor`, only the store's are.
    is_ours: bool = True
    allow_modified: bool = False


def severity(fact: Fact, context: Context) -> str:
    if context.view in ("validate", "audit"):
        # They judge a skill by itself, for its author or a reviewer.
        return fact.level or ("high" if context.view == "audit" else ERROR)
    kind = fact.kind or fact.code
    row = _TABLE[kind]
    standing = "approved" if context.allow_modified and kind in _EDITS else context.standing
    grade: str = (context.view == "doctor" and row.doctor) or getattr(row, standing)
    return WARNING if grade == ERROR and not context.is_ours else grade
