from skillctl.base.hints import command
from skillctl.base.report import some
from skillctl.cli.options import ARCHIVED, AS, DRY_RUN, NAME, NAMES, YES, skill_argument
from skillctl.cli.parameters import argument, takes
from skillctl.cli.session import Session


@takes(NAME, argument("new_name", "[NEW]", "By default NAME and a random suffix."), DRY_RUN)
def copy(session: Session, name: str, new_name: str | None, dry_run: bool) -> None:
    """Copy a skill under a new name.

    The copy is your own: it has no source, and gets no updates.

    Examples:
        skillctl copy pdf my-pdf
    """
    from skillctl.operations import copy as operation

    result = operation.copy(session.store, name, new_name, dry_run=dry_run)
    if session.shows(result):
        session.out.did("Copied", "copy", f"{name} to {result.name}")


@takes(
    skill_argument("name", "OLD", "A skill in the store."),
    argument("new_name", "NEW", "Its new name."),
    DRY_RUN,
)
def rename(session: Session, name: str, new_name: str, dry_run: bool) -> None:
    """Rename a skill; it still gets updates.

    Examples:
        skillctl rename pdf pdf-tools
    """
    from skillctl.operations import rename as operation

    result = operation.rename(session.store, name, new_name, dry_run=dry_run)
    if session.shows(result):
        session.out.did("Renamed", "rename", f"{name} to {result.name}")


@takes(NAMES, DRY_RUN)
def archive(session: Session, names: list[str], dry_run: bool) -> None:
    """Put skills away, where no agent sees them.

    They stay in the store until you unarchive or remove them.

    Examples:
        skillctl archive pdf docx
    """
    from skillctl.operations import archive as operation

    result = operation.archive(session.store, names, dry_run=dry_run)
    if session.shows(result):
        for each in result.archived:
            session.out.did("Archived", "archive", f"{each.name} as {each.id}")


@takes(skill_argument("archive_id", "ID", "An archive's id, or its name if unique."), AS, DRY_RUN)
def unarchive(session: Session, archive_id: str, name: str | None, dry_run: bool) -> None:
    """Bring an archived skill back.

    Examples:
        skillctl unarchive pdf
        skillctl unarchive pdf-1a2b3c4d --as old-pdf
    """
    from skillctl.operations import archive as operation

    result = operation.unarchive(session.store, archive_id, name=name, dry_run=dry_run)
    if session.shows(result):
        session.out.did("Unarchived", "unarchive", result.name)


@takes(NAMES, ARCHIVED, DRY_RUN, YES)
def remove(session: Session, names: list[str], archived: bool, dry_run: bool, yes: bool) -> None:
    """Remove skills; undo brings them back.

    Examples:
        skillctl remove pdf docx
        skillctl remove --archived pdf-1a2b3c4d
    """
    from skillctl.operations import remove as operation

    result = operation.remove(session.store, names, archived=archived, dry_run=dry_run)
    if session.shows(result):
        for each in result.removed:
            session.out.did("Removed", "remove", each.name)
        if result.excepted:
            what = some(list(result.excepted))
            session.out.did("Added", "add", f"{what} to `except` in skillctl.toml")
        if spare := [each.name for each in result.unneeded]:
            session.out.hint(f"No longer needed: {command('remove', *spare)}")
