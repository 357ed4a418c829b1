"""The corpus that an audit's forecaster is learned from and checked on.

    python benchmarks/corpus.py SHARED_DIR CACHE_DIR

Each entry is a `Series`: one model on one order of a population's rows. It is audited at a few sizes, and its true
score is measured at many. Each leaves one file in ``CACHE_DIR``, and finished ones are kept. Several processes
may record at once.
"""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
import typer
from filelock import FileLock, Timeout
from sklearn.base import clone
from worlds import (
    METRIC_FOR,
    MODELS,
    MULTIPLES,
    PILOT_SIZES,
    Population,
    model_named,
    simulated,
    tables,
    texts_and_images,
)

import enoughdata as ed
from enoughdata._audit.parts import RECALL, classes_of, evidence_of_part, slices_of
from enoughdata._curves.arguments import design
from enoughdata._curves.curve import Curve, Evidence, ScoreAt
from enoughdata._curves.design import Design
from enoughdata._curves.fitting import Fit, Problem, run_fit
from enoughdata._curves.models import Variant
from enoughdata._curves.pilot import measure_design
from enoughdata._curves.tasks import METRICS, TASKS
from enoughdata._files import plain
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._forecast.trend import TrendDistribution
from enoughdata._results.json import typed
from enoughdata._running.runner import Runner

OTHER_METRICS = {
    "binary": (
        *("accuracy", "balanced_accuracy", "f1", "log_loss"),
        *("balanced_accuracy", "average_precision", "brier", "mcc"),
    ),
    "classes": ("balanced_accuracy", "f1", "balanced_accuracy", "log_loss", "mcc"),
    "number": ("rmse", "mae", "rmse"),
}
SLOW = ("forest", "xgboost", "lightgbm", "network", "auto", "trees")
QUICK = tuple(name for name in MODELS if name not in ("auto", "network", "forest", "xgboost"))
CAMPAIGN_SIZES = tuple(round(300 * 2 ** (step / 2)) for step in range(9))
SPLITS = ("groups", "time", "given test", "rare classes", "picked")
NEXT_ROWS = 1500  # Rows in time are tested on this many of those that follow.


@dataclass(frozen=True)
class Series:
    """``model`` is a name for `model_named`, unless an ``estimator`` is given. ``part`` names its folder."""

    part: str
    population: Population
    model: str
    draw: int
    metric: str
    audited_at: tuple[int, ...]
    true_at: tuple[int, ...]
    repeats: int = 2
    estimator: Any = None

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([crc32(f"{self.part} {self.population.name}".encode()), self.draw])

    def new_model(self) -> Any:
        return clone(self.estimator) if self.estimator else model_named(self.model, self.population.kind)


def random_series(part: str, world: Population, model: str, draw: int, other_metric: bool) -> Series:
    """A series that is audited at 80 to 240 rows, and at four times as many."""
    rng = np.random.default_rng([crc32(f"{world.name} {model}".encode()), draw])
    metric = METRIC_FOR[world.kind]
    if other_metric:
        metric = str(rng.choice(OTHER_METRICS[world.kind]))
    if model == "svm" and metric in ("log_loss", "brier"):  # It has no probabilities.
        metric = "balanced_accuracy"
    first = round(80 * 2 ** rng.uniform(0, 1.6))
    repeats = 5 if rng.random() < 0.2 and model not in SLOW else 2
    true_at = tuple(first * 2**doublings for doublings in range(7))
    return Series(part, world, model, draw, metric, (first, 4 * first), true_at, repeats)


def quick_model(world: Population, rng: np.random.Generator) -> str:
    """Any model that is quick there. Boosting is not on many classes, as it grows a tree for each."""
    model = str(rng.choice(QUICK))
    has_many_classes = world.kind == "classes" and world.y.max() > 4
    return "trees" if model == "lightgbm" and has_many_classes else model


def every_model(worlds: list[Population], draw: int, other_metrics: bool) -> Iterator[Series]:
    """Each model on each table. The slowest get a share of the tables."""
    for model, (position, world) in product(MODELS, enumerate(worlds)):
        if model in ("auto", "network") and (position + draw) % 3:
            continue
        if model in ("xgboost", "forest") and (position + draw) % 2 and other_metrics:
            continue
        yield random_series("models", world, model, draw, other_metrics)


def any_model(worlds: list[Population], draw: int) -> Iterator[Series]:
    """Quick models, each on an order of its own. The luck of a pilot can be learned only from many orders."""
    rng = np.random.default_rng(draw)
    for turn, world in product(range(8), worlds):
        yield random_series("models", world, quick_model(world, rng), draw + turn, rng.random() < 0.4)


def altered_tables(worlds: list[Population], draw: int) -> Iterator[Series]:
    """Other targets, useless columns, labels that nothing predicts, and simulated tables."""
    rng = np.random.default_rng(draw)
    for world in worlds:
        for turn in range(6):
            other = world.with_other_target(10 * draw + turn)
            yield random_series(
                "other targets", other, quick_model(other, rng), draw + turn, rng.random() < 0.4
            )
        for turn, model in enumerate(("linear", quick_model(world, rng))):
            noisy = world.with_noise(int(rng.choice([30, 60, 150])))
            yield random_series("noise", noisy, model, draw + turn, rng.random() < 0.25)
        yield random_series("shuffled", world.shuffled(), quick_model(world, rng), draw, False)
    for world in simulated():
        model = str(rng.choice(["linear", "weak penalty", "svm", "bayes", "strong penalty"]))
        yield random_series("simulated", world, model, draw, rng.random() < 0.4)


def other_splits(worlds: list[Population], draw: int) -> Iterator[Series]:
    """Pilots with groups, an order in time, a given test set, rare classes, and picked rows."""
    rng = np.random.default_rng(draw)
    for world, split in product(worlds, SPLITS):
        if split in ("rare classes", "picked") and world.kind == "number":
            continue
        if split == "rare classes":
            world = world.with_rare_classes()
        is_other_metric = rng.random() < (0.7 if split == "rare classes" else 0.35)
        series = random_series(split, world, quick_model(world, rng), draw, is_other_metric)
        if split in ("rare classes", "picked"):
            series = replace(series, audited_at=(series.true_at[rng.integers(1, 3)],))
        yield series


def with_parts(worlds: list[Population], draw: int) -> Iterator[Series]:
    """Series whose classes and slices are forecast too."""
    rng = np.random.default_rng(draw)
    for turn, world in product(range(4), worlds):
        series = random_series("parts", world, quick_model(world, rng), draw + turn, other_metric=False)
        yield replace(
            series, audited_at=series.true_at[1 + turn % 2 :][:1], true_at=series.true_at[:5], repeats=2
        )


def campaigns(worlds: list[Population], model: str, draw: int) -> Iterator[Series]:
    """Audits at every size that a campaign may stop at."""
    for world in worlds:
        yield Series("campaigns", world, model, draw, METRIC_FOR[world.kind], CAMPAIGN_SIZES, CAMPAIGN_SIZES)


def media(shared: Path, cache: Path) -> Iterator[Series]:
    """Texts and images, as words, pixels and encoders' features."""
    for (world, estimator), draw in product(texts_and_images(shared, cache), (70, 71, 72)):
        series = replace(
            random_series("media", world, "media", draw, draw == 72), estimator=estimator, repeats=2
        )
        if world.y.max() > 50:  # It takes a few examples of each class to begin.
            true_at = tuple((200, 385, 280)[draw % 3] * 2**doublings for doublings in range(5))
            series = replace(series, audited_at=true_at[:2], true_at=true_at)
        yield series


def protocol(worlds: list[Population]) -> Iterator[Series]:
    """Pilots of 100, 300 and 1,000 rows with an audit's default repeats, for a linear model and extra trees."""
    for (draw, model), world, size in product(((30, "linear"), (33, "trees")), worlds, PILOT_SIZES):
        true_at = tuple(size * times for times in MULTIPLES)
        yield Series("protocol", world, model, 10 * size + draw, METRIC_FOR[world.kind], (size,), true_at, 5)


def every_series(shared: Path, cache: Path) -> Iterator[Series]:
    worlds = list(tables(shared))
    yield from every_model(worlds, 1, other_metrics=False)
    yield from campaigns(worlds, "linear", 11)
    yield from every_model(worlds, 2, other_metrics=True)
    yield from altered_tables(worlds, 20)
    yield from other_splits(worlds, 50)
    yield from any_model(worlds, 100)
    yield from campaigns(worlds, "lightgbm", 12)
    yield from media(shared, cache)
    yield from other_splits(worlds, 51)
    yield from altered_tables(worlds, 30)
    yield from campaigns(worlds, "linear", 13)
    yield from any_model(worlds, 200)
    yield from protocol(worlds)
    yield from with_parts(worlds, 300)
    yield from other_splits(worlds, 52)
    yield from altered_tables(worlds, 40)


@dataclass(frozen=True, eq=False)
class Arrivals:
    """The inputs of all rows, the ``order`` in which they are labelled, and what the splits must know of them."""

    X: np.ndarray
    order: np.ndarray
    test: np.ndarray
    groups: np.ndarray | None = None
    picked: np.ndarray | None = None


def arrivals_of(series: Series) -> Arrivals:
    world = series.population
    if series.part == "groups":
        return _in_groups(world, series.rng)
    if series.part == "time" and series.draw % 2 == 0:
        return _drifting(world, series.rng)
    order = world.order(series.draw)
    if series.part == "picked":
        return _with_picked_rows(series, order)
    return Arrivals(world.X, order, world.test)


def _in_groups(world: Population, rng: np.random.Generator) -> Arrivals:
    """Groups of 3 to 20 rows have similar targets, and share an offset of their inputs, as one patient's visits do."""
    rank = pd.Series(world.y).rank(pct=True).to_numpy()
    by_likeness = np.argsort(rank + rng.normal(scale=0.4, size=len(rank)))
    groups = np.argsort(by_likeness) // rng.choice([3, 6, 12, 20])
    groups = rng.permutation(groups.max() + 1)[groups]
    offsets = 0.3 * world.X.std(axis=0) * rng.normal(size=(groups.max() + 1, world.X.shape[1]))
    test, order = np.split(np.argsort(groups), [np.sum(groups < np.sort(groups)[len(world.test)])])
    return Arrivals(world.X + offsets[groups], order, test, groups=groups)


def _drifting(world: Population, rng: np.random.Generator) -> Arrivals:
    """One input grows with time."""
    varied = np.flatnonzero(world.X.std(axis=0) > 0)
    rank = pd.Series(world.X[:, rng.choice(varied)]).rank(pct=True).to_numpy()
    order = np.argsort(rank + rng.normal(scale=0.4, size=len(rank)))
    return Arrivals(world.X, order, np.empty(0, int))


def _with_picked_rows(series: Series, order: np.ndarray) -> Arrivals:
    """A fifth to a half of the pilot is random. The rest is picked in two batches, and later rows are random again."""
    world = series.population
    (size,) = series.audited_at
    labelled, pool, later = np.split(order, [round(size * series.rng.uniform(0.2, 0.5)), len(order) // 3])
    picked = np.zeros(len(world.y), bool)
    for count in np.diff(np.linspace(len(labelled), size, 3).round().astype(int)).tolist():
        if np.ptp(world.y[labelled]) == 0:
            chosen = pool[:count]
        else:
            known = world.X[labelled], world.y[labelled]
            picks = ed.pick(*known, world.X[pool], count, series.new_model(), n_jobs=1, progress=False)
            chosen = pool[picks.rows]
            picked[chosen] = True
        labelled = np.append(labelled, chosen)
        pool = pool[~np.isin(pool, chosen)]
    return Arrivals(world.X, np.append(labelled, later), world.test, picked=picked)


def planned(series: Series, arrivals: Arrivals, size: int) -> Design:
    """The fits of the audit of the first rows."""
    y = series.population.y
    rows = arrivals.order[:size]
    test = None
    if series.part == "given test":
        held_out = arrivals.order[-series.rng.choice([100, 250, 600]) :]
        test = arrivals.X[held_out], y[held_out]
    fits = design(
        {"all": Variant(series.new_model(), arrivals.X[rows], test)},
        y[rows],
        metric=series.metric,
        groups=None if arrivals.groups is None else arrivals.groups[rows],
        time=np.arange(size) if series.part == "time" else None,
        repeats=series.repeats,
        rotate=True,
    )
    return fits if arrivals.picked is None else fits.never_testing(arrivals.picked[rows])


def audits(series: Series, arrivals: Arrivals) -> Iterator[tuple[Design, Curve]]:
    """The design and the curve of each pilot that can be audited."""
    for size in series.audited_at:
        if size <= len(arrivals.order) and series.population.has_enough_events(arrivals.order[:size]):
            fits = planned(series, arrivals, size)
            with Runner(n_jobs=1, progress=False) as runner:
                yield fits, measure_design(fits, runner, "", size)


def predicted(series: Series, arrivals: Arrivals, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The response for the ``test`` rows of the model that is trained on the ``train`` rows."""
    y = series.population.y
    metric = METRICS[series.metric]
    variants = {"all": Variant(series.new_model(), arrivals.X)}
    problem = Problem(variants, y, None, TASKS[metric.task].of(y), str(metric.response), {})
    with Runner(n_jobs=1, progress=False) as runner:
        return run_fit(problem, Fit("all", len(train), 0, train, test, seed=0), runner)


def truths(series: Series, arrivals: Arrivals, least: int) -> dict[str, dict[int, float]]:
    """By size: the world's score of the model that is trained on that many of the first rows.

    That is under the name ``""``. A series of parts also has each class and slice, under its name.
    """
    world = series.population
    metric = METRICS[series.metric]
    task = TASKS[metric.task].of(world.y)
    most = 5000 if series.model in ("svm", "forest", "auto", "network") else 10_000
    most = min(most, len(arrivals.order) - (0 if len(arrivals.test) else NEXT_ROWS))
    scores = defaultdict(dict)
    for size in sorted({min(size, most) for size in series.true_at if size >= least}):
        test = arrivals.test if len(arrivals.test) else arrivals.order[size : size + NEXT_ROWS]
        response = predicted(series, arrivals, arrivals.order[:size], test)
        scores[""][size] = task.score(metric, world.y[test], response, None)
        if series.part != "parts":
            continue
        for name, recall in zip(task.class_names, task.recalls(world.y[test], response, None), strict=True):
            scores[name][size] = recall
        slices = slices_in(series)[test]
        for name in np.unique(slices):
            with suppress(ValueError):  # A slice may lack a second class.
                scores[name][size] = task.score(
                    metric, world.y[test][slices == name], response[slices == name], None
                )
    return scores


def slices_in(series: Series) -> np.ndarray:
    """Each row's slice: the lower half, the next third or the top sixth of some column."""
    X = series.population.X
    column = X[:, series.rng.choice(np.flatnonzero((np.median(X, axis=0) != X).mean(axis=0) > 0.15))]
    return np.array(["low", "middle", "high"])[np.searchsorted(np.quantile(column, [1 / 2, 5 / 6]), column)]


def described(
    series: Series, arrivals: Arrivals, found: list[tuple[Design, Curve]]
) -> Iterator[dict[str, Any]]:
    """All that each audit's forecasts are made from. An audit is a later round of one with at most half its rows."""
    scores_now = []
    for fits, curve in found:
        evidence = curve.responses.evidence
        earlier = [score for score in scores_now if 1.99 * score.n <= evidence.have]
        evidence = replace(evidence, earlier=earlier[-1] if earlier and series.draw % 4 else None)
        scores_now.append(
            ScoreAt(**asdict(TrendDistribution.of(curve, evidence).at(evidence.have)), n=evidence.have)
        )
        yield {"of": "", "sizes": curve.sizes, "scores": curve.scores, "evidence": evidence}
        if series.part != "parts":
            continue
        classes = list(classes_of(curve.responses, fits.problem.task, fits.problem.y, None))
        slices = slices_of(curve.responses, slices_in(series)[arrivals.order[: evidence.have]])
        for part in (*classes[:: 1 + len(classes) // 5], *slices):
            if part.has_curve:
                own = part.responses.curve()
                known = evidence_of_part(part, curve, evidence)
                yield {"of": part.name, "sizes": own.sizes, "scores": own.scores, "evidence": known}


def facts_of(series: Series) -> dict[str, Any]:
    world = series.population
    return {
        **{name: getattr(world, name) for name in ("name", "source", "kind")},
        **{name: getattr(series, name) for name in ("part", "model", "draw", "metric", "repeats")},
        "spread": float(np.std(world.y)),
    }


def recorded(series: Series) -> dict[str, Any]:
    """The content of a series' file."""
    arrivals = arrivals_of(series)
    found = list(audits(series, arrivals))
    if not found:
        return facts_of(series) | {"audits": [], "truths": {}}
    return facts_of(series) | {
        "audits": list(described(series, arrivals, found)),
        "truths": truths(series, arrivals, least=found[0][1].responses.evidence.have),
    }


def path_of(series: Series, cache: Path) -> Path:
    return cache / series.part / f"{series.population.name} {series.model} {series.draw}.json"


def record(shared: Path, cache: Path) -> None:
    """Audit pilots drawn from large data sets, and record what the same model really scores with more rows."""
    warnings.simplefilter("ignore")
    for series in every_series(shared, cache):
        path = path_of(series, cache)
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout=0):
            if not path.exists():
                path.write_text(json.dumps(plain(recorded(series))))


@dataclass(frozen=True, eq=False)
class Audited:
    """One audit of a series, or of a class or slice in it, with the true scores by size."""

    facts: dict[str, Any]
    curve: Curve
    evidence: Evidence
    truth: dict[int, float]


def read(cache: Path, part: str = "*") -> list[Audited]:
    """Every audit in the cache."""
    found = []
    for path in sorted(cache.glob(f"{part}/*.json")):
        facts = json.loads(path.read_text())
        truths = facts.pop("truths")
        for audit in facts.pop("audits"):
            own = facts
            metric = METRICS[facts["metric"]]
            if audit["of"].isdigit():
                own = facts | {"part": "classes", "metric": RECALL.name}
                metric = RECALL
            elif audit["of"]:
                own = facts | {"part": "slices"}
            curve = Curve(audit["sizes"], np.array(audit["scores"], float), metric)
            truth = {int(n): score for n, score in truths.get(audit["of"], {}).items() if score is not None}
            if len(curve.sizes) >= FEWEST_SIZES:
                found.append(Audited(own, curve, typed(audit["evidence"], Evidence), truth))
    return found


if __name__ == "__main__":
    typer.run(record)
