"""Every format of items comes back as itself: nested subsets, apart from the test set."""

import csv
import gzip
import json
import tarfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import yaml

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
    rows, _ = subsets(path)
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
    for row in subsets(path, "--sizes", "10,20,40", "--repeats", 4)[0]:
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


def test_copies_across_the_split_are_named(subsets, tmp_path):
    assert "12 test examples of 12 also occur" in subsets(put(tmp_path / "a.txt", "same\n" * N))[1]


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
        ("a.jsonl", '{"a": 1}\n{"a":\n', [], "Line 2 of a.jsonl is not JSON"),
        ("a.json", '{"pictures": []}', [], "neither a list nor a COCO file"),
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
