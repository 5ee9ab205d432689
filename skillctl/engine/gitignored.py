"""Noticing that a local source gave files which its own git repository ignores."""

import os
from contextlib import suppress
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import join
from skillctl.engine.placing import Delivery
from skillctl.engine.pristine import spec_of
from skillctl.store.layout import Store, git_root


def warn_of_git_ignored(store: Store, deliveries: list[Delivery]) -> None:
    """The lock's digest covers such files, so a teammate's clone of the source cannot match it."""
    ignored: dict[str, set[str]] = {}
    for name, entry, files in ((each.name, each.entry, each.upstream) for each in deliveries):
        if entry is None or entry.commit is not None:
            continue
        if entry.source not in ignored:
            ignored[entry.source] = _ignored_in(spec_of(store, entry).address)
        if found := [
            path for path in files if path and join(entry.folder, path) in ignored[entry.source]
        ]:
            report.warn(
                "private-files",
                f"{name}: git ignores {report.some(sorted(found))} in the source, but that was "
                "installed too, and the lock's digest covers it",
            )


def _ignored_in(folder: str) -> set[str]:
    if not os.path.isdir(folder) or git_root(Path(folder)) is None:
        return set()
    from skillctl.sources.git import process

    # The repository's own settings must not get to run a program.
    command = ["-C", folder, "-c", "core.fsmonitor=false", "ls-files", "-z", "--others"]
    with suppress(SkillError):
        listed = process.run([*command, "--ignored", "--exclude-standard", "--directory"]).stdout
        return {os.fsdecode(path).removesuffix("/") for path in listed.split(b"\0")}
    return set()
