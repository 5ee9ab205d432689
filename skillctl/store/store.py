"""The store: where it is, which project it serves, and which skills in it count."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from skillctl.base import hints, report, userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath, is_within
from skillctl.base.filetree.nodes import parents
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.names import fold, is_folder_name, is_inner_path
from skillctl.base.userdirs import current_folder, git_root
from skillctl.store import versions
from skillctl.store.layout import (
    AGENT,
    ARCHIVED,
    CONFIG,
    DEFAULT_NAME,
    DISABLED,
    LINKING,
    LOCK,
    STATE,
)
from skillctl.store.whitelist import Whitelist

POLICY_VARIABLE = "SKILLCTL_POLICY"


class Store:
    def __init__(self, root: StrPath, whitelist: Iterable[str] | None = None) -> None:
        self.root = Path(os.path.abspath(os.path.expanduser(root)))
        self.state = self.root / STATE
        self.whitelist = Whitelist(self.root, whitelist)
        # Whether its folders may sort skills by topic.
        self.is_library = self.root.name != DEFAULT_NAME

    @classmethod
    def locate(
        cls,
        folder: StrPath | None = None,
        whitelist: Iterable[str] | None = None,
        *,
        per_user: bool = False,
    ) -> "Store":
        """Find the store. What was not given comes from the environment or the current folder."""
        if whitelist is None:
            whitelist = os.environ.get("SKILLS_WHITELIST", "").strip() or None
        if not folder:
            folder = Path.home() / DEFAULT_NAME if per_user else _default_root()
        if not current_folder().is_dir() and not os.path.isdir(folder):
            hint = "Go to another folder."
            raise SkillError("not-found", "the current folder no longer exists", hint)
        return cls(folder, whitelist)

    @property
    def has_lagging_links(self) -> bool:
        return os.path.lexists(self.root / LINKING)

    def disabled(self) -> frozenset[str]:
        """The skills that this person has disabled. A team does not share that."""
        return versions.read_record(self.root / DISABLED, versions.DISABLED, _names) or frozenset()

    @cached_property
    def roots_above(self) -> list[Path]:
        """The places for a store above this one in its repository, the outermost first."""
        top = git_root(self.root.parent)
        # A home folder that is kept in git is nobody's project.
        if top is None or top == Path.home():
            return []
        above = (each for each in reversed(self.root.parents) if each.is_relative_to(top))
        return [each / DEFAULT_NAME for each in above if each / DEFAULT_NAME != self.root]

    def policy_files(self) -> list[str]:
        """List the files that may hold a policy for it. Most stores have none, and read none."""
        own = (f"{root}/{CONFIG}" for root in (*self.roots_above, self.root))
        return [*map(str, filter(None, [named_policy()])), *filter(os.path.exists, own)]

    @cached_property
    def readers(self) -> list[str]:
        """The agents whose own folder, for the project or the user, is the store."""
        if self.root.name == DEFAULT_NAME:
            return []
        from skillctl.store.agents import known_agents

        root, ending = os.path.realpath(self.root), f"/{self.root.name}"
        return [
            agent.id
            for agent in known_agents().values()
            if f"/{agent.project_dir}".endswith(ending) or agent.global_dir.endswith(ending)
            for folder in (self.project / agent.project_dir, agent.global_folder)
            if folder and os.path.realpath(folder) == root
        ]

    @property
    def is_an_agents_own(self) -> bool:
        """A project's visible `skills/` is one agent's folder, but far more often its own work."""
        return bool(self.readers) and self.root.parent != self.project

    def mention_own_skills(self) -> None:
        """Say how to use a project's `skills/`, for a store that does not exist."""
        if not self.is_global and any((own := self.project / "skills").glob("*/SKILL.md")):
            install = self.command("install -e", os.path.join(".", os.path.relpath(own)))
            report.warn("old-folder", f"skills/ has skills; {install} gives them to your agents")

    def beside(self, root: StrPath) -> "Store":
        """Open another folder of skills under the same whitelist."""
        other = Store(root)
        other.whitelist = self.whitelist
        other.is_library &= self.is_library
        return other

    @cached_property
    def is_global(self) -> bool:
        return os.path.realpath(self.root) == os.path.realpath(Path.home() / DEFAULT_NAME)

    def in_hand(self) -> AbstractContextManager[None]:
        """Have the hints of a block act on this store."""
        return hints.acting_on(lambda: self.flags)

    def command(self, words: str, /, *arguments: str, **options: hints.Option) -> str:
        """Spell a command for this store, whichever store is in hand."""
        with self.in_hand():
            return hints.command(words, *arguments, **options)

    @cached_property
    def flags(self) -> list[str]:
        """The flags that choose this store on the command line."""
        if self.is_global:
            return ["-g"]
        return [] if self.root == Store(_default_root()).root else ["--dir", str(self.root)]

    @cached_property
    def project(self) -> Path:
        """The folder that holds the agents' project folders."""
        with suppress(OSError):
            return self._own_project or Path(os.fsdecode(self.project_note.read_bytes()))
        return _current_project()

    @cached_property
    def _own_project(self) -> Path | None:
        if self.root.name == DEFAULT_NAME:
            return self.root.parent
        # A home folder that is kept in git is nobody's project.
        return None if (top := git_root(self.root.parent)) == Path.home() else top

    @property
    def is_in_a_project(self) -> bool:
        return self._own_project is not None

    @property
    def project_note(self) -> Path:
        """Where a store that lies in no project remembers the one that it is linked in."""
        return userdirs.state_dir() / "projects" / userdirs.key_for(self.root)

    def project_folders(self) -> list[Path]:
        """List the project and the folders above it in its repository, where its packages are."""
        project = current_folder() if self.is_global else self.project
        top = git_root(project) or project
        return [each for each in (project, *project.parents) if each.is_relative_to(top)]

    def serve_this_project(self) -> None:
        """Have a store that lies in no project link into the current one."""
        self.project = self._own_project or _current_project()

    def agent_folder(self, agent_id: str) -> Path | None:
        """Give the folder that an agent is linked in, or the one that a `folder_id` names."""
        from skillctl.store.agents import OPENSKILLS, agent_of, known_agents

        agent = OPENSKILLS if agent_id == OPENSKILLS.id else known_agents().get(agent_of(agent_id))
        if agent is None:
            return None
        if agent_id == agent.id:
            return agent.global_folder if self.is_global else self.project / agent.project_dir
        for folder in agent.other_dirs(per_user=self.is_global):
            if agent.folder_id(folder) == agent_id:
                return agent.per_user(folder) if self.is_global else self.project / folder
        return None

    def path_of(self, key: str) -> Path:
        """Resolve a path of a plan or the history, and refuse one that a cloned project forged."""
        if key in (LOCK, CONFIG) and is_link(self.root / key):
            return self._linked(self.root / key)
        if key.startswith(f"{AGENT}/"):
            agent_id, _, name = key.removeprefix(f"{AGENT}/").partition("/")
            if (folder := self.agent_folder(agent_id)) and is_folder_name(name):
                return folder / name
        elif (hidden := self._hidden_archive(key)) is not None:
            return hidden
        elif is_inner_path(key) and not any(
            is_link(f"{self.root}/{each}") for each in parents(key)
        ):
            return self.root / key
        raise SkillError(
            "unsafe-path",
            f"'{key}' leads out of {self.root}",
            "If a folder on that path is a link, replace it with a real folder.",
        )

    @property
    def _hidden_archives(self) -> "Store | None":
        """Where the archives are if agents read the store itself, and would load them there."""
        return (
            Store(self.root.with_name(f".{self.root.name}-archived"))
            if self.is_an_agents_own
            else None
        )

    def _hidden_archive(self, key: str) -> Path | None:
        top, _, inner = key.partition("/")
        if top != ARCHIVED or not inner or (hidden := self._hidden_archives) is None:
            return None
        is_in_store = os.path.lexists(self.root / ARCHIVED / inner.partition("/")[0])
        return None if is_in_store or is_link(hidden.root) else hidden.path_of(inner)

    def folder_of(self, key: str) -> Path:
        """Resolve a folder of the store, which may not be a link itself."""
        return self.path_of(f"{key}/x").parent

    def _linked(self, link: Path) -> Path:
        """Follow a shared file that is a link, unless a cloned project could aim it anywhere."""
        target = Path(os.path.realpath(link))
        is_in_project = is_within(target, self.project) and ".git" not in map(fold, target.parts)
        if self.is_global or is_in_project:
            return target
        raise SkillError(
            "unsafe-path",
            f"{link} is a link out of the project, so it is not written to",
            f"Replace the link with a copy of {target}.",
        )

    def skill_names(self, *also: Iterable[str]) -> list[str]:
        """List the skills' folders and any further names, as far as the whitelist shows them."""
        return self.whitelist.keep(sorted(set(self.every_folder()).union(*also)))

    def absent(self, names: Iterable[str]) -> list[str]:
        """Pick the names at which the store has nothing. One listing settles most of them."""
        present = set(self.every_folder())
        return [n for n in names if n not in present and not os.path.lexists(self.root / n)]

    def names_in(self, folder: Path) -> list[str]:
        """List what another folder of skills holds, as far as the whitelist shows it."""
        return self.whitelist.keep(sorted(os.listdir(folder))) if folder.is_dir() else []

    def every_folder(self, *, archived: bool = False) -> list[str]:
        """List every folder or link that is or could be a skill, whatever the whitelist says."""
        if not archived:
            return folders_in(self.root)
        hidden = self._hidden_archives
        visible = folders_in(self.root / ARCHIVED if hidden else self.folder_of(ARCHIVED))
        return sorted({*visible, *(hidden.every_folder() if hidden else ())})


def folders_in(folder: StrPath) -> list[str]:
    try:
        with os.scandir(folder) as found:
            return sorted(e.name for e in found if e.name[0] != "." and (e.is_dir() or is_link(e)))
    except FileNotFoundError:
        return []


def named_policy() -> Path | None:
    """Give the organisation's policy file."""
    named = os.environ.get(POLICY_VARIABLE)
    return Path(named).expanduser().absolute() if named else None


def _default_root() -> StrPath:
    """Give the store that needs no flag: the variable's, or the nearest in this repository."""
    if chosen := os.environ.get("SKILLS_DIR"):
        return chosen
    here = current_folder()
    top = git_root(here) or here
    for folder in (here, *here.parents):
        if (folder / DEFAULT_NAME).is_dir():
            return folder / DEFAULT_NAME
        if folder == top:
            break
    return here / DEFAULT_NAME


def _current_project() -> Path:
    return git_root(current_folder()) or current_folder()


def _names(document: Any) -> frozenset[str]:
    return frozenset(map(str, document["skills"]))
