"""A frame gives what its file gives, however little its loader understood."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from enoughdata._io.tables.files import read_table
from enoughdata._io.tables.frames import tidy_frames

FILE = """age;price;level;seen;city;income \n31;1.234,5;7;31.01.2024;Oslo;Yes
?;2,5;<5;01.02.2024;Rome;yes\n45;3;9;02.02.2024;Oslo;no\nn/a;4,25;12;03.02.2024;Rome;Yes \n"""
LOADERS = {
    "pandas": lambda: pd.read_csv(io.StringIO(FILE), sep=";").set_axis([9, 9, 3, 1]),
    "pandas objects": lambda: pd.read_csv(io.StringIO(FILE), sep=";", dtype=object),
    "polars": lambda: pl.read_csv(FILE.encode(), separator=";"),
}


def tidy_frame(X, y, **options):
    (X,), (y,), said = tidy_frames([X], [y], **options)
    return X, y, said


@pytest.mark.parametrize("loader", LOADERS)
def test_a_frame_reads_as_its_file_does(tmp_path, loader):
    (tmp_path / "x.csv").write_text(FILE)
    expected = read_table(tmp_path / "x.csv", labels=["Income"]).frame
    tidied, _, said = tidy_frame(frame := LOADERS[loader](), "Income")
    for name in tidied:
        pd.testing.assert_series_equal(
            pd.Series(tidied[name].tolist()), pd.Series(expected[name.strip()].tolist())
        )
    assert "'<5' on position 1" in said[0]
    assert said[-1].code == "spellings_merged"
    assert frame.equals(LOADERS[loader]())


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.Categorical, pl.Series])
def test_spellings_of_a_separate_target_are_merged(kind):
    assert tidy_frame(None, kind(["Yes", "yes ", "no", "Yes"]))[1].tolist() == ["Yes", "Yes", "no", "Yes"]


def test_what_needs_no_change_is_returned_as_it_came():
    X = pd.DataFrame({"zip": pd.Categorical(["1", "2"]), "id": ["3", "4"], "tags": [[1], [2]], 7: [0.5, 1]})
    for y in (["10", "20"], np.array([1, 2]), ["a", None], np.eye(2)):
        found = tidy_frame(X, y, skip=["ID"])
        assert (found[0] is X, found[1] is y, found[2]) == (True, True, [])
    assert tidy_frame(X, [0, 1], inputs=False)[0] is X


def test_numbers_among_text_and_columns_with_two_readings():
    X, _, said = tidy_frame(pd.DataFrame({0: [1.234, "?", 2], 1: ["01/02/2024"] * 3}), [0, 1, 0])
    assert_array_equal(X[0], [1.234, np.nan, 2])
    assert X[1].tolist() == ["01/02/2024"] * 3
    assert said[0].code == "ambiguous_values"
    assert "Give" not in said[0]


def test_inputs_are_typed_also_where_labels_are_to_be_exact():
    X, _, _ = tidy_frame(pd.DataFrame({"x": ["1", "?", "3"], "y": ["Co", "CO", "Fe"]}), "y", merge=False)
    assert_array_equal(X["x"], [1, np.nan, 3])
    assert X["y"].tolist() == ["Co", "CO", "Fe"]
