from typing import Annotated

import typer

from skillctl.base.hints import command, plain_command
from skillctl.base.report import count
from skillctl.cli.options import DryRun, Force, NamesOrAll
from skillctl.cli.session import Session
from skillctl.operations import publish as operation


def publish(
    session: Session,
    site: Annotated[str, typer.Argument(metavar="DIR", help="The folder to write it to.")],
    names: NamesOrAll = None,
    keep: Annotated[
        bool,
        typer.Option(
            "--keep", help="Keep earlier versions, so that `sync` can still restore them."
        ),
    ] = False,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Write your skills as a static website to install from.

    It holds an index, a front page with a search box, and a page and a zip for
    each skill. Others then run `skillctl install URL`.

    Examples:
        skillctl publish site
        skillctl publish site pdf docx
    """
    result = operation.publish(
        session.store, site, names or (), keep=keep, force=force, dry_run=dry_run
    )

    def render(result: operation.Published) -> None:
        what = count(len(result.published), "skill")
        session.out.did("Published", "publish", f"{what} to {site}")
        if not names and site in (each.name for each in result.published):
            publish = command("publish", "site", site)
            session.out.hint(f"The first argument is a folder. For one skill, run {publish}.")
        elif not dry_run:
            install = plain_command("install URL")
            session.out.hint(f"Put that folder on the web; others then run {install}.")

    session.present(result, render)
