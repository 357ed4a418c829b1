"""Training one network on growing subsets, and keeping its history, its errors and its features' Gaussians."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from enoughdata._errors import InputError
from enoughdata._running._fingerprint import fingerprint
from enoughdata._running._libraries import environment, release_of
from enoughdata._running._runner import Arrays, Runner
from enoughdata.networks import Protocol
from enoughdata.studies._complexity.rows import MOST_REREAD, Images, NetworkScale, rows_of
from enoughdata.studies._cost import Cost, time_passes
from enoughdata.studies._inspection import stretched
from enoughdata.theory._law import principal_gaussians

SHARES = np.array([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])
DIMENSIONS = range(1, 6)


@dataclass(frozen=True, kw_only=True)
class SubsetScale(NetworkScale):
    """With few epochs a small subset would get too few steps to be learned, so a share s may get 1/√s as many."""

    more_epochs_for_small_subsets: bool
    limit_on_test_examples_each_epoch: int | None

    def protocol_for(self, share: float) -> Protocol:
        return stretched(self.training, share) if self.more_epochs_for_small_subsets else self.training


@dataclass(frozen=True, eq=False)
class Subsets:
    """One network for each share of the training examples. Each subset contains the smaller ones."""

    scale: SubsetScale
    images: Images

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        learner, order = self.scale.learner(runner, seed), self.images.order(seed)
        images = self.scale.inputs(self.images, runner)
        identity = fingerprint([environment(), release_of("torch"), self.scale, self.images, learner])
        sizes = np.maximum(np.round(SHARES * len(order)).astype(int), 2)
        calls = {
            f"subset {identity} {share}": partial(_train, learner, self.scale, images, share, order[:size])
            for share, size in zip(SHARES[::-1], sizes[::-1], strict=True)
        }
        found = list(runner.run(calls, label="Training", device=learner.device).found.values())
        arrays = {name: np.stack([one[name] for one in reversed(found)]) for name in found[0]}
        return {"sizes": sizes, **arrays}

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        scale, train = self.scale, self.images.train
        timed = timed and not scale.frozen_encoder
        passes = sum(share * len(train.y) * scale.protocol_for(share).max_epochs for share in SHARES)
        seconds = time_passes(scale.learner(runner, 0), train.X, train.y, passes, runner) if timed else 0
        return Cost(repeats * len(SHARES), repeats * len(SHARES), repeats * seconds)


def _train(learner: Any, scale: SubsetScale, images: Images, share: float, rows: np.ndarray) -> Arrays:
    test, count = images.test, len(images.test.y)
    watched = rows_of(
        test,
        np.linspace(0, count - 1, min(count, scale.limit_on_test_examples_each_epoch or count), dtype=int),
    )
    network = clone(learner).set_params(protocol=scale.protocol_for(share))
    try:
        network.fit(*rows_of(images.train, rows), X_test=watched.X, y_test=watched.y)
    except FloatingPointError as error:
        raise InputError(f"The network for {len(rows):,} examples could not be trained. {error}") from error

    course = np.full((2, scale.protocol_for(SHARES[0]).max_epochs), np.nan)
    course[:, : len(network.history_)] = network.history_[["train_error", "test_error"]].to_numpy().T
    seen = rows_of(images.train, np.resize(rows, np.clip(len(rows), 10, MOST_REREAD)))
    sample = rows_of(test, np.arange(min(count, MOST_REREAD)))
    try:
        gaussians = np.array(
            principal_gaussians(network.activations(seen.X), network.activations(sample.X), DIMENSIONS[-1])
        )
    except InputError:  # The features span too few dimensions, as those of a network that learned nothing do.
        gaussians = np.full((2, 2, DIMENSIONS[-1]), np.nan)
    return {
        "course": course.round(4),
        "train": scale.wrong(network.predict(seen.X), seen.y).mean(),
        "test": scale.wrong(network.predict(test.X), test.y).mean(),
        "gaussians": gaussians,
    }
