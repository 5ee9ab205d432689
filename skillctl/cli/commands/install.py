import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from skillctl.agents.detect import advice_to_link, linkable_agents
from skillctl.base.hints import command
from skillctl.base.report import count, short_path, some
from skillctl.base.results import Skipped, fields_of
from skillctl.cli.options import (
    APPROVE,
    AS,
    BUNDLE,
    COPY,
    DRY_RUN,
    FAIL_ON,
    FORCE,
    NO_DEPS,
    OFFLINE,
    YES,
    agents_option,
)
from skillctl.cli.output import Output, Span
from skillctl.cli.parameters import argument, flag, repeated, takes
from skillctl.cli.render import mentioned_siblings, render_arrival, render_unmet_needs
from skillctl.cli.session import Session, wrong_usage
from skillctl.cli.terminal import is_interactive
from skillctl.cli.windows import expanded
from skillctl.engine.install.options import Installed, NothingInstallable
from skillctl.operations import install as operation
from skillctl.store.agents import title_of
from skillctl.store.layout import ASKED

if TYPE_CHECKING:
    from skillctl.engine.needs.status import NeedStatus
    from skillctl.engine.resolve.selection import Choice

_MOST_NAMES = 60


@takes(
    argument(
        "sources",
        "[SOURCE]...",
        "user/repo[/path][@skill][#ref] on GitHub, a URL, a folder or a zip.",
    ),
    repeated("--skill -s NAME", "Pick by name, folder, plugin or glob; repeatable.", name="skills"),
    repeated("--except NAME", "Leave out by name or glob; repeatable."),
    flag("--all", "Take every skill, even if there are over 50."),
    flag("--follow", "Have `update` also add the source's new skills, and remove those it drops."),
    flag("--plugin", "Take a plugin whole, with its hooks, commands and servers."),
    flag("--list -l", "List the source's skills; install nothing.", name="list_only"),
    flag("--interactive -i", "Pick from a list."),
    AS,
    flag("--editable -e", "Link a local folder instead of copying it."),
    agents_option("Also let this coding agent see the skills; repeatable."),
    COPY,
    NO_DEPS,
    BUNDLE,
    FAIL_ON,
    APPROVE,
    FORCE,
    OFFLINE,
    DRY_RUN,
    YES,
)
def install(
    session: Session,
    sources: list[str],
    list_only: bool,
    interactive: bool,
    yes: bool,
    **flags: Any,
) -> None:
    """Install skills from git, the web, a folder or a zip.

    Every skill found is installed, with the skills that it requires, in one change that
    `skillctl undo` takes back. With no source it runs `skillctl sync`.

    After #, a source may have a branch, a tag, a commit, or a range: ^6.1 is the newest 6.x.

    Examples:
        skillctl install github:anthropics/skills --list
        skillctl install anthropics/skills@pdf
        skillctl install 'github:obra/superpowers#^6.1' -s 'writing-*'
        skillctl install obra/superpowers --plugin
        skillctl install -e ./my-skill
    """
    out = session.out
    out.may_ask = not yes
    if flags["copy"] and not flags["agents"]:
        raise wrong_usage("--copy needs an agent", "Name one with --agent.")
    if not (sources := expanded(sources)):
        picks = "-s --except --all --follow --plugin -l -i"
        if session.given(f"{picks} --bundle --as -e -a -f --approve"):
            raise wrong_usage("those options need a source", f"Try {command('install SOURCE')}.")
        from skillctl.cli.commands.sync import sync

        sync(session, **_only(flags, "fail_on", "offline", "dry_run"))
        return
    if interactive and not is_interactive():
        raise wrong_usage("-i needs a terminal", "Pick with --skill instead.")
    if list_only:
        unused = "--as -e -a -i -f --fail-on --approve --bundle --no-deps --follow"
        session.warn_of_unused(unused, "with --list")
        chosen = _only(flags, "skills", "except_", "all", "plugin", "offline")
        offer = operation.offer(session.store, sources, **chosen)
        if session.shows(offer):
            _render_offer(out, offer)
        if example := next((each.name for each in offer.plugins if each.source), None):
            out.hint(f"To fetch a plugin, name it, as in --skill {example}.")
        return
    install_from(session, sources, _choose=partial(_pick, out) if interactive else None, **flags)


def install_from(session: Session, sources: list[str], **flags: Any) -> None:
    result = _present(session, partial(operation.install, session.store, sources, **flags))
    if not (result.errors or flags.get("no_deps")):
        options = _only(flags, "bundle", "editable", "fail_on", "offline")
        offer_mentioned(session, result.needs, **options)


def _only(flags: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if name in names}


def offer_mentioned(session: Session, needs: Sequence["NeedStatus"], **options: Any) -> None:
    """On a terminal, offer the skills that were only mentioned. They come in a second change."""
    for source, names in mentioned_siblings(needs).items():
        if session.out.ask(f"Install {some(names)} too?"):
            perform = partial(operation.install, session.store, [source], skills=names, **options)
            _present(session, perform)


def _pick(out: Output, choices: list["Choice"]) -> list["Choice"]:
    from skillctl.cli.picker import PickerRow, pick
    from skillctl.engine.preview import body_in

    def row(choice: "Choice") -> PickerRow:
        skill = choice.candidate
        description = skill.header.description if skill.header else ""
        return PickerRow(skill.name, description, skill.path, partial(body_in, choice))

    return [choices[at] for at in pick(out, list(map(row, choices)))]


@takes(
    argument("files", "ZIP...", "Archives, or - for stdin."), AS, FAIL_ON, APPROVE, FORCE, DRY_RUN
)
def import_(session: Session, files: list[str], **flags: Any) -> None:
    """Install the skills in zip, .skill or tar.gz files.

    Examples:
        skillctl import pdf.zip
        skillctl import pdf.zip --as team-pdf
        skillctl export pdf -o - | skillctl import - -g
    """
    if "-" in files and sys.stdin.isatty():
        raise wrong_usage("stdin is a terminal, not a zip", "Pipe one in, or give its path.")
    from skillctl.operations.import_ import Input, import_

    inputs: list[Input] = [
        sys.stdin.buffer if f == "-" else f for f in dict.fromkeys(expanded(files))
    ]
    _present(session, partial(import_, session.store, inputs, **flags))


def _present(session: Session, perform: Callable[[], Installed]) -> Installed:
    try:
        result = perform()
    except NothingInstallable as error:
        session.out.data(**fields_of(error.result))
        raise
    if session.shows(result):
        _render(session, result)
    return result


def _render(session: Session, result: Installed) -> None:
    out = session.out
    _render_uncounted(out, result.duplicates, result.nested)
    if result.installed:
        noun = "plugin" if len(result.plugins) == len(result.installed) else "skill"
        what = f"{count(len(result.installed), noun)} in {short_path(session.store.root)}"
        out.did("Installed", "install", what)
        shown = result.installed if out.verbose else result.installed[:_MOST_NAMES]
        for skill in shown:
            render_arrival(out, skill, result.plugins.get(skill.name))
        if rest := len(result.installed) - len(shown):
            out.line((f"   and {rest:,} more", "dim"))
    if result.absorbed:
        out.did("Replaced", "replace", f"{some(sorted(result.absorbed))}, and kept any edits")
    if result.replaced and not out.dry_run:
        work = [name for name, is_edited in result.replaced.items() if is_edited]
        edits = f", and your work in {some(work)}" if work else ""
        earlier, undo = some(list(result.replaced)), command("undo")
        out.hint(f"That replaced the earlier {earlier}{edits}; {undo} takes it back.")
    if result.unchanged:
        skills = session.count_skills(each.name for each in result.unchanged)
        out.line((f"Already installed: {skills}", "dim"))
    render_unmet_needs(out, result.needs, "run this again with --bundle")
    if result.installed and session.store.is_global and not (session.per_user or session.folder):
        out.note("That is your global store, as with -g. For a project's own, run this in it.")
    if out.dry_run:
        return
    if result.installed and (advice := advice_to_link(session.store)) and not _offer_links(session):
        out.hint(f"No agent sees these skills yet: {advice}")
    if result.new_agents:
        _suggest_only(session, result)
    if result.also_linked:
        out.hint(result.also_linked)


def _offer_links(session: Session) -> bool:
    """Ask, once for each store, whether to link the detected agents. Returns whether it did."""
    from skillctl.cli.commands.link import link

    agents, asked = linkable_agents(session.store), session.store.path_of(ASKED)
    if not agents or asked.exists():
        return False
    answer = session.out.ask(f"Link the skills for {some([*map(title_of, agents)], 20)}?", (), True)
    if answer is not None:
        asked.touch()
    if answer:
        link(session, agents)
    return bool(answer)


def _suggest_only(session: Session, result: Installed) -> None:
    asked = [each.name for each in result.installed + result.unchanged]
    if others := set(session.store.skill_names()) - set(asked):
        only = ",".join(asked) if len(asked) <= 3 else "NAMES"
        link = command("link", *result.new_agents, only=only)
        more = session.count_skills(others, noun="other skill")
        session.out.hint(f"That also links {more}; {link} narrows it.")


def _render_offer(out: Output, offer: operation.Offer) -> None:
    out.table([[(each.name, "bold"), each.description] for each in offer.skills])
    if offer.plugins:
        if offer.skills:
            out.line()
        out.line(("Plugins in other sources:", "dim"))
        rows: list[list[Span]] = []
        for each in offer.plugins:
            rows.append([(each.name, "bold"), each.problem or f"{each.source}  {each.description}"])
        out.table(rows)
    _render_uncounted(out, offer.duplicates, offer.nested)


def _render_uncounted(out: Output, duplicates: list[Skipped], nested: list[Skipped]) -> None:
    if out.verbose or len(duplicates + nested) <= 5:
        for each in duplicates + nested:
            out.note((f"{each.path} is {each.message}", "dim"))
    else:
        what = f"{count(len(duplicates), 'duplicate')} and {len(nested):,} inside other skills"
        out.note((f"Not counted: {what}. -v lists them.", "dim"))
