"""Writing a table file again without some of its columns."""

from collections.abc import Collection
from pathlib import Path

from enoughdata._errors import InputError
from enoughdata._files import replacing
from enoughdata.data._streams import reading
from enoughdata.data._table._formats import format_suffix, open_table
from enoughdata.data._table._names import find_column
from enoughdata.data._table._options import AUTOMATIC, ReadOptions
from enoughdata.data._table._source import Source


def write_without(
    source: str | Path, out: str | Path, drop: Collection[str], options: ReadOptions = AUTOMATIC
) -> None:
    """Write ``source`` to ``out`` in the same format, without the columns that ``drop`` names.

    Every other value stays as it was. A text file is compressed as the name of ``out`` asks.
    """
    source, out = Path(source), Path(out)
    with reading(source):
        if out.exists() and out.samefile(source):
            raise InputError(
                f"{out} is the input itself, which is never overwritten. Give --out another name."
            )
        table = open_table(Source(source, options))
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file.")
    suffix = format_suffix(out) if table.is_text else out.suffix.lower()
    if suffix not in (*table.suffixes, format_suffix(source)):
        raise InputError(
            f"{out.name} names another format than that of {source.name}, and values stay exactly as they "
            f"are only in the same one. Give --out a name that ends in {table.suffixes[0]}."
        )
    names = table.cells().names
    dropped = {find_column(name, names, source.name) for name in drop}
    if dropped.issuperset(names):
        raise InputError(f"No column of {source.name} would be left. Keep at least one.")
    with replacing(out) as partial:
        table.write_without(dropped, partial, out)
