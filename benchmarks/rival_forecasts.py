"""The usual forecasts, for comparison: least-squares power laws, and a residual bootstrap around one."""

from dataclasses import dataclass

import numpy as np

from enoughdata import Curve

EXPONENTS = np.geomspace(0.01, 3, 120)
RESAMPLES = 200


@dataclass(frozen=True)
class PowerLaw:
    """error = a·(n / unit)^(-b) + c, with a, c ≥ 0. The three may be arrays, for many laws at once."""

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    unit: float

    @classmethod
    def fit(cls, curve: Curve) -> "PowerLaw":
        return cls.through(curve.sizes, curve.mean)

    @classmethod
    def through(cls, sizes: np.ndarray, errors: np.ndarray) -> "PowerLaw":
        """The least-squares law for errors of shape (..., sizes): exact in a and c, on a fine grid of b."""
        term = (sizes / sizes[-1]) ** -EXPONENTS[:, None]
        centred, mean = term - term.mean(1, keepdims=True), errors.mean(-1, keepdims=True)
        a = (errors @ centred.T / (centred**2).sum(1)).clip(0)
        a = np.where(mean < a * term.mean(1), errors @ term.T / (term**2).sum(1), a)
        c = (mean - a * term.mean(1)).clip(0)
        squares = (
            a**2 * (term**2).sum(1)
            + len(sizes) * c * (c - 2 * mean)
            + 2 * a * (c * term.sum(1) - errors @ term.T)
        )
        best = squares.argmin(-1)[..., None]
        a, c = (np.take_along_axis(values, best, -1)[..., 0] for values in (a, c))
        return cls(a, EXPONENTS[best[..., 0]], c, sizes[-1])

    def at(self, n: float | np.ndarray) -> np.ndarray:
        return self.a * (n / self.unit) ** -self.b + self.c

    def size_for(self, goal: float) -> float:
        """Infinite for a goal below the floor."""
        if goal <= self.c or self.a == 0:
            return np.inf
        return float(self.unit * np.exp(min(np.log(self.a / (goal - self.c)) / self.b, 100)))


def baseline(curve: Curve) -> PowerLaw:
    """The law on the last two doublings, and at least four sizes."""
    count = max(4, int((curve.sizes >= curve.sizes[-1] / 4).sum()))
    return PowerLaw.through(curve.sizes[-count:], curve.mean[-count:])


def bootstrap_interval(curve: Curve, n: float) -> np.ndarray:
    """A 90% prediction interval: refit on resampled residuals, and add one more for the new measurement."""
    rng, fitted = np.random.default_rng(0), PowerLaw.fit(curve).at(curve.sizes)
    residuals = curve.mean - fitted
    laws = PowerLaw.through(curve.sizes, fitted + rng.choice(residuals, (RESAMPLES, len(residuals))))
    return np.quantile(laws.at(n) + rng.choice(residuals, RESAMPLES), [0.05, 0.95]).clip(0, 1)
