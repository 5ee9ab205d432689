"""Arguments and flags that several commands share, so that each means one thing everywhere."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from skillctl.base.errors import UNREADABLE, ignoring
from skillctl.formats.model import Severity
from skillctl.store.store import Store

Mounts = Annotated[
    list[str] | None,
    typer.Option(
        "--mount", metavar="PATH", help="Let scripts use this path; PATH:ro for reading only."
    ),
]
Variables = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="NAME", help="Pass this variable on, or set it with NAME=VALUE."),
]
Network = Annotated[bool, typer.Option("--network", help="Let scripts use the network.")]
Timeout = Annotated[
    float,
    typer.Option(
        "--timeout", min=0, metavar="SECONDS", help="End a script after this; 0 for never."
    ),
]
Memory = Annotated[
    int, typer.Option("--memory", min=0, metavar="MB", help="Limit a script's memory; 0 for none.")
]
MaxOutput = Annotated[
    int,
    typer.Option("--max-output", min=0, metavar="BYTES", help="End a script that prints more."),
]
With = Annotated[
    list[str] | None, typer.Option("--with", metavar="PACKAGE", help="Add a Python package.")
]
AllowBuilds = Annotated[
    bool,
    typer.Option(
        "--allow-builds", help="Allow packages with no wheel, whose build runs their code."
    ),
]
SceneName = Annotated[
    str | None,
    typer.Option(
        "--scene",
        metavar="NAME",
        help="Allow only one scene's tools: a name in scenes.yaml, or a YAML file.",
    ),
]
Budget = Annotated[
    float | None,
    typer.Option(
        "--budget",
        min=0,
        metavar="COST",
        help="The most that the tools' declared costs may add up to.",
    ),
]


def complete_skill(context: typer.Context, incomplete: str) -> list[str]:
    from skillctl.store.lookup import archives

    given = context.params
    names: list[str] = []
    with ignoring(*UNREADABLE, "not-found", "unsafe-path", "usage"), suppress(OSError):
        per_user = bool(given.get("per_user"))
        whitelist = ",".join(given.get("whitelist") or ()) or None
        store = Store.locate(given.get("folder"), whitelist, per_user=per_user)
        if given.get("archived") or context.command.name == "unarchive":
            names = [found.folder.name for found in archives(store)]
        else:
            names = store.skill_names()
    # Some shells evaluate what they are given, and a folder may be called anything.
    safe = (name for name in names if all(char.isalnum() or char in "-_." for char in name))
    return [name for name in safe if name.startswith(incomplete)]


def complete_agent(incomplete: str) -> list[str]:
    from skillctl.store.agents import known_agents

    return [agent for agent in known_agents() if agent.startswith(incomplete)]


def agent_option(about: str) -> Any:
    return typer.Option("--agent", "-a", metavar="AGENT", help=about, autocompletion=complete_agent)


def skill_argument(metavar: str, about: str) -> Any:
    return typer.Argument(
        metavar=metavar, help=about, autocompletion=complete_skill, show_default=False
    )


SELECTORS = (
    "Skills' names, or globs such as 'react-*'. from:SOURCE means all from that source, and "
    "set:NAME a set in skillctl.toml. '!NAME' leaves some out."
)
Name = Annotated[str, skill_argument("NAME", "A skill in the store.")]
ExactNames = Annotated[list[str], skill_argument("NAME...", "Skills, by their exact names.")]
Names = Annotated[list[str], skill_argument("NAME...", SELECTORS)]
NamesOrAll = Annotated[
    list[str] | None,
    skill_argument("[NAME]...", f"{SELECTORS} By default, all."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen; change nothing.")]
Archived = Annotated[bool, typer.Option("--archived", help="Use the archived skills instead.")]
Recursive = Annotated[
    bool, typer.Option("--recursive", help="Include the stores below this one, in a monorepo.")
]
Offline = Annotated[bool, typer.Option("--offline", help="Use only the cache; no network.")]
Force = Annotated[bool, typer.Option("--force", "-f", help="Replace what is in the way.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing. It approves no finding.")]
As = Annotated[str | None, typer.Option("--as", metavar="NAME", help="Give the skill this name.")]
Check = Annotated[bool, typer.Option("--check", help="Exit with status 3 if anything is found.")]
NoDeps = Annotated[
    bool, typer.Option("--no-deps", help="Leave out the other skills that they require.")
]
Bundle = Annotated[
    bool,
    typer.Option("--bundle", help="Copy in the files that a skill needs from outside its folder."),
]
Include = Annotated[
    list[str] | None,
    typer.Option(
        "--include", metavar="PATH", help="Take this file though it is private or holds a key."
    ),
]
Approve = Annotated[
    bool,
    typer.Option("--approve", help="Take the skills that the audit holds back, and record that."),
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


ForModel = Annotated[
    bool,
    typer.Option("--for-model", help="Answer as the skills tool does, with what a model may see."),
]
