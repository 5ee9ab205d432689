"""The Python packages that a skill's scripts import."""

import ast
import re
import sys
import tomllib
import warnings
from collections.abc import Iterator, Set
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from skillctl.base.filetree.nodes import Tree
from skillctl.formats.needs.model import Need
from skillctl.formats.source.spec import python_name

# Words that tell one build of a package from another.
_BUILDS = ("binary", "contrib", "cpu", "gpu", "headless", "macos", "python", "simd")
# A tools.py imports skillctl, which runs it, or the stand-in for Tuffy's registry.
_GIVEN = ("skillctl.", "src.tools.registry.")


_IMPORT = re.compile(r"from +(?:\.\S*|(\S+)) +import\b|import\b([^\n#;]*)")
_TOP_LEVEL = re.compile(r"(?m)^(?:def |class |async |@)")


def installed_name(entry: str) -> str:
    """Name the module or the distribution that an entry of site-packages stands for."""
    return python_name(entry.partition("-" if entry.endswith("-info") else ".")[0])


@cache
def known() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("known.toml").read_text(encoding="utf-8"))


@cache
def known_packages() -> Set[str]:
    return frozenset([*known()["packages"].split(), *known()["imports"].values()])


def package_of(module: str) -> str:
    return str(known()["imports"].get(module) or python_name(module))


def own_modules(tree: Tree) -> set[str]:
    """The names under which a skill's own Python can be imported."""
    return {part for path in tree if path.endswith(".py") for part in path[:-3].split("/")}


def imported_packages(file: str, code: str, own: Set[str]) -> Iterator[Need]:
    """Yield a need for each import of a module that is neither Python's nor the skill's `own`."""
    # Parsing is slow, and most scripts name no other module anywhere near the word.
    matches = list(_IMPORT.finditer(code))
    named = (each for found in matches for each in (found[1] or found[2] or "").split(","))
    tops = {each.strip().partition(" ")[0].partition(".")[0] for each in named}
    if not tops - sys.stdlib_module_names - own - {""}:
        return
    # Nor does the code after the last import matter, if it can be cut off.
    rest_of_code = _TOP_LEVEL.search(code, matches[-1].end())
    head = rest_of_code and _module(code[: rest_of_code.start()])
    for line, dotted, required in _imports(head or _parsed(code)):
        top, *rest = dotted.split(".")
        if top in sys.stdlib_module_names or top in own or f"{dotted}.".startswith(_GIVEN):
            continue
        longer = ".".join([top, *rest[:1]])
        module = longer if longer in known()["imports"] else top
        need = Need("python", module, required, file, line, "import", (module,))
        # Guessing a package from an import's name could point the user at a stranger's.
        if (package := package_of(module)) in known_packages():
            need = need._replace(name=package, spelling=package)
        yield need


def is_in_docstring(code: str, line: int) -> bool:
    return any(
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and node.lineno <= line <= (node.end_lineno or 0)
        for node in ast.walk(_parsed(code))
    )


@lru_cache(maxsize=1)
def _parsed(code: str) -> ast.Module:
    """Parse code. Of a fragment, or of code for another Python, only plain imports are kept."""
    if module := _module(code):
        return module
    kept: list[ast.stmt] = []
    for before, line in enumerate(code.split("\n")):
        # A list in brackets goes on in other lines, and only the module matters.
        if line.startswith(("import ", "from ")) and (module := _module(line.replace("(", "_ #"))):
            kept += ast.increment_lineno(module, before).body
    return ast.Module(kept, [])


def _module(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _imports(module: ast.Module) -> Iterator[tuple[int, str, bool]]:
    """Yield each import's line and name, and whether the script cannot do without it."""
    pending: list[tuple[ast.AST, bool]] = [(module, True)]
    while pending:
        node, is_firm = pending.pop()
        if isinstance(node, ast.Import):
            yield from ((node.lineno, each.name, is_firm) for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((node.lineno, f"{node.module}.{e.name}", is_firm) for e in node.names)
        # An import inside a block is often a choice, unless the script ends without it.
        is_firm = isinstance(node, ast.Module) or _gives_up(node)
        inner = [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
        pending += [(each, is_firm) for each in reversed(inner)]


def _gives_up(node: ast.AST) -> bool:
    """Whether this is a `try` that raises or exits when it fails."""
    handlers = node.handlers if isinstance(node, ast.Try) else []
    return any(
        isinstance(each, ast.Raise) or getattr(each, "attr", getattr(each, "id", "")) == "exit"
        for handler in handlers
        for each in ast.walk(handler)
    )


def without_declared_imports(needs: list[Need]) -> list[Need]:
    """Drop an import that a declared build of its package meets, as a headless OpenCV meets cv2."""
    declared = {_stem(each.name) for each in needs if each.kind == "python" and each.is_declared}
    return [
        each
        for each in needs
        if each.kind != "python" or each.is_declared or _stem(each.name) not in declared
    ]


def _stem(package: str) -> str:
    return "-".join(part for part in python_name(package).split("-") if part not in _BUILDS)
