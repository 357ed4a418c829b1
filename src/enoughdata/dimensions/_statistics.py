"""Measures of how much columns say about a target.

Each takes ``targets`` of shape (rows, versions, directions), the true target followed by shuffled ones, and
gives one value for each version, which grows with the dependence.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import norm
from sklearn.neighbors import NearestNeighbors

from enoughdata.dimensions._encoding import Encoded, standardised

_BLOCK = 512  # Features handled at once, so that memory grows with the table's width and not its square.
_MOST_PAIRS = 200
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
    ranks, owner = encoded.ranks, encoded.owner
    squares, lengths = ranks**2, (target**2).sum(axis=1, keepdims=True)
    found: list[tuple[np.ndarray, ...]] = []
    for start in range(0, ranks.shape[1], _BLOCK):
        block, later = slice(start, start + _BLOCK), slice(start, None)
        sums = sum(
            ((ranks[:, block] * direction[:, None]).T @ ranks[:, later]) ** 2 for direction in target.T
        )
        variance = (squares[:, block] * (lengths + lengths.mean())).T @ squares[:, later]
        strength = np.where(owner[block, None] < owner[later], sums / (variance + 1e-9), 0)
        best = np.argpartition(-strength, min(_MOST_PAIRS, strength.size - 1), axis=None)[:_MOST_PAIRS]
        first, second = np.unravel_index(best, strength.shape)
        found.append((strength[first, second], start + first, start + second))
    strength, first, second = map(np.concatenate, zip(*found, strict=True))
    best = np.argsort(-strength, kind="stable")[: min(_MOST_PAIRS, (strength > 0).sum())]
    return np.column_stack([first[best], second[best]])


def correlated_clusters(encoded: Encoded, units: int) -> list[np.ndarray]:
    """The sets of columns that are joined by correlations too strong for chance. No label is looked at."""
    ranks, owner, columns = encoded.ranks, encoded.owner, len(encoded.kinds)
    beyond_chance = np.tanh(norm.isf(0.01 / ranks.shape[1] ** 2) / np.sqrt(max(units - 3, 1)))
    links = []
    for start in range(0, ranks.shape[1], _BLOCK):
        correlations = np.abs(ranks[:, start : start + _BLOCK].T @ ranks[:, start:]) / len(ranks)
        links.append(owner[start + np.argwhere(correlations > max(beyond_chance, _LEAST_LINK))])
    return linked_sets(np.concatenate(links), columns, least=3)  # The test of pairs covers sets of two.


def linked_sets(links: np.ndarray, columns: int, *, least: int) -> list[np.ndarray]:
    """The sets of ``least`` or more columns that the pairs in ``links`` join, directly or through others."""
    first, second = links.reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(columns, columns))
    labels = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) >= least)]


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
