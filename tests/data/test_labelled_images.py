import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from public_data import digits, dog_files, grey, idx, mnist_files, npz, pack, tiny_imagenet_files
from requests_for import kind_at

from enoughdata._errors import InputError
from enoughdata._io.class_folders import sort_into_classes, unlabelled_files
from enoughdata.data import read_labelled_images

PETS = {"cat/1.png": grey(1), "cat/2.png": grey(2), "dog/1.png": grey(3)}


def summary(found):
    return [(int(image[0, 0, 0]), label) for image, label in zip(found.images, found.labels, strict=True)]


# Each file's class follows its name; a star marks the test set, and a dash a file that is left out.
@pytest.mark.parametrize(
    "layout",
    [
        "a/1=a b/1=b",
        "x/y/a/1=a x/y/b/deep/1=b x/preview=-",
        "bus/1=bus train/1=train test-tube/1=test-tube car/1=car",
        "train/a/1=a train/b/1=b test/a/1=a*",
        "train/a/1=a train/b/1=b val/a/1=a* test/1=-",
        "train/a/1=a train/b/1=b valid/a/1=a test/b/1=b*",
        "seg_train/seg_train/a/1=a seg_train/seg_train/b/1=b seg_test/seg_test/b/1=b* seg_pred/seg_pred/1=-",
        "Training/Cat/1=cat Training/dog/1=dog Testing/cat/1=cat*",
        "a/train/1=a a/test/1=a* b/train/1=b b/test/1=b*",
        "images/a/1=a images/b/1=b masks/a/1=-",
        "mask/1=mask no_mask/1=no_mask",
    ],
)
def test_class_folders(layout):
    expected = dict(entry.split("=") for entry in layout.split())
    found = sort_into_classes(expected, "here")
    marks = [""] * len(found.names) if found.is_test is None else ["*" * int(test) for test in found.is_test]
    read = {name: label + mark for name, label, mark in zip(found.names, found.labels, marks, strict=True)}
    assert dict.fromkeys(expected, "-") | read == expected
    assert bool(found.warnings) == ("-" in expected.values())
    assert any(note.code == "test_set_found" for note in found.notes) == ("*" in layout)


@pytest.mark.parametrize(
    ("labelled", "unlabelled"),
    [
        ("train/a/1 train/b/1 test/b/1", "train/unsup/1"),
        ("train/a/1 train/b/1 test/b/1", "Unlabeled/1"),
        ("labelled/a/1 labelled/b/1", "unlabelled_images/day/1"),
        ("unlabelled/a/1 unlabelled/b/1", ""),
    ],
)
def test_a_folder_of_unlabelled_files_is_no_class(labelled, unlabelled):
    names = f"{labelled} {unlabelled}".split()
    found = sort_into_classes(names, "here")
    assert set(found.names) == set(labelled.split())
    assert set(found.labels) == {"a", "b"}
    assert unlabelled_files(names, None) == set(unlabelled.split())


@pytest.mark.parametrize("names", ["1 2", "a/1 a/2", "train/1 test/1", "images/train/1 images/val/1"])
def test_images_without_class_folders_are_refused(names):
    with pytest.raises(InputError, match="one subfolder for each class"):
        sort_into_classes(names.split(), "here")


def test_doubtful_layouts_are_warned_of():
    assert "inside 'data'" in sort_into_classes(["data/a/1", "data/b/1", "docs/1"], "here").warnings[0]
    assert (
        "lacks: 'c'"
        in sort_into_classes(["train/a/1", "train/b/1", "test/a/1", "test/c/1"], "here").warnings[0]
    )


def test_what_is_skipped_is_named_and_labels_stay_with_their_images(tmp_path):
    litter = {
        "cat/.DS_Store": b"x",
        "cat/Thumbs.db": b"x",
        "cat/0.jpg": grey(0, kind="JPEG")[:-9],
        "dog/x.HEIC": b"x",
    }
    found = read_labelled_images(pack(tmp_path / "pets.tar.gz", PETS | litter))
    assert summary(found) == [(1, "cat"), (2, "cat"), (3, "dog")]
    assert (found.is_test, found.boxes) == (None, None)
    assert ["cat/0.jpg" in found.warnings[0], "dog/x.HEIC" in found.warnings[1], len(found.warnings)] == [
        1,
        1,
        2,
    ]


def test_archives_in_a_folder_are_classes_or_a_backup(tmp_path):
    for name, shade in (("cats.zip", 1), ("dogs.tar.gz", 2)):
        pack(tmp_path / name, {"1.png": grey(shade)})
    assert summary(read_labelled_images(tmp_path)) == [(1, "cats"), (2, "dogs")]
    found = read_labelled_images(pack(tmp_path, PETS))
    assert (len(found.images), found.notes[0].code) == (3, "archives_unopened")


def test_tiny_imagenet(tmp_path):
    found = read_labelled_images(pack(tmp_path, tiny_imagenet_files()))
    assert set(summary(found)) == {(1, "pug"), (2, "collie")}
    assert found.is_test.tolist() == [False] * 4 + [True] * 2
    assert found.boxes[[0, 5]].tolist() == [[1, 1, 3, 3], [0, 0, 5, 5]]


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".zip", ".parquet", ".xlsx", ".jsonl"])
def test_a_table_of_paths_in_any_format(tmp_path, suffix):
    frame = pd.DataFrame({"file": ["dog/1.png", "cat/2.png", "cat/1.png"], "pet": ["dog", "cat", "Cat "]})
    path = pack(tmp_path, PETS) / f"labels{suffix}"
    if suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}.get(suffix, frame.to_csv)(path, index=False)
    assert kind_at(path) == "images"
    found = read_labelled_images(path)
    assert (summary(found), found.target) == ([(3, "dog"), (2, "cat"), (1, "cat")], "pet")


def test_rows_of_a_table_that_cannot_be_used_are_counted(tmp_path):
    pack(tmp_path, PETS | {"tables/cat/1.png": grey(4), "cut.png": b"x"})
    rows = [
        "path;label;split;owner",
        "..\\cat\\1.png;1,5;train;a",
        "gone.png;2;train;b",
        "../cat/2.png;;train;c",
    ]
    rows += [
        "../cut.png;2;train;d",
        "cat/1.png;3;train;e",
        f"{tmp_path}/dog/1.png;4;val;f",
        "./cat/1.png;3;val;g",
    ]
    (tmp_path / "tables" / "x.csv").write_text("\n".join(rows))
    found = read_labelled_images(tmp_path / "tables" / "x.csv")
    assert summary(found) == [(1, 1.5), (4, 3), (3, 4)]
    assert (found.frame["owner"].tolist(), found.is_test.tolist()) == (["a", "e", "f"], [False, False, True])
    assert found.images.names[:2] == ("cat/1.png", "cat/_1.png")
    assert all(
        part in " ".join(found.warnings) for part in ("1 of 7 rows", "gone.png", "cut.png", "./cat/1.png")
    )


def test_paths_from_another_machine_are_found_by_their_ends(tmp_path):
    pack(tmp_path / "photos.zip", PETS)
    (tmp_path / "x.csv").write_text("id,y\nD:\\old\\dog\\1.png,a\n2,b\nbird/1.png,c\n")
    found = read_labelled_images(tmp_path / "x.csv", column="id")
    assert summary(found) == [(3, "a"), (2, "b")]
    assert "not found: 'bird/1.png'" in found.warnings[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,b,c\ncat/1.png,1,2\n", "Choose from 'b' and 'c' with --target"),
        ("a,b,label\ncat/1.png,cat/2.png,2\n", "--image-column"),
        ("a,label\nx.png,1\n", "None of the images"),
    ],
)
def test_a_table_that_leaves_a_choice_names_the_flag(tmp_path, flags, table, message):
    with pytest.raises(InputError, match=message):
        read_labelled_images(pack(tmp_path, PETS | {"x.csv": table.encode()}) / "x.csv")


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        ("a,b,c\ncat/1.png,1,2\n", "with target="),
        ("a,b,label\ncat/1.png,cat/2.png,2\n", "with column="),
        ("cat/1.png,1\ncat/2.png,2\ndog/1.png,3\n", "Put the columns' names above it"),
        ("a label\ncat/1.png 1\n", "Save it with commas"),
        ("a,label\ncat/1.png,1\ncat/2.png,1\ndog/1.png,1,2\n", "name every column"),
        ("a,label\ncat/1.png,01/02/2024\n", "dates as 2024-01-31"),
        ("\1\2\3" * 9, "save the file as UTF-8"),
    ],
)
def test_python_callers_are_not_told_to_pass_flags(tmp_path, table, remedy):
    with pytest.raises(InputError, match=remedy) as refusal:
        read_labelled_images(pack(tmp_path, PETS | {"x.csv": table.encode()}) / "x.csv")
    assert " --" not in str(refusal.value)


def test_notes_for_python_callers_name_parameters(tmp_path):
    pack(tmp_path, PETS | {"x.csv": "a,b\ncat/1.png,Köln\ndog/1.png,Paris\n".encode("cp1252")})
    notes = " ".join(read_labelled_images(tmp_path / "x.csv").notes)
    assert all(words in notes for words in ("cp1252", "column= chooses", "target= chooses"))
    assert " --" not in notes
    with pytest.raises(InputError, match="Give boxes= Pascal VOC"):
        read_labelled_images(tmp_path, boxes=tmp_path / "x.csv")


X, Y = digits(12, 0)
NAMES = np.array(list("abcdefghij"))


@pytest.mark.parametrize(
    ("arrays", "tested"),
    [
        ({"images": X, "labels": Y, "ids": Y[::-1]}, 0),
        ({"arr_0": X / 255, "arr_1": Y.astype(float)}, 0),
        ({"X": X[:, None], "y": np.eye(10)[Y]}, 0),
        ({"data": X.reshape(12, -1) / 127.5 - 1, "target": Y[:, None]}, 0),
        ({"x": X.astype("u2") * 257, "y": Y, "extra": np.array([{}])}, 0),
        ({"x_test": X[9:], "y_test": Y[9:], "x_train": X[:9], "y_train": Y[:9]}, 3),
        ({"trainX": X[:9], "trainY": Y[:9], "valX": X[9:], "valY": Y[9:], "testX": X}, 3),
    ],
)
def test_arrays_as_people_save_them(tmp_path, arrays, tested):
    found = read_labelled_images(pack(tmp_path, {"x.npz": npz(**arrays)}) / "x.npz")
    assert_array_equal(found.images, X, strict=True)
    assert_array_equal(found.labels, Y, strict=True)
    assert (found.is_test.tolist() == [False] * 9 + [True] * 3) if tested else found.is_test is None


def test_arrays_with_names_gaps_and_opacity(tmp_path):
    clear = np.zeros((3, 5, 5, 4), np.uint8)
    clear[1] = 9, 9, 9, 255
    pack(tmp_path, {"x.npz": npz(x=clear, fine=[2, 0, np.nan], coarse=[0, 0, 0], classes=NAMES)})
    with pytest.raises(InputError, match=r"'fine' and 'coarse' all fit\. Choose one with target="):
        read_labelled_images(tmp_path)
    found = read_labelled_images(tmp_path, target="fine")
    assert (summary(found), "1 of 3" in found.warnings[0]) == ([(255, "c"), (9, "a")], True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": Y.astype(object)}, "pickles"),
        ({"x": X, "y": Y[1:]}, r"'y' \(11,\)"),
        ({"x": X, "y": np.ones((12, 3))}, "3 labels an image"),
        ({"x": np.zeros((12, 70)), "y": Y}, "Reshape"),
        ({"x": X * np.nan, "y": Y}, "missing or infinite"),
    ],
)
def test_faulty_arrays_are_refused(tmp_path, arrays, message):
    with pytest.raises(InputError, match=message):
        read_labelled_images(pack(tmp_path, {"x.npz": npz(**arrays)}) / "x.npz")


@pytest.mark.parametrize("name", ["folder", "x.zip"])
def test_idx_files_together(tmp_path, name):
    files = mnist_files()
    files |= {f"raw/{name[:-3]}": gzip.decompress(content) for name, content in files.items()}
    found = read_labelled_images(pack(tmp_path / name, files))
    assert_array_equal(found.images[found.is_test], digits(120, 1)[0])
    assert len(found.labels) == 240


def test_an_idx_file_finds_its_partner(tmp_path):
    pack(tmp_path, mnist_files() | {"alone-images-idx3-ubyte": idx(X)})
    assert_array_equal(read_labelled_images(tmp_path / "t10k-labels-idx1-ubyte.gz").images, digits(120, 1)[0])
    with pytest.raises(InputError, match="needs its partner"):
        read_labelled_images(tmp_path / "alone-images-idx3-ubyte")


@pytest.mark.parametrize(
    ("files", "path", "kind"),
    [
        (dog_files(1), ".", "images"),
        (mnist_files(), ".", "images"),
        (mnist_files(), "t10k-images-idx3-ubyte.gz", "images"),
        (
            {
                "a/1.txt": b"x",
                "b/53": b"x",
                "b/2.txt": b"x",
                "b/3.md": b"x",
                "b/4.txt": b"x",
                "logo.png": b"x",
            },
            ".",
            "texts",
        ),
        ({"x.csv": b"a,b\n1,2\n"}, "x.csv", "table"),
        ({"x.csv": b"photo,a,b,c\nhouse.jpg,1,2,3\n"}, "x.csv", "table"),
        ({"x.csv": b"photo,a,b,c\nhouse.jpg,1,2,3\n", "all/house.jpg": b"x"}, "x.csv", "images"),
    ],
)
def test_kind_of(tmp_path, files, path, kind):
    assert kind_at(pack(tmp_path, files) / path) == kind


def test_a_search_finds_a_macs_accents_and_takes_no_other_rows_image(tmp_path):
    table = "file,y\ndög/3.png,a\ncat/3.png,b\ncafé.png,c\ncat/2.png,d\ncat/1.png,e\n"
    pack(tmp_path, PETS | {"cat/3.png": grey(7), "cafe\u0301.png": grey(9), "x.csv": table.encode()})
    assert summary(read_labelled_images(tmp_path / "x.csv")) == [(7, "b"), (9, "c"), (2, "d"), (1, "e")]
