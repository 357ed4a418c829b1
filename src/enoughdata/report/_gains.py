"""Wording a gain: what a change does to the score, and what it is worth in labels."""

import math

from enoughdata.curves._statistics import Estimate
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._label_sentences import labels_saved
from enoughdata.report._results import Decision, Gain, Multiplier, Option, Outlook


def multiplier(gain: Multiplier) -> str:
    """``2.1× (1.6× to 2.9×)``."""
    if gain.high == math.inf:
        return show.times(gain.value)
    if gain.capped and gain.low >= gain.high * 0.999:
        return f"at least {show.times(gain.value)}"
    high = f"{show.times(gain.high)} or more" if gain.capped else show.times(gain.high)
    return f"{show.times(gain.value)} ({show.times(gain.low)} to {high})"


def change_of(gain: Gain) -> Estimate:
    """The change in the score. Release 0.1 did not save its interval."""
    return gain.change or Estimate(gain.score_after - gain.score_before, -math.inf, math.inf)


def as_option(gain: Gain, action: str, amount: int | None, what: str, how: str | None = None) -> Option:
    """A measured change as a row of the decision's table."""
    return Option(
        action=action, amount=amount, gain=change_of(gain), cost=None, what=what, how=how, score=gain.now
    )


def price(option: Option, decision: Decision, unit: str = "label") -> str:
    """What an option costs, for the decision's table."""
    if option.action not in ("label", "pick", "relabel") or option.amount is None:
        return "no more labels" if option.action == "pick" else "no new labels"
    amount = (
        (
            show.count(option.amount, "review")
            if option.action == "relabel"
            else show.amount(option.amount, unit)
        )
        if option.cost is None
        else show.money(option.cost, decision.currency)
    )
    amount = ", ".join([amount, *in_other_units(option)])
    return f"{amount}; saves {labels_saved(option.saved)}" if option.saved else amount


def in_other_units(option: Option) -> list[str]:
    """An amount of labels in groups and in events, where there are any."""
    return [
        f"about {show.count(n, noun)}"
        for n, noun in ((option.groups, "group"), (option.events, "event"))
        if n
    ]


def effect(gain: Gain, results: Outlook, doing: str, otherwise: str) -> str:
    """A sentence on what ``doing`` something does to the score. ``otherwise`` is the advice if it harms."""
    change, label = change_of(gain), metric_label(results.metric)
    by = show.difference(change, results.metric)
    if results.is_gain(change):
        worth = f" That is like having {multiplier(gain)} as many labels." if gain.helps else ""
        return f"{doing} improves the {label} by {show.improvement(change, results.metric, results.sign)}.{worth}"
    if results.is_loss(change) or gain.hurts:
        return f"{doing} changes the {label} by {by}, so {otherwise}."
    small = " It does help while labels are fewer." if gain.helps or gain.moves_area(results.sign) else ""
    if change.low == change.high == 0:
        return f"{doing} leaves the {label} as it is.{small}"
    return f"{doing} makes no clear difference to the {label} now: {by}.{small}"
