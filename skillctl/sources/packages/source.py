"""An installed package as a source."""

from collections.abc import Sequence
from pathlib import Path

from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree, join
from skillctl.base.hints import command
from skillctl.base.ignored import never_installed
from skillctl.base.report import short_path
from skillctl.formats.source.spec import SourceSpec
from skillctl.sources.packages import Package, npm, python
from skillctl.sources.source import Loaded, Source

# No command is given: the package may be the project's own, and a stranger's in a registry.
_INSTALL = "Install the project's dependencies"
_NO_ENVIRONMENT = "there is no .venv or venv, and none is active"


class PackageSource(Source):
    root_is_repository = False

    def __init__(self, package: Package, wanted: SourceSpec) -> None:
        nodes: Tree = {}
        for path, place in package.folders.items():
            found = read_tree(place.resolve(), _is_ignored)
            nodes |= {join(path, inner): node for inner, node in found.items() if inner}
        super().__init__(nodes, package.location.partition(":")[2].rpartition("/")[2])
        self.version = package.version
        self.listed = package.listed
        self._wanted = wanted

    def load(self, folder: str, locked: str | None = None) -> Loaded:
        """Load a skill. Another version than the lock's will do only if its files are the same."""
        if locked is None or self._wanted.ref in (None, self.version):
            return super().load(folder, locked)
        with ignoring("not-found"):
            loaded = super().load(folder, locked)
            if digest(loaded.tree) == locked:
                return loaded
        raise SkillError(
            "digest-mismatch",
            f"the lock needs {_named(self._wanted)}, but {self.version} is installed",
            f"{_INSTALL}, or follow the installed version with {command('update')}.",
        )


def open_package(spec: SourceSpec, folders: Sequence[Path]) -> PackageSource:
    kind, _, name = spec.location.partition(":")
    hint = f"{_INSTALL}, with this one among them, and retry."
    if kind == "python":
        package = next(python.installed(folders, name), None)
        places = list(map(short_path, python.sites(folders)))
        where = f"virtual environment ({places[0] if places else _NO_ENVIRONMENT})"
        hint += " For another environment, activate it, or put `poetry run` before this command."
    else:
        package, where = npm.installed(folders, name), "node_modules"
    if package is None:
        message = f"{_named(spec)} is not installed in the project's {where}"
        raise SkillError("source-not-found", message, hint)
    return PackageSource(package, spec)


def _is_ignored(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name == "node_modules" or never_installed(name)


def _named(spec: SourceSpec) -> str:
    return f"{spec.location.partition(':')[2]} {spec.ref or ''}".strip()
