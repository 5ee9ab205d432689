"""Bounded downloads. Import this only to reach the web, since httpx2 is slow to load."""

import gzip
import netrc
import os
import socket
import ssl
import tempfile
import threading
import time
import urllib.request
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import IO, Any, NamedTuple, Self

import httpx2

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.formats.source.spec import NO_LOGIN_IN_CLEAR, is_unencrypted, without_credentials

_PAUSES = (0.25, 0.75)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_MOST_REDIRECTS = 10
_MOST_VISITS = 4
_HEADERS = {"User-Agent": "skillctl", "Accept-Encoding": "identity"}
# ImportError is how httpx2 refuses a SOCKS proxy.
_FAILURES = (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, ImportError)
_RETRY = "Check the connection and any proxy, and retry."
# A server that sends less than this each second would keep us for ever.
_SLOWEST_BYTES = 1000


class Pace:
    """Cuts a connection that falls behind, and raises TimeoutError on leaving.

    It watches from a thread, because httpx2's timeouts start anew with every byte, and a read
    does not return to us while headers are dripping in.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due = 0.0
        self._was_cut = False
        self._finished = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._was_cut:
            raise TimeoutError

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """Follow httpx2's `trace` extension. The headers and the body each get the full time."""
        if event.endswith((".connect_tcp.complete", ".receive_response_headers.complete")):
            self._due = time.monotonic() + self._seconds
        if event.endswith(".connect_tcp.complete"):
            # A duplicate, because TLS takes the original over.
            connection = details["return_value"].get_extra_info("socket").dup()
            threading.Thread(target=self._watch, args=(connection,), daemon=True).start()

    def received(self, size: int) -> None:
        self._due += size / _SLOWEST_BYTES

    def _watch(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            while (left := self._due - time.monotonic()) > 0:
                if self._finished.wait(min(left, threading.TIMEOUT_MAX)):
                    return
            self._was_cut = True
            connection.shutdown(socket.SHUT_RDWR)


class Download(NamedTuple):
    file: IO[bytes]
    # After redirects, since relative links start from there.
    url: str


def content_type(address: str) -> str:
    """Ask what a URL serves, without reading it. After any failure but a timeout, it is empty."""
    try:
        with _get(address) as (response, _):
            return response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    except (httpx2.TimeoutException, TimeoutError) as error:
        raise _explain(error, without_credentials(address.partition("/info/refs")[0])) from None
    except (*_FAILURES, SkillError):
        return ""


@contextmanager
def download(address: str, limit: limits.Limit = limits.DOWNLOAD) -> Iterator[Download]:
    label = without_credentials(address)
    with tempfile.TemporaryFile() as file, tempfile.TemporaryFile() as spare:
        # stamina is no shorter, and prints each retry unless its process-wide hooks are changed.
        for pause in (*_PAUSES, None):
            report.debug(f"GET {label}")
            try:
                with _get(address) as (response, pace):
                    _save(response, pace, file, label, limit)
                break
            except _FAILURES as error:
                asked = _retry_after(error)
                if pause is None or not _may_pass(error) or asked > limits.SILENCE.value:
                    raise _explain(error, label) from error
                report.debug(f"retrying, because {_explain(error, label).message}")
                if asked:
                    report.waiting(f"{label} is busy; waiting {report.count(asked, 'second')}")
                time.sleep(max(pause, asked))
        encoding = response.headers.get("Content-Encoding", "").lower()
        body = spare if _decode(encoding, file, spare, label, limit) else file
        body.seek(0)
        yield Download(body, str(response.url))


def _retry_after(error: Exception) -> int:
    """The seconds that a server asks us to wait, which it gives as a number or as a date."""
    if not isinstance(error, httpx2.HTTPStatusError):
        return 0
    said = error.response.headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        if said.isdecimal():
            return int(said)
        return max(int(parsedate_to_datetime(said).timestamp() - time.time()) + 1, 0)
    return 0


def _decode(
    encoding: str, sent: IO[bytes], decoded: IO[bytes], label: str, limit: limits.Limit
) -> bool:
    """Undo a Content-Encoding that came unasked, and say whether there was one to undo."""
    hint = "Ask the site's owner to honour `Accept-Encoding: identity`."
    if encoding in ("br", "compress", "deflate", "zstd"):
        raise SkillError("network", f"{label} came compressed with {encoding}, unasked", hint)
    sent.seek(0)
    if "gzip" not in encoding or sent.read(2) != b"\x1f\x8b":
        return False
    sent.seek(0)
    try:
        with gzip.open(sent, "rb") as inflated:
            # Some servers label a .tar.gz so, and its digest is that of the compressed file.
            chunk = inflated.read(512)
            if chunk.startswith(b"ustar", 257):
                return False
            while chunk:
                decoded.write(chunk)
                limit.check(decoded.tell(), label)
                chunk = inflated.read(1 << 16)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SkillError("network", f"{label} came with damaged gzip compression", hint) from error
    return True


@contextmanager
def _get(address: str) -> Iterator[tuple[httpx2.Response, Pace]]:
    """Request an address. Redirects are followed here, as httpx2 reads their bodies unbounded."""
    url = httpx2.URL(address)
    if url.scheme not in ("http", "https"):
        raise ValueError("it is not an http or https URL")
    login = None if is_unencrypted(str(url)) else _login(url)
    visited = []
    while True:
        url = url.copy_with(userinfo=b"", fragment=None)
        visited.append(url)
        with (
            Pace(limits.SILENCE.value) as pace,
            _client(url) as client,
            client.stream("GET", url, auth=login, extensions={"trace": pace.trace}) as response,
        ):
            is_endless = len(visited) > _MOST_REDIRECTS or visited.count(url) > _MOST_VISITS
            if response.next_request is None or is_endless:
                yield response.raise_for_status(), pace
                return
        target = response.next_request.url
        if target.scheme != "https" and (url.scheme, target.scheme) != ("http", "http"):
            message = f"{without_credentials(str(url))} redirects to an insecure address"
            raise SkillError("network", message, "Ask the site's owner for an https address.")
        if (target.scheme, target.netloc) != (url.scheme, url.netloc):
            login = None
        url = target


def _login(url: httpx2.URL) -> tuple[str, str] | None:
    """The login in the URL, or else the host's own in netrc. httpx2's would send `default` too."""
    if url.username:
        return url.username, url.password
    with suppress(OSError, UnicodeError, netrc.NetrcParseError):
        # Given a path, netrc accepts a file that others can read, as git and curl do.
        if stored := netrc.netrc(_netrc_path()).hosts.get(url.host):
            return stored[0], stored[2]
    return None


def _netrc_path() -> str:
    return os.path.expanduser(os.environ.get("NETRC") or "~/.netrc")


def _client(url: httpx2.URL) -> httpx2.Client:
    # Left to read the environment, httpx2 fails on a SOCKS `all_proxy` even if it goes unused.
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
        proxy = None
    elif "://" not in proxy:
        proxy = f"http://{proxy}"
    return httpx2.Client(
        headers=_HEADERS,
        proxy=proxy,
        timeout=limits.SILENCE.value,
        trust_env=False,
        verify=_tls_context(),
    )


@cache
def _tls_context() -> ssl.SSLContext:
    """httpx2's own choice of authorities, which includes the macOS Keychain and SSL_CERT_FILE."""
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        message = f"the trusted certificates cannot be read: {error.strerror}"
        raise SkillError("invalid-setting", message, "Correct or unset SSL_CERT_FILE.") from error


def _save(
    response: httpx2.Response, pace: Pace, file: IO[bytes], label: str, limit: limits.Limit
) -> None:
    file.seek(0)
    file.truncate()
    expected = int(response.headers.get("Content-Length", 0))
    limit.check(expected, label)
    for chunk in response.iter_raw():
        pace.received(file.write(chunk))
        limit.check(file.tell(), label)
        report.progress(f"Downloading {label}", file.tell(), expected or None)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.status_code in _PASSING_STATUSES
    was_dropped = isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError)
    return was_dropped or isinstance(_system_error(error), ConnectionResetError)


def _system_error(error: BaseException | None) -> OSError | None:
    """The operating system's error that httpx2 has wrapped, if there is one."""
    while error is not None and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    return error


def _explain(error: Exception, label: str) -> SkillError:
    if isinstance(error, httpx2.HTTPStatusError):
        return _explain_status(error, label)
    if isinstance(error, httpx2.TimeoutException | TimeoutError):
        hint = f"Check the connection, or raise {limits.SILENCE.variable}."
        return SkillError("timeout", f"{label} timed out", hint)
    if isinstance(error, httpx2.RemoteProtocolError):
        return SkillError("network", f"the answer from {label} was truncated or garbled", _RETRY)
    said = getattr(_system_error(error), "strerror", None) or error
    return SkillError("network", f"could not fetch {label}: {said}", _RETRY)


def _explain_status(error: httpx2.HTTPStatusError, label: str) -> SkillError:
    status = error.response.status_code
    if status in (404, 410):
        message = f"{label} was not found (HTTP {status})"
        return SkillError("source-not-found", message, "Check the address.")
    if status in (401, 403, 407):
        message = f"{label} asks for authentication (HTTP {status})"
        return SkillError("authentication", message, _login_hint(error))
    if wait := _retry_after(error):
        hint = f"It asks you to wait {report.count(wait, 'second')}. Retry then."
        return SkillError("network", f"{label} is busy (HTTP {status})", hint)
    answer = "redirects in a loop" if status < 400 else f"answered HTTP {status}"
    return SkillError("network", f"{label} {answer}", "Check the address, or retry later.")


def _login_hint(error: httpx2.HTTPStatusError) -> str:
    file = report.short_path(_netrc_path())
    if error.response.status_code == 407:
        return "The proxy wants a login. Put it in the proxy's URL."
    if is_unencrypted(str(error.request.url)):
        return NO_LOGIN_IN_CLEAR
    if "Authorization" in error.request.headers:
        return f"It refused the login that was sent. Correct that in {file}, or in the URL."
    return f"Put a login for this host in the URL or in {file}, which is ignored if malformed."
