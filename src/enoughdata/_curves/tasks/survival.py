"""The time to an event, which may not have been observed, and the models for it."""

from copy import deepcopy
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline

from enoughdata._curves.metrics import Metric, Response
from enoughdata._curves.targets import as_plain_numbers, cumulative_hazard, is_time_to_event
from enoughdata._curves.tasks._task import ResponseError, Task, Weight, weights_or_ones
from enoughdata._errors import InputError, option
from enoughdata._notes import Note

_FEWEST_A_LEAF = 3
_EVENTS_A_LEAF = 3
_HAZARD_TIMES = 20  # Times at which a lifelines model's hazard is averaged.
_LEAST_RELATIVE_RISK = 0.05  # Keeps the logarithm of a leaf without events finite.

_FEW_EVENTS = 50


class CoxRegression(BaseEstimator):
    """Cox's proportional hazards, with Breslow's rule for ties and the ridge penalty ``penalty · ‖β‖² / 2``."""

    def __init__(self, penalty: float = 1.0) -> None:
        self.penalty = penalty

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        if not sparse.issparse(X):
            X = np.asarray(X, float)
        weight = _scaled(sample_weight, len(y))
        events = weight * y["event"]
        step = np.unique(y["time"], return_inverse=True)[1]
        events_at = np.bincount(step, events)

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            """Minus the log partial likelihood, Σ over events of (η − log Σ over the risk set of exp η)."""
            eta = X @ coefficients
            eta = eta - eta.max()
            risk = weight * np.exp(eta)
            at_risk = np.cumsum(np.bincount(step, risk)[::-1])[::-1].clip(1e-200)
            expected = risk * np.cumsum(events_at / at_risk)[step]
            value = (
                events_at @ np.log(at_risk) - events @ eta + self.penalty * coefficients @ coefficients / 2
            )
            return value, X.T @ (expected - events) + self.penalty * coefficients

        self.coef_ = minimize(loss, np.zeros(X.shape[1]), jac=True, method="L-BFGS-B").x
        return self

    def predict(self, X: Any) -> np.ndarray:
        return X @ self.coef_


class RelativeRiskTrees(BaseEstimator):
    """A ``forest`` or ``boosting`` of trees whose leaves hold observed over expected events.

    With the baseline hazard fixed at the Nelson-Aalen estimate, proportional hazards are a Poisson regression
    whose exposure is each row's expected events.
    """

    def __init__(self, kind: str = "forest", random_state: int | None = 0) -> None:
        self.kind = kind
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        weight = _scaled(sample_weight, len(y))
        expected = cumulative_hazard(y, weight)
        self.trees_ = None
        exposure = weight * expected
        if exposure.any():
            at_risk = exposure > 0
            leaf = max(round(_EVENTS_A_LEAF / y["event"].mean()), _FEWEST_A_LEAF)
            self.trees_ = self._trees(leaf).fit(
                X[at_risk], y["event"][at_risk] / expected[at_risk], exposure[at_risk]
            )
        return self

    def predict(self, X: Any) -> np.ndarray:
        if self.trees_ is None:
            return np.zeros(X.shape[0])
        return np.log(self.trees_.predict(X) + _LEAST_RELATIVE_RISK)

    def _trees(self, leaf: int) -> Any:
        # Every command loads the tasks, and few need these.
        from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

        options = {"min_samples_leaf": leaf, "random_state": self.random_state}
        if self.kind == "forest":
            return RandomForestRegressor(25, criterion="poisson", max_features=0.33, **options)
        return HistGradientBoostingRegressor(
            loss="poisson", max_iter=50, max_depth=3, l2_regularization=5.0, early_stopping=False, **options
        )


class HazardBlend(BaseEstimator):
    """The mean of the log relative risks of a Cox model and of a forest."""

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        members = CoxRegression(), RelativeRiskTrees("forest", self.random_state)
        self.members_ = [member.fit(X, y, sample_weight) for member in members]
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.mean([member.predict(X) for member in self.members_], axis=0)


class OnResiduals(BaseEstimator):
    """Any regressor, fitted to the martingale residuals."""

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.regressor_ = clone(self.regressor).fit(X, as_plain_numbers(y), **options)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.regressor_.predict(X)

    def __str__(self) -> str:
        return f"{type(self.regressor).__name__} of the martingale residuals"


class LifelinesFitter(BaseEstimator):
    """A regression of the package lifelines, whose ``fit`` takes one frame.

    The risk is the mean cumulative hazard over the times of the training events. Median survival times would not
    do: they are infinite, and so tied, for everybody whose risk stays below one half.
    """

    def __init__(self, fitter: Any) -> None:
        self.fitter = fitter

    def fit(self, X: Any, y: np.ndarray) -> Self:
        # These fitters take no time of zero, and only the order of the times is scored.
        time = y["time"].clip(1e-6 * y["time"].max())
        frame = _named(X).assign(_time=time, _event=y["event"])
        self.fitter_ = deepcopy(self.fitter).fit(frame, "_time", "_event")
        event_times = time[y["event"]] if y["event"].any() else time
        self.times_ = np.unique(np.quantile(event_times, np.linspace(0, 1, _HAZARD_TIMES)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        frame = _named(X).reset_index(drop=True)
        has_one_baseline = not getattr(self.fitter_, "strata", None)
        if has_one_baseline and hasattr(self.fitter_, "predict_log_partial_hazard"):
            return np.asarray(self.fitter_.predict_log_partial_hazard(frame))
        predict = self.fitter_.predict_cumulative_hazard
        # Aalen's model takes no times, and answers at those of its own events.
        options = {"times": self.times_} if "times" in signature(predict).parameters else {}
        # With strata, the people come back in another order.
        return predict(frame, **options)[frame.index].mean().to_numpy()

    def __str__(self) -> str:
        return type(self.fitter).__name__


def for_censored_times(model: Any) -> Any:
    """The user's model, wrapped if it is from lifelines, or a plain regressor of scikit-learn."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        wrapped = for_censored_times(last)
        return model if wrapped is last else clone(model).set_params(**{name: wrapped})
    package = type(model).__module__.partition(".")[0]
    if package == "lifelines":
        return LifelinesFitter(model)
    if package != "sklearn" or hasattr(model, "param_grid") or hasattr(model, "param_distributions"):
        return model
    if is_classifier(model):
        raise InputError(
            f"{type(model).__name__} predicts classes, and cannot learn the time to an event. Give a model that "
            f"predicts a risk score, or use {option('model', 'linear')}, which is a Cox model."
        )
    return OnResiduals(model)


def _named(X: Any) -> pd.DataFrame:
    return pd.DataFrame(X).rename(columns=str)


def _scaled(sample_weight: Any, rows: int) -> np.ndarray:
    """Weights with a mean of 1, so that their unit does not change a penalty."""
    weight = weights_or_ones(sample_weight, rows)
    return weight / (np.mean(weight) or 1)


def _concordance(y: np.ndarray, risk: np.ndarray, sample_weight: Weight = None) -> float:
    """Harrell's C: of the pairs whose order is known, the share where the earlier event has the higher risk.

    Ties in risk count half. A row that is censored at the time of an event outlived it.
    """
    weight = weights_or_ones(sample_weight, len(y))
    level = np.unique(risk, return_inverse=True)[1]
    # Higher steps end sooner. The rows of one step cannot be compared with each other.
    step = 2 * np.unique(-y["time"], return_inverse=True)[1] + y["event"]
    events = weight * y["event"]
    at_step = np.bincount(step, weight)
    pairs = events @ (np.cumsum(at_step) - at_step)[step]
    if not pairs:
        raise ValueError("concordance needs an event that another test row outlived")
    right = _pairs_in_order(step, level, weight, events)
    wrong = _pairs_in_order(step, level.max() - level, weight, events)
    return float(np.clip(0.5 + (right - wrong) / (2 * pairs), 0, 1))


def _pairs_in_order(step: np.ndarray, rank: np.ndarray, weight: np.ndarray, events: np.ndarray) -> float:
    """Σ events[i] · weight[j] over the pairs where j has both the lower step and the lower rank.

    A radix sort counts each pair at the highest bit in which its ranks differ, in n log n steps.
    """
    order = np.lexsort((-rank, step))
    total = 0.0
    for bit in reversed(range(int(rank.max()).bit_length())):
        prefix = rank[order] >> (bit + 1)
        is_high = (rank[order] >> bit) & 1 == 1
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
            return RelativeRiskTrees(name)
        if name == "linear":
            return CoxRegression()
        if name == "auto":
            return HazardBlend()
        return OnResiduals(regressor)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y["event"].astype(np.int32)

    def respond(self, model: Any, X: Any, response: Response, trained_on: np.ndarray) -> np.ndarray:
        risk = np.asarray(model.predict(X), float)
        if risk.ndim > 1 and risk.shape[1:] != (1,):
            raise ResponseError("a model of the time to an event must predict one risk score a row")
        return risk.reshape(-1)

    def guesses(self, y: np.ndarray, weight: Weight, response: Response) -> dict[str, np.ndarray]:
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

    def cautions(self, y: np.ndarray, metric: Metric, noun: str) -> list[Note]:
        events = self.events(y)
        if events >= _FEW_EVENTS:
            return []
        said = (
            f"Only {events:,} of the {len(y):,} {noun}s had the event. With so few, the scores are rough however "
            f"many other {noun}s there are; longer follow-up adds events too."
        )
        return [Note.warning("few_events", said)]
