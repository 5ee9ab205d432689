import sys
from typing import Annotated, Literal

import typer

from skillctl.base.report import count
from skillctl.cli.options import Archived, DryRun, Force, skill_argument
from skillctl.cli.session import Session, wrong_usage
from skillctl.cli.terminal import short_path
from skillctl.operations import export as exporting


def export(
    session: Session,
    names: Annotated[list[str] | None, skill_argument("[NAME]...", "Skills in the store.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Take every skill.")] = False,
    archived: Archived = False,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, a folder, or - for stdout."),
    ] = None,
    target: Annotated[
        Literal["claude", "kode"] | None,
        typer.Option(
            "--for", metavar="claude|kode", help="Check claude.ai's rules, or pack flat for KODE."
        ),
    ] = None,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Pack skills into one zip.

    It is ./NAME.zip by default, or ./skills.zip for several. .git, __pycache__, node_modules,
    .DS_Store and .env files are left out.

    Examples:
        skillctl export pdf
        skillctl export pdf --for claude
        skillctl export --all -o backup.zip
    """
    out = session.out
    if bool(names) == everything:
        raise wrong_usage("export takes either names or --all", "Try `skillctl export NAME`.")
    if output == "-" and (out.as_json or out.is_terminal):
        raise wrong_usage("-o - writes a zip to stdout", "Pipe or redirect it, without --json.")
    destination = sys.stdout.buffer if output == "-" else output
    options = exporting.ExportOptions(destination, archived, force, dry_run, target)
    result = exporting.export(session.store, names or None, options)
    if result.path is not None:
        out.data(
            path=result.path, skills=[{"name": n} for n in result.names], left_out=result.left_out
        )
        what = result.names[0] if len(result.names) == 1 else count(len(result.names), "skill")
        out.did("Exported", "export", f"{what} to {short_path(result.path)}")
