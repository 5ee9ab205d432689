"""diff: the user's edits, or what upstream has changed."""

from collections.abc import Iterable

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import as_list
from skillctl.base.results import Result
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.pristine import as_named, locked_pin, merge_base
from skillctl.engine.revisions import diffs_since
from skillctl.engine.states import locked_standings
from skillctl.engine.upstream import Checker, Upstream
from skillctl.merging.diff import FileDiff, diff_trees
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import Store


class Diff(Result):
    files: list[FileDiff]


def diff(
    store: Store,
    names: Iterable[str] = (),
    *,
    upstream: bool = False,
    to: str | None = None,
    from_: str | None = None,
) -> Diff:
    """Compare skills with their locked versions, or with `upstream` those with the newest.

    `from_` is a commit of the project, and compares what the skills were then with now.
    """
    names = as_list(names)
    if from_ is not None:
        if upstream or to:
            raise SkillError("usage", "--from excludes --upstream and --to", "Give one of them.")
        with fetcher_for(store) as fetcher:
            return Diff(files=diffs_since(store, fetcher, from_, names))
    found = locked_standings(store, names, or_once_locked=bool(names) and not (upstream or to))
    diffs = []
    with fetcher_for(store) as fetcher:
        if upstream or to:
            for each in Checker(store, fetcher, to).check(found):
                diffs += _incoming(store, fetcher, each, named=bool(names))
            return Diff(files=diffs)
        for standing in found:
            if standing.state == "missing":
                report.warn(
                    "missing",
                    f"the folder of {standing.name} is missing; `skillctl sync` restores it",
                )
            else:
                base = merge_base(store, fetcher, standing)
                base = base or locked_pin(store, fetcher, standing).pristine
                diffs += diff_trees(standing.name, base, standing.tree)
    return Diff(files=diffs)


def _incoming(store: Store, fetcher: Fetcher, upstream: Upstream, named: bool) -> list[FileDiff]:
    standing = upstream.standing
    if upstream.error is not None:
        raise upstream.error
    if upstream.state == "gone" and named:
        message = f"{standing.name} is no longer in {upstream.entry.source}"
        raise SkillError("not-found", message, "Your copy is kept, and there is nothing to update.")
    if upstream.tree is not None:
        new = as_named(upstream.tree, standing.name, upstream.entry)
    elif standing.is_behind:
        new = locked_pin(store, fetcher, standing).pristine
    else:
        return []
    return diff_trees(standing.name, merge_base(store, fetcher, standing) or standing.tree, new)
