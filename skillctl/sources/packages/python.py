"""The distributions in a project's virtual environment. Skills are in PKG/.agents/skills."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from skillctl.base.filetree.disk import read_regular
from skillctl.base.names import is_inner_path
from skillctl.formats.source.spec import python_name
from skillctl.sources.packages import Package, version_or_none

_SKILLS = ".agents/skills"
_SITES = ("lib/python*/site-packages", "lib/pypy*/site-packages", "Lib/site-packages")


def installed(folders: Sequence[Path], name: str | None = None) -> Iterator[Package]:
    """List the distributions of the project's environment, or only the one of this name."""
    for site in sites(folders):
        for entry in sorted(os.listdir(site)):
            own, _, version = entry.removesuffix(".dist-info").partition("-")
            if entry.endswith(".dist-info") and name in (None, python_name(own)):
                found = _skill_folders(site / entry)
                yield Package(f"python:{python_name(own)}", version_or_none(version), found)


def sites(folders: Sequence[Path]) -> list[Path]:
    """Find site-packages. The project's own environment wins over the active one, as for uv."""
    names = (os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv", "venv")
    own = [folder / name for folder in folders for name in names if name]
    active = [Path(each) for each in map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")) if each]
    for environment in own + active:
        if found := [site for pattern in _SITES for site in environment.glob(pattern)]:
            return [site for site in found if site.is_dir()]
    return []


def _skill_folders(info: Path) -> dict[str, Path]:
    """RECORD lists a distribution's files, unless it is editable."""
    record = _text(info / "RECORD")
    found = {}
    if _SKILLS in record:
        for path in re.findall(rf'(?m)^"?([^,\n]+?/{re.escape(_SKILLS)})/', record):
            found[path] = info.parent / path
    for root in _editable_roots(info, record):
        for package in _packages_in(root, _text(info / "top_level.txt").split()):
            if (place := package / _SKILLS).is_dir():
                found[place.relative_to(root).as_posix()] = place
    return {path: place for path, place in found.items() if is_inner_path(path) and place.is_dir()}


def _editable_roots(info: Path, record: str) -> list[Path]:
    """List the folders that an editable distribution is imported from."""
    if ".pth," not in record:
        return []
    lines: list[str] = []
    for pth in re.findall(r"(?m)^([^/,\n]+\.pth),", record):
        lines += filter(None, map(str.strip, _text(info.parent / pth).splitlines()))
    if roots := [info.parent / line for line in lines if os.path.isdir(info.parent / line)]:
        return roots
    # Its .pth starts an import hook, which must not be run. The installer noted the project.
    with suppress(ValueError, LookupError, TypeError):
        origin = json.loads(_text(info / "direct_url.json"))
        if origin["dir_info"]["editable"]:
            from urllib.request import url2pathname

            project = Path(url2pathname(urlsplit(origin["url"]).path))
            return [project, project / "src"]
    return []


def _packages_in(root: Path, declared: list[str]) -> Iterator[Path]:
    """Yield the folders that may hold skills: the top ones, and the packages of a namespace."""
    tops = [root / name for name in declared] or sorted(root.glob("*/"))
    yield from tops
    for top in tops:
        if top.name.isidentifier() and top.name != "build" and not (top / "__init__.py").exists():
            for pattern in ("*/__init__.py", "*/*/__init__.py"):
                yield from (each.parent for each in sorted(top.glob(pattern)))


def _text(path: Path) -> str:
    try:
        return read_regular(path).decode(errors="replace")
    except OSError:
        return ""
