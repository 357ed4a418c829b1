"""Reading a text file line by line, and writing lines back in the same encoding."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from enoughdata._errors import InputError, remedy
from enoughdata._reading._encodings import BOM, find_encoding
from enoughdata._reading._streams import create_compressed
from enoughdata._reading.table._source import Source, quoted

_OPENING = 2**14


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
                f"{self.source} is not {self.encoding} text near {quoted(near)}. Mend that place, or {_recode()}."
            ) from None

    def write(self, lines: Iterable[str], path: Path, name: Path) -> None:
        """Write ``lines`` to ``path`` in this encoding, compressed as the suffix of ``name`` asks."""
        with create_compressed(path, name) as raw, io.TextIOWrapper(raw, self.encoding, newline="") as file:
            if self.has_bom:
                file.write(BOM)
            file.writelines(lines)


def open_text(source: Source) -> Text:
    """Check the file's size, before it is held in memory, and find its encoding."""
    size = feeds = returns = 0
    with source.open() as file:
        start = block = file.read(_OPENING)
        while block:
            source.allow(size=(size := size + len(block)))
            feeds += block.count(b"\n")
            returns += 0 if feeds else block.count(b"\r")
            block = file.read(2**20)
    with source.open() as file:
        encoding = source.options.encoding or find_encoding(file.read())
    encoding = _explicit(encoding, start)
    opening = start.decode(encoding, "replace")
    if _is_binary(opening):
        raise InputError(
            f"{source} is not a table, or its encoding was not recognised. Give a CSV, TSV, workbook, Parquet, "
            f"JSON or ARFF file; if it is one, {_recode()}."
        )
    text = Text(source, encoding, opening.startswith(BOM), feeds or returns)
    if not source.options.encoding and encoding != "utf-8":
        source.note(f"Read the file as {encoding}. If {example(text)} is misspelt, {_recode()}.")
    return text


def example(text: Text) -> str:
    """A word for the user to check the encoding by: the first that is not ASCII, if there is one."""
    with text.lines() as lines:
        line = next((line for line in lines if not line.isascii()), None)
    with text.lines() as lines:
        words = re.findall(r'[^\0- ,;|"]+', line or lines.readline())
    return quoted(min(words, key=str.isascii, default=""))


def _explicit(encoding: str, start: bytes) -> str:
    """The codec that leaves a BOM in the text and keeps the byte order, so that writing gives the same bytes."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    return f"{name}-be" if start.startswith(BOM.encode(f"{name}-be")) else f"{name}-le"


def _is_binary(text: str) -> bool:
    return len(re.findall("[\1-\10\16-\32]", text)) > 1 + len(text) / 100 or text.count("\0") > len(text) / 2


def _recode() -> str:
    return remedy(cli="give --encoding", python="save the file as UTF-8 with a byte order mark")
