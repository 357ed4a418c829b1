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
from enoughdata._tables.columns.sample import Sample
from enoughdata._tables.columns.statistics import (
    beyond_chance,
    eta_squared,
    r_squared,
    standard_scores,
    upper_confidence_bound,
    wilson_hilferty,
)

_NEGLIGIBLE = 0.01  # A gain in accuracy, ROC AUC or R².
_CONFIDENCE = 0.99
# False discovery rates. Keeping noise costs less than losing a measurement, so a quarter of the hints may be false.
_HINT_RATE = 0.25
_STRONG_HINT_RATE = 0.05
# A column can matter far more in deep interactions than any test shows, so up to these rows a fifth of the noise is
# kept for safety's sake, and with more rows less of it.
_FAINT_LEVEL = 0.2
_FAINT_ROWS = 1000
_LEAST_FAINT_GAIN = 0.002
_MOST_FAINT = 50  # Dozens of columns that look like noise vouch for each other.
_JOINT_LEVEL = 0.05  # Of the test that weak columns add up.
_LEAST_CORRELATION = 0.1
_CORRELATION_LEVEL = 0.01
_EVENTS_SCALE = 4
_METRICS_OF_ROWS = ("accuracy", "error", "log_loss")  # They weigh a class by its size.
_TREES = 16
_SMALLEST_LEAF = 20
_LARGEST_LEAF = 200  # A few categories leave huge leaves, which are cut at random so that the pairs stay few.
_PROBES = 64  # Random vectors of Hutchinson's estimate of a trace.


@dataclass(frozen=True, eq=False)
class Safety:
    """For each column: the code of the ``doubt`` that keeps it, or ``""``.

    A ``suspected`` column shows a link that falls just short of proof. ``resembles`` is the related column that
    each correlates with most.
    """

    doubt: np.ndarray
    suspected: np.ndarray
    resembles: np.ndarray

    @property
    def unrelated(self) -> np.ndarray:
        return self.doubt == ""


def find_unrelated(sample: Sample, relevance: Relevance, metric: Metric | None = None) -> Safety:
    """Set each unlinked column against what the related ones leave of the target, on the scale of the metric."""
    encoded = sample.encoded
    related = relevance.related
    unlinked = ~related & ~encoded.constant
    at_most = np.zeros(len(related))
    rates = np.ones(len(related))
    resembles = np.zeros(len(related), int)
    adding_up, correlated, faint = np.zeros((3, len(related)), bool)
    if unlinked.any():
        at_most, p, gains = _gains(sample, related, _residuals_in_metric(sample, relevance.residuals, metric))
        rates[unlinked] = false_discovery_control(p[unlinked])  # Benjamini-Hochberg.
        adding_up[unlinked] = _adding_up(gains[unlinked])
        level = _FAINT_LEVEL * min(_FAINT_ROWS / len(sample.y), 1) ** 2
        faint = (p < level) & (at_most > _LEAST_FAINT_GAIN) & (unlinked.sum() < _MOST_FAINT)
    if unlinked.any() and related.any():
        resembles, correlated = _closest_related(sample, related)

    # The first that applies counts.
    doubts = {
        "related": related,
        "": encoded.constant,
        "text": np.array(encoded.kinds) == "text",  # Its rarer words were never tested.
        "drifting": relevance.drifting,
        # The signal may lie in an interaction too deep for any of the tests.
        "nothing_found": np.full(len(related), not related.any()),
        "hint": rates <= _HINT_RATE,
        "too_few_rows": at_most >= _NEGLIGIBLE,
        "adding_up": adding_up,
        "correlated": correlated,
        "faint": faint,
    }
    doubt = np.select(list(doubts.values()), list(doubts), "")
    return Safety(doubt, (doubt == "hint") & (rates <= _STRONG_HINT_RATE), resembles)


def _residuals_in_metric(sample: Sample, residuals: np.ndarray, metric: Metric | None) -> list[np.ndarray]:
    """Versions of the residuals, scaled so that the variance which a column explains is its gain in the metric."""
    name = metric.name if metric else None
    if is_time_to_event(sample.y):
        # A log hazard ratio of d a standard deviation explains d² times the share of events of the martingale
        # residuals, and so gains about that over 8 times the share in concordance. Half of that divisor is safer.
        return [residuals / np.float32(np.sqrt(min(_EVENTS_SCALE * sample.y["event"].mean(), 1) or 1))]
    if sample.classes:
        return [(residuals * _scale_of_classes(sample.y, residuals.shape[1], name)).astype(np.float32)]
    if name == "mae":
        return [residuals]
    # R² is decided by the extreme values that the tests draw in, so the numbers are also taken as they are.
    raw = standardised(sample.y.reshape(residuals.shape).astype(float)) / np.float32(
        residuals.shape[1] ** 0.5
    )
    slope = (raw * sample.target).sum() / len(raw)
    return [residuals, raw - slope * (sample.target - residuals)]


def _scale_of_classes(y: np.ndarray, directions: int, metric_name: str | None) -> np.ndarray:
    """The factor on the residuals of classes that turns explained variance into a gain in the metric.

    For accuracy that is the gain in the Brier score, times √(classes − 1): a trend can follow only one contrast
    among the classes, while the columns together tell many apart. Where classes count equally, one
    with the share p of the rows is scaled by 1 / p(1 − p), so that the evidence is counted in its events. For two
    classes whose means lie d standard deviations apart, the gain is then d² / 8: the gain in ROC AUC near 0.75.
    """
    shares = np.unique(y, return_counts=True)[1] / len(y)
    variances = shares * (1 - shares)
    if_balanced = (1 - 1 / len(shares)) / len(shares)
    scale = np.sqrt(variances.sum() * np.sqrt(len(shares) - 1))
    if len(shares) == 2:
        scale *= if_balanced / variances[0]
    elif len(shares) == directions and metric_name not in (None, *_METRICS_OF_ROWS):
        scale *= if_balanced / variances
    return scale


def _gains(
    sample: Sample, related: np.ndarray, residuals: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column: the most that it adds, the p-value of its adding anything, and its trend's gain by shuffle.

    A trend counts at its upper confidence bound. Other shapes and interactions count at their estimates, since
    they have so many degrees of freedom that no pilot could bound them.
    """
    encoded = sample.encoded
    bounds = []
    scores = []
    for rows in sample.dependence.shuffles(sample.rng):
        for version in residuals:
            shuffled = version[rows]
            lines = r_squared(encoded.ranks, shuffled)
            shapes = eta_squared(encoded.cells, shuffled)
            bounds.append(encoded.largest_by_column(upper_confidence_bound(lines, _CONFIDENCE)))
            bounds.append(beyond_chance(shapes))
            lines = encoded.largest_by_column(lines)
            # Cube roots make sums of squares nearly normal (Wilson and Hilferty, 1931).
            scores += [standard_scores(np.cbrt(gains))[:, 0] for gains in (lines, shapes)]
    if related.any():
        gain, score = _kernel_test(sample, related, residuals[0])
        bounds.append(gain)
        scores.append(score)
    p = 1 - norm.cdf(np.max(scores, axis=0)) ** len(scores)  # Šidák's correction, for the best of several.
    return np.max(bounds, axis=0), p, lines


def _kernel_test(sample: Sample, related: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the variance of the residuals r that it explains within a forest's leaves, and its z-score.

    This is a kernel test of conditional independence. With K counting the trees, grown on the ``related``
    columns, in which two rows share a leaf, and W = K ∘ (r rᵀ), a column's statistic is xᵀWx. Pairs within
    one group are left out. For a column of noise it has the mean −ΣW / n, the variance 2 tr W² and the third
    moment 8 tr W³. A scaled χ² with (tr W²)³ / (tr W³)² degrees of freedom matches those.
    """
    encoded = sample.encoded
    rows = len(residuals)
    units = sample.dependence.units()
    known = encoded.values_of(np.flatnonzero(related))
    leaves = Forest(known, sample.target, sample.rng, _TREES, _SMALLEST_LEAF).leaves(known)
    members = sparse.vstack([membership(_in_small_leaves(leaf)) for leaf in leaves])
    pairs = (members.T @ members).tocoo()
    kernel = pairs.data * (units[pairs.row] != units[pairs.col])
    products = sum(direction[pairs.row] * direction[pairs.col] for direction in residuals.T)
    weights = sparse.csr_array((kernel * products, (pairs.row, pairs.col)), (rows, rows))
    trace_of_square = float((weights.data.astype(float) ** 2).sum())
    if not trace_of_square:
        return np.zeros(len(related)), np.zeros(len(related))

    forms = ((weights @ encoded.ranks) * encoded.ranks).sum(axis=0) + weights.sum() / rows
    probes = weights @ sample.rng.standard_normal((rows, _PROBES), np.float32)
    trace_of_cube = max(float(((weights @ probes) * probes).sum()) / _PROBES, 1e-3 * trace_of_square**1.5)
    features = np.bincount(encoded.owner)
    # The sum of squared correlations among each column's features, which is 1 for a column with one.
    blocks = np.split(encoded.ranks, np.cumsum(features)[:-1], axis=1)
    overlap = np.array([((block.T @ block / rows) ** 2).sum() for block in blocks]).clip(1)
    z = np.bincount(encoded.owner, forms) / np.sqrt(2 * trace_of_square * overlap)
    variance = 2 / (9 * features * trace_of_square**3 / trace_of_cube**2)
    return encoded.largest_by_column(forms).clip(0) / kernel.sum(), wilson_hilferty(z, variance)


def _in_small_leaves(leaf: np.ndarray) -> np.ndarray:
    """New codes, under which no leaf has more than `_LARGEST_LEAF` rows. The rows are in random order."""
    parts = -(-np.bincount(leaf) // _LARGEST_LEAF)
    return (np.cumsum(parts) - parts)[leaf] + np.arange(len(leaf)) % parts[leaf]


def _adding_up(gains: np.ndarray) -> np.ndarray:
    """If the faint columns together add something, the strongest of them, until the rest are quieter than noise."""
    scores = standard_scores(gains)
    order = np.argsort(scores[:, 0])
    totals = np.cumsum(scores[order], axis=0)
    p = (totals >= totals[:, :1]).mean(
        axis=1
    )  # A permutation test of the weakest 1, 2, ... columns together.
    if p[-1] > _JOINT_LEVEL or beyond_chance(gains.sum(axis=0, keepdims=True))[0] < _NEGLIGIBLE / 2:
        return np.zeros(len(gains), bool)
    quiet = np.flatnonzero(np.append(True, p > 0.9))[-1]
    return np.argsort(order) >= quiet


def _closest_related(sample: Sample, related: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The related column that each column correlates with most, and whether it does so beyond chance.

    What moves with a related column almost always says something about the target, however little shows yet.
    """
    encoded = sample.encoded
    known = encoded.features_of(np.flatnonzero(related))
    products = np.abs(encoded.ranks.T @ encoded.ranks[:, known])
    correlations = encoded.largest_by_column(products) / len(sample.y)
    by_chance = norm.isf(_CORRELATION_LEVEL / 2 / products.size) / np.sqrt(len(sample.y))
    closest = encoded.owner[known[correlations.argmax(axis=1)]]
    return closest, correlations.max(axis=1) > max(by_chance, _LEAST_CORRELATION)
