"""Users' table files: a format gives named columns of cells, and each column is then given its type."""

from enoughdata._reading._names import find_column
from enoughdata._reading.table._frames import tidy_frames, typed_together
from enoughdata._reading.table._options import ReadOptions
from enoughdata._reading.table._read import Table, read_table, read_tables

__all__ = [
    "ReadOptions",
    "Table",
    "find_column",
    "read_table",
    "read_tables",
    "tidy_frames",
    "typed_together",
]
