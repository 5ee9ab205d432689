"""Keeping one marked block of skills current in a file such as AGENTS.md."""

import os
import re
import shutil
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular
from skillctl.base.filetree.writing import replacing
from skillctl.formats.encoding import decode

_BEGIN, _END = "<!-- skillctl:begin -->", "<!-- skillctl:end -->"


def write_block(path: Path, block: str, store_root: Path, *, dry_run: bool = False) -> bool:
    """Every byte outside the markers stays. Returns whether the file had to change."""
    real = Path(os.path.realpath(path))
    source = decode(read_regular(real) if real.exists() else b"")
    text, newline = source.text, "\r\n" if "\r\n" in source.text else "\n"
    folder = Path(os.path.relpath(store_root, path.absolute().parent)).as_posix()
    usage = (
        f"When a task fits one of these skills, read `{folder}/NAME/SKILL.md` and follow it.\n"
        "If there is no such file, `skillctl show NAME` prints the skill."
    )
    marked = f"{_BEGIN}\n{usage}\n\n{block}\n{_END}" if block else f"{_BEGIN}\n{_END}"
    marked = marked.replace("\n", newline)
    markers = list(re.finditer(rf"(?m)^(?:{_BEGIN}|{_END})(?=[ \t]*\r?$)", text))
    if [marker[0] for marker in markers] == [_BEGIN, _END]:
        text = text[: markers[0].start()] + marked + text[markers[1].end() :]
    elif markers:
        raise SkillError(
            "damaged-block",
            f"{path} should have one {_BEGIN} line and then one {_END} line",
            "Correct the markers, or delete them and the block.",
        )
    elif block:
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        text += gap + marked + newline
    if text != source.text and not dry_run:
        # Inside the block, a character that the file's encoding lacks can be an XML reference.
        content = source.bom + text.encode(source.encoding, _errors_for(source.encoding))
        real.parent.mkdir(parents=True, exist_ok=True)
        with replacing(real) as file:
            file.write(content)
            if real.exists():
                shutil.copymode(real, file.name)
    return text != source.text


def _errors_for(encoding: str) -> str:
    return "surrogateescape" if encoding.startswith("utf") else "xmlcharrefreplace"
