"""Where other managers say that a skill came from."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular
from skillctl.base.filetree.nodes import Tree
from skillctl.base.names import safe_name
from skillctl.formats import jsontext, markdown, yamltext
from skillctl.formats.encoding import decode
from skillctl.formats.header import SKILL_MD

OPENSKILLS_FILE = ".openskills.json"


class Origin(NamedTuple):
    tool: str
    # In our own syntax; a local one is an absolute path.
    source: str
    ref: str | None = None
    # The skill's folder in the source; None when it has to be found by name.
    path: str | None = None
    commit: str | None = None
    # Of the installed version: git's id of its folder, or the hash that `skills` computes.
    content_id: str | None = None


def recorded_origins(project: Path, is_global: bool) -> dict[str, Origin]:
    """Read the lock files of `skills` and `apm`, by the name of the installed folder."""
    if is_global:
        skills_locks = [project / ".agents/.skill-lock.json"]
        if state := os.environ.get("XDG_STATE_HOME"):
            skills_locks.append(Path(state, "skills/.skill-lock.json"))
    else:
        skills_locks = [project / "skills-lock.json"]
    origins: dict[str, Origin] = {}
    for path in skills_locks:
        origins |= dict(_from_skills_lock(_read(path), project))
    apm_lock = project / (".apm/apm.lock.yaml" if is_global else "apm.lock.yaml")
    return origins | dict(_from_apm_lock(_read(apm_lock), project))


def embedded_origin(tree: Tree) -> Origin | None:
    """Read the origin that `openskills` or `gh skill` put inside a skill."""
    if OPENSKILLS_FILE in tree:
        record = _parsed(OPENSKILLS_FILE, tree[OPENSKILLS_FILE].read())
        if url := _text(record, "repoUrl"):
            subpath = _text(record, "subpath") or ""
            return Origin("openskills", url, path=subpath.replace("\\", "/"))
        if local := _text(record, "localPath"):
            return Origin("openskills", local, path="")
    block = markdown.parse(tree[SKILL_MD].read()).frontmatter if SKILL_MD in tree else None
    record = block.fields.get("metadata") if block else None
    if url := _text(record, "github-repo"):
        ref = _text(record, "github-ref") or ""
        ref = ref.removeprefix("refs/heads/").removeprefix("refs/tags/")
        path, tree_id = _text(record, "github-path"), _text(record, "github-tree-sha")
        return Origin("gh", url, ref or None, "" if path == "." else path, None, tree_id)
    local = _text(record, "local-path")
    return Origin("gh", local, path="") if local else None


def _read(path: Path) -> Any:
    return _parsed(str(path), read_regular(path)) if path.exists() else {}


def _parsed(name: str, content: bytes) -> Any:
    """Read another tool's record. A damaged one stops the migration, which would lose origins."""
    try:
        if name.endswith(".yaml"):
            return yamltext.parse_mapping(decode(content).text)
        return jsontext.parse_object(content)[0]
    except ValueError as error:
        hint = "Correct it, or move it away."
        raise SkillError("invalid-lock", f"cannot read {name}: {error}", hint) from error


def _text(record: Any, key: str) -> str | None:
    value = record.get(key) if isinstance(record, dict) else None
    return value if isinstance(value, str) and value not in ("", "null") else None


def _from_skills_lock(lock: Any, project: Path) -> Iterator[tuple[str, Origin]]:
    skills = lock.get("skills")
    if not isinstance(skills, dict):
        return
    for name, record in skills.items():
        kind, source = _text(record, "sourceType"), _text(record, "source")
        if source is None:
            continue
        if kind == "local":
            source = os.path.abspath(project / source)
        elif kind == "node_modules":
            source = os.path.abspath(project / "node_modules" / source)
        elif url := _text(record, "sourceUrl"):
            source = url.partition("/.well-known/")[0]
        elif "://" not in source and not source.startswith("git@"):
            source = f"{kind}:{source}" if kind in ("github", "gitlab") else f"https://{source}"
        file = _text(record, "skillPath")
        content_id = _text(record, "computedHash") or _text(record, "skillFolderHash")
        path = None if file is None else posixpath.dirname(file)
        origin = Origin("skills", source, _text(record, "ref"), path, None, content_id)
        yield name, origin
        yield safe_name(name), origin


def _from_apm_lock(lock: Any, project: Path) -> Iterator[tuple[str, Origin]]:
    dependencies = lock.get("dependencies")
    if not isinstance(dependencies, list):
        return
    for record in dependencies:
        local, slug = _text(record, "local_path"), _text(record, "repo_url")
        if not (local or slug) or not isinstance(record.get("deployed_files"), list):
            continue
        host = _text(record, "host") or "github.com"
        source = os.path.abspath(project / local) if local else f"git+https://{host}/{slug}"
        folders = {
            str(path).partition("skills/")[2].partition("/")[0] for path in record["deployed_files"]
        } - {""}
        is_single = _text(record, "package_type") == "claude_skill" and len(folders) == 1
        path = (_text(record, "virtual_path") or "") if is_single else None
        ref, commit = _text(record, "resolved_ref"), _text(record, "resolved_commit")
        for name in folders:
            yield name, Origin("apm", source, ref, path, commit)
