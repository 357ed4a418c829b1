"""The three answers, in plain sentences. The terminal and the page show the same ones."""

from dataclasses import dataclass

import numpy as np

from enoughdata._errors import listing
from enoughdata._forecast._results import ForecastResult, PlanResult
from enoughdata.curves._statistics import Estimate
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._law_sentences import dimension_sentences
from enoughdata.report._results import Outlook, Results
from enoughdata.report._view import View

_SHAPES = {
    "improving": "The curve is still improving.",
    "levelling": "The curve has levelled off: its last two doublings gained nothing clear.",
    "flat": "The curve is flat: more data has not clearly helped so far, and may not.",
    "worsening": "The error is rising: the model has got worse with more data, so look at it before buying any.",
    "peaking": "The curve is peaking: the score falls as well as rises with size, so more data may not help.",
}


@dataclass(frozen=True)
class Answer:
    """A question, the sentence that answers it, and the sentences that back it."""

    question: str
    lead: str
    details: list[str]


def answers(results: Outlook, view: View | None) -> list[Answer]:
    """The answers of the stages that ran."""
    need = _need(results, results.forecast) if results.forecast else []
    found = [
        ("How data-efficient is my model?", _efficiency(results)),
        ("How much more data do I need?", need),
    ]
    if view and isinstance(results, Results):
        need += dimension_sentences(results)
        found.append(("Which inputs waste my data?", view.waste(results) if results.dimensions else []))
    return [Answer(question, said[0], said[1:]) for question, said in found if said]


def _with_interval(estimate: Estimate, metric: str) -> str:
    value, low, high = (show.score(end, metric) for end in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"


def _efficiency(results: Outlook) -> list[str]:
    curve, metric = results.curve, results.metric
    now, label = curve.now, metric_label(metric)
    if metric == "f1" and isinstance(results, Results) and (positive := results.data.positive_class):
        label += f" of the class {positive!r}"
    repeated = np.isfinite(curve.scores[-1]).sum() > 1
    score = _with_interval(now, metric) if repeated else show.score(now.value, metric)
    said = [f"With {now.n:,} training examples, the {label} is {score}."]
    if trivial := curve.trivial:
        said.append(f"Always guessing the {trivial.name} gives {show.score(trivial.score, metric)}.")
    if len(curve.sizes) > 1:
        said.append(
            f"From {curve.sizes[0]:,} examples up it averages {show.score(curve.log_autc, metric)} when "
            f"every doubling counts alike (log AUTC), and {show.score(curve.autc, metric)} when every "
            "example does (AUTC)."
        )
    return said + ([_SHAPES[curve.shape]] if curve.shape else [])


def _need(results: Outlook, forecast: ForecastResult) -> list[str]:
    metric = results.metric
    if not forecast.points:
        return ["Too few sizes were measured to say."]
    ahead = []
    for point in forecast.points:
        multiple = point.n / forecast.have
        data = f"{multiple:.0f}× the data ({point.n:,} examples)"
        data = data if multiple in (2, 4, 10) else show.count(round(point.n), "example")
        ahead.append(f"With {data}, expect {_with_interval(point, metric)}.")
    said = ahead if forecast.goal is None else [*_goal(results, forecast), *ahead]
    if hidden := forecast.backtest:
        said.append(
            f"In a backtest from {hidden[0].from_:,} examples, the forecast's interval held at "
            f"{sum(row.held for row in hidden)} of {show.count(len(hidden), 'hidden size')}."
        )
    return said + _which_labels(forecast)


def _goal(results: Outlook, forecast: ForecastResult) -> list[str]:
    needed, plan, have = forecast.size_for_goal, forecast.plan, forecast.have
    assert needed
    assert plan
    goal = show.exact(plan.goal, results.metric)
    if (reached := forecast.reached_at) is not None:
        ahead = results.curve.now.value - plan.goal
        if ahead >= 0 if results.greater_is_better else ahead <= 0:
            first = reached <= results.curve.sizes[0] * (1 + 1e-9)
            when = f"reached at about {show.size(reached)} examples{' or fewer' if first else ''}"
            return [f"Your goal of {goal} is already met: {when}."]
        return [
            f"Your goal of {goal} is not met at the largest size, though the curve touched it at about "
            f"{show.size(reached)} examples, perhaps by luck.",
            f"The chance that more data reaches it again is {show.chance(plan.chance)}.",
            *_plan(plan, results),
        ]
    if have > forecast.reach / 4:
        return [
            f"Measure larger sizes before you plan for your goal of {goal}: the curve ends at "
            f"{results.curve.sizes[-1]:,} examples, and you already have {have:,}."
        ]

    size = "about {} examples in all ({} to {})".format(
        *(show.size(end) for end in (needed.value, needed.low, needed.high))
    )
    odds = f"{show.chance(needed.chance)} within {show.size(forecast.reach)} examples"
    if needed.chance < 0.5:
        doubt = "probably will not" if needed.chance < 0.45 else "may well not"
        said = [f"More data alone {doubt} reach your goal of {goal}: the chance is {odds}."]
        said.append(
            f"If it does, that will take {size}. A better model or better inputs may be the surer way."
        )
    elif needed.chance < 0.8:
        said = [f"More data may reach your goal of {goal}: the chance is {odds}."]
        said.append(f"If it does, that will take {size}, and you have {have:,}.")
    else:
        said = [f"Reaching your goal of {goal} should take {size}, and you have {have:,}."]
        said.append(f"That is if more data reaches it at all, for which the chance is {odds}.")
    return said + _plan(plan, results)


def _plan(plan: PlanResult, results: Outlook) -> list[str]:
    wanted, said = f"{plan.confidence:.0%}", []
    if plan.more == 0:
        said.append(f"Training on all that you have should do, with a chance of {wanted} or more.")
    elif plan.more is not None:
        said.append(f"To be {wanted} sure of it, get {_labels(plan.more, results)}.")
    elif plan.chance >= 0.5:
        said.append(f"No amount within that range makes it {wanted} sure.")
    return said + ([] if plan.batches is None else _purchase(plan, results))


def _labels(more: int, results: Outlook) -> str:
    labels = f"{show.at_least(more)} more example{'' if more == 1 else 's'}"
    if not (isinstance(results, Results) and (groups := results.data.groups)):
        return labels
    return f"{labels}, or about {show.at_least(more * groups / results.data.rows)} more groups"


def _purchase(plan: PlanResult, results: Outlook) -> list[str]:
    assert plan.miss_chance is not None
    assert plan.expected_cost is not None
    terms = f"At {plan.label_cost:,.10g} a label and {plan.penalty:,.10g} for missing the goal"
    if not plan.batches:
        return [
            f"{terms}, the cheapest course is to buy nothing; "
            f"the chance of a miss is then {show.chance(plan.miss_chance)}."
        ]
    first, *later = plan.batches
    said = [
        f"{terms}, the cheapest first batch is {_labels(first, results)}; measure again once you have them."
    ]
    if later:
        said.append(f"If the goal is still unmet, expect to add {', then '.join(map(show.at_least, later))}.")
    return [
        *said,
        f"That plan costs {show.rounded(plan.expected_cost)} on average, penalty included, and its chance of "
        f"missing the goal is {show.chance(plan.miss_chance)}.",
    ]


def _which_labels(forecast: ForecastResult) -> list[str]:
    said = []
    for kind, listed in (("classes", forecast.classes), ("slices", forecast.slices)):
        parts = [part for part in listed if part.climbing is not None]
        if len(parts) < 2:
            continue
        if not (climbing := [part.name for part in parts if part.climbing]):
            said.append(f"None of the {kind} is still climbing much.")
        elif len(climbing) < len(parts) or len(parts) > 3:
            verb = "is" if len(climbing) == 1 else "are"
            said.append(
                f"{len(climbing)} of {len(parts)} {kind} {verb} still climbing; more data should do most for "
                f"{listing(climbing[:3])}."
            )
    return said
