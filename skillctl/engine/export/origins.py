"""The lock entries that travel in an exported zip. Whoever imports one does not trust them."""

from pathlib import Path

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.engine.export.zip import Packable
from skillctl.engine.install.place import PreparedSkill
from skillctl.engine.resolve.selection import Choice
from skillctl.engine.upstream.locked import as_named, locked_tree, spec_of
from skillctl.formats.source.canonical import LOCAL, is_local
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.source import Source
from skillctl.store.lockfile import Entry, Lock, parse_lock
from skillctl.store.lookup import entry_of
from skillctl.store.policy import policy_of
from skillctl.store.store import Store

# It lies beside the skills' folders, where no skillctl takes it for a part of one.
ORIGINS = ".skillctl-origins.json"
_WITHOUT = "To take the files without their origin, install the zip instead of importing it."


def packed_origins(store: Store, skills: list[Packable]) -> Tree:
    """Make the file of lock entries for a zip. Local paths mean nothing elsewhere, and stay out."""
    entries = {e.name: None if e.found.is_inner else entry_of(store, e.found) for e in skills}
    portable = {name: e for name, e in entries.items() if e and not is_local(e.source)}
    if without := [name for name in entries if name not in portable]:
        message = f"the zip names no source for {report.some(without)}, for lack of a remote one"
        report.warn("origin-not-followed", message)
    return {ORIGINS: MemoryNode(Lock(portable).dump())} if portable else {}


class OriginResolver:
    """Makes a skill from a zip into an edited copy of the upstream version that the zip names."""

    def __init__(self, store: Store, fetcher: Fetcher) -> None:
        self._store, self._fetcher, self._policy = store, fetcher, policy_of(store)
        self._claims: dict[Source, dict[str, Entry]] = {}
        # The entry of each skill that follows its origin, by its name in the store.
        self.resolved: dict[str, Entry] = {}

    def resolve(self, choice: Choice, prepared: PreparedSkill) -> PreparedSkill:
        claim = self._claims_in(choice.opened.source).get(choice.candidate.folder)
        if claim is None:
            return prepared
        # The lock will name only the origin, so the screen will not see the zip.
        if refusal := self._policy.refusal_of(LOCAL):
            raise refusal
        name = prepared.name
        is_renamed = claim.renamed or name != choice.candidate.name
        entry = claim._replace(
            renamed=is_renamed, renamed_digest=None, dependency=False, unknown={}
        )
        if (upstream := self._verified(name, entry)) is None:
            return prepared
        self.resolved[name] = entry
        pristine = as_named(upstream, name, entry)
        return prepared._replace(entry=entry, upstream=upstream, pristine=pristine, is_relayed=True)

    def _claims_in(self, source: Source) -> dict[str, Entry]:
        if source not in self._claims:
            self._claims[source] = {}
            node = source.nodes.get(ORIGINS)
            if node is not None and node.kind == "file" and source.names_are_final:
                limits.LOCK.check(node.size, ORIGINS)
                text = node.read().decode(errors="replace")
                try:
                    self._claims[source] = parse_lock(text, Path(ORIGINS)).skills
                except SkillError as error:
                    raise SkillError(error.code, error.message, _WITHOUT) from error
        return self._claims[source]

    def _verified(self, name: str, entry: Entry) -> Tree | None:
        """Fetch the claimed version. Unchecked, a zip could pass off any files as upstream's."""
        spec = spec_of(self._store, entry)
        why = "it is a local path"
        if not is_local(spec.address.strip().lower()):
            self._policy.check_source(spec)
            try:
                # Under no skill's name, so that an earlier zip's files cannot vouch for it.
                return locked_tree(self._store, self._fetcher, ORIGINS, entry)
            except SkillError as error:
                # A source with no history may simply have moved on, but a commit cannot.
                if error.code == "digest-mismatch" and entry.commit:
                    message = f"{name} claims a version that {entry.source} does not have"
                    raise SkillError(error.code, message, _WITHOUT) from error
                why = error.message
        message = f"{name} comes from the zip, and does not follow {entry.source}: {why}"
        report.warn("origin-not-followed", message)
        return None
