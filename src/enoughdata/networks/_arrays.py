"""Where stacked runs are computed: in NumPy on the CPU, and in PyTorch on an accelerator.

The two libraries spell nearly everything alike, and the few differences are kept here. NumPy has the CPU
because it multiplies each run's matrices by a BLAS call of their own, so that a run's result is the same to
the bit in any stack. PyTorch's batched products round differently with a matrix's place in memory.
"""

from typing import Any

import numpy as np
import torch
from scipy.linalg.blas import sgemm

# An array of whichever library is in use.
Array = Any

# From this many entries up, adding a product in place saves more than a call for each run costs.
_LARGE_MATRIX = 2**13


class NumPyArrays:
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
