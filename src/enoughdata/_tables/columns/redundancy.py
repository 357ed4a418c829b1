"""Of the related columns: which say something of their own, and which repeat which others."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm
from sklearn.preprocessing import PolynomialFeatures

from enoughdata._curves.encoding import membership, standardised
from enoughdata._tables.columns.predicting import (
    LEAST_REMAINDER,
    Forest,
    HeldOutModel,
    clark_west_gains,
    linear_recovery,
    recovered_share,
    ridge,
)
from enoughdata._tables.columns.sample import Encoded, Sample

# Shares of a column that the others recover.
_COPY = 0.99
_RECOVERABLE = 0.95
OVERLAPPING = 0.5
# From each such share on, a necessary column must add this share of the target's variance.
_LEAST_ADDED = {_COPY: 0.05, _RECOVERABLE: 0.005, OVERLAPPING: 0.002, 0: 0}
# The chance of falsely finding that a column adds something: for each column, and for any in the table.
_FALSE_ALARMS = 0.01
_FALSE_ALARMS_OF_TABLE = 0.1
_ONE_SIDED_95 = 1.645
_FOLDS = 10
_MOST_PARTNERS = 6
_MOST_FOREST_COLUMNS = 60  # A forest barely uses more: their test would cost much and see nothing.
_MOST_ROWS = 2000  # From which partners are found.


@dataclass(frozen=True, eq=False)
class Overlap:
    """One related column against the other related ones.

    They recover a share of it, chiefly its ``partners``. It adds at most a share of the target's variance to them.
    """

    recovered: float
    partners: list[int]
    adds_at_most: float
    necessary: bool


def find_overlaps(sample: Sample, related: np.ndarray) -> dict[int, Overlap]:
    """Judge each of the ``related`` columns, given by position.

    A column adds something if, on held-out rows, a linear model is worse when refitted without it, or a forest
    on top of that model is worse when the part of the column that the others cannot recover is shuffled.
    """
    if len(related) < 2:
        return {int(column): Overlap(0.0, [], np.nan, True) for column in related}
    encoded = sample.encoded
    target = sample.target
    values = encoded.values_of(related)
    blocks = encoded.blocks_of(related)
    recovery = linear_recovery(encoded, related)
    by_ridge = clark_west_gains(values, target, blocks, sample.folds(_FOLDS))
    half = sample.folds(2) == 0
    models = []
    in_forest = []
    if half.any() and not half.all():
        models = [HeldOutModel(values, target, held_out, sample.rng) for held_out in (half, ~half)]
        used = [sum(model.forest.importances[block].sum() for model in models) for block in blocks]
        in_forest = np.argsort(-np.array(used))[:_MOST_FOREST_COLUMNS].tolist()
    by_unit = membership(sample.dependence.units())
    bar = norm.isf(min(_FALSE_ALARMS, _FALSE_ALARMS_OF_TABLE / len(related)))

    overlaps = {}
    for position, column in enumerate(related.tolist()):
        others = related[related != column]
        share = recovery.share[position]
        remainder = recovery.remainders[position]
        partners = _linear_partners(encoded, column, others)
        gains = [by_ridge[:, position]]
        if position in in_forest and share < _RECOVERABLE:
            curved = _curved_recovery(sample, column, others, half)
            if curved[0] > share + 0.1 or curved[0] >= _RECOVERABLE:
                share, partners, remainder = curved
                gains = []  # A line would credit the column with what curves in the others can say.
        if position in in_forest and (share < _COPY or not gains):
            by_forest = np.zeros(len(target))
            for model in models:
                # Shuffling adds a part's variance twice: once taken away, and once put back in the wrong rows.
                by_forest[model.held_out] = model.loss_rise(blocks[position], remainder, sample.rng) / 2
            gains.append(by_forest)

        adds = np.mean(gains, axis=1)
        error = np.linalg.norm(by_unit @ np.transpose(gains), axis=0) / len(target)
        least = next(added for recovered, added in _LEAST_ADDED.items() if share >= recovered)
        # A sliver matters only if it is the column's own: not rounding, nor the curve of a monotone copy.
        has_own_part = share < _COPY or (remainder.var() < 1 - _COPY and share < 1 - LEAST_REMAINDER**2)
        necessary = has_own_part and ((adds > bar * error) & (adds >= least)).any()
        overlaps[column] = Overlap(share, partners, (adds + _ONE_SIDED_95 * error).max(), bool(necessary))
    return overlaps


def thinned(encoded: Encoded, columns: np.ndarray, explains: np.ndarray) -> np.ndarray:
    """A subset of ``columns`` from which a linear fit recovers every other. The most telling are kept first."""
    rows = len(encoded.values)
    basis = np.empty((rows, 0), np.float32)
    kept = []
    for column in columns[np.argsort(-explains[columns], kind="stable")]:
        own = encoded.values_of([column])
        rest = own - basis @ (basis.T @ own)
        inflation = np.sqrt(rows / max(rows - basis.shape[1] - 1, 1e-3))  # For the degrees of freedom used.
        if recovered_share(own, rest * inflation) < _RECOVERABLE or basis.shape[1] >= rows - 2:
            kept.append(column)
            directions, lengths, _ = np.linalg.svd(rest, full_matrices=False)
            basis = np.hstack([basis, directions[:, lengths > 1e-2 * np.sqrt(rows)]])
    return np.sort(np.array(kept, int))


def _linear_partners(encoded: Encoded, column: int, others: np.ndarray) -> list[int]:
    """The columns that recover this one, by forward selection while each recovers clearly more."""
    own = encoded.features_of([column])
    features = encoded.features_of(others)
    owner = encoded.owner[features]
    partners: list[int] = []
    best = 0.0
    for matrix in (encoded.values[:_MOST_ROWS], encoded.ranks[:_MOST_ROWS]):
        left = matrix[:, own]
        candidates = matrix[:, features]
        chosen: list[int] = []
        total = float((left**2).sum()) or 1.0
        while len(chosen) < _MOST_PARTNERS and (left**2).sum() > total * (1 - _RECOVERABLE):
            gains = ((candidates.T @ left) ** 2).sum(axis=1) / np.maximum((candidates**2).sum(axis=0), 1e-2)
            gains = np.bincount(owner, gains)
            if gains.max() < total * (0.02 if chosen else 0.005):
                break
            chosen.append(int(gains.argmax()))
            basis = np.linalg.qr(candidates[:, owner == chosen[-1]]).Q
            left = left - basis @ (basis.T @ left)
            candidates = candidates - basis @ (basis.T @ candidates)
        # The share that is recovered, less 0.02 for each partner after the first.
        merit = 1 - float((left**2).sum()) / total - 0.02 * len(chosen) + 0.02
        if merit > best:
            best = merit
            partners = chosen
    return partners


def _curved_recovery(
    sample: Sample, column: int, others: np.ndarray, half: np.ndarray
) -> tuple[float, list[int], np.ndarray]:
    """The share of a column that the others recover in held-out rows, the ones that do, and its remainder.

    Small forests find the partners. A quadratic in those then gets the exact products and squares that a forest
    only approaches.
    """
    encoded = sample.encoded
    own = encoded.values_of([column])
    inputs = encoded.values_of(others)
    remainder = np.empty_like(own)
    importance = np.zeros(inputs.shape[1])
    for held_out in (half, ~half):
        train = np.flatnonzero(~held_out)[:_MOST_ROWS]
        forest = Forest(inputs[train], own[train], sample.rng, trees=10)
        remainder[held_out] = own[held_out] - forest.predict(inputs[held_out])
        importance += forest.importances / 2
    by_column = np.bincount(encoded.owner[encoded.features_of(others)], importance)
    strongest = np.argsort(-by_column)[:_MOST_PARTNERS]
    partners = strongest[by_column[strongest] >= by_column.max() / 4].tolist()

    factors = encoded.values_of(partners)
    if factors.shape[1] <= _MOST_PARTNERS:
        quadratic = PolynomialFeatures(2, include_bias=False).set_output(transform="default")
        by_quadratic = ridge(standardised(quadratic.fit_transform(factors)), own).residuals
        remainder = min(remainder, by_quadratic, key=lambda errors: float((errors**2).sum()))
    return recovered_share(own, remainder), partners, remainder - remainder.mean(axis=0)
