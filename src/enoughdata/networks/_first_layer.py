"""The two forms that an MLP's first layer is trained in. ``X`` holds n training rows, then validation rows.

In either form the layer is a ``table`` with a row for each example, times a matrix of parameters.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from enoughdata.networks._protocol import Protocol

# The Gram matrix grows with the square of the examples. Past this size, memory matters more than time.
_GRAM_BYTES = 2**29
# Early stopping makes the number of epochs unknown beforehand, so costs are compared over at most this many.
_LIKELY_EPOCHS = 30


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
        self._train, self._initial = X[:n], weights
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
        weights += self._initial if c == 1 else c * self._initial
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
    return Gram if gram_setup + epochs * rows * n * units < epochs * direct_epoch else Direct
