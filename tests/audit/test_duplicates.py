import io

import numpy as np
import pytest
from PIL import Image

import enoughdata as ed

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(100, 6)), np.arange(100) % 2
COPIES = X + RNG.normal(0, 1e-3, X.shape)


def near_warnings(X, y, model="linear", **options):
    report = ed.audit(X, y, model, only="forecast", repeats=2, sizes=3, n_jobs=1, progress=False, **options)
    return [warning for warning in report.to_dict()["warnings"] if "near-duplicates" in warning]


def test_near_duplicates_are_counted_unless_groups_keep_them_together():
    both, y = np.vstack([X, COPIES[:40], X[90:]]), np.r_[Y, Y[:40], Y[90:]]
    (warning,) = near_warnings(both, y)
    assert warning.startswith("40 of the 150 rows")
    assert "groups=" in warning
    assert not near_warnings(both, y, groups=np.r_[:100, :40, 90:100])
    assert near_warnings(both, y, groups=np.arange(150) // 2)


def test_a_test_set_is_compared_with_the_training_rows():
    (warning,) = near_warnings(X[:70], Y[:70], test=(COPIES[60:], Y[60:]))
    assert warning.startswith(("10 of the 40 test rows", "11 of the 40 test rows"))  # One is close by chance.
    assert not near_warnings(X[:70], Y[:70], test=(COPIES[70:], Y[70:]))


def test_texts_in_another_case_are_counted():
    texts = [
        " ".join(f"w{word}" for word in row) for row in np.random.default_rng(0).integers(0, 300, (100, 9))
    ]
    (warning,) = near_warnings(texts + [text.upper() for text in texts[:20]], np.r_[Y, Y[:20]], "tfidf")
    assert warning.startswith("20 of the 120 texts")


def test_images_that_were_resized_and_saved_again_are_counted():
    def saved_again(image):
        image.resize((24, 24)).save(file := io.BytesIO(), "JPEG", quality=60)
        return Image.open(file)

    pixels = np.random.default_rng(0).integers(0, 256, (60, 5, 5, 3), np.uint8)
    images = [Image.fromarray(small).resize((32, 32)) for small in pixels]
    (warning,) = near_warnings([*images, *map(saved_again, images[:12])], Y[:72])
    assert warning.startswith("12 of the 72 images")


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_the_effective_dimension_doubts_copies_across_its_split(noise):
    def doubts(**options):
        found = ed.effective_dimension(copied, np.tile(Y, 3), max_width=1, restarts=1, **options)
        return " ".join(found.doubts)

    copied = np.tile(X[:, :3], (3, 1)) + np.random.default_rng(0).normal(0, noise, (300, 3))
    assert "duplicates" in doubts()
    assert "duplicates" not in doubts(groups=np.arange(300) % 100)
