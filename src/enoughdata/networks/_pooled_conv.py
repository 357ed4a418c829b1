"""A network's first convolution with its max pooling, made cheap on the CPU for large images and filters.

Before pooling, this layer's responses are by far the largest array in the network. In training they are made
a few images at a time and never kept, and the gradient is taken through the pooled maxima alone.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Responses made at once. They should fit the cache.
_CHUNK_VALUES = 2**20
# Below both of these, PyTorch's own gradient is faster. Measured on one AVX2 core, with 32 filters.
_LEAST_POOL = 3
_LEAST_PIXELS = 2**15


class PooledConv(nn.Conv2d):
    """``max_pool2d(conv2d(images), pool)``, with square filters and no padding."""

    def __init__(self, channels: int, filters: int, size: int, pool: int) -> None:
        super().__init__(channels, filters, size)
        self.pool = pool

    def forward(self, images: Tensor) -> Tensor:
        small = self.pool < _LEAST_POOL and images.shape[2:].numel() < _LEAST_PIXELS
        if small or images.requires_grad or not images.is_cpu or not torch.is_grad_enabled():
            return functional.max_pool2d(super().forward(images), self.pool)
        assert self.bias is not None
        return _ThroughMaxima.apply(images, self.weight, self.pool) + self.bias[:, None, None]


class _ThroughMaxima(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, pool: int) -> Tensor:
        ctx.size = weight.shape[2]
        ctx.chunk = max(1, _CHUNK_VALUES // (len(weight) * images.shape[2:].numel()))
        pooled = [
            functional.max_pool2d(functional.conv2d(chunk, weight), pool, return_indices=True)
            for chunk in images.split(ctx.chunk)
        ]
        maxima, places = map(torch.cat, zip(*pooled, strict=True))
        ctx.save_for_backward(images, places)
        return maxima.to(weight.dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor, None]:
        images, places = ctx.saved_tensors
        chunks = (slice(start, start + ctx.chunk) for start in range(0, len(images), ctx.chunk))
        sums = [_weighted_patches(images[at], places[at], upstream[at], ctx.size) for at in chunks]
        return None, torch.stack(sums).sum(0), None


def _weighted_patches(images: Tensor, places: Tensor, weights: Tensor, size: int) -> Tensor:
    """For each filter, the sum of the image patches at its ``places``, times their ``weights``.

    Shapes (n, C, H, W) and two of (n, filters, h, w), to (filters, C, size, size).
    """
    (n, channels, rows, columns), filters = images.shape, places.shape[1]
    # Every run of ``size`` pixels along a row. A patch is ``size`` of these, one image row apart.
    strips = images.permute(0, 2, 3, 1).unfold(2, size, 1).reshape(-1, channels * size)
    starts = columns - size + 1
    corners = places + rows * starts * torch.arange(n)[:, None, None, None]
    corners, weights = (tensor.transpose(0, 1).reshape(filters, -1) for tensor in (corners, weights))
    sums = [
        functional.embedding_bag(corners, strips[row * starts :], per_sample_weights=weights, mode="sum")
        for row in range(size)
    ]
    return torch.stack(sums, 1).view(filters, size, channels, size).transpose(1, 2)
