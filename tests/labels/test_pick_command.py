"""``enoughdata pick``: a batch goes to annotators, and comes back into an audit."""

import csv
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from fake_images import scenes
from PIL import Image
from requests_for import read_request
from reviews import reviews

from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import FileRequest

ADDED = ["enoughdata_guess", "enoughdata_reason"]
FORMULA = '=HYPERLINK("x")'


@pytest.fixture
def pick(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: run_cli("pick", *line.split(), "--jobs", 1)


@pytest.fixture
def pool(blobs, pick):
    """Beside ``data.csv``."""
    X, y = blobs(60, 2)
    X.assign(label=y).to_csv("data.csv", index=False)
    return blobs(100, 2, seed=1)[0].assign(code=[f"{row:04}" for row in range(100)], remark=FORMULA)


def read_back(path):
    request = FileRequest(Path(path), Roles(None), AuditOptions(), {})
    return read_request(request).train


def test_a_csv_batch_keeps_the_pools_spelling_and_its_text_stays_text(pick, pool):
    pool.to_csv("pool.csv", index=False, sep=";", decimal=",")
    before = Path("pool.csv").read_bytes()
    status, said, _ = pick("data.csv --pool pool.csv --n 20 --out batch.csv --model linear")
    assert (status, said.splitlines()[0][:44]) == (0, "Chose 20 rows of the pool's 100. Of those, 2")
    header, *rows = csv.reader(Path("batch.csv").read_text().splitlines(), delimiter=";")
    assert header == [*pool, *ADDED]
    assert all(";".join(row[:3]).encode() in before for row in rows)
    assert {row[3] for row in rows} == {f"'{FORMULA}"}
    assert {row[4] for row in rows} == {"ant", "bee", "'=cow"}
    assert [row[5] == "random" for row in rows] == [False] * 18 + [True] * 2
    assert Path("pool.csv").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["batch.csv", "data.csv", "pool.csv"]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "xlsx"])
def test_other_formats_stay_as_they_are(pick, pool, suffix):
    write, read = {
        "parquet": (pool.to_parquet, pd.read_parquet),
        "jsonl": (
            lambda path: pool.to_json(path, orient="records", lines=True),
            lambda path: pd.read_json(path, lines=True, dtype=False),
        ),
        "xlsx": (
            lambda path: pool.assign(remark="x").to_excel(path, index=False),
            lambda path: pd.read_excel(path, dtype={"code": str}),
        ),
    }[suffix]
    write(f"pool.{suffix}")
    assert pick(f"data.csv --pool pool.{suffix} --n 20 --out batch.{suffix} --model linear")[0] == 0
    batch = read(f"batch.{suffix}")
    assert list(batch) == [*pool, *ADDED]
    assert batch.a.tolist() == pytest.approx(pool.set_index("code").a[batch.code].tolist())
    assert "=cow" in set(batch.enoughdata_guess)
    if suffix == "xlsx":
        assert {cell.data_type for row in openpyxl.load_workbook("batch.xlsx").active for cell in row} == {
            "s",
            "n",
        }


def test_a_labelled_batch_comes_back_with_its_marks_and_without_its_added_columns(pick, blobs):
    X, y = blobs(160, 2)
    data = X.assign(label=np.where(np.arange(160) < 60, y, None))
    data.to_csv("data.csv", index=False)
    assert pick("data.csv --n 20 --out batch.csv --model linear")[0] == 0
    batch = pd.read_csv("batch.csv")
    assert batch.label.isna().all()
    pd.concat([data, batch.assign(label=batch.enoughdata_guess)]).to_csv("more.csv", index=False)
    train = read_back("more.csv")
    assert (list(train.frame), set(train.y)) == (["a", "b"], set(y))
    assert train.picked.tolist() == [False] * 60 + [True] * 18 + [False] * 2
    assert pick("more.csv --n 80 --out next.csv --model linear")[0] == 0
    assert list(following := pd.read_csv("next.csv")) == list(batch)
    assert sorted([*following.a, *batch.a]) == sorted(X.a[60:])


def test_label_studio_gets_the_columns_and_the_guess(pick, pool):
    pool.to_csv("pool.csv", index=False)
    assert pick("data.csv --pool pool.csv --n 5 --out a.csv --label-studio a.json --model linear")[0] == 0
    assert pick("data.csv --pool pool.csv --n 5 --out b.json --model linear")[0] == 0
    tasks = json.loads(Path("a.json").read_text())
    assert tasks == json.loads(Path("b.json").read_text())
    assert [task["data"]["code"] for task in tasks] == pd.read_csv("a.csv", dtype=str).code.tolist()
    data, ((result,),) = tasks[0]["data"], [prediction["result"] for prediction in tasks[0]["predictions"]]
    assert (data["remark"], data["enoughdata_summary"].splitlines()[0]) == (FORMULA, f"a: {data['a']}")
    assert (result["type"], result["value"]) == ("choices", {"choices": [data["enoughdata_guess"]]})


@pytest.mark.parametrize("kind", ["images", "texts"])
def test_files_go_out_as_files_and_come_back_marked(pick, kind):
    examples, y = scenes(70) if kind == "images" else reviews(70)
    for row, example in enumerate(examples):
        (folder := Path("data", f"class{y[row]}"[-3:]) if row < 40 else Path("pool")).mkdir(
            parents=True, exist_ok=True
        )
        if kind == "images":
            Image.fromarray(example).save(folder / f"{row}.png")
        else:
            (folder / f"{row}.txt").write_text(example)
    model = "--model linear" if kind == "images" else ""
    assert pick(f"data --pool pool --n 10 --out batch --label-studio tasks.json {model}")[0] == 0
    assert pick(f"data --pool pool --n 10 --out lists/batch.csv {model}")[0] == 0
    listing = pd.read_csv("batch/batch.csv")
    assert pd.read_csv("lists/batch.csv").file.tolist() == [f"../pool/{name}" for name in listing["from"]]
    shown = json.loads(Path("tasks.json").read_text())[0]["data"][kind[:-1]]
    first = listing["from"][0]
    assert shown == (f"/data/local-files/?d={first}" if kind == "images" else Path("pool", first).read_text())
    for name, source in zip(listing.file, listing["from"], strict=True):
        assert Path("batch", name).read_bytes() == Path("pool", source).read_bytes()
        Path("batch", name).rename(next(Path("data").iterdir()) / name)
    train = read_back("data")
    assert (len(train), train.picked.sum()) == (50, 9)


def test_a_table_of_images_is_its_own_pool(pick):
    images, y = scenes(60)
    for row, image in enumerate(images):
        Image.fromarray(image).save(f"{row}.png")
    labels = np.where(np.arange(60) % 4, y, None)
    pd.DataFrame({"file": [f"{row}.png" for row in range(60)], "label": labels}).to_csv(
        "data.csv", index=False
    )
    assert pick("data.csv --target label --n 15 --out batch.csv --model linear")[0] == 0
    assert set(pd.read_csv("batch.csv").file) == {f"{row}.png" for row in range(0, 60, 4)}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pool pool.csv --n 5 --out pool.csv", "never changed"),
        ("--pool pool.csv --n 5 --out data.csv", "never changed"),
        ("--pool pool.csv --n 5 --out empty.csv", "exists already"),
        ("--pool pool.csv --n 5 --out batch.xlsx", "ends in .csv"),
        ("--pool pool.csv --n 500 --out batch.csv", "pick fewer with --n"),
        ("--pool empty.csv --n 5 --out batch.csv", "empty.csv"),
        ("--pool absent.csv --n 5 --out batch.csv", "absent.csv"),
        ("--n 5 --out batch.csv", "Give unlabelled ones with --pool"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(pick, pool, flags, message):
    pool.to_csv("pool.csv", index=False)
    pool[:0].to_csv("empty.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, error = pick(f"data.csv {flags}")
    assert (status, message in error) == (2, True), error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_column_that_only_the_pool_has_filled_changes_nothing(pick, pool):
    pool.to_csv("pool.csv", index=False)
    pd.read_csv("data.csv").assign(remark="").to_csv("blank.csv", index=False)
    for name in ("data", "blank"):
        assert pick(f"{name}.csv --pool pool.csv --n 5 --out from-{name}.csv --model linear")[0] == 0
    assert set(pd.read_csv("from-blank.csv").code) == set(pd.read_csv("from-data.csv").code)
