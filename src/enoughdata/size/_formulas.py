"""What the sample sizes share: checks of their figures, the population that they imply, and variances."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, xlogy

from enoughdata._errors import InputError, option
from enoughdata._sample_size import SampleSize

MOST_EXAMPLES = 10**9


def of_criteria(criteria: dict[str, float], purpose: str, event_share: float | None) -> SampleSize:
    """The largest size that any criterion asks."""
    sizes = {name: whole(size) for name, size in criteria.items()}
    examples = max(sizes.values())
    return SampleSize(examples, purpose, sizes, whole(examples * event_share) if event_share else None)


def whole(size: float) -> int:
    """Rounded up, but not for an error of rounding."""
    if not size <= MOST_EXAMPLES:
        raise InputError(
            f"That would take over {MOST_EXAMPLES:,} examples. Check the figures, or ask for less."
        )
    return max(math.ceil(size - 1e-9), 1)


def least_size(is_enough: Callable[[int], bool], fewest: int = 1) -> int:
    """By doubling and then bisection."""
    low, high = fewest - 1, fewest
    while not is_enough(whole(high)):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def between(name: str, value: Any, low: float, high: float, meaning: str) -> float:
    """An assumed figure, which must lie strictly between the bounds."""
    if value is None:
        raise InputError(f"Give {option(name)}: {meaning}.")
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:.3g}"
        percent = f" For {value:g}%, write {value / 100:g}." if high <= 1 and _may_be_percent(value) else ""
        raise InputError(f"{option(name)} is {meaning}. It must be {bounds}, but is {value!r}.{percent}")
    return float(value)


def refuse_unused(context: str, **figures: Any) -> None:
    """A figure that would have no effect is a sign of a misunderstanding."""
    if unused := [option(name) for name, value in figures.items() if value is not None]:
        raise InputError(f"{context}, {' and '.join(unused)} would have no effect. Leave it out.")


def _may_be_percent(value: Any) -> bool:
    return isinstance(value, int | float) and 1 < value < 100


_Z = np.linspace(-6, 6, 241)
_WEIGHT = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()
_QUANTILES = (np.arange(50) + 0.5) / 50
HIGHEST_CONCORDANCE = 0.995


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
        if with_spread(50).concordance <= concordance:
            return with_spread(50)
        return with_spread(
            brentq(lambda spread: with_spread(spread).concordance - concordance, 0, 50, xtol=1e-9)
        )

    @property
    def risk(self) -> np.ndarray:
        """The chance of the event."""
        return -np.expm1(-self._hazard) if self.timed else expit(self.predictor)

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
        risk, share = self.risk, self.event_share
        if self.timed:
            gain = _WEIGHT @ (risk * self.predictor) - share * np.log(
                share / (_WEIGHT @ (risk / self._hazard))
            )
        else:
            gain = _WEIGHT @ (xlogy(risk, risk / share) + xlogy(1 - risk, (1 - risk) / (1 - share)))
        return float(-np.expm1(-2 * gain))

    @property
    def slope_variance(self) -> float:
        """Of the calibration slope, times the rows: the inverse of its Fisher information, less the intercept's."""
        information = _WEIGHT * (self.risk if self.timed else self.risk * (1 - self.risk))
        centred = self.predictor - np.average(self.predictor, weights=information)
        return float(1 / (information @ centred**2))

    @property
    def harrell_variance(self) -> float:
        """Of the concordance of times, times the rows: 4 Var(g) / P(comparable)², by Hoeffding's projection.

        g is a row's mean of (concordant − C) over the other rows that can be compared with it.
        """
        hazard, risk, c = self._hazard, self.risk, self.concordance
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


SHARES = ("accuracy", "error")
_PREVALENCE = "the share of examples that have the event, or the positive class"


def concordance_variance(concordance: float, prevalence: float) -> float:
    """Newcombe's C(1 − C) · ((1 − C)/(2 − C) + C/(1 + C)) / 2φ(1 − φ), less terms that vanish as 1/n."""
    c = concordance
    return c * (1 - c) * ((1 - c) / (2 - c) + c / (1 + c)) / (2 * prevalence * (1 - prevalence))


def r2_variance(r2: float) -> float:
    """4R²(1 − R²)², for normal errors."""
    return 4 * r2 * (1 - r2) ** 2


def assumed_variance(metric: str, score: float | None, prevalence: float | None) -> float:
    """By the delta method. Errors in numbers are taken to be normal, and both kinds of mistake equally common."""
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
