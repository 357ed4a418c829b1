"""Training any module with autograd, one epoch at a time, and searching a grid of such runs."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from enoughdata._errors import InputError
from enoughdata.networks._hardware import seeded
from enoughdata.networks._inputs import Inputs, as_tensor
from enoughdata.networks._layers import output_layer
from enoughdata.networks._problem import Part, Problem, Stream, stream
from enoughdata.networks._protocol import ADADELTA_EPSILON, ADADELTA_RHO, Protocol
from enoughdata.networks._schedule import Schedule
from enoughdata.networks._targets import Classes, Coding, losses, measure

# Input numbers in one batch without gradients. On a CPU, larger batches fall out of the cache.
_CPU_BATCH_VALUES = 2**16
_ACCELERATOR_BATCH_VALUES = 2**22
# Halving first compares runs after this many epochs. Any sooner, many have not left their start.
_FIRST_RUNG = 4


class Forward:
    """Feeds batches to a module, on its device and in the type that it takes."""

    def __init__(self, module: nn.Module, coding: Coding, device: str) -> None:
        self.module, self.coding, self.device = module.to(device), coding, device
        self._tokens = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in module.modules())

    def __call__(self, batch: np.ndarray) -> Tensor:
        """Outputs of shape (batch, outputs)."""
        outputs = self.module(as_tensor(batch, self.device, tokens=self._tokens))
        outputs = getattr(outputs, "logits", outputs)
        n, width, classify = len(batch), self.coding.width, isinstance(self.coding, Classes)
        shape = tuple(outputs.shape) if isinstance(outputs, Tensor) else None
        if shape == (n, width):
            return outputs
        if shape in [(n,), (n, 1)] or (shape == () and n == 1):
            if width == 1:
                return outputs.reshape(n, 1)
            if width == 2 and classify:
                return nn.functional.pad(outputs.reshape(n, 1), (1, 0))
        found = f"a {type(outputs).__name__}" if shape is None else f"shape {shape}"
        raise InputError(
            f"For {n} examples the module gave {found}, but a tensor of shape {(n, width)} is needed: one "
            f"output for each {'class' if classify else 'target'}. End it with nn.Linear(..., {width}), or "
            "build it with a function of (input_shape, n_outputs), which also suits subsets that lack a "
            f"class. If this is not {'classification' if classify else 'regression'}, set task."
        )

    def infer(self, inputs: Inputs, rows: np.ndarray) -> Iterator[Tensor]:
        """The outputs for ``rows``, in batches, with dropout off and no gradients."""
        self.module.eval()
        for batch in inputs.chunks(
            rows, _CPU_BATCH_VALUES if self.device == "cpu" else _ACCELERATOR_BATCH_VALUES
        ):
            with torch.no_grad():
                outputs = self(batch)
            yield outputs


@dataclass(frozen=True, eq=False)
class Setting:
    """What the runs of one grid share. ``watched`` holds the sets that are measured after each epoch."""

    start: nn.Module
    problem: Problem
    inputs: Inputs
    watched: dict[str, tuple[Inputs, Part]]
    device: str


class Run:
    """One grid point in training. Pausing it between epochs changes nothing."""

    def __init__(self, setting: Setting, schedule: Schedule) -> None:
        self.setting, self.schedule = setting, schedule
        self.module = deepcopy(setting.start)
        self._forward = Forward(self.module, setting.problem.coding, setting.device)
        self._optimizer = _optimizer(self.module, schedule.protocol)
        self._bounded = output_layer(self.module)[1].weight if schedule.protocol.max_norm else None
        self._shuffler = stream(setting.problem.seed, Stream.BATCHES)
        self._dropout = stream(setting.problem.seed, Stream.DROPOUT)
        self._kept: dict[str, Tensor] = {}

    def train(self, until: float = math.inf) -> "Run":
        """Go on to the end, or until that many epochs are complete."""
        while not self.schedule.outcome and len(self.schedule.history) < until:
            with seeded(int(self._dropout.integers(2**32)), self.setting.device):
                measured = self._epoch()
            if self.schedule.end_epoch(measured):
                self._kept = deepcopy(self.module.state_dict())
        return self

    def result(self) -> nn.Module:
        """The module with its kept weights."""
        self.module.load_state_dict(self._kept)
        self.module.zero_grad()
        return self.module.eval()

    def _epoch(self) -> dict[str, float]:
        train, device = self.setting.problem.train, self.setting.device
        self.module.train()
        self._optimizer.param_groups[0]["lr"] = self.schedule.rate
        order, seen = self._shuffler.permutation(len(train)), []
        for batch in self._batches(order):
            outputs = self._forward(self.setting.inputs.read(train.rows[batch]))
            targets = torch.from_numpy(train.targets[batch]).to(device)
            weights = torch.from_numpy(train.weights[batch]).float().to(device)
            self._optimizer.zero_grad()
            (losses(outputs, targets, self._forward.coding.squared) * weights).mean().backward()
            self._optimizer.step()
            if self._bounded is not None:
                self._bounded.detach().renorm_(2, 0, self.schedule.protocol.max_norm or 0)
            seen.append(outputs.detach())

        measured = self._measure("train", torch.cat(seen)[np.argsort(order)], train)
        if math.isfinite(measured["train_loss"]):
            for name, (inputs, part) in self.setting.watched.items():
                measured |= self._measure(name, torch.cat(list(self._forward.infer(inputs, part.rows))), part)
        return measured

    def _batches(self, order: np.ndarray) -> list[np.ndarray]:
        size = self.schedule.batch_size
        # Batch normalisation is undefined on one example, so a last one left over joins the batch before.
        normalises = any(
            isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in self.module.modules()
        )
        return np.split(order, range(size, len(order) - normalises, size))

    def _measure(self, name: str, outputs: Tensor, part: Part) -> dict[str, float]:
        one_run = outputs[None], part.targets[None], part.weights[None], [self._forward.coding]
        return {
            key: value for key, (value,) in measure(name, *one_run, self.schedule.protocol.margin).items()
        }


def _optimizer(module: nn.Module, protocol: Protocol) -> torch.optim.Optimizer:
    trained, decay = [p for p in module.parameters() if p.requires_grad], protocol.weight_decay
    if not trained:
        raise InputError("The module has no parameters to train. Leave at least one layer unfrozen.")
    if protocol.optimizer == "sgd":
        return torch.optim.SGD(trained, momentum=protocol.momentum, weight_decay=decay)
    if protocol.optimizer == "adam":
        return torch.optim.Adam(trained, weight_decay=decay, fused=True)
    return torch.optim.Adadelta(trained, rho=ADADELTA_RHO, eps=ADADELTA_EPSILON, weight_decay=decay)


def search_all(start: Callable[[Schedule], Run], schedules: Sequence[Schedule]) -> Run:
    """Train every point to its end, holding only the best so far and the one in training."""
    return min((start(schedule).train() for schedule in schedules), key=lambda run: run.schedule.score)


def search_by_halving(start: Callable[[Schedule], Run], schedules: Sequence[Schedule]) -> Run:
    """Successive halving: each time that the epochs double, only the better half of the runs goes on."""
    runs, rung = [start(schedule) for schedule in schedules], _FIRST_RUNG
    while len(runs) > 1:
        runs = sorted((run.train(until=rung) for run in runs), key=lambda run: run.schedule.score)
        for run in runs[math.ceil(len(runs) / 2) :]:
            run.schedule.outcome = run.schedule.outcome or "dropped"
        runs, rung = runs[: math.ceil(len(runs) / 2)], 2 * rung
    return runs[0].train()
