"""What counts as a label, and that every command reads a file alike."""

import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from public_data import encoded, pack
from requests_for import read_request

import enoughdata as ed
from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import FileRequest, PythonRequest
from enoughdata._io.tables.files import read_table, read_together
from enoughdata._io.tables.source import AUTOMATIC
from enoughdata._kinds.kind import plan_experiment

QUICK = {"model": "linear", "n_jobs": 1, "progress": False}


def table_of(labels, rows=60):
    labels = (list(labels) * rows)[:rows]
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=rows).round(2), "label": labels})


@pytest.fixture(params=["file", "frame", "array", "texts", "images"])
def dataset_of(request, tmp_path):
    """The same labels through each door."""

    def dataset_of(labels, no_label=None, task=None):
        table = table_of(labels)
        options = AuditOptions(task=task, no_label=no_label)
        if request.param == "file":
            table.to_csv(tmp_path / "data.csv", index=False)
            reading = {} if no_label is None else {"no_label": [no_label]}
            asked = FileRequest(tmp_path / "data.csv", Roles("label"), AuditOptions(task=task), reading)
        elif request.param == "frame":
            asked = PythonRequest(table, Roles("label"), options)
        else:
            inputs = {
                "array": table[["x"]].to_numpy(),
                "texts": [f"text number {row}" for row in table.index],
                "images": np.random.default_rng(0).integers(255, size=(60, 8, 8), dtype=np.uint8),
            }
            asked = PythonRequest(inputs[request.param], Roles(table["label"].tolist()), options)
        return read_request(asked)

    return dataset_of


@pytest.mark.parametrize(
    ("labels", "marks"),
    [
        ([0, 1, 2], [-1]),
        ([1, 2], [-1]),
        ([0, 1], [-100]),
        ([-1, 1], [-999]),
        ([0.5, 2.25, 4.75], [-1]),
        ([-2.5, 0.5, 3.5], [-999]),
        (["yes", "no"], ["NA"]),
        (["yes", "no"], ["N/A", "null", "NaN", "Unlabeled"]),
        (["yes", "no"], ["#VALUE!", "#NAME?", "???", "N/A."]),
        (["approved", "denied", "pending"], []),
        ([0, 128, 255], []),
        ([0, 255], []),
        ([19.5, 450, 999], []),
        (["cat", "dog"], ["-1"]),
        (["EU", "NA"], ["not labelled"]),
        ([-1, 1], []),
        ([-2, -1, 0, 1, 2], []),
        ([-100, -80, 20, 300], []),
        (["None", "Mild", "Severe"], []),
        (["+", "-"], []),
    ],
)
def test_marks_are_no_labels(dataset_of, labels, marks):
    dataset = dataset_of(labels + marks, no_label=marks[0] if "EU" in labels else None)
    assert sorted(set(dataset.train.y.tolist())) == sorted(labels)
    assert len(dataset.unlabelled) == 60 * len(marks) // len(labels + marks)


@pytest.mark.parametrize(
    ("labels", "doubtful"),
    [
        ([0, 1], -1),
        ([1, 2, 3], 99),
        ([0, 1, 2], 255),
        ([41.5, 50.25, 62.5], 9999),
        (["yes", "no"], "pending"),
        (["EU", "AS"], "NA"),
        (["cat", "dog"], "None"),
        (["a", "b"], "skipped"),
    ],
)
def test_what_may_be_a_class_stops_the_run_until_settled(dataset_of, labels, doubtful):
    with pytest.raises(ed.InputError, match=f"'{doubtful}' .*may mean no label.*no_label='{doubtful}'"):
        dataset_of([*labels, doubtful])
    assert set(dataset_of([*labels, doubtful], no_label=doubtful).train.y) == set(labels)
    assert set(dataset_of([*labels, doubtful], no_label="").train.y) == {*labels, doubtful}


def test_a_count_that_may_start_at_minus_one_is_asked_about(dataset_of):
    with pytest.raises(ed.InputError, match="may mean no label"):
        dataset_of(range(-1, 5), task="regression")


def test_numbers_beside_many_words_for_no_label_stay_numbers(tmp_path):
    table_of(["1.5", "unlabeled", "unlabeled", "2.75"]).to_csv(tmp_path / "data.csv", index=False)
    labels = read_table(tmp_path / "data.csv", labels=["label"]).frame["label"]
    np.testing.assert_array_equal(labels[:4], [1.5, np.nan, np.nan, 2.75])


def test_rows_of_minus_one_among_several_labels_are_asked_about():
    y = np.array([[0, 1], [1, 1], [-1, -1]] * 20)
    with pytest.raises(ed.InputError, match="may mean no label"):
        ed.audit(table_of([0])[["x"]], y, **QUICK)


def test_a_benchmarks_hidden_test_labels_give_way_to_its_validation_split():
    from datasets import Dataset, DatasetDict

    splits = {"train": table_of([0, 1]), "validation": table_of([0, 1], 30), "test": table_of([-1], 40)}
    data = DatasetDict({name: Dataset.from_pandas(table) for name, table in splits.items()})
    request = PythonRequest(data, Roles(), AuditOptions())
    assert len(read_request(request).test) == 30


def test_pick_takes_marked_rows_for_the_pool(run_cli, tmp_path):
    table = table_of([0, 1, -1]).assign(x=lambda table: table.x + table.label)
    table.to_csv(tmp_path / "data.csv", index=False)
    command = ("pick", tmp_path / "data.csv", "--n", 5, "--model", "linear", "--jobs", 1)
    status, _, error = run_cli(*command, "--out", tmp_path / "batch.csv")
    assert status == 2
    assert "--no-label -1" in " ".join(error.split())
    assert run_cli(*command, "--out", tmp_path / "batch.csv", "--no-label", "-1")[0] == 0
    assert set(pd.read_csv(tmp_path / "batch.csv").x) <= set(table.x[table.label == -1])
    picks = ed.pick(table, "label", None, 5, no_label=-1, **QUICK)
    assert set(table.label[picks.rows]) == {-1}


@pytest.mark.parametrize("suffix", ["png", "txt"])
@pytest.mark.parametrize("folder", ["unlabeled", "todo"])
def test_every_command_takes_a_folder_without_labels_for_the_pool(run_cli, tmp_path, folder, suffix):
    rng = np.random.default_rng(0)
    files = {}
    for row, label in enumerate(["a", "b", folder] * 20):
        content = " ".join(f"word{number}" for number in rng.integers(50, size=12)).encode()
        if suffix == "png":
            content = encoded(rng.integers(255, size=(8, 8), dtype=np.uint8))
        files[f"data/{label}/{row}.{suffix}"] = content
    data = pack(tmp_path, files) / "data"
    assert set(read_request(FileRequest(data, Roles(), AuditOptions("linear"))).train.y) == {"a", "b"}

    assert run_cli("subsets", data, "--repeats", 1, "--out", tmp_path / "subsets")[0] == 0
    assert {file.parent.name for file in (tmp_path / "subsets").rglob(f"*.{suffix}")} == {"a", "b"}

    model = "linear" if suffix == "png" else "tfidf"
    command = ("pick", data, "--n", 3, "--model", model, "--jobs", 1)
    assert run_cli(*command, "--out", tmp_path / "batch.csv")[0] == 0
    picked = pd.read_csv(tmp_path / "batch.csv")["file"]
    assert [name.split("/")[1] for name in picked] == [folder] * 3


def split_table():
    return table_of(["yes", "no"]).assign(
        x=np.arange(60) / 4, Split=["Train"] * 30 + ["val"] * 10 + ["test"] * 20
    )


@pytest.mark.parametrize("door", ["file", "frame", "frame and labels", "images"])
def test_a_split_column_gives_the_test_set_unless_it_is_ignored(tmp_path, door):
    table = split_table()
    if door == "images":
        table["x"] = [f"{row}.png" for row in table.index]
        pack(tmp_path, {name: encoded(np.full((8, 8), row, np.uint8)) for row, name in table.x.items()})
    table.to_csv(tmp_path / "data.csv", index=False)

    def read(*ignore):
        options = AuditOptions("linear")
        if door == "frame":
            return read_request(PythonRequest(table, Roles("label", ignore=ignore), options))
        if door == "frame and labels":
            roles = Roles(table["label"].tolist(), ignore=ignore)
            return read_request(PythonRequest(table.drop(columns="label"), roles, options))
        return read_request(FileRequest(tmp_path / "data.csv", Roles("label", ignore=ignore), options))

    dataset = read()
    assert dataset.train.rows.tolist() == list(range(40))
    assert len(dataset.test) == 20
    assert "Split" not in dataset.frame
    assert {"ready_splits", "test_set_found"} & {note.code for note in dataset.notes}
    mixed = read("split")
    assert mixed.test is None
    assert len(mixed.train) == 60


def test_subsets_are_tested_on_the_rows_that_an_audit_tests_on(run_cli, tmp_path):
    split_table().to_csv(tmp_path / "data.csv", index=False)
    assert run_cli("subsets", tmp_path / "data.csv", "--repeats", 1, "--out", tmp_path / "out")[0] == 0
    tested = pd.read_csv(pd.read_csv(tmp_path / "out" / "manifest.csv").test[0])
    assert tested.Split.tolist() == ["test"] * 20


def test_the_labels_of_every_split_are_checked():
    checked = ed.check_labels(split_table(), "label", **QUICK)
    assert np.isfinite(checked.confidence).sum() == 60


def test_what_if_uses_the_rows_of_every_split():
    result = ed.what_if(split_table(), "label", added=2, sizes=[10, 20], repeats=2, **QUICK)
    assert "split_column_left_out" in [note.code for note in result.notes]


def test_a_split_of_marks_is_not_tested_on():
    table = split_table()
    table.loc[table.Split == "test", "label"] = "unlabelled"
    dataset = read_request(PythonRequest(table, Roles("label"), AuditOptions()))
    assert dataset.test.rows.tolist() == list(range(30, 40))


def test_a_table_of_images_has_its_marked_rows_for_the_pool(tmp_path):
    rng = np.random.default_rng(0)
    files = {f"{row}.png": encoded(rng.integers(255, size=(8, 8), dtype=np.uint8)) for row in range(40)}
    table = pd.DataFrame({"image": list(files), "label": ["cat", "dog", "unlabeled", ""] * 10})
    pack(tmp_path, files | {"data.csv": table.to_csv(index=False).encode()})
    request = FileRequest(tmp_path / "data.csv", Roles("label"), AuditOptions("linear"))
    experiment = plan_experiment(read_request(request, wants_pool=True), request.options)
    assert experiment.task.class_names == ["cat", "dog"]
    pool = experiment.dataset.pool
    assert pool.rows.tolist() == [row for row in range(40) if row % 4 > 1]


VISITS = [["patient", "dose", "label"], ["A", 1, "ill"], [None, 2, None], ["B", 3, "well"], [None, 4, None]]


def merged_xlsx(path):
    book = openpyxl.Workbook()
    for row in VISITS:
        book.active.append(row)
    for cells in ("A2:A3", "A4:A6", "C2:C3"):
        book.active.merge_cells(cells)
    book.save(path)


def merged_xls(path):
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("visits")
    for number, row in enumerate(VISITS):
        for column, value in enumerate(row):
            if value is not None:
                sheet.write_merge(number, number + (value in ("A", "B", "ill")), column, column, value)
    book.save(str(path))


def merged_ods(path):
    def cell(value):
        if value is None:
            return "<table:covered-table-cell/>"
        span = 'table:number-rows-spanned="2"' if value in ("A", "B", "ill") else ""
        return (
            f'<table:table-cell {span} office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        )

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in VISITS)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    sheet = f'<office:spreadsheet><table:table table:name="visits">{rows}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body>{sheet}</office:body></office:document-content>",
        )


@pytest.mark.parametrize("write", [merged_xlsx, merged_xls, merged_ods])
def test_a_merged_cell_fills_every_row_that_it_spans(tmp_path, write):
    write(tmp_path / "visits")
    frame = read_table(tmp_path / "visits").frame
    assert frame["patient"].tolist() == ["A", "A", "B", "B"]
    assert frame["label"].dropna().tolist() == ["ill", "ill", "well"]


def test_each_row_knows_its_line(tmp_path):
    (tmp_path / "data.csv").write_text('Export\n\na,b,c\n1,"two\nlines",3\n,,\n4,x,6\na,b,c\n7,y,9\n')
    assert read_table(tmp_path / "data.csv").lines.tolist() == [4, 7, 9]


DAYS = pd.Series(pd.date_range("2024-01-01", periods=40, freq="9D"))
BIRTHS = pd.Series(pd.date_range("1925-01-13", periods=40, freq="700D"))


def serials(dates):
    return (dates - pd.Timestamp("1899-12-30")).dt.days


@pytest.mark.parametrize(
    ("name", "dates", "cells"),
    [
        ("visit_date", DAYS, serials(DAYS)),
        ("createdAt", DAYS + pd.Timedelta(hours=18), serials(DAYS) + 0.75),
        ("seen", DAYS, [*DAYS[:2].dt.strftime("%Y-%m-%d"), *serials(DAYS[2:])]),
        ("seen", DAYS, DAYS.dt.strftime("%m/%d/%y")),
        ("seen", DAYS, DAYS.dt.strftime("%y-%m-%d")),
        ("born", BIRTHS, BIRTHS.dt.strftime("%d.%m.%y")),
        ("born", BIRTHS[:20], BIRTHS[:20].dt.strftime("%d-%b-%y")),
        ("born", BIRTHS[8:20], BIRTHS[8:20].dt.strftime("%m/%d/%y")),
    ],
)
def test_dates_as_spreadsheets_show_them(tmp_path, name, dates, cells):
    pd.DataFrame({name: cells, "x": 0.5}).to_csv(tmp_path / "data.csv", index=False)
    assert read_table(tmp_path / "data.csv").frame[name].tolist() == dates.tolist()


def test_amounts_in_the_range_of_dates_stay_numbers(tmp_path):
    pd.DataFrame({"salary": serials(DAYS), "x": 0.5}).to_csv(tmp_path / "data.csv", index=False)
    table = read_table(tmp_path / "data.csv")
    assert table.frame["salary"].tolist() == serials(DAYS).tolist()
    assert table.notes[0].code == "maybe_serial_dates"


def test_a_test_set_is_read_like_the_labelled_rows(tmp_path):
    train = table_of([0, 1], 40).assign(seen=DAYS)
    test = train.assign(seen=serials(DAYS)).rename(columns=lambda name: f" {name.upper()}")
    for name, table in (("train.csv", train), ("test.csv", test)):
        table.to_csv(tmp_path / name, index=False)
    tables, _ = read_together(
        [tmp_path / "train.csv", tmp_path / "test.csv"], AUTOMATIC, labels=["label"], skip=[]
    )
    pd.testing.assert_frame_equal(tables[0].frame, tables[1].frame)
    request = PythonRequest(train, Roles("label"), AuditOptions(), test=test)
    assert read_request(request).test.frame["seen"].tolist() == DAYS.tolist()


@pytest.mark.parametrize("labelled_has_dates", [True, False])
def test_a_pool_of_serial_numbers_gets_the_picks_of_its_dates(labelled_has_dates):
    dated = table_of([0], 40).assign(seen=DAYS, label=DAYS.index > 20)
    numbered = dated.assign(seen=serials(DAYS))
    labelled = (dated if labelled_has_dates else numbered)[::2]
    first, second = (ed.pick(labelled, "label", pool[1::2], 4, **QUICK).rows for pool in (dated, numbered))
    assert first.tolist() == second.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_numbered_classes_are_told_from_a_quantity(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(25, size=500)
    noise = rng.normal(size=(500, 4))
    count = rng.poisson(rng.gamma(3, 3, 500)).clip(max=24)

    def task_of(X, y):
        request = PythonRequest(X, Roles(y), AuditOptions("linear"))
        experiment = plan_experiment(read_request(request, wants_pool=True), request.options)
        assert "task=" in experiment.dataset.notes[-1]
        return experiment.task.name

    assert task_of(rng.normal(size=(25, 4))[y] + noise, y) == "classification"
    assert task_of(y[:, None] / 20 + noise, y) == "regression"
    assert task_of(noise, count) == "regression"


def test_size_reads_labels_as_the_audit_does(run_cli, tmp_path):
    y = np.arange(500) % 25
    table = pd.DataFrame({"y": y, "guess": np.where(np.arange(500) < 400, y, 24 - (y + 1) % 24)})
    sizes = []
    for rows in (table, pd.concat([table, table.assign(y=-1)]), "class " + table.astype(str)):
        rows.to_csv(tmp_path / "data.csv", index=False)
        printed = run_cli(
            "size", "interval", tmp_path / "data.csv", "--target", "y", "--width", 0.1, "--json"
        )[1]
        sizes.append(json.loads(printed)["examples"])
    assert sizes == [sizes[-1]] * 3


def test_what_if_refuses_more_cells_than_the_limit_and_tells_of_infinity(run_cli, tmp_path):
    table = table_of(["a", "b"])
    table.loc[3, "x"] = np.inf
    table.to_csv(tmp_path / "data.csv", index=False)
    command = ("what-if", tmp_path / "data.csv", "--model", "linear", "--jobs", 1, "--out", tmp_path / "out")
    status, _, error = run_cli(*command, "--add", 100, "--max-cells", 1000)
    assert status == 2
    assert "--add" in error
    assert "'x' is infinite on line 5" in read_table(tmp_path / "data.csv").warnings[0]
    assert "'x' is infinite" in str(ed.what_if(table, "label", added=2, repeats=1, sizes=[10, 40], **QUICK))


def test_size_groups_by_an_identifier_that_repeats(run_cli, tmp_path):
    patient = np.arange(200) // 5
    table = pd.DataFrame({"patient_id": patient, "y": patient % 2, "guess": patient % 2 ^ (patient % 5 == 0)})
    table.assign(remarks="checked").to_csv(tmp_path / "data.csv", index=False)
    printed = run_cli("size", "interval", tmp_path / "data.csv", "--target", "y", "--width", 0.1, "--json")[1]
    grouped = ed.size.for_interval(0.1, y=table.y, predictions=table.guess, groups=patient)
    assert json.loads(printed)["examples"] == grouped.examples


@pytest.mark.parametrize("spell", [list, json.dumps])
def test_empty_lists_where_labelling_stopped_are_asked_about(spell):
    def dataset_of(lists, no_label=None):
        table = table_of(map(spell, lists))
        request = PythonRequest(table, Roles("label"), AuditOptions(no_label=no_label))
        return read_request(request)

    stopped = [["a", "b"], ["b"]] * 20 + [[]] * 20
    with pytest.raises(ed.InputError, match="ends in 20 empty lists"):
        dataset_of(stopped)
    assert len(dataset_of(stopped, no_label="[]").train) == 40
    assert len(dataset_of(stopped, no_label="").train) == 60
    assert len(dataset_of([["a", "b"], ["b"], []]).train) == 60
