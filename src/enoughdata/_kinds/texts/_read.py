"""Recognising texts, and making a `Dataset` of them."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._batches import file_was_picked
from enoughdata._errors import InputError, listing, option
from enoughdata._inputs._dataset import Dataset, Examples, Origin
from enoughdata._inputs._request import FileRequest, PythonRequest, Request
from enoughdata._inputs._roles import Roles, Rows, Tables, make_dataset
from enoughdata._kinds.texts._models import is_text_model
from enoughdata._kinds.texts._strings import as_texts
from enoughdata._kinds.texts._text_files import read_labelled_texts
from enoughdata._reading._columns import column_type
from enoughdata._reading._folders import TEXT_SUFFIXES, is_collection, is_text, list_data
from enoughdata._reading._names import find_column, matches
from enoughdata._reading.table._vectors import as_vectors
from enoughdata.curves._copies import copies_among_texts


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
