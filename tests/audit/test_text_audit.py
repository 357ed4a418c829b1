import json
import shutil

import numpy as np
import pandas as pd
import pytest
from reviews import FOOTER, GOOD, reviews
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import enoughdata as ed
from enoughdata._data.dataset import Examples
from enoughdata._running.runner import Runner
from enoughdata._texts import terms as _terms

pytestmark = pytest.mark.usefixtures("main_stages_only")

QUICK = {"repeats": 2, "n_jobs": 1, "sizes": [20, 40, 80]}
FLAGS = ["--repeats", "1", "--jobs", "1", "--out", "out"]
NOTICE = "Sent <script>alert(1)</script> from [red]my[/red] phone"


def test_the_audit_names_the_filler_and_measures_its_cost(tmp_path, monkeypatch):
    texts, y = reviews(400, footer=0.5)
    model = make_pipeline(CountVectorizer(), KNeighborsClassifier())
    options = {"repeats": 3, "n_jobs": 1, "sizes": [20, 60, 180], "store": tmp_path}
    summary = ed.audit(texts, y, model, **options).to_dict()
    found = summary["dimensions"]
    assert (summary["kind"], summary["data"]["rows"], summary["data"]["columns"]) == ("text", 400, 1)
    ((term, written),) = found["phrases"].items()
    assert (written, found["verdicts"][term]) == (FOOTER.rstrip("."), "unrelated")
    assert {found["evidence"][word]["leans"] for word in GOOD} == {"1"}
    assert found["shares"]["boilerplate"] == pytest.approx(
        8 * sum(FOOTER in text for text in texts) / sum(len(text.split()) for text in texts)
    )
    assert found["cost"]["low"] > 1
    assert len(found["examples"]) == 5
    for example in found["examples"]:
        assert str(y[texts.index("".join(example["pieces"]))]) == example["label"]

    monkeypatch.setattr(_terms, "draw_texts", None)
    again = ed.audit(texts, y, model, **options).to_dict()
    assert (again["dimensions"], again["method"]["reused"]) == (found, summary["method"]["fits"])


def test_a_table_is_audited_and_trimmed_and_its_text_stays_text(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, y = reviews(200)
    table = pd.DataFrame({"id": range(200), "review": [f"{text} {NOTICE}" for text in texts], "label": y})
    table.to_csv("data.csv", index=False)
    status, out, _ = run_cli("audit", "data.csv", "--text", "Review", *FLAGS)
    assert status == 0
    assert "1 stock phrase" in out
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; from [red]my[/red] phone</del>" in page

    assert run_cli("trim", "data.csv", "--from", "out", "--out", "trimmed.csv")[0] == 0
    trimmed = pd.read_csv("trimmed.csv")
    verdicts = json.loads((tmp_path / "out" / "report.json").read_text())["dimensions"]["verdicts"]
    assert trimmed[["id", "label"]].equals(table[["id", "label"]])
    for before, after in zip(texts, trimmed.review, strict=True):
        assert after[:-1].split() == [
            word for word in before[:-1].split() if verdicts.get(word) != "unrelated"
        ]

    (tmp_path / "new.csv").write_text(f"review,id\n{NOTICE} =SUM(A1),1\nfine {NOTICE},2\n")
    assert run_cli("trim", "new.csv", "--from", "out", "--out", "new-trimmed.csv")[0] == 0
    assert pd.read_csv("new-trimmed.csv").review.tolist() == [f"{NOTICE} =SUM(A1)", "fine"]


def test_an_archive_of_files_is_audited_and_trimmed_into_a_folder(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for row, label in enumerate(["good", "bad"] * 50):
        folder = tmp_path / "mail" / ("test" if row < 20 else "train") / label
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{row}.txt").write_bytes(
            f"{label}\r\né{row}\r\n{FOOTER}".encode("utf-16" if row else "utf-8")
        )
    shutil.make_archive("mail", "zip", "mail")
    status, out, _ = run_cli("audit", "mail.zip", *FLAGS)
    summary = json.loads((tmp_path / "out" / "report.json").read_text())
    assert (status, summary["data"]["rows"], summary["method"]["test_rows"]) == (0, 80, 20)
    assert "suggests a leak" in out

    assert run_cli("trim", "mail.zip", "--from", "out", "--out", "clean")[0] == 0
    assert (tmp_path / "clean/test/bad/1.txt").read_bytes() == "bad\r\né1".encode("utf-16")
    assert (tmp_path / "clean/test/good/0.txt").read_bytes() == "good\r\né0".encode()
    assert "exists already" in run_cli("trim", "mail", "--from", "out", "--out", "clean")[2]
    assert "within the input" in run_cli("trim", "mail", "--from", "out", "--out", "mail/clean")[2]
    assert "--group names a column" in run_cli("audit", "mail", "--group", "author", *FLAGS)[2]


def test_numbers_in_chinese_with_missing_texts_and_a_test_set():
    rng = np.random.default_rng(0)
    stars = rng.integers(3, size=200)
    texts = pd.Series([f"{'差平好'[star]}{chr(0x5000 + row)}的" for row, star in enumerate(stars)])
    texts[:3], y = None, stars + rng.normal(0, 0.3, 200)
    summary = ed.audit(texts[:150], y[:150], test=(texts[150:], y[150:]), **QUICK).to_dict()
    assert summary["data"]["task"] == "regression"
    assert np.mean(summary["curve"]["scores"][-1]) > 0.6
    assert summary["dimensions"]["evidence"]["好"]["leans"] == "higher"
    assert "3 texts are empty, and counted all the same." in summary["warnings"]


class Strings:
    def fit(self, X, y):
        assert all(isinstance(text, str) for text in X)

    def predict(self, X):
        return [int(any(word in text for word in GOOD)) for text in X]


@pytest.mark.parametrize("model", [Strings, MultinomialNB()])
def test_the_users_own_model(model):
    summary = ed.audit(*reviews(120), model, **QUICK).to_dict()
    assert np.mean(summary["curve"]["scores"][-1]) > 0.8
    assert summary["dimensions"]["cost"]["score_after"] > 0.8


def test_late_verdicts_use_fewer_texts_and_say_so():
    texts, y = reviews(600)
    train = Examples(texts, pd.DataFrame({"text": texts}), y, rows=np.arange(len(y)), others=pd.DataFrame())
    found = _terms.judge_terms(train, "classification", 0, Runner(budget=1e-6))
    assert (found.rows, found.cut_short) == (500, True)


def test_a_long_example_is_cut_to_the_stretch_around_its_boilerplate():
    pieces = _terms._pieces("a" * 1000 + "bbb" + "c" * 1000, [(5, 6), (1000, 1003)])
    assert pieces == ["…" + "a" * 200, "bbb", "c" * 197 + "…"]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (["", " "] * 20, {}, "Every text in the table is empty"),
        (["a b"] * 40, {"model": "tfdif"}, "Did you mean 'tfidf'"),
        (pd.DataFrame({"a": ["x"] * 40, "b": "y"}), {"model": "tfidf"}, "Say which of 'a' and 'b'"),
        (pd.DataFrame({"a": ["x"] * 40, "b": range(40)}), {"text": "b"}, "'b' holds numbers"),
    ],
)
def test_faults_are_named(X, options, message):
    with pytest.raises(ed.InputError, match=message):
        ed.audit(X, [0, 1] * 20, **options)


def test_a_frame_is_texts_if_its_one_input_is_free_text():
    texts, y = reviews(60)
    frame = pd.DataFrame({"review": texts, "author": np.arange(60) // 2, "label": y})
    summary = ed.audit(frame, "label", groups="author", repeats=1, n_jobs=1).to_dict()
    assert (summary["kind"], summary["data"]["text_column"], summary["data"]["groups"]) == (
        "text",
        "review",
        30,
    )
