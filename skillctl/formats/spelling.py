"""Spelling a source, or one skill of it, as a user would type it."""

import os
from pathlib import Path

from skillctl.formats.sourcespec import SourceSpec, without_credentials


def spell_source(spec: SourceSpec) -> str:
    """Spell a source for a command. The lock reads a path from the project, and a command not."""
    ref = f"#{spec.ref}" if spec.ref and spec.kind == "git" else ""
    if not os.path.isabs(spec.address):
        return spec.location + ref
    place = Path(spec.address)
    if not place.is_relative_to(Path.cwd()):
        return place.as_posix() + ref
    return "./" * place.is_dir() + place.relative_to(Path.cwd()).as_posix() + ref


def spell_pick(spec: SourceSpec, skill: str, page: str = "") -> str:
    """Spell the one argument that installs a skill, given by name or by path.

    `page` is the forge's page that the source was opened by, which alone can name its folder.
    """
    if spec.kind == "package":
        return f"{spec.location}@{skill}"
    if spec.location.startswith(("github:", "gitlab:")):
        inside = f"/{skill}" if "/" in skill else f"/{spec.path}".rstrip("/") + f"@{skill}"
        return f"{spec.location}{inside}{f'#{spec.ref}' if spec.ref else ''}"
    if page and spec.path:
        page = page.partition("#")[0]
        return f"{without_credentials(page) if '://' in page else page}#@{skill}"
    return f"{spell_source(spec)}{'' if spec.ref and spec.kind == 'git' else '#'}@{skill}"
