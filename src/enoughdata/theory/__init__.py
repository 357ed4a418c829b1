"""Closed forms: what a linear network learns, and how error falls with the distance between examples."""

from enoughdata.theory._law import Law, fit_law
from enoughdata.theory._minimum_norm import MinimumNormClassifier, MinimumNormRegressor, equivalent_penalty

__all__ = ["Law", "MinimumNormClassifier", "MinimumNormRegressor", "equivalent_penalty", "fit_law"]
