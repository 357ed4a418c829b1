"""What the tests of columns and of words share: a sample of rows as matrices, and shuffles of its target."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata
from sklearn.feature_extraction.text import CountVectorizer

from enoughdata._arrays import take
from enoughdata._curves.arguments import check_lengths, labelled_rows
from enoughdata._curves.splits import group_codes, time_ranks
from enoughdata._curves.targets import as_plain_numbers, is_time_to_event, plain_target
from enoughdata._curves.tasks import choose_task
from enoughdata._io.columns import (
    Kind,
    as_date_parts,
    as_levels,
    as_numbers,
    as_strings,
    column_type,
    is_numeric,
)

_MOST_LEVELS, _MOST_WORDS = 24, 100
_MOST_TARGET_VALUES = 64_000  # Rows times directions: each is held once for every shuffle.
_OUTLIER = 5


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

    def largest_by_column(self, by_feature: np.ndarray) -> np.ndarray:
        """The maximum over each column's features, along the first axis."""
        return np.maximum.reduceat(
            by_feature, np.searchsorted(self.owner, np.arange(len(self.kinds))), axis=0
        )


def encode(frame: pd.DataFrame) -> Encoded:
    """Encode every column."""
    rows = len(frame)
    if (
        all(map(is_numeric, frame.dtypes))
        and np.isfinite(numbers := frame.to_numpy(float, na_value=np.nan)).all()
    ):
        ranks = rankdata(numbers, axis=0)
        kinds: list[Kind] = ["number"] * frame.shape[1]
        return Encoded(kinds, _tamed(numbers), standardised(ranks), np.arange(len(kinds)), _bins(ranks))
    kinds, blocks, cells = [], [], []
    for _, column in frame.items():
        kinds.append(kind := column_type(column))
        if kind in ("number", "date"):
            numbers = as_numbers(column)[:, None] if kind == "number" else as_date_parts(column)
            missing = np.isnan(numbers[:, 0])
            numbers = np.where(
                missing[:, None], 0 if missing.all() else np.median(numbers[~missing], 0), numbers
            )
            bins = _bins(rankdata(numbers[:, :1], axis=0))[:, 0]
            cells.append(np.unique(np.where(missing, -1, bins), return_inverse=True)[1])
            blocks.append(np.column_stack([numbers, missing]) if missing.any() else numbers)
        else:
            cells.append(codes := as_levels(column)[0])
            blocks.append(_common_words(column) if kind == "text" else _common_levels(codes))
    numbers = np.hstack(blocks, dtype=float).reshape(rows, -1)
    owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return Encoded(
        kinds, _tamed(numbers), standardised(rankdata(numbers, axis=0)), owner, np.column_stack(cells)
    )


def encode_target(y: np.ndarray, classes: bool, rng: np.random.Generator) -> np.ndarray:
    """The target as centred directions, of shape (rows, directions), whose variances sum to 1.

    Classes are one-hot, and too many are projected at random onto fewer directions. A number is
    midway between itself and its rank, so that a few extreme values do not decide every test.
    """
    if is_time_to_event(y):  # The ranks of the residuals would follow the censoring too.
        target = as_plain_numbers(y)[:, None]
    elif classes:
        codes = np.unique(y, return_inverse=True)[1]
        count = codes.max() + 1
        if count > (most := int(np.clip(_MOST_TARGET_VALUES // len(y), 8, 64))):
            target = np.linalg.qr(rng.standard_normal((count, most))).Q[codes]
        else:
            target = np.eye(count)[codes][:, int(count == 2) :]
    else:
        target = y.reshape(len(y), -1).astype(float)
        target = _tamed(target) + standardised(rankdata(target, axis=0))
    target = target - target.mean(axis=0)
    return (target / (np.sqrt(target.var(axis=0).sum()) or 1)).astype(np.float32)


def standardised(values: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and variance 1, or all zeros where they are constant."""
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
    return ((values - values.mean(axis=0)) / np.maximum(spread, 1e-300)).astype(np.float32)


def membership(codes: np.ndarray) -> sparse.csr_array:
    """The 0/1 matrix, of shape (codes, rows), that sums rows by their code."""
    return sparse.csr_array((np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))))


def draw_in(z: np.ndarray, limit: float) -> np.ndarray:
    """Standard scores, changed in place to grow only logarithmically past ``limit``. Their order is kept."""
    far = np.abs(z) > limit
    z[far] = np.sign(z[far]) * (limit + np.log1p(np.abs(z[far]) - limit))
    return z


def _tamed(numbers: np.ndarray) -> np.ndarray:
    return standardised(draw_in(standardised(numbers), _OUTLIER))


def _bins(ranks: np.ndarray) -> np.ndarray:
    """Quantile bins, more of them for more rows, counted from 0 in each column. Ties share a bin."""
    rows = len(ranks)
    bins = ((ranks - 0.5) * np.clip(round(rows ** (1 / 3)), 3, 20) / rows).astype(np.int32)
    lowest = ranks == ranks.min(axis=0)
    # A column that is nearly constant must not look constant.
    return np.where(np.ptp(bins, axis=0) > 0, bins - bins.min(axis=0), ~lowest)


def _common_levels(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes)
    kept = 1 if len(counts) == 2 else np.clip((counts > 1).sum(), 1, _MOST_LEVELS)
    common = np.argsort(-counts, kind="stable")[:kept]
    return (codes[:, None] == common) & (counts[common] > 1)


def _common_words(column: pd.Series) -> np.ndarray:
    try:
        return (
            CountVectorizer(binary=True, min_df=2, max_features=_MOST_WORDS)
            .fit_transform(as_strings(column))
            .toarray()
        )
    except ValueError:  # No word occurs twice.
        return np.zeros((len(column), 1))


SHUFFLES = 199
_GROUPS_A_BLOCK = 20
_TIME_BLOCKS = 40


@dataclass(frozen=True, eq=False)
class Dependence:
    """How rows depend on each other: ``groups`` numbers them, and ``time`` ranks them."""

    rows: int
    groups: np.ndarray | None = None
    time: np.ndarray | None = None

    def units(self) -> np.ndarray:
        """Number the sets of rows that count as independent: groups, else stretches of time, else rows."""
        if self.groups is not None:
            return np.unique(self.groups, return_inverse=True)[1]
        if self.time is None:
            return np.arange(self.rows)
        return np.argsort(np.argsort(self.time, kind="stable")) * min(_TIME_BLOCKS, self.rows) // self.rows

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each row's fold. No group is split, and folds in time are unbroken stretches."""
        units = self.units()
        order = np.arange(units.max() + 1)
        in_time = self.time is not None and self.groups is None
        return (order if in_time else rng.permutation(order))[units] * count // len(order)

    def shuffles(self, rng: np.random.Generator) -> list[np.ndarray]:
        """For each kind of dependence, rows of shape (rows, 1 + SHUFFLES): the true order, then shuffles.

        A group takes the targets of another of about its size. In time, the target is rotated.
        """
        kinds = []
        if self.groups is not None:
            kinds.append(self._swapped_groups(rng))
        if self.time is not None:
            order = np.argsort(self.time, kind="stable")
            shifts = rng.integers(self.rows // 20 + 1, max(self.rows - self.rows // 20, 2), SHUFFLES)
            kinds.append(order[(np.argsort(order)[:, None] + shifts) % self.rows])
        kinds = kinds or [rng.permuted(np.tile(np.arange(self.rows), (SHUFFLES, 1)), axis=1).T]
        return [np.column_stack([np.arange(self.rows), shuffled]) for shuffled in kinds]

    def _swapped_groups(self, rng: np.random.Generator) -> np.ndarray:
        group = self.units()
        sizes, order = np.bincount(group), np.argsort(group, kind="stable")
        starts = np.cumsum(sizes) - sizes
        place = np.argsort(order) - starts[group]
        by_size = np.lexsort((rng.random(len(sizes)), sizes))
        donors = np.empty((len(sizes), SHUFFLES), int)
        for block in np.array_split(by_size, max(len(sizes) // _GROUPS_A_BLOCK, 1)):
            donors[block] = rng.permuted(np.tile(block, (SHUFFLES, 1)), axis=1).T
        donor = donors[group]
        return order[starts[donor] + place[:, None] % sizes[donor]]


FEWEST_ROWS = 10


def shuffled_rows(
    X: Any, y: np.ndarray, groups: Any, time: Any, task: str | None, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """The rows that have a target, and whether it is of classes."""
    check_lengths(y, X=X, groups=groups, time=time)
    rows = rng.permutation(np.flatnonzero(labelled_rows(y, "y")))
    return rows, not is_time_to_event(y) and choose_task(plain_target(y[rows]), task)[
        0
    ].family == "classification"


def dependence_of(rows: np.ndarray, groups: Any, time: Any) -> Dependence:
    """How some of the rows depend on each other."""
    return Dependence(
        len(rows),
        None if groups is None else group_codes(take(groups, rows)),
        None if time is None else time_ranks(take(time, rows)),
    )
