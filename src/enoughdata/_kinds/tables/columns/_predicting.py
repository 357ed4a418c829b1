"""Quick models: of the target from the columns, and of each column from the others."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from enoughdata.dimensions._encoding import Encoded

_PENALTIES = np.geomspace(1e-4, 30, 12)  # For each row.
_TREES = 48
_MOST_TREE_FEATURES = 60
_SWAPS = 3
LEAST_REMAINDER = 1e-5  # In standard deviations. Anything smaller is the rounding of single precision.


def ridge(features: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ridge coefficients for centred data at the penalty of least leave-one-out error, and those errors."""
    rows = len(features)
    features = features.astype(float)
    wide = features.shape[1] > rows
    spectrum, vectors = np.linalg.eigh(features @ features.T if wide else features.T @ features)
    spectrum = spectrum.clip(1e-9)
    basis = vectors if wide else features @ vectors / np.sqrt(spectrum)
    projected, squares = basis.T @ target, basis**2

    def errors(penalty: float) -> np.ndarray:
        shrinkage = spectrum / (spectrum + penalty)
        leverage = squares @ shrinkage + 1 / rows
        return (target - basis @ (shrinkage[:, None] * projected)) / np.maximum(1 - leverage, 1e-6)[:, None]

    penalty = min(rows * _PENALTIES, key=lambda penalty: (errors(penalty) ** 2).sum())
    return features.T @ (basis @ (projected / (spectrum + penalty)[:, None])), errors(penalty)


def ridge_residuals(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """What a ridge fit on the other rows leaves of each row's target, centred."""
    left = ridge(features, target)[1]
    return (left - left.mean(axis=0)).astype(np.float32)


class Forest:
    """Extra trees. At these sizes scikit-learn's forest spends several times longer on checks than on trees."""

    def __init__(
        self, features: np.ndarray, target: np.ndarray, rng: np.random.Generator, trees: int = _TREES
    ) -> None:
        features, target = np.asfortranarray(features, np.float32), np.ascontiguousarray(target, float)
        tried = min(max(features.shape[1] // 2, 1), _MOST_TREE_FEATURES)
        leaf, state = max(2, len(features) // 1000), np.random.RandomState(rng.integers(2**31))
        with config_context(skip_parameter_validation=True):
            self._trees = [
                ExtraTreeRegressor(max_features=tried, min_samples_leaf=leaf, random_state=state)
                .fit(features, target, check_input=False)
                .tree_
                for _ in range(trees)
            ]
        self.importances = np.mean([tree.compute_feature_importances() for tree in self._trees], axis=0)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Shape (rows, directions)."""
        features = np.ascontiguousarray(features, np.float32)
        return np.mean([tree.predict(features).reshape(len(features), -1) for tree in self._trees], axis=0)


class HeldOutModel:
    """A forest, by default on top of a ridge fit, trained without the ``held_out`` rows and judged on them."""

    def __init__(
        self,
        features: np.ndarray,
        target: np.ndarray,
        held_out: np.ndarray,
        rng: np.random.Generator,
        *,
        linear: bool = True,
    ) -> None:
        train, wanted = features[~held_out], target[~held_out]
        self._slopes = np.zeros((features.shape[1], target.shape[1]))
        if linear:
            self._slopes = ridge(train - train.mean(axis=0), wanted - wanted.mean(axis=0))[0]
        self.forest = Forest(train, wanted - train @ self._slopes, rng)
        self._held_out, self._features, self._target = held_out, features[held_out], target[held_out]
        self.loss = self._loss(self._features)

    def loss_rise(self, positions: np.ndarray, own_part: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each held-out row's rise in squared error when ``own_part`` of those features comes from another row."""
        own, rows = own_part[self._held_out], len(self._features)
        swapped = np.tile(self._features, (_SWAPS, 1))
        swapped[:, positions] += np.concatenate([rng.permutation(own) - own for _ in range(_SWAPS)])
        return self._loss(swapped).reshape(_SWAPS, rows).mean(axis=0) - self.loss

    def _loss(self, features: np.ndarray) -> np.ndarray:
        predicted = features @ self._slopes + self.forest.predict(features)
        return ((predicted.reshape(-1, *self._target.shape) - self._target) ** 2).sum(axis=2).ravel()


@dataclass(frozen=True, eq=False)
class Recovery:
    """For each of some columns: the share of it that the others recover, and its features' remainders."""

    share: np.ndarray
    remainders: list[np.ndarray]


def linear_recovery(encoded: Encoded, columns: np.ndarray) -> Recovery:
    """Regress each column on the others, as values and as ranks, and keep the better. Errors are leave-one-out.

    One inverse serves every column: with P the inverse of XᵀX + λI, the remainder of the features b after
    regressing them on all others is X P[:, b] P[b, b]⁻¹.
    """
    features = encoded.features_of(columns)
    blocks = [np.flatnonzero(encoded.owner[features] == column) for column in columns]
    share, remainders = np.zeros(len(columns)), []
    for version, matrix in enumerate((encoded.values, encoded.ranks)):
        X = matrix[:, features].astype(float)
        rows, width = X.shape
        inverse = np.linalg.inv(X.T @ X + np.eye(width) * (1e-9 * rows if width < rows / 2 else width / 10))
        mixed = X @ inverse
        leverage = (mixed * X).sum(axis=1) + 1 / rows
        for position, block in enumerate(blocks):
            remainder = np.linalg.solve(inverse[np.ix_(block, block)], mixed[:, block].T).T
            free = 1 - leverage + (remainder * mixed[:, block]).sum(axis=1)
            errors = remainder / np.maximum(free, 0.02)[:, None]
            share[position] = max(share[position], recovered_share(X[:, block], errors))
            if version == 0:
                remainders.append(remainder.astype(np.float32))
    return Recovery(share, remainders)


def recovered_share(features: np.ndarray, errors: np.ndarray) -> float:
    """R² over a column's standardised features. A rare level counts as little as it is rare."""
    weight = 1 / np.maximum(np.ptp(features, axis=0), 1) ** 2
    total = (features**2).sum(axis=0) @ weight
    return float(1 - (errors**2).sum(axis=0) @ weight / total) if total else 0.0
