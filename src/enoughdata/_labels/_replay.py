"""What picking would save, from a replay of picking against random labelling inside the labelled rows."""

from dataclasses import dataclass

import numpy as np

from enoughdata._kinds._gain import with_interval
from enoughdata._kinds._items import Items
from enoughdata._labels._fits import Refitter, without
from enoughdata._labels._selection import as_points, cover, doubt, spread
from enoughdata._rows import take
from enoughdata.curves._folds import FOLDS
from enoughdata.curves._pooling import Predictions, Scorer
from enoughdata.curves._splits import stratified_order
from enoughdata.curves._statistics import Estimate

BATCHES, MOST_Z = 2, 4
_CLEAR_Z = 1.645  # The end of a 90% interval.
_MOST_ROWS, _FEW_ROWS = 2500, 600
# For the saving's value, low end and high end: the intercept, and the slope on the replay's z-score.
# `benchmarks/picking_saving.py` prints them.
LINES = {
    "decisions": ((0.49, 0.16), (-0.71, 0.43), (0.93, 0.0)),
    "scores": ((0.05, 0.0), (-1.0, 0.0), (0.75, 0.0)),
    "numbers": ((0.12, 0.0), (-1.0, 0.0), (0.7, 0.22)),
}


@dataclass(frozen=True)
class Replay:
    """How far picked labels led as many random ones, in the metric and in standard errors for the better."""

    lead: Estimate
    z: float
    family: str

    def saving(self, lines: dict | None = None) -> Estimate:
        """The share of random labels that picked ones spare. It is negative where more of those are needed.

        A replay of a few hundred rows is mostly noise, so it only moves the estimate from what is usual. One that
        picking clearly loses promises no saving.
        """
        z = float(np.clip(self.z, -MOST_Z, MOST_Z))
        value, low, high = (float(np.clip(a + b * z, -1, 0.95)) for a, b in (lines or LINES)[self.family])
        value = min(value, 0.0) if z < -_CLEAR_Z else value
        return Estimate(value, min(low, value), max(high, value))


def replay(refitter: Refitter, items: Items, scorer: Scorer) -> Replay | None:
    """In each fold, start from a quarter of the other rows, and double that in batches from the rest, in both ways."""
    rng = np.random.default_rng([refitter.seed, 6])
    rows = stratified_order(refitter.structure, np.arange(len(refitter.y)), rng)[:_MOST_ROWS]
    orders, tests = [], []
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
    bought, leads, deviations = [order[:start] for order in orders], [], []

    def fitted() -> list:
        splits = [(train, np.concatenate(pair)) for train, *pair in zip(bought, tests, orders, strict=True)]
        return refitter.run(splits)

    picked = fitted() if refitter.has_classes else [None] * len(orders)
    for batch in range(1, BATCHES + 1):
        for k, (order, answer) in enumerate(zip(orders, picked, strict=True)):
            probabilities = answer and answer.probabilities
            said = None if probabilities is None else probabilities[len(tests[k]) :]
            bought[k] = np.concatenate([bought[k], _next(refitter, items, bought[k], order, said, step)])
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
        was, now = (scorer.row_deviations(fits) + scorer.fit_deviations(fits) for fits in (old, new))
        leads.append(scorer.pooled(new) - scorer.pooled(old))
        deviations.append(now - was)
    lead, error = float(np.mean(leads)), float(np.mean(deviations, axis=0).std())
    family = "numbers"
    if refitter.has_classes:
        family = "decisions" if scorer.metric.response == "predict" else "scores"
    return Replay(with_interval(lead, error), scorer.metric.sign * lead / (error + 1e-12), family)


def _next(
    refitter: Refitter, items: Items, train: np.ndarray, order: np.ndarray, said: np.ndarray | None, n: int
) -> np.ndarray:
    """The next batch among the rows of ``order``, given the probabilities that were ``said`` of them, if any."""
    left = order if said is None else order[np.argsort(-doubt(said), kind="stable")]
    left = left[~np.isin(left, train)]
    X = take(refitter.X, train)
    vectors = items.vectorizer(X, refitter.y[train], refitter.task.family)
    known, points = as_points(vectors(X), vectors(take(refitter.X, left)), refitter.seed)
    return left[(cover if said is None else spread)(points, known, n)]
