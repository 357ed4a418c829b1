"""Scoring the predictions of several folds together, and the sampling error of such a score."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from enoughdata.curves._metrics import BUILT_IN, Metric

RESAMPLES, _SHUFFLES = 100, 50
_MOST_RESAMPLED_ROWS, _FEWEST_RESAMPLED_EVENTS = 2000, 30


class Predictions(NamedTuple):
    """A model's response on some rows."""

    rows: np.ndarray
    response: np.ndarray


Scorer = Callable[[np.ndarray, np.ndarray], float]


def joined(folds: Sequence[Predictions]) -> Predictions:
    """The predictions one after another."""
    return Predictions(*map(np.concatenate, zip(*folds, strict=True)))


def pooled_score(score: Scorer, metric: Metric, folds: Sequence[Predictions]) -> float:
    """The score of all the folds' predictions as one test set.

    ROC AUC is instead the mean over the folds where it is defined. It ranks rows against each other, and ranking
    the outputs of different models biases it downwards (Parker, Günter and Bedo, 2007).
    """
    if metric == BUILT_IN["roc_auc"]:
        areas = []
        for fold in folds:
            with suppress(ValueError):
                areas.append(score(*fold))
        if areas:
            return float(np.mean(areas))
    return score(*joined(folds))


class Bootstrap:
    """Resamples of the tested rows, or of their groups. They are the same for every curve, size and seed.

    Of many rows a resample takes only a share, and its deviation is scaled back by the root of that share.
    """

    def __init__(self, units: np.ndarray, rarest: int | None = None) -> None:
        """``units`` numbers each row's group, and ``rarest`` counts the rows of the rarest class."""
        self._units = units
        wanted = max(_MOST_RESAMPLED_ROWS / len(units), _FEWEST_RESAMPLED_EVENTS / (rarest or len(units)))
        count = units.max() + 1
        self._share = min(max(wanted, _FEWEST_RESAMPLED_EVENTS / count), 1)
        self._drawn = np.random.default_rng(0).integers(count, size=(RESAMPLES, round(self._share * count)))

    def deviations(self, score: Scorer, folds: Sequence[Predictions]) -> np.ndarray:
        """How far each resample's score lies from their mean; NaN where the metric is undefined for it."""
        rows, response = joined(folds)
        units, count = self._units[rows], self._units.max() + 1
        scores = np.full(RESAMPLES, np.nan)
        for resample, drawn in enumerate(self._drawn):
            taken = np.repeat(np.arange(len(rows)), np.bincount(drawn, minlength=count)[units])
            with suppress(Exception):  # A resample may lack what the metric needs, such as a second class.
                if len(taken):
                    scores[resample] = score(rows[taken], response[taken])
        if np.isnan(scores).all():
            return np.zeros(RESAMPLES)
        return (scores - np.nanmean(scores)) * np.sqrt(self._share)


def signal(score: Scorer, metric: Metric, folds: Sequence[Predictions]) -> float:
    """A permutation test's z-score: how much better the predictions fit their own rows than shuffled ones.

    Unlike the score itself, it also sees a model that has found something and is too noisy to beat guessing yet.
    """
    rows, response = joined(folds)
    distinct, position = np.unique(rows, return_inverse=True)
    rng = np.random.default_rng(0)
    try:
        shuffled = [score(rng.permutation(distinct)[position], response) for _ in range(_SHUFFLES)]
        lead = metric.sign * (score(rows, response) - np.mean(shuffled))
    except Exception:  # The user's own metric may be undefined for shuffled rows.
        return 0.0
    return float(lead / (np.std(shuffled) + 1e-9))
