"""SkillsManagementManager: the CLI's operations, for Python."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import os_errors
from skillctl.base.filetree.disk import StrPath
from skillctl.base.names import as_list
from skillctl.formats.encoding import decode, well_formed
from skillctl.operations import archive as archiving
from skillctl.operations import copy as copying
from skillctl.operations import export as exporting
from skillctl.operations import install
from skillctl.operations import list as listing
from skillctl.operations import remove as removing
from skillctl.operations import rename as renaming
from skillctl.operations import show as inspecting
from skillctl.operations.show import FileTree
from skillctl.runtime.library.metadata import ArchivedSkill, SkillMetadata, metadata_of
from skillctl.store.consistency import reading
from skillctl.store.layout import Store
from skillctl.store.scan import Scan, Scanner


class SkillsManagementManager:
    """Changes a store. Each method is one transaction, and raises `SkillError` on failure."""

    def __init__(
        self, skills_dir: StrPath | None = None, whitelist: Iterable[str] | None = None
    ) -> None:
        self._store = Store.locate(skills_dir, whitelist)

    @os_errors()
    def list_skills(self) -> list[SkillMetadata]:
        return _readable(reading(self._store, Scanner(self._store).scan))

    @os_errors()
    def list_archived_skills(self) -> list[ArchivedSkill]:
        skills = _readable(listing.list_archived(self._store))
        return [ArchivedSkill(**vars(skill), id=skill.base_dir.name) for skill in skills]

    @os_errors()
    def install_skill(
        self,
        source: StrPath,
        *,
        skills: Sequence[str] = (),
        name: str | None = None,
        force: bool = False,
        editable: bool = False,
    ) -> list[str]:
        """Returns the skills' names in the store. For more than 50, pass `skills=["*"]`."""
        options = install.InstallOptions(
            as_list(skills), new_name=name, force=force, editable=editable
        )
        return _names(install.install(self._store, [os.fspath(source)], options))

    @os_errors()
    def import_skill(
        self, path: StrPath, *, name: str | None = None, force: bool = False
    ) -> list[str]:
        """Returns the skills' names in the store."""
        options = install.InstallOptions(everything=True, new_name=name, force=force)
        return _names(install.import_files(self._store, [os.fspath(path)], options))

    @os_errors()
    def copy_skill(self, name: str, new_name: str | None = None) -> str:
        """Returns the copy's name."""
        return copying.copy(self._store, name, new_name)

    @os_errors()
    def rename_skill(self, old_name: str, new_name: str) -> str:
        return renaming.rename(self._store, old_name, new_name)

    @os_errors()
    def archive_skill(self, name: str) -> str:
        """Returns the archive's id."""
        return archiving.archive(self._store, [name])[0].id

    @os_errors()
    def unarchive_skill(self, archive_id: str, *, name: str | None = None) -> str:
        """Returns the name that the skill has now."""
        return archiving.unarchive(self._store, archive_id, name)

    @os_errors()
    def remove_skill(self, name: str) -> None:
        removing.remove(self._store, [name])

    @os_errors()
    def export_skill(
        self, name: str, archived: bool = False, *, output: StrPath = ".", force: bool = False
    ) -> Path:
        """Returns the zip's path. `output` is a file or a folder."""
        options = exporting.ExportOptions(os.fspath(output), archived, force)
        path = exporting.export(self._store, [name], options).path
        assert path is not None
        return path

    @os_errors()
    def get_online_skill_content(self, name: str) -> str:
        """The whole SKILL.md."""
        return well_formed(decode(inspecting.show(self._store, name).content).text)

    @os_errors()
    def get_archived_skill_content(self, archive_id: str) -> str:
        shown = inspecting.show(self._store, archive_id, archived=True)
        return well_formed(decode(shown.content).text)

    @os_errors()
    def get_online_skill_structure(self, name: str) -> FileTree:
        """Nested dicts with `name`, `path`, `type`, `size` and, for a folder, `children`."""
        return inspecting.structure(self._store, name)

    @os_errors()
    def get_archived_skill_structure(self, archive_id: str) -> FileTree:
        return inspecting.structure(self._store, archive_id, archived=True)


def _readable(scan: Scan) -> list[SkillMetadata]:
    for problem in scan.problems:
        report.warn("skipped", f"skipped {problem.path}: {problem.message}")
    return [metadata_of(skill) for skill in scan.skills]


def _names(installation: install.Installation) -> list[str]:
    for candidate in installation.set_aside:
        if candidate.status not in ("duplicate", "nested"):
            report.warn("skipped", f"skipped {candidate.path}: {candidate.reason}")
    return sorted(arrival.name for arrival in installation.installed + installation.unchanged)
