"""import: install the skills in archive files."""

import os
from typing import IO

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.base.hints import command
from skillctl.engine.export.origins import OriginResolver
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.install.installer import install_resolved
from skillctl.engine.install.options import Installed, InstallOptions, check_early
from skillctl.engine.install.prepare import STDIN
from skillctl.engine.install.resolution import resolve_skills
from skillctl.engine.resolve.sources import open_typed
from skillctl.formats.model import Severity
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.store.store import Store

Input = StrPath | IO[bytes]


def import_(
    store: Store,
    files: Input | list[Input] | tuple[Input, ...],
    *,
    name: str | None = None,
    fail_on: Severity | None = None,
    approve: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> Installed:
    """Install every skill in zip, .skill or tar.gz files, given as paths or binary streams.

    A skill that was exported with its origin follows that, once the claim has been verified.
    """
    options = InstallOptions(
        everything=True,
        new_name=name,
        force=force,
        dry_run=dry_run,
        fail_on=fail_on,
        approve=approve,
    )
    check_early(store, options)
    inputs = files if isinstance(files, list | tuple) else [files]
    if not inputs:
        raise SkillError("invalid-source", "no file was given", "Give the path of a zip.")
    with fetcher_for(store) as fetcher:
        opened = [_open(store, fetcher, each) for each in inputs]
        origins = OriginResolver(store, fetcher)
        options = options._replace(relay=origins.resolve)
        resolution = resolve_skills(store, fetcher, opened, options)
        result = install_resolved(store, "import", resolution, options)
    for skill in result.installed + result.unchanged:
        if entry := origins.resolved.get(skill.name):
            skill.origin = entry.source
    return result


def _open(store: Store, fetcher: Fetcher, file: Input) -> Opened:
    if not isinstance(file, str | os.PathLike):
        return Opened(STDIN, fetcher.open_stream(file))
    path = os.fspath(file)
    if path.startswith(("/dev/stdin", "/dev/fd/")):
        # It cannot be read again, so it is no source for the lock.
        with open(path, "rb") as stream:
            return Opened(STDIN, fetcher.open_stream(stream))
    if not os.path.isfile(os.path.expanduser(path)):
        raise SkillError(
            "source-not-found",
            f"{path} is not a file",
            f"Check the path. For a folder or a URL, use {command('install', path)}.",
        )
    return open_typed(store, fetcher, path)
