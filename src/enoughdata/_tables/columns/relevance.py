"""Which columns are related to the target: seven tests, which together seldom raise a false alarm."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2, norm, rankdata

from enoughdata._curves.encoding import standardised
from enoughdata._tables.columns.predicting import (
    LEAST_REMAINDER,
    HeldOutModel,
    held_out_residuals,
    linear_recovery,
)
from enoughdata._tables.columns.sample import Encoded, Sample
from enoughdata._tables.columns.statistics import (
    beyond_chance,
    eta_squared,
    linked_sets,
    neighbour_agreement,
    r_squared,
    standard_scores,
    westfall_young,
)

# The chance that each test calls any column related when none is. The sum bounds the chance that any does.
_FALSE_ALARMS = {
    "trend": 0.015,
    "shape": 0.01,
    "cluster": 0.015,
    "difference": 0.01,
    "pair": 0.01,
    "triple": 0.005,
    "forest": 0.005,
}
_FOLDS = 4
_FEWEST_UNITS_FOR_FOREST = 100
_FOREST_CANDIDATES = 12
_LEAST_LINK = 0.3  # The correlation that joins two columns in a cluster.
_LEAST_RECOVERY_IN_CLUSTER = 0.6
_BLOCK = 512  # Features handled at once, so that memory grows with the table's width and not its square.
_MOST_PRODUCTS = 100  # The pairs, and the triples, that are tested.
_MOST_TRIPLE_WORK = 2e9  # Rows × directions × features³: 125 columns of 1,000 rows, or 60 of 8,000.
_WANDERING = 0.8  # The correlation between one row and the next in time.


@dataclass(frozen=True, eq=False)
class Relevance:
    """For each column: the test that found it related, or ``""``, and its partner if that was a product's.

    It ``explains`` a share of the target's variance alone, and is ``drifting`` if it merely wanders with time.
    ``residuals`` are what the related columns leave of each row's target.
    """

    found_by: np.ndarray
    partner: np.ndarray
    explains: np.ndarray
    drifting: np.ndarray
    residuals: np.ndarray

    @property
    def related(self) -> np.ndarray:
        return self.found_by != ""


def find_relevance(sample: Sample) -> Relevance:
    """Test every column alone, in correlated clusters, against the residuals, in products and in a forest."""
    encoded = sample.encoded
    tests = _Tests(sample)
    explains = tests.alone(sample.target, np.arange(len(encoded.kinds)))
    tests.clusters()
    residuals = sample.target
    has_forest = sample.dependence.units().max() + 1 >= _FEWEST_UNITS_FOR_FOREST
    if tests.related.any() and not tests.related.all():
        # With the strong columns' part taken out, weak ones stand clear of less noise.
        known = encoded.values_of(np.flatnonzero(tests.related))
        folds = sample.folds(_FOLDS) if has_forest else None
        residuals = held_out_residuals(known, sample.target, folds, sample.rng)
        tests.alone(residuals, np.flatnonzero(~tests.related))
    if not tests.related.all():
        tests.differences(residuals)
        tests.products("pair", _strongest_pairs(encoded, residuals), residuals)
        tests.products("triple", _strongest_triples(encoded, residuals), residuals)
    if has_forest and not tests.related.all():
        tests.forest()
    return Relevance(tests.found_by, tests.partner, explains, tests.drifting, residuals)


class _Tests:
    """The tests, which record what they find. With groups and time, a finding must hold under both shuffles."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.encoded = sample.encoded
        self.shuffles = sample.dependence.shuffles(sample.rng)
        self.found_by = np.full(len(self.encoded.kinds), "", object)
        self.partner = np.full(len(self.encoded.kinds), -1)
        self.correlated = _correlated_clusters(self.encoded)
        self.drifting = _merely_drifting(sample)

    @property
    def related(self) -> np.ndarray:
        return self.found_by != ""

    def alone(self, target: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Permutation tests for trends and shapes. Returns the share of the variance that each column explains."""
        by_column = self.encoded.largest_by_column
        trend_scores = []
        shape_scores = []
        explains = np.zeros(len(self.found_by))
        for rows in self.shuffles:
            targets = target[rows]
            lines = r_squared(self.encoded.ranks, targets)
            shapes = eta_squared(self.encoded.cells[:, columns], targets)
            # Roots make these sums of squares nearly normal, so that no column's long tail sets the bar for all.
            trend_scores.append(by_column(standard_scores(np.sqrt(lines)))[columns])
            shape_scores.append(standard_scores(np.cbrt(shapes)))
            explains = np.maximum(explains, by_column(beyond_chance(lines)))
            explains[columns] = np.maximum(explains[columns], beyond_chance(shapes))
        self._record("trend", columns[_significant("trend", trend_scores)])
        self._record("shape", columns[_significant("shape", shape_scores)])
        return explains

    def clusters(self) -> None:
        """If a cluster predicts the target, those of its columns are related that the rest of it recovers."""
        clusters = [one for one in self.correlated if len(one) > 2 and not self.related[one].all()]
        if not clusters:
            return
        groups = self.sample.dependence.groups
        scores = []
        for rows in self.shuffles:
            targets = self.sample.target[rows]
            agreement = [
                neighbour_agreement(self.encoded.values_of(one), targets, groups) for one in clusters
            ]
            scores.append(standard_scores(np.array(agreement)))
        for position in np.flatnonzero(_significant("cluster", scores)):
            cluster = clusters[position]
            recovered = linear_recovery(self.encoded, cluster).share
            self._record("cluster", cluster[recovered >= _LEAST_RECOVERY_IN_CLUSTER])

    def differences(self, target: np.ndarray) -> None:
        """Test the part of each column that the rest of its cluster lacks.

        A start and an end can each say nothing, and the time between them everything.
        """
        own_parts = {}
        for cluster in self.correlated:
            if self.related[cluster].all():
                continue
            remainders = linear_recovery(self.encoded, cluster).remainders
            for column, remainder in zip(cluster, remainders, strict=True):
                if not self.related[column] and remainder[:, 0].std() > LEAST_REMAINDER:
                    own_parts[column] = remainder[:, 0]
        if own_parts:
            ranks = standardised(rankdata(list(own_parts.values()), axis=1).T)
            scores = [standard_scores(np.sqrt(r_squared(ranks, target[rows]))) for rows in self.shuffles]
            self._record("difference", np.array(list(own_parts))[_significant("difference", scores)])

    def products(self, test: str, members: np.ndarray, target: np.ndarray) -> None:
        """A χ² test of each product of features. They were chosen by strength, so Bonferroni's bar counts all."""
        if not len(members):
            return
        owner = self.encoded.owner
        products = _interactions(self.encoded.ranks, members)
        # The variance of a sum is the larger of what its own terms show and what shuffling shows.
        variance = (products**2).T @ target**2
        for rows in self.shuffles:
            shuffled = np.tensordot(products, target[rows[:, 1:]], (0, 0))
            variance = np.maximum(variance, (shuffled**2).mean(axis=1))
        chi_squared = ((products.T @ target) ** 2 / np.maximum(variance, 1e-9)).max(axis=1)
        possible = target.shape[1] * math.comb(len(owner), members.shape[1])
        passed = (chi_squared > chi2.isf(_FALSE_ALARMS[test] / possible, 1)).sum()
        for columns in owner[members[np.argsort(-chi_squared)[:passed]]]:
            is_new = ~self.related[columns]
            self.partner[columns[is_new]] = np.roll(columns, 1)[is_new]
            self._record(test, columns)

    def forest(self) -> None:
        """Test the permutation importance, in held-out rows, of the columns that a forest leaned on most."""
        sample = self.sample
        held_out = sample.folds(3) == 0
        model = HeldOutModel(self.encoded.values, sample.target, held_out, sample.rng, linear=False)
        importance = np.bincount(self.encoded.owner, model.forest.importances)
        candidates = [column for column in np.argsort(-importance) if not self.related[column]]
        candidates = candidates[:_FOREST_CANDIDATES]
        bar = norm.isf(_FALSE_ALARMS["forest"] / len(candidates))
        units = sample.dependence.units()[held_out]
        for column in candidates:
            features = self.encoded.features_of([column])
            rise = np.bincount(units, model.loss_rise(features, self.encoded.values[:, features], sample.rng))
            if rise.sum() > bar * np.linalg.norm(rise):
                self._record("forest", np.array([column]))

    def _record(self, test: str, columns: np.ndarray) -> None:
        is_settled = self.related | self.drifting
        self.found_by[columns[~is_settled[columns]]] = test


def _significant(test: str, scores_by_shuffle: list[np.ndarray]) -> np.ndarray:
    """Which of a test's candidates pass under every kind of shuffle."""
    return np.max([westfall_young(scores) for scores in scores_by_shuffle], axis=0) <= _FALSE_ALARMS[test]


def _correlated_clusters(encoded: Encoded) -> list[np.ndarray]:
    """The sets of columns that are joined by correlations too strong for chance, by Fisher's z."""
    ranks = encoded.ranks
    rows, features = ranks.shape
    by_chance = np.tanh(norm.isf(0.01 / features**2) / np.sqrt(max(rows - 3, 1)))
    links = []
    for start in range(0, features, _BLOCK):
        correlations = np.abs(ranks[:, start : start + _BLOCK].T @ ranks[:, start:]) / rows
        links.append(encoded.owner[start + np.argwhere(correlations > max(by_chance, _LEAST_LINK))])
    return linked_sets(np.concatenate(links), len(encoded.kinds))


def _merely_drifting(sample: Sample) -> np.ndarray:
    """The columns that wander in time, as the target does, and whose steps do not follow the target's steps.

    Two series that wander look related however they are rotated, so only their steps are evidence.
    """
    encoded = sample.encoded
    none = np.zeros(len(encoded.kinds), bool)
    if sample.dependence.time is None:
        return none
    order = np.argsort(sample.dependence.time, kind="stable")
    features = encoded.values[order]
    target = sample.target[order]
    if (target[1:] * target[:-1]).sum() < 3 * np.sqrt(len(order)) * target.var(axis=0).sum():
        return none  # The target's autocorrelation is within three standard errors of 0.
    wanders = encoded.largest_by_column((features[1:] * features[:-1]).mean(axis=0)) > _WANDERING
    steps = standardised(np.diff(features, axis=0))
    target_steps = standardised(np.diff(target, axis=0))
    # The steps of noise are correlated with their neighbours, which adds up to half to the variance of this sum.
    z = np.abs(steps.T @ target_steps).max(axis=1) / np.sqrt(1.5 * len(order))
    bar = norm.isf(_FALSE_ALARMS["trend"] / (2 * steps.shape[1] * target.shape[1]))
    return wanders & (encoded.largest_by_column(z) < bar)


def _strongest_pairs(encoded: Encoded, target: np.ndarray) -> np.ndarray:
    """The pairs of features, of shape (pairs, 2), whose product follows the target most closely."""
    starts = range(0, len(encoded.owner), _BLOCK)
    return _strongest([_pairs_from(encoded, target, slice(start, start + _BLOCK)) for start in starts])


def _strongest_triples(encoded: Encoded, target: np.ndarray) -> np.ndarray:
    """The same for three features, of shape (triples, 3). There are none if the table is too large to try all."""
    owner = encoded.owner
    if len(encoded.kinds) < 3 or target.size * len(owner) ** 3 > _MOST_TRIPLE_WORK:
        return np.empty((0, 3), int)
    found = []
    for first in np.flatnonzero(owner < owner[-1] - 1):
        later = slice(np.searchsorted(owner, owner[first], side="right"), None)
        strength, pairs = _pairs_from(encoded, target * encoded.ranks[:, [first]], later)
        found.append((strength, np.insert(pairs, 0, first, axis=1)))
    return _strongest(found)


def _pairs_from(encoded: Encoded, target: np.ndarray, block: slice) -> tuple[np.ndarray, np.ndarray]:
    """Of the pairs of a feature in ``block`` with one of a later column: the strongest ones' strengths, and those."""
    own = encoded.ranks[:, block]
    later = encoded.ranks[:, block.start :]
    lengths = (target**2).sum(axis=1, keepdims=True)
    sums = sum(((own * direction[:, None]).T @ later) ** 2 for direction in target.T)
    variance = (own**2 * (lengths + lengths.mean())).T @ later**2
    is_later = encoded.owner[block, None] < encoded.owner[block.start :]
    strength = np.where(is_later, sums / (variance + 1e-9), 0)
    best = np.argpartition(-strength, min(_MOST_PRODUCTS, strength.size - 1), axis=None)[:_MOST_PRODUCTS]
    return strength.ravel()[best], block.start + np.column_stack(np.unravel_index(best, strength.shape))


def _strongest(found: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    strength, members = map(np.concatenate, zip(*found, strict=True))
    return members[np.argsort(-strength, kind="stable")[: min(_MOST_PRODUCTS, (strength > 0).sum())]]


def _interactions(features: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The standardised product of each set of ``members``, less what the members explain of it one by one.

    Without that, two correlated columns of noise times a column that matters would seem to matter too.
    """
    products = []
    for chosen in members:
        factors = features[:, chosen].astype(float)
        product = factors.prod(axis=1)
        slopes = np.linalg.solve(factors.T @ factors + 1e-6 * np.eye(len(chosen)), product @ factors)
        rest = product - factors @ slopes
        products.append(rest * (rest.std() > 1e-3))
    return standardised(np.transpose(products))
