"""How origins and diffs are put, so that every command puts them alike."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skillctl.base.report import count, some
from skillctl.cli.output import Output

if TYPE_CHECKING:
    from skillctl.engine.upstream.outdated import NewSkill
    from skillctl.merging.diff import FileDiff
    from skillctl.store.lockfile import Entry

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": ""}


def origin_text(entry: "Entry") -> str:
    ref = f"#{entry.ref[:7] if entry.ref == entry.commit else entry.ref}" if entry.ref else ""
    is_implied = entry.commit is None or entry.commit.startswith(entry.ref or "-")
    return f"{entry.source}{ref}" + ("" if is_implied else f" at {(entry.commit or '')[:7]}")


def change_text(old: "Entry | None", new: "Entry") -> str:
    if old and old.source != new.source:
        return f"now from {origin_text(new)}"
    parts = []
    if old and old.commit and new.commit and old.commit != new.commit:
        parts.append(f"{old.commit[:7]} -> {new.commit[:7]}")
    if old and old.ref != new.ref:
        parts.append(f"now on {new.ref or 'the default branch'}")
    if old and old.path != new.path:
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


def mention_new_skills(out: Output, news: Sequence["NewSkill"]) -> None:
    """Give one line to each source that is not followed."""
    unfollowed = [each for each in news if not each.followed]
    for source in dict.fromkeys(each.source for each in unfollowed):
        names = [each.name for each in unfollowed if each.source == source]
        out.line((f"{source} has {count(len(names), 'new skill')}: {some(names, 3)}", "dim"))
