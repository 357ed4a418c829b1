"""Reading a table file into typed columns, with every guess on record."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from enoughdata._errors import InputError
from enoughdata._reading._streams import reading
from enoughdata._reading.table._column import Column
from enoughdata._reading.table._formats import open_table
from enoughdata._reading.table._grid import Cells
from enoughdata._reading.table._names import matches
from enoughdata._reading.table._options import AUTOMATIC, ReadOptions
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._types import Ambiguity, Conventions, Values, convert
from enoughdata._reading.table._words import read_words

_MOST_WARNINGS = 20


@dataclass(frozen=True, eq=False)
class Table:
    """A file's content, and what the user should know about how it was read.

    The columns of ``frame`` are int64, float64, datetime64, or categories of strings. ``notes`` tell of
    guesses and of what was skipped, ``warnings`` of values that may be wrong. ``lines`` gives each row's
    line in a text file, or its row in a sheet or a Parquet file.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    lines: np.ndarray


def read_table(
    path: str | Path,
    options: ReadOptions = AUTOMATIC,
    *,
    labels: Collection[str] = (),
    skip: Collection[str] = (),
) -> Table:
    """Read a CSV, TSV, Excel, Parquet or JSON Lines file, or refuse it if it has two readings.

    ``labels`` names the targets, whose classes are merged across case and spaces. ``skip`` names columns
    that will not be used: they stay in the frame, but never stop the reading and are never remarked on.
    Both are matched as by ``find_column``, and a name that fits nothing is passed over.
    """
    source = Source(Path(path), options)
    with reading(source.path):
        cells = open_table(source).cells()
        labels, skip = (
            {fit for name in names for fit in matches(name, cells.names)} for names in (labels, skip)
        )
        columns, lines = _convert_all(cells, source, labels, skip), cells.lines
    del cells  # the text is larger than the frame, and need not be held beside two copies of it
    frame = pd.DataFrame(columns)
    if _ends_in_totals(frame):
        source.warnings.append(
            f"The last row, on {source.at([lines[-1]])}, looks like totals. If so, delete it."
        )
    warnings = source.warnings[:_MOST_WARNINGS]
    if more := len(source.warnings) - len(warnings):
        warnings.append(f"There are {more:,} more such warnings about {source}.")
    return Table(frame, tuple(source.notes), tuple(warnings), lines)


def _convert_all(cells: Cells, source: Source, labels: set[str], skip: set[str]) -> dict[str, Values]:
    """Columns with two readings wait until the others have shown the file's conventions."""
    positions = _positions(cells.names, source, skip)
    conventions, unheard = Conventions(), Source(source.path, source.options)
    converted: dict[str, Values] = {}
    for conventions.is_complete in (False, True):
        for name in [name for name in positions if name not in converted]:
            texts = cells.column(positions[name])
            context = (unheard, Conventions()) if name in skip else (source, conventions)
            try:
                converted[name] = convert(name, texts, cells.lines, *context, is_label=name in labels)
            except Ambiguity:
                if name in skip:
                    converted[name] = read_words(Column.of(name, texts, cells.lines, unheard), is_label=False)
                elif conventions.is_complete:
                    raise
    return {name: converted[name] for name in positions}


def _positions(names: list[str], source: Source, skip: set[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if positions.setdefault(name, position) != position and name not in skip:
            raise InputError(
                f"Columns {positions[name] + 1} and {position + 1} of {source} are both called {name!r}. "
                "Rename one of them, or give --header if these are not the columns' names."
            )
    return positions


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether the last row is the sum of the others in two columns, or in the only one, of varied numbers."""
    numbers = frame.select_dtypes("number").iloc[:, :20].astype(float).replace([np.inf, -np.inf], np.nan)
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    is_sum = (
        np.isclose(above.sum(), last, rtol=1e-6, atol=0) & ((above > 0).sum() >= 5) & (last > above.max())
    )
    return bool(is_sum.any() and is_sum.sum() >= min(2, len(is_sum)))
