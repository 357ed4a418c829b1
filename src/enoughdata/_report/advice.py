"""The recommendation in words: for each case that the rules tell apart, an action and a sentence or two."""

from enoughdata._plots.style import metric_label
from enoughdata._report import numbers as show
from enoughdata._report.results import Option, Outlook
from enoughdata._report.sentences import in_other_units

_GUESSING = "The model is not clearly better than guessing: {now}, and always guessing {trivial}."
_ALARM = "Check the warning first, since it may make every score here too good. If all is well,"
_ELSEWHERE = "Try better inputs or another model"
# Where the action is None, it is that of the chosen option.
_CASES: dict[str, tuple[str | None, str]] = {
    "no skill": (
        "cannot_tell",
        f"{_GUESSING} Nothing shows that more labels would help, so check the inputs and the labels first.",
    ),
    "no skill, but a change": (None, f"{_GUESSING} {{do}} first: that improves {{gain}}."),
    "too good": (
        "cannot_tell",
        "Check the warning first, since it may make every score here too good. Until it is settled, nothing shows "
        "whether you have enough labels.",
    ),
    "met": ("enough", "You need no more labels: {goal} is already met{since}."),
    "change meets": (None, "{do}: that alone reaches {goal}, with {then}. Buy no labels yet."),
    "change may meet": (None, "{do}: that alone probably reaches {goal}, with {then}. Buy no labels yet."),
    "change helps": (None, "{do} before you buy labels: that improves {gain}. Then run this again."),
    "review first": (
        None,
        "{do} before you buy labels: wrong ones make the score look worse than it is, and the goal farther. Then "
        "run this again.",
    ),
    "no forecast": (
        "cannot_tell",
        "This run has no forecast, so it cannot tell whether more labels would pay.",
    ),
    "curve too short": (
        "cannot_tell",
        "Measure larger sizes before you plan: the curve ends at {largest}, and you already have {have}.",
    ),
    "no goal": (
        "label",
        "{do} if the gain is worth it to you: that should improve {gain}. Name a goal to learn what it would take.",
    ),
    "no goal, unclear gain": (
        "cannot_tell",
        "It is not clear that more labels would pay: about twice as many would change {change}.",
    ),
    "worsening": (
        "change_model",
        "The score got worse as the model was given more data. Look at the model and the labels before you buy any.",
    ),
    "long shot": (
        "label",
        "More labels alone may well not reach {goal}: {odds}. But missing it would cost you so much that they are "
        "worth a try: {or_do}, then run this again.",
    ),
    "no goal, little gain": (
        "enough",
        "More labels would add little: about twice as many would change {change}.",
    ),
    "labels unused": (
        "cannot_tell",
        "Train on all the {have} that you have before you buy more: they probably reach {goal}.",
    ),
    "probably met": (
        "cannot_tell",
        "You have probably reached {goal}, but that could be luck. To be surer, {or_do}.",
    ),
    "too dear": (
        "change_model",
        f"Buy no labels: they would probably cost you more than missing {{goal}} would. {_ELSEWHERE}.",
    ),
    "batch": ("label", "{do}, then run this again. The chance that this reaches {goal} is {chance}."),
    "first batch": (
        "label",
        "{do} as a first batch, then run this again. The chance that this batch alone reaches {goal} is {chance}.",
    ),
    "picked batch": (
        "pick",
        "{do}, then run this again. They should gain about as much as {as_random} random ones, which have a "
        "chance of {chance} to reach {goal}.",
    ),
    "far": (
        "label",
        "{do} as a first batch, then run this again. But be sure that you can afford the rest: if more labels "
        "reach {goal}, it will take {in_all}.",
    ),
    "doubtful": (
        "cannot_tell",
        f"More labels alone may not reach {{goal}}: {{odds}}. {_ELSEWHERE} first, or {{or_do}} and run this again.",
    ),
    "out of reach": (
        "change_model",
        f"More labels alone will probably not reach {{goal}}: {{odds}}. {_ELSEWHERE} before you buy any.",
    ),
}


def advise(
    case: str, results: Outlook, chosen: Option | None, goal: float | None, noun: str, currency: str | None
) -> tuple[str, str]:
    """The action and the sentence of a case."""
    action, sentence = _CASES[case]
    phrases = _of_results(results, goal, noun) | (_of_option(chosen, results, currency) if chosen else {})
    sentence = sentence.format(**phrases)
    if results.alarms and results.beats_guessing and case != "too good":
        sentence = f"{_ALARM} {sentence[:1].lower()}{sentence[1:]}"
    if chosen and action in (None, "label"):
        action = chosen.action
    return action or "cannot_tell", sentence


def _of_results(results: Outlook, goal: float | None, noun: str) -> dict[str, str]:
    curve, forecast, metric = results.curve, results.forecast, results.metric
    phrases = {
        "now": f"the {metric_label(metric)} is {show.estimate(curve.now, metric)}",
        "largest": show.amount(curve.sizes[-1], noun),
        "since": "",
    }
    if curve.trivial:
        phrases["trivial"] = f"the {curve.trivial.name} gives {show.score(curve.trivial.score, metric)}"
    if goal is not None:
        phrases["goal"] = f"your goal of {show.exact(goal, metric)}"
    if forecast:
        phrases["have"] = show.amount(forecast.have, noun)
    if forecast and forecast.reached_at is not None:
        phrases["since"] = f". It was reached at about {show.about(forecast.reached_at, noun)}"
        if forecast.reached_at <= curve.sizes[0] * (1 + 1e-9):
            phrases["since"] += " or fewer"
    if forecast and forecast.plan and (needed := forecast.size_for_goal):
        phrases["odds"] = (
            f"the chance is {show.chance(forecast.plan.chance)}, even with {show.about(forecast.reach, noun)}"
        )
        phrases["in_all"] = (
            f"about {show.about(needed.value, noun)} in all "
            f"({show.size(needed.low, noun)} to {show.size(needed.high, noun)})"
        )
    return phrases


def _of_option(option: Option, results: Outlook, currency: str | None) -> dict[str, str]:
    metric, label = results.metric, metric_label(results.metric)
    amounts = in_other_units(option)
    if option.cost is not None:
        money = show.money(option.cost, currency)
        amounts.append(f"about {money}" if currency else f"at a cost of {money}")
    do = f"{option.what} ({', '.join(amounts)})" if amounts else option.what
    return {
        "do": do,
        "or_do": do[:1].lower() + do[1:],
        "gain": f"the {label} by {show.improvement(option.gain, metric, results.sign)}",
        "change": f"the {label} by {show.difference(option.gain, metric)}",
        "then": f"the {label} at {show.estimate(option.score, metric)}" if option.score else "",
        "as_random": f"{(option.amount or 0) + option.saved.value:,.0f}" if option.saved else "",
        "chance": "" if option.chance is None else show.chance(option.chance),
    }
