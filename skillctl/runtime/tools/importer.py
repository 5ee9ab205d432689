"""Importing a skill's tools.py: from source only, and apart from the host and other skills."""

import builtins
import importlib.util
import itertools
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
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
# The skill folder of each private package that is loaded.
_folders: dict[str, str] = {}
# Its Python files, by their full paths, as they were when it was loaded.
_sources: dict[str, dict[str, bytes]] = {}


def new_package_name() -> str:
    return f"_skillctl_tools_{next(_numbers)}"


def import_tools(
    skill: str, folder: str, package_name: str, sources: dict[str, bytes]
) -> list[SkillMeta]:
    """Run tools.py in a package of its own, and return what it registers."""
    folder = os.path.realpath(folder)
    _forget_finders(folder)
    package = ModuleType(package_name)
    package.__path__ = [folder]
    sys.modules[package.__name__] = package
    _folders[package_name] = folder
    _sources[package_name] = {
        os.path.join(folder, *path.split("/")): content for path, content in sources.items()
    }
    if _finder not in sys.path_hooks:
        sys.path_hooks.insert(0, _finder)
    if _kept_finder not in sys.meta_path:
        sys.meta_path.insert(0, _kept_finder)
    current = Loading(skill, [])
    token = loading.set(current)
    try:
        importlib.import_module(f"{package.__name__}.tools")
    finally:
        loading.reset(token)
    return current.tools


def forget(package: str) -> None:
    """Drop a private package's modules, also those that it reached through `sys.path`."""
    folder = _folders.pop(package, None)
    _sources.pop(package, None)
    if folder is None:
        return
    for name, module in sys.modules.copy().items():
        loader = getattr(module, "__dict__", {}).get("__loader__")
        top = name.partition(".")[0]
        if top == package or (
            isinstance(loader, _Loader) and loader.folder == folder and top not in _folders
        ):
            sys.modules.pop(name, None)
    _forget_finders(folder)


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
    folder = next((each for each in list(_folders.values()) if _is_skill_code(path, each)), None)
    if folder is None or not os.path.isdir(path):
        raise ImportError
    loader: Any = lambda name, file: _Loader(name, file, folder)  # noqa: E731
    return FileFinder(path, (ExtensionFileLoader, EXTENSION_SUFFIXES), (loader, [".py"]))


class _KeptFinder:
    """Finds a private package's modules among the files that it was loaded with.

    So a call that began before a save or an update ends on the code that it began with.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        package = name.partition(".")[0]
        sources, folder = _sources.get(package), _folders.get(package)
        if sources is None or folder is None:
            return None
        places = [os.path.join(each, name.rpartition(".")[2]) for each in path or ()]
        for file in (file for place in places for file in _module_files(place)):
            if file in sources:
                loader = _Loader(name, file, folder, sources[file])
                return importlib.util.spec_from_file_location(name, file, loader=loader)
        # A plain folder of modules, which may have left the disk.
        if gone := [p for p in places if _holds_files(sources, p) and not os.path.isdir(p)]:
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


def _holds_files(sources: dict[str, bytes], place: str) -> bool:
    return any(file.startswith(place + os.sep) for file in sources)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, folder: str, source: bytes | None = None) -> None:
        super().__init__(name, path)
        self.folder, self._source = folder, source

    def get_code(self, fullname: str) -> CodeType:
        """Compile a module from its source, and never use bytecode: trust does not cover it."""
        if self._source is None and not is_within(self.path, self.folder):
            raise ImportError(f"{self.path} is a link to a file outside the skill")
        source = self.get_data(self.path) if self._source is None else self._source
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        top = module.__name__.partition(".")[0]
        ours = [package for package, folder in _folders.copy().items() if folder == self.folder]
        # A module that was reached through `sys.path` belongs to the skill's latest version.
        latest = ours[-1] if ours else ""
        importer = _Importer(self.folder, top if top in ours else latest)
        module.__dict__["__builtins__"] = vars(builtins) | {"__import__": importer}
        super().exec_module(module)


class _Importer:
    """A skill's `__import__`, with which `import helper` finds the skill's own helper.py.

    It also answers `src.tools.registry`, from which skills for the Tuffy agent import the registry.
    """

    def __init__(self, folder: str, package: str) -> None:
        self._folder, self._package = folder, package

    def __call__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level == 0 and name in ("src.tools", "src.tools.registry"):
            return _tuffy_modules()[name if fromlist else "src"]
        if level == 0 and self._is_own(top):
            module = __import__(f"{self._package}.{name}", globals, locals, fromlist)
            return module if fromlist else sys.modules[f"{self._package}.{top}"]
        return __import__(name, globals, locals, fromlist, level)

    def _is_own(self, name: str) -> bool:
        if name in sys.stdlib_module_names or name == "skillctl":
            return False
        sources = _sources.get(self._package, {})
        for folder in self._search_path():
            files = _module_files(os.path.join(folder, name))
            if any(file in sources or os.path.isfile(file) for file in files):
                return True
        place = os.path.join(self._folder, name)
        holds_code = _holds_files(sources, place)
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
        package = sys.modules.get(self._package)
        folders: list[str] = list(package.__path__) if package else [self._folder]
        for entry in map(os.path.abspath, sys.path):
            is_new = entry.startswith(self._folder + os.sep) and entry not in folders
            if is_new and _is_skill_code(entry, self._folder) and not _holds_packages(entry):
                folders.append(entry)
        if package:
            package.__path__ = folders
        return folders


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
