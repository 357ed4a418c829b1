"""Texts one by one, and a pool of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from enoughdata._errors import InputError, listing
from enoughdata._inputs._dataset import Dataset
from enoughdata._inputs._request import FileRequest, Request
from enoughdata._kinds._items import Items, Pool, given_pool, groups_of
from enoughdata._kinds.texts._embedding import embed
from enoughdata._kinds.texts._models import tfidf
from enoughdata._kinds.texts._strings import as_texts
from enoughdata._kinds.texts._text_files import read_text_files
from enoughdata._reading._columns import as_frame, as_strings
from enoughdata._reading._folders import is_collection
from enoughdata._reading._names import matches
from enoughdata._reading.table import read_table
from enoughdata._rows import take
from enoughdata._running._runner import Runner
from enoughdata.networks._sentences import SentenceEncoder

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
