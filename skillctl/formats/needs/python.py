"""The Python packages that a skill declares or imports."""

import re
import sys
import tomllib
from collections.abc import Iterator, Set
from functools import cache
from typing import Any

from skillctl.base.filetree.nodes import Tree
from skillctl.formats.needs.model import Need, table
from skillctl.formats.source.spec import python_name

_REQUIREMENT = re.compile(
    r"([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)\s*((?:\[[\w,. -]*\])?\s*(?:[<>=!~]=?[\w.*,<>=!~+ -]*)?)"
    r"(@[^;]*)?(;.*)?",
    re.ASCII,
)
_IMPORT = re.compile(
    rb"([ \t]*)(?:from +([\w.]+) +import +\(?\s*([\w*]*).*"
    rb"|import +([\w.]+(?: +as +\w+)?(?: *, *[\w.]+(?: +as +\w+)?)*) *(?:[#;].*)?)\r?"
)
_INLINE_METADATA = re.compile(r"(?m)^# /// script\r?\n((?:#(?: .*)?\r?\n)+?)# ///\r?$")
_CODE_BLOCK = re.compile(rb"```py(?:[^`]++|`(?!``))*+")
_GIVES_UP = re.compile(rb"except[^\n]*\n(?:[^\n]*\n){0,5}?[^\n]*(?:exit\(|raise\b)")
_NOT_RUN = re.compile(r"(?:^|/)(?:examples?|templates?|assets|references?|evals?)/")
# Words that tell one build of a package from another.
_BUILDS = ("binary", "contrib", "cpu", "gpu", "headless", "macos", "python", "simd")
_TESTS = re.compile(r"(?:^|/)(?:tests?/|fixtures/|test_|conftest\.py)|_test\.py$")
_REQUIREMENTS_FILE = re.compile(r"(?:^|/)requirements([\w.-]*)\.txt$")


def installed_name(entry: str) -> str:
    """Name the module or the distribution that an entry of site-packages stands for."""
    return python_name(entry.partition("-" if entry.endswith("-info") else ".")[0])


@cache
def known_packages() -> Set[str]:
    known = table("known")
    return frozenset([*known["packages"].split(), *known["imports"].values()])


def requirement(text: str, file: str, line: int, required: bool = True) -> Need | None:
    """Read a line such as `pypdf>=4`. One with a marker is only for some machines."""
    found = _REQUIREMENT.fullmatch(text.strip()[:300])
    if found is None:
        return None
    # The package of that name on the index may be a stranger's, if this one has an address.
    spelling = "" if found[3] else found[1] + found[2].replace(" ", "")
    required = required and not found[4]
    return Need("python", python_name(found[1]), required, file, line, spelling=spelling)


def is_package_list(file: str) -> bool:
    return file.endswith(("pyproject.toml", ".txt")) and bool(
        file.endswith(".toml") or _REQUIREMENTS_FILE.search(file)
    )


def is_binding(file: str) -> bool:
    """Whether the skill's scripts need what this file declares, unlike its tests or examples."""
    variant = _REQUIREMENTS_FILE.search(file)
    return not (_TESTS.search(file) or _NOT_RUN.search(file) or (variant and variant[1]))


def inline_metadata(script: str) -> str:
    """Take the TOML out of a script's `# /// script` block (PEP 723)."""
    block = _INLINE_METADATA.search(script)
    return "\n".join(line[2:] for line in block[1].splitlines()) if block else ""


def listed_packages(file: str, content: bytes) -> Iterator[Need]:
    """Read a requirements file or a pyproject.toml."""
    if _TESTS.search(file):
        return
    text, required = content.decode("utf-8-sig", "replace"), not _NOT_RUN.search(file)
    if variant := _REQUIREMENTS_FILE.search(file):
        for number, line in enumerate(text.splitlines(), 1):
            written = re.split(r"#| --|\\", line)[0]
            if need := requirement(written, file, number, required and not variant[1]):
                yield need
    else:
        yield from _dependencies(declared_in(_toml(text)), text, file, required)


def table_in(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        document = value if isinstance(value := document.get(key), dict) else {}
    return document


def declared_in(pyproject: dict[str, Any]) -> dict[str, Any]:
    """Give the table that has a project's `dependencies`, with Poetry's put in the same form."""
    project = table_in(pyproject, "project")
    poetry = table_in(pyproject, "tool", "poetry", "dependencies")
    if "dependencies" in project or not poetry:
        return project
    listed = (_from_poetry(*each) for each in poetry.items() if each[0] != "python")
    return project | {"dependencies": [each for each in listed if each]}


def _from_poetry(name: str, wanted: Any) -> str | None:
    """Spell one of Poetry's dependencies as a requirement. An optional one gives None."""
    fields = wanted if isinstance(wanted, dict) else {"version": wanted}
    if fields.get("optional"):
        return None
    if place := next((fields[k] for k in ("git", "url", "path", "source") if k in fields), None):
        return f"{name} @ {place}"
    extras = f"[{','.join(map(str, fields['extras']))}]" if fields.get("extras") else ""
    marker = f"; {fields['markers']}" if "markers" in fields else ""
    # Alternatives have no spelling in a requirement, so any version will do.
    version = fields.get("version") if isinstance(fields.get("version"), str) else "*"
    parts = [] if "|" in str(version) else str(version).replace(" ", "").split(",")
    return name + extras + ",".join(_specifier(each) for each in parts if each != "*") + marker


def _specifier(constraint: str) -> str:
    if not (found := re.fullmatch(r"([\^~])(\d{1,9}(?:\.\d{1,9})*)(.*)", constraint)):
        return f"=={constraint}" if constraint[:1].isdigit() else constraint
    numbers = [int(each) for each in found[2].split(".")]
    last = len(numbers) - 1
    # `^` keeps the first number that is not zero, and `~` the first two.
    kept = min(1, last) if found[1] == "~" else next((i for i, n in enumerate(numbers) if n), last)
    limit = ".".join(map(str, [*numbers[:kept], numbers[kept] + 1]))
    return f">={found[2]}{found[3]},<{limit}"


def without_declared_imports(needs: list[Need]) -> list[Need]:
    """Drop an import that a declared build of its package meets, as a headless OpenCV meets cv2."""
    declared = {_stem(each.name) for each in needs if each.kind == "python" and each.is_declared}
    return [
        each
        for each in needs
        if (each.kind, each.basis) != ("python", "import") or _stem(each.name) not in declared
    ]


def _stem(package: str) -> str:
    return "-".join(part for part in python_name(package).split("-") if part not in _BUILDS)


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


def _dependencies(section: dict[str, Any], text: str, file: str, required: bool) -> Iterator[Need]:
    listed = section.get("dependencies")
    if not isinstance(listed, list):
        return
    at = max(text.find("dependencies"), 0)
    for each in map(str, listed):
        line = text.count("\n", 0, max(text.find(re.split(r"[^\w.-]", each)[0], at), at)) + 1
        if need := requirement(each, file, line, required):
            yield need


def own_modules(tree: Tree) -> set[str]:
    """The names under which a skill's own Python can be imported."""
    return {part for path in tree if path.endswith(".py") for part in path[:-3].split("/")}


def script_packages(file: str, content: bytes, own: Set[str]) -> Iterator[Need]:
    """Read a script's inline metadata (PEP 723) and its imports."""
    if _TESTS.search(file):
        return
    is_run = not _NOT_RUN.search(file)
    if b"# /// script" in content:
        text = content.decode(errors="replace")
        yield from _dependencies(_toml(inline_metadata(text)), text, file, is_run)
    quotes = counted = 0
    for at, module, is_indented in _imports(content, 0, len(content), own):
        quotes += content.count(b'"""', counted, at) + content.count(b"'''", counted, at)
        counted = at
        if quotes % 2 == 0:
            # An import inside a block is often a choice, unless the script ends without it.
            is_firm = not is_indented or _GIVES_UP.search(content, at, at + 600) is not None
            yield _imported(module, is_run and is_firm, file, content.count(b"\n", 0, at) + 1)


def example_packages(file: str, content: bytes, own: Set[str]) -> Iterator[Need]:
    """Read the imports in Markdown's code blocks. Unknown ones are mostly the reader's own."""
    if b"```py" not in content:
        return
    seen = set(own)
    for block in _CODE_BLOCK.finditer(content):
        for at, module, _ in _imports(content, *block.span(), seen):
            seen.add(module)
            if package_of(module) in known_packages():
                yield _imported(module, False, file, content.count(b"\n", 0, at) + 1)


def _imports(
    content: bytes, start: int, end: int, own: Set[str]
) -> Iterator[tuple[int, str, bool]]:
    """The third-party modules, each with its line's offset and whether that is indented."""
    while (at := content.find(b"import ", start, end)) >= 0:
        first = content.rfind(b"\n", 0, at) + 1
        start = stop if (stop := content.find(b"\n", at, end)) >= 0 else end
        found = _IMPORT.fullmatch(content, first, start)
        if found is None:
            continue
        for each in [b"%s.%s" % found.group(2, 3)] if found[2] else found[4].split(b","):
            parts = each.split()[0].decode().split(".")
            # A tools.py imports skillctl, which runs it, or the stand-in for Tuffy's registry.
            is_given = parts[0] in sys.stdlib_module_names or parts[0] == "skillctl"
            is_given = is_given or parts[:3] == ["src", "tools", "registry"]
            if parts[0] and not is_given and parts[0] not in own:
                longer = ".".join(parts[:2])
                yield (
                    first,
                    longer if longer in table("known")["imports"] else parts[0],
                    bool(found[1]),
                )


def package_of(module: str) -> str:
    return str(table("known")["imports"].get(module) or python_name(module))


def _imported(module: str, required: bool, file: str, line: int) -> Need:
    name = package_of(module)
    # Guessing a package from an import's name could point the user at a stranger's.
    if name not in known_packages():
        return Need("python", module, required, file, line, "import", (module,))
    return Need("python", name, required, file, line, "import", (module,), spelling=name)
