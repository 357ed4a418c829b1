"""Measuring the effective dimension, and its quick mode on fixed features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from typing import Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from enoughdata._arrays import as_features, as_held_out_features
from enoughdata._bottleneck.result import TOLERANCE, EffectiveDimension, Predictions, Sets, judge, split
from enoughdata._curves.design import check_seed
from enoughdata._errors import InputError, need_count
from enoughdata._running.runner import Runner

_BATCH, _RATE, _DECAY = 128, 0.02, 0.1
# Training takes this many steps, or as near to it as the bounds on its epochs allow.
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 1200, 4, 150
_CHECKS = 20
_ROWS_AT_ONCE = 512


@dataclass(eq=False)
class Heads:
    """k networks ``Linear(p, w), Linear(w, h), ReLU, Linear(h, outputs)``, or without the first layer.

    Attributes
    ----------
    weights, biases : for each layer, arrays of shape (k, inputs, units) and (k, 1, units)
    mask : array of shape (k, 1, w), or None without a bottleneck
        Which of the narrow layer's units each network has, so that different widths share one stack.
    """

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    mask: np.ndarray | None

    @classmethod
    def draw(cls, layers: list[int], count: int, rng: np.random.Generator) -> "Heads":
        """New networks with these numbers of inputs and units, and no bottleneck."""
        shapes = list(pairwise(layers))
        weights = [rng.normal(0, inputs**-0.5, (count, inputs, units)) for inputs, units in shapes]
        biases = [np.zeros((count, 1, units), np.float32) for _, units in shapes]
        biases[-2] += rng.uniform(-1, 1, biases[-2].shape)  # spreads the kinks of the ReLUs over the data
        return cls([weight.astype(np.float32) for weight in weights], biases, None)

    def narrow_to(self, widths: np.ndarray) -> None:
        """Leave each network only so many units of its first layer."""
        self.mask = (np.arange(widths.max()) < widths[:, None, None]).astype(np.float32)
        self.weights[0] *= self.mask
        self.weights[1] *= np.sqrt(widths.max() / widths, dtype=np.float32)[:, None, None]

    def layers(self, X: np.ndarray) -> list[np.ndarray]:
        """The inputs (n, p), and then what each layer gives, (k, n, units)."""
        values = [X]
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            value = values[-1] @ weight
            value += bias
            values.append(np.maximum(value, 0, out=value) if depth == len(self.weights) - 2 else value)
        return values

    def infer(self, X: np.ndarray, layer: int = -1) -> np.ndarray:
        """One entry of :meth:`layers`, for any number of rows."""
        starts = range(0, len(X), _ROWS_AT_ONCE)
        return np.concatenate([self.layers(X[at : at + _ROWS_AT_ONCE])[layer] for at in starts], axis=1)

    def only(self, index: int) -> "Heads":
        """A stack of one of the networks."""
        weights, biases = ([array[[index]] for array in arrays] for arrays in (self.weights, self.biases))
        return Heads(weights, biases, None if self.mask is None else self.mask[[index]])

    def gradients(self, X: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Of each network's mean loss, by its weights and then by its biases."""
        *inputs, outputs = self.layers(X)
        slope = _loss_slopes(outputs, y) / np.float32(len(X))
        of_weights: list[np.ndarray] = []
        of_biases: list[np.ndarray] = []
        for depth in reversed(range(len(inputs))):
            if depth == 0 and self.mask is not None:
                slope *= self.mask
            of_weights.insert(0, inputs[depth].mT @ slope)
            of_biases.insert(0, np.ones((1, len(X)), slope.dtype) @ slope)
            if depth:
                slope = slope @ self.weights[depth].mT
            if depth == len(inputs) - 1:
                slope *= inputs[depth] > 0
        return of_weights + of_biases

    def train(self, X: np.ndarray, y: np.ndarray, held: tuple, rng: np.random.Generator) -> np.ndarray:
        """AdamW with a falling rate. Each network ends as it did best on ``held``, and that loss is returned."""
        parameters = self.weights + self.biases
        means, squares = ([np.zeros_like(array) for array in parameters] for _ in range(2))
        kept, best = [array.copy() for array in parameters], np.full(len(parameters[0]), np.inf)
        per_epoch = -(-len(X) // _BATCH)
        epochs = int(np.clip(_STEPS // per_epoch, _FEWEST_EPOCHS, _MOST_EPOCHS))
        batches = [rows for _ in range(epochs) for rows in np.array_split(rng.permutation(len(X)), per_epoch)]
        checks = np.linspace(0, len(batches), _CHECKS + 1).round()
        for step, rows in enumerate(batches, start=1):
            rate = _RATE * (1 - (step - 1) / len(batches))
            scale = rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            slopes = self.gradients(X[rows], y[rows])
            for array, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope * slope + 1e-20 - square)
                # Adam moves every weight alike, so a unit with many inputs needs smaller steps.
                array -= scale * min(1, 8 / array.shape[1] ** 0.5) * mean / (np.sqrt(square) + 1e-8)
            for weight in self.weights:
                weight *= 1 - rate * _DECAY
            if step in checks:
                loss = _held_out_loss(self.infer(held[0]), held[1])
                better, best = loss < best, np.fmin(loss, best)
                for array, copy in zip(parameters, kept, strict=True):
                    copy[better] = array[better]
        self.weights, self.biases = kept[: len(self.weights)], kept[len(self.weights) :]
        return best


def _loss_slopes(outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The derivative of half the squared error for numbers (n, outputs), or of cross-entropy for codes (n,)."""
    if y.ndim == 2:
        return outputs - y
    # With the classes on the middle axis, sums over them run along contiguous rows.
    logits = np.ascontiguousarray(outputs.mT)
    shares = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    shares /= shares.sum(axis=1, keepdims=True)
    shares[:, y, np.arange(len(y))] -= 1
    return np.ascontiguousarray(shares.mT)


def _held_out_loss(outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each network's squared error, or its share of wrong classes."""
    return np.square(outputs - y).mean(axis=(1, 2)) if y.ndim == 2 else (outputs.argmax(2) != y).mean(axis=1)


_HIDDEN = 64
# A unit that is active on a few rows would have standard scores in the hundreds there.
_FARTHEST_SCORE = 8


class OnFixedFeatures:
    """Trains the baseline when it is made, and bottlenecks when they are asked for.

    The narrow layer has no ReLU. It is then free to use the whole space, and no unit of it can die.
    """

    def __init__(self, sets: Sets, restarts: int, seed: int) -> None:
        self._sets, self._restarts, self._seed = sets, restarts, seed
        features = as_features(sets.train.X)
        varies = np.ptp(features, axis=0) > 0
        self.features, self.constant = int(varies.sum()), int((~varies).sum())
        held = {
            name: as_held_out_features(X, f"{name} features", sets.train.X)
            for name, (X, _) in sets.held.items()
        }
        self._X = _standardised({"train": features, **held}, varies)
        y = sets.train.y
        self._centre, self._unit = y.mean(axis=0), np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)
        self._outputs = sets.classes or y.shape[1]
        self._hidden = max(_HIDDEN, min(2 * self._outputs, 4 * _HIDDEN))

        rng = np.random.default_rng([seed, 0])
        heads = Heads.draw([self.features, 2 * self._hidden, self._outputs], min(restarts, 2), rng)
        with threadpool_limits(1):
            best = heads.only(int(self._train(heads, rng).argmin()))
            self.baseline = self._predictions(best, neighbours=False)
            self._directions = _steepest_directions(best, self._X["train"])

    def bottlenecks(self, widths: Sequence[int]) -> list[Predictions]:
        """The predictions of the best restart at each width."""
        rng, restarts, widest = np.random.default_rng([self._seed, widths[0]]), self._restarts, max(widths)
        layers = [self.features, widest, self._hidden, self._outputs]
        heads = Heads.draw(layers, len(widths) * restarts, rng)
        # Descent may never find directions that matter only together, so one start has the baseline's.
        directions = self._directions[:, :widest]
        heads.weights[0][::restarts] = directions / np.maximum(
            (self._X["train"] @ directions).std(axis=0), 0.1
        )
        heads.narrow_to(np.repeat(widths, restarts))
        with threadpool_limits(1):
            losses = self._train(heads, rng).reshape(len(widths), restarts)
            best = restarts * np.arange(len(widths)) + losses.argmin(axis=1)
            return [self._predictions(heads.only(index), neighbours=True) for index in best]

    def _train(self, heads: Heads, rng: np.random.Generator) -> np.ndarray:
        def scaled(y: np.ndarray) -> np.ndarray:
            return y if self._sets.classes else ((y - self._centre) / self._unit).astype(np.float32)

        validation = self._X["validation"], scaled(self._sets.held["validation"].y)
        return heads.train(self._X["train"], scaled(self._sets.train.y), validation, rng)

    def _predictions(self, head: Heads, *, neighbours: bool) -> Predictions:
        outputs = {part: head.infer(self._X[part])[0] for part in self._sets.held}
        predictions = {
            part: values.argmax(axis=1) if self._sets.classes else values * self._unit + self._centre
            for part, values in outputs.items()
        }
        if not neighbours:
            return predictions
        narrow = {part: head.infer(X, layer=1)[0] for part, X in self._X.items()}
        return predictions | self._sets.by_neighbour(narrow.pop("train"), narrow)


def _standardised(sets: dict[str, np.ndarray], varies: np.ndarray) -> dict[str, np.ndarray]:
    """Every set as standard scores of the training features that vary."""
    # Dividing by the largest value first keeps the squares of huge or tiny numbers finite.
    largest = np.abs(sets["train"][:, varies]).max(axis=0)
    sets = {name: X[:, varies] / largest for name, X in sets.items()}
    mean, spread = sets["train"].mean(axis=0, dtype=float), sets["train"].std(axis=0, dtype=float)
    return {
        name: np.clip((X - mean) / spread, -_FARTHEST_SCORE, _FARTHEST_SCORE).astype(np.float32)
        for name, X in sets.items()
    }


def _steepest_directions(head: Heads, X: np.ndarray) -> np.ndarray:
    """The eigenvectors of ``E[J Jᵀ]``, for the Jacobian J of a network without a bottleneck; largest first."""
    first, last = head.weights[0][0], head.weights[1][0]
    active = (head.infer(X, layer=1)[0] > 0).astype(np.float32)
    return np.linalg.eigh(first @ ((active.T @ active) * (last @ last.T)) @ first.T)[1][:, ::-1]


USUAL_WIDTHS, _FURTHER_WIDTHS, _WIDEST = 6, 3, 30


class Trainer(Protocol):
    """One mode's way of training. ``features`` counts those that go into a bottleneck."""

    baseline: Predictions
    features: int
    constant: int

    def bottlenecks(self, widths: range) -> list[Predictions]: ...


def effective_dimension(
    features: Any,
    y: Any,
    random_state: int | None = 0,
    *,
    model: Any = None,
    protocol: Any = None,
    max_width: int | None = None,
    restarts: int = 3,
    task: str | None = None,
    groups: Any = None,
    time: Any = None,
    validation: Any = None,
    test: Any = None,
    store: str | PathLike[str] | None = None,
    n_jobs: int | None = -1,
    progress: bool | None = None,
) -> EffectiveDimension:
    """How few dimensions carry what the features say about the target?

    Networks with bottlenecks of widths 1 to 6, and wider while the score climbs, are compared on validation
    rows. Without a ``model`` they are small, and train together on the fixed ``features``, in seconds.

    Parameters
    ----------
    features : array of shape (rows, features)
        Numbers, such as a network's last hidden layer or embeddings. With a ``model``, its inputs.
    y : array of shape (rows,)
        Classes or numbers.
    model : TorchLearner, optional
        For the paper's mode: it is trained, its last layer is replaced by each bottleneck, and the whole
        network trains on. One that is already fitted is used as it is, if ``validation`` is given.
    protocol : Protocol or the name of a preset, optional
        How the model trains on. By default, as it was trained.
    max_width : int, optional
        Try exactly the widths from 1 to this.
    restarts : int
        How many random starts each width gets. The best on validation rows counts.
    validation : (X, y), optional
        In place of a fifth of the rows, which would be set aside with regard to ``groups`` and ``time``.
    test : (X, y), optional
        Decides nothing. Its scores join the table.
    store, n_jobs, progress
        For the paper's mode, as in :func:`learning_curve`.
    """
    seed = check_seed(random_state)
    need_count(1, restarts=restarts, max_width=1 if max_width is None else max_width)
    if model is None and protocol is not None:
        raise InputError("A protocol is for training a whole network on. Give the model too, or neither.")
    if model is None:
        as_features(features)  # Before the split, so that a message names the rows as they were given.
    held = {"validation": validation, "test": test, "groups": groups, "time": time}
    sets, notes = split(features, y, task=task, model=model, seed=seed, **held)
    if model is None:
        return measure(sets, OnFixedFeatures(sets, restarts, seed), max_width, notes, seed)[0]

    from enoughdata.networks import TorchLearner

    if not isinstance(model, TorchLearner):
        raise InputError(
            f"model must be a TorchLearner, and is a {type(model).__name__}. Wrap a PyTorch module's builder "
            "in one, or leave model out and give the model's features."
        )
    from enoughdata._bottleneck.whole import OnWholeNetwork

    fitted = hasattr(model, "module_")
    if fitted and validation is None:
        notes.append(
            "The model was trained afresh, since it may have seen the rows that were set aside. "
            "To start from its weights, give validation=(X, y)."
        )
    with Runner(store=store, n_jobs=n_jobs, progress=progress) as runner:
        trained = fitted and validation is not None
        trainer = OnWholeNetwork(sets, restarts, seed, model, runner, trained=trained, protocol=protocol)
        return measure(sets, trainer, max_width, notes, seed)[0]


def measure(
    sets: Sets, trainer: Trainer, max_width: int | None, notes: list[str], seed: int
) -> tuple[EffectiveDimension, list[Predictions]]:
    """The result, and the predictions at each width that it rests on."""
    count = trainer.features
    have = "1 feature that varies" if count == 1 else f"{count:,} features that vary"
    if max_width is not None and max_width > count:
        raise InputError(
            f"Widths up to {max_width} were asked for, but with {have} no bottleneck can be wider than "
            f"{count}. Lower max_width, or leave it out."
        )
    notes = list(notes)
    if trainer.constant:
        notes.append(f"Constant features were left out: {trainer.constant:,}.")
    if max_width is None and count < USUAL_WIDTHS:
        notes.append(f"With only {have}, widths past {count} were not tried.")
    widest = max_width or min(count, _WIDEST)
    by_width = trainer.bottlenecks(range(1, 1 + (max_width or min(widest, USUAL_WIDTHS))))
    while len(by_width) < widest and _still_climbs(sets, trainer.baseline, by_width):
        more = range(len(by_width) + 1, min(len(by_width) + _FURTHER_WIDTHS, widest) + 1)
        by_width += trainer.bottlenecks(more)
    could_widen = len(by_width) < count
    return judge(sets, trainer.baseline, by_width, could_widen=could_widen, notes=notes, seed=seed), by_width


def _still_climbs(sets: Sets, baseline: Predictions, by_width: list[Predictions]) -> bool:
    """Whether the widest gained much, or gained something and is still well short of the baseline."""
    whole, *narrower, widest = (
        1 - sets.losses("validation", one["validation"]).mean() for one in (baseline, *by_width)
    )
    return widest - max(narrower) > (TOLERANCE / 2 if whole - widest > TOLERANCE else TOLERANCE)
