"""Running an image network in bfloat16, on a processor that has instructions for it."""

from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn


class _MixedPrecision(nn.Sequential):
    """The weights and the last layer stay in single precision, as a bottleneck put there needs."""

    def forward(self, x: Tensor) -> Tensor:
        *body, last = self
        with torch.autocast("cpu", enabled=x.is_cpu and torch.cpu._is_avx512_bf16_supported()):
            for layer in body:
                x = layer(x)
        return last(x.float())


def in_bfloat16(make: Callable[..., nn.Module], input_shape: tuple[int, ...], n_outputs: int) -> nn.Module:
    """The row of layers that ``make`` builds, under the same names."""
    return _MixedPrecision(OrderedDict(make(input_shape, n_outputs).named_children()))
