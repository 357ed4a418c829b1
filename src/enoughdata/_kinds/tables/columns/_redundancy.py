"""Of the related columns: which say something of their own, and which repeat which others."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm
from sklearn.preprocessing import PolynomialFeatures

from enoughdata._kinds.tables.columns._predicting import (
    LEAST_REMAINDER,
    Forest,
    HeldOutModel,
    linear_recovery,
    recovered_share,
    ridge,
)
from enoughdata.dimensions._encoding import Encoded, membership, standardised
from enoughdata.dimensions._shuffles import Dependence

_COPY = 0.99  # The others recover this share of a column: it is redundant unless it adds _SLIVER_ADDS.
_SLIVER_ADDS = 0.05
RECOVERABLE = 0.95  # They recover this share: it is redundant unless it adds at least _LEAST_ADDED.
_LEAST_ADDED = 0.005
OVERLAPPING = 0.5  # They recover this share: it is redundant unless it is shown to add something.
_INDEPENDENT = 0.02
_ADDS_LEVEL = 0.01
_MOST_PARTNERS = 6
_MOST_FOREST_COLUMNS, _MOST_FOREST_ROWS = 60, 2000


@dataclass(frozen=True, eq=False)
class Overlap:
    """One related column against the other related ones."""

    recovered: float
    partners: list[int]
    adds: float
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

    A column adds something if a held-out model gets worse when only the part of it that the others cannot
    recover is shuffled, or if that part follows what the others leave of the target.
    """
    if len(related) < 2:
        return {int(column): Overlap(0.0, [], np.nan, np.nan, True) for column in related}
    features, units = encoded.features_of(related), dependence.units()
    values, recovery = encoded.values[:, features], linear_recovery(encoded, related)
    halves = dependence.folds(2, rng) == 0
    # Past this many columns a forest barely uses any one of them, and its test would cost much and see nothing.
    few = len(related) <= _MOST_FOREST_COLUMNS and halves.any() and not halves.all()
    models = [(half, HeldOutModel(values, target, half, rng)) for half in (halves, ~halves) if few]
    left = target - values @ np.linalg.lstsq(values, target, rcond=1e-4)[0]
    bar, by_unit = norm.isf(_ADDS_LEVEL), membership(units)

    overlaps = {}
    for column, share, remainder in zip(related.tolist(), recovery.share, recovery.remainders, strict=True):
        partners = _linear_partners(encoded, column, related)
        if few and share < RECOVERABLE:
            curved, used, unexplained = _curved_recovery(encoded, column, related, halves, rng)
            if curved > share + 0.1 or curved >= RECOVERABLE:
                share, partners, remainder = curved, used, unexplained
        adds, strength = _linear_gain(remainder, target, left, by_unit)
        if share >= _COPY:
            # A sliver is left, which matters only if it is the column's own and the target follows it closely.
            sliver = remainder.var() < 1 - _COPY and share < 1 - LEAST_REMAINDER**2
            necessary = sliver and strength > bar and adds >= _SLIVER_ADDS
            overlaps[column] = Overlap(share, partners, adds, adds, bool(necessary))
            continue
        spread = np.sqrt(adds / max(strength, 1e-9) ** 2 * (adds + 4 / by_unit.shape[0]))
        if models:
            rise = np.zeros(len(target))
            for half, model in models:
                rise[half] = model.loss_rise(
                    np.flatnonzero(encoded.owner[features] == column), remainder, rng
                )
            # Shuffling adds a part's variance twice: once taken away, and once put back in the wrong rows.
            by_forest, spread = rise.mean() / 2, np.linalg.norm(by_unit @ rise) / len(rise) / 2
            adds, strength = max(adds, by_forest), max(strength, by_forest / max(spread, 1e-12))
        necessary = (
            (strength > bar and (share < RECOVERABLE or adds >= _LEAST_ADDED))
            or share < _INDEPENDENT
            or not partners
        )
        overlaps[column] = Overlap(max(share, 0), partners, adds, adds + 1.645 * spread, bool(necessary))
    return overlaps


def _linear_gain(
    remainder: np.ndarray, target: np.ndarray, left: np.ndarray, by_unit: np.ndarray
) -> tuple[float, float]:
    """The largest share of the target that one of a column's remainders explains, and its z-score."""
    lengths = np.maximum((remainder**2).sum(axis=0), LEAST_REMAINDER**2 * 100 * len(target))
    sums = remainder.T @ target
    variance = np.array([((by_unit @ (part[:, None] * left)) ** 2).sum(axis=0) for part in remainder.T])
    variance = np.maximum(variance, np.outer(lengths, left.var(axis=0)))
    p = min(2 * norm.sf(np.abs(sums / np.sqrt(variance + 1e-30)).max()) * sums.size, 0.5)
    return float(((sums**2).sum(axis=1) / lengths).max() / len(target)), float(norm.isf(p))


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
        terms = PolynomialFeatures(2, include_bias=False).fit_transform(encoded.values[:, chief])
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
