import json
from functools import cache

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import enoughdata as ed
from enoughdata import AutoCrop, Foveate
from enoughdata._arrays import LazyRows
from enoughdata._errors import InputError
from enoughdata._images.crop.basics import Focus, as_classes, left_out_errors, one_hot, sample_rows
from enoughdata._images.crop.fixed import heaviest, inside
from enoughdata._images.crop.moving import Search, exact_peaks
from enoughdata._images.crop.patches import learn_from_patches, pool_windows

BOX = (40, 6, 56, 22)


def scenes(count, seed=0, *, moving=False, blended=False, classes=5):
    """16-pixel digits on clouds of 48 × 64, their labels and their boxes."""
    digits, rng = load_digits(n_class=classes), np.random.default_rng(seed)
    rows = np.concatenate(
        [
            rng.choice(np.flatnonzero(digits.target == c), count // classes, replace=False)
            for c in range(classes)
        ]
    )
    clouds = ndimage.gaussian_filter(rng.standard_normal((len(rows), 48, 64)), (0, 2.5, 2.5))
    images = np.clip(0.4 + 0.2 * clouds / clouds.std(), 0, 1)
    corners = rng.integers(0, [49, 33], (len(rows), 2)) if moving else np.tile(BOX[:2], (len(rows), 1))
    boxes = np.hstack([corners, corners + 16])
    for image, box, digit in zip(images, boxes, digits.images[rows], strict=True):
        image[inside(box)] = np.maximum(np.kron(digit / 16, np.ones((2, 2))), image[inside(box)] * blended)
    return np.rint(255 * images).astype(np.uint8), digits.target[rows], boxes


def overlap(windows, boxes):
    shared = np.minimum(windows[:, 2:], boxes[:, 2:]) - np.maximum(windows[:, :2], boxes[:, :2])
    shared = np.maximum(shared, 0).prod(axis=1)
    return np.mean(shared / (sum((b[:, 2:] - b[:, :2]).prod(axis=1) for b in (windows, boxes)) - shared))


def flatten(images):
    return images.reshape(len(images), -1) / 255


def model(*steps):
    return make_pipeline(*steps, FunctionTransformer(flatten), RidgeClassifier())


@cache
def following():
    return AutoCrop().fit(*scenes(200, moving=True)[:2])


@cache
def foveating():
    """A second fit to the images of `following`, through a clone, which could not write to them."""
    X, y, _ = scenes(200, moving=True)
    X.flags.writeable = False
    return clone(Foveate()).fit(X, y)


def test_an_inset_that_stays_is_cut_out_exactly():
    X, y, _ = scenes(25)
    crop = AutoCrop().fit(X, y)
    assert crop.decision_ == "fixed"
    assert crop.windows(X[:2]).tolist() == [list(BOX)] * 2
    assert crop.transform(X).dtype == np.uint8
    assert np.array_equal(crop.transform(X), X[:, *inside(BOX)])
    relevance = crop.relevance(X)[0]
    assert relevance[inside(BOX)].mean() > 10 * relevance[24:].mean()


def test_an_object_with_no_outline_is_found_from_the_labels():
    X, y, boxes = scenes(40, blended=True)
    assert overlap(AutoCrop().fit(X, y).windows(X), boxes) > 0.55


def test_a_frame_that_says_nothing_is_not_the_window():
    X, y, boxes = scenes(40, blended=True)
    X[:, 26:44, 4:22] = np.random.default_rng(0).integers(0, 256, (40, 1, 1))
    assert overlap(AutoCrop().fit(X, y).windows(X), boxes) > 0.55


def test_no_place_that_matters_is_cut_away():
    X, y, _ = scenes(60, blended=True)
    X[:, 30:38, 44:52] = 60 * y[:, None, None]
    left, top, right, bottom = AutoCrop().fit(X, y).windows(X[:1])[0]
    assert (left <= 44, top <= 8, right >= 52, bottom >= 37) == (True,) * 4


def test_an_object_that_moves_is_followed_in_new_images():
    X, _, boxes = scenes(50, seed=1, moving=True)
    assert following().decision_ == "moving"
    assert overlap(following().windows(X), boxes) > 0.55
    relevance = following().relevance(X)
    peaks = np.column_stack(np.unravel_index(relevance.reshape(50, -1).argmax(axis=1), relevance.shape[1:]))
    assert np.median(np.abs(peaks[:, ::-1] * 64 / relevance.shape[2] - boxes[:, :2] - 8)) <= 3


@pytest.mark.parametrize(("count", "moving"), [(10, False), (30, False), (80, False), (80, True)])
def test_shuffled_labels_leave_images_whole(count, moving):
    X, y, _ = scenes(count, moving=moving)
    crop = AutoCrop().fit(X, np.random.default_rng(0).permutation(y))
    assert crop.decision_ == "whole"
    assert np.array_equal(crop.transform(X), X)


def test_an_object_that_fills_the_image_stays_whole():
    X, y, _ = scenes(100)
    assert AutoCrop().fit(X[:, *inside(BOX)], y).decision_ == "whole"


def test_copies_of_one_image_are_no_evidence():
    X, _, _ = scenes(10, blended=True)
    X[:, :, :32] = 100
    source = np.repeat(np.arange(10), 8)
    assert AutoCrop().fit(X[source], source % 2, groups=source).decision_ == "whole"


@pytest.mark.parametrize(
    "y", [[0] * 10, list("abcdefghij"), [0, 0, *[None] * 8]], ids=["one", "all", "missing"]
)
def test_labels_with_nothing_to_compare_leave_images_whole(y):
    assert AutoCrop().fit(scenes(10)[0], y).decision_ == "whole"


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (8, 8), (9, 300), (300, 9, 2), (24, 24, 4)])
@pytest.mark.parametrize("most", [1, 256], ids=["blank", "noise"])
def test_odd_images_pass_through(shape, most):
    X = np.random.default_rng(0).integers(0, most, (44, *shape), np.uint8)
    assert np.array_equal(AutoCrop().fit_transform(X, np.arange(44) % 2), X)


def test_a_quantity_is_a_target_too():
    X, _, _ = scenes(60, classes=1)
    X, y = X[:, :, :40].copy(), np.random.default_rng(0).random(60)
    X[:, 30:40, 5:15] = 255 * y[:, None, None]
    assert overlap(AutoCrop().fit(X, y).windows(X[:1]), np.array([[5, 30, 15, 40]])) > 0.7


def test_targets_become_classes():
    assert as_classes(np.arange(20) % 10, 20, None).tolist() == [*range(10)] * 2
    assert np.bincount(as_classes(np.linspace(0, 1, 60), 60, None)).tolist() == [10] * 6
    steering = np.r_[-np.arange(1, 9) / 9, np.zeros(44), np.arange(1, 9) / 9]
    assert np.bincount(as_classes(steering, 60, None)).tolist() == [8, 44, 8]


def test_a_sample_keeps_the_rare_class_and_leaves_out_the_lone_one():
    classes = np.array([0] * 500 + [1] * 5 + [2, -1])
    rows, labels = sample_rows(classes, 30, np.random.default_rng(0))
    assert np.bincount(classes[rows]).tolist() == np.bincount(labels).tolist() == [25, 5]


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X / 255,
        lambda X: (X.astype(np.float32) - 100) / 50,
        lambda X: X.astype(np.uint16) * 257,
        lambda X: X.astype(int),
        lambda X: X[..., None],
        lambda X: np.stack([X, 255 - X // 2, X], axis=3),
    ],
    ids=["unit", "standardised", "uint16", "int", "one channel", "colour"],
)
def test_pixels_keep_their_type_and_values(convert):
    X, y, _ = scenes(25)
    cropped = AutoCrop().fit_transform(X := convert(X), y)
    assert cropped.dtype == X.dtype
    assert np.array_equal(cropped, X[:, *inside(BOX)])


def test_a_lazy_sequence_of_mixed_sizes_and_modes_gives_one_shape():
    X, y, _ = scenes(25)
    mixed = [
        Image.fromarray(x).resize((128, 96), 0).convert("RGB") if i % 4 == 1 else x for i, x in enumerate(X)
    ]
    images = LazyRows(mixed, np.arange(25))
    crop = AutoCrop().fit(images, y)
    assert crop.windows(images)[:2].tolist() == [list(BOX), [2 * side for side in BOX]]
    assert np.array_equal(crop.transform(images), np.repeat(X[:, *inside(BOX), None], 3, axis=3))
    assert AutoCrop(size=5).fit_transform(images, y).shape == (25, 5, 5, 3)


def test_it_saves_labels_inside_a_learning_curve():
    X, y, _ = scenes(150, blended=True)
    whole, cropped = (
        ed.learning_curve(one, X, y, sizes=[25], repeats=2, n_jobs=1).autc()
        for one in (model(), model(AutoCrop()))
    )
    assert cropped > whole + 0.1


def test_the_same_seed_gives_the_same_windows_and_the_images_are_untouched():
    X, _, _ = scenes(200, moving=True)
    assert np.array_equal(foveating().windows(X), following().windows(X))


@pytest.mark.parametrize(
    ("images", "y", "message"),
    [
        (np.zeros((4, 64)), [0, 0, 1, 1], r"shape \(64,\)"),
        (np.zeros((4, 3, 9, 9)), [0, 0, 1, 1], "up to 4 channels"),
        (np.full((4, 9, 9), np.nan), [0, 0, 1, 1], "missing or infinite"),
        (["a.png", "b.png"], [0, 1], "read_images"),
        ("photos", [0, 1], "this is a str"),
        ([], [], "no images"),
        (np.zeros((4, 9, 9)), None, "learned from labels"),
        (np.zeros((4, 9, 9)), [0, 1], "each of the 4 images"),
        (np.zeros((4, 9, 9)), np.full((4, 2), 2.5), "one label or number"),
        (np.zeros((4, 9, 9)), [np.nan] * 4, "Every label is missing"),
    ],
)
def test_bad_input_is_refused(images, y, message):
    with pytest.raises(InputError, match=message):
        AutoCrop().fit(images, y)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        AutoCrop().transform(np.zeros((1, 9, 9)))


def test_foveation_copies_the_window_and_averages_the_rest():
    X = np.random.default_rng(0).random((2, 20, 24))
    seen = Foveate(window=(8, 4, 12, 12), coarseness=4).fit_transform(X)
    assert seen.shape == (2, 1 + 8 + 2, 2 + 4 + 3)
    assert np.allclose(seen[:, 1:9, 2:6], X[:, 4:12, 8:12])
    assert np.allclose(seen[:, -1, 0], X[:, 16:, :4].mean(axis=(1, 2)))
    assert np.allclose(seen[:, 0, 3], X[:, :4, 9].mean(axis=1))
    assert np.allclose(Foveate(window=(0, 4, 12, 20), coarseness=1).fit_transform(X), X)


def test_foveation_puts_a_moving_window_in_the_middle():
    X, _, _ = scenes(200, moving=True)
    seen = foveating().transform(X)
    sharp = following().transform(X)
    down, across = (np.subtract(seen.shape, sharp.shape) // 2)[1:]
    assert np.array_equal(seen[:, down:-down, across:-across], sharp)


@pytest.mark.parametrize("window", [(5, 5, 2, 9), (0, 0, 99, 9), (0.1, 0.1, 0.9, 0.9), (1, 2), "middle"])
def test_a_window_that_is_no_box_is_refused(window):
    with pytest.raises(InputError, match="no box in images 24 wide and 20 high"):
        Foveate(window=window).fit(np.zeros((2, 20, 24)))


def patch_features(count, seed=0):
    """Random patches, with a square of 3 × 3 that shares one direction and carries the class in another."""
    rng = np.random.default_rng(seed)
    patches, y = 0.5 * rng.standard_normal((count, 8, 8, 12)), np.arange(count) % 3
    patches[..., 10] += 3
    corners = rng.integers(0, 6, (count, 2))
    boxes = np.hstack([corners, corners + 3])
    for grid, box, label in zip(patches, boxes, y, strict=True):
        grid[*inside(box), [label, 11]] += 3
    return patches.astype(np.float16), y, boxes / 8


def test_patch_features_give_each_image_its_window():
    patches, _, boxes = patch_features(30, seed=1)
    windows = learn_from_patches(*patch_features(45)[:2]).windows(patches)
    assert overlap(windows, boxes) > 0.75
    assert pool_windows(patches, windows)[:, 11].mean() > 2.5


def test_patch_features_with_shuffled_labels_stay_whole():
    patches, y, _ = patch_features(45)
    windows = learn_from_patches(patches, np.random.default_rng(0).permutation(y)).windows(patches)
    assert np.allclose(pool_windows(patches, windows), patches.mean(axis=(1, 2), dtype=float), atol=1e-6)


def test_a_patch_counts_by_how_much_of_it_the_window_covers():
    patches = np.arange(4.0).reshape(1, 1, 4, 1)
    assert pool_windows(patches, np.array([[0.375, 0, 0.75, 1]])) == pytest.approx((0.5 * 1 + 2) / 1.5)


def test_every_focus_survives_json():
    (X, y, _), (patches, labels, _) = scenes(25), patch_features(45)
    for focus, inputs in [
        (AutoCrop().fit(X, y).focus_, X),
        (following().focus_, scenes(20, moving=True)[0]),
        (learn_from_patches(patches, labels), patches),
    ]:
        read = Focus.from_dict(json.loads(json.dumps(focus.to_dict(), allow_nan=False)))
        assert read.decision == focus.decision != "whole"
        assert np.allclose(read.windows(inputs), focus.windows(inputs))
    with pytest.raises(InputError, match="damaged"):
        Focus.from_dict({"kind": "StillFocus"})


def test_left_out_errors_are_those_of_refitting():
    rng = np.random.default_rng(0)
    classes = np.arange(12) % 3
    X, target = rng.standard_normal((12, 5)) + np.eye(5)[classes], one_hot(classes)
    refitted = [
        [
            (
                (Ridge(alpha).fit(np.delete(X, i, 0), np.delete(target, i, 0)).predict(X[[i]]) - target[i])
                ** 2
            ).sum()
            for i in range(12)
        ]
        for alpha in np.array([0.1, 1, 10, 100]) * X.var(axis=0).sum()
    ]
    assert left_out_errors(X, classes) == pytest.approx(min(refitted, key=sum))


def test_the_heaviest_rectangle_is_that_of_a_full_search():
    for weights in np.random.default_rng(0).standard_normal((10, 5, 6)):
        sums = [
            weights[t:b, le:r].sum() for b in range(6) for t in range(b) for r in range(7) for le in range(r)
        ]
        assert weights[inside(heaviest(weights))].sum() == pytest.approx(max(sums))


def test_a_search_is_a_correlation_that_does_not_wrap_around():
    rng = np.random.default_rng(0)
    channels, filters = rng.standard_normal((1, 2, 9, 12), np.float32), rng.standard_normal((1, 2, 5, 5))
    direct = sum(
        ndimage.correlate(c, f, mode="constant") for c, f in zip(channels[0], filters[0], strict=True)
    )
    assert np.allclose(Search(channels, 2).scores(filters)[0], direct, atol=1e-4)


def test_a_peak_is_found_between_cells():
    rows, columns = np.indices((8, 8))
    assert exact_peaks(-((rows - 2.3) ** 2 + (columns - 4.6) ** 2)[None])[0] == pytest.approx([2.3, 4.6])
