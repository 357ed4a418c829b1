"""An audit remembers the rounds before it."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import enoughdata as ed
from enoughdata._data.fingerprints import RowFinder, fingerprints

QUICK = {"only": "forecast", "repeats": 2, "n_jobs": 1}


@pytest.fixture(scope="module")
def rows(table):
    return table[["a", "b", "noise0", "noise1", "site"]], table.sick


@pytest.fixture(scope="module")
def first(rows):
    X, y = rows
    return ed.audit(X[:100], y[:100], "linear", 0.99, label_cost=0.5, **QUICK)


def test_rounds_keep_rows_money_advice_and_forecast(rows, first, tmp_path):
    X, y = rows
    second = ed.audit(X[:160], y[:160], "linear", 0.99, previous=first, label_cost=2, **QUICK)
    third = ed.audit(X[:200], y[:200], "linear", 0.99, previous=second, label_cost=2, **QUICK)
    assert [one.rows for one in third.rounds] == [100, 160, 200]
    assert [one.spent for one in third.rounds] == [0, 30, 110]
    assert [one.expected for one in third.rounds] == [None, first.forecast.at(160), second.forecast.at(200)]
    assert third.rounds[0].sentence == first.decision.sentence
    third.save(tmp_path)
    assert ed.Report.load(tmp_path).rounds == third.rounds


def test_money_to_spend_needs_a_price(rows):
    with pytest.raises(ed.InputError, match="label_cost"):
        ed.audit(*rows, spend=100)
    with pytest.raises(ed.InputError, match="spend must be a number above 0"):
        ed.audit(*rows, spend=0, label_cost=1)


def rows_of(report):
    return [one.rows for one in report.rounds]


@pytest.mark.parametrize("form", ["report", "folder", "loaded", "pickled", "report.json alone"])
def test_the_last_round_comes_in_any_form_and_lends_its_settings(rows, first, form, tmp_path):
    X, y = rows
    first.save(tmp_path / "last")
    shutil.copy(tmp_path / "last" / "report.json", tmp_path)
    previous = {
        "report": first,
        "folder": str(tmp_path / "last"),
        "loaded": ed.Report.load(tmp_path / "last" / "report.json"),
        "pickled": pickle.loads(pickle.dumps(first)),
        "report.json alone": tmp_path / "report.json",
    }[form]
    second = ed.audit(X[:130], y[:130], previous=previous, **QUICK)
    assert rows_of(second) == [100, 130]
    assert (second.forecast.goal, second.rounds[-1].spent) == (0.99, 15)
    assert second.rounds[0].model == second.rounds[1].model
    assert ("past_unchecked" in codes(second)) == (form == "report.json alone")
    assert "remembered" in codes(second)


def codes(report):
    return [note.code for note in report.warnings]


def test_the_same_rows_replace_the_last_round(rows, first):
    X, y = rows
    second = ed.audit(X[:130], y[:130], previous=first, **QUICK)
    again = ed.audit(X[:130], y[:130], goal=0.7, previous=second, **QUICK)
    assert rows_of(again) == [100, 130]
    assert (again.forecast.goal, again.rounds[-1].spent) == (0.7, 15)
    assert again.rounds[-1].expected == second.rounds[-1].expected
    assert ed.audit(X[:130], y[:130], previous=again, forget="goal", **QUICK).forecast.goal is None


@pytest.mark.parametrize("other", ["rows", "target"])
def test_other_data_inherits_nothing(rows, first, other):
    X, y = rows
    data = {"rows": (X[200:330], y[200:330]), "target": (X[:130], np.where(X.noise0[:130] > 0, "yes", "no"))}
    report = ed.audit(*data[other], "linear", previous=first, **QUICK)
    assert (rows_of(report), report.forecast.goal, report.rounds[0].spent) == ([130], None, None)


def test_rows_that_were_dropped_do_not_hide_what_was_bought(rows, first):
    X, y = rows
    second = ed.audit(X[10:150], y[10:150], previous=first, **QUICK)
    assert (rows_of(second), second.rounds[-1].spent) == ([100, 140], 25)


def test_an_own_model_and_groups_are_never_silently_lost(rows, tmp_path):
    X, y = rows[0][["a", "b"]].to_numpy(), rows[1].to_numpy()
    groups = np.arange(len(y)) // 2
    last = ed.audit(X[:100], y[:100], GaussianNB(), groups=groups[:100], **QUICK)
    with pytest.raises(ed.InputError, match="Give groups= again"):
        ed.audit(X[:130], y[:130], previous=last, **QUICK)
    assert (
        "GaussianNB"
        in ed.audit(X[:130], y[:130], groups=groups[:130], previous=last, **QUICK).rounds[1].model
    )
    last.save(tmp_path)
    with pytest.raises(ed.InputError, match="Give model= again"):
        ed.audit(X[:130], y[:130], groups=groups[:130], previous=tmp_path, **QUICK)


def test_picked_rows_are_remembered_in_all_later_rounds(rows):
    X, y = rows
    first = ed.audit(X[:100], y[:100], "linear", **QUICK)
    batch = ed.pick(X[:100], y[:100], X[100:300], 30, previous=first, n_jobs=1)
    taken = [*(100 + batch.rows), *range(100)]
    second = ed.audit(X.iloc[taken], y.iloc[taken], previous=first, **QUICK)
    taken += range(300, 320)
    third = ed.audit(X.iloc[taken], y.iloc[taken], previous=second, **QUICK)
    assert [report.to_dict()["method"]["test_rows"] for report in (second, third)] == [100, 120]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "id": 10**12 + 7 * np.arange(400),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, 400), "D"),
            "smokes": rng.random(400) < 0.3,
            "town": rng.choice(["Ulm", "Bern", "Graz"], 400),
            **{f"x{k}": rng.normal(size=400) for k in range(6)},
        }
    )


CHANGES = {
    "reordered": lambda table: table.sample(frac=1, random_state=0).iloc[:, ::-1],
    "nine digits": lambda table: table.map(
        lambda cell: float(f"{cell:.9g}") if type(cell) is float else cell
    ),
    "as text": lambda table: table.assign(
        smokes=table.smokes.map(str).str.upper(), x0=table.x0.round(9).map(str)
    ),
    "IDs ruined": lambda table: table.assign(id=1e12),
    "gaps filled": lambda table: table.assign(x1=table.x1.mask(table.index % 5 == 0, 0)),
    "two typos mended": lambda table: table.replace({table.x0[7]: 0.0, table.id[8]: 1}),
    "trimmed": lambda table: table[["x2", "town"]],
    "renamed": lambda table: table.rename(columns={"x1": "weight", "town": " Town"}),
    "an array": lambda table: pd.DataFrame(table[["x5", "x3", "x4"]].to_numpy()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_rows_are_found_after_what_people_do_to_a_table(people, change):
    changed = CHANGES[change](people[5:200])
    found = RowFinder(changed, fingerprints(people[:100])).find_known()
    index = changed.index + (5 if change == "an array" else 0)
    assert found[:5].tolist() == [-1] * 5
    assert index[found[5:]].tolist() == list(range(5, 100))


@pytest.mark.parametrize("columns", [None, ["id", "x0"], ["smokes", "town", "x0"], ["id", "smokes", "x0"]])
def test_another_sample_with_the_same_ids_is_other_data(people, columns):
    other = people[100:].assign(id=people.id[:300].to_numpy())
    columns = columns or list(people)
    assert RowFinder(other[columns], fingerprints(people[columns][:100])).find_known() is None


@pytest.mark.parametrize("kind", ["images", "texts", "several labels"])
def test_other_kinds_of_data_continue_too(rows, kind):
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    # The largest pixel value, and the third label, come only with the second round.
    X, y, model = {
        "images": (
            (rng.normal(size=(80, 8, 8)) + y[:, None, None]) * np.linspace(1, 3, 80)[:, None, None],
            y,
            "linear",
        ),
        "texts": (
            [" ".join(f"w{k}" for k in rng.integers(0, 40, 9) + 15 * label) for label in y],
            y,
            "tfidf",
        ),
        "several labels": (
            rows[0][:80],
            [["b", "c"][: 1 + k % 2] + ["a"] * (k > 60) for k in range(80)],
            "linear",
        ),
    }[kind]
    first = ed.audit(X[:50], y[:50], model, **QUICK)
    assert rows_of(ed.audit(X, y, previous=first, **QUICK)) == [50, 80]
