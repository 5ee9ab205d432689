"""Every command, and the main calls of both managers, on stores of several sizes."""

import os
import shutil
import tempfile
from pathlib import Path

import corpus
from measure import Contender, medians_in_turn, print_race, race

MOST_MB = 200
# Each is timed beside `git status --short`, with nothing changed.
_READS = ("doctor", "deps", "validate", "audit", "diff", "list --agent claude-code")
# Each is timed beside the same among the small store's skills.
_OF_ONE_SKILL = ("doctor NAME", "rename NAME renamed", "archive NAME", "remove NAME")
# With `undo` after it, each of these leaves the store as it was.
_CHANGES = (
    *_OF_ONE_SKILL[1:],
    *("copy NAME", "disable NAME", "approve NAME", "new fresh", "link windsurf", "unlink codex"),
)
_OTHERS = (
    *("list", "status", "sync", "check", "outdated", "update", "revert NAME", "show NAME"),
    *("tree NAME", "search review code", "find review code", "prompt", "agents", "history"),
    *("usage", "tools", "cache dir", "migrate --dry-run", "test NAME", "export NAME --force"),
)


class Stored:
    """A committed project with one repository's skills, and two agents linked."""

    def __init__(self, bench, skillctl, slug):
        self.bench, self.skillctl = bench, skillctl
        self.project = Path(tempfile.mkdtemp(dir=bench.scratch)) / "project"
        corpus.git(self.project.parent, "init", "project")
        self.call("install", slug, "--all", "--approve", "-a", "claude-code,codex")
        corpus.git(self.project, "add", "-A")
        corpus.git(self.project, "commit", "-m", "Skills")
        self.names = sorted(path.name for path in self.project.glob(".skills/[!.]*/"))
        self.name = self.names[len(self.names) // 2]
        self._is_changed = False

    def call(self, *arguments):
        self.bench.call(self.project, self.skillctl, *arguments)

    def restored(self, _=None):
        if self._is_changed:
            self.call("undo")
        self._is_changed = False
        return self.project

    def running(self, typed, label="skillctl"):
        def did_the_work(_, said):
            self._is_changed = typed in _CHANGES
            return "Traceback" not in said

        words = [self.name if word == "NAME" else word for word in typed.split()]
        # Real collections have findings, for which a check exits with 3.
        return Contender(label, [self.skillctl, *words], self.restored, did_the_work, (0, 3))

    def tool(self, *command, prepare=None):
        return Contender(command[0], list(command), prepare or self.restored, lambda *_: True)


def _compare(bench, title, pair, target, runs):
    race(pair, min(runs, bench.runs), bench.scratch, bench.environment)
    print_race(title, pair, target, bench, MOST_MB)


def against_targets(bench, small, large):
    status = ("git", "status", "--short")
    for typed in (*_READS, "link windsurf"):
        _compare(bench, typed, [large.running(typed), large.tool(*status)], 12, 7)
    for typed in _OF_ONE_SKILL:
        pair = [each.running(typed, f"of {len(each.names):,}") for each in (large, small)]
        _compare(bench, typed, pair, 2, 7)
    _beside_zip(bench, large)


def _beside_zip(bench, large):
    outside = large.project.parent

    def without(name):
        def prepare(_):
            shutil.rmtree(outside / name, ignore_errors=True)
            (outside / name).unlink(missing_ok=True)
            return large.restored()

        return prepare

    def zipping():
        command = ("zip", "-qr", "../plain.zip", ".skills", "-x", ".skills/.skillctl/*")
        return large.tool(*command, prepare=without("plain.zip"))

    export, publish = (large.running(e) for e in ("export --all -o ../all.zip", "publish ../site"))
    export.prepare, publish.prepare = without("all.zip"), without("site")
    export.statuses = publish.statuses = (0,)
    _compare(bench, "export --all", [export, zipping()], 0.75, 3)
    _compare(bench, "publish", [publish, zipping()], 4, 2)
    _compare(
        bench, "publish, nothing changed", [large.running("publish ../site"), zipping()], 0.4, 3
    )

    def empty(folder):
        (folder / "project").mkdir()
        return folder / "project"

    def unpacked(where, _):
        return len(list(where.glob("**/SKILL.md"))) >= len(large.names)

    archive = str(outside / "all.zip")
    pair = [
        Contender("skillctl", [large.skillctl, "import", archive, "--approve"], empty, unpacked),
        Contender("unzip", ["unzip", "-q", archive], empty, unpacked),
    ]
    _compare(bench, "import of that zip", pair, 2.5, 3)


def every_command(bench, stores):
    """Print each command's time and memory, with a column for each store."""
    print(f"{'skills':<36}" + "".join(f"{len(each.names):>20,}" for each in stores))
    for typed in (*_READS, _OF_ONE_SKILL[0], *_CHANGES, *_OTHERS):
        row = [each.running(typed) for each in stores]
        race(row, min(3, bench.runs), bench.scratch, bench.environment)
        cells = (e.trouble[:18] or f"{e.median * 1000:.0f} ms {e.peak_mb:3.0f} MB" for e in row)
        print(f"{typed:<36}" + "".join(f"{cell:>20}" for cell in cells), flush=True)
    for each in stores:
        each.restored()


def every_call(stores):
    """The same for the Python API. It makes this process large, so it comes last."""
    from skillctl import SkillsManagementManager, SkillsManager

    def calls(stored):
        os.chdir(stored.restored())
        manager, managing, name = SkillsManager(), SkillsManagementManager(), stored.name
        return {
            "SkillsManager().get_skills_metadata": lambda: SkillsManager().get_skills_metadata(),
            "get_skills_metadata, again": manager.get_skills_metadata,
            "load_skill_content": lambda: manager.load_skill_content(name),
            "route": lambda: manager.route("review code"),
            "system_prompt": manager.system_prompt,
            "list_skills": managing.list_skills,
            "status": managing.status,
            "check": managing.check,
            "archive_skill, then undo": lambda: (managing.archive_skill(name), managing.undo()),
        }

    columns = []
    for stored in stores:
        named = calls(stored)
        columns.append(dict(zip(named, medians_in_turn(list(named.values()), 5), strict=True)))
    for title in columns[0]:
        print(f"{title:<36}" + "".join(f"{each[title] * 1000:>17.1f} ms" for each in columns))
