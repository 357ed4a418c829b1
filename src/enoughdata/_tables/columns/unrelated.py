"""Which of the columns that no test links to the target are safe to stop collecting."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import false_discovery_control, norm

from enoughdata._curves.encoding import membership, standardised
from enoughdata._curves.metrics import Metric
from enoughdata._curves.targets import is_time_to_event
from enoughdata._tables.columns.predicting import Forest
from enoughdata._tables.columns.relevance import Relevance
from enoughdata._tables.columns.sample import Sample, between_cells, beyond_chance, standard_scores, trend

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


NEGLIGIBLE = 0.01  # In accuracy, ROC AUC or R².
_CONFIDENCE = 0.99
# Keeping a column of noise costs less than losing a measurement, so a quarter of the hints may be false.
_HINT_RATE, _STRONG_HINT_RATE = 0.25, 0.05
# A column can matter far more in deep interactions than any test shows, so up to these rows a fifth of the noise is
# kept for safety's sake, and with more rows less of it. Dozens of columns that look like noise vouch for each other.
_FAINT_LEVEL, _FAINT_ROWS, _MOST_FAINT, _LEAST_FAINT_GAIN = 0.2, 1000, 50, 0.002
_JOINT_LEVEL = 0.05
_EVENTS_SCALE = 4
_LEAST_CORRELATION, _CORRELATION_LEVEL = 0.1, 0.01
_METRICS_OF_ROWS = ("accuracy", "error", "log_loss")  # They weigh a class by its size.


@dataclass(frozen=True, eq=False)
class Safety:
    """For each column: the most that it could add to the score, and the ``doubt`` that keeps it, or ``""``.

    A ``suspected`` column shows a link that falls just short of proof. ``resembles`` is the related column that
    each correlates with most.
    """

    at_most: np.ndarray
    doubt: np.ndarray
    suspected: np.ndarray
    resembles: np.ndarray

    @property
    def unrelated(self) -> np.ndarray:
        return self.doubt == ""


def find_unrelated(sample: Sample, relevance: Relevance, metric: Metric | None = None) -> Safety:
    """Set each unlinked column against what the related ones leave of the target, on the scale of the metric."""
    encoded, related = sample.encoded, relevance.related
    unlinked, count = ~related & ~encoded.constant, len(related)
    at_most, rates, resembles = np.zeros(count), np.ones(count), np.zeros(count, int)
    adding_up, correlated, faint = np.zeros((3, count), bool)
    if unlinked.any():
        at_most, p, gains = _gains(sample, relevance, _residuals_in_metric(sample, relevance.left, metric))
        rates[unlinked] = false_discovery_control(p[unlinked])
        adding_up[unlinked] = _adding_up(gains[unlinked])
        level = _FAINT_LEVEL * min(_FAINT_ROWS / len(sample.y), 1) ** 2
        faint = (p < level) & (at_most > _LEAST_FAINT_GAIN) & (unlinked.sum() < _MOST_FAINT)
    if unlinked.any() and related.any():
        resembles, correlated = _closest_related(sample, related)
    doubts = {
        "related": related,
        "": encoded.constant,
        "text": np.array(encoded.kinds) == "text",  # Its rarer words were never tested.
        "drifting": relevance.drifting,
        # The signal may lie in an interaction too deep for any of the tests.
        "nothing found": np.full(count, not related.any()),
        "hint": rates <= _HINT_RATE,
        "too few rows": at_most >= NEGLIGIBLE,
        "adding up": adding_up,
        "correlated": correlated,
        "faint": faint,
    }
    doubt = np.select(list(doubts.values()), list(doubts), "")
    return Safety(at_most, doubt, (doubt == "hint") & (rates <= _STRONG_HINT_RATE), resembles)


def _residuals_in_metric(sample: Sample, left: np.ndarray, metric: Metric | None) -> list[np.ndarray]:
    """Versions of the residuals, scaled so that the variance which a column explains is its gain in the metric.

    For accuracy that is the gain in the Brier score, times √(classes − 1): a trend can follow only one contrast
    among the classes, while the columns together tell many apart. Where classes count equally, one
    with the share p of the rows is scaled by 1 / p(1 − p), so that the evidence is counted in its events. For two
    classes whose means lie d standard deviations apart, the gain is then d² / 8: the gain in ROC AUC near 0.75.
    Numbers are taken as they are too, since R² is decided by the extreme values that the tests draw in.
    A log hazard ratio of d a standard deviation explains d² times the share of events of the martingale residuals,
    and so gains about that over 8 times the share in concordance. Half of that divisor is used, for safety.
    """
    name = metric and metric.name
    if is_time_to_event(sample.y):
        return [left / np.float32(np.sqrt(min(_EVENTS_SCALE * sample.y["event"].mean(), 1) or 1))]
    if not sample.classes:
        raw = standardised(sample.y.reshape(left.shape).astype(float)) / np.float32(left.shape[1] ** 0.5)
        slope = (raw * sample.target).sum() / len(raw)
        return [left] if name == "mae" else [left, raw - slope * (sample.target - left)]
    shares = np.unique(sample.y, return_counts=True)[1] / len(sample.y)
    spread, even = shares * (1 - shares), (1 - 1 / len(shares)) / len(shares)
    scale = np.sqrt(spread.sum() * np.sqrt(len(shares) - 1))
    if len(shares) == 2:
        scale *= even / spread[0]
    elif len(shares) == left.shape[1] and name not in (None, *_METRICS_OF_ROWS):
        scale *= even / spread
    return [(left * scale).astype(np.float32)]


def _gains(
    sample: Sample, relevance: Relevance, residuals: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column: the most that it adds, the p-value of its adding anything, and its trend's gain by shuffle.

    A trend counts at its upper confidence bound. Other shapes and interactions count at their estimates, since
    they have so many degrees of freedom that no pilot could bound them.
    """
    encoded, bounds, scores = sample.encoded, [], []
    for rows in sample.dependence.shuffles(sample.rng):
        for left in residuals:
            shuffled = left[rows]
            lines, shapes = trend(encoded.ranks, shuffled), between_cells(encoded.cells, shuffled)
            bounds += [encoded.largest_by_column(_upper_bound(lines)), beyond_chance(shapes)]
            lines = encoded.largest_by_column(lines)
            # Cube roots make sums of squares nearly normal (Wilson and Hilferty, 1931).
            scores += [standard_scores(np.cbrt(gains))[:, 0] for gains in (lines, shapes)]
    if relevance.related.any():
        gain, score = agreement_in_leaves(sample, relevance.related, residuals[0])
        bounds.append(gain)
        scores.append(score)
    p = 1 - norm.cdf(np.max(scores, axis=0)) ** len(scores)
    return np.max(bounds, axis=0), p, lines


def _upper_bound(gains: np.ndarray) -> np.ndarray:
    """Under shuffling a gain is about v·χ², with v = variance / (2 · mean), so its root has the standard error √v."""
    scale = gains[:, 1:].var(axis=1) / np.maximum(2 * gains[:, 1:].mean(axis=1), 1e-12)
    return (np.sqrt(beyond_chance(gains)) + norm.ppf(_CONFIDENCE) * np.sqrt(scale)) ** 2


def _adding_up(gains: np.ndarray) -> np.ndarray:
    """If the faint columns together add something, the strongest of them, until the rest are quieter than noise."""
    scores = standard_scores(gains)
    order = np.argsort(scores[:, 0])
    totals = np.cumsum(scores[order], axis=0)
    p = (totals >= totals[:, :1]).mean(axis=1)
    if p[-1] > _JOINT_LEVEL or beyond_chance(gains.sum(axis=0, keepdims=True))[0] < NEGLIGIBLE / 2:
        return np.zeros(len(gains), bool)
    return np.argsort(order) >= np.flatnonzero(np.append(True, p > 0.9))[-1]


def _closest_related(sample: Sample, related: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The related column that each column correlates with most, and whether it does so beyond chance.

    What moves with a related column almost always says something about the target, however little shows yet.
    """
    encoded, known = sample.encoded, sample.encoded.features_of(np.flatnonzero(related))
    products = np.abs(encoded.ranks.T @ encoded.ranks[:, known])
    correlations = encoded.largest_by_column(products) / len(sample.y)
    by_chance = norm.isf(_CORRELATION_LEVEL / 2 / products.size) / np.sqrt(len(sample.y))
    return (
        encoded.owner[known[correlations.argmax(axis=1)]],
        correlations.max(axis=1) > max(by_chance, _LEAST_CORRELATION),
    )
