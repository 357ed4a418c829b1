import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special
from scipy.spatial import KDTree
from scipy.stats import norm

from enoughdata import InputError
from enoughdata.theory import Law, fit_law
from enoughdata.theory._law import cube_constant, cube_error, poisson_error

SIZES = 60_000 * np.array([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])


def test_the_cube_constants_are_the_known_ones():
    square = (np.sqrt(2) + np.arcsinh(1)) / 6
    assert_allclose([cube_constant(1), cube_constant(2)], [1 / 4, square], rtol=1e-7)
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (200_000, 8))
    assert cube_constant(8) == pytest.approx(np.linalg.norm(points, axis=1).mean(), rel=2e-3)


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("crowding", [1e-3, 0.7, 300])
def test_the_poisson_form_is_the_integral_of_the_chance_of_an_empty_ball(d, crowding):
    count = crowding * np.pi ** (d / 2) / special.gamma(1 + d / 2)
    expected = integrate.quad(lambda r: np.exp(-count * r**d), 0, 1, points=[0.01, 0.1])[0]
    assert poisson_error(np.log(crowding), d) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("form", "at_a_point"), [("poisson", poisson_error), ("cube", cube_error)])
@pytest.mark.parametrize("n", [10, 1e4, 1e9])
def test_the_mean_over_test_points_reaches_the_tails(form, at_a_point, n):
    x = np.linspace(-15, 15, 200_001)
    errors = at_a_point(np.log(n * 0.3) + norm.logpdf(x, 1, 2), 1)
    law = Law(1, 0.3, form, train=([1.0], [2.0]), test=([1.5], [1.7]))
    assert law.error(n) == pytest.approx(np.trapezoid(errors * norm.pdf(x, 1.5, 1.7), x), rel=3e-3)


@pytest.mark.parametrize("d", [2, 4, 8])
def test_the_poisson_form_matches_a_simulation_and_the_cube_falls_short(d):
    rng = np.random.default_rng(d)
    spread, shift = np.linspace(1, 1.4, d), np.full(d, 0.1)
    distances = [
        KDTree(spread * rng.normal(size=(2000, d))).query(shift + rng.normal(size=(4000, d)))[0]
        for _ in range(6)
    ]
    simulated = np.minimum(1, np.array(distances) / np.sqrt(d)).mean()
    gaussians = {"train": (np.zeros(d), spread), "test": (shift, np.ones(d))}
    assert Law(d, np.sqrt(d), **gaussians).error(2000) == pytest.approx(simulated, rel=0.03)
    if d < 8:
        assert Law(d, np.sqrt(d), "cube", **gaussians).error(2000) < 0.96 * simulated


@pytest.mark.parametrize("form", ["poisson", "cube"])
@pytest.mark.parametrize("d", [1, 3, 5])
def test_a_fit_finds_the_radius_and_the_dimension_and_can_be_inverted(d, form):
    errors = Law(d, 2.5, form).error(SIZES)
    laws = {tried: fit_law(SIZES, errors, tried, form=form) for tried in range(1, 6)}
    assert min(laws, key=lambda tried: laws[tried].gap) == d
    assert laws[d].radius == pytest.approx(2.5, rel=1e-4)
    assert laws[d].size_for(errors[2]) == pytest.approx(SIZES[2], rel=1e-3)


def test_the_fit_is_least_squares_on_the_relative_gap():
    errors = np.array([0.3, 0.1, 0.09, 0.03, 0.02, 0.004, 0.003])
    best = fit_law(SIZES, errors, 2).radius
    costs = [np.square(Law(2, best * off).error(SIZES) / errors - 1).sum() for off in (0.99, 1, 1.01)]
    assert np.argmin(costs) == 1


def test_halving_the_error_takes_two_to_the_d_times_the_data():
    law = Law(3, 1.0)
    assert law.size_for(0.005) / law.size_for(0.01) == pytest.approx(8, rel=0.02)


def test_features_set_the_unit_of_the_radius():
    features = np.random.default_rng(0).normal(size=(20_000, 6)) * [30, 30, 1, 1, 1, 1]
    errors = Law(2, 0.5).error(SIZES)
    law = fit_law(SIZES, errors, 2, features=features[:10_000], test_features=features[10_000:])
    assert law.radius == pytest.approx(15, rel=0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": np.ones((50, 3))}, "constant"),
        ({"features": np.full((50, 3), np.inf)}, "not finite"),
        ({"features": np.arange(150).reshape(50, 3)}, "only 1 of the 2 dimensions"),
        ({"features": np.eye(3), "test_features": np.eye(4)}, "same layer"),
        ({"errors": [0.1, 0.0]}, "above 0"),
        ({"errors": [10, 5]}, "5% as 0.05"),
        ({"errors": [0.1]}, "one error for each size"),
        ({"form": "poison"}, "Did you mean 'poisson'"),
        ({"dimension": 0}, "whole number"),
    ],
)
def test_bad_input_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        fit_law(**{"sizes": [10, 20], "errors": [0.2, 0.1], "dimension": 2} | changes)


def test_an_error_that_no_size_reaches_is_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        Law(2, 1.0).size_for(0)
