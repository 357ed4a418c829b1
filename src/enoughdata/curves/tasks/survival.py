"""The time to an event, which may not have been observed by the end of follow-up."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from enoughdata._errors import InputError, option
from enoughdata.curves import _hazard_models as models
from enoughdata.curves._metrics import Metric, Response
from enoughdata.curves._time_to_event import is_time_to_event
from enoughdata.curves.tasks._task import ResponseError, Task

_FEW_EVENTS = 50


def _concordance(y: np.ndarray, risk: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Harrell's C: of the pairs whose order is known, the share where the earlier event has the higher risk.

    Ties in risk count half. A row that is censored at the time of an event outlived it.
    """
    weight = np.ones(len(y)) if sample_weight is None else sample_weight
    level = np.unique(risk, return_inverse=True)[1]
    # Higher steps end sooner. The rows of one step cannot be compared with each other.
    step = 2 * np.unique(-y["time"], return_inverse=True)[1] + y["event"]
    events, at_step = weight * y["event"], np.bincount(step, weight)
    if not (pairs := events @ (np.cumsum(at_step) - at_step)[step]):
        raise ValueError("concordance needs an event that another test row outlived")
    right, wrong = (_pairs_in_order(step, ranks, weight, events) for ranks in (level, level.max() - level))
    return float(np.clip(0.5 + (right - wrong) / (2 * pairs), 0, 1))


def _pairs_in_order(step: np.ndarray, rank: np.ndarray, weight: np.ndarray, events: np.ndarray) -> float:
    """Σ events[i] · weight[j] over the pairs where j has both the lower step and the lower rank.

    A radix sort counts each pair at the highest bit in which its ranks differ, in n log n steps.
    """
    order, total = np.lexsort((-rank, step)), 0.0
    for bit in reversed(range(int(rank.max()).bit_length())):
        prefix, is_high = rank[order] >> (bit + 1), (rank[order] >> bit) & 1 == 1
        low = weight[order] * ~is_high
        before = np.cumsum(low) - low
        # The order holds equal prefixes together, each still sorted by step.
        start = np.maximum.accumulate(np.where(np.diff(prefix, prepend=-1) != 0, before, 0))
        total += (events[order] * is_high) @ (before - start)
        order = np.concatenate([order[~is_high], order[is_high]])
    return total


@dataclass(frozen=True, eq=False)
class Survival(Task):
    """A response holds a risk score, which is higher where the event is expected sooner."""

    name = estimator_type = "survival"
    family = "regression"
    metrics = (Metric("concordance", _concordance, greater_is_better=True, range=(0, 1), task=name),)
    model_descriptions: ClassVar[dict[str, str]] = {
        "auto": "A blend of a Cox model and a forest of relative risks",
        "linear": "A Cox model with a ridge penalty",
        "forest": "A forest of relative risks",
        "boosting": "Gradient-boosted trees of relative risks",
        "knn": "Five nearest neighbours of the martingale residuals",
        "mlp": "A neural network with one hidden layer, of the martingale residuals",
    }

    @classmethod
    def of(cls, y: np.ndarray, *held_out: np.ndarray) -> Self:
        if not all(map(is_time_to_event, (y, *held_out))):
            raise InputError(
                "A time to an event needs both the time, as the target, and whether the event was observed, as "
                f"{option('event')}."
            )
        if not all(part["event"].any() for part in (y, *held_out)):
            raise InputError(
                f"There are no events{' in the test set' if y['event'].any() else ''}: every row is censored, so "
                f"no order of times is known. Check that {option('event')} has 1 where the event happened."
            )
        return cls._of(y, *held_out)

    @classmethod
    def _of(cls, y: np.ndarray, *held_out: np.ndarray) -> Self:
        if np.ptp(y["time"]) == 0:
            raise InputError(
                f"Every row has the time {y['time'][0]:g}. To predict whether the event happened by then, make "
                f"the event the target, and leave out {option('event')}."
            )
        return cls()

    @classmethod
    def estimator(cls, name: str, classifier: Any, regressor: Any) -> Any:
        if name in ("forest", "boosting"):
            return models.RelativeRiskTrees(name)
        if name in ("linear", "auto"):
            return models.CoxRegression() if name == "linear" else models.HazardBlend()
        return models.OnResiduals(regressor)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y["event"].astype(np.int32)

    def respond(self, model: Any, X: Any, response: Response, trained_on: np.ndarray) -> np.ndarray:
        if (risk := np.asarray(model.predict(X), float)).ndim > 1 and risk.shape[1:] != (1,):
            raise ResponseError("a model of the time to an event must predict one risk score a row")
        return risk.reshape(-1)

    def guesses(self, y: np.ndarray, weight: np.ndarray | None, response: Response) -> dict[str, np.ndarray]:
        return {"same risk": np.array(0.0)}

    def events(self, y: np.ndarray) -> int:
        return int(y["event"].sum())

    def outcome(self, y: np.ndarray) -> tuple[str, dict[str, Any]]:
        time = y["time"]
        figures = {
            "rate": self.events(y) / time.sum(),
            "follow_up": time.mean(),
            "horizon": np.median(time[time > 0]),
        }
        return "concordance", {name: float(value) for name, value in figures.items()}

    def check_testable(self, y: np.ndarray, metric: Metric) -> None:
        if self.events(y) == 1:
            raise InputError(
                "There is only one event. A model needs one to learn from and another to be tested on, and dozens "
                "for an answer worth having. Add rows, or follow them for longer."
            )

    def cautions(self, y: np.ndarray, metric: Metric, noun: str) -> list[str]:
        if (events := self.events(y)) >= _FEW_EVENTS:
            return []
        return [
            f"Only {events:,} of the {len(y):,} {noun}s had the event. With so few, the scores are rough however "
            f"many other {noun}s there are; longer follow-up adds events too."
        ]
