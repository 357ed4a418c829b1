"""Test statistics of how a target depends on columns, and their p-values.

The permutation tests take ``targets`` of shape (rows, versions, directions): the true target, followed by shuffled
ones. They give ``statistics`` of shape (tests, versions), which grow with the dependence.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import f as f_distribution
from scipy.stats import norm, rankdata
from sklearn.neighbors import NearestNeighbors

from enoughdata._curves.encoding import membership

_NEIGHBOURS = 7


def r_squared(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The share of the target's variance that a line in each standardised feature explains: Σ_d (xᵀy_d / n)²."""
    rows, versions, _ = targets.shape
    covariances = features.T @ targets.reshape(rows, -1) / rows
    return (covariances.reshape(features.shape[1], versions, -1) ** 2).sum(axis=2)


def eta_squared(cells: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The correlation ratio of each column of ``cells``, which sees any shape: η² = Σ_c n_c ‖ȳ_c‖² / n."""
    rows, versions, _ = targets.shape
    flat = targets.reshape(rows, -1)
    shares = []
    for block in np.array_split(cells, 1 + cells.shape[1] // 32, axis=1):
        starts = np.cumsum([0, *(block.max(axis=0) + 1)])
        codes = (block + starts[:-1]).ravel()
        row_starts = np.arange(rows + 1) * block.shape[1]
        members = sparse.csr_array((np.ones(len(codes), np.float32), codes, row_starts)).T
        counts = np.bincount(codes)
        weights = np.where(counts > 1, 1 / np.maximum(counts, 1), 0)  # A cell of one row fits any target.
        squares = ((members @ flat) ** 2).reshape(len(counts), versions, -1).sum(axis=2)
        shares.append(np.add.reduceat(weights[:, None] * squares, starts[:-1]) / rows)
    return np.vstack(shares)


def neighbour_agreement(features: np.ndarray, targets: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Moran's I for each version: the mean of y_i · y_j over each row i and its nearest rows j in other groups."""
    rows, versions, _ = targets.shape
    extra = 0 if groups is None else min(int(np.bincount(groups).max()), 50)
    nearest = NearestNeighbors(n_neighbors=min(_NEIGHBOURS + extra, rows - 1), algorithm="brute")
    neighbours = nearest.fit(features).kneighbors(return_distance=False)
    counted = np.ones(neighbours.shape, bool)
    if groups is not None:
        counted = groups[neighbours] != groups[:, None]
    counted &= counted.cumsum(axis=1) <= _NEIGHBOURS
    edges = np.nonzero(counted)[0], neighbours[counted]
    graph = sparse.csr_array((counted[counted], edges), (rows, rows), np.float32)
    flat = targets.reshape(rows, -1)
    return (flat * (graph @ flat)).sum(axis=0).reshape(versions, -1).sum(axis=1) / max(graph.nnz, 1)


def beyond_chance(statistics: np.ndarray) -> np.ndarray:
    """How far each test's true value exceeds its mean over the shuffles, or 0."""
    return (statistics[:, 0] - statistics[:, 1:].mean(axis=1)).clip(0)


def upper_confidence_bound(statistics: np.ndarray, confidence: float) -> np.ndarray:
    """The most that each true share of the variance can be: (√(beyond chance) + z √v)².

    Under shuffling a share is about v·χ², with v = variance / (2 · mean), so its root has the standard error √v.
    """
    shuffled = statistics[:, 1:]
    scale = shuffled.var(axis=1) / np.maximum(2 * shuffled.mean(axis=1), 1e-12)
    return (np.sqrt(beyond_chance(statistics)) + norm.ppf(confidence) * np.sqrt(scale)) ** 2


def standard_scores(statistics: np.ndarray) -> np.ndarray:
    """Each test's values in standard deviations from its mean over all versions, the true one included."""
    spread = statistics.std(axis=1, keepdims=True)
    flat = spread <= 1e-6 * np.abs(statistics).max(axis=1, keepdims=True)
    return (statistics - statistics.mean(axis=1, keepdims=True)) / np.where(flat, np.inf, spread)


def westfall_young(scores: np.ndarray) -> np.ndarray:
    """Westfall and Young's step-down p-values of a permutation test, from its standard scores.

    A test's p-value is the share of versions in which it, or any weaker test, scores as high as it truly did.
    So the chance of any false alarm is bounded, however many tests there are and however they correlate.
    """
    order = np.argsort(scores[:, 0])
    best_of_weaker = np.maximum.accumulate(scores[order], axis=0)
    p = (best_of_weaker >= scores[order, :1]).mean(axis=1)
    return np.maximum.accumulate(p[::-1])[::-1][np.argsort(order)]


def wilson_hilferty(z: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The normal score of a standardised χ² of k degrees of freedom: (∛(χ² / k) − 1 + v) / √v.

    The ``variance`` v = 2 / 9k is that of the cube root.
    """
    return (np.cbrt(1 + 3 * z * np.sqrt(variance)) - 1 + variance) / np.sqrt(variance)


def f_test(explained: np.ndarray, used: int, rows: int) -> np.ndarray:
    """The p-value of F = (R² / k) / ((1 − R²) / (n − k − 1)), where k slopes are ``used`` to explain R²."""
    spare = max(rows - used - 1, 1)
    return f_distribution.sf(explained / np.maximum(1 - explained, 1e-9) * spare / used, used, spare)


def analysis_of_variance(cells: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One-way ANOVA of a centred target on each column of ``cells``: the share explained, and its p-value."""
    explained, levels = np.zeros((2, cells.shape[1]))
    total = max((target**2).sum(), 1e-12)
    for column, codes in enumerate(cells.T):
        sizes = np.bincount(codes)
        sums = membership(codes) @ target
        explained[column] = ((sums**2).sum(axis=1) / sizes.clip(1)).sum() / total
        levels[column] = np.count_nonzero(sizes)
    between = (levels - 1).clip(1)
    within = (len(target) - levels).clip(1)
    ratio = (explained / between) / ((1 - explained).clip(1e-12) / within)
    return explained, f_distribution.sf(ratio, between, within)


def mann_whitney(values: np.ndarray, marked: np.ndarray) -> tuple[float, float]:
    """U / mn, the chance that one of m marked values exceeds one of the n others, and its standard error by chance.

    That error is √((m + n + 1) / 12mn).
    """
    share = (rankdata(values)[marked].mean() - (marked.sum() + 1) / 2) / (~marked).sum()
    return share, np.sqrt((len(values) + 1) / (12 * marked.sum() * (~marked).sum()))


def linked_sets(links: np.ndarray, columns: int) -> list[np.ndarray]:
    """The connected components, of two columns or more, of the graph whose edges are the pairs in ``links``."""
    first, second = links.reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(columns, columns))
    labels = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]
