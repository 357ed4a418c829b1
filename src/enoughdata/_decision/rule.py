"""The rules that choose one recommendation among the options. The manual's page on the decision lists them."""

import math
from collections.abc import Sequence

from enoughdata._decision.options import (
    LIKELY,
    is_worthwhile,
    label_option,
    pick_option,
    review_option,
    rival_option,
)
from enoughdata._forecast.forecast import Forecast
from enoughdata._forecast.options import ForecastOptions
from enoughdata._results.decision import Action, Decision, Option, Reason
from enoughdata._results.findings import LabelFindings
from enoughdata._results.results import AnyResults

_UNLIKELY = 0.2  # Below this chance that any amount reaches the goal, labels are advised against.
_LITTLE = 3  # A gain is surely little if it cannot be more than this many worthwhile gains.
_MANY_WRONG = 0.02  # From this share of surely wrong labels, a review comes before buying more.

# Every other reason recommends the chosen option, and has that option's action.
_ACTIONS = {
    Reason.MET: Action.ENOUGH,
    Reason.LITTLE_GAIN: Action.ENOUGH,
    Reason.WORSENING: Action.CHANGE_MODEL,
    Reason.TOO_DEAR: Action.CHANGE_MODEL,
    Reason.OUT_OF_REACH: Action.CHANGE_MODEL,
    Reason.NO_SKILL: Action.CANNOT_TELL,
    Reason.TOO_GOOD: Action.CANNOT_TELL,
    Reason.NO_FORECAST: Action.CANNOT_TELL,
    Reason.CURVE_TOO_SHORT: Action.CANNOT_TELL,
    Reason.UNCLEAR_GAIN: Action.CANNOT_TELL,
    Reason.LABELS_UNUSED: Action.CANNOT_TELL,
    Reason.PROBABLY_MET: Action.CANNOT_TELL,
    Reason.DOUBTFUL: Action.CANNOT_TELL,
}
# Each of these says that the labels in hand may be enough. None may be given while an alarm stands.
_ENOUGH_LABELS = {
    Reason.MET,
    Reason.PROBABLY_MET,
    Reason.LABELS_UNUSED,
    Reason.CHANGE_MEETS_GOAL,
    Reason.CHANGE_MAY_MEET_GOAL,
    Reason.LITTLE_GAIN,
}


def decide(results: AnyResults, trims: Sequence[Option], terms: ForecastOptions) -> Decision:
    """What to do next. ``trims`` are the ways of dropping wasteful inputs that the kind of input has measured."""
    changes = [option for option in (*trims, review_option(results), rival_option(results)) if option]
    more_labels = None
    if results.forecast and results.beats_guessing and not _is_too_short(results.forecast):
        more_labels = label_option(results, results.forecast, terms.label_cost)
    picked = None
    if results.picking and results.beats_guessing:
        picked = pick_option(results.picking, more_labels)

    reason, chosen = _first_rule_that_applies(results, more_labels, changes)
    if picked and chosen and chosen is more_labels and _should_pick(results, picked):
        chosen = picked
        if reason in (Reason.BATCH, Reason.FIRST_BATCH):
            reason = Reason.PICKED_BATCH
    if results.alarms and reason in _ENOUGH_LABELS:
        reason = Reason.TOO_GOOD
        chosen = None

    options = [option for option in (more_labels, picked, *changes) if option and option is not chosen]
    if chosen:
        options.insert(0, chosen)
    return Decision(
        action=_ACTIONS.get(reason) or options[0].action,
        reason=reason,
        options=options,
        is_about_first_option=chosen is not None,
        currency=terms.currency,
        chance_now=_chance_now(results),
    )


def _first_rule_that_applies(
    results: AnyResults, more_labels: Option | None, changes: Sequence[Option]
) -> tuple[Reason, Option | None]:
    """The reason, and the option that it is about. A clear gain that needs no labels comes before buying any."""
    change = _best_clear_gain(results, changes)
    if not results.beats_guessing:
        return Reason.NO_SKILL_BUT_A_CHANGE if change else Reason.NO_SKILL, change
    if results.reaches_goal(results.now.low, results.now.high):
        return Reason.MET, None
    if change:
        return _reason_for_change(results, change), change

    review = _urgent_review(results, changes)
    if review:
        return Reason.REVIEW_FIRST, review
    if results.curve.shape == "worsening":
        return Reason.WORSENING, None
    if results.forecast is None:
        return Reason.NO_FORECAST, None
    if more_labels is None:
        return Reason.CURVE_TOO_SHORT, None
    if results.goal is None:
        return _reason_without_goal(results, more_labels), more_labels
    return _reason_for_labels(results, results.forecast, more_labels), more_labels


def _best_clear_gain(results: AnyResults, changes: Sequence[Option]) -> Option | None:
    clear = [one for one in changes if results.is_gain(one.gain) and is_worthwhile(one.gain.value, results)]
    return max(clear, key=lambda option: results.sign * option.gain.value, default=None)


def _reason_for_change(results: AnyResults, change: Option) -> Reason:
    score = change.score
    if score is None or not results.reaches_goal(score.value):
        return Reason.CHANGE_HELPS
    if results.reaches_goal(score.low, score.high):
        return Reason.CHANGE_MEETS_GOAL
    return Reason.CHANGE_MAY_MEET_GOAL


def _urgent_review(results: AnyResults, changes: Sequence[Option]) -> Option | None:
    """Many wrong labels spoil the score and the forecast, even where the model learns as well with them."""
    if not (isinstance(results.labels, LabelFindings) and results.labels.share.low >= _MANY_WRONG):
        return None
    reviews = (option for option in changes if option.action is Action.RELABEL)
    return next((review for review in reviews if not results.is_loss(review.gain)), None)


def _reason_without_goal(results: AnyResults, more_labels: Option) -> Reason:
    if is_worthwhile(more_labels.gain.value, results):
        return Reason.WORTHWHILE_GAIN
    at_best = max(more_labels.gain.low, more_labels.gain.high, key=lambda end: results.sign * end)
    if is_worthwhile(at_best / _LITTLE, results):
        return Reason.UNCLEAR_GAIN
    return Reason.LITTLE_GAIN


def _reason_for_labels(results: AnyResults, forecast: Forecast, more_labels: Option) -> Reason:
    plan = forecast.goal_plan
    needed = forecast.size_for_goal
    assert plan and needed and more_labels.amount  # noqa: PT018

    # Where today's score is at the goal, labels that add nothing to it only tell whether that was luck.
    labels_add_nothing = plan.batches == () or not is_worthwhile(more_labels.gain.value, results)
    if plan.more == 0 or (results.reaches_goal(results.now.value) and labels_add_nothing):
        return Reason.LABELS_UNUSED if results.now.n < forecast.have else Reason.PROBABLY_MET

    if plan.batches == ():
        return Reason.TOO_DEAR
    if plan.batches:
        return Reason.FIRST_BATCH if plan.chance >= LIKELY else Reason.LONG_SHOT

    if plan.chance < _UNLIKELY:
        return Reason.OUT_OF_REACH
    if plan.chance < LIKELY or (plan.more is None and not results.is_gain(more_labels.gain)):
        return Reason.DOUBTFUL
    if needed.value > forecast.have + more_labels.amount:
        return Reason.FAR
    if plan.more and plan.more <= more_labels.amount:
        return Reason.BATCH
    return Reason.FIRST_BATCH


def _is_too_short(forecast: Forecast) -> bool:
    """Whether the examples in hand lie so far past the curve that the forecast cannot see four times as many."""
    return forecast.reach is not None and forecast.have > forecast.reach / 4


def _should_pick(results: AnyResults, picked: Option) -> bool:
    picking = results.picking
    return picking is not None and picking.helps and picking.pool >= (picked.amount or 0)


def _chance_now(results: AnyResults) -> float | None:
    """The probability that the goal is met, where it lies inside the interval of the score now."""
    now = results.now
    if results.forecast is None or results.goal is None or results.alarms or not results.beats_guessing:
        return None
    is_inside = results.reaches_goal(now.low) != results.reaches_goal(now.high)
    if not (is_inside and math.isfinite(now.high - now.low)):
        return None
    return results.forecast.chance(results.goal, now.n)
