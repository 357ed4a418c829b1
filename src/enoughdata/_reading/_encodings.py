"""Turning bytes into text. charset-normalizer chooses the encoding."""

import codecs
from collections.abc import Sequence
from io import BytesIO
from typing import IO

from charset_normalizer import from_bytes

BOM = "\N{BYTE ORDER MARK}"
UNICODE = ("utf_8", "utf_16", "utf_32")  # for formats that programs write; the last two need a BOM
# Shift JIS is left out: with it, a cp1252 file with a few accents is taken for Japanese.
COMMON = (*UNICODE, "utf_16_le", "utf_16_be", "cp1252", "cp1251", "cp1253", "euc_kr", "gb2312")

_BLOCK, _STEP = 2**20, 512  # A step is the stretch that charset-normalizer looks at first.


def find_encoding(file: IO[bytes], candidates: Sequence[str] = COMMON) -> str | None:
    """The name of the codec that fits the file best, or None if none of the ``candidates`` does."""
    # charset-normalizer prefers sound UTF-8 to a code page only once it has tried ASCII, which is UTF-8 too.
    match = from_bytes(_sample(file), cp_isolation=["ascii", *candidates], preemptive_behaviour=False).best()
    return None if match is None else codecs.lookup(match.encoding).name.replace("ascii", "utf-8")


def decode(content: bytes) -> str:
    """The text of an annotation file or a list of names, with U+FFFD for bytes that are not Unicode."""
    return content.decode(find_encoding(BytesIO(content), UNICODE) or "utf-8", "replace").removeprefix(BOM)


def _sample(file: IO[bytes]) -> bytes:
    """A megabyte from where the file stops being plain ASCII, so that a large one is never in memory whole."""
    while (block := file.read(_STEP)).isascii() and block and b"\0" not in block:
        pass
    block += file.read(_BLOCK)
    # It goes on, four bytes at a time, to a space or a punctuation mark, which cuts no character in two.
    ending = bytearray()
    while len(ending) < _BLOCK and (more := file.read(4)):
        ending += more
        if more[-1] < ord("0"):
            break
    return block + ending
