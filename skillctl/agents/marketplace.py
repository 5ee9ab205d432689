"""Giving an agent whole plugins through a local marketplace, which is how Copilot takes them."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from skillctl.agents.assignment import Assignment
from skillctl.base import limits, report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.delete import discard, remove_if_empty, replacing
from skillctl.base.filetree.disk import is_within, read_regular
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.base.system import path_from
from skillctl.formats.encoding import decode
from skillctl.formats.model import Fields
from skillctl.formats.plugin import CLAUDE_MARKETPLACE
from skillctl.store.agents import known_agents
from skillctl.store.lockfile import Lock
from skillctl.store.store import Store


def keep_marketplace(store: Store, lock: Lock, assignment: Assignment) -> None:
    """List the plugins in the store, and enable them in the agent's settings."""
    (agent,) = (each for each in known_agents().values() if each.takes_plugins == "marketplace")
    plugins = assignment.whole_plugins([agent.id]) if agent.id in lock.agents else []
    if not (plugins or os.path.lexists(store.root / CLAUDE_MARKETPLACE)):
        return
    # The user's and a project's are both in force at once.
    name = "skillctl-user" if store.is_global else "skillctl"
    listing = {"name": name, "owner": {"name": "skillctl"}}
    settings = agent.per_user(agent.settings.files[0])
    place = str(store.root)
    if not store.is_global:
        settings = store.project / ".github/copilot/settings.json"
        place = f"./{Path(path_from(store.project, store.root)).as_posix()}"

    def listed(old: Fields) -> Fields:
        if old and {key: old.get(key) for key in listing} != listing:
            raise ValueError("it is not skillctl's")
        # What the whitelist hides stays as it is.
        hidden = set(store.every_folder()).difference(store.skill_names())
        plugins.extend(hidden.intersection(each.get("name") for each in old.get("plugins", ())))
        entries = [{"name": each, "source": f"./{each}"} for each in sorted(plugins)]
        return listing | {"plugins": entries} if plugins else {}

    def enabled(old: Fields) -> Fields:
        places, switches = (
            dict(old.get(key, {})) for key in ("extraKnownMarketplaces", "enabledPlugins")
        )
        places.pop(name, None)
        if plugins:
            places[name] = {"source": {"source": "directory", "path": place}}
        # One that the user has switched off stays off.
        ours = {f"{each}@{name}": switches.get(f"{each}@{name}", True) for each in plugins}
        switches = {k: on for k, on in switches.items() if k in ours or not k.endswith(f"@{name}")}
        new = {"extraKnownMarketplaces": places, "enabledPlugins": switches | ours}
        return {k: value for k, value in (old | new).items() if value or k not in new}

    try:
        with os_errors():
            if not (store.is_global or is_within(settings, store.project)):
                raise _left_alone(settings, "it leads out of the project")
            edits = [_edit(store.path_of(CLAUDE_MARKETPLACE), listed), _edit(settings, enabled)]
            # The list is the mark that the settings may need putting back, so it goes last.
            for write in edits if plugins else reversed(edits):
                write()
    except SkillError as error:
        if plugins:
            report.warn("plugin-parts", f"{error.message}. {error.hint}")


def _edit(path: Path, change: Callable[[Fields], Fields]) -> Callable[[], None]:
    """Prepare to change a JSON file. One with comments is left alone, since they would be lost."""
    before = read_regular(path, limits.HEADER_FILE) if path.exists() else b""
    source = decode(before)
    try:
        old = json.loads(source.text.strip() or "{}")
        new = change(old)
    except (ValueError, TypeError, AttributeError) as error:
        is_json = not isinstance(error, json.JSONDecodeError)
        raise _left_alone(path, str(error) if is_json else "it is not plain JSON") from error

    def write() -> None:
        real, indent = path.resolve(), re.search(r"\n([ \t]+)", source.text)
        text = json.dumps(new, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        if new == old:
            return
        if not new and not is_link(path):
            discard(real, lambda location: read_regular(location) == before)
            remove_if_empty(real.parent)
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        with replacing(real, lambda location: read_regular(location) == before) as file:
            file.write(source.encode(text.replace("\n", "\r\n") if "\r\n" in source.text else text))

    return write


def _left_alone(path: Path, why: str) -> SkillError:
    message = f"Copilot gets only the plugins' skills: {short_path(path)} was left alone, as {why}"
    return SkillError("invalid-setting", message, f"Mend that, and run {command('sync')}.")
