"""The sample-complexity law: fitted to measured errors, and then asked for an error or a size."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize

from enoughdata._checks import need_count
from enoughdata._errors import InputError, suggest
from enoughdata._features import as_features, as_held_out_features
from enoughdata.theory._nearest_point import Gaussian, cube_error, log_density_at_test_points, poisson_error

FORMS = {"poisson": poisson_error, "cube": cube_error}
_WIDEST_LOG = 2000.0


@dataclass(frozen=True, eq=False)
class Law:
    """The expected error ``E[min(1, ψ/δ)]``, where ψ is a test point's distance to the nearest training point.

    Attributes
    ----------
    dimension, radius
        d and δ.
    form : "poisson" or "cube"
        The exact mean for points that are locally Poisson, or the paper's approximation by a cube.
    train, test : pairs of arrays of shape (d,)
        The mean and standard deviation of the features. By default both are standard Gaussians.
    gap : float or None
        For a fitted law, the mean of ``|predicted / measured − 1|`` over the errors that it was fitted to.
    """

    dimension: int
    radius: float
    form: str = "poisson"
    train: Gaussian | None = field(default=None, repr=False)
    test: Gaussian | None = field(default=None, repr=False)
    gap: float | None = None

    def __post_init__(self) -> None:
        need_count(1, dimension=self.dimension)
        if not 0 < self.radius < np.inf:
            raise InputError(f"radius must be a positive number, but is {self.radius!r}.")
        if self.form not in FORMS:
            raise InputError(f"There is no form {self.form!r} of the law. {suggest(self.form, FORMS)}")

    def error(self, n: Any) -> Any:
        """The expected error with ``n`` training examples: a number, or an array for an array."""
        return self._error(np.log(_positive(n, "Sizes")) + self.dimension * np.log(self.radius))[()]

    def size_for(self, error: float) -> float:
        """The number of examples at which the expected error falls to ``error``."""
        if not 0 < error < 1:
            raise InputError(
                f"The law reaches any error between 0 and 1, but not {error!r}. For 95% accuracy, give 0.05."
            )
        with np.errstate(over="ignore"):
            return float(np.exp(self._log_reach_for(error) - self.dimension * np.log(self.radius)))

    @cached_property
    def _log_density(self) -> tuple[np.ndarray, np.ndarray]:
        standard = np.zeros(self.dimension), np.ones(self.dimension)
        train = _gaussian(standard if self.train is None else self.train, self.dimension)
        return log_density_at_test_points(
            train, _gaussian(train if self.test is None else self.test, self.dimension)
        )

    def _error(self, log_reach: Any) -> np.ndarray:
        """The error depends on N and δ only through their *reach*, ``N δ^d``."""
        values, masses = self._log_density
        return np.asarray(FORMS[self.form](np.add.outer(log_reach, values), self.dimension) @ masses)

    def _log_reach_for(self, error: float) -> float:
        def excess(log_reach: float) -> float:
            return float(np.log(np.maximum(self._error(log_reach), 1e-300) / error))

        return optimize.brentq(excess, -_WIDEST_LOG, _WIDEST_LOG) if excess(_WIDEST_LOG) < 0 else _WIDEST_LOG


def fit_law(
    sizes: Any,
    errors: Any,
    dimension: int,
    *,
    features: Any = None,
    test_features: Any = None,
    form: str = "poisson",
) -> Law:
    """Choose the radius δ by least squares on the relative gap to measured errors.

    Parameters
    ----------
    sizes, errors : arrays of shape (sizes,)
        Errors are shares of wrong predictions, above 0.
    features, test_features : arrays of shape (rows, features), optional
        A network's last hidden layer on training and on test examples. They are reduced to ``dimension`` by
        PCA, and each set gets a diagonal Gaussian. They change the curve only as far as the two differ.
    """
    need_count(1, dimension=dimension)
    if features is None and test_features is not None:
        raise InputError("test_features were given without features. Give those of the training set too.")
    gaussians = () if features is None else principal_gaussians(features, test_features, dimension)
    return with_best_radius(Law(dimension, 1.0, form, *gaussians), sizes, errors)


def with_best_radius(law: Law, sizes: Any, errors: Any) -> Law:
    """``law`` with the δ that minimises ``Σ (predicted / measured − 1)²``."""
    sizes, errors = np.atleast_1d(_positive(sizes, "Sizes"), _positive(errors, "Errors"))
    if sizes.ndim != 1 or sizes.shape != errors.shape or not len(sizes):
        raise InputError(f"Give one error for each size; the shapes are {sizes.shape} and {errors.shape}.")
    if errors.max() > 1:
        raise InputError(f"Errors are shares from 0 to 1, but one is {errors.max():g}. Write 5% as 0.05.")

    def gaps(log_volume: float) -> np.ndarray:
        return law._error(np.log(sizes) + log_volume) / errors - 1

    # The best δ lies between those that fit one point each.
    exact = np.array([law._log_reach_for(min(error, 1 - 1e-9)) for error in errors]) - np.log(sizes)
    bounds = exact.min() - 1e-6, exact.max() + 1e-6
    best = optimize.minimize_scalar(lambda v: np.square(gaps(v)).sum(), bounds=bounds, method="bounded").x
    return replace(law, radius=float(np.exp(best / law.dimension)), gap=float(np.abs(gaps(best)).mean()))


def principal_gaussians(features: Any, test_features: Any, dimensions: int) -> tuple[Gaussian, Gaussian]:
    """The Gaussians of both sets along the first principal components of the training set."""
    train = as_features(features)
    test = train if test_features is None else as_held_out_features(test_features, "test features", features)
    centre = train.mean(axis=0, dtype=float)
    centred = train - centre
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
    if (rank := int((variances > 1e-12 * variances[0]).sum())) < dimensions:
        raise InputError(
            f"The features vary in only {rank} of the {dimensions} dimensions asked for. "
            f"Choose a dimension of at most {rank}, or a wider layer."
        )
    on_train, on_test = ((part - centre) @ axes[:, :dimensions] for part in (train, test))
    return Gaussian(on_train.mean(0), on_train.std(0)), Gaussian(on_test.mean(0), on_test.std(0))


def _positive(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not (np.isfinite(array) & (array > 0)).all():
        raise InputError(f"{what} must be finite numbers above 0, but are {values!r}. Leave the others out.")
    return array


def _gaussian(pair: Any, dimension: int) -> Gaussian:
    mean, spread = (np.asarray(part, float) for part in pair)
    if not (mean.shape == spread.shape == (dimension,) and np.isfinite(pair).all() and spread.any()):
        raise InputError(
            f"A Gaussian is a mean and a standard deviation, each of {dimension} finite numbers."
        )
    return Gaussian(mean, np.maximum(spread, 1e-9 * spread.max()))
