"""Reading a user's table file into typed columns, with every guess on record."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, listing, suggest
from enoughdata.data._files import reading


@dataclass(frozen=True)
class ReadOptions:
    """What a file may leave open. Each field is the command line's flag of the same name."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: int | None = None
    sheet: str | None = None
    max_cells: int = 200_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """A file's content, and what the user should know about how it was read."""

    frame: pd.DataFrame
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    lines: np.ndarray


AUTOMATIC = ReadOptions()


def read_table(
    path: Path, options: ReadOptions = AUTOMATIC, *, labels: Collection[str] = (), skip: Collection[str] = ()
) -> Table:
    """Read a delimited file."""
    with reading(path):
        frame = pd.read_csv(path, sep=options.delimiter or ",", encoding=options.encoding, na_values=["?"])
    frame = frame.rename(columns=str.strip)
    texts = frame.select_dtypes(exclude="number").columns
    frame = frame.astype(dict.fromkeys(texts, "str")).astype(dict.fromkeys(texts, "category"))
    return Table(frame, (), (), np.arange(len(frame)) + 2)


def find_column(name: str, columns: Iterable[str], source: object) -> str:
    """The column that the user means by ``name``: itself, or the only one equal but for case and spaces."""
    columns = list(columns)
    if name in columns:
        return name
    fits = [column for column in columns if column.casefold().split() == name.casefold().split()]
    if len(fits) > 1:
        raise InputError(f"Column {name!r} could be {listing(fits)} in {source}. Type one of them exactly.")
    if not fits:
        raise InputError(f"Column {name!r} is not in {source}. {suggest(name, columns)}")
    return fits[0]
