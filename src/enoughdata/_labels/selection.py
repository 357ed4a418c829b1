"""Choosing a batch among points, and what that saves against labelling at random."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.random_projection import SparseRandomProjection

from enoughdata._arrays import take
from enoughdata._curves.curve import Estimate
from enoughdata._curves.predictions import Predictions, Scorer
from enoughdata._curves.splits import FOLDS, stratified_order
from enoughdata._curves.tasks.multilabel import MultiLabel
from enoughdata._kinds.experiment import Experiment
from enoughdata._kinds.gain import with_interval
from enoughdata._labels.fits import Refitter, label_type, without

_MOST_DIMENSIONS = 512  # Points with more are projected at random.
_PROJECTED = 256
_DECAY = 1.5  # A point one batch further down the order must be e^1.5 times as far from the rest to go first.
_SPREAD_TOGETHER = 250  # Points chosen before all distances are brought up to date.

BATCHES = 2  # In a replay.
MOST_Z = 4
_CLEAR_Z = 1.645  # The end of a 90% interval.
_MOST_ROWS = 2500
_FEW_ROWS = 600  # Fewer are dealt into folds twice.
# For the saving's value, low end and high end: the intercept, and the slope on the replay's z-score.
# `benchmarks/picking.py saving` prints them.
LINES = ((0.49, 0.16), (-0.71, 0.43), (0.93, 0.0))


def picking_may_help(experiment: Experiment) -> bool:
    """Whether the metric judges predicted classes, as accuracy and F1 do, or there are several labels an example.

    Doubtful examples place the border between classes. For a ranking, for probabilities and for numbers, all examples
    count, and no rule that was tried clearly beat random labels.
    """
    if isinstance(experiment.task, MultiLabel):
        return True
    return label_type(experiment) == "class" and experiment.design.metric.response == "predict"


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
        labelled = projection.fit_transform(labelled)
        candidates = projection.transform(candidates)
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
    points = _directions(points)
    known = _directions(known)
    weight = np.exp(-2 * _DECAY * np.arange(len(points)) / n)  # The distances are squared too.
    near = _nearest(points, known) + 1e-6
    chosen: list[int] = []
    while len(chosen) < n:
        # Distances only shrink, so the next few picks are among the present leaders.
        wanted = min(_SPREAD_TOGETHER, n - len(chosen))
        leaders = np.argsort(-weight * near, kind="stable")
        if n > wanted:
            leaders = leaders[: 4 * _SPREAD_TOGETHER]
        leaders = leaders[weight[leaders] >= 0]
        some = points[leaders]
        own = weight[leaders]
        close = near[leaders]
        for _ in range(wanted):
            best = (own * close).argmax()
            own[best] = -1
            np.minimum(close, np.abs(2 - 2 * (some @ some[best])) + 1e-6, out=close)
            chosen.append(leaders[best])
        weight[chosen[-wanted:]] = -1
        if len(chosen) < n:
            near = np.minimum(near, _nearest(points, points[chosen[-wanted:]]) + 1e-6)
    return np.array(chosen)


def _directions(points: np.ndarray) -> np.ndarray:
    """Unit vectors. The added coordinate keeps points on one ray apart, as all are in a table of one column."""
    lifted = np.column_stack([points, np.full(len(points), 0.3, points.dtype)])
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The squared distance from each point to the nearest of the ``others``, in little memory."""
    halves = (others**2).sum(axis=1) / 2
    parts = np.array_split(points, math.ceil(len(points) / 256))
    return np.concatenate(
        [(part**2).sum(axis=1) + 2 * (halves - part @ others.T).min(axis=1) for part in parts]
    ).clip(0)


@dataclass(frozen=True)
class Replay:
    """How far picked labels led as many random ones, in the metric and in standard errors for the better."""

    lead: Estimate
    z: float

    def saving(self, lines: tuple | None = None) -> Estimate:
        """The share of random labels that picked ones spare. It is negative where more of those are needed.

        A replay of a few hundred rows is mostly noise, so it only moves the estimate from what is usual. One that
        picking clearly loses promises no saving.
        """
        z = float(np.clip(self.z, -MOST_Z, MOST_Z))
        value, low, high = (float(np.clip(a + b * z, -1, 0.95)) for a, b in lines or LINES)
        if z < -_CLEAR_Z:
            value = min(value, 0.0)
        return Estimate(value, min(low, value), max(high, value))


def replay(refitter: Refitter, scorer: Scorer) -> Replay | None:
    """In each fold, start from a quarter of the other rows, and double that in batches from the rest, in both ways."""
    rng = np.random.default_rng([refitter.seed, 6])
    rows = stratified_order(refitter.structure, np.arange(len(refitter.y)), rng)[:_MOST_ROWS]
    orders = []
    tests = []
    for _ in range(2 if len(rows) < _FEW_ROWS else 1):
        parts = refitter.folds(rows, FOLDS, rng)
        for fold, part in enumerate(parts):
            if refitter.is_testable[part].any():
                orders.append(stratified_order(refitter.structure, without(parts, fold), rng))
                tests.append(part[refitter.is_testable[part]])
    start = max(min(map(len, orders)) // 4, 2)
    step = max(start // BATCHES, 1)
    # What is bought at random comes in no proportions.
    orders = [np.concatenate([order[:start], rng.permutation(order[start:])]) for order in orders]
    bought = [order[:start] for order in orders]
    leads = []
    deviations = []

    def fitted() -> list:
        splits = [(train, np.concatenate(pair)) for train, *pair in zip(bought, tests, orders, strict=True)]
        return refitter.run(splits)

    picked = fitted()
    for batch in range(1, BATCHES + 1):
        for k, (order, answer) in enumerate(zip(orders, picked, strict=True)):
            said = None
            if answer is not None and answer.probabilities is not None:
                said = answer.probabilities[len(tests[k]) :]
            bought[k] = np.concatenate([bought[k], _next(refitter, bought[k], order, said, step)])
        picked = fitted()
        drawn = refitter.run([(o[: start + batch * step], t) for o, t in zip(orders, tests, strict=True)])
        both = [
            [Predictions(k, test, answer.response[: len(test)]) for answer in (at_random, chosen)]
            for k, (test, at_random, chosen) in enumerate(zip(tests, drawn, picked, strict=True))
            if at_random and chosen
        ]
        if not both:
            return None
        old, new = zip(*both, strict=True)
        leads.append(scorer.pooled(new) - scorer.pooled(old))
        deviations.append(scorer.deviations(new) - scorer.deviations(old))
    lead = float(np.mean(leads))
    error = float(np.mean(deviations, axis=0).std())
    return Replay(with_interval(lead, error), scorer.metric.sign * lead / (error + 1e-12))


def _next(
    refitter: Refitter, train: np.ndarray, order: np.ndarray, said: np.ndarray | None, n: int
) -> np.ndarray:
    """The next batch among the rows of ``order``, given the probabilities that were ``said`` of them, if any."""
    left = order if said is None else order[np.argsort(-doubt(said), kind="stable")]
    left = left[~np.isin(left, train)]
    X = take(refitter.X, train)
    vectors = refitter.kind.vectorizer(X, refitter.y[train], refitter.task.family)
    known, points = as_points(vectors(X), vectors(take(refitter.X, left)), refitter.seed)
    return left[spread(points, known, n)]
