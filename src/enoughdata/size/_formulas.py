"""What the sample sizes share: checks of their figures, the population that they imply, and variances."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, xlogy

from enoughdata._errors import InputError, option
from enoughdata._sample_size import SampleSize

MOST_EXAMPLES = 10**9

# A grid of standard normal scores, with their probabilities.
_Z = np.linspace(-6, 6, 241)
_WEIGHT = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()
# Event times are averaged over these quantiles.
_QUANTILES = (np.arange(50) + 0.5) / 50
HIGHEST_CONCORDANCE = 0.995

# The metrics that are a share of the examples, for which there are exact methods.
SHARES = ("accuracy", "error")
_PREVALENCE = "the share of examples that have the event, or the positive class"


def of_criteria(criteria: dict[str, float], purpose: str, event_share: float | None) -> SampleSize:
    """The largest size that any criterion asks."""
    sizes = {name: whole(size) for name, size in criteria.items()}
    return replace(counted(max(sizes.values()), purpose, event_share, None), criteria=sizes)


def counted(examples: int, purpose: str, event_share: float | None, group_size: float | None) -> SampleSize:
    """A number of examples, with the events and the groups to expect among them."""
    events = whole(examples * event_share) if event_share else None
    groups = whole(examples / group_size) if group_size else None
    return SampleSize(examples, purpose, events=events, groups=groups)


def whole(size: float) -> int:
    """A size rounded up to a whole number, ignoring floating-point error."""
    if not size <= MOST_EXAMPLES:
        raise InputError(
            f"That would take over {MOST_EXAMPLES:,} examples. Check the figures, or ask for less."
        )
    return max(math.ceil(size - 1e-9), 1)


def least_size(is_enough: Callable[[int], bool], fewest: int = 1) -> int:
    """The smallest size that is enough, found by doubling and then bisection."""
    low = fewest - 1
    high = fewest
    while not is_enough(whole(high)):
        low = high
        high *= 2
    while high - low > 1:
        middle = (low + high) // 2
        if is_enough(middle):
            high = middle
        else:
            low = middle
    return high


def between(name: str, value: Any, low: float, high: float, meaning: str) -> float:
    """Check that a figure was given and lies strictly between the bounds. ``meaning`` explains it in the error."""
    if value is None:
        raise InputError(f"Give {option(name)}: {meaning}.")
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:.3g}"
        message = f"{option(name)} is {meaning}. It must be {bounds}, but is {value!r}."
        if high <= 1 and isinstance(value, int | float) and 1 < value < 100:
            message += f" For {value:g}%, write {value / 100:g}."
        raise InputError(message)
    return float(value)


def refuse_unused(context: str, **figures: Any) -> None:
    """Refuse figures that would have no effect, since giving them is a sign of a misunderstanding."""
    unused = [option(name) for name, value in figures.items() if value is not None]
    if unused:
        raise InputError(f"{context}, {' and '.join(unused)} would have no effect. Leave it out.")


@dataclass(frozen=True, eq=False)
class RiskModel:
    """A logistic model; or, if ``timed``, constant hazards with the same follow-up for all.

    ``predictor`` is the linear predictor on a grid of its normal distribution.
    """

    predictor: np.ndarray
    timed: bool

    @classmethod
    def of(cls, concordance: float, event_share: float, timed: bool) -> "RiskModel":
        """Solve for the predictor's mean and spread."""

        def with_spread(spread: float) -> "RiskModel":
            mean = brentq(lambda at: cls(at + spread * _Z, timed).event_share - event_share, -400, 400)
            return cls(mean + spread * _Z, timed)

        event_share = min(event_share, 0.999)
        widest = with_spread(50)
        if widest.concordance <= concordance:
            return widest
        return with_spread(
            brentq(lambda spread: with_spread(spread).concordance - concordance, 0, 50, xtol=1e-9)
        )

    @property
    def risk(self) -> np.ndarray:
        """The chance of the event."""
        if self.timed:
            return -np.expm1(-self._hazard)
        return expit(self.predictor)

    @property
    def event_share(self) -> float:
        """The mean risk."""
        return float(_WEIGHT @ self.risk)

    @property
    def concordance(self) -> float:
        """Over pairs: the chance that the row with the higher predictor has the event, or has it first."""
        if self.timed:
            either = -np.expm1(-np.add.outer(self._hazard, self._hazard))
            first = either * expit(np.subtract.outer(self.predictor, self.predictor))
        else:
            first = np.outer(self.risk, 1 - self.risk)
        pairs = first * np.outer(_WEIGHT, _WEIGHT)
        return float((np.tril(pairs).sum() - np.trace(pairs) / 2) / pairs.sum())

    @property
    def cox_snell(self) -> float:
        """R² = 1 − exp(−2 · the log likelihood that the predictor gains a row)."""
        risk = self.risk
        share = self.event_share
        if self.timed:
            null_hazard = share / (_WEIGHT @ (risk / self._hazard))
            gain = _WEIGHT @ (risk * self.predictor) - share * np.log(null_hazard)
        else:
            gain = _WEIGHT @ (xlogy(risk, risk / share) + xlogy(1 - risk, (1 - risk) / (1 - share)))
        return float(-np.expm1(-2 * gain))

    @property
    def slope_variance(self) -> float:
        """n times the variance of the calibration slope, from its Fisher information with a free intercept."""
        information = _WEIGHT * (self.risk if self.timed else self.risk * (1 - self.risk))
        centred = self.predictor - np.average(self.predictor, weights=information)
        return float(1 / (information @ centred**2))

    @property
    def harrell_variance(self) -> float:
        """n times the variance of Harrell's concordance: 4 Var(g) / P(comparable)², by Hoeffding's projection.

        g is a row's mean of (concordant − C) over the other rows that can be compared with it.
        """
        hazard = self._hazard
        risk = self.risk
        c = self.concordance
        riskier = (np.sign(_Z - _Z[:, None]) + 1) / 2

        def mean_square(time: np.ndarray, observed: bool) -> np.ndarray:
            outlives = np.exp(-np.outer(time, hazard))
            return (((1 - outlives) * (riskier - c) + observed * outlives * (1 - riskier - c)) @ _WEIGHT) ** 2

        with_event = np.mean([mean_square(-np.log1p(-u * risk) / hazard, True) for u in _QUANTILES], axis=0)
        censored = mean_square(np.ones(len(_Z)), False)
        comparable = 1 - (1 - self.event_share) ** 2
        return float(4 * _WEIGHT @ (risk * with_event + (1 - risk) * censored) / comparable**2)

    @property
    def _hazard(self) -> np.ndarray:
        return np.exp(self.predictor.clip(-300, 300))


def concordance_variance(concordance: float, prevalence: float) -> float:
    """n times the variance of the ROC AUC for large n: C(1 − C)((1 − C)/(2 − C) + C/(1 + C)) / 2φ(1 − φ) (Newcombe)."""
    c = concordance
    return c * (1 - c) * ((1 - c) / (2 - c) + c / (1 + c)) / (2 * prevalence * (1 - prevalence))


def r2_variance(r2: float) -> float:
    """n times the variance of R², for normal errors: 4R²(1 − R²)²."""
    return 4 * r2 * (1 - r2) ** 2


def assumed_variance(metric: str, score: float | None, prevalence: float | None) -> float:
    """n times the variance of a test score, by the delta method.

    Errors in numbers are taken to be normal, and both kinds of mistake to be equally common.
    """
    if metric in ("rmse", "mae"):
        error = between("score", score, 0, math.inf, f"the {metric} that you expect")
        return error**2 * (0.5 if metric == "rmse" else math.pi / 2 - 1)
    if metric not in (*SHARES, "r2", "roc_auc", "concordance", "balanced_accuracy", "f1"):
        raise InputError(f"There is no formula for {metric}. Give predictions in place of {option('score')}.")
    s = between("score", score, 0, 1, f"the {metric} that you expect")
    if metric in SHARES:
        return s * (1 - s)
    if metric == "r2":
        return r2_variance(s)
    share = between("prevalence", prevalence, 0, 1, _PREVALENCE)
    if metric == "balanced_accuracy":
        return s * (1 - s) / (4 * share * (1 - share))
    if metric == "f1":
        return s * (1 - s) * (2 - s) / (2 * share)
    if metric == "roc_auc":
        return concordance_variance(s, share)
    between("score", s, 0.5, HIGHEST_CONCORDANCE, "the concordance that you expect")
    return RiskModel.of(s, share, timed=True).harrell_variance
