"""What holds for any input: it comes back as it was written, or is refused with a message."""

import csv
import gzip
import io
import json
import struct
import warnings
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath, PureWindowsPath
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from public_data import annotation, cifar_files, grey, idx, npz, pack, tiny_imagenet_files, tree_files
from requests_for import kind_at

from enoughdata import data
from enoughdata._errors import InputError
from enoughdata._io.class_folders import sort_into_classes
from enoughdata._io.folders import list_files, safe_name
from enoughdata._io.formats.csv import Delimited
from enoughdata._io.images.boxes import match
from enoughdata._io.tables.files import read_table
from enoughdata._io.tables.source import ReadOptions, Source, open_text
from enoughdata.data._texts import parse_trees

quick = partial(settings, derandomize=True, deadline=None, database=None, max_examples=25)
words = st.text("abcé猫", min_size=1, max_size=4)


@pytest.fixture(scope="module")
def new_folder(tmp_path_factory):
    return partial(tmp_path_factory.mktemp, "case")


@quick(max_examples=200)
@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "C:", "a", " ", "\0", "..."]), max_size=8))
def test_no_name_leads_out_of_a_folder(pieces):
    for path in (PurePosixPath(name := safe_name("".join(pieces))), PureWindowsPath(name)):
        assert not path.anchor
        assert ".." not in path.parts


@quick()
@given(
    st.dictionaries(
        st.lists(words, min_size=1, max_size=3).map("/".join), st.binary(max_size=600), min_size=1
    ),
    st.sampled_from(["x.zip", "x.tar", "x.tar.gz"]),
)
def test_an_archive_gives_back_its_files(new_folder, files, name):
    listed = list_files(pack(new_folder() / name, files))
    assert {name: member.read_bytes() for name, member in listed.items()} == files


@quick()
@given(arrays(st.sampled_from(["u1", "i1", "i2", "i4", "f4", "f8"]), array_shapes(min_side=0)), st.booleans())
def test_an_idx_file_gives_back_its_array(new_folder, array, packed):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    content = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    content += array.astype(array.dtype.newbyteorder(">")).tobytes()
    path = pack(new_folder(), {"x": gzip.compress(content) if packed else content}) / "x"
    assert_array_equal(data.read_idx(path), array, strict=True)


labels = st.integers(0, 4)
trees = st.recursive(
    st.tuples(labels, words),
    lambda tree: st.tuples(labels, st.lists(tree, min_size=1, max_size=3)),
    max_leaves=8,
)


@quick()
@given(trees)
def test_a_tree_gives_back_its_phrases(tree):
    phrases = []

    def spell(label, inside):
        spelled, texts = (
            ([inside], [inside])
            if isinstance(inside, str)
            else zip(*(spell(*t) for t in inside), strict=True)
        )
        phrases.append((" ".join(texts), label))
        return f"({label} {' '.join(spelled)})", phrases[-1][0]

    (sentence,) = parse_trees(spell(*tree)[0])
    assert [*sentence.phrases, (sentence.text, sentence.label)] == phrases


@quick()
@given(st.dictionaries(words, st.tuples(*[st.floats(-9, 9, width=32)] * 3), min_size=1), st.booleans())
def test_word_vectors_come_back(new_folder, vectors, binary):
    def spell(vector):
        return struct.pack("<3f", *vector) if binary else " ".join(map(repr, vector)).encode()

    content = b"%d 3\n" % len(vectors) * binary + b"".join(
        b"%s %s\n" % (w.encode(), spell(v)) for w, v in vectors.items()
    )
    found = data.read_word_vectors(
        pack(new_folder(), {(name := "x.bin" if binary else "x.txt"): content}) / name
    )
    assert dict(zip(found.words, map(tuple, found.vectors.tolist()), strict=True)) == vectors


@quick()
@given(
    st.lists(words, max_size=2), st.sets(words, min_size=2, max_size=4), st.sampled_from(["", "test", "val"])
)
def test_a_files_class_is_its_folder(wrappers, classes, tested):
    splits = [["train"], [tested]] if tested else [[]]
    names = ["/".join([*wrappers, *split, label, "1"]) for split in splits for label in classes]
    found = sort_into_classes(names, "here")
    assert list(found.names) == sorted(names)
    assert found.labels.tolist() == [name.split("/")[-2] for name in found.names]
    assert not tested or found.is_test.tolist() == [tested in name for name in found.names]


@quick(max_examples=60)
@given(
    *[st.lists(st.tuples(*map(st.sampled_from, (["train", "val"], "ab", "12"))).map("/".join), unique=True)]
    * 2
)
def test_an_annotation_goes_to_its_own_image_and_to_no_other(images, annotated):
    annotated = [name for name in annotated if name in images]
    rows = match([f"images/{name}" for name in images], [f"labels/{name}" for name in annotated])
    assert rows == [annotated.index(name) if name in annotated else None for name in images]


edges = st.lists(st.integers(0, 30), min_size=2, max_size=2, unique=True).map(sorted)


@quick()
@given(edges, edges, st.sampled_from(["1.xml", "1.txt", "x.json"]))
def test_a_box_comes_back_from_any_format(new_folder, across, down, name):
    (left, right), (top, bottom) = across, down
    width, height = right - left, bottom - top
    coco = {
        "images": [{"id": 0, "file_name": "1.png"}],
        "annotations": [{"image_id": 0, "bbox": [left, top, width, height]}],
    }
    content = {
        "1.xml": annotation(40, 30, (left, top, right - 1, bottom - 1)),
        "1.txt": f"0 {(left + right) / 80} {(top + bottom) / 60} {width / 40} {height / 30}".encode(),
        "x.json": json.dumps(coco).encode(),
    }[name]
    files = {"a/1.png": grey(0, (40, 30)), "b/2.png": grey(0), name: content}
    assert_allclose(data.read_labelled_images(pack(new_folder(), files)).boxes[0], [left, top, right, bottom])


@quick()
@given(st.lists(st.integers(1, 250), min_size=4, max_size=9, unique=True), st.floats(0.2, 0.8))
def test_a_drive_is_tested_on_its_latest_frames(new_folder, times, share):
    log = "frame_id,steering_angle\n" + "".join(f"{time},{time}\n" for time in times)
    files = {f"{time}.png": grey(time) for time in times} | {"log.csv": log.encode()}
    drive = data.read_driving_log(pack(new_folder(), files), share)
    assert [*drive.train[1], *drive.test[1]] == sorted(times)
    assert [frame[0, 0, 0] for frame in (*drive.train[0], *drive.test[0])] == sorted(times)
    assert abs(len(drive.test[1]) - share * len(times)) <= 0.5


@quick(max_examples=100)
@given(
    st.lists(st.sampled_from([*"a1;;\n\n\r \té\0\xa0", "\r\n", ';"x\n;y";']), max_size=25), st.integers(1, 20)
)
def test_blocks_hold_the_rows_and_lines_that_pythons_parser_gives(new_folder, pieces, block):
    text = "a;b\n1;2\n" + "".join(pieces)
    source = Source(
        pack(new_folder(), {"x": text.encode()}) / "x", ReadOptions(delimiter=";", header=0, encoding="utf-8")
    )
    with (
        patch("enoughdata._io.tables.grid._BLOCK_CELLS", block),
        patch.object(Delimited, "_check_widths"),
    ):
        grid = Delimited(open_text(source)).layout.grid
    reader, line, expected = (
        csv.reader(io.StringIO(text, newline=""), delimiter=";", skipinitialspace=True),
        1,
        {},
    )
    for row in reader:
        if "".join(row).strip(" \t\0\xa0"):
            expected[line] = row
        line = reader.line_num + 1
    rows = zip(*(grid.column(index).to_pylist() for index in range(grid.width)), strict=True)
    assert {
        line: list(row[:width]) for line, width, row in zip(grid.lines, grid.widths, rows, strict=True)
    } == expected


def saved(frame, suffix):
    file = io.BytesIO()
    if suffix == "jsonl":
        frame.to_json(file, orient="records", lines=True)
    else:
        {"xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](file, index=False)
    return file.getvalue()


@quick(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(-(10**6), 10**6).map(lambda n: n / 8), words), min_size=2, max_size=5),
    st.sampled_from(["jsonl", "xlsx", "parquet"]),
)
def test_a_typed_table_comes_back(new_folder, rows, suffix):
    path = pack(new_folder(), {"x": saved(pd.DataFrame(rows, columns=["number", "word"]), suffix)}) / "x"
    assert list(read_table(path).frame.itertuples(index=False, name=None)) == rows


def every_image(path):
    kind_at(path)
    return list(data.read_labelled_images(path).images)


PETS = {"a/1.png": grey(1), "b/2.png": grey(2)}
FRAME = pd.DataFrame({"file": list(PETS), "label": [1.5, 2]})
COCO = b'{"images":[{"id":0,"file_name":"1.png","width":8,"height":6}],"annotations":[{"image_id":0,"bbox":[1,1,2,2]}]}'
LOG = {"log.csv": b"frame_id,steering_angle\n1,0\n2,0.5\n3,1\n"} | {f"{n}.png": grey(n) for n in (1, 2, 3)}


def inside(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


# A reader, the file that it is given (or the folder), and the sound files, of which the first gets damaged.
SOUND = {
    **{
        kind: (every_image, ".", {f"a/x.{kind}": grey(9, kind=kind)} | PETS)
        for kind in ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP")
    },
    **{kind: (every_image, "x", {"x": saved(FRAME, kind)} | PETS) for kind in ("jsonl", "xlsx", "parquet")},
    **{name: (every_image, name, {name: PETS}) for name in ("x.zip", "x.tar", "x.tar.gz")},
    "paths": (every_image, "x", {"x": FRAME.to_csv(index=False).encode()} | PETS),
    "npz": (every_image, "x.npz", {"x.npz": npz(x=np.ones((2, 3, 3)), y=[0, 1])}),
    "idx": (every_image, ".", {"images-idx3": idx(np.ones((2, 2, 2))), "labels-idx1": idx(np.ones(2))}),
    "VOC": (every_image, ".", {"1.xml": annotation(8, 6, (1, 1, 2, 2))} | PETS),
    "YOLO": (every_image, ".", {"1.txt": b"0 0.5 0.5 0.2 0.2\n"} | PETS),
    "COCO": (every_image, ".", {"x.json": COCO} | PETS),
    "Tiny ImageNet": (
        every_image,
        ".",
        {"tiny-imagenet-200/val/val_annotations.txt": b""} | tiny_imagenet_files(),
    ),
    "CIFAR": (data.load_cifar, ".", inside("cifar10", cifar_files(rows=1))),
    "SST": (data.load_sst, ".", inside("sst", {name: tree[:55] for name, tree in tree_files().items()})),
    "driving": (data.read_driving_log, ".", LOG),
    "GloVe": (data.read_word_vectors, "x.txt", {"x.txt": b"2 2\na 0.5 1\nb 1e3 2\n"}),
    "word2vec": (data.read_word_vectors, "x.bin", {"x.bin": b"1 2\na " + struct.pack("<2f", 1, 2)}),
}


@pytest.mark.parametrize("case", SOUND)
def test_a_damaged_file_gives_a_result_or_a_message(new_folder, case):
    read, name, files = SOUND[case]
    victim, sound = next(iter(files.items()))
    if isinstance(sound, dict):
        sound = pack(new_folder() / victim, sound).read_bytes()[:3072]
    folder = pack(new_folder(), files | {victim: sound})
    assert read(folder / name) is not None

    @quick(max_examples=30)
    @given(st.randoms(use_true_random=True), st.binary(max_size=3), st.sampled_from([None, 0, 1, 9999]))
    def check(random, new, cut):
        start = random.randrange(len(sound))
        (folder / victim).write_bytes(
            sound[:start] + new + sound[start + (len(new) if cut is None else cut) :]
        )
        with suppress(InputError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            read(folder / name)

    check()
