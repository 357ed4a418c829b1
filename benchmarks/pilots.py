"""An audit's forecast, on the pilots that ``corpus.py`` has recorded: fit its constants, and score the result.

python benchmarks/pilots.py train CACHE_DIR
python benchmarks/pilots.py score CACHE_DIR
"""

import json
import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import product
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
import typer
from corpus import SPLITS, Audited, read
from scipy.optimize import minimize
from scipy.special import stdtrit
from worlds import FAMILIES

from enoughdata._forecast.clues import clues_of, scale_of
from enoughdata._forecast.trend import (
    CONSTANTS_FILE,
    FREEDOM,
    Constants,
    Trend,
    TrendDistribution,
    term_value,
    trend_of,
    weighted_sums,
)

# The terms of each parameter, and the round value that a ridge penalty draws each weight towards.
PRIOR = {
    "shift": {"1": 0, "no signal": 0},
    "rate": {
        **{"closable gap": 0.1, "memorises": 0.05, "slope": 0.1, "slope × gap": 1},
        **dict.fromkeys(["1", "wide × memorises", "growing", "gap × churn", "tested", "surprise"], 0),
    },
    "overfit": {
        **{"gap × wide × numbers": 0.5, "gap × probabilities": 0.3},
        **dict.fromkeys(["gap × wide", "speeding up", "worse than guessing × probabilities"], 0),
    },
    "catch up": {"waste": 0.4},
    "decay": {"1": 0.3, "memorises": -0.2, "slope": 0, "growing": 0, "many classes": 0},
    "spread": {
        **dict.fromkeys(
            ["1", "memorises", "ranking", "worse than guessing", "gap × wide", "churn", "noise"], 0
        ),
        **dict.fromkeys(["predicted classes", "probabilities", "given test", "in time", "picked", "part"], 0),
    },
    "skew": {"1": 0},
    "drift": {
        "1": -4.5,
        **dict.fromkeys(["churn", "growing", "worse than guessing", "probabilities"], 0),
        **dict.fromkeys(["in time", "picked", "one class"], 0),
    },
    "hope": {"1": -0.7, "slope": 0, "picked": 0},
    "fear": {"1": -1.1, "slope": 0},
    "unshared": {
        "1": -0.4,
        **dict.fromkeys(["churn", "memorises", "predicted classes", "picked", "one class"], 0),
    },
}
# How far a parameter's sum may plausibly move for one standard deviation of a term. The corpus runs no search for
# wasteful inputs, so "catch up" keeps the weight that was fitted on 26 audits of tables with noise columns.
PRIOR_SPREAD = {
    "shift": 0.3,
    "rate": 0.04,
    "overfit": 0.1,
    "catch up": 0.0,
    "decay": 0.1,
    "spread": 0.2,
    "skew": 0.15,
    "drift": 0.4,
    "hope": 0.4,
    "fear": 0.4,
    "unshared": 0.3,
}
PENALTY = 0.01
# The intervals are a little narrow on populations that were left out of the fit, so their ends are fitted wider.
LEVELS = np.array([0.045, 0.25, 0.5, 0.75, 0.955])[:, None]
STUDENT = stdtrit(FREEDOM, np.array([0.05, 0.25, 0.5, 0.75, 0.95]))[:, None]
# The pinball loss at these levels, so weighted, is mostly the absolute error and the 90% interval's score.
LEVEL_WEIGHTS = np.array([2, 0.5, 1.5, 0.5, 2])
GAIN_WEIGHT = 0.7
WORST_LOSS = (
    3  # Times that of guessing, or today's if that is greater. How much worse it gets, matters to nobody.
)
FARTHEST = 40  # Times the examples in hand.
SOURCE_FOLDS = 5
FAMILY_FOLDS = 3
FAMILY_OF = {name: family for family, models in FAMILIES.items() for name in models}
MEASURES = ["coverage", "width", "error", "interval score", "gain's coverage"]

app = typer.Typer(add_completion=False)


def forecast_sizes(audit: Audited) -> Iterator[int]:
    """The sizes with a true score that the audit is judged at."""
    for size in audit.truth:
        times = size / audit.evidence.have
        is_between_doublings = audit.facts["part"] == "campaigns" and round(2 * math.log2(times)) % 2
        if 1 <= times <= FARTHEST and not is_between_doublings:
            yield size


def cases_of(audits: list[Audited]) -> pd.DataFrame:
    """One row for each audit and size: its clues, and the roots of the true loss then and now."""
    rows = []
    for audit in audits:
        clues = clues_of(audit.curve, audit.evidence)
        scale = scale_of(audit.curve, audit.evidence)
        have = audit.evidence.have
        worst_root = math.sqrt(WORST_LOSS * max(clues["loss"], 1))
        roots = {size: min(math.sqrt(scale.loss(score)), worst_root) for size, score in audit.truth.items()}
        for size in forecast_sizes(audit):
            doublings = math.log2(size / audit.curve.sizes[-1])
            case = {
                "doublings": doublings,
                "times": size / have,
                "root": roots[size],
                "root now": roots.get(have),
            }
            case["worst root"] = worst_root
            case["weight"] = weight_of(audit, clues, doublings)
            rows.append(
                clues | case | dict(zip(("source fold", "family fold"), folds_of(audit.facts), strict=True))
            )
    return pd.DataFrame(rows).astype(float)


def weight_of(audit: Audited, clues: dict[str, float], doublings: float) -> float:
    """A case counts by its error relative to what can be known of it, and less if it shares its luck with others."""
    root = math.sqrt(clues["loss"])
    doubt = math.hypot(clues["error"], 0.02 + 0.015 * doublings) + 0.15 * max(root - 1, 0)
    weight = doubt**-0.7 * math.sqrt(min(clues["loss"], 1) + 0.05)
    if audit.facts["draw"] <= 2:
        weight *= 0.6
    if doublings > 4.5:
        weight *= 0.4
    return weight * {"campaigns": 0.25, "classes": 0.5, "slices": 0.5}.get(audit.facts["part"], 1)


def folds_of(facts: dict) -> tuple[int, int]:
    """The fold of a series' population, and that of its model's family."""
    family = FAMILY_OF.get(facts["model"], "linear")
    return crc32(facts["source"].encode()) % SOURCE_FOLDS, list(FAMILIES).index(family) % FAMILY_FOLDS


@dataclass(frozen=True)
class Objective:
    """The weighted pinball loss of each case: of the forecast score, and of the forecast gain."""

    cases: dict[str, np.ndarray]

    def __call__(self, sums: dict[str, np.ndarray]) -> np.ndarray:
        cases = self.cases
        trend = trend_of(cases, sums)
        before, after = trend.for_gain(cases["times"])
        scores = quantiles(trend, cases["doublings"]).clip(0, cases["worst root"])
        gains = quantiles(after, cases["doublings"]) - quantiles(before, cases["unused doublings"])
        true_gains = cases["root"] - cases["root now"]
        has_gain = (cases["times"] > 1) & np.isfinite(true_gains)
        of_gains = np.where(has_gain, pinball(true_gains - gains), 0)
        weights = 25 * cases["weight"] / cases["weight"].sum()
        return weights * (pinball(cases["root"] - scores) + GAIN_WEIGHT * of_gains)


def quantiles(trend: Trend, doublings: np.ndarray) -> np.ndarray:
    """Of the root of the loss, of shape (levels, cases)."""
    median, better, worse = trend.root_loss(doublings)
    return median + STUDENT * np.where(STUDENT < 0, better, worse)


def pinball(miss: np.ndarray) -> np.ndarray:
    return LEVEL_WEIGHTS @ (miss * (LEVELS - (miss < 0)))


def fit(table: pd.DataFrame, start: Constants | None = None, prior: Constants = PRIOR) -> Constants:
    """The weights of least penalised loss. They are searched for in units of their prior spread."""
    cases = {name: column.to_numpy() for name, column in table.items()}
    objective = Objective(cases)
    free = [(parameter, term) for parameter in prior if PRIOR_SPREAD[parameter] for term in prior[parameter]]
    terms = np.array([term_value(term, cases) for _, term in free])
    units = np.array([PRIOR_SPREAD[parameter] for parameter, _ in free])
    units /= np.array(
        [1 if term == "1" else max(row.std(), 0.02) for (_, term), row in zip(free, terms, strict=True)]
    )
    penalties = PENALTY * np.array([0.2 if term == "1" else 1 for _, term in free])

    def constants_at(steps: np.ndarray) -> Constants:
        constants = {parameter: dict(weights) for parameter, weights in prior.items()}
        for (parameter, term), change in zip(free, (steps * units).tolist(), strict=True):
            constants[parameter][term] += change
        return constants

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        """A case's loss depends on its own sums alone, so one finite difference a parameter serves all its terms."""
        sums = weighted_sums(cases, constants_at(steps))
        losses = objective(sums)
        slopes = {name: (objective(sums | {name: sums[name] + 1e-5}) - losses) / 1e-5 for name in dict(free)}
        gradient = units * np.array([row @ slopes[name] for (name, _), row in zip(free, terms, strict=True)])
        return losses.sum() + penalties @ steps**2, gradient + 2 * penalties * steps

    first = np.array([(start or prior)[name][term] - prior[name][term] for name, term in free]) / units
    best = minimize(loss_and_gradient, first, jac=True, method="L-BFGS-B", options={"ftol": 2e-5})
    return {
        parameter: {term: round(weight, 3) for term, weight in weights.items()}
        for parameter, weights in constants_at(best.x).items()
    }


@app.command()
def train(cache: Path) -> None:
    """Fit the forecaster's constants to the whole corpus, and rewrite ``src/enoughdata/_forecast/trend.json``."""
    text = json.dumps(fit(cases_of(read(cache))), indent=2, ensure_ascii=False) + "\n"
    Path(str(CONSTANTS_FILE)).write_text(text, encoding="utf-8")
    print(text)


def left_out_constants(cache: Path) -> dict[tuple[int, int], Constants]:
    """By pair of folds: the constants that were fitted without those populations, and without those models."""
    path = cache / "left out.json"
    pairs = list(product(range(SOURCE_FOLDS), range(FAMILY_FOLDS)))
    if not path.exists() or path.stat().st_mtime < Path(str(CONSTANTS_FILE)).stat().st_mtime:
        cases = cases_of(read(cache))
        others = (
            (cases["source fold"] != source) & (cases["family fold"] != family) for source, family in pairs
        )
        path.write_text(json.dumps([fit(cases[is_other]) for is_other in others]))
    return dict(zip(pairs, json.loads(path.read_text()), strict=True))


def judged(audit: Audited, future: TrendDistribution) -> Iterator[dict]:
    """The interval score is the width plus 20 times any miss. An R² under 0 counts as 0."""
    metric = audit.curve.metric.name
    have = audit.evidence.have
    unit = audit.facts["spread"] if metric in ("rmse", "mae") else 1
    least = 0 if metric == "r2" else -np.inf
    for size in forecast_sizes(audit):
        value, low, high, truth = np.maximum([*astuple(future.at(size)), audit.truth[size]], least) / unit
        miss = max(low - truth, truth - high, 0)
        holds_gain = np.nan
        if size > have and have in audit.truth:
            gain = future.gain(have, size)
            holds_gain = gain.low - 1e-9 <= audit.truth[size] - audit.truth[have] <= gain.high + 1e-9
        measures = miss < 1e-9, high - low, abs(value - truth), high - low + 20 * miss, float(holds_gain)
        facts = audit.facts | {"times": size / have, "family": FAMILY_OF.get(audit.facts["model"])}
        yield facts | dict(zip(MEASURES, measures, strict=True))


def show(title: str, table: pd.DataFrame, by: str | list[str]) -> None:
    grouped = table.groupby(by)
    summary = grouped[MEASURES].mean().assign(cases=grouped.size())
    summary.loc["all"] = [*table[MEASURES].mean(), len(table)]
    print(f"\n{title}\n{summary.round(3).to_string()}")


def goals(futures: dict[Audited, TrendDistribution]) -> None:
    """Goals just out of reach now; and the chances at 4× of goals around the score now."""
    met = []
    chances = []
    for audit, future in futures.items():
        have = audit.evidence.have
        if audit.curve.metric.best != 1 or not {have, 4 * have} <= audit.truth.keys():
            continue
        met.append(future.met_from(min(audit.truth[have] + 0.02, 1)) is not None)
        aims = audit.curve.mean[-1] + np.array([-0.05, -0.02, 0, 0.02, 0.05, 0.1])
        for goal in aims[(aims > 0) & (aims < 1)]:
            chances.append((future.chance(goal, 4 * have), audit.truth[4 * have] >= goal))
    print(f"\nCalled met when 0.02 short: {np.mean(met):.1%} of {len(met)}")
    table = pd.DataFrame(chances, columns=["chance", "reached"])
    print(table.groupby((5 * table.chance).clip(upper=4).astype(int)).mean().round(3).to_string(index=False))


@app.command()
def score(cache: Path) -> None:
    """How well the forecasts hold. Each one's constants saw neither its population nor its model's family."""
    constants = left_out_constants(cache)
    futures = {
        audit: TrendDistribution.of(audit.curve, audit.evidence, constants[folds_of(audit.facts)])
        for audit in read(cache)
    }
    table = pd.DataFrame(row for audit, future in futures.items() for row in judged(audit, future))
    table["ahead"] = np.exp2(np.log2(table.times).round()).astype(int)
    near = table[table.ahead <= 16]
    any_model = near[near.part == "models"]
    usual = any_model[any_model.metric.isin(["roc_auc", "accuracy", "r2", "balanced_accuracy", "rmse"])]
    show("Any model, by the five usual metrics", usual, "ahead")
    show("The same, by family", usual, "family")
    show("Every table, by metric", near[near.part.isin(["models", "other targets", *SPLITS])], "metric")
    show("The protocol for a linear model and extra trees", near[near.part == "protocol"], "ahead")
    show("By part of the corpus", near, "part")
    show("Texts and images", near[near.part == "media"], "name")
    show("Further ahead", table[table.ahead > 16], "ahead")
    goals({audit: future for audit, future in futures.items() if audit.facts["part"] == "models"})


if __name__ == "__main__":
    app()
