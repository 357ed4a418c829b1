"""A table file that is being read or written again: its options, its text, and the notes on it.

This module imports neither pandas nor pyarrow.
"""

import codecs
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from enoughdata._errors import InputError, joined, listing, need_count, remedy
from enoughdata._io.bytes import BOM, create_compressed, find_encoding, open_single
from enoughdata._io.limits import Limits
from enoughdata._notes import Note

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}

_NESTED = Note.info("nested_values", "Read nested values as text in")
_TEST_LINES = 2**40  # Added to the test set's line numbers, to tell them from the table's.
_OPENING = 2**14  # The bytes that show whether a file is text.
_BLOCK = 2**20
_LONGEST_QUOTE = 40


@dataclass(frozen=True)
class ReadOptions(Limits):
    """How to read a table. Each field is the flag of the same name, and None leaves it to the file to show."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: int | None = None
    sheet: str | None = None
    exact_labels: bool = False
    no_label: Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', but is {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order must be 'dmy' or 'mdy', but is {self.date_order!r}.")
        need_count(0, **{"--header": self.header or 0})
        if self.delimiter is not None:
            object.__setattr__(self, "delimiter", _as_delimiter(self.delimiter))
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Give a name such as utf-8, cp1252 or shift_jis."
            ) from None

    @classmethod
    def within(cls, limits: Limits) -> "ReadOptions":
        """``limits`` as options, which they may be already."""
        if isinstance(limits, cls):
            return limits
        return cls(**asdict(limits))

    @property
    def marks(self) -> tuple[str, ...] | None:
        """The values that mean no label, or None if they are to be found."""
        return as_marks(self.no_label, self.exact_labels)


AUTOMATIC = ReadOptions()


def as_marks(given: Any, exact_labels: bool = False) -> tuple[str, ...] | None:
    """The user's own marks for "no label", one or several, as text. None means that the usual ones are looked for."""
    if given is None:
        return () if exact_labels else None
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return tuple(str(mark).strip() for mark in given)


def _as_delimiter(given: str) -> str:
    delimiter = (DELIMITERS | {r"\t": "\t"}).get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(
            f"--delimiter must be one character other than a quote, or one of {listing(DELIMITERS)}, "
            f"but is {given!r}."
        )
    return delimiter


@dataclass
class Source:
    """A table file, the options to read it with, and the notes and warnings so far.

    The codes of notes on which rows count begin with ``skipped_`` or ``no_label_``.

    Attributes
    ----------
    unit
        What messages call a position in the file: a line, a row or an item.
    implies_point
        Whether the format makes the point in ``1.234`` a decimal mark.
    content
        The bytes of a file that is not on disk, such as one in an archive. Then ``path`` is only its name.
    """

    path: Path
    options: ReadOptions
    unit: str = "line"
    implies_point: bool = True
    content: bytes | None = None
    warnings: list[Note] = field(default_factory=list)
    _columns_by_note: dict[Note, list[str]] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.path.name

    def open(self) -> IO[bytes]:
        """Open the content at its start, unpacked if it is compressed."""
        if self.content is None:
            return open_single(self.path)
        return io.BytesIO(self.content)

    def allow(self, *, cells: int = 0, size: int = 0) -> None:
        """Refuse a number of cells, or an unpacked size in bytes, that is past the limit."""
        self.options.allow_cells(cells, self)
        self.options.allow_table(size, self)

    def at(self, lines: Sequence[int]) -> str:
        """Some positions in words: ``line 3``, or ``lines 3, 4, 9 and 20 more``."""
        if len(lines) == 1:
            return f"{self.unit} {lines[0]}"
        return f"{self.unit}s {joined(map(str, lines), most=3)}"

    def warn(self, code: str, text: str) -> None:
        """Record that some values may be wrong."""
        self.warnings.append(Note.warning(code, text))

    def note(self, code: str, text: str, column: str | None = None) -> None:
        """Record a guess, once. With ``column``, all columns that share the text are listed at its end."""
        columns = self._columns_by_note.setdefault(Note.info(code, text), [])
        if column is not None:
            columns.append(column)

    def note_nested(self, column: str) -> None:
        """Record that a column's lists or objects were read as text."""
        self.note(_NESTED.code, _NESTED, column)

    def forget_nested(self, columns: Collection[str]) -> None:
        """Undo `note_nested` for columns whose lists turned out to have a meaning."""
        if kept := [name for name in self._columns_by_note.get(_NESTED, ()) if name not in columns]:
            self._columns_by_note[_NESTED] = kept
        else:
            self._columns_by_note.pop(_NESTED, None)

    def silent(self) -> Self:
        """The same file, for a reading whose notes and warnings may be thrown away."""
        return replace(self, warnings=[], _columns_by_note={})

    def take_notes(self, other: "Source") -> None:
        """Record the guesses of ``other`` too."""
        for note, columns in other._columns_by_note.items():
            self._columns_by_note.setdefault(note, []).extend(columns)

    @property
    def notes(self) -> list[Note]:
        """The guesses so far, as whole sentences."""
        return [
            note.reworded(f"{note} {listing(columns)}.") if columns else note
            for note, columns in self._columns_by_note.items()
        ]


@dataclass(kw_only=True)
class JointSource(Source):
    """A table and its ``test`` set, whose columns are typed together. Its line numbers come from `joint_lines`."""

    test: Source

    @classmethod
    def of(cls, train: Source, test: Source) -> "JointSource":
        implies_point = train.implies_point and test.implies_point
        return cls(train.path, train.options, train.unit, implies_point, test=test)

    def __str__(self) -> str:
        return f"{self.path.name} and {self.test}"

    def at(self, lines: Sequence[int]) -> str:
        places = []
        if own := [line for line in lines if line < _TEST_LINES]:
            places.append(f"{super().at(own)} of {self.path.name}")
        if tested := [line - _TEST_LINES for line in lines if line >= _TEST_LINES]:
            places.append(f"{self.test.at(tested)} of {self.test}")
        return ", and ".join(places)


def joint_lines(lines: Sequence[np.ndarray]) -> np.ndarray:
    """The line numbers of a table and of any test set, as a `JointSource` takes them."""
    return np.concatenate([part.astype(np.int64) + k * _TEST_LINES for k, part in enumerate(lines)])


def quoted(text: str) -> str:
    """A value from the file, short enough for a message."""
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 3] + "..."
    return repr(text)


# The three ways in which a table is written again: trimmed, as a batch to label, and as a subset to train on.


@dataclass(frozen=True)
class Edit:
    """The columns to ``drop``, and the ``new`` texts of those cells of ``column`` that change."""

    drop: Collection[str] = ()
    column: str | None = None
    new: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Excerpt:
    """Some ``rows`` of a table, by position, with the ``added`` columns at the end in place of any of those names."""

    rows: Sequence[int]
    added: Mapping[str, Sequence[str | float | None]]


@dataclass(frozen=True, eq=False)
class RowCopier:
    """Copies rows of a file as they stand: ``write(rows, path)``.

    ``texts`` spell out each row, and ``head`` what stands above the rows in every copy.
    """

    texts: list[str]
    write: Callable[[np.ndarray, Path], None]
    head: str = ""


@dataclass(frozen=True)
class Text:
    """A text file whose encoding is known."""

    source: Source
    encoding: str
    has_bom: bool
    line_count: int

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        """Open the text. Line ends stay as they are."""
        try:
            with io.TextIOWrapper(self.source.open(), self.encoding, newline="") as file:
                if self.has_bom:
                    file.read(1)
                yield file
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 15, 0) : error.end + 15].decode(self.encoding, "replace")
            raise InputError(
                f"{self.source} is not {self.encoding} text near {quoted(near)}. Mend that place, or {_recode()}."
            ) from None

    def all_lines(self) -> list[str]:
        """Every line, with its end."""
        with self.lines() as lines:
            return list(lines)

    def write(self, lines: Iterable[str], path: Path, name: Path) -> None:
        """Write ``lines`` to ``path`` in this encoding, compressed as the suffix of ``name`` asks."""
        with create_compressed(path, name) as raw, io.TextIOWrapper(raw, self.encoding, newline="") as file:
            if self.has_bom:
                file.write(BOM)
            file.writelines(lines)

    def row_copier(self, records: list[str], head: str = "") -> RowCopier:
        """A copier of these records of the text. If the last has no line end, it gets that of the first."""
        if records and not records[-1].endswith(("\r", "\n")):
            line_end = records[0].removeprefix(records[0].rstrip("\r\n"))
            records[-1] += line_end or "\n"

        def write(rows: np.ndarray, path: Path) -> None:
            self.write([head, *(records[row] for row in rows)], path, path)

        return RowCopier(records, write, head)

    def line_copier(self) -> RowCopier:
        """A copier of the lines that are not blank."""
        return self.row_copier([line for line in self.all_lines() if line.strip()])


def open_text(source: Source) -> Text:
    """Check the file's size, before it is held in memory, and find its encoding."""
    line_count = _count_lines(source)
    with source.open() as file:
        start = file.read(_OPENING)
        encoding = source.options.encoding or find_encoding(start + file.read())
    encoding = _with_byte_order(encoding, start)
    opening = start.decode(encoding, "replace")
    if _is_binary(opening):
        raise InputError(
            f"{source} is not a table, or its encoding was not recognised. Give a CSV, TSV, workbook, Parquet, "
            f"JSON or ARFF file; if it is one, {_recode()}."
        )
    text = Text(source, encoding, opening.startswith(BOM), line_count)
    if not source.options.encoding and encoding != "utf-8":
        source.note(
            "encoding_guessed", f"Read the file as {encoding}. If {example(text)} is misspelt, {_recode()}."
        )
    return text


def example(text: Text) -> str:
    """A word for the user to check the encoding by: the first that is not ASCII, if there is one."""
    with text.lines() as lines:
        line = next((line for line in lines if not line.isascii()), None)
    with text.lines() as lines:
        words = re.findall(r'[^\0- ,;|"]+', line or lines.readline())
    return quoted(min(words, key=str.isascii, default=""))


def _count_lines(source: Source) -> int:
    """Count the line ends. A file that unpacks past the limit is refused on the way."""
    size = feeds = returns = 0
    with source.open() as file:
        while block := file.read(_BLOCK):
            size += len(block)
            source.allow(size=size)
            feeds += block.count(b"\n")
            if not feeds:
                returns += block.count(b"\r")
    return feeds or returns


def _with_byte_order(encoding: str, start: bytes) -> str:
    """The codec that leaves a BOM in the text and keeps the byte order, so that writing gives the same bytes."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    if start.startswith(BOM.encode(f"{name}-be")):
        return f"{name}-be"
    return f"{name}-le"


def _is_binary(text: str) -> bool:
    control_codes = re.findall("[\1-\10\16-\32]", text)
    return len(control_codes) > 1 + len(text) / 100 or text.count("\0") > len(text) / 2


def _recode() -> str:
    return remedy(cli="give --encoding", python="save the file as UTF-8 with a byte order mark")
