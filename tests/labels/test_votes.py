"""Several people's votes: their agreement, the ceiling that it sets, and the price of further ones."""

import json
import shlex
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

import enoughdata as ed
from enoughdata._report.scenarios import scenarios_of
from enoughdata._tables.kind import Tables

QUICK = {"sizes": [30, 60, 120], "repeats": 1, "n_jobs": 1, "progress": False, "only": "forecast"}
PEOPLE = ["ann@example.org", "bo@example.org", "cy@example.org"]


def voted(rows=200, wrong=(0.1, 0.1, 0.4), columns=2):
    """Inputs that decide a class, and a column of votes for each share of ``wrong`` ones."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns)).round(4)).add_prefix("x")
    truth = X.sum(axis=1).to_numpy() > 0
    votes = truth[:, None] ^ (rng.random((rows, len(wrong))) < wrong)
    return X, pd.DataFrame(np.where(votes, "cat", "dog"), columns=list("abcde")[: len(wrong)])


def audit(X, votes, model=None, y=None, **options):
    return ed.audit(X, y, model or RidgeClassifier(), votes=votes, **QUICK | options)


def by_action(report):
    return {option.action: option for option in report.decision.options}


def alpha_by_pairs(votes, distance):
    """From its definition: the mean distance of pairs within an example, against that of all pairs."""
    units = [row.dropna().tolist() for _, row in votes.iterrows() if row.count() > 1]
    every = [vote for unit in units for vote in unit]
    within = sum(distance(*pair) / (len(unit) - 1) for unit in units for pair in permutations(unit, 2))
    between = sum(distance(*pair) for pair in permutations(every, 2)) / (len(every) - 1)
    return 1 - within / between


@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_alpha_is_that_of_its_definition(level):
    X, votes = voted()
    rng = np.random.default_rng(1)
    model = None
    if level == "interval":
        votes = pd.DataFrame(X[["x0"]].to_numpy() + rng.normal(size=votes.shape))
        model = LinearRegression()
    votes = votes.mask(rng.random(votes.shape) < [0, 0.3, 0.3])
    agreement = audit(X, votes, model).agreement
    expected = alpha_by_pairs(votes, lambda a, b: (a - b) ** 2 if model else a != b)
    assert (agreement.level, agreement.value) == (level, pytest.approx(expected))
    assert agreement.low < expected < agreement.high < agreement.low + 0.3


def test_a_goal_above_the_ceiling_is_in_the_headline():
    X, votes = voted(600, [0.25] * 3)
    report = audit(X, votes, goal=0.97)
    majority_is_right = 0.75**3 + 3 * 0.75**2 * 0.25
    ceiling = report.agreement.ceiling
    assert ceiling.low < majority_is_right < ceiling.high < 0.92
    assert report.decision.sentence.startswith("Your goal of 97% is above the ceiling")
    assert report.decision.action not in ("label", "enough")


def test_votes_are_advised_for_a_model_that_learns_wrong_labels_by_heart():
    X, votes = voted(600, [0.22] * 3)
    report = audit(X, votes, KNeighborsClassifier(1), sizes=[50, 100, 200, 400], repeats=2)
    assert report.decision.action == "label_again"


def test_a_review_is_listed_but_not_advised_where_labels_rest_on_votes():
    X, votes = voted(300, [0.2] * 3)
    X = X.add(np.sign(X.sum(axis=1)), axis=0)  # Far apart, so that a wrong label stands out.
    options = {"only": "forecast,labels"}
    alone = audit(X, None, "linear", y=votes.mode(axis=1)[0], **options)
    report = audit(X, votes, "linear", **options)
    assert alone.decision.action == "relabel" != report.decision.action
    assert "relabel" in by_action(report)


def test_examples_are_advised_where_they_are_scarce_and_both_cost_the_same():
    X, votes = voted(200, [0.1] * 3, columns=40)
    report = audit(X, votes, label_cost=0.5)
    options = by_action(report)
    assert report.decision.action == "label"
    assert options["label_again"].amount == 3 * options["label"].amount
    assert options["label_again"].cost == options["label"].cost == 0.5 * options["label_again"].amount


def test_the_pages_controls_price_a_vote_as_a_rerun_does():
    X, votes = voted(200, [0.1] * 3, columns=40)
    report = audit(X, votes, label_cost=0.5)
    scenarios = scenarios_of(report._results, Tables())
    assert scenarios.choices["label_cost"] == [0.25, 0.5, 1]
    other = next(one for one in scenarios.grid if one.terms.label_cost == 1 and one.terms.spend)
    rerun = audit(X, votes, label_cost=1, spend=other.terms.spend, goal=other.terms.goal)
    assert other.results.decision == rerun.decision


def as_rows(X, votes):
    wide = X.assign(item_id=X.index + 5000).join(votes.set_axis(PEOPLE, axis=1))
    return wide.melt([*X, "item_id"], var_name="annotator", value_name="label")


def as_tasks(X, votes):
    def annotation(person, vote):
        result = {"from_name": "label", "to_name": "x", "type": "choices", "value": {"choices": [vote]}}
        return {"completed_by": {"email": person}, "result": [result]}

    return [
        {
            "id": row,
            "data": X.loc[row].to_dict(),
            "annotations": list(map(annotation, PEOPLE, votes.loc[row])),
        }
        for row in X.index
    ]


@pytest.mark.parametrize("form", ["columns", "rows", "tasks"])
def test_each_form_of_votes_gives_one_result_and_only_columns_are_named(form, tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)
    X, votes = voted()
    if form == "columns":
        X.join(votes).to_csv("data.csv", index=False)
        arguments = ["data.csv", "--votes", "a,b,c"]
    elif form == "rows":
        as_rows(X, votes).to_csv("data.csv", index=False)
        arguments = ["data.csv", "--votes", "annotator"]
    else:
        (tmp_path / "data.json").write_text(json.dumps(as_tasks(X, votes)))
        arguments = ["data.json", "--target", "label"]
    quick = ["--only", "forecast", "--repeats", 1, "--jobs", 1]
    status, out, _ = run_cli("audit", *arguments, "--out", "out", "--model", "linear", *quick)
    assert status == 0

    report = ed.Report.load("out")
    assert (report._results.data.rows, report._results.data.columns) == (200, 2)
    assert report.agreement.value == pytest.approx(alpha_by_pairs(votes, lambda a, b: a != b))
    assert report.agreement.annotators[0].name == ("c" if form == "columns" else "")
    assert repr("c" if form == "columns" else PEOPLE[2]) in out
    for name in ("report.html", "report.json", "methods.md"):
        assert "example.org" not in (tmp_path / "out" / name).read_text(encoding="utf-8")


def test_a_campaign_remembers_the_votes_and_counts_further_ones(tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)
    X, votes = voted(200, [0.1] * 5, columns=40)
    quick = ["--only", "forecast", "--repeats", 1, "--jobs", 1]
    X.join(votes.assign(d=None, e=None)).to_csv("data.csv", index=False)
    first = ["data.csv", "--votes", "a,b,c,d,e", "--label-cost", 0.5, "--model", "linear", "--out", "out"]
    out = run_cli("audit", *first, *quick)[1]

    X.join(votes).to_csv("data.csv", index=False)
    (command,) = [line for line in out.splitlines() if line.strip().startswith("enoughdata audit")]
    assert run_cli(*shlex.split(command)[1:], *quick)[0] == 0
    report = ed.Report.load("out")
    assert (report.agreement.votes, [one.spent for one in report.rounds]) == (1000, [0, 200])


def test_the_votes_of_a_returned_batch_give_its_labels(tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)
    X, votes = voted()
    X.join(votes[:150]).to_csv("data.csv", index=False)
    quick = ["--out", "out", "--only", "forecast", "--repeats", 1, "--jobs", 1]
    run_cli("audit", "data.csv", "--votes", "a,b,c", "--model", "linear", *quick)
    assert (
        "Write the votes" in run_cli("pick", "--n", 10, "--from", "out", "--out", "batch.csv", "--jobs", 1)[1]
    )

    pd.read_csv("batch.csv").assign(a="cat", b="dog", c="dog").to_csv("batch.csv", index=False)
    assert run_cli("audit", "--add", "batch.csv", *quick)[0] == 0
    assert pd.read_csv("out/added-labels.csv")["consensus"].tolist() == ["dog"] * 10


def test_votes_that_are_not_named_raise_the_alarm():
    X, votes = voted()
    votes = (votes == "cat").astype(int)
    table = X.join(votes).assign(label=votes.median(axis=1).astype(int))
    report = ed.audit(table, "label", "linear", goal=0.8, **QUICK)
    (alarm,) = [note for note in report.warnings if note.code == "other_labelling"]
    assert ("'a'" in alarm.text, "votes=" in alarm.text) == (True, True)
    assert report.decision.action != "enough"


def test_without_a_second_vote_there_is_no_agreement_to_measure():
    X, votes = voted()
    with pytest.raises(ed.InputError, match="two votes"):
        audit(X, votes.assign(b=None, c=None))
