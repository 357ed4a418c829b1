"""Turning bytes into text. charset-normalizer chooses the encoding."""

import codecs
import re
from collections.abc import Sequence
from io import BytesIO
from itertools import islice, takewhile
from typing import IO

from charset_normalizer import from_bytes

BOM = "\N{BYTE ORDER MARK}"
UNICODE = ("utf_8", "utf_16", "utf_32")  # for formats that programs write; the last two need a BOM
# Each further code page, and above all a multi-byte one, makes more UTF-8 and cp1252 files come out wrong.
COMMON = (*UNICODE, "utf_16_le", "utf_16_be", "cp1252", "cp1251", "cp1253")

_BLOCK = 2**20
_SAMPLE_PIECES = 680
# A multiple of four bytes that ends in a space or punctuation, so that no character is cut in any encoding.
_PIECE = re.compile(rb"(?s).{12}(?:.{4})*?.{3}[\0-/]|.+")


def find_encoding(file: IO[bytes], candidates: Sequence[str] = COMMON) -> str | None:
    """The name of the codec that fits the file best, or None if none of the ``candidates`` does."""
    # With the default threshold and chunks, UTF-8 that has many emoji is taken for cp1251.
    match = from_bytes(
        _sample(file),
        cp_isolation=list(candidates),
        threshold=0.08,
        chunk_size=20,
        steps=4,
        preemptive_behaviour=False,
    ).best()
    return None if match is None else codecs.lookup(match.encoding).name


def decode(content: bytes) -> str:
    """The text of an annotation file or a list of names, with U+FFFD for bytes that are not Unicode."""
    return content.decode(find_encoding(BytesIO(content), UNICODE) or "utf-8", "replace").removeprefix(BOM)


def _sample(file: IO[bytes]) -> bytes:
    """The first stretches that are not plain ASCII, however late they come. The rest fits every code page."""
    while (block := file.read(_BLOCK)) and _is_plain(block):
        pass
    pieces = takewhile(lambda piece: piece.start() < _BLOCK, _PIECE.finditer(block + file.read(_BLOCK)))
    return b"".join(islice((piece[0] for piece in pieces if not _is_plain(piece[0])), _SAMPLE_PIECES))


def _is_plain(content: bytes) -> bool:
    return content.isascii() and b"\0" not in content
