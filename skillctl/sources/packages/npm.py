"""The packages in a project's node_modules."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within, read_regular
from skillctl.sources.packages.package import Package, version_or_none

_SKILLS = ("skills", "dist/skills", ".agents/skills")


def with_skills(folders: Sequence[Path]) -> Iterator[Package]:
    """List the packages that ship skills. The others' package.json is not even read."""
    return (_package(name, root) for name, root in _top_level(folders) if _skill_folders(root))


def installed(folders: Sequence[Path], name: str) -> Package | None:
    """Find a package as Node would from the project, or else from a package that lists it."""
    if root := _resolve(name, folders):
        return _package(name, root)
    waiting, seen = [root for _, root in _top_level(folders)], set()
    for declarer in waiting:
        # pnpm keeps a package's dependencies beside its real folder.
        real = Path(os.path.realpath(declarer))
        for listed in _listed_packages(real) if real not in seen else ():
            if root := _resolve(listed, (real, *real.parents)):
                if listed == name:
                    return _package(name, root)
                waiting.append(root)
        seen.add(real)
    return None


def _resolve(name: str, folders: Iterable[Path]) -> Path | None:
    roots = (folder / "node_modules" / name for folder in folders)
    return next((root for root in roots if os.path.isfile(root / "package.json")), None)


def _top_level(folders: Sequence[Path]) -> list[tuple[str, Path]]:
    found: dict[str, Path] = {}
    for modules in (folder / "node_modules" for folder in folders):
        for top in _visible(modules):
            scoped = [f"{top}/{each}" for each in _visible(modules / top)] if top[0] == "@" else []
            for name in scoped or [top]:
                found.setdefault(name, modules / name)
    return [(name, root) for name, root in found.items() if os.path.isfile(f"{root}/package.json")]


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
    path = root / "package.json"
    try:
        manifest = json.loads(read_regular(path, limits.HEADER_FILE))
    except (OSError, ValueError, RecursionError, SkillError) as error:
        report.warn(
            "ignored-file", f"ignored {report.short_path(path)}, which cannot be read: {error}"
        )
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _listed(manifest: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(listed) if isinstance(listed := manifest.get("skills"), list) else ()


def _listed_packages(root: Path) -> list[str]:
    entries = _listed(_manifest(root))
    sources = [str(each.get("source") if isinstance(each, dict) else each) for each in entries]
    return [each[4:] for each in sources if each.startswith("npm:") and ".." not in each]
