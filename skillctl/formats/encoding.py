"""Text in whatever encoding it was saved, such that encoding it again gives the same bytes."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from typing import NamedTuple

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# cp1250 is left out, because chardet often takes Western text for it.
_NOT_WESTERN = ("cp1251", "cp1253", "cp932", "gb18030", "cp949", "big5")
_OPENING = 8000
_CONTROL = "[\x00-\x08\x0e-\x1a]"


class Decoded(NamedTuple):
    text: str
    encoding: str
    bom: bytes = b""
    # True when nothing in the file says that this is its encoding.
    guessed: bool = False

    def encode(self, text: str) -> bytes:
        # Bytes that did not decode go back as they were. UTF-16's codec would refuse a lone one.
        parts = re.split("([\udc80-\udcff]+)", text)
        encodings = cycle((self.encoding, "ascii"))
        return self.bom + b"".join(
            part.encode(next(encodings), "surrogateescape") for part in parts
        )

    @property
    def is_in_doubt(self) -> bool:
        """Whether the text could well be another, so that converting it might garble it."""
        if not self.guessed:
            return False
        if self.encoding == "cp932":
            # Without kana, it could as well be Chinese or Korean.
            return re.search("[\u3041-\u30ff]", self.text) is None
        if self.encoding != "cp1252":
            return True
        # Dashes, quotes and lone letters such as é and ü are the same in the neighbouring pages.
        content = self.encode(self.text)
        return _has_run(content) or content.decode("cp1250", "replace") != self.text


def decode(content: bytes) -> Decoded:
    """Read any bytes as text. Those that fit no encoding are kept as lone surrogates."""
    if unicode := _marked(content) or _wide(content):
        return unicode
    try:
        return Decoded(content.decode(), "utf-8")
    except UnicodeError:
        encoding = legacy_encoding(content)
        return Decoded(content.decode(encoding, "surrogateescape"), encoding, guessed=True)


def _marked(content: bytes) -> Decoded | None:
    for mark, encoding in _BOMS:
        if content.startswith(mark):
            bom = mark * 2 if content.startswith(mark * 2) else mark
            try:
                return Decoded(
                    content[len(bom) :].decode(encoding, "surrogateescape"), encoding, bom
                )
            except UnicodeError:
                break
    return None


def _wide(content: bytes) -> Decoded | None:
    """Read UTF-16 or UTF-32 that has no mark. With its NULs, it may be valid UTF-8 as well."""
    opening = content[:_OPENING]
    if b"\0" not in opening:
        return None
    possible = [each for each in _WIDE if _reads_as_text(opening, each)]
    if possible and (encoding := _detect(opening, ["utf-8", *possible])) in possible:
        with suppress(UnicodeError):
            return Decoded(content.decode(encoding), encoding)
    return None


def _reads_as_text(opening: bytes, encoding: str) -> bool:
    """Whether it has some ASCII and no control characters, which spares binary files chardet."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(opening)
    except UnicodeError:
        return False
    return not re.search(_CONTROL, text) and re.search("[\t-~]{3}", text) is not None


def legacy_encoding(content: bytes, western: Sequence[str] = ("cp1252",)) -> str:
    """Name an encoding that gives `content` back byte for byte, for what is not UTF-8."""
    if _is_damaged_utf8(content):
        return "utf-8"
    encoding = _detect(_telling_part(content), [*western, *_NOT_WESTERN])
    with suppress(UnicodeError):
        if content.decode(encoding).encode(encoding) == content:
            return encoding
    return western[0]


def _detect(sample: bytes, among: Sequence[str]) -> str:
    import chardet

    found = chardet.detect(
        sample, include_encodings=among, no_match_encoding=among[0], compat_names=False
    )
    return found["encoding"] or among[0]


def _is_damaged_utf8(content: bytes) -> bool:
    """Whether it is UTF-8 but for a few bytes. For a single one, chardet rules UTF-8 out."""
    text = content.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) > 3 * text.count("\ufffd")


def _telling_part(content: bytes) -> bytes:
    """The words in another script, or else the lines that are not ASCII.

    Shown a whole skill, chardet goes by the English in it and answers cp1252.
    """
    lines = b"\n".join(islice((line for line in content.splitlines() if not line.isascii()), 200))
    return b" ".join(word for word in re.split(rb"[\s/.]", lines) if _has_run(word)) or lines


def _has_run(content: bytes) -> bool:
    return re.search(rb"[\x80-\xff]{3}", content) is not None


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
    if b"\0" not in content[:_OPENING]:
        return well_formed(decode(content).text)
    wide = _marked(content) or _wide(content)
    if wide is None or re.search(_CONTROL, wide.text[:_OPENING]):
        return None
    return well_formed(wide.text)
