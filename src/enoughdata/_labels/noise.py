"""How many labels are wrong, and which, from out-of-fold predictions.

Overlapping classes and wrong labels both make a model disagree with a label. They differ where the model is surest:
mistakes owed to overlap die out there, and wrong labels leave a floor.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import minimize
from scipy.special import softmax

from enoughdata._curves.curve import Estimate

_HALF_CHI2 = 1.92  # The drop in log-likelihood at the ends of a 95% profile interval.
_LEAST_RATE = 0.005

# For classes.
_SUREST = 0.85  # The share of the predictions that the floor is fitted to.
_BINS = 40
# Of the mistakes of guessing, the most that may be left once wrong labels are set aside: for one estimator to be
# believed, and for two that agree.
_SEPARABLE = 0.25
_HALF_SEPARABLE = 0.5
# The likelihood-ratio statistic that shows a floor, in all and for each row.
_EVIDENCE = 15
_EVIDENCE_A_ROW = 0.04
# A higher floor than this, or than this share of the mistakes of guessing, is more likely a model that knows little.
_MOST_WRONG = 0.3
_MOST_OF_GUESSING = 0.6
_MOST_UNSURE_RATE = 0.03  # Where the classes overlap.
_PAIR_PRIORS = (1.0, 4.0, 16.0)
_RIVAL_CLASSES = 8
_MOST_FITTED_ROWS = 10_000

# For numbers.
_FREEDOMS = (2, 3, 5, 10, 30)
_ROWS_A_BAND = 100
_MOST_BANDS = 8
_MOST_FITTED_NUMBERS = 3000
_RATES = np.linspace(0, 1, 26) ** 2 * 0.3
_LARGEST_USUAL_ERROR = 0.35  # Of the labels' own spread. With larger errors, wrong labels cannot be told.


@dataclass(frozen=True)
class Noise:
    """The ``share`` of wrong labels. If the classes ``overlap`` too much to tell, only its high end means much."""

    share: Estimate
    overlap: bool

    @property
    def rate(self) -> float:
        """The prior probability that a label is wrong. It is never zero, so that a lone glaring one is found."""
        return max(self.share.value, _LEAST_RATE)


def estimate_noise(probabilities: np.ndarray, given: np.ndarray) -> Noise:
    """The share of wrong labels, where either the classes are separable or two estimators both see a floor."""
    order = np.argsort(-probabilities.max(axis=1), kind="stable")
    wrong = (probabilities.argmax(axis=1) != given)[order]
    guessing = 1 - np.bincount(given).max() / len(given)
    most = min(_MOST_WRONG, _MOST_OF_GUESSING * guessing)
    rate, evidence = _Mixture(probabilities, given).floor()

    def explains(share: float, left: float) -> bool:
        return share <= most and wrong.mean() - share <= left * (guessing - share)

    flat = error_floor(wrong, least_power=1.5)
    if explains(flat.value, _SEPARABLE):
        value = min(max(flat.value, (flat.value + rate) / 2), flat.high) if flat.value else 0.0
        return Noise(Estimate(value, flat.low, flat.high), overlap=False)
    floor = error_floor(wrong, least_power=0.5)
    value = min(floor.value, rate)
    if (
        explains(value, _HALF_SEPARABLE)
        and floor.low > 0
        and evidence >= max(_EVIDENCE, _EVIDENCE_A_ROW * len(given))
    ):
        return Noise(Estimate(value, min(floor.low, value / 2), floor.high), overlap=False)
    return Noise(Estimate(min(value / 2, _MOST_UNSURE_RATE), 0.0, max(floor.high, flat.high)), overlap=True)


def error_floor(wrong: np.ndarray, least_power: float) -> Estimate:
    """The floor ρ in  P(wrong at rank r) = ρ + (1 − ρ)·c·r^k,  with its profile-likelihood interval.

    ``wrong`` runs from the surest prediction, at r = 0, to the least sure. Ranks need no calibration.
    """
    surest = wrong[: max(round(_SUREST * len(wrong)), 1)]
    bins = np.array_split(surest, min(_BINS, len(surest)))
    misses = np.array([part.sum() for part in bins])
    rows = np.array([len(part) for part in bins])
    ranks = (np.arange(len(bins)) + 0.5) / len(bins)
    floors = np.linspace(0, 1, 101) ** 2 * 0.75
    scales = np.linspace(0, 1, 21) ** 2
    rises = (scales[:, None, None] * ranks ** np.geomspace(least_power, 40, 12)[:, None]).reshape(
        -1, len(bins)
    )
    chance = (floors[:, None, None] + (1 - floors[:, None, None]) * rises).clip(1e-9, 1 - 1e-9)
    profile = (np.log(chance) @ misses + np.log1p(-chance) @ (rows - misses)).max(axis=1)
    plausible = floors[profile >= profile.max() - _HALF_CHI2]
    return Estimate(float(floors[profile.argmax()]), float(plausible[0]), float(plausible[-1]))


def chances_wrong(probabilities: np.ndarray, given: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """The posterior probability that each label is wrong, if a share ``rate`` are; and the likeliest other class."""
    mixture = _Mixture(probabilities, given)
    posterior = mixture.posterior(rate)
    likeliest = 1 + posterior[:, 1:].argmax(axis=1)
    return posterior[:, 1:].sum(axis=1), mixture.classes[np.arange(len(given)), likeliest]


def other_classes(probabilities: np.ndarray, given: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """For each label, the likeliest other classes; and the probability of each, should the label be wrong."""
    mixture = _Mixture(probabilities, given)
    others = mixture.posterior(rate)[:, 1:]
    return mixture.classes[:, 1:], others / others.sum(axis=1, keepdims=True)


class _Mixture:
    """P(given = g | x) = (1 − ρ)·q_g(x) + ρ·Σ_k q_k(x)·M_kg,  with  q = softmax(a·log p + b·log prior).

    q is the recalibrated probability of the true class, and M says where a wrong label of class k goes. Column 0 of
    each array is the given class, and the rest are its likeliest rivals.
    """

    def __init__(self, probabilities: np.ndarray, given: np.ndarray) -> None:
        rows, self.count = probabilities.shape
        others = probabilities.copy()
        others[np.arange(rows), given] = -1
        rivals = np.argsort(-others, axis=1, kind="stable")[:, : min(self.count - 1, _RIVAL_CLASSES)]
        self.classes = np.column_stack([given, rivals])
        # Trees give exact zeros, which claim too much.
        smoothing = (0.02 if (probabilities == 0).mean() > 0.01 else 1e-4) / self.count
        logs = np.log(np.take_along_axis(probabilities, self.classes, 1).astype(float) + smoothing)
        self.features = np.stack([logs, np.log(probabilities.mean(axis=0, dtype=float) + 1e-3)[self.classes]])
        self.uniform = np.full(rivals.shape, 1 / (self.count - 1))

    def floor(self) -> tuple[float, float]:
        """The likeliest ρ for a uniform M, and the likelihood-ratio statistic against there being next to none."""
        weights, best = self._fitted(self.uniform, 1e-3, 0.4)
        _, without = self._fitted(self.uniform, 1e-3, 1e-3)
        return float(weights[2]), 2 * (best - without)

    def posterior(self, rate: float) -> np.ndarray:
        """P(true class | given label, x).

        M is learned too, if that predicts the given labels better: mistakes often favour one similar class.
        """
        transitions = self.uniform
        for _ in range(2 if self.count > 2 else 1):
            weights, _ = self._fitted(transitions, rate, rate)
            true = softmax(np.tensordot(weights[:2], self.features, 1), axis=1)
            transitions = self.uniform
            best = np.log(_joint(true, transitions, rate).sum(axis=1)).sum() + 2
            for prior in _PAIR_PRIORS if self.count > 2 else ():
                learned = self._transitions(true, rate, prior)
                likelihood = np.log(_joint(true, learned, rate).sum(axis=1)).sum()
                if likelihood > best:
                    best = likelihood
                    transitions = learned
        joint = _joint(true, transitions, rate)
        return joint / joint.sum(axis=1, keepdims=True)

    def _transitions(self, true: np.ndarray, rate: float, prior: float) -> np.ndarray:
        """Each row's M_kg by expectation-maximisation, from the counts of the other rows and a Dirichlet prior."""
        rivals = self.classes[:, 1:]
        transitions = self.uniform
        pairs = np.unique(rivals * self.count + self.classes[:, :1], return_inverse=True)[1].reshape(
            rivals.shape
        )
        for _ in range(10):
            joint = _joint(true, transitions, rate)
            own = joint[:, 1:] / joint.sum(axis=1, keepdims=True)
            of_pair, of_class = (np.bincount(key.ravel(), own.ravel())[key] - own for key in (pairs, rivals))
            transitions = (of_pair + prior * self.uniform) / (of_class + prior)
        return transitions

    def _fitted(self, transitions: np.ndarray, least: float, most: float) -> tuple[np.ndarray, float]:
        """The a, b and ρ of maximum likelihood, and the log of that."""
        step = math.ceil(len(transitions) / _MOST_FITTED_ROWS)
        features = self.features[:, ::step]
        transitions = transitions[::step]

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            true = softmax(np.tensordot(weights[:2], features, 1), axis=1)
            rate = weights[2]
            joint = _joint(true, transitions, rate)
            total = joint.sum(axis=1, keepdims=True)
            slopes = ((joint / total - true) * features).sum(axis=(1, 2))
            flipped = 1 - joint[:, 0] / total[:, 0]
            return -np.log(total).sum(), -np.append(slopes, (flipped - rate).sum() / (rate * (1 - rate)))

        start = [1.5, 0, np.clip(0.05, least, most)]
        found = minimize(
            loss, start, jac=True, bounds=[(0.1, 20), (-10, 10), (least, most)], method="L-BFGS-B"
        )
        return found.x, -step * float(found.fun)


def _joint(true: np.ndarray, transitions: np.ndarray, rate: float) -> np.ndarray:
    """P(true class, given label | x)."""
    return np.column_stack([(1 - rate) * true[:, 0], rate * transitions * true[:, 1:]]) + 1e-300


def find_outliers(predicted: np.ndarray, given: np.ndarray) -> tuple[Noise, np.ndarray]:
    """The share of wrong labels, and the posterior probability that each is one.

    A right label has an error from Student's distribution, whose scale follows the prediction, and whose tails are
    as heavy as the data asks. A wrong one is like any label, or wilder: it has Cauchy's distribution.
    """
    errors = given - predicted
    spread = _spread(given - np.median(given))
    bands = np.array_split(np.argsort(predicted), np.clip(len(given) // _ROWS_A_BAND, 1, _MOST_BANDS))
    scale = np.empty(len(given))
    for band in bands:
        errors[band] -= np.median(errors[band])
        scale[band] = max(_spread(errors[band]), 1e-3 * spread)
    wrong = stats.cauchy.pdf(given, np.median(given), spread) + 1e-300
    shapes = [(freedom, width) for freedom in _FREEDOMS for width in (0.8, 1, 1.2, 1.45)]
    some = slice(None, None, math.ceil(len(given) / _MOST_FITTED_NUMBERS))
    right = np.array(
        [stats.t.pdf(errors[some], freedom, scale=width * scale[some]) for freedom, width in shapes]
    )
    likelihood = np.array(
        [np.log((1 - rate) * right + rate * wrong[some] + 1e-300).sum(axis=1) for rate in _RATES]
    )
    profile = likelihood.max(axis=1)
    plausible = _RATES[profile >= profile.max() - _HALF_CHI2]
    best = profile.argmax()
    share = Estimate(float(_RATES[best]), float(plausible[0]), float(plausible[-1]))
    overlap = bool(np.median(scale) > _LARGEST_USUAL_ERROR * spread)
    if overlap:
        share = Estimate(min(share.value, 0.01), 0.0, share.high)
    noise = Noise(share, overlap)
    freedom, width = shapes[likelihood[best].argmax()]
    fitting = (1 - noise.rate) * stats.t.pdf(errors, freedom, scale=width * scale)
    return noise, noise.rate * wrong / (noise.rate * wrong + fitting)


def _spread(deviations: np.ndarray) -> float:
    """The median absolute deviation; where most values are equal, the mean one."""
    return float(np.median(np.abs(deviations)) or np.abs(deviations).mean())
