"""The time and memory of picking 1,000 rows from a million, beside predicting them once.

    python benchmarks/picking_speed.py SHARED_DIR

The pool is the census table, repeated with jittered weights; 1,000 rows are labelled. Times are CPU seconds, and that
of picking includes the model's fit. Memory is the peak of what Python and NumPy allocate beside the pool.
"""

import argparse
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import enoughdata as ed
from enoughdata._curves.tasks.classification import Classification
from enoughdata._tables.models import named_model

POOL, N = 1_000_000, 1000


def seconds(call: Callable) -> float:
    start = process_time()
    call()
    return process_time() - start


def megabytes(call: Callable) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    table, rng = (
        pd.read_parquet(parser.parse_args().shared / "populations" / "adult.parquet"),
        np.random.default_rng(0),
    )
    y, pool = table.pop("income")[:N], table.sample(POOL, replace=True, random_state=0, ignore_index=True)
    pool["fnlwgt"] += rng.integers(1000, size=POOL)
    settings = {
        name: (table[:N], y, pool, named_model(name, Classification)) for name in ("linear", "forest", "auto")
    }
    numbers = rng.normal(size=(N + POOL, 20))
    labels = numbers[:N, 0] + rng.normal(size=N) > 0
    settings["bare logistic regression on 20 numbers"] = (
        numbers[:N],
        labels,
        numbers[N:],
        LogisticRegression(),
    )
    for name, (X, y, pool, model) in settings.items():
        pick = partial(ed.pick, X, y, pool, N, model, n_jobs=1)
        memory, picking = megabytes(pick), seconds(pick)
        predicting = seconds(partial(model.fit(X, y).predict, pool))
        print(
            f"{name}: {picking:.2f} s against {predicting:.2f} s, {picking / predicting:.2f}×; {memory:.0f} MB"
        )


if __name__ == "__main__":
    main()
