"""The effective dimension: on planted problems, and as a hint for an audit's forecast.

    python benchmarks/effective_dimension.py planted
    python benchmarks/effective_dimension.py hints SHARED_DIR CACHE_DIR

``--help`` after a command says more.
"""

import json
import time
import warnings
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from worlds import MULTIPLES, Population, tables

import enoughdata as ed
from enoughdata import networks
from enoughdata.data import load_cifar, load_mnist, load_sst
from enoughdata.theory import Law, fit_law

ROWS = 6000
COLUMNS = 40

DRAW = 80
FOLDS = 5
FAMILIES = {"optdigits": "digits", "mnist": "digits"}
SPACES = ("inputs", "hidden layer", "d components")
# Each hint is a fall of the log error that the paper predicts.
HINTS = ("d", *(f"{link}, {space}" for link in ("min(1, ψ/δ)", "isotonic") for space in SPACES))

app = typer.Typer(add_completion=False)


def _outside_the_median_ball(hidden: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(hidden, axis=1)
    return lengths > np.median(lengths)


TARGETS = {
    "orthants": lambda hidden: (hidden > 0) @ 2 ** np.arange(hidden.shape[1]),
    "parity": lambda hidden: hidden.prod(axis=1) > 0,
    "ball": _outside_the_median_ball,
    "sum of sines": lambda hidden: np.sin(2 * hidden).sum(axis=1),
}


@app.command()
def planted(seeds: int = 2) -> None:
    """The quick mode on planted problems, and the time of fitting the law."""
    times = []
    for name, target in TARGETS.items():
        for directions in (1, 2, 3):
            answers = []
            for seed in range(seeds):
                rng = np.random.default_rng([seed, directions])
                X = rng.normal(size=(ROWS, COLUMNS))
                y = target(X @ np.linalg.qr(rng.normal(size=(COLUMNS, directions))).Q)
                start = time.perf_counter()
                found = ed.effective_dimension(X, y, seed)
                times.append(time.perf_counter() - start)
                answers.append(f"{found.dimension}{'' if found.clear else ' (unclear)'}")
            print(f"{name:13} {directions} planted, found {', '.join(answers)}", flush=True)
    print(f"Seconds: median {np.median(times):.1f}, most {max(times):.1f}")

    sizes = 60_000 * np.array([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])
    features, test = np.split(np.random.default_rng(0).normal(size=(40_000, 84)), [30_000])
    errors = Law(2, 3.0).error(sizes)
    start = time.perf_counter()
    for d in range(1, 6):
        fit_law(sizes, errors, d, features=features, test_features=test)
    print(f"The law for d = 1 to 5, with 40,000 × 84 features: {time.perf_counter() - start:.2f} s")


def populations(shared: Path, cache: Path) -> Iterator[Population]:
    """The tables, Madelon, two sets of images at half their edge, and two of texts as 100 components of their words."""
    data = shared / "data"

    def pixels(images: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = images.shape[0]
        half = images.shape[1] // 2
        return images.reshape(rows, half, 2, half, 2, -1).mean(axis=(2, 4), dtype="f").reshape(rows, -1), y

    def words(texts: Any, y: Any) -> tuple[np.ndarray, Any]:
        return make_pipeline(TfidfVectorizer(), TruncatedSVD(100, random_state=0)).fit_transform(texts), y

    def madelon(frame: pd.DataFrame) -> tuple[np.ndarray, Any]:
        return frame.drop(columns="label").to_numpy(float), frame.label

    readers = {
        "madelon": lambda: madelon(pd.read_csv(data / "tabular" / "madelon.csv")),
        "mnist": lambda: pixels(*load_mnist(data).train),
        "cifar10": lambda: pixels(*load_cifar(data).train),
        "banking": lambda: words(
            *pd.read_csv(data / "banking77" / "train.csv")[["text", "category"]].T.values
        ),
        "sst": lambda: words(
            *zip(*((one.text, one.label > 2) for one in load_sst(data).train if one.label != 2), strict=True)
        ),
    }
    yield from tables(shared)
    for name, read in readers.items():
        if not (path := cache / f"{name}.npz").exists():
            X, y = read()
            kept = np.random.default_rng(0).permutation(len(X))[:14_000]
            np.savez(path, X=X[kept], y=pd.factorize(np.asarray(y)[kept], sort=True)[0])
        with np.load(path) as saved:
            yield Population(name, name, "classes", saved["X"], saved["y"])


def losses(world: Population, model: Any, rows: np.ndarray) -> np.ndarray:
    """Each row's part in 1 − accuracy, or in 1 − R²."""
    predicted = model.predict(world.X[rows])
    y = world.y[rows]
    return (predicted - y) ** 2 / y.var() if world.kind == "number" else 1.0 * (predicted != y)


def distance_hints(
    world: Population, model: Any, rows: np.ndarray, size: int, d: int
) -> dict[str, list[float]]:
    """Fit the loss by distance on held-out rows of the pilot, then add unlabelled rows to the training points."""
    multiples = [times for times in MULTIPLES if times * size <= len(rows)]
    lost = []
    nearest = {space: [] for space in SPACES}
    for train, held in KFold(FOLDS, shuffle=True, random_state=0).split(rows[:size]):
        fitted = clone(model).fit(world.X[rows[train]], world.y[rows[train]])
        lost.append(losses(world, fitted, rows[held]))
        inputs = fitted[0].transform(world.X[rows[: multiples[-1] * size]])
        hidden = fitted[-1].activations(inputs)
        components = PCA(d, random_state=0).fit(hidden[train]).transform(hidden)
        for space, points in zip(SPACES, (inputs, hidden, components), strict=True):
            apart = pairwise_distances(points[held], np.vstack([points[train], points[size:]]))
            nearest[space].append([apart[:, : times * len(train)].min(axis=1) for times in multiples])
    loss = np.concatenate(lost)
    hints = {}
    for space, folds in nearest.items():
        # Each fold's network has its own unit of length.
        distances = np.hstack([np.array(fold) / (fold[0].mean() or 1) for fold in folds])
        most = np.inf if world.kind == "number" else 1
        radius = min(
            np.geomspace(0.1, 1000, 200),
            key=lambda r: np.mean((np.minimum(most, distances[0] / r) - loss) ** 2),
        )
        rising = IsotonicRegression(out_of_bounds="clip").fit(distances[0], loss)
        expected = {
            "min(1, ψ/δ)": np.minimum(most, distances / radius).mean(axis=1),
            "isotonic": np.array([rising.predict(at).mean() for at in distances]),
        }
        for link, means in expected.items():
            hints[f"{link}, {space}"] = np.log((means[0] + 1e-4) / (means + 1e-4)).tolist()
        hints[f"correlation, {space}"] = [stats.spearmanr(distances[0], loss).statistic] * len(multiples)
    return hints


def audited(world: Population, rows: np.ndarray, size: int) -> list[dict[str, Any]]:
    """For each multiple of the pilot: the audit's forecast of the error, the hints, and the true error."""
    numbers = world.kind == "number"
    model = make_pipeline(StandardScaler(), networks.MLPRegressor() if numbers else networks.MLPClassifier())
    X = world.X[rows[:size]]
    y = world.y[rows[:size]]
    metric = "r2" if numbers else "accuracy"
    report = ed.audit(X, y, model, metric=metric, only=("forecast", "dimension"), n_jobs=1, progress=False)
    assert report.to_dict()["bottleneck"]["features"] == "model"
    d = report.to_dict()["effective_dimension"]
    hints = distance_hints(world, model, rows, size, d)
    found = []
    for index, times in enumerate(times for times in MULTIPLES if times * size <= len(rows)):
        train = rows[: times * size]
        truth = losses(world, clone(model).fit(world.X[train], world.y[train]), world.test).mean()
        value, high, low = 1 - np.array(astuple(report.forecast.at(times * size))[:3])
        found.append(
            {"name": world.name, "size": size, "times": times, "dimension": d, "truth": truth}
            | {"classes": 0 if numbers else len(set(world.y)), "value": value, "low": low, "high": high}
            | {"d": np.log(times) / d}
            | {name: values[index] for name, values in hints.items()}
        )
    return found


def interval_scores(cases: pd.DataFrame, shift: Any = 0.0, widening: float = 0.0) -> np.ndarray:
    """The width plus 20 times any miss, after the log error is lowered by ``shift``. An R² under 0 counts as 0."""
    value, low, high, truth = cases[["value", "low", "high", "truth"]].to_numpy().T
    low, high = (
        np.clip((value + (end - value) * np.exp(widening)) * np.exp(-shift), 0, 1) for end in (low, high)
    )
    truth = np.minimum(truth, 1)
    return high - low + 20 * np.maximum(np.maximum(low - truth, truth - high), 0)


def held_out(cases: pd.DataFrame, terms: list[str]) -> np.ndarray:
    """Each case's score, with the interval's width and the terms' weights fitted on the other families."""

    def scores(weights: np.ndarray, part: pd.DataFrame) -> np.ndarray:
        return interval_scores(part, part[terms].to_numpy() @ weights[1:], weights[0])

    found = np.empty(len(cases))
    count = 1 + len(terms)
    simplex = {"initial_simplex": np.vstack([np.zeros(count), 0.1 * np.eye(count)]), "xatol": 1e-3}
    for family in cases.family.unique():
        others = cases[cases.family != family]
        own = (cases.family == family).to_numpy()
        best = optimize.minimize(
            lambda w, part: scores(w, part).mean(), np.zeros(count), (others,), "Nelder-Mead", options=simplex
        )
        found[own] = scores(best.x, cases[own])
    return found


def show(table: pd.DataFrame) -> None:
    table["family"] = table.name.replace(FAMILIES)
    now = table[table.times == 1].set_index(["name", "size"])
    cases = table[table.times > 1].join(now[["value", "truth"]], on=["name", "size"], rsuffix=" now")
    cases["audit"] = np.log(cases["value now"] / cases.value)
    cases["steady"] = np.log(cases.times)
    fall = np.log(cases["truth now"].clip(1e-3, 1) / cases.truth.clip(1e-3, 1))
    print(f"{len(now)} pilots of {table.name.nunique()} data sets, {len(cases)} forecasts")
    # The control is refitted as the candidates are, so that no hint gets the credit for a mere recalibration.
    control = held_out(cases, ["audit", "steady"])
    print(f"Interval score: the audit {interval_scores(cases).mean():.4f}, refitted {control.mean():.4f}")
    lines = {}
    fourfold = (cases.times == 4).to_numpy()
    for hint in ("audit", *HINTS):
        alone = (cases["value now"] * np.exp(-cases[hint])).clip(0, 1)
        lines[hint] = {
            "error alone": (alone - cases.truth.clip(0, 1)).abs().mean(),
            "rank correlation at 4×": stats.spearmanr(cases[hint][fourfold], fall[fourfold]).statistic,
        }
        if hint != "audit":
            change = pd.Series(held_out(cases, ["audit", "steady", hint]) - control)
            by_family = change.groupby(cases.family.to_numpy()).mean()
            low, high = stats.ttest_1samp(by_family, 0).confidence_interval()
            lines[hint] |= {"change in score": by_family.mean(), "low": low, "high": high}
    print(pd.DataFrame(lines).T.round(4).to_string())
    for space in SPACES:
        print(
            f"Median rank correlation of loss and distance, {space}: {now[f'correlation, {space}'].median():.2f}"
        )
    classes = now[now.classes > 0]
    print(
        f"Of d and the number of classes: {stats.spearmanr(classes.dimension, classes.classes).statistic:.2f}"
    )


@app.command()
def hints(shared: Path, cache: Path, sizes: list[int]) -> None:
    """Does the second paper improve an audit's forecast: by d, or by the distances to unlabelled rows?

    An MLP is audited on a pilot from each of 31 data sets. Each pilot leaves a file in ``CACHE_DIR``, and finished ones
    are kept. A hint earns a place in the audit if the 95% interval of its change to the interval score is below 0.
    """
    cache.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    found = []
    for world in populations(shared, cache):
        for size in sizes:
            if (rows := world.arrivals(size, DRAW)) is not None:
                if not (path := cache / f"{world.name} {size}.json").exists():
                    path.write_text(json.dumps(audited(world, rows, size)))
                found += json.loads(path.read_text())
    show(pd.DataFrame(found))


if __name__ == "__main__":
    app()
