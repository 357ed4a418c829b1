"""The update rules of ``torch.optim`` for stacked runs, each run at its own learning rate.

Every tensor has the runs on its first axis. A step has three parts, so that a gradient is formed by the very
product that adds it to where it is needed: `open` names a tensor for each parameter, the caller adds
``gain`` times the gradient to it, and `close` finishes the update.
"""

import math

import torch
from torch import Tensor

from enoughdata.networks._protocol import ADADELTA_EPSILON, ADADELTA_RHO, Protocol

_ADAM_BETAS = (0.9, 0.999)
_ADAM_EPSILON = 1e-8


class Optimizer:
    """Holds ``buffers`` tensors of state for each of the parameters, which it changes in place."""

    buffers = 0

    def __init__(self, parameters: list[Tensor], protocol: Protocol) -> None:
        self.parameters, self.decay, self.momentum = parameters, protocol.weight_decay, protocol.momentum
        self.state = [[torch.zeros_like(parameter) for parameter in parameters] for _ in range(self.buffers)]
        self.steps = 0

    def set_rates(self, rates: Tensor) -> None:
        """``rates`` has shape (runs, 1, 1)."""
        self.rates, self.gain = rates, torch.ones_like(rates)

    def keep(self, runs: Tensor) -> None:
        """Forget all but these runs."""
        for tensors in (self.parameters, *self.state):
            tensors[:] = [tensor[runs] for tensor in tensors]

    def open(self) -> list[Tensor]:
        gradients = self.state[0]
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            torch.mul(parameter, self.decay, out=gradient) if self.decay else gradient.zero_()
        return gradients

    def close(self) -> None:
        pass


class _Descent(Optimizer):
    """``w ← (1 - ηλ) w - η g``: gradients go straight into the parameters."""

    def set_rates(self, rates: Tensor) -> None:
        self.gain, self._shrink = -rates, 1 - rates * self.decay

    def open(self) -> list[Tensor]:
        if self.decay:
            for parameter in self.parameters:
                parameter.mul_(self._shrink)
        return self.parameters


class _Momentum(Optimizer):
    """``v ← μ v + λ w + g``, ``w ← w - η v``: gradients go straight into the velocities."""

    buffers = 1

    def open(self) -> list[Tensor]:
        for parameter, velocity in zip(self.parameters, self.state[0], strict=True):
            velocity.mul_(self.momentum)
            if self.decay:
                velocity.add_(parameter, alpha=self.decay)
        return self.state[0]

    def close(self) -> None:
        for parameter, velocity in zip(self.parameters, self.state[0], strict=True):
            parameter.addcmul_(velocity, self.rates, value=-1)


class _Adam(Optimizer):
    """``w ← w - η m̂ / (√v̂ + ε)``, with m̂ and v̂ the debiased running means of g and g²."""

    buffers = 3

    def close(self) -> None:
        self.steps += 1
        first, second = _ADAM_BETAS
        root = math.sqrt(1 - second**self.steps)
        rates = self.rates * (root / (1 - first**self.steps))
        for parameter, gradient, mean, square in zip(self.parameters, *self.state, strict=True):
            mean.mul_(first).add_(gradient, alpha=1 - first)
            square.mul_(second).addcmul_(gradient, gradient, value=1 - second)
            spread = torch.sqrt(square, out=gradient).add_(_ADAM_EPSILON * root)
            parameter.addcmul_(torch.div(mean, spread, out=spread), rates, value=-1)


class _AdaDelta(Optimizer):
    """``w ← w - η Δ``, ``Δ = g √((u + ε) / (v + ε))``, with u and v the running means of Δ² and g²."""

    buffers = 3

    def close(self) -> None:
        for parameter, gradient, square, moved in zip(self.parameters, *self.state, strict=True):
            square.mul_(ADADELTA_RHO).addcmul_(gradient, gradient, value=1 - ADADELTA_RHO)
            move = gradient.mul_((moved + ADADELTA_EPSILON).div_(square + ADADELTA_EPSILON).sqrt_())
            moved.mul_(ADADELTA_RHO).addcmul_(move, move, value=1 - ADADELTA_RHO)
            parameter.addcmul_(move, self.rates, value=-1)


def optimizer_for(protocol: Protocol) -> type[Optimizer]:
    """The update rule that the protocol asks for."""
    if protocol.optimizer == "sgd":
        return _Momentum if protocol.momentum else _Descent
    return _Adam if protocol.optimizer == "adam" else _AdaDelta
