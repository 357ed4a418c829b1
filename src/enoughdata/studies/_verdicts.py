"""Judging a claim from paired repeats."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from enoughdata.curves._statistics import half_width

Verdict = Literal["holds", "fails", "inconclusive"]
LEVEL = 0.95
# The largest change in accuracy, or in an area under it, that counts as no effect.
NEGLIGIBLE = 0.02

# One effect for each repeat, or several named series of them that must all pass.
Effects = np.ndarray | Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Evidence:
    """A verdict and the mean effect behind it, with its interval. Of several effects, the weakest is given."""

    verdict: Verdict
    quantity: str
    needed: str = ""
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def __str__(self) -> str:
        if np.isnan(self.value):
            return self.quantity
        value, low, high = map(_number, (self.value, self.low, self.high))
        return f"{self.quantity}: {value} ({low} to {high}); needs {self.needed}"


def above(quantity: str, effects: Effects, bound: float = 0.0) -> Evidence:
    """Whether the mean effect exceeds ``bound``."""
    return _judge(quantity, effects, bound, np.inf, f"above {bound:g}".replace("-", "−"))


def within(quantity: str, effects: Effects, tolerance: float = NEGLIGIBLE) -> Evidence:
    """Whether the mean effect is nearer to 0 than ``tolerance``. A wide interval around 0 shows nothing."""
    return _judge(quantity, effects, -tolerance, tolerance, f"within ±{tolerance:g}")


def untested(reason: str) -> Evidence:
    """For a claim about something that this scale did not measure."""
    return Evidence("inconclusive", f"Not tested: {reason}")


def _judge(quantity: str, effects: Effects, least: float, most: float, needed: str) -> Evidence:
    """It holds if every interval lies between the bounds, and fails if one lies wholly outside them.

    Needing all of k intervals to pass keeps the error rate as it is. Letting any one of them refute the
    claim would not, so for that they are widened by Bonferroni's rule.
    """
    named = effects if isinstance(effects, Mapping) else {"": effects}
    samples = np.array(list(named.values()), dtype=float)
    if not samples.size or not np.isfinite(samples).all():
        return untested("it could not be measured at this scale")
    mean, half = samples.mean(axis=1), half_width(samples, LEVEL)
    inside = np.minimum(mean - least, most - mean)
    best_case = inside + half_width(samples, 1 - (1 - LEVEL) / len(named))
    verdict: Verdict = "fails" if best_case.min() <= 0 else "inconclusive"
    if (inside > half).all():
        verdict = "holds"
    weakest = int(np.argmin(best_case if verdict == "fails" else inside - half))
    if verdict == "inconclusive" and (inside + half).min() <= 0:
        weakest = int(np.argmin(inside + half))
        needed += f", and is not ruled out once the interval is widened for {len(named)} comparisons"
    if len(named) > 1:
        quantity = f"{quantity}, weakest of {len(named)} ({list(named)[weakest]})"
    value = float(mean[weakest])
    return Evidence(verdict, quantity, needed, value, value - half[weakest], value + half[weakest])


def _number(value: float) -> str:
    size = abs(value)
    text = format(value, "+.1f" if size >= 10 else "+.1e" if 0 < size < 5e-4 else "+.3f")
    return text.replace("-", "−").replace("inf", "∞")
