"""Which columns are related to the target, and how much the others could still be hiding."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2, norm, rankdata

from enoughdata._kinds.tables.columns._predicting import (
    LEAST_REMAINDER,
    HeldOutModel,
    linear_recovery,
    ridge_residuals,
)
from enoughdata._kinds.tables.columns._statistics import (
    between_cells,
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
from enoughdata.dimensions._encoding import Encoded, standardised
from enoughdata.dimensions._shuffles import Dependence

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
# A column is worth having if it may add this share of the target's variance to what the related ones explain,
WORTH_HAVING = 0.025
# or if it may explain this share alone, or this share of what they leave.
_WORTH_HAVING_ALONE = 0.06

_FOREST_CANDIDATES = 12
_FEWEST_UNITS_FOR_FOREST = 100
_LEAST_RECOVERY_IN_CLUSTER = 0.6


@dataclass(frozen=True, eq=False)
class Relevance:
    """For each column: the test that found it related, or ``""``, and its partner if that was a pair's.

    It ``explains`` a share of the target's variance alone, and could add ``at_most`` a share; it is ``faint`` if
    that is not worth having.
    """

    found_by: np.ndarray
    partner: np.ndarray
    explains: np.ndarray
    at_most: np.ndarray
    faint: np.ndarray
    unrelated: np.ndarray

    @property
    def related(self) -> np.ndarray:
        return self.found_by != ""


def find_relevance(
    encoded: Encoded, target: np.ndarray, dependence: Dependence, rng: np.random.Generator
) -> Relevance:
    """Test every column alone, in correlated clusters, against what is left, in products and in a forest."""
    tests = _Tests(encoded, target, dependence, rng)
    alone = tests.alone(target, np.arange(len(encoded.kinds)))
    tests.clusters(target)
    left, after = target, alone
    if tests.related.any() and not tests.related.all():
        # With the strong columns' part taken out, weak ones stand clear of less noise.
        left = ridge_residuals(encoded.values[:, encoded.features_of(np.flatnonzero(tests.related))], target)
        after = tests.alone(left, np.flatnonzero(~tests.related))
    if not tests.related.all():
        tests.differences(left)
        tests.products("pair", strongest_pairs(encoded, left), left)
        tests.products("triple", strongest_triples(encoded, left), left)
    if not tests.related.all() and tests.units >= _FEWEST_UNITS_FOR_FOREST:
        tests.forest(target)

    # One column can follow only one of a target's directions, so with many classes a small share is a large effect.
    directions = len(target) ** 2 / ((target.T @ target) ** 2).sum()
    adds = directions * after.at_most
    relative = np.maximum(directions * alone.at_most, adds / max(left.var(axis=0).sum(), 1e-12))
    faint = (relative < _WORTH_HAVING_ALONE) & (adds < WORTH_HAVING) & ~tests.drifting
    # Where nothing at all was found, the signal may lie in an interaction too deep for any of the tests.
    clear = ~tests.related & faint & (np.array(encoded.kinds) != "text") & tests.related.any()
    unrelated = _jointly_silent(clear, after.trend_scores) | encoded.constant
    return Relevance(
        tests.found_by, tests.partner, alone.explains, np.where(faint, adds, relative), faint, unrelated
    )


@dataclass(frozen=True, eq=False)
class _Alone:
    explains: np.ndarray
    at_most: np.ndarray
    trend_scores: np.ndarray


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

    def alone(self, target: np.ndarray, columns: np.ndarray) -> _Alone:
        encoded, count = self.encoded, len(self.found_by)
        p = {"trend": np.zeros(len(columns)), "shape": np.zeros(len(columns))}
        explains, at_most = np.zeros(count), np.zeros(count)
        for rows in self.shuffles:
            targets = target[rows]
            lines = trend(encoded.ranks, targets)
            # Roots make these sums of squares nearly normal, so that no column's long tail sets the bar for all.
            scores = encoded.largest_by_column(standard_scores(np.sqrt(lines)))
            shapes = between_cells(encoded.cells[:, columns], targets)
            p["trend"] = np.maximum(p["trend"], familywise_p(scores[columns]))
            p["shape"] = np.maximum(p["shape"], familywise_p(standard_scores(np.cbrt(shapes))))
            line_share, line_bound = map(encoded.largest_by_column, _share_and_bound(lines))
            shape_share = _share_and_bound(shapes)[0]
            explains, at_most = np.maximum(explains, line_share), np.maximum(at_most, line_bound)
            explains[columns] = np.maximum(explains[columns], shape_share)
        for test, values in p.items():
            self._record(test, columns[values <= FALSE_ALARMS[test]])
        return _Alone(
            explains, np.maximum(at_most, explains), standard_scores(encoded.largest_by_column(lines))
        )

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


def _share_and_bound(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A share of variance less what chance gives, and its 95% upper bound.

    Under shuffling a share is about v·χ², with v = variance / (2 · mean), so its root has the standard error √v.
    A share below chance is bounded as one of chance would be: a lucky draw is no evidence of absence.
    """
    chance, variance = shares[:, 1:].mean(axis=1), shares[:, 1:].var(axis=1)
    scale = variance / np.maximum(2 * chance, 1e-12)
    excess = (shares[:, 0] - chance).clip(0)
    return excess, (np.sqrt(excess + 2 * scale) + norm.isf(0.05) * np.sqrt(scale)) ** 2


def _jointly_silent(clear: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Many faint columns can add up. If they do, take back the strongest until the rest add up to nothing."""
    order = np.flatnonzero(clear)[np.argsort(scores[clear, 0])]
    totals = np.cumsum(scores[order], axis=0)
    p = (totals >= totals[:, :1]).mean(axis=1)
    if not len(order) or p[-1] > 0.01:
        return clear
    return np.isin(np.arange(len(clear)), order[: np.flatnonzero(np.append(True, p > 0.9))[-1]])
