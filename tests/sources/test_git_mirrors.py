"""The cached copy of a repository: odd servers, slow lines and damage."""

import os
import random
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    git,
    git_over_http,
    lock,
    names,
    needs_git,
    posix_only,
    refusal,
    serving,
    skills,
    snapshot,
    write,
)

from skillctl.sources.git import process

NOISE = random.Random(0).randbytes(100_000)


@pytest.fixture
def repo(github):
    repo = github("acme/kit", skills("a", "b") | {"skills/a/noise.bin": NOISE})
    repo.first = repo.commit({"skills/a/notes.md": "one\n"}, tag="v1")
    repo.commit({"skills/a/notes.md": "two\n"})
    return repo


def mirror():
    (folder,) = Path(os.environ["SKILLCTL_CACHE_DIR"], "git").glob("*/")
    return folder


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def static(repo):
    """The repository on a server of plain files, which stops answering a runaway client."""
    git(repo.path, "update-server-info")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=repo.path))
    budget = iter(range(150))
    server.verify_request = lambda *_: next(budget, None) is not None
    with serving(server):
        yield f"http://127.0.0.1:{server.server_port}/.git"


@pytest.fixture
def git_started_by_git(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    lines = lambda: (tmp_path / "trace").read_text().splitlines()  # noqa: E731
    return lambda: [line for line in lines() if "run_command" in line and " fetch " in line]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("ref", ["", "#v1", "#full", "#short"])
def test_a_server_of_plain_files_is_a_remote(repo, static, git_started_by_git, ref, packed):
    if packed:
        git(repo.path, "gc", "-q")
    cli(
        "install",
        static + {"#full": f"#{repo.first}", "#short": f"#{repo.first[:8]}"}.get(ref, ref),
    )
    assert lock()["skills"]["a"]["commit"] == (repo.first if ref else repo.head)
    repo.commit({"skills/a/notes.md": "three\n"})
    git(repo.path, "update-server-info")
    cli("update", "--to", "main")
    assert snapshot(STORE / "a") == snapshot(repo.path / "skills/a")
    shutil.rmtree(STORE / "a")
    cli("cache", "clean")
    cli("sync")
    assert snapshot(STORE / "a") == snapshot(repo.path / "skills/a")
    assert git_started_by_git() == []


def test_a_mirror_that_names_a_promisor_starts_no_git_either(static, git_started_by_git):
    cli("install", f"{static}#v1")
    git(mirror(), "config", "remote.origin.promisor", "true")
    cli("update", "--to", "main")
    assert (STORE / "a/notes.md").read_text() == "two\n"
    assert git_started_by_git() == []


class SlowLine(socketserver.ThreadingTCPServer):
    """Passes a server's answers on at 30 kB/s, and goes silent after `most` bytes of one."""

    daemon_threads = True

    def __init__(self, port, most=10**9):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.most = port, most

    def finish_request(self, client, _):
        def forward():
            with suppress(OSError):
                while chunk := client.recv(65536):
                    server.sendall(chunk)
                server.shutdown(socket.SHUT_WR)

        with socket.create_connection(("127.0.0.1", self.port)) as server, suppress(OSError):
            asking = threading.Thread(target=forward, daemon=True)
            asking.start()
            sent = 0
            while chunk := server.recv(1500):
                if (sent := sent + len(chunk)) > self.most:
                    return asking.join(60)
                client.sendall(chunk)
                time.sleep(len(chunk) / 30_000)
        return None


class GitDaemon(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), None)
        self.command = ["git", "daemon", "--inetd", "--export-all", f"--base-path={folder}"]

    def finish_request(self, client, _):
        subprocess.run(self.command, stdin=client, stdout=client, stderr=subprocess.DEVNULL)


@pytest.fixture(params=["http", "static", pytest.param("git", marks=posix_only)])
def remote(request, repo, site):
    """A port that serves the repository, and its address with that port left open."""
    if request.param == "http":
        git_over_http(site, repo)
        yield site.server_port, "git+http://127.0.0.1:{}/kit"
    elif request.param == "static":
        yield int(request.getfixturevalue("static")[17:-5]), "http://127.0.0.1:{}/.git"
    else:
        with serving(GitDaemon(repo.path.parent)) as daemon:
            yield daemon.server_address[1], "git://127.0.0.1:{}/kit"


def test_a_slow_line_is_not_silence(remote, monkeypatch):
    monkeypatch.setenv("SKILLCTL_TIMEOUT", "2")
    with serving(SlowLine(remote[0])) as line:
        cli("install", remote[1].format(line.server_address[1]))
    assert (STORE / "a/noise.bin").read_bytes() == NOISE


@pytest.mark.parametrize("most", [0, 9000])
def test_silence_times_out_at_the_start_and_halfway(remote, monkeypatch, most):
    monkeypatch.setenv("SKILLCTL_TIMEOUT", "1")
    monkeypatch.setattr("skillctl.sources.git.process._SLOWEST_PACKET", 2, raising=False)
    with serving(SlowLine(remote[0], most)) as line:
        error = refusal("install", remote[1].format(line.server_address[1]))
    assert error["code"] == "timeout"
    assert "SKILLCTL_TIMEOUT" in error["hint"]


def _change(pattern, change):
    def damage(folder):
        paths = [path for path in folder.glob(pattern) if path.is_file()]
        assert paths
        for path in paths:
            content = change(path.read_bytes())
            path.chmod(0o644)
            path.unlink() if content is None else path.write_bytes(content)

    return damage


def _flip(content):
    at = len(content) // 2
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


def _keep_only_the_commit(folder):
    commit = lock()["skills"]["a"]["commit"]
    content = subprocess.check_output(["git", "-C", folder, "cat-file", "commit", commit])
    _change("objects/pack/*", lambda _: None)(folder)
    store = ["git", "-C", folder, "hash-object", "-w", "-t", "commit", "--stdin"]
    subprocess.run(store, input=content, check=True, capture_output=True)


JUNK = b"\xff\0junk [\n"
DAMAGE = {
    "truncated packs": _change("objects/pack/*.pack", lambda old: old[: len(old) // 2]),
    "flipped bits": _change("objects/pack/*.pack", _flip),
    "a flipped bit in a file": _change(
        "objects/pack/*.pack", lambda old: _flip(old) if len(old) > len(NOISE) else old
    ),
    "no packs": _change("objects/pack/*.pack", lambda _: None),
    "junk indexes": _change("objects/pack/*.idx", lambda _: JUNK),
    "no trees": _keep_only_the_commit,
    "junk HEAD": _change("HEAD", lambda _: JUNK),
    "junk config": _change("config", lambda _: JUNK),
    "junk refs": _change("refs/**/*", lambda _: JUNK),
    "empty refs": _change("refs/**/*", lambda _: b""),
    "junk shallow": _change("shallow", lambda _: JUNK),
    "no shallow": _change("shallow", lambda _: None),
    "junk packed-refs": lambda folder: write(folder, {"packed-refs": JUNK}),
    "no refs": lambda folder: shutil.rmtree(folder / "refs"),
}
STILL_READABLE = ("junk HEAD", "junk config", "no shallow")


@pytest.mark.parametrize("command", ["install", "sync", "update"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_mirror_is_rebuilt(repo, damage, command):
    cli("install", "acme/kit@a")
    DAMAGE[damage](mirror())
    if command == "update":
        write(STORE / "a", {"mine.md": "mine"})
        repo.commit({"skills/a/notes.md": "three\n"})
        cli("update")
        write(STORE / "a", {"mine.md": None})
    else:
        shutil.rmtree(STORE / "a" if command == "sync" else STORE)
        cli(*(["sync"] if command == "sync" else ["install", "acme/kit"]))
    assert snapshot(STORE / "a") == snapshot(repo.path / "skills/a")


@pytest.mark.parametrize("damage", DAMAGE)
def test_offline_a_damaged_mirror_works_or_asks_for_the_network(repo, damage):
    cli("install", "acme/kit@a")
    DAMAGE[damage](mirror())
    shutil.rmtree(STORE)
    if damage in STILL_READABLE:
        cli("install", "acme/kit@a", "--offline")
        assert snapshot(STORE / "a") == snapshot(repo.path / "skills/a")
    else:
        assert refusal("install", "acme/kit@a", "--offline")["code"] == "offline"


def test_a_sound_mirror_outlives_a_failure(repo):
    cli("install", "acme/kit")
    packs = set(mirror().glob("objects/pack/*"))
    blob = git(repo.path, "rev-parse", "HEAD:skills/a/notes.md")
    for ref in ("1" * 40, blob, blob[:8]):
        refusal("install", f"acme/kit#{ref}")
    assert packs <= set(mirror().glob("objects/pack/*"))


@pytest.mark.parametrize("protocol", ["2", "0"])
@pytest.mark.parametrize("ref", ["", "#main"])
def test_a_sha256_repository_is_named_as_the_cause(tmp_path, protocol, ref):
    git(".", "config", "--global", "protocol.version", protocol)
    folder = write(tmp_path / "kit", skills("a"))
    git(folder, "init", "-q", "-b", "main", "--object-format=sha256")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    error = refusal("install", folder.as_uri() + ref)
    assert "SHA-256" in error["message"]
    assert "folder" in error["hint"]
    assert names("install", folder, key="installed") == ["a"]


@posix_only
def test_the_hint_for_another_users_repository_works(repo, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    error = refusal("install", f"{repo.path}#v1")
    assert "another user" in error["message"]
    subprocess.run(error["hint"].split("`")[1], shell=True, check=True)
    assert names("install", f"{repo.path}#v1", key="installed") == ["a", "b"]


@needs_git
def test_a_git_that_may_prompt_shares_our_console(monkeypatch):
    """Any other git is kept from the terminal, so that it cannot wait there unseen."""
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, command, **options):
            started.append((command[0], options))
            super().__init__(command, **options)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    write(".", {"git": "#!/bin/sh\n", "git.exe": ""})
    monkeypatch.setenv("PATH", f".{os.pathsep}{os.environ['PATH']}")
    assert process.run(["--version"], prompts=True).stdout.startswith(b"git version")
    ((program, options),) = started
    assert os.path.isabs(program)
    assert not {"creationflags", "start_new_session"} & options.keys()


def test_damage_late_in_a_large_file_is_mended_by_the_same_command(github):
    large = random.Random(1).randbytes(3_000_000)
    github("acme/large", skills("a") | {"skills/a/large.bin": large})
    git(".", "config", "--global", "core.bigFileThreshold", "1m")
    cli("install", "acme/large")
    _change("objects/pack/*.pack", lambda old: _flip(old) if len(old) > len(large) else old)(
        mirror()
    )
    shutil.rmtree(STORE / "a")
    cli("sync")
    assert (STORE / "a/large.bin").read_bytes() == large
