"""Audits of images from Python."""

import json
from itertools import count

import numpy as np
import pytest
from fake_images import BOX, scenes
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

import enoughdata as ed
from enoughdata._images import image_set as _features
from enoughdata._images import models as _learners
from enoughdata._images import models as _models
from enoughdata._images.image_set import ImageSet, View
from enoughdata._images.models import Centred, overlap
from enoughdata._running.runner import Runner

pytestmark = pytest.mark.usefixtures("main_stages_only")

QUICK = {"repeats": 2, "sizes": [12, 24, 48], "n_jobs": 1}


@pytest.fixture(scope="module")
def audited():
    images, y = scenes(150)
    options = {"repeats": 3, "sizes": [15, 40, 120], "n_jobs": 1, "boxes": np.tile(BOX, (150, 1))}
    return ed.audit(images, y, "linear", goal=0.99, **options)


def test_the_background_is_found_and_costs_labels(audited):
    found = audited.to_dict()["dimensions"]
    assert (found["verdicts"]["window"], found["verdicts"]["background"]) == ("necessary", "unrelated")
    assert found["cost"]["low"] > 1.5
    assert found["signal"]["window"] == "fixed"
    assert found["signal"]["background"] > 0.75
    assert found["signal"]["overlap"]["windows"] > 0.4
    assert found["signal"]["overlap"]["whole"] == pytest.approx(64 / 1024)
    assert audited.decision.sentence.startswith(
        "Crop away the background"
    ) or "Crop away the background first" in str(audited)


def test_masking_a_noisy_background_is_worth_labels_and_centring_what_never_moves_is_not(audited):
    boxes = audited.to_dict()["dimensions"]["boxes"]
    assert list(boxes["cases"]) == ["masked", "centred", "half", "cropped"]
    assert boxes["background"] == pytest.approx(1 - 64 / 1024)
    assert boxes["cases"]["masked"]["low"] > 1.5
    assert boxes["cases"]["centred"]["step"]["value"] == pytest.approx(1)


def test_the_report_is_strict_json_of_format_1_and_renders_again(audited, tmp_path):
    audited.save(tmp_path)
    summary = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    assert (summary["format_version"], summary["kind"]) == (1, "images")
    assert (summary["data"]["rows"], summary["data"]["columns"]) == (150, 1024)
    page = ed.Report.load(tmp_path).to_html()
    assert page == (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count('alt="Its map of relevance"') == 6
    assert "&lt;b&gt;$cow" in page
    assert "<b>" not in page


def test_labels_that_say_nothing_leave_the_images_whole():
    images, y = scenes(80)
    found = ed.audit(images, np.random.default_rng(1).permutation(y), "linear", **QUICK).to_dict()[
        "dimensions"
    ]
    assert set(found["verdicts"].values()) == {"undecided"}
    assert found["cost"] is None
    assert found["signal"]["background"] == 0


@pytest.mark.parametrize(("stripe", "lowest"), [(1, 32), (8, 4)])
def test_the_lowest_resolution_is_that_of_the_pattern(stripe, lowest, known_window):
    y, stripes = np.arange(60) % 2, np.tile(np.arange(32) // stripe % 2, (32, 1))
    images = (
        np.where(y[:, None, None], stripes, stripes.T) / 4
        + np.random.default_rng(0).random((60, 32, 32)) * 0.7
    )
    assert ed.audit(images, y, "linear", **QUICK).to_dict()["dimensions"]["resolution"]["lowest"] == lowest


def test_every_form_of_the_same_images_gives_the_same_curve(tmp_path, known_window):
    images, y = scenes(60)
    paths = [tmp_path / f"{row}.png" for row in range(60)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    forms = [images, images[:, None] / 255, list(images), list(map(Image.fromarray, images)), paths]
    options = QUICK | {"sizes": [12, 48]}
    curves = [ed.audit(form, y, "linear", **options).to_dict()["curve"]["scores"] for form in forms]
    assert curves == curves[:1] * len(forms)


def test_a_sample_is_measured_and_everything_is_counted(known_window):
    images, y = scenes(300)
    summary = ed.audit(
        images, y, "linear", sample=60, repeats=2, n_jobs=1, slice_by=np.arange(300) % 2
    ).to_dict()
    assert (summary["data"]["rows"], summary["forecast"]["have"]) == (300, 300)
    assert (summary["curve"]["sizes"][-1], summary["method"]["test_rows"]) == (48, 60)
    assert summary["curve"]["now"]["n"] == 300
    assert [part["rows"] for part in summary["forecast"]["classes"]] == [20, 20, 20]
    assert sum(part["rows"] for part in summary["forecast"]["slices"]) == 60
    assert "a sample of 60 of the 300 images" in " ".join(summary["warnings"])


def test_a_budget_that_is_spent_still_gives_a_report():
    report = ed.audit(*scenes(80), "linear", budget=1e-6, n_jobs=1)
    assert report.to_dict()["dimensions"]["signal"] is None
    assert "The time budget ran out before the place of the signal" in str(report)
    assert "Which part of the images matters was not measured" in report.to_html()


def test_a_number_is_predicted_from_images_of_mixed_sizes_with_a_test_set():
    rng = np.random.default_rng(0)
    y = rng.random(90)
    images = [level * 0.8 + rng.random((rng.integers(10, 14), 16, 3)) / 5 for level in y]
    summary = ed.audit(images[:60], y[:60], "linear", test=(images[60:], y[60:]), **QUICK).to_dict()
    assert (summary["data"]["task"], summary["method"]["test_rows"]) == ("regression", 30)
    assert summary["curve"]["now"]["value"] > 0.95


class Bare:
    """It has two methods, and nothing else of scikit-learn's."""

    def fit(self, X, y):
        assert X.shape[1:] == (32, 32)
        assert 0.5 < X.max() <= 1
        self.model_ = LogisticRegression().fit(X.reshape(len(X), -1), y)
        return self

    def predict(self, X):
        return self.model_.predict(X.reshape(len(X), -1))


@pytest.mark.parametrize("model", [Bare, LogisticRegression()])
def test_an_own_model_gets_floats_of_one_shape_even_when_they_are_too_many_to_hold(
    model, monkeypatch, known_window
):
    monkeypatch.setattr(_learners, "HELD_VALUES", 1000)
    summary = ed.audit(*scenes(80), model, **QUICK).to_dict()
    assert "fits failed" not in " ".join(summary["warnings"])
    assert summary["dimensions"]["cost"]["score_after"] > 0.9


def test_an_own_module_gets_channels_first(known_window):
    torch = pytest.importorskip("torch")

    def build(input_shape, n_outputs):
        assert input_shape == (3, 6, 5)
        return torch.nn.Sequential(torch.nn.Conv2d(3, n_outputs, (6, 5)), torch.nn.Flatten())

    y = np.arange(60) % 3
    images = np.eye(3)[y][:, None, None] * 0.9 + np.random.default_rng(0).random((60, 6, 5, 3)) / 10
    for model in build, build((3, 6, 5), 3):
        assert ed.audit(images, y, model, sizes=[48], repeats=1, n_jobs=1).to_dict()["curve"]["scores"] == [
            [1]
        ]


@pytest.mark.parametrize("model", ["auto", "cnn"])
def test_networks_learn_small_grey_images(model, known_window):
    pytest.importorskip("torch")
    y = np.arange(60) % 2
    images = (y[:, None, None] == np.eye(7)) * 0.8 + np.random.default_rng(0).random((60, 7, 7)) / 5
    summary = ed.audit(images, y, model, sizes=[48], repeats=1, n_jobs=1).to_dict()
    assert summary["method"]["model"].endswith("(mlp)" if model == "auto" else "(cnn)")
    assert summary["curve"]["scores"] == [[1]]


def test_without_the_extra_the_default_learns_from_pixels_and_says_so(monkeypatch, known_window):
    monkeypatch.setattr(_models, "find_spec", lambda name: None)
    images, y = scenes(60, colour=True)
    summary = ed.audit(images, y, **QUICK).to_dict()
    assert summary["method"]["model"] == "A linear model on 32 × 32 colour pixels (linear)"
    assert "enoughdata[pretrained]" in " ".join(summary["warnings"])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"model": "./nowhere/encoder"}, "model='linear'"),
        ({"model": "forest"}, "no model 'forest'"),
        ({"groups": "patient"}, "no columns"),
        ({"boxes": [[0, 0, 4, 4]]}, r"shape \(60, 4\)"),
        ({"boxes": np.tile([40, 0, 50, 4], (60, 1))}, "Box 0 is empty or outside"),
        ({"image_size": 0}, "image_size must"),
        ({"sample": 5}, "sample must"),
        ({"y": [0, 1]}, "60 rows but y has 2"),
        ({"X": np.zeros((60, 5)), "sample": 50}, "sample= does not apply to X: it is for images"),
    ],
)
def test_faults_are_explained(options, said):
    images, y = scenes(60)
    with pytest.raises(ed.InputError, match=said):
        ed.audit(**{"X": images, "y": y, "model": "linear"} | options)


def test_an_interrupted_run_resumes_and_added_images_repeat_no_work(tmp_path):
    images, made, calls = scenes(50)[0], [], count()

    def make(views):
        if next(calls) == 2:
            raise KeyboardInterrupt
        made.extend(views)
        return _features.stacked(views)

    def look(rows):
        seen = ImageSet.of(images[rows]).seen(np.arange(len(rows)), View(32, 32, grey=True))
        with Runner(store=tmp_path, n_jobs=1) as runner:
            return _features.for_each_image(seen, make, [], runner, together=8, label="")

    with pytest.raises(KeyboardInterrupt):
        look(np.arange(40))
    assert len(made) == 16
    look(np.arange(40))
    shuffled = np.random.default_rng(0).integers(50, size=200)
    assert np.array_equal(look(shuffled)["inputs"], images[shuffled])
    assert len(made) == len({*range(40), *shuffled})


def test_rotating_wide_rows_changes_no_prediction():
    images, y = scenes(60)
    models = [
        Pipeline([("centre", Centred(rotate)), ("model", LogisticRegression(tol=1e-8))]) for rotate in (0, 1)
    ]
    plain, rotated = (model.fit(images[:40], y[:40]).predict_proba(images[40:]) for model in models)
    assert models[1][-1].n_features_in_ < 40
    assert rotated == pytest.approx(plain, abs=1e-3)


def test_overlap_is_intersection_over_union():
    windows = np.array([[0, 0, 0.5, 1], [0, 0, 0.2, 0.2]])
    assert overlap(windows, np.array([[0.25, 0, 1, 1], [0.5, 0.5, 1, 1]])) == pytest.approx([0.25, 0])
