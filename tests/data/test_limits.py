import gzip
import io
import json
import struct
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from public_data import grey, npz, pack, tree_files

from enoughdata._errors import InputError
from enoughdata._io.tables.files import read_table
from enoughdata._io.tables.source import ReadOptions
from enoughdata.data import Limits, load_sst, read_idx, read_images, read_labelled_images, read_word_vectors

PETS = {"a/1.png": grey(1), "b/1.png": grey(2)}
PADDED = PETS | {"padding": bytes(8_000_000)}
NESTED = json.dumps({"images": [], "annotations": [{"bbox": None, "x": [[[["]]]]"]]]]}]}).encode()


def table(path, limits):
    return read_table(path, ReadOptions(**vars(limits)))


def workbook():
    pd.DataFrame({"a": range(9), "b": range(9)}).to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


# The reader, the container, its files, the one to read, the limit, and values just past and within it.
CASES = {
    "pixels": (read_images, ".", PETS, ".", "pixels", 47, 48),
    "pixels in arrays": (
        read_labelled_images,
        ".",
        {"x.npz": npz(x=np.ones((2, 6, 8)), y=[0, 1])},
        "x.npz",
        "pixels",
        47,
        48,
    ),
    "zip": (read_images, "x.zip", PADDED, "x.zip", "unpacked", 0.001, 0.009),
    "tar": (read_images, "x.tar.gz", PADDED, "x.tar.gz", "unpacked", 0.001, 0.009),
    "npz": (
        read_labelled_images,
        ".",
        {"x.npz": npz(x=np.ones((2, 2000, 2000), "u1"), y=[0, 1])},
        "x.npz",
        "unpacked",
        0.001,
        0.009,
    ),
    "vectors": (
        read_word_vectors,
        ".",
        {"x.npz": npz(words=["a"], vectors=np.ones((1, 10**6)))},
        "x.npz",
        "unpacked",
        0.001,
        0.009,
    ),
    "idx": (
        read_idx,
        ".",
        {"x": gzip.compress(struct.pack(">HBBI", 0, 8, 1, 8 * 10**6) + bytes(8 * 10**6))},
        "x",
        "unpacked",
        0.001,
        0.009,
    ),
    "csv": (table, ".", {"x": gzip.compress(b"a,b\n" + b"1,2\n" * 999)}, "x", "unpacked", 1e-6, 1e-5),
    "workbook": (table, ".", {"x": workbook()}, "x", "unpacked", 1e-6, 1e-3),
    "folders": (read_images, ".", {"a/b/c/1.png": grey(1)}, ".", "depth", 2, 3),
    "folders in an archive": (read_images, "x.zip", {"a/b/c/1.png": grey(1)}, "x.zip", "depth", 2, 3),
    "trees": (load_sst, "sst", tree_files(), ".", "depth", 3, 4),
    "JSON Lines": (table, ".", {"x": NESTED}, "x", "depth", 6, 7),
    "COCO": (read_labelled_images, ".", PETS | {"x.json": NESTED}, ".", "depth", 6, 7),
}


@pytest.mark.parametrize("case", CASES)
def test_a_limit_refuses_before_the_memory_is_spent_and_can_be_raised(tmp_path, monkeypatch, case):
    read, container, files, name, limit, tight, enough = CASES[case]
    pack(tmp_path / container, files)
    monkeypatch.setenv(f"ENOUGHDATA_MAX_{limit.upper()}", str(tight))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"past the limit .* raise max_{limit} from {tight}"):
            read(tmp_path / name, limits=Limits())
        assert tracemalloc.get_traced_memory()[1] < 6_000_000
    finally:
        tracemalloc.stop()
    assert read(tmp_path / name, limits=Limits(**{f"max_{limit}": enough})) is not None


def test_a_header_that_promises_too_many_pixels_is_enough(tmp_path):
    with pytest.raises(
        InputError, match=r"'x.pgm' in .* at 20,000 x 20,000, is past the limit of 250,000,000"
    ):
        read_images(pack(tmp_path, {"x.pgm": b"P5 20000 20000 255 "}))


def test_our_limit_on_pixels_replaces_pillows_only_while_we_read(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read_images(pack(tmp_path, PETS))[0].shape == (6, 8, 3)
    assert Image.MAX_IMAGE_PIXELS == 10


def test_a_refused_archive_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ENOUGHDATA_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="past the limit"):
        read_images(pack(tmp_path / "x.tar.gz", PADDED), limits=Limits(max_unpacked=0.002))
    assert not list((tmp_path / "unpacked").iterdir())


@pytest.mark.parametrize("given", [{"max_pixels": 0}, {"max_depth": 1.5}, {"max_unpacked": float("nan")}])
def test_a_bad_limit_is_named(given):
    with pytest.raises(InputError, match=f"^{next(iter(given))} must"):
        Limits(**given)


def test_a_bad_limit_in_the_environment_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ENOUGHDATA_MAX_DEPTH", "lots")
    with pytest.raises(InputError, match="ENOUGHDATA_MAX_DEPTH must be a number"):
        read_images(tmp_path)
