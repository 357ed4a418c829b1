"""Wording a gain: one curve's data multiplier over another, with the scores behind it."""

from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._kinds import Summary


def hurts(gain: Summary) -> bool:
    """Whether the change clearly wastes labels."""
    return gain["high"] is not None and gain["high"] < 1


def multiplier(gain: Summary) -> str:
    """``2.1× (1.6× to 2.9×)``."""
    if gain["high"] is None:
        return show.times(gain["value"])
    high = show.times(gain["high"]) + " or more" * gain["capped"]
    if gain["capped"] and gain["low"] >= gain["high"] * 0.999:
        return f"at least {show.times(gain['value'])}"
    return f"{show.times(gain['value'])} ({show.times(gain['low'])} to {high})"


def _needed(needed: Summary) -> str:
    size = f"about {show.size(needed['value'])} examples"
    return (
        size
        if needed["chance"] > 0.9
        else f"{size} if it is reached (chance {show.chance(needed['chance'])})"
    )


def helps_when_small(gain: Summary, summary: Summary) -> bool:
    """Whether the change clearly improves the log AUTC, whatever it does at the largest size."""
    area = gain["log_autc_difference"]
    return area["low"] is not None and (area["low"] > 0 if summary["greater_is_better"] else area["high"] < 0)


def scores_at_end(gain: Summary, summary: Summary, change: str) -> str:
    """``At 800 examples, <change> takes the accuracy from 81.0% to 90.2%``."""
    metric = summary["metric"]
    before, after = (show.score(gain[key], metric) for key in ("score_before", "score_after"))
    return f"At {gain['sizes'][-1]:,} examples, {change} takes the {metric_label(metric)} from {before} to {after}"


def goal_with_and_without(gain: Summary, summary: Summary, waste: str) -> list[str]:
    """What the goal takes either way, if there is one. ``waste`` is a pronoun."""
    if not ((trimmed := gain["size_for_goal"]) and (whole := summary["forecast"]["size_for_goal"])):
        return []
    return [f"Without {waste} your goal takes {_needed(trimmed)}; with {waste}, {_needed(whole)}."]
