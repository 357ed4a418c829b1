"""The verdicts on columns and the selectors, on real tables and beside their rivals.

    python benchmarks/columns.py populations SHARED_DIR
    pip install Boruta
    python benchmarks/columns.py rivals TABLES_DIR

``--help`` after a command says more.
"""

import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from time import process_time
from zlib import crc32

import numpy as np
import pandas as pd
import typer
from joblib import Parallel, delayed
from sklearn import ensemble, feature_selection, linear_model, metrics, model_selection, neighbors
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from worlds import BUNDLED, FILES, REGRESSIONS, load_table

import enoughdata as ed
from enoughdata._curves.arguments import design
from enoughdata._io.identifiers import unit_columns
from enoughdata._tables.leaks import follow_up_times
from enoughdata.dimensions import add_columns

PILOT = 1000
LARGER_PILOT = 3000
TEST_ROWS = 2000
NOISE = 20
DRAWS = 3
COUNTS = (3, 5, 10)

# The columns that have a strongly correlated partner; Madelon was built with 20 relevant ones.
RELEVANT = [28, 48, 64, 105, 128, 153, 241, 281, 318, 336, 338, 378, 433, 442, 451, 453, 455, 472, 475, 493]
SIZES = (30, 60, 120, 240, 480, 960)
REPEATS = 8
MANY_NOISE_COLUMNS = 200
SHUFFLES = 100

app = typer.Typer(add_completion=False)


class Table:
    """A population, shuffled. Its last rows are the test set, and pilots come from the first."""

    def __init__(self, shared: Path, name: str, kind: str, target: str, seed: int) -> None:
        frame = pd.read_parquet(shared / "populations" / f"{name}.parquet")
        self.X = frame.sample(frac=1, random_state=crc32(name.encode()) + seed).reset_index(drop=True)
        self.name = name
        self.kind = kind
        self.target = target
        y = self.X.pop(target)
        self.is_number = kind == "number"
        self.task = "regression" if self.is_number else "classification"
        self.y = y.to_numpy(float) if self.is_number else pd.factorize(y, sort=True)[0]
        self.is_category = np.array([dtype.kind not in "biuf" for dtype in self.X.dtypes])
        self.codes = self.X.apply(lambda c: c if c.dtype.kind in "biuf" else pd.factorize(c, sort=True)[0])
        self.scaled = StandardScaler().fit_transform(self.codes.fillna(self.codes.median()).astype(float))
        self.score = cache(self._score)

    def _score(self, columns: tuple[int, ...], start: int, stop: int, model: str = "boosting") -> float:
        """On the test rows, of a model of those columns and rows."""
        X = self.scaled[:, columns]
        test = slice(-TEST_ROWS, None)
        estimator = self.linear()
        if model == "boosting":
            X = self.codes.to_numpy(float)[:, columns]
            kind = (
                ensemble.HistGradientBoostingRegressor
                if self.is_number
                else ensemble.HistGradientBoostingClassifier
            )
            estimator = kind(
                max_iter=40 if self.kind == "classes" else 100,
                categorical_features=self.is_category[list(columns)],
                early_stopping=False,
            )
        estimator.fit(X[start:stop], self.y[start:stop])
        if self.kind == "binary":
            return metrics.roc_auc_score(self.y[test], estimator.predict_proba(X[test])[:, 1])
        return estimator.score(X[test], self.y[test])

    def linear(self):
        return linear_model.Ridge() if self.is_number else linear_model.LogisticRegression()

    def with_noise(self, start: int, stop: int) -> pd.DataFrame:
        """Half of the noise is Gaussian, and half is shuffled copies of the table's own columns."""
        rng = np.random.default_rng([start, stop, crc32(self.name.encode())])
        X = self.X[start:stop]
        copies = [
            X.iloc[rng.permutation(len(X)), c].to_numpy() for c in rng.integers(X.shape[1], size=NOISE // 2)
        ]
        noise = [*copies, *rng.normal(size=(NOISE // 2, len(X)))]
        return X.assign(**{f"noise_{number}": column for number, column in enumerate(noise)})


def tables(shared: Path, seed: int = 0) -> Iterator[Table]:
    for row in pd.read_csv(shared / "populations" / "catalogue.csv").itertuples():
        yield Table(shared, row.name, row.kind, row.target, seed)


def safety(shared: Path) -> None:
    """The loss is that of the table's own columns: dropping the added noise too would hide some of it."""
    rows = []
    for table in tables(shared, seed=1):
        width = table.X.shape[1]
        pilots = [(draw * PILOT, (draw + 1) * PILOT, True) for draw in range(DRAWS)]
        for start, stop, noisy in [*pilots, (0, PILOT, False), (0, LARGER_PILOT, True)]:
            X = table.with_noise(start, stop) if noisy else table.X[start:stop]
            unrelated = (
                ed.find_dimensions(X, table.y[start:stop], task=table.task).verdicts == "unrelated"
            ).to_numpy()
            row = {"table": table.name, "pilot": f"{start}-{stop}{' with noise' if noisy else ''}"}
            row |= {
                "dropped": unrelated[:width].sum(),
                "noise": unrelated[width:].mean() if noisy else np.nan,
            }
            everything = tuple(range(width))
            kept = tuple(np.flatnonzero(~unrelated[:width]).tolist())
            for name, trained in {"loss": (start, stop), "loss at 3,000": (0, LARGER_PILOT)}.items():
                row[name] = (
                    table.score(everything, *trained) - table.score(kept, *trained) if row["dropped"] else 0
                )
            rows.append(row)
    found = pd.DataFrame(rows)
    losses = ["loss", "loss at 3,000"]
    print(found[(found[losses] > 0.01).any(axis=1)].round(3).to_string(index=False))
    by_pilot = found.groupby("pilot")
    over = by_pilot[losses].agg(lambda loss: (loss > 0.01).sum()).add_suffix(" over 0.01")
    worst = by_pilot[losses].max().add_prefix("worst ")
    print(by_pilot[["dropped", "noise"]].mean().join([over, worst]).round(3).to_string(), flush=True)


def by_mrmr(X: np.ndarray, relevance: np.ndarray) -> list[int]:
    """The F-test over the mean correlation with the columns chosen so far (Ding and Peng, 2005)."""
    correlations = np.nan_to_num(np.abs(np.corrcoef(X.T))).clip(1e-3)
    chosen = [relevance.argmax()]
    while len(chosen) < len(relevance):
        quotient = relevance / correlations[:, chosen].mean(axis=1)
        quotient[chosen] = -1
        chosen.append(quotient.argmax())
    return chosen


def rankings(table: Table) -> dict:
    """By method, a function that gives the columns from the best to the worst."""
    X = table.scaled[:PILOT]
    y = table.y[:PILOT]
    test = feature_selection.f_regression if table.is_number else feature_selection.f_classif
    forest = ensemble.RandomForestRegressor if table.is_number else ensemble.RandomForestClassifier

    def by_rfe(model):
        return feature_selection.RFE(model, n_features_to_select=min(COUNTS)).fit(X, y).ranking_.argsort()

    return {
        "KeepEnough": lambda: ed.KeepEnough(1, task=table.task).fit(table.X[:PILOT], y).ranking_.argsort(),
        "RFE, forest": lambda: by_rfe(forest(50, max_features="sqrt", random_state=0)),
        "RFE, linear": lambda: by_rfe(table.linear()),
        "mRMR": lambda: by_mrmr(X, np.nan_to_num(test(X, y)[0])),
        "SelectKBest": lambda: np.argsort(-np.nan_to_num(test(X, y)[0])),
    }


def sets(shared: Path) -> None:
    rows = []
    cross_validated = []
    for table in tables(shared):
        if not (counts := [k for k in COUNTS if k < table.X.shape[1]]):
            continue
        for method, rank in rankings(table).items():
            start = process_time()
            order = rank()
            row = {"table": table.name, "method": method, "seconds": process_time() - start}
            for k in counts:
                kept = tuple(sorted(map(int, order[:k])))
                rows.append(
                    row | {"k": k} | {m: table.score(kept, 0, PILOT, m) for m in ("boosting", "linear")}
                )
        start = process_time()
        feature_selection.RFECV(table.linear()).fit(table.scaled[:PILOT], table.y[:PILOT])
        cross_validated.append(process_time() - start)
    found = pd.DataFrame(rows)
    means = found.pivot_table(["boosting", "linear"], "method", "k", margins=True, margins_name="all")
    print(means.drop("all").round(3).to_string())
    print(
        "Seconds a table:",
        found.groupby(["method", "table"]).seconds.first().groupby("method").mean().round(2),
    )
    print(f"RFECV, linear: {np.mean(cross_validated):.2f}", flush=True)


def tissues(shared: Path) -> None:
    X = pd.read_csv(shared / "cases" / "files" / "tissues_189_by_500.csv.gz")
    y = X.pop("y")
    scores = []
    models = {
        "linear": make_pipeline(StandardScaler(), linear_model.LogisticRegression()),
        "forest": ensemble.RandomForestClassifier(random_state=0),
    }
    for train, test in model_selection.RepeatedStratifiedKFold(n_repeats=3, random_state=0).split(X, y):
        kept = ed.KeepEnough(20).fit(X.iloc[train], y[train]).transform(X)
        scores.append(
            {n: m.fit(kept.iloc[train], y[train]).score(kept.iloc[test], y[test]) for n, m in models.items()}
        )
    print("20 genes, chosen inside each fold:", pd.DataFrame(scores).mean().round(3).to_dict(), flush=True)


def false_warnings(shared: Path) -> None:
    for table in tables(shared):
        for rows in (100, 300, PILOT, len(table.y)):
            X = table.X[:rows]
            y = table.y[:rows].astype(str)
            named = [unit.name for unit in unit_columns(X, np.asarray(table.y[:rows]))]
            if table.kind == "binary":
                named += follow_up_times(X, y, "1", table.target)
            if named:
                print(f"{table.name}, {rows:,} rows: a warning about {named}")
    print("No other table was warned about.", flush=True)


@app.command()
def populations(shared: Path, only: list[str] | None = None) -> None:
    """On real tables: is it safe to drop the unrelated columns, and how good are the k that KeepEnough keeps?"""
    parts = {"safety": safety, "sets": sets, "tissues": tissues, "warnings": false_warnings}
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in only or parts:
            parts[name](shared)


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
            start = process_time()
            found = select(X[:rows], y[:rows])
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
    regression = name in REGRESSIONS
    X = add_columns(X, noise)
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
        train = fit.train
        test = fit.test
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


@app.command()
def rivals(tables_dir: Path, jobs: int = -1) -> None:
    """The column verdicts and DropUnrelated, beside Boruta and SelectFdr."""
    parallel = Parallel(jobs)
    (X, y) = load_table("madelon", tables_dir)
    with threadpool_limits(1):
        cases = [(name, noise) for name in (*BUNDLED, *FILES) for noise in (0, MANY_NOISE_COLUMNS)]
        gains = parallel(delayed(selection_gains)(name, tables_dir, noise) for name, noise in cases)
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
    app()
