"""Which columns are related to the target."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2, norm, rankdata

from enoughdata._curves.encoding import Dependence, Encoded, standardised
from enoughdata._tables.columns.predicting import (
    LEAST_REMAINDER,
    HeldOutModel,
    held_out_residuals,
    linear_recovery,
)
from enoughdata._tables.columns.sample import (
    between_cells,
    beyond_chance,
    correlated_clusters,
    familywise_p,
    interactions,
    merely_drifting,
    neighbour_agreement,
    standard_scores,
    strongest_pairs,
    strongest_triples,
    trend,
)

# The chance that each test calls any column related when none is. The sum bounds the chance that any does.
FALSE_ALARMS = {
    "trend": 0.015,
    "shape": 0.01,
    "cluster": 0.015,
    "difference": 0.01,
    "pair": 0.01,
    "triple": 0.005,
    "forest": 0.005,
}
_FOREST_CANDIDATES = 12
_FEWEST_UNITS_FOR_FOREST, _FOLDS = 100, 4
_LEAST_RECOVERY_IN_CLUSTER = 0.6


@dataclass(frozen=True, eq=False)
class Relevance:
    """For each column: the test that found it related, or ``""``, and its partner if that was a pair's.

    It ``explains`` a share of the target's variance alone, and is ``drifting`` if it merely wanders with time.
    ``left`` is what the related columns leave of each row's target.
    """

    found_by: np.ndarray
    partner: np.ndarray
    explains: np.ndarray
    drifting: np.ndarray
    left: np.ndarray

    @property
    def related(self) -> np.ndarray:
        return self.found_by != ""


def find_relevance(
    encoded: Encoded, target: np.ndarray, dependence: Dependence, rng: np.random.Generator
) -> Relevance:
    """Test every column alone, in correlated clusters, against what is left, in products and in a forest."""
    tests = _Tests(encoded, target, dependence, rng)
    explains = tests.alone(target, np.arange(len(encoded.kinds)))
    tests.clusters(target)
    left, has_forest = target, tests.units >= _FEWEST_UNITS_FOR_FOREST
    if tests.related.any() and not tests.related.all():
        # With the strong columns' part taken out, weak ones stand clear of less noise.
        known = encoded.values[:, encoded.features_of(np.flatnonzero(tests.related))]
        left = held_out_residuals(known, target, dependence.folds(_FOLDS, rng) if has_forest else None, rng)
        tests.alone(left, np.flatnonzero(~tests.related))
    if not tests.related.all():
        tests.differences(left)
        tests.products("pair", strongest_pairs(encoded, left), left)
        tests.products("triple", strongest_triples(encoded, left), left)
    if not tests.related.all() and has_forest:
        tests.forest(target)
    return Relevance(tests.found_by, tests.partner, explains, tests.drifting, left)


class _Tests:
    """The tests, which record what they find. With groups and time, a finding must hold under both shuffles."""

    def __init__(
        self, encoded: Encoded, target: np.ndarray, dependence: Dependence, rng: np.random.Generator
    ) -> None:
        self.encoded, self.dependence, self.rng = encoded, dependence, rng
        self.shuffles = dependence.shuffles(rng)
        self.units = int(dependence.units().max()) + 1
        self.found_by = np.full(len(encoded.kinds), "", object)
        self.partner = np.full(len(encoded.kinds), -1)
        self.correlated = correlated_clusters(encoded, dependence.rows)
        self.drifting = np.zeros(len(encoded.kinds), bool)
        if dependence.time is not None:
            self.drifting = merely_drifting(encoded, target, dependence.time, FALSE_ALARMS["trend"])

    @property
    def related(self) -> np.ndarray:
        return self.found_by != ""

    def _record(self, test: str, columns: np.ndarray) -> None:
        self.found_by[columns[~(self.related | self.drifting)[columns]]] = test

    def alone(self, target: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Test for trends and shapes, and return the share of the variance that each column explains."""
        encoded, count = self.encoded, len(self.found_by)
        p = {"trend": np.zeros(len(columns)), "shape": np.zeros(len(columns))}
        explains = np.zeros(count)
        for rows in self.shuffles:
            targets = target[rows]
            lines = trend(encoded.ranks, targets)
            # Roots make these sums of squares nearly normal, so that no column's long tail sets the bar for all.
            scores = encoded.largest_by_column(standard_scores(np.sqrt(lines)))
            shapes = between_cells(encoded.cells[:, columns], targets)
            p["trend"] = np.maximum(p["trend"], familywise_p(scores[columns]))
            p["shape"] = np.maximum(p["shape"], familywise_p(standard_scores(np.cbrt(shapes))))
            explains = np.maximum(explains, encoded.largest_by_column(beyond_chance(lines)))
            explains[columns] = np.maximum(explains[columns], beyond_chance(shapes))
        for test, values in p.items():
            self._record(test, columns[values <= FALSE_ALARMS[test]])
        return explains

    def clusters(self, target: np.ndarray) -> None:
        """A cluster that predicts the target makes those of its columns related that the rest of it recovers."""
        encoded = self.encoded
        clusters = [c for c in self.correlated if len(c) > 2 and not self.related[c].all()]
        if not clusters:
            return
        features = [encoded.values[:, encoded.features_of(cluster)] for cluster in clusters]
        p = np.zeros(len(clusters))
        for rows in self.shuffles:
            agreement = [
                neighbour_agreement(block, target[rows], self.dependence.groups) for block in features
            ]
            p = np.maximum(p, familywise_p(standard_scores(np.array(agreement))))
        for position in np.flatnonzero(p <= FALSE_ALARMS["cluster"]):
            cluster = clusters[position]
            self._record(
                "cluster", cluster[linear_recovery(encoded, cluster).share >= _LEAST_RECOVERY_IN_CLUSTER]
            )

    def differences(self, target: np.ndarray) -> None:
        """A start and an end can each say nothing, and the time between them everything."""
        columns, remainders = [], []
        for cluster in self.correlated:
            if not self.related[cluster].all():
                for column, remainder in zip(
                    cluster, linear_recovery(self.encoded, cluster).remainders, strict=True
                ):
                    if not self.related[column] and remainder[:, 0].std() > LEAST_REMAINDER:
                        columns.append(column)
                        remainders.append(remainder[:, 0])
        if columns:
            ranks = standardised(rankdata(remainders, axis=1).T)
            p = [familywise_p(standard_scores(np.sqrt(trend(ranks, target[rows])))) for rows in self.shuffles]
            self._record("difference", np.array(columns)[np.max(p, axis=0) <= FALSE_ALARMS["difference"]])

    def products(self, test: str, members: np.ndarray, target: np.ndarray) -> None:
        """The ``members`` were chosen by their strength, so each set is held to Bonferroni's bar for all sets."""
        owner = self.encoded.owner
        if not len(members):
            return
        products = interactions(self.encoded.ranks, members)
        sums = products.T @ target
        # The variance of a sum is the larger of what its own terms show and what shuffling shows.
        variance = (products**2).T @ target**2
        for rows in self.shuffles:
            shuffled = np.tensordot(products, target[rows[:, 1:]], (0, 0))
            variance = np.maximum(variance, (shuffled**2).mean(axis=1))
        bar = chi2.isf(FALSE_ALARMS[test] / (target.shape[1] * math.comb(len(owner), members.shape[1])), 1)
        strength = (sums**2 / np.maximum(variance, 1e-9)).max(axis=1)
        for columns in owner[members[np.argsort(-strength)[: (strength > bar).sum()]]]:
            self.partner[columns] = np.where(
                self.related[columns], self.partner[columns], np.roll(columns, 1)
            )
            self._record(test, columns)

    def forest(self, target: np.ndarray) -> None:
        """Shuffle, in held-out rows, the columns that a forest leaned on most in the others."""
        encoded, units = self.encoded, self.dependence.units()
        held_out = self.dependence.folds(3, self.rng) == 0
        model = HeldOutModel(encoded.values, target, held_out, self.rng, linear=False)
        importance = np.bincount(encoded.owner, model.forest.importances)
        candidates = [c for c in np.argsort(-importance) if not self.related[c]][:_FOREST_CANDIDATES]
        bar = norm.isf(FALSE_ALARMS["forest"] / len(candidates))
        for column in candidates:
            features = encoded.features_of([column])
            rise = model.loss_rise(features, encoded.values[:, features], self.rng)
            by_unit = np.bincount(units[held_out], rise)
            if by_unit.sum() > bar * np.linalg.norm(by_unit):
                self._record("forest", np.array([column]))
