"""Run a skillctl command, and print where its time went. The benchmark uses it for a miss.

    python benchmarks/profiled.py install obra/superpowers

It samples the wall clock, so waiting for git and for workers counts. POSIX only.
"""

import signal
import sys
import time
from collections import Counter

MARK = "profile: "
# A sample belongs to the innermost frame that one of these paths matches.
_PHASES = {
    "sources/git/": "git sending and unpacking",
    "engine/screen": "audit",
    "rules/audit": "audit",
    "rules/": "validating",
    "agents/": "the agents' folders",
    "sources/unpack": "inflating",
    "engine/export": "packing",
    "operations/publish": "rendering",
    "engine/needs/": "finding needs",
    "store/transaction": "writing and syncing",
    "engine/transaction": "planning",
    "base/stamps": "stamping files",
    "base/filetree/hashes": "hashing",
    "base/parallel": "waiting for the workers that read skills",
    "store/content_cache": "recalling",
    "store/lockfile": "reading the lock",
    "store/scan": "reading headers",
    "sources/": "finding the source's skills",
    "search/": "ranking",
}
_LIBRARIES = {"typer": "Typer", "git": "GitPython"}


def phase_of(frame):
    imported, phase = [], None
    while frame:
        if frame.f_code.co_name == "_find_and_load":
            imported.append(frame.f_locals["name"].partition(".")[0])
        path = frame.f_code.co_filename.rpartition("/skillctl/")[2]
        phase = phase or next((_PHASES[each] for each in _PHASES if path.startswith(each)), None)
        frame = frame.f_back
    if imported:
        return f"importing {next(filter(None, map(_LIBRARIES.get, imported)), 'skillctl')}"
    return phase or "the rest"


def main():
    spent, last = Counter(), time.perf_counter()

    def sample(_, frame):
        nonlocal last
        spent[phase_of(frame)] += time.perf_counter() - last
        last = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, 0.001)

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    try:
        from skillctl.cli.main import main as skillctl

        skillctl()
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        shares = ((phase, seconds / spent.total()) for phase, seconds in spent.most_common())
        listed = ", ".join(f"{phase} {share:.0%}" for phase, share in shares if share >= 0.02)
        print(f"\n{MARK}{listed}", file=sys.stderr)


if __name__ == "__main__":
    main()
