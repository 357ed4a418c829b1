"""Noticing a model whose copies keep what it has learned, so that every fit may have seen its test rows."""

from typing import Any

from sklearn.frozen import FrozenEstimator

from enoughdata.curves._models import final_step, is_module, parts_of

ALREADY_TRAINED = (
    "The model is already fitted, or holds weights that look trained, and cannot be reset. If it has learned from "
    "any of these examples, the scores are inflated: pass a function that makes a new model instead."
)


def looks_trained(given: Any, fresh: Any, *, by_factory: bool) -> bool:
    """Whether ``fresh``, a copy of ``given``, still holds something learned.

    A factory that loads pretrained weights does so on purpose, so its weights alone raise no suspicion.
    """
    if isinstance(final_step(fresh), FrozenEstimator) or (
        _is_fitted(fresh) and not hasattr(fresh, "get_params")
    ):
        return True
    if not any(map(is_module, parts_of(fresh))):
        return False
    return any(
        _has_gradients(part) or (not by_factory and _has_grown(part)) if is_module(part) else _is_fitted(part)
        for part in parts_of(given)
    )


def _is_fitted(model: Any) -> bool:
    """By scikit-learn's custom of a trailing underscore. skorch starts with such attributes, but empty."""
    learned = (value for name, value in getattr(model, "__dict__", {}).items() if name[0] != "_" == name[-1])
    return any(
        bool(value) if isinstance(value, bool | dict | list) else value is not None for value in learned
    )


def _has_gradients(module: Any) -> bool:
    return any(weights.grad is not None for weights in module.parameters())


def _has_grown(module: Any) -> bool:
    """Whether a linear or convolutional layer has left the range in which PyTorch draws its first weights."""
    from torch import nn

    layers = (layer for layer in module.modules() if type(layer) in (nn.Linear, nn.Conv1d, nn.Conv2d))
    return any(layer.weight.abs().max() > 1.001 * layer.weight[0].numel() ** -0.5 for layer in layers)
