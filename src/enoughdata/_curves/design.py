"""Planning the fits of an experiment, from data that has been checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, cast

import numpy as np
from sklearn import get_config

from enoughdata._curves.fitting import Fit, Problem
from enoughdata._curves.metrics import Metric, Response
from enoughdata._curves.models import (
    ALREADY_TRAINED,
    Variant,
    built,
    check_abilities,
    check_kernel,
    fresh_model,
    held_out_sets,
    is_factory,
    is_pairwise,
    looks_trained,
)
from enoughdata._curves.splits import (
    Draw,
    Structure,
    choose_sizes,
    count_test_rows,
    draw_repeats,
    plan_folds,
)
from enoughdata._curves.targets import pointer_to_measure
from enoughdata._curves.tasks import get_metric
from enoughdata._curves.tasks._task import Task
from enoughdata._curves.tasks.multilabel import MultiLabel
from enoughdata._errors import InputError, need_count
from enoughdata._notes import Note

# The settings of scikit-learn that change what a model does.
_SETTINGS = ("transform_output", "enable_metadata_routing")


@dataclass(frozen=True, eq=False)
class Design:
    """An experiment before it is run.

    Attributes
    ----------
    models
        One unfitted example of each variant's model.
    draws
        For each repeat, its test rows and the order in which training rows are added.
    rotations
        In an audit of small data, folds that take turns as the test rows. The ``draws`` are the first of these.
    test_groups
        The numbered groups of a given test set.
    """

    problem: Problem
    models: dict[str, Any]
    metric: Metric
    draws: list[Draw]
    sizes: np.ndarray
    per_class: bool
    notes: list[Note]
    rotations: Sequence[Sequence[Draw]] = ()
    test_groups: np.ndarray | None = None

    @property
    def tests_every_row(self) -> bool:
        """Whether folds take turns as the test rows, with no row exempt."""
        return self.draws[0].fold is not None and self.draws[0].untested is None

    @property
    def split(self) -> str:
        """How the tested rows are chosen: ``given``, ``latest``, ``random``, or at random but for ``picked`` ones."""
        draw = self.draws[0]
        if draw.test is None:
            return "given"
        if draw.structure.time is not None:
            return "latest"
        return "random" if draw.untested is None else "picked"

    def never_testing(self, untested: np.ndarray) -> "Design":
        """The design that only trains on the marked rows. A split that is left with nothing to test is dropped."""

        def kept(draws: Sequence[Draw]) -> list[Draw]:
            cut = (draw.never_testing(untested) for draw in draws)
            return [draw for draw in cut if draw.test is None or len(draw.test)]

        rotations = [rotation for rotation in map(kept, self.rotations) if rotation]
        return replace(self, draws=kept(self.draws), rotations=rotations)

    def fits(self) -> list[Fit]:
        """Every fit. The variants share each subset."""
        fits = []
        for size in self.sizes.tolist():
            for repeat, draw in enumerate(self.draws):
                train = draw.subset(size, self.per_class)
                fits += [Fit(name, size, repeat, train, draw.test, draw.seed) for name in self.models]
        return fits

    def of(self, variants: Mapping[str, Variant]) -> "Design":
        """The same subsets, test rows and seeds for other variants of the same rows."""
        models = {name: fresh_model(variant.model, 0) for name, variant in variants.items()}
        return replace(self, problem=replace(self.problem, variants=variants), models=models, notes=[])

    def truth(self, fit: Fit) -> tuple[np.ndarray, np.ndarray | None]:
        """The targets and the weights of the fit's test rows."""
        problem = self.problem
        if test := problem.variants[fit.variant].test:
            return test[1], test[2]
        if problem.sample_weight is None:
            return problem.y[fit.test], None
        return problem.y[fit.test], problem.sample_weight[fit.test]

    def score(self, fit: Fit, response: np.ndarray) -> float:
        """Score a response on the fit's test rows."""
        y, weight = self.truth(fit)
        return self.problem.task.score(self.metric, y, response, weight)


def plan_design(
    variants: Mapping[str, Variant],
    y: np.ndarray,
    task: type[Task],
    *,
    seed: int,
    metric: str | Metric | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: np.ndarray | None = None,
    label_names: Sequence[str] = (),
    sizes: Any = None,
    repeats: int = 5,
    per_class: bool = False,
    test_fraction: float | None = None,
    redraw_test: bool = True,
    rotate: bool = False,
    given: Mapping[str, Any] | None = None,
) -> Design:
    """Plan the fits on clean data: every row has a target that suits the ``task``, and held-out sets are triples.

    Parameters
    ----------
    label_names
        The names of the columns of ``y``.
    rotate
        Whether test rows that would be drawn at random are folds that take turns instead.
    given
        What `build_models` gives, if the caller has it already. A user's factory may be slow.

    The other parameters are those of :func:`enoughdata.learning_curve`.
    """
    need_count(1, repeats=repeats)
    given = given or build_models(variants, seed)
    models = {name: fresh_model(model, seed % 2**31) for name, model in given.items()}
    fitted_task = task.of(y, *held_out_targets(variants))
    if isinstance(fitted_task, MultiLabel) and label_names:
        fitted_task = replace(fitted_task, labels=tuple(label_names))
    chosen_metric, notes = _metric_for(fitted_task, metric)
    if per_class and (y.ndim > 1 or not fitted_task.class_names):
        raise InputError(
            f"per_class=True needs one class a row, and this is a {task.name} task. Leave it out."
        )

    needed = chosen_metric
    if isinstance(
        fitted_task, MultiLabel
    ):  # The numbers that a regressor predicts for labels are scores too.
        needed = replace(chosen_metric, response="predict")
    for name, model in models.items():
        variant = variants[name]
        if is_pairwise(model):
            check_kernel(variant, len(y))
        check_abilities(model, needed, weighted=sample_weight is not None, validated=bool(variant.validation))
    if any(looks_trained(given[n], models[n], by_factory=is_factory(variants[n].model)) for n in models):
        notes.append(ALREADY_TRAINED)

    structure = Structure.of(len(y), fitted_task.strata(y), groups, time)
    test_rows = 0
    if not next(iter(variants.values())).test:
        test_rows = count_test_rows(len(y), test_fraction)
        fitted_task.check_testable(y, chosen_metric)
    rotations: list[list[Draw]] = []
    if rotate and test_rows and structure.time is None:
        draws, rotations = plan_folds(structure, repeats, seed, test_rows)
    else:
        draws = draw_repeats(structure, repeats, seed, test_rows=test_rows, redraw_test=redraw_test)

    dependence = {"groups": structure.groups, "time": structure.time}
    problem = Problem(
        variants,
        y,
        sample_weight,
        fitted_task,
        response=cast(Response, str(chosen_metric.response)),
        dependence={name: values for name, values in dependence.items() if values is not None},
        config={name: get_config()[name] for name in _SETTINGS},
    )
    sizes = choose_sizes(sizes, [*draws, *chain(*rotations)], per_class)
    return Design(problem, models, chosen_metric, draws, sizes, per_class, notes, rotations)


def build_models(variants: Mapping[str, Variant], seed: int) -> dict[str, Any]:
    """Each variant's model as the user gave it, or as its factory returns it."""
    return {name: built(variant.model, seed % 2**31) for name, variant in variants.items()}


def held_out_targets(variants: Mapping[str, Variant]) -> list[Any]:
    """The targets of each variant's test set and then of its validation set, where it has them."""
    return [part[1] for variant in variants.values() for part in held_out_sets(variant)]


def _metric_for(task: Task, metric: str | Metric | None) -> tuple[Metric, list[Note]]:
    """The metric that was asked for, or else the task's usual one, and notes on what it will be given."""
    chosen = task.metrics[0] if metric is None else get_metric(metric, type(task))
    if chosen.function is None:
        raise InputError(
            f"The metric {chosen} has no function here, so it cannot score a model. Give it one, or "
            f"{pointer_to_measure()}"
        )
    return task.adapt_metric(chosen)
