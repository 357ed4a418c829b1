"""Audit pilots drawn from large data sets, and record what the same model then really scores with more rows.

    python benchmarks/audit_pilots.py SHARED_DIR CACHE_DIR [PART ...]

Each pilot leaves one file in ``CACHE_DIR``, which ``train_trend.py`` and ``pilots.py`` read. Finished ones are kept.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from populations import (
    METRIC_FOR,
    MULTIPLES,
    PILOT_SIZES,
    Population,
    model_named,
    protocol,
    simulated,
    tables,
)
from populations_media import texts_and_images
from sklearn.base import clone

import enoughdata as ed
from enoughdata._curves.tasks._task import METRICS, TASKS
from enoughdata._tables.models import named_model

OTHER_METRICS = {
    "binary": ("accuracy", "f1", "balanced_accuracy", "log_loss"),
    "classes": ("f1", "balanced_accuracy", "log_loss"),
    "number": ("rmse", "mae"),
}
FAR = (30, 100)
MEDIA_SIZES = {"banking_words": (300,), "banking_embedded": (300, 770), "sst_words": PILOT_SIZES}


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
    world, metric = pilot.population, METRICS[pilot.metric or METRIC_FOR[pilot.population.kind]]
    task = TASKS[metric.task].of(world.y)
    model = pilot.estimator or ("auto" if pilot.model == "auto" else model_named(pilot.model, world.kind))
    X = pd.DataFrame(world.X) if model == "auto" else world.X
    given, start = rows[: pilot.size], process_time()
    options = {"metric": metric.name, "only": pilot.stages, "random_state": pilot.seed}
    inputs = world.X[given].tolist() if world.X.ndim == 1 else world.X[given]
    report = ed.audit(inputs, world.y[given], model, n_jobs=1, progress=False, **options).to_dict()
    seconds, truth = process_time() - start, {}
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("cache", type=Path)
    every = ["protocol", "seeds", "models", "metrics", "noise", "shuffled", "simulated", "large", "media"]
    parser.add_argument("parts", nargs="*", default=every)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        (folder := arguments.cache / part).mkdir(parents=True, exist_ok=True)
        start = process_time()
        for pilot in pilots_of(part, arguments.shared, arguments.cache):
            world = pilot.population
            path = folder / f"{world.name} {pilot.model} {pilot.size} {pilot.draw} {pilot.seed}.json"
            if not path.exists() and (rows := world.arrivals(pilot.size, pilot.draw)) is not None:
                path.write_text(json.dumps(audited(pilot, rows)))
        print(f"{part}: {process_time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
