"""The learned extrapolation of bare scores: what it sees of a curve, and the quantiles that it gives.

A curve is a loss (the distance from a perfect score) against size. Sizes are measured in doublings from the
largest, and losses as logarithms of their ratio to the last, so the shape is free of both scales.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from enoughdata._curves.curve import Curve
from enoughdata._forecast.pooling import Pooled, standard_errors

# Doublings past the largest size at which the network gives quantiles; the last is 128 times that size.
HORIZONS = np.array([0.5, 1, 2, 3, 4, 5, 6, 7])
LOG_RATIO_RANGE = (-7.0, 2.0)

_LOOK_BACK = np.array([0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])
_EXPONENTS = np.geomspace(0.01, 3, 32)
_REFINEMENTS = np.geomspace(1 / 1.2, 1.2, 41)
_TINY = 1e-4


@dataclass(frozen=True)
class CurveFeatures:
    """A curve as the network takes it.

    ``features`` has shape (features,). ``guesses`` has shape (horizons, rules): the log ratio of loss to
    ``anchor`` that each simple rule of extrapolation gives. ``scale`` is how far the log loss moved lately, and
    ``noise`` the scatter of the log loss about its trend.
    """

    features: np.ndarray
    guesses: np.ndarray
    anchor: float
    scale: float
    noise: float


def positive(loss: np.ndarray) -> np.ndarray:
    """Losses fit for a logarithm: a perfect score counts as well below the least loss measured."""
    least = min(loss[loss > 0].min(initial=1.0) / 2, max(loss.max(), 1e-3) / 50)
    return np.where(loss > 0, loss, least).clip(1e-100)


def see(sizes: np.ndarray, loss: np.ndarray, stderr: np.ndarray | None, is_share: bool) -> CurveFeatures:
    """Describe a curve. ``is_share`` says that the loss lies in [0, 1], so that its level means something."""
    loss = positive(loss)
    anchor = float(loss[-1])
    all_u = np.log2(sizes / sizes[-1])
    u, z = _thinned(all_u, np.log(loss / anchor))
    z = z.clip(-7, 7)

    lines = np.array([_line(*_recent(u, z, doublings, 3)) for doublings in (1, 2, 3, 5)])
    laws = [_power_law(*_recent(u, z, doublings, least)) for doublings, least in ((2, 4), (4, 5), (12, 6))]
    trends = [level + slope * HORIZONS for level, slope, _ in lines[1:3]]
    guesses = np.column_stack([0 * HORIZONS, *trends, *(law.future for law in laws)]).clip(*LOG_RATIO_RANGE)

    spread = np.zeros(3)
    if stderr is not None:
        spread = np.interp([0, -1, -3], all_u, stderr / loss)
    noise = min(lines[1, 2], laws[1].residual if laws[1].spare else np.inf)
    scale = float(_recent(u, z, 3, 3)[1].std() + spread.mean() / 2 + 0.004)

    def shape(values: ArrayLike) -> np.ndarray:
        return np.arcsinh(np.ravel(values) / scale)

    def small(values: ArrayLike) -> np.ndarray:
        return np.log(np.ravel(values) / scale + _TINY * 10) / 2

    features = [
        shape(np.interp(-_LOOK_BACK, u, z)),
        np.clip(-u[0] - _LOOK_BACK[3:] + 1, 0, 1),
        shape(lines[:, :2] * [4, 2]),
        small(lines[:, 2]),
        shape(guesses[[2, 4], 3:]),
        *(
            [np.log(law.exponent) / 2, law.floor, *small([law.residual]), min(law.spare, 6) / 3]
            for law in laws
        ),
        small(spread) * (stderr is not None),
        shape([z.min(), z.max(), z[0]]),
        [stderr is not None, np.log(scale) + 2.5, np.log(len(u)) - 2, min(-u[-2], 3)],
        [
            is_share,
            is_share * np.log(anchor).clip(-7) / 2,
            is_share * anchor * 2,
            is_share * min(loss[0], 1) * 2,
        ],
        [np.log2(sizes[-1]).clip(4, 18) / 4 - 2.5],
    ]
    return CurveFeatures(np.concatenate(features, dtype=float), guesses, anchor, scale, float(noise))


def _thinned(u: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average sizes that lie within a quarter of a doubling, so that a dense stretch counts no more."""
    bins = np.unique(np.round(u * 4), return_inverse=True)[1]
    if bins.max() < 3:
        return u, z
    counts = np.bincount(bins)
    return np.bincount(bins, u) / counts, np.bincount(bins, z) / counts


def _recent(u: np.ndarray, z: np.ndarray, doublings: float, least: int) -> tuple[np.ndarray, np.ndarray]:
    count = max(int((u >= -doublings - 0.05).sum()), least)
    return u[-count:], z[-count:]


def _line(u: np.ndarray, z: np.ndarray) -> tuple[float, float, float]:
    """Level at the last size, slope and residual of a straight line: a power law without a floor."""
    centred = u - u.mean()
    slope = centred @ z / (centred @ centred)
    level = z.mean() - slope * u.mean()
    residuals = z - level - slope * u
    return level, slope, np.sqrt(residuals @ residuals / max(len(u) - 2, 1))


@dataclass(frozen=True)
class _Law:
    exponent: float
    floor: float
    residual: float
    spare: int
    future: np.ndarray


def _power_law(u: np.ndarray, z: np.ndarray) -> _Law:
    """Fit loss = a·n^(-b) + c with a, c ≥ 0 by relative least squares: linear in a and c, on a grid of b."""
    weight = np.exp(-z)
    exponents = _EXPONENTS
    for _ in range(2):
        term = np.exp2(-exponents[:, None] * u) * weight
        tt = (term**2).sum(1)
        tw = term @ weight
        ww = weight @ weight
        t = term.sum(1)
        w = weight.sum()
        a = (t * ww - w * tw) / np.maximum(tt * ww - tw**2, 1e-300)
        a = np.where(w - a * tw < 0, t / tt, a.clip(0))
        c = ((w - a * tw) / ww).clip(0)
        squares = ((a[:, None] * term + c[:, None] * weight - 1) ** 2).sum(1)
        best = squares.argmin()
        b = exponents[best]
        exponents = exponents[best] * _REFINEMENTS
    spare = len(u) - 3
    residual = np.sqrt(squares[best] / spare) if spare > 0 else 0.1
    future = np.log(a[best] * np.exp2(-b * HORIZONS) + c[best] + 1e-12)
    return _Law(b if a[best] > 0 else _EXPONENTS[0], min(c[best], 2), residual, max(spare, 0), future)


LEVELS = np.array([0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99])
MEDIAN = len(LEVELS) // 2
WEIGHTS_FILE = files("enoughdata._forecast") / "forecaster.npz"

Weights = Mapping[str, Any]


def forward(weights: Weights, features: Any, guesses: Any, scale: Any, xp: ModuleType = np) -> Any:
    """Quantiles of log(future loss / last loss), of shape (networks, curves, horizons, levels).

    The median is a learned blend of the simple rules' ``guesses``, plus a shift. The gaps between quantiles
    are positive and accumulate over the horizons, so quantiles never cross and intervals never narrow.
    ``xp`` is NumPy here, and PyTorch in training.
    """
    hidden = features
    for layer in ("first", "second"):
        hidden = hidden @ weights[layer] + weights[f"{layer}_bias"]
        hidden = hidden * (1 + xp.tanh(hidden / 2)) / 2  # SiLU
    output = hidden @ weights["last"] + weights["last_bias"]
    shared = output[..., :1, None]
    output = output[..., 1:].reshape(*output.shape[:2], len(HORIZONS), -1)

    rules = guesses.shape[-1]
    trust = xp.exp(output[..., :rules].clip(-15, 15))
    step = scale[:, None, None] * xp.exp(shared.clip(-8, 3))
    median = (trust * guesses).sum(-1)[..., None] / trust.sum(-1)[..., None]
    median = median + step * xp.cumsum(output[..., rules : rules + 1], -2) / 4
    gaps = step * xp.cumsum(xp.exp(output[..., rules + 1 :].clip(-10, 6) - 3), -2)
    below = xp.cumsum(gaps[..., :MEDIAN], -1)[..., list(range(MEDIAN))[::-1]]
    return median + xp.concatenate([-below, 0 * median, xp.cumsum(gaps[..., MEDIAN:], -1)], -1)


def future_quantiles(seen: CurveFeatures, weights: Weights) -> np.ndarray:
    """The networks' mean quantiles, of shape (horizons, levels), widened as held-out curves demanded."""
    quantiles = forward(weights, seen.features[None], seen.guesses[None], np.array([seen.scale])).mean(0)[0]
    median = quantiles[:, [MEDIAN]]
    return median + weights["widening"] * (quantiles - median)


@cache
def shipped_weights() -> Weights:
    """The weights that ``benchmarks/train_forecaster.py`` learned; the file's ``credit`` names their sources."""
    with WEIGHTS_FILE.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return {name: archive[name].astype(float) for name in archive if name != "credit"}


# In doublings: the shortest span of sizes that the forecaster was checked on, and the shortest that shows a slope.
CHECKED_SPAN = 2.0
SLOPED_SPAN = 1.0
# The change in log loss a doubling where nothing is known of a curve, and its standard deviation.
_USUAL_SLOPE = -0.06
_SLOPE_SPREAD = 0.1
_LEAST_MOVE = 0.005  # Of the loss.
# Of published curves that never moved, 11% cut their error by 15% within 4 times the size, and 29% within 16.
_TAKE_OFF_CHANCE = 0.2


def future_log_ratios(curve: Curve, pooled: Pooled, weights: Weights) -> np.ndarray:
    """Quantiles of log(future loss / last pooled loss), of shape (horizons, levels)."""
    is_repeated = standard_errors(curve) is not None
    is_share = curve.metric.range == (0, 1)
    seen = see(pooled.sizes, pooled.loss, pooled.stderr if is_repeated else None, is_share)
    quantiles = future_quantiles(seen, weights)
    median = quantiles[:, [MEDIAN]]
    spread = quantiles - quantiles[:, [MEDIAN]]
    span = span_of(curve)
    horizons = HORIZONS[:, None]

    if span >= SLOPED_SPAN and never_moves(pooled):
        median = 0 * median
        spread = _seldom_gaining(spread)
    trust = min(span / SLOPED_SPAN, 1)
    median = trust * median + (1 - trust) * _USUAL_SLOPE * horizons
    variance = max(1 - span / CHECKED_SPAN, 0) * (_SLOPE_SPREAD * horizons) ** 2
    if len(pooled.sizes) < len(curve.sizes) or trust < 1:
        # Pooling hid the noise of one size from the networks, but a later measurement will have it.
        noise = np.hypot(pooled.noise[-1], pooled.stderr[-1]) / seen.anchor
        variance = variance + np.minimum(noise * np.exp(-median / 2), 1) ** 2
    return median + np.sign(spread) * np.sqrt((trust * spread) ** 2 + variance * ndtri(LEVELS) ** 2)


def span_of(curve: Curve) -> float:
    """The doublings from the smallest size to the largest."""
    return float(np.log2(curve.sizes[-1] / curve.sizes[0]))


def never_moves(pooled: Pooled) -> bool:
    """Whether the score is imperfect, and all but the same at every size."""
    return bool(np.ptp(pooled.loss) < _LEAST_MOVE * pooled.loss[-1])


def _seldom_gaining(spread: np.ndarray) -> np.ndarray:
    """The quantiles with no gain from the level ``_TAKE_OFF_CHANCE`` up. The outer tenth stays as it is."""
    levels = np.interp(LEVELS, [0, 0.1, _TAKE_OFF_CHANCE, 0.5, 1], [0, 0.1, 0.5, 0.5, 1])
    squeezed = np.array([np.interp(levels, LEVELS, row) for row in spread])
    return squeezed + _LEAST_MOVE * ndtri(LEVELS)  # No two quantiles may be equal.
