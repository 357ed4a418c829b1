"""Many runs of one MLP shape trained as one, by batched products and hand-written gradients.

Arrays are (runs, examples, units). Nothing is ever summed across runs, so one that diverges harms no other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from enoughdata.networks._arrays import Array, arrays_on
from enoughdata.networks._first_layer import Direct, Gram
from enoughdata.networks._optimizers import optimizer_for
from enoughdata.networks._problem import Problem, Stream, stream
from enoughdata.networks._schedule import Schedule
from enoughdata.networks._targets import measure

# Validation rows in one product. It is fixed, so that no run's arithmetic depends on the size of its stack.
VALIDATION_ROWS = 256


@dataclass(frozen=True, eq=False)
class Start:
    """One fit's data and initial weights. ``later`` holds each further layer's weights (out, in) and bias (1, out)."""

    problem: Problem
    first: Direct | Gram
    later: list[np.ndarray]
    relu: bool
    device: str

    @property
    def parameters(self) -> list[np.ndarray]:
        return [*self.first.start, *self.later]


class Stack:
    """Runs that share their shapes, their batch size and all of their protocol but the learning rate."""

    def __init__(self, runs: Sequence[tuple[Start, Schedule]]) -> None:
        start, schedule = runs[0]
        self._protocol, self._batch_size = schedule.protocol, schedule.batch_size
        self._relu, self._squared = start.relu, start.problem.coding.squared
        self._gram, self._first_count = isinstance(start.first, Gram), len(start.first.start)
        self._n, self._rows = len(start.problem.train), len(start.first.table)
        self._arrays = arrays_on(start.device)
        self._xp, put = self._arrays.xp, self._arrays.put

        # The runs of one fit share its examples, which lie fit after fit in one table.
        fits = list(dict.fromkeys(start for start, _ in runs))
        self._runs, self._fit_of_run = list(runs), np.array([fits.index(start) for start, _ in runs])
        self._shufflers = [stream(fit.problem.seed, Stream.BATCHES) for fit in fits]
        self._table = put(
            np.concatenate([fit.first.table for fit in fits]) if fits[1:] else start.first.table
        )
        parts = [part for fit in fits for part in (fit.problem.train, fit.problem.validation) if part]
        self._targets = np.concatenate([part.targets for part in parts])
        self._weights = np.concatenate([part.weights for part in parts])

        by_run = [start.parameters for start, _ in runs]
        self._parameters = [put(np.stack(arrays)) for arrays in zip(*by_run, strict=True)]
        self._kept = [self._xp.zeros_like(parameter) for parameter in self._parameters]
        self._optimizer = optimizer_for(self._protocol)(self._parameters, self._protocol, self._xp)
        self._zero = put(np.zeros((), np.float32))

    def train(self) -> Iterator[tuple[Schedule, list[np.ndarray]]]:
        """Yield each run with its kept parameters as it ends, and go on without it."""
        while self._runs:
            with np.errstate(all="ignore"):  # A run that diverges is told by its loss.
                measured = self._epoch()
            for run, (_, schedule) in enumerate(self._runs):
                if schedule.end_epoch(measured[run]):
                    for kept, parameter in zip(self._kept, self._parameters, strict=True):
                        kept[run] = parameter[run]
                if schedule.outcome:
                    yield schedule, [self._arrays.get(kept[run]).copy() for kept in self._kept]
            going = [run for run, (_, schedule) in enumerate(self._runs) if not schedule.outcome]
            if len(going) < len(self._runs):
                self._keep(going)

    def _keep(self, runs: list[int]) -> None:
        self._runs, self._fit_of_run = [self._runs[run] for run in runs], self._fit_of_run[runs]
        chosen = self._arrays.put(np.array(runs, np.int64))
        self._optimizer.keep(chosen)
        self._kept = [kept[chosen] for kept in self._kept]

    def _epoch(self) -> list[dict[str, float]]:
        """Train for an epoch, and give each run's losses and errors."""
        n, size, put = self._n, self._batch_size, self._arrays.put
        rates = np.array([schedule.rate for _, schedule in self._runs], np.float32)
        self._optimizer.set_rates(put(rates[:, None, None]))
        order = np.stack([shuffler.permutation(n) for shuffler in self._shufflers])[self._fit_of_run]
        rows = self._rows * self._fit_of_run[:, None] + order
        places = n * np.arange(len(order))[:, None] + order

        # What turns softmax(f) - t, or f - t, into the gradient of the batch's mean loss.
        shares = self._weights[rows] / np.minimum(size, n - np.arange(n) // size * size)
        shares *= 2 / self._targets.shape[1] if self._squared else 1
        scales = put(shares.astype(np.float32)[..., None]) * self._optimizer.gain
        examples = put(rows), put(places), put(self._targets[rows]), scales
        outputs = [self._step(*(array[:, at : at + size] for array in examples)) for at in range(0, n, size)]
        columns = self._measure("train", rows, outputs)

        if self._rows > n:
            rows = self._rows * self._fit_of_run[:, None] + np.arange(n, self._rows)
            batches = np.split(rows, range(VALIDATION_ROWS, rows.shape[1], VALIDATION_ROWS), axis=1)
            columns |= self._measure("validation", rows, [self._forward(put(b))[-1] for b in batches])
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def _measure(self, name: str, rows: np.ndarray, outputs: list[Array]) -> dict[str, list[float]]:
        joined = torch.as_tensor(self._xp.concatenate(outputs, 1))
        codings = [start.problem.coding for start, _ in self._runs]
        return measure(name, joined, self._targets[rows], self._weights[rows], codings, self._protocol.margin)

    def _forward(self, rows: Array) -> list[Array]:
        """What goes into each layer for these rows (runs, batch) of the table, and last the outputs."""
        if len(self._shufflers) == 1:  # Runs of one fit, whose rows are all the same.
            x = self._arrays.take(self._table, rows[0])
            x = self._xp.broadcast_to(x, (len(rows), *x.shape))
        else:
            x = self._arrays.take(self._table, rows)
        parameters = self._parameters
        if self._gram:
            z, initial = x[..., : self._n] @ parameters[0], x[..., self._n :]
            z += initial * parameters[1] if self._protocol.weight_decay else initial
        else:
            z = x @ parameters[0]
        layers = [x, z]
        for index in range(self._first_count, len(parameters), 2):
            if self._relu:
                self._xp.maximum(z, self._zero, out=z)
            z = z @ parameters[index].mT
            z += parameters[index + 1]
            layers.append(z)
        return layers

    def _step(self, rows: Array, places: Array, targets: Array, scales: Array) -> Array:
        """One update from the table's ``rows``, which are ``places`` in the stacked A. Gives the outputs."""
        x, *hidden, outputs = self._forward(rows)
        delta = (outputs if self._squared else self._softmax(outputs)) - targets
        delta *= scales
        later = []
        for index, h in zip(range(len(self._parameters) - 2, 0, -2), reversed(hidden), strict=False):
            later.append((index, delta, h))
            delta = delta @ self._parameters[index]
            if self._relu:
                delta *= h > self._zero

        sums = self._optimizer.open()
        if self._gram:
            A = sums[0].reshape(-1, delta.shape[2])
            delta += self._arrays.take(A, places)
            A[places] = delta
        else:
            self._arrays.add_product(sums[0], x, delta)
        for index, delta, h in later:
            self._arrays.add_product(sums[index], delta, h)
            sums[index + 1] += delta.sum(1, keepdims=True)
        self._optimizer.close()
        if bound := self._protocol.max_norm:
            weights = self._parameters[-2] if later else self._parameters[0][:, :-1].mT
            weights /= (self._xp.sqrt((weights * weights).sum(2, keepdims=True)) / bound).clip(min=1)
        return outputs

    def _softmax(self, outputs: Array) -> Array:
        odds = self._xp.exp(outputs - self._xp.amax(outputs, 2, keepdims=True))
        odds /= odds.sum(2, keepdims=True)
        return odds
