"""The learned extrapolation of bare scores: a few small networks that turn a curve into quantiles of its future.

A curve is taken as a loss (the distance from a perfect score) against size. Two changes of scale make its shape
independent of the metric and of the amount of data:

    doublings = log₂(size / largest size)         log_ratio = ln(loss / loss at the largest size)

``benchmarks/train_forecaster.py`` trains the networks on published curves. A change to `curve_features` or to
`forward` needs new weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from enoughdata._curves.curve import Curve
from enoughdata._forecast.pooling import Pooled, loss_of

Weights = Mapping[str, Any]
WEIGHTS_FILE = files("enoughdata._forecast") / "forecaster.npz"

# Doublings past the largest size at which the networks give quantiles; the first is 1% past that size, and
# the last 128 times it.
HORIZONS = np.array([1 / 64, 0.5, 1, 2, 3, 4, 5, 6, 7])
LEVELS = np.array([0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99])
MEDIAN = len(LEVELS) // 2
LOG_RATIO_RANGE = (-7.0, 2.0)
# Sums the gaps between the median and each level. It has a row for each gap between neighbouring levels.
_GAPS_TO_QUANTILES = np.triu(np.ones((len(LEVELS) - 1, len(LEVELS))), 1)
_GAPS_TO_QUANTILES[:MEDIAN] -= 1

CHECKED_SPAN = 2.0  # In doublings: the shortest span of sizes that the forecaster was checked on.
SLOPED_SPAN = 1.0  # The shortest that shows a slope.
# The change in log loss a doubling where nothing is known of a curve, and its standard deviation.
_USUAL_SLOPE = -0.06
_SLOPE_SPREAD = 0.1
_LEAST_MOVE = 0.005  # As a share of the loss.
# Of published curves that never moved, 11% cut their error by 15% within 4 times the size, and 29% within 16.
_TAKE_OFF_CHANCE = 0.2

_LOOK_BACK = np.array([0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])  # Doublings at which the networks see the loss.
_LINE_SPANS = (1, 2, 3, 5)  # The last doublings to which a straight line is fitted.
_LAW_SPANS = {2: 4, 4: 5, 12: 6}  # Those to which a power law is fitted, and the fewest points for each.
_TEXTURE_SPANS = {1: 5, 3: 8}  # Those whose noise is described, and the fewest points for each.
_EXPONENTS = np.geomspace(0.01, 3, 32)
_REFINEMENTS = np.geomspace(1 / 1.2, 1.2, 41)


def future_log_ratios(curve: Curve, pooled: Pooled, weights: Weights) -> np.ndarray:
    """Quantiles of ln(future loss / last pooled loss), of shape (horizons, levels).

    The networks' answer is corrected for curves unlike those that they learned from: flat or short ones.
    """
    seen = curve_features(curve, pooled, is_share=curve.metric.range == (0, 1))
    quantiles = _network_quantiles(seen, weights)
    median = quantiles[:, [MEDIAN]]
    spread = quantiles - median
    span = span_of(curve)
    horizons = HORIZONS[:, None]

    if span >= SLOPED_SPAN and never_moves(pooled):
        median = 0 * median
        spread = _seldom_gaining(spread)

    # A short curve says little, so the usual slope and its spread take over.
    trust = min(span / SLOPED_SPAN, 1)
    median = trust * median + (1 - trust) * _USUAL_SLOPE * horizons
    variance = max(1 - span / CHECKED_SPAN, 0) * (_SLOPE_SPREAD * horizons) ** 2

    if trust < 1:  # The networks' spread is scaled down, but a later measurement will still be noisy.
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
    """Squeeze the quantiles so that a gain has only the chance ``_TAKE_OFF_CHANCE``. The outer tenth stays."""
    levels = np.interp(LEVELS, [0, 0.1, _TAKE_OFF_CHANCE, 0.5, 1], [0, 0.1, 0.5, 0.5, 1])
    squeezed = np.array([np.interp(levels, LEVELS, row) for row in spread])
    return squeezed + _LEAST_MOVE * ndtri(LEVELS)  # No two quantiles may be equal.


# The networks


@cache
def shipped_weights() -> Weights:
    """The weights that come with the package. The file's ``credit`` names the curves that they were learned from."""
    with WEIGHTS_FILE.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return {name: archive[name].astype(float) for name in archive if name != "credit"}


def _network_quantiles(seen: "CurveFeatures", weights: Weights) -> np.ndarray:
    """The networks' mean quantiles, of shape (horizons, levels), widened by a factor set on held-out curves."""
    by_network = forward(weights, seen.features[None], seen.guesses[None], np.array([seen.scale]))
    quantiles = by_network.mean(0)[0]
    median = quantiles[:, [MEDIAN]]
    return median + weights["widening"] * (quantiles - median)


def forward(weights: Weights, features: Any, guesses: Any, scale: Any, xp: ModuleType = np) -> Any:
    """Quantiles of ln(future loss / last loss), of shape (networks, curves, horizons, levels).

    The median is a learned blend of the simple rules' ``guesses``, plus a shift. The gaps between quantiles
    are positive and accumulate over the horizons, so quantiles never cross and intervals never narrow.
    ``xp`` is NumPy here, and PyTorch in training.
    """
    hidden = features
    for layer in ("first", "second"):
        hidden = hidden @ weights[layer] + weights[f"{layer}_bias"]
        hidden = hidden * (1 + xp.tanh(hidden / 2)) / 2  # SiLU
    output = hidden @ weights["last"] + weights["last_bias"]

    # One output scales all steps. The others are, for each horizon: a weight for each rule, a shift, and the gaps.
    step = scale[:, None, None] * xp.exp(output[..., :1, None].clip(-8, 3))
    by_horizon = output[..., 1:].reshape(*output.shape[:2], len(HORIZONS), -1)
    rules = guesses.shape[-1]
    trust = xp.exp(by_horizon[..., :rules].clip(-15, 15))
    shift = step * xp.cumsum(by_horizon[..., rules : rules + 1], -2) / 4
    gaps = step * xp.cumsum(xp.exp(by_horizon[..., rules + 1 :].clip(-10, 6) - 3), -2)

    median = (trust * guesses).sum(-1)[..., None] / trust.sum(-1)[..., None] + shift
    return median + gaps @ xp.asarray(_GAPS_TO_QUANTILES, dtype=gaps.dtype)


# What the networks see of a curve


@dataclass(frozen=True)
class CurveFeatures:
    """A curve as the networks take it.

    Attributes
    ----------
    features
        Their inputs, of shape (features,).
    guesses
        The future log ratio by each simple rule of extrapolation, of shape (horizons, rules).
    anchor
        The loss at the largest size.
    scale
        How far the log loss moved lately.
    """

    features: np.ndarray
    guesses: np.ndarray
    anchor: float
    scale: float


class _Line(NamedTuple):
    """A straight line of log ratio against doublings, which is a power law without a floor."""

    level: float
    slope: float
    residual: float


class _PowerLaw(NamedTuple):
    """A power law with a floor. ``freedom`` counts the points beyond its three parameters."""

    exponent: float
    floor: float
    residual: float
    freedom: int
    future: np.ndarray


class _Texture(NamedTuple):
    """How the measured log losses lie about a parabola, before any are pooled.

    Attributes
    ----------
    scatter, roughness
        Their standard deviation, from the residuals and from the differences between neighbouring residuals.
        The two agree for independent noise. Correlated noise is less rough.
    worst
        The largest residual.
    rises, ties
        The shares of steps on which the loss rose, and stayed the same. A log of the best score so far never
        rises, and its ties stand for noise that it hides.
    """

    points: int
    scatter: float
    roughness: float
    worst: float
    rises: float
    ties: float


def curve_features(curve: Curve, pooled: Pooled, is_share: bool) -> CurveFeatures:
    """Describe a curve. ``is_share`` says that the loss lies in [0, 1], so that its level means something.

    The constants only bring each feature to a range of about -1 to 1.
    """
    sizes = pooled.sizes
    loss = positive(pooled.loss)
    anchor = float(loss[-1])
    all_doublings = np.log2(sizes / sizes[-1])
    doublings, log_ratio = _thinned(all_doublings, np.log(loss / anchor))
    log_ratio = log_ratio.clip(-7, 7)

    def recent(span: float, fewest: int = 3) -> tuple[np.ndarray, np.ndarray]:
        count = max(int((doublings >= -span - 0.05).sum()), fewest)
        return doublings[-count:], log_ratio[-count:]

    lines = [_fit_line(*recent(span)) for span in _LINE_SPANS]
    laws = [_fit_power_law(*recent(span, fewest)) for span, fewest in _LAW_SPANS.items()]
    rules = [
        0 * HORIZONS,
        *(line.level + line.slope * HORIZONS for line in lines[1:3]),
        *(law.future for law in laws),
    ]
    guesses = np.column_stack(rules).clip(*LOG_RATIO_RANGE)

    measured = np.log(positive(loss_of(curve)) / anchor).clip(-7, 7)
    textures = [_texture(curve.sizes, measured, span, fewest) for span, fewest in _TEXTURE_SPANS.items()]
    last_rise = np.flatnonzero(np.diff(measured, prepend=-np.inf) > 0)[-1]

    has_repeats = np.isfinite(curve.scores).sum(axis=1).max() > 1
    relative_error = has_repeats * np.interp([0, -1, -3], all_doublings, pooled.stderr / loss)
    noise = max(relative_error.mean(), textures[0].roughness)
    scale = float(recent(3)[1].std() + noise / 2 + 0.004)

    def moves(values: ArrayLike) -> np.ndarray:
        return np.arcsinh(np.ravel(values) / scale)

    def errors(values: ArrayLike) -> np.ndarray:
        return np.log(np.ravel(values) / scale + 1e-3) / 2

    level = [1, np.log(anchor).clip(-7) / 2, anchor * 2, min(loss[0], 1) * 2]
    features = [
        moves(np.interp(-_LOOK_BACK, doublings, log_ratio)),
        np.clip(-doublings[0] - _LOOK_BACK[3:] + 1, 0, 1),  # Whether the curve reaches that far back.
        moves([(4 * line.level, 2 * line.slope) for line in lines]),
        errors([line.residual for line in lines]),
        moves(guesses[[2, 4], 3:]),
        *(
            [np.log(law.exponent) / 2, law.floor, *errors(law.residual), min(law.freedom, 6) / 3]
            for law in laws
        ),
        errors(relative_error) * has_repeats,
        moves([log_ratio.min(), log_ratio.max(), log_ratio[0]]),
        [has_repeats, np.log(scale) + 2.5, np.log(len(doublings)) - 2, min(-doublings[-2], 3)],
        np.multiply(is_share, level),
        [np.log2(sizes[-1]).clip(4, 18) / 4 - 2.5],
        errors([(one.scatter, one.roughness, one.worst) for one in textures]) + 1,
        *([np.log(min(one.points, 500)) - 2, 4 * one.rises - 1, 2 * one.ties**0.5] for one in textures),
        [np.log(min(len(measured) - last_rise, 200)) - 1, *moves(10 * measured[-1])],
    ]
    return CurveFeatures(np.concatenate(features, dtype=float), guesses, anchor, scale)


def positive(loss: np.ndarray) -> np.ndarray:
    """Losses that have a logarithm: a perfect score counts as well below the least loss measured."""
    least = min(loss[loss > 0].min(initial=1.0) / 2, max(loss.max(), 1e-3) / 50)
    return np.where(loss > 0, loss, least).clip(1e-100)


def _texture(sizes: np.ndarray, log_ratio: np.ndarray, span: float, fewest: int) -> _Texture:
    """The texture of the last ``span`` doublings."""
    count = max(int((sizes >= sizes[-1] / 2**span).sum()), fewest)
    doublings = np.log2(sizes[-count:] / sizes[-1])
    log_ratio = log_ratio[-count:]
    basis = np.vander(doublings / doublings[0], 3)
    residuals = log_ratio - basis @ np.linalg.lstsq(basis, log_ratio, rcond=None)[0]
    freedom = max(len(residuals) - 3, 1)
    jumps = np.diff(residuals)
    steps = np.diff(log_ratio)
    return _Texture(
        points=len(residuals),
        scatter=np.sqrt(residuals @ residuals / freedom),
        roughness=np.sqrt(jumps @ jumps / freedom / 2),
        worst=max(residuals.max(), 0),
        rises=float(np.mean(steps > 0)),
        ties=float(np.mean(steps == 0)),
    )


def _thinned(doublings: np.ndarray, log_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average sizes that lie within a quarter of a doubling, so that a dense stretch counts no more."""
    bins = np.unique(np.round(doublings * 4), return_inverse=True)[1]
    if bins.max() < 3:
        return doublings, log_ratio
    counts = np.bincount(bins)
    return np.bincount(bins, doublings) / counts, np.bincount(bins, log_ratio) / counts


def _fit_line(doublings: np.ndarray, log_ratio: np.ndarray) -> _Line:
    """Fit by least squares. The level is that at the largest size."""
    centred = doublings - doublings.mean()
    slope = centred @ log_ratio / (centred @ centred)
    level = log_ratio.mean() - slope * doublings.mean()
    residuals = log_ratio - level - slope * doublings
    return _Line(level, slope, np.sqrt(residuals @ residuals / max(len(doublings) - 2, 1)))


def _fit_power_law(doublings: np.ndarray, log_ratio: np.ndarray) -> _PowerLaw:
    """Fit loss = a·n^(-b) + c with a, c ≥ 0 by relative least squares.

    That is linear in a and c, so the normal equations are solved for each b of a grid, and then of a finer one.
    """
    weight = np.exp(-log_ratio)
    exponents = _EXPONENTS
    for _ in range(2):
        term = np.exp2(-exponents[:, None] * doublings) * weight
        # The sums of the normal equations, with t for the term and w for the weight.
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
        exponents = b * _REFINEMENTS

    freedom = max(len(doublings) - 3, 0)
    return _PowerLaw(
        exponent=b if a[best] > 0 else _EXPONENTS[0],
        floor=min(c[best], 2),
        residual=np.sqrt(squares[best] / freedom) if freedom else 0.1,
        freedom=freedom,
        future=np.log(a[best] * np.exp2(-b * HORIZONS) + c[best] + 1e-12),
    )
