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


class MergedText(NamedTuple):
    content: bytes
    conflicted: bool


def merge_text(base: bytes, local: bytes, upstream: bytes, strategy: Strategy | None) -> MergedText:
    """Line ends are no part of the merge: a checkout may have converted every one of them."""
    ends_in_crlf = _is_crlf(upstream) if _is_crlf(local) == _is_crlf(base) else _is_crlf(local)
    versions = [each.replace(b"\r\n", b"\n") for each in (local, base, upstream)]
    try:
        content, conflicted = _with_git(versions, strategy)
    except SkillError as error:
        if error.code != "git-missing":
            raise
        content, conflicted = _without_git(versions, strategy)
    return MergedText(content.replace(b"\n", b"\r\n") if ends_in_crlf else content, conflicted)


def _is_crlf(content: bytes) -> bool:
    return content.count(b"\r\n") * 2 > content.count(b"\n")


@contextmanager
def _as_files(versions: list[bytes]) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, str(number)) for number in range(len(versions))]
        for path, content in zip(paths, versions, strict=True):
            path.write_bytes(content)
        yield list(map(str, paths))


def hunks(before: bytes, after: bytes) -> bytes:
    """A unified diff without its two file lines, blind to CRLF."""
    versions = [each.replace(b"\r\n", b"\n") for each in (before, after)]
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
    """diff3: lines that neither side touched cut the file into stretches that merge alone."""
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
            sides = (side if side[-1:] in b"\n" else side + b"\n" for side in (ours, theirs))
            marked = b"<<<<<<< local\n%s=======\n%s>>>>>>> upstream\n" % tuple(sides)
            merged.append({"ours": ours, "theirs": theirs}.get(strategy or "", marked))
        merged += base[ends[0] : ends[0] + 1]
        starts = (ends[0] + 1, ends[1] + 1, ends[2] + 1)
    return MergedText(b"".join(merged), conflicted)


def _kept_lines(base: list[bytes], side: list[bytes]) -> dict[int, int]:
    blocks = SequenceMatcher(None, base, side).get_matching_blocks()
    return {old + n: new + n for old, new, size in blocks for n in range(size)}
