"""Every format of items comes back as itself: nested subsets, apart from the test set."""

import csv
import gzip
import json
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

N = 60
ROWS = pd.DataFrame(
    {
        "id": range(N),
        "text": [f'say "{k}",\nthen stop' for k in range(N)],
        "patient": [f"p{k // 3}" for k in range(N)],
        "label": ["rare" if k % 10 == 0 else "common" for k in range(N)],
    }
)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.fixture
def subsets(run_cli, tmp_path):
    """The rows of the manifest, and what the command printed."""

    def run(items, *flags):
        status, out, err = run_cli("subsets", items, "--out", tmp_path / "out", "--repeats", 2, *flags)
        assert status == 0, err
        with (tmp_path / "out" / "manifest.csv").open() as file:
            return list(csv.DictReader(file)), out

    return run


def lines(folder):
    path = put(folder / "items.txt", "\r\n".join(f"é {k}" for k in range(N)))
    return path, lambda own: [int(line[2:]) for line in own.read_bytes().decode().split("\r\n")[:-1]]


def table(name, write, read):
    def make(folder):
        write(ROWS, folder / name)

        def ids(path):
            found = read(path)
            pd.testing.assert_frame_equal(found, ROWS.iloc[found["id"]].reset_index(drop=True))
            return found["id"].tolist()

        return folder / name, ids

    return make


def classes(folder):
    for k, label in enumerate(ROWS["label"]):
        put(folder / "data" / label / f"{k}.wav", str(k))
    return folder / "data", lambda path: [int(file.read_text()) for file in path.glob("*/*.wav")]


def pairs(folder):
    for k in range(N):
        put(folder / "data" / "images" / f"{k}.jpg", str(k))
        put(folder / "data" / "masks" / f"{k}_mask.png", str(k))

    def ids(path):
        images, masks = (
            sorted(file.read_text() for file in path.glob(f"{part}/*")) for part in ("images", "masks")
        )
        assert images == masks
        assert all(file.is_symlink() for file in path.glob("*/*"))
        return list(map(int, images))

    return folder / "data", ids


def coco(folder):
    document = {
        "info": {"year": 2024},
        "images": [{"id": k, "file_name": f"photos/{k}.jpg", "video": k // 3} for k in range(N)],
        "annotations": [
            {"id": k, "image_id": k // 2, "category_id": 1 + (k % 20 == 0)} for k in range(2 * N - 2)
        ],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "bus"}],
    }
    for k in range(N):
        put(folder / "photos" / f"{k}.jpg", str(k))

    def ids(path):
        own = json.loads(path.read_text())
        found = [int((path.parent / image["file_name"]).read_text()) for image in own["images"]]
        assert (own["info"], own["categories"]) == (document["info"], document["categories"])
        boxes = sorted(own["annotations"], key=lambda box: box["id"])
        assert boxes == [box for box in document["annotations"] if box["image_id"] in found]
        return found

    return put(folder / "coco.json", json.dumps(document)), ids


def yolo(folder):
    for k in range(N):
        split = "val" if k < 12 else "train"
        put(folder / "data" / "images" / split / f"{k}.jpg", str(k))
        put(folder / "data" / "labels" / split / f"{k}.txt", f"0 0.5 0.5 0.1 0.{k}\n")

    def ids(path):
        own = yaml.safe_load(path.read_text())
        assert own["names"] == ["car"]
        assert sorted(int(file.stem) for file in Path(own["val"]).iterdir()) == list(range(12))
        found = [int(file.read_text()) for file in Path(own["train"]).iterdir()]
        assert all((Path(own["train"]).parent / "labels" / f"{k}.txt").is_file() for k in found)
        return found

    return put(folder / "data" / "data.yaml", "train: images/train\nval: images/val\nnames: [car]\n"), ids


def voc(folder):
    for k, label in enumerate(ROWS["label"]):
        put(folder / "voc" / "JPEGImages" / f"{k}.jpg", str(k))
        put(folder / "voc" / "Annotations" / f"{k}.xml", f"<a><object><name>{label}</name></object></a>")

    def ids(path):
        stems = (path / "ImageSets" / "Main" / "train.txt").read_text().split()
        assert sorted(stems) == sorted(file.stem for file in (path / "Annotations").iterdir())
        return [int((path / "JPEGImages" / f"{stem}.jpg").read_text()) for stem in stems]

    return folder / "voc", ids


def packed_voc(folder):
    path, ids = voc(folder)
    (folder / "packed").mkdir()
    with tarfile.open(folder / "packed" / "voc.tar.gz", "w:gz") as archive:
        archive.add(path, "voc")
    return folder / "packed" / "voc.tar.gz", ids


def folder_of_packed_voc(folder):
    path, ids = packed_voc(folder)
    return path.parent, ids


FORMATS = {
    "csv": table("a.csv", lambda rows, path: rows.to_csv(path, index=False), pd.read_csv),
    "csv.gz": table("a.csv.gz", lambda rows, path: rows.to_csv(path, index=False), pd.read_csv),
    "semicolons": table(
        "a.csv",
        lambda rows, path: rows.to_csv(path, index=False, sep=";", encoding="utf-16"),
        lambda path: pd.read_csv(path, sep=";", encoding="utf-16"),
    ),
    "parquet": table("a.parquet", pd.DataFrame.to_parquet, pd.read_parquet),
    "xlsx": table(
        "a.xlsx",
        lambda rows, path: rows.to_excel(path, index=False),
        lambda path: pd.read_excel(path, engine="openpyxl"),
    ),
    "jsonl": table(
        "a.jsonl",
        lambda rows, path: rows.to_json(path, orient="records", lines=True),
        lambda path: pd.read_json(path, lines=True),
    ),
    "json": table("a.json", lambda rows, path: rows.to_json(path, orient="records"), pd.read_json),
    **{make.__name__: make for make in (lines, classes, pairs, coco, yolo, voc, packed_voc)},
}


@pytest.mark.parametrize("name", FORMATS)
def test_subsets_are_nested_and_apart_from_the_test_set(name, subsets, tmp_path):
    path, ids = FORMATS[name](tmp_path)
    rows, _ = subsets(path, "--trust", "patient")
    tested, before = set(ids(Path(rows[0]["test"]))), {"0": set(), "1": set()}
    assert len(tested) == 12
    for row in rows:
        own = ids(Path(row["train"]))
        assert len(own) == len(set(own)) == int(row["n"])
        assert before[row["seed"]] < set(own)
        before[row["seed"]] = set(own)
    assert before["0"] == before["1"] == set(range(N)) - tested
    assert set(ids(Path(rows[0]["train"]))) != set(ids(Path(rows[len(rows) // 2]["train"])))


@pytest.mark.parametrize("name", ["csv", "jsonl", "classes", "coco", "voc"])
def test_a_rare_class_is_spread_evenly(name, subsets, tmp_path):
    path, ids = FORMATS[name](tmp_path)
    for row in subsets(path, "--sizes", "10,20,40", "--repeats", 4, "--trust", "patient")[0]:
        rare = sum(k % 10 == 0 for k in ids(Path(row["train"])))
        assert rare > 0
        assert abs(rare - int(row["n"]) / 10) <= 1


@pytest.mark.parametrize(("name", "group"), [("csv", "patient"), ("jsonl", "patient"), ("coco", "video")])
def test_a_group_stays_on_one_side(name, group, subsets, tmp_path):
    path, ids = FORMATS[name](tmp_path)
    rows, _ = subsets(path, "--group", group)
    assert set(Counter(k // 3 for k in ids(Path(rows[0]["test"]))).values()) == {3}


def test_a_pattern_groups_names_and_keeps_a_given_test_set_apart(subsets, tmp_path):
    items = put(tmp_path / "items.txt", "".join(f"s{k // 3}_{k}.wav\n" for k in range(N)))
    test = put(tmp_path / "test.txt", "s0_99.wav\ns77_1.wav\n")
    rows, out = subsets(items, "--group", "^([^_]+)_", "--test", test)
    assert {row["test"] for row in rows} == {str(test)}
    assert sorted(Path(rows[-1]["train"]).read_text().split()) == sorted(items.read_text().split()[3:])
    assert "Left out 3 examples whose group is in the test set" in out


def photo(path, number, size=32, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(number).integers(0, 256, (6, 6, 3), "uint8")
    Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC).save(path, **options)


def copied_texts(folder):
    words = np.random.default_rng(0).integers(0, 500, (N, 12))
    texts = [f"{k} " + " ".join(f"w{word}" for word in row) for k, row in enumerate(words)]
    path = put(folder / "a.txt", "\n".join([*texts, *texts, *(f"{text.upper()}!" for text in texts)]))
    return path, lambda own: [int(line.split()[0]) for line in own.read_text().splitlines()]


def copied_rows(folder):
    rows = pd.DataFrame(np.random.default_rng(0).random((N, 4)), columns=list("abcd")).assign(
        a=np.arange(N) + 0.5
    )
    pd.concat([rows] * 2, ignore_index=True).to_csv(folder / "a.csv", index_label="id")
    return folder / "a.csv", lambda own: pd.read_csv(own)["a"].astype(int).tolist()


def resized_photos(folder):
    for k in range(N):
        photo(folder / "data" / f"{k}_a.png", k)
        photo(folder / "data" / f"{k}_b.jpg", k, 48, quality=90)
    return folder / "data", lambda own: [int(file.name.split("_")[0]) for file in own.iterdir()]


def augmented_photos(folder):
    images = [{"id": k, "file_name": f"{k // 3}_jpg.rf.{k:032x}.jpg"} for k in range(3 * N)]
    path = put(folder / "coco.json", json.dumps({"images": images, "annotations": []}))
    return path, lambda own: [image["id"] // 3 for image in json.loads(own.read_text())["images"]]


@pytest.mark.parametrize("make", [copied_texts, copied_rows, resized_photos, augmented_photos])
def test_copies_stay_on_one_side_and_count_once(make, subsets, tmp_path):
    path, ids = make(tmp_path)
    rows, _ = subsets(path)
    tested = ids(Path(rows[0]["test"]))
    assert len(tested) == len(set(tested)) == 12
    for row in rows:
        own = set(ids(Path(row["train"])))
        assert (len(own), own & set(tested), row["have"]) == (int(row["n"]), set(), str(N))


def test_copies_of_a_given_test_set_are_not_trained_on(subsets, tmp_path):
    path, ids = copied_texts(tmp_path)
    test = put(tmp_path / "test.txt", "\n".join(path.read_text().splitlines()[:20]))
    assert set(ids(Path(subsets(path, "--test", test)[0][-1]["train"]))) == set(range(20, N))


def test_equal_rows_of_coarse_columns_are_different_people(subsets, tmp_path):
    pd.DataFrame(np.random.default_rng(0).integers(0, 3, (200, 3)), columns=list("abc")).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert len(pd.read_csv(subsets(tmp_path / "a.csv")[0][-1]["train"])) == 160


@pytest.mark.parametrize(
    ("flags", "is_written_once"), [([], False), ([], True), (["--group", "PATIENT"], False)]
)
def test_a_patient_stays_on_one_side_however_it_is_written(flags, is_written_once, subsets, tmp_path):
    is_blank = ROWS["patient"].duplicated() & is_written_once
    ROWS.assign(patient=ROWS["patient"].mask(is_blank)).to_csv(tmp_path / "a.csv", index=False)
    rows, out = subsets(tmp_path / "a.csv", *flags)
    assert set(Counter(pd.read_csv(rows[0]["test"])["id"] // 3).values()) == {3}
    assert "p1" not in out


def test_the_frames_of_a_coco_video_stay_on_one_side(subsets, tmp_path):
    images = [{"id": k, "file_name": f"{k}.jpg", "video_id": k // 3} for k in range(N)]
    rows, _ = subsets(put(tmp_path / "coco.json", json.dumps({"images": images, "annotations": []})))
    tested = json.loads(Path(rows[0]["test"]).read_text())["images"]
    assert set(Counter(image["video_id"] for image in tested).values()) == {3}


def test_rows_without_a_label_are_no_items(subsets, tmp_path):
    ROWS.assign(label=[-1 if k < 10 else k % 3 for k in range(N)]).to_csv(tmp_path / "a.csv", index=False)
    row = subsets(tmp_path / "a.csv")[0][-1]
    assert {*pd.read_csv(row["train"])["id"], *pd.read_csv(row["test"])["id"]} == set(range(10, N))


def test_a_column_of_splits_gives_the_test_set(subsets, tmp_path):
    rows = ROWS.assign(Split=["test" if k < 15 else "train" for k in range(N)])
    rows.to_csv(tmp_path / "a.csv", index=False)
    row = subsets(tmp_path / "a.csv")[0][-1]
    assert (set(pd.read_csv(row["test"])["id"]), row["n"]) == (set(range(15)), "45")


@pytest.mark.parametrize("metadata", ["metadata.csv", "metadata.jsonl"])
def test_hugging_face_loads_a_subset_of_an_image_folder(metadata, subsets, tmp_path):
    datasets = pytest.importorskip("datasets")
    for split, numbers in {"train": range(20), "validation": range(20, 26)}.items():
        for k in numbers:
            photo(tmp_path / "data" / split / f"{k}.png", k)
        rows = pd.DataFrame({"file_name": [f"{k}.png" for k in numbers], "number": numbers})
        text = (
            rows.to_csv(index=False)
            if metadata.endswith("csv")
            else rows.to_json(orient="records", lines=True)
        )
        put(tmp_path / "data" / split / metadata, text)
    photo(tmp_path / "data" / "train" / "unlabelled.png", 99)
    rows, _ = subsets(tmp_path / "data", "--sizes", "8,20")
    loaded = datasets.load_dataset("imagefolder", data_dir=rows[0]["train"], cache_dir=tmp_path / "cache")
    assert (loaded.num_rows, rows[0]["have"]) == ({"train": 8, "validation": 6}, "20")
    assert loaded["train"][0]["image"].size == (32, 32)


def test_the_lists_in_a_folder_name_only_the_subset(subsets, tmp_path):
    for split, numbers in {"train": range(48), "valid": range(48, N)}.items():
        for k in numbers:
            put(tmp_path / "data" / f"obj_{split}_data" / f"{k}.jpg", str(k))
            put(tmp_path / "data" / f"obj_{split}_data" / f"{k}.txt", "0 .5 .5 .1 .1")
        put(tmp_path / "data" / f"{split}.txt", "".join(f"data/obj_{split}_data/{k}.jpg\n" for k in numbers))
    subset = Path(subsets(tmp_path / "data", "--sizes", "10")[0][0]["train"])
    for split, size in {"train": 10, "valid": 12}.items():
        listed = (subset / f"{split}.txt").read_text().split()
        assert sum((subset / name.removeprefix("data/")).is_file() for name in listed) == len(listed) == size


def test_a_yolo_subset_has_the_masks_and_splits_of_a_cvat_export(subsets, tmp_path):
    splits = {"Train": range(40), "Validation": range(40, 52), "Test": range(52, N)}
    for split, numbers in splits.items():
        for k in numbers:
            put(tmp_path / "photos" / split / f"{k}.jpg", str(k))
            put(tmp_path / "set" / "drawn" / split / f"{k}.png", str(k))
        put(tmp_path / "set" / f"{split}.txt", "".join(f"data/images/{split}/{k}.jpg\n" for k in numbers))
    (tmp_path / "set" / "images").symlink_to(tmp_path / "photos")
    put(
        tmp_path / "set" / "data.yaml",
        "masks_dir: drawn\nnc: 1\n" + "".join(f"{s}: {s}.txt\n" for s in splits),
    )
    settings = yaml.safe_load(Path(subsets(tmp_path / "set")[0][-1]["train"]).read_text())
    for key, numbers in zip(("train", "val", "test"), splits.values(), strict=True):
        images = Path(settings[key]).read_text().splitlines()
        masks = [Path(image.replace("/images/", "/drawn/")).with_suffix(".png") for image in images]
        assert sorted(int(mask.read_text()) for mask in masks) == list(numbers)


@pytest.mark.parametrize(("flags", "have"), [([], "48"), (["--masks"], "24")])
def test_each_voc_list_names_only_what_its_task_can_use(flags, have, subsets, tmp_path):
    root, _ = voc(tmp_path)
    for k in range(0, N, 2):
        put(root / "SegmentationClass" / f"{k}.png", str(k))
    for split, numbers in {"train": range(48), "val": range(48, N)}.items():
        put(root / "ImageSets" / "Main" / f"{split}.txt", "".join(f"{k}\n" for k in numbers))
        put(root / "ImageSets" / "Main" / f"train_{split}.txt", "".join(f"{k} -1\n" for k in numbers))
        put(root / "ImageSets" / "Segmentation" / f"{split}.txt", "".join(f"{k}\n" for k in numbers[::2]))
    row = subsets(root, *flags, "--sizes", "12")[0][0]

    def listed(side, name):
        return Path(row[side], "ImageSets", f"{name}.txt").read_text().splitlines()

    stems = listed("train", "Main/train")
    assert (len(stems), row["have"], listed("train", "Main/val")) == (12, have, [])
    assert listed("train", "Segmentation/train") == [stem for stem in stems if int(stem) % 2 == 0] != []
    assert listed("train", "Main/train_train") == [f"{stem} -1" for stem in stems]
    assert listed("test", "Segmentation/val") == list(map(str, range(48, N, 2)))


def test_titles_stay_and_blank_lines_go(subsets, tmp_path):
    body = "".join(f"{k},a\n\n" for k in range(N))
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(f"Export\n\nid,x\n{body}".encode()))
    rows, _ = subsets(path, "--sizes", "10")
    found = gzip.decompress(Path(rows[0]["train"]).read_bytes()).decode().splitlines()
    assert (found[:3], len(found)) == (["Export", "", "id,x"], 13)


def test_forecast_reads_the_manifest_once_it_has_scores(subsets, run_cli, tmp_path):
    rows, _ = subsets(lines(tmp_path)[0])
    assert "has no scores yet" in run_cli("forecast", tmp_path / "out", "--metric", "WER")[2]
    for row in rows[:-1]:
        Path(row["score_file"]).write_text(json.dumps({"wer": 2 / int(row["n"]), "epochs": 3}))
    (tmp_path / "out").rename(tmp_path / "moved")
    said = json.loads(
        run_cli("forecast", tmp_path / "moved" / "manifest.csv", "--metric", "WER", "--json")[1]
    )
    assert said["curve"]["scores"][-1] == [2 / 48, None]
    assert said["forecast"]["have"] == N
    assert said["models"] == []
    assert said["warnings"][0].startswith("Rows without a score were left out: 1")


def test_other_subsets_never_join_old_scores(subsets, run_cli, tmp_path):
    path = lines(tmp_path)[0]
    assert subsets(path)[0] == subsets(path)[0]
    assert "holds other subsets" in run_cli("subsets", path, "--out", tmp_path / "out", "--seed", 5)[2]


@pytest.mark.parametrize(
    ("name", "text", "flags", "message"),
    [
        ("a.txt", "a\nb\n", [], "at least 10 items"),
        ("a.jsonl", '{"a": 1}\n{"a":\n', [], "Line 2 of a.jsonl is not one JSON object"),
        ("a.json", '{"pictures": []}', [], "neither a list nor a COCO file"),
        (
            "a.csv",
            "x,ward\n" + "1,a\n2,\n" * N,
            ["--group", "ward"],
            "The group is blank in 60 labelled rows",
        ),
        ("data.yaml", "train: nowhere\n", [], "which does not exist"),
        ("a.txt", "a\n" * N, ["--sizes", "10,100"], "Use sizes up to 48"),
        ("a.txt", "a\n" * N, ["--sizes", "1,000"], "without separators"),
        ("a.txt", "a\n" * N, ["--group", "speaker"], "does not match"),
        ("a.csv", "x,patient\n" + "1,2\n" * N, ["--group", "patent"], "Did you mean 'patient'?"),
    ],
)
def test_bad_items_get_a_remedy_and_leave_nothing(name, text, flags, message, run_cli, tmp_path):
    status, _, err = run_cli("subsets", put(tmp_path / name, text), "--out", tmp_path / "out", *flags)
    assert (status, message in err) == (2, True), err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("title", "newline"), [("", "\n"), ("", "\r"), ("Export of May\n\n", "\n")])
def test_a_table_that_is_named_as_text_keeps_its_header(title, newline, subsets, tmp_path):
    table = ROWS.to_csv(index=False, sep="\t", lineterminator=newline)
    manifest, _ = subsets(put(tmp_path / "rows.txt", title + table))
    for part in ("train", "test"):
        assert "\t".join(ROWS) in (tmp_path / "out" / manifest[0][part]).read_text().splitlines()


@pytest.mark.parametrize(
    ("name", "top", "delimiter", "flags", "remedy"),
    [
        ("rows.txt", "text,label\none,cell,too many", ",", [], "Line 2"),
        ("rows.txt", "Reviews, March\ntext,label", ",", [], "--header 2"),
        ("rows.csv", "Reviews, March\n\ntext,label", ",", [], "--header 3"),
        ("rows.txt", "Reviews, March\ntext,mood", ",", ["--target", "mood"], "--header 2"),
        ("rows.txt", "text label", " ", [], "--delimiter space"),
        ("rows.txt", "text,mood", ",", ["--target", "mod"], "check that name"),
    ],
)
def test_a_header_is_never_taken_for_an_item(name, top, delimiter, flags, remedy, run_cli, tmp_path):
    text = "\n".join([top, *(f"word{k}{delimiter}{'ab'[k % 2]}" for k in range(N))])
    status, _, err = run_cli("subsets", put(tmp_path / name, text), "--out", tmp_path / "out", *flags)
    assert (status, remedy in err) == (2, True), err


@pytest.mark.parametrize(
    "lines",
    [
        ["Notes", "x, y, z", *(f"Sentence number {k}." for k in range(N))],
        [f"clip{k}.wav\t{'yn'[k % 2]}" for k in range(N)],
    ],
    ids=["in prose", "as a label"],
)
def test_a_targets_name_alone_makes_no_header(lines, subsets, tmp_path):
    manifest, _ = subsets(put(tmp_path / "notes.txt", "\n".join(lines)), "--keep-copies")
    largest = max(manifest, key=lambda run: int(run["n"]))
    written = [(tmp_path / "out" / largest[part]).read_text().splitlines() for part in ("train", "test")]
    assert sorted(written[0] + written[1]) == sorted(lines)


def test_an_arff_file_is_not_split_by_lines(run_cli, tmp_path):
    header = "@relation r\n@attribute x numeric\n@attribute class {a,b}\n@data\n"
    path = put(tmp_path / "rows.arff", header + "".join(f"{k},{'ab'[k % 2]}\n" for k in range(N)))
    status, _, err = run_cli("subsets", path, "--out", tmp_path / "out")
    assert status == 2
    assert "CSV" in err
