"""Writing a table file again, without some of its columns or with the texts of one changed."""

from collections.abc import Callable, Collection
from pathlib import Path

from enoughdata._errors import InputError
from enoughdata._files import check_new_place, replacing
from enoughdata._reading._names import find_column
from enoughdata._reading._streams import reading
from enoughdata._reading.table._converted import Converted
from enoughdata._reading.table._edit import Edit
from enoughdata._reading.table._formats import TableFile, format_suffix, open_table
from enoughdata._reading.table._options import AUTOMATIC, ReadOptions
from enoughdata._reading.table._source import Source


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
