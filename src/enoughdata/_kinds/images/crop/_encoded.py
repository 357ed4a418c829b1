"""Patch features of images, remembered so that the many fits of a learning curve encode each image once."""

import hashlib
from collections import OrderedDict
from threading import Lock
from typing import Any

import numpy as np

from enoughdata._kinds.images.crop._images import read
from enoughdata.networks._pretrained_images import ImageEncoder

_REMEDY = "Or leave encoder out: AutoCrop then learns from the pixels, with no download."
_MOST_BYTES = 256 * 2**20
_PATCHES_A_SIDE = 8

_remembered: OrderedDict[tuple[Any, ...], np.ndarray] = OrderedDict()
_lock = Lock()


def encoder_named(name: Any, device: str) -> ImageEncoder:
    """The encoder at the resolution that gives a grid of 8 × 8 patches."""
    config = ImageEncoder(str(name), device=device, remedy=_REMEDY).load().network.config
    patch = getattr(getattr(config, "vision_config", config), "patch_size", None)
    # Networks that shrink the image in stages all end at a 32nd of its side.
    stride = patch if isinstance(patch, int) and patch >= 8 else 32
    return ImageEncoder(str(name), _PATCHES_A_SIDE * stride, device, _REMEDY)


def patches_of(encoder: ImageEncoder, images: Any, rows: Any) -> np.ndarray:
    """The features of these rows, of shape (n, 8, 8, D)."""
    grids: list[np.ndarray] = []
    model = encoder.key
    for start in range(0, len(rows), 16):
        chunk = [np.ascontiguousarray(read(images, row)) for row in rows[start : start + 16]]
        keys = [(model, image.shape, image.dtype, hashlib.sha256(image.data).digest()) for image in chunk]
        with _lock:
            if new := {key: image for key, image in zip(keys, chunk, strict=True) if key not in _remembered}:
                patches = encoder.encode(list(new.values())).patches
                assert patches is not None
                _remembered.update(zip(new, map(np.copy, patches), strict=True))
            for key in keys:
                _remembered.move_to_end(key)
                grids.append(_remembered[key])
            while len(_remembered) * grids[0].nbytes > _MOST_BYTES:
                _remembered.popitem(last=False)
    return np.stack(grids)
