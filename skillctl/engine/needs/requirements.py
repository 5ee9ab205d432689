"""A skill's declared Python packages, read strictly, since they go to an installer."""

import re
import sys
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.formats.encoding import decode
from skillctl.formats.needs.model import Need
from skillctl.formats.source.spec import python_name

_LARGEST = 1_000_000
_LONGEST = 500
_COMMENT = re.compile(r"(?:^|\s)#.*")
_PRIVATE_IN_URL = re.compile(r"(?<=://)[^/\s]*@|\?\S*")
# An installer takes a name with such an ending for a file.
_ARCHIVE = re.compile(r"(?i)\.(?:whl|zip|egg|t[gblx]z|tar(?:\.\w+)?)$")
_INLINE_METADATA = re.compile(r"(?m)^# /// script\r?\n((?:#(?: .*)?\r?\n)+?)# ///\r?$")
PYTHON_SHEBANG = re.compile(rb"#!.*(?:python|\buv\b.* run\b)")
_REQUIREMENTS_FILE = re.compile(r"(?:^|/)requirements([\w.-]*)\.txt$")
_TESTS = re.compile(
    r"(?:^|/)(?:(?:__)?tests?_*/|fixtures/|test_|conftest\.py)|(?:[._]test|\.spec)\.\w+$"
)
_NOT_RUN = re.compile(r"(?:^|/)(?:examples?|samples?|templates?|assets|references?|evals?)/")


class Declaration(NamedTuple):
    # Each as `checked` spells it, less those that are for other machines.
    requirements: list[str]
    # What must not reach an installer, each with its place and the reason.
    refused: list[str]
    # For each file that wants another Python than this one, the versions that it wants.
    other_python: dict[str, str]


def checked(text: str) -> str | None:
    """Spell a requirement in one way. Gives None if its marker leaves this machine out.

    Raises ValueError, with the reason, for anything but a package's name, extras and versions.
    """
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    if re.search(r"(?:^|\s)--?[a-zA-Z]", text):
        raise ValueError("an option")
    try:
        parsed = Requirement(text if len(text) <= _LONGEST else "")
        applies = parsed.marker is None or parsed.marker.evaluate()
    except (ValueError, KeyError, RecursionError):
        is_path = re.search(r"^[.~]|[/\\]", text)
        reason = "a URL" if "://" in text else "a path" if is_path else "not a requirement"
        raise ValueError(reason) from None
    if parsed.url or _ARCHIVE.search(parsed.name) or _ARCHIVE.search(str(parsed.specifier)):
        raise ValueError("a URL" if "://" in (parsed.url or "") else "a path")
    if re.search(r"[^\w.*+!<>=~,-]", str(parsed.specifier)):
        # After `===` anything may follow.
        raise ValueError("not a requirement")
    extras = ""
    if parsed.extras:
        extras = f"[{','.join(sorted(map(canonicalize_name, parsed.extras)))}]"
    return f"{canonicalize_name(parsed.name)}{extras}{parsed.specifier}" if applies else None


def requirement(text: str, file: str, line: int, required: bool = True) -> Need | None:
    """Make a need of a line such as `pypdf>=4`, if it names a package."""
    from packaging.requirements import Requirement

    # Options, such as a hash, say nothing of what is needed.
    text = text[:_LONGEST].partition(" --")[0]
    try:
        need = Need("python", python_name(Requirement(text).name), required, file, line)
    except (ValueError, RecursionError):
        return None
    try:
        spelling = checked(text)
    except ValueError:
        # It has an address, and the package of that name on the index may be a stranger's.
        return need
    return need._replace(required=required and spelling is not None, spelling=spelling or "")


def name_of(requirement: str) -> str:
    return python_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def without_secrets(text: str) -> str:
    return _PRIVATE_IN_URL.sub("", text)


def is_test(file: str) -> bool:
    return _TESTS.search(file) is not None


def is_python(file: str, opening: bytes) -> bool:
    """Whether a file is a Python script: by its extension or, having none, by its #! line."""
    has_extension = "." in file.rpartition("/")[2]
    return file.endswith(".py") if has_extension else bool(PYTHON_SHEBANG.match(opening[:200]))


def is_binding(file: str) -> bool:
    """Whether the skill's scripts need what this file names, unlike its tests or examples."""
    variant = _REQUIREMENTS_FILE.search(file)
    return not (is_test(file) or _NOT_RUN.search(file) or (variant and variant[1]))


def declaration_of(tree: Tree) -> Declaration:
    """Give what an installer is to get for a skill."""
    found = Declaration([], [], {})
    for file, line, item in _listed({f: n for f, n in tree.items() if is_binding(f)}, found):
        try:
            found.requirements.extend(filter(None, [checked(item)]))
        except ValueError as reason:
            shown = without_secrets(item[:_LONGEST])[:100]
            found.refused.append(f"'{shown}' ({file}:{line}) is {reason}")
    return found


def declared_packages(tree: Tree) -> Iterator[Need]:
    found = Declaration([], [], {})
    for file, line, item in _listed(tree, found):
        if not is_test(file) and (need := requirement(item, file, line, is_binding(file))):
            yield need
    for file, wanted in found.other_python.items():
        fitting = tuple(f"python3.{n}" for n in range(30) if _admits(wanted, f"3.{n}.99"))
        if is_binding(file):
            yield Need("program", f"python{wanted}"[:_LONGEST], True, file, 1, choices=fitting)


def _listed(tree: Tree, found: Declaration) -> Iterator[tuple[str, int, str]]:
    """Read the scripts' inline metadata, the requirements files and the pyproject.toml files.

    What is wrong with a file as a whole is added to `found`.
    """
    for file, node in sorted(tree.items()):
        if node.kind != "file" or node.size > _LARGEST:
            continue
        is_list = file.endswith("pyproject.toml") or _REQUIREMENTS_FILE.search(file)
        if not (is_list or file.endswith(".py") or "." not in file.rpartition("/")[2]):
            continue
        content = node.read()
        text = decode(content).text
        if is_list or (is_python(file, content) and "# /// script" in text):
            items = _in_list(text) if file.endswith(".txt") else _in_toml(file, text, found)
            yield from ((file, line, item) for line, item in items)


def inline_metadata(script: str) -> str:
    """Take the TOML out of a script's `# /// script` block (PEP 723)."""
    block = _INLINE_METADATA.search("\n".join(map(str.rstrip, script.splitlines())))
    return "\n".join(line[2:] for line in block[1].splitlines()) if block else ""


def _in_list(text: str) -> Iterator[tuple[int, str]]:
    begun, held = 0, ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        begun, line = begun if held else number, _COMMENT.sub("", line)
        held = held[: _LONGEST + 1] + line.removesuffix("\\")
        if not line.endswith("\\"):
            if held.strip():
                yield begun, " ".join(held.split())
            held = ""


def _in_toml(file: str, text: str, found: Declaration) -> Iterator[tuple[int, str]]:
    is_script = not file.endswith(".toml")
    try:
        document = tomllib.loads(inline_metadata(text) if is_script else text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found.refused.append(f"the TOML in {file} cannot be read ({error})")
        return
    section = document if is_script else _declared_in(document)
    listed = section.get("dependencies", [])
    if not isinstance(listed, list):
        found.refused.append(f"`dependencies` in {file} is not a list")
        return
    wanted = str(section.get("requires-python", ""))
    if (listed or is_script) and not _admits(wanted, ".".join(map(str, sys.version_info[:3]))):
        found.other_python[file] = wanted
    settings = _table_in(document, "tool", "uv")
    # The package of such a name on the user's index may be a stranger's.
    elsewhere = {
        python_name(name): _place(each) or "tool.uv.sources"
        for name, each in _table_in(settings, "sources").items()
    }
    for key in sorted(settings.keys() & {"index", "index-url", "extra-index-url", "find-links"}):
        found.refused.append(f"`tool.uv.{key}` in {file} is an option")
    start = max(text.find("dependencies"), 0)
    for item in map(str, listed[:1000]):
        line = text.count("\n", 0, max(text.find(re.split(r"[^\w.-]", item)[0], start), start)) + 1
        if name_of(item) in elsewhere:
            item = f"{name_of(item)} @ {elsewhere[name_of(item)]}"
        yield line, item


def _table_in(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        document = value if isinstance(value := document.get(key), dict) else {}
    return document


def _declared_in(pyproject: dict[str, Any]) -> dict[str, Any]:
    """Give the table that has a project's `dependencies`, with Poetry's put in the same form."""
    project = _table_in(pyproject, "project")
    poetry = _table_in(pyproject, "tool", "poetry", "dependencies")
    if "dependencies" in project or not poetry:
        return project
    listed = (_from_poetry(*each) for each in poetry.items() if each[0] != "python")
    return project | {"dependencies": [each for each in listed if each]}


def _from_poetry(name: str, wanted: Any) -> str | None:
    """Spell one of Poetry's dependencies as a requirement. An optional one gives None."""
    fields = wanted if isinstance(wanted, dict) else {"version": wanted}
    if fields.get("optional"):
        return None
    if place := _place(fields):
        return f"{name} @ {place}"
    extras = f"[{','.join(map(str, fields['extras']))}]" if fields.get("extras") else ""
    marker = f"; {fields['markers']}" if "markers" in fields else ""
    # Alternatives have no spelling in a requirement, so any version will do.
    version = fields.get("version") if isinstance(fields.get("version"), str) else "*"
    parts = [] if "|" in str(version) else str(version).replace(" ", "").split(",")
    return name + extras + ",".join(_specifier(each) for each in parts if each != "*") + marker


def _place(source: Any) -> Any:
    """Give the address in one of Poetry's or uv's tables, if it has one."""
    fields = source if isinstance(source, dict) else {}
    return next((fields[key] for key in ("git", "url", "path", "source") if key in fields), None)


def _specifier(constraint: str) -> str:
    if not (found := re.fullmatch(r"([\^~])(\d{1,9}(?:\.\d{1,9})*)(.*)", constraint)):
        return f"=={constraint}" if constraint[:1].isdigit() else constraint
    numbers = [int(each) for each in found[2].split(".")]
    last = len(numbers) - 1
    # `^` keeps the first number that is not zero, and `~` the first two.
    kept = min(1, last) if found[1] == "~" else next((i for i, n in enumerate(numbers) if n), last)
    limit = ".".join(map(str, [*numbers[:kept], numbers[kept] + 1]))
    return f">={found[2]}{found[3]},<{limit}"


def _admits(versions: str, version: str) -> bool:
    from packaging.specifiers import SpecifierSet

    try:
        return SpecifierSet(versions).contains(version, prereleases=True)
    except ValueError:
        return False


def asked_for(typed: list[str]) -> list[str]:
    """Check the packages that a user has named."""
    found = []
    for each in typed:
        try:
            found.append(checked(each.strip()))
        except ValueError as reason:
            hint = "Give a package's name, with versions if you like: 'pypdf>=4'."
            message = f"'{without_secrets(each)}' is {reason}"
            raise SkillError("invalid-requirement", message, hint) from None
    return list(filter(None, found))
