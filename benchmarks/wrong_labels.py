"""Whether flipped labels are found as well as cleanlab finds them, and clean ones left alone.

    pip install cleanlab
    python benchmarks/wrong_labels.py tables|encoded|numbers SHARED_DIR CACHE_DIR

8% of the labels are flipped, to any other class or to the class with the nearest mean. The precision is among as many
of the most suspect rows as were flipped. cleanlab gets five-fold probabilities of the same model, and both of its
scores are shown. `same` is our ranking from those very probabilities. Wrong numbers are those of other rows.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale
from worlds import Population, encoded, model_named, results, tables

import enoughdata as ed
from enoughdata._labels.noise import chances_wrong, estimate_noise

FLIPPED = 0.08


def spoiled(X: np.ndarray, y: np.ndarray, noise: str, rng: np.random.Generator) -> np.ndarray:
    """The labels, with some of them wrong."""
    rows = rng.permutation(len(y))[: round(FLIPPED * len(y))]
    given = y.copy()
    if noise == "random":
        given[rows] = (y[rows] + rng.integers(1, y.max() + 1, len(rows))) % (y.max() + 1)
    elif noise == "similar":
        distances = pairwise_distances(pd.DataFrame(scale(X)).groupby(y).mean())
        given[rows] = np.argsort(distances, axis=1)[y[rows], 1]
    elif noise == "swapped":
        given[rows] = rng.choice(y, len(rows))
    return given


def case(world: Population, model: Any, size: int, noise: str) -> list[dict]:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    rng = np.random.default_rng([size, 1])
    rows = rng.permutation(len(world.y))[:size]
    X = world.X[rows]
    y = world.y[rows]
    if has_classes := world.kind != "number":
        y = np.unique(y, return_inverse=True)[1]
    given = spoiled(X, y, noise, rng)
    wrong = given != y

    def precision(suspicion: np.ndarray) -> float:
        shuffled = rng.permutation(size)
        return wrong[shuffled[np.argsort(-suspicion[shuffled], kind="stable")][: wrong.sum()]].mean()

    task = "classification" if has_classes else "regression"
    found = ed.check_labels(X, given, model, task=task, n_jobs=1, progress=False)
    row = {
        "ours": precision(found.confidence),
        "flagged": len(found.suspects) / size,
        "share": found.share.value,
        "held": float(found.share.low <= wrong.mean() <= found.share.high),
        "noisy": float(found.share.low >= 0.01),
        "overlap": float(found.overlap),
    }
    if has_classes:
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        said = cross_val_predict(model, X, given, cv=folds, method="predict_proba")
        row["accuracy"] = (said.argmax(axis=1) == y).mean()
        row["same"] = precision(chances_wrong(said, given, estimate_noise(said, given).rate)[0])
        row["cleanlab flagged"] = find_label_issues(given, said, n_jobs=1).mean()
        for method in ("self_confidence", "normalized_margin"):
            row[method] = precision(-get_label_quality_scores(given, said, method=method))
    return [row]


def cases(part: str, shared: Path, cache: Path) -> Iterator[tuple[dict, Any]]:
    if part == "encoded":
        sizes = {"banking77": (1540, 4000), "cifar10": (1500,)}
        settings = [(w, "head", m, n) for w, m in encoded(shared, cache) for n in sizes[w.name]]
    else:
        worlds = [world for world in tables(shared) if (world.kind == "number") == (part == "numbers")]
        tried = (("linear", 1000), ("trees", 1000), ("linear", 300))
        settings = [(w, name, model_named(name, w.kind), n) for name, n in tried for w in worlds]
    for world, name, model, size in settings:
        for noise in (
            "none",
            *{"binary": ["random"], "classes": ["random", "similar"]}.get(world.kind, ["swapped"]),
        ):
            key = {"world": world.name, "model": name, "size": size, "noise": noise}
            yield key, partial(case, world, model, size, noise)


def main(part: str, shared: Path, cache: Path) -> None:
    warnings.simplefilter("ignore")
    found = results(cache / f"wrong-{part}.jsonl", cases(part, shared, cache))
    print(found.round(3).to_string())
    print(found.groupby("noise").mean(numeric_only=True).round(3).to_string())
    if part == "tables":
        clean = found[found.noise == "none"]
        separated = found.merge(clean[clean.accuracy >= 0.9][["world", "model", "size"]])
        print("Where the model is right 90% of the time or more:")
        print(separated.groupby("noise").mean(numeric_only=True).round(3).to_string())
        print("The most that is flagged of clean ones:", separated[separated.noise == "none"].flagged.max())


if __name__ == "__main__":
    typer.run(main)
