"""The decision in words: a sentence or two for each reason, and a name for each option."""

from dataclasses import replace

from enoughdata._decision.rule import decide
from enoughdata._forecast.options import ForecastOptions
from enoughdata._plots.style import metric_label
from enoughdata._report import numbers as show
from enoughdata._report.commands import with_how
from enoughdata._report.sentences import in_other_units
from enoughdata._report.view import View
from enoughdata._results.decision import Action, Decision, Option, Reason
from enoughdata._results.results import AnyResults

_GUESSING = "The model is not clearly better than guessing: {now}, and always guessing {trivial}."
_CHECK_FIRST = "Check the warning first, since it may make every score here too good."
_ELSEWHERE = "Try better inputs or another model"
_SENTENCES = {
    Reason.NO_SKILL: (
        f"{_GUESSING} Nothing shows that more labels would help, so check the inputs and the labels first."
    ),
    Reason.NO_SKILL_BUT_A_CHANGE: f"{_GUESSING} {{do}} first: that improves {{gain}}.",
    Reason.TOO_GOOD: f"{_CHECK_FIRST} Until it is settled, nothing shows whether you have enough labels.",
    Reason.NO_FORECAST: "This run has no forecast, so it cannot tell whether more labels would pay.",
    Reason.CURVE_TOO_SHORT: (
        "Measure larger sizes before you plan: the curve ends at {largest}, and you already have {have}."
    ),
    Reason.MET: "You need no more labels: {goal} is already met{since}.",
    Reason.PROBABLY_MET: "You have probably reached {goal}, but that could be luck. To be surer, {or_do}.",
    Reason.LABELS_UNUSED: "Train on all the {have} that you have before you buy more: they probably reach {goal}.",
    Reason.CHANGE_MEETS_GOAL: "{do}: that alone reaches {goal}, with {then}. Buy no labels yet.",
    Reason.CHANGE_MAY_MEET_GOAL: "{do}: that alone probably reaches {goal}, with {then}. Buy no labels yet.",
    Reason.CHANGE_HELPS: "{do} before you buy labels: that improves {gain}. Then run this again.",
    Reason.REVIEW_FIRST: (
        "{do} before you buy labels: wrong ones make the score look worse than it is, and the goal farther. Then "
        "run this again."
    ),
    Reason.WORSENING: (
        "The score got worse as the model was given more data. Look at the model and the labels before you buy any."
    ),
    Reason.WORTHWHILE_GAIN: (
        "{do} if the gain is worth it to you: that should improve {gain}. Name a goal to learn what it would take."
    ),
    Reason.UNCLEAR_GAIN: "It is not clear that more labels would pay: about twice as many would change {change}.",
    Reason.LITTLE_GAIN: "More labels would add little: about twice as many would change {change}.",
    Reason.BATCH: "{do}, then run this again. The chance that this reaches {goal} is {chance}.",
    Reason.FIRST_BATCH: (
        "{do} as a first batch, then run this again. The chance that this batch alone reaches {goal} is {chance}."
    ),
    Reason.PICKED_BATCH: (
        "{do}, then run this again. They should gain about as much as {as_random} random ones, which have a "
        "chance of {chance} to reach {goal}."
    ),
    Reason.FAR: (
        "{do} as a first batch, then run this again. But be sure that you can afford the rest: if more labels "
        "reach {goal}, it will take {in_all}."
    ),
    Reason.LONG_SHOT: (
        "More labels alone may well not reach {goal}: {odds}. But missing it would cost you so much that they are "
        "worth a try: {or_do}, then run this again."
    ),
    Reason.DOUBTFUL: (
        f"More labels alone may not reach {{goal}}: {{odds}}. {_ELSEWHERE} first, or {{or_do}} and run this again."
    ),
    Reason.TOO_DEAR: f"Buy no labels: they would probably cost you more than missing {{goal}} would. {_ELSEWHERE}.",
    Reason.OUT_OF_REACH: (
        f"More labels alone will probably not reach {{goal}}: {{odds}}. {_ELSEWHERE} before you buy any."
    ),
}


def with_decision(results: AnyResults, view: View, terms: ForecastOptions) -> AnyResults:
    """The results with their decision, made and put into words."""
    trims = view.trims(results) if results.dimensions else []
    decision = decide(results, trims, terms)
    decision = replace(
        decision, options=[with_how(_worded(option, results), results) for option in decision.options]
    )
    return replace(results, decision=replace(decision, sentence=_sentence(decision, results)))


def _worded(option: Option, results: AnyResults) -> Option:
    """The option with its ``what``. A way of trimming has that already."""
    unit = results.unit
    match option:
        case Option(action=Action.LABEL, amount=int(amount)):
            verb = "Add" if unit == "token" else "Label"
            return replace(option, what=f"{verb} {show.more(amount, unit)}")
        case Option(action=Action.PICK, amount=int(amount)):
            return replace(option, what=f"Pick {show.count(amount, unit)} to label")
        case Option(action=Action.PICK):
            return replace(option, what=f"Pick new {unit}s instead of drawing as many at random")
        case Option(action=Action.RELABEL, amount=int(amount)):
            return replace(option, what=f"Review {show.count(amount, 'suspect label')}")
        case Option(action=Action.CHANGE_MODEL):
            return replace(option, what=f"Switch to the model {option.model!r}")
    return option


def _sentence(decision: Decision, results: AnyResults) -> str:
    assert decision.reason is not None
    phrases = _phrases_of_results(results)
    if decision.is_about_first_option:
        phrases |= _phrases_of_option(decision.options[0], results, decision.currency)
    sentence = _SENTENCES[decision.reason].format(**phrases)
    if results.alarms and results.beats_guessing and decision.reason is not Reason.TOO_GOOD:
        sentence = f"{_CHECK_FIRST} If all is well, {_uncapitalised(sentence)}"
    if results.models:
        best = results.models[0].name
        sentence = f"For {best!r}, the best of {len(results.models)} today: {_uncapitalised(sentence)}"
    return sentence


def _phrases_of_results(results: AnyResults) -> dict[str, str]:
    """What the sentences may say of the curve and the forecast, by placeholder."""
    curve = results.curve
    metric = results.metric
    unit = results.unit
    phrases = {
        "now": f"the {metric_label(metric)} is {show.estimate(results.now, metric)}",
        "largest": show.amount(curve.sizes[-1], unit),
        "since": "",
    }
    if curve.trivial:
        phrases["trivial"] = f"the {curve.trivial.name} gives {show.score(curve.trivial.score, metric)}"
    if results.goal is not None:
        phrases["goal"] = f"your goal of {show.exact(results.goal, metric)}"

    forecast = results.forecast
    if forecast is None:
        return phrases
    phrases["have"] = show.amount(forecast.have, unit)
    if forecast.reached_at is not None:
        phrases["since"] = f". It was reached at about {show.about(forecast.reached_at, unit)}"
        if forecast.reached_at <= curve.sizes[0] * (1 + 1e-9):
            phrases["since"] += " or fewer"
    needed = forecast.size_for_goal
    if forecast.goal_plan and forecast.reach and needed:
        chance = show.chance(forecast.goal_plan.chance)
        phrases["odds"] = f"the chance is {chance}, even with {show.about(forecast.reach, unit)}"
        interval = f"{show.size(needed.low, unit)} to {show.size(needed.high, unit)}"
        phrases["in_all"] = f"about {show.about(needed.value, unit)} in all ({interval})"
    return phrases


def _phrases_of_option(option: Option, results: AnyResults, currency: str | None) -> dict[str, str]:
    """What the sentences may say of the chosen option, by placeholder."""
    metric = results.metric
    label = metric_label(metric)
    amounts = in_other_units(option)
    if option.cost is not None:
        money = show.money(option.cost, currency)
        amounts.append(f"about {money}" if currency else f"at a cost of {money}")
    do = option.what
    if amounts:
        do += f" ({', '.join(amounts)})"

    phrases = {
        "do": do,
        "or_do": _uncapitalised(do),
        "gain": f"the {label} by {show.improvement(option.gain, metric, results.sign)}",
        "change": f"the {label} by {show.difference(option.gain, metric)}",
    }
    if option.score:
        phrases["then"] = f"the {label} at {show.estimate(option.score, metric)}"
    if option.saved and option.amount:
        phrases["as_random"] = f"{option.amount + option.saved.value:,.0f}"
    if option.chance is not None:
        phrases["chance"] = show.chance(option.chance)
    return phrases


def _uncapitalised(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
