"""One JSON array of objects, whose keys are the columns."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from enoughdata._errors import InputError
from enoughdata._reading._json import allow_nesting
from enoughdata._reading.table._converted import Converted, from_records
from enoughdata._reading.table._edit import Edit, Excerpt
from enoughdata._reading.table._exports import read_nested
from enoughdata._reading.table._grid import Cells
from enoughdata._reading.table._json_lines import edited, extended, without_repeats
from enoughdata._reading.table._source import NESTED
from enoughdata._reading.table._text import Text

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
        source.note(NESTED, key)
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
