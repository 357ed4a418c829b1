"""The forecast from bare scores: on published curves, on dense ones, and in other metrics.

    python benchmarks/bare_scores.py published CURVES_DIR
    python benchmarks/bare_scores.py dense POPULATIONS_DIR CURVES_DIR
    python benchmarks/bare_scores.py runs POPULATIONS_DIR CURVES_DIR
    python benchmarks/bare_scores.py metrics TABLES_DIR

``--help`` after a command says more.
"""

import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import typer
from joblib import Memory, Parallel, delayed
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from train_forecaster import (
    TRAINING_SOURCES,
    Examples,
    Published,
    folds_by_family,
    make_examples,
    read_curves,
    train,
    views,
)
from worlds import BUNDLED, FILES, REGRESSIONS, load_table

import enoughdata as ed
from enoughdata import Curve
from enoughdata._forecast.answers import COVERAGE_FILE, shape_of
from enoughdata._forecast.distribution import REACH
from enoughdata._forecast.extrapolator import Weights, shipped_weights
from enoughdata._forecast.forecast import Forecast
from enoughdata._forecast.pooling import standard_errors
from enoughdata._forecast.quantiles import QuantileDistribution, first_reached

EXPONENTS = np.geomspace(0.01, 3, 120)
RESAMPLES = 200

FOLDS = 4
GOALS = (0.95, 0.85, 0.7, 0.5)
ROUNDS = 3

AHEAD = (1, 2, 4, 10)
GRIDS = {"linear": np.linspace, "geometric": np.geomspace}
TEST_POOL = 1500
TEST_ROWS = 500

METRICS = {
    "classification": ("f1", "balanced_accuracy", "roc_auc", "log_loss"),
    "regression": ("rmse", "mae", "r2"),
}
MODELS = {
    "classification": (
        linear_model.LogisticRegression(max_iter=300),
        neighbors.KNeighborsClassifier(),
        tree.DecisionTreeClassifier(min_samples_leaf=5),
        ensemble.ExtraTreesClassifier(20),
    ),
    "regression": (
        linear_model.Ridge(),
        neighbors.KNeighborsRegressor(),
        tree.DecisionTreeRegressor(min_samples_leaf=5),
        ensemble.ExtraTreesRegressor(20, max_features=0.33),
    ),
}
# There are few tables with a numeric target, so columns of others are predicted from the rest: age and hours
# worked in adult, the box's width in letter, and a central pixel in digits.
PREDICTED_COLUMNS = (("adult", 0), ("adult", 5), ("letter", 2), ("digits", 27))
MOST_ROWS = 5000
REPEATS = 3

app = typer.Typer(add_completion=False)


@dataclass(frozen=True)
class PowerLaw:
    """error = a·(n / unit)^(-b) + c, with a, c ≥ 0. The three may be arrays, for many laws at once."""

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    unit: float

    @classmethod
    def fit(cls, curve: Curve) -> "PowerLaw":
        return cls.through(curve.sizes, curve.mean)

    @classmethod
    def through(cls, sizes: np.ndarray, errors: np.ndarray) -> "PowerLaw":
        """The least-squares law for errors of shape (..., sizes): exact in a and c, on a fine grid of b."""
        term = (sizes / sizes[-1]) ** -EXPONENTS[:, None]
        centred = term - term.mean(1, keepdims=True)
        mean = errors.mean(-1, keepdims=True)
        a = (errors @ centred.T / (centred**2).sum(1)).clip(0)
        a = np.where(mean < a * term.mean(1), errors @ term.T / (term**2).sum(1), a)
        c = (mean - a * term.mean(1)).clip(0)
        squares = (
            a**2 * (term**2).sum(1)
            + len(sizes) * c * (c - 2 * mean)
            + 2 * a * (c * term.sum(1) - errors @ term.T)
        )
        best = squares.argmin(-1)[..., None]
        a, c = (np.take_along_axis(values, best, -1)[..., 0] for values in (a, c))
        return cls(a, EXPONENTS[best[..., 0]], c, sizes[-1])

    def at(self, n: float | np.ndarray) -> np.ndarray:
        return self.a * (n / self.unit) ** -self.b + self.c

    def size_for(self, goal: float) -> float:
        """Infinite for a goal below the floor."""
        if goal <= self.c or self.a == 0:
            return np.inf
        return float(self.unit * np.exp(min(np.log(self.a / (goal - self.c)) / self.b, 100)))


def baseline(curve: Curve) -> PowerLaw:
    """The law on the last two doublings, and at least four sizes."""
    count = max(4, int((curve.sizes >= curve.sizes[-1] / 4).sum()))
    return PowerLaw.through(curve.sizes[-count:], curve.mean[-count:])


def bootstrap_interval(curve: Curve, n: float) -> np.ndarray:
    """A 90% prediction interval: refit on resampled residuals, and add one more for the new measurement."""
    rng = np.random.default_rng(0)
    fitted = PowerLaw.fit(curve).at(curve.sizes)
    residuals = curve.mean - fitted
    laws = PowerLaw.through(curve.sizes, fitted + rng.choice(residuals, (RESAMPLES, len(residuals))))
    return np.quantile(laws.at(n) + rng.choice(residuals, RESAMPLES), [0.05, 0.95]).clip(0, 1)


def interval_score(low: float, high: float, truth: float) -> float:
    """The width of a 90% interval, plus 20 times the distance by which it misses."""
    return high - low + 20 * max(low - truth, truth - high, 0)


def forecast_with(weights: Weights, curve: ed.Curve) -> Forecast:
    """The forecast of networks other than the shipped ones."""
    return Forecast(QuantileDistribution.of(curve, weights=weights), int(curve.sizes[-1]))


def forward_cases(curve: ed.Curve, weights: Weights) -> Iterator[dict]:
    n = curve.sizes[-1]
    truth = curve.mean[-1]
    for factor, shown in views(curve, (4, 16)):
        forecast = forecast_with(weights, shown)
        ours = forecast.at(n)
        (low, high) = bootstrap_interval(shown, n)
        yield {
            "test": "forward",
            "factor": factor,
            "mae": abs(ours.value - truth),
            "baseline_mae": abs(baseline(shown).at(n) - truth),
            "coverage": ours.low <= truth <= ours.high,
            "bootstrap_coverage": low <= truth <= high,
            "score": interval_score(ours.low, ours.high, truth),
            "bootstrap_score": interval_score(low, high, truth),
        }
        for goal in shown.mean[-1] * np.array(GOALS):
            yield {"test": "chance", "said": forecast.chance(goal, n), "happened": truth <= goal}


def needed_size_case(curve: Curve, shown: Curve, goal: float, weights: Weights) -> Iterator[dict]:
    """A case, if the curve reaches the goal later and its beginning is clearly short of it."""
    truth = first_reached(curve, goal)
    stderr = standard_errors(shown)
    margin = max(0.01, 0 if stderr is None else 2 * stderr[-1])
    if truth is None or shown.mean.min() <= goal or shown.mean[-1] - goal < margin:
        return
    needed = forecast_with(weights, shown).size_for(goal)
    yield {
        "within_2x": 0.5 <= needed.value / truth <= 2,
        "inside_interval": needed.low <= truth <= needed.high,
        "later_than_value": truth > needed.value,
        "power_law_within_2x": 0.5 <= PowerLaw.fit(shown).size_for(goal) / truth <= 2,
        "six_times_within_2x": 0.5 <= 6 * shown.sizes[-1] / truth <= 2,
    }


def inverse_cases(curve: ed.Curve, weights: Weights) -> Iterator[dict]:
    """The size needed for the error at the largest size, and for goals that are set without seeing the future."""
    for factor, shown in views(curve, (2, 4, 8, 16, 32, 64)):
        for case in needed_size_case(curve, shown, curve.mean[-1], weights):
            yield case | {"test": "inverse"}
        if factor == 64:  # Only here does the curve show nearly all the sizes that a forecast considers.
            for goal in shown.mean[-1] * np.array(GOALS):
                for case in needed_size_case(curve, shown, goal, weights):
                    yield case | {"test": "fixed goals"}


def plan_cases(curve: ed.Curve, weights: Weights) -> Iterator[dict]:
    """Buy labels for a goal in up to three rounds, measuring after each; costs are in units of the first set.

    The curve's own later points say what each purchase would have scored, so nobody can buy past its end.
    """
    for _, shown in views(curve, (16,)):
        have = shown.sizes[-1]
        for goal in shown.mean[-1] * np.array(GOALS[:3]):
            if shown.mean.min() <= goal:
                continue
            for penalty in (10, 50):

                def planned(known: ed.Curve, rounds: int, goal=goal, penalty=penalty * have) -> float:
                    plan = forecast_with(weights, known).plan(
                        goal, label_cost=1, penalty=penalty, rounds=rounds
                    )
                    return plan.batches[0] if plan.batches else 0

                def by_law(known: ed.Curve, rounds: int, goal=goal, most=penalty * have) -> float:
                    more = PowerLaw.fit(known).size_for(goal) - known.sizes[-1]
                    return max(more, known.sizes[-1] / 10) if more <= most else 0

                for name, policy in (("plan", planned), ("power law", by_law)):
                    bought, met = collect(curve, shown, goal, policy)
                    cost = bought / have + penalty * (not met)
                    yield {
                        "test": "plan",
                        "penalty": penalty,
                        "policy": name,
                        "labels": bought / have,
                        "missed": not met,
                        "cost": cost,
                    }


def collect(curve: ed.Curve, known: ed.Curve, goal: float, policy) -> tuple[float, bool]:
    """Follow a policy; return the labels bought and whether the goal was met."""
    start = known.sizes[-1]
    for rounds_left in range(ROUNDS, 0, -1):
        total = min(round(known.sizes[-1] + policy(known, rounds_left)), curve.sizes[-1])
        if total <= known.sizes[-1]:
            break
        sizes = np.append(curve.sizes[curve.sizes < total], total)
        scores = np.where(np.isnan(curve.scores), curve.mean[:, None], curve.scores)
        scores = [np.interp(np.log(sizes), np.log(curve.sizes), repeat) for repeat in scores.T]
        known = ed.Curve(sizes, np.transpose(scores), curve.metric)
        if known.mean.min() <= goal:
            break
    return known.sizes[-1] - start, known.mean.min() <= goal


def score_curves(curves: list[Published], weights: Weights) -> list[dict]:
    rows = []
    for published in curves:
        tests = [forward_cases, inverse_cases]
        if published.source == "lcdb":
            tests.append(plan_cases)
        rows += [
            case | {"source": published.source, "family": published.family}
            for test in tests
            for case in test(published.curve, weights)
        ]
    return rows


def score_fold(examples: Examples, held_out: list[Published]) -> list[dict]:
    others = examples.where(~np.isin(examples.family, [c.family for c in held_out]))
    weights = train(others, shipped_weights()["widening"])
    return score_curves(held_out, {name: values.astype(float) for name, values in weights.items()})


def luck_of_families(cases: pd.DataFrame, families: int = 25) -> float:
    """The bootstrap standard error of the share within a factor of two, for a test on so many families."""
    totals = cases.groupby("family")["within_2x"].agg(["sum", "size"]).to_numpy()
    hits, counts = np.random.default_rng(0).choice(totals, (1000, families)).sum(axis=1).T
    return float(np.std(hits / counts))


def summarise(rows: list[dict]) -> None:
    def cases(test: str) -> pd.DataFrame:
        table = pd.DataFrame([row for row in rows if row["test"] == test]).drop(columns=["test", "family"])
        return pd.concat([table, table[table["source"] != "deep"].assign(source="both LCDBs")])

    forward = cases("forward").groupby(["source", "factor"]).mean()
    forward["mae_ratio"] = forward["mae"] / forward["baseline_mae"]
    forward["score_ratio"] = forward["score"] / forward["bootstrap_score"]
    print(forward.round(4).T.to_string())
    for test in ("inverse", "fixed goals"):
        print(f"\nNeeded size, {test}:\n{cases(test).groupby('source').mean().round(3).to_string()}")
    inverse = pd.DataFrame([row for row in rows if row["test"] == "inverse" and row["source"] == "lcdb"])
    print(
        f"Among 25 families of LCDB 1.0, within_2x has a standard error of {luck_of_families(inverse):.3f}."
    )
    chance = cases("chance").assign(bin=lambda table: (table["said"] * 10).clip(upper=9).astype(int))
    gaps = (chance["said"] - chance["happened"]).groupby([chance["source"], chance["bin"]]).sum().abs()
    print("\nMean gap between chance and what happened:")
    print((gaps.groupby("source").sum() / chance.groupby("source").size()).round(4).to_string())
    if plans := [row for row in rows if row["test"] == "plan"]:
        print(
            pd.DataFrame(plans).groupby(["penalty", "policy"])[["labels", "missed", "cost"]].mean().round(3)
        )


def milliseconds_a_forecast(curves: list[Published]) -> float:
    start = perf_counter()
    for published in curves:
        curve = published.curve
        forecast = ed.forecast(curve)
        forecast.at(REACH * curve.sizes[-1])
        forecast.chance(0.9 * curve.mean[-1], 4 * curve.sizes[-1])
        forecast.size_for(0.9 * curve.mean[-1])
    return 1000 * (perf_counter() - start) / len(curves)


@app.command()
def published(curves_dir: Path, jobs: int = -1) -> None:
    """Score the forecast on published curves whose family of data sets it was not trained on.

    It trains one forecaster a fold, so it needs PyTorch.
    """
    curves = [c for source in TRAINING_SOURCES for c in read_curves(curves_dir, source)]
    examples = make_examples(curves)
    fold_of = folds_by_family(curves, FOLDS)
    folds = [[c for c in curves if fold_of[c.family] == fold] for fold in range(FOLDS)]
    scored = Parallel(jobs)(delayed(score_fold)(examples, fold) for fold in folds)
    deep = score_curves(read_curves(curves_dir, "deep"), shipped_weights())
    summarise([row for rows in [*scored, deep] for row in rows])
    print(f"\nA forecast with at, chance and size_for takes {milliseconds_a_forecast(curves[::30]):.1f} ms.")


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


def read_population(path: Path, target: str, is_number: bool) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_parquet(path)
    y = table.pop(target)
    y = y.to_numpy(float) if is_number else pd.factorize(y)[0]
    X = pd.get_dummies(table, dtype=float).select_dtypes("number").astype(float)
    return scale(X.fillna(X.median()).iloc[:, :100]), y


def run_on_table(path: Path, target: str, is_number: bool, seed: int) -> list[tuple]:
    """For each model and grid, one run's scores on a shared test set and on a fresh one at each size."""
    rng = np.random.default_rng(seed)
    X, y = read_population(path, target, is_number)
    runs = []
    pool = np.arange(TEST_POOL, len(y))
    for model, grid, nested in product(models(is_number), GRIDS, (True, False)):
        largest = min(int(rng.choice([200, 500, 1000])), len(pool) // AHEAD[-1])
        count = int(rng.choice([15, 30, 60, 100]))
        sizes = np.unique(GRIDS[grid](20, largest, count).round().astype(int))
        order = rng.permutation(pool)
        scores = []
        for n in [*sizes, *(largest * np.array(AHEAD))]:
            train = order[:n] if nested else rng.choice(pool, n, replace=False)
            predicted = model.fit(X[train], y[train]).predict(X[:TEST_POOL])
            truth = y[:TEST_POOL]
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
    future = ed.forecast(case.curve)
    shape = shape_of(case.curve)
    last = case.curve.sizes[-1]
    # An RMSE is scaled to the size of a typical error rate.
    unit = case.curve.mean[-1] / 0.25 if case.curve.metric.name == "rmse" else 1
    for ahead, truth in case.truth.items():
        said = future.distribution.now() if ahead == 1 else future.at(ahead * last)
        yield {
            "source": case.source,
            "ahead": ahead if len(case.truth) > 1 else "end",
            "coverage": said.low <= truth <= said.high,
            "error": abs(said.value - truth) / unit,
            "score": (said.high - said.low + 20 * max(said.low - truth, truth - said.high, 0)) / unit,
            "shape": shape,
        }


def backtested(case: Case) -> Case:
    """The case up to half of its largest size, judged by its own last score."""
    _, shown = next(views(case.curve, (2,)))
    truth = {case.curve.sizes[-1] / shown.sizes[-1]: case.curve.mean[-1]}
    return Case(f"{case.source.split(',')[0]}, own second half", shown, truth)


@app.command()
def dense(populations_dir: Path, curves_dir: Path, cache: Path | None = None) -> None:
    """Score the shipped forecaster on dense, single-run and short curves.

    ``POPULATIONS_DIR`` holds one Parquet file a table, and ``catalogue.csv`` with each one's name, kind and target.
    """
    cases = [*real_cases(populations_dir, cache), *power_law_cases(150)]
    some = cases[::3]
    cases += [short for case in some for span in (1.3, 2, 4) for short in shortened(case, span)]
    cases += map(backtested, some)
    cases += single_repeat_cases(curves_dir)
    table = pd.DataFrame([row for case in cases for row in score(case)])
    figures = table.groupby(["source", "ahead"])[["coverage", "error", "score"]].mean().unstack()
    print(figures.round(3).to_string(na_rep=""), end="\n\n")
    print(pd.crosstab(table["source"], table["shape"], normalize="index").round(2).to_string())


def train_networks(path: Path, target: str, seed: int) -> list[Curve]:
    """The test errors of small networks at each checkpoint, against the examples seen. Some overfit in the end."""
    rng = np.random.default_rng(seed)
    X, y = read_population(path, target, is_number=False)
    curves = []
    for rate in (3e-4, 1e-3, 3e-3, 1e-2):
        network = MLPClassifier([48], learning_rate_init=rate, batch_size=32, random_state=seed)
        checkpoints = rng.choice([60, 150, 300])
        step = rng.choice([64, 256])
        errors = []
        for rows in rng.integers(TEST_POOL, len(y), (checkpoints, step)):
            network.partial_fit(X[rows], y[rows], classes=np.unique(y))
            errors.append(np.mean(network.predict(X[:TEST_POOL]) != y[:TEST_POOL]))
        curves.append(Curve(step * np.arange(1, checkpoints + 1), errors, "error"))
    return curves


def best_so_far(curve: Curve) -> Curve:
    return Curve(curve.sizes, np.minimum.accumulate(curve.mean), curve.metric)


def later_points(curve: Curve, shown: Curve) -> pd.DataFrame:
    """Each later point of a curve beside its forecast, by how many times further it lies."""
    future = ed.forecast(shown).distribution
    sizes = curve.sizes[len(shown.sizes) :]
    truth = curve.mean[len(shown.sizes) :]
    low, median, high = future.scores(future.doublings(sizes), [0.05, 0.5, 0.95]).T
    return pd.DataFrame(
        {
            "ahead": pd.cut(sizes / shown.sizes[-1], [1, 1.2, 2, np.inf]),
            "coverage": (low <= truth) & (truth <= high),
            "worse": truth > high,
            "error": np.abs(median - truth),
            "score": list(map(interval_score, low, high, truth)),
        }
    )


@app.command()
def runs(populations_dir: Path, curves_dir: Path, cache: Path | None = None) -> None:
    """Score the shipped forecaster on every later checkpoint of real training runs, none of which it learned from."""
    train_cached = Memory(cache, verbose=0).cache(train_networks)
    catalogue = pd.read_csv(populations_dir / "catalogue.csv").query("kind != 'number'")
    networks = []
    for seed, table in enumerate(catalogue.to_dict("records")):
        networks += train_cached(populations_dir / f"{table['name']}.parquet", table["target"], seed)
    deep = [published.curve for published in read_curves(curves_dir, "deep")]

    tables = []
    for source, curves in (("networks", networks), ("best so far", networks), ("deep", deep)):
        for number, curve in enumerate(curves):
            for factor, shown in views(curve, (2, 8)):
                points = later_points(curve, best_so_far(shown) if source == "best so far" else shown)
                tables.append(points.assign(source=source, view=f"{number}/{factor}"))
    by_view = pd.concat(tables).groupby(["source", "ahead", "view"], observed=True).mean()
    print(f"{len(networks)} networks and {len(deep)} deep curves. Each beginning counts once in each row.")
    print(by_view.groupby(["source", "ahead"], observed=True).mean().round(4).to_string())


def problems(folder: Path):
    for name in (*BUNDLED, *FILES):
        yield "regression" if name in REGRESSIONS else "classification", *load_table(name, folder, MOST_ROWS)
    for name, column in PREDICTED_COLUMNS:
        X, _ = load_table(name, folder, MOST_ROWS)
        yield "regression", np.delete(X, column, axis=1), X[:, column]


@app.command()
def metrics(tables_dir: Path, jobs: int = -1) -> None:
    """Check the forecast's coverage on metrics that it was not learned from, with curves measured here.

    It writes ``src/enoughdata/_forecast/coverage.json``, which reports quote.
    """
    cases = []
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as store:  # The metrics share their fits.
        for task, X, y in problems(tables_dir):
            variants = {
                str(model): ed.Variant(make_pipeline(StandardScaler(), model), X) for model in MODELS[task]
            }
            largest = len(y) - round(0.2 * len(y))
            sizes = [n for k in range(14) if (n := largest // 2 ** (k / 1.5)) >= 16]
            for metric in METRICS[task]:
                options = {"sizes": sizes, "repeats": REPEATS, "store": store, "n_jobs": jobs}
                for curve in ed.learning_curves(variants, y, metric=metric, **options).values():
                    for factor, shown in views(curve, (4, 16)):
                        said = ed.forecast(shown).at(curve.sizes[-1])
                        cases.append((metric, factor, said.low <= curve.mean[-1] <= said.high))
    held = pd.DataFrame(cases, columns=["metric", "factor", "held"])
    print(held.pivot_table("held", "metric", "factor", ["mean", "size"]).round(2))
    summary = held.groupby("metric")["held"].agg(coverage="mean", cases="size").round(3)
    Path(str(COVERAGE_FILE)).write_text(json.dumps(summary.to_dict("index"), indent=2) + "\n")


if __name__ == "__main__":
    app()
