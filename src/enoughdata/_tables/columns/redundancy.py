"""Of the related columns: which say something of their own, and which repeat which others."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm
from sklearn.preprocessing import PolynomialFeatures

from enoughdata._curves.encoding import Dependence, Encoded, membership, standardised
from enoughdata._tables.columns.predicting import (
    LEAST_REMAINDER,
    Forest,
    HeldOutModel,
    linear_gains,
    linear_recovery,
    recovered_share,
    ridge,
)

_COPY, RECOVERABLE, OVERLAPPING = 0.99, 0.95, 0.5  # Shares of a column that the others recover.
# From each such share on, a necessary column must add this share of the target's variance.
_LEAST_ADDED = ((_COPY, 0.05), (RECOVERABLE, 0.005), (OVERLAPPING, 0.002), (0, 0))
_ADDS_LEVEL, _ADDS_LEVEL_OF_TABLE = 0.01, 0.1
_FOLDS = 10
_MOST_PARTNERS = 6
_MOST_FOREST_COLUMNS, _MOST_FOREST_ROWS = 60, 2000


@dataclass(frozen=True, eq=False)
class Overlap:
    """One related column against the other related ones."""

    recovered: float
    partners: list[int]
    adds_at_most: float
    necessary: bool


def find_overlaps(
    encoded: Encoded,
    target: np.ndarray,
    related: np.ndarray,
    dependence: Dependence,
    rng: np.random.Generator,
) -> dict[int, Overlap]:
    """Judge each of the ``related`` columns, given by position.

    A column adds something if, on held-out rows, a linear model is worse when refitted without it, or a forest
    on top of that model is worse when the part of the column that the others cannot recover is shuffled.
    """
    if len(related) < 2:
        return {int(column): Overlap(0.0, [], np.nan, True) for column in related}
    features, by_unit = encoded.features_of(related), membership(dependence.units())
    blocks = [np.flatnonzero(encoded.owner[features] == column) for column in related]
    values, recovery = encoded.values[:, features], linear_recovery(encoded, related)
    by_ridge = linear_gains(values, target, blocks, dependence.folds(_FOLDS, rng))
    halves = dependence.folds(2, rng) == 0
    models = [
        (half, HeldOutModel(values, target, half, rng))
        for half in (halves, ~halves)
        if half.any() and not half.all()
    ]
    # Of more columns than this, a forest barely uses the rest: their test would cost much and see nothing.
    used = [sum(model.forest.importances[block].sum() for _, model in models) for block in blocks]
    in_forest = np.argsort(-np.array(used))[: _MOST_FOREST_COLUMNS if models else 0]
    bar = norm.isf(min(_ADDS_LEVEL, _ADDS_LEVEL_OF_TABLE / len(related)))

    overlaps = {}
    for position, column in enumerate(related.tolist()):
        share, remainder = recovery.share[position], recovery.remainders[position]
        partners, gains = _linear_partners(encoded, column, related), [by_ridge[:, position]]
        if position in in_forest and share < RECOVERABLE:
            curved, chief, unexplained = _curved_recovery(encoded, column, related, halves, rng)
            if curved > share + 0.1 or curved >= RECOVERABLE:
                # A line would credit the column with what curves in the others can say.
                share, partners, remainder, gains = curved, chief, unexplained, []
        if position in in_forest and (share < _COPY or not gains):
            gains.append(np.zeros(len(target)))
            for half, model in models:
                # Shuffling adds a part's variance twice: once taken away, and once put back in the wrong rows.
                gains[-1][half] = model.loss_rise(blocks[position], remainder, rng) / 2
        adds = np.mean(gains, axis=1)
        spread = np.linalg.norm(by_unit @ np.transpose(gains), axis=0) / len(target)
        least = next(added for recovered, added in _LEAST_ADDED if share >= recovered)
        # A sliver matters only if it is the column's own: not rounding, nor the curve of a monotone copy.
        has_own_part = share < _COPY or (remainder.var() < 1 - _COPY and share < 1 - LEAST_REMAINDER**2)
        necessary = has_own_part and ((adds > bar * spread) & (adds >= least)).any()
        overlaps[column] = Overlap(share, partners, (adds + 1.645 * spread).max(), bool(necessary))
    return overlaps


def _linear_partners(encoded: Encoded, column: int, related: np.ndarray) -> list[int]:
    """The columns that recover this one, chosen greedily while each recovers clearly more."""
    others = encoded.features_of(related[related != column])
    own, owner = encoded.features_of([column]), encoded.owner[others]
    best: tuple[float, list[int]] = (0.0, [])
    for matrix in (encoded.values, encoded.ranks):
        matrix = matrix[:_MOST_FOREST_ROWS]
        left, candidates = matrix[:, own], matrix[:, others]
        chosen: list[int] = []
        total = float((left**2).sum()) or 1.0
        while len(chosen) < _MOST_PARTNERS and (left**2).sum() > total * (1 - RECOVERABLE):
            gains = ((candidates.T @ left) ** 2).sum(axis=1) / np.maximum((candidates**2).sum(axis=0), 1e-2)
            gains = np.bincount(owner, gains)
            if gains.max() < total * (0.02 if chosen else 0.005):
                break
            chosen.append(int(gains.argmax()))
            basis = np.linalg.qr(candidates[:, owner == chosen[-1]]).Q
            left, candidates = left - basis @ (basis.T @ left), candidates - basis @ (basis.T @ candidates)
        best = max(
            best, (1 - float((left**2).sum()) / total - 0.02 * len(chosen) + 0.02, chosen), key=lambda b: b[0]
        )
    return best[1]


def _curved_recovery(
    encoded: Encoded, column: int, related: np.ndarray, half: np.ndarray, rng: np.random.Generator
) -> tuple[float, list[int], np.ndarray]:
    """The share of a column that the others recover in held-out rows, the ones that do, and its remainder.

    Small forests find the partners. A quadratic in those then gets the exact products and squares that a forest
    only approaches.
    """
    others, own = (
        encoded.features_of(related[related != column]),
        encoded.values[:, encoded.features_of([column])],
    )
    inputs, remainder, importance = encoded.values[:, others], np.empty_like(own), np.zeros(len(others))
    for held_out in (half, ~half):
        train = np.flatnonzero(~held_out)[:_MOST_FOREST_ROWS]
        forest = Forest(inputs[train], own[train], rng, trees=10)
        remainder[held_out] = own[held_out] - forest.predict(inputs[held_out])
        importance += forest.importances / 2
    by_column = np.bincount(encoded.owner[others], importance)
    used = [int(c) for c in np.argsort(-by_column)[:_MOST_PARTNERS] if by_column[c] >= by_column.max() / 4]
    if len(chief := encoded.features_of(used)) <= _MOST_PARTNERS:
        terms = (
            PolynomialFeatures(2, include_bias=False)
            .set_output(transform="default")
            .fit_transform(encoded.values[:, chief])
        )
        by_quadratic = ridge(standardised(terms), own)[1]
        remainder = min(remainder, by_quadratic, key=lambda errors: float((errors**2).sum()))
    return recovered_share(own, remainder), used, remainder - remainder.mean(axis=0)


def thinned(encoded: Encoded, columns: np.ndarray, explains: np.ndarray) -> np.ndarray:
    """A subset of ``columns`` from which a linear fit recovers every other. The most telling are kept first."""
    basis, kept = np.empty((len(encoded.values), 0), np.float32), []
    for column in columns[np.argsort(-explains[columns], kind="stable")]:
        own = encoded.values[:, encoded.features_of([column])]
        rest = own - basis @ (basis.T @ own)
        inflation = np.sqrt(len(own) / max(len(own) - basis.shape[1] - 1, 1e-3))  # For the freedom used.
        if recovered_share(own, rest * inflation) < RECOVERABLE or basis.shape[1] >= len(own) - 2:
            kept.append(column)
            directions, lengths, _ = np.linalg.svd(rest, full_matrices=False)
            basis = np.hstack([basis, directions[:, lengths > 1e-2 * np.sqrt(len(own))]])
    return np.sort(np.array(kept, int))
