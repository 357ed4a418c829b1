"""Giving a column its type: numbers, dates, identifiers, labels and missing values."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enoughdata._errors import InputError
from enoughdata._io.tables.files import read_table
from enoughdata._io.tables.source import ReadOptions

pytestmark = pytest.mark.usefixtures("flags")

NAN = np.nan


def read_columns(folder, x, other=None, *, delimiter=",", labels=(), skip=(), **options):
    with (folder / "data.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = zip(x, other or range(len(x)), strict=True)
        csv.writer(file, delimiter=delimiter).writerows([("x", "other"), *rows])
    return read_table(folder / "data.csv", ReadOptions(header=1, **options), labels=labels, skip=skip)


@pytest.mark.parametrize(
    ("cells", "numbers", "code"),
    [
        (["1", "?", "NA", "n/a", "", "2"], [1, NAN, NAN, NAN, NAN, 2], "missing_marker"),
        (["1.5", "-", "None"], [1.5, NAN, NAN], "missing_marker"),
        (["1e3", "inf", "-Infinity", "+.5"], [1000, np.inf, -np.inf, 0.5], ""),
        (["1.234", "2.500"], [1.234, 2.5], ""),
        (["1,234.5", "1,234"], [1234.5, 1234], "thousands_separators"),
        (["12,34,567", "5"], [1234567, 5], "thousands_separators"),
        (["1.234,5", "1,234"], [1234.5, 1.234], "decimal_comma"),
        (["0,125", "1,250"], [0.125, 1.25], "decimal_comma"),
        (["1\u202f234,5", "1'000"], [1234.5, 1000], "thousands_separators"),
        (["(1.5)", "2-", "−3", "４"], [-1.5, -2, -3, 4], "accounting_negatives"),
        (["$5", "-$1,000.50", "($2)"], [5, -1000.5, -2], "unit_dropped"),
        (["5 kg", "7.5kg"], [5, 7.5], "unit_dropped"),
        (["95%", "7.5 %"], [0.95, 0.075], "percentages"),
    ],
)
def test_numbers(tmp_path, cells, numbers, code):
    table = read_columns(tmp_path, cells)
    np.testing.assert_array_equal(table.frame["x"], numbers)
    assert code in ([note.code for note in table.notes] or [""])
    assert len(table.warnings) == np.isinf(numbers).any()


@pytest.mark.parametrize(
    ("cells", "moments"),
    [
        (["2024-01-31", "2024/2/1 9:30", "?"], ["2024-01-31", "2024-02-01 09:30", None]),
        (["31.01.2024", "01.02.2024"], ["2024-01-31", "2024-02-01"]),
        (["1/31/24 12:05 AM", "2/1/24 1:00:30 pm"], ["2024-01-31 00:05", "2024-02-01 13:00:30"]),
        (["31 Jan 2024", "February 1, 2024", "2-Mar-24"], ["2024-01-31", "2024-02-01", "2024-03-02"]),
        (["2024-01-31T01:00+02:00", "2024-01-31T01:00:00.5Z"], ["2024-01-30 23:00", "2024-01-31 01:00:00.5"]),
    ],
)
def test_dates(tmp_path, cells, moments):
    assert read_columns(tmp_path, cells).frame["x"].tolist() == [pd.Timestamp(text) for text in moments]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "7", "12"],
        [str(2**64), str(2**64 + 1)],
        ["1", "2", "3", "4+", "4+"],
        ["1st", "2nd", "3rd", "11th"],
        ["900", "950", "1.2k", "1.5k"],
        [f"{2**53}.0", f"{2**53 + 1}.0"],
        ["2D", "3D"],
        ["10-19", "20-29"],
        ["1.2.3", "1.2.10"],
        ["None", "Some", "-"],
        ["a", "A"],
        ["=SUM(A1)", "<script>"],
    ],
)
def test_what_only_resembles_numbers_stays_text(tmp_path, cells):
    table = read_columns(tmp_path, cells)
    assert table.frame["x"].tolist() == cells
    assert not table.warnings


def test_long_identifiers_are_not_rounded(tmp_path):
    ids = [2**53, 2**53 + 1]
    assert read_columns(tmp_path, ids).frame["x"].tolist() == ids
    assert read_columns(tmp_path, [*ids, ""]).frame["x"].dropna().tolist() == list(map(str, ids))


@pytest.mark.parametrize(
    ("cells", "option", "values"),
    [
        (["1,234", "12"], "decimal", {".": 1234, ",": 1.234}),
        (["1.234", "12"], "decimal", {".": 1.234, ",": 1234}),
        (
            ["01/02/2024"],
            "date_order",
            {"dmy": pd.Timestamp("2024-02-01"), "mdy": pd.Timestamp("2024-01-02")},
        ),
    ],
)
def test_two_readings_stop_the_run_until_settled(tmp_path, cells, option, values):
    with pytest.raises(InputError, match=f"'x' .* '{cells[0]}' on line 2.*--{option.replace('_', '-')}"):
        read_columns(tmp_path, cells, delimiter=";")
    for choice, value in values.items():
        assert read_columns(tmp_path, cells, delimiter=";", **{option: choice}).frame["x"][0] == value
    assert read_columns(tmp_path, cells, delimiter=";", skip=["X "]).frame["x"].tolist() == cells


def test_other_columns_show_the_convention(tmp_path):
    assert read_columns(tmp_path, ["1.234"], ["0,5"], delimiter=";").frame["x"][0] == 1234
    assert read_columns(tmp_path, ["1,234"], ["0.5"]).frame["x"][0] == 1234
    assert read_columns(tmp_path, ["01/02/2024"], ["01/31/2024"]).frame["x"][0].month == 1


@pytest.mark.parametrize("cells", [["1.234", "2.345", "1,5"], ["13/01/2024", "01/13/2024", "01/02/2024"]])
def test_conflicting_evidence_settles_nothing(tmp_path, cells):
    with pytest.raises(InputError, match="two ways"):
        read_columns(tmp_path, cells)


def test_a_value_against_the_users_word_is_named(tmp_path):
    table = read_columns(tmp_path, ["1.234", "1.5"], decimal=",")
    assert table.frame["x"].tolist() == [1234, 1.5]
    (warning,) = table.warnings
    assert warning.code == "values_against_option"
    assert "'1.5' on line 3" in warning


@pytest.mark.parametrize("stray", ["<5", "#DIV/0!", "about 7", "7 kg", "0x1F"])
def test_a_stray_among_numbers_is_missing_and_named(tmp_path, stray):
    table = read_columns(tmp_path, [*range(30), stray])
    np.testing.assert_array_equal(table.frame["x"], [*range(30), NAN])
    (warning,) = table.warnings
    assert warning.code == "stray_values"
    assert f"{stray!r} on line 32" in warning
    assert not read_columns(tmp_path, [*range(30), stray], skip=["x"]).warnings


def test_many_strays(tmp_path):
    assert read_columns(tmp_path, [*range(20), *["<5"] * 9]).frame["x"].isna().sum() == 9
    table = read_columns(tmp_path, [*range(20), *["A/5"] * 9])
    assert table.frame["x"].dtype == "category"
    assert "read as text because of 'A/5' on lines 22, 23, 24 and 6 more" in table.warnings[0]


def test_an_impossible_date_is_missing_and_named(tmp_path):
    table = read_columns(tmp_path, ["2024-01-31", "2024-02-30", "2024-03-01"])
    assert table.frame["x"].isna().tolist() == [False, True, False]
    assert "'2024-02-30' on line 3" in table.warnings[0]


def test_spellings_of_a_label_are_one_class(tmp_path):
    cells = ["Yes", "yes", "yes ", "yes", "no"]
    table = read_columns(tmp_path, cells, labels=["X"])
    assert table.frame["x"].tolist() == ["yes"] * 4 + ["no"]
    (note,) = table.notes
    assert note.code == "spellings_merged"
    assert "'yes', 'Yes' and 'yes '" in note
    assert read_columns(tmp_path, cells).warnings[0].code == "lookalike_values"


def test_an_alphabet_keeps_its_case(tmp_path):
    assert read_columns(tmp_path, list("abcdefABCDEF"), labels=["x"]).frame["x"].nunique() == 12
    assert read_columns(tmp_path, list("yYnN"), labels=["x"]).frame["x"].nunique() == 2


def test_words_for_nothing_are_classes_only_in_labels(tmp_path):
    cells = ["EU", "NA", "None", "?", ""]
    assert read_columns(tmp_path, cells, labels=["x"]).frame["x"].dropna().tolist() == ["EU", "NA", "None"]
    assert read_columns(tmp_path, cells).frame["x"].dropna().tolist() == ["EU", "None"]


def test_booleans_are_two_categories(tmp_path):
    assert read_columns(tmp_path, ["true", "TRUE", "true", "False"]).frame["x"].nunique() == 2


def test_an_empty_column_is_missing_numbers(tmp_path):
    table = read_columns(tmp_path, ["", ""])
    np.testing.assert_array_equal(table.frame["x"], [NAN, NAN])
    assert [note.code for note in table.notes] == ["empty_column"]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    units=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    places=st.integers(0, 4),
    marks=st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ","), ("", ".")]),
)
def test_numbers_are_read_rightly_or_not_at_all(tmp_path_factory, units, places, marks):
    numbers = [unit / 10**places for unit in units]
    spelling = str.maketrans({",": marks[0], ".": marks[1]})
    cells = [f"{number:,.{places}f}".translate(spelling) for number in numbers]
    folder = tmp_path_factory.getbasetemp()
    try:
        table = read_columns(folder, cells, delimiter=";")
    except InputError:
        table = read_columns(folder, cells, delimiter=";", decimal=marks[1])
    assert table.frame["x"].tolist() == numbers
