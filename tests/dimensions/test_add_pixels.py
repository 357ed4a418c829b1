import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from enoughdata._arrays import is_lazy
from enoughdata._errors import InputError
from enoughdata.dimensions import add_background, add_noise_border, treat_boxes, upscale

DIGITS = np.random.default_rng(0).integers(256, size=(40, 8, 8), dtype=np.uint8)


def test_a_noise_border_surrounds_the_untouched_image():
    images = np.asarray(add_noise_border(DIGITS, 40))
    assert images.dtype == np.float32
    assert_allclose(images[:, 16:24, 16:24], DIGITS / 255, atol=1e-7)
    border = images[:, :16]
    assert border.min() >= 0
    assert border.mean() == pytest.approx(0.2 * np.sqrt(2 / np.pi), rel=0.02)
    assert abs(np.corrcoef(border[0].ravel(), border[1].ravel())[0, 1]) < 0.15


def test_an_image_is_the_same_whenever_and_however_it_is_read():
    images = add_noise_border(DIGITS, 12)
    assert_array_equal(images[39], images[-1])
    assert_array_equal(images[[5, 2]][1], list(images)[2])
    assert not np.array_equal(images[0], add_noise_border(DIGITS, 12, random_state=1)[0])
    with pytest.raises(IndexError):
        images[40]


def test_images_are_made_on_demand():
    class Endless:
        reads = 0

        def __len__(self):
            return 10**9

        def __getitem__(self, index):
            self.reads += 1
            return DIGITS[index % 40]

    source = Endless()
    images = add_noise_border(upscale(source, 20), 200)
    assert is_lazy(images)
    assert images[123_456_789].shape == (200, 200)
    assert source.reads <= 3


def test_upscaling_is_bicubic_and_stays_in_range():
    smooth = np.outer(*[np.linspace(0.3, 0.8, 8) ** 2] * 2)
    fine = (np.arange(32) + 0.5) / 4 - 0.5
    # A cubic kernel reproduces a parabola away from the edges; a bilinear one would miss by 1e-3.
    expected = np.outer(*[(0.3 + fine * 0.5 / 7) ** 2] * 2)
    assert_allclose(upscale([smooth], 32)[0][8:24, 8:24], expected[8:24, 8:24], atol=1e-5)
    sharp = upscale(DIGITS > 128, 30)[0]
    assert (sharp.min(), sharp.max()) == (0, 1)


def test_a_background_is_a_grey_scene_drawn_at_random():
    red, green = np.zeros((2, 30, 50, 3), np.uint8)
    red[:, 10:40, 0] = green[:, 10:40, 1] = 255  # only the middle square is coloured
    images = np.asarray(add_background(DIGITS, [red, green], size=20))
    assert_allclose(images[:, 6:14, 6:14], DIGITS / 255, atol=1e-7)
    assert_allclose(np.unique(images[:, :6].round(3)), [0.299, 0.587], atol=1e-6)


def test_a_colour_image_gets_a_colour_background():
    scene = Image.new("RGB", (9, 9), "blue").convert("P")
    image = add_background(np.zeros((1, 2, 2, 3)), [scene], size=6)[0]
    assert image[0, 0].tolist() == [0, 0, 1]
    assert image[3, 3].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("case", "rows", "columns", "outside"),
    [
        ("original", (4, 16), (2, 10), 0.2),
        ("masked", (4, 16), (2, 10), 0),
        ("centred", (14, 26), (16, 24), 0),
        ("half", (10, 30), (10, 30), 0),
        ("cropped", (0, 40), (0, 40), 1),
    ],
)
def test_the_five_box_cases(case, rows, columns, outside):
    photo = np.full((40, 80, 3), 0.2)
    photo[4:16, 4:20] = 1
    treated = treat_boxes([photo], [[4, 4, 20, 16]], case, size=40)[0]
    expected = np.zeros((40, 40, 3), bool)
    expected[slice(*rows), slice(*columns)] = True
    assert_array_equal(treated > 0.6, expected)
    assert treated[-1, -1, 0] == pytest.approx(outside)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: add_noise_border(DIGITS, 6), "at least 8"),
        (lambda: upscale(DIGITS.astype(float), 9), "from 0 to 1"),
        (lambda: upscale(np.full((1, 4, 4), np.nan), 9), "from 0 to 1"),
        (lambda: upscale(DIGITS[0], 9), "sequence of images"),
        (lambda: upscale(np.zeros((2, 3, 9, 9)), 9), "channels last"),
        (lambda: upscale([], 9), "no images"),
        (lambda: add_background(DIGITS, []), "no scenes"),
        (lambda: treat_boxes(DIGITS, [[0, 0, 4, 4]], "masked"), r"shape \(40, 4\)"),
        (lambda: treat_boxes(DIGITS[:1], [[4, 4, 2, 2]], "masked"), "is empty"),
        (lambda: treat_boxes(DIGITS[:1], [[9, 9, 12, 12]], "masked"), "outside its image"),
        (lambda: treat_boxes(DIGITS[:1], [[0, 0, 4, 4]], "centered"), "Did you mean 'centred'"),
    ],
)
def test_bad_input_is_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        make()
