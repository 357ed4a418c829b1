"""Each study at smoke scale on tiny files, and the parts of its design that a wrong result would not show."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_data import dog_files, dog_lists, pack

from enoughdata._errors import InputError
from enoughdata.studies import list_studies, run_study
from enoughdata.studies._foes import digits
from enoughdata.studies._foes.activations import ring_maxima
from enoughdata.studies._run import STUDIES
from enoughdata.studies._sweeps import STARTS, Parts, Sweep, draw_balanced

WITHOUT_TORCH = ("linear-regression", "linear-classification", "label-noise", "nearest-neighbour-law")


def run(name, out, data, **options):
    return run_study(name, out, scale="smoke", data=data, n_jobs=1, device="cpu", progress=False, **options)


def first_sweep(name, data, seed=0, **changes):
    pytest.importorskip("torch")
    study = STUDIES[name]
    settings = replace(study.rows[0].smoke, **changes)
    sweeps = study.sweeps(settings, study.load(settings, data).data, seed)
    return next(sweep for sweep in sweeps if isinstance(sweep, Sweep))


@pytest.mark.parametrize("name", list_studies())
def test_a_study_runs_and_judges_every_claim(name, data, tmp_path, monkeypatch):
    # After one epoch nearly every network counts as dead, and would be trained three times. The next test does that.
    monkeypatch.setattr("enoughdata.studies._sweeps._LEAST_PROGRESS", -np.inf)
    if name not in WITHOUT_TORCH:
        pytest.importorskip("torch")
    study = STUDIES[name]
    result = run(name, tmp_path, data, rows=[study.rows[0].name] * (len(study.rows) > 1))
    assert json.loads((tmp_path / "result.json").read_bytes(), parse_constant=pytest.fail) == result
    assert [claim["claim"] for claim in result["claims"]] == [claim.text for claim in study.claims]
    for claim in result["claims"]:
        assert "did not measure" not in claim["measured"]
        assert all(check["passed"] for check in result["checks"]) or claim["finding"] == "not tested"
    (row,) = result["rows"]
    assert all(np.shape(values)[-1] == study.rows[0].smoke.repeats for values in row["measurements"].values())
    assert {"repeats", "network width"} & {change["setting"] for change in row["departures"]}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 1 + (study.examples is not None) + (name == "sample-complexity")


def test_an_inspection_restarts_dead_networks_and_is_resumed(data, tmp_path):
    pytest.importorskip("torch")
    first, second = (run("activations", tmp_path, data)["rows"][0] for _ in range(2))
    assert (first["reused"], second["reused"], second["fits"]) == (0, 8, 8)
    assert first["measurements"] == second["measurements"]
    starts = [values for name, values in first["measurements"].items() if name.endswith(STARTS)]
    assert np.max(starts) == 3


def test_the_pretrained_row_says_what_its_encoder_has_seen(data, tmp_path, monkeypatch):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)  # where a folder of the encoder's name takes the place of a download
    (tmp_path / "microsoft" / "resnet-50").mkdir(parents=True)
    with pytest.raises(InputError, match=r"could not be loaded.* rows="):
        run("dogs", tmp_path / "out", data, rows=["pretrained"])
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[32], depths=[1])
        transformers.ResNetModel(config).save_pretrained("microsoft/resnet-50")
    (row,) = run("dogs", tmp_path / "out", data, rows=["pretrained"])["rows"]
    assert "has seen ImageNet" in row["notes"][-1]
    assert np.mean(row["measurements"]["cropped"]) > 0.9  # red against blue


def test_the_first_layers_are_those_of_table_1():
    settings = STUDIES["natural-mnist"].rows[0].paper
    assert list(settings.layers(80).values()) == [(9, 6), (27, 18), (14, 9), (7, 5), (3, 2)]


def test_test_digits_never_get_a_training_scene():
    scenes = np.linspace(0.1, 0.9, 8)[:, None, None] * np.ones((4, 4))
    images = digits.in_scenes(Parts(*[np.zeros((100, 2, 2))] * 3), scenes, 2, 4, seed=0)
    train, validation, test = ({image[0, 0] for image in part} for part in images)
    assert (len(train), len(test)) == (6, 2)
    assert not test & (train | validation)


def test_rings_go_from_the_edge_to_the_centre():
    maps = np.zeros((3, 2, 5, 5))
    maps[0, 0, 2, 2], maps[0, 1, 0, 4], maps[0, 1, 1, 1] = 4, 2, 1
    maps[1, 0, 2, 0], maps[1, 0, 2, 1] = 3, 6
    assert_allclose(ring_maxima(maps), [[0.5, 0, 0.25, 0, 1], [0, 0.5, 0, 1, 0], [0, 0, 0, 0, 0]])


def test_dogs_follow_the_official_lists(tmp_path):
    pack(tmp_path / "stanford-dogs", dog_files() | dog_lists(tested=3))
    _, X = first_sweep("dogs", tmp_path, most_photos_of_a_breed=None).variants["masked"]
    assert sorted(X.test.rows) == [0, 1, 2, 16, 17, 18]
    assert not set(X.test.rows) & {*X.train.rows, *X.validation.rows}
    assert_allclose(X.train[0][0, -1], [-123.68, -116.78, -103.94])


def test_sentences_lose_punctuation_and_gain_their_neutral_phrases(data):
    variants = first_sweep("sst2", data).variants
    plain, padded = (variants["CNN", share][1].train[0] for share in ("none", "all"))
    # "the film is good", then "the", "film", "the film" and "is".
    assert_array_equal(padded, plain[[0, 1, 2, 3, 0, 1, 0, 1, 2]])


def test_the_three_distances_share_their_labels(data):
    sweep = first_sweep("mlp-mixtures", data, test_examples=4000)
    for (_, distance, added), (_, X) in sweep.variants.items():
        if not any(added):
            gap = X.test[sweep.y.test == 0].mean(axis=0) - X.test[sweep.y.test == 1].mean(axis=0)
            assert np.linalg.norm(gap) == pytest.approx(distance, rel=0.15)


def test_a_draw_is_balanced_disjoint_and_new_for_each_seed():
    y = np.repeat(["a", "b"], [30, 70])
    rows = draw_balanced(y, 10, 6, 9, seed=0)
    assert [np.unique(part, return_counts=True)[1].tolist() for part in rows.of(y)] == [
        [10, 10],
        [3, 3],
        [4, 5],
    ]
    assert len(set(np.concatenate(rows))) == 35
    assert set(rows.test) != set(draw_balanced(y, 10, 6, 9, seed=1).test)
    with pytest.raises(InputError, match="needs 32 examples of each class, and 'a' has 30"):
        draw_balanced(y, 25, 6, 9, seed=0)
