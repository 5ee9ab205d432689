"""SkillsManager: the store as an agent sees it."""

from collections.abc import Iterable

from skillctl import report
from skillctl.errors import SkillError, os_errors
from skillctl.filetree.disk import StrPath
from skillctl.formats.encoding import decode, well_formed
from skillctl.formats.header import read_body
from skillctl.runtime.metadata import SkillContent, SkillMetadata, metadata_of
from skillctl.store import journal
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layout import Store
from skillctl.store.lookup import find_skill
from skillctl.store.scan import Problem, Scanner


class SkillsManager:
    """Reads skills for an agent. Every call sees the disk as it is now."""

    def __init__(
        self, skills_dir: StrPath | None = None, whitelist: Iterable[str] | None = None
    ) -> None:
        self._store = Store.locate(skills_dir, whitelist)
        self._scanner = Scanner(self._store)

    @os_errors()
    def get_skills_metadata(self) -> list[SkillMetadata]:
        scan = journal.reading(self._store, self._scanner.scan)
        for problem in scan.problems:
            report.warn(f"skipped {problem.path}: {problem.message}")
        return [metadata_of(skill) for skill in scan.skills]

    @os_errors()
    def load_skill_content(self, name: str) -> SkillContent | None:
        return journal.reading(self._store, lambda: self._load(name))

    def _load(self, name: str) -> SkillContent | None:
        try:
            skill = self._scanner.read(find_skill(self._store, name).name).result
        except SkillError:
            return None
        if isinstance(skill, Problem):
            report.warn(f"skipped {skill.path}: {skill.message}")
            return None
        content = bundled_file(skill.folder, skill.header.file).read()
        files = sorted(
            p for p, n in stored_tree(self._store, skill.folder).items() if n.kind == "file"
        )
        return SkillContent(
            metadata_of(skill),
            well_formed(decode(content).text),
            read_body(skill.header.file, content),
            *(
                [f for f in files if f.startswith(f"{kind}/")]
                for kind in ("references", "scripts", "assets")
            ),
        )
