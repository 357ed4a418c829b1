"""How many labels to buy, from the probability that each size reaches the goal."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from enoughdata._errors import InputError


@dataclass(frozen=True)
class Plan:
    """What to collect for a goal.

    Attributes
    ----------
    chance
        The probability that any size up to 100 times the present one reaches the goal.
    more
        The examples to add for the wanted ``confidence``; None if no size gives that much.
    batches
        With a label cost and a penalty: the examples to add in each round. Measure again after each, and stop
        once the goal is met. It is empty where buying costs more than it can be expected to save.
    expected_cost, miss_chance
        Of following ``batches``: the labels and the penalty together, and the probability of missing the goal.
    """

    chance: float
    confidence: float
    more: int | None
    batches: tuple[int, ...] | None = None
    expected_cost: float | None = None
    miss_chance: float | None = None


def read_confidence(confidence: float) -> float:
    """The confidence as a probability. 90 means 90%."""
    if not isinstance(confidence, Real) or not (0 < confidence < 1 or 50 <= confidence < 100):
        raise InputError(f"The confidence is a probability between 0 and 1, such as 0.8; got {confidence!r}.")
    if confidence < 1:
        return confidence
    return confidence / 100


def check_plan_options(label_cost: float | None, penalty: float | None, rounds: int) -> None:
    """Refuse options from which no plan can be made."""
    if label_cost is None and penalty is not None:
        raise InputError("The cheapest plan needs both a cost per label and a penalty for missing the goal.")
    if not all(isinstance(amount, Real | None) for amount in (label_cost, penalty)):
        raise InputError(
            f"The cost per label and the penalty are numbers; got {label_cost!r} and {penalty!r}."
        )
    if label_cost is not None and not (0 < label_cost < math.inf and 0 <= (penalty or 0) < math.inf):
        raise InputError("Give the cost per label and the penalty as positive amounts, in one currency.")
    if rounds < 1:
        raise InputError(f"A plan needs at least one round; got {rounds}.")


def make_plan(
    sizes: np.ndarray,
    reached: np.ndarray,
    have: float,
    confidence: float,
    label_cost: float | None,
    penalty: float | None,
    rounds: int,
) -> Plan:
    """Plan from ``reached``, the probability that the goal is met at or before each of the ``sizes``."""
    confidence = read_confidence(confidence)
    check_plan_options(label_cost, penalty, rounds)
    if have <= 0:
        raise InputError(f"have is the number of labelled examples in hand, from 1 up; got {have}.")

    chance = float(reached[-1])
    totals = np.unique(np.append(np.ceil(sizes[sizes > have] - 1e-6), have))
    reached = np.interp(totals, sizes, reached)
    more = None
    if chance >= confidence:
        first = int(np.argmax(reached >= confidence))
        step = slice(max(first - 1, 0), first + 1)
        more = math.ceil(np.interp(confidence, reached[step], totals[step]) - have)
    if label_cost is None or penalty is None:
        return Plan(chance, confidence, more)
    stops, cost = cheapest_stops(totals, 1 - reached, label_cost, penalty, rounds)
    batches = tuple(np.ceil(np.diff(totals[stops])).astype(int).tolist())
    return Plan(chance, confidence, more, batches, cost, float(1 - reached[stops[-1]]))


def cheapest_stops(
    totals: np.ndarray, unmet: np.ndarray, label_cost: float, penalty: float, rounds: int
) -> tuple[list[int], float]:
    """The positions among ``totals`` at which to measure, from the first, and their expected cost.

    A batch is paid for only while the goal is unmet, so stops n₀ < n₁ < … < n_T cost, in expectation,

        Σ label_cost · (n_t − n_{t−1}) · unmet(n_{t−1})  +  penalty · unmet(n_T),

    which dynamic programming minimises from the last round backwards.
    """
    added = totals[None, :] - totals[:, None]
    batch_cost = np.where(added >= 0, label_cost * added * unmet[:, None], np.inf)
    to_go = penalty * unmet
    next_stops = []
    for _ in range(min(rounds, len(totals))):
        options = batch_cost + to_go
        next_stops.append(options.argmin(axis=1))
        to_go = options.min(axis=1)
    stops = [0]
    for next_stop in reversed(next_stops):
        stops.append(int(next_stop[stops[-1]]))
    return sorted(set(stops)), float(to_go[0])
