"""An audit's folder never loses a file that a person has worked on, nor mixes two reports."""

import numpy as np
import pandas as pd
import pytest

import enoughdata as ed

QUICK = ["--model", "linear", "--repeats", 1, "--jobs", 1]


def table(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(80, 2)).round(3), columns=["a", "b"])
    return frame.assign(label=np.where((frame.a > 0) ^ (frame.index % 15 == 0), "yes", "no"))


@pytest.fixture
def audit(run_cli, tmp_path):
    def run(seed, *flags, only="labels"):
        table(seed).to_csv(tmp_path / "data.csv", index=False)
        arguments = ["audit", tmp_path / "data.csv", "--only", only, *QUICK, *flags]
        status, printed, _ = run_cli(*arguments, "--out", tmp_path / "out")
        assert status == 0
        return printed

    return run


def names(folder):
    return {file.name for file in folder.glob("[!.]*")}


def test_only_edited_files_move_when_the_same_scores_are_reported_again(audit, tmp_path):
    out = tmp_path / "out"
    audit(0)
    audit(0, "--goal", 0.99)
    assert not (out / "earlier").exists()

    (out / "suspects.csv").write_text("my verdicts")
    assert str(out / "earlier" / "1") in audit(0, "--goal", 0.99)
    assert names(out / "earlier" / "1") == {"suspects.csv"}
    assert (out / "earlier" / "1" / "suspects.csv").read_text() == "my verdicts"
    assert "suggested" in (out / "suspects.csv").read_text()


@pytest.mark.parametrize("has_record", [True, False])
def test_the_report_of_other_data_moves_away_whole(audit, tmp_path, has_record):
    out = tmp_path / "out"
    audit(0)
    first = (out / "report.json").read_bytes()
    (out / "notes.txt").write_text("mine")
    if not has_record:
        (out / ".enoughdata-written.json").unlink()

    audit(1, only="forecast")
    assert names(out) == {"report.json", "report.html", "methods.md", "fits.sqlite", "notes.txt", "earlier"}
    assert names(out / "earlier" / "1") == {"report.json", "report.html", "methods.md", "suspects.csv"}
    assert (out / "earlier" / "1" / "report.json").read_bytes() == first


def test_an_input_is_never_written_over(run_cli, tmp_path):
    data = tmp_path / "suspects.csv"
    table(0).to_csv(data, index=False)
    before = data.read_bytes()
    assert run_cli("audit", data, *QUICK, "--out", tmp_path)[0] == 2
    assert data.read_bytes() == before


def test_saving_suspects_keeps_a_reviewed_file(tmp_path):
    (tmp_path / "review.csv").write_text("my verdicts")
    ed.check_labels(table(0), "label", "linear", n_jobs=1).save(tmp_path / "review.csv")
    assert (tmp_path / "earlier" / "1" / "review.csv").read_text() == "my verdicts"


def test_a_report_inside_a_folder_of_texts_is_no_class(run_cli, tmp_path):
    for number in range(40):
        folder = tmp_path / ["ham", "spam"][number % 2]
        folder.mkdir(exist_ok=True)
        (folder / f"{number}.txt").write_text(f"{folder.name} number {number}")
    for _ in range(2):
        assert (
            run_cli("audit", tmp_path, "--only", "forecast", "--jobs", 1, "--out", tmp_path / "out")[0] == 0
        )
    assert ed.Report.load(tmp_path / "out").to_dict()["data"]["classes"] == 2
