import gzip
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from public_data import BREEDS, annotation, digits, dog_files, dog_lists, idx, mnist_files, pack, tree_files

from enoughdata._errors import InputError
from enoughdata.data import load_dogs, load_mnist, load_sst, read_idx
from enoughdata.data._texts import Sentence, parse_trees

LABELS = "t10k-labels-idx1-ubyte.gz"
FIRST_BOX = f"Annotation/{BREEDS[0]}/00"


@pytest.mark.parametrize("load", [load_mnist, load_dogs, load_sst])
def test_an_absent_set_says_what_to_put_where(tmp_path, load):
    with pytest.raises(InputError, match=f"does not exist. Put .* in {tmp_path}"):
        load(tmp_path)


@pytest.mark.parametrize("unpacked", [False, True])
def test_mnist(tmp_path, unpacked):
    files = mnist_files()
    if unpacked:
        files = {name[:-3].replace("-idx", ".idx"): gzip.decompress(data) for name, data in files.items()}
    pack(tmp_path / "mnist", files)
    mnist = load_mnist(tmp_path)
    for found, expected in zip((*mnist.train, *mnist.test), (*digits(120, 0), *digits(120, 1)), strict=True):
        assert_array_equal(found, expected)


def test_idx_numbers_are_big_endian(tmp_path):
    (tmp_path / "x").write_bytes(struct.pack(">HBBIff", 0, 0x0D, 1, 2, 1.5, -2))
    assert read_idx(tmp_path / "x").tolist() == [1.5, -2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, f"{LABELS} is missing. Put"),
        (b"", "not an IDX file"),
        (b"<html>Not found", "not an IDX file"),
        (mnist_files()[LABELS][:-9], "damaged or cut short"),
        (idx(np.zeros(120))[:-1], "promises 128 bytes, but it has 127"),
        (idx(np.zeros(120))[:6], "promises"),
        (idx(np.zeros(7)), "do not belong together"),
    ],
)
def test_a_faulty_mnist_file_is_named(tmp_path, content, message):
    files = mnist_files() | {LABELS: content}
    pack(tmp_path / "mnist", {name: data for name, data in files.items() if data is not None})
    with pytest.raises(InputError, match=message):
        load_mnist(tmp_path)


def test_dogs_without_the_lists(tmp_path):
    pack(tmp_path / "stanford-dogs" / "copy.tar.gz", dog_files(3))
    dogs = load_dogs(tmp_path)
    assert dogs.breeds.tolist() == ["Red_setter"] * 3 + ["Blue-heeler"] * 3
    assert dogs.boxes[2].tolist() == [2, 10, 27, 30]
    assert dogs.images[2][20, 15].argmax() == 0
    assert dogs.is_test is None


def test_dogs_as_published(tmp_path):
    for name, top in (("images.tar", "Images"), ("annotation.tar", "Annotation")):
        files = {path: data for path, data in dog_files(4).items() if path.startswith(top)}
        pack(tmp_path / "stanford-dogs" / name, files)
    pack(tmp_path / "stanford-dogs" / "lists.tar", dog_lists(3, tested=1))
    assert load_dogs(tmp_path).is_test.tolist() == [True, False, False] * 2


@pytest.mark.parametrize(
    ("drawn", "box"),
    [
        (annotation(60, 40, (-5, 0, 99, 39)), [0, 0, 60, 40]),
        (annotation(120, 80, (20, 0, 59, 39)), [10, 0, 30, 20]),
    ],
)
def test_a_box_is_clipped_and_scaled_to_its_photo(tmp_path, drawn, box):
    pack(tmp_path / "stanford-dogs", dog_files(1) | {FIRST_BOX: drawn})
    assert load_dogs(tmp_path).boxes[0].tolist() == box


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({FIRST_BOX: None}, "/00 is missing"),
        ({FIRST_BOX: b"<annotation>"}, "/00 is damaged"),
        ({FIRST_BOX: annotation(60, 40)}, "has no box"),
        ({FIRST_BOX: annotation(60, 40, (70, 0, 80, 9))}, "outside its photo"),
        (dog_lists(2, 1) | {"test_list.mat": b"junk" * 50}, "test_list.mat is missing or damaged"),
        (dog_lists(2, 1) | {"train_list.mat": None}, "train_list.mat is missing"),
        (dog_lists(3, 1), "photos that are missing.*02.jpg"),
    ],
)
def test_a_faulty_dog_file_is_named(tmp_path, change, message):
    files = dog_files(2) | change
    pack(tmp_path / "stanford-dogs", {name: data for name, data in files.items() if data is not None})
    with pytest.raises(InputError, match=message):
        load_dogs(tmp_path)


def test_a_tree_gives_every_phrase_and_keeps_a_no_break_space():
    phrases = (("8\xa01\\/2", 2), ("is", 2), ("fine", 4), ("is fine", 3))
    trees = parse_trees("\r\n(3 (2 8\xa01\\/2) (3 (2 is) (4 fine)))\r\n")
    assert trees == (Sentence("8\xa01\\/2 is fine", 3, phrases),)


@pytest.mark.parametrize(
    "line", ["(3 (2 a)", "(3 a))", "(7 a)", "(3 a) (3 b)", "a (3 b)", "(3)", "(", "1\tfine"]
)
def test_a_faulty_tree_is_named_by_its_line(tmp_path, line):
    pack(tmp_path / "sst", tree_files() | {"trees/dev.txt": f"(2 a)\n{line}".encode()})
    with pytest.raises(InputError, match=r"dev\.txt is damaged: line 2"):
        load_sst(tmp_path)


@pytest.mark.parametrize("name", [".", "trainDevTestTrees_PTB.zip"])
def test_the_treebank(tmp_path, name):
    pack(tmp_path / "sst" / name, tree_files())
    treebank = load_sst(tmp_path)
    assert [len(split) for split in (treebank.train, treebank.dev, treebank.test)] == [160, 3, 2]
    assert (treebank.dev[2].text, treebank.dev[2].label) == ("The film is great .", 4)
