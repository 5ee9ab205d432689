"""Backends, whose addresses and keys come from the user's environment and never from a skill."""

import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from skillctl.base.errors import SkillError
from skillctl.formats.backends import BACKENDS, KnownBackend, own_prefix

_OLLAMA_PORT = 11434
_UNKNOWN = KnownBackend("")
_LOOPBACK = re.compile(r"(.+\.)?localhost\.?|(::ffff:)?127(\.\d+){1,3}|0\.0\.0\.0|::1?")


@dataclass(frozen=True)
class Backend:
    """An OpenAI-compatible endpoint. What is left empty comes from the environment."""

    name: str
    model: str = ""
    base_url: str = ""
    api_key: str = field(default="", repr=False)


def current_backend(backend: Backend | str | None, model: str | None) -> Backend:
    if isinstance(backend, Backend):
        return replace(backend, model=model or backend.model)
    name = backend or os.environ.get("SKILLCTL_BACKEND") or "ollama"
    return Backend(name, model or os.environ.get("SKILLCTL_MODEL", ""))


def configured(backend: Backend) -> Backend:
    """Fill in a backend's address and key, or raise an error that says what it lacks."""
    name = backend.name.lower()
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise _unconfigured(
            f"'{backend.name}' is not the name of a backend", "Give a name, never a URL."
        )
    known, given_url = BACKENDS.get(name, _UNKNOWN), _given_address(backend)
    # An unknown name reads only our own variables, or a skill could borrow any service's key.
    key = backend.api_key or _setting(f"{own_prefix(name)}_API_KEY", *known.key_variables)
    if not (given_url or known.base_url):
        others = ", ".join(each for each in BACKENDS if BACKENDS[each].base_url)
        hint = f"Set {own_prefix(name)}_BASE_URL, or use one of {others}."
        raise _unconfigured(f"the backend {name} has no address", hint)
    if known.key_variables and not (key or given_url):
        hint = f"Set {' or '.join(known.key_variables)}."
        raise _unconfigured(f"the backend {name} has no key", hint)
    if not backend.model:
        raise _unconfigured(
            f"no model is chosen for {name}", "Give --model, or set SKILLCTL_MODEL."
        )
    return Backend(name, backend.model, given_url or known.base_url, key)


def _given_address(backend: Backend) -> str:
    name = backend.name.lower()
    if url := backend.base_url or _setting(f"{own_prefix(name)}_BASE_URL"):
        return url
    known = BACKENDS.get(name, _UNKNOWN)
    if url := _setting(*known.url_variables):
        return url.rstrip("/").removesuffix(known.path) + known.path
    return _ollama_host() if name == "ollama" else ""


def is_on_loopback(backend: Backend) -> bool:
    """Whether what is sent to a backend stays on this machine."""
    try:
        url = _given_address(backend) or BACKENDS.get(backend.name.lower(), _UNKNOWN).base_url
        host = urlsplit(url).hostname or ""
    except (SkillError, ValueError):
        # A mistyped address must not send the text elsewhere.
        return True
    return bool(_LOOPBACK.fullmatch(host))


def _setting(*variables: str) -> str:
    return next(filter(None, map(os.environ.get, variables)), "")


def _ollama_host() -> str:
    """Read OLLAMA_HOST as Ollama's client does: the scheme, host and port are each optional."""
    typed = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    if not typed:
        return ""
    try:
        url = urlsplit(typed if "://" in typed else f"http://{typed}")
        port = url.port or (None if "://" in typed else _OLLAMA_PORT)
    except ValueError as error:
        raise _unconfigured(
            f"OLLAMA_HOST is not an address ({error})", "Write it like 127.0.0.1:11434."
        ) from error
    login, at, _ = url.netloc.rpartition("@")
    host = url.hostname or "127.0.0.1"
    place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return f"{url.scheme}://{login}{at}{place}{url.path.rstrip('/').removesuffix('/v1')}/v1"


def _unconfigured(message: str, hint: str) -> SkillError:
    return SkillError("backend-unconfigured", message, hint)
