"""Finding near-duplicates: examples that are far closer to each other than to the next nearest.

Closeness alone proves nothing, since a coarse or low-dimensional table is full of close rows. Copies show as a
gap: a few neighbours at almost no distance, and then the rest.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

from enoughdata._io.columns import as_date_parts, as_levels, as_numbers, column_type, is_numeric

_MOST_CHECKED = 4000  # Examples that are compared all with all.
# These limit the work for each example.
_NEIGHBOURS = 60
_MOST_COLUMNS = 64
_MOST_CHARACTERS = 2000
_QUANTILES = 17
# The rest were set with benchmarks/copies.py. A gap is the next distance over a copy's.
_ROW_GAP = 3.0
_JITTER_GAP = 5.0
_TEXT_GAP = 2.0
_VECTOR_GAP = 3.0
_GAP_CHANCE = 0.003
# The furthest that a copy can be, as a share of the distance between unrelated examples.
_ROW_REACH = 0.15
_TEXT_REACH = 0.35
_VECTOR_REACH = 0.3
# In nats: how unlikely a row's agreement with any other must be, and how much more so than with the next.
_LEAST_SURPRISE = 10.0
_SURPRISE_GAP = 4.0
_FEWEST_WORDS = 7
_KEY_CHARACTERS = 12


@dataclass(frozen=True, eq=False)
class Search:
    """A search among ``count`` examples. ``find`` gives the pairs among some of them, as positions in those.

    Comparing all with all takes too long for a large set, and a random sample would part nearly every example
    from its copy. So a large set is sorted by each of the ``keys``, and stretches of that order are compared.
    """

    count: int
    keys: Sequence[np.ndarray]
    find: Callable[[np.ndarray], np.ndarray]

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions that were checked, and the pairs among them: of the middle stretch with most pairs."""
        stretches = [np.arange(self.count)]
        if self.count > _MOST_CHECKED:
            start = (self.count - _MOST_CHECKED) // 2
            stretches = [np.sort(order[start : start + _MOST_CHECKED]) for order in self._orders()]
        found = [(rows, rows[self.find(rows)]) for rows in stretches]
        return max(found, key=lambda stretch: len(stretch[1]))

    def everywhere(self) -> np.ndarray:
        """The pairs in every stretch, of shape (pairs, 2). Each stretch overlaps the last by a quarter."""
        starts = range(0, max(self.count - _MOST_CHECKED // 4, 1), 3 * _MOST_CHECKED // 4)
        stretches = [order[start : start + _MOST_CHECKED] for order in self._orders() for start in starts]
        return np.vstack([rows[self.find(rows)] for rows in stretches])

    def _orders(self) -> list[np.ndarray]:
        return [np.argsort(key, kind="stable") for key in self.keys]


def search_rows(frame: pd.DataFrame) -> Search:
    """A search for rows that agree, or nearly, in almost all columns, and more than chance would have them."""
    sample = frame.iloc[:: 1 + len(frame) // 1000]
    variety = np.array(
        [
            column.nunique() if is_numeric(column.dtype) else len(as_levels(column)[1])
            for _, column in sample.items()
        ]
    )
    columns = np.argsort(-variety, kind="stable")[:_MOST_COLUMNS]
    keys = [_values(frame.iloc[:, position])[0] for position in columns[:2]]
    return Search(len(frame), keys, lambda rows: _row_pairs(frame.iloc[rows, columns]))


def search_texts(texts: np.ndarray) -> Search:
    """A search for texts that differ in a small share of their words. They are distinct results of `plain_text`."""
    beginnings = np.array([text[:_KEY_CHARACTERS] for text in texts], str)
    endings = np.array([text[-_KEY_CHARACTERS:][::-1] for text in texts], str)
    return Search(len(texts), [beginnings, endings], lambda rows: _text_pairs(texts[rows]))


def search_images(thumbnails: np.ndarray) -> Search:
    """A search for images whose thumbnails are almost the same."""
    vectors = thumbnails.reshape(len(thumbnails), -1)
    return Search(
        len(vectors), [vectors.mean(axis=1)], lambda rows: _vector_pairs(vectors[rows].astype(np.float32))
    )


def plain_text(text: str) -> str:
    """A text's words in lower case, without punctuation."""
    return " ".join(re.findall(r"\w+", re.sub("['’]", "", text.casefold())))


def _values(column: pd.Series) -> tuple[np.ndarray, bool]:
    """A column as numbers, and whether they only stand for categories."""
    kind = column_type(column)
    if kind == "number":
        return as_numbers(column), False
    if kind == "date":
        return as_date_parts(column)[:, 0], False
    codes, levels = as_levels(column)
    if len(levels) > _MOST_CHECKED:  # Only a key to sort by, and too long to clean.
        return codes.astype(float), True
    plain_codes, _ = pd.factorize(np.array([plain_text(level) or level for level in levels], object))
    return plain_codes[codes].astype(float), True


def _neighbours(points: Any, metric: str = "euclidean") -> tuple[np.ndarray, np.ndarray]:
    count = min(_NEIGHBOURS, points.shape[0] - 1)
    return NearestNeighbors(n_neighbors=count, algorithm="brute", metric=metric).fit(points).kneighbors()


def _pairs_before_gap(neighbours: np.ndarray, is_gap: np.ndarray) -> np.ndarray:
    """Each example with its neighbours up to the last gap. ``is_gap`` is of the step after each neighbour.

    Past the nearest, a neighbour must agree, or one row would make copies of a whole dense cluster.
    """
    rows, ranks = np.nonzero(np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1])
    others = neighbours[rows, ranks]
    count = len(neighbours)
    is_mutual = np.isin(others * count + rows, rows * count + others)
    return np.column_stack([rows, others])[is_mutual | (ranks == 0)]


def _gaps(distances: np.ndarray, least: float, reach: float, most_dimensions: Any = np.inf) -> np.ndarray:
    """Whether the step after each neighbour is too long for chance.

    Among points spread over m dimensions, the second nearest is r times as far as the nearest with probability
    r^-m. Doubling the neighbours multiplies their distance by 2^(1/m), which gives m. Copies spoil that at one
    scale only, so the median of three is taken.
    """
    ranks = np.minimum([1, 3, 7, 15], distances.shape[1] - 1)
    growth = np.median(np.median(np.diff(np.log2(distances[:, ranks] + 1e-9)), axis=0))
    gap = np.maximum(least, _GAP_CHANCE ** -np.clip(growth, 1 / most_dimensions, 1))
    return (distances[:, :-1] <= reach) & (distances[:, 1:] > gap * distances[:, :-1] + 1e-6)


def _vector_pairs(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors.mean(axis=0)
    distances, neighbours = _neighbours(centred)
    usual = np.sqrt(2 * centred.var(axis=0).sum())
    return _pairs_before_gap(neighbours, _gaps(distances, _VECTOR_GAP, _VECTOR_REACH * usual))


def _text_pairs(texts: np.ndarray) -> np.ndarray:
    beginnings = np.array([text[:_MOST_CHARACTERS] for text in texts], object)
    long = np.flatnonzero([len(text.split()) >= _FEWEST_WORDS for text in beginnings])
    if len(long) < 3:
        return np.empty((0, 2), int)
    words = TfidfVectorizer(analyzer=str.split, binary=True).fit_transform(beginnings[long])
    distances, neighbours = _neighbours(words, "cosine")
    close = _pairs_before_gap(neighbours, _gaps(distances, _TEXT_GAP, _TEXT_REACH))
    present = words.sign()
    lengths = [np.asarray(present[side].sum(axis=1)).ravel() for side in close.T]
    unshared = np.asarray(abs(present[close[:, 0]] - present[close[:, 1]]).sum(axis=1)).ravel()
    return long[close[unshared <= np.maximum(2, np.minimum(*lengths) / 5)]]


@dataclass(frozen=True, eq=False)
class _Column:
    """A table's column, in the forms by which rows are compared.

    Attributes
    ----------
    place
        Each value on a scale where 1 apart is unrelated. Categories and missing values lie over 1 from all else.
    rank, tied
        Its rank from 0 to 1, and the share of other rows that have the same value.
    coordinates
        What the search for neighbours gets.
    """

    place: np.ndarray
    rank: np.ndarray
    tied: np.ndarray
    coordinates: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, is_category: bool, rng: np.random.Generator) -> "_Column":
        distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        tied = (counts[codes] - 1) / len(values)
        known = np.isfinite(values)
        if is_category or len(distinct) == 2:
            corners = rng.normal(size=(len(distinct), 4))
            corners /= 2 * np.linalg.norm(corners, axis=1, keepdims=True)
            return cls(2.0 * codes, 2.0 * codes, tied, corners[codes])
        # Ranks are interpolated between a few quantiles, so that they tell apart even very close values.
        knots = np.unique(np.quantile(codes[known], np.linspace(0, 1, _QUANTILES), method="nearest"))
        rank = np.interp(values, distinct[knots], ((np.cumsum(counts) - counts / 2) / len(values))[knots])
        centred = values - np.nanmedian(values)
        place = centred / (1.5 * np.nanmean(np.abs(centred)))
        coordinates = np.nan_to_num(np.arcsinh(place))[:, None]
        return cls(np.where(known, place, 1e9), np.where(known, rank, 2), tied, coordinates)


def _row_pairs(frame: pd.DataFrame) -> np.ndarray:
    """The pairs of rows that are near-duplicates.

    A copy is jittered, with tiny changes to many numbers, or edited, with a few columns changed outright.
    Coarse rows often match but for a column, so an edited copy must also be a surprise. That is
    Σ weight · −log p over the columns, where p is the chance that unrelated rows agree as closely.
    Correlated columns share a weight of 1, since they agree together.
    """
    rng = np.random.default_rng(0)
    given = [_values(column) for _, column in frame.items()]
    columns = [_Column.of(*one, rng) for one in given if pd.Series(one[0]).nunique(dropna=False) > 1]
    if len(columns) < 2 or len(frame) < 3:
        return np.empty((0, 2), int)
    place = np.column_stack([column.place for column in columns])
    rank = np.column_stack([column.rank for column in columns])
    tied = np.column_stack([column.tied for column in columns])
    neighbours = _neighbours(np.hstack([column.coordinates for column in columns]))[1]
    weights = 1 / np.square(np.corrcoef(rank.T)).sum(axis=1)
    kept = len(columns) - (len(columns) + 10) // 15
    # For each neighbour: the mean distance over all columns, and over all but the few that differ most.
    whole, trimmed, differing, surprise = np.empty((4, *neighbours.shape))
    for position, other in enumerate(neighbours.T):
        apart = np.sort(np.abs(place - place[other]).clip(max=1))
        whole[:, position] = apart.mean(axis=1)
        trimmed[:, position] = apart[:, :kept].mean(axis=1)
        differing[:, position] = (apart > 0).sum(axis=1)
        chance = np.maximum(2 * np.abs(rank - rank[other]), np.maximum(tied, tied[other]))
        surprise[:, position] = -np.log(chance.clip(1e-5, 1)) @ weights

    each_row = np.arange(len(frame))[:, None]
    by_whole = each_row, np.argsort(whole)
    by_trimmed = each_row, np.lexsort((-surprise, trimmed))
    differing = differing[by_whole][:, :-1]
    surprise = surprise[by_trimmed]
    # Where one column alone tells the distinct rows apart, two rows are not equal by chance.
    is_fine = max(len(np.unique(values)) for values in place.T) >= 0.9 * len(np.unique(place, axis=0))
    may_be_jittered = (differing > 1) | ((differing == 0) & is_fine)
    is_jittered = may_be_jittered & _gaps(whole[by_whole], _JITTER_GAP, _ROW_REACH, differing.clip(1))
    is_edited = (
        _gaps(trimmed[by_trimmed], _ROW_GAP, _ROW_REACH)
        & (surprise[:, :-1] >= np.log(len(frame)) + _LEAST_SURPRISE)
        & (surprise[:, :-1] - surprise[:, 1:] >= _SURPRISE_GAP)
    )
    return np.vstack(
        [
            _pairs_before_gap(neighbours[by_whole], is_jittered),
            _pairs_before_gap(neighbours[by_trimmed], is_edited),
        ]
    )
