"""JSON Lines: one object a line, whose keys are the columns."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._errors import InputError
from enoughdata._reading._json import allow_nesting
from enoughdata._reading._names import tidy
from enoughdata._reading.table._edit import Edit, Excerpt
from enoughdata._reading.table._grid import Cells, Grid, as_text
from enoughdata._reading.table._source import NESTED
from enoughdata._reading.table._text import Text

_PUNCTUATION = re.compile(r"\s*[{:,]?\s*")


class JsonLines:
    suffixes: tuple[str, ...] = (".jsonl", ".ndjson", ".json")
    is_text = True

    def __init__(self, text: Text) -> None:
        self.text, self.source = text, text.source
        self._keys: dict[str, int] = {}
        with text.lines() as lines:
            try:
                self._grid = Grid(self._rows(lines), self.source)
            except UnicodeEncodeError as error:
                raise InputError(
                    f"{self.source} has half a character, {error.object[error.start]!a}. Delete it."
                ) from None
        if not len(self._grid):
            raise InputError(f"{self.source} is empty. Export the table again.")

    def cells(self) -> Cells:
        names = [tidy(key) for key in self._keys]
        return self._grid.cells(names, range(len(names)), np.arange(len(self._grid)))

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        with self.text.lines() as lines:
            self.text.write((edited(line, edit) if line.strip() else line for line in lines), path, name)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        wanted = {line: place for place, line in enumerate(self._grid.lines[list(excerpt.rows)].tolist())}
        records = [""] * len(wanted)
        with self.text.lines() as lines:
            for number, line in enumerate(lines, 1):
                if (place := wanted.get(number)) is not None:
                    records[place] = extended(line, excerpt, place) + "\n"
        self.text.write(records, path, name)

    def _rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        decoder = json.JSONDecoder(object_pairs_hook=without_repeats)
        deepest = self.source.options.deepest
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if line.count("{") + line.count("[") > deepest:
                allow_nesting(line, f"Line {number} of {self.source}", self.source.options)
            try:
                if not line.lstrip().startswith("{"):
                    raise ValueError(f"it starts with {line.lstrip()[0]!r}")
                record = decoder.decode(line)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"Line {number} of {self.source} is not one JSON object: {getattr(error, 'msg', error)}. "
                    "Write each row as an object on a line of its own, or all of them in one array."
                ) from None
            for key, value in record.items():
                if key not in self._keys:
                    self._keys[key] = len(self._keys)
                    if isinstance(value, list | dict):
                        self.source.note(NESTED, key)
            row = [as_text(record.get(key)) for key in self._keys]
            if not any(row):
                self.source.note("Skipped objects that hold no values.")
            yield number, row


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"it has the key {max(record, key=keys.count)!r} twice")
    return record


def extended(line: str, excerpt: Excerpt, place: int) -> str:
    """An object with the values that the excerpt adds to its row at ``place``."""
    opened = edited(line, Edit(drop=excerpt.added)).rstrip().removesuffix("}").rstrip()
    added = json.dumps({title: values[place] for title, values in excerpt.added.items()})
    return f"{opened}{'' if opened.endswith('{') else ', '}{added[1:]}"


def edited(line: str, edit: Edit) -> str:
    """An object less some keys, and with new texts. A round trip would lose the spelling of the rest."""
    decode = json.JSONDecoder().raw_decode

    def next_token(position: int) -> int:
        punctuation = _PUNCTUATION.match(line, position)
        return punctuation.end() if punctuation else position

    first = start = end = next_token(0)
    kept = ""
    while line[start] != "}":
        key, colon = decode(line, start)
        previous, (value, end) = end, decode(line, opening := next_token(colon))
        if tidy(key) not in edit.drop:
            spelling = line[opening:end]
            if isinstance(value, str) and tidy(key) == edit.column and value in edit.new:
                spelling = json.dumps(edit.new[value], ensure_ascii=spelling.isascii())
            kept += line[previous if kept else start : opening] + spelling
        start = next_token(end)
    return line[:first] + kept + line[end:]
