"""The three answers, in plain sentences. The terminal and the page show the same ones."""

from dataclasses import dataclass

from enoughdata._errors import listing
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._kinds import Summary, view_of
from enoughdata.report._law_sentences import dimension_sentences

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


def answers(summary: Summary) -> list[Answer]:
    """The answers that the summary holds."""
    found = [
        ("How data-efficient is my model?", _efficiency(summary)),
        ("How much more data do I need?", _need(summary)),
    ]
    if summary.get("dimensions"):
        found.append(("Which inputs waste my data?", view_of(summary).waste(summary)))
    return [Answer(question, said[0], said[1:]) for question, said in found]


def _with_interval(estimate: Summary, metric: str) -> str:
    value, low, high = (show.score(estimate[key], metric) for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def _efficiency(summary: Summary) -> list[str]:
    curve, metric = summary["curve"], summary["metric"]
    now, label = curve["now"], metric_label(metric)
    if metric == "f1" and (positive := summary.get("data", {}).get("positive_class")):
        label += f" of the class {positive!r}"
    repeated = sum(score is not None for score in curve["scores"][-1]) > 1
    score = _with_interval(now, metric) if repeated else show.score(now["value"], metric)
    said = [f"With {now['n']:,} training examples, the {label} is {score}."]
    if trivial := curve.get("trivial"):
        said.append(f"Always guessing the {trivial['name']} gives {show.score(trivial['score'], metric)}.")
    if len(curve["sizes"]) > 1:
        said.append(
            f"From {curve['sizes'][0]:,} examples up it averages {show.score(curve['log_autc'], metric)} when "
            f"every doubling counts alike (log AUTC), and {show.score(curve['autc'], metric)} when every "
            "example does (AUTC)."
        )
    return said + ([_SHAPES[curve["shape"]]] if curve["shape"] else [])


def _need(summary: Summary) -> list[str]:
    forecast, metric = summary["forecast"], summary["metric"]
    if not forecast["points"]:
        return ["Too few sizes were measured to say."]
    ahead = []
    for point in forecast["points"]:
        multiple = point["n"] / forecast["have"]
        data = f"{multiple:.0f}× the data ({point['n']:,} examples)"
        data = data if multiple in (2, 4, 10) else show.count(point["n"], "example")
        ahead.append(f"With {data}, expect {_with_interval(point, metric)}.")
    said = ahead if forecast["goal"] is None else [*_goal(summary), *ahead]
    if hidden := forecast["backtest"]:
        said.append(
            f"In a backtest from {hidden[0]['from']:,} examples, the forecast's interval held at "
            f"{sum(row['held'] for row in hidden)} of {show.count(len(hidden), 'hidden size')}."
        )
    return said + _which_labels(summary) + dimension_sentences(summary)


def _goal(summary: Summary) -> list[str]:
    forecast = summary["forecast"]
    needed, plan, have = forecast["size_for_goal"], forecast["plan"], forecast["have"]
    goal = show.exact(forecast["goal"], summary["metric"])
    if (reached := forecast["reached_at"]) is not None:
        ahead = summary["curve"]["now"]["value"] - forecast["goal"]
        if ahead >= 0 if summary["greater_is_better"] else ahead <= 0:
            first = reached <= summary["curve"]["sizes"][0] * (1 + 1e-9)
            when = f"reached at about {show.size(reached)} examples{' or fewer' * first}"
            return [f"Your goal of {goal} is already met: {when}."]
        return [
            f"Your goal of {goal} is not met at the largest size, though the curve touched it at about "
            f"{show.size(reached)} examples, perhaps by luck.",
            f"The chance that more data reaches it again is {show.chance(plan['chance'])}.",
            *_plan(plan, summary),
        ]
    if have > forecast["reach"] / 4:
        return [
            f"Measure larger sizes before you plan for your goal of {goal}: the curve ends at "
            f"{summary['curve']['sizes'][-1]:,} examples, and you already have {have:,}."
        ]

    size = "about {} examples in all ({} to {})".format(
        *(show.size(needed[key]) for key in ("value", "low", "high"))
    )
    odds = f"{show.chance(needed['chance'])} within {show.size(forecast['reach'])} examples"
    if needed["chance"] < 0.5:
        doubt = "probably will not" if needed["chance"] < 0.45 else "may well not"
        said = [f"More data alone {doubt} reach your goal of {goal}: the chance is {odds}."]
        said.append(
            f"If it does, that will take {size}. A better model or better inputs may be the surer way."
        )
    elif needed["chance"] < 0.8:
        said = [f"More data may reach your goal of {goal}: the chance is {odds}."]
        said.append(f"If it does, that will take {size}, and you have {have:,}.")
    else:
        said = [f"Reaching your goal of {goal} should take {size}, and you have {have:,}."]
        said.append(f"That is if more data reaches it at all, for which the chance is {odds}.")
    return said + _plan(plan, summary)


def _plan(plan: Summary, summary: Summary) -> list[str]:
    wanted, said = f"{plan['confidence']:.0%}", []
    if plan["more"] == 0:
        said.append(f"Training on all that you have should do, with a chance of {wanted} or more.")
    elif plan["more"] is not None:
        said.append(f"To be {wanted} sure of it, get {_labels(plan['more'], summary)}.")
    elif plan["chance"] >= 0.5:
        said.append(f"No amount within that range makes it {wanted} sure.")
    return said + ([] if plan["batches"] is None else _purchase(plan, summary))


def _labels(more: int, summary: Summary) -> str:
    labels = f"{show.at_least(more)} more example{'s' * (more != 1)}"
    if not (groups := summary.get("data", {}).get("groups")):
        return labels
    return f"{labels}, or about {show.at_least(more * groups / summary['data']['rows'])} more groups"


def _purchase(plan: Summary, summary: Summary) -> list[str]:
    terms = f"At {plan['label_cost']:,.10g} a label and {plan['penalty']:,.10g} for missing the goal"
    if not plan["batches"]:
        return [
            f"{terms}, the cheapest course is to buy nothing; "
            f"the chance of a miss is then {show.chance(plan['miss_chance'])}."
        ]
    first, *later = plan["batches"]
    said = [
        f"{terms}, the cheapest first batch is {_labels(first, summary)}; measure again once you have them."
    ]
    if later:
        said.append(f"If the goal is still unmet, expect to add {', then '.join(map(show.at_least, later))}.")
    return [
        *said,
        f"That plan costs {show.rounded(plan['expected_cost'])} on average, penalty included, and its chance of "
        f"missing the goal is {show.chance(plan['miss_chance'])}.",
    ]


def _which_labels(summary: Summary) -> list[str]:
    said = []
    for kind in ("classes", "slices"):
        parts = [part for part in summary["forecast"].get(kind, []) if part["climbing"] is not None]
        if len(parts) < 2:
            continue
        if not (climbing := [part["name"] for part in parts if part["climbing"]]):
            said.append(f"None of the {kind} is still climbing much.")
        elif len(climbing) < len(parts) or len(parts) > 3:
            verb = "is" if len(climbing) == 1 else "are"
            said.append(
                f"{len(climbing)} of {len(parts)} {kind} {verb} still climbing; more data should do most for "
                f"{listing(climbing[:3])}."
            )
    return said
