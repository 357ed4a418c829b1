"""ARFF, the format of Weka and OpenML. SciPy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Iterator
from contextlib import suppress

from enoughdata._errors import InputError
from enoughdata._io.columns import tidy
from enoughdata._io.tables.grid import Converted, Grid
from enoughdata._io.tables.source import Source, Text

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*(?P<type>.*)")
_VALUE = re.compile(rf"(?:^|[,\t])[ ]*((?:\d+ +)?(?:{_QUOTED})|[^,\t]*)")
_WEIGHT = re.compile(r",\s*\{[\d.eE+-]+\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def is_arff(text: Text) -> bool:
    """Whether the first line that is no comment names a relation."""
    _, first = next(_statements(text), (0, ""))
    return first.lower().startswith("@relation")


def read_arff(text: Text) -> Converted:
    """Read the attributes, and then the rows after ``@data``."""
    source = text.source
    statements = _statements(text)
    names = []
    defaults = []
    for _, line in statements:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(tidy(_unquoted(attribute["name"])))
            defaults.append(_default(attribute["type"], source))

    grid = Grid(((number, _row(number, line, defaults, source)) for number, line in statements), source)
    if not len(grid):
        raise InputError(f"{source} has no rows after @data. Export the table again.")
    return Converted(grid.all_cells(names), source)


def _statements(text: Text) -> Iterator[tuple[int, str]]:
    """The numbered lines that are neither blank nor comments."""
    with text.lines() as lines:
        for number, line in enumerate(map(str.strip, lines), 1):
            if line and not line.startswith("%"):
                yield number, line


def _default(attribute_type: str, source: Source) -> str:
    """The value that a sparse row leaves out: 0, or the first of the attribute's categories."""
    if attribute_type.lower().startswith("relational"):
        raise InputError(f"{source} has tables inside its cells. Flatten it, to one value a cell.")
    if attribute_type.startswith("{"):
        return _unquoted(_values(attribute_type.strip("{} "))[0])
    return "0"


def _row(number: int, line: str, defaults: list[str], source: Source) -> list[str]:
    line = _WEIGHT.sub("", line)
    if line.startswith("{"):
        with suppress(ValueError, IndexError):
            cells = list(defaults)
            for position, value in (pair.split(None, 1) for pair in _values(line.strip("{} ")) if pair):
                cells[int(position)] = _unquoted(value)
            return cells
    else:
        cells = list(map(_unquoted, _values(line)))
        if len(cells) == len(defaults):
            return cells
    raise InputError(
        f"Line {number} of {source} does not fit its {len(defaults):,} attributes. Mend that line."
    )


def _values(line: str) -> list[str]:
    return [value.strip() for value in _VALUE.findall(line)]


def _unquoted(value: str) -> str:
    if value == "?":
        return ""
    if not re.fullmatch(_QUOTED, value):
        return value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
