"""Timing whole processes in turn, and printing the table. POSIX only."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import profiled


@dataclass
class Contender:
    name: str
    command: list[str]
    # Gets a new empty folder before each run, outside the timing, and returns where to run.
    prepare: Callable[[Path], Path]
    # Gets that folder and the output; a run that did not do the work must not count.
    did_the_work: Callable[[Path, str], bool]
    statuses: tuple[int, ...] = (0,)
    seconds: list[float] = field(default_factory=list)
    peak_mb: float = 0
    trouble: str = ""

    @property
    def median(self):
        return statistics.median(self.seconds)

    def profile(self, scratch, environment):
        """Run a skillctl command once more, and say where its time went."""
        command = [sys.executable, profiled.__file__, *self.command[1:]]
        said = replace(self, command=command, seconds=[]).run(scratch, environment)
        return said.rpartition(profiled.MARK)[2].strip()

    def run(self, scratch, environment):
        with tempfile.TemporaryDirectory(dir=scratch) as folder, tempfile.TemporaryFile() as output:
            where = self.prepare(Path(folder))
            # No run pays for flushing what the one before it wrote.
            os.sync()
            began = time.perf_counter()
            process = subprocess.Popen(
                self.command,
                cwd=where,
                env=environment | {"SKILLCTL_CACHE_DIR": str(where.parent / f"{where.name}-cache")},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(process.pid, 0)
            self.seconds.append(time.perf_counter() - began)
            process.returncode = os.waitstatus_to_exitcode(status)
            unit = 1e6 if sys.platform == "darwin" else 1e3
            self.peak_mb = max(self.peak_mb, usage.ru_maxrss / unit)
            output.seek(0)
            said = output.read().decode(errors="replace")
            if process.returncode not in self.statuses or not self.did_the_work(where, said):
                self.trouble = f"failed: {said.strip()[-60:]!r}"
            return said


def race(contenders, runs, scratch, environment, warm_up=True):
    """In turn, so that a noisy moment hits them all alike."""
    for each in contenders:
        if not shutil.which(each.command[0], path=environment["PATH"]):
            each.trouble = "missing"
    for number in range(runs + warm_up):
        for each in contenders:
            if not each.trouble:
                each.run(scratch, environment)
                if warm_up and number == 0:
                    each.seconds.clear()


def print_race(title, contenders, target, bench, most_mb=None):
    """Compare the first contender with the fastest of the others, and profile it if it misses."""
    ours, *peers = contenders
    finished = [each.median for each in peers if not each.trouble]
    ratio = ours.median / min(finished) if finished and not ours.trouble else None
    print_verdict(title, ratio, target, lambda: ours.profile(bench.scratch, bench.environment))
    print_figures(contenders)
    if most_mb:
        print(f"    memory target {most_mb} MB: {'met' if ours.peak_mb < most_mb else 'MISSED'}")


def print_figures(contenders):
    for each in contenders:
        figures = each.trouble or f"{each.median * 1000:>8.0f} ms {each.peak_mb:>6.0f} MB"
        print(f"    {each.name:<16}{figures}", flush=True)


def print_verdict(title, ratio, target, why):
    """Print a ratio beside its target. For a miss, call `why` to say where the time goes."""
    verdict = "no peer to compare with"
    if ratio is not None:
        verdict = f"{ratio:.3g}x, target {target}x: {'met' if ratio <= target else 'MISSED'}"
    print(f"{title:<48}{verdict}", flush=True)
    if ratio is not None and ratio > target:
        print(textwrap.fill(why(), 100, initial_indent="    time: ", subsequent_indent=" " * 10))


def medians_in_turn(functions, runs):
    times = [[] for _ in functions]
    for _ in range(runs):
        for function, taken in zip(functions, times, strict=True):
            began = time.perf_counter()
            function()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken) for taken in times]
