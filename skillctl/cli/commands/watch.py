import json
import sys
from dataclasses import asdict

from skillctl.base.report import short_path
from skillctl.cli.session import Session
from skillctl.runtime.watch import verb

_STYLES = {"added": "green", "changed": "yellow", "removed": "red"}


def watch(session: Session) -> None:
    """Print changes to skills as they happen.

    It warns when an edit breaks a skill, and updates the links and copies in agents'
    folders. With --json it prints one object a line.

    Examples:
        skillctl watch
        skillctl watch --json
    """
    out = session.out
    out.is_long_running = True
    # Each change is its own object, so none is to be printed at the end.
    as_lines = out.as_json
    out.as_json = False
    with verb.watch(session.store) as changes:
        out.note(f"Watching {short_path(session.store.root)}; Ctrl-C stops.")
        for change in changes:
            if as_lines:
                print(json.dumps(asdict(change)))
            else:
                out.line((f"{change.kind:<8}", _STYLES[change.kind]), change.name)
            sys.stdout.flush()
