"""What a download promises, whichever library makes it."""

import base64
import gzip
import io
import os
import socket
import ssl
import tarfile
import threading
import time
import traceback
from contextlib import suppress
from email.utils import formatdate

import httpx2
import pytest
import trustme
from support import Site, cli, make_zip, names, needs_git, refusal, serving, skill_md, skills, spawn

from skillctl.sources.web import http

ZIP = make_zip(io.BytesIO(), skills("a")).getvalue()


def redirect(location):
    return lambda request: request.reply(b"", 302, {"Location": location})


def recording_logins(logins, answer=ZIP):
    def route(request):
        token = (request.headers["Authorization"] or "").removeprefix("Basic ")
        logins.append(base64.b64decode(token).decode())
        return answer(request) if callable(answer) else answer

    return route


def dripping(opening):
    """Never silent for long, and finished only when a test has plainly failed."""

    def route(request):
        request.wfile.write(opening)
        for _ in range(100):
            request.wfile.write(b"x")
            time.sleep(0.2)
        request.server.was_waited_for = True

    return route


def write_netrc(home, text):
    (home / ".netrc").write_text(text)
    (home / ".netrc").chmod(0o600)


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """An https site. Certificates are loaded once in a process, so its tests use `spawn`."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    server = Site()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    server.routes["/a.zip"] = ZIP
    with serving(server):
        yield server


@pytest.mark.parametrize(
    ("netrc", "typed", "sent"),
    [
        ("machine 127.0.0.1 login me password s3cret", "", "me:s3cret"),
        ("machine 127.0.0.1 login me password s3cret", "you:p%40ss@", "you:p@ss"),
        ("machine other.invalid login me password s3cret", "", ""),
        ("default login me password s3cret", "", ""),
        ("not a netrc file", "", ""),
        ("", "token@", "token:"),
    ],
)
def test_the_login_comes_from_the_url_or_else_from_netrc(site, home, netrc, typed, sent):
    write_netrc(home, netrc)
    site.routes["/a.zip"] = recording_logins(logins := [])
    cli("install", site.url.replace("//", f"//{typed}") + "/a.zip")
    assert logins == [sent]


@pytest.mark.parametrize("typed", ["", "me:s3cret@"])
def test_a_login_follows_a_redirect_only_within_its_server(site, home, typed):
    write_netrc(home, "machine 127.0.0.1 login me password s3cret")
    logins = []
    with serving(Site()) as other:
        site.routes["/a.zip"] = recording_logins(logins, redirect("/b.zip"))
        site.routes["/b.zip"] = recording_logins(logins, redirect(f"{other.url}/c.zip"))
        other.routes["/c.zip"] = recording_logins(logins, redirect("/d.zip"))
        other.routes["/d.zip"] = recording_logins(logins)
        cli("install", site.url.replace("//", f"//{typed}") + "/a.zip")
    assert logins == ["me:s3cret", "me:s3cret", "", ""]


def test_https_needs_a_certificate_that_is_trusted(secure):
    without = {name: value for name, value in os.environ.items() if name != "SSL_CERT_FILE"}
    assert b"certificate" in spawn("install", f"{secure.url}/a.zip", env=without).stderr
    assert names() == []
    assert spawn("install", f"{secure.url}/a.zip").returncode == 0
    assert names() == ["a"]


def test_a_redirect_may_go_up_to_https_but_never_down(secure, site):
    site.routes |= {"/a.zip": ZIP, "/up.zip": redirect(f"{secure.url}/a.zip")}
    secure.routes["/down.zip"] = redirect(f"{site.url}/a.zip")
    assert b"insecure address" in spawn("install", f"{secure.url}/down.zip").stderr
    assert (site.requests, names()) == ([], [])
    assert spawn("install", f"{site.url}/up.zip").returncode == 0


def test_a_redirect_cannot_name_a_local_file(site, tmp_path):
    site.routes["/a.zip"] = redirect(make_zip(tmp_path / "a.zip", skills("a")).as_uri())
    assert refusal("install", f"{site.url}/a.zip")["code"] == "network"


def test_the_body_of_a_redirect_is_not_waited_for(site):
    site.routes["/a.zip"] = dripping(b"HTTP/1.0 302 Found\r\nLocation: /b.zip\r\n\r\n")
    site.routes["/b.zip"] = ZIP
    cli("install", f"{site.url}/a.zip")
    assert not hasattr(site, "was_waited_for")


@pytest.mark.parametrize(
    "opening",
    [
        pytest.param(b"HTTP/1.0 200 OK\r\n\r\n", id="body"),
        pytest.param(b"HTTP/1.0 200 OK\r\nContent-Length: 999\r\n\r\n", id="body of known size"),
        pytest.param(b"HTTP/1.0 200 OK\r\nServer: ", id="headers"),
        pytest.param(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;", id="chunk header"),
    ],
)
def test_a_server_that_drips_times_out(site, monkeypatch, opening):
    monkeypatch.setenv("SKILLCTL_TIMEOUT", "1")
    site.routes["/a.zip"] = dripping(opening)
    assert refusal("install", f"{site.url}/a.zip")["code"] == "timeout"
    assert not hasattr(site, "was_waited_for")


@pytest.mark.parametrize("path", ["/a.zip", "/maybe-git"])
def test_headers_that_drip_over_https_time_out(secure, monkeypatch, path):
    monkeypatch.setenv("SKILLCTL_TIMEOUT", "1")
    for route in (path, f"{path}/info/refs"):
        secure.routes[route] = dripping(b"HTTP/1.0 200 OK\r\nServer: ")
    assert b"timed out" in spawn("install", secure.url + path).stderr
    assert not hasattr(secure, "was_waited_for")


def test_a_steady_download_may_outlast_the_timeout(site, monkeypatch):
    def steadily(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + skill_md("a").encode())
        for _ in range(8):
            request.wfile.write(b"More.\n" * 1000)
            time.sleep(0.2)

    monkeypatch.setenv("SKILLCTL_TIMEOUT", "1")
    site.routes["/a/SKILL.md"] = steadily
    assert names("install", f"{site.url}/a/SKILL.md", key="installed") == ["a"]


def test_a_download_of_unknown_size_stops_at_the_limit(site, monkeypatch):
    def without_a_length(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + bytes(2_000_000))

    monkeypatch.setenv("SKILLCTL_MAX_DOWNLOAD_MB", "1")
    site.routes["/a.zip"] = without_a_length
    assert "SKILLCTL_MAX_DOWNLOAD_MB" in refusal("install", f"{site.url}/a.zip")["hint"]


def test_a_content_encoding_is_not_asked_for_and_a_tar_keeps_it(site, monkeypatch):
    """Some servers label a .tar.gz so. Inflated, this one would be over the limit."""
    content, packed, accepted = skill_md("a", body="x\n" * 10**6).encode(), io.BytesIO(), []
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo("a/SKILL.md")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))

    def labelled(request):
        accepted.append(request.headers["Accept-Encoding"])
        request.reply(gzip.compress(packed.getvalue()), headers={"Content-Encoding": "gzip"})

    monkeypatch.setenv("SKILLCTL_MAX_DOWNLOAD_MB", "1")
    site.routes["/a.tar.gz"] = labelled
    assert names("install", f"{site.url}/a.tar.gz", key="installed") == ["a"]
    assert accepted == ["identity"]


def test_a_connection_that_is_dropped_is_tried_again(site):
    answers = iter([None, ZIP])
    site.routes["/a.zip"] = lambda _: next(answers)
    assert names("install", f"{site.url}/a.zip", key="installed") == ["a"]


def test_the_debug_log_says_why_a_download_is_tried_again(site, monkeypatch):
    answers = iter([502, ZIP])
    site.routes["/a.zip"] = lambda _: next(answers)
    monkeypatch.setenv("LOG_LEVEL", "debug")
    said = spawn("install", site.url.replace("//", "//me:s3cret@") + "/a.zip?token=s3cret").stderr
    assert b"HTTP 502" in said
    assert b"s3cret" not in said


@pytest.mark.parametrize(
    "variables",
    [
        {"http_proxy": "{proxy}", "no_proxy": "other.invalid, 127.0.0.1"},
        {"https_proxy": "{proxy}"},
        {"all_proxy": "socks5://{proxy}"},
    ],
)
def test_a_proxy_that_is_not_meant_for_the_address_is_left_out(site, monkeypatch, variables):
    site.routes["/a.zip"] = ZIP
    with serving(Site()) as proxy:
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(proxy=proxy.url.removeprefix("http://")))
        cli("install", f"{site.url}/a.zip")
    assert (site.requests, proxy.requests) == (["/a.zip"], [])


def test_https_goes_through_the_proxy_with_its_login(secure, site, monkeypatch):
    def copy(source, target):
        with suppress(OSError):
            while chunk := source.recv(65536):
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    def tunnel(request):
        asked.append((request.path, request.headers["Proxy-Authorization"]))
        with socket.create_connection(secure.server_address) as upstream:
            request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(request.connection, upstream), daemon=True).start()
            copy(upstream, request.connection)

    def note_error(*_):
        server_errors.append(traceback.format_exc())

    asked, server_errors = [], []
    monkeypatch.setattr(site.RequestHandlerClass, "do_CONNECT", tunnel, raising=False)
    monkeypatch.setattr(Site, "handle_error", note_error)
    monkeypatch.setenv("https_proxy", site.url.replace("http://", "me:pw@"))
    monkeypatch.setenv("LOG_LEVEL", "debug")
    outcome = spawn("install", f"{secure.url}/a.zip")
    # pytest shows this only on failure.
    print(outcome.stderr.decode(), f"{asked=}", f"{secure.requests=}", *server_errors, sep="\n")
    assert outcome.returncode == 0
    assert asked == [(secure.url.removeprefix("https://"), "Basic bWU6cHc=")]


def encoded(body, encoding="gzip"):
    return lambda request: request.reply(body, headers={"Content-Encoding": encoding})


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/a.zip", gzip.compress(ZIP)),
        ("/a/SKILL.md", gzip.compress(skill_md("a").encode())),
        ("/a.zip", ZIP),
    ],
    ids=["zip", "text", "only labelled"],
)
def test_gzip_that_comes_unasked_is_read(site, path, body):
    site.routes[path] = encoded(body)
    assert names("install", site.url + path, key="installed") == ["a"]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (encoded(gzip.compress(bytes(2_000_000))), "over the limit"),
        (encoded(gzip.compress(ZIP)[:-20]), "damaged gzip"),
        (encoded(b"x", "br"), "compressed with br"),
    ],
)
def test_compression_that_cannot_be_undone_is_named(site, monkeypatch, answer, said):
    monkeypatch.setenv("SKILLCTL_MAX_DOWNLOAD_MB", "1")
    site.routes["/a.zip"] = answer
    assert said in refusal("install", f"{site.url}/a.zip")["message"]


@pytest.mark.parametrize(("asked", "least"), [("2", 2), ("date", 5), ("soon", 0.25)])
def test_retry_after_is_waited_for(site, monkeypatch, asked, least):
    asked = formatdate(time.time() + 25, usegmt=True) if asked == "date" else asked
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    site.routes["/a.zip"] = lambda r: ZIP if pauses else r.reply(b"", 429, {"Retry-After": asked})
    cli("install", f"{site.url}/a.zip")
    assert least <= pauses[0] <= 30


def test_a_long_retry_after_is_told_and_not_waited_for(site):
    site.routes["/a.zip"] = lambda request: request.reply(b"", 503, {"Retry-After": 600})
    assert "600 seconds" in refusal("install", f"{site.url}/a.zip")["hint"]
    assert site.requests == ["/a.zip"]


@pytest.mark.parametrize("name", [".netrc", "logins"])
def test_netrc_may_be_readable_by_others_or_named_by_its_variable(site, home, monkeypatch, name):
    (home / name).write_text("machine 127.0.0.1 login me password s3cret")
    (home / name).chmod(0o644)
    if name == "logins":
        monkeypatch.setenv("NETRC", str(home / name))
    site.routes["/a.zip"] = recording_logins(logins := [])
    cli("install", f"{site.url}/a.zip")
    assert logins == ["me:s3cret"]


@pytest.mark.parametrize(
    ("netrc", "said"),
    [
        ("", "Put a login"),
        ("machine 127.0.0.1 login me password s3cret", "refused the login"),
        ("machine 127.0.0.1 login me s3cret", "malformed"),
    ],
)
def test_a_refused_login_has_its_true_cause(site, home, netrc, said):
    write_netrc(home, netrc)
    site.routes["/a.zip"] = 401
    error = refusal("install", f"{site.url}/a.zip")
    assert said in error["hint"]
    assert "s3cret" not in str(error)


def test_the_authorities_are_those_that_httpx2_trusts(secure, tmp_path, monkeypatch):
    context = ssl.create_default_context(cafile=tmp_path / "authority.pem")
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setattr(httpx2, "create_ssl_context", lambda: context)
    monkeypatch.setattr(http, "_tls_context", http._tls_context.__wrapped__)
    assert names("install", f"{secure.url}/a.zip", key="installed") == ["a"]


def test_a_missing_certificate_file_is_named(secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    assert b"SSL_CERT_FILE" in spawn("install", f"{secure.url}/a.zip").stderr


@pytest.mark.parametrize("typed", ["", "me:s3cret@"])
@pytest.mark.parametrize("path", ["/a.zip", pytest.param("/kit.git", marks=needs_git)])
def test_no_login_goes_over_plain_http_to_another_machine(site, home, monkeypatch, typed, path):
    """The proxy stands in for that machine."""

    def ask(request):
        request.reply(b"", 401, {"WWW-Authenticate": 'Basic realm="skills"'})

    monkeypatch.setenv("http_proxy", site.url)
    write_netrc(home, "machine skills.invalid login me password s3cret")
    (stored := home / ".git-credentials").write_text("http://me:s3cret@skills.invalid\n")
    with open(home / ".gitconfig", "a") as config:
        config.write("[credential]\nhelper = store\n")
    route = recording_logins(logins := [], ask)
    site.routes |= {f"http://skills.invalid{path}{end}": route for end in ("", "/info/refs")}
    assert "https" in refusal("install", f"http://{typed}skills.invalid{path}")["hint"]
    assert set(logins) == {""}
    assert "s3cret" in stored.read_text()
