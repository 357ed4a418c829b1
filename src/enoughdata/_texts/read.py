"""Reading texts from Python, a table or folders of files, and a pool of them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enoughdata._arrays import take
from enoughdata._curves.copies import copies_among_texts
from enoughdata._data.dataset import Dataset, Examples, Roles, Rows, Tables, make_dataset
from enoughdata._data.origin import Origin
from enoughdata._data.request import FileRequest, PythonRequest, Request
from enoughdata._errors import InputError, listing, option
from enoughdata._files import check_new_place, new_folder
from enoughdata._io.batches import file_was_picked
from enoughdata._io.bytes import BOM
from enoughdata._io.class_folders import sort_into_classes
from enoughdata._io.columns import as_frame, as_strings, column_type, find_column, matches
from enoughdata._io.folders import TEXT_SUFFIXES, is_collection, is_text, list_data
from enoughdata._io.tables.files import read_table
from enoughdata._io.tables.source import AUTOMATIC, ReadOptions, Source, example, open_text
from enoughdata._io.tables.types import as_vectors
from enoughdata._kinds.items import Items, Pool, given_pool, groups_of
from enoughdata._running.runner import Runner
from enoughdata._texts.corpus import as_texts
from enoughdata._texts.models import embed, is_text_model, tfidf
from enoughdata.networks._encoders import SentenceEncoder


class TextFile(NamedTuple):
    """A file's text, with its line ends as they are, and how it was encoded."""

    text: str
    encoding: str
    has_bom: bool


def read_text_files(path: Path, options: ReadOptions = AUTOMATIC) -> tuple[dict[str, TextFile], list[str]]:
    """The text files of a folder or an archive by name, and notes on what was guessed or skipped."""
    files, notes = list_data(path, TEXT_SUFFIXES, options)
    read: dict[str, TextFile] = {}
    guessed: dict[str, dict[str, str]] = {}  # by encoding, each file's name and a word from it
    size = 0
    for name in filter(is_text, files):
        content = files[name].read_bytes()
        options.allow_table(size := size + len(content), path)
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
        notes.append(f"Skipped files of other kinds: {listing(others, most=3)}.")
    if unreadable := [name for name in files if is_text(name) and name not in read]:
        notes.append(
            f"Skipped files that could not be read as text: {listing(unreadable, most=3)}. If they are text, "
            "name their encoding with --encoding."
        )
    for encoding, names in guessed.items():
        notes.append(
            f"Read {listing(names, most=3)} as {encoding}; --encoding overrides that, if "
            f"{next(iter(names.values()))} is misspelt."
        )
    return read, notes


def read_labelled_texts(path: Path, options: ReadOptions = AUTOMATIC) -> tuple[pd.DataFrame, list[str]]:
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


def holds_texts(request: Request) -> bool:
    """A table is audited as texts for a model of texts, or by default if its one input is text."""
    if request.text is not None or _is_folder(request):
        return True
    if isinstance(request, PythonRequest) and not hasattr(request.X, "columns"):
        flat = isinstance(request.X, list | tuple) or len(getattr(request.X, "shape", ())) == 1
        return flat and any(isinstance(value, str) for value in islice(request.X, 100))
    if (model := request.options.model) is not None and str(model).strip().lower() != "auto":
        return is_text_model(model)
    inputs = list(request.tables().train.inputs().values())
    return len(inputs) == 1 and column_type(inputs[0]) == "text" and as_vectors(inputs[0]) is None


def read_texts(request: Request) -> Dataset:
    """``X`` is a list of strings, and ``frame`` has them as its one column."""
    from_folders = isinstance(request, FileRequest) and _is_folder(request)
    tables = _read_folders(request) if isinstance(request, FileRequest) and from_folders else request.tables()
    train = replace(tables.train, X=_as_table(tables.train.X, "text"))
    inputs = train.inputs()
    if request.text is None and len(inputs) > 1:
        raise InputError(f"Say which of {listing(inputs)} holds the texts, with {option('text')}.")
    name = next(iter(inputs), "") if request.text is None else find_column(request.text, inputs, train.name)
    kept = [name, *matches(train.roles.named.get("slice_by", name), inputs)]
    unused = [other for other in inputs if other not in kept]
    train = replace(train, roles=replace(train.roles, ignore=(*train.roles.ignore, *unused)))
    key = inputs[name].name if inputs else None
    test = tables.test and replace(tables.test, X=_as_table(tables.test.X, key))
    dataset = make_dataset(replace(tables, train=train, test=test), "text", request.options.task)
    dataset = dataset.with_parts([_only_texts(part, key) for part in dataset.parts])
    if not any(text.strip() for text in dataset.train.X):
        raise InputError(f"Every text in {train.name} is empty. Check that it is the right data.")
    return replace(dataset, columns={}, media=list(tables.train.X.index)) if from_folders else dataset


def text_copies(dataset: Dataset) -> np.ndarray:
    """The copies among the training and then the test texts."""
    texts = [text for part in dataset.parts for text in part.X]
    return copies_among_texts(texts, len(texts) - len(dataset.train))


def _is_folder(request: Request) -> bool:
    return isinstance(request, FileRequest) and is_collection(request.path.expanduser())


def _read_folders(request: FileRequest) -> Tables:
    """A given test set takes the place of a ready-made one."""
    path, options = request.path, request.read_options
    if request.text is not None:
        raise InputError(f"--text names a column, and {path} is no table. Leave it out.")
    files = list_data(path.expanduser(), TEXT_SUFFIXES, options)[0]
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
    frame, notes = read_labelled_texts(path, options)
    is_test = frame.pop("is_test")
    test = frame[is_test] if is_test.any() else None
    if request.test is not None:
        if test is not None:
            notes.append(f"Tested on {request.test}, and left that ready-made test set out.")
        test, of_test = read_labelled_texts(request.test, options)
        notes += [f"{request.test.name}: {note}" for note in of_test]

    def rows(files: pd.DataFrame, place: object) -> Rows:
        return Rows(files, Roles("label", picked=file_was_picked(files.index)), str(place))

    tested = None if test is None else rows(test, request.test or path)
    return Tables(rows(frame[~is_test], path), tested, notes, Origin(path.resolve().name, request.reading))


def _as_table(X: Any, column: Any) -> Any:
    return X if hasattr(X, "columns") else pd.DataFrame({column: as_texts(X)}, dtype=object)


def _only_texts(examples: Examples, column: Any) -> Examples:
    values = examples.frame[column]
    if values.count() and (kind := column_type(values)) in ("number", "date"):
        raise InputError(
            f"Column {str(column)!r} holds {kind}s, not texts. Name the texts' column with {option('text')}."
        )
    texts = as_texts(values)
    return replace(examples, X=texts, frame=pd.DataFrame({column: texts}, dtype=object))


_MOST_TERMS = 5000


@dataclass(frozen=True, eq=False)
class TextItems(Items):
    """Texts that differ only in case and spacing are copies."""

    field_name = "text"

    strings: list[str]
    names: list[str] | None = None
    encoder: SentenceEncoder | None = None

    def __len__(self) -> int:
        return len(self.strings)

    @property
    def is_encoded(self) -> bool:
        return self.encoder is not None

    def inputs(self, rows: np.ndarray, runner: Runner) -> Any:
        if self.encoder is None:
            return self.texts(rows)
        embeddings, _ = embed(self.texts(rows), self.encoder, runner, 1)
        return np.array([embeddings[text] for text in self.texts(rows)])

    def fingerprints(self, rows: np.ndarray) -> list[Any]:
        return [" ".join(text.casefold().split()) for text in self.texts(rows)]

    def vectorizer(self, X: Any, y: np.ndarray, family: str) -> Callable[[Any], Any]:
        return np.asarray if self.encoder else tfidf().set_params(max_features=_MOST_TERMS).fit(X).transform

    def name(self, row: int) -> str | None:
        return self.names[row] if self.names else None

    def texts(self, rows: np.ndarray) -> list[str]:
        return take(self.strings, rows)

    def as_file(self, row: int) -> tuple[str, bytes]:
        return PurePosixPath(self.name(row) or "").suffix or ".txt", self.strings[row].encode(
            errors="replace"
        )


def text_pool(dataset: Dataset, request: Request, like: TextItems) -> Pool:
    """The pool, without its empty texts, which nobody could label."""
    column, names, notes = str(dataset.train.frame.columns[0]), None, list[str]()
    path = (request.pool or request.path) if isinstance(request, FileRequest) else None
    if request.pool is None:
        table, rows, groups = dataset.pool.frame, dataset.pool.rows, dataset.pool.groups
    else:
        if isinstance(request, FileRequest) and is_collection(request.pool.expanduser()):
            files, notes = read_text_files(request.pool, request.read_options)
            table, names = [file.text for file in files.values()], list(files)
        elif isinstance(request, FileRequest):
            read = read_table(request.pool, request.read_options, skip=[column, *dataset.ignored])
            table, notes = read.frame, [*read.warnings, *read.notes]
        else:
            table, notes = given_pool(request)
        rows, groups = np.arange(len(table)), groups_of(table, dataset, request)
    if hasattr(table, "columns"):
        keys = {str(key): key for key in table.columns}
        if not (fits := list(keys) if len(keys) == 1 else matches(column, keys)):
            raise InputError(
                f"The pool has no column {column!r} of texts, only {listing(keys, most=12)}. Rename its texts' column."
            )
        column, values = fits[0], as_frame(table)[keys[fits[0]]]
        table = as_strings(values) if path else values
    texts = as_texts(table)
    kept = np.flatnonzero([bool(text.strip()) for text in texts])
    items = replace(like, strings=take(texts, kept), names=names and take(names, kept))
    groups = None if groups is None else take(groups, kept)
    return Pool(items, rows[kept], groups, path, bool(path) and names is None, column, notes)
