"""Finding the upstream version that an edited folder was most likely made from."""

from collections.abc import Iterator

from skillctl.base.filetree.hashing import contents
from skillctl.base.filetree.nodes import Tree
from skillctl.formats.sourcespec import SourceSpec
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.source import Source

_MOST_VERSIONS = 200


def lines_of(tree: Tree) -> set[tuple[str, int]]:
    """Reduce a tree to a set of lines. Two versions are as far apart as their sets differ."""
    return {
        (path, hash(line))
        for path, node in contents(tree).items()
        for line in node.read().splitlines()
    }


def earlier_versions(
    fetcher: Fetcher, spec: SourceSpec, newest: Source, folder: str
) -> Iterator[Source]:
    """List one folder at each commit that changed it, newest first."""
    commits = fetcher.repository(spec).commits_touching(newest.commit or "", folder, _MOST_VERSIONS)
    # In batches: the version wanted is usually recent, and each fetch is a round trip.
    for start in range(0, len(commits), 10):
        batch = [
            fetcher.folder_at_commit(spec, each, folder) for each in commits[start : start + 10]
        ]
        newest.fetch(node for version in batch for node in version.nodes.values())
        yield from batch
