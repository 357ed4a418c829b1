"""The learned forecaster: a few small networks that turn a curve's features into quantiles of its future."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import Any

import numpy as np

from enoughdata._forecast._features import HORIZONS, CurveFeatures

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
    shared, output = output[..., :1, None], output[..., 1:].reshape(*output.shape[:2], len(HORIZONS), -1)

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
