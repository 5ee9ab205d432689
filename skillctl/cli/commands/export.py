import sys
from typing import Any, Literal

from skillctl.base.hints import command, plain_command
from skillctl.base.report import short_path
from skillctl.cli.options import (
    ARCHIVED,
    BUNDLE,
    DRY_RUN,
    FORCE,
    INCLUDE,
    NAMES_OR_ALL,
    skill_argument,
)
from skillctl.cli.parameters import argument, flag, option, takes
from skillctl.cli.session import Session, wrong_usage


@takes(
    skill_argument("names", "[NAME|PATH]...", "Skills or folders."),
    flag("--all", "Take every skill."),
    ARCHIVED,
    BUNDLE,
    flag("--origin", "Record each skill's source, so that it still gets updates after `import`."),
    option("--output -o PATH", "A file, a folder, or - for stdout."),
    option(
        "--for claude|kode",
        "Lay the zip out for claude.ai, or for KODE, an SDK for building agents.",
        Literal["claude", "kode"],
        name="target",
    ),
    INCLUDE,
    FORCE,
    DRY_RUN,
)
def export(session: Session, names: list[str], all: bool, output: str | None, **flags: Any) -> None:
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
    if bool(names) == all:
        raise wrong_usage("export takes either names or --all", f"Try {command('export NAME')}.")
    if output == "-" and (out.as_json or out.is_terminal):
        raise wrong_usage("-o - writes a zip to stdout", "Pipe or redirect it, without --json.")
    destination = sys.stdout.buffer if output == "-" else output or "."
    result = operation.export(session.store, names or None, output=destination, **flags)
    if session.shows(result) and result.path is not None:
        skills = result.skills
        what = skills[0].name if len(skills) == 1 else session.count_skills(e.name for e in skills)
        out.did("Exported", "export", f"{what} to {short_path(result.path)}")


@takes(
    argument("site", "DIR", "The folder to write it to."),
    NAMES_OR_ALL,
    flag("--marketplace", "Write a plugin marketplace, for a git repository."),
    option("--name NAME", "The marketplace's; by default the folder's."),
    INCLUDE,
    flag(
        "--prune/--keep",
        "Delete earlier versions, or keep them so that `sync` can still restore them.",
    ),
    FORCE,
    DRY_RUN,
)
def publish(session: Session, site: str, names: list[str], marketplace: bool, **flags: Any) -> None:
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

    if marketplace:
        session.warn_of_unused("--prune", "with --marketplace")
    result = operation.publish(session.store, site, names, marketplace=marketplace, **flags)
    if session.shows(result):
        what = session.count_skills(each.name for each in result.published)
        session.out.did("Published", "publish", f"{what} to {site}")
        if marketplace:
            session.out.note("Commit and push it. With the repository's URL, others then run:")
            for commands in result.install.values():
                session.out.text("\n".join(f"  {each}" for each in commands))
        elif not names and site in (each.name for each in result.published):
            publish = command("publish", "site", site)
            session.out.hint(f"The first argument is a folder. For one skill, run {publish}.")
        elif not session.out.dry_run:
            install = plain_command("install URL")
            session.out.hint(f"Put that folder on the web; others then run {install}.")
