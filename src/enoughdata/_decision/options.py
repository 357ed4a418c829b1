"""The things that could be done, each with its gain and its cost."""

import math
from dataclasses import astuple, replace

import numpy as np

from enoughdata._curves.curve import Estimate
from enoughdata._forecast.distribution import Distribution, remembered
from enoughdata._forecast.forecast import Forecast
from enoughdata._results.decision import Action, Option
from enoughdata._results.findings import Gain, LabelFindings, Picking
from enoughdata._results.results import AnyResults

# A gain is worth acting on from this share of the way from guessing to a perfect score.
_WORTHWHILE = 0.01
# These need less proof than other changes: a gain that lasts this share of the way to its interval's worse end. Cheap
# labels are paid for already, and further votes compete with new examples, which need no proof at all. The shares were
# set on the tables of `benchmarks/cheap_labels.py --tuning`.
_PROOF = {Action.USE_CHEAP: 0.65, Action.LABEL_AGAIN: 0.5}


def label_option(results: AnyResults, forecast: Forecast, amount: int, price: float | None) -> Option:
    """A batch of random labels."""
    have = forecast.have
    groups = results.data.groups
    gain, score = _gain_and_score(forecast.distribution, have, amount)
    return Option(
        action=Action.LABEL,
        amount=amount,
        gain=gain,
        cost=None if price is None else amount * price,
        score=score,
        chance=None if results.goal is None else forecast.chance(results.goal, have + amount),
        groups=groups and rounded_up(amount * groups / have),
        events=results.data.events_among(amount),
    )


@remembered
def _gain_and_score(future: Distribution, have: float, amount: int) -> tuple[Estimate, Estimate]:
    return future.gain(have, have + amount), future.at(have + amount)


def pick_option(picking: Picking | None, labels: Option | None) -> Option | None:
    """Picked labels that gain as much as the random ``labels``; or without those, what picking gained in the replay."""
    if picking is None or picking.lead is None:
        return None
    if labels is None or not labels.amount:
        return Option(action=Action.PICK, amount=None, gain=picking.lead)
    # Labels beyond the pool's size cannot be picked, and save nothing.
    pickable = min(labels.amount, picking.pool)
    saving = picking.saving
    amount = max(rounded_up(labels.amount - round(pickable * saving.value)), 1)
    saved = labels.amount - amount
    least_saved = min(round(pickable * saving.low), saved)
    most_saved = max(round(pickable * saving.high), saved)
    return replace(
        labels,
        action=Action.PICK,
        amount=amount,
        cost=labels.cost and labels.cost * amount / labels.amount,
        groups=labels.groups and rounded_up(labels.groups * amount / labels.amount),
        events=None,  # Picked examples hold more of a rare class than random ones do.
        saved=Estimate(saved, least_saved, most_saved),
    )


def review_option(results: AnyResults) -> Option | None:
    """Reviewing the suspect labels, if its gain was measured."""
    found = results.labels
    if not (isinstance(found, LabelFindings) and found.review and found.suspects):
        return None
    amount = len(found.suspects)
    cost = None if found.review_cost is None else amount * found.review_cost
    review = Option(
        action=Action.RELABEL, amount=amount, gain=found.review, cost=cost, model_gain=found.model_gain
    )
    return with_score(review, results)


def cheap_option(results: AnyResults) -> Option | None:
    """Training on the cheap labels in hand too, whether that is a gain or a loss."""
    if results.cheap is None:
        return None
    return with_score(
        Option(action=Action.USE_CHEAP, amount=results.cheap.rows, gain=results.cheap.gain), results
    )


def votes_option(results: AnyResults, labels: Option | None, price: float | None) -> Option | None:
    """As many further votes as the new ``labels`` would get, or without those as many as there are.

    ``price`` is that of a new example with all its votes.
    """
    agreement = results.agreement
    if not (agreement and agreement.further and agreement.votes_each):
        return None
    examples = (labels and labels.amount) or results.have
    votes = round(examples * agreement.votes_each)
    known_votes = [0, *(step.votes for step in agreement.further)]
    known_gains = np.array([(0, 0, 0), *(astuple(step.gain) for step in agreement.further)])
    gain = Estimate(*(float(np.interp(votes, known_votes, part)) for part in known_gains.T))
    cost = None if price is None else examples * price
    return with_score(Option(action=Action.LABEL_AGAIN, amount=votes, gain=gain, cost=cost), results)


def rival_option(results: AnyResults) -> Option | None:
    """Switching to the best rival model, if it clearly wins: by half of a worthwhile gain at the least."""
    winners = [
        replace(as_option(gain, Action.CHANGE_MODEL), model=name)
        for name, gain in results.rivals.items()
        if is_worthwhile(2 * gain.change.low, results) and is_worthwhile(2 * gain.change.high, results)
    ]
    return max(winners, key=lambda option: abs(option.gain.value), default=None)


def as_option(
    gain: Gain, action: Action, amount: int | None = None, what: str = "", how: str | None = None
) -> Option:
    """A measured change as an option."""
    return Option(action=action, amount=amount, gain=gain.change, score=gain.now, what=what, how=how)


def with_score(option: Option, results: AnyResults) -> Option:
    """The option with the score after it, if it has none: the score now plus its gain, with the doubts of both."""
    if option.score is not None:
        return option
    score = np.clip(astuple(results.now.plus(option.gain)), *results.curve.metric.range)
    return replace(option, score=Estimate(*score.tolist()))


def is_clear_gain(option: Option, results: AnyResults) -> bool:
    """Whether a change is sure enough to be a gain, and large enough, to be advised."""
    gain = option.gain
    if proof := _PROOF.get(option.action):
        gain = Estimate(*(gain.value + proof * (end - gain.value) for end in astuple(gain)))
    return results.is_gain(gain) and is_worthwhile(gain.value, results)


def is_worthwhile(change: float, results: AnyResults) -> bool:
    """Whether a change in the score is large enough to act on."""
    curve = results.curve
    start = curve.trivial.score if curve.trivial else np.nanmean(curve.scores[0])
    end = curve.metric.best if math.isfinite(curve.metric.best) else results.now.value
    return results.sign * change > _WORTHWHILE * abs(end - start)


def rounded_up(value: float) -> int:
    """A number of examples to buy, to two digits, so that it still suffices."""
    step = 10 ** max(math.floor(math.log10(max(value, 1))) - 1, 0)
    return math.ceil(value / step) * step
