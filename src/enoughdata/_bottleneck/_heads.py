"""Small networks on the same fixed features, trained together as one stack of matrices."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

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
