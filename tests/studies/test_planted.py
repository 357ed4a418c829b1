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


@pytest.fixture
def run(tmp_path, monkeypatch):
    def with_noise(sigma, row="faint-noise"):
        (row,) = (one for one in STUDIES[NAME].rows if one.name == row)
        small = replace(row.smoke, repeats=5, sizes=(10, 20, 50), test_examples=400, noise_sigma=sigma)
        monkeypatch.setitem(STUDIES, NAME, replace(STUDIES[NAME], rows=[replace(row, smoke=small)]))
        return run_study(NAME, tmp_path, scale="smoke", n_jobs=1, progress=False)

    return with_noise


def test_a_planted_effect_is_reproduced(run):
    assert finding_of(run(3.0), HARM) == ("reproduced", "holds")


def test_it_is_conditional_in_a_row_that_departs_from_the_paper(run):
    assert finding_of(run(3.0, "variance-reading"), HARM) == ("conditional", "holds")


def test_it_is_counted_apart_in_a_row_of_our_own(run):
    assert all(claim["extension"] for claim in run(3.0, "strong-noise")["claims"])


def test_a_planted_null_is_negligible(run, monkeypatch):
    monkeypatch.setattr(tables, "add_columns", lambda X, *_, **__: X)
    assert finding_of(run(3.0), HARM) == ("negligible", "fails")


def test_a_model_that_only_guesses_gives_no_verdict(run, monkeypatch):
    monkeypatch.setattr(
        MinimumNormClassifier, "predict", lambda self, X: self.classes_[np.arange(len(X)) % 2]
    )
    result = run(3.0)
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
