"""One fit's examples as PyTorch takes them: batches of inputs, coded targets, and random streams."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import torch
from scipy import sparse
from threadpoolctl import ThreadpoolController
from torch import Tensor

from enoughdata._arrays import count_rows, is_lazy, on_host
from enoughdata._errors import InputError, option
from enoughdata.networks._protocol import Protocol, needs_validation

# How often a lazy row is read again to see whether it changes. A random flip goes unseen once in 2¹² fits.
_REREADS = 12


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed PyTorch's global generators, which modules draw from, and put them back afterwards."""
    place = torch.device(device)
    if place.type == "cpu":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    else:
        count = torch.get_device_module(place.type).device_count()
        with torch.random.fork_rng(devices=range(count), device_type=place.type):
            torch.manual_seed(seed)
            yield


@contextmanager
def within_thread_limit() -> Iterator[None]:
    """Hold PyTorch to a limit set with threadpoolctl.

    That limit misses PyTorch when PyTorch is imported after it was set, and misses the MKL built into
    PyTorch once ``torch.set_num_threads`` or ``MKL_NUM_THREADS`` has given MKL a count of its own.
    """
    pools = _thread_pools()
    allowed = min((pool.num_threads for pool in pools.lib_controllers), default=torch.get_num_threads())
    # PyTorch sets its pool up at first use, which would otherwise overwrite the limit.
    with pools.limit(limits=None):
        mkl = re.findall(r"mkl_get_max_threads\(\) : (\d+)", torch.__config__.parallel_info())
        before = max([torch.get_num_threads(), *map(int, mkl)])
        if before > allowed:
            torch.set_num_threads(allowed)
        try:
            yield
        finally:
            if before > allowed:
                torch.set_num_threads(before)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class _OutOfMemoryError(InputError, MemoryError):
    """Exhausted memory, with its remedy."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether ``error`` is a failed allocation. On the CPU and MPS, only its text says so."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    phrases = "out of memory|can't allocate memory|not enough memory|bad_alloc"
    return isinstance(error, RuntimeError) and re.search(phrases, str(error)) is not None


@contextmanager
def explaining_memory(device: str) -> Iterator[None]:
    """Turn a failed allocation into an error that says what to do about it."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        elsewhere = "fewer jobs" if device == "cpu" else option("device", "cpu")
        raise _OutOfMemoryError(
            f"The network ran out of memory on device {device!r}. "
            f"Use a smaller batch size, a narrower network, fewer or smaller examples, or {elsewhere}."
        ) from error


@dataclass(frozen=True, eq=False)
class Classes:
    """Labels as one-hot rows, under cross-entropy or, if ``squared``, the square loss."""

    labels: np.ndarray
    squared: bool = False

    @property
    def width(self) -> int:
        return len(self.labels)

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Shape (n,) to (n, classes). An unknown label gives a row of zeros, so it always counts as a mistake."""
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
    labels = np.unique(y)
    if y_val is not None:
        labels = np.unique(np.concatenate([y, y_val]))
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


def loss_and_error(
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
        scales = [coding.scale.reshape(1, -1) for coding in codings if isinstance(coding, Numbers)]
        if scales:
            gaps = np.abs(outputs.numpy() - targets) * np.stack(scales)
            error = np.sqrt(mean((gaps**2).mean(2))) if margin is None else mean((gaps > margin).mean(2))
        else:
            predicted = outputs.numpy().argmax(2, keepdims=True)
            error = mean(1 - np.take_along_axis(targets, predicted, 2)[..., 0])
    return {f"{name}_loss": loss.tolist(), f"{name}_error": error.tolist()}


class Inputs:
    """Reads rows of ``X`` by position. Lazy rows are kept as they are first read, up to ``cache_bytes``."""

    def __init__(self, X: Any, cache_bytes: int = 0) -> None:
        self.count = count_rows(X)
        if not self.count:
            raise InputError("There are no examples in X. Give at least one.")
        self._lazy = is_lazy(X)
        self._cache: dict[int, np.ndarray] = {}
        if self._lazy:
            self._source = X
            first = self._item(0)
            self._capacity = min(self.count, cache_bytes // max(first.nbytes, 1))
        else:
            self._source = X.tocsr() if sparse.issparse(X) else _as_array(X)
            first = self.read(np.zeros(1, int))[0]
            self._capacity = 0
        self.shape: tuple[int, ...] = first.shape
        # A data set that augments its rows at random must be read anew each time.
        if self._capacity and any(not np.array_equal(first, self._item(0)) for _ in range(_REREADS)):
            self._capacity = 0
        self.reserved_bytes = self._capacity * first.nbytes

    def read(self, rows: np.ndarray) -> np.ndarray:
        """A new array of shape (rows, *shape)."""
        if self._lazy:
            return np.stack([self._cached(row) for row in rows.tolist()])
        if sparse.issparse(self._source):
            return _as_array(self._source[rows].toarray())
        return self._source[rows]

    def chunks(self, rows: np.ndarray, values: int) -> Iterator[np.ndarray]:
        """The rows in order, about ``values`` numbers at a time."""
        size = max(1, values // max(1, int(np.prod(self.shape))))
        for start in range(0, len(rows), size):
            yield self.read(rows[start : start + size])

    def _item(self, row: int) -> np.ndarray:
        item = self._source[row]
        if isinstance(item, tuple):  # (input, label)
            item = item[0]
        # Copied, since a data set may hand out one buffer again and again.
        return _as_array(item).copy()

    def _cached(self, row: int) -> np.ndarray:
        if row in self._cache:
            return self._cache[row]
        item = self._item(row)
        if item.shape != self.shape:
            raise InputError(
                f"Example {row} has shape {item.shape}, but the first has {self.shape}. "
                "Resize or pad the examples to one shape."
            )
        if len(self._cache) < self._capacity:
            self._cache[row] = item
        return item


def labels_of(X: Any) -> np.ndarray:
    """The labels of a data set of ``(input, label)`` pairs."""
    if not (is_lazy(X) and len(X) and isinstance(X[0], tuple)):
        raise InputError("There are no targets. Give y, or a data set whose items are (input, label) pairs.")
    return np.stack([np.asarray(on_host(X[row][1])) for row in range(len(X))])


def scale_pixels(batch: np.ndarray) -> np.ndarray:
    """A batch of 8-bit images on a scale of 0 to 1. Anything else is left as it is."""
    if batch.dtype == np.uint8 and batch.ndim > 2:
        return batch / np.float32(255)
    return batch


def as_tensor(batch: np.ndarray, device: str, *, tokens: bool) -> Tensor:
    """The batch in single precision, or as whole numbers if they are ``tokens`` for an embedding."""
    if tokens and batch.dtype.kind in "iu":
        return torch.from_numpy(batch).to(device, torch.long)
    return torch.from_numpy(scale_pixels(batch)).to(device, torch.float32)


def _as_array(values: Any) -> np.ndarray:
    try:
        array = np.asarray(on_host(values))
        if array.dtype.kind not in "iub":
            array = array.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A network needs each example as one array of numbers, all of one shape ({error}). "
            "Encode text and categories, and pad or resize, first."
        ) from None
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError("The inputs have missing or infinite values. Impute them first, in a Pipeline.")
    return array


class Stream(IntEnum):
    """Each use of random numbers has its own stream, so that changing one leaves the others as they were."""

    SPLIT = 0
    WEIGHTS = 1
    BATCHES = 2
    DROPOUT = 3


@dataclass(frozen=True, eq=False)
class Part:
    """Some examples: rows (n,) of their source, coded targets (n, outputs) and weights (n,) of mean 1."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @staticmethod
    def whole(y: np.ndarray, coding: Coding) -> "Part":
        """All of a set's examples, with equal weights."""
        return Part(np.arange(len(y)), coding.encode(y), np.ones(len(y)))


@dataclass(frozen=True, eq=False)
class Problem:
    """A fit's targets, weights and split. ``validation`` counts rows of ``X_val`` if there is one, else of ``X``."""

    seed: int
    coding: Coding
    train: Part
    validation: Part | None


def stream(seed: int, use: Stream) -> np.random.Generator:
    """A fresh generator for one use of ``seed``."""
    return np.random.default_rng([seed, use])


def make_problem(
    y: np.ndarray,
    y_val: np.ndarray | None,
    sample_weight: Any,
    protocol: Protocol,
    random_state: Any,
    *,
    classify: bool,
    squared: bool,
) -> Problem:
    """Code the targets, and set validation rows aside if the protocol needs some and none were given."""
    seed = _as_seed(random_state)
    weights = _as_weights(sample_weight, len(y))
    coding = coding_for(y, y_val, weights, classify=classify, squared=squared)

    def part(rows: np.ndarray) -> Part:
        return Part(rows, coding.encode(y[rows]), weights[rows] / weights[rows].mean())

    rows = np.flatnonzero(weights)
    if y_val is not None:
        return Problem(seed, coding, part(rows), Part.whole(y_val, coding))
    if not needs_validation(protocol, len(rows)):
        return Problem(seed, coding, part(rows), None)
    strata = y[rows] if classify else np.zeros(len(rows))
    aside = hold_out(strata, protocol.validation_fraction, stream(seed, Stream.SPLIT))
    if not aside.any():  # With no row to spare, the runs are judged on the training examples.
        return Problem(seed, coding, part(rows), part(rows))
    return Problem(seed, coding, part(rows[~aside]), part(rows[aside]))


def hold_out(strata: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of about ``fraction`` of the rows, stratified, that leaves at least one row of each stratum unmasked.

    The mask is empty if it would hold one row, or fewer rows than there are strata. So small a validation set
    holds only the classes that training is then short of, and favours a network that has learnt nothing.
    """
    n = len(strata)
    shuffled = rng.permutation(n)
    _, codes, counts = np.unique(strata[shuffled], return_inverse=True, return_counts=True)
    rank = np.empty(n)
    rank[np.argsort(codes, kind="stable")] = np.arange(n) - np.repeat(counts.cumsum() - counts, counts)
    spare = rank < counts[codes] - 1
    # Rows are sorted by their relative rank within their stratum, so every prefix has the strata in proportion.
    queue = shuffled[spare][np.argsort(((rank + 0.5) / counts[codes])[spare], kind="stable")]
    aside = np.zeros(n, bool)
    wanted = round(fraction * n)
    if wanted >= max(2, (counts > 1).sum()):
        aside[queue[:wanted]] = True
    return aside


def _as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**32))
    raise InputError(
        f"random_state must be a whole number from 0, a generator or None, not {random_state!r}."
    )


def _as_weights(sample_weight: Any, n: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n)
    weights = np.asarray(on_host(sample_weight), np.float64)
    if weights.shape != (n,):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of {n} examples."
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise InputError("sample_weight has negative, missing or infinite values. Give numbers from 0 up.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give at least one example a weight above zero.")
    return weights
