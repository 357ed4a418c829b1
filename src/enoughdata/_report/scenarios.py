"""What a rerun would advise with another goal, another price of a label or another sum to spend.

The page's controls choose among these. Each is decided as a rerun decides it, from the stored forecast.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import product

from matplotlib.ticker import MaxNLocator

from enoughdata._curves.curve import Estimate
from enoughdata._decision.purchase import money_left
from enoughdata._forecast.answers import answered
from enoughdata._forecast.forecast import MULTIPLES, Forecast
from enoughdata._forecast.options import ForecastOptions
from enoughdata._report.advice import with_decision
from enoughdata._report.view import View
from enoughdata._results.decision import Action
from enoughdata._results.results import AnyResults
from enoughdata._results.rounds import Progress, in_campaign

_GOAL_STEPS = 6
_TIMES_THE_PRICE = (0.5, 1, 2)
_PRICES = (0.1, 1, 10)  # For a report that was given none.
_TIMES_THE_COST = (0.25, 0.5, 1, 2, 4)  # Of the batch that the report advises.

Choices = list[float | None]  # None stands for going without the setting.


@dataclass(frozen=True, eq=False)
class Scenario:
    """The ``results`` that a run on these ``terms`` gives."""

    terms: ForecastOptions
    results: AnyResults


@dataclass(frozen=True, eq=False)
class Scenarios:
    """The report's ``own`` scenario among others.

    Attributes
    ----------
    choices
        By setting, the values that its control offers. It is empty if nothing can be asked of the report.
    grid
        A scenario for each combination of those, in the order of `itertools.product`.
    """

    own: Scenario
    choices: dict[str, Choices]
    grid: list[Scenario]


def scenarios_of(results: AnyResults, view: View) -> Scenarios:
    """A grid of round values around the report's own settings, which are among them."""
    own = Scenario(terms_of(results), results)
    forecast = results.forecast
    if forecast is None or not results.shows_skill or not _is_decided_as_today(own, view):
        return Scenarios(own, {}, [own])

    goals = _goals(results, forecast)
    prices = _prices(own.terms.label_cost)
    sums = _sums(own, forecast)
    aimed = {goal: _with_goal(results, forecast, goal) for goal in goals}
    decided = {(own.terms.goal, own.terms.label_cost, own.terms.spend): own}
    # Plans for the same money share most of their work, so the goal changes fastest.
    for price, spend, goal in product(prices, sums, goals):
        if price is None:  # Money cannot be spent without a price.
            spend = None
        if (goal, price, spend) not in decided:
            terms = replace(own.terms, goal=goal, label_cost=price, spend=spend)
            decided[goal, price, spend] = _rerun(aimed[goal], view, terms)
    grid = [decided[goal, price, price and spend] for goal, price, spend in product(goals, prices, sums)]
    return Scenarios(own, {"goal": goals, "label_cost": prices, "spend": sums}, grid)


def terms_of(results: AnyResults) -> ForecastOptions:
    """The terms that the report was decided on, as the user gave them."""
    names = {field.name for field in fields(ForecastOptions)}
    given = {name: value for name, value in results.settings.items() if name in names}
    given["goal"] = results.goal
    if _votes_each(results) is None:
        given["label_cost"] = results.label_cost
    return ForecastOptions(**given)


def _votes_each(results: AnyResults) -> float | None:
    return results.agreement.votes_each if results.agreement else None


def _is_decided_as_today(own: Scenario, view: View) -> bool:
    """A report of an earlier release keeps its decision, and today's rule might contradict that."""
    stored = own.results.decision
    again = with_decision(own.results, view, own.terms.per_example(_votes_each(own.results))).decision
    return stored is not None and again is not None and stored.sentence == again.sentence


def _with_goal(results: AnyResults, forecast: Forecast, goal: float | None) -> AnyResults:
    sizes = [point.n for point in forecast.points]
    answers = answered(forecast.distribution, forecast.have, ForecastOptions(goal), sizes)
    return replace(results, goal=goal, forecast=replace(answers, reach=forecast.reach))


def _rerun(results: AnyResults, view: View, terms: ForecastOptions) -> Scenario:
    """The same round again. What it has spent stays, unless this is the first price that it hears of."""
    priced = terms.per_example(_votes_each(results))
    results = in_campaign(results, priced.label_cost, Progress(results, is_new_round=False))
    return Scenario(terms, with_decision(results, view, priced))


def _goals(results: AnyResults, forecast: Forecast) -> Choices:
    """Round scores from the worse end of today's interval to the better end of the farthest forecast, easiest first."""
    now = results.now
    far = forecast.at(MULTIPLES[-1] * forecast.have)
    feared = min(_merits(results, now))
    hoped = max(_merits(results, now) + _merits(results, far))
    steps = MaxNLocator(_GOAL_STEPS, steps=[1, 2, 5, 10]).tick_values(feared, hoped)
    lowest, highest = results.curve.metric.range
    goals = {goal for goal in _tidy(results.sign * step for step in steps) if lowest < goal < highest}
    if results.goal is None:
        return [None, *sorted(goals, reverse=results.sign < 0)]
    return [*sorted(goals | {results.goal}, reverse=results.sign < 0)]


def _merits(results: AnyResults, score: Estimate) -> list[float]:
    """A score and the finite ends of its interval, signed so that more is better."""
    return [results.sign * end for end in (score.value, score.low, score.high) if math.isfinite(end)]


def _prices(own: float | None) -> Choices:
    if own is None:
        return [None, *_PRICES]
    return [times * own for times in _TIMES_THE_PRICE]


def _sums(own: Scenario, forecast: Forecast) -> Choices:
    """What has been spent, plus a part or a multiple of the next batch's cost; and then no limit."""
    results = own.results
    advised = results.advised
    batch = forecast.have
    if advised and advised.amount and advised.action in (Action.LABEL, Action.PICK):
        batch = advised.amount
    price = (own.terms.label_cost or 1) * (_votes_each(results) or 1)
    more = [times * batch * price for times in _TIMES_THE_COST]
    if left := money_left(results, own.terms):
        more.append(left / 2)
    sums = set(_tidy((results.spent or 0) + amount for amount in more))
    if own.terms.spend is not None:
        sums.add(own.terms.spend)
    return [*sorted(sums), None]


def _tidy(values: Iterable[float]) -> list[float]:
    """Without the last digits, which only arithmetic has put there."""
    return [float(f"{value:.10g}") + 0.0 for value in values]
