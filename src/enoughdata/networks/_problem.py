"""One fit's examples, split and coded, with the random streams that its seed gives."""

from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral
from typing import Any

import numpy as np

from enoughdata._arrays import on_host
from enoughdata._errors import InputError
from enoughdata.networks._protocol import Protocol, needs_validation
from enoughdata.networks._targets import Coding, coding_for


class Stream(IntEnum):
    """Each use of random numbers has its own stream, so that changing one leaves the others as they were."""

    SPLIT = 0
    WEIGHTS = 1
    BATCHES = 2
    DROPOUT = 3


@dataclass(frozen=True, eq=False)
class Part:
    """Some examples: rows (n,) of their source, coded targets (n, outputs) and weights (n,) of mean 1."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @staticmethod
    def whole(y: np.ndarray, coding: Coding) -> "Part":
        return Part(np.arange(len(y)), coding.encode(y), np.ones(len(y)))


@dataclass(frozen=True, eq=False)
class Problem:
    """A fit's targets, weights and split. ``validation`` counts rows of ``X_val`` if there is one, else of ``X``."""

    seed: int
    coding: Coding
    train: Part
    validation: Part | None


def stream(seed: int, use: Stream) -> np.random.Generator:
    """A fresh generator for one use of ``seed``."""
    return np.random.default_rng([seed, use])


def pose(
    y: np.ndarray,
    y_val: np.ndarray | None,
    sample_weight: Any,
    protocol: Protocol,
    random_state: Any,
    *,
    classify: bool,
    squared: bool,
) -> Problem:
    """Code the targets, and set validation rows aside if the protocol needs some and none were given."""
    seed, weights = _as_seed(random_state), _as_weights(sample_weight, len(y))
    coding = coding_for(y, y_val, weights, classify=classify, squared=squared)

    def part(rows: np.ndarray) -> Part:
        return Part(rows, coding.encode(y[rows]), weights[rows] / weights[rows].mean())

    rows = np.flatnonzero(weights)
    if y_val is not None:
        return Problem(seed, coding, part(rows), Part.whole(y_val, coding))
    if not needs_validation(protocol, len(rows)):
        return Problem(seed, coding, part(rows), None)
    strata = y[rows] if classify else np.zeros(len(rows))
    aside = hold_out(strata, protocol.validation_fraction, stream(seed, Stream.SPLIT))
    # With nothing to spare, the training examples have to judge the run themselves.
    return Problem(seed, coding, part(rows[~aside]), part(rows[aside] if aside.any() else rows))


def hold_out(strata: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of about ``fraction`` of the rows, in proportion by stratum, that leaves each stratum a row.

    It is empty if that would be one row, or fewer than there are strata to draw on. Such a set holds only
    the classes that training is then short of, and so favours a network that has learnt nothing.
    """
    n = len(strata)
    shuffled = rng.permutation(n)
    _, codes, counts = np.unique(strata[shuffled], return_inverse=True, return_counts=True)
    rank = np.empty(n)
    rank[np.argsort(codes, kind="stable")] = np.arange(n) - np.repeat(counts.cumsum() - counts, counts)
    spare = rank < counts[codes] - 1
    # Rows queue by how far through their own stratum they are, so any head of the queue is in proportion.
    queue = shuffled[spare][np.argsort(((rank + 0.5) / counts[codes])[spare], kind="stable")]
    aside = np.zeros(n, bool)
    if (wanted := round(fraction * n)) >= max(2, (counts > 1).sum()):
        aside[queue[:wanted]] = True
    return aside


def _as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**32))
    raise InputError(
        f"random_state must be a whole number from 0, a generator or None, not {random_state!r}."
    )


def _as_weights(sample_weight: Any, n: int) -> np.ndarray:
    weights = np.ones(n) if sample_weight is None else np.asarray(on_host(sample_weight), np.float64)
    if weights.shape != (n,):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of {n} examples."
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise InputError("sample_weight has negative, missing or infinite values. Give numbers from 0 up.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give at least one example a weight above zero.")
    return weights
