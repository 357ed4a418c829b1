"""Checking the arrays that a user passes in Python, and cleaning them for `plan_design`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from enoughdata._arrays import count_rows, on_host, take
from enoughdata._curves.design import Design, build_models, held_out_targets, plan_design
from enoughdata._curves.metrics import Metric
from enoughdata._curves.models import Variant, check_kernel, is_pairwise, with_held_out_sets
from enoughdata._curves.splits import Structure
from enoughdata._curves.targets import as_classes, as_target, has_target, plain_target, read_targets
from enoughdata._curves.tasks import choose_task, get_metric, holds_classes
from enoughdata._curves.tasks._task import Task
from enoughdata._curves.tasks.multilabel import MultiLabel
from enoughdata._errors import InputError, count, need_count, option
from enoughdata._io.columns import as_strings
from enoughdata._notes import Note


def design(
    variants: Mapping[str, Variant],
    y: Any,
    *,
    metric: str | Metric | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    random_state: int | None = 0,
    task: str | None = None,
    **options: Any,
) -> Design:
    """Check the arguments of :func:`enoughdata.learning_curve`, choose the task, and plan the fits.

    Rows without a target are left out. The other ``options`` are those of `plan_design`.
    """
    _check_variants(variants)
    seed = check_seed(random_state)
    targets = read_targets([y, *held_out_targets(variants)], task=task)
    y = as_target(targets.parts[0])
    variants = _with_targets(variants, targets.parts[1:])
    for variant in variants.values():
        check_lengths(y, X=variant.X)
    check_lengths(y, groups=groups, time=time, sample_weight=sample_weight)

    known = labelled_rows(y, "y")
    check_groups(groups, known, "X")
    notes = []
    if not known.all():
        notes.append(
            Note.info("unlabelled_left_out", f"{(~known).sum():,} rows have no target and were left out.")
        )
    y = plain_target(y[known])
    weight = check_weights(rows_where(sample_weight, known))
    given = build_models(variants, seed)
    variants = {name: _labelled(variant, known, given[name], notes) for name, variant in variants.items()}

    chosen_metric = None if metric is None else get_metric(metric)
    example = next(iter(given.values()))
    parts = [y, *held_out_targets(variants)]
    if holds_classes(y, task, chosen_metric, example):
        parts = as_classes(parts, targets.names)
        task = "classification"
    chosen, _ = choose_task(parts[0], task, chosen_metric, example)
    if issubclass(chosen, MultiLabel):
        parts = list(chosen.for_models(*parts))

    planned = plan_design(
        _with_targets(variants, parts[1:]),
        parts[0],
        chosen,
        seed=seed,
        metric=metric,
        groups=rows_where(groups, known),
        time=rows_where(time, known),
        sample_weight=weight,
        label_names=targets.names,
        given=given,
        **options,
    )
    return replace(planned, notes=list(dict.fromkeys([*notes, *targets.notes, *planned.notes])))


def check_lengths(y: np.ndarray, **aligned: Any) -> None:
    """Refuse anything that does not have one entry for each target. All but ``X`` may be None."""
    for name, values in aligned.items():
        if values is None and name != "X":
            continue
        is_single_value = not hasattr(values, "__len__") or getattr(values, "shape", None) == ()
        if isinstance(values, str) or is_single_value:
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
    known = has_target(y)
    if not known.any():
        raise InputError(f"Every target in {name} is missing. Choose a target that is filled in.")
    return known


def rows_where(values: Any, keep: np.ndarray) -> Any:
    """The rows to keep, without a copy if that is all of them."""
    if values is None or keep.all():
        return values
    return take(values, np.flatnonzero(keep))


def structure_of(y: np.ndarray, task: Task, groups: Any, time: Any, known: np.ndarray) -> Structure:
    """What a split of the ``known`` rows must respect. ``y`` has those rows alone; the others have all."""
    check_groups(groups, known, "X")
    return Structure.of(len(y), task.strata(y), rows_where(groups, known), rows_where(time, known))


def held_out(pair: tuple[Any, ...] | None, name: str, notes: list[Note]) -> tuple[Any, ...] | None:
    """A test or validation set as ``(X, y, sample_weight)``, less the rows that have no target."""
    if pair is None:
        return None
    _check_pair(pair, name)
    X = pair[0]
    y = as_target(pair[1])
    weight = pair[2] if len(pair) == 3 else None
    check_lengths(y, **{f"The X of {name}": X, f"The sample_weight of {name}": weight})
    known = labelled_rows(y, name)
    if not known.all():
        said = f"{(~known).sum():,} {name} rows have no target and were left out."
        notes.append(Note.info("unlabelled_left_out", said))
    return rows_where(X, known), plain_target(y[known]), check_weights(rows_where(weight, known))


def _check_variants(variants: Mapping[str, Variant]) -> None:
    if not variants or not all(isinstance(variant, Variant) for variant in variants.values()):
        raise InputError("Give the variants as a dict such as {'all': enoughdata.Variant(model, X)}.")
    if len({variant.test is None for variant in variants.values()}) > 1:
        raise InputError(
            "Some variants have a test set and some do not. Give one to all of them, or to none."
        )
    for variant in variants.values():
        _check_pair(variant.test, "test")
        _check_pair(variant.validation, "validation")


def _check_pair(pair: Any, name: str) -> None:
    if pair is not None and not (isinstance(pair, tuple | list) and len(pair) in (2, 3)):
        raise InputError(f"{name} is a pair (X, y) of inputs and their targets.")


def _labelled(variant: Variant, known: np.ndarray, model: Any, notes: list[Note]) -> Variant:
    """The variant less the rows that have no target. A precomputed kernel loses their columns too."""
    variant = Variant(
        variant.model,
        rows_where(variant.X, known),
        held_out(variant.test, "test", notes),
        held_out(variant.validation, "validation", notes),
    )
    if not is_pairwise(model):
        return variant
    check_kernel(variant, len(known))

    def known_columns(X: Any) -> Any:
        if not hasattr(X, "shape"):
            X = np.asarray(X)
        return _safe_indexing(X, np.flatnonzero(known), axis=1)

    variant = with_held_out_sets(variant, lambda part: (known_columns(part[0]), *part[1:]))
    return replace(variant, X=known_columns(variant.X))


def _with_targets(variants: Mapping[str, Variant], targets: Sequence[Any]) -> dict[str, Variant]:
    """The variants with their `held_out_targets` replaced."""
    new = iter(targets)
    return {
        name: with_held_out_sets(variant, lambda part: (part[0], next(new), *part[2:]))
        for name, variant in variants.items()
    }
