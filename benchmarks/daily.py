"""What hooks and CI run every day on a large store: with nothing changed, and in a fresh clone."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import corpus
from measure import Contender, print_race, race

_TARGETS = {"status": 5, "sync": 6, "check": 12}


def committed_project(bench, skillctl, *flags):
    project = Path(tempfile.mkdtemp(dir=bench.scratch)) / "project"
    corpus.git(project.parent, "init", project.name)
    bench.call(project, skillctl, "install", bench.large, "--all", *flags, "-a", "claude-code")
    corpus.git(project, "add", "-A")
    corpus.git(project, "-c", "gc.auto=0", "commit", "-m", "Skills")
    # Packed, as a server has it. Git would otherwise start this by itself, during the runs.
    corpus.git(project, "gc")
    return project


def beside_git_status(bench, skillctl, project):
    name = bench.names(bench.large)[7]
    proofs = {"status": name, "sync": "Already installed", "check": "Checked"}
    for verb, target in _TARGETS.items():
        ours = Contender(
            "skillctl",
            [skillctl, verb],
            lambda _: project,
            lambda _, said, proof=proofs[verb]: proof in said,
            # A real collection has findings, and `check` then exits with 3.
            statuses=(0, 3),
        )
        git = Contender(
            "git status", ["git", "status", "--short"], lambda _: project, lambda _, said: not said
        )
        race([ours, git], bench.runs, bench.scratch, bench.environment)
        print_race(f"{verb}, nothing changed", [ours, git], target, bench)


def in_a_fresh_clone(bench, skillctl, project, release):
    """`check` with the cache of another clone, and with none. `release` is an earlier skillctl."""
    clone = ["git", "clone", "-q", str(project), "clone"]
    # It cannot read today's lock.
    older = committed_project(bench, release) if shutil.which(release) else project

    def cloned(folder, origin=project):
        bench.call(folder, "git", "clone", "-q", str(origin), "clone")
        return folder / "clone"

    def with_cache(folder):
        shutil.copytree(project.parent / "project-cache", folder / "clone-cache")
        return cloned(folder)

    def checking(name, program, prepare):
        return Contender(
            name, [program, "check"], prepare, lambda _, said: "Checked" in said, statuses=(0, 3)
        )

    git = Contender(
        "git clone", clone, lambda folder: folder, lambda where, _: any(where.iterdir())
    )
    for title, target, pair in (
        ("cache restored", 1.5, [checking("skillctl", skillctl, with_cache), git]),
        (
            "no cache",
            0.6,
            [
                checking("skillctl", skillctl, cloned),
                checking("dcbd1d9", release, partial(cloned, origin=older)),
            ],
        ),
    ):
        race(pair, min(3, bench.runs), bench.scratch, bench.environment, warm_up=False)
        print_race(f"check in a fresh clone, {title}", pair, target, bench)
