"""Which rows are tested and which are trained on, for each repeat and each size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._errors import InputError

TEST_FRACTION = 0.2
# 10,000 rows measure an accuracy to within 0.005; more would only be taken from training.
MOST_DEFAULT_TEST_ROWS = 10_000
# With both groups and time, a tested group's earlier rows cannot be trained on. This caps the loss.
_MOST_HISTORY_LOST = 0.3

FOLDS = 5
# From here on a fold has the rows, and the examples of its rarest class, to be scored alone.
LARGE_ROWS = 2000
_LARGE_CLASS = 50
# Small data may get more rotations than were asked for: up to this many, which test up to this many rows.
_MOST_ROTATIONS = 15
_MOST_TESTED_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Structure:
    """What a split must respect, as one integer a row: classes, groups, and ranks in time."""

    rows: int
    classes: np.ndarray | None = None
    groups: np.ndarray | None = None
    time: np.ndarray | None = None

    @classmethod
    def of(cls, rows: int, classes: np.ndarray | None, groups: Any, time: Any) -> "Structure":
        """From the groups and the times as the user gave them, or None."""
        if groups is not None:
            groups = group_codes(groups)
        if time is not None:
            time = time_ranks(time)
        return cls(rows, classes, groups, time)


def group_codes(groups: Any) -> np.ndarray:
    """Number the groups. A row without one is a group of its own. ``P1`` and ``p1`` are one group."""
    codes, names = pd.factorize(pd.Series(groups))
    spellings = [name.strip().casefold() if isinstance(name, str) else name for name in names]
    merged = pd.factorize(pd.Series(spellings, dtype=object))[0]
    codes = np.append(merged, -1)[codes]
    missing = codes < 0
    codes[missing] = codes.max() + 1 + np.arange(missing.sum())
    return codes


def time_ranks(time: Any) -> np.ndarray:
    """Rank numbers, dates or ISO 8601 strings from the earliest; equal times share a rank."""
    values = pd.Series(np.asarray(time) if isinstance(time, pd.Categorical) else time)
    missing = int(values.isna().sum())
    if missing:
        raise InputError(f"{missing:,} rows have no time, so they cannot be put in order. Fill or drop them.")
    if pd.api.types.infer_dtype(values.astype(object)) in ("string", "mixed", "mixed-integer"):
        text = values
        values = pd.to_datetime(values.astype(str), format="ISO8601", utc=True, errors="coerce")
        if values.isna().any():
            raise InputError(
                f"The time {text[values.isna()].iloc[0]!r} is neither a number nor an unambiguous date. "
                "Write dates year first, as in 2024-01-31."
            )
    return pd.factorize(values, sort=True)[0]


@dataclass(frozen=True, eq=False)
class Draw:
    """One split: its test rows, the order in which training rows are added, and its models' seed.

    In a rotation, ``fold`` gives each row's fold. Rows that are marked ``untested`` are only trained on.
    """

    structure: Structure
    test: np.ndarray | None
    order: np.ndarray
    seed: int
    fold: np.ndarray | None = None
    untested: np.ndarray | None = None

    def spare_folds(self, size: int) -> np.ndarray:
        """The rows of every fold that the subset of this size leaves alone, the test rows among them."""
        assert self.fold is not None
        spare = ~np.isin(self.fold, self.fold[self.order[:size]])
        if self.untested is not None:
            spare &= ~self.untested
        return np.flatnonzero(spare)

    def never_testing(self, untested: np.ndarray) -> "Draw":
        """The draw without the marked rows among its test rows."""
        if self.test is None:
            return self
        return replace(self, test=self.test[~untested[self.test]], untested=untested)

    def largest(self, per_class: bool) -> int:
        """The largest size that this repeat can supply."""
        if not per_class:
            return len(self.order)
        classes = self.structure.classes
        assert classes is not None
        return int(np.bincount(classes[self.order], minlength=classes.max() + 1)[np.unique(classes)].min())

    def subset(self, size: int, per_class: bool = False) -> np.ndarray:
        """The training rows at one size: in time order if there is one, and shuffled otherwise."""
        rows = self.order[:size]
        if per_class:
            assert self.structure.classes is not None
            rows = self.order[_sum_before(self.structure.classes[self.order]) < size]
        rows = np.random.default_rng([self.seed, size]).permutation(rows)
        time = self.structure.time
        if time is None:
            return rows
        return rows[np.argsort(time[rows], kind="stable")]


def draw_repeats(
    structure: Structure, repeats: int, seed: int, *, test_rows: int, redraw_test: bool = True
) -> list[Draw]:
    """Draw each repeat. With ``test_rows=0`` the test set lies elsewhere, and every row can be trained on.

    A repeat depends on its number and the seed alone, so asking for more repeats keeps the earlier ones.
    """
    draws = []
    for repeat in range(repeats):
        pool = np.arange(structure.rows)
        test = None
        if test_rows:
            rng = np.random.default_rng([seed, 0, repeat if redraw_test else 0])
            hold_out = _hold_out_at_random if structure.time is None else _hold_out_latest
            pool, test = hold_out(structure, test_rows, rng)
        rng = np.random.default_rng([seed, 1, repeat])
        draws.append(Draw(structure, test, stratified_order(structure, pool, rng), int(rng.integers(2**31))))
    return draws


def count_test_rows(rows: int, fraction: float | None) -> int:
    """How many rows to hold out."""
    if fraction is not None and not 0 < fraction < 1:
        raise InputError(f"test_fraction is a share between 0 and 1, such as 0.2; got {fraction}.")
    wanted = min(TEST_FRACTION * rows, MOST_DEFAULT_TEST_ROWS)
    if fraction is not None:
        wanted = fraction * rows
    return int(np.clip(round(wanted), 1, rows - 1))


def stratified_order(structure: Structure, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle ``rows`` so that every prefix keeps the class proportions and adds one group at a time.

    Each class is spread evenly over [0, 1] and the classes are merged; a group counts towards its commonest
    class. Each class's first group moves to the front, so that small subsets see every class.
    """
    rows = rng.permutation(rows)
    unit = np.arange(len(rows))
    if structure.groups is not None:
        unit = _shuffled_codes(structure.groups[rows], rng)
    size = np.bincount(unit)
    stratum = np.zeros(len(size), int)
    if structure.classes is not None:
        stratum = _commonest(structure.classes[rows], unit)
    before = _sum_before(stratum, size)
    total = np.bincount(stratum, size)[stratum]
    position = np.where(before == 0, -total, (before + size / 2) / total)
    return rows[np.lexsort((unit, position[unit]))]


def _shuffled_codes(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's group, with the groups numbered from 0 in a random order."""
    distinct, codes = np.unique(groups, return_inverse=True)
    return rng.permutation(len(distinct))[codes]


def _commonest(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """The commonest value within each unit."""
    width = values.max() + 1
    pairs, counts = np.unique(unit * np.int64(width) + values, return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs // width))]
    return pairs[np.unique(pairs // width, return_index=True)[1]] % width


def _sum_before(labels: np.ndarray, amounts: np.ndarray | None = None) -> np.ndarray:
    """For each item, the total amount (by default, the number) of earlier items with the same label."""
    amounts = np.ones(len(labels), int) if amounts is None else amounts
    order = np.argsort(labels, kind="stable")
    running = np.cumsum(amounts[order]) - amounts[order]
    before = np.empty_like(running)
    before[order] = running - running[np.searchsorted(labels[order], labels[order])]
    return before


def _hold_out_at_random(
    structure: Structure, test_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the test rows, each with the classes' proportions and with whole groups."""
    order = stratified_order(structure, np.arange(structure.rows), rng)
    cut = structure.rows - test_rows
    classes = structure.classes
    if classes is not None and len(np.unique(classes)) <= test_rows:
        order = _with_classes_at_both_ends(structure, order, _cut_between_groups(structure, order, cut))
    cut = _cut_between_groups(structure, order, cut)
    return np.sort(order[:cut]), np.sort(order[cut:])


def _cut_between_groups(structure: Structure, order: np.ndarray, cut: int) -> int:
    if structure.groups is None:
        return cut
    return _nearest_boundary(structure.groups[order], cut, "group", "leave the groups out")


def _with_classes_at_both_ends(structure: Structure, order: np.ndarray, cut: int) -> np.ndarray:
    """If ``cut`` leaves a class on one side, move each class's first group to the front and its last to the end."""
    assert structure.classes is not None
    classes = structure.classes[order]
    if not len(np.setxor1d(classes[:cut], classes[cut:])):
        return order
    units = order if structure.groups is None else structure.groups[order]
    first = np.isin(units, units[np.unique(classes, return_index=True)[1]])
    last = np.isin(units, units[::-1][np.unique(classes[::-1], return_index=True)[1]])
    return order[np.argsort(np.where(first, -1, last), kind="stable")]


def _hold_out_latest(
    structure: Structure, test_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The earlier rows and the latest. With groups, only some are tested, and their earlier rows are left out."""
    assert structure.time is not None
    order = np.argsort(structure.time, kind="stable")
    cut = _nearest_boundary(structure.time[order], structure.rows - test_rows, "time", "leave the time out")
    history = np.sort(order[:cut])
    latest = np.sort(order[cut:])
    groups = structure.groups
    if groups is None:
        return history, latest
    candidates = rng.permutation(np.unique(groups[latest]))
    earlier = np.bincount(groups[history], minlength=groups.max() + 1)[candidates]
    affordable = (np.cumsum(earlier) <= _MOST_HISTORY_LOST * len(history)) | (earlier == 0)
    tested = candidates[affordable] if affordable.any() else candidates[[earlier.argmin()]]
    history = history[~np.isin(groups[history], tested)]
    if not len(history):
        raise InputError(
            "No earlier rows are left once the tested group is kept out of training. "
            "Add rows of other groups, or split by time alone."
        )
    return history, latest[np.isin(groups[latest], tested)]


def _nearest_boundary(runs: np.ndarray, cut: int, kind: str, remedy: str) -> int:
    """The place nearest to ``cut`` at which one run of equal values ends and another begins."""
    boundaries = np.flatnonzero(np.diff(runs)) + 1
    if not len(boundaries):
        raise InputError(
            f"Every row has the same {kind}, so none can be held out for testing. "
            f"Choose a column that varies, or {remedy}."
        )
    return int(boundaries[np.abs(boundaries - cut).argmin()])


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
        unit = _shuffled_codes(structure.groups, rng)
    size = np.bincount(unit)
    stratum = np.zeros(len(size), int)
    if structure.classes is not None:
        commonness_rank = np.argsort(np.argsort(-np.bincount(structure.classes), kind="stable"))
        np.maximum.at(stratum, unit, commonness_rank[structure.classes])
    share = (_sum_before(stratum, size) + size / 2) / np.bincount(stratum, size)[stratum]
    position = (share + rng.random(stratum.max() + 1)[stratum]) % 1
    order = np.lexsort((unit, position[unit]))
    cuts = [
        _nearest_boundary(unit[order], structure.rows * fold // folds, "group", "leave the groups out")
        for fold in range(1, folds)
    ]
    return np.searchsorted(cuts, np.argsort(order), side="right")


def choose_sizes(sizes: Any, draws: list[Draw], per_class: bool) -> np.ndarray:
    """The user's sizes, checked and sorted, or else sizes that about double up to all training rows."""
    largest = min(draw.largest(per_class) for draw in draws)
    unit = "examples of the rarest class" if per_class else "rows"
    if sizes is None:
        smallest = 1 if per_class else _smallest_useful(draws, largest)
        if smallest >= largest:
            raise InputError(
                f"Only {largest:,} {unit} are left to train on beside the test set, and a curve needs more "
                f"than {smallest:,}. Add labelled rows, or choose the sizes yourself."
            )
        count = int(np.clip(math.ceil(math.log2(largest / smallest)) + 1, 7, 12))
        return np.unique(np.geomspace(smallest, largest, count).round().astype(int))
    given = np.atleast_1d(np.asarray(sizes))
    are_numbers = given.dtype.kind in "iuf" and given.ndim == 1 and len(given) > 0
    if not are_numbers or np.any((given < 1) | (given % 1 != 0)):
        raise InputError(f"sizes are whole numbers of examples, such as [50, 100, 200]; got {sizes!r}.")
    if given.max() > largest:
        raise InputError(
            f"The size {int(given.max()):,} is more than the {largest:,} {unit} that are left to train on "
            f"beside the test set. Use sizes up to {largest:,}."
        )
    return np.unique(given.astype(int))


def _smallest_useful(draws: list[Draw], largest: int) -> int:
    """20 rows, or fewer for a small table, but enough for two rows a class and for two classes."""
    smallest = int(np.clip(largest // 5, 4, 20))
    classes = draws[0].structure.classes
    if classes is None:
        return smallest
    until_second_class = max(int((classes[draw.order] != classes[draw.order[0]]).argmax()) for draw in draws)
    return max(smallest, min(2 * len(np.unique(classes)), largest // 2), until_second_class + 2)
