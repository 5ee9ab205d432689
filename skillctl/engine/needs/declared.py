"""The needs that a skill declares, in its header or in a manifest."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from skillctl.base.errors import ignoring
from skillctl.engine.needs import imports
from skillctl.engine.needs.requirements import requirement
from skillctl.formats import jsontext, yamltext
from skillctl.formats.model import Fields, is_true
from skillctl.formats.needs.model import Need, NeedKind
from skillctl.formats.source.spec import python_name

_VENDORS = ("openclaw", "clawdbot", "clawdis")
_MIXED_KEYS = ("depends", "dependencies", "requires", "prerequisites")
DECLARING_KEYS = ("metadata", *_MIXED_KEYS)
_KEYS: dict[NeedKind, tuple[str, ...]] = {
    "skill": ("skills",),
    "program": ("bins", "commands"),
    "variable": ("env", "env_vars"),
    "python": ("python", "pip", "python_packages"),
}
_WORD = re.compile(r"\w[\w.+-]{0,99}")
_VERSIONED = re.compile(r"([\w.-]+)\s*(?:\[|[<>=!~]=?)")
_VARIABLE = re.compile(r"[A-Za-z_]\w{0,199}", re.ASCII)
_NAME_OR_SOURCE = re.compile(r"[a-z][a-z0-9_:-]*(?:@\S+)?|\d+[a-z-][a-z0-9-]*|\S*[a-z.]\S*/\S+")
_NOTHING = ("none", "null", "true", "false")
_MOST_ITEMS = 200


class Declarations:
    """Reads the declarations in one file. `is_skill` tells a sibling's name from a program's."""

    def __init__(self, file: str, content: bytes, is_skill: Callable[[str], bool]) -> None:
        self._file, self._content, self._is_skill = file, content, is_skill

    def in_header(self, fields: Fields) -> Iterator[Need]:
        metadata = _mapping(fields.get("metadata"))
        for section in (metadata, *(_mapping(metadata[v]) for v in _VENDORS if v in metadata)):
            if not section.keys().isdisjoint(("requires", "os", "envVars", "primaryEnv")):
                # To OpenClaw, `always` means that the skill is offered whatever is missing.
                is_gated = not is_true(section.get("always"))
                for need in self._in_section(section):
                    required = need.required and is_gated
                    yield need._replace(required=required, provider=_provider(section, need))
        for key in _MIXED_KEYS:
            if isinstance(value := fields.get(key), dict):
                yield from self._sorted_by_kind(value)
            elif value:
                yield from self._mixed(key, _items(value))

    def _in_section(self, section: Fields) -> Iterator[Need]:
        requires = section.get("requires")
        if isinstance(requires, str) and not _mapping(requires):
            words = requires.replace(",", " ").split()
            requires = words if all(map(self._may_be_name, words)) else []
        if isinstance(requires, list):
            programs = imports.known()["programs"].split()
            for item in _items(requires):
                is_program = item in programs and not self._is_skill(item)
                yield from self._of_kind("program" if is_program else "skill", [item], "requires")
        else:
            yield from self._sorted_by_kind(_mapping(requires))
        yield from self._beside_requires(section)

    def _may_be_name(self, word: str) -> bool:
        """Whether a word can stand in a list of skills. One that cannot makes it a sentence."""
        if self._is_skill(word):
            return True
        return (
            bool(_NAME_OR_SOURCE.fullmatch(word)) and word not in imports.known()["prose"].split()
        )

    def in_apm(self) -> Iterator[Need]:
        fields: Fields = {}
        with suppress(yamltext.InvalidYaml), ignoring("limit"):
            fields = yamltext.parse_mapping(self._content.decode("utf-8-sig", "replace"))
        listed = _mapping(fields.get("dependencies")).get("apm")
        if not isinstance(listed, list):
            return
        for each in listed[:_MOST_ITEMS]:
            if need := self._skill(_apm_source(each), "apm"):
                inner = str(each.get("path") or "") if isinstance(each, dict) else ""
                yield need._replace(name=inner.strip("/").rpartition("/")[2] or need.name)

    def in_plugin(self) -> Iterator[Need]:
        """Yield the plugins that a plugin depends on: `name`, `name@marketplace`, or an object."""
        if b'"dependencies"' not in self._content:
            return
        with suppress(jsontext.InvalidJson):
            listed = jsontext.parse_object(self._content)[0].get("dependencies")
            if not isinstance(listed, list):
                return
            for each in _items(listed):
                if _WORD.fullmatch(name := each.partition("@")[0]):
                    yield self._need("skill", name, "dependencies")._replace(basis="plugin")

    def _sorted_by_kind(self, requires: Fields) -> Iterator[Need]:
        for kind, keys in _KEYS.items():
            for key in keys:
                yield from self._of_kind(kind, requires.get(key), key)
        if choices := tuple(filter(_WORD.fullmatch, _items(requires.get("anyBins")))):
            yield self._any_of(choices, "anyBins")

    def _beside_requires(self, section: Fields) -> Iterator[Need]:
        if systems := tuple(filter(_WORD.fullmatch, _items(section.get("os")))):
            yield self._any_of(systems, "os")._replace(basis="system")
        yield from self._of_kind("variable", section.get("primaryEnv"), "primaryEnv")
        listed = section.get("envVars")
        for each in listed[:_MOST_ITEMS] if isinstance(listed, list) else _items(listed):
            required = not isinstance(each, dict) or is_true(each.get("required", True))
            for need in self._of_kind("variable", [each], "envVars"):
                yield need._replace(required=required)

    def _of_kind(self, kind: NeedKind, value: Any, key: str) -> Iterator[Need]:
        for item in _items(value):
            need = None
            if kind == "skill":
                need = self._skill(item, key)
            elif kind == "python" and not item[0].isdigit():
                need = requirement(item, self._file, self._line(item, key))
            elif kind == "variable" and _VARIABLE.fullmatch(name := item.partition("=")[0].strip()):
                need = self._need(kind, name, key)
            elif kind == "program" and _WORD.fullmatch(item):
                need = self._need(kind, item, key)
            if need:
                yield need

    def _mixed(self, key: str, items: list[str]) -> Iterator[Need]:
        """Sort out a list that does not say what its items are. A guess is never required."""
        programs, packages = imports.known()["programs"].split(), imports.known_packages()
        names = {item: v[1] if (v := _VERSIONED.match(item)) else item for item in items}
        # In a list of packages, `vllm` is the package even if a sibling teaches it.
        of_packages = any(
            (name != item or python_name(name) in packages)
            and name not in programs
            and not self._is_skill(name)
            for item, name in names.items()
        )
        for item, name in names.items():
            is_package = name != item or python_name(name) in packages
            if "/" in item or (self._is_skill(name) and not (of_packages and is_package)):
                yield from self._of_kind("skill", [name], key)
            elif name in programs:
                yield self._any_of((name,), key)
            elif is_package:
                yield from self._of_kind("python", [item], key)
            elif _WORD.fullmatch(item):
                yield self._guess(item, key, of_packages)

    def _guess(self, item: str, key: str, of_packages: bool) -> Need:
        if item.isupper() and "_" in item:
            return self._need("variable", item, key)
        kind: NeedKind = "python" if of_packages else "skill" if key == "depends" else "program"
        return self._need(kind, item, key)._replace(
            required=kind == "skill" and self._may_be_name(item)
        )

    def _skill(self, item: str, key: str) -> Need | None:
        """Read a need for a skill: a name, `plugin:name`, a relative path, or a source."""
        address = item.partition("#")[0].rstrip("/")
        is_source = "/" in address and not address.startswith((".", "/", "~"))
        if is_source:
            name = re.split("[/@]", address.removesuffix("/SKILL.md"))[-1].removesuffix(".git")
        else:
            name = re.split("[/:]", address.removesuffix("/SKILL.md").partition("@")[0])[-1]
        if not _WORD.fullmatch(name) or not re.fullmatch(r"[\w.]\S*", item):
            return None
        return self._need("skill", name, key)._replace(spelling=item if is_source else "")

    def _any_of(self, choices: tuple[str, ...], key: str) -> Need:
        need = self._need("program", choices[0], key)
        # Many systems have Python only under its longer name.
        found_as = (*choices, "python3") if "python" in choices else choices
        return need._replace(name=" or ".join(choices), choices=found_as)

    def _need(self, kind: NeedKind, name: str, key: str) -> Need:
        return Need(kind, name, True, self._file, self._line(name, key))

    def _line(self, name: str, key: str) -> int:
        keyed = re.search(rb"\b%s\\?[\"']?\s*:" % key.encode(), self._content)
        start = keyed.start() if keyed else 0
        at = self._content.find(name.encode(errors="replace"), start)
        return self._content.count(b"\n", 0, max(at, start)) + 1


def _provider(section: Fields, need: Need) -> str:
    """Name what OpenClaw's `install` says that a program comes from. It is never run."""
    if need.kind != "program" or need.basis == "system":
        return ""
    listed = section.get("install")
    ways = [_mapping(each) for each in listed[:_MOST_ITEMS]] if isinstance(listed, list) else []
    found = []
    for way in ways:
        programs = _items(way.get("bins"))
        key = next((each for each in ("formula", "cask", "package", "module") if way.get(each)), "")
        if key and (not programs or {need.name, *need.choices}.intersection(programs)):
            words = (way.get("kind") or "", key, way[key])
            found.append(f"the {' '.join(map(str, words)).strip()}".replace("`", "")[:100])
    return " or ".join(dict.fromkeys(found))


def _apm_source(item: Any) -> str:
    """Spell as one source what APM may give as an object with `git`, `path` and `ref`."""
    if not isinstance(item, dict):
        return str(item)
    git, path, ref = (str(item.get(key) or "") for key in ("git", "path", "ref"))
    return f"{git}#{ref}".removesuffix("#") if git else path


def _mapping(value: Any) -> Fields:
    """A mapping, which may be written as a string of JSON."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(jsontext.InvalidJson):
            return jsontext.parse_object(value.encode(errors="replace"))[0]
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[str]:
    """A list of names, which may be one string with commas, or objects that have a `name`."""
    if isinstance(value, str):
        value = re.split(r"[,，](?!\s*[<>=!~])", value.strip("[]") if value[:1] == "[" else value)
    listed = value[:_MOST_ITEMS] if isinstance(value, list) else []
    names = (each.get("name") if isinstance(each, dict) else each for each in listed)
    texts = (each.strip(" \t\n\"'") for each in names if isinstance(each, str))
    return [each for each in texts if each and each.lower() not in _NOTHING]
