"""The distributions in a project's virtual environment. Skills are in PKG/.agents/skills."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillctl.base.filetree.disk import read_regular
from skillctl.base.names import is_inner_path
from skillctl.formats.source.spec import python_name
from skillctl.sources.packages.package import Package, version_or_none

_SKILLS = ".agents/skills"
_SITES = ("lib/python*/site-packages", "lib/pypy*/site-packages", "Lib/site-packages")


def installed(folders: Sequence[Path], name: str | None = None) -> Iterator[Package]:
    """List the distributions of the project's environment, or only the one of this name."""
    for site in _sites(folders):
        for entry in sorted(os.listdir(site)):
            own, _, version = entry.removesuffix(".dist-info").partition("-")
            if entry.endswith(".dist-info") and name in (None, python_name(own)):
                found = _skill_folders(site, _text(site / entry / "RECORD"))
                yield Package(f"python:{python_name(own)}", version_or_none(version), found)


def _sites(folders: Sequence[Path]) -> list[Path]:
    """Find site-packages. The project's own environment wins over the active one, as for uv."""
    own = filter(None, (os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv", "venv"))
    active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    names = list(own)
    for environment in [*(each / name for each in folders for name in names), *map(Path, active)]:
        if sites := [site for pattern in _SITES for site in environment.glob(pattern)]:
            return [site for site in sites if site.is_dir()]
    return []


def _skill_folders(site: Path, record: str) -> dict[str, Path]:
    """RECORD lists a distribution's files. An editable one has a .pth that names their folder."""
    found = {}
    if _SKILLS in record:
        for path in re.findall(rf'(?m)^"?([^,\n]+?/{re.escape(_SKILLS)})/', record):
            found[path] = site / path
    for pth in re.findall(r"(?m)^([^/,\n]+\.pth),", record) if ".pth," in record else ():
        for line in _text(site / pth).splitlines():
            if line.strip() and os.path.isdir(root := site / line.strip()):
                found |= {p.relative_to(root).as_posix(): p for p in root.glob(f"*/{_SKILLS}")}
    return {path: place for path, place in found.items() if is_inner_path(path) and place.is_dir()}


def _text(path: Path) -> str:
    try:
        return read_regular(path).decode(errors="replace")
    except OSError:
        return ""
