"""The rules that choose one recommendation from the options that were measured."""

import math

import numpy as np

from enoughdata._forecast.forecast import Forecast
from enoughdata._forecast.options import ForecastOptions
from enoughdata._forecast.results import ForecastResult
from enoughdata._report import numbers as show
from enoughdata._report.advice import advise
from enoughdata._report.results import Decision, LabelFindings, Option, Outlook, Results
from enoughdata._report.sentences import as_option, pick_option, review_option
from enoughdata._report.view import View

# One batch takes the labels to at most this many times as many. Measuring again then tells more than a forecast.
_LARGEST_STEP = 4
# The chances, of any amount reaching the goal, from which labels are advised and below which they are advised against.
_LIKELY, _UNLIKELY = 0.5, 0.2
# A gain is worth acting on from this share of the way from guessing to a perfect score.
_WORTHWHILE = 0.01
_LITTLE = 3  # A gain is surely little if it cannot be more than this many times that.
# While an alarm stands, none of these cases may be reported.
_GOAL_IS_MET = (
    "met",
    "probably met",
    "labels unused",
    "change meets",
    "change may meet",
    "no goal, little gain",
)
_MANY_WRONG = 0.02  # From this share of surely wrong labels, a review comes before buying more.


def decide(
    results: Outlook, forecast: Forecast | None, view: View | None, terms: ForecastOptions
) -> Decision:
    """What to do next. A clear gain that needs no new labels comes before buying any."""
    noun, now = view.noun if view else "example", results.curve.now
    goal = results.forecast.goal if results.forecast else terms.read_goal(results.scale)[0]
    changes = _changes(results, view)
    clear = [
        option
        for option in changes
        if results.is_gain(option.gain) and _is_worthwhile(option.gain.value, results)
    ]
    chosen = max(clear, key=lambda option: results.sign * option.gain.value, default=None)
    labels = None
    is_short = results.forecast is not None and results.forecast.have > results.forecast.reach / 4
    if forecast and results.forecast and results.beats_guessing and not is_short:
        labels = _labels(results, results.forecast, forecast, noun, terms.label_cost)

    if not results.beats_guessing:
        case = "no skill, but a change" if chosen else "no skill"
    elif results.reaches(goal, now.low, now.high):
        case, chosen = "met", None
    elif chosen and chosen.score and results.reaches(goal, chosen.score.value):
        case = (
            "change meets"
            if results.reaches(goal, chosen.score.low, chosen.score.high)
            else "change may meet"
        )
    elif chosen:
        case = "change helps"
    elif review := _urgent_review(results, changes):
        case, chosen = "review first", review
    elif results.curve.shape == "worsening":
        case = "worsening"
    elif labels and results.forecast:
        case, chosen = _case_for_labels(results, results.forecast, labels), labels
    else:
        case = "curve too short" if is_short and forecast else "no forecast"

    offered = [labels, *changes] if labels else changes
    if isinstance(results, Results) and results.picking and results.beats_guessing:
        offered.insert(bool(labels), picked := pick_option(results.picking, labels, noun))
        if (
            labels
            and chosen is labels
            and results.picking.helps
            and results.picking.pool >= (picked.amount or 0)
        ):
            case, chosen = "picked batch" if case in ("batch", "first batch") else case, picked

    is_close = (
        math.isfinite(now.high - now.low)
        and not results.alarms
        and results.beats_guessing
        and results.reaches(goal, now.low) != results.reaches(goal, now.high)
    )
    if results.alarms and case in _GOAL_IS_MET:
        case, chosen = "too good", None
    action, sentence = advise(case, results, chosen, goal, noun, terms.currency)
    return Decision(
        action,
        sentence,
        options=sorted(offered, key=lambda option: option is not chosen),
        currency=terms.currency,
        chance_now=forecast.chance(goal, now.n) if forecast and goal is not None and is_close else None,
    )


def _changes(results: Outlook, view: View | None) -> list[Option]:
    """The measured options that need no new labels. Only the best rival is one, and only if it clearly wins."""
    if not (view and isinstance(results, Results)):
        return []
    rivals = [
        as_option(gain, "change_model", None, f"Switch to the model {name!r}")
        for name, gain in results.rivals.items()
    ]
    winners = [
        rival
        for rival in rivals
        if all(_is_worthwhile(2 * end, results) for end in (rival.gain.low, rival.gain.high))
    ]
    winners.sort(key=lambda rival: -abs(rival.gain.value))
    review = review_option(results.labels) if isinstance(results.labels, LabelFindings) else None
    return [*(view.options(results) if results.dimensions else []), *filter(None, [review]), *winners[:1]]


def _urgent_review(results: Outlook, changes: list[Option]) -> Option | None:
    """Many wrong labels spoil the score and the forecast, even where the model learns as well with them."""
    found = results.labels if isinstance(results, Results) else None
    if not (isinstance(found, LabelFindings) and found.share.low >= _MANY_WRONG):
        return None
    return next((one for one in changes if one.action == "relabel" and not results.is_loss(one.gain)), None)


def _labels(
    results: Outlook, result: ForecastResult, forecast: Forecast, noun: str, price: float | None
) -> Option:
    """The one amount that a report names: the plan's, or else as many again."""
    have, plan, amount = result.have, result.plan, result.have
    if plan and plan.batches:
        amount = plan.batches[0]
    elif plan and plan.chance >= _LIKELY and plan.more != 0:
        most = (_LARGEST_STEP - 1) * have
        amount = min(plan.more or most, most)
    amount = show.rounded_up(amount)
    groups = results.data.groups if isinstance(results, Results) else None
    return Option(
        action="label",
        amount=amount,
        gain=forecast._gain(have, have + amount),
        cost=None if price is None else amount * price,
        what=f"{'Add' if noun == 'token' else 'Label'} {show.more(amount, noun)}",
        score=forecast.at(have + amount),
        chance=None if result.goal is None else forecast.chance(result.goal, have + amount),
        groups=groups and show.rounded_up(amount * groups / have),
        events=results.data.events_among(amount) if isinstance(results, Results) else None,
    )


def _case_for_labels(results: Outlook, result: ForecastResult, labels: Option) -> str:
    plan, needed = result.plan, result.size_for_goal
    if not (plan and needed and labels.amount):
        if _is_worthwhile(labels.gain.value, results):
            return "no goal"
        best = max(labels.gain.low, labels.gain.high, key=lambda end: results.sign * end)
        return "no goal, unclear gain" if _is_worthwhile(best / _LITTLE, results) else "no goal, little gain"
    # Where today's score is at the goal, labels that add nothing to it only tell whether that was luck.
    is_there = results.reaches(result.goal, results.curve.now.value)
    if plan.more == 0 or (
        is_there and (plan.batches == () or not _is_worthwhile(labels.gain.value, results))
    ):
        return "labels unused" if results.curve.now.n < result.have else "probably met"
    if plan.batches is not None and not plan.batches:
        return "too dear"
    if plan.batches:
        return "first batch" if plan.chance >= _LIKELY else "long shot"
    if plan.chance < _LIKELY:
        return "doubtful" if plan.chance >= _UNLIKELY else "out of reach"
    if plan.more is None and not results.is_gain(labels.gain):
        return "doubtful"
    if needed.value > result.have + labels.amount:
        return "far"
    return "batch" if plan.more and plan.more <= labels.amount else "first batch"


def _is_worthwhile(change: float, results: Outlook) -> bool:
    curve, best = results.curve, results.scale.best
    start = curve.trivial.score if curve.trivial else np.nanmean(curve.scores[0])
    span = abs((best if math.isfinite(best) else curve.now.value) - start)
    return results.sign * change > _WORTHWHILE * span
