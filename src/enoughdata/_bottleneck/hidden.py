"""Features for the effective dimension where the model has none of its own: the hidden layer of a small network."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from enoughdata._bottleneck.quick import Heads
from enoughdata._bottleneck.result import split

_UNITS = 128
_MOST_INPUTS = 1024  # Of more, the network sees only the leading components.
_COMPONENTS = 256


def hidden_features(train: Any, y: np.ndarray, others: Any, task: str, seed: int) -> list[np.ndarray]:
    """The hidden layer of an MLP that learned ``y`` from the matrix ``train``: for those rows, and for the ``others``.

    A fifth of the training rows says when to stop.
    """
    train, others = _as_inputs(train, others, seed)
    sets, _ = split(
        train, y, task=task, model=None, validation=None, test=None, groups=None, time=None, seed=seed
    )
    learned = sets.train
    stopping = sets.held["validation"]
    targets = [learned.y, stopping.y]
    if not sets.classes:
        unit = np.where(np.ptp(learned.y, axis=0) > 0, learned.y.std(axis=0), 1)
        targets = [((part - learned.y.mean(axis=0)) / unit).astype(np.float32) for part in targets]

    rng = np.random.default_rng(seed)
    network = Heads.draw([train.shape[1], _UNITS, sets.classes or learned.y.shape[1]], 1, rng)
    network.train(learned.X, targets[0], (stopping.X, targets[1]), rng)
    return [network.infer(X, layer=1)[0] for X in (train, others)]


def _as_inputs(train: Any, others: Any, seed: int) -> list[np.ndarray]:
    """Both as dense, centred matrices. One factor scales all columns, so that the faint ones stay faint."""
    parts = [train, others]
    if train.shape[1] > _MOST_INPUTS:
        leading = TruncatedSVD(min(_COMPONENTS, *train.shape), n_iter=2, random_state=seed).fit(train)
        parts = [part @ leading.components_.T for part in parts]
    parts = [np.asarray(part.toarray() if sparse.issparse(part) else part, np.float32) for part in parts]
    centre = parts[0].mean(axis=0)
    spread = (parts[0] - centre).std() or 1
    return [(part - centre) / spread for part in parts]
