"""Turning a file's bytes into lines of text, and such lines back into the same bytes."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from enoughdata._errors import InputError
from enoughdata._reading.table._source import Source, quoted

_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")  # a longer mark before its prefix
_BOM = "\N{BYTE ORDER MARK}"
_COMMON = re.compile(r"(?i)(cp|windows-)(125\d|874|932|949)|shift_jis|euc-(jp|kr)|gb\d+|big5|koi8-r")
_SAMPLE = 2**14
_COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSED = (*_COMPRESSORS, ".zip")


@dataclass(frozen=True)
class Text:
    """A text file whose encoding is known."""

    source: Source
    encoding: str
    has_bom: bool
    line_count: int

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        """The lines, with their ends as they are."""
        try:
            with io.TextIOWrapper(self.source.open(), self.encoding, newline="") as file:
                file.read(self.has_bom)
                yield file
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 15, 0) : error.end + 15].decode(self.encoding, "replace")
            raise InputError(
                f"{self.source} is not {self.encoding} text near {quoted(near)}. Mend that place, or name "
                "the right encoding with --encoding."
            ) from None

    def write(self, lines: Iterable[str], path: Path, name: Path) -> None:
        """Write ``lines`` to ``path`` in this encoding, compressed as the suffix of ``name`` asks."""
        suffix = name.suffix.lower()
        with ExitStack() as stack:
            if suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED))
                packed = archive.open(name.stem, "w", force_zip64=True)
            else:
                packed = _COMPRESSORS.get(suffix, open)(path, "wb")
            file = stack.enter_context(io.TextIOWrapper(packed, self.encoding, newline=""))
            file.write(_BOM * self.has_bom)
            file.writelines(lines)


def survey(source: Source) -> Text:
    """Find the encoding and the size, in one pass that keeps next to nothing in memory."""
    size = feeds = returns = 0
    foreign = b""  # only the words beyond ASCII say anything about the encoding
    decoder, is_utf8 = codecs.getincrementaldecoder("utf-8")(), True
    with source.open() as file:
        start = chunk = file.read(_SAMPLE)
        while chunk:
            size += len(chunk)
            source.allow(size=size)
            feeds += chunk.count(b"\n")
            returns += 0 if feeds else chunk.count(b"\r")
            if len(foreign) < _SAMPLE and not chunk.isascii():
                foreign += b" ".join(word for word in re.split(rb"[\0-/]", chunk) if not word.isascii())
            try:
                is_utf8 = is_utf8 and decoder.decode(chunk) is not None
            except UnicodeDecodeError:
                is_utf8 = False
            chunk = file.read(2**20)
    marked = next((name for name in _MARKED if start.startswith(_BOM.encode(name))), None)
    encoding = marked or _unmarked(source, start, b"" if is_utf8 else foreign[:_SAMPLE])
    if marked not in (None, "utf-8"):
        source.note(f"Read the file as {marked}, as its byte order mark says.")
    controls = re.findall("[\1-\10\16-\32]", opening := start.decode(encoding, "replace"))
    if len(controls) > 1 + len(opening) / 100 or opening.count("\0") > len(opening) / 2:
        raise InputError(f"{source} is not a table. Give a CSV, TSV, .xlsx, Parquet or JSON Lines file.")
    return Text(source, encoding, marked is not None, feeds or returns)


def _unmarked(source: Source, start: bytes, foreign: bytes) -> str:
    """The encoding of a file without a byte order mark. ``foreign`` is empty if it is valid UTF-8."""
    given = source.options.encoding and codecs.lookup(source.options.encoding).name.removesuffix("-sig")
    if given and given not in ("utf-16", "utf-32"):
        return given
    even, odd = start[::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) / 4:
        encoding = "utf-16-be" if even > odd else "utf-16-le"
        source.note(f"Read the file as {encoding}; --encoding overrides that.")
        return encoding
    as_utf8 = foreign.decode("utf-8", "replace")
    if 10 * as_utf8.count("\N{REPLACEMENT CHARACTER}") <= len(re.sub("[\0-\177]", "", as_utf8)):
        return "utf-8"  # if a few bytes are damaged, reading will show where
    encoding = _legacy_encoding(foreign)
    example = foreign.split()[0].decode(encoding, "replace")
    source.note(f"Read the file as {encoding}. If {quoted(example)} is misspelt, give --encoding.")
    return encoding


def _legacy_encoding(foreign: bytes) -> str:
    """Detectors guess wildly at a few accents among Latin letters, so they only judge other scripts."""
    in_runs = sum(map(len, re.findall(rb"(?:[\x80-\xff][@-~]){3,}|[\x80-\xff]{3,}", foreign)))
    if in_runs < len(foreign) / 3:
        return "cp1252"
    import chardet

    guesses = (guess["encoding"] or "" for guess in chardet.detect_all(foreign, ignore_threshold=True))
    return next((name.lower() for name in guesses if _COMMON.fullmatch(name)), "cp1252")
