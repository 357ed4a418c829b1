"""Picking: what it gains, whether the promised saving comes true, and how fast it is.

    pip install scikit-activeml
    python benchmarks/picking.py gain tables|encoded SHARED_DIR CACHE_DIR
    python benchmarks/picking.py saving tables|models|encoded SHARED_DIR CACHE_DIR
    python benchmarks/picking.py speed SHARED_DIR

``--help`` after a command says more.
"""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
import typer
from sklearn.base import clone
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.preprocessing import scale
from worlds import Population, encoded, model_named, results, tables

import enoughdata as ed
from enoughdata._curves.predictions import scorer_of
from enoughdata._curves.tasks.classification import Classification
from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import PythonRequest
from enoughdata._kinds.door import Purpose, from_arrays
from enoughdata._kinds.kind import plan_experiment
from enoughdata._labels.fits import Refitter
from enoughdata._labels.selection import MOST_Z, Replay, replay
from enoughdata._running.runner import Runner
from enoughdata._tables.models import named_model

START = 400
BATCH = 100
BATCHES = 4
POOL = 3000
# Each takes the inputs, the labels, the labelled rows, the others and the model, and gives positions in the others.
Method = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Any], np.ndarray]

STEPS = np.arange(7) / 4  # Labels bought, in pilots.
PILOT_SIZES = (100, 300, 1000)
OTHER_MODELS = ("knn", "xgboost", "svm", "lasso", "lightgbm", "shallow tree", "weak penalty")

LARGE_POOL = 1_000_000
N = 1000

app = typer.Typer(add_completion=False)


def ours(X: np.ndarray, y: np.ndarray, known: np.ndarray, left: np.ndarray, model: Any) -> np.ndarray:
    try:
        return ed.pick(X[known], y[known], X[left], BATCH, model, task="classification", n_jobs=1).rows
    except ed.InputError:  # Only copies are left.
        return left[:0]


def margin(X: np.ndarray, y: np.ndarray, known: np.ndarray, left: np.ndarray, model: Any) -> np.ndarray:
    top = np.sort(clone(model).fit(X[known], y[known]).predict_proba(X[left]), axis=1)
    return np.argsort(top[:, -1] - top[:, -2], kind="stable")[:BATCH]


def rival(
    name: str, X: np.ndarray, y: np.ndarray, known: np.ndarray, left: np.ndarray, model: Any
) -> np.ndarray:
    from skactiveml import pool as rivals
    from skactiveml.classifier import SklearnClassifier

    seen = np.concatenate([y[known], np.full(len(left), np.nan)])
    wrapped = SklearnClassifier(clone(model), classes=np.unique(y[known]), random_state=0)
    strategy = getattr(rivals, name)(random_state=0)
    return np.subtract(strategy.query(X[np.append(known, left)], seen, wrapped, batch_size=BATCH), len(known))


def gain_case(
    world: Population, model: Any, draw: int, names: tuple[str, ...], standardise: bool
) -> list[dict]:
    if (rows := world.arrivals(START, draw)) is None:
        return []
    X = scale(world.X) if standardise else world.X
    y = world.y
    rows = rows[: START + POOL]
    rng = np.random.default_rng(draw)

    def score(train: np.ndarray) -> float:
        return clone(model).fit(X[train], y[train]).score(X[world.test], y[world.test])

    def bought(method: Method) -> np.ndarray:
        known = rows[:START]
        left = rows[START:]
        for _ in range(BATCHES):
            chosen = method(X, y, known, left, model)
            known = np.concatenate([known, left[chosen]])
            left = np.delete(left, chosen)
        return known

    drawn = (np.append(rows[:START], rng.permutation(rows[START:])[: BATCH * BATCHES]) for _ in range(4))
    at_random = np.mean(list(map(score, drawn)))
    methods = {"ours": ours, "margin": margin}
    methods |= {name: partial(rival, name) for name in names}
    return [
        {"method": name, "random": at_random, "gain": score(bought(m)) - at_random}
        for name, m in methods.items()
    ]


def gain_cases(part: str, shared: Path, cache: Path) -> Iterator[tuple[dict, Any]]:
    names: tuple[str, ...] = ("Clue", "DropQuery", "Falcun", "Badge")
    if part == "encoded":
        # BADGE's gradients, of one value for each class and feature, take minutes a batch here.
        for world, model in encoded(shared, cache):
            for draw in range(2):
                key = {"world": world.name, "model": "head", "draw": draw}
                yield key, partial(gain_case, world, model, draw, names[:3], False)
        return
    for draw, name in enumerate(("linear", "trees"), start=50):
        for world in tables(shared):
            if world.kind != "number":
                key = {"world": world.name, "model": name, "draw": draw}
                yield key, partial(gain_case, world, model_named(name, world.kind), draw, names, True)


@app.command()
def gain(part: str, shared: Path, cache: Path) -> None:
    """What picked labels gain over random ones, beside margin sampling and scikit-activeml's general strategies.

    From 400 labelled rows, each method buys 400 more from a pool of 3,000, in four batches. The gain is the accuracy
    on the world's test rows, less the mean of four random purchases.
    """
    warnings.simplefilter("ignore")
    found = results(cache / f"picking-{part}.jsonl", gain_cases(part, shared, cache))
    gains = found.pivot_table("gain", ["world", "model", "draw", "random"], "method")
    print(gains.round(4).to_string())
    for name, values in {
        "Mean gain": gains.mean(),
        "Standard error of the lead of ours": gains.sub(gains.ours, axis=0).sem(),
        f"Cases of {len(gains)} that lose over 0.005": (gains < -0.005).sum(),
    }.items():
        print(name, values.round(4).to_dict())


def real_saving(picked: np.ndarray, drawn: np.ndarray) -> float:
    """From the scores at each of the `STEPS`. It is −1 if picking never catches up."""
    goal = isotonic_regression(drawn)[STEPS == 1][0]
    picked = isotonic_regression(picked)
    if picked[-1] < goal:
        return -1.0
    if not (first := int(np.argmax(picked >= goal))):
        return 0.0  # Random labels gain nothing, so there is nothing to save.
    return 1 - float(np.interp(goal, picked[first - 1 : first + 1], STEPS[first - 1 : first + 1]))


def saving_case(world: Population, model: Any, size: int, draw: int) -> list[dict]:
    if (rows := world.arrivals(size, draw)) is None:
        return []
    X = world.X
    y = world.y
    pilot = rows[:size]
    pool = rows[size : 5 * size]
    task = "classification"
    rng = np.random.default_rng(draw)

    def score(train: np.ndarray) -> float:
        return clone(model).fit(X[train], y[train]).score(X[world.test], y[world.test])

    known = pilot
    left = pool
    picked = [score(pilot)]
    for _ in STEPS[1:]:
        try:
            chosen = ed.pick(X[known], y[known], X[left], size // 4, model, task=task, n_jobs=1).rows
        except ed.InputError:  # Only copies are left.
            chosen = np.arange(size // 4)
        known = np.append(known, left[chosen])
        left = np.delete(left, chosen)
        picked.append(score(known))
    orders = [np.append(pilot, rng.permutation(pool)) for _ in range(3)]
    halves = [np.mean([score(order[: round(size * (1 + k))]) for order in orders]) for k in STEPS[2::2]]
    drawn = np.interp(STEPS, STEPS[::2], [picked[0], *halves])

    request = PythonRequest(X[pilot], Roles(y[pilot]), AuditOptions(model, "accuracy", task))
    experiment = plan_experiment(from_arrays(request, Purpose()), request.options)
    refitter = Refitter(experiment, X[pilot], Runner(n_jobs=1, progress=False))
    said = replay(refitter, scorer_of(experiment.task, experiment.design.metric, refitter.y, None, None))
    return [{"z": said.z, "real": real_saving(np.array(picked), drawn)}]


def fitted_lines(found: pd.DataFrame) -> tuple:
    """Quantile regressions of the real saving on z, with no negative slope."""

    def line(quantile: float) -> tuple[float, float]:
        z = found[["z"]].clip(-MOST_Z, MOST_Z)
        fit = QuantileRegressor(quantile=quantile, alpha=0.005).fit(z, found.real)
        if fit.coef_[0] <= 0:
            return round(float(found.real.quantile(quantile)), 2), 0.0
        return round(float(fit.intercept_), 2), round(float(fit.coef_[0]), 2)

    return tuple(map(line, (0.5, 0.05, 0.95)))


def saving_cases(part: str, shared: Path, cache: Path) -> Iterator[tuple[dict, Any]]:
    if part == "encoded":
        for world, model in encoded(shared, cache):
            for size in (300, 600):
                key = {"world": world.name, "model": "head", "size": size}
                yield key, partial(saving_case, world, model, size, 60)
        return
    turns = ("linear", "trees", "linear") if part == "tables" else (None, None)
    for turn, usual in enumerate(turns):
        for position, world in enumerate(tables(shared)):
            name = usual or OTHER_MODELS[(position + 3 * turn) % len(OTHER_MODELS)]
            size = (PILOT_SIZES if usual else (150, 300, 400))[(position + turn) % 3]
            if world.kind != "number" and not world.is_slow_for(name):
                key = {"world": world.name, "model": name, "size": size}
                draw = turn + (60 if usual else 70)
                yield key, partial(saving_case, world, model_named(name, world.kind), size, draw)


@app.command()
def saving(part: str, shared: Path, cache: Path) -> None:
    """Whether the interval of what picking should save, by accuracy, holds what it really saves.

    The replay sees a pilot of n rows alone. The real saving is 1 − m/n, where m picked labels, in batches of n/4 from a
    pool of 4n, first match the world's score with n more random ones. Both curves are smoothed by isotonic regression.
    `tables` judges each case by lines that were fitted without its population, and prints those that are fitted on all,
    for `_labels/selection.py`. `models` and `encoded` judge the shipped lines, on other models and draws.
    """
    warnings.simplefilter("ignore")
    found = results(cache / f"saving-{part}.jsonl", saving_cases(part, shared, cache))
    said = []
    for row in found.itertuples():
        lines = None
        if part == "tables":
            lines = fitted_lines(found[found.world != row.world])
        said.append(vars(Replay(None, row.z).saving(lines)))
    if part == "tables":
        print("LINES =", fitted_lines(found))
    found = found.join(pd.DataFrame(said)).eval(
        "held = low <= real <= high\nwidth = high - low\nsaved = real > 0\nadvised = value >= 0.15"
    )
    measures = ["held", "width", "value", "real", "saved"]
    for by in ("model", "advised"):
        print(found.groupby(by)[measures].mean().round(2).join(found.value_counts(by)))
    print(f"Of {len(found)}:", found[measures].mean().round(3).to_dict(), "median", found.real.median())


def seconds(call: Callable) -> float:
    start = process_time()
    call()
    return process_time() - start


def megabytes(call: Callable) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@app.command()
def speed(shared: Path) -> None:
    """The time and memory of picking 1,000 rows from a million, beside predicting them once.

    The pool is the census table, repeated with jittered weights; 1,000 rows are labelled. Times are CPU seconds, and
    that of picking includes the model's fit. Memory is the peak of what Python and NumPy allocate beside the pool.
    """
    table = pd.read_parquet(shared / "populations" / "adult.parquet")
    rng = np.random.default_rng(0)
    y = table.pop("income")[:N]
    pool = table.sample(LARGE_POOL, replace=True, random_state=0, ignore_index=True)
    pool["fnlwgt"] += rng.integers(1000, size=LARGE_POOL)
    settings = {
        name: (table[:N], y, pool, named_model(name, Classification)) for name in ("linear", "forest", "auto")
    }
    numbers = rng.normal(size=(N + LARGE_POOL, 20))
    labels = numbers[:N, 0] + rng.normal(size=N) > 0
    settings["bare logistic regression on 20 numbers"] = (
        numbers[:N],
        labels,
        numbers[N:],
        LogisticRegression(),
    )
    for name, (X, y, pool, model) in settings.items():
        pick = partial(ed.pick, X, y, pool, N, model, n_jobs=1)
        memory = megabytes(pick)
        picking = seconds(pick)
        predicting = seconds(partial(model.fit(X, y).predict, pool))
        print(
            f"{name}: {picking:.2f} s against {predicting:.2f} s, {picking / predicting:.2f}×; {memory:.0f} MB"
        )


if __name__ == "__main__":
    app()
