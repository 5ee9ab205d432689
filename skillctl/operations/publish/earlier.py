"""Which archives of earlier versions stay on a site, for those who have locked them."""

import hashlib
import json
import os
import re
from collections.abc import Container
from contextlib import closing
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import ignoring
from skillctl.base.filetree.delete import discard, own_place, replacing
from skillctl.base.filetree.disk import read_regular
from skillctl.base.filetree.hashes import contents, digest
from skillctl.base.filetree.nodes import Tree, without
from skillctl.base.ignored import is_private
from skillctl.engine.export.zip import Packable
from skillctl.operations.publish.index import url_of
from skillctl.operations.publish.output import read_json
from skillctl.rules.audit import embedded_keys
from skillctl.sources.archive import open_file
from skillctl.sources.spool import Spool
from skillctl.sources.web.index import EARLIER
from skillctl.store.policy import Policy

_OUR_ARCHIVE = re.compile(r".+-[0-9a-f]{12}\.zip")


def sift(
    folder: Path, current: Container[str], policy: Policy, skills: list[Packable], prune: bool
) -> None:
    """List the archives that are not `current`, by the digests that locks may hold.

    Those that are revoked or hold a secret are deleted instead, and with `prune` all are.
    """
    listing = folder.parent / EARLIER
    digests = {str(link): listed for listed, link in read_json(listing).items()}
    kept = {}
    for name in sorted(os.listdir(folder)):
        if name in current or not _OUR_ARCHIVE.fullmatch(name):
            continue
        if prune:
            _delete(folder / name)
            continue
        found, cause = digests.get(url_of(name)), None
        if found is None:
            with (
                ignoring("invalid-archive", "unsafe-archive", "limit"),
                closing(Spool()) as spool,
                open(folder / name, "rb") as file,
            ):
                tree = open_file(file, name, spool).load("").tree
                found = digest(tree)
                cause = _secret_in(without(tree, lambda p: any(s.is_included(p) for s in skills)))
        if found and policy.revocation(name, [found]):
            cause = "is revoked"
        if cause:
            report.warn("unpublished", f"the earlier {name} leaves the site: it {cause}")
            _delete(folder / name)
        elif found:
            kept[found] = url_of(name)
    if kept:
        with replacing(listing, own_place, durable=False) as written:
            written.write(json.dumps(kept, indent=2).encode() + b"\n")
    else:
        discard(listing, own_place)


def _delete(archive: Path) -> None:
    def is_as_named(location: str) -> bool:
        content = read_regular(location) if os.path.isfile(location) else b""
        return archive.stem.endswith(hashlib.sha256(content).hexdigest()[:12])

    if not discard(archive, is_as_named):
        report.warn("kept", f"{archive} is not as skillctl wrote it, so it was kept")


def _secret_in(tree: Tree) -> str | None:
    keys = [each.file for each in embedded_keys(tree)]
    paths = sorted({*keys, *filter(is_private, contents(tree))})
    return f"may hold a secret, in {report.some(paths)}" if paths else None
