"""Getting a fresh, seeded model from whatever the user gave, and asking it for a response."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from enoughdata._errors import InputError, describe
from enoughdata.curves._metrics import Metric, Response
from enoughdata.curves._seeding import seeded_globals
from enoughdata.curves._stacking import UsesDevice
from enoughdata.curves.tasks import Task

_METHODS = {
    "predict": ["predict"],
    "probabilities": ["predict_proba"],
    "scores": ["predict_proba", "decision_function"],
}


def fresh_model(model: Any, seed: int) -> Any:
    """An unfitted copy of ``model``, or of what it returns, with every ``random_state`` set from ``seed``.

    A seed of the user's own is mixed in, not kept, because repeats should differ in the model's luck too.
    """
    if is_factory(model):
        try:
            with seeded_globals(seed):
                model = model()
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"Calling the model with no arguments failed ({describe(error)}). Give an object with fit "
                "and predict, or a function that returns one."
            ) from error
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(
            f"A model needs fit and predict methods, and this {type(model).__name__} lacks one. Give a "
            "scikit-learn estimator, or a function that returns one."
        )
    with seeded_globals(seed):  # A constructor may draw initial weights.
        model = clone(model, safe=False)
        if not hasattr(model, "get_params") and hasattr(model, "__dict__"):
            # It was only copied, so the estimators inside it are still fitted.
            inner = {name: part for name, part in vars(model).items() if isinstance(part, BaseEstimator)}
            vars(model).update({name: clone(part) for name, part in inner.items()})
    if hasattr(model, "get_params") and hasattr(model, "set_params"):
        seeds = {
            name: _mixed(seed, own)
            for name, own in model.get_params().items()
            if name.rpartition("__")[2] == "random_state"
        }
        model.set_params(**seeds)
    return model


def looks_fitted(model: Any) -> bool:
    """Whether a fresh copy still holds what was learned, by scikit-learn's custom of a trailing underscore."""
    if hasattr(model, "get_params"):
        return isinstance(final_step(model), FrozenEstimator)
    return any(
        name.endswith("_") and value is not None for name, value in getattr(model, "__dict__", {}).items()
    )


def is_factory(model: Any) -> bool:
    """Whether ``model`` must be called to get a model."""
    return isinstance(model, type) or (callable(model) and not hasattr(model, "fit"))


def _mixed(seed: int, own: Any) -> int:
    return (seed + 1_000_003 * int(own)) % 2**31 if isinstance(own, int | np.integer) else seed


def requested_device(model: Any) -> str | None:
    """The device that the model asks for in any step or nested estimator. A named one goes before ``"auto"``."""
    asked: set[str | None] = set()
    waiting, seen = [model], set()
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, UsesDevice):
            asked.add(part._requested_device())
        elif isinstance(part, list | tuple | dict):
            inner = part.values() if isinstance(part, dict) else part
            waiting += [
                item for item in inner if isinstance(item, list | tuple | dict) or hasattr(item, "fit")
            ]
        elif settings := getattr(part, "__dict__", None):
            waiting.append(settings)
            if str(settings.get("device")).startswith(("cuda", "mps")):  # As in skorch and XGBoost.
                asked.add(str(settings["device"]))
    return min(filter(None, asked - {"auto", "cpu"}), default="auto" if "auto" in asked else None)


def final_step(model: Any) -> Any:
    """The estimator at the end of a pipeline, or the model itself."""
    return final_step(model[-1]) if isinstance(model, Pipeline) else model


def accepts(model: Any, parameter: str) -> bool:
    """Whether ``fit`` names the parameter."""
    return has_fit_parameter(final_step(model), parameter)


def check_abilities(model: Any, metric: Metric, *, weighted: bool, validated: bool) -> None:
    """Refuse, before any fit, a model that cannot do what is asked of it."""
    name = type(final_step(model)).__name__
    if not any(hasattr(model, method) for method in _METHODS[metric.response]):
        raise InputError(
            f"The metric {metric} needs class probabilities, and {name} has no predict_proba. Choose "
            "another metric, or wrap the model in CalibratedClassifierCV."
        )
    if weighted and not (accepts(model, "sample_weight") or _takes_any_keyword(final_step(model))):
        raise InputError(
            f"{name}.fit takes no sample_weight. Choose another model, or leave the weights out."
        )
    if validated and not accepts(model, "X_val"):
        raise InputError(
            f"{name}.fit takes no X_val and y_val, so it cannot use a validation set. Leave validation out."
        )


def _takes_any_keyword(model: Any) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(model.fit).parameters.values())


def respond(model: Any, X: Any, rows: int, task: Task, response: Response, y: np.ndarray) -> np.ndarray:
    """The checked response to ``rows`` examples of a model that was fitted on ``y``."""
    result = task.respond(model, X, response, y)
    if result.ndim == 0 or len(result) != rows:
        raise ValueError("the model did not return one prediction for each test row")
    if np.isnan(result).any():
        raise ValueError("the model predicted NaN")
    return result
