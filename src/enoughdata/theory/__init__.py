"""Closed forms: what a linear network learns, and what added input dimensions do to it."""

from enoughdata.theory._minimum_norm import MinimumNormClassifier, MinimumNormRegressor
from enoughdata.theory._penalty import equivalent_penalty

__all__ = ["MinimumNormClassifier", "MinimumNormRegressor", "equivalent_penalty"]
