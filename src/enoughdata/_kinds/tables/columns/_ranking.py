"""Ranking columns so that the first k predict well together, for every k."""

import numpy as np

from enoughdata._kinds.tables.columns._predicting import Forest, Precision
from enoughdata._kinds.tables.columns._sample import Sample

_DROPPED_A_ROUND = 0.2
_MOST_SHUFFLED = (
    40  # Shuffling costs the square of the width, so more columns are ranked by the trees' splits.
)
_FOLDS, _TREES_A_FOLD, _LEAF = 3, 10, 3
_BY_CHANCE = 10  # Over the rows: an importance that noise seldom reaches.
_STANDS_IN = 0.3  # A partial correlation, given the other columns.
_PENALTY = 0.02  # For each row.
_CARRIED = 0.5  # Of the earlier rounds' importances, which steadies them.


def rank_columns(sample: Sample, costs: np.ndarray | None = None) -> np.ndarray:
    """The columns' positions, from the most useful to the least; with ``costs``, the most useful for its cost.

    This is backward elimination. Each round drops the fifth of the columns that add least to the others, so of
    two copies one soon goes and the other then counts in full.
    """
    useless = sample.encoded.constant | sample.row_names
    left, dropped = np.flatnonzero(~useless), np.flatnonzero(useless).tolist()
    earlier = np.zeros(len(useless))
    while len(left) > 1:
        earlier[left] = adds = _importances(sample, left) + _CARRIED * earlier[left]
        worth = adds if costs is None else _for_cost(adds, costs[left], len(sample.y))
        order = left[np.argsort(worth, kind="stable")]
        going = order[: max(1, int(_DROPPED_A_ROUND * len(left)))]
        if len(going) > 1 and len(left) <= _MOST_SHUFFLED:
            going = _one_of_each_set(sample, left, going)
        dropped += going.tolist()
        left = np.setdiff1d(left, going)
    return np.array([*dropped, *left][::-1], int)


def _one_of_each_set(sample: Sample, columns: np.ndarray, going: np.ndarray) -> np.ndarray:
    """Columns that stand in for each other each add nothing, so only the first of them may go in one round."""
    features = sample.encoded.features_of(columns)
    values, owner = sample.encoded.values[:, features].astype(float), sample.encoded.owner[features]
    precision = np.linalg.inv(values.T @ values / len(values) + _PENALTY * np.eye(len(features)))
    partial = np.abs(precision) / np.sqrt(np.outer(*[np.diag(precision)] * 2))
    chosen: list[int] = []
    for column in going:
        if not (partial[np.ix_(owner == column, np.isin(owner, chosen))] > _STANDS_IN).any():
            chosen.append(column)
    return np.array(chosen)


def _for_cost(adds: np.ndarray, costs: np.ndarray, rows: int) -> np.ndarray:
    """What each column adds for its cost. A column that adds no more than chance does is no bargain at any price."""
    costs = np.maximum(costs, 1e-6 * (costs.max() or 1))
    beyond_chance = adds - _BY_CHANCE / rows
    return np.where(beyond_chance > 0, beyond_chance / costs, beyond_chance * costs)


def _importances(sample: Sample, columns: np.ndarray) -> np.ndarray:
    """The share of the target's variance that each column adds to the others in a ridge fit, plus that in a forest."""
    encoded, target, rows = sample.encoded, sample.target, len(sample.y)
    features = encoded.features_of(columns)
    values, owner = encoded.values[:, features], np.searchsorted(columns, encoded.owner[features])
    precision, penalty = Precision(values.astype(float)), _PENALTY * max(rows, len(features))
    own_parts, by_ridge = precision.times(values, penalty), np.zeros(len(columns))
    for column, block in enumerate(np.split(np.arange(len(owner)), np.flatnonzero(np.diff(owner)) + 1)):
        # Without the block b, the squared error rises by β[b]ᵀ P[b, b]⁻¹ β[b], of which chance gives 1 a feature.
        inverse, slopes = np.linalg.inv(precision.block(block, penalty)), own_parts[:, block].T @ target
        by_ridge[column] = ((slopes * (inverse @ slopes)).sum() - len(block)) / rows
        own_parts[:, block] = own_parts[:, block] @ inverse
    folds = sample.dependence.folds(_FOLDS, sample.rng)
    if len(columns) > _MOST_SHUFFLED or not np.ptp(folds):
        forest = Forest(values, target, sample.rng, _FOLDS * _TREES_A_FOLD, _LEAF)
        return by_ridge + np.bincount(owner, forest.importances)
    rises = [_error_rise(sample, values, own_parts, owner, folds == fold) for fold in np.unique(folds)]
    return by_ridge + np.sum(rises, axis=0) / rows


def _error_rise(
    sample: Sample, values: np.ndarray, own_parts: np.ndarray, owner: np.ndarray, held_out: np.ndarray
) -> np.ndarray:
    """For each column, the rise in a forest's held-out error when the part that the others lack is shuffled."""
    forest = Forest(values[~held_out], sample.target[~held_out], sample.rng, _TREES_A_FOLD, _LEAF)
    values, own_parts, target = values[held_out], own_parts[held_out], sample.target[held_out]
    predicted = np.zeros((owner.max() + 2, *target.shape))  # As it is, and then with each column shuffled.
    for tree in forest.trees:
        versions = np.tile(values, (len(predicted), 1, 1))
        versions[1 + owner, :, np.arange(len(owner))] += (sample.rng.permutation(own_parts) - own_parts).T
        predicted += tree.predict(versions.reshape(-1, len(owner))).reshape(predicted.shape)
    errors = ((predicted / _TREES_A_FOLD - target) ** 2).sum(axis=(1, 2))
    return errors[1:] - errors[0]
