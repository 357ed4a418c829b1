"""Quick ridge regressions and forests: of the target on the columns, and of each column on the others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from enoughdata._tables.columns.sample import Encoded

LEAST_REMAINDER = 1e-5  # In standard deviations. Anything smaller is the rounding of single precision.
_PENALTIES = np.geomspace(1e-4, 30, 12)  # For each row.
_FINE_PENALTIES = np.geomspace(1e-8, 30, 20)  # Small enough to use the gap between two near copies.
_TREES = 48
_TREES_A_FOLD = 16
_MOST_TREE_FEATURES = 60  # Tried at each split.
_SWAPS = 3  # Shuffles of a column that its permutation importance is averaged over.


class RidgeFit(NamedTuple):
    """A ridge regression's coefficients, its leave-one-out residuals, and the penalty that was chosen."""

    slopes: np.ndarray
    residuals: np.ndarray
    penalty: float


def ridge(features: np.ndarray, target: np.ndarray, penalties: np.ndarray = _PENALTIES) -> RidgeFit:
    """Ridge regression of centred data, at the penalty of least leave-one-out error.

    With H the hat matrix, the residual of row i when it is left out is (y − Hy)_i / (1 − H_ii).
    """
    rows = len(features)
    features = features.astype(float)
    if features.shape[1] > rows:
        spectrum, basis = np.linalg.eigh(features @ features.T)
        spectrum = spectrum.clip(1e-9)
    else:
        spectrum, vectors = np.linalg.eigh(features.T @ features)
        spectrum = spectrum.clip(1e-9)
        basis = features @ vectors / np.sqrt(spectrum)
    projected = basis.T @ target
    squares = basis**2

    def residuals(penalty: float) -> np.ndarray:
        shrinkage = spectrum / (spectrum + penalty)
        leverage = squares @ shrinkage + 1 / rows
        return (target - basis @ (shrinkage[:, None] * projected)) / np.maximum(1 - leverage, 1e-6)[:, None]

    penalty = min(rows * penalties, key=lambda penalty: (residuals(penalty) ** 2).sum())
    slopes = features.T @ (basis @ (projected / (spectrum + penalty)[:, None]))
    return RidgeFit(slopes, residuals(penalty), penalty)


class Forest:
    """Extra trees. At these sizes scikit-learn's forest spends several times longer on checks than on trees."""

    def __init__(
        self, features: np.ndarray, target: np.ndarray, rng: np.random.Generator, trees: int, leaf: int = 2
    ) -> None:
        features = np.asfortranarray(features, np.float32)
        target = np.ascontiguousarray(target, float)
        tree = ExtraTreeRegressor(
            max_features=min(max(features.shape[1] // 2, 1), _MOST_TREE_FEATURES),
            min_samples_leaf=max(leaf, len(features) // 1000),
            random_state=np.random.RandomState(rng.integers(2**31)),  # Each fit draws on from this state.
        )
        with config_context(skip_parameter_validation=True):
            self.trees = [tree.fit(features, target, check_input=False).tree_ for _ in range(trees)]
        self.importances = np.mean([one.compute_feature_importances() for one in self.trees], axis=0)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Shape (rows, directions)."""
        features = np.ascontiguousarray(features, np.float32)
        return np.mean([tree.predict(features).reshape(len(features), -1) for tree in self.trees], axis=0)

    def leaves(self, features: np.ndarray) -> list[np.ndarray]:
        """For each tree, the leaf of each row."""
        features = np.ascontiguousarray(features, np.float32)
        return [tree.apply(features) for tree in self.trees]


def held_out_residuals(
    features: np.ndarray, target: np.ndarray, folds: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Each row's centred residual under a model of the other rows.

    The model is ridge regression, or with ``folds`` its best mix with a forest.
    """
    residuals = ridge(features, target).residuals
    if folds is not None and np.ptp(folds):
        by_forest = np.empty_like(residuals)
        for fold in np.unique(folds):
            test = folds == fold
            forest = Forest(features[~test], target[~test], rng, _TREES_A_FOLD)
            by_forest[test] = target[test] - forest.predict(features[test])
        gap = residuals - by_forest
        forest_share = np.clip((residuals * gap).sum() / max((gap**2).sum(), 1e-12), 0, 1)
        residuals = residuals - forest_share * gap
    return (residuals - residuals.mean(axis=0)).astype(np.float32)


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
        train = features[~held_out]
        wanted = target[~held_out]
        self._slopes = np.zeros((features.shape[1], target.shape[1]))
        if linear:
            self._slopes = ridge(train - train.mean(axis=0), wanted - wanted.mean(axis=0)).slopes
        self.forest = Forest(train, wanted - train @ self._slopes, rng, _TREES)
        self.held_out = held_out
        self._features = features[held_out]
        self._target = target[held_out]
        self._loss = self._squared_errors(self._features)

    def loss_rise(self, positions: np.ndarray, own_part: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each held-out row's rise in squared error when ``own_part`` of those features comes from another row."""
        own = own_part[self.held_out]
        swapped = np.tile(self._features, (_SWAPS, 1))
        swapped[:, positions] += np.concatenate([rng.permutation(own) - own for _ in range(_SWAPS)])
        return self._squared_errors(swapped).reshape(_SWAPS, len(own)).mean(axis=0) - self._loss

    def _squared_errors(self, features: np.ndarray) -> np.ndarray:
        predicted = features @ self._slopes + self.forest.predict(features)
        return ((predicted.reshape(-1, *self._target.shape) - self._target) ** 2).sum(axis=2).ravel()


class Precision:
    """P = (XᵀX + λI)⁻¹ for any penalty λ, in memory that grows with the table and not with its width squared.

    Where X is wider than it is long, P is 1 / λ in the directions that its rows do not span.
    """

    def __init__(self, X: np.ndarray) -> None:
        _, lengths, directions = np.linalg.svd(X, full_matrices=False)
        self._spectrum = lengths**2
        self._basis = directions.T
        self._is_wide = X.shape[1] > len(X)

    def times(self, rows: np.ndarray, penalty: float) -> np.ndarray:
        """``rows @ P``."""
        along = rows @ self._basis
        product = along / (self._spectrum + penalty) @ self._basis.T
        if self._is_wide:
            product += (rows - along @ self._basis.T) / penalty
        return product

    def block(self, features: np.ndarray, penalty: float) -> np.ndarray:
        """``P[features][:, features]``."""
        basis = self._basis[features]
        block = basis / (self._spectrum + penalty) @ basis.T
        if self._is_wide:
            block += (np.eye(len(features)) - basis @ basis.T) / penalty
        return block


@dataclass(frozen=True, eq=False)
class Recovery:
    """For each of some columns: the share of it that the others recover, and its features' remainders."""

    share: np.ndarray
    remainders: list[np.ndarray]


def linear_recovery(encoded: Encoded, columns: np.ndarray) -> Recovery:
    """Regress each column on the others, as values and as ranks, and keep the best. Errors are leave-one-out.

    One inverse serves every column: with P the inverse of XᵀX + λI, the remainder of the features b after
    regressing them on all others is X P[:, b] P[b, b]⁻¹. Unless rows far outnumber features, several λ are tried.
    """
    features = encoded.features_of(columns)
    blocks = encoded.blocks_of(columns)
    rows = len(encoded.values)
    width = len(features)
    is_wide = width > rows / 10
    penalties = []
    if width < rows / 2:
        penalties.append(1e-9 * rows)
    if is_wide:
        penalties += [width / 10, width, 10 * width]

    share = np.full(len(columns), -np.inf)
    remainders = {}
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
                recovered = recovered_share(X[:, block], errors)
                if recovered > share[position]:
                    share[position] = recovered
                    if matrix is encoded.values:
                        remainders[position] = (errors if is_wide else remainder).astype(np.float32)
    return Recovery(share.clip(0), list(remainders.values()))


def recovered_share(features: np.ndarray, errors: np.ndarray) -> float:
    """R² over a column's standardised features. A rare level counts as little as it is rare."""
    weight = 1 / np.maximum(np.ptp(features, axis=0), 1) ** 2
    total = (features**2).sum(axis=0) @ weight
    if not total:
        return 0.0
    return float(1 - (errors**2).sum(axis=0) @ weight / total)


def clark_west_gains(
    features: np.ndarray, target: np.ndarray, blocks: list[np.ndarray], folds: np.ndarray
) -> np.ndarray:
    """What each block of features adds to a ridge fit of the others, in each held-out row: (rows, blocks).

    Refitting without the block b lowers a prediction by d = x P[:, b] P[b, b]⁻¹ β[b]. With r the full fit's
    residual, the gain is d (d + r), whose mean is the variance that the block adds (Clark and West, 2007). That
    holds only where rows far outnumber features. Elsewhere the gain is the plain fall in squared error, d (d + 2r).
    """
    gains = np.zeros((len(target), len(blocks)))
    if not np.ptp(folds):
        return gains
    is_wide = features.shape[1] > len(features) / 10
    penalty = ridge(features, target, _PENALTIES if is_wide else _FINE_PENALTIES).penalty
    for fold in np.unique(folds):
        test = folds == fold
        X = features.astype(float) - features[~test].mean(axis=0)
        wanted = target - target[~test].mean(axis=0)
        precision = Precision(X[~test])
        slopes = precision.times(wanted[~test].T @ X[~test], penalty).T
        mixed = precision.times(X[test], penalty)
        residuals = wanted[test] - X[test] @ slopes
        if is_wide:
            residuals *= 2
        for position, block in enumerate(blocks):
            own = mixed[:, block] @ np.linalg.solve(precision.block(block, penalty), slopes[block])
            gains[test, position] = (own * (own + residuals)).sum(axis=1)
    return gains
