"""Models of the time to an event. Each predicts a risk score, which is higher where the event comes sooner."""

from copy import deepcopy
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline

from enoughdata._errors import InputError, option
from enoughdata.curves._time_to_event import as_plain_numbers, cumulative_hazard

_FEWEST_A_LEAF, _EVENTS_A_LEAF = 3, 3
_HAZARD_TIMES = 20
_LEAST_RELATIVE_RISK = 0.05  # Keeps the logarithm of a leaf without events finite.


class CoxRegression(BaseEstimator):
    """Cox's proportional hazards, with Breslow's rule for ties and the ridge penalty ``penalty · ‖β‖² / 2``."""

    def __init__(self, penalty: float = 1.0) -> None:
        self.penalty = penalty

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        X = X if sparse.issparse(X) else np.asarray(X, float)
        weight = _scaled(sample_weight, len(y))
        events, step = weight * y["event"], np.unique(y["time"], return_inverse=True)[1]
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
        if (exposure := weight * expected).any():
            at_risk, leaf = exposure > 0, max(round(_EVENTS_A_LEAF / y["event"].mean()), _FEWEST_A_LEAF)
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
    return np.ones(rows) if sample_weight is None else sample_weight / (np.mean(sample_weight) or 1)
