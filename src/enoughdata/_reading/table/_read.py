"""Reading a table file into typed columns, with every guess on record."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from enoughdata._errors import InputError, remedy
from enoughdata._reading._marks import without_marks
from enoughdata._reading._names import matches, spelled_like
from enoughdata._reading._streams import reading
from enoughdata._reading.table._column import Column
from enoughdata._reading.table._exports import with_answers
from enoughdata._reading.table._formats import open_table
from enoughdata._reading.table._grid import Cells
from enoughdata._reading.table._joint import JointSource, as_cells, joint_lines
from enoughdata._reading.table._options import AUTOMATIC, ReadOptions
from enoughdata._reading.table._source import NESTED, Source
from enoughdata._reading.table._types import Ambiguity, Conventions, Values, convert, warn_of_infinities
from enoughdata._reading.table._vectors import as_vectors, parts_of
from enoughdata._reading.table._words import read_words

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
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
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
) -> tuple[list[pd.DataFrame], list[str]]:
    """A table and perhaps its test set, as by `read_table`, with the warnings and the notes.

    A column that is not plainly numbers or dates in both files is typed once, from the cells of both.
    The second file's columns are spelled as the first file's.
    """
    tables, said = read_together(paths, options, labels=labels, skip=skip)
    return [table.frame for table in tables], said


def read_together(
    paths: Sequence[Path], options: ReadOptions, *, labels: Collection[str], skip: Collection[str]
) -> tuple[list[Table], list[str]]:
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
        said += [f"{source}: {sentence}" for sentence in (*table.warnings, *table.notes)]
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
        warnings.append(f"There are {more:,} more such warnings about {source}.")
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
                source.note(f"Read the lists as {matrix.shape[1]:,} columns of numbers in", name)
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
