"""The quick mode: bottlenecks on fixed features, with all widths and restarts trained together."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from enoughdata._bottleneck._heads import Heads
from enoughdata._bottleneck._sets import Predictions, Sets
from enoughdata._features import as_features, as_held_out_features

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
