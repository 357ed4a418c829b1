"""The scikit-learn selector that drops unrelated columns, and its check within the training rows."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.stats import f as f_distribution
from scipy.stats import false_discovery_control
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

from enoughdata._curves.encoding import FEWEST_ROWS, Encoded
from enoughdata._curves.targets import is_time_to_event
from enoughdata._errors import need_count
from enoughdata._tables.columns.predicting import Precision, ridge
from enoughdata._tables.columns.redundancy import thinned
from enoughdata._tables.columns.relevance import find_relevance
from enoughdata._tables.columns.sample import Sample, draw_sample
from enoughdata._tables.columns.unrelated import find_unrelated

_RATE = 0.05  # The false discovery rate of the screen.
_FEWEST_FOR_NOISE, _MOSTLY_NOISE = 30, 0.6
# The rest were chosen on the benchmark's tables, so that neither a linear model nor nearest neighbours lose.
_SHARES = (0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 1)
_MOST_ROWS, _NEIGHBOURS, _PENALTY = 600, 5, 0.02
_WEIGHT_OF_OWN_PART, _WEIGHT_OF_RIDGE, _MOST_RIDGE_LOSS = 3, 2, 0.02


@dataclass(frozen=True, eq=False)
class Screen:
    """The columns whose F-test ``passed``, and whether the p-values show a table that is ``mostly_noise``."""

    passed: np.ndarray
    mostly_noise: bool


def screen(sample: Sample, related: np.ndarray) -> Screen:
    """Test each column alone. The best one always passes."""
    p, tested = _p_values(sample.encoded, sample.target), ~sample.encoded.constant
    passed = np.arange(len(p)) == p.argmin()
    if not tested.any():
        return Screen(passed, False)
    passed[tested] |= false_discovery_control(p[tested]) <= _RATE
    noise_share = 2 * np.mean(p[tested] > 0.5)  # Storey's estimate: half of noise's p-values are above 0.5.
    return Screen(passed, (tested & ~related).sum() >= _FEWEST_FOR_NOISE and noise_share > _MOSTLY_NOISE)


def pruned(sample: Sample, keep: np.ndarray, protected: np.ndarray, screened: Screen) -> np.ndarray:
    """``keep`` without its weakest columns, if leave-one-out errors favour that by over a standard error.

    Nearest neighbours suffer from a weak column even if it is related, while a linear model gains a little by
    it, so both are asked. In a table of mostly noise the first guess is what passed the screen. The ``protected``
    columns stay.
    """
    columns = np.flatnonzero(keep)
    if len(columns) < 2:
        return keep
    rank = np.full(len(keep), len(keep))
    rank[columns] = np.argsort(np.argsort(-np.where(protected, np.inf, _strengths(sample, columns))[columns]))
    counts = np.unique(np.round(len(columns) * np.array(_SHARES)).clip(max(1, (protected & keep).sum())))
    strict = (keep & (screened.passed | protected)) | (rank == 0)
    candidates = [*(rank < count for count in counts), strict]
    errors = np.array([_errors(sample, candidate) for candidate in candidates])
    by_neighbours, by_ridge = np.moveaxis(errors - errors[-1 if screened.mostly_noise else -2], 1, 0)
    change = by_neighbours + _WEIGHT_OF_RIDGE * by_ridge
    units = len(np.unique(sample.dependence.units()[:_MOST_ROWS]))
    worst = change.mean(axis=1) + change.std(axis=1) / np.sqrt(units)
    worst[by_ridge.mean(axis=1) > _MOST_RIDGE_LOSS] = np.inf
    return candidates[len(worst) - 1 - int(worst[::-1].argmin())]


def _strengths(sample: Sample, columns: np.ndarray) -> np.ndarray:
    """For every column: what its best feature explains alone, and what it adds to the other ``columns``."""
    encoded, target = sample.encoded, sample.target
    features = encoded.features_of(columns)
    values, strengths = encoded.values[:, features].astype(float), np.zeros(len(encoded.owner))
    precision, penalty = Precision(values), _PENALTY * max(values.shape)
    slopes = precision.times(target.T @ values, penalty)
    diagonal = [precision.block(np.array([feature]), penalty).item() for feature in range(len(features))]
    alone = ((values.T @ target) ** 2).sum(axis=1) / len(target)
    strengths[features] = alone + _WEIGHT_OF_OWN_PART * (slopes**2).sum(axis=0) / diagonal
    return encoded.largest_by_column(strengths)


def _p_values(encoded: Encoded, target: np.ndarray) -> np.ndarray:
    """For each column, the F-test of its best feature against the target, corrected for how many it has."""
    features = encoded.values
    directions, lengths, _ = np.linalg.svd(target, full_matrices=False)
    directions = directions[:, lengths > 1e-4 * lengths[0]]
    share = ((features.T @ directions) ** 2).sum(axis=1) / np.maximum((features**2).sum(axis=0), 1e-6)
    used = max(directions.shape[1], 1)
    spare = max(len(target) - used - 1, 1)
    p = f_distribution.sf(share / np.maximum(1 - share, 1e-9) * spare / used, used, spare)
    return 1 - encoded.largest_by_column(1 - p) ** np.bincount(encoded.owner)


def _errors(sample: Sample, keep: np.ndarray) -> np.ndarray:
    """Each row's squared error from its nearest neighbours in other groups, and from ridge regression on the rest."""
    features, target = (
        sample.encoded.values[:_MOST_ROWS, keep[sample.encoded.owner]],
        sample.target[:_MOST_ROWS],
    )
    features, target = features - features.mean(axis=0), target - target.mean(axis=0)
    units = sample.dependence.units()[:_MOST_ROWS]
    distances = np.where(
        units[:, None] == units, np.inf, (features**2).sum(axis=1) - 2 * features @ features.T
    )
    nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    return (np.array([target[nearest].mean(axis=1) - target, ridge(features, target)[1]]) ** 2).sum(axis=2)


_FOUND_BY_LINES = ("", "trend", "cluster")
_STRONG = 0.5  # A related column that explains this much of what the best one does always stays.


class ColumnSelector(SelectorMixin, BaseEstimator):
    """Takes arrays and mixed frames, and leaves the choice to `_select`."""

    task: str | None
    max_rows: int
    random_state: int | None

    def fit(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Self:
        """Choose the columns. ``groups`` and ``time`` say how rows depend on each other."""
        need_count(FEWEST_ROWS, max_rows=self.max_rows)
        any_array = {"dtype": None, "accept_sparse": "csr", "ensure_all_finite": False, "multi_output": True}
        if is_time_to_event(np.asarray(y)):
            X, _ = validate_data(
                self, X, np.zeros(len(y)), skip_check_array=hasattr(X, "columns"), **any_array
            )
        else:
            X, y = validate_data(self, X, y, skip_check_array=hasattr(X, "columns"), **any_array)
        sample = draw_sample(
            X,
            y,
            groups=groups,
            time=time,
            task=self._task(),
            most_rows=self.max_rows,
            random_state=self.random_state,
        )
        self.support_ = self._select(sample)
        return self

    def transform(self, X: Any) -> Any:
        """``X`` without the dropped columns."""
        if not hasattr(X, "columns"):
            return super().transform(X)
        check_is_fitted(self)
        validate_data(self, X, skip_check_array=True, reset=False)
        return _safe_indexing(X, self.support_, axis=1)

    def _task(self) -> str | None:
        return self.task

    @abstractmethod
    def _select(self, sample: Sample) -> np.ndarray:
        """For each column, whether it stays."""

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class DropUnrelated(ColumnSelector):
    """Drop the columns that are unrelated to the target, judged from the training rows alone.

    Unrelated columns go. With few rows most are undecided: those go too if the table looks like mostly noise.
    Of the rest, the weakest go where validation within the training rows clearly favours that. At least one column
    always stays. It takes arrays, and data frames of mixed columns with missing values; a frame stays a frame.

    Parameters
    ----------
    random_state
        The seed of the shuffles and the folds.
    thin
        Whether to drop redundant columns too, down to a subset from which a linear fit recovers the rest.
    task
        ``"classification"`` or ``"regression"``; by default it is guessed from ``y``.
    max_rows
        A larger table is sampled down to this many rows.

    Attributes
    ----------
    support_
        For each column, whether it stays.
    """

    _prunes = True

    def __init__(
        self,
        random_state: int | None = 0,
        *,
        thin: bool = False,
        task: str | None = None,
        max_rows: int = 4000,
    ) -> None:
        self.random_state = random_state
        self.thin = thin
        self.task = task
        self.max_rows = max_rows

    def _select(self, sample: Sample) -> np.ndarray:
        if not sample.can_be_judged:
            return np.ones(self.n_features_in_, bool)
        relevance = find_relevance(sample.encoded, sample.target, sample.dependence, sample.rng)
        safety, screened = find_unrelated(sample, relevance), screen(sample, relevance.related)
        keep = ~safety.unrelated & ~sample.row_names
        # A text's rarer words were never tested, and the other tests see what no line or distance does.
        protected = (
            safety.suspected | (safety.doubt == "text") | ~np.isin(relevance.found_by, _FOUND_BY_LINES)
        )
        if screened.mostly_noise:
            hinted = (safety.doubt == "hint") & (not self._prunes)
            keep &= relevance.related | screened.passed | protected | hinted
        if self.thin and (related := keep & relevance.related).sum() > 1:
            keep &= ~related
            keep[thinned(sample.encoded, np.flatnonzero(related), relevance.explains)] = True
        if self._prunes:
            strong = relevance.related & (relevance.explains >= _STRONG * relevance.explains.max())
            keep = pruned(sample, keep, protected | strong, screened)
        return keep if keep.any() else ~keep


class DropUnlinked(DropUnrelated):
    """Keeps every column with a sign of a link, as ``trim`` does. An audit measures this one."""

    _prunes = False
