"""Choosing, by cross-validation within the training rows, which undecided columns to keep."""

import numpy as np
from scipy.stats import f as f_distribution
from scipy.stats import false_discovery_control

from enoughdata._kinds.tables.columns._predicting import ridge
from enoughdata._kinds.tables.columns._sample import Sample
from enoughdata.dimensions._encoding import Encoded

# Candidates keep the undecided columns that pass at these false discovery rates; the last keeps them all.
_RATES = (0.05, 0.2, 0.5, 1.0)
_FOLDS, _MOST_ROWS, _NEIGHBOURS = 5, 600, 5
_CLEARLY_BETTER = 1.5  # Standard errors by which validation must favour a candidate over the first guess.


def worth_keeping(
    sample: Sample, found_by: np.ndarray, undecided: np.ndarray, unrelated: np.ndarray
) -> np.ndarray:
    """The columns to keep: those that a test ``found``, and as many of the ``undecided`` as validation favours.

    With few rows validation is itself noisy. So the p-values give a first guess, strict where they look like
    those of noise and lenient where they do not, and validation overrules it when it clearly disagrees.
    """
    encoded, target = sample.encoded, sample.target
    # A column that was found by its trend must earn its place again in each fold, lest it flatter the fold.
    screened = undecided | np.isin(found_by, ("trend", "cluster"))
    # The unrelated columns count among the tests, or the luckiest noise would be all that was left to judge by.
    tested = screened | (unrelated & ~encoded.constant)
    clustered, sure = found_by == "cluster", (found_by != "") & ~screened

    def candidates(p: np.ndarray, sure: np.ndarray) -> list[np.ndarray]:
        rates = np.ones(len(p))
        rates[tested] = false_discovery_control(p[tested])
        rates[np.flatnonzero(screened)[p[screened].argmin()]] = 0  # No candidate is empty.
        passing = [sure | (screened & (rates <= rate)) for rate in _RATES]
        return [passing[0], *(keep | clustered for keep in passing)]

    used, losses = np.arange(len(target)) < _MOST_ROWS, []
    for _ in range(int(np.clip(200 // len(target), 1, 3))):
        folds = sample.dependence.folds(_FOLDS, sample.rng)
        for fold in np.unique(folds[used]):
            train, test = np.flatnonzero(used & (folds != fold)), np.flatnonzero(used & (folds == fold))
            if len(train) > _NEIGHBOURS:
                tried = candidates(_p_values(encoded, target, np.flatnonzero(folds != fold)), sure)
                distinct = {keep.tobytes(): keep[encoded.owner] for keep in tried}
                loss = {
                    key: _loss(encoded.values[:, keep], target, train, test) for key, keep in distinct.items()
                }
                losses.append([loss[keep.tobytes()] for keep in tried])

    p = _p_values(encoded, target, np.arange(len(target)))
    noise_share = 2 * np.mean(p[tested] > 0.5)  # Storey's estimate: half of noise's p-values are above 0.5.
    chosen = 1 if noise_share > 0.6 else -2 if noise_share > 0.3 else -1
    if losses:
        by_row = np.concatenate(losses, axis=1)
        change = by_row - by_row[chosen]
        better = change.mean(axis=1) < -_CLEARLY_BETTER * change.std(axis=1) / np.sqrt(used.sum())
        chosen = int(np.where(better, change.mean(axis=1), 0).argmin()) if better.any() else chosen
    return candidates(p, sure | (found_by == "trend"))[chosen]


def _p_values(encoded: Encoded, target: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each column, the F-test of its best feature against the target, corrected for how many it has."""
    features, target = encoded.values[rows], target[rows]
    features = features - features.mean(axis=0)
    directions, lengths, _ = np.linalg.svd(target - target.mean(axis=0), full_matrices=False)
    directions = directions[:, lengths > 1e-4 * lengths[0]]
    share = ((features.T @ directions) ** 2).sum(axis=1) / np.maximum((features**2).sum(axis=0), 1e-6)
    used = max(directions.shape[1], 1)
    spare = max(len(rows) - used - 1, 1)
    p = f_distribution.sf(share / np.maximum(1 - share, 1e-9) * spare / used, used, spare)
    return 1 - encoded.largest_by_column(1 - p) ** np.bincount(encoded.owner)


def _loss(features: np.ndarray, target: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Each test row's squared error under ridge regression, plus that under nearest neighbours."""
    centre, mean = features[train].mean(axis=0), target[train].mean(axis=0)
    known, new, wanted = features[train] - centre, features[test] - centre, target[train] - mean
    products = new @ known.T
    by_ridge = new @ ridge(known, wanted)[0]
    nearest = np.argpartition((known**2).sum(axis=1) - 2 * products, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    return ((np.array([by_ridge, wanted[nearest].mean(axis=1)]) + mean - target[test]) ** 2).sum(axis=(0, 2))
