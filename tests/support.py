"""What the tests share: the CLI as a function, real repositories, zips and servers."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import pytest

from skillctl.cli.main import run

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures" / "skills"
FORMS = json.loads((ROOT / "tests/data/skill-forms.json").read_text(encoding="utf-8"))["cases"]
PROGRAM = [sys.executable, "-m", "skillctl"]
STORE = Path(".skills")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes, links or signals")
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def _can_link():
    with tempfile.TemporaryDirectory() as folder:
        try:
            os.symlink("target", os.path.join(folder, "link"))
        except OSError:
            return False
    return True


needs_links = pytest.mark.skipif(not _can_link(), reason="needs the right to make symbolic links")


def require(mark):
    """Apply a `skipif` mark from inside a test, for a helper that only some of its cases call."""
    if mark.args[0]:
        pytest.skip(mark.kwargs["reason"])


@dataclass
class Result:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


def cli(*arguments, status=0, stdin=b""):
    """Run the CLI in this process, and insist on an exit status unless it is None."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="") for _ in range(2))
    piped = io.TextIOWrapper(io.BytesIO(stdin))
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", piped):
        code = run([str(each) for each in arguments])
    out.flush()
    err.flush()
    result = Result(code, out.buffer.getvalue(), err.buffer.getvalue().decode())
    assert "This is a bug" not in result.err, result.err
    if b"git-missing" in result.raw or "git is not installed" in result.err:
        # Only git merges, whatever the source.
        require(needs_git)
    assert status in (None, code), f"exit {code}\n{result.raw[:2000]}\n{result.err}"
    return result


def data(*arguments, **options):
    return cli(*arguments, "--json", **options).json


def refusal(*arguments, status=1, **options):
    """The error of a command that must fail, and must leave the store as it was."""
    before = snapshot(STORE)
    error = data(*arguments, status=status, **options)["error"]
    assert snapshot(STORE) == before
    assert error["hint"]
    return error


def spawn(*arguments, **options):
    command = [*PROGRAM, *map(str, arguments)]
    options = {"capture_output": True, "timeout": 120, "stdin": subprocess.DEVNULL} | options
    return subprocess.run(command, **options)


def names(*arguments, key="skills"):
    return [item["name"] for item in data(*(arguments or ["list"]))[key]]


def lock(store=STORE):
    return json.loads((Path(store) / "skillctl.lock").read_text(encoding="utf-8"))


def skill_md(name, description="Does a thing.", body="Steps.\n"):
    return f"---\nname: {name}\ndescription: {description}\n---\n\n{body}"


def write(folder, files):
    """None deletes a file, a Path makes a link, and text that starts with #! is executable."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, Path):
            require(needs_links)
            path.symlink_to(content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            if path.read_bytes().startswith(b"#!"):
                path.chmod(0o755)
    return Path(folder)


def skills(*wanted, under="skills"):
    return {f"{under}/{name}/SKILL.md": skill_md(name) for name in wanted}


def snapshot(folder, skip=(".skillctl",)):
    """Each file's bytes and executable bit, and each link's target."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in skip]
        for name in folders + files:
            path = Path(parent, name)
            key = path.relative_to(folder).as_posix()
            if path.is_symlink():
                found[key] = os.readlink(path)
            elif path.is_file():
                found[key] = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return found


def make_zip(path, files, comment=b""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = comment
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def wheel(folder, name, version="1.0", module=None, requires=()):
    info = f"{name.replace('-', '_')}-{version}"
    files = {
        f"{module or name}.py": f"VERSION = '{version}'\ndef main(): print('program', VERSION)\n",
        f"{info}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}.dist-info/entry_points.txt": f"[console_scripts]\n{name}={module or name}:main\n",
    }
    record = f"{info}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in (*files, record))
    return make_zip(folder / f"{info}-py3-none-any.whl", files)


def git(folder, *arguments):
    require(needs_git)
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Repo:
    def __init__(self, path, files):
        self.path = path
        path.mkdir(parents=True)
        git(path, "init", "-q", "-b", "main")
        git(path, "config", "uploadpack.allowFilter", "true")
        self.commit(files)

    def commit(self, files, tag=None):
        write(self.path, files)
        git(self.path, "add", "-A", "-f")
        git(self.path, "commit", "-q", "--allow-empty", "-m", "Change")
        if tag:
            git(self.path, "tag", "-a", "-m", tag, tag)
        self.head = git(self.path, "rev-parse", "HEAD")
        return self.head


class Site(ThreadingHTTPServer):
    """`routes` maps a path to bytes, a status, or a function that takes the request handler."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes = {}
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        answer = self.server.routes.get(self.path.partition("?")[0], 404)
        if callable(answer):
            answer = answer(self)
        if isinstance(answer, int):
            self.reply(b"", answer)
        elif answer is not None:
            self.reply(answer.encode() if isinstance(answer, str) else answer)

    do_POST = do_GET

    def reply(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def git_over_http(site, repo, login=None, at="/kit"):
    """Serve a repository with git's own CGI program."""

    def answer(request):
        if login and request.headers.get("Authorization") != login:
            return request.reply(b"", 401, {"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = request.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(repo.path.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": f"/{repo.path.name}{path.removeprefix(at)}",
            "QUERY_STRING": query,
            "REQUEST_METHOD": request.command,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        output = subprocess.check_output(
            ["git", "http-backend"], input=body, env=os.environ | variables
        )
        head, _, body = output.partition(b"\r\n\r\n")
        return request.reply(
            body, headers=dict(line.split(": ") for line in head.decode().splitlines())
        )

    site.routes |= dict.fromkeys((at, f"{at}/info/refs", f"{at}/git-upload-pack"), answer)


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def on_terminal(*arguments, typed=b"", env=None):
    """Run the real program on a pseudo-terminal, and return its status and all that it drew."""
    import pty

    ours, theirs = pty.openpty()
    command = [*PROGRAM, *map(str, arguments)]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"} | (env or {})
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    process = subprocess.Popen(
        [sys.executable, "-c", login, *command], stdin=theirs, env=environment
    )
    os.close(theirs)
    os.write(ours, typed)
    screen = b""
    try:
        while chunk := os.read(ours, 65536):
            screen += chunk
    except OSError:
        pass
    os.close(ours)
    return process.wait(60), screen.decode()


def write_form(case):
    files = {name: text.encode(case["encoding"]) for name, text in case["files"].items()}
    return write(Path("forms", case["encoding"], case["folder"]), files)


def states(*options):
    return {each["name"]: each["state"] for each in data("status", *options)["skills"]}


def codes(result):
    """The codes of the warnings in a command's JSON."""
    return [each["code"] for each in result.get("warnings", [])]


@contextmanager
def on_call(function, when, action):
    """Run `action` once, just before the first call of `os.<function>` whose paths fit `when`."""
    real, pending = getattr(os, function), [action]

    def spy(*arguments, **options):
        if pending and when(*map(str, arguments)):
            pending.pop()()
        return real(*arguments, **options)

    with mock.patch.object(os, function, spy):
        yield
    assert not pending
