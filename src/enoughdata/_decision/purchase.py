"""Which labels to buy next, if any: random or picked ones, within the money that is left."""

import math
from dataclasses import astuple, dataclass, replace
from functools import partial

from enoughdata._curves.curve import Estimate
from enoughdata._decision.options import is_clear_gain, is_worthwhile, label_option, pick_option, rounded_up
from enoughdata._forecast.distribution import REACH
from enoughdata._forecast.forecast import Forecast
from enoughdata._forecast.options import ForecastOptions
from enoughdata._forecast.plan import Batches, best_batches, is_too_small
from enoughdata._results.decision import Action, Option, Stakes
from enoughdata._results.findings import Picking
from enoughdata._results.labellers import MORE_CHEAP, CheapFindings
from enoughdata._results.results import AnyResults

# Without a penalty, the goal is taken to be worth this many times the labels of the campaign's first round. A worth
# that grew with the labels in hand would never let a campaign end.
ASSUMED_WORTH = 30
LIKELY = 0.5  # From this chance on, a goal counts as probably reached.


@dataclass(frozen=True)
class Purchase:
    """The options of buying labels, which are None if the money does not allow them.

    Attributes
    ----------
    random, picked
        The same gain from random labels, and from picked ones.
    is_worth_it
        Whether buying has a smaller expected loss than stopping. If not, the options only show what it would do.
    should_pick
        Whether the picked ones are the better buy.
    """

    random: Option | None
    picked: Option | None
    is_worth_it: bool = False
    should_pick: bool = False
    stakes: Stakes | None = None

    @property
    def best(self) -> Option | None:
        """The better of the two options."""
        return self.picked if self.should_pick else self.random


def money_left(results: AnyResults, terms: ForecastOptions) -> float | None:
    """Of the money for the whole campaign, if there is a limit."""
    if terms.spend is None:
        return None
    return max(terms.spend - (results.spent or 0), 0)


def best_purchase(results: AnyResults, forecast: Forecast, terms: ForecastOptions) -> Purchase:
    """With a goal, the first batch of the plan of least expected loss. Without one, what the money buys."""
    affordable = _affordable(results, terms)
    picking = results.picking
    if results.goal is None:
        amount = forecast.have if terms.spend is None else (REACH - 1) * forecast.have
        purchase = _priced(results, forecast, terms, amount, affordable)
        return replace(purchase, should_pick=_can_pick(picking, purchase))

    worth = goal_worth(results, terms)
    plan_for = partial(best_batches, forecast.distribution, results.goal, forecast.have, rounds=terms.rounds)
    plan = plan_for(worth=worth, most=affordable, tested=forecast.tested)
    purchase = _priced(results, forecast, terms, (*plan.amounts, forecast.have)[0], affordable)
    if picking and picking.helps:
        # A picked label does the work of several random ones, but it is never tested on. That saving was measured
        # for batches that at most double the labels, and no batch can do more than the whole pool.
        work = 1 / (1 - picking.saving.value)
        most_now = min(work * forecast.have, picking.pool)
        by_picking = plan_for(worth=work * worth, most=work * affordable, most_now=most_now)
        if by_picking.amounts and by_picking.expected_loss(work * worth) / work < plan.expected_loss(worth):
            picked = _priced(results, forecast, terms, by_picking.amounts[0], work * affordable)
            if _can_pick(picking, picked) and picked.picked and (picked.picked.amount or 0) <= affordable:
                is_random_affordable = by_picking.amounts[0] <= affordable
                random = _priced(results, forecast, terms, by_picking.amounts[0], affordable).random
                purchase = Purchase(random if is_random_affordable else None, picked.picked, should_pick=True)
                plan = _in_picked_labels(by_picking, work)

    stakes = Stakes(
        worth=worth,
        is_assumed=terms.penalty is None,
        later_batches=[rounded_up(amount) for amount in plan.amounts[1:]],
        expected_labels=plan.expected_labels,
        miss_chance=plan.miss_chance,
    )
    return replace(purchase, is_worth_it=bool(plan.amounts), stakes=stakes)


def goal_worth(results: AnyResults, terms: ForecastOptions) -> float:
    """What reaching the goal is worth, in labels."""
    if terms.penalty is not None and terms.label_cost is not None:
        return terms.penalty / terms.label_cost
    first_round = results.earlier[0].rows if results.earlier else results.have
    return ASSUMED_WORTH * first_round


def would_buy_with_more_money(results: AnyResults, forecast: Forecast, terms: ForecastOptions) -> bool:
    """Whether labels would be worth their price if there were no limit on spending."""
    return (
        terms.spend is not None and best_purchase(results, forecast, replace(terms, spend=None)).is_worth_it
    )


def after_cheap(results: AnyResults, trusted: Purchase, terms: ForecastOptions) -> Option | None:
    """What to buy once the model is trained on the cheap labels: more of those, trusted ones, or nothing."""
    if not (results.cheap and results.cheap.price is not None and terms.label_cost is not None):
        return None
    if is_cheap_the_better_buy(results):
        return _more_cheap(results, results.cheap, money_left(results, terms))
    best = trusted.best
    if results.goal is None:
        return best if best and is_worthwhile(best.gain.value, results) else None
    return best if trusted.is_worth_it else None


def is_cheap_the_better_buy(results: AnyResults) -> bool:
    """Whether more cheap labels add more than the trusted labels that the same money buys, at known prices."""
    found = results.cheap
    if not (found and found.break_even and found.price is not None and results.label_cost is not None):
        return False
    return results.label_cost > found.break_even * found.price


def _more_cheap(results: AnyResults, found: CheapFindings, left: float | None) -> Option | None:
    """Up to `MORE_CHEAP` times the cheap labels, as far as the money that is ``left`` goes, if that is worthwhile."""
    assert found.more is not None
    assert found.price is not None
    amount = rounded_up((MORE_CHEAP - 1) * found.rows)
    if left is not None and found.price:
        amount = min(amount, math.floor(left / found.price))
    share = math.log(1 + amount / found.rows, MORE_CHEAP)
    gain = Estimate(*(share * part for part in astuple(found.more)))
    if not is_worthwhile(gain.value, results):
        return None
    return Option(action=Action.USE_CHEAP, amount=amount, gain=gain, cost=amount * found.price)


def should_buy_votes(results: AnyResults, votes: Option, examples: Purchase, terms: ForecastOptions) -> bool:
    """Whether further votes gain more for their money than new ``examples``, and are worth it."""
    forecast = results.forecast
    random = examples.random
    best = examples.best
    left = money_left(results, terms)
    if not (forecast and random and random.amount and best and best.amount):
        return False
    if left is not None and (votes.cost or 0) > left + 1e-9:
        return False
    lead = votes.gain.value - random.gain.value * random.amount / best.amount
    if not (is_clear_gain(votes, results) and is_worthwhile(lead, results)):
        return False
    if results.goal is None or examples.is_worth_it:
        return True
    chance_now = forecast.chance(results.goal, forecast.have)
    if terms.penalty is None:
        return chance_now < LIKELY
    lowest, highest = results.curve.metric.range
    chance = forecast.chance(min(max(results.goal - votes.gain.value, lowest), highest), forecast.have)
    return (chance - chance_now) * goal_worth(results, terms) > random.amount


def labels_to_prove(results: AnyResults) -> int | None:
    """The random test labels that would narrow the interval of the score now until it lies past the goal.

    An interval narrows with the root of the tested examples. None if their number is not known, or past all reach.
    """
    assert results.goal is not None
    now = results.now
    worst = min(now.low, now.high, key=lambda end: results.sign * end)
    lead = abs(now.value - results.goal)
    if results.method is None or not lead or not math.isfinite(worst):
        return None
    more = results.method.test_rows * (((now.value - worst) / lead) ** 2 - 1)
    return rounded_up(more) if 0 < more < REACH * results.have else None


def _affordable(results: AnyResults, terms: ForecastOptions) -> float:
    """How many labels the money that is left buys."""
    left = money_left(results, terms)
    if left is None or terms.label_cost is None:
        return math.inf
    return math.floor(left / terms.label_cost + 1e-9)


def _in_picked_labels(plan: Batches, work: float) -> Batches:
    """A plan in random labels, where a picked one does the ``work`` of that many."""
    amounts = tuple(math.ceil(amount / work) for amount in plan.amounts)
    return replace(plan, amounts=amounts, expected_labels=plan.expected_labels / work)


def _priced(
    results: AnyResults, forecast: Forecast, terms: ForecastOptions, amount: float, most: float
) -> Purchase:
    """The options of about ``amount`` random labels, but at ``most`` that many."""
    amount = int(min(rounded_up(amount), most))
    if is_too_small(amount, forecast.have):
        return Purchase(None, None)
    random = label_option(results, forecast, amount, terms.label_cost)
    return Purchase(random, pick_option(results.picking, random))


def _can_pick(picking: Picking | None, purchase: Purchase) -> bool:
    """Whether picking helps, and the pool is large enough for the batch."""
    if picking is None or purchase.picked is None:
        return False
    return picking.helps and picking.pool >= (purchase.picked.amount or 0)
