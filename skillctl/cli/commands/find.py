import sys
from typing import TYPE_CHECKING, Any

from skillctl.base.hints import command, quoted
from skillctl.base.report import count, some
from skillctl.cli.options import FOR_MODEL, LIMIT, OFFLINE
from skillctl.cli.output import Output
from skillctl.cli.parameters import argument, flag, option, repeated, takes
from skillctl.cli.session import Session, wrong_usage
from skillctl.cli.terminal import is_interactive

if TYPE_CHECKING:
    from skillctl.operations.find import Finds, FoundSkill

_DEFAULT_LIMIT = 5
_MOST_FROM_THE_DIRECTORY = 50


@takes(
    argument("words", "[WORDS]...", "A task, or some words."),
    option("--limit -n N", "Show at most this many. Default: 5.", int, min=1),
    repeated(
        "--in SOURCE", "Search this source instead of the catalogs; repeatable.", name="sources"
    ),
    flag("--interactive -i", "Pick from the results, and install."),
    flag("--directory", "Also ask skills.sh. Your query is sent to it."),
    flag("--refresh", "Fetch the catalogs again now."),
    OFFLINE,
)
def find(
    session: Session,
    words: list[str],
    limit: int | None,
    interactive: bool,
    directory: bool,
    **flags: Any,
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

    query = " ".join(words).strip()
    if not query and (directory or not interactive):
        hint = f"Try {command('find spreadsheets')}, or browse with -i."
        raise wrong_usage("say what to find", hint)
    if interactive and not is_interactive():
        raise wrong_usage("-i needs a terminal", "Leave it out, and install a result's argument.")
    everything = _MOST_FROM_THE_DIRECTORY if directory else sys.maxsize
    limit = limit or (everything if interactive else _DEFAULT_LIMIT)
    result = operation.find(session.store, query, limit=limit, directory=directory, **flags)
    if interactive and result.results:
        _pick_and_install(session, result.results, flags["offline"])
    else:
        if session.shows(result):
            _render_found(session.out, directory, result)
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
    from skillctl.cli.commands.install import install_from
    from skillctl.cli.picker import PickerRow, pick

    rows = [
        PickerRow(each.name, each.description, each.source or "", each.read_body, each.installed)
        for each in found
    ]
    picked = [found[at] for at in pick(session.out, rows)]
    install_from(session, [each.install for each in picked], all=True, offline=offline)


@takes(
    argument("query", "QUERY...", "A task, or some words."),
    LIMIT.replace(default=_DEFAULT_LIMIT),
    repeated("--tag TAG", "Only with this tag; repeatable.", name="tags"),
    repeated("--in SOURCE", "Search this source instead; repeatable.", name="source"),
    flag("--semantic", "Also match by meaning; needs the extra `semantic`."),
    FOR_MODEL,
)
def search(
    session: Session, query: list[str], source: list[str], for_model: bool, **flags: Any
) -> None:
    """Search your installed skills for a task.

    `skillctl find` also searches skills that are not installed.

    Examples:
        skillctl search fill in a PDF form
        skillctl search 'debug a flaky test' --in obra/superpowers
    """
    if for_model:
        from skillctl.cli import for_model as answers

        answers.search(session, " ".join(query))
        return
    from skillctl.operations import search as operation

    out = session.out
    result = operation.search(session.store, " ".join(query), source=source or None, **flags)
    if session.shows(result):
        for match in result.results:
            terms = f"  matches {some(match.terms, 4)}" if match.terms else ""
            figures = f"  score {match.score:.2f}"
            if len(source) > 1:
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
    if not source:
        session.mention_global_skills(" ".join(query))
