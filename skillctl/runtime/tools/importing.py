"""Importing a skill's tools.py: from source only, and apart from the host and other skills."""

import builtins
import importlib.util
import itertools
import os
import sys
from contextlib import suppress
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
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


def new_package_name() -> str:
    return f"_skillctl_tools_{next(_numbers)}"


def import_tools(skill: str, folder: str, package_name: str) -> list[SkillMeta]:
    """Run tools.py in a package of its own, and return what it registers."""
    folder = os.path.realpath(folder)
    _forget_finders(folder)
    package = ModuleType(package_name)
    package.__path__ = [folder]
    sys.modules[package.__name__] = package
    _folders[package_name] = folder
    if _finder not in sys.path_hooks:
        sys.path_hooks.insert(0, _finder)
    current = Loading(skill, [])
    token = loading.set(current)
    try:
        importlib.import_module(f"{package.__name__}.tools")
    finally:
        loading.reset(token)
    return current.tools


def forget(package: str) -> None:
    """Drop its modules, also those that it reached through `sys.path`."""
    folder = _folders.pop(package, None)
    for name, module in list(sys.modules.items()) if folder else ():
        loader = getattr(module, "__dict__", {}).get("__loader__")
        top = name.partition(".")[0]
        if top == package or (
            isinstance(loader, _Loader) and loader.folder == folder and top not in _folders
        ):
            del sys.modules[name]
    if folder:
        _forget_finders(folder)


def _forget_finders(folder: str) -> None:
    for path in list(sys.path_importer_cache):
        if _is_skill_code(path, folder):
            del sys.path_importer_cache[path]


def _is_skill_code(path: str, folder: str) -> bool:
    """An editable skill may hold the very environment that the host runs in."""
    is_environment = is_within(sys.prefix, folder) and is_within(path, sys.prefix)
    return is_within(path, folder) and not is_environment


def _finder(path: str) -> FileFinder:
    folder = next((each for each in list(_folders.values()) if _is_skill_code(path, each)), None)
    if folder is None or not os.path.isdir(path):
        raise ImportError
    loader: Any = lambda name, file: _Loader(name, file, folder)  # noqa: E731
    return FileFinder(path, (ExtensionFileLoader, EXTENSION_SUFFIXES), (loader, [".py"]))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, folder: str) -> None:
        super().__init__(name, path)
        self.folder = folder

    def get_code(self, fullname: str) -> CodeType:
        """Bytecode is neither read nor written: nobody reviews it, and trust does not cover it."""
        if not is_within(self.path, self.folder):
            raise ImportError(f"{self.path} is a link to a file outside the skill")
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        top = module.__name__.partition(".")[0]
        ours = [package for package, folder in _folders.items() if folder == self.folder]
        importer = _Importer(self.folder, top if top in ours else "".join(ours[-1:]))
        module.__dict__["__builtins__"] = vars(builtins) | {"__import__": importer}
        super().exec_module(module)


class _Importer:
    """`import helper` finds the skill's own helper.py, and Tuffy's registry is ours."""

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
        path = os.path.join(self._folder, name)
        if name in sys.stdlib_module_names or name == "skillctl":
            return False
        if os.path.isfile(f"{path}.py") or os.path.isfile(os.path.join(path, "__init__.py")):
            return True
        # As in Python itself, a plain folder yields to an installed package of its name.
        with suppress(ValueError):
            return os.path.isdir(path) and importlib.util.find_spec(name) is None
        return False


def _tuffy_modules() -> dict[str, ModuleType]:
    """Never put in `sys.modules`, where they would hide the host's own `src`."""
    modules = {name: ModuleType(name) for name in ("src", "src.tools", "src.tools.registry")}
    vars(modules["src"])["tools"] = modules["src.tools"]
    vars(modules["src.tools"])["registry"] = modules["src.tools.registry"]
    vars(modules["src.tools.registry"]).update(
        registry=SKILL_REGISTRY, register=SKILL_REGISTRY.register
    )
    return modules
