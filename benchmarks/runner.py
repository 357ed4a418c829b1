"""Time learning_curve beside scikit-learn's on the very same fits, and check that a second run refits nothing.

python benchmarks/runner.py
"""

import argparse
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import enoughdata as ed
from enoughdata._curves.arguments import design

SIZES, ROUNDS = [50, 100, 200, 400, 800, 1600, 3200], 3
MODELS = {
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    "random forest": RandomForestClassifier(20),
}


def seconds(function) -> float:
    start = perf_counter()
    function()
    return perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=-1)
    jobs = parser.parse_args().jobs
    X, y = make_classification(4000, 30, n_informative=10, random_state=0)
    for name, model in MODELS.items():
        # scikit-learn takes the first n rows of each split, so these splits give it our subsets and test rows.
        splits = [
            (draw.order, draw.test) for draw in design({"": ed.Variant(model, X)}, y, sizes=SIZES).draws
        ]
        theirs = partial(
            model_selection.learning_curve, model, X, y, train_sizes=SIZES, cv=splits, n_jobs=jobs
        )
        ours = partial(ed.learning_curve, model, X, y, SIZES, n_jobs=jobs, progress=False)
        theirs(), ours()  # Start the workers.
        times = []
        for _ in range(ROUNDS):
            with TemporaryDirectory() as store:
                stored = partial(ours, store=store)
                times.append([seconds(run) for run in (theirs, ours, stored, stored)])
                again = stored()
        reference, plain, storing, second = np.median(times, axis=0)
        print(
            f"{name}: scikit-learn {reference:.2f} s; ours {plain / reference:.2f}× that, {storing / reference:.2f}× "
            f"with a store; a second run takes {second:.2f} s and refits {again.scores.size - again.reused} of "
            f"{again.scores.size}"
        )


if __name__ == "__main__":
    main()
