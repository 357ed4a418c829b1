"""The public way to measure learning curves."""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any

from enoughdata._curves.arguments import design
from enoughdata._curves.curve import Curve
from enoughdata._curves.fitter import measure_curves
from enoughdata._curves.metrics import Metric
from enoughdata._curves.models import Variant
from enoughdata._running.runner import Runner


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    sizes: Any = None,
    repeats: int = 5,
    metric: str | Metric | None = None,
    test: tuple[Any, ...] | None = None,
    validation: tuple[Any, ...] | None = None,
    per_class: bool = False,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    store: str | PathLike[str] | None = None,
    cache_key: str | None = None,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    *,
    task: str | None = None,
    test_fraction: float | None = None,
    redraw_test: bool = True,
    budget: float | None = None,
    progress: bool | None = None,
    scheduler: Any = None,
    reuse: bool = False,
) -> Curve:
    """Measure how a model's test score grows with the number of training examples.

    Subsets are shuffled, stratified by class, nested and drawn without replacement. Every fit starts from a
    fresh copy of the model, so preprocessing in a pipeline sees that fit's training rows alone.

    Parameters
    ----------
    model
        Anything with ``fit`` and ``predict``, or a function that returns one. It is never changed.
    X
        An array, data frame, sparse matrix, list or map-style data set, with one example a row.
    y
        The targets, of shape (rows,), or (rows, outputs) for regression. Rows without one are left out.
    sizes
        Numbers of training examples. By default they about double, from 20 up to every training row.
    repeats
        How many times each size is drawn and fitted.
    metric
        A name or a :class:`Metric`. By default, accuracy for classes and R² for numbers.
    test
        A fixed test set ``(X, y)`` or ``(X, y, sample_weight)``. Without one, rows are held out.
    validation
        An ``(X, y)`` pair outside the count, which ``fit`` gets as ``X_val`` and ``y_val``.
    per_class
        Whether a size counts the examples of each class.
    groups
        One label a row. No group is on both sides of a split, and subsets grow a group at a time.
    time
        One number or date a row. Every test row is later than every training row.
    sample_weight
        One weight a row, for fitting and for scoring.
    store
        A file or folder that keeps finished fits, so that a second run does only what is missing.
    cache_key
        Your own name for this version of the model's code, in place of inspecting it.
    n_jobs
        Fits to run at once, each on one core; -1 uses every core. The scores do not depend on it.
    random_state
        The seed of the splits, the subsets and the models.
    task
        ``"classification"`` or ``"regression"``, where neither the metric nor the model settles it.
    test_fraction
        The share of rows to hold out. By default a fifth, and at most 10,000 rows.
    redraw_test
        Whether each repeat holds out other rows.
    budget
        Seconds after which to stop with the sizes measured so far, smallest first.
    progress
        Whether to show progress on standard error. By default, only in a terminal.
    scheduler
        The address of a Dask scheduler, or a ``Client``, whose workers run the fits in place of ``n_jobs``.
    reuse
        Whether you vouch that the model is as it was when its fits were stored. By default one stored fit of your
        own code is made again, and the others are used only if it comes out the same.
    """
    return learning_curves(
        {"model": Variant(model, X, test, validation)},
        y,
        sizes=sizes,
        repeats=repeats,
        metric=metric,
        per_class=per_class,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        store=store,
        cache_key=cache_key,
        reuse=reuse,
        n_jobs=n_jobs,
        random_state=random_state,
        task=task,
        test_fraction=test_fraction,
        redraw_test=redraw_test,
        budget=budget,
        progress=progress,
        scheduler=scheduler,
    )["model"]


def learning_curves(
    variants: Mapping[str, Variant],
    y: Any,
    *,
    store: str | PathLike[str] | None = None,
    cache_key: str | None = None,
    n_jobs: int | None = -1,
    budget: float | None = None,
    progress: bool | None = None,
    scheduler: Any = None,
    reuse: bool = False,
    **options: Any,
) -> dict[str, Curve]:
    """Measure several variants of one data set on the same subsets, test rows and seeds.

    It takes the keyword options of :func:`learning_curve`, and returns a curve for each name. Pass the result
    to :func:`compare`.
    """
    runner = Runner(
        store=store,
        cache_key=cache_key,
        reuse=reuse,
        n_jobs=n_jobs,
        scheduler=scheduler,
        budget=budget,
        progress=progress,
    )
    planned = design(variants, y, **options)
    with runner:
        curves = measure_curves(planned, runner)
    for note in dict.fromkeys(note for curve in curves.values() for note in curve.warnings):
        warnings.warn(note, stacklevel=2)
    return curves
