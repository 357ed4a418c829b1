"""What every way of cropping shares: the `Focus` that is learned, the images, their labels, and some filters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage, sparse

from enoughdata._curves.targets import (
    as_plain_numbers,
    as_target,
    has_target,
    is_indicator,
    is_time_to_event,
    plain_target,
    rarest_label,
)
from enoughdata._curves.tasks import choose_task
from enoughdata._errors import InputError
from enoughdata._io.images.pixels import LUMA, as_seen, without_alpha

Decision = Literal["fixed", "moving", "whole"]
WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
FAINT = 0.02  # Differences below about this share of the pixels' range are noise, and are not amplified.
_MOST_CELLS = 64  # Along an image's longer side.
_BINS = 6  # The classes that a quantity is cut into.
_PENALTIES = (0.1, 1.0, 10.0, 100.0)  # As multiples of the examples' mean squared length.
_SHAPES = (
    "Give an array of shape (n, H, W) or (n, H, W, channels), with up to 4 channels, or a sequence of images."
)


@dataclass(frozen=True, eq=False)
class Focus(ABC):
    """A rule for windows. ``X`` is images, or patch features if it was learned from those. Fields are arrays."""

    @property
    def decision(self) -> Decision:
        """Whether the window is the same in every image, differs between them, or is the whole image."""
        return "moving"

    @abstractmethod
    def windows(self, X: Any) -> np.ndarray:
        """Shape (n, 4): left, top, right and bottom, as shares of the width and height."""

    @abstractmethod
    def relevance(self, X: Any) -> np.ndarray:
        """Shape (n, rows, columns), from 0 to 1, on a grid that covers the whole image."""

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, for JSON."""
        arrays = {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}
        return {"kind": type(self).__name__, **arrays}

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Focus":
        """The inverse of `to_dict`."""
        kinds: dict[str, Any] = {kind.__name__: kind for kind in Focus.__subclasses__()}
        try:
            kind = kinds[stored["kind"]]
            return kind(**{field.name: np.array(stored[field.name], float) for field in fields(kind)})
        except (KeyError, TypeError, ValueError):
            raise InputError("The stored crop is damaged, or from a later release. Learn it again.") from None


@dataclass(frozen=True, eq=False)
class StillFocus(Focus):
    """One window and one map for all images."""

    window: np.ndarray
    map: np.ndarray

    @property
    def decision(self) -> Decision:
        if np.array_equal(self.window, WHOLE):
            return "whole"
        return "fixed"

    def windows(self, X: Any) -> np.ndarray:
        return np.tile(self.window, (len(X), 1))

    def relevance(self, X: Any) -> np.ndarray:
        return np.broadcast_to(self.map.astype(np.float32), (len(X), *self.map.shape))


NO_FOCUS = StillFocus(WHOLE, np.zeros((1, 1)))


def as_images(images: Any) -> Any:
    """``images`` as something that gives one image for each position."""
    if isinstance(images, str | bytes) or not (hasattr(images, "__len__") and hasattr(images, "__getitem__")):
        raise InputError(f"Images are needed, but this is a {type(images).__name__}. {_SHAPES}")
    if hasattr(images, "iloc"):
        images = images.to_numpy()
    if len(images) == 0:
        raise InputError("There are no images. Give at least one.")
    return images


def read(images: Any, row: int) -> np.ndarray:
    """One image, with the values and type that it came with."""
    image = images[int(row)]
    if isinstance(image, tuple):  # A data set's pair of input and label.
        image = image[0]
    if isinstance(image, Image.Image):
        image = as_seen(image)
    image = np.asarray(image)
    if image.dtype.kind not in "biuf":
        raise InputError(
            f"Image {row} holds {image.dtype} where pixels are needed. Read files with read_images."
        )
    if image.ndim not in (2, 3) or image.shape[2:] > (4,) or image.size == 0:
        raise InputError(f"Image {row} has the shape {image.shape}. {_SHAPES}")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError(f"Image {row} has missing or infinite pixels. Fill them, or leave that image out.")
    return image


def full_scale(dtype: np.dtype) -> int:
    """The value of white, for the types that have one, and else 1."""
    if dtype in (np.uint8, np.uint16):
        return np.iinfo(dtype).max
    return 1


def with_channels(image: np.ndarray, count: int) -> np.ndarray:
    """An image as (H, W, count): grey is repeated, colour is mixed to grey, and an added alpha is opaque."""
    image = np.atleast_3d(image)
    if image.shape[2] == count:
        return image
    seen = without_alpha(image)
    if count < 3 and seen.shape[2] == 3:
        seen = as_type(seen @ LUMA, image.dtype)[..., None]
    made = np.full((*image.shape[:2], count), full_scale(image.dtype), image.dtype)
    without_alpha(made)[:] = seen
    return made


def as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Resampled values in the type of their source."""
    if dtype.kind != "f":
        values = np.rint(values)
    return values.astype(dtype)


def resampled(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An (H, W, C) image on the grid whose cells have these edges, in pixels. Cells that are pixels are copied."""
    for edges in rows, columns:
        if edges[0] % 1 == 0 and (np.diff(edges) == 1).all():
            image = image[int(edges[0]) : int(edges[-1])]
        else:
            flat = image.reshape(len(image), -1).astype(np.result_type(image, "f4"))
            image = (_pixel_shares(edges, len(image)) @ flat).reshape(-1, *image.shape[1:])
        image = image.swapaxes(0, 1)
    return image


def thumbnails(images: Any, rows: Any, shape: tuple[int, ...]) -> np.ndarray:
    """These rows as one float32 array of shape (n, *shape), with white at 1 where the type has a white."""
    made = np.empty((len(rows), *shape), np.float32)
    for place, row in enumerate(rows):
        image = read(images, row)
        edges = [np.linspace(0, image.shape[axis], shape[axis] + 1) for axis in (0, 1)]
        made[place] = resampled(with_channels(image, shape[2]), *edges) / np.float32(full_scale(image.dtype))
    return made


def typical_shape(images: Any) -> tuple[int, int, int]:
    """The median height and width of some images spread over the set, and the most channels among them."""
    rows = np.unique(np.linspace(0, len(images) - 1, 15).astype(int))
    shapes = np.array([np.atleast_3d(read(images, row)).shape for row in rows])
    height, width = np.median(shapes[:, :2], axis=0).astype(int).tolist()
    return height, width, int(shapes[:, 2].max())


def _pixel_shares(edges: np.ndarray, length: int) -> sparse.csr_array:
    """Each cell's share of each pixel. A cell smaller than a pixel is widened to one, which interpolates."""
    half = np.maximum(np.diff(edges), 1)[:, None] / 2
    centres = np.clip((edges[:-1] + edges[1:])[:, None] / 2, half, length - half)
    pixels = np.floor(centres - half) + np.arange(int(2 * half.max()) + 2)
    shares = np.maximum(np.minimum(pixels + 1, centres + half) - np.maximum(pixels, centres - half), 0)
    columns = np.clip(pixels, 0, length - 1).astype(int)
    starts = np.arange(len(pixels) + 1) * pixels.shape[1]
    weights = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(pixels), length))


def as_classes(y: Any, count: int, task: str | None, groups: Any = None) -> np.ndarray:
    """For each of ``count`` examples its class, or its quantile if ``y`` is a quantity; −1 to leave it out.

    Examples of one group and class are not independent evidence, so only the first counts.
    """
    if y is None:
        raise InputError("The window is learned from labels, but y is None. Call fit(images, y).")
    y = as_target(y)
    if is_indicator(y):
        y = rarest_label(y, y.sum(axis=0))
        task = "classification"
    if y.shape != (count,):
        raise InputError(f"y needs one label or number for each of the {count:,} images, but has {y.shape}.")
    known = has_target(y)
    if not known.any():
        raise InputError("Every label is missing. Give labelled images.")
    if is_time_to_event(y):
        task = "regression"
    y = as_plain_numbers(plain_target(y[known]))
    values, counts = np.unique(y, return_counts=True)
    # Ten digits twice each are classes, though a table's target with so few rows would be taken for numbers.
    recurring = task is None and y.dtype.kind in "iu" and counts.min() >= 2
    if choose_task(y, task)[0].family == "regression" and not recurring:
        if y.dtype.kind == "U":
            raise InputError(f"Regression needs numbers, but y holds {str(values[0])!r}. Leave task out.")
        if len(values) > _BINS:
            cuts = np.quantile(y, np.linspace(0, 1, int(np.clip(len(y) // 8, 2, _BINS)) + 1)[1:-1])
            # A value that many share, such as 0, falls on a cut and becomes a class of its own.
            shared = np.isin(y, values[counts >= 2])
            y = 2 * np.searchsorted(cuts, y) + (shared & np.isin(y, cuts))
    classes = np.full(count, -1)
    classes[known] = np.unique(y, return_inverse=True)[1]
    if groups is not None:
        if np.shape(groups) != (count,):
            raise InputError(
                f"groups needs one value for each of the {count:,} images, but has {np.shape(groups)}."
            )
        classes[pd.DataFrame({"group": np.asarray(groups), "class": classes}).duplicated().to_numpy()] = -1
    return classes


def sample_rows(classes: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``most`` rows, drawn from the classes in turn, and their classes numbered afresh.

    A class of one says nothing about what its members share, and is left out.
    """
    members = [rng.permutation(np.flatnonzero(classes == label)) for label in range(classes.max() + 1)]
    members = sorted((rows for rows in members if len(rows) >= 2), key=len, reverse=True)
    # With very many classes, ten examples of some tell more than two of each.
    classes_to_fill = int(np.searchsorted(np.cumsum([len(rows) for rows in members]), most))
    members = members[: max(most // 10, classes_to_fill)]
    if len(members) < 2:
        return np.zeros(0, int), np.zeros(0, int)
    turn = np.concatenate([np.arange(len(rows)) for rows in members])
    rows = np.sort(np.concatenate(members)[np.argsort(turn, kind="stable")[:most]])
    return rows, np.unique(classes[rows], return_inverse=True)[1]


def between_classes(centred: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each centred column, Σ_k (Σ_{i in k} x_i)² / n_k: its sum of squares between the classes."""
    weights = (np.bincount(classes) ** -0.5).astype(np.float32)[classes]
    sums = sparse.csr_array((weights, (classes, np.arange(len(classes))))) @ centred
    return np.einsum("gc,gc->c", sums, sums)


def one_hot(classes: np.ndarray) -> np.ndarray:
    """Shape (n, classes), with each column's mean removed."""
    columns = np.eye(classes.max() + 1)[classes]
    return columns - columns.mean(axis=0)


def left_out_errors(views: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each example's squared error under ridge regression on all the others, at the best penalty.

    With H the hat matrix, the residual of example i when it is left out is (y − Hy)_i / (1 − H_ii).
    """
    flat = views.reshape(len(views), -1)
    flat = flat - flat.mean(axis=0)
    gram = (flat @ flat.T).astype(float)
    target = one_hot(classes)
    strengths, axes = np.linalg.eigh(gram / (np.trace(gram) / len(gram) or 1))
    errors = []
    for penalty in _PENALTIES:
        kept = strengths / (strengths + penalty)
        leverage = axes**2 @ kept + 1 / len(gram)
        residuals = (target - (axes * kept) @ (axes.T @ target)) / (1 - leverage)[:, None]
        errors.append((residuals**2).sum(axis=1))
    return min(errors, key=np.sum)


def paired_t(errors: np.ndarray, rival: np.ndarray) -> float:
    """The paired t statistic, √n · mean(d) / sd(d) with d = rival − errors: positive where ``errors`` are lower."""
    gains = rival - errors
    return float(gains.mean() * np.sqrt(len(gains)) / (gains.std() + 1e-9))


def blind_errors(classes: np.ndarray) -> np.ndarray:
    """`left_out_errors` for a view that shows nothing."""
    return (one_hot(classes) ** 2).sum(axis=1) * (len(classes) / (len(classes) - 1)) ** 2


def cell_size(height: int, width: int) -> int:
    """The side, in pixels, of the square cells that are averaged before an image is searched."""
    return min(-(-max(height, width) // _MOST_CELLS), height, width)


def cell_means(images: np.ndarray, cell: int) -> np.ndarray:
    """Images of shape (n, H, W, C) as the mean colours of whole cells, of shape (n, C, rows, columns)."""
    maps = np.moveaxis(images, 3, 1)
    rows, columns = (length // cell * cell for length in maps.shape[-2:])
    total = sum(maps[..., down:rows:cell, across:columns:cell] for down, across in np.ndindex(cell, cell))
    return np.ascontiguousarray(total, np.float32) / np.float32(cell**2)


def in_chunks(images: Any) -> list[Any]:
    """Runs of a few images, or of their rows, so that what is computed from one stays small."""
    return [images[start : start + 32] for start in range(0, len(images), 32)]


def blurred(maps: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur of the last two axes, as two matrix products: several times faster than a filter."""
    down, across = (
        ndimage.gaussian_filter1d(np.eye(length, dtype=np.float32), sigma) for length in maps.shape[-2:]
    )
    return down.T @ maps @ across


def edges_of(grey: np.ndarray) -> np.ndarray:
    """The normalised structure tensor of (n, 1, rows, columns): the edges' direction, whatever their contrast."""
    rim = np.pad(grey, [(0, 0), (0, 0), (1, 1), (1, 1)], mode="edge")
    down = rim[..., 2:, 1:-1] - rim[..., :-2, 1:-1]
    across = rim[..., 1:-1, 2:] - rim[..., 1:-1, :-2]
    # The squared gradient as a complex number: its angle is doubled, so a line's two sides agree.
    edges = np.concatenate([across**2 - down**2, 2 * across * down], axis=1)
    return blurred(edges, 0.8) / (blurred(across**2 + down**2, 1.2) + FAINT**2)
