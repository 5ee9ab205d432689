from typing import Annotated

import typer

from skillctl.base.hints import command
from skillctl.base.report import some
from skillctl.cli.options import Archived, As, DryRun, Name, Names, Yes, skill_argument
from skillctl.cli.session import Session


def copy(
    session: Session,
    name: Name,
    new_name: Annotated[
        str | None, typer.Argument(metavar="[NEW]", help="By default NAME and a random suffix.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Copy a skill under a new name.

    The copy is your own: it has no source, and gets no updates.

    Examples:
        skillctl copy pdf my-pdf
    """
    from skillctl.operations import copy as operation

    result = operation.copy(session.store, name, new_name, dry_run=dry_run)
    session.present(result, lambda _: session.out.did("Copied", "copy", f"{name} to {result.name}"))


def rename(
    session: Session,
    name: Annotated[str, skill_argument("OLD", "A skill in the store.")],
    new_name: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    dry_run: DryRun = False,
) -> None:
    """Rename a skill; it still gets updates.

    Examples:
        skillctl rename pdf pdf-tools
    """
    from skillctl.operations import rename as operation

    result = operation.rename(session.store, name, new_name, dry_run=dry_run)
    what = f"{name} to {result.name}"
    session.present(result, lambda _: session.out.did("Renamed", "rename", what))


def archive(session: Session, names: Names, dry_run: DryRun = False) -> None:
    """Put skills away, where no agent sees them.

    They stay in the store until you unarchive or remove them.

    Examples:
        skillctl archive pdf docx
    """
    from skillctl.operations import archive as operation

    def render(result: operation.Archived) -> None:
        for each in result.archived:
            session.out.did("Archived", "archive", f"{each.name} as {each.id}")

    session.present(operation.archive(session.store, names, dry_run=dry_run), render)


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
    from skillctl.operations import archive as operation

    result = operation.unarchive(session.store, archive_id, name=new_name, dry_run=dry_run)
    session.present(result, lambda _: session.out.did("Unarchived", "unarchive", result.name))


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
    from skillctl.operations import remove as operation

    def render(result: operation.Removed) -> None:
        for each in result.removed:
            session.out.did("Removed", "remove", each.name)
        if result.excepted:
            what = some(list(result.excepted))
            session.out.did("Added", "add", f"{what} to `except` in skillctl.toml")
        if spare := [each.name for each in result.unneeded]:
            session.out.hint(f"No longer needed: {command('remove', *spare)}")

    result = operation.remove(session.store, names, archived=archived, dry_run=dry_run)
    session.present(result, render)
