"""The yardstick of ``pilots.py``: random test rows, and a forecast from the curve alone, as version 0.1 audited.

    PYTHONPATH=OLD_SOURCE python benchmarks/pilots_before.py SHARED_DIR CACHE_DIR

It uses only the public interface, so that it runs on that version's source.
"""

import argparse
import json
import warnings
from dataclasses import astuple
from pathlib import Path

import numpy as np
from populations import METRIC_FOR, MULTIPLES, model_named, protocol, tables
from scipy import stats

import enoughdata as ed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    said = {}
    for population, model, size, draw in protocol(list(tables(arguments.shared))):
        if (rows := population.arrivals(size, draw)) is None:
            continue
        X, y = population.X[rows[:size]], population.y[rows[:size]]
        options = {"metric": METRIC_FOR[population.kind], "n_jobs": 1, "progress": False}
        curve = ed.learning_curve(model_named(model, population.kind), X, y, **options)
        last = curve.scores[-1][np.isfinite(curve.scores[-1])]
        half = stats.t.ppf(0.95, len(last) - 1) * stats.sem(last)
        now = last.mean(), last.mean() - half, min(last.mean() + half, 1)
        future = ed.forecast(curve)
        ahead = {times: astuple(future.at(times * size)) for times in MULTIPLES[1:]}
        said[f"{population.name} {model} {size} {draw}"] = {1: now, **ahead}
    (arguments.cache / "before.json").write_text(json.dumps(said))


if __name__ == "__main__":
    main()
