"""prompt: the block of skills for a system prompt, or for a file such as AGENTS.md."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import replacing
from skillctl.base.filetree.disk import StrPath, read_regular
from skillctl.base.hints import plain_command
from skillctl.base.results import Named, Result, named
from skillctl.base.system import path_from
from skillctl.engine.prompt import chosen_skills, skills_block
from skillctl.formats.encoding import decode
from skillctl.formats.tokens import estimate_tokens
from skillctl.store.layers import Layers
from skillctl.store.lookup import warn_if_unsynced
from skillctl.store.revoked import warn_of_revoked
from skillctl.store.scan import warn_of
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.search.router import Match

_BEGIN, _END = "<!-- skillctl:begin -->", "<!-- skillctl:end -->"


class Prompt(Result):
    prompt: str
    skills: list[Named]
    tokens: int
    # With `write`: the file, and whether it had to change.
    path: str | None = None
    changed: bool = False


def prompt(
    store: Store,
    *,
    task: str | None = None,
    max_tokens: int | None = None,
    write: StrPath | None = None,
    dry_run: bool = False,
) -> Prompt:
    """Make the `<available_skills>` block, and with `write` keep it current in that file."""
    warn_if_unsynced(store)
    # The file is the team's, so it has neither this person's other folders nor their choices.
    layers = Layers(store) if write is None else Layers(store, [], with_disabled=True)
    view = layers.recalled_view()
    if write is not None and (revoked := warn_of_revoked(store)):
        view = view._replace(skills=[each for each in view.skills if each.name not in revoked])
    warn_of(view.problems)

    def rank(query: str, most: int) -> list["Match"]:
        from skillctl.search.ranker import Ranker

        return Ranker(layers).rank_for_model(view, query, most)

    skills = chosen_skills(view, rank, task, max_tokens)
    block = skills_block(skills)
    result = Prompt(prompt=block, skills=named(skills), tokens=estimate_tokens(block))
    if write is not None:
        path = Path(write).expanduser().absolute()
        result.path = str(path)
        result.changed = _write_block(path, block, store.root, dry_run)
    return result


def _write_block(path: Path, block: str, store_root: Path, dry_run: bool) -> bool:
    """Write the block between its markers, and return whether the file had to change."""
    real = Path(os.path.realpath(path))
    before = read_regular(real) if real.exists() else b""
    source = decode(before)
    text = source.text
    newline = "\r\n" if "\r\n" in text else "\n"
    folder = Path(path_from(path.parent, store_root)).as_posix()
    usage = (
        f"When a task fits one of these skills, read `{folder}/NAME/SKILL.md` and follow it.\n"
        f"If there is no such file, {plain_command('show NAME')} prints the skill."
    )
    marked = f"{_BEGIN}\n{usage}\n\n{block}\n{_END}" if block else f"{_BEGIN}\n{_END}"
    marked = marked.replace("\n", newline)
    if source.is_legacy:
        # Only ASCII is the same in every code page.
        marked = marked.encode("ascii", "xmlcharrefreplace").decode()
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
        if text:
            text += newline if text.endswith("\n") else newline * 2
        text += marked + newline
    if text != source.text and not dry_run:
        real.parent.mkdir(parents=True, exist_ok=True)
        with replacing(real, lambda location: read_regular(location) == before) as file:
            file.write(source.encode(text))
    return text != source.text
