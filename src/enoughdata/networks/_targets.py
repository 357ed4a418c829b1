"""Labels and numbers in the form that a network is trained on, and the losses and errors on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from enoughdata._arrays import on_host
from enoughdata._errors import InputError


@dataclass(frozen=True, eq=False)
class Classes:
    """Labels as one-hot rows, under cross-entropy or, if ``squared``, the square loss."""

    labels: np.ndarray
    squared: bool = False

    @property
    def width(self) -> int:
        return len(self.labels)

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Shape (n,) to (n, classes). A label never seen gives a row of zeros, which is always an error."""
        return (y[:, None] == self.labels).astype(np.float32)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return self.labels[outputs.argmax(axis=1)]


@dataclass(frozen=True, eq=False)
class Numbers:
    """Numeric targets, standardised so that one grid of rates and tolerances suits any unit."""

    mean: np.ndarray
    scale: np.ndarray
    squared = True

    @property
    def width(self) -> int:
        return self.mean.size

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Shape (n,) or (n, outputs) to (n, outputs)."""
        return ((y.reshape(len(y), -1) - self.mean) / self.scale).astype(np.float32)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs * self.scale + self.mean).reshape(len(outputs), *self.mean.shape)


Coding = Classes | Numbers


def coding_for(
    y: np.ndarray, y_val: np.ndarray | None, weights: np.ndarray, *, classify: bool, squared: bool
) -> Coding:
    """The coding of a fit's targets. A class that only the validation data has still gets its output."""
    if not classify:
        mean = np.asarray(np.average(y, axis=0, weights=weights))
        spread = np.sqrt(np.average((y - mean) ** 2, axis=0, weights=weights))
        return Numbers(mean, np.where(spread > 1e-12 * np.abs(mean), spread, 1.0))
    labels = np.unique(y if y_val is None else np.concatenate([y, y_val]))
    if len(labels) < 2:
        # One unlucky subset can cause this, so it fails that fit alone and is no InputError.
        raise ValueError(f"The examples hold only one class, {labels[0]}. A classifier needs at least two.")
    return Classes(labels, squared)


def as_targets(y: Any, n: int, *, classify: bool, name: str = "y") -> np.ndarray:
    """``y`` as an array, once it is known to hold a usable target for each of ``n`` examples."""
    y = np.asarray(on_host(y))
    if y.shape[:1] != (n,) or not n:
        raise InputError(f"{name} has shape {y.shape} for {n} examples. Give examples with one target each.")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise InputError(f"{name} has missing or infinite values. Leave those examples out.")
    if classify:
        if y.size != n:
            raise InputError(f"{name} has shape {y.shape}. Give one label an example, not one-hot rows.")
        return y.ravel()
    if y.ndim > 2:
        raise InputError(f"{name} has shape {y.shape}. Give one number, or one row of numbers, an example.")
    try:
        return y.astype(np.float64)
    except ValueError:
        raise InputError(f"Regression needs numbers in {name}. For labels, use a classifier.") from None


def check_alike(y: np.ndarray, other: np.ndarray, name: str) -> None:
    """Refuse validation or test targets of another kind than those of training."""
    if other[:1].size != y[:1].size or isinstance(other.flat[0], str) != isinstance(y.flat[0], str):
        raise InputError(
            f"y starts with {y[:1].tolist()} but {name} with {other[:1].tolist()}. "
            "Write both in the same way."
        )


def losses(outputs: Tensor, targets: Tensor, squared: bool) -> Tensor:
    """Each example's loss: ``mean((f - t)²)`` or ``-Σ t log softmax(f)``. Shapes (..., outputs) to (...)."""
    if squared:
        return (outputs - targets).square().mean(-1)
    return -(outputs.log_softmax(-1) * targets).sum(-1)


def measure(
    name: str,
    outputs: Tensor,
    targets: np.ndarray,
    weights: np.ndarray,
    codings: Sequence[Coding],
    margin: float | None,
) -> dict[str, list[float]]:
    """Each run's mean loss and error, from outputs and targets (runs, n, outputs) and weights (runs, n)."""

    def mean(values: np.ndarray) -> np.ndarray:
        return (values * weights).mean(axis=1)

    outputs = outputs.cpu()
    # A diverged run is told by its loss, and is no cause for warnings.
    with np.errstate(all="ignore"):
        loss = mean(losses(outputs, torch.from_numpy(targets), codings[0].squared).numpy())
        if scales := [coding.scale.reshape(1, -1) for coding in codings if isinstance(coding, Numbers)]:
            gaps = np.abs(outputs.numpy() - targets) * np.stack(scales)
            error = np.sqrt(mean((gaps**2).mean(2))) if margin is None else mean((gaps > margin).mean(2))
        else:
            error = mean(1 - np.take_along_axis(targets, outputs.numpy().argmax(2, keepdims=True), 2)[..., 0])
    return {f"{name}_loss": loss.tolist(), f"{name}_error": error.tolist()}
