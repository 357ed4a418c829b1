"""Made-up tasks in which every input dimension is needed."""

from typing import Literal

import numpy as np

from enoughdata._errors import need_at_least, need_choice, need_count


def make_teacher(
    rows: int,
    *,
    inputs: int = 30,
    outputs: int = 2,
    task: Literal["regression", "classification"] = "regression",
    label_noise: float = 0.0,
    random_state: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal inputs, labelled by a random linear network: ``y = W x + ε``.

    ``W`` is standard normal and ``ε`` normal with standard deviation ``label_noise``. A class is the index
    of the largest output. One seed gives the same ``W``, inputs and direction of ``ε`` at any noise level.

    Returns
    -------
    X : array of shape (rows, inputs)
    y : array of shape (rows, outputs), or (rows,) for classification
    """
    need_choice("task", task, ["regression", "classification"])
    need_count(1, rows=rows, inputs=inputs)
    need_count(2 if task == "classification" else 1, outputs=outputs)
    need_at_least(0, label_noise=label_noise)
    rng = np.random.default_rng(random_state)
    teacher = rng.standard_normal((inputs, outputs))
    X = rng.standard_normal((rows, inputs))
    y = X @ teacher + label_noise * rng.standard_normal((rows, outputs))
    if task == "classification":
        return X, y.argmax(axis=1)
    return X, y


def make_mixture(
    rows: int, *, distance: float, inputs: int = 30, components: int = 3, random_state: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Two balanced classes, each an even mixture of Gaussians with unit variance.

    The components' means are drawn from a standard normal, then all scaled by the one factor that puts
    the two class means ``distance`` apart. One seed gives the same labels at any distance.

    Returns
    -------
    X : array of shape (rows, inputs)
    y : array of shape (rows,), of 0 and 1
    """
    need_count(1, rows=rows, inputs=inputs, components=components)
    need_at_least(0, distance=distance)
    rng = np.random.default_rng(random_state)
    means = rng.standard_normal((2, components, inputs))
    means *= distance / np.linalg.norm(means[0].mean(axis=0) - means[1].mean(axis=0))
    y = rng.permutation(rows) % 2
    return means[y, rng.integers(components, size=rows)] + rng.standard_normal((rows, inputs)), y
