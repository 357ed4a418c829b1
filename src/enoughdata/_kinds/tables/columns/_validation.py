"""Choosing, within the training rows, which of the columns that are not proven unrelated to keep."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import f as f_distribution
from scipy.stats import false_discovery_control

from enoughdata._kinds.tables.columns._predicting import Precision, ridge
from enoughdata._kinds.tables.columns._sample import Sample
from enoughdata.dimensions._encoding import Encoded

_RATE = 0.05  # The false discovery rate of the screen.
_FEWEST_FOR_NOISE, _MOSTLY_NOISE = 30, 0.6
# The rest were chosen on the benchmark's tables, so that neither a linear model nor nearest neighbours lose.
_SHARES = (0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 1)
_MOST_ROWS, _NEIGHBOURS, _PENALTY = 600, 5, 0.02
_WEIGHT_OF_OWN_PART, _WEIGHT_OF_RIDGE, _MOST_RIDGE_LOSS = 3, 2, 0.02


@dataclass(frozen=True, eq=False)
class Screen:
    """The columns whose F-test ``passed``, and whether the p-values show a table that is ``mostly_noise``."""

    passed: np.ndarray
    mostly_noise: bool


def screen(sample: Sample, related: np.ndarray) -> Screen:
    """Test each column alone. The best one always passes."""
    p, tested = _p_values(sample.encoded, sample.target), ~sample.encoded.constant
    passed = np.arange(len(p)) == p.argmin()
    if not tested.any():
        return Screen(passed, False)
    passed[tested] |= false_discovery_control(p[tested]) <= _RATE
    noise_share = 2 * np.mean(p[tested] > 0.5)  # Storey's estimate: half of noise's p-values are above 0.5.
    return Screen(passed, (tested & ~related).sum() >= _FEWEST_FOR_NOISE and noise_share > _MOSTLY_NOISE)


def pruned(sample: Sample, keep: np.ndarray, protected: np.ndarray, screened: Screen) -> np.ndarray:
    """``keep`` without its weakest columns, if leave-one-out errors favour that by over a standard error.

    Nearest neighbours suffer from a weak column even if it is related, while a linear model gains a little by
    it, so both are asked. In a table of mostly noise the first guess is what passed the screen. The ``protected``
    columns stay.
    """
    columns = np.flatnonzero(keep)
    if len(columns) < 2:
        return keep
    rank = np.full(len(keep), len(keep))
    rank[columns] = np.argsort(np.argsort(-np.where(protected, np.inf, _strengths(sample, columns))[columns]))
    counts = np.unique(np.round(len(columns) * np.array(_SHARES)).clip(max(1, (protected & keep).sum())))
    strict = (keep & (screened.passed | protected)) | (rank == 0)
    candidates = [*(rank < count for count in counts), strict]
    errors = np.array([_errors(sample, candidate) for candidate in candidates])
    by_neighbours, by_ridge = np.moveaxis(errors - errors[-1 if screened.mostly_noise else -2], 1, 0)
    change = by_neighbours + _WEIGHT_OF_RIDGE * by_ridge
    units = len(np.unique(sample.dependence.units()[:_MOST_ROWS]))
    worst = change.mean(axis=1) + change.std(axis=1) / np.sqrt(units)
    worst[by_ridge.mean(axis=1) > _MOST_RIDGE_LOSS] = np.inf
    return candidates[len(worst) - 1 - int(worst[::-1].argmin())]


def _strengths(sample: Sample, columns: np.ndarray) -> np.ndarray:
    """For every column: what its best feature explains alone, and what it adds to the other ``columns``."""
    encoded, target = sample.encoded, sample.target
    features = encoded.features_of(columns)
    values, strengths = encoded.values[:, features].astype(float), np.zeros(len(encoded.owner))
    precision, penalty = Precision(values), _PENALTY * max(values.shape)
    slopes = precision.times(target.T @ values, penalty)
    diagonal = [precision.block(np.array([feature]), penalty).item() for feature in range(len(features))]
    alone = ((values.T @ target) ** 2).sum(axis=1) / len(target)
    strengths[features] = alone + _WEIGHT_OF_OWN_PART * (slopes**2).sum(axis=0) / diagonal
    return encoded.largest_by_column(strengths)


def _p_values(encoded: Encoded, target: np.ndarray) -> np.ndarray:
    """For each column, the F-test of its best feature against the target, corrected for how many it has."""
    features = encoded.values
    directions, lengths, _ = np.linalg.svd(target, full_matrices=False)
    directions = directions[:, lengths > 1e-4 * lengths[0]]
    share = ((features.T @ directions) ** 2).sum(axis=1) / np.maximum((features**2).sum(axis=0), 1e-6)
    used = max(directions.shape[1], 1)
    spare = max(len(target) - used - 1, 1)
    p = f_distribution.sf(share / np.maximum(1 - share, 1e-9) * spare / used, used, spare)
    return 1 - encoded.largest_by_column(1 - p) ** np.bincount(encoded.owner)


def _errors(sample: Sample, keep: np.ndarray) -> np.ndarray:
    """Each row's squared error from its nearest neighbours in other groups, and from ridge regression on the rest."""
    features, target = (
        sample.encoded.values[:_MOST_ROWS, keep[sample.encoded.owner]],
        sample.target[:_MOST_ROWS],
    )
    features, target = features - features.mean(axis=0), target - target.mean(axis=0)
    units = sample.dependence.units()[:_MOST_ROWS]
    distances = np.where(
        units[:, None] == units, np.inf, (features**2).sum(axis=1) - 2 * features @ features.T
    )
    nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    return (np.array([target[nearest].mean(axis=1) - target, ridge(features, target)[1]]) ** 2).sum(axis=2)
