"""Reading a table file of any format into typed columns, and writing it again."""

import re
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from enoughdata._errors import InputError, remedy
from enoughdata._files import check_new_place, replacing
from enoughdata._io.bytes import COMPRESSED, decompressor, reading, unzipping
from enoughdata._io.columns import all_matches, find_column, spelled_like
from enoughdata._io.folders import cvat_annotations, doccano_parts, parquet_shards
from enoughdata._io.formats.arff import is_arff, read_arff
from enoughdata._io.formats.csv import Delimited
from enoughdata._io.formats.cvat import read_cvat
from enoughdata._io.formats.exports import with_answers
from enoughdata._io.formats.json import JsonLines, read_json_array, read_json_lines
from enoughdata._io.formats.parquet import PARQUET_SIGNATURE, Parquet
from enoughdata._io.formats.sheets import read_other_workbook
from enoughdata._io.marks import without_marks
from enoughdata._io.tables.grid import Cells, Converted, as_cells
from enoughdata._io.tables.source import (
    AUTOMATIC,
    Edit,
    Excerpt,
    JointSource,
    ReadOptions,
    RowCopier,
    Source,
    Text,
    joint_lines,
    open_text,
)
from enoughdata._io.tables.types import (
    Ambiguity,
    Conventions,
    Values,
    as_vectors,
    convert,
    parts_of,
    read_words,
    warn_of_infinities,
)
from enoughdata._io.tables.values import Column
from enoughdata._notes import Note

_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ZIP_SIGNATURE = b"PK\x03\x04"
_MOST_WARNINGS = 20


class TableFile(Protocol):
    """A file in one of the formats. The first of its ``suffixes`` is the usual one."""

    suffixes: tuple[str, ...]
    is_text: bool

    def cells(self) -> Cells:
        """The table's columns, before they are typed."""

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        """Write the edited file to ``path``, which will be renamed to ``name``."""

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        """The same for an excerpt, without any title or footer. No text becomes a spreadsheet's formula."""

    def row_copier(self) -> RowCopier:
        """What writes subsets of the rows, in the file's own format."""


@dataclass(frozen=True, eq=False)
class Table:
    """A file's content, and what the user should know about how it was read.

    Attributes
    ----------
    frame
        Columns of int64, float64, datetime64, or categories of strings.
    notes, warnings
        What was guessed or skipped, and the values that may be wrong.
    lines
        Each row's line in a text file, or its row in a sheet or a Parquet file.
    names
        The file's own columns. One that holds embeddings is many in the frame.
    votes
        As in `Cells`.
    """

    frame: pd.DataFrame
    notes: tuple[Note, ...]
    warnings: tuple[Note, ...]
    lines: np.ndarray
    names: tuple[str, ...] = ()
    votes: Mapping[str, Sequence[tuple[int, str, str]]] | None = None

    def without_marks(self, target: str, options: ReadOptions) -> "Table":
        """The table with gaps in the place of the marks for "no label" in the column ``target``."""
        (labels,), notes = without_marks([self.frame[target]], target, options.marks)
        return replace(self, frame=self.frame.assign(**{target: labels}), notes=(*self.notes, *notes))


def read_table(
    path: str | Path,
    options: ReadOptions = AUTOMATIC,
    *,
    labels: Collection[str] = (),
    skip: Collection[str] = (),
) -> Table:
    """Read a table file in any of the formats, or refuse it if it has two readings.

    ``labels`` names the targets, whose classes are merged across case and spaces. ``skip`` names columns
    that will not be used: they stay in the frame, but never stop the reading and are never remarked on.
    Both are matched as by ``find_column``, and a name that fits nothing is passed over.
    """
    source = Source(Path(path), options)
    cells = _read_cells(source, labels)
    with reading(source.path):
        columns = _typed_columns(cells, source, labels, skip)
    lines = cells.lines
    names = tuple(cells.names)
    votes = cells.votes
    del cells  # The text is larger than the frame, and need not be held beside two copies of it.
    return replace(_table(columns, source, lines), names=names, votes=votes)


def read_together(
    paths: Sequence[Path], options: ReadOptions, *, labels: Collection[str], skip: Collection[str]
) -> tuple[list[Table], list[Note]]:
    """A table and perhaps its test set, as by `read_table`, with the warnings and the notes on both.

    A column that is not plainly numbers or dates in both files is typed once, from the cells of both.
    The second file's columns are spelled as the first file's.
    """
    if len(paths) == 1:
        table = read_table(paths[0], options, labels=labels, skip=skip)
        return [table], [*table.warnings, *table.notes]

    sources = [Source(Path(path), options) for path in paths]
    train, test = (_read_cells(source, labels) for source in sources)
    test = replace(test, names=spelled_like(test.names, train.names))
    parts = (train, test)
    shared = _unsettled_columns(parts, sources, labels, skip)

    conventions = Conventions()
    apart = [
        _typed_columns(train, sources[0], labels, [*skip, *shared], conventions),
        _typed_columns(test, sources[1], labels, [*skip, *shared]),
    ]
    both = JointSource.of(*sources)
    together = _typed_columns(_joint_cells(parts, shared), both, labels, skip, conventions)

    tables = []
    notes = []
    halves = (slice(len(train.lines)), slice(len(train.lines), None))
    for cells, source, columns, rows in zip(parts, sources, apart, halves, strict=True):
        table = _table(columns | {name: together[name][rows] for name in shared}, source, cells.lines)
        tables.append(replace(table, votes=cells.votes))
        notes += [note.reworded(f"{source}: {note}") for note in (*table.warnings, *table.notes)]
    return tables, [*notes, *both.warnings[:_MOST_WARNINGS], *both.notes]


def write_without(
    source: str | Path, out: str | Path, drop: Collection[str], options: ReadOptions = AUTOMATIC
) -> None:
    """Write ``source`` to ``out`` in the same format, without the columns that ``drop`` names.

    Every other value stays as it was. A text file is compressed as the name of ``out`` asks.
    """
    source = Path(source)
    out = Path(out)
    table = open_to_copy(source, out, options)
    names = table.cells().names
    dropped = {find_column(name, names, source.name) for name in drop}
    if dropped.issuperset(names):
        raise InputError(f"No column of {source.name} would be left. Keep at least one.")
    with replacing(out) as partial:
        table.write(Edit(drop=dropped), partial, out)


def write_changed(
    source: str | Path,
    out: str | Path,
    column: str,
    change: Callable[[list[str]], list[str]],
    options: ReadOptions = AUTOMATIC,
) -> None:
    """As `write_without`, but the distinct texts of one ``column`` go through ``change``, in one batch."""
    source = Path(source)
    out = Path(out)
    table = open_to_copy(source, out, options)
    cells = table.cells()
    column = find_column(column, cells.names, source.name)
    values = cells.column(cells.names.index(column)).unique().to_pylist()
    new = {}
    if texts := [value for value in values if value and isinstance(value, str)]:
        new = {before: after for before, after in zip(texts, change(texts), strict=True) if before != after}
    with replacing(out) as partial:
        table.write(Edit(column=column, new=new), partial, out)


def open_to_copy(source: Path, out: Path, options: ReadOptions) -> TableFile:
    """Open a table, and check that a copy of it can be written to ``out``, where nothing may be yet."""
    with reading(source):
        if out.exists() and out.samefile(source):
            raise InputError(
                f"{out} is the input itself, which is never overwritten. Give --out another name."
            )
        table = open_table(Source(source, options))
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file.")
    check_new_place(out, source)
    suffix = format_suffix(out) if table.is_text else out.suffix.lower()
    if isinstance(table, Converted) and suffix != ".csv":
        raise InputError(
            f"A file such as {source.name} is written as CSV. Give --out a name that ends in .csv."
        )
    keeps_suffix = source.is_file() and suffix == format_suffix(source)
    if suffix not in table.suffixes and not keeps_suffix:
        raise InputError(
            f"{out.name} names another format than that of {source.name}, and values stay exactly as they "
            f"are only in the same one. Give --out a name that ends in {table.suffixes[0]}."
        )
    return table


def format_suffix(path: Path) -> str:
    """``.csv`` for both ``a.CSV`` and ``a.csv.gz``."""
    if path.suffix.lower() in COMPRESSED:
        path = path.with_suffix("")
    return path.suffix.lower()


# Recognising the format


def open_table(source: Source) -> TableFile:
    """Recognise a file's format from its content, and find its columns."""
    path = source.path
    if shards := parquet_shards(path):
        return Parquet(source, shards)
    if annotations := cvat_annotations(path):
        return read_cvat(annotations, source)
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or a device"
        raise InputError(f"{path} is {kind}. Give a table that is saved as a file.")

    with path.open("rb") as file:
        signature = file.read(4)
    if signature == PARQUET_SIGNATURE:
        return Parquet(source, [path])
    if signature == _ZIP_SIGNATURE:
        return _open_zipped_table(source)
    if not decompressor(path):
        source.allow(size=path.stat().st_size)
    if signature == _XLS_SIGNATURE:
        return read_other_workbook(source)
    return _open_text_table(open_text(source))


def _open_zipped_table(source: Source) -> TableFile:
    """Open a workbook, an export of doccano, or the one text file in a zip archive."""
    with unzipping(source.path), zipfile.ZipFile(source.path) as archive:
        names = set(archive.namelist())
        source.allow(size=sum(entry.file_size for entry in archive.infolist()))
        if parts := doccano_parts(source.path):
            source.content = b"\n".join(archive.read(part).strip() for part in parts)
    if "xl/workbook.xml" in names:
        from enoughdata._io.formats.xlsx import Workbook  # openpyxl is slow to import.

        return Workbook(source)
    if "xl/workbook.bin" in names or {"content.xml", "mimetype"} <= names:
        return read_other_workbook(source)
    return _open_text_table(open_text(source))


def _open_text_table(text: Text) -> TableFile:
    source = text.source
    with text.lines() as lines:
        opening = lines.read(1000).lstrip()
    if re.match(r"(<\?xml[^>]*>\s*)?<annotations>", opening):
        with source.open() as file:
            return read_cvat(file.read(), source)
    if re.match(r"(?i)<(!doctype|html|\?xml|table)\b", opening):
        raise InputError(f"{source} is a web page or XML, not a table. Save the table as .csv or .xlsx.")
    if opening[:1] in "%@" and is_arff(text):
        return read_arff(text)
    is_json = format_suffix(source.path) in JsonLines.suffixes or re.match(r'(\[\s*)?\{\s*"', opening)
    if not is_json:
        return Delimited(text)
    if opening.startswith("["):
        return read_json_array(text)
    return read_json_lines(text)


# From cells to typed columns


def _read_cells(source: Source, labels: Collection[str]) -> Cells:
    with reading(source.path):
        return with_answers(open_table(source).cells(), source, labels)


def _typed_columns(
    cells: Cells,
    source: Source,
    labels: Collection[str],
    skip: Collection[str],
    conventions: Conventions | None = None,
    *,
    refuses: bool = True,
) -> dict[str, Values]:
    """Give each column its type. One with two readings waits until the others have shown the file's conventions.

    If it then still has two, that is an error where the reading ``refuses``, and otherwise it stays text.
    """
    labels = all_matches(labels, cells.names)
    skip = all_matches(skip, cells.names)
    positions = _positions(cells.names, source, skip)
    conventions = conventions or Conventions()
    typed: dict[str, Values] = {}
    embeddings: dict[str, np.ndarray] = {}

    for is_second_pass in (False, True):
        conventions.is_complete = is_second_pass
        for name, position in positions.items():
            if name in typed or name in embeddings:
                continue
            column = cells.column(position)
            is_label = name in labels
            matrix = None if is_label or name in skip else as_vectors(column)
            if matrix is not None:
                source.allow(cells=matrix.size)
                width = matrix.shape[1]
                source.note("embedding_spread", f"Read the lists as {width:,} columns of numbers in", name)
                embeddings[name] = matrix
                continue
            if pa.types.is_nested(column.type):
                column = as_cells(column)
            try:
                if name in skip:
                    unheard = source.silent()
                    typed[name] = convert(
                        name, column, cells.lines, unheard, Conventions(), is_label=is_label
                    )
                else:
                    typed[name] = convert(name, column, cells.lines, source, conventions, is_label=is_label)
            except Ambiguity:
                if name in skip or (is_second_pass and not refuses):
                    words = Column.of(name, column, cells.lines, source.silent())
                    typed[name] = read_words(words, is_label=False)
                elif is_second_pass:
                    raise

    for name, values in typed.items():
        if name not in skip:
            warn_of_infinities(name, values, cells.lines, source)
    source.forget_nested([*embeddings, *labels])  # A target's lists are read later, as its labels.
    columns: dict[str, Values] = {}
    for name in positions:
        if name in embeddings:
            columns |= parts_of(name, embeddings[name])
        else:
            columns[name] = typed[name]
    return columns


def _positions(names: list[str], source: Source, skip: Collection[str]) -> dict[str, int]:
    """Each column's position by its name. Only a name that is skipped may come twice."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        first = positions.setdefault(name, position)
        if first != position and name not in skip:
            advice = remedy(cli=", or give --header if these are not the columns' names", python="")
            raise InputError(
                f"Columns {first + 1} and {position + 1} of {source} are both called {name!r}. "
                f"Rename one of them{advice}."
            )
    return positions


def _unsettled_columns(
    parts: Sequence[Cells], sources: Sequence[Source], labels: Collection[str], skip: Collection[str]
) -> list[str]:
    """The shared columns that are not numbers in both files, or dates in both, when each is read by itself."""
    train, test = (
        _typed_columns(cells, source.silent(), labels, skip, refuses=False)
        for cells, source in zip(parts, sources, strict=True)
    )
    kinds = {name: {train[name].dtype.kind, test[name].dtype.kind} for name in train if name in test}
    return [name for name, found in kinds.items() if not (found <= set("iuf") or found == {"M"})]


def _joint_cells(parts: Sequence[Cells], names: list[str]) -> Cells:
    """Some columns of a table with those of its test set below them."""

    def column(index: int) -> pa.Array:
        return pa.concat_arrays([as_cells(part.column(part.names.index(names[index]))) for part in parts])

    return Cells(names, column, joint_lines([part.lines for part in parts]))


def _table(columns: dict[str, Values], source: Source, lines: np.ndarray) -> Table:
    warnings = source.warnings[:_MOST_WARNINGS]
    if more := len(source.warnings) - len(warnings):
        warnings.append(
            Note.warning("more_warnings", f"There are {more:,} more such warnings about {source}.")
        )
    return Table(pd.DataFrame(columns), tuple(source.notes), tuple(warnings), lines)
