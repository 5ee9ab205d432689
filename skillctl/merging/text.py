"""Merging and comparing one text file: with git where there is one, else with difflib."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import SequenceMatcher, diff_bytes, unified_diff
from pathlib import Path
from typing import Literal, NamedTuple

from skillctl.base.errors import SkillError
from skillctl.sources.git import process

Strategy = Literal["ours", "theirs", "markers"]
LF, CRLF = b"\n", b"\r\n"
_MARKED = re.compile(
    r"(?ms)^<{7} local\n(.*?)(?:^\|{7} base\n.*?)?^={7}\n(.*?)^>{7} upstream$",
)
# Text that goes on with the word or the sentence before it.
_CONTINUATION = re.compile(rb"[ \t,.;:!?)]|(?<=\w)[a-z\d]")
# A heading, a fence, a table's row or an indented line, which give their neighbours a meaning.
_STRUCTURE = re.compile(rb"(?m)^(?:[#|<> \t]|```|~~~|---|===)")


class MergedText(NamedTuple):
    content: bytes
    conflicted: bool


def merge_text(
    base: bytes, local: bytes, upstream: bytes, strategy: Strategy | None, is_markdown: bool = False
) -> MergedText:
    """Merge two versions. Line ends cause no conflict, since a checkout may convert them all."""
    versions = [local, base, upstream]
    merge = _merge_markdown if is_markdown else _merge
    content, conflicted = merge(list(map(_as_lf, versions)), strategy)
    if not conflicted and all(map(_is_mixed, versions)):
        # Where the raw lines merge too, that is exact even among lines that differ only in ends.
        raw = _merge(versions, None)
        if not raw.conflicted and _as_lf(raw.content) == content:
            return raw
    return MergedText(_restore_line_ends(content, base, local, upstream), conflicted)


def marked_sides(merged: bytes) -> list[tuple[list[str], list[str]]]:
    """The local and the upstream lines of each conflict between markers."""
    found = _MARKED.findall(_as_lf(merged).decode(errors="backslashreplace"))
    return [(ours.splitlines(), theirs.splitlines()) for ours, theirs in found]


def _merge_markdown(versions: list[bytes], strategy: Strategy | None) -> MergedText:
    """Merge prose, in which appended lines can follow whatever upstream made of the end."""
    local, base, upstream = versions
    usual = _merge(versions, strategy)
    end = _end_of_base(base, local)
    if end is None:
        return usual
    appended = local[end:] if base.endswith(LF) else local[end:].removeprefix(LF)
    still_new = _not_adopted(appended, base, upstream)
    if not usual.conflicted and still_new == appended:
        return usual
    content, conflicted = _merge([local[:end], base, upstream], strategy)
    if still_new:
        content = _ended(content) + still_new
    return MergedText(content, conflicted)


def _end_of_base(base: bytes, local: bytes) -> int | None:
    """Where the appended lines start, if the base's last three lines are intact before them."""
    ending = b"".join(base.splitlines(keepends=True)[-3:])
    if base and local.startswith(base):
        end = len(base)
    elif ending.strip() and local.count(ending) == 1:
        end = local.index(ending) + len(ending)
    else:
        return None
    # Where the base has no last line end, `echo >>` joins its text to the last line.
    is_edit = not base.endswith(LF) and _CONTINUATION.match(local, end)
    return None if is_edit or end == len(local) else end


def _not_adopted(appended: bytes, base: bytes, upstream: bytes) -> bytes:
    """Drop the appended lines that upstream has gained. Structured text goes whole or stays."""
    before, after = LF + base + LF, LF + upstream + LF
    block = LF + appended.strip(LF) + LF
    if block.strip() and after.count(block) > before.count(block):
        return b""
    if _STRUCTURE.search(appended):
        return appended
    gained = set(upstream.splitlines()) - set(base.splitlines()) - {b""}
    lines = appended.splitlines(keepends=True)
    return b"".join(line for line in lines if line.rstrip(LF) not in gained)


def _merge(versions: list[bytes], strategy: Strategy | None) -> MergedText:
    try:
        return _with_git(versions, strategy)
    except SkillError as error:
        if error.code != "git-missing":
            raise
        return _without_git(versions, strategy)


def _aligned(before: bytes, after: bytes) -> dict[int, int]:
    """For each line of `after` that is unchanged, its number in `before`."""
    removed, added = set(), set()
    old = new = 0
    for line in hunks(before, after).split(b"\n"):
        if start := re.match(rb"@@ -(\d+)\S* \+(\d+)", line):
            old, new = int(start[1]) - 1, int(start[2]) - 1
        elif line.startswith(b"-"):
            removed.add(old)
            old += 1
        elif line.startswith(b"+"):
            added.add(new)
            new += 1
        elif line.startswith(b" ") or not line:
            old += 1
            new += 1
    olds = (number for number in range(before.count(b"\n") + 1) if number not in removed)
    news = (number for number in range(after.count(b"\n") + 1) if number not in added)
    return dict(zip(news, olds, strict=False))


@contextmanager
def _as_files(versions: list[bytes]) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, str(number)) for number in range(len(versions))]
        for path, content in zip(paths, versions, strict=True):
            path.write_bytes(content)
        yield list(map(str, paths))


def hunks(before: bytes, after: bytes) -> bytes:
    """A unified diff without its two file lines, blind to CRLF."""
    versions = [_as_lf(before), _as_lf(after)]
    # difflib is quadratic, but for a small file quicker than starting git.
    if sum(each.count(b"\n") for each in versions) > 2000:
        with suppress(SkillError), _as_files(versions) as paths:
            patch = process.run(
                ["diff", "--no-index", "--no-color", "--no-ext-diff", "-U3", *paths]
            ).stdout
            if b"\n@@" in patch:
                return patch[patch.index(b"\n@@") + 1 :]
    old, new = (re.findall(rb"[^\n]*\n|[^\n]+", each) for each in versions)
    lines = list(diff_bytes(unified_diff, old, new))[2:]
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )


def _with_git(versions: list[bytes], strategy: Strategy | None) -> MergedText:
    with _as_files(versions) as paths:
        # Away from the project, whose own settings could change the markers.
        command = ["-C", str(Path(paths[0]).parent), "merge-file", "--stdout"]
        command += ["-Llocal", "-Lbase", "-Lupstream"]
        outcome = process.run([*command, *paths])
        # Its status is the number of conflicts, up to 127.
        if not 0 <= outcome.status < 128:
            raise SkillError(
                "git-failed", f"git could not merge: {outcome.stderr.strip()}", "Retry."
            )
        if outcome.status and strategy in ("ours", "theirs"):
            return MergedText(process.run([*command, f"--{strategy}", *paths]).stdout, True)
        return MergedText(outcome.stdout, outcome.status > 0)


def _without_git(versions: list[bytes], strategy: Strategy | None) -> MergedText:
    """Merge as diff3 does: untouched lines cut the file into stretches that merge alone."""
    local, base, upstream = (each.splitlines(keepends=True) for each in versions)
    in_local, in_upstream = _kept_lines(base, local), _kept_lines(base, upstream)
    anchors = [(at, in_local[at], in_upstream[at]) for at in sorted(in_local.keys() & in_upstream)]
    merged, conflicted = [], False
    starts = (0, 0, 0)
    for ends in [*anchors, (len(base), len(local), len(upstream))]:
        old, ours, theirs = (
            b"".join(lines[start:end])
            for lines, start, end in zip((base, local, upstream), starts, ends, strict=True)
        )
        if ours in (old, theirs) or theirs == old:
            merged.append(theirs if ours == old else ours)
        else:
            conflicted = True
            merged.append(_settle_conflict(ours, theirs, strategy))
        merged += base[ends[0] : ends[0] + 1]
        starts = (ends[0] + 1, ends[1] + 1, ends[2] + 1)
    return MergedText(b"".join(merged), conflicted)


def _settle_conflict(ours: bytes, theirs: bytes, strategy: Strategy | None) -> bytes:
    if strategy == "ours":
        return ours
    if strategy == "theirs":
        return theirs
    return b"<<<<<<< local\n%s=======\n%s>>>>>>> upstream\n" % (_ended(ours), _ended(theirs))


def _ended(text: bytes) -> bytes:
    return text + LF if text and not text.endswith(LF) else text


def _kept_lines(base: list[bytes], side: list[bytes]) -> dict[int, int]:
    blocks = SequenceMatcher(None, base, side).get_matching_blocks()
    return {old + n: new + n for old, new, size in blocks for n in range(size)}


def _as_lf(content: bytes) -> bytes:
    return content.replace(CRLF, LF)


def _is_mixed(content: bytes) -> bool:
    return 0 < content.count(CRLF) < content.count(LF)


def _restore_line_ends(merged: bytes, base: bytes, local: bytes, upstream: bytes) -> bytes:
    """End each line as the side that changed its end did, or else as it was.

    A side that converted the whole file decides for the other side's new lines too.
    """
    converted = _converted(base, local) or _converted(base, upstream)
    usual = converted or _usual_end(local) or _usual_end(upstream) or LF
    if not any(map(_is_mixed, (base, local, upstream))):
        return merged.replace(LF, usual)
    old, ours, theirs = (_ends_from(each, merged) for each in (base, local, upstream))
    *lines, unended = merged.split(LF)
    ended = []
    for number, line in enumerate(lines):
        was, mine, other = old.get(number), ours.get(number), theirs.get(number)
        if mine and other:
            ended.append(line + (other if mine == was else mine))
        else:
            ended.append(line + (converted or mine or other or usual))
    return b"".join([*ended, unended])


def _converted(base: bytes, side: bytes) -> bytes | None:
    """The end that this side gave to every line, if most of the base's had the other."""
    end = _usual_end(side)
    return end if _usual_end(base) not in (None, end) and not _is_mixed(side) else None


def _usual_end(content: bytes) -> bytes | None:
    if LF not in content:
        return None
    return CRLF if content.count(CRLF) * 2 > content.count(LF) else LF


def _ends_from(version: bytes, merged: bytes) -> dict[int, bytes]:
    """The ends that the merged text's lines have in one version, by their numbers."""
    ends = re.findall(rb"\r?\n", version)
    kept = _aligned(_as_lf(version), merged)
    return {new: ends[old] for new, old in kept.items() if old < len(ends)}
