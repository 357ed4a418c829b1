"""``enoughdata trim``."""

from pathlib import Path
from typing import Annotated

import typer

from enoughdata.cli import _options as options


def trim(
    context: typer.Context,
    data: options.Data,
    audit: Annotated[Path, typer.Option("--from", metavar="DIR", help="The folder of an earlier audit.")],
    out: Annotated[Path, typer.Option(metavar="PATH", help="The file to write, in the format of DATA.")],
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    max_cells: options.MaxCells = None,
) -> None:
    """Write a table without the columns that an audit found unrelated."""
    from enoughdata._audit._trim import trim_files

    print(*trim_files(data, audit, out, options.reading_options(context)), sep="\n")
