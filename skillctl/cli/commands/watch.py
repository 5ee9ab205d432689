import json
import queue
import sys
from dataclasses import asdict

from skillctl.base.errors import SkillError, os_errors
from skillctl.cli.session import Session
from skillctl.cli.terminal import short_path
from skillctl.engine.applying import refresh_agents
from skillctl.runtime.library.library import Library
from skillctl.runtime.watch.changes import Change
from skillctl.runtime.watch.watcher import Watcher

_STYLES = {"added": "green", "changed": "yellow", "removed": "red"}


def watch(session: Session) -> None:
    """Print changes to skills as they happen.

    It warns when an edit breaks a skill, and keeps linked agents' folders in step, copies
    included. With --json it prints one object a line.

    Examples:
        skillctl watch
        skillctl watch --json
    """
    out = session.out
    as_lines, out.as_json, out.most_warnings = out.as_json, False, None
    changes: queue.SimpleQueue[Change] = queue.SimpleQueue()
    with Watcher(Library(session.layers)).running(changes.put):
        _refresh(session, [])
        out.note(f"Watching {short_path(session.store.root)}; Ctrl-C stops.")
        while True:
            try:
                # With a timeout, because on Windows Ctrl-C cannot break an endless wait.
                batch = [changes.get(timeout=1)]
            except queue.Empty:
                continue
            batch += [changes.get() for _ in range(changes.qsize())]
            _refresh(session, [change.name for change in batch])
            for change in batch:
                if as_lines:
                    print(json.dumps(asdict(change)))
                else:
                    out.line((f"{change.kind:<8}", _STYLES[change.kind]), change.name)
            sys.stdout.flush()


def _refresh(session: Session, changed: list[str]) -> None:
    try:
        with os_errors():
            refresh_agents(session.store, changed)
    except SkillError as error:
        session.out.warn(
            "links-out-of-step", f"the agents' folders were not refreshed: {error.message}"
        )
