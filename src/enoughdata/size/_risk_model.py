"""The population that a concordance and a share of events imply, if the linear predictor is normal."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, xlogy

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
