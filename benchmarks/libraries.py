"""What the libraries cost that are loaded only for some work: httpx2 and watchfiles."""

import shutil
import statistics
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import corpus
from measure import Contender, print_figures, race

_TIME_AN_IMPORT = (
    "import time, skillctl.cli.main; began = time.perf_counter(); import {}; "
    "print(time.perf_counter() - began)"
)


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFiles, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def imports(bench):
    """Time each import in a new process that has loaded the CLI, as a command would have."""
    for library in ("httpx2", "watchfiles"):
        command = [sys.executable, "-c", _TIME_AN_IMPORT.format(library)]
        times = [float(subprocess.check_output(command)) for _ in range(bench.runs)]
        print(f"{f'import {library}':<48}{statistics.median(times) * 1000:.0f} ms", flush=True)


def web_install(bench, skillctl):
    site = bench.scratch / "site"
    archive = shutil.make_archive(site / "skills", "zip", corpus.write_skills(site / "source", 14))
    with serving(site) as url:
        pair = [
            Contender(
                name,
                [skillctl, "install", source, "--dir", "store"],
                lambda folder: folder,
                lambda where, _: len(list(where.glob("store/*/SKILL.md"))) == 14,
            )
            for name, source in (("over HTTP", f"{url}/skills.zip"), ("from the disk", archive))
        ]
        _compare(bench, "install a zip of 14 skills", pair)


def _compare(bench, title, pair):
    race(pair, bench.runs, bench.scratch, bench.environment)
    failed = any(each.trouble for each in pair)
    cost = "failed" if failed else f"{(pair[0].median - pair[1].median) * 1000:+.0f} ms"
    print(f"{title:<48}{cost}")
    print_figures(pair)
