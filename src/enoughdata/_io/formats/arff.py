"""ARFF, the format of Weka and OpenML. SciPy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Iterator

import numpy as np

from enoughdata._errors import InputError
from enoughdata._io.columns import tidy
from enoughdata._io.tables.grid import Converted, Grid
from enoughdata._io.tables.source import Text

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_VALUE = re.compile(rf"(?:^|[,\t])[ ]*((?:\d+ +)?(?:{_QUOTED})|[^,\t]*)")
_WEIGHT = re.compile(r",\s*\{[\d.eE+-]+\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def is_arff(text: Text) -> bool:
    """Whether the first line that is no comment names a relation."""
    return next(_statements(text), (0, ""))[1].lower().startswith("@relation")


def read_arff(text: Text) -> Converted:
    """A value that a sparse row leaves out is 0, or the first of the attribute's categories."""
    source, statements, names, unsaid = text.source, _statements(text), [], []
    for _, line in statements:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            if (kind := attribute[2]).lower().startswith("relational"):
                raise InputError(f"{source} has tables inside its cells. Flatten it, to one value a cell.")
            names.append(tidy(_unquoted(attribute[1])))
            unsaid.append(_unquoted(_values(kind.strip("{} "))[0]) if kind.startswith("{") else "0")

    def row(number: int, line: str) -> list[str]:
        line = _WEIGHT.sub("", line)
        try:
            if line.startswith("{"):
                cells = list(unsaid)
                for position, value in (pair.split(None, 1) for pair in _values(line.strip("{} ")) if pair):
                    cells[int(position)] = _unquoted(value)
                return cells
            if len(values := _values(line)) == len(names):
                return list(map(_unquoted, values))
        except (ValueError, IndexError):
            pass
        raise InputError(
            f"Line {number} of {source} does not fit its {len(names):,} attributes. Mend that line."
        )

    grid = Grid(((number, row(number, line)) for number, line in statements), source)
    if not len(grid):
        raise InputError(f"{source} has no rows after @data. Export the table again.")
    return Converted(grid.cells(names, range(len(names)), np.arange(len(grid))), source)


def _statements(text: Text) -> Iterator[tuple[int, str]]:
    with text.lines() as lines:
        for number, line in enumerate(map(str.strip, lines), 1):
            if line and not line.startswith("%"):
                yield number, line


def _values(line: str) -> list[str]:
    return [value.strip() for value in _VALUE.findall(line)]


def _unquoted(value: str) -> str:
    if not re.fullmatch(_QUOTED, value):
        return "" if value == "?" else value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
