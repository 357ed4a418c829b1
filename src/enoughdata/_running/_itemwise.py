"""Work that is done once for each example, such as embedding it, and is kept in the store."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from enoughdata._running._runner import Arrays, Runner


def for_each_item(
    keys: Sequence[bytes],
    call_for: Callable[[tuple[int, ...]], Callable[[], Arrays]],
    index_key: str | None,
    runner: Runner,
    *,
    together: int,
    label: str,
    device: str | None = None,
) -> dict[bytes, Arrays]:
    """By key, what is made of each item that is done by the deadline. ``call_for`` takes some items' positions.

    Items are made and stored ``together`` at a time, but found again one by one, through the entry ``index_key``.
    So adding items to a data set, removing them or renaming them repeats no work.
    """
    store = runner.store if index_key else None
    listed = store and index_key and store.get(index_key)
    index = dict(zip(listed["items"].tolist(), listed["chunks"].tolist(), strict=True)) if listed else {}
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
        calls[f"{index_key} {name}"] = partial(_with_keys, call_for(rows), chunk_keys)
    if calls:
        if store and index_key:  # Written first, so that a killed run's finished chunks are found.
            store.put(index_key, {"items": np.array(list(index)), "chunks": np.array(list(index.values()))})
        for chunk in runner.run(calls, label=label, device=device, keep=store is not None).found.values():
            gather(chunk)
    return found


def _with_keys(call: Callable[[], Arrays], keys: tuple[bytes, ...]) -> Arrays:
    return call() | {"keys": np.array(keys)}
