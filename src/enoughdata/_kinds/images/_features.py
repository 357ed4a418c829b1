"""Work done once for each image and kept in the store: a thumbnail, or an encoder's features."""

import hashlib
from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from enoughdata._kinds.images._image_set import Seen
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
    seen: Seen,
    make: Make,
    depends_on: list[Any],
    runner: Runner,
    *,
    together: int,
    label: str,
    device: str | None = None,
) -> Arrays:
    """What ``make`` gives for each image, or for as many of the first as are done by the deadline.

    Images are made and stored ``together`` at a time, but found again one by one, by their content. So adding
    images to a data set, or renaming them, repeats no work.
    """
    keys, index_key = seen.keys, runner.key("images", [seen.view, *depends_on])
    store = runner.store if index_key else None
    listed = store and index_key and store.get(index_key)
    index = dict(zip(listed["images"].tolist(), listed["chunks"].tolist(), strict=True)) if listed else {}
    found, wanted = {}, set(keys)

    def gather(chunk: Arrays | None) -> None:
        for place, key in enumerate([] if chunk is None else chunk["keys"].tolist()):
            if chunk is not None and key in wanted:
                found[key] = {name: values[place] for name, values in chunk.items() if name != "keys"}

    for name in {index[key] for key in keys if key in index}:
        gather(store.get(f"{index_key} {name}") if store else None)
    missing = list({key: row for row, key in enumerate(keys) if key not in found}.items())
    calls = {}
    for start in range(0, len(missing), together):
        chunk_keys, rows = zip(*missing[start : start + together], strict=True)
        name = hashlib.sha256(b"".join(chunk_keys)).hexdigest()[:24]
        index |= dict.fromkeys(chunk_keys, name)
        calls[f"{index_key} {name}"] = partial(_chunk, make, seen, rows, chunk_keys)
    if calls:
        if store and index_key:  # Written first, so that a killed run's finished chunks are found.
            store.put(index_key, {"images": np.array(list(index)), "chunks": np.array(list(index.values()))})
        done = runner.run(calls, label=label, device=device, keep=store is not None)
        for chunk in done.found.values():
            gather(chunk)
    count = next((row for row, key in enumerate(keys) if key not in found), len(keys))
    return {name: np.stack([found[key][name] for key in keys[:count]]) for name in found.get(keys[0], ())}


def _chunk(make: Make, seen: Seen, rows: tuple[int, ...], keys: tuple[bytes, ...]) -> Arrays:
    start = process_time()
    images = [seen[row] for row in rows]
    decoding = np.full(len(rows), (process_time() - start) / len(rows))
    made = make(images)
    return made | {"keys": np.array(keys), "seconds": decoding + made.get("seconds", 0)}
