"""Whether the interval of what picking should save holds what it really saves.

    python benchmarks/picking_saving.py tables|encoded SHARED_DIR CACHE_DIR

The replay sees a pilot of n rows alone. The real saving is 1 − m/n, where m picked labels, in batches of n/4 from a
pool of 4n, first match the world's score with n more random ones. Both curves are smoothed by isotonic regression.
`tables` judges each population by lines that were fitted without it, and prints those that are fitted on all, for
`_labels/_replay.py`. `encoded` judges the shipped lines.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from labels_data import arguments, encoded, results
from populations import PILOT_SIZES, Population, model_named, tables
from sklearn.base import clone
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import get_scorer

import enoughdata as ed
from enoughdata._curves.pilot import _scorers
from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import PythonRequest
from enoughdata._labels.fits import Refitter
from enoughdata._labels.selection import MOST_Z, Replay, replay
from enoughdata._running.runner import Runner
from enoughdata._tables.kind import KIND

STEPS = np.arange(7) / 4  # Labels bought, in pilots.
METRICS = {"binary": ["accuracy", "roc_auc"], "classes": ["accuracy"], "number": ["r2"]}


def real_saving(picked: np.ndarray, drawn: np.ndarray) -> float:
    """From the scores at each of the `STEPS`. It is −1 if picking never catches up."""
    goal, picked = isotonic_regression(drawn)[STEPS == 1][0], isotonic_regression(picked)
    if picked[-1] < goal:
        return -1.0
    if not (first := int(np.argmax(picked >= goal))):
        return 0.0  # Random labels gain nothing, so there is nothing to save.
    return 1 - float(np.interp(goal, picked[first - 1 : first + 1], STEPS[first - 1 : first + 1]))


def case(world: Population, model: Any, size: int, draw: int) -> list[dict]:
    if (rows := world.arrivals(size, draw)) is None:
        return []
    X, y, pilot, pool, metrics = world.X, world.y, rows[:size], rows[size : 5 * size], METRICS[world.kind]
    task, rng = "regression" if world.kind == "number" else "classification", np.random.default_rng(draw)

    def scores(train: np.ndarray) -> list[float]:
        fitted = clone(model).fit(X[train], y[train])
        return [get_scorer(metric)(fitted, X[world.test], y[world.test]) for metric in metrics]

    known, left, start = pilot, pool, scores(pilot)
    picked = [start]
    for _ in STEPS[1:]:
        try:
            chosen = ed.pick(X[known], y[known], X[left], size // 4, model, task=task, n_jobs=1).rows
        except ed.InputError:  # Only copies are left.
            chosen = np.arange(size // 4)
        known, left = np.append(known, left[chosen]), np.delete(left, chosen)
        picked.append(scores(known))
    orders = [np.append(pilot, rng.permutation(pool)) for _ in range(3)]
    halves = [
        np.mean([scores(order[: round(size * (1 + k))]) for order in orders], axis=0) for k in STEPS[2::2]
    ]
    found = []
    for metric, own, other in zip(metrics, np.transpose(picked), np.transpose([start, *halves]), strict=True):
        experiment = KIND.set_up(PythonRequest(X[pilot], Roles(y[pilot]), AuditOptions(model, metric, task)))
        refitter = Refitter(experiment, X[pilot], Runner(n_jobs=1, progress=False))
        said = replay(refitter, experiment.analysis.items(experiment), _scorers(experiment.design)[1])
        real = real_saving(own, np.interp(STEPS, STEPS[::2], other))
        found.append(
            {"family": said.family, "z": said.z, "real": real, "picked": list(own), "drawn": list(other)}
        )
    return found


def fitted_lines(found: pd.DataFrame) -> dict:
    """Quantile regressions of the real saving on z, with no negative slope."""

    def line(rows: pd.DataFrame, quantile: float) -> tuple[float, float]:
        z = rows[["z"]].clip(-MOST_Z, MOST_Z)
        fit = QuantileRegressor(quantile=quantile, alpha=0.005).fit(z, rows.real)
        a, b = (fit.intercept_, fit.coef_[0]) if fit.coef_[0] > 0 else (rows.real.quantile(quantile), 0)
        return round(float(a), 2), round(float(b), 2)

    return {name: tuple(line(rows, q) for q in (0.5, 0.05, 0.95)) for name, rows in found.groupby("family")}


def cases(given: Any) -> Iterator[tuple[dict, Any]]:
    if given.part == "encoded":
        for world, model in encoded(given.shared, given.cache):
            for size in (300, 600):
                yield {"world": world.name, "size": size}, partial(case, world, model, size, 60)
        return
    for turn, name in enumerate(("linear", "trees", "linear")):
        for position, world in enumerate(tables(given.shared)):
            size = PILOT_SIZES[(position + turn) % 3]
            key = {"world": world.name, "model": name, "size": size}
            yield key, partial(case, world, model_named(name, world.kind), size, 60 + turn)


def main() -> None:
    given = arguments(__doc__, ["tables", "encoded"])
    found = results(given.cache / f"saving-{given.part}.jsonl", cases(given)).drop(
        columns=["picked", "drawn"]
    )
    lines = dict.fromkeys(found.world)
    if given.part == "tables":
        lines = {world: fitted_lines(found[found.world != world]) for world in lines}
        print("LINES =", fitted_lines(found))
    said = [vars(Replay(None, row.z, row.family).saving(lines[row.world])) for row in found.itertuples()]
    found = found.join(pd.DataFrame(said)).eval(
        "held = low <= real <= high\nwidth = high - low\nsaved = real > 0"
    )
    print(found.round(2).to_string())
    shown = found.astype({"held": float, "saved": float}).assign(advised=found.value >= 0.15)
    for by in ("family", "advised"):
        print(
            shown.groupby(by)[["held", "width", "value", "real", "saved"]]
            .agg("mean")
            .round(2)
            .join(shown.value_counts(by))
        )
    print("Held:", found.held.mean().round(3), "of", len(found))


if __name__ == "__main__":
    main()
