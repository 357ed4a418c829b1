"""Check the enoughdata that this interpreter has installed. With --extras, they must work; without, be asked for."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

import enoughdata as ed

X, y = load_iris(return_X_y=True)


def check_files():
    """Templates and weights are easy to leave out of a wheel."""
    installed, checkout = Path(ed.__file__).parent, Path(__file__).parents[1]
    assert installed.is_relative_to(sys.prefix), installed
    listing = ["git", "ls-files", "-z"]
    source = checkout / "src" / "enoughdata"
    tracked = subprocess.run(listing, cwd=source, capture_output=True, text=True).stdout.split("\0")
    missing = [name for name in tracked if (source / name).exists() and not (installed / name).exists()]
    assert not missing, missing


def check_extras():
    from distributed import Client
    from transformers import AutoModel  # noqa: F401

    from enoughdata.networks import MLPClassifier

    model, options = MLPClassifier(max_epochs=5), {"sizes": [30, 60], "repeats": 2}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=1, **loopback) as client:
        there = ed.learning_curve(model, X, y, scheduler=client, **options)
    assert np.array_equal(there.scores, ed.learning_curve(model, X, y, n_jobs=1, **options).scores)


def check_no_extras():
    assert not any(map(find_spec, ["torch", "transformers", "distributed"]))
    for name in ed.__all__:
        getattr(ed, name)
    try:
        ed.learning_curve(GaussianNB(), X, y, scheduler="tcp://127.0.0.1:0")
    except ed.InputError as error:
        message = str(error)
    assert "enoughdata[cluster]" in message, message


if __name__ == "__main__":
    check_files()
    check_extras() if "--extras" in sys.argv else check_no_extras()
