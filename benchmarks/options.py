"""Whether the intervals in an audit's table of options hold what the options really do.

    python benchmarks/options.py reviews|encoded|sets|drops|rivals|texts SHARED_DIR CACHE_DIR

Each pilot is audited, the option is carried out, and the model that is trained on the whole pilot is scored on the
world's test rows. Constants were set on every other table, which ``--tuning`` shows; by default the rest are used.
``picking.py saving`` does the same for picking, and ``pilots.py score`` for more labels.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import combinations, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from text import BOILERPLATE
from worlds import METRIC_FOR, Population, encoded, model_named, results, tables, texts_and_images
from wrong_labels import spoiled

import enoughdata as ed
from enoughdata._curves.curve import Estimate
from enoughdata._curves.tasks._task import METRICS, TASKS
from enoughdata._kinds.gain import measure_gain
from enoughdata.dimensions import add_phrases

TUNING_MODELS = ("linear", "lightgbm", "knn", "tree")
OTHER_MODELS = ("xgboost", "svm", "trees", "weak penalty", "shallow tree", "lasso", "lightgbm")
SLOWEST = "xgboost"  # It is left out where an option takes many fits.
OTHER_METRIC = {"binary": "accuracy", "classes": "balanced_accuracy", "number": "rmse"}
NOISE_COLUMNS = 10
MOST_COLUMNS = 50  # Each fit judges the columns anew, which is slow for a wide table.
DRAW = 90
REVIEW_REPEATS = 5  # As in an audit: labels are judged by the mean prediction of all repeats.

Cases = Iterator[tuple[dict, Callable[[], list[dict]]]]


@dataclass(frozen=True, eq=False)
class Pilot:
    """The first ``size`` rows that are labelled in one ``draw``, and the user's model and metric."""

    world: Population
    name: str
    model: Any
    metric: str
    size: int
    draw: int
    store: Path

    @property
    def rows(self) -> np.ndarray:
        return self.world.order(self.draw)[: self.size]

    @property
    def key(self) -> dict:
        settings = {"model": self.name, "metric": self.metric, "size": self.size, "draw": self.draw}
        return {"world": self.world.name, **settings}

    def audit(self, only: str, y: np.ndarray | None = None, repeats: int = 2, sizes: int = 3) -> ed.Report:
        """The options rest on the three largest sizes, so no others are measured."""
        X = self.world.X[self.rows]
        return ed.audit(
            X.tolist() if X.ndim == 1 else X,
            self.world.y[self.rows] if y is None else y,
            self.model,
            metric=self.metric,
            only=only,
            sizes=[self.size // 5, 2 * self.size // 5, 4 * self.size // 5 - 5][-sizes:],
            repeats=repeats,
            store=self.store,
            n_jobs=1,
            progress=False,
        )

    def truth(self, model: Any = None, columns: Any = slice(None), y: np.ndarray | None = None) -> float:
        """The world's score, after training on the whole pilot with another model, fewer columns or other labels."""
        world = self.world
        metric = METRICS[self.metric]
        task = TASKS[metric.task].of(world.y)
        X = world.X[..., columns]
        if y is None:
            y = world.y[self.rows]
        fitted = clone(self.model if model is None else model).fit(X[self.rows], y)
        response = task.respond(fitted, X[world.test], metric.response, y)
        return task.score(metric, world.y[world.test], response, None)


def pilots(shared: Path, cache: Path, tuning: bool, each: int, sizes: tuple[int, ...]) -> Iterator[Pilot]:
    """For every other table, one draw with so many models. Models, sizes and metrics take turns."""
    names = TUNING_MODELS if tuning else OTHER_MODELS
    for position, world in enumerate(list(tables(shared))[0 if tuning else 1 :: 2]):
        size = sizes[position % len(sizes)]
        for turn in range(position * each, (position + 1) * each):
            name = names[turn % len(names)]
            metric = METRIC_FOR[world.kind]
            is_rare = world.kind == "binary" and np.bincount(world.y).min() < len(world.y) / 8
            if turn % 3 == 0 and not is_rare:
                metric = OTHER_METRIC[world.kind]
            pilot = Pilot(world, name, model_named(name, world.kind), metric, size, DRAW, cache)
            if world.has_enough_events(pilot.rows) and not world.is_slow_for(name):
                yield pilot


def judged(interval: str, said: Estimate, real: float) -> dict:
    return {"interval": interval, **asdict(Estimate(said.value, said.low, said.high)), "real": real}


def option_for(report: ed.Report, words: str) -> Any:
    return next((option for option in report.decision.options if option.what.startswith(words)), None)


def review_case(pilot: Pilot, noise: str) -> list[dict]:
    """Some labels are made wrong, and those among the suspects are put right. Then the pilot is audited again."""
    true = pilot.world.y[pilot.rows]
    given = spoiled(pilot.world.X[pilot.rows], true, noise, np.random.default_rng(pilot.size))
    report = pilot.audit("labels", given, REVIEW_REPEATS)
    option = option_for(report, "Review")
    if option is None:
        return []
    reviewed = given.copy()
    suspects = report.labels.suspects.row
    reviewed[suspects] = true[suspects]
    after = pilot.audit("forecast", reviewed, REVIEW_REPEATS).curve.now.value
    rows = [
        judged("review: measured gain", option.gain, after - report.curve.now.value),
        judged("review: measured score", option.score, after),
        judged("review: model's gain", option.model_gain, pilot.truth(y=reviewed) - pilot.truth(y=given)),
    ]
    return [row | {"suspects": len(suspects), "corrected": (reviewed != given).sum()} for row in rows]


def review_cases(shared: Path, cache: Path, tuning: bool) -> Cases:
    return reviews_of(pilots(shared, cache, tuning, each=3, sizes=(300, 600)))


def encoded_cases(shared: Path, cache: Path, tuning: bool) -> Cases:
    """Reviews of texts and photos as encoders' features. No constant was set on those."""
    sizes = {"banking77": 770, "cifar10": 240}
    return reviews_of(
        Pilot(world, "head", model, "accuracy", sizes[world.name], draw, cache)
        for world, model in encoded(shared, cache)
        for draw in range(3)
    )


def reviews_of(chosen: Iterable[Pilot]) -> Cases:
    for turn, pilot in enumerate(chosen):
        noise = {"binary": "random", "classes": ("random", "similar")[turn % 2], "number": "swapped"}
        for kind in ("none", noise[pilot.world.kind]):
            yield pilot.key | {"noise": kind}, partial(review_case, pilot, kind)


def score_with(pilot: Pilot, columns: list[str]) -> float:
    """An array's columns are named by their positions."""
    return pilot.truth(columns=sorted(map(int, columns)))


def set_case(pilot: Pilot) -> list[dict]:
    """The smallest set and the model's word on the unrelated columns need only the largest size."""
    report = pilot.audit("inputs", sizes=1)
    found = report.dimensions
    rows = [{"stop": found.named("unrelated"), "worse": found.kept}]
    if option := option_for(report, "Keep only"):
        score = score_with(pilot, found.smallest.columns)
        change = score - pilot.truth()
        rows.append({"is_enough": METRICS[pilot.metric].sign * change >= -found.smallest.tolerance})
        rows += [
            judged("smallest set: gain", option.gain, change),
            judged("smallest set: score", option.score, score),
        ]
    return rows


def drop_case(pilot: Pilot) -> list[dict]:
    report = pilot.audit("inputs")
    if option := option_for(report, "Drop"):
        verdicts = report.dimensions.verdicts
        score = score_with(pilot, [name for name in verdicts if verdicts[name] != "unrelated"])
    elif option := option_for(report, "Train without"):
        score = pilot.truth(make_pipeline(ed.DropUnrelated(), pilot.model))
    else:
        return []
    return [
        judged("drop: gain", option.gain, score - pilot.truth()),
        judged("drop: score", option.score, score),
    ]


def noisy_pilots(
    shared: Path, cache: Path, tuning: bool, each: int, sizes: tuple[int, ...]
) -> Iterator[Pilot]:
    """Pilots of the narrower tables, with columns of noise."""
    for pilot in pilots(shared, cache, tuning, each, sizes):
        if pilot.name != SLOWEST and pilot.world.X.shape[1] <= MOST_COLUMNS:
            yield replace(pilot, world=pilot.world.with_noise(NOISE_COLUMNS))


def set_cases(shared: Path, cache: Path, tuning: bool) -> Cases:
    """Each pilot is audited again with twice the rows, as in the next round of a campaign."""
    for pilot in noisy_pilots(shared, cache, tuning, each=2, sizes=(300, 400)):
        for number in (1, 2):
            grown = replace(pilot, size=number * pilot.size)
            yield grown.key | {"round": number}, partial(set_case, grown)


def drop_cases(shared: Path, cache: Path, tuning: bool) -> Cases:
    for pilot in noisy_pilots(shared, cache, tuning, each=2, sizes=(600, 800)):
        yield pilot.key, partial(drop_case, pilot)


def rival_case(models: list[Pilot]) -> list[dict]:
    """Switching from each of some models to each later one. Their audits share the splits, as an audit's rivals do."""
    measured = [(pilot, pilot.audit("forecast").curve, pilot.truth()) for pilot in models]
    rows = []
    for (own, before, was), (rival, after, score) in combinations(measured, 2):
        gain = measure_gain(before, after)
        names = {"model": own.name, "rival": rival.name}
        rows += [
            judged("rival: gain", gain.change, score - was) | names,
            judged("rival: score", gain.now, score) | names,
        ]
    return rows


def rival_cases(shared: Path, cache: Path, tuning: bool) -> Cases:
    """Three models for each table, and last the linear one."""
    chosen = (
        pilot for pilot in pilots(shared, cache, tuning, each=3, sizes=(150, 400)) if pilot.name != SLOWEST
    )
    for world, of_world in groupby(chosen, lambda pilot: pilot.world):
        first, *others = of_world
        linear = replace(first, name="linear", model=model_named("linear", world.kind))
        models = [replace(pilot, metric=first.metric) for pilot in (first, *others, linear)]
        yield first.key, partial(rival_case, models)


def text_case(pilot: Pilot) -> list[dict]:
    cost = pilot.audit("inputs").dimensions.cost
    score = pilot.truth(make_pipeline(ed.DropFiller(), pilot.model))
    return [
        judged("filler: gain", cost.change, score - pilot.truth()),
        judged("filler: score", cost.now, score),
    ]


def text_cases(shared: Path, cache: Path, tuning: bool) -> Cases:
    """Texts as words, as they are and with boilerplate. No constant was set on texts."""
    for world, model in texts_and_images(shared, cache):
        if world.X.ndim > 1:
            return
        padded = add_phrases(world.X.tolist(), [BOILERPLATE] * len(world.X), share=0.5)
        for one in (world, replace(world, name=f"{world.name}+boilerplate", X=np.array(padded, object))):
            for draw, size in enumerate((200, 300, 400)):
                pilot = Pilot(one, "words", model, "accuracy", size, draw, cache)
                yield pilot.key, partial(text_case, pilot)


def show_coverage(found: pd.DataFrame) -> None:
    found = found.dropna(subset="interval").eval("held = low - 1e-9 <= real <= high + 1e-9")
    print(found.query("not held").dropna(axis=1, how="all").round(3).to_string())
    for by in ([], ["model"], ["metric"], ["noise"]):
        if set(by) <= set(found):
            print(found.groupby(["interval", *by]).held.agg(["mean", "sum", "size"]).round(2).to_string())
    unitless = found.query("metric != 'rmse'").eval("error = abs(value - real)\nwidth = high - low")
    print(unitless.groupby("interval")[["value", "real", "error", "width"]].mean().round(4).to_string())


def show_promises(found: pd.DataFrame) -> None:
    """Whether the smallest sets were enough, and how often the second round takes back the first one's word."""
    print("Smallest sets that were enough:", found.is_enough.dropna().agg(["sum", "size"]).to_dict())
    rounds = found.dropna(subset="stop").pivot(index=["world", "model"], columns="round")
    pairs = [
        (set(stop), set(worse)) for stop, worse in zip(rounds.stop[1], rounds.worse[2], strict=True) if stop
    ]
    print(
        f"Of {len(pairs)} first rounds that said to stop collecting {sum(len(stop) for stop, _ in pairs)} columns, "
        f"{sum(bool(stop & worse) for stop, worse in pairs)} were followed by 'scores worse without'."
    )


def main(part: str, shared: Path, cache: Path, tuning: bool = False) -> None:
    warnings.simplefilter("ignore")
    cases = {
        "reviews": review_cases,
        "encoded": encoded_cases,
        "sets": set_cases,
        "drops": drop_cases,
        "rivals": rival_cases,
        "texts": text_cases,
    }
    found = results(cache / f"options-{part}.jsonl", cases[part](shared, cache, tuning))
    show_coverage(found)
    if part == "sets":
        show_promises(found)


if __name__ == "__main__":
    typer.run(main)
