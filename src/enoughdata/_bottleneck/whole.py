"""The paper's mode: a bottleneck replaces a trained network's last layer, and the whole network trains on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from torch import nn

from enoughdata._arrays import as_features, take
from enoughdata._bottleneck.result import Predictions, Sets
from enoughdata._errors import InputError
from enoughdata._running.fingerprint import fingerprint, holds_outside_code
from enoughdata._running.libraries import release_of
from enoughdata._running.runner import Arrays, Runner
from enoughdata.networks._layers import find_layer, with_bottleneck
from enoughdata.networks._learner import TorchLearner, call_builder
from enoughdata.networks._protocol import Protocol, as_protocol

# The last hidden layer is computed on this many training examples, to centre a new bottleneck.
_SAMPLE_ROWS = 256
# Restarts are compared after this share of the epochs, and only the best goes on.
_TRIAL_SHARE = 0.1
# The prefix of the stored arrays that hold a network's weights.
_WEIGHT = "weight "


class OnWholeNetwork:
    """Trains the baseline when it is made, unless ``trained``, and bottlenecks when they are asked for."""

    constant = 0

    def __init__(
        self,
        sets: Sets,
        restarts: int,
        seed: int,
        learner: TorchLearner,
        runner: Runner,
        *,
        trained: bool,
        protocol: Protocol | str | None,
    ) -> None:
        task = "classification" if sets.classes else "regression"
        self._learner = clone(learner).set_params(task=task, random_state=seed)
        # Glorot's initialisation would overwrite what the network has learned.
        self._protocol = as_protocol(protocol or learner.protocol or Protocol()).replace(glorot=False)
        self._sets = sets
        self._restarts = restarts
        self._runner = runner
        if trained and not _has_outputs_for(learner, sets):
            raise InputError(
                "The fitted model's classes or outputs are not those of the training rows. Give the rows that it "
                "was trained on, or an unfitted model."
            )
        start = _described(learner, sets) if trained else None
        depends_on = [release_of("torch"), sets, self._learner, start]
        self._key = runner.key("bottleneck", depends_on)
        if self._key and holds_outside_code(self._learner):
            # The user's code may have read other settings since. One epoch of training shows whether it did.
            trial = runner.call(partial(_trial, self._learner, sets, self._protocol), device=learner.device)
            self._key = runner.key("bottleneck", [*depends_on, trial])
        calls = {"baseline": partial(_train_baseline, self._learner, sets)}
        self._start = start or self._run(calls, "Training the baseline")[0]
        self.baseline = {part: self._start[part] for part in sets.held}
        self.features = as_features(self._start["sample"], "features of the last hidden layer").shape[1]

    def bottlenecks(self, widths: Sequence[int]) -> list[Predictions]:
        """The predictions of the best restart at each width."""
        shared = self._learner, self._sets, self._start, self._protocol, self._restarts
        how = fingerprint([self._protocol, self._restarts])
        calls = {f"{how} {width}": partial(_train_on, *shared, width) for width in widths}
        return self._run(calls, "Training bottlenecks")

    def _run(self, calls: Mapping[str, Callable[[], Arrays]], label: str) -> list[Arrays]:
        keyed = {f"{self._key} {name}": call for name, call in calls.items()}
        found, _ = self._runner.run(
            keyed, label=label, device=self._learner.device, keep=self._key is not None
        )
        return list(found.values())


def _has_outputs_for(network: TorchLearner, sets: Sets) -> bool:
    if sets.labels is None:
        return (
            not hasattr(network, "classes_")
            and network.predict(take(sets.train.X, np.arange(1))).size == sets.train.y.shape[1]
        )
    seen = np.union1d(sets.train.y, sets.held["validation"].y)
    return np.array_equal(getattr(network, "classes_", ()), sets.labels[seen])


def _fitted(learner: TorchLearner, sets: Sets, **changes: Any) -> TorchLearner:
    """A copy of the learner with some parameters changed, trained on the sets."""

    def targets(y: np.ndarray) -> np.ndarray:
        if sets.labels is None:
            return y
        return sets.labels[y]

    X, y = sets.train
    X_val, y_val = sets.held["validation"]
    return clone(learner).set_params(**changes).fit(X, targets(y), X_val=X_val, y_val=targets(y_val))


def _predictions(network: TorchLearner, sets: Sets) -> Predictions:
    predicted = {part: network.predict(X) for part, (X, _) in sets.held.items()}
    if sets.labels is None:
        return predicted
    return {part: np.searchsorted(sets.labels, labels) for part, labels in predicted.items()}


def _trial(learner: TorchLearner, sets: Sets, protocol: Protocol) -> Arrays:
    """The baseline after one epoch."""
    brief = protocol.replace(max_epochs=1, learning_rate=np.min(protocol.learning_rate).item())
    return _train_baseline(clone(learner).set_params(protocol=brief), sets)


def _train_baseline(learner: TorchLearner, sets: Sets) -> Arrays:
    try:
        return _described(_fitted(learner, sets), sets)
    except FloatingPointError as error:
        raise InputError(f"The network could not be trained. {error}") from error


def _described(network: TorchLearner, sets: Sets) -> Arrays:
    """A trained network's predictions, its weights, and its last hidden layer on a few examples."""
    rows = np.unique(np.linspace(0, len(sets.train.y) - 1, _SAMPLE_ROWS).astype(int))
    weights = {_WEIGHT + name: tensor.numpy() for name, tensor in network.module_.state_dict().items()}
    return {**_predictions(network, sets), **weights, "sample": network.activations(take(sets.train.X, rows))}


def _narrowed(make: Any, start: Arrays, width: int, input_shape: tuple, n_outputs: int) -> nn.Module:
    """The trained network with a new bottleneck, whose units begin active on nearly every example."""
    module = call_builder(make, input_shape, n_outputs)
    weights = {key.removeprefix(_WEIGHT): value for key, value in start.items() if key.startswith(_WEIGHT)}
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    module = with_bottleneck(module, width)
    narrow = find_layer(module, "narrow")
    with torch.no_grad():
        given = narrow(torch.tensor(start["sample"])).reshape(-1, width)
        narrow.get_parameter("bias").add_(2 * given.std(dim=0) - given.mean(dim=0))
    return module


def _train_on(
    learner: TorchLearner, sets: Sets, start: Arrays, protocol: Protocol, restarts: int, width: int
) -> Arrays:
    """Give each restart a short trial with a bottleneck of this width, and train the best to the end."""
    trial = max(1, round(_TRIAL_SHARE * protocol.max_epochs))
    settings = {
        "make_module": partial(_narrowed, learner.make_module, start, width),
        "protocol": protocol.replace(max_epochs=trial),
    }
    tried = []
    for seed in np.random.default_rng([learner.random_state or 0, width]).integers(2**31, size=restarts):
        with suppress(FloatingPointError):
            tried.append(_fitted(learner, sets, **settings, random_state=int(seed)))
    if not tried:
        raise InputError(
            f"Every restart at width {width} diverged. Give a protocol with a lower learning rate."
        )
    network = min(tried, key=lambda run: run.search_["score"].min())
    if protocol.max_epochs > trial:
        cuts_made = sum(epoch <= trial for epoch in protocol.cut_epochs)
        rest = protocol.replace(
            max_epochs=protocol.max_epochs - trial,
            learning_rate=network.learning_rate_ * protocol.cut_factor**cuts_made,
            batch_size=network.batch_size_,
            cut_epochs=[epoch - trial for epoch in protocol.cut_epochs if epoch > trial],
        )
        module = network.module_
        with suppress(FloatingPointError):  # The trial's weights then stand.
            network = _fitted(learner, sets, make_module=lambda: module, protocol=rest)

    def narrow(X: Any) -> np.ndarray:
        features = network.activations(X, "bottleneck")
        return features.reshape(len(features), -1)

    held = {part: narrow(X) for part, (X, _) in sets.held.items()}
    return _predictions(network, sets) | sets.by_neighbour(narrow(sets.train.X), held)
