from typing import Annotated

import typer

from skillctl.base.hints import command
from skillctl.base.report import some
from skillctl.cli.session import Session
from skillctl.operations import search as operation


def search(
    session: Session,
    query: Annotated[list[str], typer.Argument(metavar="QUERY...", help="A task, or some words.")],
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, metavar="N", help="Show at most this many.")
    ] = 5,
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
) -> None:
    """Search your installed skills for a task.

    `skillctl find` also searches skills that are not installed.

    Examples:
        skillctl search fill in a PDF form
        skillctl search 'debug a flaky test' --in obra/superpowers
    """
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
