"""Reading texts from Python, a table or folders of files, and a pool of them."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enoughdata._arrays import take
from enoughdata._data.dataset import Dataset, Examples, Items, Reading, Roles, Rows, make_dataset
from enoughdata._data.origin import Origin
from enoughdata._data.request import FileRequest, PythonRequest, groups_of_pool
from enoughdata._errors import InputError, listing, option
from enoughdata._files import check_new_place, new_folder
from enoughdata._io.batches import file_was_picked
from enoughdata._io.bytes import BOM
from enoughdata._io.class_folders import sort_into_classes, unlabelled_files
from enoughdata._io.columns import as_frame, as_strings, column_type, find_column, matches
from enoughdata._io.folders import TEXT_SUFFIXES, is_collection, is_text, list_data
from enoughdata._io.tables.files import read_table
from enoughdata._io.tables.source import AUTOMATIC, ReadOptions, Source, example, open_text
from enoughdata._io.tables.types import as_vectors
from enoughdata._notes import Note
from enoughdata._tables.labellings import labelling_alarms
from enoughdata._texts.corpus import as_texts
from enoughdata._texts.models import is_text_model


def recognises_files(request: FileRequest) -> bool:
    """Any folder or archive that is not of images is of texts."""
    if request.text is not None or is_collection(request.path.expanduser()):
        return True
    return _is_table_of_texts(request.options.model, lambda: request.tables)


def recognises_arrays(request: PythonRequest) -> bool:
    """A flat sequence is of texts if it has a string near its start."""
    if request.text is not None:
        return True
    if hasattr(request.X, "columns"):
        return _is_table_of_texts(request.options.model, request.tables)
    is_flat = isinstance(request.X, list | tuple) or len(getattr(request.X, "shape", ())) == 1
    return is_flat and any(isinstance(value, str) for value in islice(request.X, 100))


def _is_table_of_texts(model: Any, read: Callable[[], Reading]) -> bool:
    """A table is audited as texts for a model of texts, or by default if its one input is text."""
    if model is not None and str(model).strip().lower() != "auto":
        return is_text_model(model)
    inputs = list(read().train.inputs().values())
    return len(inputs) == 1 and column_type(inputs[0]) == "text" and as_vectors(inputs[0]) is None


def read_files(request: FileRequest) -> Dataset:
    """A table with a column of texts, or one folder of text files a class."""
    if not is_collection(request.path.expanduser()):
        return _dataset_of_texts(request.tables, request.text, request.options.trust)
    reading = _read_folders(request)
    if request.additions:
        reading = request.additions.joined_to(reading)
    return replace(_dataset_of_texts(reading, None), columns={}, media=list(reading.train.X.index))


def read_arrays(request: PythonRequest) -> Dataset:
    """A sequence of strings, or a frame with a column of them."""
    return _dataset_of_texts(request.tables(), request.text, request.options.trust)


def text_column(dataset: Dataset) -> str:
    """The name of the column that held the texts."""
    return str(dataset.train.frame.columns[0])


def _dataset_of_texts(reading: Reading, column: str | None, trusted: Collection[str] = ()) -> Dataset:
    """``X`` is a list of strings, and ``frame`` has them as its one column."""
    train = replace(reading.train, X=_as_table(reading.train.X, "text"))
    inputs = train.inputs()
    if column is not None:
        name = find_column(column, inputs, train.name)
    elif len(inputs) > 1:
        raise InputError(f"Say which of {listing(inputs)} holds the texts, with {option('text')}.")
    else:
        name = next(iter(inputs), "")
    kept = [name, *matches(train.roles.named.get("slice_by", name), inputs)]
    unused = [other for other in inputs if other not in kept]
    train = replace(train, roles=replace(train.roles, ignore=(*train.roles.ignore, *unused)))

    key = inputs[name].name if inputs else None
    test = reading.test
    if test is not None:
        test = replace(test, X=_as_table(test.X, key))
    dataset = make_dataset(replace(reading, train=train, test=test), "text")
    dataset = dataset.with_parts([_only_texts(part, key) for part in dataset.parts])
    if not any(text.strip() for text in dataset.train.X):
        raise InputError(f"Every text in {train.name} is empty. Check that it is the right data.")
    if len(dataset.cheaply_labelled):
        dataset = replace(dataset, unlabelled=_only_texts(dataset.unlabelled, key))
    beside = dataset.train.others[[inputs[other].name for other in unused]]
    return dataset.noting(*labelling_alarms(beside, dataset.train.y, trusted, are_inputs=False))


def _as_table(X: Any, column: Any) -> Any:
    return X if hasattr(X, "columns") else pd.DataFrame({column: as_texts(X)}, dtype=object)


def _only_texts(examples: Examples, column: Any) -> Examples:
    values = examples.frame[column]
    if values.count() and (held := column_type(values)) in ("number", "date"):
        raise InputError(
            f"Column {str(column)!r} holds {held}s, not texts. Name the texts' column with {option('text')}."
        )
    texts = as_texts(values)
    return replace(examples, X=texts, frame=pd.DataFrame({column: texts}, dtype=object))


def _read_folders(request: FileRequest) -> Reading:
    """A given test set takes the place of a ready-made one."""
    path = request.path
    options = request.read_options
    if request.text is not None:
        raise InputError(f"--text names a column, and {path} is no table. Leave it out.")
    files, _ = list_data(path.expanduser(), TEXT_SUFFIXES, options)
    if not any("/" in name for name in filter(is_text, files)):
        raise InputError(
            f"{path} has no subfolders of images or text files, only {listing(files, most=3) or 'empty ones'}. "
            "Give a table file, or a folder with one subfolder a class."
        )
    if given := [role for role, value in vars(request.roles).items() if value]:
        raise InputError(
            f"{option(given[0])} names a column, and {path} is text files, whose folders are their classes. "
            "Leave it out, or give a table with a column of texts."
        )

    def rows(texts: pd.DataFrame, place: Path) -> Rows:
        return Rows(texts, Roles("label", picked=file_was_picked(texts.index)), str(place))

    frame, notes = read_labelled_texts(path, options)
    is_test = frame.pop("is_test")
    test = rows(frame[is_test], path) if is_test.any() else None
    if request.test is not None:
        if test is not None:
            said = f"Tested on {request.test}, and left that ready-made test set out."
            notes.append(Note.info("ready_test_left_out", said))
        tested, of_test = read_labelled_texts(request.test, options)
        test = rows(tested, request.test)
        notes += [note.reworded(f"{request.test.name}: {note}") for note in of_test]
    origin = Origin(path.resolve().name, request.flags)
    return request.reading(rows(frame[~is_test], path), test, notes, origin)


def pool_from_files(request: FileRequest, dataset: Dataset) -> Items:
    """Text files at any depth of a folder or archive, or a table's column."""
    path = request.pool or request.path
    if is_collection(path.expanduser()):
        files, notes = read_text_files(path, request.read_options)
        if request.pool is None:
            unlabelled = unlabelled_files(files, request.read_options.marks)
            files = {name: files[name] for name in sorted(unlabelled)}
            notes = []  # They were given with the labelled files.
        pool = Items(None, np.arange(len(files)), media=list(files), path=path, notes=notes)
        return _with_texts(pool, [file.text for file in files.values()])
    if request.pool is None:
        table = dataset.unlabelled.frame
        pool = replace(dataset.items(dataset.unlabelled), path=request.path, table=request.tables.train.X)
    else:
        read = read_table(request.pool, request.read_options, skip=[text_column(dataset), *dataset.ignored])
        table = read.frame
        pool = Items(None, np.arange(len(table)), groups_of_pool(table, dataset), path=request.pool)
        pool = replace(pool, table=table, notes=[*read.warnings, *read.notes])
    texts = _texts_in(table, dataset)
    return _with_texts(replace(pool, is_table=True, column=str(texts.name)), as_strings(texts))


def pool_from_arrays(request: PythonRequest, dataset: Dataset) -> Items:
    """A sequence of strings, or a frame's column."""
    if request.pool is None:
        return _with_texts(dataset.items(dataset.unlabelled), _texts_in(dataset.unlabelled.frame, dataset))
    given = request.pool
    pool = Items(None, np.arange(len(given)), groups_of_pool(given, dataset, request.pool_groups))
    return _with_texts(pool, _texts_in(given, dataset) if hasattr(given, "columns") else given)


def _texts_in(table: Any, dataset: Dataset) -> pd.Series:
    """A pool's only column, or the one that is named as that of the labelled texts."""
    keys = {str(key): key for key in table.columns}
    column = text_column(dataset)
    fits = list(keys) if len(keys) == 1 else matches(column, keys)
    if not fits:
        raise InputError(
            f"The pool has no column {column!r} of texts, only {listing(keys, most=12)}. Rename its texts' column."
        )
    return as_frame(table)[keys[fits[0]]]


def _with_texts(pool: Items, values: Any) -> Items:
    """The pool with its texts, and without the empty ones, which nobody could label."""
    texts = as_texts(values)
    kept = np.flatnonzero([bool(text.strip()) for text in texts])
    groups = None if pool.groups is None else take(pool.groups, kept)
    return replace(pool, X=take(texts, kept), rows=pool.rows[kept], groups=groups)


class TextFile(NamedTuple):
    """A file's text, with its line ends as they are, and how it was encoded."""

    text: str
    encoding: str
    has_bom: bool


def read_text_files(path: Path, options: ReadOptions = AUTOMATIC) -> tuple[dict[str, TextFile], list[Note]]:
    """The text files of a folder or an archive by name, and notes on what was guessed or skipped."""
    files, notes = list_data(path, TEXT_SUFFIXES, options)
    read: dict[str, TextFile] = {}
    guessed: dict[str, dict[str, str]] = {}  # By encoding, each file's name and a word from it.
    size = 0
    for name in filter(is_text, files):
        content = files[name].read_bytes()
        size += len(content)
        options.allow_table(size, path)
        with suppress(InputError):
            text = open_text(Source(Path(name), options, content=content))
            with text.lines() as lines:
                read[name] = TextFile(lines.read(), text.encoding, text.has_bom)
            if text.source.notes and not text.has_bom:
                guessed.setdefault(text.encoding, {})[name] = example(text)
    if not read:
        raise InputError(
            f"No file in {path} could be read as text. Give files that end in .txt, and if need be name "
            "their encoding with --encoding."
        )

    if others := [name for name in files if not is_text(name)]:
        notes.append(Note.info("other_files", f"Skipped files of other kinds: {listing(others, most=3)}."))
    if unreadable := [name for name in files if is_text(name) and name not in read]:
        said = (
            f"Skipped files that could not be read as text: {listing(unreadable, most=3)}. If they are text, "
            "name their encoding with --encoding."
        )
        notes.append(Note.warning("unreadable_files", said))
    for encoding, words in guessed.items():
        said = (
            f"Read {listing(words, most=3)} as {encoding}; --encoding overrides that, if "
            f"{next(iter(words.values()))} is misspelt."
        )
        notes.append(Note.info("encoding_guessed", said))
    return read, notes


def read_labelled_texts(path: Path, options: ReadOptions = AUTOMATIC) -> tuple[pd.DataFrame, list[Note]]:
    """By name, the ``text``, ``label`` and ``is_test`` of each file in one folder a class; and the notes."""
    files, notes = read_text_files(path, options)
    classes = sort_into_classes(files, path, noun="text files", exact=options.exact_labels)
    texts = pd.Series([files[name].text for name in classes.names], dtype=object)
    is_test = False if classes.is_test is None else classes.is_test
    frame = pd.DataFrame({"text": texts, "label": classes.labels, "is_test": is_test})
    frame.index = pd.Index(classes.names, dtype=object)
    return frame, [*classes.warnings, *notes, *classes.notes]


def write_text_files(files: Mapping[str, TextFile], out: Path, source: Path) -> None:
    """Write a new folder or archive, which appears whole or not at all. ``source`` is where they were read."""
    check_new_place(out, source)
    with new_folder(out) as folder:
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            marked = BOM + file.text if file.has_bom else file.text
            (folder / name).write_bytes(marked.encode(file.encoding))
