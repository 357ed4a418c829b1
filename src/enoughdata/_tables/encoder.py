"""Any table as a matrix of finite numbers, with everything learned from the training rows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import TargetEncoder

from enoughdata._curves.encoding import draw_in
from enoughdata._curves.targets import as_plain_numbers
from enoughdata._io.columns import (
    as_date_parts,
    as_frame,
    as_levels,
    as_numbers,
    as_strings,
    column_type,
    is_numeric,
)

_MOST_LEVELS = 24  # One-hot columns of one category.
_RAREST_LEVEL = 0.002  # The share of the rows that a level needs for a column of its own.
_MOST_ENCODED_CLASSES = 10  # Whose means stand for the levels of a large category.
_MOST_WORDS = 100  # Columns of one text, beside its topics.
_TOPICS = 30
_WEIGHT_OF_TEXT = 3  # A row of TF-IDF has length 1; this weighs a text like several standardised numbers.
_OUTLIER = 4  # Standard deviations past which a value is drawn in.


class TableEncoder(TransformerMixin, BaseEstimator):
    """Standardises numbers and dates, marks gaps, one-hot encodes categories and counts the words of text."""

    def __init__(self, task: str = "classification") -> None:
        self.task = task

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> np.ndarray:
        frame = as_frame(X)
        y = as_plain_numbers(np.asarray(y))
        self.plain_ = np.array([is_numeric(dtype) for dtype in frame.dtypes])
        others = self._others(frame)
        self.kinds_ = {position: column_type(column) for position, column in others.items()}
        self.coders_: dict[int, _Categories | _Words] = {}
        for position, kind in self.kinds_.items():
            if kind == "text":
                self.coders_[position] = _Words()
            elif kind == "category":
                self.coders_[position] = _Categories(self.task == "classification")
        blocks = [coder.fit_transform(others[position], y) for position, coder in self.coders_.items()]
        numbers = self._numbers(frame, others)
        missing = np.isnan(numbers)
        counts = np.maximum((~missing).sum(axis=0), 1)
        self.gaps_ = missing.any(axis=0)
        self.mean_ = np.nansum(numbers, axis=0) / counts
        spread = np.sqrt(np.nansum((numbers - self.mean_) ** 2, axis=0) / counts)
        self.spread_ = np.where(spread > 1e-12 * np.abs(self.mean_), spread, np.inf)
        return self._joined(numbers, blocks)

    def transform(self, X: Any) -> np.ndarray:
        frame = as_frame(X)
        others = self._others(frame)
        blocks = [coder.transform(others[position]) for position, coder in self.coders_.items()]
        return self._joined(self._numbers(frame, others), blocks)

    def _others(self, frame: pd.DataFrame) -> dict[int, pd.Series]:
        """The columns that held no plain numbers in training, by position."""
        names = frame.columns.tolist()
        return {position: frame[names[position]] for position in np.flatnonzero(~self.plain_).tolist()}

    def _numbers(self, frame: pd.DataFrame, others: dict[int, pd.Series]) -> np.ndarray:
        """The numbers and the parts of dates, with NaN for what is missing or infinite."""
        plain = frame
        if others:
            plain = frame.take(np.flatnonzero(self.plain_), axis=1)
        if not all(map(is_numeric, plain.dtypes)):
            plain = plain.apply(as_numbers)
        read = {"number": as_numbers, "date": as_date_parts}
        converted = [read[kind](others[position]) for position, kind in self.kinds_.items() if kind in read]
        numbers = np.column_stack([plain.to_numpy(float, na_value=np.nan), *converted])
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def _joined(self, numbers: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
        z = draw_in(np.nan_to_num((numbers - self.mean_) / self.spread_, copy=False), _OUTLIER)
        return np.hstack([z, np.isnan(numbers[:, self.gaps_]), *blocks], dtype=np.float32)


def count_parameters(frame: pd.DataFrame) -> int:
    """A regression model's parameters: one for a number or date, and for a category its recurring levels less one."""
    parameters = 0
    for _, column in frame.items():
        kind = "number" if is_numeric(column.dtype) else column_type(column)
        if kind in ("number", "date"):
            parameters += column.nunique() > 1
        elif kind == "category":
            parameters += max((np.bincount(as_levels(column)[0]) > 1).sum() - 1, 0)
    return int(parameters)


class _Categories:
    """A column for each common value. Where other values recur too, also the target's cross-fitted means."""

    def __init__(self, classes: bool) -> None:
        self.classes = classes

    def fit_transform(self, column: pd.Series, y: np.ndarray) -> np.ndarray:
        codes, levels = as_levels(column)
        counts = np.bincount(codes)
        common = np.clip((counts > max(1, _RAREST_LEVEL * len(codes))).sum(), 1, _MOST_LEVELS)
        self.common = levels[np.argsort(-counts, kind="stable")[:common]]
        self.means: list[TargetEncoder] = []
        blocks = [self._encoded(codes, levels)]
        if (counts > 1).sum() > common:
            self.levels = pd.Index(levels, dtype=object)
            for target in self._targets(y):
                encoder = TargetEncoder(target_type="continuous").set_output(transform="default")
                standard = (target - target.mean()) / (target.std() or 1)
                blocks.append(encoder.fit_transform(codes[:, None], standard))
                self.means.append(encoder)
        return np.hstack(blocks)

    def transform(self, column: pd.Series) -> np.ndarray:
        return self._encoded(*as_levels(column))

    def _encoded(self, codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        means = [encoder.transform(self.levels.get_indexer(levels)[:, None]) for encoder in self.means]
        return np.hstack([levels[:, None] == self.common, *means], dtype=np.float32)[codes]

    def _targets(self, y: np.ndarray) -> np.ndarray:
        """One row for each output, or for each of the commonest classes. Of two classes, one says it all."""
        if not self.classes:
            return y.reshape(len(y), -1).T.astype(float)
        commonest = pd.Series(y).value_counts().index.to_numpy()
        if len(commonest) == 2:
            commonest = commonest[:1]
        return (commonest[:_MOST_ENCODED_CLASSES, None] == y).astype(float)


class _Words:
    """TF-IDF of the commonest words, and the main topics of all of them."""

    def fit_transform(self, column: pd.Series, y: np.ndarray) -> np.ndarray:
        self.words = TfidfVectorizer(sublinear_tf=True, max_features=20_000)
        self.words.fit([*as_strings(column), "word"])  # So a column without words has a vocabulary too.
        self.common = np.argsort(self.words.idf_, kind="stable")[:_MOST_WORDS]
        self.topics = None
        if len(self.words.idf_) > _MOST_WORDS:
            svd = TruncatedSVD(min(_TOPICS, len(column)), random_state=0).set_output(transform="default")
            self.topics = svd.fit(self.words.transform(as_strings(column)))
        return self.transform(column)

    def transform(self, column: pd.Series) -> np.ndarray:
        counts = self.words.transform(as_strings(column))
        blocks = [counts[:, self.common].toarray()]
        if self.topics is not None:
            blocks.append(self.topics.transform(counts))
        return _WEIGHT_OF_TEXT * np.hstack(blocks)
