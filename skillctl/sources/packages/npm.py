"""The packages in the node_modules of a project and of its workspace."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within, read_regular
from skillctl.base.filetree.symlinks import is_link
from skillctl.formats import yamltext
from skillctl.formats.encoding import decode
from skillctl.sources.packages import Package, version_or_none

_SKILLS = ("skills", "dist/skills", ".agents/skills")


def with_skills(folders: Sequence[Path]) -> Iterator[Package]:
    """List the packages that ship skills. The others' package.json is not even read."""
    for name, root in _dependencies(folders).items():
        if _skill_folders(root):
            yield _package(name, root)


def installed(folders: Sequence[Path], name: str) -> Package | None:
    """Find a package that the project or its workspace has, or else that another one lists."""
    if root := _resolve(name, folders):
        return _package(name, root)
    dependencies = _dependencies(folders)
    if name in dependencies:
        return _package(name, dependencies[name])
    waiting = list(dependencies.values())
    seen = set()
    for declarer in waiting:
        # pnpm keeps a package's dependencies beside its real folder.
        real = Path(os.path.realpath(declarer))
        if real in seen:
            continue
        seen.add(real)
        for listed in _listed_packages(real):
            if root := _resolve(listed, (real, *real.parents)):
                if listed == name:
                    return _package(name, root)
                waiting.append(root)
    return None


def _resolve(name: str, folders: Iterable[Path]) -> Path | None:
    roots = (folder / "node_modules" / name for folder in folders)
    return next((root for root in roots if os.path.isfile(root / "package.json")), None)


def _dependencies(folders: Sequence[Path]) -> dict[str, Path]:
    """Find the project's packages, then those that only its workspace's members have."""
    own = _top_level(folders)
    of_members: dict[str, list[Path]] = {}
    for folder in folders:
        for member in _members(folder):
            for name, root in _top_level([member]).items():
                of_members.setdefault(name, []).append(root)
    # The newest, and not the nearest, so that every folder of the project gets the same one.
    return own | {name: _newest(roots) for name, roots in of_members.items() if name not in own}


def _newest(roots: list[Path]) -> Path:
    def version(root: Path) -> list[int]:
        return list(map(int, re.findall(r"\d{1,9}", str(_manifest(root).get("version")))[:3]))

    return max(roots, key=version) if len(set(map(os.path.realpath, roots))) > 1 else roots[0]


def _members(folder: Path) -> list[Path]:
    """List the members of a workspace of pnpm, npm, Yarn or Bun."""
    declared = None
    if (pnpm := folder / "pnpm-workspace.yaml").is_file():
        declared = _read(pnpm, lambda content: yamltext.parse(decode(content).text))
    elif (folder / "package.json").is_file():
        declared = _manifest(folder).get("workspaces")
    patterns = declared.get("packages") if isinstance(declared, dict) else declared
    members: set[Path] = set()
    if isinstance(patterns, list):
        for pattern in map(str, patterns):
            found = _matching(folder, pattern.removeprefix("!").split("/"))
            members = members - found if pattern.startswith("!") else members | found
    return sorted(members)


def _matching(folder: Path, parts: list[str]) -> set[Path]:
    """Match a glob. The `**` of pathlib and of wcmatch would walk every node_modules."""
    if not parts:
        return {folder}
    first, *rest = parts
    found = _matching(folder, rest) if first in ("", ".", "**") else set()
    for name in _visible(folder):
        inner = folder / name
        if name == "node_modules" or not fnmatchcase(name, first) or not inner.is_dir():
            continue
        if first != "**":
            found |= _matching(inner, rest)
        elif not is_link(inner):
            found |= _matching(inner, parts)
    return found


def _top_level(folders: Sequence[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for modules in (folder / "node_modules" for folder in folders):
        for top in _visible(modules):
            scoped = [f"{top}/{each}" for each in _visible(modules / top)] if top[0] == "@" else []
            for name in scoped or [top]:
                found.setdefault(name, modules / name)
    return {name: root for name, root in found.items() if os.path.isfile(f"{root}/package.json")}


def _visible(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(name for name in os.listdir(folder) if name[0] != ".")
    return []


def _package(name: str, root: Path) -> Package:
    manifest = _manifest(root)
    version = version_or_none(manifest.get("version"))
    return Package(f"npm:{name}", version, _skill_folders(root), _listed(manifest))


def _skill_folders(root: Path) -> dict[str, Path]:
    if os.path.isfile(f"{root}/SKILL.md"):
        return {"": root}
    present = [each for each in _SKILLS if os.path.isdir(f"{root}/{each}")]
    return {each: root / each for each in present if is_within(root / each, root)}


def _manifest(root: Path) -> dict[str, Any]:
    return _read(root / "package.json", json.loads)


def _read(path: Path, parse: Callable[[bytes], Any]) -> dict[str, Any]:
    try:
        manifest = parse(read_regular(path, limits.HEADER_FILE))
    except (OSError, ValueError, RecursionError, SkillError) as error:
        report.warn(
            "ignored-file", f"ignored {report.short_path(path)}, which cannot be read: {error}"
        )
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _listed(manifest: dict[str, Any]) -> tuple[Any, ...]:
    listed = manifest.get("skills")
    return tuple(listed) if isinstance(listed, list) else ()


def _listed_packages(root: Path) -> list[str]:
    entries = _listed(_manifest(root))
    sources = [str(each.get("source") if isinstance(each, dict) else each) for each in entries]
    return [each[4:] for each in sources if each.startswith("npm:") and ".." not in each]
