import sys
from functools import partial
from typing import Annotated

import typer

from skillctl.base.report import count
from skillctl.cli.describe import skill_json
from skillctl.cli.options import As, Copy, DryRun, FailOn, Force, Offline, Yes, complete_agent
from skillctl.cli.output import Output
from skillctl.cli.picker import pick
from skillctl.cli.session import Session, wrong_usage
from skillctl.cli.terminal import short_path
from skillctl.engine.selection import Selection
from skillctl.operations import install as operation
from skillctl.operations.install import Installation, InstallOptions, NothingInstallable
from skillctl.operations.link import agents_to_suggest
from skillctl.sources.discovery import Candidate

_MOST_NAMES = 60


def install(
    session: Session,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...", help="github:user/repo[/path][#ref], a URL, a folder or a zip."
        ),
    ] = None,
    skills: Annotated[
        list[str] | None,
        typer.Option(
            "--skill", "-s", metavar="NAME", help="Pick by name, folder or glob; repeatable."
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Take every skill, however many.")
    ] = False,
    list_only: Annotated[
        bool, typer.Option("--list", "-l", help="Only show what is on offer.")
    ] = False,
    interactive: Annotated[
        bool, typer.Option("--interactive", "-i", help="Pick from a list.")
    ] = False,
    new_name: As = None,
    editable: Annotated[
        bool, typer.Option("--editable", "-e", help="Link a local folder instead of copying it.")
    ] = False,
    agents: Annotated[
        list[str] | None,
        typer.Option(
            "--agent",
            "-a",
            metavar="AGENT",
            help="Also link this agent; repeatable.",
            autocompletion=complete_agent,
        ),
    ] = None,
    copy: Copy = False,
    fail_on: FailOn = None,
    force: Force = False,
    offline: Offline = False,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Install skills from git, the web, a folder or a zip.

    Every skill found is installed, in one change that `skillctl undo` takes back. With no
    source it runs `skillctl sync`.

    Examples:
        skillctl install github:anthropics/skills --list
        skillctl install anthropics/skills@pdf
        skillctl install 'github:obra/superpowers#^6.1' -s 'writing-*'
        skillctl install -e ./my-skill
    """
    out = session.out
    if copy and not agents:
        raise wrong_usage("--copy is about agents' folders", "Name one with --agent.")
    if not sources:
        if (
            skills
            or everything
            or list_only
            or interactive
            or new_name
            or editable
            or agents
            or force
        ):
            raise wrong_usage("those options need a source", "Try `skillctl install SOURCE`.")
        from skillctl.cli.commands.sync import sync

        sync(session, offline=offline, dry_run=dry_run)
        return
    if interactive and not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise wrong_usage("-i needs a terminal", "Pick with --skill instead.")
    choose = partial(pick, out) if interactive else None
    options = InstallOptions(
        skills or (),
        everything,
        new_name,
        force,
        editable,
        offline,
        dry_run,
        agents or (),
        copy,
        fail_on,
        choose,
    )
    if list_only:
        _render_offer(out, operation.offer(session.store, sources, options))
    else:
        _run(session, options, partial(operation.install, session.store, sources, options))


def import_(
    session: Session,
    files: Annotated[list[str], typer.Argument(metavar="ZIP...", help="Archives, or - for stdin.")],
    new_name: As = None,
    fail_on: FailOn = None,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Install the skills in zip, .skill or tar.gz files.

    Examples:
        skillctl import pdf.zip
        skillctl import pdf.zip --as team-pdf
        skillctl export pdf -o - | skillctl import - -g
    """
    if "-" in files and sys.stdin.isatty():
        raise wrong_usage("stdin is a terminal, not a zip", "Pipe one in, or give its path.")
    inputs = [sys.stdin.buffer if file == "-" else file for file in dict.fromkeys(files)]
    options = InstallOptions(
        everything=True, new_name=new_name, force=force, dry_run=dry_run, fail_on=fail_on
    )
    _run(session, options, partial(operation.import_files, session.store, inputs, options))


def _run(session: Session, options: InstallOptions, perform: partial[Installation]) -> None:
    out = session.out
    try:
        result = perform()
    except NothingInstallable as error:
        out.data(installed=[], unchanged=[])
        _render_set_aside(out, error.set_aside, "skipped", quiet=len(error.set_aside) == 1)
        raise
    for key, arrivals in (("installed", result.installed), ("unchanged", result.unchanged)):
        out.data(**{key: [{"name": each.name, "path": each.path} for each in arrivals]})
    _render_set_aside(out, result.set_aside, "skipped")
    if result.installed:
        what = f"{count(len(result.installed), 'skill')} in {short_path(session.store.root)}"
        out.did("Installed", "install", what)
        shown = result.installed if out.verbose else result.installed[:_MOST_NAMES]
        for arrival in shown:
            out.line((" +", "green"), f" {arrival.name}")
        if rest := len(result.installed) - len(shown):
            out.line((f"   and {rest:,} more", "dim"))
    if result.unchanged:
        out.line((f"Already installed: {count(len(result.unchanged), 'skill')}", "dim"))
    if result.installed and not out.as_json and not options.dry_run:
        _suggest_link(session)


def _suggest_link(session: Session) -> None:
    agents = agents_to_suggest(session.store)
    if agents is not None:
        command = f"skillctl link {' '.join(agents) or 'AGENT'}{' -g' * session.store.is_global}"
        session.out.hint(f"No agent sees these skills yet: run `{command}`.")


def _render_offer(out: Output, selection: Selection) -> None:
    offered = [(c.candidate, c.candidate.header) for c in selection.chosen if c.candidate.header]
    out.data(skills=[skill_json(each.name, each.path, header) for each, header in offered])
    out.table([[(each.name, "bold"), header.description] for each, header in offered])
    _render_set_aside(out, selection.set_aside, "problems")


def _render_set_aside(
    out: Output, set_aside: list[Candidate], key: str, quiet: bool = False
) -> None:
    groups: dict[str, list[dict[str, str]]] = {key: [], "duplicates": [], "nested": []}
    for each in set_aside:
        group = {"duplicate": "duplicates", "nested": "nested"}.get(each.status, key)
        message = f"{each.reason}. {each.hint}" if each.hint else each.reason
        groups[group].append({"path": each.path, "message": message})
        if group == key and not quiet:
            out.warn("skipped", f"skipped {each.path}: {message}")
        elif group != key and (out.verbose or len(set_aside) <= 5):
            out.note((f"{each.path} is {each.reason}", "dim"))
    out.data(**groups)
    copies, nested = len(groups["duplicates"]), len(groups["nested"])
    if (copies or nested) and not out.verbose and len(set_aside) > 5:
        summary = f"Not counted: {count(copies, 'duplicate')} and {nested:,} inside other skills."
        out.note((f"{summary} -v lists them.", "dim"))
