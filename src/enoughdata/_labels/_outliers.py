"""Which numeric labels are wrong, from out-of-fold predictions."""

import numpy as np
from scipy import stats

from enoughdata._labels._noise import Noise
from enoughdata.curves._statistics import Estimate

_FREEDOMS = (2, 3, 5, 10, 30)
_ROWS_A_BAND, _MOST_BANDS, _MOST_FITTED_ROWS = 100, 8, 3000
_RATES = np.linspace(0, 1, 26) ** 2 * 0.3
_HALF_CHI2 = 1.92
_SEPARABLE = 0.35  # The most that a usual error may be of the labels' own spread.


def find_outliers(predicted: np.ndarray, given: np.ndarray) -> tuple[Noise, np.ndarray]:
    """The share of wrong labels, and the posterior probability that each is one.

    A right label has an error from Student's distribution, whose scale follows the prediction, and whose tails are
    as heavy as the data asks. A wrong one is like any label, or wilder: it has Cauchy's distribution.
    """
    errors, spread = given - predicted, _spread(given - np.median(given))
    bands = np.array_split(np.argsort(predicted), np.clip(len(given) // _ROWS_A_BAND, 1, _MOST_BANDS))
    scale = np.empty(len(given))
    for band in bands:
        errors[band] -= np.median(errors[band])
        scale[band] = max(_spread(errors[band]), 1e-3 * spread)
    wrong = stats.cauchy.pdf(given, np.median(given), spread) + 1e-300
    shapes = [(freedom, width) for freedom in _FREEDOMS for width in (0.8, 1, 1.2, 1.45)]
    some = slice(None, None, -(-len(given) // _MOST_FITTED_ROWS))
    right = np.array(
        [stats.t.pdf(errors[some], freedom, scale=width * scale[some]) for freedom, width in shapes]
    )
    likelihood = np.array(
        [np.log((1 - rate) * right + rate * wrong[some] + 1e-300).sum(axis=1) for rate in _RATES]
    )
    profile = likelihood.max(axis=1)
    plausible, best = _RATES[profile >= profile.max() - _HALF_CHI2], profile.argmax()
    share = Estimate(float(_RATES[best]), float(plausible[0]), float(plausible[-1]))
    if overlap := bool(np.median(scale) > _SEPARABLE * spread):
        share = Estimate(min(share.value, 0.01), 0.0, share.high)
    noise, (freedom, width) = Noise(share, overlap), shapes[likelihood[best].argmax()]
    fitting = (1 - noise.rate) * stats.t.pdf(errors, freedom, scale=width * scale)
    return noise, noise.rate * wrong / (noise.rate * wrong + fitting)


def _spread(deviations: np.ndarray) -> float:
    """The median absolute deviation; where most values are equal, the mean one."""
    return float(np.median(np.abs(deviations)) or np.abs(deviations).mean())
