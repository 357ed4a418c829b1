"""Quick models: of the target from the columns, and of each column from the others."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from enoughdata._curves.encoding import Encoded

_PENALTIES = np.geomspace(1e-4, 30, 12)  # For each row.
_FINE_PENALTIES = np.geomspace(1e-8, 30, 20)  # Small enough to use the gap between two near copies.
_TREES, _TREES_A_FOLD = 48, 16
_MOST_TREE_FEATURES = 60
_SWAPS = 3
LEAST_REMAINDER = 1e-5  # In standard deviations. Anything smaller is the rounding of single precision.


def ridge(features: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ridge coefficients for centred data at the penalty of least leave-one-out error, and those errors."""
    return _best_ridge(features, target, _PENALTIES)[:2]


def _best_ridge(
    features: np.ndarray, target: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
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

    penalty = min(rows * penalties, key=lambda penalty: (errors(penalty) ** 2).sum())
    return features.T @ (basis @ (projected / (spectrum + penalty)[:, None])), errors(penalty), penalty


def held_out_residuals(
    features: np.ndarray, target: np.ndarray, folds: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """What models of the other rows leave of each row's target, centred.

    The model is ridge regression, or with ``folds`` its best mix with a forest.
    """
    left = ridge(features, target)[1]
    if folds is not None and np.ptp(folds):
        by_forest = np.empty_like(left)
        for fold in np.unique(folds):
            forest = Forest(features[folds != fold], target[folds != fold], rng, _TREES_A_FOLD)
            by_forest[folds == fold] = target[folds == fold] - forest.predict(features[folds == fold])
        gap = left - by_forest
        left = left - np.clip((left * gap).sum() / max((gap**2).sum(), 1e-12), 0, 1) * gap
    return (left - left.mean(axis=0)).astype(np.float32)


class Forest:
    """Extra trees. At these sizes scikit-learn's forest spends several times longer on checks than on trees."""

    def __init__(
        self,
        features: np.ndarray,
        target: np.ndarray,
        rng: np.random.Generator,
        trees: int = _TREES,
        leaf: int = 2,
    ) -> None:
        features, target = np.asfortranarray(features, np.float32), np.ascontiguousarray(target, float)
        tried = min(max(features.shape[1] // 2, 1), _MOST_TREE_FEATURES)
        leaf, state = max(leaf, len(features) // 1000), np.random.RandomState(rng.integers(2**31))
        with config_context(skip_parameter_validation=True):
            self.trees = [
                ExtraTreeRegressor(max_features=tried, min_samples_leaf=leaf, random_state=state)
                .fit(features, target, check_input=False)
                .tree_
                for _ in range(trees)
            ]
        self.importances = np.mean([tree.compute_feature_importances() for tree in self.trees], axis=0)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Shape (rows, directions)."""
        features = np.ascontiguousarray(features, np.float32)
        return np.mean([tree.predict(features).reshape(len(features), -1) for tree in self.trees], axis=0)

    def leaves(self, features: np.ndarray) -> list[np.ndarray]:
        """For each tree, the leaf of each row."""
        features = np.ascontiguousarray(features, np.float32)
        return [tree.apply(features) for tree in self.trees]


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


class Precision:
    """P = (XᵀX + λI)⁻¹ for any penalty λ, in memory that grows with the table and not with its width squared."""

    def __init__(self, X: np.ndarray) -> None:
        _, lengths, directions = np.linalg.svd(X, full_matrices=False)
        self._spectrum, self._basis, self._wide = lengths**2, directions.T, X.shape[1] > len(X)

    def times(self, rows: np.ndarray, penalty: float) -> np.ndarray:
        """``rows @ P``."""
        along = rows @ self._basis
        across = (rows - along @ self._basis.T) / penalty if self._wide else 0
        return along / (self._spectrum + penalty) @ self._basis.T + across

    def block(self, features: np.ndarray, penalty: float) -> np.ndarray:
        """``P[features][:, features]``."""
        basis = self._basis[features]
        across = (np.eye(len(features)) - basis @ basis.T) / penalty if self._wide else 0
        return basis / (self._spectrum + penalty) @ basis.T + across


def linear_recovery(encoded: Encoded, columns: np.ndarray) -> Recovery:
    """Regress each column on the others, as values and as ranks, and keep the best. Errors are leave-one-out.

    One inverse serves every column: with P the inverse of XᵀX + λI, the remainder of the features b after
    regressing them on all others is X P[:, b] P[b, b]⁻¹. Unless rows far outnumber features, several λ are tried.
    """
    features = encoded.features_of(columns)
    blocks = [np.flatnonzero(encoded.owner[features] == column) for column in columns]
    rows, width = len(encoded.values), len(features)
    penalties = [1e-9 * rows] if width < rows / 2 else []
    if width > rows / 10:
        penalties += [width / 10, width, 10 * width]
    share, remainders = np.full(len(columns), -np.inf), {}
    for matrix in (encoded.values, encoded.ranks):
        X = matrix[:, features].astype(float)
        precision = Precision(X)
        for penalty in penalties:
            mixed = precision.times(X, penalty)
            leverage = (mixed * X).sum(axis=1) + 1 / rows
            for position, block in enumerate(blocks):
                remainder = mixed[:, block] @ np.linalg.inv(precision.block(block, penalty))
                free = 1 - leverage + (remainder * mixed[:, block]).sum(axis=1)
                errors = remainder / np.maximum(free, 0.02)[:, None]
                if (found := recovered_share(X[:, block], errors)) > share[position]:
                    share[position] = found
                    if matrix is encoded.values:
                        remainders[position] = (errors if width > rows / 10 else remainder).astype(np.float32)
    return Recovery(share.clip(0), list(remainders.values()))


def linear_gains(
    features: np.ndarray, target: np.ndarray, blocks: list[np.ndarray], folds: np.ndarray
) -> np.ndarray:
    """What each block of features adds to a ridge fit of the others, in each held-out row: (rows, blocks).

    Refitting without the block b lowers a prediction by d = x P[:, b] P[b, b]⁻¹ β[b]. The gain is d times the
    residual of that smaller fit, whose mean is the variance that the block adds (Clark and West, 2007). That holds
    only where rows far outnumber features. Elsewhere the gain is the plain fall in squared error.
    """
    is_wide = features.shape[1] > len(features) / 10
    penalty, gains = (
        _best_ridge(features, target, _PENALTIES if is_wide else _FINE_PENALTIES)[2],
        np.zeros((len(target), len(blocks))),
    )
    for fold in np.unique(folds) if np.ptp(folds) else []:
        held_out = folds == fold
        X = features.astype(float) - features[~held_out].mean(axis=0)
        wanted, precision = target - target[~held_out].mean(axis=0), Precision(X[~held_out])
        slopes = precision.times(wanted[~held_out].T @ X[~held_out], penalty).T
        mixed, left = precision.times(X[held_out], penalty), wanted[held_out] - X[held_out] @ slopes
        for position, block in enumerate(blocks):
            own = mixed[:, block] @ np.linalg.solve(precision.block(block, penalty), slopes[block])
            gains[held_out, position] = (own * (own + (2 * left if is_wide else left))).sum(axis=1)
    return gains


def recovered_share(features: np.ndarray, errors: np.ndarray) -> float:
    """R² over a column's standardised features. A rare level counts as little as it is rare."""
    weight = 1 / np.maximum(np.ptp(features, axis=0), 1) ** 2
    total = (features**2).sum(axis=0) @ weight
    return float(1 - (errors**2).sum(axis=0) @ weight / total) if total else 0.0
