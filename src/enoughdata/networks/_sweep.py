"""Sorting the grids of many MLP fits into stacks of bounded size."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from enoughdata.networks._first_layer import cheapest_form
from enoughdata.networks._hardware import explaining_memory, within_thread_limit
from enoughdata.networks._optimizers import optimizer_for
from enoughdata.networks._problem import Problem, Stream, stream
from enoughdata.networks._protocol import Protocol
from enoughdata.networks._schedule import Schedule, winner
from enoughdata.networks._stack import VALIDATION_ROWS, Stack, Start

# What the runs of one stack may take. On a CPU, a stack that outgrows the cache only gets slower.
_CPU_STACK_BYTES = 2**24
_ACCELERATOR_STACK_BYTES = 2**30


def glorot_weights(widths: Sequence[int], seed: int) -> list[np.ndarray]:
    """Each layer's weights (in, out), from ``U(-u, u)`` with ``u = √(6 / (in + out))``."""
    rng, layers = stream(seed, Stream.WEIGHTS), []
    # Last layer first, so that inputs of any width share the draws of the layers they have in common.
    for shape in reversed(list(pairwise(widths))):
        weights = rng.random(shape, np.float32)
        weights -= 0.5
        weights *= 2 * (6 / sum(shape)) ** 0.5
        layers.append(weights)
    return layers[::-1]


def prepare(
    X: Any, problem: Problem, protocol: Protocol, hidden: Sequence[int], relu: bool, device: str
) -> Start:
    """A fit's starting point. ``X`` is in single precision: the training rows, then any validation rows."""
    widths, n = [X.shape[1], *hidden, problem.coding.width], len(problem.train)
    first, *others = glorot_weights(widths, problem.seed)
    later = [array for w in others for array in (w.T.copy(), np.zeros_like(w[:1]))]
    return Start(problem, cheapest_form(X.shape[0], n, widths, protocol)(X, n, first), later, relu, device)


def kind(start: Start, protocol: Protocol) -> tuple:
    """Fits of one kind can be stacked. In the Gram form, the width of the inputs is no part of it."""
    coding, shapes = start.problem.coding, tuple(array.shape for array in start.parameters)
    counts = len(start.problem.train), len(start.first.table)
    return (
        shapes,
        counts,
        type(coding),
        coding.squared,
        start.relu,
        start.device,
        protocol.replace(learning_rate=1),
    )


class Search:
    """One fit's grid, and the parameters of the best run to have ended."""

    def __init__(self, start: Start, protocol: Protocol) -> None:
        self.start, self.protocol = start, protocol
        self.schedules = [Schedule(protocol, *point) for point in protocol.grid(len(start.problem.train))]
        self._parameters: list[np.ndarray] = []

    def offer(self, schedule: Schedule, parameters: list[np.ndarray]) -> None:
        if schedule.outcome != "diverged" and schedule is winner([s for s in self.schedules if s.outcome]):
            self._parameters = parameters

    def result(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The chosen run's weights (in, out) and biases (out,), by layer."""
        winner(self.schedules)  # Raises if there is none.
        count = len(self.start.first.start)
        weights, bias = self.start.first.weights_and_bias(self._parameters[:count])
        later = self._parameters[count:]
        return [weights, *(w.T for w in later[::2])], [bias, *(b[0] for b in later[1::2])]


def train_together(searches: Sequence[Search]) -> None:
    """Run every grid point of these searches, which are of one `kind`."""
    owners = {schedule: search for search in searches for schedule in search.schedules}
    by_batch_size = defaultdict(list)
    for schedule, search in owners.items():
        by_batch_size[schedule.batch_size].append((search.start, schedule))
    for batch_size, runs in by_batch_size.items():
        stacks = -(-len(runs) // _runs_in_stack(searches[0], batch_size))
        for indices in np.array_split(np.arange(len(runs)), stacks):
            with within_thread_limit(), explaining_memory(searches[0].start.device):
                for schedule, parameters in Stack([runs[index] for index in indices]).train():
                    owners[schedule].offer(schedule, parameters)


def _runs_in_stack(search: Search, batch_size: int) -> int:
    start = search.start
    rows, columns = start.first.table.shape
    parameters = sum(array.size for array in start.parameters) * (2 + optimizer_for(search.protocol).buffers)
    at_once = max(batch_size, min(VALIDATION_ROWS, rows - len(start.problem.train)))
    batch = at_once * (columns + 3 * sum(array.shape[1] for array in start.parameters))
    epoch = rows * (4 * start.problem.coding.width + 12)
    budget = _CPU_STACK_BYTES if start.device == "cpu" else _ACCELERATOR_STACK_BYTES
    return max(1, budget // (4 * (parameters + batch + epoch)))
