import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from skillctl.base.hints import command, plain_command
from skillctl.base.report import count, short_path
from skillctl.cli.options import (
    Archived,
    Bundle,
    DryRun,
    Force,
    Include,
    NamesOrAll,
    skill_argument,
)
from skillctl.cli.output import Output
from skillctl.cli.session import Session, wrong_usage

if TYPE_CHECKING:
    from skillctl.operations.export import Exported


def export(
    session: Session,
    names: Annotated[
        list[str] | None, skill_argument("[NAME|PATH]...", "Skills or folders.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Take every skill.")] = False,
    archived: Archived = False,
    bundle: Bundle = False,
    origin: Annotated[
        bool,
        typer.Option(
            "--origin",
            help="Record each skill's source, so that it still gets updates after `import`.",
        ),
    ] = False,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, a folder, or - for stdout."),
    ] = None,
    target: Annotated[
        Literal["claude", "kode"] | None,
        typer.Option(
            "--for",
            metavar="claude|kode",
            help="Lay the zip out for claude.ai, or for KODE, an SDK for building agents.",
        ),
    ] = None,
    include: Include = None,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Pack skills into one zip.

    It is ./NAME.zip by default, or ./skills.zip for several. Private files, tools' caches and
    what a skill's own .gitignore names are left out. A skill with a key in it is refused.

    Examples:
        skillctl export pdf
        skillctl export pdf --for claude
        skillctl export pdf --origin
        skillctl export --all -o backup.zip
    """
    from skillctl.operations import export as operation

    out = session.out
    if bool(names) == everything:
        raise wrong_usage("export takes either names or --all", f"Try {command('export NAME')}.")
    if output == "-" and (out.as_json or out.is_terminal):
        raise wrong_usage("-o - writes a zip to stdout", "Pipe or redirect it, without --json.")
    result = operation.export(
        session.store,
        names or None,
        output=sys.stdout.buffer if output == "-" else output or ".",
        archived=archived,
        bundle=bundle,
        origin=origin,
        include=include or (),
        target=target,
        force=force,
        dry_run=dry_run,
    )
    session.present(result, partial(_render, out))


def _render(out: Output, result: "Exported") -> None:
    if result.path is not None:
        skills = result.skills
        what = skills[0].name if len(skills) == 1 else count(len(skills), "skill")
        out.did("Exported", "export", f"{what} to {short_path(result.path)}")


def publish(
    session: Session,
    site: Annotated[str, typer.Argument(metavar="DIR", help="The folder to write it to.")],
    names: NamesOrAll = None,
    marketplace: Annotated[
        bool,
        typer.Option("--marketplace", help="Write a plugin marketplace, for a git repository."),
    ] = False,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The marketplace's; by default the folder's."),
    ] = None,
    include: Include = None,
    prune: Annotated[
        bool,
        typer.Option(
            "--prune/--keep",
            help="Delete earlier versions, or keep them so that `sync` can still restore them.",
        ),
    ] = False,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Write your skills as a static website, or a marketplace, to install from.

    A site holds an index, a front page with a search box, and a page and a zip for
    each skill. Others then run `skillctl install URL`. From a
    marketplace, they install with their agent's own commands.

    Examples:
        skillctl publish site
        skillctl publish site pdf docx
        skillctl publish . --marketplace
    """
    from skillctl.operations import publish as operation

    session.warn_of_unused({"--prune": prune and marketplace}, "with --marketplace")
    result = operation.publish(
        session.store,
        site,
        names or (),
        marketplace=marketplace,
        name=name,
        include=include or (),
        prune=prune,
        force=force,
        dry_run=dry_run,
    )

    def render(result: operation.Published) -> None:
        what = count(len(result.published), "skill")
        session.out.did("Published", "publish", f"{what} to {site}")
        if marketplace:
            session.out.note("Commit and push it. With the repository's URL, others then run:")
            for commands in result.install.values():
                session.out.text("\n".join(f"  {each}" for each in commands))
        elif not names and site in (each.name for each in result.published):
            publish = command("publish", "site", site)
            session.out.hint(f"The first argument is a folder. For one skill, run {publish}.")
        elif not dry_run:
            install = plain_command("install URL")
            session.out.hint(f"Put that folder on the web; others then run {install}.")

    session.present(result, render)
