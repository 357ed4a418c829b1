"""Check the forecast's coverage on metrics that it was not learned from, with curves measured here.

    python benchmarks/forecast_metrics.py TABLES_DIR

It writes ``src/enoughdata/_forecast/coverage.json``, which reports quote.
"""

import argparse
import json
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from published_curves import views
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import BUNDLED, FILES, REGRESSIONS, load_table

import enoughdata as ed
from enoughdata._forecast.answers import COVERAGE_FILE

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
MOST_ROWS, REPEATS = 5000, 3


def problems(folder: Path):
    for name in (*BUNDLED, *FILES):
        yield "regression" if name in REGRESSIONS else "classification", *load_table(name, folder, MOST_ROWS)
    for name, column in PREDICTED_COLUMNS:
        X, _ = load_table(name, folder, MOST_ROWS)
        yield "regression", np.delete(X, column, axis=1), X[:, column]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", type=Path, help="the folder with adult, california_housing, letter and madelon.csv"
    )
    parser.add_argument("--jobs", type=int, default=-1)
    arguments, cases = parser.parse_args(), []
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as store:  # The metrics share their fits.
        for task, X, y in problems(arguments.tables):
            variants = {
                str(model): ed.Variant(make_pipeline(StandardScaler(), model), X) for model in MODELS[task]
            }
            largest = len(y) - round(0.2 * len(y))
            sizes = [n for k in range(14) if (n := largest // 2 ** (k / 1.5)) >= 16]
            for metric in METRICS[task]:
                options = {"sizes": sizes, "repeats": REPEATS, "store": store, "n_jobs": arguments.jobs}
                for curve in ed.learning_curves(variants, y, metric=metric, **options).values():
                    for factor, shown in views(curve, (4, 16)):
                        said = ed.forecast(shown).at(curve.sizes[-1])
                        cases.append((metric, factor, said.low <= curve.mean[-1] <= said.high))
    held = pd.DataFrame(cases, columns=["metric", "factor", "held"])
    print(held.pivot_table("held", "metric", "factor", ["mean", "size"]).round(2))
    summary = held.groupby("metric")["held"].agg(coverage="mean", cases="size").round(3)
    Path(str(COVERAGE_FILE)).write_text(json.dumps(summary.to_dict("index"), indent=2) + "\n")


if __name__ == "__main__":
    main()
