import numpy as np
import pytest
from numpy.testing import assert_array_equal

from enoughdata._errors import InputError
from enoughdata.data import make_mixture, make_teacher


def test_a_teacher_is_linear_up_to_its_label_noise():
    X, clean = make_teacher(4000, inputs=5, outputs=3)
    same, noisy = make_teacher(4000, inputs=5, outputs=3, label_noise=2)
    assert_array_equal(X, same)
    assert np.linalg.matrix_rank(np.hstack([X, clean])) == 5
    assert (noisy - clean).std() == pytest.approx(2, rel=0.03)
    assert_array_equal(
        make_teacher(4000, inputs=5, outputs=3, task="classification")[1], clean.argmax(axis=1)
    )


@pytest.mark.parametrize("distance", [0.76, 13.82])
def test_a_mixture_is_balanced_and_has_its_class_distance(distance):
    X, y = make_mixture(100_000, distance=distance, inputs=6)
    assert np.bincount(y).tolist() == [50_000, 50_000]
    assert np.linalg.norm(X[y == 0].mean(axis=0) - X[y == 1].mean(axis=0)) == pytest.approx(
        distance, rel=0.03
    )


def test_a_class_has_three_components_of_unit_variance():
    X, y = make_mixture(20_000, distance=14, inputs=6)
    spread = np.linalg.eigvalsh(np.cov(X[y == 0].T))
    assert spread[:4] == pytest.approx(1, abs=0.08)
    assert spread[4] > 2  # three means span a plane


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="outputs must be a whole number, 2 or more"):
        make_teacher(10, outputs=1, task="classification")
    with pytest.raises(InputError, match="distance must be 0 or more"):
        make_mixture(10, distance=-1)
