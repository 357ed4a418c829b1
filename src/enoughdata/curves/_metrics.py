"""A metric, with its direction and its range. The built-in ones belong to their tasks."""

import math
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
