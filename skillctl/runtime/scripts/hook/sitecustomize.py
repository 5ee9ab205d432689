"""Notes the modules that a script fails to import, so that skillctl can say what to install.

Python loads this by its name, in the script's own process, which may be an old Python. Reading
the script's stderr instead would take its terminal away, and miss an error that it catches.
"""

import os
import sys


def _note(module: object) -> None:
    try:
        with open(os.environ["SKILLCTL_MISSED_IMPORTS"], "a") as notes:
            notes.write(str(module) + "\n")
    except (OSError, KeyError, ValueError):
        pass


class _LastFinder:
    """Notes the modules that the skill's own code imports and that no other finder has."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        frame = sys._getframe(1)
        while frame.f_back and "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        # Libraries try many modules that they can do without.
        if path is None and frame.f_code.co_filename.startswith(_SKILL):
            _note(name)


def _on_error(kind: "type[BaseException]", error: BaseException, traceback: object) -> None:
    for each in (error.__context__, error):
        if isinstance(each, ModuleNotFoundError) and each.name:
            _note(each.name)
    sys.__excepthook__(kind, error, error.__traceback__)


def _give_way() -> None:
    """Leave the import path, and load the system's own module of this name, if there is one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [each for each in sys.path if each != here]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    _SKILL = os.environ.get("SKILL_DIR", "")
    sys.meta_path.append(_LastFinder)
    sys.excepthook = _on_error
    _give_way()
