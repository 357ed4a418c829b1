"""What unrelated and redundant columns cost, from paired curves with the selection inside each fit."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from enoughdata._forecast._distribution import FEWEST_SIZES
from enoughdata._inputs._own_models import PrefixedModel
from enoughdata._kinds.tables._encoder import TableEncoder
from enoughdata._kinds.tables._results import ColumnFindings
from enoughdata._kinds.tables.columns._selector import DropUnlinked
from enoughdata._reading._columns import as_frame, as_levels
from enoughdata.curves._design import Design
from enoughdata.curves._models import is_factory

# Thinning, or dropping a small share of the columns, matters where rows are few if at all. The largest fits
# would double an audit's time for little.
_MOST_MINOR_ROWS, _MINOR_SHARE = 2000, 0.1


class ChosenColumns(TransformerMixin, BaseEstimator):
    """Keeps columns that were chosen for each fit from its own training rows. A fit is known by its seed."""

    def __init__(self, by_seed: dict[int, np.ndarray], random_state: Any = None) -> None:
        self.by_seed = by_seed
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Self:
        self.support_ = np.isin(np.arange(np.shape(X)[1]), self.by_seed[self.random_state])
        return self

    def get_support(self) -> np.ndarray:
        return self.support_

    def transform(self, X: Any) -> Any:
        return as_frame(X).loc[:, self.support_]


class BlankDropped(TransformerMixin, BaseEstimator):
    """Fills the columns that a selector drops with one typical value, for a model that expects them all."""

    def __init__(self, selector: DropUnlinked | ChosenColumns) -> None:
        self.selector = selector

    def fit(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Self:
        self.keep_ = self.selector.fit(X, y, groups, time).get_support()
        frame = as_frame(X)
        self.fills_ = {c: _typical(frame.iloc[:, c]) for c in np.flatnonzero(~self.keep_)}
        return self

    def transform(self, X: Any) -> Any:
        if sparse.issparse(X):
            return X @ sparse.diags_array(self.keep_.astype(float))
        X = X.copy()
        for column, fill in self.fills_.items():
            if isinstance(X, pd.DataFrame):
                X.isetitem(column, fill.array.take(np.zeros(len(X), int)))
            else:
                X[:, column] = fill.iloc[0]
        return X


def _typical(column: pd.Series) -> pd.Series:
    """The row that holds the median number or the commonest value."""
    column = column.dropna() if column.count() else column
    if column.dtype.kind in "iuf":
        return column.sort_values().iloc[[len(column) // 2]]
    codes = as_levels(column)[0]
    return column.iloc[[np.argmax(codes == np.bincount(codes).argmax())]]


def with_selection(model: Any, selector: DropUnlinked | ChosenColumns) -> Any:
    """The model behind a selector."""
    if is_factory(model):
        return lambda: with_selection(model(), selector)
    takes_any_columns = isinstance(model, Pipeline) and isinstance(model[0], TableEncoder)
    return PrefixedModel(
        [("select", selector if takes_any_columns else BlankDropped(selector)), ("model", model)]
    )


def cost_designs(design: Design, findings: ColumnFindings, sizes: np.ndarray) -> dict[str, Design]:
    """The same subsets with selection: ``trimmed`` if a column may be unrelated, ``thinned`` if some repeat."""
    variant, task = design.problem.variants["all"], design.problem.task.family
    unlinked = np.mean([evidence.recovered is None for evidence in findings.evidence.values()])
    few = _outline(sizes[sizes <= _MOST_MINOR_ROWS])
    trimmed = few if unlinked < _MINOR_SHARE else sizes if findings.tested_unrelated else _outline(sizes)
    wanted: dict[str, Any] = {
        "trimmed": trimmed if unlinked and len(findings.verdicts) > 1 else [],
        "thinned": (trimmed if unlinked and not findings.tested_unrelated else few)
        if findings.groups
        else [],
    }
    return {
        name: replace(design.of({name: replace(variant, model=model)}), sizes=np.array(measured))
        for name, measured in wanted.items()
        if len(measured) >= FEWEST_SIZES
        for model in [with_selection(variant.model, DropUnlinked(thin=name == "thinned", task=task))]
    }


def _outline(sizes: np.ndarray) -> np.ndarray:
    """The fewest sizes that make a curve: the largest, and every other one below it."""
    step = 2 if len(sizes) >= 2 * FEWEST_SIZES - 1 else 1
    return sizes[::-step][:FEWEST_SIZES][::-1]
