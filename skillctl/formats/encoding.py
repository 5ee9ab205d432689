"""Bytes as text, such that encoding it again gives the same bytes. No encoding is guessed."""

import codecs
import json
import re
from itertools import cycle
from typing import NamedTuple

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_OPENING = 8000
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")
_KEPT_BYTES = re.compile("([\udc80-\udcff]+)")


class Decoded(NamedTuple):
    text: str
    encoding: str
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        """Write a new text with this one's mark and byte order."""
        # Bytes that did not decode go back as they were. UTF-16's codec would refuse a lone one.
        parts = zip(_KEPT_BYTES.split(text), cycle((self.encoding, "ascii")))
        return self.bom + b"".join(part.encode(codec, "surrogateescape") for part, codec in parts)

    @property
    def is_legacy(self) -> bool:
        """Whether it has bytes that are not Unicode, as text in a Windows code page does."""
        return well_formed(self.text) != self.text


def decode(content: bytes) -> Decoded:
    """Read UTF-8, -16 or -32. Other bytes are kept as lone surrogates."""
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding, "surrogateescape")
    except UnicodeError:
        # It is binary, and only starts as UTF-16 or -32 does.
        return Decoded(content.decode("ascii", "surrogateescape"), "utf-8")
    bom = next(filter(content.startswith, _MARKS), b"")
    return Decoded(text, _MARKS.get(bom, encoding), bom)


def well_formed(text: str) -> str:
    """Text that can be written as UTF-8: bytes that did not decode become U+FFFD."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def as_text(content: bytes) -> str | None:
    """Decode a file for display, or give None if it is binary."""
    text = decode(content).text
    is_binary = b"\0" in content[:_OPENING] and _CONTROL.search(text, 0, _OPENING)
    return None if is_binary else well_formed(text)
