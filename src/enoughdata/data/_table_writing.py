"""Writing a table file again without some of its columns."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from enoughdata._errors import InputError
from enoughdata._files import replacing
from enoughdata.data._table import AUTOMATIC, ReadOptions


def write_without(source: Path, out: Path, drop: Collection[str], options: ReadOptions = AUTOMATIC) -> None:
    """Write ``source`` to ``out`` without the columns in ``drop``."""
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the input itself. Give --out another name.")
    delimiter = options.delimiter or ","
    frame = pd.read_csv(source, sep=delimiter, encoding=options.encoding, dtype=str, na_filter=False)
    with replacing(out) as partial:
        kept = frame[[name for name in frame if name.strip() not in drop]]
        kept.to_csv(partial, sep=delimiter, encoding=options.encoding, index=False)
