"""Importing a skill's tools.py: from source only, and apart from the host and other skills."""

import builtins
import importlib.util
import itertools
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    ModuleSpec,
    SourceFileLoader,
)
from types import CodeType, ModuleType
from typing import Any

from skillctl.base.filetree.disk import is_within
from skillctl.runtime.tools.meta import SkillMeta
from skillctl.runtime.tools.registry import SKILL_REGISTRY, Loading, loading

_numbers = itertools.count(1)


class PrivatePackage:
    """One version of a skill's Python files, under a package name that no other code has."""

    def __init__(self, folder: str, sources: dict[str, bytes]) -> None:
        self.name = f"_skillctl_tools_{next(_numbers)}"
        self.folder = os.path.realpath(folder)
        # By their full paths, as they were at the trust check.
        self.sources = {os.path.join(self.folder, *p.split("/")): sources[p] for p in sources}
        self._module = ModuleType(self.name)
        self._module.__path__ = [self.folder]

    def import_tools(self, skill: str) -> list[SkillMeta]:
        """Run tools.py, and return what it registers."""
        sys.modules[self.name] = self._module
        _packages[self.name] = self
        _forget_finders(self.folder)
        if _finder not in sys.path_hooks:
            sys.path_hooks.insert(0, _finder)
        if _kept_finder not in sys.meta_path:
            sys.meta_path.insert(0, _kept_finder)
        current = Loading(skill, [])
        token = loading.set(current)
        try:
            importlib.import_module(f"{self.name}.tools")
        finally:
            loading.reset(token)
        return current.tools

    def forget(self) -> None:
        """Drop its modules, also those that it reached through `sys.path`."""
        if _packages.pop(self.name, None) is None:
            return
        for name, module in sys.modules.copy().items():
            loader = getattr(module, "__dict__", {}).get("__loader__")
            is_ours = isinstance(loader, _Loader) and loader.package is self
            if is_ours or name.partition(".")[0] == self.name:
                sys.modules.pop(name, None)
        _forget_finders(self.folder)

    def own_import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """Stand in for `__import__`, so that `import helper` finds the skill's own helper.py.

        It also answers `src.tools.registry`, where skills for the Tuffy agent find the registry.
        """
        top = name.partition(".")[0]
        if level == 0 and name in ("src.tools", "src.tools.registry"):
            return _tuffy_modules()[name if fromlist else "src"]
        if level == 0 and self._is_own(top):
            module = __import__(f"{self.name}.{name}", globals, locals, fromlist)
            return module if fromlist else sys.modules[f"{self.name}.{top}"]
        return __import__(name, globals, locals, fromlist, level)

    def _is_own(self, name: str) -> bool:
        if name in sys.stdlib_module_names or name == "skillctl":
            return False
        for folder in self._search_path():
            files = _module_files(os.path.join(folder, name))
            if any(file in self.sources or os.path.isfile(file) for file in files):
                return True
        place = os.path.join(self.folder, name)
        holds_code = self.holds_files(place)
        # As in Python itself, a plain folder yields to an installed package of its name. Another
        # plain folder is no such package: on Windows, Python's own Lib answers to `lib`.
        with suppress(ValueError):
            if holds_code or os.path.isdir(place):
                other = importlib.util.find_spec(name)
                return other is None or (holds_code and other.origin is None and _is_bare(other))
        return False

    def _search_path(self) -> list[str]:
        """Give the skill's folder, and those inside it that its code has put on `sys.path`.

        Imported under their plain names, their modules would answer for other skills' too.
        """
        folders = list(self._module.__path__)
        for entry in map(os.path.abspath, sys.path):
            is_new = entry.startswith(self.folder + os.sep) and entry not in folders
            if is_new and _is_skill_code(entry, self.folder) and not _holds_packages(entry):
                folders.append(entry)
        self._module.__path__ = folders
        return folders

    def holds_files(self, place: str) -> bool:
        return any(file.startswith(place + os.sep) for file in self.sources)


# Those that are loaded, by name, the latest last.
_packages: dict[str, PrivatePackage] = {}


def _forget_finders(folder: str) -> None:
    for path in list(sys.path_importer_cache):
        if _is_skill_code(path, folder):
            sys.path_importer_cache.pop(path, None)


def _is_skill_code(path: str, folder: str) -> bool:
    """Whether a path is in a skill, but not in the host's environment, which a skill may hold."""
    is_environment = is_within(sys.prefix, folder) and is_within(path, sys.prefix)
    return is_within(path, folder) and not is_environment


def _finder(path: str) -> FileFinder:
    """Give the finder for a folder inside a loaded skill. It is a hook for `sys.path_hooks`."""
    holders = [each for each in _packages.copy().values() if _is_skill_code(path, each.folder)]
    if not holders or not os.path.isdir(path):
        raise ImportError
    # A module that is reached through `sys.path` belongs to the skill's latest version.
    loader: Any = partial(_Loader, holders[-1])
    return FileFinder(path, (ExtensionFileLoader, EXTENSION_SUFFIXES), (loader, [".py"]))


class _KeptFinder:
    """Finds a private package's modules among the files that it was loaded with.

    So a call that began before a save or an update ends on the code that it began with.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if (package := _packages.get(name.partition(".")[0])) is None:
            return None
        places = [os.path.join(each, name.rpartition(".")[2]) for each in path or ()]
        for file in (file for place in places for file in _module_files(place)):
            if file in package.sources:
                loader = _Loader(package, name, file)
                return importlib.util.spec_from_file_location(name, file, loader=loader)
        # A plain folder of modules, which may have left the disk.
        if gone := [p for p in places if package.holds_files(p) and not os.path.isdir(p)]:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = gone
            return spec
        return None


_kept_finder = _KeptFinder()


def _module_files(place: str) -> tuple[str, str]:
    return os.path.join(place, "__init__.py"), f"{place}.py"


def _is_bare(namespace: ModuleSpec) -> bool:
    """Whether a namespace is only some folder on the path, and not in an installed package."""
    places = namespace.submodule_search_locations or ()
    return not any(_holds_packages(os.path.dirname(each)) for each in places)


class _Loader(SourceFileLoader):
    def __init__(self, package: PrivatePackage, name: str, path: str) -> None:
        super().__init__(name, path)
        self.package = _packages.get(name.partition(".")[0], package)

    def get_code(self, fullname: str) -> CodeType:
        """Compile a module from its source, and never use bytecode: trust does not cover it."""
        source = self.package.sources.get(self.path)
        if source is None:
            if not is_within(self.path, self.package.folder):
                raise ImportError(f"{self.path} is a link to a file outside the skill")
            source = self.get_data(self.path)
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        module.__dict__["__builtins__"] = vars(builtins) | {"__import__": self.package.own_import}
        super().exec_module(module)


def _holds_packages(folder: str) -> bool:
    """Whether pip has installed into a folder. Such packages may need to keep their own names."""
    with suppress(OSError):
        return any(name.endswith(".dist-info") for name in os.listdir(folder))
    return False


def _tuffy_modules() -> dict[str, ModuleType]:
    """Make stand-ins for the Tuffy agent's modules, with skillctl's registry in them.

    They never go into `sys.modules`, where they would hide the host's own `src`.
    """
    modules = {name: ModuleType(name) for name in ("src", "src.tools", "src.tools.registry")}
    vars(modules["src"])["tools"] = modules["src.tools"]
    vars(modules["src.tools"])["registry"] = modules["src.tools.registry"]
    vars(modules["src.tools.registry"]).update(
        registry=SKILL_REGISTRY, register=SKILL_REGISTRY.register
    )
    return modules
