"""What stands behind the decision, in plain sentences."""

from typing import Any

from enoughdata._errors import listing
from enoughdata._forecast._results import ForecastResult, PlanResult
from enoughdata.curves._statistics import Estimate
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._results import Outlook, Results

BRACKETS = "Ranges in brackets hold the true figure 9 times in 10."
_UNCHECKED = (
    "Ranges in brackets aim to hold the true figure 9 times in 10, which was not checked for this metric."
)
# They tell only of the sizes that were measured, since the forecast rests on more than those.
_SHAPES = {
    "improving": "The score was still improving at the largest sizes that were tried.",
    "levelling": "The score improved at first, but not clearly over the largest sizes that were tried.",
    "flat": "The score did not clearly change over the sizes that were tried.",
    "worsening": "The score got worse as the model was given more data.",
    "peaking": "The score fell as well as rose as the model was given more data.",
}
_MEANINGS = {
    "accuracy": "Accuracy is the share of answers that are right.",
    "error": "The error is the share of answers that are wrong.",
    "balanced_accuracy": "Balanced accuracy is the share of right answers, with every class counting alike.",
    "f1": "F1 runs from 0 to 1, and is high when the model both finds a class and raises few false alarms.",
    "roc_auc": "ROC AUC is how often the model ranks a true case above another: 0.5 is guessing, and 1 is perfect.",
    "concordance": "Concordance is how often the model tells which of two has the event first: 0.5 is guessing.",
    "log_loss": "Log loss punishes confident mistakes: lower is better, and 0 is perfect.",
    "average_precision": "Average precision is how often the model's surest cases are true ones: 1 is perfect.",
    "brier": "The Brier score is the squared error of the probabilities: lower is better, and 0 is perfect.",
    "mcc": "MCC is the correlation of the answers with the truth: 0 is guessing, and 1 is perfect.",
    "f1_micro": "Micro F1 runs from 0 to 1, and is high when the model finds most labels and gives few wrong ones.",
    "f1_macro": "Macro F1 runs from 0 to 1, and counts rare classes or labels as much as common ones.",
    "hamming_loss": "The Hamming loss is the share of labels that are wrongly given or wrongly left out.",
    "mAP": "mAP is how often a detector's surest finds are real, averaged over the classes: 1 is perfect.",
    "IoU": "IoU is the overlap of the predicted and the true area: 1 is perfect.",
    "Dice": "Dice is the overlap of the predicted and the true area: 1 is perfect.",
    "WER": "WER is the mistakes for each word of the true transcript: lower is better, and 0 is perfect.",
    "CER": "CER is the mistakes for each character of the true transcript: lower is better, and 0 is perfect.",
    "r2": "R² is the share of the target's variation that the model explains: 0 is guessing, and 1 is perfect.",
    "rmse": "RMSE is a typical error in the target's own units, with large errors counting more: lower is better.",
    "mae": "MAE is the average error in the target's own units: lower is better.",
}


def examples(results: Outlook, n: float, noun: str) -> str:
    """``600 rows``, and for a time to an event ``600 rows and about 170 events``."""
    said = show.amount(n, noun)
    if not (isinstance(results, Results) and (events := results.data.events_among(n))):
        return said
    return f"{said} and {'' if n == results.data.rows else 'about '}{show.count(events, 'event')}"


def score_now(results: Outlook, noun: str) -> str:
    """The score now, beside that of guessing."""
    curve, metric, label = results.curve, results.metric, metric_label(results.metric)
    if metric == "f1" and isinstance(results, Results) and (positive := results.data.positive_class):
        label += f" of the class {positive!r}"
    said = f"Today, with {examples(results, curve.now.n, noun)}, the {label} is {show.estimate(curve.now, metric)}."
    if curve.trivial:
        said += f" Always guessing the {curve.trivial.name} gives {show.score(curve.trivial.score, metric)}."
    if results.decision and (chance := results.decision.chance_now) is not None:
        said += f" The chance that this already meets your goal is {show.chance(chance)}."
    return said


def legend(results: Outlook) -> str:
    """How to read the figures."""
    return " ".join(
        filter(None, [_MEANINGS.get(results.metric), BRACKETS if results.is_checked else _UNCHECKED])
    )


def efficiency(results: Outlook, noun: str) -> list[str]:
    """The curve's shape, and the area under it."""
    curve, metric = results.curve, results.metric
    said = [_SHAPES[curve.shape]] if curve.shape and results.beats_guessing else []
    if len(curve.sizes) > 1:
        area = show.estimate(Estimate(curve.log_autc, *curve.log_autc_interval), metric)
        said.append(
            f"Averaged over training sets from {show.span(curve.sizes[0], curve.sizes[-1], noun)}, the "
            f"{metric_label(metric)} is {area}. Of two models, the one with the better average makes more "
            "of few labels."
        )
    return said


def rivals(results: Results[Any, Any]) -> list[str]:
    """What each other model that was tried would do."""
    label = metric_label(results.metric)
    return [
        f"The model {name!r}, tried on the same data, would change the {label} by "
        f"{show.difference(gain.change, results.metric)}."
        for name, gain in results.rivals.items()
        if gain.change
    ]


def outlook(results: Outlook, noun: str) -> list[str]:
    """A sentence for each forecast size. A model that is no better than guessing gets no promise."""
    if results.forecast is None or not results.beats_guessing:
        return []
    said = []
    for point in results.forecast.points:
        multiple, size = point.n / results.forecast.have, examples(results, point.n, noun)
        if multiple in (2, 4, 10):
            size = f"{multiple:.0f}× the data" + ("" if noun == show.SHARE else f" ({size})")
        said.append(f"With {size}, expect {show.estimate(point, results.metric)}.")
    return said


def later_batches(plan: PlanResult, currency: str | None) -> list[str]:
    """What follows the first batch of the cheapest plan."""
    if not plan.batches or plan.expected_cost is None or plan.miss_chance is None:
        return []
    later = ", then ".join(f"{show.rounded_up(batch):,}" for batch in plan.batches[1:])
    return [
        *([f"If the first batch falls short, expect to add {later}."] if later else []),
        f"Buying in batches costs {show.money(plan.expected_cost, currency)} on average, counting what missing "
        f"the goal would cost you. The chance of missing it is {show.chance(plan.miss_chance)}.",
    ]


def which_labels(forecast: ForecastResult, classes: str = "classes") -> list[str]:
    """The classes and slices that more labels would help most."""
    said = []
    for kind, listed in ((classes, forecast.classes), ("slices", forecast.slices)):
        parts = [part for part in listed if part.climbing is not None]
        climbing = [part.name for part in parts if part.climbing]
        if climbing and (len(climbing) < len(parts) or len(parts) > 3):
            more = "examples" if kind == "labels" else "labels"
            said.append(f"Of the {kind}, more {more} should do most for {listing(climbing[:3])}.")
    return said
