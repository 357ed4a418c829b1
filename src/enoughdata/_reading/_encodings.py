"""Turning bytes into text. chardet chooses the encoding."""

import codecs
from collections.abc import Sequence

import chardet

BOM = "\N{BYTE ORDER MARK}"
UNICODE = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "utf-32-be",
)
# Among all that chardet knows, a table with a few accents is often taken for cp1250, and ASCII with "~{" for HZ.
COMMON = (*UNICODE, "cp1252", "cp1251", "cp1253", "cp932", "cp949", "gb18030")


def find_encoding(content: bytes, candidates: Sequence[str] = COMMON) -> str:
    """The name of the codec that fits the content best. It is UTF-8 for ASCII, and if none fits."""
    found = chardet.detect(
        content, max_bytes=max(len(content), 1), include_encodings=candidates, no_match_encoding="utf-8"
    )
    return codecs.lookup(found["encoding"] or "utf-8").name.replace("ascii", "utf-8")


def decode(content: bytes) -> str:
    """The text of an annotation file or a list of names, with U+FFFD for bytes that are not Unicode."""
    return content.decode(find_encoding(content, UNICODE), "replace").removeprefix(BOM)
