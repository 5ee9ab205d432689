"""Which skills' code this user has agreed to run. It is kept outside the project."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from skillctl.base import system, userdirs
from skillctl.base.errors import ignoring
from skillctl.base.filetree.delete import discard, own_place, replacing
from skillctl.base.filetree.hashes import contents, exact_hash
from skillctl.base.filetree.nodes import Node
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.ignored import never_copied
from skillctl.base.stamps import stamp_of
from skillctl.formats.mcpconfig import MCP_JSON
from skillctl.store import versions
from skillctl.store.files import stored_tree
from skillctl.store.lookup import live_entry
from skillctl.store.records import identity_of
from skillctl.store.scan import StoredSkill, read_skill
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.base.codes import ErrorCode

TOOLS_PY = "tools.py"
_CODE_SUFFIXES = tuple(
    """.py .pyw .pyz .pth .so .pyd .dll .dylib .whl .egg .js .mjs .cjs .ts .node .wasm .sh .bash
    .zsh .ps1 .bat .cmd .exe .jar .rb .pl .php .lua""".split()  # noqa: SIM905
)
_OUT_OF_REACH: "tuple[ErrorCode, ...]" = (
    "offline",
    "source-not-found",
    "ref-not-found",
    "not-found",
    "digest-mismatch",
    "git-missing",
)
_CODE_NAMES = (MCP_JSON, "package.json", "pyproject.toml", ".npmrc", "uv.toml")


class Evidence(NamedTuple):
    """A skill as it is now, in the terms that trust is bound to."""

    # Its lock entry's source and digest; empty for a local skill.
    source: str
    version: str
    files: dict[str, str]
    code: dict[str, str]
    identity: str


class Verdict(NamedTuple):
    state: Literal["trusted", "untrusted", "lapsed"]
    reason: str = ""


def brings_tools(skill: StoredSkill) -> list[str]:
    return [name for name in (TOOLS_PY, MCP_JSON) if os.path.exists(f"{skill.folder}/{name}")]


def evidence_of(store: Store, skill: StoredSkill) -> Evidence:
    entry = live_entry(store, skill.name)
    tree = contents(stored_tree(store, skill.folder, never_copied))
    files = {path: f"{node.kind}:{exact_hash(node).hex()}" for path, node in tree.items()}
    code = {path: files[path] for path, node in tree.items() if _is_code(path, node)}
    source, version = (entry.source, entry.digest) if entry else ("", "")
    return Evidence(source, version, files, code, identity_of(store, skill.name))


def _is_code(path: str, node: Node) -> bool:
    name = path.rpartition("/")[2].lower()
    return (
        node.kind == "link"
        or node.executable
        or name.endswith(_CODE_SUFFIXES)
        or name in _CODE_NAMES
        # Windows has no executable bit to tell a script by.
        or (system.IS_WINDOWS and next(node.chunks(), b"").startswith(b"#!"))
    )


def _records() -> Path:
    return userdirs.state_dir() / "trust"


def record_path(folder: str) -> Path:
    """Give a skill's own record. With a file each, two commands cannot lose each other's."""
    return _records() / f"{userdirs.key_for(os.path.realpath(folder))}.json"


def _record(folder: str) -> dict[str, Any] | None:
    """Read a skill's record of trust. A damaged one grants nothing."""
    return versions.read_record(record_path(folder), versions.TRUST, _checked)


def _checked(record: dict[str, Any]) -> dict[str, Any]:
    if not {"source", "digest", "always"} <= record.keys() or not record["files"].keys():
        raise ValueError
    return record


def has_lapsed(store: Store, name: str) -> bool:
    if _record(str(store.root / name)) is None:
        return False
    skill = read_skill(str(store.root / name), name).result
    if not isinstance(skill, StoredSkill):
        return False
    return verdict_on(skill, evidence_of(store, skill)).state == "lapsed"


def verdict_on(skill: StoredSkill, now: Evidence) -> Verdict:
    record = _record(skill.folder)
    if record is None:
        return Verdict("untrusted")
    if record["source"] != now.source:
        return Verdict("lapsed", "it now comes from another source")
    # An editable skill's trust is bound to its own folder, whatever a store calls that.
    if not is_link(skill.folder) and record.get("identity", skill.name) != now.identity:
        return Verdict("lapsed", "another skill has its name now")
    if record["always"] is True:
        return Verdict("trusted")
    files = record["files"]
    changed = [f"{path} has changed" for path in files if now.files.get(path) != files[path]]
    changed += [f"{path} is new" for path in _brought(skill, now, files)]
    if record["digest"] != now.version:
        changed.append("it has been updated")
    return Verdict("lapsed", changed[0]) if changed else Verdict("trusted")


def _brought(skill: StoredSkill, now: Evidence, known: Collection[str]) -> list[str]:
    """List the new files that are no data of its tools: code, and whatever git tracks."""
    if not (new := [path for path in now.files if path not in known]):
        return []
    from skillctl.sources.git.worktree import git_output, paths_in

    tracked = set(paths_in(git_output(Path(skill.folder).resolve(), "ls-files", "-z")))
    return [path for path in new if path in now.code or path in tracked]


def grant(store: Store, skill: StoredSkill, now: Evidence, *, always: bool) -> None:
    path = record_path(skill.folder)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    files = now.files
    before = _record(skill.folder)
    if before and before["source"] == now.source:
        # Data that its tools have written since the first time stays theirs to write.
        updated = () if before["digest"] == now.version else _upstream_files(store, skill, now)
        bound = {*before["files"], *updated, *_brought(skill, now, before["files"])}
        files = {each: mark for each, mark in files.items() if each in bound}
    record = {
        "version": versions.TRUST,
        "folder": os.path.realpath(skill.folder),
        "always": always,
        "source": now.source,
        "digest": now.version,
        "files": files,
        "identity": now.identity,
    }
    with replacing(path, own_place) as file:
        file.write(json.dumps(record, indent=2).encode())


def _upstream_files(store: Store, skill: StoredSkill, now: Evidence) -> Collection[str]:
    """List the files that came from upstream. If those cannot be had, any file may be one."""
    from skillctl.engine.guarded_fetcher import fetcher_for
    from skillctl.engine.upstream.locked import locked_tree

    with ignoring(*_OUT_OF_REACH), fetcher_for(store, offline=True) as fetcher:
        if entry := live_entry(store, skill.name):
            return locked_tree(store, fetcher, skill.name, entry)
    return now.files


def revision() -> object:
    """Give a value that changes whenever trust is given or revoked."""
    return stamp_of(_records())


def revoke(folder: str) -> None:
    discard(record_path(folder), own_place)


def was_granted(skill: StoredSkill) -> bool:
    return record_path(skill.folder).exists()
