"""A catalog, and what it says about each of its skills."""

import hashlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

from skillctl.base.filetree.nodes import Node
from skillctl.base.ignored import is_litter
from skillctl.formats.sourcespec import SourceSpec


class Catalog(NamedTuple):
    name: str
    spec: SourceSpec
    # As it was written, which is the only spelling that a forge's page has.
    typed: str = ""
    # Whether skillctl chose it, and not the user. Then it is not worth a password prompt.
    is_implied: bool = False
    # For a package: its version and its place, which a listing must not outlive.
    edition: str = ""

    @property
    def is_here(self) -> bool:
        """Whether it is on this machine, and so needs no network."""
        return self.spec.kind in ("local", "package")


class Advert(NamedTuple):
    name: str
    declared_name: str
    description: str
    tags: list[str]
    # The example requests in its header.
    examples: list[str]
    # The argument that installs it. This and `source` are empty in a local catalog, where they
    # depend on the current folder.
    install: str
    source: str
    # Its folder in the source.
    path: str
    # Equal for identical copies, wherever they are.
    identity: str


class CatalogListing(NamedTuple):
    catalog: Catalog
    adverts: list[Advert]
    # The start of each skill's instructions, by identity. Only indexing and previews need them.
    bodies: Callable[[], dict[str, str]]


def identity_of(files: Iterable[tuple[str, Node]]) -> str:
    """Hash a skill's files by the ids that git gives them, so that none has to be fetched."""
    kept = ((path, node) for path, node in files if node.kind != "folder" and not is_litter(path))
    ids = sorted((path, node.content_id() or _blob_id(node)) for path, node in kept)
    return hashlib.sha256(ascii(ids).encode()).hexdigest()[:24]


def _blob_id(node: Node) -> str:
    hashed = hashlib.sha1(b"blob %d\0" % node.size, usedforsecurity=False)
    for chunk in node.chunks():
        hashed.update(chunk)
    return hashed.hexdigest()
