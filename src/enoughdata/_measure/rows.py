"""Items that are the lines of a text file, or the rows of a table. Text is copied as it stands."""

import json
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._curves.arguments import check_groups
from enoughdata._errors import InputError, count
from enoughdata._io.bytes import COMPRESSED
from enoughdata._io.class_folders import split_column, splits_in, tested_split
from enoughdata._io.columns import find_column, fold, matches
from enoughdata._io.formats.csv import Delimited, top_of_table
from enoughdata._io.formats.exports import answer_column, bookkeeping, item_column
from enoughdata._io.formats.json import JsonLines, array_copier
from enoughdata._io.identifiers import filled_down
from enoughdata._io.tables.files import format_suffix, open_table, read_table
from enoughdata._io.tables.grid import Cells
from enoughdata._io.tables.source import RowCopier, Source, Text, open_text
from enoughdata._measure.content import Content, grouping_note, identifier_to_group_by, named_files
from enoughdata._measure.items import (
    NO_ROWS,
    ItemOptions,
    Items,
    Labels,
    Tested,
    digests_of,
    groups_by_name,
    hashable,
    own_splits,
    referred_from,
)
from enoughdata._notes import Note

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".parquet",
    ".pq",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".xlsb",
    ".ods",
    ".arff",
    ".jsonl",
    ".ndjson",
)
_TARGETS = ("label", "labels", "class", "target", "category", "y")
_SAMPLE = 20
_ROWS_COMPARED = 200  # A value that comes again among so many rows is no column's name.


def read_text(path: Path, options: ItemOptions) -> Items:
    """A table, if the text has a header that names the target among several columns. Otherwise its lines."""
    text = open_text(Source(path, options.reading))
    top = top_of_table(text)
    if top and len(top.names) > 1 and (_names_target(top.names, options) or _hides_header(top, options)):
        return read_rows(path, options)
    if options.target and not options.is_test:
        raise InputError(
            f"No header in {path.name} names a column {options.target!r}. If the file is a table, check that "
            "name, or give --header or --delimiter. If each line is an item, leave out --target."
        )
    return read_lines(text, options)


def _names_target(names: Sequence[str], options: ItemOptions) -> bool:
    targets = [fold(options.target)] if options.target else _TARGETS
    return any(fold(name) in targets for name in names)


def _hides_header(cells: Cells, options: ItemOptions) -> bool:
    """Whether the first row of data names the target, as it does when a title was taken for the header."""
    if options.reading.header is not None or _names_target(cells.names, options):
        return False
    for _, column in cells.items():
        first, *others = column[:_ROWS_COMPARED].to_pylist()
        if _names_target([first], options) and first not in others and any(others):
            return True
    return False


def read_lines(text: Text, options: ItemOptions) -> Items:
    """An item a line, such as a sentence, or a path and its label."""
    records = text.line_copier()
    lines = [line.strip() for line in records.texts]
    return _from_texts(text.source.path, options, "a text file", records, lines)


def read_values(values: list[Any], path: Path, options: ItemOptions) -> Items:
    """An item a member of a JSON list that is no table."""
    records = array_copier(values)
    texts = [
        value if isinstance(value, str) else text for value, text in zip(values, records.texts, strict=True)
    ]
    return _from_texts(path, options, "a JSON list", records, texts)


def _from_texts(path: Path, options: ItemOptions, format: str, records: RowCopier, texts: list[str]) -> Items:
    words = [[*re.split(r"\s*[\t|,;]\s*|\s+", text, maxsplit=2), ""] for text in texts]
    columns = {
        "line": texts,
        "first word": [own[0] if own[1] else "" for own in words],
        "second word": [own[1] for own in words],
    }
    files = named_files(columns, [path.parent, *options.folders], len(texts))

    def write(rows: np.ndarray, place: Path, tested: Tested | None) -> Path:
        records.write(rows, place)
        return place

    return Items(
        format=format,
        noun="example",
        suffix=suffix_of(path),
        write=write,
        digests=_digests(texts, files.digests),
        content=Content(files.signals) if files.signals else Content.of_texts(texts),
        columns=columns,
        groups=groups_by_name(texts, options.group),
        referred=_referred(path, columns),
    )


def read_rows(path: Path, options: ItemOptions) -> Items:
    """An item a labelled row, read as an audit reads it."""
    table = open_table(Source(path, options.reading))
    cells = table.cells()
    if isinstance(table, Delimited) and _hides_header(cells, options):
        line = cells.lines[0]
        raise InputError(
            f"Line {line} of {path.name} looks like a header, and so does a line above it. Give --header the "
            f"line that names the columns, as in --header {line}."
        )
    records = table.row_copier()
    frame, target, group, notes = _read_values(path, cells.names, options)
    kept = _labelled(frame, target, options)
    if len(kept) < len(frame):
        said = f"Left out {count(len(frame) - len(kept), 'row')} without a label."
        notes.append(Note.info("unlabelled_left_out", said))
    if group:
        check_groups(frame[group], np.isin(np.arange(len(frame)), kept), path.name)
    columns = _texts_by_column(frame.iloc[kept])
    files = named_files(columns, [path.parent, *options.folders], len(kept))
    split = split_column(frame)
    no_inputs = [name for name in (target, split) if name]
    no_inputs += [*bookkeeping(frame), *files.columns]
    inputs = frame.drop(columns=no_inputs)
    if options.group is None:
        group = item_column(frame) or identifier_to_group_by(inputs, options.trust, frame.get(target))
        if group:
            notes.append(grouping_note(group))
    groups = _groups(filled_down(frame[group]).iloc[kept]) if group else None
    frame = frame.iloc[kept]
    held_out, set_apart = _own_splits(splits_in(frame[split]).tolist() if split else [])

    def write(rows: np.ndarray, place: Path, tested: Tested | None) -> Path:
        records.write(kept[np.concatenate([rows, tested.rows if tested else NO_ROWS])], place)
        return place

    return Items(
        format="JSON" if format_suffix(path) in JsonLines.suffixes else "a table",
        noun="row",
        takes_target=True,
        suffix=suffix_of(path),
        write=write,
        digests=_digests([records.texts[row] for row in kept], files.digests),
        content=Content(files.signals, inputs.iloc[kept].reset_index(drop=True).rename(columns=fold)),
        shared=records.head.encode(),
        columns=columns | {name: frame[name].astype(str).tolist() for name in frame.select_dtypes("integer")},
        labels=_labels(_values(frame[target])) if target else None,
        groups=groups,
        held_out=held_out,
        set_apart=set_apart,
        referred=_referred(path, columns),
        notes=notes,
    )


def _read_values(
    path: Path, names: list[str], options: ItemOptions
) -> tuple[pd.DataFrame, str | None, str | None, list[Note]]:
    """The typed table without marks for "no label", the columns of its target and its group, and notes."""
    target = _column(options.target, names, path, options)
    if target is None:
        target = next((name for name in names if fold(name) in _TARGETS), None)
    group = _column(options.group, names, path, options)
    used = [name for name in (target, group) if name]
    table = read_table(path, options.reading, labels=[target] if target else [], skip=set(names) - set(used))
    target = target or answer_column(table.frame)
    if target and not options.is_test:
        table = table.without_marks(target, options.reading)
    # The script reads the values, so only what decides which rows count is told.
    notes = [note for note in table.notes if note.code.startswith(("skipped_", "no_label_"))]
    return table.frame, target, group, notes


def _column(name: str | None, names: list[str], path: Path, options: ItemOptions) -> str | None:
    """The column that an option names, if it names one. A test set need not have it."""
    if name is None or (options.is_test and not matches(name, names)):
        return None
    return find_column(name, names, path.name)


def _labelled(frame: pd.DataFrame, target: str | None, options: ItemOptions) -> np.ndarray:
    """The rows with a label. A test set stays as it is, and so does a table whose guessed target is empty."""
    if target is None or options.is_test or (options.target is None and frame[target].isna().all()):
        return np.arange(len(frame))
    return np.flatnonzero(frame[target].notna())


def _own_splits(splits: list[str | None]) -> tuple[np.ndarray | None, np.ndarray]:
    """The rows that an audit tests on, and those of a third split, which a script may need for itself."""
    held_out, set_apart = own_splits(splits)
    if held_out is not None and len(set_apart) and tested_split(splits) == "test":
        return set_apart, held_out
    return held_out, set_apart


def _values(column: pd.Series) -> list[Any]:
    return column.astype(object).where(column.notna(), None).tolist()


def _groups(column: pd.Series) -> list[Hashable]:
    """The groups as texts, since a test set's column may have another type."""
    values = _values(column)
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return [None if value is None else str(value) for value in whole]


def _texts_by_column(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """The columns of text. A cell such as ``{"path": "a.wav"}`` or ``["a.jpg"]`` counts as its first path."""
    columns = {}
    for name, column in frame.items():
        if column.dtype.kind == "O":
            columns[str(name)] = [_path_within(value) for value in _values(column)]
    return columns


def _path_within(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("{", "[")):
        found = re.search(r'"([^"\n]{1,300}\.[A-Za-z]\w{1,4})"', value)
        return found[1] if found else None
    return value


def _labels(values: Sequence[Any]) -> Labels | None:
    """Each row's labels, or None for a column of quantities or free text, most of whose values occur once."""
    labels = [_labels_in(value) for value in values]
    return labels if 2 * len({label for own in labels for label in own}) <= len(values) else None


def _labels_in(value: Any) -> list[Hashable]:
    if isinstance(value, str) and value[:1] == "[":
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    listed = map(hashable, value if isinstance(value, list) else [value])
    return [label for label in listed if label is not None]


def _digests(texts: Sequence[str], files: Sequence[bytes]) -> np.ndarray:
    spelt = (text.strip().encode(errors="surrogatepass") for text in texts)
    return digests_of(map(bytes.__add__, spelt, files))


def _referred(path: Path, columns: Mapping[str, Sequence[Any]]) -> list[Path]:
    naming = [values for values in columns.values() if referred_from(path.parent, values[:_SAMPLE])]
    return referred_from(path.parent, (value for values in naming for value in values))


def suffix_of(path: Path) -> str:
    """``.csv``, or ``.csv.gz``."""
    return format_suffix(path) + (path.suffix if path.suffix.lower() in COMPRESSED else "")
