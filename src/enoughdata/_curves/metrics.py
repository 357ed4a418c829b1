"""A metric with its direction and range, and those that users' own scripts report."""

import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from enoughdata._errors import InputError, suggest

Response = Literal["predict", "probabilities", "scores"]


class _Unstated(str):
    """The default response, which can be told from the same word when the user gives it."""


UNSTATED: Any = _Unstated("predict")


@dataclass(frozen=True)
class Metric:
    """A way to score predictions.

    Parameters
    ----------
    name
        What reports call it.
    function
        ``function(y_true, response)``, which also gets ``sample_weight=`` when there are weights.
        It may be left out for a curve that was measured elsewhere.
    greater_is_better
        The direction.
    range
        The lowest and the highest score that it can take. Either may be infinite.
    response
        What ``function`` gets: the output of ``predict``; class ``"probabilities"``; or ``"scores"``, which
        are probabilities where the model has them and its ``decision_function`` otherwise. The last two
        have shape (rows, classes), with the classes in sorted order. If it is left out, a function that needs
        scores, such as ``average_precision_score``, gets them as it would from scikit-learn.
    task
        The kind of target that it needs, if it cannot score both.
    """

    name: str
    function: Callable[..., float] | None = None
    _: KW_ONLY
    greater_is_better: bool
    range: tuple[float, float]
    response: Response = UNSTATED
    task: str | None = None

    def __post_init__(self) -> None:
        if np.shape(self.range) != (2,) or not self.range[0] < self.range[1]:
            raise InputError(f"A metric's range is (lowest, highest), such as (0, 1); got {self.range}.")
        if self.response not in (known := ("predict", "probabilities", "scores")):
            raise InputError(f"There is no response {self.response!r}. {suggest(self.response, known)}")

    def __str__(self) -> str:
        return self.name

    @property
    def sign(self) -> int:
        """+1 or -1, such that ``sign * score`` grows as a model improves."""
        return 1 if self.greater_is_better else -1

    @property
    def best(self) -> float:
        """The score of a perfect model."""
        return self.range[1] if self.greater_is_better else self.range[0]


# The metrics on whose real curves the forecasts' coverage was measured. Their tasks have their functions.
CHECKED_METRICS = {
    name: Metric(name, greater_is_better=best > worst, range=(min(best, worst), max(best, worst)))
    for name, (best, worst) in {
        **dict.fromkeys(("accuracy", "balanced_accuracy", "f1", "roc_auc"), (1.0, 0.0)),
        **dict.fromkeys(("log_loss", "rmse", "mae"), (0.0, math.inf)),
        "error": (0.0, 1.0),
        "r2": (1.0, -math.inf),
    }.items()
}


_SHARE = {
    "mAP": r"((bbox|segm|mask|box)_)?(map|ap(?=[_@]?\d))[\d_@.:()\[\]]*|mean_average_precision",
    "IoU": r"(m|mean)?_?iou",
    "Dice": r"(m|mean)?_?dice(_score|_coefficient)?|dsc",
    "exact_match": r"em|exact_?match",
}
_ERROR_RATE = {"WER": r"wer|word_error_rate", "CER": r"cer|char(acter)?_error_rate"}

# By the pattern of their names, in lower case. An error rate passes 1 where a model inserts words.
_REPORTED = {
    **{fits: Metric(name, greater_is_better=True, range=(0, 1)) for name, fits in _SHARE.items()},
    **{
        fits: Metric(name, greater_is_better=False, range=(0, math.inf)) for name, fits in _ERROR_RATE.items()
    },
    r"(sacre)?_?bleu_?\d?": Metric("BLEU", greater_is_better=True, range=(0, 100)),
    r"perplexity|ppl": Metric("perplexity", greater_is_better=False, range=(1, math.inf)),
    r"((eval|val|valid|validation|test)_)?loss|cross_entropy|nll": Metric(
        "loss", greater_is_better=False, range=(0, math.inf)
    ),
}


def reported_metric(name: str) -> Metric | None:
    """The metric of a name in lower case, if it is one of these."""
    return next((metric for fits, metric in _REPORTED.items() if re.fullmatch(fits, name)), None)


def is_rate(metric: Metric) -> bool:
    """Whether it is often given in percent, although it may pass 1."""
    return metric.name in _ERROR_RATE
