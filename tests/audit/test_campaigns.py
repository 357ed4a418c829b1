"""An audit remembers the rounds before it."""

import pytest

import enoughdata as ed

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
