"""Reading a table file of any format into typed columns, and writing it again."""

import json
import re
import zipfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from enoughdata._errors import InputError, remedy
from enoughdata._files import check_new_place, replacing
from enoughdata._io.bytes import COMPRESSED, decompressor, reading, unzipping
from enoughdata._io.columns import find_column, matches, spelled_like
from enoughdata._io.folders import cvat_annotations, doccano_parts, parquet_shards
from enoughdata._io.formats.arff import is_arff, read_arff
from enoughdata._io.formats.csv import Delimited
from enoughdata._io.formats.cvat import read_cvat
from enoughdata._io.formats.exports import may_be_nested, read_nested, with_answers
from enoughdata._io.formats.json import JsonLines, read_json_array
from enoughdata._io.formats.parquet import Parquet
from enoughdata._io.formats.sheets import read_other_workbook
from enoughdata._io.marks import without_marks
from enoughdata._io.tables.grid import Cells, Column, Converted, JointSource, as_cells, joint_lines
from enoughdata._io.tables.source import (
    AUTOMATIC,
    NESTED,
    Edit,
    Excerpt,
    ReadOptions,
    Source,
    Text,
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
from enoughdata._notes import Note


class TableFile(Protocol):
    """A file in one of the formats. The first of its ``suffixes`` is the usual one."""

    suffixes: tuple[str, ...]
    is_text: bool

    def cells(self) -> Cells: ...

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        """Write the edited file to ``path``, which will be renamed to ``name``."""

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        """The same for an excerpt, without any title or footer. No text becomes a spreadsheet's formula."""


def open_table(source: Source) -> TableFile:
    """Recognise the file, and find its columns."""
    path = source.path
    if shards := parquet_shards(path):
        return Parquet(source, shards)
    if annotations := cvat_annotations(path):
        return read_cvat(annotations, source)
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or a device"
        raise InputError(f"{path} is {kind}. Give a table that is saved as a file.")
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        return Parquet(source, [path])
    if start == b"\xd0\xcf\x11\xe0":
        source.allow(size=path.stat().st_size)
        return read_other_workbook(source)
    if start == b"PK\x03\x04":
        with unzipping(path), zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
            source.allow(size=sum(entry.file_size for entry in archive.infolist()))
            if parts := doccano_parts(path):
                source.content = b"\n".join(archive.read(part).strip() for part in parts)
        if "xl/workbook.xml" in names:
            from enoughdata._io.formats.xlsx import Workbook

            return Workbook(source)
        if "xl/workbook.bin" in names or {"content.xml", "mimetype"} <= names:
            return read_other_workbook(source)
    elif not decompressor(path):
        source.allow(size=path.stat().st_size)
    return _text_table(open_text(source))


def _text_table(text: Text) -> TableFile:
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
    return read_json_array(text) if opening.startswith("[") else _json_lines(text)


def _json_lines(text: Text) -> TableFile:
    """A table, or the nested export of a labelling tool."""
    table = JsonLines(text)
    names = table.cells().names
    if not may_be_nested(names):
        return table
    with text.lines() as lines:
        export = read_nested([json.loads(line) for line in lines if line.strip()], text.source)
    if export:
        text.source.forget(NESTED, names)
        text.source.unit = "item"
    return export or table


def format_suffix(path: Path) -> str:
    """``.csv`` for both ``a.CSV`` and ``a.csv.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


_MOST_WARNINGS = 20


@dataclass(frozen=True, eq=False)
class Table:
    """A file's content, and what the user should know about how it was read.

    The columns of ``frame`` are int64, float64, datetime64, or categories of strings. ``notes`` tell of
    guesses and of what was skipped, ``warnings`` of values that may be wrong. ``lines`` gives each row's
    line in a text file, or its row in a sheet or a Parquet file. ``names`` are the file's own columns, of which
    one that holds embeddings is many in the frame.
    """

    frame: pd.DataFrame
    notes: tuple[Note, ...]
    warnings: tuple[Note, ...]
    lines: np.ndarray
    names: tuple[str, ...] = ()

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
    with reading(source.path):
        cells = with_answers(open_table(source).cells(), source, labels)
        columns, lines, names = _convert_all(cells, source, labels, skip), cells.lines, cells.names
    del cells  # the text is larger than the frame, and need not be held beside two copies of it
    return replace(_table(columns, source, lines), names=tuple(names))


def read_tables(
    paths: Sequence[Path], options: ReadOptions, *, labels: Collection[str], skip: Collection[str]
) -> tuple[list[pd.DataFrame], list[Note]]:
    """A table and perhaps its test set, as by `read_table`, with the warnings and the notes.

    A column that is not plainly numbers or dates in both files is typed once, from the cells of both.
    The second file's columns are spelled as the first file's.
    """
    tables, said = read_together(paths, options, labels=labels, skip=skip)
    return [table.frame for table in tables], said


def read_together(
    paths: Sequence[Path], options: ReadOptions, *, labels: Collection[str], skip: Collection[str]
) -> tuple[list[Table], list[Note]]:
    """As `read_tables`, but with each file's whole `Table`."""
    if len(paths) == 1:
        table = read_table(paths[0], options, labels=labels, skip=skip)
        return [table], [*table.warnings, *table.notes]
    sources, parts = [Source(Path(path), options) for path in paths], []
    for source in sources:
        with reading(source.path):
            parts.append(with_answers(open_table(source).cells(), source, labels))
    parts[1] = replace(parts[1], names=spelled_like(parts[1].names, parts[0].names))
    joint = _unsettled(parts, sources, labels, skip)
    conventions, both = Conventions(), JointSource.of(*sources)
    apart = [
        _convert_all(cells, source, labels, [*skip, *joint], shown)
        for cells, source, shown in zip(parts, sources, (conventions, None), strict=True)
    ]

    def joined(index: int) -> pa.Array:
        return pa.concat_arrays([as_cells(part.column(part.names.index(joint[index]))) for part in parts])

    lines, cut = joint_lines([part.lines for part in parts]), len(parts[0].lines)
    together = _convert_all(Cells(joint, joined, lines), both, labels, skip, conventions)
    tables, said = [], []
    for rows, columns, source, cells in zip(
        (slice(cut), slice(cut, None)), apart, sources, parts, strict=True
    ):
        table = _table(columns | {name: together[name][rows] for name in joint}, source, cells.lines)
        tables.append(table)
        said += [note.reworded(f"{source}: {note}") for note in (*table.warnings, *table.notes)]
    return tables, [*said, *both.warnings[:_MOST_WARNINGS], *both.notes]


def _unsettled(
    parts: Sequence[Cells], sources: Sequence[Source], labels: Collection[str], skip: Collection[str]
) -> list[str]:
    """The shared columns that are not numbers in both files, or dates in both, when each is read by itself."""
    first, second = (
        _convert_all(cells, source.silent(), labels, skip, refuses=False)
        for cells, source in zip(parts, sources, strict=True)
    )
    kinds = {name: {first[name].dtype.kind, second[name].dtype.kind} for name in first if name in second}
    return [name for name, found in kinds.items() if not (found <= set("iuf") or found == {"M"})]


def _table(columns: dict[str, Values], source: Source, lines: np.ndarray) -> Table:
    frame = pd.DataFrame(columns)
    warnings = source.warnings[:_MOST_WARNINGS]
    if more := len(source.warnings) - len(warnings):
        warnings.append(
            Note.warning("more_warnings", f"There are {more:,} more such warnings about {source}.")
        )
    return Table(frame, tuple(source.notes), tuple(warnings), lines)


def _convert_all(
    cells: Cells,
    source: Source,
    labels: Collection[str],
    skip: Collection[str],
    conventions: Conventions | None = None,
    refuses: bool = True,
) -> dict[str, Values]:
    """Columns with two readings wait until the others have shown the file's conventions.

    One that still has two is an error if the reading ``refuses``, and otherwise stays text.
    """
    labels, skip = ({fit for name in names for fit in matches(name, cells.names)} for names in (labels, skip))
    positions, conventions, silent = (
        _positions(cells.names, source, skip),
        conventions or Conventions(),
        source.silent(),
    )
    converted: dict[str, Values] = {}
    spread: dict[str, dict[str, np.ndarray]] = {}
    for conventions.is_complete in (False, True):
        for name in [name for name in positions if name not in converted and name not in spread]:
            texts = cells.column(positions[name])
            if name not in (*labels, *skip) and (matrix := as_vectors(texts)) is not None:
                source.allow(cells=matrix.size)
                source.note(
                    "embedding_spread", f"Read the lists as {matrix.shape[1]:,} columns of numbers in", name
                )
                spread[name] = parts_of(name, matrix)
                continue
            texts = as_cells(texts) if pa.types.is_nested(texts.type) else texts
            context = (silent, Conventions()) if name in skip else (source, conventions)
            try:
                converted[name] = convert(name, texts, cells.lines, *context, is_label=name in labels)
            except Ambiguity:
                if name in skip or (conventions.is_complete and not refuses):
                    converted[name] = read_words(Column.of(name, texts, cells.lines, silent), is_label=False)
                elif conventions.is_complete:
                    raise
    for name, values in converted.items():
        if name not in skip:
            warn_of_infinities(name, values, cells.lines, source)
    source.forget(NESTED, [*spread, *labels])  # A target's lists are read later, as its labels.
    return {
        part: values
        for name in positions
        for part, values in (spread.get(name) or {name: converted[name]}).items()
    }


def _positions(names: list[str], source: Source, skip: Collection[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if positions.setdefault(name, position) != position and name not in skip:
            advice = remedy(cli=", or give --header if these are not the columns' names", python="")
            raise InputError(
                f"Columns {positions[name] + 1} and {position + 1} of {source} are both called {name!r}. "
                f"Rename one of them{advice}."
            )
    return positions


def write_without(
    source: str | Path, out: str | Path, drop: Collection[str], options: ReadOptions = AUTOMATIC
) -> None:
    """Write ``source`` to ``out`` in the same format, without the columns that ``drop`` names.

    Every other value stays as it was. A text file is compressed as the name of ``out`` asks.
    """
    table = open_to_copy(source := Path(source), out := Path(out), options)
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
    """As ``write_without``, but the distinct texts of one ``column`` go through ``change``, in one batch."""
    table = open_to_copy(source := Path(source), out := Path(out), options)
    cells = table.cells()
    column = find_column(column, cells.names, source.name)
    values = cells.column(cells.names.index(column)).unique().to_pylist()
    old = [value for value in values if value and isinstance(value, str)]
    new = {
        before: after
        for before, after in zip(old, change(old) if old else [], strict=True)
        if before != after
    }
    with replacing(out) as partial:
        table.write(Edit(column=column, new=new), partial, out)


def open_to_copy(source: Path, out: Path, options: ReadOptions) -> TableFile:
    """The table, if it can be written to ``out``, where nothing may be yet."""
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
    if suffix not in (*table.suffixes, *([format_suffix(source)] if source.is_file() else [])):
        raise InputError(
            f"{out.name} names another format than that of {source.name}, and values stay exactly as they "
            f"are only in the same one. Give --out a name that ends in {table.suffixes[0]}."
        )
    return table
