"""Picking: what it gains, whether the promised saving comes true, and how fast it is.

    pip install scikit-activeml
    python benchmarks/picking.py gain tables|encoded|numbers SHARED_DIR CACHE_DIR
    python benchmarks/picking.py saving tables|encoded SHARED_DIR CACHE_DIR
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
from sklearn.metrics import get_scorer
from sklearn.preprocessing import scale
from worlds import PILOT_SIZES, Population, encoded, model_named, results, tables

import enoughdata as ed
from enoughdata._curves.pilot import _scorers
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
METRICS = {"binary": ["accuracy", "roc_auc"], "classes": ["accuracy"], "number": ["r2"]}

LARGE_POOL = 1_000_000
N = 1000

app = typer.Typer(add_completion=False)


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
    from skactiveml import pool as rivals
    from skactiveml.classifier import SklearnClassifier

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
    methods = {"ours": ours} | ({} if world.kind == "number" else {"margin": margin})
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
    if part == "numbers":
        names = ("CoreSet", "TypiClust")
    for draw, name in enumerate(("linear", "trees"), start=50):
        for world in tables(shared):
            if (world.kind == "number") == (part == "numbers"):
                key = {"world": world.name, "model": name, "draw": draw}
                yield key, partial(gain_case, world, model_named(name, world.kind), draw, names, True)


@app.command()
def gain(part: str, shared: Path, cache: Path) -> None:
    """What picked labels gain over random ones, beside margin sampling and scikit-activeml's general strategies.

    From 400 labelled rows, each method buys 400 more from a pool of 3,000, in four batches. The gain is the accuracy
    or R² on the world's test rows, less the mean of four random purchases.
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
    metrics = METRICS[world.kind]
    task = "regression" if world.kind == "number" else "classification"
    rng = np.random.default_rng(draw)

    def scores(train: np.ndarray) -> list[float]:
        fitted = clone(model).fit(X[train], y[train])
        return [get_scorer(metric)(fitted, X[world.test], y[world.test]) for metric in metrics]

    known = pilot
    left = pool
    start = scores(pilot)
    picked = [start]
    for _ in STEPS[1:]:
        try:
            chosen = ed.pick(X[known], y[known], X[left], size // 4, model, task=task, n_jobs=1).rows
        except ed.InputError:  # Only copies are left.
            chosen = np.arange(size // 4)
        known = np.append(known, left[chosen])
        left = np.delete(left, chosen)
        picked.append(scores(known))
    orders = [np.append(pilot, rng.permutation(pool)) for _ in range(3)]
    halves = [
        np.mean([scores(order[: round(size * (1 + k))]) for order in orders], axis=0) for k in STEPS[2::2]
    ]
    found = []
    for metric, own, other in zip(metrics, np.transpose(picked), np.transpose([start, *halves]), strict=True):
        request = PythonRequest(X[pilot], Roles(y[pilot]), AuditOptions(model, metric, task))
        experiment = plan_experiment(from_arrays(request, Purpose()), request.options)
        refitter = Refitter(experiment, X[pilot], Runner(n_jobs=1, progress=False))
        said = replay(refitter, _scorers(experiment.design)[1])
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


def saving_cases(part: str, shared: Path, cache: Path) -> Iterator[tuple[dict, Any]]:
    if part == "encoded":
        for world, model in encoded(shared, cache):
            for size in (300, 600):
                yield {"world": world.name, "size": size}, partial(saving_case, world, model, size, 60)
        return
    for turn, name in enumerate(("linear", "trees", "linear")):
        for position, world in enumerate(tables(shared)):
            size = PILOT_SIZES[(position + turn) % 3]
            key = {"world": world.name, "model": name, "size": size}
            yield key, partial(saving_case, world, model_named(name, world.kind), size, 60 + turn)


@app.command()
def saving(part: str, shared: Path, cache: Path) -> None:
    """Whether the interval of what picking should save holds what it really saves.

    The replay sees a pilot of n rows alone. The real saving is 1 − m/n, where m picked labels, in batches of n/4 from a
    pool of 4n, first match the world's score with n more random ones. Both curves are smoothed by isotonic regression.
    `tables` judges each population by lines that were fitted without it, and prints those that are fitted on all, for
    `_labels/selection.py`. `encoded` judges the shipped lines.
    """
    warnings.simplefilter("ignore")
    found = results(cache / f"saving-{part}.jsonl", saving_cases(part, shared, cache)).drop(
        columns=["picked", "drawn"]
    )
    lines = dict.fromkeys(found.world)
    if part == "tables":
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
