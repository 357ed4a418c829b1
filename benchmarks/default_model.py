"""What the default model for tables scores, beside two models at their libraries' defaults.

python benchmarks/default_model.py SHARED_DIR
"""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from time import process_time

import pandas as pd
import typer
from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_limits
from worlds import METRIC_FOR, model_named, tables

SIZES = (100, 400, 3000)
MODELS = ("auto", "linear", "lightgbm")
DRAW = 8  # The blend's constants were set on another order of the rows.


def scores(shared: Path) -> Iterator[dict]:
    """Each model's score on the world's test rows, and the time of its fit."""
    for world, size, name in product(tables(shared), SIZES, MODELS):
        rows = world.order(DRAW, size)[:size]
        if not world.has_enough_events(rows):
            continue
        start = process_time()
        model = model_named(name, world.kind).fit(world.X[rows], world.y[rows])
        seconds = process_time() - start
        score = get_scorer(METRIC_FOR[world.kind])(model, world.X[world.test], world.y[world.test])
        yield {"table": world.name, "rows": size, "model": name, "score": max(score, 0), "seconds": seconds}


def compare(shared: Path) -> None:
    """The mean over the tables of ROC AUC, accuracy or R², whichever suits each. An R² under 0 counts as 0."""
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        table = pd.DataFrame(scores(shared))
    print(table.pivot_table(["score", "seconds"], "model", "rows").round(3).to_string())


if __name__ == "__main__":
    typer.run(compare)
