"""JSON Lines, and one JSON array of objects. The objects' keys are the columns."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._errors import InputError
from enoughdata._io.bytes import allow_nesting
from enoughdata._io.columns import tidy
from enoughdata._io.formats.exports import read_nested
from enoughdata._io.tables.grid import Cells, Converted, Grid, as_text, from_records
from enoughdata._io.tables.source import NESTED, Edit, Excerpt, Text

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
                        self.source.note("nested_values", NESTED, key)
            row = [as_text(record.get(key)) for key in self._keys]
            if not any(row):
                self.source.note("skipped_empty_rows", "Skipped objects that hold no values.")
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


_BETWEEN = re.compile(r"[\s,]*")


def read_json_array(text: Text) -> "JsonArray | Converted":
    """A table, or the nested export of a labelling tool."""
    source = text.source
    source.unit = "item"
    with text.lines() as file:
        content = file.read()
    allow_nesting(content, source, source.options)
    try:
        records = json.loads(content, object_pairs_hook=without_repeats)
        content.encode(), json.dumps(records, ensure_ascii=False).encode()  # Half a character fails here.
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}. Mend it, or export it again.") from None
    if odd := [number for number, record in enumerate(records, 1) if not isinstance(record, dict)]:
        raise InputError(f"In {source}, {source.at(odd)} should be an object, whose keys name the columns.")
    if export := read_nested(records, source):
        return export
    for key in {key: None for row in records for key, value in row.items() if isinstance(value, list | dict)}:
        source.note("nested_values", NESTED, key)
    return JsonArray(text, content, from_records(records, source).cells())


class JsonArray:
    suffixes: tuple[str, ...] = (".json",)
    is_text = True

    def __init__(self, text: Text, content: str, cells: Cells) -> None:
        self.source, self._text, self._content, self._cells = text.source, text, content, cells

    def cells(self) -> Cells:
        return self._cells

    def records(self) -> list[dict[str, Any]]:
        """The objects, with their values' own types."""
        return json.loads(self._content)

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        self._write((edited(spelling, edit) for spelling in self._objects()), path, name)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        objects = self._objects()
        self._write(
            (extended(objects[row], excerpt, place) for place, row in enumerate(excerpt.rows)), path, name
        )

    def _objects(self) -> list[str]:
        """Each as it was spelled."""
        content, decode, objects = self._content, json.JSONDecoder().raw_decode, []
        end = content.index("[") + 1
        for _ in self._cells.lines:
            start = gap.end() if (gap := _BETWEEN.match(content, end)) else end
            objects.append(content[start : (end := decode(content, start)[1])])
        return objects

    def _write(self, objects: Iterable[str], path: Path, name: Path) -> None:
        self._text.write(["[\n", ",\n".join(objects), "\n]\n"], path, name)
