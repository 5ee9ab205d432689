"""Arguments and flags that several commands share, so that each means one thing everywhere."""

from contextlib import suppress
from inspect import Parameter

import typer

from skillctl.base.errors import UNREADABLE, ignoring
from skillctl.cli.parameters import argument, flag, option, repeated
from skillctl.formats.model import Severity
from skillctl.store.store import Store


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


def agent_option(about: str) -> Parameter:
    return option("--agent -a AGENT", about, autocompletion=complete_agent)


def agents_option(about: str) -> Parameter:
    return repeated("--agent -a AGENT", about, name="agents", autocompletion=complete_agent)


def skill_argument(name: str, metavar: str, about: str) -> Parameter:
    return argument(name, metavar, about, autocompletion=complete_skill)


SELECTORS = (
    "Skills' names, or globs such as 'react-*'. from:SOURCE means all from that source, and "
    "set:NAME a set in skillctl.toml. '!NAME' leaves some out."
)
NAME = skill_argument("name", "NAME", "A skill in the store.")
EXACT_NAMES = skill_argument("names", "NAME...", "Skills, by their exact names.")
NAMES = skill_argument("names", "NAME...", SELECTORS)
NAMES_OR_ALL = skill_argument("names", "[NAME]...", f"{SELECTORS} By default, all.")

DRY_RUN = flag("--dry-run", "Say what would happen; change nothing.")
ARCHIVED = flag("--archived", "Use the archived skills instead.")
RECURSIVE = flag("--recursive", "Include the stores below this one, in a monorepo.")
OFFLINE = flag("--offline", "Use only the cache; no network.")
FORCE = flag("--force -f", "Replace what is in the way.")
YES = flag("--yes -y", "Ask nothing. It approves no finding.")
AS = option("--as NAME", "Give the skill this name.", name="name")
CHECK = flag("--check", "Exit with status 3 if anything is found.")
LIMIT = option("--limit -n N", "Show at most this many.", int, min=1)
NO_DEPS = flag("--no-deps", "Leave out the other skills that they require.")
BUNDLE = flag("--bundle", "Copy in the files that a skill needs from outside its folder.")
INCLUDE = repeated("--include PATH", "Take this file though it is private or holds a key.")
APPROVE = flag("--approve", "Take the skills that the audit holds back, and record that.")
COPY = flag("--copy", "Give agents copies instead of links.")
FAIL_ON = option(
    "--fail-on SEVERITY",
    "Fail on an audit finding of at least this: high, medium or low.",
    Severity,
)
FOR_MODEL = flag("--for-model", "Answer as the skills tool does, with what a model may see.")

MOUNT = repeated(
    "--mount PATH", "Let scripts use this path; PATH:ro for reading only.", name="mounts"
)
ENV = repeated("--env NAME", "Pass this variable on, or set it with NAME=VALUE.")
NETWORK = flag("--network", "Let scripts use the network.")
TIMEOUT = option("--timeout SECONDS", "End a script after this; 0 for never.", float, min=0)
MEMORY = option(
    "--memory MB", "Limit a script's memory; 0 for none.", int, 0, name="memory_mb", min=0
)
WITH = repeated("--with PACKAGE", "Add a Python package.", name="packages")
ALLOW_BUILDS = flag("--allow-builds", "Allow packages with no wheel, whose build runs their code.")
SCENE = option(
    "--scene NAME", "Allow only one scene's tools: a name in scenes.yaml, or a YAML file."
)
BUDGET = option(
    "--budget COST", "The most that the tools' declared costs may add up to.", float, min=0
)
