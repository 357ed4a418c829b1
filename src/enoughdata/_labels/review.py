"""What reviewing the suspect labels is worth.

A review does two things. The model learns from better labels, and its right answers stop counting as mistakes. Which
suspects are wrong is not known yet, so both are priced on outcomes of the review that are drawn at random (multiple
imputation; Rubin, 1987).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._curves.design import Design
from enoughdata._curves.predictions import scorer_of
from enoughdata._kinds.experiment import Experiment
from enoughdata._kinds.gain import change_at_end, largest_fits
from enoughdata._labels.check import Suspicion
from enoughdata._labels.noise import other_classes

_SCORED_OUTCOMES = 100
_FITTED_OUTCOMES = 3
# The chances of one data set err together, by about this much in their log odds.
_DOUBT_OF_CHANCES = 1.0
_SUREST = 0.99


class ReviewGain(NamedTuple):
    """The change in the ``measured`` score, and the part of it that is a better ``model``."""

    measured: Estimate
    model: Estimate


class Outcomes:
    """Draws the labels of all training rows as a review of the suspects may leave them."""

    def __init__(self, found: Suspicion, experiment: Experiment) -> None:
        flagged = found.flagged
        self._rng = np.random.default_rng([experiment.options.seed, 5])
        self._rows = found.rows[flagged]
        self._log_odds = logit(np.minimum(found.chance[flagged], _SUREST))
        self._y = experiment.design.problem.y
        # Some of what was taken for wrong labels may be hard cases, as far as the interval of their share allows.
        self._least_real = found.noise.share.low / found.noise.rate

        # For each suspect, what its label may be if it is wrong, and the probability of each.
        codes = experiment.task.strata(self._y[found.rows])
        if codes is None:
            self._y = self._y.astype(float)
            usual_errors = np.delete(self._y[found.rows] - found.predicted, flagged)
            errors = np.quantile(usual_errors, np.linspace(0.02, 0.98, 25))
            self._others = found.predicted[flagged, None] + errors
            self._chances = np.full(self._others.shape, 1 / len(errors))
        else:
            others, chances = other_classes(found.predicted, codes, found.noise.rate)
            self._others = experiment.task.classes_of(others[flagged])
            self._chances = chances[flagged]

    def draw(self) -> np.ndarray:
        """One outcome. The suspects' chances are estimates, whose common error is drawn first."""
        chance = expit(self._log_odds + _DOUBT_OF_CHANCES * self._rng.standard_normal())
        shortfall = max(self._rng.triangular(-0.3, 0, 1), 0)  # Mostly small, and none in one draw of four.
        chance *= 1 - shortfall * (1 - self._least_real)
        is_wrong = self._rng.random(len(chance)) < chance
        choice = self._rng.multinomial(1, self._chances).argmax(axis=1)
        y = self._y.copy()
        y[self._rows[is_wrong]] = self._others[is_wrong, choice[is_wrong]]
        return y


def price_review(
    found: Suspicion, experiment: Experiment, curve: Curve, measure: Callable[[Design], Curve]
) -> ReviewGain:
    """What a review would change. ``measure`` fits a design."""
    outcomes = Outcomes(found, experiment)
    model = _gain_of_model(outcomes, experiment.design, curve, measure)
    if experiment.dataset.test:  # Its labels are not among the suspects.
        return ReviewGain(model, model)
    rescoring = _gain_of_rescoring(outcomes, experiment.design, curve)
    measured = rescoring.plus(model)
    if not found.is_noisy:  # Every suspect may be a hard case with the right label.
        measured = Estimate(measured.value, min(measured.low, 0.0), max(measured.high, 0.0))
    return ReviewGain(measured, model)


def _gain_of_model(
    outcomes: Outcomes, design: Design, curve: Curve, measure: Callable[[Design], Curve]
) -> Estimate:
    """The change from training on reviewed labels, with the old fits and the new ones both scored against those."""
    design = largest_fits(design, curve)
    changes = []
    for _ in range(_FITTED_OUTCOMES):
        reviewed = replace(design, problem=replace(design.problem, y=outcomes.draw()))
        changes.append(change_at_end(curve, measure(reviewed)))
    values = [change.value for change in changes]
    value = float(np.mean(values))
    half_width = math.hypot(np.mean([change.high - change.value for change in changes]), np.std(values))
    return Estimate(value, value - half_width, value + half_width)


def _gain_of_rescoring(outcomes: Outcomes, design: Design, curve: Curve) -> Estimate:
    """The change from scoring the curve's own predictions against reviewed labels, which takes no fit."""
    problem = design.problem
    fits = curve.responses.at(int(curve.sizes[-1]))

    def score(y: np.ndarray) -> float:
        return scorer_of(problem.task, design.metric, y, problem.sample_weight, None).pooled(fits)

    scores = [score(outcomes.draw()) for _ in range(_SCORED_OUTCOMES)]
    changes = np.array(scores) - score(problem.y)
    # Where the suspects are glaring, all are often wrong, so the interval reaches the best outcome.
    ends = (0.05, 1) if design.metric.sign > 0 else (0, 0.95)
    return Estimate(*np.quantile(changes, [0.5, *ends]).tolist())
