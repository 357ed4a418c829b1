"""A test for columns that matter only among rows which are alike in the related columns."""

import numpy as np
from scipy import sparse

from enoughdata._kinds.tables.columns._predicting import Forest
from enoughdata._kinds.tables.columns._sample import Sample
from enoughdata.dimensions._encoding import membership

_TREES, _LEAF = 16, 20
_LARGEST_LEAF = 200
_PROBES = 64


def agreement_in_leaves(
    sample: Sample, related: np.ndarray, left: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the variance of the residuals ``left`` that it explains within leaves, and its z-score.

    This is a kernel test of conditional independence. With K counting the trees, grown on the ``related``
    columns, in which two rows share a leaf, and W = K ∘ (left leftᵀ), a column's statistic is xᵀWx. Pairs within
    one group are left out. For a column of noise it has the mean −ΣW / n, the variance 2 tr W² and the third
    moment 8 tr W³, which a scaled χ² matches.
    """
    encoded, rows, units = sample.encoded, len(left), sample.dependence.units()
    known = encoded.values[:, encoded.features_of(np.flatnonzero(related))]
    leaves = Forest(known, sample.target, sample.rng, _TREES, _LEAF).leaves(known)
    # A huge leaf, such as a few categories leave, is cut at random so that the pairs stay few.
    members = sparse.vstack([membership(_cut(leaf)) for leaf in leaves])
    pairs = (members.T @ members).tocoo()
    shared = pairs.data * (units[pairs.row] != units[pairs.col])
    products = sum(direction[pairs.row] * direction[pairs.col] for direction in left.T)
    weights = sparse.csr_array((shared * products, (pairs.row, pairs.col)), (rows, rows))
    second = float((weights.data.astype(float) ** 2).sum())
    if not second:
        return np.zeros(len(related)), np.zeros(len(related))

    forms = ((weights @ encoded.ranks) * encoded.ranks).sum(axis=0) + weights.sum() / rows
    probes = weights @ sample.rng.standard_normal((rows, _PROBES), np.float32)
    third = max(float(((weights @ probes) * probes).sum()) / _PROBES, 1e-3 * second**1.5)
    features = np.bincount(encoded.owner)
    z = np.bincount(encoded.owner, forms) / np.sqrt(2 * second * _overlap(encoded.ranks, features))
    spread = 2 / (
        9 * features * second**3 / third**2
    )  # Of the cube root of a χ² over its degrees of freedom.
    normal = (np.cbrt(1 + 3 * z * np.sqrt(spread)) - 1 + spread) / np.sqrt(spread)
    return encoded.largest_by_column(forms).clip(0) / shared.sum(), normal


def _cut(leaf: np.ndarray) -> np.ndarray:
    """New codes, under which no leaf has more than `_LARGEST_LEAF` rows. The rows are in random order."""
    parts = -(-np.bincount(leaf) // _LARGEST_LEAF)
    return (np.cumsum(parts) - parts)[leaf] + np.arange(len(leaf)) % parts[leaf]


def _overlap(ranks: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The sum of squared correlations among each column's features, which is 1 for a column with one."""
    blocks = np.split(ranks, np.cumsum(features)[:-1], axis=1)
    return np.array([((block.T @ block / len(ranks)) ** 2).sum() for block in blocks]).clip(1)
