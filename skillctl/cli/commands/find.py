import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from skillctl.base.hints import command, quoted
from skillctl.base.report import count, some
from skillctl.cli.options import ForModel, Offline
from skillctl.cli.output import Output
from skillctl.cli.session import Session, wrong_usage
from skillctl.cli.terminal import is_interactive

if TYPE_CHECKING:
    from skillctl.operations.find import Finds, FoundSkill

_DEFAULT_LIMIT = 5
_MOST_FROM_THE_DIRECTORY = 50


def find(
    session: Session,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[WORDS]...", help="A task, or some words.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit", "-n", min=1, metavar="N", help="Show at most this many. Default: 5."
        ),
    ] = None,
    sources: Annotated[
        list[str] | None,
        typer.Option(
            "--in", metavar="SOURCE", help="Search this source instead of the catalogs; repeatable."
        ),
    ] = None,
    interactive: Annotated[
        bool, typer.Option("--interactive", "-i", help="Pick from the results, and install.")
    ] = False,
    directory: Annotated[
        bool, typer.Option("--directory", help="Also ask skills.sh. Your query is sent to it.")
    ] = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Fetch the catalogs again now.")
    ] = False,
    offline: Offline = False,
) -> None:
    """Find a skill for a task, installed or not.

    It searches your own skills, those that ship in the project's Python and npm packages, and the
    catalogs. Those are a few well-known collections, unless skillctl.toml names others, and are
    cached for a day. Your words stay on this machine unless you add --directory.

    Examples:
        skillctl find fill in a PDF form
        skillctl find spreadsheets -i
        skillctl find helm --in acme/skills
    """
    from skillctl.operations import find as operation

    query = " ".join(words or ()).strip()
    if not query and (directory or not interactive):
        hint = f"Try {command('find spreadsheets')}, or browse with -i."
        raise wrong_usage("say what to find", hint)
    if interactive and not is_interactive():
        raise wrong_usage("-i needs a terminal", "Leave it out, and install a result's argument.")
    everything = _MOST_FROM_THE_DIRECTORY if directory else sys.maxsize
    result = operation.find(
        session.store,
        query,
        limit=limit or (everything if interactive else _DEFAULT_LIMIT),
        sources=sources or (),
        refresh=refresh,
        offline=offline,
        directory=directory,
    )
    if interactive and result.results:
        _pick_and_install(session, result.results, offline)
    else:
        session.present(result, partial(_render_found, session.out, directory))
        session.mention_global_skills(query)


def _render_found(out: Output, asked_directory: bool, result: "Finds") -> None:
    for each in result.results:
        installs = "" if each.installs is None else f"  {count(each.installs, 'install')}"
        state = ("  installed", "green") if each.installed else (installs, "dim")
        out.line((each.name, "bold"), state)
        if each.deprecated:
            out.wrapped(each.deprecated, indent="  ", style="yellow")
        out.excerpt(each.description, indent="  ")
        if each.source is not None:
            out.line("  ", (quoted(each.install), "cyan"))
    if result.results and (best := result.results[0]).installed:
        out.hint(f"You have the best match. Read it: {command('show', best.name)}")
    elif result.results:
        out.hint(f"Read the first: {command('show', best.install)}")
        out.hint(f"Install it: {command('install', best.install)}")
    elif result.ok:
        out.note("No skill matches.")
        out.hint("Try other words, in English: most skills are written in it.")
        if not asked_directory:
            out.hint("Or add --directory to send them to skills.sh.")


def _pick_and_install(session: Session, found: list["FoundSkill"], offline: bool) -> None:
    from skillctl.cli.commands.install import install
    from skillctl.cli.picker import PickerRow, pick

    rows = [
        PickerRow(each.name, each.description, each.source or "", each.read_body, each.installed)
        for each in found
    ]
    picked = [found[at] for at in pick(session.out, rows)]
    install(session, [each.install for each in picked], everything=True, offline=offline)


def search(
    session: Session,
    query: Annotated[list[str], typer.Argument(metavar="QUERY...", help="A task, or some words.")],
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, metavar="N", help="Show at most this many.")
    ] = _DEFAULT_LIMIT,
    tags: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="TAG", help="Only with this tag; repeatable."),
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option("--in", metavar="SOURCE", help="Search this source instead; repeatable."),
    ] = None,
    semantic: Annotated[
        bool, typer.Option("--semantic", help="Also match by meaning; needs the extra `semantic`.")
    ] = False,
    for_model: ForModel = False,
) -> None:
    """Search your installed skills for a task.

    `skillctl find` also searches skills that are not installed.

    Examples:
        skillctl search fill in a PDF form
        skillctl search 'debug a flaky test' --in obra/superpowers
    """
    if for_model:
        from skillctl.cli import for_model as answers

        flags = {"--in": source, "--tag": tags, "--semantic": semantic}
        answers.search(session, " ".join(query), flags | {"--limit": limit != _DEFAULT_LIMIT})
        return
    from skillctl.operations import search as operation

    out = session.out

    def render(result: operation.Ranking) -> None:
        for match in result.results:
            terms = f"  matches {some(match.terms, 4)}" if match.terms else ""
            figures = f"  score {match.score:.2f}"
            if source and len(source) > 1:
                figures += f"  {match.source}"
            out.line((match.name, "bold"), (figures, "dim"), (terms, "cyan"))
            out.excerpt(match.description, indent="  ")
        if not result.results:
            out.note("No skill matches.")
            words = query if len(" ".join(query)) < 40 else ["WORDS"]
            out.hint(f"{command('find', *words)} also looks in the catalogs.")
        elif source:
            first = result.results[0]
            install = command("install", first.install)
            if len(source) == 1:
                install = command("install", source[0], skill=first.name)
            out.hint(f"{install} installs the first.")

    result = operation.search(
        session.store,
        " ".join(query),
        limit=limit,
        tags=tags or (),
        source=source or None,
        semantic=semantic,
    )
    session.present(result, render)
    if not source:
        session.mention_global_skills(" ".join(query))
