"""Measure skillctl beside its peers. docs/performance.md has the method.

Peers are looked for on PATH (skills, openskills, gh) and in this Python (contextweaver).
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import commands as every
import corpus
import daily
import inprocess
import libraries
import records
from measure import Contender, print_race, race

SKILLCTL = str(Path(sys.executable).with_name("skillctl"))
# The library comes last: it makes this process large, and no child's peak is counted as smaller.
PARTS = (
    *("list", "install", "large", "daily", "targets", "commands"),
    *("find", "usage", "dependencies", "growth", "library"),
)
_SMALL = ("check", "deps", "find")
_QUIET = {
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "GH_TELEMETRY": "false",
    "GH_NO_UPDATE_NOTIFIER": "1",
}


def empty_project(folder):
    (folder / "project").mkdir()
    corpus.git(folder / "project", "init")
    return folder / "project"


def holds(least):
    return lambda where, _: len(list(where.glob(".*/**/SKILL.md"))) >= least


class Bench:
    def __init__(self, scratch, options):
        self.scratch, self.runs, self.release = scratch, options.runs, options.release
        hub, home = scratch / "hub", scratch / "home"
        home.mkdir()
        (home / ".gitconfig").write_text(
            f'[url "{hub.as_uri()}/"]\ninsteadOf = https://github.com/\n'
        )
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "LANG": "C.UTF-8",
        } | _QUIET
        os.environ["SKILLCTL_CACHE_DIR"] = str(scratch / "cache")
        self.small = corpus.host_repository(
            hub, "bench/small", options.small, count=14, files=4, lines=90
        )
        self.large = corpus.host_repository(
            hub, "bench/large", options.large, count=1900, files=4, lines=150
        )
        self.other = corpus.host_repository(
            hub, "bench/other", options.other, count=400, files=12, lines=60
        )
        self.projects = {slug: self.installed(slug) for slug in (self.small, self.large)}

    def installed(self, slug):
        """A project where every tool finds the same skills."""
        project = empty_project(Path(tempfile.mkdtemp(dir=self.scratch)))
        self.call(project, SKILLCTL, "install", slug, "--all", "--approve")
        shutil.copytree(
            project / ".skills",
            project / ".claude/skills",
            ignore=shutil.ignore_patterns(".skillctl"),
        )
        return project

    def call(self, where, *command):
        cache = {"SKILLCTL_CACHE_DIR": str(where.parent / f"{where.name}-cache")}
        subprocess.run(
            command, cwd=where, env=self.environment | cache, check=True, capture_output=True
        )

    def names(self, slug):
        return sorted(path.name for path in (self.projects[slug] / ".skills").glob("[!.]*/"))

    def compare(self, title, target, commands, prepare, did_the_work, slow=False):
        contenders = [
            Contender(Path(each[0]).name, each, prepare, did_the_work) for each in commands
        ]
        race(
            contenders,
            min(2, self.runs) if slow else self.runs,
            self.scratch,
            self.environment,
            not slow,
        )
        print_race(title, contenders, target, self)

    def list(self):
        commands = [
            [SKILLCTL, "list", "--json"],
            ["skills", "list", "--json"],
            ["openskills", "list"],
        ]
        for slug, target, more in (
            (self.small, 0.5, []),
            (self.large, 0.5, [["gh", "skill", "list"]]),
        ):
            names = self.names(slug)
            self.compare(
                f"list --json, {len(names):,} skills",
                target,
                commands + more,
                lambda _, slug=slug: self.projects[slug],
                lambda _, said, name=names[7]: name in said,
            )

    def install(self):
        count, add = (
            len(self.names(self.small)),
            ["skills", "add", self.small, "-y", "-a", "claude-code"],
        )
        commands = [
            [SKILLCTL, "install", self.small],
            add,
            ["openskills", "install", self.small, "-y"],
        ]
        self.compare(f"install {count} skills, cold", 0.75, commands, empty_project, holds(count))

        def with_only_the_locks(folder):
            project = empty_project(folder)
            for command in commands[: 2 if shutil.which("skills") else 1]:
                self.call(project, *command)
            for installed in [*project.glob(".skills/*/"), *project.glob(".[ac]*/")]:
                shutil.rmtree(installed)
            return project

        restore = [[SKILLCTL, "sync"], ["skills", "experimental_install"]]
        self.compare(f"sync {count} skills, warm", 0.6, restore, with_only_the_locks, holds(count))

    def large_repository(self):
        names = self.names(self.large)
        one, add = names[len(names) // 2], ["skills", "add", self.large, "-y", "-a", "claude-code"]
        commands = [[SKILLCTL, "install", self.large, "-s", one], [*add, "-s", one]]
        self.compare(
            f"install 1 of {len(names):,} skills, cold",
            0.06,
            commands,
            empty_project,
            holds(1),
            True,
        )
        commands = [[SKILLCTL, "install", self.large, "--all"], add]
        enough = holds(len(names) * 0.95)
        self.compare(
            f"install {len(names):,} skills, cold", 0.17, commands, empty_project, enough, True
        )

    def daily(self):
        project = daily.committed_project(self, SKILLCTL, "--approve")
        daily.beside_git_status(self, SKILLCTL, project)
        daily.in_a_fresh_clone(self, SKILLCTL, project, self.release)

    @cached_property
    def stores(self):
        slugs = (self.small, self.large, self.other)
        return [every.Stored(self, SKILLCTL, slug) for slug in slugs]

    def targets(self):
        every.against_targets(self, *self.stores[:2])

    def commands(self):
        every.every_command(self, self.stores)

    def usage(self):
        records.beside_grep(self, SKILLCTL)

    def library(self):
        store, sample = self.projects[self.large] / ".skills", self.scratch / "sample"
        # contextweaver stops at a header that is not strict YAML, so both get the mended ones.
        for name in self.names(self.large)[:1100]:
            shutil.copytree(
                store / name, sample / name, ignore=lambda _, found: set(found) - {"SKILL.md"}
            )
        subprocess.run([SKILLCTL, "validate", "--fix", "--dir", sample], capture_output=True)
        every.every_call(self.stores)
        inprocess.route(sample)
        inprocess.rescan(store)
        for project in self.projects.values():
            inprocess.watch(project / ".skills")

    def find(self):
        """Both rank the same 2,000 skills: one from four catalogs, the other from a store."""
        everything, hub = corpus.write_skills(self.scratch / "findable", 2000), self.scratch / "hub"
        catalogs = []
        for part in range(4):
            folder = self.scratch / f"catalog-{part}"
            for number in range(part, 2000, 4):
                shutil.copytree(everything / f"skill-{number}", folder / f"skills/skill-{number}")
            for command in (["init"], ["add", "."], ["commit", "-m", "Skills"]):
                corpus.git(folder, *command)
            catalogs += ["--in", corpus.host_repository(hub, f"bench/catalog-{part}", folder)]
        empty, full = (empty_project(Path(tempfile.mkdtemp(dir=self.scratch))) for _ in range(2))
        self.call(full, SKILLCTL, "install", str(everything), "--all")
        words = corpus.Writer().words[500:504]
        pair = [
            Contender(
                verb, [SKILLCTL, verb, *words, *more], where, lambda _, said: "skill-" in said
            )
            for verb, more, where in (
                ("find", catalogs, lambda _: empty),
                ("search", [], lambda _: full),
            )
        ]
        race(pair, self.runs, self.scratch, self.environment)
        print_race("find beside search, 2,000 skills, warm", pair, 2, self)

    def dependencies(self):
        libraries.imports(self)
        libraries.web_install(self, SKILLCTL)

    def growth(self):
        sources = [corpus.write_skills(self.scratch / f"source-{n}", n) for n in (1900, 19_000)]
        projects = [empty_project(Path(tempfile.mkdtemp(dir=self.scratch))) for _ in sources]
        installs = [[SKILLCTL, "install", str(source), "--all"] for source in sources]
        for project, command in zip(projects, installs, strict=True):
            self.call(project, *command)
        word = corpus.Writer().words[500]
        nothing_new = corpus.write_skills(self.scratch / "catalog", 1)
        reads = {"list": ["--json"], "status": [], "search": [word], "show": ["skill-7"]}
        reads |= {"check": [], "deps": [], "find": [word, "--in", str(nothing_new)]}
        for verb in (*reads, "install"):
            pair = [
                Contender(
                    size, [SKILLCTL, verb, *reads[verb]], lambda _, p=project: p, lambda *_: True
                )
                if verb in reads
                else Contender(size, command, empty_project, holds(1900))
                for size, project, command in zip(
                    ("1,900", "19,000"), projects, installs, strict=True
                )
            ]
            runs = {"install": 1, "show": self.runs}.get(verb, min(3, self.runs))
            race(pair, runs, self.scratch, self.environment, warm_up=verb in reads)
            target, most_mb = 1.1 if verb == "show" else 12, 200 if verb in _SMALL else None
            print_race(f"{verb}, from 1,900 to 19,000 skills", pair[::-1], target, self, most_mb)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", metavar="REPO", help="a real repository of about 14 skills")
    parser.add_argument("--large", metavar="REPO", help="a real repository of about 1,900 skills")
    parser.add_argument("--other", metavar="REPO", help="a real repository that nobody tuned on")
    parser.add_argument("--release", default="skillctl-dcbd1d9", help="that release's program")
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options)
        for part in options.only:
            getattr(bench, "large_repository" if part == "large" else part)()


if __name__ == "__main__":
    main()
