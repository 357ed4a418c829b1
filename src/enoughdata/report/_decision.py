"""One recommendation, and the options that it was chosen from."""

import math
from dataclasses import dataclass

from enoughdata._forecast._distribution import Forecast
from enoughdata._forecast._options import ForecastOptions
from enoughdata.curves._statistics import Estimate
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._gains import as_option
from enoughdata.report._results import Decision, Option, Outlook, Results
from enoughdata.report._view import View

# One batch takes the labels to at most this many times as many. Measuring again then tells more than a forecast.
_LARGEST_STEP = 4
# The chances, of any amount reaching the goal, from which labels are advised and below which they are advised against.
_LIKELY, _UNLIKELY = 0.5, 0.2
# A gain is worth acting on from this share of the way from guessing to a perfect score.
_WORTHWHILE = 0.01


def decide(
    results: Outlook, forecast: Forecast | None, view: View | None, terms: ForecastOptions
) -> Decision:
    """What to do next. A clear gain that needs no new labels comes before buying any."""
    case = _Case(results, forecast, view.noun if view else "example", terms)
    changes = _changes(results, view)
    clear = [option for option in changes if case.is_clear(option.gain)]
    best = max(clear, key=lambda option: results.sign * option.gain.value, default=None)
    if not results.beats_guessing:
        return Decision(*case.without_skill(best), changes, terms.currency)
    labels = case.labels()
    if case.meets_goal(case.now):
        action, sentence = case.enough()
    elif best:
        action, sentence = case.change(best)
    elif labels is None:
        action, sentence = (
            "cannot_tell",
            "This run has no forecast, so it cannot tell whether more labels would pay.",
        )
    elif case.goal is None:
        action, sentence = case.without_goal(labels)
    else:
        action, sentence = case.for_goal(labels)
    return Decision(action, sentence, [labels, *changes] if labels else changes, terms.currency)


def _changes(results: Outlook, view: View | None) -> list[Option]:
    """The measured options that need no new labels. A rival is one only if it clearly wins."""
    if not (view and isinstance(results, Results)):
        return []
    rivals = [
        as_option(
            gain,
            "change_model",
            None,
            f"Switch to the model {name!r}",
            f"Run this again with the model {name!r}.",
        )
        for name, gain in results.rivals.items()
    ]
    winners = [rival for rival in rivals if results.is_gain(rival.gain)]
    best = sorted(winners, key=lambda rival: -results.sign * rival.gain.value)[:1]
    return [*(view.options(results) if results.dimensions else []), *best]


@dataclass(frozen=True)
class _Case:
    """What is known. Each method that judges it returns an action and its sentence."""

    results: Outlook
    forecast: Forecast | None
    noun: str
    terms: ForecastOptions

    @property
    def goal(self) -> float | None:
        return self.terms.goal if isinstance(self.terms.goal, float | int) else None

    @property
    def now(self) -> Estimate:
        return self.results.curve.now

    @property
    def score_now(self) -> str:
        metric = self.results.metric
        return f"the {metric_label(metric)} is {show.estimate(self.now, metric)}"

    @property
    def your_goal(self) -> str:
        assert self.goal is not None
        return f"your goal of {show.exact(self.goal, self.results.metric)}"

    def reaches_goal(self, score: float) -> bool:
        return self.goal is not None and self.results.sign * (score - self.goal) >= 0

    def meets_goal(self, score: Estimate) -> bool:
        """Whether the whole interval is past the goal."""
        return self.reaches_goal(score.low) and self.reaches_goal(score.high)

    def is_worthwhile(self, gain: float) -> bool:
        curve = self.results.curve
        best = (self.results.metric_range or (-math.inf, math.inf))[self.results.greater_is_better]
        start = curve.trivial.score if curve.trivial else curve.now.value
        span = abs(best - start) if math.isfinite(best) else max(abs(curve.now.value - start), abs(start))
        return self.results.sign * gain >= _WORTHWHILE * span

    def is_clear(self, gain: Estimate) -> bool:
        return self.results.is_gain(gain) and self.is_worthwhile(gain.value)

    def labels(self) -> Option | None:
        """The one amount that the report names: the plan's, or else as many again."""
        result, forecast = self.results.forecast, self.forecast
        if result is None or forecast is None:
            return None
        have, plan, amount = result.have, result.plan, result.have
        if plan and plan.batches:
            amount = show.rounded_up(plan.batches[0])
        elif plan and plan.chance >= _LIKELY and plan.more != 0 and not self.meets_goal(self.now):
            most = (_LARGEST_STEP - 1) * have
            amount = min(show.rounded_up(plan.more or most), most)
        groups = self.results.data.groups if isinstance(self.results, Results) else None
        groups = groups and show.rounded_up(amount * groups / have)
        return Option(
            action="label",
            amount=amount,
            gain=forecast._gain(have, have + amount),
            cost=None if self.terms.label_cost is None else amount * self.terms.label_cost,
            what=f"Label {show.count(amount, f'more {self.noun}')}",
            score=forecast.at(have + amount),
            chance=None if self.goal is None else forecast.chance(self.goal, have + amount),
            groups=groups,
        )

    def order(self, labels: Option) -> str:
        """``Label 500 more rows (about 100 groups, and $1,000)``."""
        parts = [show.count(labels.groups, "group")] if labels.groups else []
        if labels.cost is not None:
            money = show.money(labels.cost, self.terms.currency)
            parts.append(money if self.terms.currency else f"{money} in label costs")
        return f"{labels.what} (about {', and '.join(parts)})" if parts else labels.what

    def without_skill(self, best: Option | None) -> tuple[str, str]:
        trivial = self.results.curve.trivial
        assert trivial is not None
        headline = (
            f"The model is not clearly better than guessing: {self.score_now}, and always guessing the "
            f"{trivial.name} gives {show.score(trivial.score, self.results.metric)}."
        )
        if best:
            return best.action, f"{headline} {best.what} first: that {self.does(best)}."
        return (
            "cannot_tell",
            f"{headline} Nothing shows that more labels would help, so check the inputs and the labels first.",
        )

    def enough(self) -> tuple[str, str]:
        return "enough", f"You need no more labels: {self.your_goal} is already met, as {self.score_now}."

    def does(self, option: Option) -> str:
        metric = self.results.metric
        return f"improves the {metric_label(metric)} by {show.improvement(option.gain, metric, self.results.sign)}"

    def change(self, option: Option) -> tuple[str, str]:
        if option.score and self.reaches_goal(option.score.value):
            verb = "reaches" if self.meets_goal(option.score) else "probably reaches"
            score = show.estimate(option.score, self.results.metric)
            return (
                option.action,
                f"{option.what}: that alone {verb} {self.your_goal}, with {score}. Buy no labels yet.",
            )
        return (
            option.action,
            f"{option.what} before you buy labels: that {self.does(option)}. Then run this again.",
        )

    def without_goal(self, labels: Option) -> tuple[str, str]:
        gain = self.does(labels).replace("improves", "should improve", 1)
        if self.is_worthwhile(labels.gain.value):
            return (
                "label",
                (
                    f"{self.order(labels)} if the gain is worth it to you: that {gain}. Give a goal to "
                    "get an amount for it."
                ),
            )
        return "enough", f"More labels would add little: twice as many {gain}."

    def for_goal(self, labels: Option) -> tuple[str, str]:
        result = self.results.forecast
        assert result and result.plan and labels.chance is not None  # noqa: PT018
        plan, goal = result.plan, self.your_goal
        if result.have > result.reach / 4:
            return "cannot_tell", (
                f"Measure larger sizes before you plan for {goal}: the curve ends at "
                f"{self.results.curve.sizes[-1]:,} {self.noun}s, and you already have {result.have:,}."
            )
        if plan.more == 0 and self.results.curve.now.n < result.have:
            return (
                "cannot_tell",
                (
                    f"Train on all the {result.have:,} {self.noun}s that you have before you buy more: "
                    f"they probably reach {goal}."
                ),
            )
        if plan.more == 0:
            return (
                "cannot_tell",
                (
                    f"You have probably reached {goal}, but that could be luck: {self.score_now}. To be "
                    f"surer, {show.lowered(self.order(labels))}."
                ),
            )
        if plan.batches is not None and not plan.batches:
            return (
                "change_model",
                (
                    "Buy no labels: they would cost more than they are likely to save you for missing "
                    f"{goal}. Try better inputs or another model."
                ),
            )
        chance = f"{show.chance(labels.chance)}"
        if plan.batches or plan.chance >= _LIKELY:
            if plan.batches or labels.chance < plan.confidence:
                return (
                    "label",
                    (
                        f"{self.order(labels)} as a first batch, then run this again. The chance that "
                        f"this batch alone reaches {goal} is {chance}."
                    ),
                )
            return (
                "label",
                f"{self.order(labels)}, then run this again. The chance that this reaches {goal} is {chance}.",
            )
        odds = f"the chance is {show.chance(plan.chance)}, even with {show.size(result.reach)} {self.noun}s"
        if plan.chance >= _UNLIKELY:
            return (
                "cannot_tell",
                (
                    f"More labels alone may not reach {goal}: {odds}. Try better inputs or another model "
                    f"first, or {show.lowered(self.order(labels))} and run this again."
                ),
            )
        return (
            "change_model",
            (
                f"More labels alone will probably not reach {goal}: {odds}. Try better inputs or another "
                "model before you buy any."
            ),
        )
