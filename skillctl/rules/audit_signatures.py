"""The encoded parts of a Sigstore bundle, such as skill.oms.sig. Nothing is verified here."""

import base64
import json
import re
from collections.abc import Container
from functools import lru_cache

_LARGEST_CERTIFICATE = 3000
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
# A key, a digest, an address or a plain path. A sentence or a command does not fit.
_TOKEN = re.compile(r"[\w.:/@+-]{0,199}")


def signature_text(blob: str, files: Container[str]) -> str | None:
    """Decode base64 that is one certificate, or a statement of files' digests, and no more."""
    try:
        content = base64.b64decode(f"{blob}==")
        is_json = content.startswith(b"{")
        is_known = _is_statement(content, files) if is_json else _is_certificate(content)
    except (ValueError, RecursionError, OSError):
        return None
    return content.decode(errors="replace") if is_known else None


def _is_statement(content: bytes, files: Container[str]) -> bool:
    text = content.decode()
    if not str(json.loads(text).get("_type")).startswith("https://in-toto.io/Statement/"):
        return False
    # Taken from the text, since parsing drops the first of two equal keys.
    strings = map(json.loads, _JSON_STRING.findall(text))
    return all(each in files or _TOKEN.fullmatch(each) for each in strings)


# The skills of one publisher share their certificates.
@lru_cache(maxsize=16)
def _is_certificate(content: bytes) -> bool:
    import ssl

    # DER gives its own length, and what followed it would go unread.
    if len(content) > _LARGEST_CERTIFICATE or len(content) != 4 + int.from_bytes(content[2:4]):
        return False
    # This raises for anything but X.509.
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=content)
    return True
