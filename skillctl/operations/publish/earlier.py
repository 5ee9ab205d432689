"""Which archives of earlier versions stay on a site, for those who have locked them."""

from contextlib import closing

from skillctl.base import report
from skillctl.base.errors import ignoring
from skillctl.base.filetree.hashes import contents, digest
from skillctl.base.filetree.nodes import Tree, without
from skillctl.base.ignored import is_private
from skillctl.engine.export.zip import Packable
from skillctl.operations.publish.site import Earlier
from skillctl.rules.audit import embedded_keys
from skillctl.sources.archive import open_file
from skillctl.sources.spool import Spool
from skillctl.store.policy import Policy


def sift(archives: list[Earlier], policy: Policy, skills: list[Packable]) -> list[Earlier]:
    """Delete those that are revoked or hold a secret, and give the rest with their digests."""
    kept = []
    for archive in archives:
        cause = None
        if archive.digest is None:
            with (
                ignoring("invalid-archive", "unsafe-archive", "limit"),
                closing(Spool()) as spool,
                open(archive.path, "rb") as file,
            ):
                tree = open_file(file, archive.path.name, spool).load("").tree
                archive = archive._replace(digest=digest(tree))
                cause = _secret_in(without(tree, lambda p: any(s.is_included(p) for s in skills)))
        if archive.digest and policy.revocation(archive.path.name, [archive.digest]):
            cause = "is revoked"
        if cause:
            report.warn(
                "unpublished", f"the earlier {archive.path.name} leaves the site: it {cause}"
            )
            archive.delete()
        elif archive.digest:
            kept.append(archive)
    return kept


def _secret_in(tree: Tree) -> str | None:
    keys = [each.file for each in embedded_keys(tree)]
    paths = sorted({*keys, *filter(is_private, contents(tree))})
    return f"may hold a secret, in {report.some(paths)}" if paths else None
