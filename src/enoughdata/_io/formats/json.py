"""JSON Lines, and one JSON array of objects. The objects' keys are the columns.

An edited file is spliced from the original's text, because a round trip would lose the spelling of the rest.
"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._errors import InputError
from enoughdata._io.bytes import allow_nesting, create_compressed
from enoughdata._io.columns import tidy
from enoughdata._io.formats.exports import may_be_nested, read_nested
from enoughdata._io.tables.grid import Cells, Converted, Grid, as_text, cells_of_records
from enoughdata._io.tables.source import Edit, Excerpt, RowCopier, Text

_BETWEEN_TOKENS = re.compile(r"\s*[{:,]?\s*")
_decode_at = json.JSONDecoder().raw_decode


def read_json_lines(text: Text) -> "JsonLines | Converted":
    """Read one object a line: a table, or the nested export of a labelling tool."""
    table = JsonLines(text)
    names = table.cells().names
    if not may_be_nested(names):
        return table
    export = read_nested([json.loads(line) for line in text.all_lines() if line.strip()], text.source)
    if export is None:
        return table
    text.source.forget_nested(names)
    text.source.unit = "item"
    export.make_copier = text.line_copier
    return export


def read_json_array(text: Text) -> "JsonArray | Converted":
    """Read one array of objects: a table, or the nested export of a labelling tool."""
    source = text.source
    source.unit = "item"
    with text.lines() as file:
        content = file.read()
    allow_nesting(content, source, source.options)
    try:
        records = json.loads(content, object_pairs_hook=_without_repeats)
        json.dumps(records, ensure_ascii=False).encode()  # Half a character fails here.
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}. Mend it, or export it again.") from None
    if odd := [number for number, record in enumerate(records, 1) if not isinstance(record, dict)]:
        raise InputError(f"In {source}, {source.at(odd)} should be an object, whose keys name the columns.")

    if export := read_nested(records, source):
        export.make_copier = lambda: array_copier(records)
        return export
    nested = (key for record in records for key, value in record.items() if isinstance(value, list | dict))
    for key in dict.fromkeys(nested):
        source.note_nested(key)
    return JsonArray(text, content, cells_of_records(records, source))


def array_copier(values: list[Any]) -> RowCopier:
    """A copier that writes some of the ``values`` as a JSON array."""
    texts = [json.dumps(value, separators=(",", ":")) for value in values]

    def write(rows: np.ndarray, path: Path) -> None:
        with create_compressed(path, path) as file:
            file.writelines([b"[", ",\n".join(texts[row] for row in rows).encode(), b"]\n"])

    return RowCopier(texts, write)


class JsonLines:
    """A table with one object a line."""

    suffixes: tuple[str, ...] = (".jsonl", ".ndjson", ".json")
    is_text = True

    def __init__(self, text: Text) -> None:
        self.source = text.source
        self._text = text
        self._keys: dict[str, None] = {}  # In the order of their first appearance.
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
        return self._grid.all_cells([tidy(key) for key in self._keys])

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        with self._text.lines() as lines:
            self._text.write((_edited(line, edit) if line.strip() else line for line in lines), path, name)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        self._text.write((f"{line}\n" for line in _excerpted(self._objects(), excerpt)), path, name)

    def row_copier(self) -> RowCopier:
        return self._text.row_copier(self._objects())

    def _objects(self) -> list[str]:
        """Each row's line."""
        lines = self._text.all_lines()
        return [lines[number - 1] for number in self._grid.lines]

    def _rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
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
                    self._keys[key] = None
                    if isinstance(value, list | dict):
                        self.source.note_nested(key)
            row = [as_text(record.get(key)) for key in self._keys]
            if not any(row):
                self.source.note("skipped_empty_rows", "Skipped objects that hold no values.")
            yield number, row


class JsonArray:
    """A table that is one array of objects."""

    suffixes: tuple[str, ...] = (".json",)
    is_text = True

    def __init__(self, text: Text, content: str, cells: Cells) -> None:
        self.source = text.source
        self._text = text
        self._content = content
        self._cells = cells

    def cells(self) -> Cells:
        return self._cells

    def records(self) -> list[dict[str, Any]]:
        """The objects, with their values' own types."""
        return json.loads(self._content)

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        self._write((_edited(spelling, edit) for spelling in self._objects()), path, name)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        self._write(_excerpted(self._objects(), excerpt), path, name)

    def row_copier(self) -> RowCopier:
        return array_copier(self.records())

    def _objects(self) -> list[str]:
        """Each object as it is spelled."""
        objects = []
        end = 0
        for _ in self._cells.lines:
            start = self._content.index("{", end)
            _, end = _decode_at(self._content, start)
            objects.append(self._content[start:end])
        return objects

    def _write(self, objects: Iterable[str], path: Path, name: Path) -> None:
        self._text.write(["[\n", ",\n".join(objects), "\n]\n"], path, name)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"it has the key {max(record, key=keys.count)!r} twice")
    return record


def _excerpted(objects: list[str], excerpt: Excerpt) -> Iterator[str]:
    """The excerpt's objects, each with the values that are added to it."""
    for place, row in enumerate(excerpt.rows):
        unclosed = _edited(objects[row], Edit(drop=excerpt.added)).rstrip().removesuffix("}").rstrip()
        if not unclosed.endswith("{"):
            unclosed += ", "
        added = json.dumps({title: values[place] for title, values in excerpt.added.items()})
        yield unclosed + added.removeprefix("{")


def _edited(text: str, edit: Edit) -> str:
    """The text of one object, without the dropped keys and with the new values."""

    def next_token(position: int) -> int:
        between = _BETWEEN_TOKENS.match(text, position)
        assert between  # The pattern also matches nothing.
        return between.end()

    first_key = next_token(0)
    key_start = first_key
    previous_end = first_key
    kept = ""
    while text[key_start] != "}":
        key, key_end = _decode_at(text, key_start)
        value_start = next_token(key_end)
        value, value_end = _decode_at(text, value_start)
        if tidy(key) not in edit.drop:
            spelling = text[value_start:value_end]
            if isinstance(value, str) and tidy(key) == edit.column and value in edit.new:
                spelling = json.dumps(edit.new[value], ensure_ascii=spelling.isascii())
            if kept:
                kept += text[previous_end:key_start]  # The comma.
            kept += text[key_start:value_start] + spelling
        previous_end = value_end
        key_start = next_token(value_end)
    return text[:first_key] + kept + text[previous_end:]
