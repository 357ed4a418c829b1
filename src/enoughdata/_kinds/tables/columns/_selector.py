"""scikit-learn selectors for mixed tables, and the one that drops the columns which waste data."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

from enoughdata._checks import need_count
from enoughdata._kinds.tables.columns._redundancy import thinned
from enoughdata._kinds.tables.columns._relevance import find_relevance
from enoughdata._kinds.tables.columns._sample import Sample, draw_sample
from enoughdata._kinds.tables.columns._unrelated import find_unrelated
from enoughdata._kinds.tables.columns._validation import pruned, screen
from enoughdata._kinds.tables.columns._verdicts import FEWEST_ROWS
from enoughdata.curves._time_to_event import is_time_to_event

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
