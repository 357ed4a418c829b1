"""How a score, or the difference of two, varies between test sets; and the sizes that follow from that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from enoughdata.curves._pooling import Predictions, Scorer
from enoughdata.size._mcnemar import mcnemar_power
from enoughdata.size._result import least_size, whole

_RESAMPLES = 400  # They give a standard error to within 4%.
_FEWEST_RESAMPLES = 100


@dataclass(frozen=True)
class Noise:
    """``variance`` is that of the score, or of a difference, times the number of test examples.

    Where the metric counts right answers, exact methods take a ``share`` instead: the score itself, or that of the
    examples on which two models disagree. The ``design_effect`` of groups then multiplies the size.
    """

    variance: float
    share: float | None = None
    design_effect: float = 1.0

    def size_for_width(self, width: float, level: float) -> int:
        """(2z / width)² · variance; for a share, from Wilson's interval, which holds near 0 and 1 too."""
        z = ndtri((1 + level) / 2)
        if self.share is None:
            return whole((2 * z / width) ** 2 * self.variance)
        spread = self.share * (1 - self.share)
        independent = least_size(lambda n: 2 * z * math.sqrt(n * spread + z**2 / 4) / (n + z**2) <= width)
        return whole(independent * self.design_effect)

    def power(self, examples: int, gap: float, alpha: float) -> float:
        """Of a two-sided, paired test: McNemar's for a share, and else by the normal approximation."""
        if self.share is not None:
            # Models that differ by the gap disagree on at least that share.
            return mcnemar_power(round(examples / self.design_effect), gap, max(self.share, gap), alpha)
        lead, bar = gap * math.sqrt(examples / self.variance), ndtri(1 - alpha / 2)
        return float(ndtr(lead - bar) + ndtr(-lead - bar))

    def size_for_gap(self, gap: float, power: float, alpha: float) -> int:
        """The size from which the test has that power."""
        return least_size(lambda n: self.power(n, gap, alpha) >= power)


def measure_noise(
    scorer: Scorer,
    repeats: Sequence[Sequence[Predictions]],
    others: Sequence[Sequence[Predictions]] | None = None,
) -> Noise | None:
    """By a bootstrap of the tested rows or groups. None if the score does not vary among them.

    Each of the ``repeats`` predicts a row once at most, since a test set will have one prediction a row. With the
    ``others`` of a second model on the same rows, the noise is that of the paired difference.
    """
    resamples, variances = max(_RESAMPLES // len(repeats), _FEWEST_RESAMPLES), []
    for seed, fits in enumerate(repeats):
        deviations = scorer.row_deviations(fits, resamples, seed)
        if others:
            deviations = deviations - scorer.row_deviations(others[seed], resamples, seed)
        variances.append(deviations.var() * sum(len(fit.rows) for fit in fits))
    if (variance := float(np.mean(variances))) <= 1e-20:
        return None
    if scorer.is_right is None:
        return Noise(variance)
    outcomes = _each_row(scorer, repeats) - (_each_row(scorer, others) if others else 0)
    has_groups = scorer.units.max() + 1 < len(scorer.units)
    return Noise(variance, float(np.abs(outcomes).mean()), variance / outcomes.var() if has_groups else 1.0)


def _each_row(scorer: Scorer, repeats: Sequence[Sequence[Predictions]]) -> np.ndarray:
    """1 or 0 for each prediction."""
    assert scorer.is_right is not None
    return np.concatenate([scorer.is_right(fit.rows, fit.response) for fits in repeats for fit in fits]) * 1.0
