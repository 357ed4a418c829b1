"""A table encoded for the tests of its columns, and measures of what they say about the target.

Each takes ``targets`` of shape (rows, versions, directions), the true target followed by shuffled ones, and
gives one value for each version, which grows with the dependence.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import norm
from sklearn.neighbors import NearestNeighbors

from enoughdata._curves.arguments import check_seed
from enoughdata._curves.encoding import (
    FEWEST_ROWS,
    Dependence,
    Encoded,
    dependence_of,
    encode,
    encode_target,
    shuffled_rows,
    standardised,
)
from enoughdata._curves.targets import as_target, plain_target
from enoughdata._io.columns import as_frame
from enoughdata._io.identifiers import is_identifier, named_as_identifier


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that are tested."""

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

    def of_rows(self, rows: np.ndarray) -> "Sample":
        """Some of the rows, encoded anew."""
        groups, time = (
            None if of is None else of[rows] for of in (self.dependence.groups, self.dependence.time)
        )
        return draw_sample(
            self.frame.iloc[rows],
            self.y[rows],
            groups=groups,
            time=time,
            task="classification" if self.classes else "regression",
            most_rows=len(rows),
            random_state=int(self.rng.integers(2**31)),
        )


def draw_sample(
    X: Any, y: Any, *, groups: Any, time: Any, task: str | None, most_rows: int, random_state: int | None
) -> Sample:
    """The rows that have a target, shuffled, and no more than ``most_rows`` of them."""
    frame, y = as_frame(X), as_target(y)
    rng = np.random.default_rng([check_seed(random_state), 2])
    rows, classes = shuffled_rows(frame, y, groups, time, task, rng)
    rows = rows[:most_rows]
    sampled, y = frame.iloc[rows], plain_target(y[rows])
    encoded = encode(sampled)
    dependence = dependence_of(rows, groups, time)
    fractional = np.zeros(frame.shape[1], bool)
    if all(
        dtype.kind == "f" for dtype in frame.dtypes
    ):  # Spares a wide table of floats a look at each column.
        fractional = (sampled.iloc[:20].to_numpy(float, na_value=0) % 1 > 0).any(axis=0)
    identifiers = np.array(
        [not fractional[c] and is_identifier(frame.iloc[:, c], kind) for c, kind in enumerate(encoded.kinds)]
    )
    return Sample(sampled, y, classes, encoded, encode_target(y, classes, rng), dependence, identifiers, rng)


_BLOCK = 512  # Features handled at once, so that memory grows with the table's width and not its square.
_MOST_PAIRS = 100
_MOST_TRIPLE_WORK = 2e9  # Rows × directions × features³: 125 columns of 1,000 rows, or 60 of 8,000.
_NEIGHBOURS = 7
_LEAST_LINK = 0.3
_WANDERING = 0.8  # The correlation between one row and the next in time.


def trend(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The share of the target's variance that a straight line in each feature explains: r², summed."""
    rows, versions, _ = targets.shape
    covariances = features.T @ targets.reshape(rows, -1) / rows
    return (covariances.reshape(features.shape[1], versions, -1) ** 2).sum(axis=2)


def between_cells(cells: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The share of the target's variance between the cells of each partition: η², which sees any shape."""
    rows, versions, _ = targets.shape
    flat, shares = targets.reshape(rows, -1), []
    for block in np.array_split(cells, 1 + cells.shape[1] // 32, axis=1):
        starts = np.cumsum([0, *(block.max(axis=0) + 1)])
        codes = (block + starts[:-1]).ravel()
        members = sparse.csr_array(
            (np.ones(len(codes), np.float32), codes, np.arange(rows + 1) * block.shape[1])
        ).T
        counts = np.bincount(codes)
        weights = np.where(counts > 1, 1 / np.maximum(counts, 1), 0)  # A cell of one row fits any target.
        squares = ((members @ flat) ** 2).reshape(len(counts), versions, -1).sum(axis=2)
        shares.append(np.add.reduceat(weights[:, None] * squares, starts[:-1]) / rows)
    return np.vstack(shares)


def strongest_pairs(encoded: Encoded, target: np.ndarray) -> np.ndarray:
    """The pairs of features, of shape (pairs, 2), whose product follows the target most closely."""
    starts = range(0, len(encoded.owner), _BLOCK)
    return _strongest([_pairs_from(encoded, target, slice(start, start + _BLOCK)) for start in starts])


def strongest_triples(encoded: Encoded, target: np.ndarray) -> np.ndarray:
    """The same for three features, of shape (triples, 3). There are none if the table is too large to try all."""
    ranks, owner, found = encoded.ranks, encoded.owner, []
    if target.size * len(owner) ** 3 <= _MOST_TRIPLE_WORK:
        for first in np.flatnonzero(owner < owner[-1] - 1):
            later = slice(np.searchsorted(owner, owner[first], side="right"), None)
            strength, pairs = _pairs_from(encoded, target * ranks[:, [first]], later)
            found.append((strength, np.insert(pairs, 0, first, axis=1)))
    return _strongest(found) if found else np.empty((0, 3), int)


def _pairs_from(encoded: Encoded, target: np.ndarray, block: slice) -> tuple[np.ndarray, np.ndarray]:
    """The strongest pairs of a feature in ``block`` with one of a later column, and their strengths."""
    own, later = encoded.ranks[:, block], encoded.ranks[:, block.start :]
    lengths = (target**2).sum(axis=1, keepdims=True)
    sums = sum(((own * direction[:, None]).T @ later) ** 2 for direction in target.T)
    variance = (own**2 * (lengths + lengths.mean())).T @ later**2
    strength = np.where(
        encoded.owner[block, None] < encoded.owner[block.start :], sums / (variance + 1e-9), 0
    )
    best = np.argpartition(-strength, min(_MOST_PAIRS, strength.size - 1), axis=None)[:_MOST_PAIRS]
    return strength.ravel()[best], block.start + np.column_stack(np.unravel_index(best, strength.shape))


def _strongest(found: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    strength, members = map(np.concatenate, zip(*found, strict=True))
    return members[np.argsort(-strength, kind="stable")[: min(_MOST_PAIRS, (strength > 0).sum())]]


def interactions(features: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The standardised product of each set of ``members``, less what the members explain of it one by one.

    Without that, two correlated columns of noise times a column that matters would seem to matter too.
    """
    products = []
    for chosen in members:
        factors = features[:, chosen].astype(float)
        product = factors.prod(axis=1)
        rest = product - factors @ np.linalg.solve(
            factors.T @ factors + 1e-6 * np.eye(len(chosen)), product @ factors
        )
        products.append(rest * (rest.std() > 1e-3))
    return standardised(np.transpose(products))


def correlated_clusters(encoded: Encoded, units: int) -> list[np.ndarray]:
    """The sets of columns that are joined by correlations too strong for chance. No label is looked at."""
    ranks, owner, columns = encoded.ranks, encoded.owner, len(encoded.kinds)
    by_chance = np.tanh(norm.isf(0.01 / ranks.shape[1] ** 2) / np.sqrt(max(units - 3, 1)))
    links = []
    for start in range(0, ranks.shape[1], _BLOCK):
        correlations = np.abs(ranks[:, start : start + _BLOCK].T @ ranks[:, start:]) / len(ranks)
        links.append(owner[start + np.argwhere(correlations > max(by_chance, _LEAST_LINK))])
    return linked_sets(np.concatenate(links), columns)


def linked_sets(links: np.ndarray, columns: int) -> list[np.ndarray]:
    """The sets of columns that the pairs in ``links`` join, directly or through others."""
    first, second = links.reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(columns, columns))
    labels = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]


def neighbour_agreement(features: np.ndarray, targets: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The mean product of each row's target with those of its nearest rows in other groups."""
    rows, versions, _ = targets.shape
    extra = 0 if groups is None else min(int(np.bincount(groups).max()), 50)
    nearest = NearestNeighbors(n_neighbors=min(_NEIGHBOURS + extra, rows - 1), algorithm="brute")
    neighbours = nearest.fit(features).kneighbors(return_distance=False)
    counted = np.ones(neighbours.shape, bool) if groups is None else groups[neighbours] != groups[:, None]
    counted &= counted.cumsum(axis=1) <= _NEIGHBOURS
    graph = sparse.csr_array(
        (counted[counted], (np.nonzero(counted)[0], neighbours[counted])), (rows, rows), np.float32
    )
    flat = targets.reshape(rows, -1)
    return (flat * (graph @ flat)).sum(axis=0).reshape(versions, -1).sum(axis=1) / max(graph.nnz, 1)


def merely_drifting(encoded: Encoded, target: np.ndarray, time: np.ndarray, level: float) -> np.ndarray:
    """The columns that wander, as the target does, and whose steps do not follow the target's steps.

    Two series that wander look related however they are rotated, so only their steps are evidence.
    """
    order = np.argsort(time, kind="stable")
    rows = len(order)
    features, target = encoded.values[order], target[order]
    if (target[1:] * target[:-1]).sum() < 3 * np.sqrt(rows) * target.var(axis=0).sum():
        return np.zeros(len(encoded.kinds), bool)
    wanders = encoded.largest_by_column((features[1:] * features[:-1]).mean(axis=0)) > _WANDERING
    steps, target_steps = standardised(np.diff(features, axis=0)), standardised(np.diff(target, axis=0))
    # The steps of noise are correlated with their neighbours, which adds up to half to the variance of this sum.
    z = np.abs(steps.T @ target_steps).max(axis=1) / np.sqrt(1.5 * rows)
    return wanders & (encoded.largest_by_column(z) < norm.isf(level / (2 * steps.shape[1] * target.shape[1])))


def beyond_chance(statistics: np.ndarray) -> np.ndarray:
    """How far each row's true value exceeds its mean over the shuffles, or 0."""
    return (statistics[:, 0] - statistics[:, 1:].mean(axis=1)).clip(0)


def standard_scores(statistics: np.ndarray) -> np.ndarray:
    """Each row in standard deviations from its mean over all versions, the true one included."""
    spread = statistics.std(axis=1, keepdims=True)
    flat = spread <= 1e-6 * np.abs(statistics).max(axis=1, keepdims=True)
    return (statistics - statistics.mean(axis=1, keepdims=True)) / np.where(flat, np.inf, spread)


def familywise_p(scores: np.ndarray) -> np.ndarray:
    """Westfall and Young's step-down p-values, from scores of shape (tests, versions).

    A test's p-value is the share of versions in which it, or any weaker test, scores as high as it truly did.
    So the chance of any false alarm is bounded, however many tests there are and however they correlate.
    """
    order = np.argsort(scores[:, 0])
    best_of_weaker = np.maximum.accumulate(scores[order], axis=0)
    p = (best_of_weaker >= scores[order, :1]).mean(axis=1)
    return np.maximum.accumulate(p[::-1])[::-1][np.argsort(order)]
