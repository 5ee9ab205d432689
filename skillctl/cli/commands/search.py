from dataclasses import asdict
from typing import Annotated

import typer

from skillctl.base import report
from skillctl.cli.session import Session
from skillctl.runtime.library.library import Library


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
    out, text = session.out, " ".join(query)
    if source is None:
        session.layers.recalled_view()
        matches = Library(session.layers).route(text, limit, tags or (), (), semantic)
    else:
        from skillctl.operations.search import search_source

        matches = search_source(session.store, source, text, limit, tags or (), semantic)
    out.data(results=list(map(asdict, matches)))
    for match in matches:
        terms = f"  {report.some(match.terms, 4)}" if match.terms else ""
        out.line((match.name, "bold"), (f"  {match.score:.2f}", "dim"), (terms, "cyan"))
        out.table([[match.description]], indent="  ")
    if not matches and not out.as_json:
        out.note("No skill matches.")
    elif source is not None and not out.as_json:
        out.hint(f"`skillctl install {source} --skill {matches[0].name}` installs the first.")
