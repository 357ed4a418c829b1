"""A table file that is being read or written again: its options, its lines, and the notes on it."""

import codecs
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import IO, Self

from enoughdata._errors import InputError, listing, need_count, remedy
from enoughdata._io.bytes import BOM, create_compressed, find_encoding, open_single
from enoughdata._io.limits import Limits
from enoughdata._io.marks import as_marks
from enoughdata._notes import Note

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}


@dataclass(frozen=True)
class ReadOptions(Limits):
    """Each field is the command line's flag of the same name. ``None`` leaves it to the file to show."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: int | None = None
    sheet: str | None = None
    exact_labels: bool = False
    no_label: Sequence[str] | None = None

    @property
    def marks(self) -> tuple[str, ...] | None:
        """The values that mean no label, or None if they are to be found."""
        return as_marks(self.no_label, self.exact_labels)

    @classmethod
    def within(cls, limits: Limits) -> "ReadOptions":
        """``limits`` as options, which they may be already."""
        return limits if isinstance(limits, cls) else cls(**asdict(limits))

    def __post_init__(self) -> None:
        super().__post_init__()
        _need_one_of("--decimal", self.decimal, ".", ",")
        _need_one_of("--date-order", self.date_order, "dmy", "mdy")
        need_count(0, **{"--header": self.header or 0})
        if self.delimiter is not None:
            delimiter = (DELIMITERS | {r"\t": "\t"}).get(self.delimiter.lower(), self.delimiter)
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise InputError(
                    f"--delimiter must be one character other than a quote, or one of {listing(DELIMITERS)}, "
                    f"but is {self.delimiter!r}."
                )
            object.__setattr__(self, "delimiter", delimiter)
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Give a name such as utf-8, cp1252 or shift_jis."
            ) from None


def _need_one_of(flag: str, value: str | None, first: str, second: str) -> None:
    if value not in (None, first, second):
        raise InputError(f"{flag} must be {first!r} or {second!r}, but is {value!r}.")


AUTOMATIC = ReadOptions()


NESTED = Note.info("nested_values", "Read nested values as text in")


@dataclass
class Source:
    """A table file, the options to read it with, and the notes and warnings so far.

    ``unit`` is what messages call a position: a line or a row. With ``implies_point``, the point in ``1.234``
    is a decimal mark. If ``content`` is given, as for a file in an archive, ``path`` is only its name.
    """

    path: Path
    options: ReadOptions
    unit: str = "line"
    implies_point: bool = True
    warnings: list[Note] = field(default_factory=list)
    content: bytes | None = None
    _notes: dict[Note, list[str]] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.path.name

    def open(self) -> IO[bytes]:
        """The content from its start, unpacked if it is compressed."""
        return open_single(self.path) if self.content is None else BytesIO(self.content)

    def allow(self, *, cells: int = 0, size: int = 0) -> None:
        """Refuse a number of cells, or an unpacked size in bytes, that is past the limit."""
        self.options.allow_cells(cells, self)
        self.options.allow_table(size, self)

    def note(self, code: str, sentence: str, column: str | None = None) -> None:
        """Record a guess. With ``column``, all columns that share the sentence are listed at its end."""
        self._notes.setdefault(Note.info(code, sentence), []).extend([] if column is None else [column])

    def forget(self, sentence: Note, columns: Collection[str]) -> None:
        """Take some columns out of a note."""
        if kept := [name for name in self._notes.get(sentence, ()) if name not in columns]:
            self._notes[sentence] = kept
        else:
            self._notes.pop(sentence, None)

    def silent(self) -> Self:
        """The same file, for a reading whose notes and warnings may be thrown away."""
        return replace(self, warnings=[], _notes={})

    def take_notes(self, other: "Source") -> None:
        """Record the guesses of ``other`` too."""
        for sentence, columns in other._notes.items():
            self._notes.setdefault(sentence, []).extend(columns)

    @property
    def notes(self) -> list[Note]:
        return [
            text.reworded(f"{text} {listing(names)}.") if names else text
            for text, names in self._notes.items()
        ]

    def at(self, lines: Sequence[int]) -> str:
        """``line 3``, or ``lines 3, 4, 9 and 20 more``."""
        shown = [str(line) for line in lines[:3]]
        if len(lines) > 3:
            shown.append(f"{len(lines) - 3:,} more")
        if len(shown) == 1:
            return f"{self.unit} {shown[0]}"
        return f"{self.unit}s {', '.join(shown[:-1])} and {shown[-1]}"


def quoted(text: str) -> str:
    """A value from the file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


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
