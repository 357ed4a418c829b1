"""The rule that chooses one recommendation among the options. The manual's page on the decision explains it."""

import math
from collections.abc import Sequence

from enoughdata._decision.options import (
    cheap_option,
    is_clear_gain,
    is_worthwhile,
    pick_option,
    review_option,
    rival_option,
    votes_option,
)
from enoughdata._decision.purchase import (
    LIKELY,
    Purchase,
    after_cheap,
    best_purchase,
    labels_to_prove,
    money_left,
    should_buy_votes,
    would_buy_with_more_money,
)
from enoughdata._forecast.forecast import Forecast
from enoughdata._forecast.options import ForecastOptions
from enoughdata._results.decision import Action, Decision, Option, Reason
from enoughdata._results.findings import LabelFindings
from enoughdata._results.results import AnyResults

_UNLIKELY = 0.2  # It chooses the words, and never the action.
_MANY_WRONG = 0.02  # From this share of surely wrong labels, a review comes before buying more.

# Every other reason recommends the chosen option, and has that option's action.
_ACTIONS = {
    Reason.MET: Action.ENOUGH,
    Reason.PROBABLY_MET: Action.ENOUGH,
    Reason.LABELS_UNUSED: Action.ENOUGH,
    Reason.LITTLE_GAIN: Action.ENOUGH,
    Reason.MONEY_SPENT: Action.ENOUGH,
    Reason.WORSENING: Action.CHANGE_MODEL,
    Reason.ABOVE_CEILING: Action.CHANGE_MODEL,
    Reason.NOT_WORTH_IT: Action.CHANGE_MODEL,
    Reason.OUT_OF_REACH: Action.CHANGE_MODEL,
    Reason.OUT_OF_MONEY: Action.CHANGE_MODEL,
    Reason.NO_SKILL: Action.CANNOT_TELL,
    Reason.TOO_GOOD: Action.CANNOT_TELL,
    Reason.NO_FORECAST: Action.CANNOT_TELL,
    Reason.CURVE_TOO_SHORT: Action.CANNOT_TELL,
}
# Each of these says that the labels in hand may be enough. None may be given while an alarm stands.
_ENOUGH_LABELS = {
    *(reason for reason, action in _ACTIONS.items() if action is Action.ENOUGH),
    Reason.CHANGE_MEETS_GOAL,
    Reason.CHANGE_MAY_MEET_GOAL,
}


def decide(results: AnyResults, trims: Sequence[Option], terms: ForecastOptions) -> Decision:
    """What to do next. ``trims`` are the ways of dropping wasteful inputs that the kind of input has measured."""
    measured = (*trims, review_option(results), rival_option(results), cheap_option(results))
    changes = [option for option in measured if option]
    left = money_left(results, terms)
    affordable = [change for change in changes if left is None or (change.cost or 0) <= left]
    purchase = _purchase(results, terms)
    votes = votes_option(results, purchase.random, terms.label_cost)

    buys_votes = votes is not None and should_buy_votes(results, votes, purchase, terms)
    if buys_votes or _has_second_opinions(results):
        affordable = [change for change in affordable if change.action is not Action.RELABEL]

    reason, chosen = _reason_other_than_labels(results, affordable)
    stakes = None
    then = None
    if reason is Reason.CHANGE_HELPS and chosen and chosen.action is Action.USE_CHEAP:
        then = after_cheap(results, purchase, terms)
        reason = _reason_after_cheap(then)
    if reason is None and buys_votes:
        reason = Reason.VOTES_FIRST
        chosen = votes
    if reason in (None, Reason.NO_FORECAST) and is_above_ceiling(results, surely=True):
        reason = Reason.ABOVE_CEILING
    if reason is None:
        reason = _reason_about_labels(results, purchase, terms)
        chosen = purchase.best
        stakes = purchase.stakes
    if results.alarms and reason in _ENOUGH_LABELS:
        reason = Reason.TOO_GOOD
        chosen = None
        stakes = None

    options = [
        one for one in (purchase.random, purchase.picked, votes, *changes) if one and one is not chosen
    ]
    if chosen:
        options.insert(0, chosen)
    return Decision(
        action=_ACTIONS.get(reason) or options[0].action,
        reason=reason,
        options=options,
        is_about_first_option=chosen is not None,
        currency=terms.currency,
        chance_now=_chance_now(results),
        proof=labels_to_prove(results) if reason is Reason.PROBABLY_MET else None,
        stakes=stakes,
        money_left=left,
        then=then,
    )


def is_above_ceiling(results: AnyResults, surely: bool = False) -> bool:
    """Whether the votes agree too little for any model to reach the goal. A score that does reach it disproves that."""
    ceiling = results.agreement and results.agreement.ceiling
    if not ceiling or results.goal is None or results.reaches_goal(results.now.value):
        return False
    scores = (ceiling.low, ceiling.high) if surely else (ceiling.value,)
    return not any(map(results.reaches_goal, scores))


def _has_second_opinions(results: AnyResults) -> bool:
    """A review's gain assumes a reviewer who is always right. Where people vote, a review is just one more vote."""
    return results.agreement is not None and (results.agreement.votes_each or 0) >= 2


def _reason_after_cheap(then: Option | None) -> Reason:
    if then is None:
        return Reason.CHEAP_HELPS
    return Reason.CHEAP_THEN_CHEAP if then.action is Action.USE_CHEAP else Reason.CHEAP_THEN_TRUSTED


def _purchase(results: AnyResults, terms: ForecastOptions) -> Purchase:
    """Without a forecast there is no batch to price, but a replay may still have shown what picking gains."""
    if not results.shows_skill:
        return Purchase(None, None)
    if results.forecast is None or _is_too_short(results.forecast):
        return Purchase(None, pick_option(results.picking, None))
    return best_purchase(results, results.forecast, terms)


def _reason_other_than_labels(
    results: AnyResults, changes: Sequence[Option]
) -> tuple[Reason | None, Option | None]:
    """What settles the matter before labels are weighed, if anything does, and the option that it is about."""
    change = _best_clear_gain(results, changes)
    if not results.shows_skill:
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
    if _is_too_short(results.forecast):
        return Reason.CURVE_TOO_SHORT, None
    return None, None


def _reason_about_labels(results: AnyResults, purchase: Purchase, terms: ForecastOptions) -> Reason:
    """The purchase has settled whether to buy. This finds the words for it."""
    forecast = results.forecast
    assert forecast is not None
    if results.goal is None:
        return _reason_without_goal(results, purchase.best)

    is_probably_met = forecast.chance(results.goal, forecast.have) >= LIKELY
    if purchase.is_worth_it:
        assert purchase.stakes is not None
        if is_probably_met:
            return Reason.TO_BE_SAFER
        with_batch = (purchase.best and purchase.best.chance) or 0
        return (
            Reason.BATCH if max(with_batch, 1 - purchase.stakes.miss_chance) >= LIKELY else Reason.LONG_SHOT
        )

    if is_probably_met:
        return Reason.PROBABLY_MET if results.reaches_goal(results.now.value) else Reason.LABELS_UNUSED
    if purchase.best is None or would_buy_with_more_money(results, forecast, terms):
        return Reason.OUT_OF_MONEY
    return Reason.OUT_OF_REACH if forecast.size_for(results.goal).chance < _UNLIKELY else Reason.NOT_WORTH_IT


def _reason_without_goal(results: AnyResults, labels: Option | None) -> Reason:
    if labels is None:
        return Reason.MONEY_SPENT
    if not is_worthwhile(labels.gain.value, results):
        return Reason.LITTLE_GAIN
    return Reason.WORTHWHILE_GAIN if results.is_gain(labels.gain) else Reason.UNCLEAR_GAIN


def _best_clear_gain(results: AnyResults, changes: Sequence[Option]) -> Option | None:
    clear = [one for one in changes if is_clear_gain(one, results)]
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


def _is_too_short(forecast: Forecast) -> bool:
    """Whether the examples in hand lie so far past the curve that the forecast cannot see four times as many."""
    return forecast.reach is not None and forecast.have > forecast.reach / 4


def _chance_now(results: AnyResults) -> float | None:
    """The probability that the goal is met, where it lies inside the interval of the score now."""
    now = results.now
    if results.forecast is None or results.goal is None or results.alarms or not results.shows_skill:
        return None
    is_inside = results.reaches_goal(now.low) != results.reaches_goal(now.high)
    if not (is_inside and math.isfinite(now.high - now.low)):
        return None
    return results.forecast.chance(results.goal, now.n)
