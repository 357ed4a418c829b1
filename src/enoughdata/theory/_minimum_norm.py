"""The linear network that gradient descent reaches, and the ridge penalty that added dimensions amount to."""

from typing import Any, Literal, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.preprocessing import label_binarize
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from enoughdata._errors import InputError, need_at_least, need_choice, need_share

_FLOATS = [np.float64, np.float32]


def minimum_norm_weights(
    X: np.ndarray, Y: np.ndarray, penalty: float = 0.0, *, rounding: float = 0.0
) -> np.ndarray:
    """The smallest ``W`` that minimises ``‖XW − Y‖² + penalty·‖W‖²``.

    With ``X = U S Vᵀ`` it is ``W = V diag(s / (s² + penalty)) Uᵀ Y``. Without a penalty that equals
    ``Xᵀ(XXᵀ)⁻¹Y`` for fewer rows than columns and ``(XᵀX)⁻¹XᵀY`` for more. Either product would square
    the condition number, which is already huge where rows and columns are about as many.

    Parameters
    ----------
    X : array of shape (n, p)
    Y : array of shape (n, outputs)
    rounding : singular values up to this size are rounding error in ``X``, and count as zero.

    Returns
    -------
    array of shape (p, outputs)
    """
    U, s, Vt = linalg.svd(X, full_matrices=False, check_finite=False)
    real = s > max(rounding, s[0] * max(X.shape) * np.finfo(s.dtype).eps)
    gain = s[real] / (s[real] ** 2 + penalty)
    return Vt[real].T @ (gain[:, None] * (U[:, real].T @ Y))


class _MinimumNorm(BaseEstimator):
    def __init__(self, *, penalty: float = 0.0, fit_intercept: bool = False) -> None:
        self.penalty = penalty
        self.fit_intercept = fit_intercept

    def _solve(self, X: np.ndarray, Y: np.ndarray) -> None:
        need_at_least(0, penalty=self.penalty)
        # Redundant columns kept in single precision are dependent only up to that precision.
        precision = np.finfo(X.dtype).eps
        X = X.astype(np.float64)
        Y = Y.astype(np.float64)
        rounding = float(precision * np.linalg.norm(X))
        x_mean = np.zeros(X.shape[1])
        y_mean = np.zeros(Y.shape[1])
        if self.fit_intercept:
            x_mean = X.mean(axis=0)
            y_mean = Y.mean(axis=0)
        self.coef_ = minimum_norm_weights(X - x_mean, Y - y_mean, self.penalty, rounding=rounding).T
        self.intercept_ = y_mean - self.coef_ @ x_mean

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=_FLOATS, reset=False) @ self.coef_.T + self.intercept_


class MinimumNormRegressor(MultiOutputMixin, RegressorMixin, _MinimumNorm):
    """Least squares with the smallest weights, for any number of rows and columns.

    Parameters
    ----------
    penalty : the ridge (Tikhonov) penalty λ. At 0 the fit is the pseudo-inverse.
    fit_intercept : whether to add a constant, which is not counted in the norm.

    Attributes
    ----------
    coef_ : array of shape (p,), or (outputs, p) when ``y`` has two axes
    intercept_ : float, or array of shape (outputs,)
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Solve for ``X`` of shape (n, p) and ``y`` of shape (n,) or (n, outputs)."""
        X, y = validate_data(self, X, y, dtype=_FLOATS, multi_output=True, y_numeric=True)
        self._solve(X, y.reshape(len(y), -1))
        if y.ndim == 1:
            self.coef_ = self.coef_[0]
            self.intercept_ = self.intercept_[0]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predictions, shaped like the ``y`` that was fitted."""
        return self._outputs(X)


class MinimumNormClassifier(ClassifierMixin, _MinimumNorm):
    """The minimum-norm fit to targets of +1 for an example's class and −1 for the others.

    It takes the parameters of :class:`MinimumNormRegressor`.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    coef_ : array of shape (classes, p), or (1, p) for two classes
    intercept_ : array with one value for each row of ``coef_``
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Solve for ``X`` of shape (n, p) and labels ``y`` of shape (n,)."""
        X, y = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        self._solve(X, label_binarize(y, classes=self.classes_, neg_label=-1))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """One score a class; for two classes a single score, positive for ``classes_[1]``."""
        scores = self._outputs(X)
        if scores.shape[1] == 1:
            return scores[:, 0]
        return scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return self.classes_[(scores > 0).astype(int)]
        return self.classes_[scores.argmax(axis=1)]


def equivalent_penalty(
    added: float,
    *,
    sigma: float,
    related_share: float = 0.0,
    minimal: int | None = None,
    regime: Literal["general", "many", "few"] = "general",
) -> float:
    """The ridge penalty λ on the original columns that predicts as the added dimensions make a fit predict.

    Of ``d`` added dimensions a share ``ν`` is a tight frame of the ``p`` original ones, and the rest is
    independent noise of standard deviation ``σ``. Then::

        λ = p d (1 − ν) σ² / (p + d ν)        "general"; d σ² for noise alone
        λ = p (1 − ν) σ² / ν                  "many": its limit for d ν ≫ p
        λ = d (1 − ν) σ²                      "few": its limit for d ν ≪ p

    The equivalence is itself a limit: it needs many more noise dimensions than training examples.

    Parameters
    ----------
    added : d
    sigma : σ
    related_share : ν, from 0 to 1
    minimal : p; needed only when ν is above 0
    regime : which of the three forms to evaluate
    """
    need_choice("regime", regime, ["general", "many", "few"])
    need_at_least(0, added=added, sigma=sigma)
    need_share(related_share=related_share)
    if regime == "many" and related_share == 0:
        raise InputError("Without related dimensions the penalty has no limit. Use regime='general'.")
    noise = (1 - related_share) * sigma**2
    if regime == "few" or related_share == 0:
        return added * noise
    if minimal is None or minimal < 1:
        raise InputError("With related dimensions, give the number of original columns as minimal=.")
    if regime == "many":
        return minimal * noise / related_share
    return minimal * added * noise / (minimal + added * related_share)
