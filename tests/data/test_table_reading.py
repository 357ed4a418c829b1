"""Finding the table in a file: formats, encodings, delimiters, titles and footers."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enoughdata._errors import InputError
from enoughdata._io.columns import find_column
from enoughdata._io.tables.files import read_table
from enoughdata._io.tables.source import ReadOptions

pytestmark = pytest.mark.usefixtures("flags")

HEADER = "city,age,price,label\n"
BODY = "Köln,31,1.5,yes\nParis,45,2.25,no\nKöln,27,1200.5,no\nParis,52,4.75,yes\n"
CLEAN = HEADER + BODY
EXPECTED = {
    "city": ["Köln", "Paris", "Köln", "Paris"],
    "age": [31, 45, 27, 52],
    "price": [1.5, 2.25, 1200.5, 4.75],
    "label": ["yes", "no", "no", "yes"],
}
ROWS = [list(EXPECTED), *map(list, zip(*EXPECTED.values(), strict=True))]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", skip=(), **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, ReadOptions(**options), skip=skip)

    return read


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def parquet(columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


def test_a_clean_file_has_types_and_nothing_to_remark(read):
    table = read(CLEAN)
    assert table.frame.to_dict("list") == EXPECTED
    assert table.frame.dtypes.astype(str).tolist() == ["category", "int64", "float64", "category"]
    assert isinstance(table.frame.index, pd.RangeIndex)
    assert (table.notes, table.warnings, table.lines.tolist()) == ((), (), [2, 3, 4, 5])


SAME = {
    "semicolons": (CLEAN.replace(",", ";"), "delimiter_guessed"),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), "delimiter_guessed decimal_comma"),
    "tabs": (CLEAN.replace(",", "\t"), "delimiter_guessed"),
    "declared": ("sep=^\n" + CLEAN.replace(",", "^"), "delimiter_guessed skipped_title"),
    "bom": (CLEAN.encode("utf-8-sig"), ""),
    "utf-16": (CLEAN.encode("utf-16"), "encoding_guessed"),
    "bare utf-16": (CLEAN.encode("utf-16-be"), "encoding_guessed"),
    "cp1252": (CLEAN.encode("cp1252"), "encoding_guessed"),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "spaces": (CLEAN.replace(",", " , "), ""),
    "decomposed": (CLEAN.replace("ö", "o\u0308"), ""),
    "title": ("Sales report\n\n" + CLEAN, "skipped_title"),
    "padded title": ("Sales,,,\nExported:,2024,,\n" + CLEAN, "skipped_title"),
    "comment": ("# made by us, today, in a hurry\n" + CLEAN, "skipped_title"),
    "group names": ("Who,,What,Result\n" + CLEAN, "skipped_title"),
    "units": (HEADER + ",years,EUR,\n" + BODY, "skipped_units"),
    "empty rows": (HEADER + "\n,,,\n" + BODY + "\n,,,\n", "skipped_empty_rows"),
    "totals": (CLEAN + "Total,155,1209,\n", "skipped_footer"),
    "footer": (CLEAN + "\nSource: our shop\n(4 rows)\n", "skipped_footer"),
    "trailing separator": (CLEAN.replace("\n", ",\n"), "skipped_empty_columns"),
    "joined": (HEADER + BODY.replace("no\nKöln", "no\n" + HEADER + "Köln"), "skipped_repeated_header"),
    "gzip": (gzip.compress(CLEAN.encode()), ""),
    "bzip2": (bz2.compress(CLEAN.encode()), ""),
    "xz": (lzma.compress(CLEAN.encode()), ""),
    "zip": (zipped({"a/data.csv": CLEAN, "__MACOSX/a/._data.csv": "x"}), ""),
    "workbook": (workbook(data=ROWS), ""),
    "notes sheet": (workbook(notes=[["Read me"]], data=ROWS), "sheet_guessed"),
    "shifted sheet": (
        workbook(data=[["Title"], [], *([None, *row] for row in ROWS)]),
        "skipped_title skipped_empty_columns",
    ),
    "parquet": (parquet(EXPECTED), ""),
    "json lines": (pd.DataFrame(EXPECTED).to_json(orient="records", lines=True), ""),
}


@pytest.mark.parametrize("case", SAME)
def test_other_ways_to_save_give_the_clean_result(read, case):
    content, codes = SAME[case]
    table = read(content)
    pd.testing.assert_frame_equal(table.frame, read(CLEAN).frame)
    assert [note.code for note in table.notes] == codes.split()
    assert not table.warnings


@pytest.mark.parametrize(
    ("case", "cited"),
    [
        ("declared", "'^'"),
        ("decimal commas", "'price'"),
        ("bare utf-16", "utf-16-be"),
        ("cp1252", "cp1252. If 'Köln'"),
        ("title", "line 1 above the header: 'Sales report'"),
        ("padded title", "lines 1 and 2"),
        ("units", "line 2"),
        ("empty rows", "lines 2 and 3"),
        ("footer", "lines 7 and 8"),
        ("joined", "line 4"),
        ("notes sheet", "'data'"),
        ("shifted sheet", "row 1"),
    ],
)
def test_a_note_says_what_it_is_about(read, case, cited):
    assert cited in " ".join(read(SAME[case][0]).notes)


@pytest.mark.parametrize(
    "rows",
    [
        [
            f"review {letter * 2} of {other},{'pos' if other < 'e' else 'neg'}"
            for letter in "abcdefghij"
            for other in "abcdefgh"
        ],
        [f"{colour},{answer}" for colour in ("red", "green") for answer in ("yes", "no")] * 20,
        ["red,yes", "green,no"] * 40,
    ],
    ids=["texts", "categories", "categories that go together"],
)
@pytest.mark.parametrize("cuts", [[60], [20, 40, 60]])
def test_a_table_of_words_may_repeat_its_header(read, rows, cuts):
    lines = list(rows)
    for cut in reversed([0, *cuts]):
        lines.insert(cut, "input,label")
    table = read("\n".join(lines))
    assert list(table.frame) == ["input", "label"]
    assert list(map(",".join, table.frame.to_numpy())) == rows
    assert [note.code for note in table.notes] == ["skipped_repeated_header"]


REFUSED = {
    "empty": ("", "is empty"),
    "blank": (" \n,,\n", "is empty"),
    "header only": (HEADER, "no rows"),
    "no header": (BODY, "no header.*--header 0.*--header 1"),
    "no header, all words": ("a,x\nb,y\na,y\nb,x\na,x\n", "no header"),
    "no header, words in pairs": ("cat,animal\noak,plant\niron,metal\nrain,weather\n" * 5, "no header"),
    "no header, one column": ("cat\ncat\ndog\ncat\ncat\n", "no header"),
    "no header, texts": ("good,pos\nbad,neg\nok,pos\nfine,pos\nmeh,neg\n", "no header"),
    "spaces": (CLEAN.replace(",", " "), "--delimiter space"),
    "one name twice": (CLEAN.replace("price", "age "), "Columns 2 and 3 .* both called 'age'"),
    "unquoted comma": (CLEAN + "Rome, Italy,30,1.5,no\n", "Line 6 .* 5 values, but there are 4"),
    "row names": (CLEAN.removeprefix("city,"), "Line 2 .* 4 values, but there are 3"),
    "open quote": (CLEAN.replace("Paris,45", '"Paris,45'), "quoted value on line 3"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "cut workbook": (workbook(data=ROWS)[:500], "cut short"),
    "cut parquet": (parquet(EXPECTED)[:-20], "cut short"),
    "hollow workbook": (zipped({"xl/workbook.xml": "<a"}), "damaged workbook"),
    "two files": (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "'a.csv' and 'b.csv'"),
    "two sheets": (workbook(a=ROWS, b=ROWS), "'a' and 'b'.*--sheet"),
    "old workbook": (b"\xd0\xcf\x11\xe0" + bytes(50), r"\.xlsx"),
    "binary": (bytes(range(256)) * 4, "not a table"),
    "web page": ("<!DOCTYPE html>\n<p>Sign in, please</p>", "web page"),
    "broken json": ('{"a": 1}\n{"a": \n', "Line 2"),
    "one key twice": ('{"a": 1, "a": 2}', "'a' twice"),
    "half a character": ('{"a": "\\ud83d"}', "half a character"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_files_get_the_cause(read, case):
    content, message = REFUSED[case]
    with pytest.raises(InputError, match=message):
        read(content)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "none.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "x"},
        {"delimiter": ";;"},
        {"decimal": ";"},
        {"date_order": "y"},
        {"header": -1},
        {"max_cells": 0},
    ],
)
def test_bad_options_are_named_by_their_flag(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ReadOptions(**options)


def test_options_settle_what_the_file_leaves_open(read):
    assert read(BODY, header=0).frame["column 2"].tolist() == EXPECTED["age"]
    assert list(read("land,2010,2020\nx,1,2\ny,3,4\n", header=1).frame) == ["land", "2010", "2020"]
    assert read("a,b,c,d\n" + CLEAN, header=2).frame.to_dict("list") == EXPECTED
    assert read(CLEAN.replace(",", "  "), delimiter="space").frame.to_dict("list") == EXPECTED
    assert read(CLEAN.encode("mac_roman"), encoding="mac_roman").frame.to_dict("list") == EXPECTED
    assert len(read(workbook(a=ROWS, b=ROWS[:3]), sheet="B").frame) == 2
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read(workbook(data=ROWS), sheet="date")
    with pytest.raises(InputError, match="no names on line 9"):
        read(CLEAN, header=9)


@pytest.mark.parametrize(
    ("city", "encoding"),
    [
        ("Москва", "cp1251"),
        ("Αθήνα", "cp1253"),
        ("서울 부산", "euc_kr"),
        ("北京 上海", "gb2312"),
        ("東京 大阪 名古屋", "shift_jis"),
        ("Señor £12", "cp1252"),
        ("👍 €12", "utf-8"),
        ("✓", "utf-8"),
        ("a ~{ab~} +AOk-t+AOk-", "utf-8"),
        ("\x1b[1mé\x1b[0m", "utf-8"),
    ],
)
def test_other_scripts_are_recognised(read, city, encoding):
    assert read(CLEAN.replace("Köln", city).encode(encoding)).frame["city"][0] == city


def test_utf8_with_true_minus_signs_is_not_taken_for_a_code_page(read):
    changes = np.random.default_rng(0).normal(size=160).round(2)
    cities = ["Köln", "Lyon", "Oslo", "Rome"] * 40
    rows = [f"{city},45,4.25,{change},yes\n" for city, change in zip(cities, changes, strict=True)]
    table = read("city,age,dose,change,label\n" + "".join(rows).replace("-", "\N{MINUS SIGN}"))
    assert list(table.frame["city"]) == cities
    assert list(table.frame["change"]) == list(changes)


def test_another_code_page_gets_a_sample_and_the_flag(read):
    content = CLEAN.replace("Köln", "Łódź").encode("cp1250")
    assert re.search("If '.+' is misspelt, give --encoding", read(content).notes[0])
    assert read(content, encoding="cp1250").frame["city"][0] == "Łódź"


def test_damaged_utf8_is_never_read_in_silence(read):
    content = ("é" * 20 + CLEAN).encode() + b"\xff,1,2,no\n"
    assert "is misspelt, give --encoding" in read(content).notes[0]
    with pytest.raises(InputError, match=r"not utf-8 text near .*1,2,no"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("rows", [3000, 2**20 // 12 - 1])
def test_one_accent_far_into_the_file_decides_the_encoding(read, rows, encoding):
    for city in ("Köln", "Montréal"):
        content = HEADER + "Rome,1,2,no\n" * rows + BODY.replace("Köln", city)
        assert read(content.encode(encoding)).frame["city"][rows] == city


@pytest.mark.parametrize("totals", ["Razem,310,2418,", ',310,"2,418.00",'])
def test_a_last_row_of_sums_is_skipped_whatever_it_is_called(read, totals):
    table = read(CLEAN + BODY + totals)
    assert table.frame["age"].tolist() == EXPECTED["age"] * 2
    assert "line 10 below the table" in table.notes[0]


def test_what_pandas_writes(read):
    table = read(pd.DataFrame([[5, 9, 2], [7, 1, 4]]).to_csv())
    assert table.frame.to_dict("list") == {"column 1": [0, 1], "0": [5, 7], "1": [9, 1], "2": [2, 4]}
    assert list(read(pd.DataFrame(EXPECTED, index=[4, 2, 9, 7]).to_parquet()).frame) == list(EXPECTED)


def test_details_as_wide_as_the_table_are_not_its_header(read):
    assert list(read("Model,small\nBy,us\n\nn,score\n10,0.5\n20,0.6\n40,0.7\n80,0.8\n160,0.9\n").frame) == [
        "n",
        "score",
    ]


def test_odd_first_and_last_rows_are_still_data(read):
    table = read(HEADER + "Paris,old,dear,no\n" + BODY + "Rome,,,no\n")
    assert table.lines.tolist() == [2, 3, 4, 5, 6, 7]
    assert read(",a,b\nr0,few,x\nr1,1,x\nr2,2,y\nr3,3,x\n").frame.shape == (4, 3)


def test_lines_count_breaks_inside_values(read):
    table = read('text,n\n"one; two\nthree; four\nfive; six",1\n\nseven,2\n')
    assert table.frame["text"].tolist() == ["one; two\nthree; four\nfive; six", "seven"]
    assert table.lines.tolist() == [2, 6]


@pytest.mark.parametrize("texts", [['"Hi" he said', "b", "c"], ['"open', "b", 'a 5"']])
def test_tab_separated_text_may_hold_loose_quotes(read, texts):
    table = read("n\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts)))
    assert table.frame["text"].tolist() == texts


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("Rome,30", "too_few_values"),
        ("Rome,30,1,5,", "too_many_separators"),
    ],
)
def test_suspect_rows_are_named(read, row, code):
    warning = read(CLEAN + BODY + row).warnings[0]
    assert warning.code == code
    assert "line 10" in warning


def test_a_skipped_name_may_come_twice(read):
    assert list(read("x,x,y\n1,2,3\n", skip=["X"]).frame) == ["x", "y"]


@pytest.mark.parametrize("case", ["tabs", "gzip", "workbook", "parquet", "json lines"])
def test_the_limit_on_cells(read, case):
    with pytest.raises(InputError, match=r"limit of 15 cells.*--max-cells"):
        read(SAME[case][0], max_cells=15)
    assert len(read(SAME[case][0], max_cells=20).frame) == 4


def test_the_limit_on_unpacked_size(read):
    with pytest.raises(InputError, match=r"unpacked.*--max-unpacked"):
        read(gzip.compress(b"a" * 3_000_000), max_cells=100)


def test_rows_stay_in_place_across_blocks(read, monkeypatch):
    monkeypatch.setattr("enoughdata._io.tables.grid._BLOCK_CELLS", 3)
    assert read("Title\nof\nthis\n" + CLEAN + "The end\n").frame.to_dict("list") == EXPECTED


def test_typed_numbers_are_never_thousands(read):
    rows = [["x", "when"], [1.234, date(2024, 2, 1)], ["12,5", datetime(2024, 2, 1, 9, 30)]]
    frame = read(workbook(data=rows), decimal=",").frame
    assert frame.to_dict("list") == {"x": [1.234, 12.5], "when": [datetime(2024, 2, 1), rows[2][1]]}


def test_formulas_count_as_their_saved_results(read):
    unsaved = workbook(data=[["a", "b"], [1, 5], [2, "=A3*2"], [3, 7]])
    warning = read(unsaved).warnings[0]
    assert warning.code == "unsaved_formulas"
    assert "row 3" in warning
    with zipfile.ZipFile(io.BytesIO(unsaved)) as archive:
        parts = {name: archive.read(name).replace(b"<v />", b"<v>4</v>") for name in archive.namelist()}
    assert read(zipped(parts)).frame["b"].tolist() == [5, 4, 7]


def test_parquet_types(read):
    columns = {
        "small": pa.array([1, None], pa.int8()),
        "id": pa.array([2**60 + 1, None]),
        "flag": [True, None],
        "kind": pa.array(["b", "a"]).dictionary_encode(),
        "money": [Decimal("1.234"), Decimal("2.500")],
        "day": [date(2024, 2, 1), None],
        "moment": pa.array([datetime(2024, 2, 1, 9, tzinfo=UTC), None], pa.timestamp("ns", "+02:00")),
        "tags": [["x"], None],
    }
    frame = read(parquet(columns)).frame
    first = [1, str(2**60 + 1), "True", "b", 1.234, datetime(2024, 2, 1), datetime(2024, 2, 1, 9), '["x"]']
    assert frame.iloc[0].tolist() == first
    assert list(frame.iloc[1].dropna().index) == ["kind", "money"]


def test_json_keys_may_come_and_go(read):
    table = read('{"a": 1}\n\n{"b": "x", "a": null}\n{"a": 3}', name="data.jsonl")
    np.testing.assert_array_equal(table.frame["a"], [1, np.nan, 3])
    assert table.frame["b"].isna().tolist() == [True, False, True]
    assert table.lines.tolist() == [1, 3, 4]


def test_find_column():
    assert find_column("Income ", ["age", "income"], "adult.csv") == "income"
    assert find_column("a", ["A", "a"], "adult.csv") == "a"
    with pytest.raises(InputError, match="could be 'Ab' and 'ab'"):
        find_column("AB", ["Ab", "ab"], "adult.csv")
    with pytest.raises(InputError, match=r"Column 'incom' is not in adult\.csv\. Did you mean 'income'\?"):
        find_column("incom", ["age", "income"], "adult.csv")


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.text('ab ,;|"\né', max_size=8).map("x{}x".format),
            st.integers(-(2**63), 2**63 - 1),
            st.floats(allow_nan=False),
        ),
        min_size=1,
        max_size=8,
    ),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_is_written_is_read(tmp_path_factory, rows, delimiter, encoding):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("text", "whole", "real"), *rows])
    options = ReadOptions(decimal=".")
    assert list(read_table(path, options).frame.itertuples(index=False, name=None)) == rows


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'a10.,,;\n\n"{}( )-%e\0é', "NA", "1/2/2024", "Total"]), max_size=30))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        table = read_table(path)
    except InputError as error:
        assert "any.csv" in str(error)  # noqa: PT017
    else:
        assert len(table.frame) == len(table.lines) > 0
