"""The quick mode of the effective dimension: small networks, trained together in NumPy on fixed features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from enoughdata._arrays import as_features, as_held_out_features
from enoughdata._bottleneck.result import Predictions, Sets
from enoughdata._running.executor import on_one_thread

_BATCH = 128
_RATE = 0.02
_DECAY = 0.1
# Training takes this many steps, or as near to it as the bounds on its epochs allow.
_STEPS = 1200
_FEWEST_EPOCHS = 4
_MOST_EPOCHS = 150
_CHECKS = 20  # How often the validation loss is measured in a training.
_ROWS_AT_ONCE = 512
_HIDDEN = 64  # The fewest hidden units. A target with many outputs gets up to four times as many.
# A unit that is active on a few rows would have standard scores in the hundreds there.
_FARTHEST_SCORE = 8


class OnFixedFeatures:
    """Trains the baseline when it is made, and bottlenecks when they are asked for.

    The narrow layer has no ReLU. It is then free to use the whole space, and no unit of it can die.
    """

    def __init__(self, sets: Sets, restarts: int, seed: int) -> None:
        self._sets = sets
        self._restarts = restarts
        self._seed = seed
        features = as_features(sets.train.X)
        varies = np.ptp(features, axis=0) > 0
        self.features = int(varies.sum())
        self.constant = int((~varies).sum())
        held = {
            name: as_held_out_features(X, f"{name} features", sets.train.X)
            for name, (X, _) in sets.held.items()
        }
        self._X = _standardised({"train": features, **held}, varies)
        y = sets.train.y
        self._centre = y.mean(axis=0)
        self._unit = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)
        self._outputs = sets.classes or y.shape[1]
        self._hidden = max(_HIDDEN, min(2 * self._outputs, 4 * _HIDDEN))

        rng = np.random.default_rng([seed, 0])
        heads = Heads.draw([self.features, 2 * self._hidden, self._outputs], min(restarts, 2), rng)
        with on_one_thread():
            best = heads.only(int(self._train(heads, rng).argmin()))
            self.baseline = self._predictions(best, neighbours=False)
            self._directions = _steepest_directions(best, self._X["train"])

    def bottlenecks(self, widths: Sequence[int]) -> list[Predictions]:
        """The predictions of the best restart at each width."""
        rng = np.random.default_rng([self._seed, widths[0]])
        restarts = self._restarts
        widest = max(widths)
        layers = [self.features, widest, self._hidden, self._outputs]
        heads = Heads.draw(layers, len(widths) * restarts, rng)
        # Descent may never find directions that matter only together, so one start has the baseline's.
        directions = self._directions[:, :widest]
        spread = (self._X["train"] @ directions).std(axis=0)
        heads.weights[0][::restarts] = directions / np.maximum(spread, 0.1)
        heads.narrow_to(np.repeat(widths, restarts))
        with on_one_thread():
            losses = self._train(heads, rng).reshape(len(widths), restarts)
            best = restarts * np.arange(len(widths)) + losses.argmin(axis=1)
            return [self._predictions(heads.only(index), neighbours=True) for index in best]

    def _train(self, heads: "Heads", rng: np.random.Generator) -> np.ndarray:
        validation = self._X["validation"], self._encode(self._sets.held["validation"].y)
        return heads.train(self._X["train"], self._encode(self._sets.train.y), validation, rng)

    def _encode(self, y: np.ndarray) -> np.ndarray:
        """Class codes as they are, and numbers standardised."""
        if self._sets.classes:
            return y
        return ((y - self._centre) / self._unit).astype(np.float32)

    def _decode(self, outputs: np.ndarray) -> np.ndarray:
        if self._sets.classes:
            return outputs.argmax(axis=1)
        return outputs * self._unit + self._centre

    def _predictions(self, head: "Heads", *, neighbours: bool) -> Predictions:
        predictions = {part: self._decode(head.infer(self._X[part])[0]) for part in self._sets.held}
        if not neighbours:
            return predictions
        narrow = {part: head.infer(X, layer=1)[0] for part, X in self._X.items()}
        return predictions | self._sets.by_neighbour(narrow.pop("train"), narrow)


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
            if depth == len(self.weights) - 2:
                np.maximum(value, 0, out=value)
            values.append(value)
        return values

    def infer(self, X: np.ndarray, layer: int = -1) -> np.ndarray:
        """One entry of :meth:`layers`, for any number of rows."""
        starts = range(0, len(X), _ROWS_AT_ONCE)
        return np.concatenate([self.layers(X[at : at + _ROWS_AT_ONCE])[layer] for at in starts], axis=1)

    def only(self, index: int) -> "Heads":
        """A stack of one of the networks."""
        weights = [weight[[index]] for weight in self.weights]
        biases = [bias[[index]] for bias in self.biases]
        mask = None if self.mask is None else self.mask[[index]]
        return Heads(weights, biases, mask)

    def gradients(self, X: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """The gradients of each network's mean loss: for its weights, and then for its biases."""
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
        """Train by AdamW with a falling rate. Each network keeps its best weights on ``held``; return that loss."""
        parameters = self.weights + self.biases
        means, squares = ([np.zeros_like(array) for array in parameters] for _ in range(2))
        kept = [array.copy() for array in parameters]
        best = np.full(len(parameters[0]), np.inf)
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
                better = loss < best
                best = np.fmin(loss, best)
                for array, copy in zip(parameters, kept, strict=True):
                    copy[better] = array[better]
        depth = len(self.weights)
        self.weights = kept[:depth]
        self.biases = kept[depth:]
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
    if y.ndim == 2:
        return np.square(outputs - y).mean(axis=(1, 2))
    return (outputs.argmax(2) != y).mean(axis=1)


def _standardised(sets: dict[str, np.ndarray], varies: np.ndarray) -> dict[str, np.ndarray]:
    """Every set as standard scores of the training features that vary."""
    # Dividing by the largest value first keeps the squares of huge or tiny numbers finite.
    largest = np.abs(sets["train"][:, varies]).max(axis=0)
    sets = {name: X[:, varies] / largest for name, X in sets.items()}
    mean = sets["train"].mean(axis=0, dtype=float)
    spread = sets["train"].std(axis=0, dtype=float)
    return {
        name: np.clip((X - mean) / spread, -_FARTHEST_SCORE, _FARTHEST_SCORE).astype(np.float32)
        for name, X in sets.items()
    }


def _steepest_directions(head: Heads, X: np.ndarray) -> np.ndarray:
    """The eigenvectors of ``E[J Jᵀ]``, for the Jacobian J of a network without a bottleneck; largest first."""
    first = head.weights[0][0]
    last = head.weights[1][0]
    active = (head.infer(X, layer=1)[0] > 0).astype(np.float32)
    return np.linalg.eigh(first @ ((active.T @ active) * (last @ last.T)) @ first.T)[1][:, ::-1]
