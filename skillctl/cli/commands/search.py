from typing import Annotated

import typer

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
        str | None, typer.Option("--in", metavar="SOURCE", help="Rank a source's skills instead.")
    ] = None,
    semantic: Annotated[
        bool, typer.Option("--semantic", help="Also rank by meaning (extra `semantic`).")
    ] = False,
) -> None:
    """Rank skills for a task.

    Examples:
        skillctl search fill in a PDF form
        skillctl search 'debug a flaky test' --in obra/superpowers
    """
    out = session.out

    def render(result: operation.Ranking) -> None:
        for match in result.results:
            terms = f"  {some(match.terms, 4)}" if match.terms else ""
            out.line((match.name, "bold"), (f"  {match.score:.2f}", "dim"), (terms, "cyan"))
            out.table([[match.description]], indent="  ")
        if not result.results:
            out.note("No skill matches.")
        elif source is not None:
            first = result.results[0].name
            out.hint(f"`skillctl install {source} --skill {first}` installs the first.")

    result = operation.search(
        session.store,
        " ".join(query),
        limit=limit,
        tags=tags or (),
        source=source,
        semantic=semantic,
    )
    session.present(result, render)
