"""Whether the interval of a change's gain holds what the change really does to a model trained on the pilot.

    python benchmarks/pilot_gains.py SHARED_DIR

The changes are from five nearest neighbours to a linear model, and taking 60 noise columns from the linear model.
"""

import argparse
import warnings
from dataclasses import astuple
from pathlib import Path

import pandas as pd
from pilots import judged, show
from populations import METRIC_FOR, PILOT_SIZES, model_named, tables

from enoughdata._curves.arguments import design
from enoughdata._curves.models import Variant
from enoughdata._curves.pilot import measure_pilot
from enoughdata._kinds.gain import measure_gain
from enoughdata._running.runner import Runner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    warnings.simplefilter("ignore")
    found, runner = [], Runner(n_jobs=1, progress=False)
    for position, world in enumerate(tables(parser.parse_args().shared)):
        size = PILOT_SIZES[position % 2]
        if (rows := world.arrivals(size, 80)) is None:
            continue
        rows, metric, curves, truths = rows[:size], METRIC_FOR[world.kind], {}, {}
        variants = {
            "clean": (world.X, "linear"),
            "model": (world.X, "knn"),
            "noise": (world.with_noise(60).X, "linear"),
        }
        for name, (X, model) in variants.items():
            model = model_named(model, world.kind)
            planned = design({name: Variant(model, X[rows])}, world.y[rows], metric=metric, rotate=True)
            curves[name], task = measure_pilot(planned, runner, name), planned.problem.task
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
    main()
