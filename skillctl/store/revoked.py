"""The installed skills whose versions a policy has revoked. They count as disabled."""

from collections.abc import Callable, Container
from contextlib import suppress

from skillctl.base import report
from skillctl.base.filetree.caches import without_caches
from skillctl.base.filetree.nodes import Tree
from skillctl.store.content_cache import ContentCache, Question, open_content_cache
from skillctl.store.files import stored_tree
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.policy import Policy, Revoked, approval_digest, policy_of
from skillctl.store.records import digests_of_parts, read_placed
from skillctl.store.store import Store


def digests_of_entry(entry: Entry | None) -> set[str]:
    """List the digests of a locked version: as its source has it, bundled, and renamed."""
    if entry is None:
        return set()
    return {entry.digest, entry.renamed_digest or "", entry.unbundled.get(entry.digest, "")}


def digests_of_files(tree: Tree) -> set[str]:
    """List the digests of a folder. Running a tool in it does not make it another version."""
    own = without_caches(tree)
    return {approval_digest(tree), approval_digest(own), *digests_of_parts(own)}


_DIGESTS = Question.of("digests", lambda _, tree: digests_of_files(tree))


def revoked_skills(
    store: Store,
    policy: Policy | None = None,
    digests_of: Callable[[str, Entry | None], set[str]] = lambda _, e: digests_of_entry(e),
) -> dict[str, Revoked]:
    """Find them by the lock, by the version that a folder was made from, and by their files."""
    policy = policy or policy_of(store)
    if not policy.revokes:
        return {}
    entries, placed = read_lock(store.root / LOCK).skills, read_placed(store)
    found = {}
    with open_content_cache(store) as cache:
        cache.prepare(store.skill_names())
        for name in store.skill_names(entries):
            entry = entries.get(name)
            digests = digests_of(name, entry).union(placed[name].parts if name in placed else ())
            if entry is None or cache.digest_of(name) != entry.expected_digest:
                own = _own_digests(store, cache, name)
                digests |= own
                if own and name in placed and not (entry and entry.expected_digest in own):
                    digests |= digests_of(name, placed[name].entry)
            if refusal := policy.revocation(name, digests):
                found[name] = refusal
    return found


def _own_digests(store: Store, cache: ContentCache, name: str) -> set[str]:
    # A folder that is missing or cannot be read reaches no agent either.
    with suppress(OSError):
        known: set[str] | None = cache.recall(name, _DIGESTS)
        return known or digests_of_files(stored_tree(store, store.root / name))
    return set()


def consequence(store: Store) -> str:
    if store.readers:
        return "agents read this store itself, so update, archive or remove it"
    return "no agent gets it"


def warn_of_revoked(store: Store, names: Container[str] | None = None) -> list[str]:
    """Say which of these skills, or of all, are revoked and why, and give their names."""
    found = {n: why for n, why in revoked_skills(store).items() if names is None or n in names}
    for why in found.values():
        report.warn("revoked", f"{why.message}; {consequence(store)}")
    return list(found)
