"""The user's own PyTorch module as a model of images."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from enoughdata import networks
from enoughdata.curves._models import is_factory, is_module
from enoughdata.curves._seeding import seeded_globals
from enoughdata.curves.tasks import Task


def as_learner(model: Any, device: str | None) -> tuple[str, Callable[[type[Task]], Any]] | None:
    """A name and a model for each task, if ``model`` is a module or builds one; otherwise None."""
    if _is_module(model):
        return type(model).__name__, partial(_learner, partial(_copied, model), device)
    if not is_factory(model):
        return None
    with suppress(Exception), seeded_globals(0):  # The builder fails again where its failure is explained.
        if _needs_arguments(model) or _is_module(model()):
            return getattr(model, "__name__", "A module"), partial(_learner, model, device)
    return None


def _is_module(model: Any) -> bool:
    return is_module(model) and not hasattr(model, "fit")


def _needs_arguments(builder: Any) -> bool:
    parameters = inspect.signature(builder).parameters.values()
    return not hasattr(builder, "fit") and any(
        p.default is p.empty and "VAR" not in p.kind.name for p in parameters
    )


def _copied(module: Any, input_shape: tuple[int, ...], n_outputs: int) -> Any:
    return deepcopy(module)


def _learner(builder: Any, device: str | None, task: type[Task]) -> Any:
    return networks.TorchLearner(partial(_channels_first, builder), task=task.family, device=device or "auto")


def _channels_first(builder: Any, input_shape: tuple[int, ...], n_outputs: int) -> Any:
    """The module, fed batches of shape (n, channels, height, width), as PyTorch's layers expect."""
    from torch import nn

    from enoughdata.networks._learner import call_builder

    height, width, channels = (*input_shape, 1)[:3]
    network = nn.Sequential(call_builder(builder, (channels, height, width), n_outputs))
    network.register_forward_pre_hook(_permuted)
    return network


def _permuted(_: Any, given: tuple[Any, ...]) -> Any:
    (batch,) = given
    return batch[:, None] if batch.ndim == 3 else batch.permute(0, 3, 1, 2).contiguous()
