"""Labels as classes, and how well a view of the images predicts them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._errors import InputError
from enoughdata.curves._label_sets import is_indicator, rarest_label
from enoughdata.curves._target import as_target, has_target, plain_target
from enoughdata.curves._time_to_event import as_plain_numbers, is_time_to_event
from enoughdata.curves.tasks import choose_task

_BINS = 6
# Penalties tried, as multiples of the examples' mean squared length.
_PENALTIES = (0.1, 1.0, 10.0, 100.0)


def as_classes(y: Any, count: int, task: str | None, groups: Any = None) -> np.ndarray:
    """For each of ``count`` examples its class, or its quantile if ``y`` is a quantity; −1 to leave it out.

    Examples of one group and class are not independent evidence, so only the first counts.
    """
    if y is None:
        raise InputError("The window is learned from labels, but y is None. Call fit(images, y).")
    if is_indicator(y := as_target(y)):
        y, task = rarest_label(y, y.sum(axis=0)), "classification"
    if y.shape != (count,):
        raise InputError(f"y needs one label or number for each of the {count:,} images, but has {y.shape}.")
    classes, known = np.full(count, -1), has_target(y)
    if not known.any():
        raise InputError("Every label is missing. Give labelled images.")
    y, task = as_plain_numbers(plain_target(y[known])), "regression" if is_time_to_event(y) else task
    values, counts = np.unique(y, return_counts=True)
    # Ten digits twice each are classes, though a table's target with so few rows would be taken for numbers.
    recurring = task is None and y.dtype.kind in "iu" and counts.min() >= 2
    if choose_task(y, task)[0].family == "regression" and not recurring:
        if y.dtype.kind == "U":
            raise InputError(f"Regression needs numbers, but y holds {str(values[0])!r}. Leave task out.")
        if len(values) > _BINS:
            cuts = np.quantile(y, np.linspace(0, 1, int(np.clip(len(y) // 8, 2, _BINS)) + 1)[1:-1])
            # A value that many share, such as 0, falls on a cut and becomes a class of its own.
            shared = np.isin(y, values[counts >= 2])
            y = 2 * np.searchsorted(cuts, y) + (shared & np.isin(y, cuts))
    classes[known] = np.unique(y, return_inverse=True)[1]
    if groups is not None:
        if np.shape(groups) != (count,):
            raise InputError(
                f"groups needs one value for each of the {count:,} images, but has {np.shape(groups)}."
            )
        classes[pd.DataFrame({"group": np.asarray(groups), "class": classes}).duplicated().to_numpy()] = -1
    return classes


def sample_rows(classes: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``most`` rows, drawn from the classes in turn, and their classes numbered afresh.

    A class of one says nothing about what its members share, and is left out.
    """
    members = [rng.permutation(np.flatnonzero(classes == label)) for label in range(classes.max() + 1)]
    members = [rows for rows in members if len(rows) >= 2]
    # With very many classes, ten examples of some tell more than two of each.
    members = sorted(members, key=len, reverse=True)
    members = members[: max(most // 10, int(np.searchsorted(np.cumsum([len(m) for m in members]), most)))]
    if len(members) < 2:
        return np.zeros(0, int), np.zeros(0, int)
    turn = np.concatenate([np.arange(len(rows)) for rows in members])
    rows = np.sort(np.concatenate(members)[np.argsort(turn, kind="stable")[:most]])
    return rows, np.unique(classes[rows], return_inverse=True)[1]


def between_classes(standardised: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each centred column, Σ_k (Σ_{i in k} x_i)² / n_k: its sum of squares between the classes."""
    weights = (np.bincount(classes) ** -0.5).astype(np.float32)[classes]
    sums = sparse.csr_array((weights, (classes, np.arange(len(classes))))) @ standardised
    return np.einsum("gc,gc->c", sums, sums)


def one_hot(classes: np.ndarray) -> np.ndarray:
    """Shape (n, classes), with each column's mean removed."""
    columns = np.eye(classes.max() + 1)[classes]
    return columns - columns.mean(axis=0)


def left_out_errors(views: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each example's squared error under ridge regression on all the others, at the best penalty.

    With H the hat matrix, the residual of example i when it is left out is (y − Hy)_i / (1 − H_ii).
    """
    flat = views.reshape(len(views), -1)
    flat = flat - flat.mean(axis=0)
    gram, target = (flat @ flat.T).astype(float), one_hot(classes)
    strengths, axes = np.linalg.eigh(gram / (np.trace(gram) / len(gram) or 1))
    errors = []
    for penalty in _PENALTIES:
        kept = strengths / (strengths + penalty)
        leverage = axes**2 @ kept + 1 / len(gram)
        residuals = (target - (axes * kept) @ (axes.T @ target)) / (1 - leverage)[:, None]
        errors.append((residuals**2).sum(axis=1))
    return min(errors, key=np.sum)


def advantage(errors: np.ndarray, rival: np.ndarray) -> float:
    """By how many standard errors ``errors`` are below ``rival``, example by example."""
    gains = rival - errors
    return float(gains.mean() * np.sqrt(len(gains)) / (gains.std() + 1e-9))


def blind_errors(classes: np.ndarray) -> np.ndarray:
    """`left_out_errors` for a view that shows nothing."""
    return (one_hot(classes) ** 2).sum(axis=1) * (len(classes) / (len(classes) - 1)) ** 2
