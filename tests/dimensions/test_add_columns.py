import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from enoughdata._errors import InputError
from enoughdata.dimensions import add_columns

X = np.random.default_rng(0).normal(size=(20_000, 3))


def frame_of(p, d, redundancy):
    return add_columns(np.eye(p), d, related_share=1, redundancy=redundancy)[:, p:].T


@pytest.mark.parametrize(
    ("noise", "mean", "variance", "covariance"),
    [("gaussian", 0, 4, 0), ("correlated", 0, 4, 2), ("salt_and_pepper", 1, 1, 0)],
)
def test_noise_has_its_moments_and_is_unrelated_to_the_table(noise, mean, variance, covariance):
    wide = add_columns(X, 4, noise=noise, scale=2)
    assert_array_equal(wide[:, :3], X)
    assert_allclose(wide[:, 3:].mean(axis=0), mean, atol=0.06)
    assert_allclose(np.cov(wide.T)[3:, 3:], np.where(np.eye(4), variance, covariance), atol=0.15)
    assert_allclose(np.cov(wide.T)[:3, 3:], 0, atol=0.06)


def test_salt_and_pepper_takes_two_values():
    assert np.unique(add_columns(X, 2, noise="salt_and_pepper", scale=3)[:, 3:]).tolist() == [0, 3]


def test_noise_is_not_the_data_that_the_same_seed_made():
    column = np.random.default_rng(0).standard_normal((500, 1))
    assert abs(np.corrcoef(add_columns(column, 1, random_state=0).T)[0, 1]) < 0.2


@pytest.mark.parametrize("noise", ["gaussian", "correlated", "salt_and_pepper"])
def test_fewer_noise_columns_are_the_first_of_more(noise):
    assert_array_equal(add_columns(X, 2, noise=noise), add_columns(X, 9, noise=noise)[:, :5])
    assert not np.array_equal(add_columns(X, 2, noise=noise), add_columns(X, 2, noise=noise, random_state=1))


def test_the_three_kinds_of_redundancy():
    tall, short = frame_of(6, 20, "tight_frame"), frame_of(6, 4, "tight_frame")
    assert_allclose(tall.T @ tall, 20 / 6 * np.eye(6), atol=1e-12)
    assert_allclose(short @ short.T, np.eye(4), atol=1e-12)
    assert_array_equal(frame_of(3, 7, "repeated"), np.eye(3)[[0, 1, 2, 0, 1, 2, 0]])
    assert frame_of(50, 400, "random").var() == pytest.approx(1 / 50, rel=0.05)


def test_a_mix_has_its_share_of_each():
    wide = add_columns(X[:50], 10, related_share=0.4)
    assert wide.shape == (50, 13)
    assert np.linalg.matrix_rank(wide) == 3 + 6
    assert np.linalg.matrix_rank(wide[:, [0, 1, 2, 9, 10, 11, 12]]) == 3


def test_a_data_frame_keeps_its_columns_and_index_and_no_name_is_taken_twice():
    table = pd.DataFrame({"noise_1": [1.0, np.nan], "n": [4, 5], "town": ["a", "b"]}, index=[7, 7])
    wide = add_columns(table, 4, related_share=0.5, redundancy="repeated")
    assert list(wide.columns[3:]) == ["noise_2", "noise_3", "redundant_1", "redundant_2"]
    pd.testing.assert_frame_equal(wide.iloc[:, :3], table)
    assert_array_equal(wide[["redundant_1", "redundant_2"]], [[1, 4], [np.nan, 5]])


@pytest.mark.parametrize("redundancy", ["tight_frame", "repeated"])
def test_a_sparse_table_gets_the_same_columns(redundancy):
    settings = {"related_share": 0.5, "redundancy": redundancy}
    wide = add_columns(sparse.csr_array(X[:9]), 6, **settings)
    assert_allclose(wide.toarray(), add_columns(X[:9], 6, **settings))


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (X, {"added": -1}, "whole number"),
        (X, {"added": 2.5}, "whole number"),
        (X, {"related_share": 50}, "from 0 to 1"),
        (X, {"scale": np.nan}, "scale must be"),
        (X, {"noise": "gausian"}, "Did you mean 'gaussian'"),
        (X[:, 0], {}, "Reshape"),
        ([["a"]], {}, "data frame for mixed columns"),
        (pd.DataFrame({"town": ["a"]}), {"related_share": 1}, "numeric column"),
        (pd.DataFrame({"a": [1], "age": [np.nan]}), {"related_share": 1}, "'age' have missing"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(table, settings, message):
    with pytest.raises(InputError, match=message):
        add_columns(table, **{"added": 2, **settings})
