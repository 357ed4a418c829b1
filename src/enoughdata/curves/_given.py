"""Checks of the rows, targets, weights and seeds that the user gives."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from enoughdata._arrays import on_host
from enoughdata._checks import need_count
from enoughdata._errors import InputError, count, option
from enoughdata._reading._columns import as_strings
from enoughdata._rows import count_rows, take
from enoughdata.curves._splits import Structure, group_codes, time_ranks
from enoughdata.curves._target import as_target, has_target, plain_target
from enoughdata.curves._variant import Variant
from enoughdata.curves.tasks import Task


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
