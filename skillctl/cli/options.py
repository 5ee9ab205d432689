"""Arguments and flags that several commands share, so that each means one thing everywhere."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from skillctl.base.errors import SkillError
from skillctl.formats.model import Severity
from skillctl.store.layout import Store


def complete_skill(context: typer.Context, incomplete: str) -> list[str]:
    from skillctl.store.lookup import archives

    given = context.params
    names: list[str] = []
    with suppress(SkillError, OSError):
        per_user = bool(given.get("per_user"))
        store = Store.locate(given.get("folder"), given.get("whitelist"), per_user=per_user)
        if given.get("archived") or context.command.name == "unarchive":
            names = [found.folder.name for found in archives(store)]
        else:
            names = store.skill_names()
    # Some shells evaluate what they are given, and a folder may be called anything.
    return [
        n for n in names if n.startswith(incomplete) and all(c.isalnum() or c in "-_." for c in n)
    ]


def complete_agent(incomplete: str) -> list[str]:
    from skillctl.store.agents import known_agents

    return [agent for agent in known_agents() if agent.startswith(incomplete)]


def skill_argument(metavar: str, about: str) -> Any:
    return typer.Argument(
        metavar=metavar, help=about, autocompletion=complete_skill, show_default=False
    )


_SELECTORS = (
    "Skills' names, or globs such as 'react-*'. from:SOURCE means all from that source, and "
    "set:NAME a set in skillctl.toml."
)
Name = Annotated[str, skill_argument("NAME", "A skill in the store.")]
ExactNames = Annotated[list[str], skill_argument("NAME...", "Skills, by their exact names.")]
Names = Annotated[list[str], skill_argument("NAME...", _SELECTORS)]
NamesOrAll = Annotated[
    list[str] | None,
    skill_argument("[NAME]...", f"{_SELECTORS} By default, all."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen; change nothing.")]
Archived = Annotated[bool, typer.Option("--archived", help="Use the archived skills instead.")]
Offline = Annotated[bool, typer.Option("--offline", help="Use only the cache; no network.")]
Force = Annotated[bool, typer.Option("--force", "-f", help="Replace what is in the way.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="No effect; this command asks nothing.")]
As = Annotated[str | None, typer.Option("--as", metavar="NAME", help="Give the skill this name.")]
Check = Annotated[bool, typer.Option("--check", help="Exit with status 3 if anything is found.")]
NoDeps = Annotated[
    bool, typer.Option("--no-deps", help="Leave out the other skills that they require.")
]
Bundle = Annotated[
    bool,
    typer.Option("--bundle", help="Copy in the files that a skill needs from outside its folder."),
]
Copy = Annotated[bool, typer.Option("--copy", help="Give agents copies instead of links.")]
FailOn = Annotated[
    Severity | None,
    typer.Option(
        "--fail-on",
        metavar="SEVERITY",
        help="Fail on an audit finding of at least this: high, medium or low.",
    ),
]
