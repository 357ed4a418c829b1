"""The test set, and the nested subsets of each repeat."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from enoughdata._checks import need_count
from enoughdata._errors import InputError, count
from enoughdata.curves._sizes import choose_sizes
from enoughdata.curves._splits import Draw, Structure, count_test_rows, draw_repeats, group_codes

FEWEST_ITEMS = 10
_MOST_DOUBLINGS, _FEWEST_SIZES, _SMALLEST = 5, 5, 8


class Run(NamedTuple):
    """One training, on ``n`` items."""

    n: int
    seed: int

    def __str__(self) -> str:
        return f"n{self.n}-seed{self.seed}"


@dataclass(frozen=True, eq=False)
class Plan:
    """``test`` holds the rows that were drawn for testing, if any were. A budget may also use the ``spare`` sizes."""

    test: np.ndarray | None
    draws: dict[int, Draw]
    sizes: list[int]
    spare: list[int]

    @property
    def runs(self) -> list[Run]:
        """A whole curve first, from its small end, and then its repeats."""
        return [Run(n, seed) for seed in self.draws for n in self.sizes]

    def rows(self, run: Run) -> np.ndarray:
        """The run's training items, shuffled. They include those of every smaller run of its seed."""
        return self.draws[run.seed].subset(run.n)


def make_plan(
    items: int,
    *,
    labels: Sequence[Sequence[Hashable]] | None,
    groups: Any,
    hold_out: bool,
    test_fraction: float | None,
    sizes: Any,
    repeats: int,
    seed: int,
) -> Plan:
    """Every repeat shares one test set, which is drawn from the items if it is to ``hold_out``."""
    need_count(1, repeats=repeats)
    need_count(0, seed=seed)
    if items < FEWEST_ITEMS:
        raise InputError(
            f"A curve needs at least {FEWEST_ITEMS} items, and there {'is' if items == 1 else 'are'} "
            f"{count(items, 'item')}. Label more first."
        )
    structure = Structure(
        items, None if labels is None else strata(labels), None if groups is None else group_codes(groups)
    )
    test_rows = count_test_rows(items, test_fraction) if hold_out else 0
    drawn = draw_repeats(structure, repeats, seed, test_rows=test_rows, redraw_test=False)
    draws = dict(enumerate(drawn, seed))
    if sizes is not None:
        return Plan(drawn[0].test, draws, choose_sizes(sizes, drawn, per_class=False).tolist(), [])
    return Plan(drawn[0].test, draws, *default_sizes(len(drawn[0].order)))


def default_sizes(largest: int) -> tuple[list[int], list[int]]:
    """Five or six sizes that about double; and the spare ones, between and below them."""
    smallest = max(largest / 2**_MOST_DOUBLINGS, min(_SMALLEST, largest / 4))
    steps = max(round(math.log2(largest / smallest)), _FEWEST_SIZES - 1)
    every = np.ceil(largest * (smallest / largest) ** (np.arange(2 * steps + 7) / (2 * steps)) - 1e-9)
    sizes = sorted({int(n) for n in every[: 2 * steps + 1 : 2]})
    return sizes, sorted({int(n) for n in every if n >= _SMALLEST} - set(sizes))


def strata(labels: Sequence[Sequence[Hashable]]) -> np.ndarray:
    """Each item counts towards the rarest of its labels, which spreads those evenly."""
    counts = Counter(label for own in labels for label in dict.fromkeys(own))
    rank = {label: place for place, label in enumerate(sorted(counts, key=counts.__getitem__))}
    rarest = [min(map(rank.__getitem__, own), default=len(rank)) for own in labels]
    return np.unique(rarest, return_inverse=True)[1]
