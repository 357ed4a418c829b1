"""Score the shipped forecaster on dense, single-run and short curves.

    python benchmarks/forecast_dense.py POPULATIONS_DIR CURVES_DIR

``POPULATIONS_DIR`` holds one Parquet file a table, and ``catalogue.csv`` with each one's name, kind and target.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from published_curves import read_curves, views
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import enoughdata as ed
from enoughdata._forecast.answers import describe_curve

AHEAD = (1, 2, 4, 10)
GRIDS = {"linear": np.linspace, "geometric": np.geomspace}
TEST_POOL, TEST_ROWS = 1500, 500


@dataclass(frozen=True)
class Case:
    """A curve, and by multiple of its largest size the score that another measurement gave."""

    source: str
    curve: ed.Curve
    truth: dict[float, float]


def models(is_number: bool) -> list[Any]:
    if is_number:
        return [Ridge(), DecisionTreeRegressor(min_samples_leaf=5, random_state=0), KNeighborsRegressor()]
    return [RidgeClassifier(), DecisionTreeClassifier(random_state=0), KNeighborsClassifier()]


def run_on_table(path: Path, target: str, is_number: bool, seed: int) -> list[tuple]:
    """For each model and grid, one run's scores on a shared test set and on a fresh one at each size."""
    rng, table = np.random.default_rng(seed), pd.read_parquet(path)
    y = table.pop(target)
    y = y.to_numpy(float) if is_number else pd.factorize(y)[0]
    X = pd.get_dummies(table, dtype=float).select_dtypes("number").astype(float)
    X = scale(X.fillna(X.median()).iloc[:, :100])
    runs, pool = [], np.arange(TEST_POOL, len(y))
    for model, grid, nested in product(models(is_number), GRIDS, (True, False)):
        largest = min(int(rng.choice([200, 500, 1000])), len(pool) // AHEAD[-1])
        count = int(rng.choice([15, 30, 60, 100]))
        sizes = np.unique(GRIDS[grid](20, largest, count).round().astype(int))
        order, scores = rng.permutation(pool), []
        for n in [*sizes, *(largest * np.array(AHEAD))]:
            train = order[:n] if nested else rng.choice(pool, n, replace=False)
            predicted, truth = model.fit(X[train], y[train]).predict(X[:TEST_POOL]), y[:TEST_POOL]
            losses = (predicted - truth) ** 2 if is_number else predicted != truth
            scores.append([losses[:TEST_ROWS].mean(), rng.choice(losses, TEST_ROWS).mean(), losses.mean()])
        runs.append((grid, sizes, np.sqrt(scores) if is_number else np.array(scores)))
    return runs


def real_cases(folder: Path, cache: Path | None) -> Iterator[Case]:
    run = Memory(cache, verbose=0).cache(run_on_table)
    for seed, table in enumerate(pd.read_csv(folder / "catalogue.csv").to_dict("records")):
        is_number = table["kind"] == "number"
        for grid, sizes, scores in run(folder / f"{table['name']}.parquet", table["target"], is_number, seed):
            for test, column in zip(("shared", "fresh"), scores.T, strict=False):
                curve = ed.Curve(sizes, column[: len(sizes)], "rmse" if is_number else "error")
                yield Case(
                    f"tables, {grid}, {test}", curve, dict(zip(AHEAD, column[len(sizes) :], strict=True))
                )


def power_law_cases(count: int) -> Iterator[Case]:
    """Each curve twice: judged by the law itself, and by a later measurement with the same noise."""
    rng = np.random.default_rng(0)
    for _, grid in product(range(count), GRIDS):
        floor, start, exponent = rng.uniform([0.02, 0.1, 0.2], [0.25, 0.4, 0.8])
        sizes = np.unique(GRIDS[grid](100, rng.choice([1500, 6000]), rng.choice([15, 30, 60, 100])).round())
        errors = floor + start * (np.append(sizes, sizes[-1] * np.array(AHEAD)) / 100) ** -exponent
        noisy = (errors + rng.normal(0, rng.choice([0.002, 0.005, 0.01, 0.02]), len(errors))).clip(0, 1)
        curve = ed.Curve(sizes, noisy[: len(sizes)], "error")
        for name, truth in (("law", errors), ("measured", noisy)):
            yield Case(f"power laws, {name}", curve, dict(zip(AHEAD, truth[len(sizes) :], strict=True)))


def single_repeat_cases(folder: Path) -> Iterator[Case]:
    for published in read_curves(folder, "lcdb")[::3]:
        curve = published.curve
        if np.isfinite(first := curve.scores[:, 0]).all():
            for factor, shown in views(ed.Curve(curve.sizes, first, "error"), (4, 16)):
                yield Case(
                    f"LCDB, one repeat, {factor}×", shown, {curve.sizes[-1] / shown.sizes[-1]: first[-1]}
                )


def shortened(case: Case, span: float) -> Iterator[Case]:
    """The case with only its sizes from the largest divided by ``span``."""
    keep = case.curve.sizes >= case.curve.sizes[-1] / span
    if keep.sum() >= 3:
        curve = ed.Curve(case.curve.sizes[keep], case.curve.scores[keep], case.curve.metric)
        yield Case(f"{case.source.split(',')[0]}, span up to {span:g}×", curve, case.truth)


def score(case: Case) -> Iterator[dict]:
    future, described, last = ed.forecast(case.curve), describe_curve(case.curve), case.curve.sizes[-1]
    # An RMSE is scaled to the size of a typical error rate.
    unit = case.curve.mean[-1] / 0.25 if case.curve.metric.name == "rmse" else 1
    for ahead, truth in case.truth.items():
        said = described.now if ahead == 1 else future.at(ahead * last)
        yield {
            "source": case.source,
            "ahead": ahead if len(case.truth) > 1 else "end",
            "coverage": said.low <= truth <= said.high,
            "error": abs(said.value - truth) / unit,
            "score": (said.high - said.low + 20 * max(said.low - truth, truth - said.high, 0)) / unit,
            "shape": described.shape,
        }


def backtested(case: Case) -> Case:
    """The case up to half of its largest size, judged by its own last score."""
    _, shown = next(views(case.curve, (2,)))
    truth = {case.curve.sizes[-1] / shown.sizes[-1]: case.curve.mean[-1]}
    return Case(f"{case.source.split(',')[0]}, own second half", shown, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("populations", type=Path)
    parser.add_argument("curves", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the measured curves")
    arguments = parser.parse_args()
    cases = [*real_cases(arguments.populations, arguments.cache), *power_law_cases(150)]
    some = cases[::3]
    cases += [short for case in some for span in (1.3, 2, 4) for short in shortened(case, span)]
    cases += map(backtested, some)
    cases += single_repeat_cases(arguments.curves)
    table = pd.DataFrame([row for case in cases for row in score(case)])
    figures = table.groupby(["source", "ahead"])[["coverage", "error", "score"]].mean().unstack()
    print(figures.round(3).to_string(na_rep=""), end="\n\n")
    print(pd.crosstab(table["source"], table["shape"], normalize="index").round(2).to_string())


if __name__ == "__main__":
    main()
