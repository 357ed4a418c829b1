"""Files as other tools write them give what the clean file gives."""

import io
import json
import os
import pickle
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from public_data import encoded, pack
from requests_for import read_request

import enoughdata as ed
from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import FileRequest, PythonRequest
from enoughdata._io.tables.files import read_table, write_without
from enoughdata._io.tables.source import ReadOptions
from enoughdata.data import read_labelled_images

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "age": [31, 45, 27, 60],
        "dose": [1.125, np.nan, 0.5, 2.0],
        "town": ["Le Mans", "O'Hare, IL", "Århus", "=1+1"],
        "label": ["yes", "no", "no", "yes"],
    }
)
ARFF = r"""% Four patients
@RELATION patients
@attribute age NUMERIC
@attribute 'dose' real
@attribute town string
@attribute label {no, yes}

@data
31,1.125,'Le Mans',yes
45, ?, 'O\'Hare, IL', no
{0 27, 1 0.5, 2 Århus}
60,2.0,"=1+1",yes,{2}
"""
PETS = ["cat", "dog"] * 15
TEXTS = [f"a {pet} sat on mat number {row}" for row, pet in enumerate(PETS)]
LABELS = [*PETS[:24], *[None] * 6]
PHOTOS = [
    encoded(RNG.integers(100, size=(12, 12, 3), dtype=np.uint8) + 150 * np.uint8(pet == "dog"))
    for pet in PETS
]
QUICK = ["--repeats", "1", "--jobs", "1", "--model", "linear"]


def dataset_of(path, target=None, **reading):
    request = FileRequest(path, Roles(target), AuditOptions(), reading)
    dataset = read_request(request)
    return dataset.kind, dataset


def as_xls(path):
    import xlwt

    book = xlwt.Workbook()
    book.add_sheet("About").write(0, 0, "Exported today")
    sheet = book.add_sheet("Data")
    for row, values in enumerate([CLEAN.columns, *CLEAN.to_numpy()]):
        for column, value in enumerate(values):
            if not pd.isna(value):
                sheet.write(row + 1, column, value)
    book.save(path)


def as_ods(path):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return (
            "<table:table-cell/>"
            if pd.isna(value)
            else f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        )

    rows = "".join(
        f"<table:table-row>{''.join(map(cell, row))}</table:table-row>"
        for row in [CLEAN.columns, *CLEAN.to_numpy()]
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content><table:table table:name="Data">{rows}</table:table></office:document-content>',
        )


def as_shards(path):
    (path / "label=yes").mkdir(parents=True)
    (path / "README.md").write_text("Four patients")
    for name, rows in (("a", [0]), ("b", [1, 2]), ("c", [3])):
        CLEAN.iloc[rows].to_parquet(path / f"part-{name}.parquet", index=False)


FORMATS = {
    "old.xls": (as_xls, "out.csv"),
    "free.ods": (as_ods, "out.csv"),
    "weka.arff": (lambda path: path.write_text(ARFF, "utf-8"), "out.csv"),
    "array.json": (lambda path: CLEAN.to_json(path, orient="records", indent=2), "out.json"),
    "shards": (as_shards, "out.parquet"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_the_clean_table_and_can_be_trimmed(tmp_path, name):
    write, out = FORMATS[name]
    write(tmp_path / name)
    CLEAN.to_parquet(tmp_path / "clean.parquet")
    clean = read_table(tmp_path / "clean.parquet").frame

    pd.testing.assert_frame_equal(read_table(tmp_path / name).frame, clean)
    write_without(tmp_path / name, tmp_path / out, ["town"])
    pd.testing.assert_frame_equal(read_table(tmp_path / out).frame, clean.drop(columns="town"))


def test_a_format_that_is_not_written_becomes_csv_whose_text_stays_text(tmp_path):
    as_xls(tmp_path / "old.xls")
    with pytest.raises(ed.InputError, match=r"ends in \.csv"):
        write_without(tmp_path / "old.xls", tmp_path / "new.xls", ["age"])
    write_without(tmp_path / "old.xls", tmp_path / "new.csv", ["age"])
    assert '"\'=1+1"' in (tmp_path / "new.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.arff", b"@relation r\n@attribute a real\n@attribute b real\n@data\n1,2\n3\n", "Line 6 of a.arff"),
        ("a.json", b'[{"a": 1}, 7]', "item 2 should be an object"),
        ("a.json", b'[{"a": 1}, {"a"', "not valid JSON"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(600), "damaged or password-protected"),
        ("annotations.xml", b"<annotations><track/></annotations>", "CVAT for images"),
    ],
)
def test_a_broken_file_names_its_fault(tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ed.InputError, match=said):
        read_table(tmp_path / name)


def test_a_file_past_the_limit_is_refused_by_its_size_alone(tmp_path, monkeypatch):
    (path := tmp_path / "huge.csv").write_text("a,b\n1,2\n")
    os.truncate(path, 5 * 10**9)
    monkeypatch.setattr("enoughdata._io.tables.source.Source.open", None)
    with pytest.raises(ed.InputError, match="past the limit of 4 GB"):
        read_table(path)


def test_shards_give_their_test_set_and_their_partitions_and_must_match(tmp_path):
    frame = pd.DataFrame({"x": np.arange(30.0), "label": PETS})
    for name, rows in (
        ("site=a/train-0", slice(10)),
        ("site=b/train-1", slice(10, 24)),
        ("site=a/test-0", slice(24, 30)),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        frame[rows].to_parquet(tmp_path / f"{name}.parquet", index=False)

    dataset = dataset_of(tmp_path)[1]

    assert (len(dataset.train), dataset.test.frame["x"].min()) == (24, 24)
    assert dataset.train.frame["site"].value_counts().to_dict() == {"b": 14, "a": 10}
    assert list(dataset.train.frame) == ["x", "site"]
    CLEAN.to_parquet(tmp_path / "other.parquet")
    with pytest.raises(ed.InputError, match="different columns"):
        read_table(tmp_path)


def label_studio(field, values, form):
    tasks, flat = [], []
    for row, (value, label) in enumerate(zip(values, LABELS, strict=True)):
        result = [
            {"from_name": "pet", "to_name": field, "type": "choices", "value": {"choices": [label or "cat"]}}
        ]
        made = {"id": 100 + row, "result": result, "was_cancelled": label is None, "lead_time": row}
        tasks.append(
            {"id": row, "data": {field: value}, "annotations": [made], "predictions": [{"result": result}]}
        )
        when = "2026-01-05T10:00:00Z"
        kept = {
            "annotator": 1,
            "annotation_id": 100 + row,
            "created_at": when,
            "updated_at": when,
            "lead_time": row,
        }
        flat.append({field: value, "id": row, "pet": label} | kept)
    return (
        pd.DataFrame(flat).to_csv(index=False)
        if form == "csv"
        else json.dumps(tasks if form == "json" else flat)
    )


def doccano(field, values):
    rows = zip(values, LABELS, strict=True)
    return [
        json.dumps({"id": k, field: value, "label": [label] * bool(label), "Comments": []})
        for k, (value, label) in enumerate(rows)
    ]


@pytest.mark.parametrize("form", ["csv", "json", "min.json", "doccano.jsonl", "doccano.zip"])
def test_an_export_of_texts_is_its_texts_and_the_unlabelled_are_the_pool(tmp_path, form):
    path, lines = tmp_path / f"export.{form}", doccano("text", TEXTS)
    if form == "doccano.zip":
        pack(path, {"unknown.jsonl": "\n".join(lines[24:]), "admin.jsonl": "\n".join(lines[:24])})
    else:
        path.write_text("\n".join(lines) if "doccano" in form else label_studio("text", TEXTS, form))

    kind, dataset = dataset_of(path)

    assert (kind, dataset.train.X, dataset.train.y.tolist()) == ("text", TEXTS[:24], PETS[:24])
    assert len(dataset.unlabelled) == 6


def test_several_annotations_of_an_item_are_votes_on_one_example(tmp_path):
    tasks = json.loads(label_studio("text", TEXTS, "json"))
    tasks[0]["annotations"] = [*tasks[1]["annotations"] * 2, *tasks[0]["annotations"]]
    (tmp_path / "full.json").write_text(json.dumps(tasks))
    flat = label_studio("text", TEXTS, "csv")
    (tmp_path / "flat.csv").write_text(flat + flat.splitlines()[1])

    assert dataset_of(tmp_path / "full.json")[1].train.y[0] == "dog"
    assert TEXTS[:24] == dataset_of(tmp_path / "flat.csv")[1].train.X


def cvat():
    images = "".join(
        f'<image id="{row}" name="{row}.png" width="12" height="12">'
        + (f'<tag label="{label}"/><box label="head" xtl="1" ytl="2" xbr="8.5" ybr="9"/>' if label else "")
        + "</image>"
        for row, label in enumerate(LABELS)
    )
    files = {f"images/{row}.png": photo for row, photo in enumerate(PHOTOS)}
    return files | {"annotations.xml": f'<?xml version="1.0"?>\n<annotations>{images}</annotations>'.encode()}


def hugging_face():
    import datasets

    features = datasets.Features(
        {"image": datasets.Image(), "label": datasets.ClassLabel(names=["cat", "dog"])}
    )
    labels = [["cat", "dog"].index(label) if label else -1 for label in LABELS]
    return datasets.Dataset.from_dict(
        {"image": [{"bytes": photo, "path": None} for photo in PHOTOS], "label": labels}, features
    )


def export_of_images(folder, form):
    if form.startswith("cvat"):
        path = pack(folder / form.removesuffix(".xml"), cvat())
        return path / "annotations.xml" if form.endswith(".xml") else path
    if form == "parquet":
        hugging_face().to_parquet(folder / "train.parquet")
        return folder / "train.parquet"
    if form == "shards":
        for index in range(2):
            hugging_face().shard(2, index, contiguous=True).to_parquet(
                folder / "data" / f"train-{index}.parquet"
            )
        return folder / "data"
    pack(folder / "my photos", {f"{row}.png": photo for row, photo in enumerate(PHOTOS)})
    address = {
        "upload": "/data/upload/3/0a1b2c3d-{}.png",
        "local": "/data/local-files/?d=my%20photos/{}.png",
        "bucket": "https://bucket.example/pets/{}.png?signature=x",
        "doccano": "{}.png",
    }[form]
    values = [address.format(row) for row in range(30)]
    text = (
        "\n".join(doccano("filename", values))
        if form == "doccano"
        else label_studio("image", values, "csv" if form == "upload" else "json")
    )
    (folder / "export").write_text(text)
    return folder / "export"


@pytest.mark.parametrize(
    "form", ["upload", "local", "bucket", "doccano", "cvat", "cvat.zip", "cvat.xml", "parquet", "shards"]
)
def test_an_export_of_images_is_its_images_and_the_unlabelled_are_the_pool(tmp_path, run_cli, form):
    path = export_of_images(tmp_path, form)

    kind, dataset = dataset_of(path)
    found = read_labelled_images(path)
    status, _, error = run_cli(
        "pick", path, "--n", 6, "--out", tmp_path / "tasks.json", "--jobs", 1, "--model", "linear"
    )

    assert (kind, dataset.train.y.tolist()) == ("images", PETS[:24])
    np.testing.assert_array_equal(found.images[5], Image.open(io.BytesIO(PHOTOS[5])))
    assert (found.boxes is not None) == form.startswith("cvat")
    assert status == 0, error
    assert len(json.loads((tmp_path / "tasks.json").read_text())) == 6


def test_images_in_parquet_travel_to_workers_without_their_pixels(tmp_path):
    images = read_labelled_images(export_of_images(tmp_path, "parquet")).images
    sent = pickle.dumps(images)
    assert len(sent) < sum(map(len, PHOTOS)) / 4
    images.member(0).container.images.cache_clear()
    np.testing.assert_array_equal(pickle.loads(sent)[5], Image.open(io.BytesIO(PHOTOS[5])))


def test_images_in_parquet_are_audited_and_trimmed(tmp_path, run_cli):
    path, out = export_of_images(tmp_path, "parquet"), tmp_path / "out"
    assert run_cli("audit", path, "--out", out, "--only", "inputs", *QUICK)[0] == 0
    assert run_cli("trim", path, "--from", out, "--out", tmp_path / "small", "--jobs", 1)[0] == 0
    assert ed.Report.load(out).curve.mean[-1] > 0.9
    assert read_labelled_images(tmp_path / "small" / "train.csv").labels.tolist() == PETS[:24]


def python_dataset(X, y=None):
    request = PythonRequest(X, Roles(y), AuditOptions())
    dataset = read_request(request)
    return dataset.kind, dataset


def test_the_data_sets_of_hugging_face_are_images_texts_or_tables():
    import datasets

    kind, images = python_dataset(hugging_face())
    assert (kind, images.train.y.tolist(), len(images.unlabelled)) == ("images", PETS[:24], 6)
    texts = datasets.Dataset.from_dict({"text": TEXTS, "pet": PETS})
    kind, read = python_dataset(
        datasets.DatasetDict(train=texts.select(range(22)), test=texts.select(range(22, 30))), "pet"
    )
    assert (kind, read.train.X, read.test.X) == ("text", TEXTS[:22], TEXTS[22:])
    assert python_dataset(datasets.Dataset.from_pandas(CLEAN).with_format("numpy"))[1].train.frame.shape == (
        4,
        3,
    )


@pytest.mark.parametrize(("shape", "kind"), [((4,), "table"), ((3, 12, 12), "images")])
def test_a_data_set_of_pytorch_gives_its_inputs_and_labels(shape, kind):
    import torch

    y = torch.arange(40) % 2
    X = (torch.rand(40, *shape).movedim(0, -1) / 2 + y / 2).movedim(-1, 0)
    data = torch.utils.data.TensorDataset(X, y)
    report = ed.audit(
        data,
        model="linear",
        test=torch.utils.data.Subset(data, range(10)),
        only="forecast",
        repeats=1,
        n_jobs=1,
    )
    assert (report.to_dict()["kind"], report.curve.mean[-1]) == (kind, 1)


@pytest.mark.parametrize("form", ["parquet", "jsonl", "csv", "frame"])
def test_a_column_of_embeddings_is_its_numbers(tmp_path, form):
    vectors = RNG.normal(size=(30, 3)).round(4)
    frame = pd.DataFrame({"embedding": [*vectors[:29], None], "label": PETS})
    write = {
        "parquet": frame.to_parquet,
        "jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        "csv": lambda path: frame.to_csv(path, index=False),
    }
    if form != "frame":
        write[form](tmp_path / f"a.{form}")

    kind, dataset = python_dataset(frame, "label") if form == "frame" else dataset_of(tmp_path / f"a.{form}")

    assert (kind, list(dataset.train.frame)) == ("table", ["embedding[0]", "embedding[1]", "embedding[2]"])
    assert_allclose(dataset.train.frame, [*vectors[:29], [np.nan] * 3])


def test_trim_keeps_an_embedding_whole(tmp_path, run_cli):
    vectors = RNG.normal(size=(200, 3))
    table = pa.table({"embedding": list(vectors), "constant": [1] * 200, "label": vectors[:, 0] > 0})
    pq.write_table(table, path := tmp_path / "a.parquet")
    run_cli("audit", path, "--out", tmp_path / "out", "--only", "inputs", *QUICK)
    status, said, _ = run_cli(
        "trim", path, "--from", tmp_path / "out", "--keep", 1, "--out", tmp_path / "b.parquet"
    )
    assert (status, "all of 'embedding' stays" in said) == (0, True)
    assert pq.read_table(tmp_path / "b.parquet") == table.drop_columns("constant")


def test_a_folder_of_cifar_is_images_and_its_pickles_are_refused(tmp_path):
    records = np.column_stack([np.arange(10), RNG.integers(256, size=(10, 3072))]).astype(np.uint8).tobytes()
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    binary = {f"{name}.bin": records for name in names} | {
        "batches.meta.txt": "\n".join("abcdefghij").encode()
    }

    kind, dataset = dataset_of(pack(tmp_path / "binary" / "cifar-10-batches-bin", binary).parent)

    assert (kind, len(dataset.train), dataset.test.y.tolist()) == ("images", 50, list("abcdefghij"))
    with pytest.raises(ed.InputError, match="CIFAR's version for Python"):
        dataset_of(pack(tmp_path / "python", {f"cifar-10-batches-py/{name}": b"\x80\x02" for name in names}))


TWO = {
    "images/cat/1.png": encoded(np.zeros((100, 100), np.uint8)),
    "images/dog/2.png": encoded(np.ones((100, 100), np.uint8)),
}
POSE = {"labels/cat/1.txt": b"0 .7 .7 .2 .2 .65 .65 .75 .75"}


@pytest.mark.parametrize(
    ("settings", "box"), [(b"kpt_shape: [2, 2]", [60, 60, 80, 80]), (b"nc: 1", [20, 20, 75, 75])]
)
def test_kpt_shape_tells_a_pose_from_a_polygon(tmp_path, settings, box):
    pack(tmp_path, TWO | POSE | {"data.yaml": settings})
    for path, boxes in (
        (tmp_path, None),
        (tmp_path / "images", None),
        (tmp_path / "images", tmp_path / "labels"),
    ):
        assert_allclose(read_labelled_images(path, boxes=boxes).boxes[0], box)


@pytest.mark.parametrize(
    "files",
    [POSE | {"data.yaml": b"kpt_shape: [17, 3]"}, {"labels/cat/1.txt": b"0 .7 .7 .2 .2 .6 .6 2 .7 .7 2"}],
)
def test_a_yolo_line_that_fits_no_shape_is_warned_of(tmp_path, files):
    found = read_labelled_images(pack(tmp_path, TWO | files))
    assert found.boxes is None
    assert found.warnings[0].code == "unknown_yolo_shapes"


def test_two_coco_files_may_list_one_image(tmp_path):
    def coco(*boxes):
        images = [{"id": 1, "file_name": "1.png"}, {"id": 2, "file_name": "2.png"}]
        return json.dumps(
            {"images": images, "annotations": [{"image_id": k, "bbox": box} for k, box in boxes]}
        ).encode()

    files = {
        "annotations/a_keypoints.json": coco((1, [0, 0, 5, 5]), (2, [1, 1, 5, 5])),
        "annotations/instances.json": coco((1, [10, 10, 20, 20])),
    }
    assert_allclose(read_labelled_images(pack(tmp_path, TWO | files)).boxes, [[10, 10, 30, 30], [1, 1, 6, 6]])


def test_the_corners_of_voc_count_from_1(tmp_path):
    box = b"<bndbox><xmin>1</xmin><ymin>11</ymin><xmax>100</xmax><ymax>20</ymax></bndbox>"
    found = read_labelled_images(
        pack(tmp_path, TWO | {"labels/1.xml": b"<annotation><object>%s</object></annotation>" % box})
    )
    assert_allclose(found.boxes[0], [0, 10, 100, 20])


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        (["AA", "Aa", "aa"], 3, ""),
        (["Yes", "yes", "NO", "no", "No"], 2, "spellings_merged spellings_merged"),
        (["250.1", "250.10", "401.9"], 3, "numbers_as_codes"),
        (["1", "1.0", "0"], 2, ""),
        (["1.5", "1.50", "2", "2.00", "2.5", "2.50"], 3, "codes_as_numbers"),
    ],
)
def test_labels_that_look_alike_are_merged_only_aloud_and_never_if_they_are_to_be_exact(
    tmp_path, labels, classes, codes
):
    (path := tmp_path / "a.csv").write_text("x,label\n" + "".join(f"1,{label}\n" for label in labels * 10))

    usual = read_table(path, labels=["label"])
    exact = read_table(path, ReadOptions(exact_labels=True), labels=["label"])

    assert usual.frame["label"].nunique() == classes
    assert [note.code for note in usual.notes] == codes.split()
    assert exact.frame["label"].tolist() == labels * 10


def test_exact_labels_hold_in_python_in_a_test_set_and_on_the_command_line(tmp_path, run_cli):
    frame = pd.DataFrame({"x": np.arange(60.0), "label": ["Co", "CO", "Fe"] * 20})
    frame.to_csv(tmp_path / "a.csv", index=False)
    run_cli(
        "audit",
        tmp_path / "a.csv",
        "--exact-labels",
        "--test",
        tmp_path / "a.csv",
        "--only",
        "forecast",
        "--out",
        tmp_path,
        *QUICK,
    )
    options = {"only": "forecast", "repeats": 1, "n_jobs": 1}
    reports = (
        ed.Report.load(tmp_path),
        *(ed.audit(frame, "label", "linear", exact_labels=exact, **options) for exact in (True, False)),
    )
    assert [report.to_dict()["data"]["classes"] for report in reports] == [3, 3, 2]
