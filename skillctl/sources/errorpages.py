"""Telling a server's error from the file that was asked for, when its status said nothing."""

import json
import re

_SHORT = 1000
_STATUS = re.compile(
    r"(?i)\W*(?:(?:http\S*|error)\W+)*(?:[45]\d\d\b\W*)?"
    r"(?:(?:page |file )?not found|forbidden|unauthori[sz]ed|access denied|bad request|bad gateway"
    r"|too many requests|internal server error|service unavailable|gateway time-?out"
    r"|invalid request|rate limit exceeded)\W*"
)
_SAYS_WHY = frozenset({"error", "errors", "message", "detail", "msg"})
# Files of these kinds may well be markup or JSON.
_MAY_BE_HTML = (".html", ".htm", ".xhtml", ".j2", ".jinja", ".hbs", ".tmpl", ".tpl", ".template")
_MAY_BE_JSON = (".json", ".jsonl", ".jsonc", ".yaml", ".yml")
_BESIDE_WHY = frozenset({"status", "statuscode", "code", "documentation_url", "success", "ok"})


def is_html(content: bytes) -> bool:
    opening = re.sub(rb"(?s)<!--.*?-->", b"", content[:2000]).lstrip(b"\xef\xbb\xbf \t\r\n")
    return opening.lower().startswith((b"<!doctype html", b"<html", b"<head", b"<body"))


def error_instead(path: str, opening: bytes) -> str | None:
    """Say what came in place of the file at this path, judged by its first bytes."""
    if is_html(opening):
        return None if path.lower().endswith(_MAY_BE_HTML) else "an HTML page"
    if len(opening) > _SHORT:
        return None
    text = " ".join(opening.decode(errors="replace").split())
    is_error = _STATUS.fullmatch(text) or re.match(r"(<\?xml[^>]*> ?)?<Error> ?<Code>", text)
    return f"a server's error, {text[:80]}" if is_error or _is_json_error(path, text) else None


def _is_json_error(path: str, text: str) -> bool:
    try:
        answer = json.loads(text)
    except (ValueError, RecursionError):
        return False
    keys = {key.lower() for key in answer} if isinstance(answer, dict) else set()
    is_expected = path.lower().endswith(_MAY_BE_JSON) and not keys <= _SAYS_WHY | _BESIDE_WHY
    return bool(keys & _SAYS_WHY) and not is_expected
