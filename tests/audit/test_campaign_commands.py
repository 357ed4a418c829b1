"""A campaign from the command line: each round is the two commands that were printed."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from enoughdata import InputError, Report
from enoughdata._campaign.memory import load_memory
from enoughdata._campaign.returned import take_in
from enoughdata._io.tables.source import ReadOptions
from enoughdata._report.commands import split_command
from enoughdata.cli._campaign import runnable

OUT = "my $report"
QUICK = ["--repeats", "2", "--jobs", "1"]
FORECAST = ["--only", "forecast", *QUICK]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("enoughdata._report.page._in_layout", lambda drawings, _: dict.fromkeys(drawings, ""))


@pytest.fixture
def run(run_cli, tmp_path, monkeypatch):
    """Run a command that must succeed, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def succeed(*arguments):
        status, printed, errors = run_cli(*arguments)
        assert status == 0, errors
        return printed

    return succeed


def command_in(printed):
    (line,) = re.findall(r"^ +enoughdata (.*)", printed, re.MULTILINE)
    return shlex.split(line)


def report(folder=OUT):
    return json.loads(Path(folder, "report.json").read_bytes())


def rounds(key, folder=OUT):
    return [one[key] for one in report(folder)["rounds"]]


@pytest.fixture(scope="module")
def world(table):
    inputs = table[["a", "b", "site", *(f"noise{k}" for k in range(8))]]
    return inputs.assign(ref=[f"{k:05}" for k in range(len(table))], sick=table.sick)


@pytest.fixture
def started(run, world):
    """The first audit, of a file whose last rows have no label."""
    world.assign(sick=world.sick[:60]).to_csv("data.csv", index=False)
    terms = [
        "--target",
        "sick",
        "--model",
        "linear",
        "--ignore",
        "ref",
        "--label-cost",
        "0.5",
        "--currency",
        "$",
    ]
    return run("audit", "data.csv", *terms, "--out", OUT, *FORECAST)


def labelled(world, batch):
    rows = pd.read_csv(batch, dtype={"ref": str})
    return rows.assign(sick=world.set_index("ref").sick[rows.ref].to_numpy())


def test_a_round_is_the_two_printed_commands(run, world, started):
    original = Path("data.csv").read_bytes()
    amount = rounds("amount")[0]
    draw = command_in(started)
    printed = run(*draw)
    batch = labelled(world, draw[-1])
    assert (len(batch), set(batch.enoughdata_reason)) == (amount, {"random"})
    batch.to_csv(draw[-1], index=False)
    printed = run(*command_in(printed), *FORECAST)

    assert (rounds("rows"), rounds("spent")) == ([60, 60 + amount], [0, amount / 2])
    assert report()["method"]["test_rows"] == 60 + amount
    assert "The last round forecast" in printed
    assert 'id="rounds"' in Path(OUT, "report.html").read_text(encoding="utf-8")
    assert Path("data.csv").read_bytes() == original
    assert set(pd.read_csv(Path(OUT, "added-labels.csv")).ref) == set(batch.ref.astype(int))
    run("pick", "--from", OUT, "--n", 50, "--out", "next.csv", "--jobs", 1)
    assert not set(labelled(world, "next.csv").ref) & set(batch.ref)


def test_batches_are_numbered_on_wherever_the_last_was_written(run, started):
    run("pick", "--from", OUT, "--n", 10, "--out", "batch-1.csv", "--jobs", 1)
    run("pick", "--from", OUT, "--n", 10, "--jobs", 1)
    assert [file.name for file in Path(OUT).glob("batch-*")] == ["batch-2.csv"]


def test_the_pages_command_runs_in_its_folder_and_it_holds_no_path(run, world, started, tmp_path):
    page = Path(OUT, "report.html").read_text(encoding="utf-8")
    for shared in (page, Path(OUT, "report.json").read_text(encoding="utf-8")):
        assert not any(private in shared for private in (tmp_path.name, OUT, world.ref[57]))
    os.chdir(OUT)
    command = re.search("enoughdata (pick.*?)</code>", page)[1]
    run(*re.sub("</?span>", "", command).split())
    assert len(pd.read_csv("batch-1.csv")) == rounds("amount", ".")[0]


@pytest.mark.parametrize("way", ["added", "merged by the user", "both"])
def test_picked_rows_are_not_tested_on_when_only_id_and_label_come_back(run, world, started, way):
    world[60:].drop(columns="sick").to_csv("pool.csv", index=False)
    world[:60].to_csv("data.csv", index=False)
    run("pick", "--from", OUT, "--pool", "pool.csv", "--n", 40, "--out", "batch.csv", "--jobs", 1)
    batch = labelled(world, "batch.csv")
    batch[["ref", "sick"]].to_csv("back.csv", index=False)
    Path("pool.csv").unlink()
    if way != "merged by the user":
        run("audit", "--add", "back.csv", "--out", OUT, *FORECAST)
    if way != "added":
        pd.concat([world[world.ref.isin(batch.ref)], world[:60]]).to_csv("merged.csv", index=False)
        run("audit", "merged.csv", "--out", OUT, *FORECAST)
    assert (rounds("rows"), rounds("spent")) == ([60, 100], [0, 20])
    assert report()["method"]["test_rows"] == 64


def test_a_row_that_went_out_in_two_batches_is_added_once(run, world, started):
    pick = ["pick", "--from", OUT, "--jobs", 1]
    assert "shares" not in run(*pick, "--n", 10, "--out", "small.csv")
    printed = run(*pick, "--n", 30, "--out", "large.csv")
    small = labelled(world, "small.csv")[["ref", "sick"]].assign(sick=world.sick.iloc[0])
    large = labelled(world, "large.csv")[["ref", "sick"]]
    shared = set(small.ref) & set(large.ref)
    assert shared
    assert f"shares {len(shared)} row" in printed

    large.to_csv("large-back.csv", index=False)
    small.to_csv("small-back.csv", index=False)
    run("audit", "--add", "large-back.csv", "--add", "small-back.csv", "--out", OUT, *FORECAST)
    added = pd.read_csv(Path(OUT, "added-labels.csv"), dtype={"ref": str})
    latest = pd.concat([large, small]).drop_duplicates("ref", keep="last")
    assert len(added) == len(latest)
    assert dict(zip(added.ref.astype(int), added.sick, strict=True)) == dict(
        zip(latest.ref.astype(int), latest.sick, strict=True)
    )
    assert rounds("rows") == [60, 60 + len(latest)]


def test_pick_says_when_a_batch_costs_more_than_is_left(run, started):
    run("audit", "--spend", 10, "--out", OUT, *FORECAST)
    pick = ["pick", "--from", OUT, "--random-share", 1, "--jobs", 1]
    assert "--spend" not in run(*pick, "--n", 20)
    assert "costs $11, and only $10 of --spend" in run(*pick, "--n", 22)


def as_label_studio(batch):
    def task(number, row):
        result = {
            "from_name": "label",
            "to_name": "text",
            "type": "choices",
            "value": {"choices": [row.pop("sick")]},
        }
        return {"id": number, "data": row, "annotations": [{"id": number, "result": [result]}]}

    Path("back").write_text(json.dumps([task(*pair) for pair in enumerate(batch.to_dict("records"), 70)]))


def as_workbook(batch):
    batch[["ref", "sick"]].astype({"ref": int}).to_excel("back.xlsx", index=False)
    Path("back.xlsx").rename("back")


def saved(change):
    return lambda batch: change(batch).to_csv("back", index=False)


RETURNS = {
    "whole": saved(lambda batch: batch[::-1]),
    "without the ID": saved(lambda batch: batch.drop(columns="ref").sample(frac=1, random_state=0)),
    "other case and names": saved(
        lambda batch: pd.DataFrame({"No": batch.ref, "Answer": batch.sick.str.upper()})
    ),
    "with remarks": saved(
        lambda batch: batch.rename(columns={"sick": "result"}).assign(by="Ann", remark="fine")
    ),
    "two annotators": saved(lambda batch: pd.concat([batch, batch]).drop(columns="ref")),
    "workbook": as_workbook,
    "Label Studio": as_label_studio,
}
FAULTS = {
    "No row of back": lambda batch: pd.DataFrame({"ref": range(900, 920), "sick": "no"}),
    "1 answered row matches no batch": lambda batch: batch[["ref", "sick"]].replace(batch.ref[3], "77777"),
    "'yse' in 'sick'.*--trust yse|trust='yse'": lambda batch: batch.replace("yes", "yse"),
    "no labels yet": lambda batch: batch.assign(sick=""),
}


def test_a_batch_is_taken_as_it_comes_or_refused_with_the_cause(run, world, started):
    run("pick", "--from", OUT, "--n", 20, "--out", "batch.csv", "--jobs", 1)
    batch = labelled(world, "batch.csv")
    memory = load_memory(Path(OUT))

    def answers():
        return take_in(memory, Path("back"), ReadOptions(), ())[0].batches[0].answers

    for form, write in RETURNS.items():
        write(batch)
        assert answers() == batch.sick.to_dict(), form
    saved(lambda batch: batch.assign(sick=[*batch.sick[:5], "?", "n/a", *[""] * 13]))(batch)
    assert answers() == batch.sick[:5].to_dict()
    for message, change in FAULTS.items():
        saved(change)(batch)
        with pytest.raises(InputError, match=message):
            answers()


def test_a_batch_given_as_the_data_does_not_end_the_campaign(run, run_cli, started):
    run("pick", "--from", OUT, "--n", 30, "--out", "batch.csv", "--jobs", 1)
    status, _, errors = run_cli("audit", "batch.csv", "--out", OUT)
    assert (status, "--add" in errors) == (2, True)


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_a_review_keeps_corrects_and_drops(run, world, task):
    truth = world.sick if task == "classes" else (world.a + world.b).round(2)
    wrong = truth.map({"yes": "no", "no": "yes"}) if task == "classes" else truth + 9
    data = world[["a", "b", "ref"]].assign(y=truth.mask(world.index % 12 == 0, wrong))[:300]
    data.to_csv("data.csv", index=False)
    only = ["--only", "labels", *QUICK]
    run(
        "audit",
        "data.csv",
        "--model",
        "linear",
        "--label-cost",
        1,
        "--review-cost",
        0.25,
        "--out",
        OUT,
        *only,
    )
    suspects = pd.read_csv(Path(OUT, "suspects.csv"))
    reviewed = suspects.row[:8].tolist()
    suspects["verdict"] = pd.Series(
        ["Keep", "drop", f"correct to {truth[reviewed[2]]}", *truth[reviewed[3:]]]
    )
    if task == "classes":
        suspects.to_csv(Path(OUT, "suspects.csv"), index=False)
        run("audit", "--out", OUT, *only)
    else:
        suspects[["enoughdata_suspect", "verdict"]].to_csv("verdicts.csv", index=False)
        run("audit", "--out", OUT, "--add", "verdicts.csv", *only)
    run("audit", "--out", OUT, "--goal", 0.9, *only)

    assert (rounds("rows"), rounds("spent")) == ([300, 299], [0, 2])
    assert not set(pd.read_csv(Path(OUT, "suspects.csv")).row) & set(reviewed)
    assert len(pd.read_csv(Path(OUT, "corrected-labels.csv"))) == 7
    data.loc[reviewed[2:], "y"] = truth[reviewed[2:]]
    data.drop(reviewed[1]).to_csv("by hand.csv", index=False)
    run("audit", "by hand.csv", "--model", "linear", "--out", "other", *FORECAST)
    assert report()["curve"]["scores"] == report("other")["curve"]["scores"]


def test_typed_flags_win_and_remembered_ones_can_be_forgotten(run, world, started):
    world[:90].drop(columns="ref").to_csv("later.csv", index=False, sep=";", decimal=",")
    printed = run("audit", "later.csv", "--out", OUT, "--label-cost", 2, "--goal", 0.9, *FORECAST)
    assert "Remembered from the last round: --target sick, --model linear, --currency '$'." in printed
    assert (rounds("spent"), report()["label_cost"]) == ([0, 15], 2)
    run("audit", "--out", OUT, "--metric", "roc_auc", *FORECAST)
    assert (report()["goal"], rounds("metric")) == (None, ["accuracy", "roc_auc"])
    run("audit", "--out", OUT, "--forget", "label-cost", *FORECAST)
    assert report()["label_cost"] is None
    run("audit", "--out", OUT, "--forget", "all", "--target", "sick", "--model", "linear", *FORECAST)
    assert rounds("rows") == [90]


def test_other_data_moves_the_campaign_aside_where_it_can_go_on(run, world, started):
    world[300:380].drop(columns="ref").to_csv("other.csv", index=False)
    run("audit", "other.csv", "--target", "sick", "--model", "linear", "--out", OUT, *FORECAST)
    assert (rounds("rows"), report()["label_cost"]) == ([80], None)
    world[:90].to_csv("data.csv", index=False)
    run("audit", "--out", Path(OUT, "earlier", "1"), *FORECAST)
    assert rounds("rows", Path(OUT, "earlier", "1")) == [60, 90]


def test_an_unchanged_audit_is_not_reprinted_when_a_remembered_file_has_changed(run, world):
    world[:60].to_csv("data.csv", index=False)
    world[400:].to_csv("test.csv", index=False)
    run(
        "audit",
        "data.csv",
        "--target",
        "sick",
        "--model",
        "linear",
        "--test",
        "test.csv",
        "--out",
        OUT,
        *FORECAST,
    )
    run("audit", "--out", OUT, *FORECAST)
    world[420:].to_csv("test.csv", index=False)
    run("audit", "--out", OUT, *FORECAST)
    assert report()["method"]["test_rows"] == 80


def test_code_is_recalled_only_for_the_user_who_ran_it(run, run_cli, world, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("campaign_model.py").write_text("from sklearn.naive_bayes import GaussianNB as make\n")
    world[["a", "b"]].assign(y=world.sick[:60]).to_csv("data.csv", index=False)
    run("audit", "data.csv", "--model", "campaign_model:make", "--out", OUT, *FORECAST)
    assert "campaign_model" not in json.dumps(report()["settings"])
    assert "campaign_model:make" in run("pick", "--from", OUT, "--n", 5, "--jobs", 1)

    del sys.modules["campaign_model"]
    monkeypatch.setenv("ENOUGHDATA_CACHE", str(tmp_path / "somebody else"))
    status, _, errors = run_cli("audit", "--out", OUT, *FORECAST)
    assert (status, "Give --model again" in errors, "campaign_model" in sys.modules) == (2, True, False)


def test_a_report_without_a_memory_continues_only_the_same_file_and_lends_nothing(run, world, started):
    shutil.rmtree(Path(OUT, ".campaign"))
    shutil.copytree(OUT, "copy")
    world[:90].to_csv("data.csv", index=False)
    world[:90].to_csv("other.csv", index=False)
    flags = ["--target", "sick", "--ignore", "ref", "--model", "linear", *FORECAST]
    run("audit", "data.csv", "--out", OUT, *flags)
    run("audit", "other.csv", "--out", "copy", *flags)
    assert (rounds("rows"), rounds("rows", "copy"), report()["label_cost"]) == ([60, 90], [90], None)


def write_example(kind, path, label, rng):
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "images":
        pixels = rng.integers(0, 200, (8, 8)) + 20 * (label == "up")
        Image.fromarray(pixels.astype(np.uint8)).save(path.with_suffix(".png"))
    else:
        words = [f"w{k}" for k in rng.integers(0, 60, 12) + 20 * (label == "up")]
        path.with_suffix(".txt").write_text(" ".join(words))


@pytest.mark.parametrize("kind", ["images", "texts"])
def test_files_come_back_sorted_into_folders_or_listed(run, kind):
    rng = np.random.default_rng(0)
    truth = {f"n{number}": ["up", "down"][number % 2] for number in range(110)}
    for number, (name, label) in enumerate(truth.items()):
        write_example(kind, Path("data", label if number < 50 else "unlabelled", name), label, rng)
    model = {"images": "linear", "texts": "tfidf"}[kind]
    run("audit", "data", "--model", model, "--out", OUT, *FORECAST)

    printed = run("pick", "--from", OUT, "--n", 20, "--jobs", 1)
    for file in list(Path(OUT, "batch-1").glob("enoughdata-*")):
        os.renames(file, file.parent / truth[file.stem.rpartition("-")[2]].title() / file.name)
    run(*command_in(printed), *FORECAST)
    run("pick", "--from", OUT, "--n", 10, "--out", "list.csv", "--jobs", 1)
    listed = pd.read_csv("list.csv")[["file"]]
    listed.assign(label=[truth[Path(file).stem] for file in listed.file]).to_csv("list.csv", index=False)
    run("audit", "--add", "list.csv", "--out", OUT, "--only", "labels", *QUICK)
    assert (rounds("rows"), report()["method"]["test_rows"]) == ([50, 70, 80], 53)
    assert (report()["pool"], report()["data"]["classes"]) == (30, 2)


def test_the_reports_trim_runs_and_its_table_is_the_same_campaign(run, table):
    table[["a", "b", "noise0", "noise1", "sick"]].to_csv("data.csv", index=False)
    run(
        "audit", "data.csv", "--target", "sick", "--model", "linear", "--only", "inputs", "--out", OUT, *QUICK
    )
    how = next(option["how"] for option in report()["decision"]["options"] if option["action"] == "trim")
    _, *trim = shlex.split(runnable(split_command(how)[1], Path(OUT)))
    run(*trim)
    assert list(pd.read_csv(trim[-1])) == ["a", "b", "sick"]
    assert "--target sick" in run("audit", trim[-1], "--out", OUT, *FORECAST)


def test_scores_that_continue_the_last_are_the_next_round(run):
    def forecast(sizes, metric="accuracy"):
        pd.DataFrame({"n": sizes, metric: [0.9 - 2 / n**0.5 for n in sizes]}).to_csv(
            "scores.csv", index=False
        )
        run("forecast", "scores.csv", "--label-cost", 0.5, "--out", OUT)
        return Report.load(OUT)

    first = forecast([50, 100, 200])
    second = forecast([50, 100, 200, 400])
    assert (rounds("rows"), rounds("spent")) == ([200, 400], [0, 100])
    assert second.rounds[1].expected == first.forecast.at(400)
    assert len(forecast([50, 100, 200, 400, 800], "f1").rounds) == 1


def test_measure_keeps_rounds_and_says_that_a_budget_is_time(run):
    Path("train.py").write_text("import sys; print(1 - len(open(sys.argv[1]).readlines()) ** -0.5)")
    command = f"{shlex.quote(sys.executable)} -S train.py {{train}}"
    flags = ["--metric", "mAP", "--sizes", "16,36,64", "--repeats", 1, "--label-cost", 2, "--budget", 500]
    for items in (100, 150):
        Path("items.txt").write_text("".join(f"item{number}\n" for number in range(items)))
        run("measure", "items.txt", "--command", command, *flags, "--out", OUT)
    before, now = rounds("rows")
    assert (now > before, rounds("spent")) == (True, [0, 2 * (now - before)])
    assert "budget_is_time" in [note["code"] for note in report()["notes"]]


def test_a_damaged_memory_is_named_and_can_be_left_behind(run, run_cli, started):
    Path(OUT, ".campaign", "memory.json").write_text("{")
    flags = ["audit", "data.csv", "--target", "sick", "--model", "linear", "--out", OUT, *FORECAST]
    status, _, errors = run_cli(*flags)
    assert (status, "--forget all" in errors) == (2, True)
    run(*flags, "--forget", "all")
    assert Path(OUT, "earlier", "1", ".campaign", "memory.json").read_text() == "{"
