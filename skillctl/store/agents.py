"""What is known of each coding agent: much of those in agents.toml, and folders in agents.tsv."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import did_you_mean, fold

_COLUMNS = 10
_NICKNAMES = {"claude": "claude-code", "gemini": "gemini-cli", "copilot": "github-copilot"}


class SettingsSpec(NamedTuple):
    """Where an agent's settings are, and their dotted keys. A later file wins."""

    # Spelled as in `Agent.reads`. One that starts with / is at the top of the repository.
    files: Sequence[str] = ()
    # The keys that switch some skills off, and whether it heeds case in a name there.
    switches: Sequence[str] = ()
    ignores_case: bool = False
    # The keys that do not count in a project's file.
    per_user_keys: Sequence[str] = ()
    # A list of rules such as `Skill(NAME)`, which block the model's call.
    denials: str = ""
    # Keys that, when false, do the same to every skill: "off", or "user-invocable-only".
    enabled: Mapping[str, str] = {}
    built_in_enabled: str = ""
    folders: str = ""
    # What of a project it reads only once it trusts it. Each includes the next.
    trust_gates: Literal["skills", "settings", "plugins"] = "plugins"
    # The file, and the key there of a list of folders, or of a table by folder.
    trust_file: str = ""
    trust_key: str = ""
    # Whether a folder's trust covers the repositories below it.
    trust_descends: bool = False
    trust_enabled: str = ""
    trust_variable: str = ""


class PluginSpec(NamedTuple):
    """How an agent finds its plugins, and what it takes from each."""

    # Where a plugin may have its manifest. The first one found counts.
    manifests: Sequence[str] = ()
    # The settings' keys of the switches, by NAME@MARKETPLACE, and of the marketplaces.
    switches: str = ""
    marketplaces: str = ""
    # Its own files that list the installed plugins, and the marketplaces that it has fetched.
    installed: str = ""
    fetched: str = ""
    # Where it keeps their files. With no `installed`, that is all the record there is: either
    # MARKETPLACE/NAME/VERSION or, with no `switches`, one folder for each extension.
    folder: str = ""
    # Whether it loads a plugin that lies in a skills folder.
    loads_folders: bool = False
    # When a skill is called PLUGIN:NAME. "above" is whenever a manifest lies above its real path.
    prefix: Literal["always", "above", "on-clash", "never"] = "never"
    # Whether the skills that a manifest or a marketplace's entry names are added to `skills/`.
    # Otherwise the manifest's replace it, and the entry's do not count.
    adds_declared: bool = False
    # More places of skills in a plugin; "." is its own SKILL.md.
    also_reads: Sequence[str] = ()
    # What else it lists as skills: files in a folder of commands, and scripts in the plugin.
    commands: str = ""
    workflows: str = ""
    # Whether it keeps from the model what has no description in a header.
    needs_description: bool = False
    # Whether the settings that switch a skill off apply to a plugin's.
    obeys_switches: bool = True


class Room(NamedTuple):
    """The room for an agent's list of skills."""

    size: int
    entry: str
    unit: str = "character"
    # What a skill takes even when its description is left out.
    bare_entry: str = ""
    longest_description: int | None = None
    longest_setting: str = ""
    # What changes the size: a number, a share of the window in place of 1%, and the model.
    variable: str = ""
    size_setting: str = ""
    share_setting: str = ""
    model_variable: str = ""
    by_model: Mapping[str, int] = {}

    @property
    def describes(self) -> bool:
        return "{description}" in self.entry


class Agent(NamedTuple):
    id: str
    name: str
    project_dir: str
    # Empty for an agent that has no per-user folder.
    global_dir: str
    # The variable that, when set, replaces `home`.
    home_variable: str
    # The start of its per-user folders; by default the first folder of its own one.
    home: str = ""
    # All the folders that it reads, the one that wins first. $NAME is a variable's folders.
    reads: Sequence[str] = ()
    # Whether it takes a SKILL.md inside a skill for one more skill.
    lists_nested: bool = False
    # The per-user folder that an earlier skillctl linked it in.
    formerly: str = ""
    # A per-user folder that is its alone. It is linked there until another agent needs
    # `global_dir`, since with links in both it would find each skill twice.
    alone_dir: str = ""
    # Which of two skills with one name it takes. None for an agent whose rules are not known.
    same_name: Literal["first", "any", "all"] | None = None
    # Whether it knows a skill by its folder's name, and not by the name in its header.
    names_by_folder: bool = False
    # Whether it looks above the project, in dot-folders, and in folders that group skills.
    reads_parents: bool = False
    reads_hidden: bool = False
    lists_grouped: bool = False
    # How it is given a whole plugin. With neither way, it gets the plugin's skills alone.
    takes_plugins: Literal["link", "marketplace"] | None = None
    # Variables, each with the folders that it keeps the agent from reading.
    ignores: Mapping[str, Sequence[str]] = {}
    # Its own skills: those that it lists, each with the room it takes, and those it does not.
    built_in: Mapping[str, int] = {}
    built_in_manual: Sequence[str] = ()
    # For the user: what lets its model run the two commands of a skill on demand, and no more; and
    # what in its settings hides the per-user skill NAME in one project.
    permission: str = "Allow its model the commands `search --for-model` and `show --for-model`."
    hiding: str = ""
    settings: SettingsSpec = SettingsSpec()
    plugins: PluginSpec = PluginSpec()
    room: Room | None = None

    @property
    def is_modelled(self) -> bool:
        return self.same_name is not None

    @property
    def _own_dir(self) -> str:
        return self.alone_dir or self.global_dir

    @property
    def global_folder(self) -> Path | None:
        return self.per_user(self._own_dir) if self.global_dir else None

    @property
    def project_dirs(self) -> list[str]:
        """List its own folders in a project, the one that is its alone first."""
        return [*self.other_dirs(per_user=False), self.project_dir]

    @property
    def is_moved(self) -> bool:
        """Whether its variable puts its per-user folder somewhere else."""
        return self.global_folder != Path(os.path.abspath(os.path.expanduser(self._own_dir)))

    def other_dirs(self, *, per_user: bool) -> list[str]:
        """List the folders where it may have skills, but where skillctl links no agent."""
        folders = (each for each in (*self.reads, self.formerly) if each not in _linked_dirs())
        return [each for each in folders if each[0] != "$" and each.startswith("~") == per_user]

    def folder_id(self, other_dir: str) -> str:
        """Name one of those folders for a plan or a record, where an agent's id would stand."""
        return f"{self.id}@{other_dir.replace('/', '+')}"

    def per_user(self, folder: str) -> Path:
        """Give the place on this machine of one of its folders that start with `~`."""
        home = self.home or "/".join(self._own_dir.split("/")[:2])
        moved = os.environ.get(self.home_variable) if self.home_variable else None
        if moved and folder.startswith(f"{home}/"):
            folder = moved + folder.removeprefix(home)
        return Path(os.path.abspath(os.path.expanduser(folder)))


# Not an agent, but a folder that `migrate` must keep serving: `openskills --universal` uses it.
OPENSKILLS = Agent("openskills", "OpenSkills", ".agent/skills", "~/.agent/skills", "")


@cache
def known_agents() -> dict[str, Agent]:
    import tomllib

    rows = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()[1:]
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    agents = [*map(_from_row, rows), *(_from_table(id, table) for id, table in tables.items())]
    return {agent.id: agent for agent in sorted(agents, key=lambda agent: agent.id)}


def _from_row(row: str) -> Agent:
    # A row may leave out its empty last cells.
    cells = row.split("\t")
    cells += [""] * (_COLUMNS - len(cells))
    id, name, project, user, variable, home, also, nested, formerly, alone = cells
    reads = [each for each in (*also.split(), project, alone, user) if each]
    return Agent(id, name, project, user, variable, home, reads, bool(nested), formerly, alone)


def _from_table(id: str, table: dict[str, Any]) -> Agent:
    table["settings"] = SettingsSpec(**table["settings"])
    table["plugins"] = PluginSpec(**table.get("plugins", {}))
    table["room"] = Room(**table["room"]) if "room" in table else None
    return Agent(id, **table)


@cache
def _linked_dirs() -> set[str]:
    agents = known_agents().values()
    return {each for a in agents for each in (a.project_dir, a.global_dir, a.alone_dir)}


def modelled_agents() -> list[str]:
    return [agent.id for agent in known_agents().values() if agent.is_modelled]


def title_of(agent_id: str) -> str:
    """Give an agent's name. A newer skillctl's lock may have one that is not known here."""
    return known_agents()[agent_id].name if agent_id in known_agents() else agent_id


def agent_of(folder_id: str) -> str:
    return folder_id.partition("@")[0]


def is_agent(typed: str) -> bool:
    return fold(typed) in _NICKNAMES or fold(typed) in known_agents()


def find_agent(typed: str) -> Agent:
    agent = known_agents().get(_NICKNAMES.get(fold(typed), fold(typed)))
    if agent is None:
        hint = did_you_mean(typed, known_agents(), f"{command('agents')} lists them.")
        raise SkillError("unknown-agent", f"there is no agent called '{typed}'", hint)
    return agent
