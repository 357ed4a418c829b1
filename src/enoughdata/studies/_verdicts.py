"""Judging a claim from paired repeats."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from enoughdata.curves._statistics import half_width

Finding = Literal["reproduced", "conditional", "negligible", "contradicted", "undecided", "not tested"]
VERDICTS: dict[Finding, str] = {
    "reproduced": "holds",
    "conditional": "holds",
    "negligible": "fails",
    "contradicted": "fails",
    "undecided": "inconclusive",
    "not tested": "inconclusive",
}
LEVEL = 0.95
# The largest change in accuracy, or in an area under it, that counts as no effect.
NEGLIGIBLE = 0.02
# The same for a relative change in a loss.
NEGLIGIBLE_SHARE = 0.05

# One effect for each repeat, or several named series of them that must all pass.
Effects = np.ndarray | Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Evidence:
    """A finding and the mean effect behind it, with its interval. Of several effects, the weakest is given.

    An effect whose interval lies within ``margin`` of 0 is negligible.
    """

    finding: Finding
    quantity: str
    needed: str = ""
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    margin: float | None = None

    def __str__(self) -> str:
        if np.isnan(self.value):
            return self.quantity
        return f"{self.quantity}: {with_interval(self.value, self.low, self.high)}; needs {self.needed}"


def above(quantity: str, effects: Effects, margin: float = NEGLIGIBLE) -> Evidence:
    """Whether there is a positive effect. One that is shown to be smaller than ``margin`` is negligible."""
    return _judge(quantity, effects, 0, np.inf, "above 0", margin)


def exceeds(quantity: str, values: Effects, bound: float) -> Evidence:
    """Whether the mean is over ``bound``, by however little."""
    return _judge(quantity, values, bound, np.inf, f"above {bound:g}".replace("-", "−"))


def below(quantity: str, values: Effects, bound: float) -> Evidence:
    """Whether the mean is under ``bound``, by however little."""
    return _judge(quantity, values, -np.inf, bound, f"below {bound:g}")


def within(quantity: str, effects: Effects, tolerance: float = NEGLIGIBLE) -> Evidence:
    """Whether the mean effect is nearer to 0 than ``tolerance``. A wide interval around 0 shows nothing."""
    return _judge(quantity, effects, -tolerance, tolerance, f"within ±{tolerance:g}")


def untested(reason: str) -> Evidence:
    """For a claim about something that this scale did not measure."""
    return Evidence("not tested", f"Not tested: {reason}")


def _judge(
    quantity: str, effects: Effects, least: float, most: float, needed: str, margin: float | None = None
) -> Evidence:
    """Reproduced if every interval lies between the bounds, and contradicted if one lies wholly outside them.

    Needing all of k intervals to pass keeps the error rate as it is. Letting any one of them refute the
    claim would not, so for that they are widened by Bonferroni's rule.
    """
    named = effects if isinstance(effects, Mapping) else {"": effects}
    samples = np.array(list(named.values()), dtype=float)
    if not samples.size or not np.isfinite(samples).all():
        return untested("it could not be measured at this scale")
    mean, half = samples.mean(axis=1), half_width(samples, LEVEL)
    widened = half_width(samples, 1 - (1 - LEVEL) / len(named))
    inside = np.minimum(mean - least, most - mean)
    tiny = np.abs(mean) + widened < (margin or 0)
    finding: Finding
    if (refuted := (inside + widened <= 0) & ~tiny).any():
        finding, weakest = "contradicted", np.where(refuted, inside + widened, np.inf).argmin()
    elif tiny.any():
        finding, weakest = "negligible", np.where(tiny, np.abs(mean), np.inf).argmin()
    elif (inside > half).all():
        finding, weakest = "reproduced", (inside - half).argmin()
    elif (inside + half).min() <= 0:
        finding, weakest = "undecided", (inside + half).argmin()
        needed += f", and is not ruled out once the interval is widened for {len(named)} comparisons"
    else:
        finding, weakest = "undecided", (inside - half).argmin()
    if len(named) > 1:
        quantity = f"{quantity}, weakest of {len(named)} ({list(named)[weakest]})"
    value = float(mean[weakest])
    return Evidence(finding, quantity, needed, value, value - half[weakest], value + half[weakest], margin)


def jackknife(statistic: Callable[[np.ndarray], float], samples: np.ndarray) -> np.ndarray:
    """Pseudo-values, one for each repeat on the last axis, centred on the statistic of the repeats' mean."""
    count, total = samples.shape[-1], samples.sum(axis=-1)
    without = np.array([statistic((total - samples[..., k]) / (count - 1)) for k in range(count)])
    return statistic(total / count) + (count - 1) * (without.mean() - without)


def with_interval(value: float, low: float, high: float) -> str:
    """``+0.050 (+0.016 to +0.084)``."""
    return f"{_number(value)} ({_number(low)} to {_number(high)})"


def _number(value: float) -> str:
    size = abs(value)
    text = format(value, "+.1f" if size >= 10 else "+.1e" if 0 < size < 5e-4 else "+.3f")
    return text.replace("-", "−").replace("inf", "∞")
