"""Everything that a report says about one curve's future, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from enoughdata._errors import InputError
from enoughdata._forecast._calibration import calibration_warnings
from enoughdata._forecast._distribution import FEWEST_SIZES, REACH, band, check_goal, first_reached, forecast
from enoughdata._forecast._plan import check_plan_options
from enoughdata._forecast._shape import shape_of
from enoughdata.curves._curve import Curve
from enoughdata.curves._metrics import Metric
from enoughdata.curves._statistics import deviations, half_width

MULTIPLES = (2, 4, 10)


@dataclass(frozen=True)
class Wishes:
    """The user's goal, and the terms on which they would buy labels for it."""

    goal: float | None = None
    confidence: float = 0.8
    label_cost: float | None = None
    penalty: float | None = None
    rounds: int = 3

    def __post_init__(self) -> None:
        check_plan_options(self.confidence, self.label_cost, self.penalty, self.rounds)
        if self.goal is None and self.label_cost is not None:
            raise InputError("A plan for buying labels needs a goal. Give one, such as --goal 0.9.")


def read_goal(goal: float | str | None, metric: Metric) -> tuple[float | None, list[str]]:
    """The goal as a score, and a warning if a bare number had to be read as a percentage."""
    if goal is None:
        return None, []
    text = str(goal).strip()
    try:
        value = float(text.removesuffix("%"))
    except ValueError as error:
        raise InputError(f"The goal {text!r} is not a number. Write it as 0.95 or 95%.") from error
    # Nobody aims at 1.2% accuracy: that is a goal past 100%, and is refused as one. Nor at 100% error.
    percent = metric.range[1] == 1 and 1 + metric.greater_is_better <= value <= 100
    score = value / 100 if percent or text.endswith("%") else value
    check_goal(score, metric)
    guessed = percent and not text.endswith("%")
    return score, [f"The goal {value:g} was read as {value:g}%, that is {score:g}."] * guessed


def curve_summary(curve: Curve, luck: float = 0.0) -> dict[str, Any]:
    """The ``curve`` of a report. ``luck`` is the standard error owed to test rows that all repeats share."""
    half = np.hypot(half_width(deviations(curve.scores)[-1], 0.9), ndtri(0.95) * luck)
    low, high = np.clip(curve.mean[-1] + np.array([-half, half]), *curve.metric.range)
    return {
        "sizes": curve.sizes,
        "scores": curve.scores,
        "autc": curve.autc(),
        "autc_interval": curve.autc_interval(),
        "log_autc": curve.autc(log=True),
        "log_autc_interval": curve.autc_interval(log=True),
        "now": {"n": curve.sizes[-1], "value": curve.mean[-1], "low": low, "high": high},
        "shape": shape_of(curve, luck) if len(curve.sizes) >= FEWEST_SIZES else None,
    }


def outlook(
    curve: Curve, have: int, wishes: Wishes, at: list[int] | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The ``forecast`` of a report for someone who has ``have`` examples, and its warnings."""
    goal = wishes.goal
    summary: dict[str, Any] = {"points": [], "goal": goal, "size_for_goal": None, "have": have}
    summary |= {
        "reach": REACH * curve.sizes[-1],
        "reached_at": None,
        "plan": None,
        "band": None,
        "backtest": [],
    }
    if len(curve.sizes) < FEWEST_SIZES:
        return summary, [
            "Fewer than three sizes were measured, so there is no forecast. Give it more time or rows."
        ]
    future = forecast(curve)
    sizes = at or [multiple * have for multiple in MULTIPLES]
    for n in sizes:
        chance = None if goal is None else future.chance(goal, n)
        summary["points"].append({"n": n, **asdict(future.at(n)), "chance": chance})
    until = max(*sizes, MULTIPLES[-1] * curve.sizes[-1])
    if goal is not None:
        needed, terms = future.size_for(goal), asdict(wishes)
        summary["size_for_goal"], summary["reached_at"] = asdict(needed), first_reached(curve, goal)
        summary["plan"] = terms | asdict(future.plan(have=have, **terms))
        until = max(until, 1.5 * needed.value * (needed.chance >= 0.5))
    summary["band"] = dict(zip(("sizes", "quantiles"), band(future, until), strict=True))
    summary["backtest"] = backtest(curve)
    return summary, calibration_warnings(curve, max(sizes), summary["backtest"])


def backtest(curve: Curve) -> list[dict[str, Any]]:
    """Hide the sizes above a quarter of the largest, forecast them from the rest, and set the two side by side."""
    shown = max(int(np.searchsorted(curve.sizes, curve.sizes[-1] / 4, side="right")), FEWEST_SIZES)
    if shown >= len(curve.sizes):
        return []
    future = forecast(Curve(curve.sizes[:shown], curve.scores[:shown], curve.metric))
    hidden = np.unique(np.linspace(len(curve.sizes) - 1, shown, 4).round().astype(int))
    rows = []
    for n, measured in zip(curve.sizes[hidden], curve.mean[hidden], strict=True):
        said = future.at(n)
        held = said.low - 1e-9 <= measured <= said.high + 1e-9
        rows.append(
            {"from": curve.sizes[shown - 1], "n": n, "measured": measured, **asdict(said), "held": held}
        )
    return rows
