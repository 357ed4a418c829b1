"""What picked labels gain over random ones, beside margin sampling and scikit-activeml's general strategies.

    pip install scikit-activeml
    python benchmarks/picking.py tables|encoded|numbers SHARED_DIR CACHE_DIR

From 400 labelled rows, each method buys 400 more from a pool of 3,000, in four batches. The gain is the accuracy or R²
on the world's test rows, less the mean of four random purchases.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from labels_data import arguments, encoded, results
from populations import Population, model_named, tables
from skactiveml import pool as rivals
from skactiveml.classifier import SklearnClassifier
from sklearn.base import clone
from sklearn.preprocessing import scale

import enoughdata as ed

START, BATCH, BATCHES, POOL = 400, 100, 4, 3000
# Each takes the inputs, the labels, the labelled rows, the others and the model, and gives positions in the others.
Method = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Any], np.ndarray]


def ours(X: np.ndarray, y: np.ndarray, known: np.ndarray, left: np.ndarray, model: Any) -> np.ndarray:
    task = "regression" if y.dtype.kind == "f" else "classification"
    try:
        return ed.pick(X[known], y[known], X[left], BATCH, model, task=task, n_jobs=1).rows
    except ed.InputError:  # Only copies are left.
        return left[:0]


def margin(X: np.ndarray, y: np.ndarray, known: np.ndarray, left: np.ndarray, model: Any) -> np.ndarray:
    top = np.sort(clone(model).fit(X[known], y[known]).predict_proba(X[left]), axis=1)
    return np.argsort(top[:, -1] - top[:, -2], kind="stable")[:BATCH]


def rival(
    name: str, X: np.ndarray, y: np.ndarray, known: np.ndarray, left: np.ndarray, model: Any
) -> np.ndarray:
    seen = np.concatenate([y[known], np.full(len(left), np.nan)])
    wrapped = (
        []
        if y.dtype.kind == "f"
        else [SklearnClassifier(clone(model), classes=np.unique(y[known]), random_state=0)]
    )
    strategy = getattr(rivals, name)(random_state=0)
    return np.subtract(
        strategy.query(X[np.append(known, left)], seen, *wrapped, batch_size=BATCH), len(known)
    )


def case(world: Population, model: Any, draw: int, names: tuple[str, ...], standardise: bool) -> list[dict]:
    if (rows := world.arrivals(START, draw)) is None:
        return []
    X, y, rows = scale(world.X) if standardise else world.X, world.y, rows[: START + POOL]
    rng = np.random.default_rng(draw)

    def score(train: np.ndarray) -> float:
        return clone(model).fit(X[train], y[train]).score(X[world.test], y[world.test])

    def bought(method: Method) -> np.ndarray:
        known, left = rows[:START], rows[START:]
        for _ in range(BATCHES):
            chosen = method(X, y, known, left, model)
            known, left = np.concatenate([known, left[chosen]]), np.delete(left, chosen)
        return known

    drawn = (np.append(rows[:START], rng.permutation(rows[START:])[: BATCH * BATCHES]) for _ in range(4))
    at_random = np.mean(list(map(score, drawn)))
    methods = {"ours": ours} | ({} if world.kind == "number" else {"margin": margin})
    methods |= {name: partial(rival, name) for name in names}
    return [
        {"method": name, "random": at_random, "gain": score(bought(m)) - at_random}
        for name, m in methods.items()
    ]


def cases(given: Any) -> Iterator[tuple[dict, Any]]:
    names: tuple[str, ...] = ("Clue", "DropQuery", "Falcun", "Badge")
    if given.part == "encoded":
        # BADGE's gradients, of one value for each class and feature, take minutes a batch here.
        for world, model in encoded(given.shared, given.cache):
            for draw in range(2):
                key = {"world": world.name, "model": "head", "draw": draw}
                yield key, partial(case, world, model, draw, names[:3], False)
        return
    if given.part == "numbers":
        names = ("CoreSet", "TypiClust")
    for draw, name in enumerate(("linear", "trees"), start=50):
        for world in tables(given.shared):
            if (world.kind == "number") == (given.part == "numbers"):
                key = {"world": world.name, "model": name, "draw": draw}
                yield key, partial(case, world, model_named(name, world.kind), draw, names, True)


def main() -> None:
    given = arguments(__doc__, ["tables", "encoded", "numbers"])
    found = results(given.cache / f"picking-{given.part}.jsonl", cases(given))
    gains = found.pivot_table("gain", ["world", "model", "draw", "random"], "method")
    print(gains.round(4).to_string())
    for name, values in {
        "Mean gain": gains.mean(),
        "Standard error of the lead of ours": gains.sub(gains.ours, axis=0).sem(),
        f"Cases of {len(gains)} that lose over 0.005": (gains < -0.005).sum(),
    }.items():
        print(name, values.round(4).to_dict())


if __name__ == "__main__":
    main()
