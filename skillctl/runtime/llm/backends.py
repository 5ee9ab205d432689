"""Backends, whose addresses and keys come from the user's environment and never from a skill."""

import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from skillctl.base.errors import SkillError
from skillctl.formats.backends import BACKENDS, KnownBackend, own_prefix

_OLLAMA_PORT = 11434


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
    known = BACKENDS.get(name, KnownBackend(""))
    # An unknown name reads only our own variables, or a skill could borrow any service's key.
    prefixes = [own_prefix(name), *known.prefixes]
    given_url = backend.base_url or _setting(prefixes, "BASE_URL")
    if name == "ollama" and not given_url:
        given_url = _ollama_host()
    key = backend.api_key or _setting(prefixes, "API_KEY")
    if not (given_url or known.base_url):
        others = ", ".join(each for each in BACKENDS if BACKENDS[each].base_url)
        hint = f"Set {prefixes[0]}_BASE_URL, or use one of {others}."
        raise _unconfigured(f"the backend {name} has no address", hint)
    if known.prefixes and not (key or given_url):
        raise _unconfigured(f"the backend {name} has no key", f"Set {known.prefixes[0]}_API_KEY.")
    if not backend.model:
        raise _unconfigured(
            f"no model is chosen for {name}", "Give --model, or set SKILLCTL_MODEL."
        )
    # Anthropic's own SDK takes its variable without the version.
    if name == "claude" and re.fullmatch(r"https?://[^/]+/?", given_url):
        given_url = f"{given_url.rstrip('/')}/v1"
    return Backend(name, backend.model, given_url or known.base_url, key)


def _setting(prefixes: list[str], suffix: str) -> str:
    return next(filter(None, (os.environ.get(f"{each}_{suffix}") for each in prefixes)), "")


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
