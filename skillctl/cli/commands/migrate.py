from skillctl.cli.options import DRY_RUN
from skillctl.cli.parameters import takes
from skillctl.cli.render import origin_text
from skillctl.cli.session import Session
from skillctl.operations import migrate as operation


@takes(DRY_RUN)
def migrate(session: Session, dry_run: bool) -> None:
    """Adopt the skills that other tools installed.

    The skills in your agents' folders move into the store, and links take their places. Those that
    `npx skills`, `apm`, `openskills` or `gh skill` installed keep their source and your edits. The
    other tools' lock files are left alone, and `skillctl undo` puts everything back.

    Examples:
        skillctl migrate --dry-run
        skillctl migrate -g
    """
    result = operation.migrate(session.store, dry_run=dry_run)
    if session.shows(result):
        for each in result.migrated:
            origin = origin_text(each.entry) if each.entry else "local"
            edits = ", with edits" if each.modified else ""
            session.out.did("Adopted", "adopt", f"{each.name} ({origin}{edits})")
        if not (result.migrated or result.failed):
            session.out.line("Nothing to adopt")
