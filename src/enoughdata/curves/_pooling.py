"""Scoring the predictions of several fits together, and the sampling error of such a score."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from enoughdata.curves._metrics import Metric
from enoughdata.curves.tasks import Task

RESAMPLES, _SHUFFLES = 100, 50
# A resample needs no more rows than this, as long as it has enough groups, and examples of the rarest class.
_RESAMPLED_ROWS, _FEWEST_RESAMPLED = 2000, 30


class Predictions(NamedTuple):
    """One fit's response on some rows. ``split`` numbers its draw."""

    split: int
    rows: np.ndarray
    response: np.ndarray

    def on(self, rows: np.ndarray) -> "Predictions":
        """For some of its rows, in their order."""
        order = np.argsort(self.rows)
        return Predictions(self.split, rows, self.response[order[np.searchsorted(self.rows[order], rows)]])


@dataclass(frozen=True, eq=False)
class Scorer:
    """``score(rows, response)`` is the ``metric`` on those rows. ``units`` numbers each row's group.

    ``rarest`` counts the examples of the rarest class, if there are classes. Where the metric is a share of
    right answers, ``is_right(rows, response)`` tells which those are.
    """

    metric: Metric
    score: Callable[[np.ndarray, np.ndarray], float]
    units: np.ndarray
    rarest: int | None = None
    is_right: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    def pooled(self, fits: Sequence[Predictions]) -> float:
        """The score of all the predictions as one test set.

        ROC AUC or concordance is instead the mean over the fits where it is defined. Each ranks rows, and
        ranking the outputs of different models biases it downwards (Parker, Günter and Bedo, 2007).
        """
        if self.metric.name in ("roc_auc", "concordance") and np.isfinite(areas := self._each(fits)).any():
            return float(np.nanmean(areas))
        return self.score(*_joined(fits))

    def row_deviations(
        self, fits: Sequence[Predictions], resamples: int = RESAMPLES, seed: int = 0
    ) -> np.ndarray:
        """Bootstrap of the tested rows, or of their groups: how far each resample's score lies from their mean.

        The resamples are the same for every curve and size. Of many rows each takes only a share, and its
        deviation is scaled back by the root of that share.
        """
        rows, response = _joined(fits)
        units, count = self.units[rows], self.units.max() + 1
        tested = len(np.unique(rows))
        scarcest = min(self.rarest or count, count) * tested / len(self.units)
        share = min(max(_RESAMPLED_ROWS / tested, _FEWEST_RESAMPLED / scarcest), 1)
        rng, scores = np.random.default_rng(seed), np.full(resamples, np.nan)
        for resample in range(resamples):
            times = np.bincount(rng.integers(count, size=round(share * count)), minlength=count)
            taken = np.repeat(np.arange(len(rows)), times[units])
            scores[resample] = self._or_nan(rows[taken], response[taken])
        return _centred(scores) * np.sqrt(share)

    def fit_deviations(self, fits: Sequence[Predictions]) -> np.ndarray:
        """The same for the luck of the fits, by a wild bootstrap. A split has the same multipliers in every curve."""
        multipliers = [np.random.default_rng([1, fit.split]).standard_normal(RESAMPLES) for fit in fits]
        return _centred(self._each(fits)) @ multipliers / np.sqrt(len(fits) * max(len(fits) - 1, 1))

    def signal(self, fits: Sequence[Predictions]) -> float:
        """A permutation test's z-score: how much better the predictions suit their own rows than shuffled ones.

        Unlike the score itself, it also sees a model that has found something but is too noisy to beat guessing.
        """
        rows, response = _joined(fits)
        distinct, position = np.unique(rows, return_inverse=True)
        rng = np.random.default_rng(0)
        shuffled = [self._or_nan(rng.permutation(distinct)[position], response) for _ in range(_SHUFFLES)]
        lead = self.metric.sign * (self._or_nan(rows, response) - np.mean(shuffled))
        independent = len(np.unique(self.units[distinct])) / len(distinct)
        z = lead * np.sqrt(independent) / (np.std(shuffled) + 1e-9 * (1 + np.abs(np.mean(shuffled))))
        return float(np.nan_to_num(z))

    def _each(self, fits: Sequence[Predictions]) -> np.ndarray:
        return np.array([self._or_nan(fit.rows, fit.response) for fit in fits])

    def _or_nan(self, rows: np.ndarray, response: np.ndarray) -> float:
        """Some rows may lack what the metric needs, such as a second class."""
        with suppress(Exception), np.errstate(all="ignore"):
            if len(rows) > 1:
                return self.score(rows, response)
        return np.nan


def scorer_of(
    task: Task, metric: Metric, y: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> Scorer:
    """For predictions of the targets ``y``."""
    strata = task.strata(y)

    def score(rows: np.ndarray, response: np.ndarray) -> float:
        return task.score(metric, y[rows], response, None if weight is None else weight[rows])

    def is_right(rows: np.ndarray, response: np.ndarray) -> np.ndarray:
        return np.asarray(strata)[rows] == response

    counts_rows = metric in task.metrics and metric.name in ("accuracy", "error") and weight is None
    return Scorer(
        metric,
        score,
        np.arange(len(y)) if groups is None else groups,
        None if strata is None else int(np.unique(strata, return_counts=True)[1].min()),
        is_right if counts_rows else None,
    )


def _joined(fits: Sequence[Predictions]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([fit.rows for fit in fits]), np.concatenate([fit.response for fit in fits])


def _centred(scores: np.ndarray) -> np.ndarray:
    """Deviations from the mean. A missing score deviates by nothing."""
    return np.nan_to_num(scores - np.nanmean(scores)) if np.isfinite(scores).any() else np.zeros(len(scores))
