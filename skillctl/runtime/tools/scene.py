"""A scene manifest: which tools an agent has in one setting, and how it must use them."""

import os
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from skillctl.base import limits, report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.disk import StrPath, read_regular
from skillctl.base.names import did_you_mean, fold
from skillctl.formats import yamltext
from skillctl.formats.encoding import decode
from skillctl.runtime.tools.meta import SkillMeta
from skillctl.store.store import Store

Mode: TypeAlias = Literal["auto", "optional", "required"]
SCENES_FILE = "scenes.yaml"
_MODES: tuple[Mode, ...] = ("optional", "auto", "required")
# From the most to the least specific, which is the order in which they decide.
_KINDS = ("tools", "tags", "categories", "packs")
_FORM = f"A scene has {', '.join(_KINDS)}; each maps names to {', '.join(_MODES)}, or is a list."


class Rules(NamedTuple):
    # For each kind, the modes by their folded names.
    modes: dict[str, dict[str, Mode]]
    # With "all", a tool must be in every kind that names any, unless `tools` names it.
    match: str
    # Whether the file says which.
    is_match_stated: bool

    def as_manifest(self) -> dict[str, Any]:
        return {kind: dict(modes) for kind, modes in self.modes.items()} | {"match": self.match}


class Scene:
    """A scene's rules, which are read again whenever their file changes.

    A broken edit leaves the last good rules in force.
    """

    def __init__(self, scene: StrPath, manifest: StrPath | None, store: Store) -> None:
        """Open `scene`, which is a name in the manifest or the path of a file with one scene."""
        is_file = manifest is None and os.fspath(scene).lower().endswith((".yaml", ".yml"))
        manifest = manifest or store.root / SCENES_FILE
        self._path = Path(scene if is_file else manifest).absolute()
        self._key = None if is_file else os.fspath(scene)
        self.name = self._key or self._path.stem
        self._content = self._read()
        self._rules = self._parse(self._content)
        self._last_error = ""

    def rules(self) -> Rules:
        try:
            if (content := self._read()) != self._content:
                self._rules = self._parse(content)
                self._content = content
            self._last_error = ""
        except SkillError as error:
            if self._last_error != error.message:
                report.warn("ignored-file", f"{error.message}; the scene stays as it was")
            self._last_error = error.message
        return self._rules

    @os_errors()
    def _read(self) -> bytes:
        if not self._path.exists():
            raise SkillError("invalid-scene", f"there is no scene manifest at {self._path}", _FORM)
        return read_regular(self._path, limits.HEADER_FILE)

    def _parse(self, content: bytes) -> Rules:
        try:
            # After a pasted no-break space, YAML would take the mode for part of the name.
            document = yamltext.parse_mapping(decode(content).text.replace("\xa0", " "))
        except yamltext.InvalidYaml as error:
            raise self._invalid(f"line {error.line} is not valid YAML ({error})") from error
        scenes = document.get("scenes", document)
        if not scenes or not isinstance(scenes, dict):
            raise self._invalid("it has no scenes")
        if self._key is None and "scenes" not in document:
            return self._scene(document)
        key = self._key or (next(iter(scenes)) if len(scenes) == 1 else self.name)
        if key not in scenes:
            hint = did_you_mean(key, scenes, f"It has {report.some(list(scenes))}.")
            raise SkillError("invalid-scene", f"{self._path} has no scene '{key}'", hint)
        return self._scene(scenes[key] or {})

    def _scene(self, scene: Any) -> Rules:
        if not isinstance(scene, dict):
            raise self._invalid("a scene is not a mapping")
        if unknown := scene.keys() - {*_KINDS, "description", "match"}:
            raise self._invalid(f"'{min(unknown)}' is not a key of a scene")
        modes = {kind: self._section(kind, scene.get(kind) or []) for kind in _KINDS}
        narrows_packs = modes["packs"] and (modes["tags"] or modes["categories"])
        match = str(scene.get("match") or ("all" if narrows_packs else "any")).lower()
        if match not in ("any", "all"):
            raise self._invalid(f"match is '{scene['match']}', and not any or all")
        return Rules(modes, match, bool(scene.get("match")))

    def _section(self, kind: str, section: Any) -> dict[str, Mode]:
        if isinstance(section, str):
            section = [name for name in section.split(",") if name.strip()]
        elif not isinstance(section, list):
            section = [section]
        modes: dict[str, Mode] = {}
        for item in section:
            if isinstance(item, list):
                raise self._invalid(f"{kind} holds a list inside a list")
            entries = item if isinstance(item, dict) else {item: ""}
            for name, typed in entries.items():
                mode = str(typed).lower() or "optional"
                if mode not in _MODES:
                    raise self._invalid(f"'{name}' in {kind} has the unknown mode '{typed}'")
                modes[fold(name.strip())] = mode
        return modes

    def _invalid(self, cause: str) -> SkillError:
        return SkillError("invalid-scene", f"cannot read {self._path}: {cause}", _FORM)


def mode_in(rules: Rules | None, meta: SkillMeta) -> Mode | None:
    """Give a tool's mode, or None if the scene lacks it. With no scene, every tool is optional."""
    if rules is None:
        return "optional"
    labels = dict(zip(_KINDS, ([meta.name], meta.tags, [meta.category], [meta.pack]), strict=True))
    found = {
        kind: [modes[fold(name)] for name in labels[kind] if fold(name) in modes]
        for kind, modes in rules.modes.items()
        if modes
    }
    by_name = found.pop("tools", [])
    if not by_name and rules.match == "all" and not all(found.values()):
        return None
    deciding = by_name or next(filter(None, found.values()), [])
    return max(deciding, key=_MODES.index, default=None)


def scene_problems(scene: Scene, tools: list[SkillMeta]) -> list[str]:
    """Name the scene's unknown tools, and those that it leaves out only by the default `match`."""
    rules = scene.rules()
    unknown = rules.modes["tools"].keys() - {fold(meta.name) for meta in tools}
    problems = [f"the scene names the unknown tool {name}" for name in sorted(unknown)]
    if rules.match == "all" and not rules.is_match_stated:
        wider = rules._replace(match="any")
        if lost := [
            meta.name for meta in tools if mode_in(wider, meta) and not mode_in(rules, meta)
        ]:
            problems.append(
                f"the scene {scene.name} leaves out {report.some(lost)}, since its tags and "
                "categories narrow its packs; say `match: all` for that, or `match: any` to add"
            )
    return problems
