from skillctl.cli.describe import origin_text, report_failures
from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.cli.terminal import short_path
from skillctl.operations import migrate as migrating


def migrate(session: Session, dry_run: DryRun = False) -> None:
    """Adopt the skills that other tools installed.

    Skills from skills, apm, openskills and gh skill move into the store with their origin and
    your edits, as do plain skills in agents' folders. Links take their places. The other tools'
    lock files are left alone, and undo puts everything back.

    Examples:
        skillctl migrate --dry-run
        skillctl migrate -g
    """
    out = session.out
    result = migrating.migrate(session.store, dry_run=dry_run)
    out.data(
        migrated=[
            {
                "name": each.name,
                "tool": each.tool,
                "source": each.pin and each.pin.entry.source,
                "modified": each.is_edited,
                "base_known": each.base_known,
            }
            for each in result.adopted
        ],
        skipped=[{"path": path, "message": reason} for path, reason in result.skipped.items()],
    )
    for each in result.adopted:
        origin = origin_text(each.pin.entry) if each.pin else "local"
        out.did("Adopted", "adopt", f"{each.name} ({origin}{', with edits' * each.is_edited})")
        if not each.base_known:
            out.warn(
                "base-unknown",
                f"the base of {each.name} is unknown: no upstream version matches. It is locked to "
                f"the closest, and all that `skillctl diff {each.name}` shows counts as your edits",
            )
    for path, reason in result.skipped.items():
        out.warn("skipped", f"skipped {short_path(path)}: {reason}")
    if not (result.adopted or result.failed):
        out.line("Nothing to adopt")
    report_failures(out, "could not adopt", result.failed)
