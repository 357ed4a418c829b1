"""The update rules of ``torch.optim`` for stacked runs, each run at its own learning rate.

Every array has the runs on its first axis. A step has three parts, so that a gradient is formed by the very
product that adds it to where it is needed: `open` names an array for each parameter, the caller adds ``gain``
times the gradient to it, and `close` finishes the update.
"""

import math
from typing import Any

from enoughdata.networks._arrays import Array
from enoughdata.networks._protocol import ADADELTA_EPSILON, ADADELTA_RHO, Protocol

_ADAM_BETAS = (0.9, 0.999)
_ADAM_EPSILON = 1e-8


class Optimizer:
    """Changes ``parameters`` in place, with ``buffers`` more arrays like each. ``xp`` is their library."""

    buffers = 0

    def __init__(self, parameters: list[Array], protocol: Protocol, xp: Any) -> None:
        self.parameters, self.xp, self.steps = parameters, xp, 0
        self.decay, self.momentum = float(protocol.weight_decay), float(protocol.momentum)
        self.state = [[xp.zeros_like(parameter) for parameter in parameters] for _ in range(self.buffers)]

    def set_rates(self, rates: Array) -> None:
        """``rates`` has shape (runs, 1, 1)."""
        self.rates, self.gain = rates, self.xp.ones_like(rates)

    def keep(self, runs: Array) -> None:
        """Forget all but these runs."""
        for arrays in (self.parameters, *self.state):
            arrays[:] = [array[runs] for array in arrays]

    def open(self) -> list[Array]:
        for parameter, gradient in zip(self.parameters, self.state[0], strict=True):
            self.xp.multiply(parameter, self.decay, out=gradient)
        return self.state[0]

    def close(self) -> None:
        pass


class _Descent(Optimizer):
    """``w ← (1 - ηλ) w - η g``: gradients go straight into the parameters."""

    def set_rates(self, rates: Array) -> None:
        self.gain, self._shrink = -rates, 1 - rates * self.decay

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
        xp, epsilon = self.xp, ADADELTA_EPSILON / (1 - ADADELTA_RHO)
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
    if protocol.optimizer == "sgd":
        return _Momentum if protocol.momentum else _Descent
    return _Adam if protocol.optimizer == "adam" else _AdaDelta
