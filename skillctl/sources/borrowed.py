"""Skills that a source only installed from elsewhere, as its own lock files say."""

from collections.abc import Iterable, Iterator

from skillctl.base import limits
from skillctl.base.filetree.nodes import Node, is_below, join
from skillctl.formats import jsontext
from skillctl.sources.source import Source

# Each lock's name, with the way from its folder to the skills that it installed.
_LOCKS = {"skills-lock.json": ".agents/skills", "skillctl.lock": ""}


def lock_nodes(source: Source) -> dict[str, Node]:
    return {
        path: node
        for path, node in source.named(*_LOCKS).items()
        if path.rpartition("/")[2] in _LOCKS and node.kind == "file"
    }


def borrowed(source: Source, folders: Iterable[str]) -> dict[str, str]:
    """Give the origin of each of these folders that a lock in the source accounts for."""
    by_name: dict[str, list[str]] = {}
    for folder in folders:
        by_name.setdefault(folder.rpartition("/")[2], []).append(folder)
    locks = lock_nodes(source)
    source.fetch(locks.values())
    origins = {}
    for path, node in locks.items():
        beside, _, file = path.rpartition("/")
        project = beside if _LOCKS[file] else beside.rpartition("/")[0]
        for name, origin in _remote_entries(node):
            usual = join(join(beside, _LOCKS[file]), name)
            for folder in by_name.get(name, ()):
                # Beside the installed one, a skill of that name in a plain folder is the source's.
                is_installed = folder == usual or "/." in f"/{folder}" or not source.resolve(usual)
                if is_installed and is_below(folder, project):
                    origins[folder] = origin
    return origins


def _remote_entries(lock: Node) -> Iterator[tuple[str, str]]:
    """Yield the name and the source of each skill that came from somewhere else."""
    if lock.size > limits.INDEX.value:
        return
    try:
        skills = jsontext.parse_object(lock.read())[0].get("skills")
    except jsontext.InvalidJson:
        return
    if not isinstance(skills, dict):
        return
    for name, entry in skills.items():
        if isinstance(entry, dict) and entry.get("sourceType") != "local":
            origin = entry.get("source")
            if isinstance(origin, str) and origin and not origin.startswith((".", "/")):
                yield name, origin
