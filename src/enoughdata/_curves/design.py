"""Checking what the user gave, and turning it into the fits of an experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils import _safe_indexing

from enoughdata._arrays import count_rows, on_host, take
from enoughdata._curves.fitting import Fit, Problem
from enoughdata._curves.metrics import Metric, Response
from enoughdata._curves.models import (
    ALREADY_TRAINED,
    Variant,
    built,
    check_abilities,
    fresh_model,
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
    group_codes,
    plan_folds,
    time_ranks,
)
from enoughdata._curves.targets import (
    as_classes,
    as_target,
    has_target,
    plain_target,
    pointer_to_measure,
    read_targets,
)
from enoughdata._curves.tasks import choose_task, get_metric, holds_classes
from enoughdata._curves.tasks._task import Task
from enoughdata._curves.tasks.multilabel import MultiLabel
from enoughdata._errors import InputError, count, need_count, option
from enoughdata._io.columns import as_strings


def check_lengths(y: np.ndarray, **aligned: Any) -> None:
    """Refuse anything that does not have one entry for each target."""
    for name, values in aligned.items():
        if values is None and name != "X":
            continue
        if isinstance(values, str) or not (hasattr(values, "__len__") and getattr(values, "shape", True)):
            raise InputError(f"{name} needs one entry for each row, such as an array; got {values!r}.")
        if count_rows(values) != len(y):
            raise InputError(
                f"{name} has {count_rows(values):,} rows but y has {len(y):,}. Give both the same rows."
            )


def check_groups(groups: Any, known: np.ndarray, where: str) -> None:
    """Refuse labelled rows without a group. They may belong to any group, and so land on both sides of a split."""
    if groups is None:
        return
    is_blank = np.array([not name.strip() for name in as_strings(pd.Series(groups))]) & known
    if is_blank.any():
        rows = ", ".join(map(str, np.flatnonzero(is_blank)[:5] + 1))
        raise InputError(
            f"The group is blank in {count(is_blank.sum(), 'labelled row')} of {where} (counting from 1, the first "
            f"are {rows}). Such a row could be tested while the rest of its group is trained on. Write the group on "
            f"every row for {option('groups')}, with a new value for a row that belongs to no other."
        )


def check_seed(random_state: int | None) -> int:
    """The seed, or a new one for None."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    need_count(0, **{"A seed": random_state})
    return int(random_state)


def check_weights(sample_weight: Any) -> np.ndarray | None:
    """Sample weights as an array."""
    if sample_weight is None:
        return None
    try:
        weight = np.asarray(on_host(sample_weight), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Sample weights must be numbers ({error}). Choose a numeric column.") from error
    if weight.ndim != 1 or not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise InputError("sample_weight needs one finite number a row, none negative and not all zero.")
    return weight


def labelled_rows(y: np.ndarray, name: str) -> np.ndarray:
    """Which rows have a target; at least one must."""
    if not (known := has_target(y)).any():
        raise InputError(f"Every target in {name} is missing. Choose a target that is filled in.")
    return known


def rows_where(values: Any, keep: np.ndarray) -> Any:
    """The rows to keep, without a copy if that is all of them."""
    return values if values is None or keep.all() else take(values, np.flatnonzero(keep))


def structure_of(y: np.ndarray, task: Task, groups: Any, time: Any, known: np.ndarray) -> Structure:
    """What a split of the ``known`` rows must respect. ``y`` has those rows alone; the others have all."""
    check_groups(groups, known, "X")
    return Structure(
        len(y),
        task.strata(y),
        None if groups is None else group_codes(rows_where(groups, known)),
        None if time is None else time_ranks(rows_where(time, known)),
    )


def held_out(pair: tuple[Any, ...] | None, name: str, notes: list[str]) -> tuple[Any, ...] | None:
    """A test or validation set as ``(X, y, sample_weight)``, less the rows that have no target."""
    if pair is None:
        return None
    if not isinstance(pair, tuple | list) or len(pair) not in (2, 3):
        raise InputError(f"{name} is a pair (X, y) of inputs and their targets.")
    X, y, weight = pair[0], as_target(pair[1]), pair[2] if len(pair) == 3 else None
    check_lengths(y, **{f"The X of {name}": X, f"The sample_weight of {name}": weight})
    if not (known := labelled_rows(y, name)).all():
        notes.append(f"{(~known).sum():,} {name} rows have no target and were left out.")
    return rows_where(X, known), plain_target(y[known]), check_weights(rows_where(weight, known))


def labelled_kernel(variant: Variant, known: np.ndarray) -> Variant:
    """A variant whose inputs are a precomputed kernel, less the columns of the rows that are not ``known``."""

    def cut(X: Any) -> Any:
        if np.shape(X)[1:] != known.shape:
            raise InputError(
                f"The model takes a precomputed kernel, which needs a column for each of the {len(known):,} training "
                f"rows, but the inputs have the shape {np.shape(X)}. Give the kernel, or let the model compute one."
            )
        return _safe_indexing(X if hasattr(X, "shape") else np.asarray(X), np.flatnonzero(known), axis=1)

    test, validation = (pair and (cut(pair[0]), *pair[1:]) for pair in (variant.test, variant.validation))
    return Variant(variant.model, cut(variant.X), test, validation)


_SETTINGS = (
    "transform_output",
    "enable_metadata_routing",
)  # Those of scikit-learn that change what a model does.


@dataclass(frozen=True, eq=False)
class Design:
    """An experiment before it is run. ``models`` holds one unfitted example of each variant's model.

    An audit of small data also has ``rotations`` of folds, of which the ``draws`` are the first. ``test_groups``
    numbers the groups of a given test set.
    """

    problem: Problem
    models: dict[str, Any]
    metric: Metric
    draws: list[Draw]
    sizes: np.ndarray
    per_class: bool
    notes: list[str]
    rotations: Sequence[Sequence[Draw]] = ()
    test_groups: np.ndarray | None = None

    @property
    def tests_every_row(self) -> bool:
        """Whether folds take turns as the test rows, with no row exempt."""
        return self.draws[0].fold is not None and self.draws[0].untested is None

    def never_testing(self, untested: np.ndarray) -> "Design":
        """The design that only trains on the marked rows. A split that is left with nothing to test is dropped."""

        def kept(draws: Sequence[Draw]) -> list[Draw]:
            cut = (draw.never_testing(untested) for draw in draws)
            return [draw for draw in cut if draw.test is None or len(draw.test)]

        return replace(self, draws=kept(self.draws), rotations=list(filter(None, map(kept, self.rotations))))

    def fits(self) -> list[Fit]:
        """Every fit. The variants share each subset."""
        return [
            Fit(name, size, repeat, train, draw.test, draw.seed)
            for size in self.sizes.tolist()
            for repeat, draw in enumerate(self.draws)
            for train in [draw.subset(size, self.per_class)]
            for name in self.problem.variants
        ]

    def of(self, variants: Mapping[str, Variant]) -> "Design":
        """The same subsets, test rows and seeds for other variants of the same rows."""
        models = {name: fresh_model(variant.model, 0) for name, variant in variants.items()}
        return replace(self, problem=replace(self.problem, variants=variants), models=models, notes=[])

    def truth(self, fit: Fit) -> tuple[np.ndarray, np.ndarray | None]:
        """The targets and the weights of the fit's test rows."""
        problem = self.problem
        if test := problem.variants[fit.variant].test:
            return test[1], test[2]
        return problem.y[fit.test], None if problem.sample_weight is None else problem.sample_weight[fit.test]

    def score(self, fit: Fit, response: np.ndarray) -> float:
        """Score a response on the fit's test rows."""
        y, weight = self.truth(fit)
        return self.problem.task.score(self.metric, y, response, weight)


def design(
    variants: Mapping[str, Variant],
    y: Any,
    *,
    sizes: Any = None,
    repeats: int = 5,
    metric: str | Metric | None = None,
    per_class: bool = False,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    random_state: int | None = 0,
    task: str | None = None,
    test_fraction: float | None = None,
    redraw_test: bool = True,
    rotate: bool = False,
    label_names: Sequence[str] = (),
) -> Design:
    """Plan an experiment; the arguments are those of :func:`enoughdata.learning_curve`.

    With ``rotate``, test rows that would be drawn at random are folds that take turns instead. ``label_names``
    are those of the columns of ``y``.
    """
    need_count(1, repeats=repeats)
    if not variants or not all(isinstance(variant, Variant) for variant in variants.values()):
        raise InputError("Give the variants as a dict such as {'all': enoughdata.Variant(model, X)}.")
    if len({variant.test is None for variant in variants.values()}) > 1:
        raise InputError(
            "Some variants have a test set and some do not. Give one to all of them, or to none."
        )

    pairs = [pair for v in variants.values() for pair in (v.test, v.validation) if _is_pair(pair)]
    targets = read_targets([y, *(pair[1] for pair in pairs if pair)], task=task)
    y, variants = as_target(targets.parts[0]), _with_targets(variants, targets.parts[1:])
    label_names = label_names or targets.names
    for variant in variants.values():
        check_lengths(y, X=variant.X)
    check_lengths(y, groups=groups, time=time, sample_weight=sample_weight)
    known = labelled_rows(y, "y")
    notes = [] if known.all() else [f"{(~known).sum():,} rows have no target and were left out."]
    y, weight = plain_target(y[known]), check_weights(rows_where(sample_weight, known))
    variants = {
        name: Variant(
            variant.model,
            rows_where(variant.X, known),
            held_out(variant.test, "test", notes),
            held_out(variant.validation, "validation", notes),
        )
        for name, variant in variants.items()
    }

    seed = check_seed(random_state)
    given = {name: built(variant.model, seed % 2**31) for name, variant in variants.items()}
    models = {name: fresh_model(model, seed % 2**31) for name, model in given.items()}
    variants = {
        name: labelled_kernel(variant, known) if is_pairwise(models[name]) else variant
        for name, variant in variants.items()
    }
    scorer, example = None if metric is None else get_metric(metric), next(iter(models.values()))
    others = [pair[1] for variant in variants.values() for pair in (variant.test, variant.validation) if pair]
    if holds_classes(y, task, scorer, example):
        y, *others = as_classes([y, *others], label_names)
        variants, task = _with_targets(variants, others), "classification"
    chosen, _ = choose_task(y, task, scorer, example)
    fitted_task = chosen.of(y, *others)
    if isinstance(fitted_task, MultiLabel):
        fitted_task = replace(fitted_task, labels=tuple(label_names) or fitted_task.labels)
        y, *others = chosen.for_models(y, *others)
        variants = _with_targets(variants, others)
    scorer = chosen.metrics[0] if metric is None else get_metric(metric, chosen)
    if scorer.function is None:
        raise InputError(
            f"The metric {scorer} has no function here, so it cannot score a model. Give it one, or "
            f"{pointer_to_measure()}"
        )
    scorer, of_metric = fitted_task.adapt_metric(scorer)
    notes += [*targets.notes, *of_metric]
    if per_class and (y.ndim > 1 or not fitted_task.class_names):
        raise InputError(
            f"per_class=True needs one class a row, and this is a {chosen.name} task. Leave it out."
        )
    for name, model in models.items():
        if looks_trained(given[name], model, by_factory=is_factory(variants[name].model)):
            notes.append(ALREADY_TRAINED)
        # Of several labels, the numbers that a regressor predicts are scores too.
        needs = replace(scorer, response="predict") if isinstance(fitted_task, MultiLabel) else scorer
        check_abilities(model, needs, weighted=weight is not None, validated=bool(variants[name].validation))

    structure = structure_of(y, fitted_task, groups, time, known)
    test_rows = 0 if next(iter(variants.values())).test else count_test_rows(len(y), test_fraction)
    if test_rows:
        fitted_task.check_testable(y, scorer)
    rotations: list[list[Draw]] = []
    if rotate and test_rows and structure.time is None:
        draws, rotations = plan_folds(structure, repeats, seed, test_rows)
    else:
        draws = draw_repeats(structure, repeats, seed, test_rows=test_rows, redraw_test=redraw_test)
    dependence = {"groups": structure.groups, "time": structure.time}
    known_dependence = {name: values for name, values in dependence.items() if values is not None}
    config, response = {name: get_config()[name] for name in _SETTINGS}, cast(Response, str(scorer.response))
    problem = Problem(variants, y, weight, fitted_task, response, known_dependence, config)
    sizes = choose_sizes(sizes, [*draws, *chain(*rotations)], per_class)
    return Design(problem, models, scorer, draws, sizes, per_class, list(dict.fromkeys(notes)), rotations)


def _is_pair(given: Any) -> bool:
    return isinstance(given, tuple | list) and len(given) > 1


def _with_targets(variants: Mapping[str, Variant], targets: Sequence[Any]) -> dict[str, Variant]:
    """The variants with the targets of their test and validation sets replaced, in that order."""
    new = iter(targets)

    def changed(pair: Any) -> Any:
        return (pair[0], next(new), *pair[2:]) if _is_pair(pair) else pair

    return {
        name: replace(variant, test=changed(variant.test), validation=changed(variant.validation))
        for name, variant in variants.items()
    }
