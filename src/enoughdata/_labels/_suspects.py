"""Finding the labels that look wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from enoughdata._errors import InputError
from enoughdata._labels._fits import Refitter, Split, without
from enoughdata._labels._noise import Noise, chances_wrong, estimate_noise
from enoughdata._labels._outliers import find_outliers
from enoughdata.curves._folds import FOLDS
from enoughdata.report._label_results import LEAST_NOISE

_FLAGGED_FROM = 0.25  # A second look is cheaper than a label, and pays well below an even chance.
_GLARING = 0.99

Said = tuple[np.ndarray, np.ndarray]  # Some rows, and a fit's probabilities or numbers for them.


@dataclass(frozen=True, eq=False)
class Suspicion:
    """For each of the checked ``rows``: what was ``predicted``, the ``chance`` of a wrong label, and a better one.

    Classes are codes.
    """

    rows: np.ndarray
    predicted: np.ndarray
    noise: Noise
    chance: np.ndarray
    suggested: np.ndarray

    @property
    def flagged(self) -> np.ndarray:
        """The suspects' positions in ``rows``, worst first. Of wrong labels that surely exist, none is left out.

        Amid overlap, every example of a rare class may look wrong. Then only as many are flagged as should be wrong,
        and any that are glaring.
        """
        number, expected = (self.chance >= _FLAGGED_FROM).sum(), round(self.noise.rate * len(self.rows))
        if self.is_noisy:
            number = max(number, expected)
        elif self.noise.overlap:
            number = max(min((self.chance >= 0.5).sum(), expected), (self.chance >= _GLARING).sum())
        return np.argsort(-self.chance, kind="stable")[:number]

    @property
    def is_noisy(self) -> bool:
        """Whether there is clearly more than a stray wrong label."""
        return self.noise.share.low >= LEAST_NOISE


def suspect(refitter: Refitter, said: Iterable[Said]) -> Suspicion:
    """Judge the labels by the mean of the out-of-fold predictions of each row."""
    rows, predicted = _mean_by_row(said)
    if not refitter.has_classes:
        noise, chance = find_outliers(predicted, refitter.y[rows].astype(float))
        return Suspicion(rows, predicted, noise, chance, predicted)
    given = np.asarray(refitter.structure.classes)[rows]
    noise = estimate_noise(predicted, given)
    return Suspicion(rows, predicted, noise, *chances_wrong(predicted, given, noise.rate))


def out_of_fold(refitter: Refitter, rows: np.ndarray, folds: int, rotations: int = 1) -> list[Said]:
    """Predictions for all these rows, by fits on the others among them."""
    return answers(refitter, _rotations(refitter, rows, folds, range(rotations)), "Checking the labels")


def second_look(refitter: Refitter, first: Suspicion) -> Suspicion:
    """Rank again, with models that the likeliest wrong labels did not mislead. The share stays as it was estimated."""
    if not (first.is_noisy and refitter.has_classes):
        return first
    likely = first.rows[first.chance > 0.5]
    splits = [
        (np.setdiff1d(train, likely), test) for train, test in _rotations(refitter, first.rows, FOLDS, [99])
    ]
    rows, cleaner = _mean_by_row(answers(refitter, splits, "Checking the labels again"))
    predicted = first.predicted.copy()
    predicted[np.searchsorted(first.rows, rows)] += cleaner
    predicted /= predicted.sum(axis=1, keepdims=True)
    given = np.asarray(refitter.structure.classes)[first.rows]
    chance, suggested = chances_wrong(predicted, given, first.noise.rate)
    return replace(first, predicted=predicted, chance=chance, suggested=suggested)


def answers(refitter: Refitter, splits: Sequence[Split], label: str = "") -> list[Said]:
    """What `suspect` needs of each fit. Of one that failed, there are no rows."""
    said = [
        answer and (answer.probabilities if refitter.has_classes else answer.response)
        for answer in refitter.run(splits, label)
    ]
    if not (good := [one for one in said if one is not None]):
        raise InputError(
            "The model failed to give probabilities. Check its predict_proba, or choose another."
        )
    return [
        (test[:0], good[0][:0]) if one is None else (test, one)
        for (_, test), one in zip(splits, said, strict=True)
    ]


def _rotations(refitter: Refitter, rows: np.ndarray, folds: int, numbers: Iterable[int]) -> list[Split]:
    rotations = (refitter.folds(rows, folds, np.random.default_rng([refitter.seed, 4, n])) for n in numbers)
    return [(without(parts, k), part) for parts in rotations for k, part in enumerate(parts)]


def _mean_by_row(said: Iterable[Said]) -> tuple[np.ndarray, np.ndarray]:
    every, values = map(np.concatenate, zip(*said, strict=True))
    rows, place, times = np.unique(every, return_inverse=True, return_counts=True)
    values = values if values.shape[1:] != (1,) else values[:, 0]
    total = np.zeros((len(rows), *values.shape[1:]), values.dtype)
    np.add.at(total, place, values)
    return rows, (total.T / times.astype(values.dtype)).T
