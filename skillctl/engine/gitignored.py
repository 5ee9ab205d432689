"""Noticing that a local source gave files which its own git repository ignores."""

from pathlib import Path

from skillctl.base import report
from skillctl.base.filetree.nodes import join
from skillctl.engine.placing import Delivery
from skillctl.engine.pristine import spec_of
from skillctl.engine.projectgit import git_ignored_in
from skillctl.store.layout import Store


def warn_of_git_ignored(store: Store, deliveries: list[Delivery]) -> None:
    """The lock's digest covers such files, so a teammate's clone of the source cannot match it."""
    ignored: dict[str, set[str]] = {}
    for name, entry, files in ((each.name, each.entry, each.upstream) for each in deliveries):
        if entry is None or entry.commit is not None:
            continue
        if entry.source not in ignored:
            ignored[entry.source] = git_ignored_in(Path(spec_of(store, entry).address))
        if found := [
            path for path in files if path and join(entry.folder, path) in ignored[entry.source]
        ]:
            report.warn(
                "private-files",
                f"{name}: git ignores {report.some(sorted(found))} in the source, but that was "
                "installed too, and the lock's digest covers it",
            )
