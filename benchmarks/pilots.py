"""An audit's forecast, on pilots drawn from large data sets: record them, fit the constants, and score the result.

    python benchmarks/pilots.py record SHARED_DIR CACHE_DIR
    python benchmarks/pilots.py train CACHE_DIR
    python benchmarks/pilots.py score CACHE_DIR
    python benchmarks/pilots.py gains SHARED_DIR

``--help`` after a command says more.
"""

import json
import warnings
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
import typer
from scipy.optimize import brentq, minimize
from scipy.special import stdtrit
from sklearn.base import clone
from worlds import (
    METRIC_FOR,
    MULTIPLES,
    PILOT_SIZES,
    Population,
    model_named,
    protocol,
    simulated,
    tables,
    texts_and_images,
)

import enoughdata as ed
from enoughdata._curves.arguments import design
from enoughdata._curves.curve import Curve, Evidence
from enoughdata._curves.models import Variant
from enoughdata._curves.pilot import measure_design
from enoughdata._curves.tasks._task import METRICS, TASKS
from enoughdata._forecast.trend import (
    CONSTANTS_FILE,
    FREEDOM,
    LINEAR_PARTS,
    Constants,
    Features,
    TrendDistribution,
    features_of,
    scale_of,
    trend_of,
)
from enoughdata._kinds.gain import measure_gain
from enoughdata._running.runner import Runner
from enoughdata._tables.models import named_model

OTHER_METRICS = {
    "binary": ("accuracy", "f1", "balanced_accuracy", "log_loss"),
    "classes": ("f1", "balanced_accuracy", "log_loss"),
    "number": ("rmse", "mae"),
}
FAR = (30, 100)
PARTS = ["protocol", "seeds", "models", "metrics", "noise", "shuffled", "simulated", "large", "media"]
MEDIA_SIZES = {"banking_words": (300,), "banking_embedded": (300, 770), "sst_words": PILOT_SIZES}

# The pinball loss at these levels, so weighted, is mostly the absolute error and the 90% interval's score.
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
LEVEL_WEIGHTS = np.array([2, 0.5, 1.5, 0.5, 2])
# A ridge penalty draws each constant towards 0, or towards its round value here.
PENALTY = 3e-4
PRIOR = {"closable gap": 0.15, "slope, gap": 0.5, "decay": 0.2, "always": 0.01, "hope": 0.5, "fear": 0.3}
COVERAGE = 0.91  # Of the protocol's pilots up to 10 times ahead; on other populations it is a little less.
OTHERS = ("harm", "decay", "hope", "fear")
# The linear model has three draws for every one of the others', and coin flips are rarer in life than here.
WEIGHTS = {"protocol linear": 0.7, "shuffled linear": 0.5, "far": 0.4}

MEASURES = ["coverage", "width", "error", "interval score"]

app = typer.Typer(add_completion=False)


@dataclass(frozen=True)
class Pilot:
    """``model`` is a name for `model_named`, or ``auto``, unless an ``estimator`` is given."""

    population: Population
    model: str
    size: int
    draw: int
    metric: str | None = None
    seed: int = 0
    estimator: Any = None
    multiples: tuple[int, ...] = MULTIPLES
    stages: tuple[str, ...] = ("forecast",)


def pilots_of(part: str, shared: Path, cache: Path) -> Iterator[Pilot]:
    """The pilots of one part of the benchmark."""
    worlds = list(tables(shared))

    def in_turn(draw: int, sizes: int = 1) -> Iterator[tuple[Population, int]]:
        """Every population, at this many of the three sizes."""
        for position, world in enumerate(worlds):
            yield from ((world, PILOT_SIZES[(position + draw + k) % 3]) for k in range(sizes))

    if part == "protocol":
        yield from (Pilot(*pilot, multiples=MULTIPLES + FAR) for pilot in protocol(worlds))
    elif part == "seeds":
        for world, model, size, draw in protocol(worlds):
            if size == 300 and (draw == 30 or (draw == 33 and world in worlds[::2])):
                yield from (Pilot(world, model, size, draw, seed=seed, multiples=()) for seed in range(1, 5))
    elif part == "models":
        for draw, model in enumerate(
            ("knn", "tree", "tuned", "plain", "auto", "forest", "boosting"), start=40
        ):
            for world, size in in_turn(draw):
                if model not in ("forest", "boosting") or size == 300:
                    yield Pilot(world, model, size, draw)
    elif part == "metrics":
        for draw, model in enumerate(("linear", "linear", "linear", "linear", "knn", "tree"), start=50):
            for position, (world, size) in enumerate(in_turn(draw)):
                others = OTHER_METRICS[world.kind]
                yield Pilot(world, model, size, draw, others[(position + draw) % len(others)])
    elif part == "noise":
        for position, (world, size) in enumerate(in_turn(60)):
            noisy = world.with_noise((60, 150)[position % 2])
            yield Pilot(noisy, "linear", size, 60, stages=("forecast", "inputs"))
            yield Pilot(noisy, "linear", PILOT_SIZES[(PILOT_SIZES.index(size) + 1) % 3], 61)
    elif part == "shuffled":
        yield from (Pilot(world.shuffled(), "linear", size, 62) for world, size in in_turn(62, sizes=2))
    elif part == "simulated":
        for world, size in product(simulated(), PILOT_SIZES):
            yield Pilot(world, "linear", size, 65)
            yield Pilot(world, "linear", size, 66, OTHER_METRICS[world.kind][0])
    elif part == "large":
        for model, draw in (("linear", 63), ("trees", 64)):
            yield from (Pilot(world, model, 3000, draw) for world in worlds if len(world.y) == 16_000)
    elif part == "media":
        for world, estimator in texts_and_images(shared, cache):
            for size in MEDIA_SIZES.get(world.name, (100, 300)):
                multiples = (1, 2, 4, 8) if size == 770 else MULTIPLES
                yield Pilot(world, "media", size, 70, estimator=estimator, multiples=multiples)


def audited(pilot: Pilot, rows: np.ndarray) -> dict[str, Any]:
    """What the audit of the pilot's rows says, and the truth at each multiple of them that the world has."""
    world = pilot.population
    metric = METRICS[pilot.metric or METRIC_FOR[pilot.population.kind]]
    task = TASKS[metric.task].of(world.y)
    model = pilot.estimator or ("auto" if pilot.model == "auto" else model_named(pilot.model, world.kind))
    X = pd.DataFrame(world.X) if model == "auto" else world.X
    given = rows[: pilot.size]
    start = process_time()
    options = {"metric": metric.name, "only": pilot.stages, "random_state": pilot.seed}
    inputs = world.X[given].tolist() if world.X.ndim == 1 else world.X[given]
    report = ed.audit(inputs, world.y[given], model, n_jobs=1, progress=False, **options).to_dict()
    seconds = process_time() - start
    truth = {}
    for times in pilot.multiples:
        if times * pilot.size <= len(rows):
            train = rows[: times * pilot.size]
            fitted = clone(named_model(model, type(task)) if model == "auto" else model)
            fitted.fit(X.take(train, axis=0), world.y[train])
            response = task.respond(fitted, X.take(world.test, axis=0), metric.response, world.y[train])
            truth[times] = task.score(metric, world.y[world.test], response, None)
    return {
        **{name: getattr(world, name) for name in ("name", "source", "kind")},
        **{name: getattr(pilot, name) for name in ("model", "size", "draw", "seed")},
        **{name: report[name] for name in ("metric", "curve", "method", "warnings")},
        "points": report["forecast"]["points"],
        "seconds": seconds,
        "truth": truth,
    }


@app.command()
def record(shared: Path, cache: Path, part: list[str] = PARTS) -> None:
    """Audit pilots drawn from large data sets, and record what the same model then really scores with more rows.

    Each pilot leaves one file in ``CACHE_DIR``, which the commands ``train`` and ``score`` read. Finished ones are
    kept.
    """
    warnings.simplefilter("ignore")
    for name in part:
        (folder := cache / name).mkdir(parents=True, exist_ok=True)
        start = process_time()
        for pilot in pilots_of(name, shared, cache):
            world = pilot.population
            path = folder / f"{world.name} {pilot.model} {pilot.size} {pilot.draw} {pilot.seed}.json"
            if not path.exists() and (rows := world.arrivals(pilot.size, pilot.draw)) is not None:
                path.write_text(json.dumps(audited(pilot, rows)))
        print(f"{name}: {process_time() - start:.0f} s", flush=True)


@dataclass(frozen=True, eq=False)
class Record:
    """One audited pilot."""

    part: str
    facts: dict
    curve: Curve
    evidence: Evidence
    truth: dict[int, float]


def records(cache: Path) -> list[Record]:
    """Every pilot in the cache."""
    found = []
    for path in sorted(cache.glob("*/*.json")):
        facts = json.loads(path.read_text())
        curve = Curve(facts["curve"]["sizes"], np.array(facts["curve"]["scores"], float), facts["metric"])
        truth = {int(times): score for times, score in facts["truth"].items()}
        found.append(Record(path.parent.name, facts, curve, Evidence(**facts["curve"]["evidence"]), truth))
    return found


def cases(pilots: list[Record]) -> pd.DataFrame:
    """One row for each pilot and multiple: its features, and the true loss."""
    rows = []
    for pilot in pilots:
        features = features_of(pilot.curve, pilot.evidence)
        scale = scale_of(pilot.curve, pilot.evidence)
        # Each case counts by its error relative to what can be known of it.
        doubt = min(2 * features.error * features.level**0.5, 0.5) + 0.15 * min(features.level, 1.5) + 0.05
        weight = WEIGHTS.get(f"{pilot.part} {pilot.facts['model']}", 1) / doubt
        rows += [
            {
                "features": features,
                "source": pilot.facts["source"],
                "doublings": np.log2(times * pilot.facts["size"] / pilot.curve.sizes[-1]),
                "calibrates": pilot.part == "protocol" and times <= 10,
                "loss": scale.loss(score),
                "cap": 1 if pilot.curve.metric.name == "r2" else 3,  # An R² under 0 counts as 0.
                "weight": weight * (WEIGHTS["far"] if times > 10 else 1),
            }
            for times, score in pilot.truth.items()
        ]
    return pd.DataFrame(rows)


def fit(table: pd.DataFrame, start: Constants | None = None) -> Constants:
    """The constants of least penalised pinball loss, with the pilot's luck then scaled to give the `COVERAGE`."""
    features = Features(
        *(
            {name: np.array([own[name] for own in field]) for name in field[0]}
            if isinstance(field[0], dict)
            else np.array(field)
            for field in zip(*table.features, strict=True)
        )
    )
    parts = {part: getattr(features, part) for part in LINEAR_PARTS} | {"other": OTHERS}
    names = [(part, name) for part in parts for name in parts[part]]
    prior = np.array([0 if part == "spread" else PRIOR.get(name, 0) for part, name in names])
    doublings, cap, weight = (table[name].to_numpy() for name in ("doublings", "cap", "weight"))
    truth = np.minimum(table.loss.to_numpy(), cap)
    t = stdtrit(FREEDOM, LEVELS)[:, None]

    def named(values: np.ndarray) -> Constants:
        by_name = dict(zip(names, values.tolist(), strict=True))
        return {part: {name: by_name[part, name] for name in parts[part]} for part in parts}

    def quantiles(values: np.ndarray) -> np.ndarray:
        trend = trend_of(features, named(values))
        median, better, worse = trend.root_loss(doublings)
        roots = median + t * np.hypot(trend.error, np.where(t < 0, better, worse))
        return np.minimum(roots.clip(0) ** 2, cap)

    def objective(values: np.ndarray) -> float:
        miss = truth - quantiles(values)
        pinball = LEVEL_WEIGHTS @ (miss * (LEVELS[:, None] - (miss < 0)))
        return np.mean(weight * pinball) + PENALTY * np.sum((values - prior) ** 2)

    first = prior if start is None else np.array([start[part][name] for part, name in names])
    bounds = [(0, None) if part in ("other", "drift") else (None, None) for part, _ in names]
    best = minimize(objective, first, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-5, "ftol": 1e-7})
    always = np.array([name == ("spread", "always") for name in names])

    def excess_coverage(shift: float) -> float:
        low, *_, high = quantiles(best.x + shift * always)
        return np.mean(((low <= truth) & (truth <= high))[table.calibrates]) - COVERAGE

    return named((best.x + brentq(excess_coverage, -1, 1, xtol=1e-3) * always).round(3))


@app.command()
def train(cache: Path) -> None:
    """Fit the constants of the audit's forecaster to the pilots that ``record`` left.

    It rewrites ``src/enoughdata/_forecast/trend.json``.
    """
    text = json.dumps(fit(cases(records(cache))), indent=2) + "\n"
    Path(str(CONSTANTS_FILE)).write_text(text, encoding="utf-8")
    print(text)


def judged(said: tuple[float, float, float], truth: float, metric: str) -> dict[str, float]:
    """The interval score is the width plus 20 times any miss. An R² under 0 counts as 0."""
    value, low, high, truth = np.clip([*said, truth], 0 if metric == "r2" else -np.inf, None)
    miss = max(low - truth, truth - high, 0)
    return dict(
        zip(MEASURES, (miss < 1e-9, high - low, abs(value - truth), high - low + 20 * miss), strict=True)
    )


def results(forecasts: dict[Record, TrendDistribution]) -> pd.DataFrame:
    """One row for each pilot and multiple."""
    return pd.DataFrame(
        {name: pilot.facts[name] for name in ("name", "kind", "model", "size", "draw", "metric")}
        | {"part": pilot.part, "times": times, "truth": truth}
        | judged(astuple(future.at(times * pilot.facts["size"])), truth, pilot.facts["metric"])
        for pilot, future in forecasts.items()
        for times, truth in pilot.truth.items()
    )


def show(title: str, table: pd.DataFrame, by: str | list[str]) -> None:
    grouped = table.groupby(by)
    print(f"\n{title}\n{grouped[MEASURES].mean().assign(cases=grouped.size()).round(4).to_string()}")


def goals(forecasts: dict[Record, TrendDistribution]) -> None:
    """Goals just out of reach now; and chances at 4×, of goals around the score now."""
    met = [future.met_from(min(pilot.truth[1] + 0.02, 1)) is not None for pilot, future in forecasts.items()]
    print(f"\nCalled met when 0.02 short: {np.mean(met):.1%} of {len(met)}")
    gains = [
        (future.gain(future.have, times * future.have), pilot.truth[times] - pilot.truth[1])
        for pilot, future in forecasts.items()
        for times in (2, 4)
        if times in pilot.truth
    ]
    print(f"Coverage of the gain at 2× and 4×: {np.mean([g.low <= true <= g.high for g, true in gains]):.1%}")
    chances = pd.DataFrame(
        {"chance": future.chance(goal, 4 * future.have), "reached": pilot.truth[4] >= goal}
        for pilot, future in forecasts.items()
        for goal in pilot.curve.mean[-1] + np.array([-0.05, -0.02, 0, 0.02, 0.05, 0.1])
        if 4 in pilot.truth and 0 < goal < 1
    )
    bins = chances.groupby(pd.cut(chances.chance, np.linspace(0, 1, 6), include_lowest=True), observed=True)
    print(bins.mean().assign(cases=bins.size()).round(3).to_string())


def swings(forecasts: dict[Record, TrendDistribution]) -> None:
    """The highest chance at 4× less the lowest, over five seeds. It is greatest for a goal at the median."""
    by_pilot: dict[tuple, list[Record]] = {}
    for pilot in forecasts:
        by_pilot.setdefault(tuple(pilot.facts[key] for key in ("model", "name", "size", "draw")), []).append(
            pilot
        )
    rows = []
    for (model, _, size, _), seeds in by_pilot.items():
        if len(seeds) == 5:
            futures = [forecasts[pilot] for pilot in seeds]
            truth = next(p.truth for p in seeds if p.truth)
            median = np.mean([future.at(4 * size).value for future in futures])
            aims = {
                "the truth at 4×": truth[4],
                "0.02 past the truth now": truth[1] + 0.02,
                "the median": median,
            }
            rows.append(
                {"model": model}
                | {
                    name: np.ptp([f.chance(min(aim, 1), 4 * size) for f in futures])
                    for name, aim in aims.items()
                }
            )
    if rows:
        table = pd.DataFrame(rows).set_index("model")
        print(
            f"\nSwing of {len(table)} pilots, by goal\n{table.groupby('model').mean().round(3).to_string()}"
        )
        print(table.mean().round(3).to_string())


@app.command()
def score(cache: Path) -> None:
    """How well an audit's forecast holds, on the pilots that ``record`` left.

    Each population is forecast with constants that were fitted without it.
    """
    pilots = records(cache)
    known = cases(pilots)
    everything = fit(known)
    without = {source: fit(known[known.source != source], everything) for source in known.source.unique()}

    def forecast(pilot: Record, **changes: object) -> TrendDistribution:
        return TrendDistribution.of(
            pilot.curve, replace(pilot.evidence, **changes), without[pilot.facts["source"]]
        )

    forecasts = {pilot: forecast(pilot) for pilot in pilots}
    table = results(forecasts)
    near = table[table.times <= MULTIPLES[-1]]
    protocol = near[near.part == "protocol"]
    for by in ("times", "kind", "size", "model"):
        show(f"The protocol, by {by}", protocol, by)
    goals({pilot: future for pilot, future in forecasts.items() if pilot.part == "protocol"})
    swings(forecasts)
    show("Further ahead", table[table.times > MULTIPLES[-1]], "times")
    show("Other pilots", near[~near.part.isin(["protocol", "metrics", "media"])], ["part", "model"])
    show("Other metrics", near[near.part == "metrics"], "metric")
    show("Texts and images", near[near.part == "media"], "name")
    if trimmed := [pilot for pilot in pilots if pilot.evidence.trimmed is not None]:
        show("Where trimming clearly helps", results({pilot: forecasts[pilot] for pilot in trimmed}), "part")
        show("The same, not knowing it", results({p: forecast(p, trimmed=None) for p in trimmed}), "part")


@app.command()
def gains(shared: Path) -> None:
    """Whether the interval of a change's gain holds what the change really does to a model trained on the pilot.

    The changes are from five nearest neighbours to a linear model, and taking 60 noise columns from the linear model.
    """
    warnings.simplefilter("ignore")
    found = []
    runner = Runner(n_jobs=1, progress=False)
    for position, world in enumerate(tables(shared)):
        size = PILOT_SIZES[position % 2]
        if (rows := world.arrivals(size, 80)) is None:
            continue
        rows = rows[:size]
        metric = METRIC_FOR[world.kind]
        curves = {}
        truths = {}
        variants = {
            "clean": (world.X, "linear"),
            "model": (world.X, "knn"),
            "noise": (world.with_noise(60).X, "linear"),
        }
        for name, (X, model) in variants.items():
            model = model_named(model, world.kind)
            planned = design({name: Variant(model, X[rows])}, world.y[rows], metric=metric, rotate=True)
            curves[name] = measure_design(planned, runner, name)
            task = planned.problem.task
            model.fit(X[rows], world.y[rows])
            response = task.respond(model, X[world.test], planned.metric.response, world.y[rows])
            truths[name] = task.score(planned.metric, world.y[world.test], response, None)
        for name in ("model", "noise"):
            change = measure_gain(curves[name], curves["clean"]).change
            found.append(
                {"change": name} | judged(astuple(change), truths["clean"] - truths[name], "difference")
            )
    show("The change in the score now", pd.DataFrame(found), "change")


if __name__ == "__main__":
    app()
