"""Score the forecast on published curves whose family of data sets it was not trained on.

    python benchmarks/forecast.py CURVES_DIR

It trains one forecaster a fold, so it needs PyTorch.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from published_curves import TRAINING_SOURCES, Published, folds_by_family, read_curves, views
from rival_forecasts import PowerLaw, baseline, bootstrap_interval
from train_forecaster import Examples, make_examples, train

import enoughdata as ed
from enoughdata._forecast.distribution import REACH
from enoughdata._forecast.extrapolator import Weights, shipped_weights
from enoughdata._forecast.forecast import Forecast
from enoughdata._forecast.pooling import standard_errors
from enoughdata._forecast.quantiles import first_reached

FOLDS = 4
GOALS = (0.95, 0.85, 0.7, 0.5)
ROUNDS = 3


def interval_score(low: float, high: float, truth: float) -> float:
    """The width of a 90% interval, plus 20 times the distance by which it misses."""
    return high - low + 20 * max(low - truth, truth - high, 0)


def forward_cases(curve: ed.Curve, weights: Weights) -> Iterator[dict]:
    n, truth = curve.sizes[-1], curve.mean[-1]
    for factor, shown in views(curve, (4, 16)):
        forecast = Forecast(shown, weights)
        ours, (low, high) = forecast.at(n), bootstrap_interval(shown, n)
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


def inverse_cases(curve: ed.Curve, weights: Weights) -> Iterator[dict]:
    goal = curve.mean[-1]
    truth = first_reached(curve, goal)
    for _, shown in views(curve, (2, 4, 8, 16, 32, 64)):
        stderr = standard_errors(shown)
        margin = max(0.01, 0 if stderr is None else 2 * stderr[-1])
        if shown.mean.min() > goal and shown.mean[-1] - goal >= margin:
            needed = Forecast(shown, weights).size_for(goal)
            yield {
                "test": "inverse",
                "within_2x": 0.5 <= needed.value / truth <= 2,
                "inside_interval": needed.low <= truth <= needed.high,
                "power_law_within_2x": 0.5 <= PowerLaw.fit(shown).size_for(goal) / truth <= 2,
            }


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
                    plan = Forecast(known, weights).plan(goal, label_cost=1, penalty=penalty, rounds=rounds)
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
        tests = [forward_cases, inverse_cases] + [plan_cases] * (published.source == "lcdb")
        rows += [
            case | {"source": published.source} for test in tests for case in test(published.curve, weights)
        ]
    return rows


def score_fold(examples: Examples, held_out: list[Published]) -> list[dict]:
    weights = train(examples.where(~np.isin(examples.family, [c.family for c in held_out])))
    return score_curves(held_out, {name: values.astype(float) for name, values in weights.items()})


def summarise(rows: list[dict]) -> None:
    def cases(test: str) -> pd.DataFrame:
        table = pd.DataFrame([row for row in rows if row["test"] == test]).drop(columns="test")
        return pd.concat([table, table[table["source"] != "deep"].assign(source="both LCDBs")])

    forward = cases("forward").groupby(["source", "factor"]).mean()
    forward["mae_ratio"] = forward["mae"] / forward["baseline_mae"]
    forward["score_ratio"] = forward["score"] / forward["bootstrap_score"]
    print(forward.round(4).T.to_string(), cases("inverse").groupby("source").mean().round(3), sep="\n\n")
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", type=Path, help="the folder with lcdb, lcdb11 and deep.csv.gz")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    curves = [c for source in TRAINING_SOURCES for c in read_curves(arguments.curves, source)]
    examples, fold_of = make_examples(curves), folds_by_family(curves, FOLDS)
    folds = [[c for c in curves if fold_of[c.family] == fold] for fold in range(FOLDS)]
    scored = Parallel(arguments.jobs)(delayed(score_fold)(examples, fold) for fold in folds)
    deep = score_curves(read_curves(arguments.curves, "deep"), shipped_weights())
    summarise([row for rows in [*scored, deep] for row in rows])
    print(f"\nA forecast with at, chance and size_for takes {milliseconds_a_forecast(curves[::30]):.1f} ms.")


if __name__ == "__main__":
    main()
