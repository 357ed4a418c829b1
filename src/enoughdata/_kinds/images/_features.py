"""Work done once for each image and kept in the store: a thumbnail, or an encoder's features."""

from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from enoughdata._kinds.images._image_set import ViewedImages
from enoughdata._running._itemwise import for_each_item
from enoughdata._running._runner import Arrays, Runner
from enoughdata.networks._pretrained_images import ImageEncoder

Make = Callable[[list[np.ndarray]], Arrays]


def thumbnails(images: list[np.ndarray]) -> Arrays:
    """The pixels themselves."""
    return {"inputs": np.stack(images)}


def encoded(encoder: ImageEncoder, keep_tokens: bool, images: list[np.ndarray]) -> Arrays:
    """``inputs`` for the linear model, and perhaps the ``tokens``: the encoder's summary, then its patches."""
    encoder.load()  # This imports PyTorch, whose threads can only then be limited.
    with threadpool_limits(1):
        start = process_time()
        pooled, patches = encoder.encode(images)
    assert patches is not None
    tokens = np.concatenate(
        [pooled[:, None], patches.reshape(len(images), -1, patches.shape[-1])], 1, dtype=np.float16
    )
    made = {
        "inputs": joined(tokens[:, 0], tokens[:, 1:].mean(axis=1, dtype=np.float32)),
        "seconds": np.full(len(images), (process_time() - start) / len(images)),
    }
    return made | {"tokens": tokens} if keep_tokens else made


def joined(summary: np.ndarray, mean_patch: np.ndarray) -> np.ndarray:
    """An image's features: the encoder's summary and its mean patch, each scaled to length 1."""
    return np.hstack([normalize(part.astype(np.float32)) for part in (summary, mean_patch)])


def for_each_image(
    seen: ViewedImages,
    make: Make,
    depends_on: list[Any],
    runner: Runner,
    *,
    together: int,
    label: str,
    device: str | None = None,
) -> Arrays:
    """What ``make`` gives for each image, or for as many of the first as are done by the deadline."""
    keys = seen.keys
    found = for_each_item(
        keys,
        lambda rows: partial(_chunk, make, seen, rows),
        runner.key("images", [seen.view, *depends_on]),
        runner,
        together=together,
        label=label,
        device=device,
    )
    count = next((row for row, key in enumerate(keys) if key not in found), len(keys))
    return {name: np.stack([found[key][name] for key in keys[:count]]) for name in found.get(keys[0], ())}


def _chunk(make: Make, seen: ViewedImages, rows: tuple[int, ...]) -> Arrays:
    start = process_time()
    images = [seen[row] for row in rows]
    decoding = np.full(len(rows), (process_time() - start) / len(rows))
    made = make(images)
    return made | {"seconds": decoding + made.get("seconds", 0)}
