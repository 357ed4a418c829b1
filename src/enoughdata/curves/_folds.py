"""Folds that take turns as the test rows, so that every row is tested."""

import math
from collections.abc import Iterator
from itertools import chain, count, islice

import numpy as np

from enoughdata.curves._splits import Draw, Structure, nearest_boundary, stratified_order, sum_before

FOLDS = 5
# From here on a fold has the rows, and the examples of its rarest class, to be scored alone.
LARGE_ROWS, _LARGE_CLASS = 2000, 50
# Small data may get more rotations than were asked for: up to this many, which test up to this many rows.
_MOST_ROTATIONS, _MOST_TESTED_ROWS = 15, 5000


def plan_folds(
    structure: Structure, repeats: int, seed: int, test_rows: int
) -> tuple[list[Draw], list[list[Draw]]]:
    """The first ``repeats`` draws; and, where folds are too small to be scored alone, every rotation that may be used.

    A rotation depends on its number and the seed alone, so asking for more repeats keeps the earlier ones.
    """
    rows = structure.rows
    folds = max(FOLDS, math.ceil(rows / (test_rows + 1)))
    rotations = (_rotation(structure, folds, np.random.default_rng([seed, 2, n])) for n in count())
    if rows < LARGE_ROWS:
        # Whoever asks for fewer repeats than the default is in a hurry.
        affordable = min(round(_MOST_TESTED_ROWS / rows), _MOST_ROTATIONS) if repeats >= FOLDS else 0
        pooled = list(map(list, islice(rotations, max(repeats, affordable))))
        return list(islice(chain(*pooled), repeats)), pooled
    if structure.classes is not None and np.bincount(structure.classes).min() < _LARGE_CLASS:
        pooled = [list(islice(one, FOLDS)) for one in islice(rotations, math.ceil(repeats / FOLDS))]
        return list(islice(chain(*pooled), repeats)), pooled
    return list(islice(chain.from_iterable(rotations), repeats)), []


def _rotation(structure: Structure, folds: int, rng: np.random.Generator) -> Iterator[Draw]:
    """A draw for each fold, which adds the other folds in turn: at every size, all rows are trained on alike."""
    fold = assign_folds(structure, folds, rng)
    parts = [stratified_order(structure, np.flatnonzero(fold == one), rng) for one in np.unique(fold)]
    for tested, part in enumerate(parts):
        order = np.concatenate([*parts[tested + 1 :], *parts[:tested]])
        first = parts[(tested + 1) % len(parts)]
        if structure.classes is not None and np.ptp(structure.classes[first]) == 0:
            order = stratified_order(structure, order, rng)  # One class alone teaches nothing.
        yield Draw(structure, np.sort(part), order, int(rng.integers(2**31)), fold)


def assign_folds(structure: Structure, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Each class is spread evenly round a circle, which is then cut into equal arcs.

    A group counts towards the rarest class that it holds, so that a rare class lands in several folds.
    """
    unit = rng.permutation(structure.rows)
    if structure.groups is not None:
        unit = np.unique(structure.groups, return_inverse=True)[1]
        unit = rng.permutation(unit.max() + 1)[unit]
    size = np.bincount(unit)
    stratum = np.zeros(len(size), int)
    if structure.classes is not None:
        commonness_rank = np.argsort(np.argsort(-np.bincount(structure.classes), kind="stable"))
        np.maximum.at(stratum, unit, commonness_rank[structure.classes])
    share = (sum_before(stratum, size) + size / 2) / np.bincount(stratum, size)[stratum]
    position = (share + rng.random(stratum.max() + 1)[stratum]) % 1
    order = np.lexsort((unit, position[unit]))
    cuts = [
        nearest_boundary(unit[order], structure.rows * fold // folds, "group", "leave the groups out")
        for fold in range(1, folds)
    ]
    return np.searchsorted(cuts, np.argsort(order), side="right")
