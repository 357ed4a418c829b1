"""The predictions behind an audit's curve: scoring them together, and the sampling error of that score."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from enoughdata._curves.curve import Curve, Evidence, Interval, area_weights
from enoughdata._curves.metrics import Metric
from enoughdata._curves.tasks._task import Task

RESAMPLES = 100  # Of each bootstrap.
_SHUFFLES = 50  # Of the permutation test.
# A resample needs no more rows than this, as long as it has enough groups, and examples of the rarest class.
_RESAMPLED_ROWS = 2000
_FEWEST_RESAMPLED = 30

Cell = tuple[int, int]  # A size and a repeat.


class Predictions(NamedTuple):
    """One fit's response on some rows. ``split`` numbers its draw."""

    split: int
    rows: np.ndarray
    response: np.ndarray

    def on(self, rows: np.ndarray) -> "Predictions":
        """The predictions for some of the rows, in the order given."""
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
        if self.metric.name in ("roc_auc", "concordance"):
            areas = self._each(fits)
            if np.isfinite(areas).any():
                return float(np.nanmean(areas))
        return self.score(*_joined(fits))

    def deviations(self, fits: Sequence[Predictions]) -> np.ndarray:
        """Bootstrap deviations of the pooled score, from the luck of the tested rows and of the fits together."""
        return self.row_deviations(fits) + self._fit_deviations(fits)

    def row_deviations(
        self, fits: Sequence[Predictions], resamples: int = RESAMPLES, seed: int = 0
    ) -> np.ndarray:
        """Bootstrap of the tested rows, or of their groups: how far each resample's score lies from their mean.

        The resamples are the same for every curve and size. Of many rows each takes only a share, and its
        deviation is scaled back by the root of that share.
        """
        rows, response = _joined(fits)
        units = self.units[rows]
        count = self.units.max() + 1
        tested = len(np.unique(rows))
        scarcest = min(self.rarest or count, count) * tested / len(self.units)
        share = min(max(_RESAMPLED_ROWS / tested, _FEWEST_RESAMPLED / scarcest), 1)
        rng = np.random.default_rng(seed)
        scores = np.full(resamples, np.nan)
        for resample in range(resamples):
            times = np.bincount(rng.integers(count, size=round(share * count)), minlength=count)
            taken = np.repeat(np.arange(len(rows)), times[units])
            scores[resample] = self._or_nan(rows[taken], response[taken])
        return _centred(scores) * np.sqrt(share)

    def _fit_deviations(self, fits: Sequence[Predictions]) -> np.ndarray:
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
        """The score, or NaN. Some rows may lack what the metric needs, such as a second class."""
        with suppress(Exception), np.errstate(all="ignore"):
            if len(rows) > 1:
                return self.score(rows, response)
        return np.nan


def scorer_of(
    task: Task, metric: Metric, y: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> Scorer:
    """The scorer of predictions of the targets ``y``."""
    strata = task.strata(y)

    def score(rows: np.ndarray, response: np.ndarray) -> float:
        return task.score(metric, y[rows], response, None if weight is None else weight[rows])

    def is_right(rows: np.ndarray, response: np.ndarray) -> np.ndarray:
        return np.asarray(strata)[rows] == response

    counts_rows = metric in task.metrics and metric.name in ("accuracy", "error") and weight is None
    units = np.arange(len(y)) if groups is None else groups
    rarest = None
    if strata is not None:
        rarest = int(np.unique(strata, return_counts=True)[1].min())
    return Scorer(metric, score, units, rarest, is_right if counts_rows else None)


def _joined(fits: Sequence[Predictions]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([fit.rows for fit in fits]), np.concatenate([fit.response for fit in fits])


def _centred(scores: np.ndarray) -> np.ndarray:
    """Deviations from the mean. A missing score deviates by nothing."""
    if not np.isfinite(scores).any():
        return np.zeros(len(scores))
    return np.nan_to_num(scores - np.nanmean(scores))


@dataclass(frozen=True)
class Facts:
    """What a curve was measured on. The fields are as in `Evidence`."""

    have: int
    columns: int | None
    trivial: float | None
    minority: int | None
    classes: int | None
    split: str


@dataclass(frozen=True, eq=False)
class Responses:
    """The predictions of all the fits of a curve, from which follow its scores and their sampling errors.

    Attributes
    ----------
    held_out, scorer
        By cell, the predictions for rows that were not trained on; and what scores them.
    training, training_scorer
        By size, the same for rows that were trained on.
    probabilities
        Of the classes, for the held-out rows of the largest size. Only an audit's main curve has them.
    """

    scorer: Scorer
    held_out: Mapping[Cell, Sequence[Predictions]]
    training_scorer: Scorer
    training: Mapping[int, Sequence[Predictions]]
    facts: Facts
    probabilities: Sequence[Predictions] = ()

    def curve(self, **summary: Any) -> Curve:
        """The curve whose repeats are the cells' pooled scores. ``summary`` is for `Curve`."""
        return Curve(*self._table, self.scorer.metric, **summary)._with(_responses=self)

    def table(self, failed: Callable[[Exception, int], None] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The sizes, and each cell's pooled score. ``failed`` hears of a cell that has none, and of its fits."""
        sizes = np.unique([size for size, _ in self.held_out]).astype(int)
        repeats = 1 + max((repeat for _, repeat in self.held_out), default=0)
        scores = np.full((len(sizes), repeats), np.nan)
        for (size, repeat), fits in sorted(self.held_out.items()):
            try:
                if any(len(fit.rows) for fit in fits):
                    scores[np.searchsorted(sizes, size), repeat] = self.scorer.pooled(fits)
            except Exception as error:
                if failed:
                    failed(error, len(fits))
        return sizes, scores

    def at(self, size: int) -> list[Predictions]:
        """The held-out predictions of every repeat of one size."""
        return [fit for cell, fits in sorted(self.held_out.items()) if cell[0] == size for fit in fits]

    def in_cells(self, cells: Collection[Cell]) -> Self:
        """The responses of these cells alone."""
        if cells == self.cells:
            return self
        return replace(self, held_out={cell: self.held_out[cell] for cell in cells})

    def on_rows(self, inside: np.ndarray, scorer: Scorer) -> Self:
        """The responses for the tested rows that are marked ``inside``."""
        held_out = {
            cell: [Predictions(split, rows[inside[rows]], said[inside[rows]]) for split, rows, said in fits]
            for cell, fits in self.held_out.items()
        }
        return replace(self, scorer=scorer, held_out=held_out)

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        return self.table()

    @cached_property
    def _scores(self) -> dict[Cell, float]:
        sizes, scores = self._table
        return {
            (int(sizes[row]), int(repeat)): scores[row, repeat]
            for row, repeat in np.argwhere(np.isfinite(scores))
        }

    @property
    def cells(self) -> set[Cell]:
        """The cells that have a score."""
        return set(self._scores)

    @property
    def sizes(self) -> list[int]:
        """The sizes that have a score, from the smallest."""
        return sorted({size for size, _ in self._scores})

    @property
    def fits(self) -> int:
        """How many models were fitted."""
        return sum(map(len, self.held_out.values()))

    @cached_property
    def _largest(self) -> list[Predictions]:
        return self.at(self.sizes[-1])

    @cached_property
    def tested(self) -> int:
        """How many distinct rows the largest size was tested on."""
        return len(np.unique(np.concatenate([fit.rows for fit in self._largest])))

    @cached_property
    def deviations(self) -> np.ndarray:
        """Of shape (sizes, resamples): how far the mean scores might have moved with other rows and splits."""
        return np.array([self.scorer.deviations(self.at(size)) for size in self.sizes])

    @cached_property
    def sampling_error(self) -> float:
        """Bootstrap standard error of the score at the largest size, for the luck of the tested rows."""
        return float(self.scorer.row_deviations(self._largest).std())

    @cached_property
    def seed_error(self) -> float:
        """Standard error of that score between seeds. It is 0 where the repeats test different rows, or are one."""
        largest = self.sizes[-1]
        scores = [score for (size, _), score in self._scores.items() if size == largest]
        is_tested_once = self.tested == sum(len(fit.rows) for fit in self._largest)
        if len(scores) < 2 or is_tested_once:
            return 0.0
        return float(np.std(scores, ddof=1) / np.sqrt(len(scores)))

    @cached_property
    def evidence(self) -> Evidence:
        """What the forecaster reads beside the scores."""
        return Evidence(
            **vars(self.facts),
            training=self._training_score(self.sizes[-1]),
            training_at_half=self._training_score(self._half_size),
            churn=self._churn(),
            tested=len(np.unique(self.scorer.units[_joined(self._largest)[0]])),
            standard_error=math.hypot(self.sampling_error, self.seed_error),
            signal=self.scorer.signal(self._largest),
        )

    @property
    def _half_size(self) -> int:
        """The measured size that is nearest to half of the largest."""
        return min(self.sizes[:-1] or self.sizes, key=lambda size: abs(math.log(2 * size / self.sizes[-1])))

    def _churn(self) -> float | None:
        """E‖f − g‖² / (Var f + Var g) for the predictions f at the largest size and g at half of it, on one split.

        Unlike the change in the score, it is measured without the noise of the labels.
        """
        smaller = {fit.split: fit for fit in self.at(self._half_size)}
        larger = [fit for fit in self._largest if fit.split in smaller]
        if not larger or self._half_size == self.sizes[-1]:
            return None
        f = self._as_numbers(_joined(larger)[1])
        g = self._as_numbers(_joined([smaller[fit.split].on(fit.rows) for fit in larger])[1])
        change = ((f - g) ** 2).sum(axis=1).mean() / (f.var(axis=0).sum() + g.var(axis=0).sum() + 1e-12)
        # The variance of a fit goes as 1 / size, so this scales the change to one doubling.
        return float(change / (self.sizes[-1] / self._half_size - 1))

    def _as_numbers(self, response: np.ndarray) -> np.ndarray:
        """One row an example. A predicted class becomes a row of 0 and 1."""
        if self.facts.classes and response.ndim == 1:
            return (response[:, None] == np.arange(self.facts.classes)).astype(np.float32)
        return np.nan_to_num(response.reshape(len(response), -1).astype(float), neginf=-10, posinf=10)

    def _training_score(self, size: int) -> float | None:
        with suppress(Exception):  # Too few rows may lack what the metric needs.
            score = float(self.training_scorer.pooled(self.training[size]))
            if math.isfinite(score):
                return score
        return None

    def autc_interval(self, log: bool) -> Interval:
        """The 90% interval of the AUTC, from the bootstrap. One more mistake than was seen is never ruled out."""
        curve = self.curve()
        error = (area_weights(curve.sizes, log) @ self.deviations).std()
        if self.facts.minority is not None:
            error = np.hypot(error, 1 / self.tested)
        half = ndtri(0.95) * error
        area = curve.autc(log)
        return Interval(*np.clip([area - half, area + half], *curve.metric.range).tolist())
