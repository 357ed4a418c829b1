"""The test set, the nested subsets of each repeat, and which runs a time budget is best spent on."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enoughdata._curves.copies import joined
from enoughdata._curves.splits import (
    Draw,
    Structure,
    choose_sizes,
    count_test_rows,
    draw_repeats,
    group_codes,
)
from enoughdata._data.independence import if_no_copies, without_whole_classes
from enoughdata._errors import InputError, count, need_count, option
from enoughdata._notes import Note

FEWEST_ITEMS = 10
# The default sizes: they span a factor of 32, and start from 8 items where there are enough.
_MOST_DOUBLINGS = 5
_FEWEST_SIZES = 5
_SMALLEST = 8

# Rough figures for the logarithm of a loss against doublings of the size: the spread of its slope, the drift of
# that slope over one doubling, and the noise of one run. Only their proportions matter.
_SLOPE = 0.2
_DRIFT = 0.04
_NOISE = 0.06
_AHEAD = 2  # Doublings past all the items, where the forecast is to be tight.
_RUNGS = 5  # Sizes in a ladder of halvings.
_MARGIN = 1.1  # Runs may take this many times as long as expected.


class Run(NamedTuple):
    """One training, on ``n`` items."""

    n: int
    seed: int

    def __str__(self) -> str:
        return f"n{self.n}-seed{self.seed}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Examples:
    """What a split must respect, for each item and then for each of a separate test set.

    ``copies`` and ``sources`` are as `find_copies` gives them. Items with one of the ``digests`` are identical.
    """

    copies: np.ndarray
    sources: np.ndarray
    digests: np.ndarray | None = None
    labels: Sequence[Sequence[Hashable]] | None = None
    groups: Any = None
    noun: str = "item"


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """The runs, and the rows of each. Sizes count distinct examples.

    Attributes
    ----------
    test
        The rows that were drawn for testing, if any were: one for each example.
    draws
        By seed, the order in which the examples are added.
    sizes, spare
        The planned sizes, and others that a budget may use.
    pool, example_of
        The rows that may be trained on or drawn for testing, and the example that each is a copy of.
    groups
        The number of groups among them, if they have any.
    """

    test: np.ndarray | None
    draws: dict[int, Draw]
    sizes: list[int]
    spare: list[int]
    pool: np.ndarray
    example_of: np.ndarray
    groups: int | None
    notes: list[Note]

    @property
    def have(self) -> int:
        """The number of distinct examples in the pool."""
        return int(self.example_of.max()) + 1

    @property
    def runs(self) -> list[Run]:
        """The planned runs: a whole curve first, from its small end, and then its repeats."""
        return [Run(n, seed) for seed in self.draws for n in self.sizes]

    def rows(self, run: Run) -> np.ndarray:
        """The run's training items, shuffled. They include those of every smaller run of its seed."""
        return self._rows_of(self.draws[run.seed].subset(run.n))

    def all_trained(self) -> np.ndarray:
        """The rows that are not tested on."""
        return self._rows_of(next(iter(self.draws.values())).order)

    def _rows_of(self, examples: np.ndarray) -> np.ndarray:
        place = np.full(self.have, -1)
        place[examples] = np.arange(len(examples))
        chosen = np.flatnonzero(place[self.example_of] >= 0)
        return self.pool[chosen[np.argsort(place[self.example_of[chosen]], kind="stable")]]


def make_plan(
    examples: Examples,
    *,
    given_test: np.ndarray,
    hold_out: bool,
    test_fraction: float | None,
    sizes: Any,
    repeats: int,
    seed: int,
) -> Plan:
    """Plan the runs. All share one test set: the rows ``given_test``, or a drawn one if it is to ``hold_out``."""
    need_count(1, repeats=repeats)
    need_count(0, seed=seed)
    examples = _with_classes_apart(examples)
    groups = _groups(examples)
    pool, notes = _apart_from_test(examples, groups, given_test)
    example_of = pd.factorize(examples.copies[pool])[0]
    firsts = pool[np.unique(example_of, return_index=True)[1]]
    if len(firsts) < len(pool):
        said = (
            f"The {count(len(pool), examples.noun)} include exact, near or augmented copies, and count as "
            f"{len(firsts):,}. Copies stay on one side of the split. {if_no_copies()}"
        )
        notes.append(Note.warning("copies_kept_together", said))
    if len(firsts) < FEWEST_ITEMS:
        lack = f"A curve needs at least {FEWEST_ITEMS} items, and has {len(firsts)}."
        raise InputError(" ".join([lack, *notes, "Label more first."]))
    classes = None
    if examples.labels is not None:
        classes = strata([examples.labels[row] for row in firsts])
    structure = Structure.of(len(firsts), classes, None if groups is None else groups[firsts], None)
    test_rows = count_test_rows(len(firsts), test_fraction) if hold_out else 0
    drawn = draw_repeats(structure, repeats, seed, test_rows=test_rows, redraw_test=False)
    if sizes is None:
        planned, spare = default_sizes(len(drawn[0].order))
    else:
        planned = choose_sizes(sizes, drawn, per_class=False).tolist()
        spare = []
    is_kept = _without_identical(examples, pool)
    return Plan(
        test=None if drawn[0].test is None else firsts[drawn[0].test],
        draws=dict(enumerate(drawn, seed)),
        sizes=planned,
        spare=spare,
        pool=pool[is_kept],
        example_of=example_of[is_kept],
        groups=None if groups is None else len(np.unique(groups[firsts])),
        notes=notes,
    )


def _with_classes_apart(examples: Examples) -> Examples:
    """Items that are alike and make up their class are no copies. Those of a separate test set have no class."""
    if examples.labels is None:
        return examples
    classes = strata(examples.labels).astype(str)
    classes = np.pad(classes, (0, len(examples.copies) - len(classes)), constant_values="")
    return replace(examples, copies=without_whole_classes(examples.copies, classes))


def _groups(examples: Examples) -> np.ndarray | None:
    """Each item's group, if there are any. Groups that share a copy or a source become one."""
    numberings = [examples.copies, examples.sources]
    if examples.groups is not None:
        numberings.append(group_codes(examples.groups))
    elif len(np.unique(examples.sources)) == len(examples.sources):
        return None
    return joined(*numberings)


def _apart_from_test(
    examples: Examples, groups: np.ndarray | None, tested: np.ndarray
) -> tuple[np.ndarray, list[Note]]:
    """The rows that are not ``tested``, nor copies of such rows, nor of their groups."""
    pool = np.setdiff1d(np.arange(len(examples.copies)), tested)
    notes = []
    is_copy = np.isin(examples.copies[pool], examples.copies[tested])
    if is_copy.any():
        said = (
            f"Left out {count(is_copy.sum(), f'training {examples.noun}')} with an exact, near or augmented copy "
            f"in the test set. {if_no_copies()}"
        )
        notes.append(Note.warning("copies_left_out", said))
    pool = pool[~is_copy]
    if groups is None or not len(pool):
        return pool, notes
    is_shared = np.isin(groups[pool], groups[tested])
    if is_shared.all():
        raise InputError(
            f"Every group is also in the test set. Give another test set, or leave out {option('groups')}. A column "
            f"that became the group by itself is turned off with {option('trust')}."
        )
    if is_shared.any():
        said = f"Left out {count(is_shared.sum(), examples.noun)} whose group is in the test set."
        notes.append(Note.info("shared_groups_left_out", said))
    return pool[~is_shared], notes


def _without_identical(examples: Examples, pool: np.ndarray) -> np.ndarray:
    """Which rows to keep: one of identical copies, and all that differ, as augmented ones do."""
    if examples.digests is None:
        return np.ones(len(pool), bool)
    pairs = pd.DataFrame({"example": examples.copies[pool], "content": examples.digests[pool].tolist()})
    return ~pairs.duplicated().to_numpy()


def default_sizes(largest: int) -> tuple[list[int], list[int]]:
    """Five or six sizes that about double; and the spare ones, between and below them."""
    smallest = max(largest / 2**_MOST_DOUBLINGS, min(_SMALLEST, largest / 4))
    steps = max(round(math.log2(largest / smallest)), _FEWEST_SIZES - 1)
    every = np.ceil(largest * (smallest / largest) ** (np.arange(2 * steps + 7) / (2 * steps)) - 1e-9)
    sizes = sorted({int(n) for n in every[: 2 * steps + 1 : 2]})
    return sizes, sorted({int(n) for n in every if n >= _SMALLEST} - set(sizes))


def strata(labels: Sequence[Sequence[Hashable]]) -> np.ndarray:
    """One class an item: the rarest of its labels, which spreads those evenly."""
    counts = Counter(label for own in labels for label in dict.fromkeys(own))
    rank = {label: place for place, label in enumerate(sorted(counts, key=counts.__getitem__))}
    rarest = [min(map(rank.__getitem__, own), default=len(rank)) for own in labels]
    return np.unique(rarest, return_inverse=True)[1]


def forecast_variance(sizes: Sequence[int], target: float) -> float:
    """The variance of the log loss at ``target`` after runs at ``sizes``, for a line whose slope drifts.

    With u in doublings back from the target, that is 1 / (1ᵀ K⁻¹ 1), where K is the covariance of the runs
    given the target's loss: slope² · uv + drift² · min²(3 max − min) / 6, plus the noise.
    """
    u = np.log2(target / np.array(sizes, float))
    near = np.minimum.outer(u, u)
    far = np.maximum.outer(u, u)
    covariance = _SLOPE**2 * near * far + _DRIFT**2 * near**2 * (3 * far - near) / 6
    return float(1 / np.linalg.solve(covariance + _NOISE**2 * np.eye(len(u)), np.ones(len(u))).sum())


def best_sizes(
    measured: Sequence[int],
    open_runs: Collection[Run],
    seconds: Callable[[int], float],
    left: float,
    largest: int,
) -> list[int]:
    """The sizes to run in the time that is ``left``, in order: new ones from small to large, and then repeats.

    Each affordable top size gets a ladder of halvings below it, and the rest of the time goes to the runs that
    cut the variance most for each second. The plan with the least variance wins.
    """
    room = Counter(run.n for run in open_runs)
    target = largest * 2**_AHEAD
    left = left / _MARGIN
    known = sorted({*room, *measured})
    plans = []
    for top in known:
        ladder = {min(known, key=lambda n: abs(np.log2(n / top) + rung)) for rung in range(_RUNGS)}
        plan = sorted(ladder - set(measured))
        while sum(map(seconds, plan)) <= left:
            spare = left - sum(map(seconds, plan))
            now = forecast_variance([*measured, *plan], target)
            gains = {
                n: (now - forecast_variance([*measured, *plan, n], target)) / max(seconds(n), 1e-9)
                for n in room
                if n <= top and room[n] > plan.count(n) and seconds(n) <= spare
            }
            if not gains:
                plans.append((now, plan))
                break
            plan.append(max(gains, key=gains.__getitem__))
    if not plans:  # No ladder fits, so take the cheapest new size that does.
        return [n for n in sorted(room) if n not in measured and seconds(n) <= left][:1]
    _, plan = min(plans)
    new = sorted(set(plan) - set(measured))
    repeats = Counter(plan) - Counter(new)
    return [*new, *sorted(repeats.elements(), reverse=True)]
