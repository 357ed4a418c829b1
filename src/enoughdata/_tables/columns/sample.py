"""A sample of a table's rows, with every column encoded as numbers for the tests."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.feature_extraction.text import CountVectorizer

from enoughdata._curves.arguments import check_seed
from enoughdata._curves.encoding import (
    FEWEST_ROWS,
    Dependence,
    encode_target,
    robustly_standardised,
    shuffled_rows,
    standardised,
)
from enoughdata._curves.targets import as_target, plain_target
from enoughdata._io.columns import (
    Kind,
    as_date_parts,
    as_frame,
    as_levels,
    as_numbers,
    as_strings,
    column_type,
    is_numeric,
)
from enoughdata._io.identifiers import is_identifier, named_as_identifier

_MOST_LEVELS = 24  # Features of one category.
_MOST_WORDS = 100  # Features of one text.
_ROWS_AT_A_GLANCE = 200


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table's columns as standardised features, of shape (rows, features), and as partitions of the rows.

    A number is one feature, and one more that marks its gaps; a category or text is several. ``owner`` gives
    each feature's column. ``ranks`` is ``values`` with numbers replaced by their ranks, which outliers cannot
    sway. ``cells`` has shape (rows, columns): each row's quantile bin or category.
    """

    kinds: list[Kind]
    values: np.ndarray
    ranks: np.ndarray
    owner: np.ndarray
    cells: np.ndarray

    @cached_property
    def constant(self) -> np.ndarray:
        """For each column, whether it has one value throughout."""
        return self.cells.max(axis=0) == 0

    def features_of(self, columns: np.ndarray | list[int]) -> np.ndarray:
        """The positions of these columns' features."""
        return np.flatnonzero(np.isin(self.owner, columns))

    def values_of(self, columns: np.ndarray | list[int]) -> np.ndarray:
        """The values of these columns' features."""
        return self.values[:, self.features_of(columns)]

    def blocks_of(self, columns: np.ndarray) -> list[np.ndarray]:
        """For each of these columns, the positions of its features in ``values_of(columns)``."""
        owner = self.owner[self.features_of(columns)]
        return [np.flatnonzero(owner == column) for column in columns]

    def largest_by_column(self, by_feature: np.ndarray) -> np.ndarray:
        """The maximum over each column's features, along the first axis."""
        firsts = np.searchsorted(self.owner, np.arange(len(self.kinds)))
        return np.maximum.reduceat(by_feature, firsts, axis=0)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that are tested. ``target`` is ``y`` encoded, and ``identifiers`` marks columns that name a row."""

    frame: pd.DataFrame
    y: np.ndarray
    classes: bool
    encoded: Encoded
    target: np.ndarray
    dependence: Dependence
    identifiers: np.ndarray
    rng: np.random.Generator

    @property
    def can_be_judged(self) -> bool:
        """Whether there are enough rows, and the target varies."""
        return len(self.y) >= FEWEST_ROWS and bool(self.target.any())

    @property
    def row_names(self) -> np.ndarray:
        """The identifiers that are named as such, and so are surely no quantity."""
        return self.identifiers & np.array([named_as_identifier(name) for name in self.frame.columns])

    @property
    def family(self) -> str:
        """The family of the task."""
        return "classification" if self.classes else "regression"

    def folds(self, count: int) -> np.ndarray:
        """Each row's fold, drawn afresh."""
        return self.dependence.folds(count, self.rng)

    def of_rows(self, rows: np.ndarray) -> "Sample":
        """Some of the rows, encoded anew."""
        groups = self.dependence.groups
        time = self.dependence.time
        return draw_sample(
            self.frame.iloc[rows],
            self.y[rows],
            groups=None if groups is None else groups[rows],
            time=None if time is None else time[rows],
            task=self.family,
            most_rows=len(rows),
            random_state=int(self.rng.integers(2**31)),
        )


def draw_sample(
    X: Any, y: Any, *, groups: Any, time: Any, task: str | None, most_rows: int, random_state: int | None
) -> Sample:
    """The rows that have a target, shuffled, and no more than ``most_rows`` of them."""
    frame = as_frame(X)
    y = as_target(y)
    rng = np.random.default_rng([check_seed(random_state), 2])
    rows, classes = shuffled_rows(frame, y, groups, time, task, rng)
    rows = rows[:most_rows]
    sampled = frame.iloc[rows]
    y = plain_target(y[rows])
    encoded = _encode(sampled)
    dependence = Dependence.of(rows, groups, time)

    identifiers = np.zeros(frame.shape[1], bool)
    for column in np.flatnonzero(~_plainly_no_identifiers(sampled)):
        identifiers[column] = is_identifier(frame.iloc[:, column], encoded.kinds[column])
    return Sample(sampled, y, classes, encoded, encode_target(y, classes, rng), dependence, identifiers, rng)


def _plainly_no_identifiers(sampled: pd.DataFrame) -> np.ndarray:
    """The numeric columns that have fractions, or many repeats. Seeing that at once spares a look at each column."""
    if not all(map(is_numeric, sampled.dtypes)):
        return np.zeros(sampled.shape[1], bool)
    some = np.sort(sampled.iloc[:_ROWS_AT_A_GLANCE].to_numpy(float, na_value=np.nan), axis=0)
    are_exact = np.abs(some) < 2**53  # Larger numbers that differ may be equal as floats.
    repeats = ((some[1:] == some[:-1]) & are_exact[1:]).sum(axis=0)
    return (np.where(are_exact, some, 0) % 1 > 0).any(axis=0) | (repeats > 0.2 * _ROWS_AT_A_GLANCE)


def _encode(frame: pd.DataFrame) -> Encoded:
    if all(map(is_numeric, frame.dtypes)):
        numbers = frame.to_numpy(float, na_value=np.nan)
        if np.isfinite(numbers).all():  # A wide table of plain numbers is encoded all at once.
            ranks = rankdata(numbers, axis=0)
            kinds: list[Kind] = ["number"] * frame.shape[1]
            values = robustly_standardised(numbers)
            return Encoded(kinds, values, standardised(ranks), np.arange(len(kinds)), _quantile_bins(ranks))

    columns = [column for _, column in frame.items()]
    kinds = [column_type(column) for column in columns]
    blocks, cells = zip(*map(_features_and_cells, columns, kinds), strict=True)
    numbers = np.hstack(blocks, dtype=float)
    owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    ranks = standardised(rankdata(numbers, axis=0))
    return Encoded(kinds, robustly_standardised(numbers), ranks, owner, np.column_stack(cells))


def _features_and_cells(column: pd.Series, kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    if kind == "number":
        return _with_gaps_marked(as_numbers(column)[:, None])
    if kind == "date":
        return _with_gaps_marked(as_date_parts(column))
    codes = as_levels(column)[0]
    if kind == "text":
        return _common_words(column), codes
    return _common_levels(codes), codes


def _with_gaps_marked(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Features and cells. Gaps are filled with the median, and get a feature and a cell of their own."""
    missing = np.isnan(numbers[:, 0])
    median = 0 if missing.all() else np.median(numbers[~missing], axis=0)
    numbers = np.where(missing[:, None], median, numbers)
    bins = _quantile_bins(rankdata(numbers[:, :1], axis=0))[:, 0]
    if missing.any():
        numbers = np.column_stack([numbers, missing])
    return numbers, np.unique(np.where(missing, -1, bins), return_inverse=True)[1]


def _quantile_bins(ranks: np.ndarray) -> np.ndarray:
    """About ∛rows bins, counted from 0 in each column. Ties share a bin."""
    rows = len(ranks)
    bins = ((ranks - 0.5) * np.clip(round(rows ** (1 / 3)), 3, 20) / rows).astype(np.int32)
    lowest = ranks == ranks.min(axis=0)
    # A column that is nearly constant must not look constant.
    return np.where(np.ptp(bins, axis=0) > 0, bins - bins.min(axis=0), ~lowest)


def _common_levels(codes: np.ndarray) -> np.ndarray:
    """One-hot features of the commonest levels that recur. Of two levels, one says it all."""
    counts = np.bincount(codes)
    kept = 1 if len(counts) == 2 else np.clip((counts > 1).sum(), 1, _MOST_LEVELS)
    common = np.argsort(-counts, kind="stable")[:kept]
    return (codes[:, None] == common) & (counts[common] > 1)


def _common_words(column: pd.Series) -> np.ndarray:
    """Whether each text has each of the commonest words."""
    vectorizer = CountVectorizer(binary=True, min_df=2, max_features=_MOST_WORDS)
    try:
        return vectorizer.fit_transform(as_strings(column)).toarray()
    except ValueError:  # No word occurs twice.
        return np.zeros((len(column), 1))
