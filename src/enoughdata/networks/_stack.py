"""Many runs of one MLP shape, trained together by batched matrix products.

Every array has the runs on its first axis, as in (runs, examples, units). Nothing is summed across runs, so one
that diverges harms no other.

The arrays are NumPy's on the CPU and PyTorch's on other devices. NumPy multiplies each run's matrices by a BLAS
call of their own, so that a run's result is the same to the bit in any stack. PyTorch's batched products round
differently with a matrix's place in memory.

The first layer has two exact forms, `Direct` and `Gram`. Either is a ``table`` with a row for each example, times
a matrix of parameters.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.linalg.blas import sgemm
from sklearn.utils.extmath import safe_sparse_dot

from enoughdata.networks._problem import Problem, Stream, loss_and_error, stream
from enoughdata.networks._protocol import ADADELTA_EPSILON, ADADELTA_RHO, Protocol, Schedule

# An array of whichever library is in use.
Array = Any

# From this many entries up, adding a product in place saves more than a call for each run costs.
_LARGE_MATRIX = 2**13

# The Gram matrix grows with the square of the examples. Past this size, memory matters more than time.
_GRAM_BYTES = 2**29
# Early stopping makes the number of epochs unknown beforehand, so costs are compared over at most this many.
_LIKELY_EPOCHS = 30

# PyTorch's defaults.
_ADAM_BETAS = (0.9, 0.999)
_ADAM_EPSILON = 1e-8

# Validation rows in one product. It is fixed, so that no run's arithmetic depends on the size of its stack.
VALIDATION_ROWS = 256


class NumPyArrays:
    """The few operations that NumPy and PyTorch spell differently. All others are taken from ``xp``."""

    xp: Any = np

    def put(self, array: np.ndarray) -> Array:
        return array

    def get(self, array: Array) -> np.ndarray:
        return array

    def take(self, array: Array, rows: Array) -> Array:
        return array.take(rows, axis=0)

    def add_product(self, sums: Array, left: Array, right: Array) -> None:
        """``sums += leftᵀ right``, for each run."""
        if sums.shape[1] * sums.shape[2] < _LARGE_MATRIX:
            sums += left.mT @ right
            return
        # BLAS stores matrices by columns, so it sees each of these transposed.
        for into, a, b in zip(sums.mT, right.mT, left.mT, strict=True):
            sgemm(1, a, b, 1, into, trans_b=True, overwrite_c=True)


class TorchArrays:
    """The operations of `NumPyArrays`, on one of PyTorch's devices."""

    xp: Any = torch

    def __init__(self, device: str) -> None:
        self.device = device

    def put(self, array: np.ndarray) -> Array:
        return torch.from_numpy(array).to(self.device)

    def get(self, array: Array) -> np.ndarray:
        return array.cpu().numpy()

    def take(self, array: Array, rows: Array) -> Array:
        return array[rows]

    def add_product(self, sums: Array, left: Array, right: Array) -> None:
        sums.baddbmm_(left.mT, right)


def arrays_on(device: str) -> NumPyArrays | TorchArrays:
    """The library for a device."""
    return NumPyArrays() if device == "cpu" else TorchArrays(device)


class Direct:
    """The weights themselves. The table is ``[X, 1]``, so the bias is their last row."""

    def __init__(self, X: Any, n: int, weights: np.ndarray) -> None:
        self.table = np.ones((X.shape[0], X.shape[1] + 1), np.float32)
        self.table[:, :-1] = X.toarray() if sparse.issparse(X) else X
        self.start = [np.vstack([weights, np.zeros_like(weights[:1])])]
        self.nbytes = self.table.nbytes + self.start[0].nbytes

    def weights_and_bias(self, parameters: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return parameters[0][:-1], parameters[0][-1]


class Gram:
    """The weights as ``W = c W₀ + XᵀA`` and the bias as ``1ᵀA``, which is all that SGD can make of them.

    The pre-activations are then ``c XW₀ + KA`` with ``K = XXᵀ + 1``, so the table is ``[K, XW₀]`` and a step
    costs the same at any input width. A batch's gradient ``Xᵀδ`` is δ added to the batch's rows of A.
    Momentum and weight decay are linear, so they act on A and c just as they would on W.
    """

    def __init__(self, X: Any, n: int, weights: np.ndarray) -> None:
        self._train = X[:n]
        self._initial = weights
        self.table = np.empty((X.shape[0], n + weights.shape[1]), np.float32)
        # In two products, since BLAS does a symmetric one in half the time.
        self.table[:n, :n] = safe_sparse_dot(self._train, self._train.T, dense_output=True) + 1
        self.table[n:, :n] = safe_sparse_dot(X[n:], self._train.T, dense_output=True) + 1
        self.table[:, n:] = X @ weights
        self.start = [np.zeros((n, weights.shape[1]), np.float32), np.ones((1, 1), np.float32)]
        self.nbytes = self.table.nbytes + weights.nbytes + 4 * X.size

    def weights_and_bias(self, parameters: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        A, c = parameters
        weights = self._train.T @ A
        weights += c * self._initial
        return weights, A.sum(axis=0)


def cheapest_form(rows: int, n: int, widths: list[int], protocol: Protocol) -> type[Direct | Gram]:
    """Of the exact forms, the one with fewer multiplications. ``widths`` runs from input to output."""
    bounded = protocol.max_norm is not None and len(widths) == 2
    if protocol.optimizer != "sgd" or bounded or 4 * rows * n > _GRAM_BYTES:
        return Direct
    inputs, units = widths[:2]
    epochs = len(protocol.grid(n)) * min(protocol.max_epochs, _LIKELY_EPOCHS)
    direct_epoch = (rows + n) * inputs * units
    gram_setup = (rows - n / 2) * n * inputs + direct_epoch
    gram_cost = gram_setup + epochs * rows * n * units
    if gram_cost < epochs * direct_epoch:
        return Gram
    return Direct


class Optimizer:
    """Updates ``parameters`` in place, with ``buffers`` more arrays like each. ``xp`` is their library.

    A step has three parts, so that no gradient needs an array of its own: `open` returns an array for each
    parameter, the caller adds ``gain`` times the gradient to it, and `close` finishes the update.
    """

    buffers = 0

    def __init__(self, parameters: list[Array], protocol: Protocol, xp: Any) -> None:
        self.parameters = parameters
        self.xp = xp
        self.steps = 0
        self.decay = float(protocol.weight_decay)
        self.momentum = float(protocol.momentum)
        self.state = [[xp.zeros_like(parameter) for parameter in parameters] for _ in range(self.buffers)]

    def set_rates(self, rates: Array) -> None:
        """``rates`` has shape (runs, 1, 1)."""
        self.rates = rates
        self.gain = self.xp.ones_like(rates)

    def keep(self, runs: Array) -> None:
        """Forget all but these runs."""
        for arrays in (self.parameters, *self.state):
            arrays[:] = [array[runs] for array in arrays]

    def open(self) -> list[Array]:
        """The arrays that the gradients are added to. They start with the weight decay's share."""
        for parameter, gradient in zip(self.parameters, self.state[0], strict=True):
            self.xp.multiply(parameter, self.decay, out=gradient)
        return self.state[0]

    def close(self) -> None:
        """Move the parameters."""


class _Descent(Optimizer):
    """``w ← (1 - ηλ) w - η g``: gradients go straight into the parameters."""

    def set_rates(self, rates: Array) -> None:
        self.gain = -rates
        self._shrink = 1 - rates * self.decay

    def open(self) -> list[Array]:
        if self.decay:
            for parameter in self.parameters:
                parameter *= self._shrink
        return self.parameters


class _Momentum(Optimizer):
    """``v ← μ v + λ w + g``, ``w ← w - η v``: gradients go straight into the velocities."""

    buffers = 2

    def open(self) -> list[Array]:
        for parameter, velocity, spare in zip(self.parameters, *self.state, strict=True):
            velocity *= self.momentum
            if self.decay:
                velocity += self.xp.multiply(parameter, self.decay, out=spare)
        return self.state[0]

    def close(self) -> None:
        for parameter, velocity, spare in zip(self.parameters, *self.state, strict=True):
            parameter -= self.xp.multiply(velocity, self.rates, out=spare)


class _Adam(Optimizer):
    """``w ← w - η m / (√v + ε)``, with m and v means of g and g² whose weights decay by β₁ and β₂.

    The weighted sums are stored; the sums of the weights, ``(1 - βᵗ) / (1 - β)``, are moved into η and ε.
    """

    buffers = 3

    def close(self) -> None:
        self.steps += 1
        first, second = ((1 - beta**self.steps) / (1 - beta) for beta in _ADAM_BETAS)
        rates = self.rates * (math.sqrt(second) / first)
        for parameter, gradient, total, squares in zip(self.parameters, *self.state, strict=True):
            total *= _ADAM_BETAS[0]
            total += gradient
            squares *= _ADAM_BETAS[1]
            squares += self.xp.square(gradient, out=gradient)
            spread = self.xp.sqrt(squares, out=gradient)
            spread += _ADAM_EPSILON * math.sqrt(second)
            move = self.xp.divide(total, spread, out=spread)
            move *= rates
            parameter -= move


class _AdaDelta(Optimizer):
    """``w ← w - η Δ``, ``Δ = g √((u + ε) / (v + ε))``, with u and v the running means of Δ² and g².

    u and v are stored divided by ``1 - ρ``, so ε is too.
    """

    buffers = 5

    def close(self) -> None:
        xp = self.xp
        epsilon = ADADELTA_EPSILON / (1 - ADADELTA_RHO)
        for parameter, move, squares, moves, ratio, spare in zip(self.parameters, *self.state, strict=True):
            squares *= ADADELTA_RHO
            squares += xp.square(move, out=spare)
            xp.divide(xp.add(moves, epsilon, out=ratio), xp.add(squares, epsilon, out=spare), out=ratio)
            move *= xp.sqrt(ratio, out=ratio)
            moves *= ADADELTA_RHO
            moves += xp.square(move, out=spare)
            move *= self.rates
            parameter -= move


def optimizer_for(protocol: Protocol) -> type[Optimizer]:
    """The update rule that the protocol asks for."""
    if protocol.optimizer == "adam":
        return _Adam
    if protocol.optimizer == "adadelta":
        return _AdaDelta
    if protocol.momentum:
        return _Momentum
    return _Descent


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
        self._protocol = schedule.protocol
        self._batch_size = schedule.batch_size
        self._relu = start.relu
        self._squared = start.problem.coding.squared
        self._gram = isinstance(start.first, Gram)
        self._first_count = len(start.first.start)
        self._n = len(start.problem.train)
        self._rows = len(start.first.table)
        self._arrays = arrays_on(start.device)
        self._xp = self._arrays.xp
        put = self._arrays.put

        # The runs of one fit share its examples, which lie fit after fit in one table.
        fits = list(dict.fromkeys(start for start, _ in runs))
        self._runs = list(runs)
        self._fit_of_run = np.array([fits.index(start) for start, _ in runs])
        self._shufflers = [stream(fit.problem.seed, Stream.BATCHES) for fit in fits]
        table = start.first.table
        if len(fits) > 1:
            table = np.concatenate([fit.first.table for fit in fits])
        self._table = put(table)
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
        """Forget all but these runs."""
        self._runs = [self._runs[run] for run in runs]
        self._fit_of_run = self._fit_of_run[runs]
        chosen = self._arrays.put(np.array(runs, np.int64))
        self._optimizer.keep(chosen)
        self._kept = [kept[chosen] for kept in self._kept]

    def _epoch(self) -> list[dict[str, float]]:
        """Train for an epoch, and give each run's losses and errors."""
        n = self._n
        size = self._batch_size
        put = self._arrays.put
        rates = np.array([schedule.rate for _, schedule in self._runs], np.float32)
        self._optimizer.set_rates(put(rates[:, None, None]))
        order = np.stack([shuffler.permutation(n) for shuffler in self._shufflers])[self._fit_of_run]
        rows = self._rows * self._fit_of_run[:, None] + order
        places = n * np.arange(len(order))[:, None] + order

        # What turns softmax(f) - t, or f - t, into the gradient of the batch's mean loss.
        shares = self._weights[rows] / np.minimum(size, n - np.arange(n) // size * size)
        if self._squared:
            shares *= 2 / self._targets.shape[1]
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
        margin = self._protocol.margin
        return loss_and_error(name, joined, self._targets[rows], self._weights[rows], codings, margin)

    def _forward(self, rows: Array) -> list[Array]:
        """What goes into each layer for these rows (runs, batch) of the table, and last the outputs."""
        if len(self._shufflers) == 1:  # Runs of one fit, whose rows are all the same.
            x = self._arrays.take(self._table, rows[0])
            x = self._xp.broadcast_to(x, (len(rows), *x.shape))
        else:
            x = self._arrays.take(self._table, rows)
        parameters = self._parameters
        if self._gram:
            z = x[..., : self._n] @ parameters[0]
            initial = x[..., self._n :]
            if self._protocol.weight_decay:  # Only then does c differ from 1.
                initial = initial * parameters[1]
            z += initial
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
        predicted = outputs if self._squared else self._softmax(outputs)
        delta = predicted - targets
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
        bound = self._protocol.max_norm
        if bound:
            weights = self._parameters[-2] if later else self._parameters[0][:, :-1].mT
            weights /= (self._xp.sqrt((weights * weights).sum(2, keepdims=True)) / bound).clip(min=1)
        return outputs

    def _softmax(self, outputs: Array) -> Array:
        odds = self._xp.exp(outputs - self._xp.amax(outputs, 2, keepdims=True))
        odds /= odds.sum(2, keepdims=True)
        return odds
