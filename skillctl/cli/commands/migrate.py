from functools import partial

from skillctl.cli.describe import origin_text
from skillctl.cli.options import DryRun
from skillctl.cli.output import Output
from skillctl.cli.session import Session
from skillctl.operations import migrate as operation


def migrate(session: Session, dry_run: DryRun = False) -> None:
    """Adopt the skills that other tools installed.

    Skills from skills, apm, openskills and gh skill move into the store with their origin and
    your edits, as do plain skills in agents' folders. Links take their places. The other tools'
    lock files are left alone, and undo puts everything back.

    Examples:
        skillctl migrate --dry-run
        skillctl migrate -g
    """
    session.present(
        operation.migrate(session.store, dry_run=dry_run), partial(_render, session.out)
    )


def _render(out: Output, result: operation.Migrated) -> None:
    for each in result.migrated:
        origin = origin_text(each._entry) if each._entry else "local"
        out.did("Adopted", "adopt", f"{each.name} ({origin}{', with edits' * each.modified})")
    if not (result.migrated or result.failed):
        out.line("Nothing to adopt")
