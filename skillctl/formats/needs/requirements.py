"""A skill's declared Python packages, read strictly, since they go to an installer."""

import re
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.formats.encoding import decode
from skillctl.formats.needs import python
from skillctl.formats.source.spec import python_name

_LARGEST = 1_000_000
_LONGEST = 500
_COMMENT = re.compile(r"(?:^|\s)#.*")
_PRIVATE_IN_URL = re.compile(r"(?<=://)[^/\s]*@|\?\S*")
# An installer takes a name with such an ending for a file.
_ARCHIVE = re.compile(r"(?i)\.(?:whl|zip|egg|t[gblx]z|tar(?:\.\w+)?)$")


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


def name_of(requirement: str) -> str:
    return python_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def without_secrets(text: str) -> str:
    return _PRIVATE_IN_URL.sub("", text)


def declaration_of(tree: Tree) -> Declaration:
    """Read the scripts' inline metadata, the requirements files and the pyproject.toml files."""
    found = Declaration([], [], {})
    for file, node in sorted(tree.items()):
        is_script = file.endswith(".py")
        is_wanted = (is_script or python.is_package_list(file)) and python.is_binding(file)
        if not is_wanted or node.kind != "file" or node.size > _LARGEST:
            continue
        content = node.read()
        if is_script and b"# /// script" not in content:
            continue
        text = decode(content).text
        items = _in_list(text) if file.endswith(".txt") else _in_toml(file, text, found)
        for line, item in items:
            try:
                found.requirements.extend(filter(None, [checked(item)]))
            except ValueError as reason:
                shown = without_secrets(item[:_LONGEST])[:100]
                found.refused.append(f"'{shown}' ({file}:{line}) is {reason}")
    return found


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
    is_script = file.endswith(".py")
    try:
        document = tomllib.loads(python.inline_metadata(text) if is_script else text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found.refused.append(f"the TOML in {file} cannot be read ({error})")
        return
    section = document if is_script else python.declared_in(document)
    listed = section.get("dependencies", [])
    if not isinstance(listed, list):
        found.refused.append(f"`dependencies` in {file} is not a list")
        return
    if listed and not _admits_this_python(wanted := str(section.get("requires-python", ""))):
        found.other_python[file] = wanted
    settings = python.table_in(document, "tool", "uv")
    # The package of such a name on the user's index may be a stranger's.
    elsewhere = {python_name(name) for name in python.table_in(settings, "sources")}
    for key in sorted(settings.keys() & {"index", "index-url", "extra-index-url", "find-links"}):
        found.refused.append(f"`tool.uv.{key}` in {file} is an option")
    start = max(text.find("dependencies"), 0)
    for item in map(str, listed[:1000]):
        line = text.count("\n", 0, max(text.find(item, start), start)) + 1
        if name_of(item) in elsewhere:
            found.refused.append(f"'{name_of(item)}' ({file}:{line}) has a source of its own")
        else:
            yield line, item


def _admits_this_python(versions: str) -> bool:
    import platform

    from packaging.specifiers import SpecifierSet

    try:
        return SpecifierSet(versions).contains(platform.python_version(), prereleases=True)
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
