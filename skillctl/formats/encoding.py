"""Text in whatever encoding it was saved, such that encoding it again gives the same bytes."""

import codecs
import re
from typing import NamedTuple

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class Decoded(NamedTuple):
    text: str
    encoding: str
    bom: bytes = b""
    # True when nothing in the file says that this is its encoding.
    guessed: bool = False

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding, "surrogateescape")

    @property
    def is_in_doubt(self) -> bool:
        """Whether the text could well be another, so that converting it might garble it."""
        if not self.guessed:
            return False
        if self.encoding != "cp1252":
            return self.encoding != "cp932" or well_formed(self.text) != self.text
        # Dashes, quotes and lone letters such as é and ü are the same in the neighbouring pages.
        has_run = re.search(r"[\x80-\xff]{3}", self.text) is not None
        return has_run or self.encode(self.text).decode("cp1250", "replace") != self.text


def decode(content: bytes) -> Decoded:
    for mark, encoding in _BOMS:
        if content.startswith(mark):
            bom = mark * 2 if content.startswith(mark * 2) else mark
            try:
                return Decoded(
                    content[len(bom) :].decode(encoding, "surrogateescape"), encoding, bom
                )
            except UnicodeError:
                break
    wide = _utf16_without_bom(content[:200])
    try:
        return Decoded(content.decode(wide or "utf-8"), wide or "utf-8")
    except UnicodeError:
        encoding = guess_encoding(content, western="cp1252")
        return Decoded(content.decode(encoding, "surrogateescape"), encoding, guessed=True)


def _utf16_without_bom(opening: bytes) -> str | None:
    even, odd = opening[::2].count(0), opening[1::2].count(0)
    if abs(even - odd) * 5 <= len(opening):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def guess_encoding(content: bytes, western: str) -> str:
    """The likeliest encoding of bytes that are not valid UTF-8."""
    as_utf8 = content.decode(errors="replace")
    damaged = as_utf8.count("\ufffd")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) > 3 * damaged:
        return "utf-8"
    # Accented letters stand alone among plain ones; East Asian characters come in runs.
    sample = content[:100_000]
    high = sum(byte > 0x7F for byte in sample)
    in_runs = sum(map(len, re.findall(rb"(?:[\x81-\xfe][\x40-\xfe]){2,}", sample)))
    crowded = len(re.findall(rb"[\x80-\xff](?=[\x80-\xff])", sample))
    if crowded * 2 >= high > 3 and len(re.findall(rb"[\xe0-\xff]", sample)) * 4 > high * 3:
        # Whole words of what would be accented lower-case letters.
        return "cp1251"
    if in_runs >= high and crowded * 4 >= high:
        for encoding, sign in (("cp932", "[\u3041-\u30ff]"), ("gb18030", "[\u4e00-\u9fff]")):
            try:
                text = content.decode(encoding)
            except UnicodeError:
                continue
            if re.search(sign, text) and text.encode(encoding) == content:
                return encoding
    return western


def well_formed(text: str) -> str:
    """Text that can be written as UTF-8: bytes that did not decode become U+FFFD."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def as_text(content: bytes) -> str | None:
    """None when the content is binary."""
    if b"\0" in content[:8000] and "\0" in decode(content[:8000]).text:
        return None
    text = decode(content).text
    return None if _is_only_wide_by_chance(content, text) else well_formed(text)


def _is_only_wide_by_chance(content: bytes, text: str) -> bool:
    """Tables of small numbers look like UTF-16, but decode to control characters."""
    return b"\0" in content[:8000] and re.search("[\x01-\x08\x0e-\x1a]", text[:8000]) is not None
