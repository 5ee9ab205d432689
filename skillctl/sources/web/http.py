"""Bounded downloads."""

import base64
import http.client
import netrc
import ssl
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import CHUNK
from skillctl.formats.sourcespec import without_credentials

_PAUSES = (0.25, 0.75)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
# A server that sends less than this each second would keep us for ever.
_SLOWEST_BYTES = 1000
_RETRY = "Check the connection and any proxy, and retry."


class Download(NamedTuple):
    file: IO[bytes]
    # After redirects, since relative links start from there.
    url: str


class _SafeRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, request: Any, *details: Any) -> Any:
        old, new = urlsplit(request.full_url), urlsplit(details[-1])
        if new.scheme != "https" and (old.scheme, new.scheme) != ("http", "http"):
            raise SkillError(
                "network",
                f"{without_credentials(request.full_url)} redirects to an insecure address",
                "Ask the site's owner for an https address.",
            )
        # The body is of no use, and the base class would read it without a bound.
        details[0].close()
        following = super().redirect_request(request, *details)
        credentials = request.unredirected_hdrs.get("Authorization")
        if following and credentials and old[:2] == new[:2]:
            following.add_unredirected_header("Authorization", credentials)
        return following


@cache
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


def _open(address: str) -> Any:
    url = urlsplit(address)
    if url.scheme not in ("http", "https"):
        raise ValueError("it is not an http or https URL")
    plain = url._replace(netloc=url.netloc.rpartition("@")[2], fragment="")
    plain = plain._replace(
        path=quote(url.path, "%/:@!$&'()*+,;=~"), query=quote(url.query, "%/:@&=+,;")
    )
    request = urllib.request.Request(plain.geturl(), headers={"User-Agent": "skillctl"})
    login = f"{unquote(url.username)}:{unquote(url.password or '')}" if url.username else None
    with suppress(OSError, netrc.NetrcParseError):
        if not login and (stored := netrc.netrc().hosts.get(url.hostname or "")):
            login = f"{stored[0]}:{stored[2]}"
    if login:
        token = base64.b64encode(login.encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    secure = urllib.request.HTTPSHandler(context=_tls_context())
    opener = urllib.request.build_opener(_SafeRedirects, secure)
    return opener.open(request, timeout=limits.SILENCE.value)


def content_type(address: str) -> str | None:
    """What a URL serves, without reading it; None when it wants a login first."""
    try:
        with _open(address) as response:
            return str(response.headers.get_content_type())
    except HTTPError as error:
        return None if error.code == 401 else ""
    except (OSError, http.client.HTTPException, ValueError, SkillError) as error:
        if _is_timeout(error):
            raise _explain(error, without_credentials(address.partition("/info/refs")[0])) from None
        return ""


@contextmanager
def download(address: str, limit: limits.Limit = limits.DOWNLOAD) -> Iterator[Download]:
    label = without_credentials(address)
    with tempfile.TemporaryFile() as file:
        for pause in (*_PAUSES, None):
            report.debug(f"GET {label}")
            try:
                with _open(address) as response:
                    _save(response, file, label, limit)
                break
            except (OSError, http.client.HTTPException, ValueError) as error:
                if pause is None or not _may_pass(error):
                    raise _explain(error, label) from error
                time.sleep(pause)
        file.seek(0)
        yield Download(file, response.url)


def _save(response: Any, file: IO[bytes], label: str, limit: limits.Limit) -> None:
    file.seek(0)
    file.truncate()
    expected = response.length
    limit.check(expected or 0, label)
    began = time.monotonic()
    while chunk := response.read1(CHUNK):
        file.write(chunk)
        limit.check(file.tell(), label)
        report.progress(f"Downloading {label}", file.tell(), expected)
        if time.monotonic() - began > limits.SILENCE.value + file.tell() / _SLOWEST_BYTES:
            raise TimeoutError
    if file.tell() < (expected or 0):
        raise http.client.IncompleteRead(b"")


def _cause(error: BaseException) -> object:
    return error.reason if isinstance(error, URLError) else error


def _is_timeout(error: BaseException) -> bool:
    return isinstance(_cause(error), TimeoutError)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, HTTPError):
        return error.code in _PASSING_STATUSES
    return isinstance(_cause(error), ConnectionResetError | http.client.IncompleteRead)


def _explain(error: BaseException, label: str) -> SkillError:
    if isinstance(error, HTTPError):
        if error.code in (404, 410):
            message = f"{label} was not found (HTTP {error.code})"
            return SkillError("source-not-found", message, "Check the address.")
        if error.code in (401, 403, 407):
            return SkillError(
                "authentication",
                f"{label} asks for authentication (HTTP {error.code})",
                "Put a login for this host in ~/.netrc, or in the URL.",
            )
        answer = "redirects in a loop" if error.code < 400 else f"answered HTTP {error.code}"
        return SkillError("network", f"{label} {answer}", "Check the address, or retry later.")
    if _is_timeout(error):
        hint = f"Check the connection, or raise {limits.SILENCE.variable}."
        return SkillError("timeout", f"{label} timed out", hint)
    if isinstance(error, http.client.IncompleteRead):
        return SkillError("network", f"the download of {label} was truncated", _RETRY)
    cause = _cause(error)
    said = getattr(cause, "strerror", None) or cause
    return SkillError("network", f"could not fetch {label}: {said}", _RETRY)
