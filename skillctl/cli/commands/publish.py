from pathlib import Path
from typing import Annotated

import typer

from skillctl.base.report import count
from skillctl.cli.options import DryRun, Force, NamesOrAll
from skillctl.cli.session import Session
from skillctl.operations import publish as publishing


def publish(
    session: Session,
    site: Annotated[str, typer.Argument(metavar="DIR", help="The folder to write it to.")],
    names: NamesOrAll = None,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Write a library that any static host can serve.

    It holds a well-known index, an archive of each skill, and a page with a search box. Others
    then run `skillctl install URL`.

    Examples:
        skillctl publish site
        skillctl publish site pdf docx
    """
    path = Path(site).expanduser().absolute()
    published = publishing.publish(session.store, path, names or None, force=force, dry_run=dry_run)
    session.out.data(
        path=path, published=[{"name": each.name, "digest": each.digest} for each in published]
    )
    session.out.did("Published", "publish", f"{count(len(published), 'skill')} to {site}")
