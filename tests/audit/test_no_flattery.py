"""Copies, repeating identifiers and columns that give the target away never flatter a score."""

import io
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

import enoughdata as ed
from enoughdata.theory import MinimumNormClassifier

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(100, 6)), RNG.integers(2, size=100)  # The labels are coin flips.
JITTERED = X + RNG.normal(0, 1e-3, X.shape)
TEXTS = [" ".join(f"w{word}" for word in row) for row in RNG.integers(0, 300, (100, 9))]


def audit(X, y, model="knn", goal=0.7, **options):
    return ed.audit(X, y, model, goal, only="forecast", repeats=1, n_jobs=1, progress=False, **options)


def data(report):
    return report.to_dict()["data"]


def assert_is_honest(report, rows):
    assert data(report)["rows"] == rows
    assert report.curve.now.value < 0.65
    assert report.decision.action == "cannot_tell"


@pytest.mark.parametrize("copies", [X, JITTERED], ids=["exact", "near"])
def test_copies_of_rows_count_once_whatever_their_ids(copies):
    table = pd.DataFrame(np.vstack([X, copies, copies, copies])).assign(id=[f"r{row}" for row in range(400)])
    assert_is_honest(audit(table, np.tile(Y, 4)), 100)


def test_copies_count_once_among_many_correlated_coarse_columns():
    rng = np.random.default_rng(2)
    grey_levels = (10 * rng.normal(size=(100, 1)) + rng.normal(size=(100, 30))).round()
    assert_is_honest(audit(np.tile(grey_levels, (4, 1)), np.tile(Y, 4)), 100)


def test_look_alikes_all_stay_where_a_rare_class_explains_their_agreement():
    y = np.zeros(200, int)
    y[np.arange(0, 90, 10)] = 1
    assert data(audit(np.tile(X, (2, 1)), y, metric="accuracy"))["rows"] == 200


def test_the_user_may_keep_the_copies():
    report = audit(np.tile(X, (8, 1)), np.tile(Y, 8), keep_copies=True)
    assert data(report)["rows"] == 800
    assert report.curve.now.value > 0.9


def test_copies_with_other_labels_all_stay_but_on_one_side():
    y = np.tile(Y, 6) ^ (np.random.default_rng(1).random(600) < 0.1)
    report = audit(np.tile(X, (6, 1)), y)
    assert_is_honest(report, 600)
    assert data(report)["groups"] is None


@pytest.mark.parametrize("one_hot", [False, True])
def test_equal_rows_of_a_coarse_table_are_different_people(one_hot):
    table = pd.DataFrame(np.random.default_rng(0).integers(4, size=(400, 3)))
    inputs = pd.get_dummies(table.astype(str)) if one_hot else table
    report = audit(inputs, table.sum(axis=1) > 4, "linear")
    assert data(report)["rows"] == 400
    assert report.decision.action == "enough"


def test_tight_classes_are_no_copies():
    y = np.arange(120) % 12
    assert data(audit(X[y] + np.random.default_rng(0).normal(0, 1e-3, (120, 6)), y))["rows"] == 120


def test_similar_visits_of_one_patient_all_count():
    visits = np.vstack([X, JITTERED, X[:10]])
    assert_is_honest(audit(visits, np.r_[Y, Y, Y[:10]], groups=np.r_[:100, :100, :10]), 200)


def test_training_rows_that_copy_a_test_row_are_left_out():
    assert data(audit(X[:70], Y[:70], test=(JITTERED[60:], Y[60:])))["rows"] in (
        59,
        60,
    )  # One is close by chance.
    assert data(audit(X[:70], Y[:70], test=(JITTERED[70:], Y[70:])))["rows"] == 70
    with pytest.raises(ed.InputError, match="keep_copies"):
        audit(X, Y, test=(X, Y))


def test_texts_in_another_case_or_with_another_word_count_once():
    texts = [*TEXTS, *map(str.upper, TEXTS), *(f"{text} please" for text in TEXTS)]
    assert_is_honest(audit(texts, np.tile(Y, 3), "tfidf"), 100)


def test_short_texts_that_many_people_write_all_count():
    assert data(audit([*TEXTS, *["thanks", "no good"] * 20], np.r_[Y, [0, 1] * 20], "tfidf"))["rows"] == 140


def pictures(count, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, (count, 5, 5, 3), np.uint8)
    return [Image.fromarray(small).resize((32, 32)) for small in pixels]


def saved_again(image):
    image.resize((24, 24)).save(file := io.BytesIO(), "JPEG", quality=60)
    return Image.open(file)


@pytest.mark.parametrize(
    "change", [Image.Image.copy, saved_again, ImageOps.mirror, lambda image: image.rotate(90)]
)
def test_copies_of_images_count_once(change):
    images = pictures(60)
    assert_is_honest(audit([*images, *map(change, images)], np.tile(Y[:60], 2), "linear"), 60)


def test_augmented_photos_are_known_by_their_names(run_cli, tmp_path):
    for number, image in enumerate(pictures(120)):
        folder = tmp_path / "photos" / "ab"[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        image.save(folder / f"part{number // 6}_jpg.rf.{number:032x}.png")
    flags = ["--model", "linear", "--only", "forecast", "--repeats", 1, "--jobs", 1]
    assert run_cli("audit", tmp_path / "photos", *flags, "--out", tmp_path / "out")[0] == 0
    assert data(ed.Report.load(tmp_path / "out"))["rows"] == 40


def visits():
    """Six similar visits of each of 60 patients, whose labels are coin flips."""
    patient = np.arange(360) // 6
    table = pd.DataFrame(X[patient] + np.random.default_rng(1).normal(0, 0.3, (360, 6))).add_prefix("x")
    return table.assign(patient=[f"P{number}" for number in patient], label=Y[patient])


@pytest.mark.parametrize("ignore", [(), "patient"])
@pytest.mark.parametrize("on_first_row_alone", [False, True])
def test_an_identifier_that_repeats_becomes_the_group(ignore, on_first_row_alone):
    table = visits()
    table["patient"] = table.patient.mask(table.patient.duplicated() & on_first_row_alone)
    report = audit(table, "label", ignore=ignore)
    assert_is_honest(report, 360)
    assert (data(report)["groups"], data(report)["columns"]) == (60, 6)


def test_texts_are_grouped_by_an_identifier_beside_them():
    table = visits().assign(note=[f"{TEXTS[row // 6][:20]} {TEXTS[row % 97]}" for row in range(360)])
    assert data(audit(table, "label", "tfidf", text="note"))["groups"] == 60


def test_a_trusted_identifier_stays_an_input():
    report = audit(visits(), "label", trust="Patient")
    assert (data(report)["groups"], data(report)["columns"]) == (None, 7)


def test_blank_groups_are_refused():
    table = visits()
    table.loc[[1, 2], "patient"] = [None, " "]
    with pytest.raises(ed.InputError, match=r"blank in 2 labelled rows.*2, 3"):
        audit(table, "label", groups="patient")


def test_spellings_of_one_group_are_one_group():
    table = visits()
    table.loc[::2, "patient"] = table.patient.str.lower() + " "
    assert data(audit(table, "label", groups="patient"))["groups"] == 60


@pytest.mark.parametrize(
    ("inputs", "y", "model", "name"),
    [
        (pd.DataFrame({"a": X[:, 0], "code": np.where(Y, "D1", "D0")}), Y, "linear", "code"),
        (
            pd.DataFrame({"a": X[:, 0], "id": np.arange(100)}),
            np.sort(Y) ^ (np.arange(100) % 25 == 9),
            "knn",
            "id",
        ),
        ([f"{text} {'spam' * label}" for text, label in zip(TEXTS, Y, strict=True)], Y, "tfidf", "spam"),
    ],
)
def test_no_goal_is_met_while_something_gives_the_target_away(inputs, y, model, name):
    report = audit(inputs, y, model, goal=0.6)
    (alarm,) = report.to_dict()["alarms"]
    assert repr(name) in alarm
    assert report.decision.action == "cannot_tell"
    assert audit(inputs, y, model, goal=0.6, trust=name).decision.action == "enough"


def test_a_report_holds_no_identifier_and_no_secret(monkeypatch):
    class Talkative(MinimumNormClassifier):
        def fit(self, X, y):
            warnings.warn(f"Odd row of {X['name'].iloc[0]!r} with the token abc-secret-123", stacklevel=1)
            return super().fit(X[["a"]].to_numpy(), y)

        def predict(self, X):
            return super().predict(X[["a"]].to_numpy())

        def decision_function(self, X):
            return super().decision_function(X[["a"]].to_numpy() if hasattr(X, "columns") else X)

    monkeypatch.setenv("HF_TOKEN", "abc-secret-123")
    rows = np.arange(200)
    table = pd.DataFrame(
        {"name": [f"Person{row}" for row in rows], "contact": 4_470_000_000 + 977 * rows**2 % 9973}
    )
    table["a"] = np.random.default_rng(0).normal(size=200)
    y = (table.a > 0) ^ (rows % 12 == 0)
    for model in ("linear", Talkative()):
        report = ed.audit(table, y, model, only=["labels", "inputs"], repeats=1, n_jobs=1)
        shared = report.to_html() + json.dumps(report.to_dict())
        assert len(report.labels.suspects) > 5
        assert not re.search(r"Person\d|447000\d{4}|abc-secret", shared)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_the_effective_dimension_doubts_copies_across_its_split(noise):
    def doubts(**options):
        found = ed.effective_dimension(copied, np.tile(Y, 3), max_width=1, restarts=1, **options)
        return " ".join(found.doubts)

    copied = np.tile(X[:, :3], (3, 1)) + np.random.default_rng(0).normal(0, noise, (300, 3))
    assert "duplicates" in doubts()
    assert "duplicates" not in doubts(groups=np.arange(300) % 100)


def test_no_goal_is_called_met_if_the_check_for_leaks_fails(monkeypatch):
    assert audit(X, X.sum(axis=1) > 0, "linear").decision.action == "enough"
    monkeypatch.setattr("enoughdata._tables.kind.give_aways", lambda *_: 1 / 0)
    assert audit(X, X.sum(axis=1) > 0, "linear").decision.action == "cannot_tell"


def test_a_trusted_column_is_not_dropped_as_an_identifier():
    table = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(100))
    found = ed.audit(
        table, table.id + 20 * X[:, 0] > 50, "linear", only="inputs", trust="id", repeats=1, n_jobs=1
    )
    assert found.dimensions.identifiers == []
    assert found.dimensions.verdicts["id"] != "unrelated"
    assert "identifier_input" not in [note.code for note in found.warnings]


def patients(ids):
    """40 patients with a coin-flip label each, and four visits that are alike without being copies."""
    rng = np.random.default_rng(3)
    patient = np.repeat(np.arange(40), 4)
    table = pd.DataFrame(rng.normal(size=(40, 30))[patient] + rng.normal(0, 0.5, (160, 30))).add_prefix("x")
    return table.assign(label=rng.integers(2, size=40)[patient], **ids(patient))


@pytest.mark.parametrize("ignore", [(), "who"])
@pytest.mark.parametrize(
    "spelling", [lambda patient: 37 * patient, lambda patient: [f"P{n}" for n in patient]]
)
def test_an_identifier_of_any_name_becomes_the_group_if_it_fixes_the_target(spelling, ignore):
    table = patients(lambda patient: {"who": spelling(patient), "scanner_id": np.arange(160) % 11})
    report = audit(table, "label", goal=0.8, ignore=ignore)
    assert data(report)["roles"]["groups"] == "who"
    assert report.decision.action != "enough"


def test_a_whole_number_that_decides_the_target_is_no_identifier():
    age = np.tile(np.arange(20, 70), 4)
    table = pd.DataFrame({"age": age, "x": RNG.normal(size=200), "label": abs(age - 45) < 12})
    assert data(audit(table, "label"))["groups"] is None


def test_copies_make_no_identifier_of_a_whole_number():
    table = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(weight=np.random.default_rng(4).permutation(9000)[:100], label=Y)
    )
    report = audit(pd.concat([table, table]), "label")
    assert (data(report)["groups"], data(report)["rows"]) == (None, 100)


def test_patients_that_cross_the_given_groups_raise_an_alarm():
    table = patients(lambda patient: {"patient_id": 37 * patient, "visit": np.arange(160) // 2})
    report = audit(table, "label", groups="visit", ignore="patient_id")
    assert [note.code for note in report.warnings if note.level == "alarm"] == ["units_split"]
    assert report.decision.action != "enough"


def test_blank_identifiers_in_a_shuffled_table_are_refused():
    table = patients(lambda patient: {"patient_id": [f"P{n}" for n in patient]}).sample(
        frac=1, random_state=0
    )
    table["patient_id"] = table.patient_id.mask(np.arange(160) % 2 == 0)
    with pytest.raises(ed.InputError, match="blank in 80 rows"):
        audit(table, "label")


def test_a_report_quotes_no_title_no_odd_birth_date_and_no_person_of_a_slice(run_cli, tmp_path):
    born = [f"19{50 + row % 40}-03-{1 + row % 27:02}" for row in range(100)]
    born[5] = "c. 1931 Smith"
    doctors = np.tile(["ann@x.org", "bob@x.org"], 50)
    table = pd.DataFrame(X).add_prefix("x").assign(dob=born, seen_by=doctors, label=Y)
    (tmp_path / "data.csv").write_text("Report for Alice Example\n" + table.to_csv(index=False))
    flags = ["--slice", "seen_by", "--model", "linear", "--only", "forecast", "--repeats", 1, "--jobs", 1]
    assert run_cli("audit", tmp_path / "data.csv", *flags, "--out", tmp_path / "out")[0] == 0
    shared = (tmp_path / "out" / "report.json").read_text()
    assert {"skipped_title", "stray_values"} <= {note["code"] for note in json.loads(shared)["notes"]}
    assert len(json.loads(shared)["forecast"]["slices"]) == 2
    assert not re.search("Alice|Smith|x.org", shared)


def test_an_earlier_models_guesses_meet_no_goal_unless_they_are_trusted():
    guesses = Y ^ (np.arange(100) % 10 == 0)
    table = pd.DataFrame(X).add_prefix("x").assign(predicted_label=guesses, label=Y)
    doubted = audit(table, "label", "linear")
    assert (doubted.warnings[0].code, doubted.decision.action) == ("other_labelling", "cannot_tell")
    assert audit(table, "label", "linear", trust="predicted_label").decision.action == "enough"
