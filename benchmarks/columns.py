"""The column verdicts and DropUnrelated, beside Boruta and SelectFdr.

pip install Boruta
python benchmarks/columns.py TABLES_DIR
"""

import argparse
import warnings
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import feature_selection, linear_model, neighbors
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import StandardScaler
from tables import BUNDLED, FILES, REGRESSIONS, load_table
from threadpoolctl import threadpool_limits

import enoughdata as ed
from enoughdata._curves.arguments import design
from enoughdata.dimensions import add_columns

# The columns that have a strongly correlated partner; Madelon was built with 20 relevant ones.
RELEVANT = [28, 48, 64, 105, 128, 153, 241, 281, 318, 336, 338, 378, 433, 442, 451, 453, 455, 472, 475, 493]
SIZES, REPEATS, NOISE, SHUFFLES = (30, 60, 120, 240, 480, 960), 8, 200, 100


def by_verdicts(X, y, seed=0):
    return ed.find_dimensions(X, y, seed).verdicts.isin(["necessary", "redundant"]).to_numpy()


def by_fdr(X, y, regression=False):
    test = feature_selection.f_regression if regression else feature_selection.f_classif
    return feature_selection.SelectFdr(test).fit(X, y).get_support()


def by_boruta(X, y):
    from boruta import BorutaPy

    return (
        BorutaPy(RandomForestClassifier(max_depth=5), n_estimators="auto", random_state=0).fit(X, y).support_
    )


def madelon(X, y) -> None:
    relevant = np.isin(np.arange(X.shape[1]), RELEVANT)
    for rows in (2000, 250):
        for name, select in {"enoughdata": by_verdicts, "SelectFdr": by_fdr, "Boruta": by_boruta}.items():
            start, found = process_time(), select(X[:rows], y[:rows])
            print(
                f"Madelon, {rows} rows, {name}: {(found & relevant).sum()} of 20, {(found & ~relevant).sum()} false, "
                f"{process_time() - start:.1f} s of one core",
                flush=True,
            )


def false_alarm(X, y, seed: int) -> tuple[bool, bool]:
    shuffled = np.random.default_rng(seed).permutation(y)
    return by_verdicts(X, shuffled, seed).any(), by_fdr(X, shuffled).any()


def selection_gains(name: str, folder: Path, noise: int) -> list[dict]:
    """Log AUTC under each selection. A subset is selected from once, and then given to both models."""
    warnings.simplefilter("ignore")
    X, y = load_table(name, folder, 4000)
    regression, X = name in REGRESSIONS, add_columns(X, noise)
    task = "regression" if regression else "classification"
    models = {
        "linear": linear_model.RidgeCV(np.geomspace(0.01, 1e4, 13))
        if regression
        else linear_model.LogisticRegression(),
        "knn": neighbors.KNeighborsRegressor() if regression else neighbors.KNeighborsClassifier(),
    }
    sizes = [n for n in SIZES if n < 0.8 * len(y)]
    scores = {}
    for fit in design({"": ed.Variant(models["linear"], X)}, y, sizes=sizes, repeats=REPEATS).fits():
        train, test = fit.train, fit.test
        scaled = StandardScaler().fit(X[train]).transform(X)
        selections = {
            "none": np.ones(X.shape[1], bool),
            "SelectFdr": by_fdr(X[train], y[train], regression),
            "DropUnrelated": ed.DropUnrelated(fit.seed, task=task).fit(X[train], y[train]).support_,
        }
        for selection, keep in selections.items():
            kept = (
                scaled[:, keep] if keep.any() else scaled
            )  # Where SelectFdr keeps nothing, it gets everything.
            for kind, model in models.items():
                score = model.fit(kept[train], y[train]).score(kept[test], y[test])
                scores.setdefault((kind, selection), []).append(score)
    rows = []
    for kind in models:
        curves = {s: ed.Curve(sizes, np.reshape(scores[kind, s], (len(sizes), -1)), "r2") for s in selections}
        areas = {selection: curve.autc(log=True) for selection, curve in curves.items()}
        gain = ed.compare(curves, reference=max(["none", "SelectFdr"], key=areas.get)).log_autc_difference
        rows.append({"model": kind, "table": name, "noise": noise, **areas, **vars(gain["DropUnrelated"])})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", type=Path, help="the folder with adult, california_housing, letter and madelon.csv"
    )
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    parallel, (X, y) = Parallel(arguments.jobs), load_table("madelon", arguments.tables)
    with threadpool_limits(1):
        cases = [(name, noise) for name in (*BUNDLED, *FILES) for noise in (0, NOISE)]
        gains = parallel(delayed(selection_gains)(name, arguments.tables, noise) for name, noise in cases)
        print("Log AUTC, and DropUnrelated's lead over the better rival with its 90% interval:")
        table = pd.DataFrame([row for rows in gains for row in rows]).sort_values("model", kind="stable")
        print(table.round(3).to_string(index=False), flush=True)
        alarms = np.sum(
            parallel(delayed(false_alarm)(X[:250], y[:250], seed) for seed in range(SHUFFLES)), axis=0
        )
        print(
            f"False alarms in {SHUFFLES} shuffles of 250 labels: enoughdata {alarms[0]}, SelectFdr {alarms[1]}"
        )
        madelon(X, y)


if __name__ == "__main__":
    main()
