"""Shuffles of the target that break its link to the columns and keep its own structure."""

from dataclasses import dataclass

import numpy as np

SHUFFLES = 199
_GROUPS_A_BLOCK = 20
_TIME_BLOCKS = 40


@dataclass(frozen=True, eq=False)
class Dependence:
    """How rows depend on each other: ``groups`` numbers them, and ``time`` ranks them."""

    rows: int
    groups: np.ndarray | None = None
    time: np.ndarray | None = None

    def units(self) -> np.ndarray:
        """Number the sets of rows that count as independent: groups, else stretches of time, else rows."""
        if self.groups is not None:
            return np.unique(self.groups, return_inverse=True)[1]
        if self.time is None:
            return np.arange(self.rows)
        return np.argsort(np.argsort(self.time, kind="stable")) * min(_TIME_BLOCKS, self.rows) // self.rows

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each row's fold. No group is split, and folds in time are unbroken stretches."""
        units = self.units()
        order = np.arange(units.max() + 1)
        in_time = self.time is not None and self.groups is None
        return (order if in_time else rng.permutation(order))[units] * count // len(order)

    def shuffles(self, rng: np.random.Generator) -> list[np.ndarray]:
        """For each kind of dependence, rows of shape (rows, 1 + SHUFFLES): the true order, then shuffles.

        A group takes the targets of another of about its size. In time, the target is rotated.
        """
        kinds = []
        if self.groups is not None:
            kinds.append(self._swapped_groups(rng))
        if self.time is not None:
            order = np.argsort(self.time, kind="stable")
            shifts = rng.integers(self.rows // 20 + 1, max(self.rows - self.rows // 20, 2), SHUFFLES)
            kinds.append(order[(np.argsort(order)[:, None] + shifts) % self.rows])
        kinds = kinds or [rng.permuted(np.tile(np.arange(self.rows), (SHUFFLES, 1)), axis=1).T]
        return [np.column_stack([np.arange(self.rows), shuffled]) for shuffled in kinds]

    def _swapped_groups(self, rng: np.random.Generator) -> np.ndarray:
        group = self.units()
        sizes, order = np.bincount(group), np.argsort(group, kind="stable")
        starts = np.cumsum(sizes) - sizes
        place = np.argsort(order) - starts[group]
        by_size = np.lexsort((rng.random(len(sizes)), sizes))
        donors = np.empty((len(sizes), SHUFFLES), int)
        for block in np.array_split(by_size, max(len(sizes) // _GROUPS_A_BLOCK, 1)):
            donors[block] = rng.permuted(np.tile(block, (SHUFFLES, 1)), axis=1).T
        donor = donors[group]
        return order[starts[donor] + place[:, None] % sizes[donor]]
