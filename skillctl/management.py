"""SkillsManagementManager: every command, for Python."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from skillctl.base import report
from skillctl.base.errors import os_errors
from skillctl.base.filetree.disk import StrPath
from skillctl.base.results import Notice, Result, fields_of
from skillctl.engine.install.options import Installed
from skillctl.engine.transaction import finish_links
from skillctl.formats.encoding import decode, well_formed
from skillctl.operations import (
    agents,
    approve,
    archive,
    audit,
    cache,
    check,
    copy,
    deps,
    diff,
    disable,
    doctor,
    export,
    find,
    history,
    import_,
    install,
    link,
    migrate,
    new,
    outdated,
    prompt,
    publish,
    remove,
    rename,
    revert,
    search,
    show,
    status,
    sync,
    test,
    tree,
    trust,
    undo,
    update,
    usage,
    validate,
)
from skillctl.operations.archive import unarchive
from skillctl.operations.disable import enable
from skillctl.operations.install import offer
from skillctl.operations.link import unlink
from skillctl.operations.list import list_, scan_archives
from skillctl.operations.undo import redo
from skillctl.runtime.dispatch import ask
from skillctl.runtime.library.content import ArchivedSkill, SkillMetadata, metadata_of
from skillctl.runtime.manager import SkillsManager, manager_of
from skillctl.runtime.mcp.serve import serve
from skillctl.runtime.tools import verbs as tool_verbs
from skillctl.runtime.watch.verb import watch
from skillctl.store.consistency import reading
from skillctl.store.scan import Scan, Scanner, warn_of
from skillctl.store.store import Store

P = ParamSpec("P")
T = TypeVar("T")


class _Collector(report.Listener):
    """Keeps one call's warnings for its result, each once, and logs them too."""

    def __init__(self) -> None:
        self.warnings: dict[str, Notice] = {}

    def warn(self, code: Any, message: str) -> None:
        if message not in self.warnings:
            self.warnings[message] = Notice(code=code, message=message)
            super().warn(code, message)


def _method(verb: Callable[Concatenate[Store, P], T]) -> Callable[Concatenate["_Commands", P], T]:
    """Make a verb a method, so that its arguments and its result are the CLI's own."""

    @wraps(verb)
    def method(self: "_Commands", /, *arguments: P.args, **options: P.kwargs) -> T:
        collector = _Collector()
        with report.listening(collector), self._store.in_hand(), os_errors():
            if self._store.has_lagging_links and not options.get("dry_run"):
                finish_links(self._store)
            result = verb(self._store, *arguments, **options)
        if isinstance(result, Result):
            result.warnings = list(collector.warnings.values())
            result.dry_run = bool(options.get("dry_run"))
        return result

    return method


def _of_runtime(
    method: Callable[Concatenate[SkillsManager, P], T],
) -> Callable[Concatenate[Store, P], T]:
    """Turn a method of `SkillsManager` into a verb, which takes a store."""

    @wraps(method)
    def verb(store: Store, /, *arguments: P.args, **options: P.kwargs) -> T:
        return method(manager_of(store), *arguments, **options)

    return verb


class _Commands:
    """A method for each command, under the command's name."""

    _store: Store

    agents = _method(agents.agents)
    approve = _method(approve.approve)
    archive = _method(archive.archive)
    ask = _method(ask)
    audit = _method(audit.audit)
    cache = _method(cache.cache)
    call = _method(tool_verbs.call)
    check = _method(check.check)
    copy = _method(copy.copy)
    deps = _method(deps.deps)
    diff = _method(diff.diff)
    disable = _method(disable.disable)
    doctor = _method(doctor.doctor)
    enable = _method(enable)
    export = _method(export.export)
    find = _method(find.find)
    history = _method(history.history)
    import_ = _method(import_.import_)
    install = _method(install.install)
    link = _method(link.link)
    list = _method(list_)
    migrate = _method(migrate.migrate)
    new = _method(new.new)
    offer = _method(offer)
    outdated = _method(outdated.outdated)
    prompt = _method(prompt.prompt)
    publish = _method(publish.publish)
    redo = _method(redo)
    remove = _method(remove.remove)
    rename = _method(rename.rename)
    revert = _method(revert.revert)
    run = _method(_of_runtime(SkillsManager.run_script))
    search = _method(search.search)
    serve = _method(serve)
    show = _method(show.show)
    status = _method(status.status)
    sync = _method(sync.sync)
    test = _method(test.test)
    tools = _method(tool_verbs.tools)
    tree = _method(tree.tree)
    trust = _method(trust.trust)
    unarchive = _method(unarchive)
    undo = _method(undo.undo)
    unlink = _method(unlink)
    update = _method(update.update)
    usage = _method(usage.usage)
    validate = _method(validate.validate)
    watch = _method(watch)


class SkillsManagementManager(_Commands):
    """Reads and changes a store. Each change is one transaction; a failure raises `SkillError`.

    It inherits a method for each command. The methods below follow the API of the KODE agent SDK,
    and return plain values where the commands return results.
    """

    def __init__(
        self, skills_dir: StrPath | None = None, whitelist: Iterable[str] | None = None
    ) -> None:
        self._store = Store.locate(skills_dir, whitelist)

    @os_errors()
    def list_skills(self) -> list[SkillMetadata]:
        return _readable(reading(self._store, Scanner(self._store).scan))

    @os_errors()
    def list_archived_skills(self) -> list[ArchivedSkill]:
        skills = _readable(scan_archives(self._store))
        return [ArchivedSkill(**vars(skill), id=skill.base_dir.name) for skill in skills]

    def install_skill(
        self,
        source: StrPath,
        *,
        skills: Sequence[str] = (),
        name: str | None = None,
        force: bool = False,
        editable: bool = False,
    ) -> list[str]:
        """Install skills, and return the names of those asked for, without their dependencies.

        To install more than 50 at once, pass `skills=["*"]`.
        """
        return _names(
            self.install(source, skills=skills, name=name, force=force, editable=editable)
        )

    def import_skill(
        self, path: StrPath, *, name: str | None = None, force: bool = False
    ) -> list[str]:
        """Import skills, and return their names in the store."""
        return _names(self.import_(path, name=name, force=force))

    def copy_skill(self, name: str, new_name: str | None = None) -> str:
        """Copy a skill, and return the copy's name."""
        return self.copy(name, new_name).name

    def rename_skill(self, old_name: str, new_name: str) -> str:
        return self.rename(old_name, new_name).name

    def archive_skill(self, name: str) -> str:
        """Archive a skill, and return the archive's id."""
        return self.archive(name).archived[0].id

    def unarchive_skill(self, archive_id: str, *, name: str | None = None) -> str:
        """Restore an archived skill, and return the name that it has now."""
        return self.unarchive(archive_id, name=name).name

    def remove_skill(self, name: str) -> None:
        self.remove(name)

    def export_skill(
        self, name: str, archived: bool = False, *, output: StrPath = ".", force: bool = False
    ) -> Path:
        """Write a skill as a zip, and return the zip's path. `output` is a file or a folder."""
        return Path(str(self.export(name, archived=archived, output=output, force=force).path))

    def get_online_skill_content(self, name: str) -> str:
        """Read the whole SKILL.md of an installed skill. "Online" means not archived."""
        return self._content(name, archived=False)

    def get_archived_skill_content(self, archive_id: str) -> str:
        return self._content(archive_id, archived=True)

    def get_online_skill_structure(self, name: str) -> dict[str, Any]:
        """Give an installed skill's files as nested dicts.

        Each has `name`, `path`, `type`, `size` and, for a folder, `children`.
        """
        return self._structure(name, archived=False)

    def get_archived_skill_structure(self, archive_id: str) -> dict[str, Any]:
        return self._structure(archive_id, archived=True)

    @os_errors()
    def _content(self, name: str, archived: bool) -> str:
        return well_formed(decode(show.read_file(self._store, name, None, archived).content).text)

    @os_errors()
    def _structure(self, name: str, archived: bool) -> dict[str, Any]:
        top = tree.structure(self._store, name, archived)
        return dict(json.loads(json.dumps(top, default=fields_of)))


def _readable(scan: Scan) -> list[SkillMetadata]:
    warn_of(scan.problems)
    return [metadata_of(skill) for skill in scan.skills]


def _names(result: Installed) -> list[str]:
    return sorted(each.name for each in result.installed + result.unchanged if not each.required_by)
