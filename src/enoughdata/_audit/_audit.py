"""The audit: a curve, its forecast, and the inputs that waste data."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from enoughdata import __version__
from enoughdata._audit._bottleneck import measure_bottleneck
from enoughdata._audit._cautions import data_warnings, skill_warnings, trivial_score
from enoughdata._audit._from_python import set_up_given
from enoughdata._audit._law import law_summary
from enoughdata._audit._luck import Luck
from enoughdata._audit._parts import Parts
from enoughdata._audit._setup import Settings, Setup
from enoughdata._audit._subject import Roles
from enoughdata._errors import InputError
from enoughdata._forecast._outlook import Wishes, curve_summary, outlook, read_goal
from enoughdata._running._deadline import Deadline
from enoughdata._running._runner import Runner
from enoughdata.curves._curve import Curve
from enoughdata.curves._experiment import measure_curves
from enoughdata.curves._fitting import Fit
from enoughdata.curves._given import check_seed
from enoughdata.curves._metrics import Metric
from enoughdata.report._report import FORMAT_VERSION, Report

_SECONDS_TO_SPARE = 60


def audit(
    X: Any,
    y: Any,
    model: Any = None,
    goal: float | str | None = None,
    *,
    metric: str | Metric | None = None,
    task: str | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    slice_by: Any = None,
    ignore: str | Sequence[Any] = (),
    test: Any = None,
    text: str | None = None,
    boxes: Any = None,
    image_size: int | None = None,
    sample: int | None = None,
    sizes: Any = None,
    repeats: int = 5,
    confidence: float = 0.8,
    label_cost: float | None = None,
    penalty: float | None = None,
    rounds: int = 3,
    budget: float | None = None,
    store: str | PathLike[str] | None = None,
    cache_key: str | None = None,
    device: str | None = None,
    n_jobs: int | None = -1,
    scheduler: Any = None,
    random_state: int | None = 0,
    progress: bool | None = None,
) -> Report:
    """Answer the three questions: how data-efficient is the model, how much more is needed, what wastes it?

    Parameters
    ----------
    X
        An array, or a pandas or Polars frame of numbers, categories, dates, booleans and text.
        Or images: an array of shape (n, H, W) or (n, H, W, C), or a sequence of images or of their paths.
        Or texts: a sequence of strings.
    y, groups, time, sample_weight, slice_by
        Each is one value a row, or the name of a column of ``X``, which then is no input (but for ``slice_by``).
        The report has a curve and a forecast for each value of ``slice_by``.
    model
        ``"auto"`` (the default), ``"module:object"``, anything with ``fit`` and ``predict``, or a function that
        returns one. For tables also ``"linear"``, ``"forest"``, ``"boosting"``, ``"knn"`` or ``"mlp"``; for
        images ``"linear"``, ``"mlp"``, ``"cnn"`` or a PyTorch module; for texts ``"tfidf"``; and for those two
        ``"encoder"``, or a pretrained one by its name on Hugging Face or its folder.
    goal
        The score that you want to reach.
    ignore
        Columns to leave out.
    test
        A fixed test set: ``(X, y)``, or a table with the same columns when ``y`` is a name.
    text
        The column of ``X`` to audit as texts, leaving the others out.
    boxes
        For images: the left, top, right and bottom of each one's object, in pixels; NaN where there is none.
    image_size, sample
        For images: the longer side at which the model sees them, and the most of them that the curve uses.
    confidence, label_cost, penalty, rounds
        The terms of the plan for collecting labels; see :meth:`Forecast.plan`.
    budget
        Seconds for the whole audit, which then reports what it has measured.
    device
        ``"cpu"``, ``"cuda"`` or ``"mps"``, for a model that has a ``device`` setting.
    scheduler
        The address of a Dask scheduler, or a client, whose workers run the fits.

    The other parameters are those of :func:`learning_curve`.
    """
    deadline = Deadline(budget)
    roles = Roles(
        y, groups, time, sample_weight, slice_by, (ignore,) if isinstance(ignore, str) else tuple(ignore)
    )
    settings = Settings(
        model, metric, task, check_seed(random_state), device, sizes, repeats, image_size, sample
    )
    terms = {"confidence": confidence, "label_cost": label_cost, "penalty": penalty, "rounds": rounds}
    with Runner(
        store=store,
        cache_key=cache_key,
        n_jobs=n_jobs,
        scheduler=scheduler,
        device=device,
        deadline=deadline,
        progress=progress,
    ) as runner:
        return run_audit(set_up_given(X, roles, settings, test, text, boxes), goal, terms, runner)


def run_audit(setup: Setup, goal: float | str | None, terms: dict[str, Any], runner: Runner) -> Report:
    """Run every stage of an audit that has been set up."""
    score, warnings = read_goal(goal, setup.design.metric)
    wishes = Wishes(score, **terms)
    if setup.subject.slices is not None and (setup.test or setup.subject).slices is None:
        raise InputError("To slice a separate test set, name a column that both tables have.")
    whole, setup = setup, setup.kind.prepare(setup, runner)
    curve, measured, parts = _measure(setup, runner)
    # The third answer matters more and uses up a budget, so only a generous one lets this go first.
    first = runner.deadline.allows(_SECONDS_TO_SPARE)
    bottleneck = measure_bottleneck(setup, curve, runner) if first else None
    waste = setup.kind.waste(setup, curve, score, runner)
    bottleneck = bottleneck or measure_bottleneck(setup, curve, runner)

    design, have = setup.design, len(whole.subject.y)
    future, of_forecast = outlook(curve, have, wishes)
    future |= parts.summaries(have)
    warnings += setup.warnings + data_warnings(whole) + waste.warnings
    if setup.subject.slices is not None and not future["slices"]:
        warnings.append("No slice has enough test rows to be scored. Slice by a column with fewer values.")
    warnings = [
        *waste.alarms,
        *skill_warnings(measured, design.metric),
        *warnings,
        *curve.warnings,
        *of_forecast,
    ]
    return Report(
        {
            "format_version": FORMAT_VERSION,
            "kind": setup.kind.name,
            "metric": design.metric.name,
            "greater_is_better": design.metric.greater_is_better,
            "source": setup.source,
            "data": _data(whole) | setup.kind.describe(setup),
            "curve": measured,
            "forecast": future,
            "dimensions": waste.dimensions,
            "effective_dimension": bottleneck.get("dimension"),
            "bottleneck": bottleneck,
            "law": None if bottleneck["left_out"] else law_summary(curve, bottleneck, future),
            "warnings": list(dict.fromkeys(warnings)),
            "method": _method(setup, [curve, *waste.curves]),
        }
    )


def _measure(setup: Setup, runner: Runner) -> tuple[Curve, dict[str, Any], Parts]:
    """The curve, the report's summary of it, and its classes and slices."""
    design = setup.design
    parts, luck = Parts(design, (setup.test or setup.subject).slices), Luck(design)

    def observe(fit: Fit, response: np.ndarray) -> None:
        parts.observe(fit, response)
        luck.observe(fit, response)

    curve = measure_curves(
        design, runner.within(setup.kind.curve_share), label="Measuring the curve", observe=observe
    )["all"]
    shared_test = setup.test is not None or setup.subject.time is not None
    measured = curve_summary(curve, luck.standard_error() if shared_test else 0.0)
    return curve, measured | {"trivial": trivial_score(design)}, parts


def _data(setup: Setup) -> dict[str, Any]:
    subject, target = setup.subject, setup.design.problem.target
    groups = setup.design.draws[0].structure.groups
    return {
        "rows": len(subject.y),
        "task": target.task,
        "target": subject.names.get("y"),
        "classes": None if target.classes is None else len(target.classes),
        "positive_class": None
        if target.classes is None or target.positive is None
        else str(target.classes[target.positive]),
        "groups": None if groups is None else groups.max() + 1,
        "roles": {role: name for role, name in subject.names.items() if role != "y"},
        "ignored": subject.ignored,
    }


def _method(setup: Setup, curves: list[Curve]) -> dict[str, Any]:
    draws = setup.design.draws
    return {
        "enoughdata": __version__,
        "model": setup.model_description,
        "repeats": len(draws),
        "seed": setup.seed,
        "test": "given" if setup.test else "random" if setup.subject.time is None else "latest",
        "test_rows": len(setup.test.y if setup.test else np.asarray(draws[0].test)),
        "groups_apart": setup.subject.groups is not None and (setup.test or setup.subject).groups is not None,
        "weighted": setup.subject.sample_weight is not None,
        "fits": sum(np.isfinite(curve.scores).sum() for curve in curves),
        "reused": sum(curve.reused for curve in curves),
    }
