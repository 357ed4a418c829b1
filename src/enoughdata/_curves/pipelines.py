"""Fitting a pipeline's earlier steps apart from its last one.

The last step may need what ``Pipeline.fit`` cannot give it: a transformed validation set, the weights of
resampled rows, or other models to train beside.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from enoughdata._curves.models import Training
from enoughdata._errors import InputError

# The groups and the times of the training rows, by the name of the parameter of ``fit``.
Dependence = Mapping[str, np.ndarray]


def fit_earlier_steps(training: Training, dependence: Dependence) -> tuple[Training, Dependence]:
    """Fit all steps but the last in place. Return the last step's training, and the groups and time of its rows.

    A resampler changes the rows, so the pipeline is fitted in sections that begin and end at each one.
    """
    pipeline = training.model
    if not isinstance(pipeline, Pipeline):
        return training, dependence
    steps = pipeline.steps = list(pipeline.steps)
    last_name, last_step = steps[-1]
    samplers = [at for at, (_, step) in enumerate(steps[:-1]) if hasattr(step, "fit_resample")]
    cuts = sorted({0, *samplers, *(at + 1 for at in samplers), len(steps) - 1})
    for start, end in pairwise(cuts):
        recorder = _Recorder()
        section = copy(pipeline)
        section.steps = [*steps[start:end], (last_name, recorder)]
        section.transform_input = None
        routed = {
            f"{name}__{key}": values
            for name, step in steps[start:end]
            for key, values in parameters_for(step, dependence).items()
        }
        # Metadata routing would refuse names of the form step__parameter.
        with config_context(enable_metadata_routing=False):
            section.fit(training.X, training.y, **routed)
        steps[start:end] = section.steps[:-1]  # A pipeline with a cache fits copies of its steps.

        weight = training.sample_weight
        if start in samplers:
            dependence = {key: dependence[key] for key in _asked_for(steps[end:], dependence)}
            if dependence or weight is not None:
                rows = _source_rows(steps[start][1], training, recorder.X_, recorder.y_)
                dependence = {key: values[rows] for key, values in dependence.items()}
                if weight is not None:
                    weight = weight[rows]
        validation = training.validation
        if validation:
            validation = section.predict(validation[0]), validation[1]
        training = Training(pipeline, recorder.X_, recorder.y_, weight, validation)
    return fit_earlier_steps(replace(training, model=last_step), dependence)


def inputs_of_last_step(model: Any, X: Any) -> Any:
    """``X`` as the last step of a fitted pipeline gets it in ``predict``, where resamplers do nothing."""
    if not isinstance(model, Pipeline):
        return X
    earlier = copy(model)
    earlier.steps = [*model.steps[:-1], (model.steps[-1][0], _Recorder())]
    return inputs_of_last_step(model[-1], earlier.predict(X))


def parameters_for(step: Any, dependence: Dependence) -> dict[str, np.ndarray]:
    """The groups and the time, if the step's ``fit`` names them or its cross-validation is by group."""
    by_group = "Group" in type(getattr(step, "cv", None)).__name__
    return {
        key: values
        for key, values in dependence.items()
        if has_fit_parameter(step, key) or (key == "groups" and by_group)
    }


class _Recorder(BaseEstimator):
    """Stands in for the rest of a pipeline, and keeps what reaches it."""

    def fit(self, X: Any, y: Any) -> Self:
        self.X_ = X
        self.y_ = np.asarray(y)
        return self

    def predict(self, X: Any) -> Any:
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return True


def _asked_for(steps: list[tuple[str, Any]], dependence: Dependence) -> set[str]:
    """Which of the groups and the time any of these steps takes."""
    asked = {key for _, step in steps for key in parameters_for(step, dependence)}
    _, last = steps[-1]
    if isinstance(last, Pipeline):
        asked |= _asked_for(last.steps, dependence)
    return asked


def _source_rows(sampler: Any, before: Training, X: Any, y: np.ndarray) -> np.ndarray:
    """For each resampled row, the row that it copies. For a synthetic one, the nearest row of its class."""
    copied = getattr(sampler, "sample_indices_", None)
    if copied is not None and np.array_equal(before.y[copied], y):
        return np.asarray(copied)
    try:
        old = _as_matrix(before.X)
        new = _as_matrix(X)
        rows = np.empty(len(y), int)
        for label in np.unique(y):
            candidates = np.flatnonzero(before.y == label)
            resampled = np.flatnonzero(y == label)
            rows[resampled] = candidates[pairwise_distances_argmin(new[resampled], old[candidates])]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The rows that {type(sampler).__name__} makes cannot be traced to the training rows, so they have no "
            "weights or groups. Encode and impute the inputs before it, or use a sampler that has "
            "sample_indices_, such as RandomOverSampler."
        ) from error
    # Oversamplers put the training rows first, which tells apart duplicates that differ in weight.
    count = len(before.y)
    if np.array_equal(y[:count], before.y) and not (new[:count] != old).sum():
        rows[:count] = np.arange(count)
    return rows


def _as_matrix(X: Any) -> Any:
    return sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X, float)
