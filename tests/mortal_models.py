"""Models and data that tell where they ran, and that stop or die when a file says so."""

import os
import signal
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

PATIENCE = 120  # Seconds after which a test that waits for an event has failed.


def wait_until(happened):
    end = time.monotonic() + PATIENCE
    while not (result := happened()):
        assert time.monotonic() < end, "the event never came"
        time.sleep(0.02)
    return result


def note(folder, name, line=""):
    with Path(folder, name).open("a") as file:
        file.write(f"{os.getpid()} {line}\n")


def notes(folder, name):
    """Each line as whole numbers, of which the first is the process that wrote it."""
    path = Path(folder, name)
    return [tuple(map(int, line.split())) for line in path.read_text().splitlines()] if path.exists() else []


def stored_keys(folder):
    with closing(sqlite3.connect(Path(folder, "fits.sqlite"))) as database:
        return [key for (key,) in database.execute("SELECT key FROM entries")]


def stored_fits(folder):
    return [key for key in stored_keys(folder) if key.startswith("fit ")]


class Mortal(RegressorMixin, BaseEstimator):
    """Predicts a number that depends on its rows and both kinds of seed.

    A fit of n rows uses up a file ``die n ...`` and is killed, and waits for as long as there is a file ``hold n``.
    """

    def __init__(self, folder, random_state=None):
        self.folder = folder
        self.random_state = random_state

    def fit(self, X, y):
        for order in Path(self.folder).glob(f"die {len(y)} *"):
            with suppress(FileNotFoundError):
                order.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
        if (hold := Path(self.folder, f"hold {len(y)}")).exists():
            note(self.folder, "held")
            wait_until(lambda: not hold.exists())
        self.guess_ = y.mean() + np.random.default_rng(self.random_state).random() + np.random.random()  # noqa: NPY002
        note(self.folder, "fitted", len(y))
        return self

    def predict(self, X):
        return np.full(len(X), self.guess_)


class OnDevice(Mortal):
    """Asks for a device, as a network of another library would."""

    def __init__(self, folder, device, random_state=None):
        super().__init__(folder, random_state)
        self.device = device


class Stacked(Mortal):
    def fit_many(self, trainings):
        note(self.folder, "stacks", len(trainings))
        for position, training in enumerate(trainings):
            training.model.guess_ = training.y.mean()
            yield position, None


class Travelling:
    """A lazy data set that notes each time it is packed for a journey."""

    def __init__(self, folder, rows):
        self.folder, self.values = folder, np.arange(rows * 200.0).reshape(rows, 200)

    def __len__(self):
        return len(self.values)

    def __getitem__(self, row):
        return self.values[row]

    def __getstate__(self):
        note(self.folder, "packed")
        return vars(self)


def total(data, row, folder=None):
    """A slow stage's call."""
    if folder:
        note(folder, "called", row)
    return {"sum": np.sum(data[row]), "process": os.getpid()}
