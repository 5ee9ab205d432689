from typing import Annotated

import typer

from skillctl.cli.options import Archived, As, DryRun, Name, Names, Yes, skill_argument
from skillctl.cli.session import Session
from skillctl.operations import archive as archiving
from skillctl.operations import copy as copying
from skillctl.operations import remove as removing
from skillctl.operations import rename as renaming


def copy(
    session: Session,
    name: Name,
    new_name: Annotated[
        str | None, typer.Argument(metavar="[NEW]", help="By default NAME and a random suffix.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Make a copy of a skill that is your own.

    The copy has no lock entry, so updates leave it alone.

    Examples:
        skillctl copy pdf my-pdf
    """
    made = copying.copy(session.store, name, new_name, dry_run=dry_run)
    session.out.data(name=made)
    session.out.did("Copied", "copy", f"{name} to {made}")


def rename(
    session: Session,
    name: Annotated[str, skill_argument("OLD", "A skill in the store.")],
    new_name: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    dry_run: DryRun = False,
) -> None:
    """Rename a skill, and keep following its source.

    Examples:
        skillctl rename pdf pdf-tools
    """
    renamed = renaming.rename(session.store, name, new_name, dry_run=dry_run)
    session.out.data(name=renamed)
    session.out.did("Renamed", "rename", f"{name} to {renamed}")


def archive(session: Session, names: Names, dry_run: DryRun = False) -> None:
    """Put skills away, where no agent sees them.

    Archives never expire.

    Examples:
        skillctl archive pdf docx
    """
    archived = archiving.archive(session.store, names, dry_run=dry_run)
    session.out.data(archived=[each._asdict() for each in archived])
    for each in archived:
        session.out.did("Archived", "archive", f"{each.name} as {each.id}")


def unarchive(
    session: Session,
    archive_id: Annotated[str, skill_argument("ID", "An archive's id, or its name if unique.")],
    new_name: As = None,
    dry_run: DryRun = False,
) -> None:
    """Bring an archived skill back.

    Examples:
        skillctl unarchive pdf
        skillctl unarchive pdf-1a2b3c4d --as old-pdf
    """
    name = archiving.unarchive(session.store, archive_id, new_name, dry_run=dry_run)
    session.out.data(name=name)
    session.out.did("Unarchived", "unarchive", name)


def remove(
    session: Session,
    names: Names,
    archived: Archived = False,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Remove skills; undo brings them back.

    Examples:
        skillctl remove pdf docx
        skillctl remove --archived pdf-1a2b3c4d
    """
    removed = removing.remove(session.store, names, archived=archived, dry_run=dry_run)
    session.out.data(removed=[{"name": name} for name in removed])
    for name in removed:
        session.out.did("Removed", "remove", name)
