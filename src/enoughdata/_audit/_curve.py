"""The first stage: the learning curve, which every later stage is judged against."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from enoughdata._audit._parts import Parts
from enoughdata._forecast._outlook import describe_curve
from enoughdata._forecast._results import CurveResult, Trivial
from enoughdata._kinds._experiment import Experiment
from enoughdata._running._runner import Runner
from enoughdata.curves._curve import Curve
from enoughdata.curves._design import Design
from enoughdata.curves._experiment import measure_curves
from enoughdata.curves._fitting import Fit

_RESAMPLES = 100


@dataclass(frozen=True, eq=False)
class Measured:
    """The curve, what a report says of it, and its scores by class and by slice."""

    curve: Curve
    result: CurveResult
    parts: Parts


def measure_curve(experiment: Experiment, runner: Runner) -> Measured:
    """Fit the model at every size."""
    design, dataset = experiment.design, experiment.dataset
    parts = Parts(design, dataset.parts[-1].slices)
    largest: list[tuple[Fit, np.ndarray]] = []

    def observe(fit: Fit, response: np.ndarray) -> None:
        parts.observe(fit, response)
        largest[:] = [max([*largest, (fit, response)], key=lambda seen: (seen[0].size, -seen[0].repeat))]

    runner = runner.within(experiment.analysis.curve_share)
    curve = measure_curves(design, runner, label="Measuring the curve", observe=observe)["all"]
    shares_test_rows = dataset.test is not None or dataset.train.time is not None
    result = describe_curve(curve, _sampling_error(design, *largest[0]) if shares_test_rows else 0.0)
    if (score := design.trivial_score()) is not None:
        result = replace(result, trivial=Trivial(experiment.task.trivial_name, score))
    return Measured(curve, result, parts)


def _sampling_error(design: Design, fit: Fit, response: np.ndarray) -> float:
    """Bootstrap standard error of one fit's test score."""
    y, weight = design.truth(fit)
    scores = []
    for rows in np.random.default_rng(0).integers(len(y), size=(_RESAMPLES, len(y))):
        with suppress(Exception):  # A resample may lack what the metric needs, such as a second class.
            part = None if weight is None else weight[rows]
            scores.append(design.problem.task.score(design.metric, y[rows], response[rows], part))
    return float(np.std(scores)) if scores else 0.0
