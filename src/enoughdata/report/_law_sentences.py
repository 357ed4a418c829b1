"""What a report says of the effective dimension and the law."""

from typing import Any

from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._results import LawFit, LeftOut, NoLaw, Results

_FEATURES = {
    "model": "the model's last hidden layer",
    "mlp": "the hidden layer of a small network trained on the same inputs",
}


def dimension_sentences(results: Results[Any, Any]) -> list[str]:
    """The dimension and where it comes from, and then what the law makes of it. Older reports have neither."""
    if not (found := results.bottleneck):
        return []
    if isinstance(found, LeftOut):
        return [f"The effective dimension was left out. {found.left_out}"]
    by = "" if results.metric in (found.metric, "error") else f" by {metric_label(found.metric)}"
    said = (
        f"The effective dimension is {found.dimension} ({found.low} to {found.high}), measured{by} in "
        f"{_FEATURES[found.features]}."
    )
    if found.doubts:
        said = " ".join([said, "That is unclear.", *found.doubts])
    return [said, _law(results, results.law, found.dimension)] if results.law else [said]


def law_that_applies(results: Results[Any, Any]) -> list[str]:
    """The law's one sentence for the answer, where it applies."""
    if not (isinstance(results.law, LawFit) and results.law.reason is None and results.beats_guessing):
        return []
    return [
        f"So far, halving the mistakes has taken about {_halving(results.law.slope.value)} the data, as "
        "the theory expects."
    ]


def _law(results: Results[Any, Any], law: LawFit | NoLaw, d: int) -> str:
    if isinstance(law, NoLaw) or law.reason is not None:
        why = _why_not(law, d, results.metric)
        if results.data.classes == 2 and d == 1:
            why += " Two classes tend to give dimension 1, however hard they are to tell apart."
        return f"The sample-complexity law does not apply here: {why}"
    return (
        f"So halving the error takes about {2**d:,} times the data, and the measured slope agrees "
        f"({_halving(law.slope.value)})."
    )


def _why_not(law: LawFit | NoLaw, d: int, metric: str) -> str:
    if isinstance(law, NoLaw):
        return {
            "metric": f"it predicts the share of wrong answers, and this audit measures {metric_label(metric)}.",
            "sizes": "too few sizes were measured to check its slope.",
            "no errors": "the model already makes no errors at some size.",
        }[law.reason]
    expected = f"at dimension {d} it expects {2**d:,}× the data to halve the error"
    return {
        "slope": f"{expected}, but at the measured slope that takes {_halving(law.slope.value)}.",
        "flattening": f"{expected}, but over the larger sizes that takes {_halving(law.slope.lately)}.",
        "noise": "the measured slope is too uncertain to check it against.",
        "unclear": "the measured slope would fit it, but the dimension is unclear.",
    }[str(law.reason)]


def _halving(slope: float) -> str:
    """How much more data halves an error that falls as ``N^slope``."""
    return show.times(2 ** (-1 / slope)) if slope < -0.1 else "over 1,000×, if it happens at all"
