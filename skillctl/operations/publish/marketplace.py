"""A git repository as a marketplace: one plugin of its `skills/`, and each whole plugin."""

import os
import re
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import DRAFT, clear_leftovers, discard, unchanged
from skillctl.base.filetree.disk import read_regular, read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.filetree.write import write_tree
from skillctl.base.hints import quoted
from skillctl.base.ignored import is_private
from skillctl.base.names import random_suffix, safe_name
from skillctl.base.system import path_from
from skillctl.engine.export.zip import Packable
from skillctl.formats.model import Fields
from skillctl.formats.plugin import (
    CLAUDE_MANIFEST,
    CLAUDE_MARKETPLACE,
    GEMINI_MANIFEST,
    PUBLISHED_BY,
    as_node,
    is_plugin,
    manifest_in,
)
from skillctl.operations.publish.output import FORCE_IT, OutputFolder, read_json, text_hash
from skillctl.operations.publish.selection import header_of
from skillctl.sources.git.worktree import ignored
from skillctl.store.lookup import own_skills
from skillctl.store.store import Store

_COPY = re.compile(r"(skills|plugins)/[^./\\][^/\\]*")
# Claude Code keeps these names for Anthropic's marketplaces.
_RESERVED = re.compile(
    r"agent-skills|anthropic-(marketplace|plugins)|claude-code-(marketplace|plugins)"
)
_PROGRAMS = {
    "claude-code": ("claude", "install"),
    "codex": ("codex", "add"),
    "github-copilot": ("copilot", "install"),
}


class Marketplace(OutputFolder):
    def __init__(self, store: Store, folder: Path, force: bool, name: str | None) -> None:
        super().__init__(store, folder, force, ".claude-plugin", "skills", "plugins")
        # With no store, its skills/ is the source, whoever put that there.
        is_source = own_skills(store) == [str(folder / "skills")]
        self._copies = [] if is_source else list(filter(_COPY.fullmatch, self._written))
        # Whether its skills/ is the author's own, and so is neither copied nor touched.
        self.is_in_place = not self._copies and any((folder / "skills").glob("**/SKILL.md"))
        path = folder / CLAUDE_MARKETPLACE
        self._old = read_json(path)
        if PUBLISHED_BY not in str(self._old.get("description")):
            self._old = {}
            if os.path.lexists(path) and not force:
                raise SkillError("file-exists", f"{path} was not written by skillctl", FORCE_IT)
        self.name = name or safe_name(str(self._old.get("name", "")), folder.name)
        if self.name != safe_name(self.name) or _RESERVED.fullmatch(self.name):
            message = f"agents do not take '{self.name}' as the name of a marketplace"
            hint = "Choose one with --name, in a-z, 0-9 and hyphens, such as acme-skills."
            raise SkillError("invalid-name", message, hint)
        # The plugins that it offers, by their folders.
        self.plugins: dict[str, str] = {}

    def write(self, skills: dict[str, Packable], dry_run: bool) -> dict[str, Tree]:
        """Write it, and give the files that it has for each skill."""
        trees = {name: _as_published(skill) for name, skill in skills.items()}
        places = {name: self._place_of(name, skill) for name, skill in skills.items()}
        whole = [name for name in skills if is_plugin(trees[name])]
        loose = [places[name] for name in skills if name not in whole]
        entries = [self._entry_of_skills(loose)] if loose else []
        for name in whole:
            about = manifest_in(trees[name]) or {}
            entry = {"name": str(about.get("name") or name), "source": f"./{places[name]}"}
            entries.append(entry | {"description": about.get("description") or name})
        self.plugins = {each["source"]: each["name"] for each in entries}
        if len(set(self.plugins.values())) < len(entries):
            message = f"two plugins would have one name: {', '.join(self.plugins.values())}"
            raise SkillError("ambiguous-name", message, "Give another --name, or leave one out.")
        if self.is_in_place:
            self._refuse_private(skills, places)
        if not dry_run:
            if not self.is_in_place:
                self._copy({places[name]: tree for name, tree in trees.items()})
            self._write_manifests(entries)
        return trees

    def commands(self) -> dict[str, list[str]]:
        """Give each agent's commands to install from it."""
        found = {
            agent: [
                f"{program} plugin marketplace add URL",
                *(f"{program} plugin {verb} {each}@{self.name}" for each in self.plugins.values()),
            ]
            for agent, (program, verb) in _PROGRAMS.items()
        }
        # Gemini CLI takes a repository as one extension, and so only its skills/.
        return found | (
            {"gemini-cli": ["gemini extensions install URL"]} if "./" in self.plugins else {}
        )

    def _place_of(self, name: str, skill: Packable) -> str:
        if self.is_in_place:
            return Path(path_from(self.folder, skill.found.folder)).as_posix()
        return f"{'plugins' if is_plugin(skill.tree) else 'skills'}/{name}"

    def _entry_of_skills(self, places: list[str]) -> Fields:
        """It has no version, so that each commit is one. Codex needs its description."""
        name = str(read_json(self.folder / CLAUDE_MANIFEST).get("name") or self.name)
        entry: Fields = {"name": name, "source": "./", "description": f"The skills of {name}."}
        if nested := [each for each in places if each.count("/") > 1]:
            message = f"Gemini CLI finds no skill in a subfolder of skills/: {report.some(nested)}"
            report.warn("not-conforming", message)
            entry["skills"] = [f"./{each}" for each in places]
        return entry

    def _refuse_private(self, skills: dict[str, Packable], places: dict[str, str]) -> None:
        """Agents clone the whole repository, so only git can leave a file out."""
        paths = {f"{places[n]}/{path}" for n, skill in skills.items() for path in skill.left_out}
        private = {path for path in paths if is_private(path)}
        if shipped := sorted(private - ignored(self.folder, private)):
            message = f"nothing was written, since git would ship {report.some(shipped)}"
            hint = f"Untrack it and add it to .gitignore, or add `--include {quoted(shipped[0])}`."
            raise SkillError("audit-failed", message, hint)

    def _copy(self, trees: dict[str, Tree]) -> None:
        """Make the copies match `trees`, but for those that the user has edited or made."""
        digests = {place: [digest(tree)] for place, tree in trees.items()}
        before = self._written
        # Both versions count as ours in between, so that a kill disowns neither.
        self._record(before | {p: sorted({*before.get(p, ()), *d}) for p, d in digests.items()})
        written = dict(self._written)
        clear_leftovers(self.folder)
        for place in sorted({*self._copies, *trees}):
            if self._place(place, trees.get(place)):
                written[place] = digests.get(place, [])
        self._record({place: hashes for place, hashes in written.items() if hashes})
        if leaving := [place for place in self._copies if place not in self._written]:
            report.warn("unpublished", f"no longer in the marketplace: {report.some(leaving)}")

    def _place(self, place: str, tree: Tree | None) -> bool:
        """Put a tree in its place, or with None clear that. False means that it was left."""
        path, draft = self.folder / place, self.folder / f"{DRAFT}-{random_suffix()}"
        old = read_tree(path) if os.path.lexists(path) else {}
        if fingerprint(old) == fingerprint(tree or {}):
            return True
        if old and digest(old) not in self._written[place]:
            if not self._force:
                report.warn("kept", f"{path} has been edited, so it was kept; --force replaces it")
                return False
            self._keep(path)
        if tree:
            path.parent.mkdir(exist_ok=True)
            write_tree(tree, draft)
        return discard(path, unchanged(fingerprint(old)), replacement=draft if tree else None)

    def _write_manifests(self, entries: list[Fields]) -> None:
        """What the user has added to them stays."""
        listed = self._old.get("plugins")
        old = (
            [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
        )
        for entry in entries:
            same = next((each for each in old if each.get("source") == entry["source"]), {})
            entry |= {key: value for key, value in same.items() if key not in ("name", "skills")}
        ours = ["./", *self.plugins, *(f"./{place}" for place in self._copies)]
        entries += [each for each in old if each.get("source") not in ours]
        about = {"description": f"Skills {PUBLISHED_BY}.", "owner": {"name": self.name}}
        listing = {"name": self.name} | about | self._old | {"name": self.name, "plugins": entries}
        self._write_json(CLAUDE_MARKETPLACE, listing, is_merged=bool(self._old))
        extension = read_json(self.folder / GEMINI_MANIFEST)
        if "./" in self.plugins and extension.get("name") in (None, self._old.get("name")):
            # Gemini CLI insists on a version, and yet updates by the commit.
            named = {"name": self.plugins["./"], "version": extension.get("version", "1.0.0")}
            self._write_json(GEMINI_MANIFEST, extension | named, is_merged=bool(extension))

    def _write_json(self, name: str, fields: Fields, is_merged: bool) -> None:
        if read_json(path := self.folder / name) != fields:
            ours = [text_hash(read_regular(path))] if is_merged else []
            self._replace(path, as_node(fields).read(), ours)


def _as_published(skill: Packable) -> Tree:
    """Give a plugin a version that follows its files. Claude Code updates for no other reason."""
    if CLAUDE_MANIFEST not in skill.tree or not is_plugin(skill.tree):
        return skill.tree
    header = header_of(skill)
    version = f"{(header.version or '1.0.0').partition('+')[0]}+{digest(skill.tree)[7:19]}"
    # `claude plugin validate --strict` asks for these two.
    about = {"description": f"The plugin {skill.name}.", "author": {"name": "unknown"}}
    return skill.tree | {CLAUDE_MANIFEST: as_node(about | header.fields | {"version": version})}
