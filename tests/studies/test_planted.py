"""A study's verdicts on fits whose truth is known: an effect, no effect, and rows that are invalid."""

from dataclasses import replace

import numpy as np
import pytest

from enoughdata.studies import run_study
from enoughdata.studies._foes import tables
from enoughdata.studies._result import judged, row_record
from enoughdata.studies._run import STUDIES
from enoughdata.studies._sweeps import DEAD, name_of
from enoughdata.theory import MinimumNormClassifier

NAME = "linear-classification"
HARM = "Unrelated dimensions lower"


def finding_of(result, beginning):
    claim = next(claim for claim in result["claims"] if claim["claim"].startswith(beginning))
    return claim["finding"], claim["verdict"]


def with_strong_noise(row_name):
    """The study with one of its rows, made small, in which unrelated columns do real harm."""
    (row,) = (one for one in STUDIES[NAME].rows if one.name == row_name)
    small = replace(row.smoke, repeats=5, sizes=(10, 20, 50), test_examples=400, noise_sigma=3.0)
    return replace(STUDIES[NAME], rows=[replace(row, smoke=small)])


def run(out):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(STUDIES, NAME, with_strong_noise("faint-noise"))
        return run_study(NAME, out, scale="smoke", n_jobs=1, progress=False)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return run(tmp_path_factory.mktemp("planted"))


def judged_as(row_name, result):
    return judged(with_strong_noise(row_name), "smoke", [result["rows"][0] | {"row": row_name}])


def test_a_planted_effect_is_reproduced(planted):
    assert finding_of(planted, HARM) == ("reproduced", "holds")


def test_it_is_conditional_in_a_row_that_departs_from_the_paper(planted):
    assert finding_of(judged_as("variance-reading", planted), HARM) == ("conditional", "holds")


def test_it_is_counted_apart_in_a_row_of_our_own(planted):
    assert not all(claim["extension"] for claim in planted["claims"])
    assert all(claim["extension"] for claim in judged_as("strong-noise", planted)["claims"])


def test_a_planted_null_is_negligible(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "add_columns", lambda X, *_, **__: X)
    assert finding_of(run(tmp_path), HARM) == ("negligible", "fails")


def test_a_model_that_only_guesses_gives_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setattr(
        MinimumNormClassifier, "predict", lambda self, X: self.classes_[np.arange(len(X)) % 2]
    )
    result = run(tmp_path)
    assert {(claim["finding"], claim["verdict"]) for claim in result["claims"]} == {
        ("not tested", "inconclusive")
    }
    assert "clearly beat guessing" in result["claims"][0]["reason"]


def with_borders(noise, black, dead=0.0):
    """The CNN's harm from noise, where it scores 0.7 without any border."""
    study = STUDIES["synthetic-mnist"]
    luck = np.random.default_rng(0).normal(0, 0.003, (2, 1, 8))
    arrays = {DEAD: np.full(8, dead)}
    for model in ("CNN", "MLP"):
        arrays |= {
            name_of((model, *shape, "noise")): 0.7 + luck[0] for shape in [(28, 28), (160, 160), (80, 160)]
        }
        arrays[name_of((model, 28, 160, "noise"))] = noise + luck[0]
        if black:
            arrays[name_of((model, 28, 160, "black"))] = black + luck[1]
    result = judged(study, "laptop", [row_record(study.rows[0], "laptop", arrays)])
    return finding_of(result, "A border of noise lowers the CNN")[0]


def test_a_border_is_judged_against_black_and_only_with_live_fits():
    assert with_borders(noise=0.75, black=0.85) == "reproduced"
    assert with_borders(noise=0.85, black=0.85) == "negligible"
    assert with_borders(noise=0.75, black=None) == "not tested"
    assert with_borders(noise=0.75, black=0.85, dead=0.2) == "not tested"
