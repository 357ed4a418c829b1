"""How far a test point lies from the nearest training point, and the error that follows from that.

The mathematics of "A Theoretical-Empirical Approach to Estimating Sample Complexity of DNNs". A test point at
distance ψ from the nearest training point is wrong with probability ``min(1, ψ/δ)``. Where the training points
have density f, that depends on N, f and δ only through the *crowding* ``N f δ^d``.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import integrate, special

# Standard normal scores out to 7.5 leave out a mass of 1e-13, which matters only past that many examples.
_SCORES = np.linspace(-7.5, 7.5, 3001)
_BINS = 1024
# At this squared distance the density is e⁻³⁰⁰ of its peak: no amount of data reaches there.
_FARTHEST = 600.0


class Gaussian(NamedTuple):
    """A Gaussian with a diagonal covariance, as a mean and a standard deviation for each dimension."""

    mean: np.ndarray
    spread: np.ndarray

    def first(self, dimensions: int) -> "Gaussian":
        """The marginal of the first dimensions."""
        return Gaussian(self.mean[:dimensions], self.spread[:dimensions])


@cache
def cube_constant(d: int) -> float:
    """``c_d``, the mean distance from the centre of a unit cube. It is 1/4 for d = 1, which is Eq. 2.

    ``|x| = π^(-1/2) ∫ (1 − exp(−s²|x|²)) / s² ds``, and the mean of the exponential factors over the axes.
    """

    def integrand(s: float) -> float:
        return (1 - (np.sqrt(np.pi) * special.erf(s / 2) / s) ** d) / s**2

    return integrate.quad(integrand, 0, np.inf)[0] / np.sqrt(np.pi)


def cube_error(log_crowding: np.ndarray, d: int) -> np.ndarray:
    """``min(1, c_d ρ / δ)``, where each training point fills a cube of side ``ρ = (N f)^(-1/d)``."""
    return np.exp(np.minimum(0, np.log(cube_constant(d)) - log_crowding / d))


def poisson_error(log_crowding: np.ndarray, d: int) -> np.ndarray:
    """``E[min(1, ψ/δ)] = Γ(1 + 1/d) Λ^(-1/d) P(1/d, Λ)`` among Poisson points, of which Λ lie within δ.

    Λ is the crowding times the unit ball's volume, and P is the regularised lower incomplete gamma function.
    """
    log_ball = d / 2 * np.log(np.pi) - special.gammaln(1 + d / 2)
    log_count = np.maximum(log_crowding + log_ball, -40)  # Below this the error is 1 to the last digit.
    within = special.gammainc(1 / d, np.exp(np.minimum(log_count, 40)))
    return np.minimum(1, special.gamma(1 + 1 / d) * np.exp(-log_count / d) * within)


def log_density_at_test_points(train: Gaussian, test: Gaussian) -> tuple[np.ndarray, np.ndarray]:
    """The distribution of ``log f(x)`` for f of ``train`` and x from ``test``, as values and their masses.

    ``log f`` is a constant less half a sum of independent squares, so its distribution is a convolution.
    Unlike a sample of test points, this reaches the far tails, which give much of the error at large N.
    """
    standardised = (test.mean - train.mean + np.outer(_SCORES, test.spread)) / train.spread
    squares = standardised.T**2
    step = min(squares.max(axis=1).sum(), _FARTHEST) / (_BINS - 1)
    weights = special.softmax(-(_SCORES**2) / 2)
    masses = np.ones(1)
    for square in squares:
        masses = np.convolve(masses, _on_grid(square / step, weights))
        masses = np.append(masses[: _BINS - 1], masses[_BINS - 1 :].sum())
    peak = -np.log(np.sqrt(2 * np.pi) * train.spread).sum()
    return peak - step * np.arange(_BINS) / 2, masses


def _on_grid(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each weight shared between the two whole numbers around its place, which keeps the mean."""
    places = np.minimum(places, _BINS - 1)
    below = np.minimum(places.astype(int), _BINS - 2)
    upper = weights * (places - below)
    return np.bincount(below, weights - upper, _BINS) + np.bincount(below + 1, upper, _BINS)
