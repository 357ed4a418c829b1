"""Getting a fresh, seeded model from whatever the user gave, and finding out what it can do."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from enoughdata._errors import InputError, describe
from enoughdata.curves._metrics import Metric
from enoughdata.curves._seeding import seeded_globals
from enoughdata.curves._stacking import UsesDevice

_METHODS = {
    "predict": ["predict"],
    "probabilities": ["predict_proba"],
    "scores": ["predict_proba", "decision_function"],
}


def built(model: Any, seed: int) -> Any:
    """The model itself, or what it returns if it must be called."""
    if not is_factory(model):
        return model
    try:
        with seeded_globals(seed):
            return model()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Calling the model with no arguments failed ({describe(error)}). Give an object with fit "
            "and predict, or a function that returns one."
        ) from error


def fresh_model(model: Any, seed: int) -> Any:
    """An unfitted copy of ``model``, or of what it returns, with every ``random_state`` set from ``seed``.

    A seed of the user's own is mixed in, not kept, because repeats should differ in the model's luck too.
    """
    model = built(model, seed)
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(
            f"A model needs fit and predict methods, and this {type(model).__name__} lacks one. Give a "
            "scikit-learn estimator, or a function that returns one."
        )
    with seeded_globals(seed):  # A constructor may draw initial weights.
        model = copy_of(model)
        if not hasattr(model, "get_params") and hasattr(model, "__dict__"):
            # It was only copied, so the estimators inside it are still fitted.
            inner = {name: part for name, part in vars(model).items() if isinstance(part, BaseEstimator)}
            vars(model).update({name: copy_of(part) for name, part in inner.items()})
    if hasattr(model, "get_params") and hasattr(model, "set_params"):
        seeds = {
            name: _mixed(seed, own)
            for name, own in model.get_params().items()
            if name.rpartition("__")[2] == "random_state"
        }
        model.set_params(**seeds)
    return model


def copy_of(model: Any) -> Any:
    """A clone, or a deep copy of a model that scikit-learn refuses to clone, such as CatBoost's with a list."""
    try:
        return clone(model, safe=False)
    except RuntimeError:
        return deepcopy(model)


def is_factory(model: Any) -> bool:
    """Whether ``model`` must be called to get a model."""
    return isinstance(model, type) or (callable(model) and not hasattr(model, "fit"))


def _mixed(seed: int, own: Any) -> int:
    return (seed + 1_000_003 * int(own)) % 2**31 if isinstance(own, int | np.integer) else seed


def parts_of(model: Any) -> Iterator[Any]:
    """The model, and the steps, estimators, networks and partial functions nested in it."""
    waiting, seen = [model], set()
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple | dict):
            inner = part.values() if isinstance(part, dict) else part
            waiting += [
                item
                for item in inner
                if isinstance(item, list | tuple | dict | partial) or hasattr(item, "fit") or is_module(item)
            ]
            continue
        yield part
        if not is_module(part):
            waiting.append(part.args if isinstance(part, partial) else getattr(part, "__dict__", ()))


def is_module(model: Any) -> bool:
    """Whether this is a PyTorch module, found without importing PyTorch."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def requested_device(model: Any) -> str | None:
    """The device that the model asks for in any step or nested estimator. A named one goes before ``"auto"``."""
    asked: set[str | None] = set()
    for part in parts_of(model):
        if isinstance(part, UsesDevice):
            asked.add(part._requested_device())
        elif (device := str(getattr(part, "__dict__", {}).get("device"))).startswith(("cuda", "mps")):
            asked.add(device)  # As in skorch and XGBoost.
    return min(filter(None, asked - {"auto", "cpu"}), default="auto" if "auto" in asked else None)


def is_pairwise(model: Any) -> bool:
    """Whether it takes a precomputed kernel or distances, with a column for each training row."""
    with suppress(Exception):  # Only scikit-learn's estimators need have tags.
        return bool(isinstance(model, BaseEstimator) and get_tags(model).input_tags.pairwise)
    return False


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
