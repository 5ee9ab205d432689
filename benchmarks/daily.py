"""What hooks and CI run every day, on a large store in which nothing has changed."""

import tempfile
from pathlib import Path

import corpus
from measure import Contender, print_race, race

_TARGETS = {"status": 6, "sync": 7, "check": 12}


def beside_git_status(bench, skillctl):
    project = Path(tempfile.mkdtemp(dir=bench.scratch)) / "project"
    corpus.git(project.parent, "init", project.name)
    bench.call(project, skillctl, "install", bench.large, "--all", "-a", "claude-code")
    corpus.git(project, "add", "-A")
    corpus.git(project, "commit", "-m", "Skills")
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
