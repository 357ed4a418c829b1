"""Many runs of one MLP shape trained as one, by batched products and hand-written gradients.

Tensors are (runs, examples, units). Nothing is ever summed across runs, so one that diverges harms no other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from enoughdata.networks._first_layer import Direct, Gram
from enoughdata.networks._optimizers import optimizer_for
from enoughdata.networks._problem import Problem, Stream, stream
from enoughdata.networks._schedule import Schedule
from enoughdata.networks._targets import measure

# Validation rows in one product. It is fixed, so that no run's arithmetic depends on the size of its stack.
_VALIDATION_ROWS = 64


@dataclass(frozen=True, eq=False)
class Start:
    """One fit, ready to train. ``later`` holds each further layer's weights (out, in) and bias (1, out)."""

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
        self._runs = list(runs)
        self._starts = list(dict.fromkeys(start for start, _ in runs))
        self._fit_of_run = np.array([self._starts.index(start) for start, _ in runs])
        self._shufflers = [stream(start.problem.seed, Stream.BATCHES) for start in self._starts]

        start, schedule = runs[0]
        self._protocol, self._batch_size, self._device = schedule.protocol, schedule.batch_size, start.device
        self._relu, self._squared = start.relu, start.problem.coding.squared
        self._gram, self._later = isinstance(start.first, Gram), len(start.first.start)
        self._n, self._rows = len(start.problem.train), len(start.first.table)

        tables = [start.first.table for start in self._starts]
        self._table = self._tensor(np.concatenate(tables) if len(tables) > 1 else tables[0])
        parts = [[part for part in (s.problem.train, s.problem.validation) if part] for s in self._starts]
        self._targets = np.concatenate([part.targets for pair in parts for part in pair])
        self._weights = np.concatenate([part.weights for pair in parts for part in pair])
        by_run = [start.parameters for start, _ in runs]
        self._parameters = [self._tensor(np.stack(arrays)) for arrays in zip(*by_run, strict=True)]
        self._kept = [torch.empty_like(parameter) for parameter in self._parameters]
        self._optimizer = optimizer_for(self._protocol)(self._parameters, self._protocol)

    def train(self) -> Iterator[tuple[Schedule, list[np.ndarray]]]:
        """Yield each run with its kept parameters as it ends, and go on without it."""
        while self._runs:
            measured = self._epoch()
            schedules = [schedule for _, schedule in self._runs]
            improved = [run for run, schedule in enumerate(schedules) if schedule.end_epoch(measured[run])]
            chosen = self._tensor(np.array(improved, np.int64))
            for kept, parameter in zip(self._kept, self._parameters, strict=True):
                kept.copy_(parameter) if len(improved) == len(kept) else kept.index_copy_(
                    0, chosen, parameter[chosen]
                )
            for run, schedule in enumerate(schedules):
                if schedule.outcome:
                    yield schedule, [kept[run].cpu().numpy().copy() for kept in self._kept]
            if any(schedule.outcome for schedule in schedules):
                self._keep([run for run, schedule in enumerate(schedules) if not schedule.outcome])

    def _keep(self, runs: list[int]) -> None:
        self._runs, self._fit_of_run = [self._runs[run] for run in runs], self._fit_of_run[runs]
        chosen = self._tensor(np.array(runs, np.int64))
        self._optimizer.keep(chosen)
        self._kept = [kept[chosen] for kept in self._kept]

    def _epoch(self) -> list[dict[str, float]]:
        """Train for an epoch, and give each run's losses and errors."""
        n, size, count = self._n, self._batch_size, len(self._runs)
        rates = np.array([schedule.rate for _, schedule in self._runs], np.float32)
        self._optimizer.set_rates(self._tensor(rates[:, None, None]))
        order = np.stack([shuffler.permutation(n) for shuffler in self._shufflers])[self._fit_of_run]
        first_rows = self._rows * self._fit_of_run[:, None]
        rows = first_rows + order

        # What turns softmax(f) - t, or f - t, into the gradient of the batch's mean loss.
        shares = self._weights[rows] / np.minimum(size, n - np.arange(n) // size * size)
        shares *= 2 / self._targets.shape[1] if self._squared else 1
        scales = self._tensor(shares.astype(np.float32)[..., None]) * self._optimizer.gain
        batches = zip(
            self._flat_batches(rows, size),
            self._flat_batches(n * np.arange(count)[:, None] + order, size),
            self._tensor(self._targets[rows]).split(size, 1),
            scales.split(size, 1),
            strict=True,
        )
        seen = {"train": (rows, [self._step(*batch) for batch in batches])}
        if self._rows > n:
            rows = first_rows + np.arange(n, self._rows)
            seen["validation"] = (
                rows,
                [self._forward(b)[-1] for b in self._flat_batches(rows, _VALIDATION_ROWS)],
            )

        columns = {}
        for name, (rows, outputs) in seen.items():
            codings = [start.problem.coding for start, _ in self._runs]
            columns |= measure(
                name,
                torch.cat(outputs, 1),
                self._targets[rows],
                self._weights[rows],
                codings,
                self._protocol.margin,
            )
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def _forward(self, rows: Tensor) -> list[Tensor]:
        """What goes into each layer for these rows of the table, and last the outputs."""
        parameters = self._parameters
        x = self._table.index_select(0, rows).view(len(self._runs), -1, self._table.shape[1])
        if self._gram:
            x, initial = x.split_with_sizes([self._n, x.shape[2] - self._n], 2)
            z = torch.baddbmm(
                initial * parameters[1] if self._protocol.weight_decay else initial, x, parameters[0]
            )
        else:
            z = torch.bmm(x, parameters[0])
        layers = [x, z]
        for index in range(self._later, len(parameters), 2):
            z = torch.baddbmm(parameters[index + 1], z.relu_() if self._relu else z, parameters[index].mT)
            layers.append(z)
        return layers

    def _step(self, rows: Tensor, places: Tensor, targets: Tensor, scales: Tensor) -> Tensor:
        """One update from the table's ``rows``, which are ``places`` in the stacked A. Gives the outputs."""
        x, *hidden, outputs = self._forward(rows)
        delta = (outputs - targets if self._squared else outputs.softmax(2).sub_(targets)).mul_(scales)
        later = []
        for index, h in zip(range(len(self._parameters) - 2, 0, -2), reversed(hidden), strict=False):
            later.append((index, delta, h))
            delta = torch.bmm(delta, self._parameters[index])
            if self._relu:
                delta = torch.ops.aten.threshold_backward.default(delta, h, 0)

        sums = self._optimizer.open()
        if self._gram:
            sums[0].flatten(0, 1).index_add_(0, places, delta.flatten(0, 1))
        else:
            sums[0].baddbmm_(x.mT, delta)
        for index, delta, h in later:
            sums[index].baddbmm_(delta.mT, h)
            sums[index + 1].add_(delta.sum(1, keepdim=True))
        self._optimizer.close()
        if bound := self._protocol.max_norm:
            weights = self._parameters[-2] if later else self._parameters[0][:, :-1].mT
            weights.mul_((bound / torch.linalg.vector_norm(weights, dim=2, keepdim=True)).clamp_(max=1))
        return outputs

    def _flat_batches(self, rows: np.ndarray, size: int) -> tuple[Tensor, ...]:
        """Shape (runs, n) to one vector for each batch, which lists each run's share in turn."""
        count, whole = len(rows), rows.shape[1] // size * size
        full = rows[:, :whole].reshape(count, -1, size).transpose(1, 0, 2)
        return self._tensor(np.concatenate([full.ravel(), rows[:, whole:].ravel()])).split(count * size)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
