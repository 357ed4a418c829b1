"""Columns that predict the target suspiciously well on their own."""

import numpy as np
from scipy.stats import f, rankdata
from sklearn.tree import DecisionTreeRegressor

from enoughdata._kinds.tables.columns._sample import Sample
from enoughdata.curves._time_to_event import is_time_to_event
from enoughdata.dimensions._encoding import Encoded, membership, standardised

_FEWEST_ROWS = 20
_LEAKED_SHARE = 0.97
# A column whose bins explain less than this cannot be a leak, unless a class is too rare to fill a bin.
_LEAST_BINNED_SHARE, _FALSE_ALARMS = 0.3, 0.001


def columns_that_give_away(sample: Sample) -> list[int]:
    """The columns from which one tree predicts the targets of held-out rows almost perfectly."""
    half = sample.dependence.folds(2, np.random.default_rng(0)) == 0
    if len(sample.y) < _FEWEST_ROWS or half.all() or not half.any() or not sample.target.any():
        return []
    target = sample.target
    if not (sample.classes or is_time_to_event(sample.y)):
        target = standardised(rankdata(sample.y.reshape(len(sample.y), -1), axis=0))
    explained, p_values = _analysis_of_variance(sample.encoded.cells, target)
    candidates = np.flatnonzero((explained > _LEAST_BINNED_SHARE) | (p_values < _FALSE_ALARMS))
    return [
        column for column in candidates.tolist() if _one_tree_predicts(sample.encoded, column, target, half)
    ]


def identifiers_that_predict(sample: Sample) -> list[int]:
    """The numeric identifiers that the target follows, as it follows the row number in a file sorted by label."""
    columns = np.flatnonzero(sample.identifiers & (np.array(sample.encoded.kinds) == "number"))
    _, p_values = _analysis_of_variance(sample.encoded.cells[:, columns], sample.target)
    return columns[p_values < _FALSE_ALARMS].tolist()


def _analysis_of_variance(cells: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of ``cells``: the share of the centred target's variance between them, and its F-test's p."""
    explained, levels = np.zeros((2, cells.shape[1]))
    total = max((target**2).sum(), 1e-12)
    for column, codes in enumerate(cells.T):
        sizes = np.bincount(codes)
        sums = membership(codes) @ target
        explained[column] = ((sums**2).sum(axis=1) / sizes.clip(1)).sum() / total
        levels[column] = np.count_nonzero(sizes)
    between = (levels - 1).clip(1)
    within = (len(target) - levels).clip(1)
    ratio = (explained / between) / ((1 - explained).clip(1e-12) / within)
    return explained, f.sf(ratio, between, within)


def _one_tree_predicts(encoded: Encoded, column: int, target: np.ndarray, half: np.ndarray) -> bool:
    features = np.column_stack([encoded.ranks[:, encoded.features_of([column])], encoded.cells[:, column]])
    error = 0.0
    for held_out in (half, ~half):
        tree = DecisionTreeRegressor(random_state=0).fit(features[~held_out], target[~held_out])
        predicted = tree.predict(features[held_out]).reshape(-1, target.shape[1])
        error += ((predicted - target[held_out]) ** 2).sum()
    return bool(error <= (1 - _LEAKED_SHARE) * (target**2).sum())
