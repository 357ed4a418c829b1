"""Wording a gain: one curve's data multiplier over another, with the scores behind it."""

import math

from enoughdata._forecast._distribution import NeededSize
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._results import Gain, Multiplier, Outlook


def multiplier(gain: Multiplier) -> str:
    """``2.1× (1.6× to 2.9×)``."""
    if gain.high == math.inf:
        return show.times(gain.value)
    if gain.capped and gain.low >= gain.high * 0.999:
        return f"at least {show.times(gain.value)}"
    high = f"{show.times(gain.high)} or more" if gain.capped else show.times(gain.high)
    return f"{show.times(gain.value)} ({show.times(gain.low)} to {high})"


def _needed(needed: NeededSize) -> str:
    size = f"about {show.size(needed.value)} examples"
    return size if needed.chance > 0.9 else f"{size} if it is reached (chance {show.chance(needed.chance)})"


def scores_at_end(gain: Gain, results: Outlook, change: str) -> str:
    """``At 800 examples, <change> takes the accuracy from 81.0% to 90.2%``."""
    metric = results.metric
    before, after = show.score(gain.score_before, metric), show.score(gain.score_after, metric)
    return (
        f"At {gain.sizes[-1]:,} examples, {change} takes the {metric_label(metric)} from {before} to {after}"
    )


def goal_with_and_without(gain: Gain, results: Outlook, waste: str) -> list[str]:
    """What the goal takes either way, if there is one. ``waste`` is a pronoun."""
    if not (
        (trimmed := gain.size_for_goal) and results.forecast and (whole := results.forecast.size_for_goal)
    ):
        return []
    return [f"Without {waste} your goal takes {_needed(trimmed)}; with {waste}, {_needed(whole)}."]
