"""Choosing a batch among points: doubtful and far apart for classes, and representative for numbers."""

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.random_projection import SparseRandomProjection

_MOST_DIMENSIONS, _PROJECTED = 512, 256
_DECAY = 1.5  # A point one batch further down the order must be e^1.5 times as far from the rest to go first.
_SPREAD_TOGETHER, _COVERED_TOGETHER = 250, 200
_BANDWIDTH = 2


def doubt(probabilities: np.ndarray) -> np.ndarray:
    """One minus the margin between the two likeliest classes."""
    if probabilities.shape[1] == 2:
        return 1 - np.abs(probabilities[:, 1] - probabilities[:, 0])
    top = np.partition(probabilities, -2, axis=1)
    return 1 - (top[:, -1] - top[:, -2])


def doubt_by_label(probabilities: np.ndarray) -> np.ndarray:
    """The `doubt` between having and lacking each of several labels."""
    return 1 - np.abs(2 * probabilities - 1)


def as_points(labelled: np.ndarray, candidates: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Both matrices, dense and narrow, centred on the labelled rows and scaled to their mean squared length."""
    if labelled.shape[1] > _MOST_DIMENSIONS:
        projection = SparseRandomProjection(
            _PROJECTED, density=0.1, dense_output=True, random_state=seed % 2**32
        )
        labelled, candidates = projection.fit_transform(labelled), projection.transform(candidates)
    known, new = (
        np.asarray(sparse.csr_array(m).todense() if sparse.issparse(m) else m, np.float32)
        for m in (labelled, candidates)
    )
    mean = known.mean(axis=0)
    length = np.sqrt(((known - mean) ** 2).sum(axis=1).mean()) or np.float32(1)
    return (known - mean) / length, (new - mean) / length


def spread(points: np.ndarray, known: np.ndarray, n: int) -> np.ndarray:
    """``n`` of the ``points``, which run from the most doubtful. Each has the largest  exp(−λ·rank / n) · distance.

    The distance is to the nearest point that is ``known`` or chosen. It is between directions, so that a point is
    not chosen for being an outlier.
    """
    points, known = _directions(points), _directions(known)
    weight = np.exp(-2 * _DECAY * np.arange(len(points)) / n)  # The distances are squared too.
    near, chosen = _nearest(points, known) + 1e-6, list[int]()
    while len(chosen) < n:
        # Distances only shrink, so the next few picks are among the present leaders.
        wanted = min(_SPREAD_TOGETHER, n - len(chosen))
        leaders = np.argsort(-weight * near, kind="stable")[
            : max(4 * _SPREAD_TOGETHER, len(points) if n == wanted else 0)
        ]
        leaders = leaders[weight[leaders] >= 0]
        some, own, close = points[leaders], weight[leaders], near[leaders]
        for _ in range(wanted):
            best = (own * close).argmax()
            own[best] = -1
            np.minimum(close, np.abs(2 - 2 * (some @ some[best])) + 1e-6, out=close)
            chosen.append(leaders[best])
        weight[chosen[-wanted:]] = -1
        if len(chosen) < n:
            near = np.minimum(near, _nearest(points, points[chosen[-wanted:]]) + 1e-6)
    return np.array(chosen)


def cover(points: np.ndarray, known: np.ndarray, n: int) -> np.ndarray:
    """``n`` of the ``points``, which are in random order. Each adds most to  Σ_x max_s exp(−|x − s|² / h).

    The sum is over the points, and the maximum over those that are ``known`` or chosen: greedy facility location.
    """
    blocks, chosen = -(-n // _COVERED_TOGETHER), list[int]()
    for block in range(blocks):
        rows = np.arange(block, len(points), blocks)[: 5 * _COVERED_TOGETHER]
        near = _nearest(points[rows], np.vstack([known, points[chosen[-len(known) :]]]))
        width = _BANDWIDTH * np.median(near) + np.float32(1e-6)
        kernel, covered = (
            np.exp(-euclidean_distances(points[rows], squared=True) / width),
            np.exp(-near / width),
        )
        gains = np.maximum(kernel - covered, 0).sum(axis=1)
        for _ in range(len(range(block, n, blocks))):
            # Gains only shrink, so one that still leads once it is brought up to date is the best.
            while (gain := np.maximum(kernel[best := gains.argmax()] - covered, 0).sum()) < 0.99 * gains[
                best
            ]:
                gains[best] = gain
            gains[best], covered = -1, np.maximum(covered, kernel[best])
            chosen.append(rows[best])
    return np.array(chosen)


def _directions(points: np.ndarray) -> np.ndarray:
    """Unit vectors. The added coordinate keeps points on one ray apart, as all are in a table of one column."""
    lifted = np.column_stack([points, np.full(len(points), 0.3, points.dtype)])
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The squared distance from each point to the nearest of the ``others``, in little memory."""
    halves = (others**2).sum(axis=1) / 2
    parts = np.array_split(points, -(-len(points) // 256))
    return np.concatenate(
        [(part**2).sum(axis=1) + 2 * (halves - part @ others.T).min(axis=1) for part in parts]
    ).clip(0)
