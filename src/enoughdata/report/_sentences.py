"""The three answers, in plain sentences. The terminal and the page show the same ones."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from enoughdata._errors import listing
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show

Summary = Mapping[str, Any]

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
        found.append(("Which inputs waste my data?", _waste(summary)))
    return [Answer(question, said[0], said[1:]) for question, said in found]


def _with_interval(estimate: Summary, metric: str) -> str:
    value, low, high = (show.score(estimate[key], metric) for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def _efficiency(summary: Summary) -> list[str]:
    curve, metric = summary["curve"], summary["metric"]
    now, label = curve["now"], metric_label(metric)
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
    return said + _which_labels(summary)


def _goal(summary: Summary) -> list[str]:
    forecast = summary["forecast"]
    needed, plan, have = forecast["size_for_goal"], forecast["plan"], forecast["have"]
    goal = show.exact(forecast["goal"], summary["metric"])
    if (reached := forecast["reached_at"]) is not None:
        first = reached <= summary["curve"]["sizes"][0] * (1 + 1e-9)
        said = [
            f"Your goal of {goal} is already met: "
            f"reached at about {show.size(reached)} examples{' or fewer' * first}."
        ]
        behind = summary["curve"]["now"]["value"] - forecast["goal"]
        slipped = behind < 0 if summary["greater_is_better"] else behind > 0
        return (
            said + ["At the largest measured size, though, the score has fallen short of it again."] * slipped
        )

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
    else:
        said = [f"Reaching your goal of {goal} should take {size}, and you have {have:,}."]
        said.append(f"That is if more data reaches it at all, for which the chance is {odds}.")
    wanted = f"{plan['confidence']:.0%}"
    if plan["more"] == 0:
        said.append(f"Training on all that you have should do, with a chance of {wanted} or more.")
    elif plan["more"] is not None:
        said.append(f"To be {wanted} sure of it, get {_labels(plan['more'], summary)}.")
    elif needed["chance"] >= 0.5:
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


def _waste(summary: Summary) -> list[str]:
    dimensions = summary["dimensions"]
    verdicts, cost = dimensions["verdicts"], dimensions["cost"]
    counts, total = Counter(verdicts.values()), show.count(len(verdicts), "column")
    unrelated = [name for name, verdict in verdicts.items() if verdict == "unrelated"]
    costly = cost is not None and cost["low"] > 1
    if unrelated:
        lead = f"{len(unrelated):,} of your {total} {'is' if len(unrelated) == 1 else 'are'} unrelated to the target"
        pronoun = "it costs" if len(unrelated) == 1 else "they cost"
        ending = (
            f", and {pronoun} you {_multiplier(cost)} the labels" if costly else ", at no measurable cost"
        )
        said = [f"{lead}{ending if cost else ''}.", f"Not earning their place: {listing(unrelated)}."]
    elif costly:
        said = [
            f"No column is proven unrelated, but keeping the doubtful ones costs you {_multiplier(cost)} the labels."
        ]
    elif counts["undecided"]:
        said = [
            "No column is proven unrelated to the target"
            + ", and the doubtful ones have no measurable cost" * bool(cost)
            + "."
        ]
    else:
        said = [f"None of your {total} is unrelated to the target, so there is no measurable cost."]
    if cost:
        said += _cost(cost, costly, summary)
    if counts["redundant"]:
        said.append(
            f"{show.count(counts['redundant'], 'column is', 'columns are')} redundant: others say much the same. "
            f"Keep them by default.{_thinning(dimensions['thinning'])}"
        )
    if counts["undecided"]:
        said.append(f"There is too little evidence on {show.count(counts['undecided'], 'column')}.")
    return said


def _multiplier(gain: Summary) -> str:
    if gain["high"] is None:
        return show.times(gain["value"])
    high = show.times(gain["high"]) + " or more" * gain["capped"]
    if gain["capped"] and gain["low"] >= gain["high"] * 0.999:
        return f"at least {show.times(gain['value'])}"
    return f"{show.times(gain['value'])} ({show.times(gain['low'])} to {high})"


def _cost(cost: Summary, costly: bool, summary: Summary) -> list[str]:
    metric, forecast = summary["metric"], summary["forecast"]
    before, after = (show.score(cost[key], metric) for key in ("score_before", "score_after"))
    change = (
        f"At {cost['sizes'][-1]:,} examples, dropping them inside each fit takes "
        f"the {metric_label(metric)} from {before} to {after}"
    )
    if not costly:
        area = cost["log_autc_difference"]
        helps = area["low"] is not None and (
            area["low"] > 0 if summary["greater_is_better"] else area["high"] < 0
        )
        return [
            f"{change}: a data multiplier of {_multiplier(cost)}.{' At smaller sizes it does help.' * helps}"
        ]
    said = [f"{change}: the same score from 1/{show.times(cost['value'])[:-1]} of the rows."]
    if (trimmed := cost["size_for_goal"]) and (whole := forecast["size_for_goal"]):
        said.append(f"Without them your goal takes {_needed(trimmed)}; with them, {_needed(whole)}.")
    return said


def _needed(needed: Summary) -> str:
    size = f"about {show.size(needed['value'])} examples"
    return (
        size
        if needed["chance"] > 0.9
        else f"{size} if it is reached (chance {show.chance(needed['chance'])})"
    )


def _thinning(thinning: Summary | None) -> str:
    if thinning is None:
        return ""
    start = f" At {thinning['sizes'][-1]:,} examples, thinning them"
    if thinning["low"] > 1:
        return f"{start} does help, though: it is worth {_multiplier(thinning)} the labels."
    if thinning["high"] is not None and thinning["high"] < 1:
        return f"{start} hurts: it leaves your labels worth {_multiplier(thinning)} as much."
    return f"{start} makes no measurable difference."
