"""Scoring the predictions of several fits together, and the sampling error of such a score."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from enoughdata.curves._metrics import Metric

RESAMPLES, _SHUFFLES = 100, 50
# A resample needs no more rows than this, as long as it has enough groups, and examples of the rarest class.
_RESAMPLED_ROWS, _FEWEST_RESAMPLED = 2000, 30


class Predictions(NamedTuple):
    """One fit's response on some rows. ``split`` numbers its draw."""

    split: int
    rows: np.ndarray
    response: np.ndarray


@dataclass(frozen=True, eq=False)
class Scorer:
    """``score(rows, response)`` is the ``metric`` on those rows. ``units`` numbers each row's group.

    ``rarest`` counts the examples of the rarest class, if there are classes.
    """

    metric: Metric
    score: Callable[[np.ndarray, np.ndarray], float]
    units: np.ndarray
    rarest: int | None = None

    def pooled(self, fits: Sequence[Predictions]) -> float:
        """The score of all the predictions as one test set.

        ROC AUC is instead the mean over the fits where it is defined. It ranks rows against each other, and
        ranking the outputs of different models biases it downwards (Parker, Günter and Bedo, 2007).
        """
        if self.metric.name == "roc_auc" and np.isfinite(areas := self._each(fits)).any():
            return float(np.nanmean(areas))
        return self.score(*_joined(fits))

    def row_deviations(self, fits: Sequence[Predictions]) -> np.ndarray:
        """Bootstrap of the tested rows, or of their groups: how far each resample's score lies from their mean.

        The resamples are the same for every curve, size and seed. Of many rows each takes only a share, and its
        deviation is scaled back by the root of that share.
        """
        rows, response = _joined(fits)
        units, count = self.units[rows], self.units.max() + 1
        tested = len(np.unique(rows))
        scarcest = min(self.rarest or count, count) * tested / len(self.units)
        share = min(max(_RESAMPLED_ROWS / tested, _FEWEST_RESAMPLED / scarcest), 1)
        rng, scores = np.random.default_rng(0), np.full(RESAMPLES, np.nan)
        for resample in range(RESAMPLES):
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


def _joined(fits: Sequence[Predictions]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([fit.rows for fit in fits]), np.concatenate([fit.response for fit in fits])


def _centred(scores: np.ndarray) -> np.ndarray:
    """Deviations from the mean. A missing score deviates by nothing."""
    return np.nan_to_num(scores - np.nanmean(scores)) if np.isfinite(scores).any() else np.zeros(len(scores))
