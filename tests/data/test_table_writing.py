"""Writing a file again without some columns changes nothing else."""

import csv
import gzip
import io
import json
from datetime import date, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enoughdata._errors import InputError
from enoughdata._io.tables.files import write_changed, write_without
from enoughdata._io.tables.source import ReadOptions

PLAIN = b"a,b,c\n1,2,3\n4,5,6\n"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.csv").write_bytes(PLAIN)
    return tmp_path / "in.csv"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('a,b ,c\n007,x,1.50\n"1e3",y, NA\n', 'a,c\n007,1.50\n"1e3", NA\n'),
        ('a;b;c\r\n"é;\n""x""";"p;q";1,5\n=A1;z;2,5', 'a;c\r\n"é;\n""x""";1,5\n=A1;2,5'),
        ("Title,,\n\nb,a,c\n1,2,3\n\n4,5,6\nThe end\n", "Title,,\n\na,c\n2,3\n\n5,6\nThe end\n"),
        ('a\tb\tc\n"Hi" there\t1\t2\n', 'a\tc\n"Hi" there\t2\n'),
        ('a, b, c\n1, "x, y", 5" nail\n', 'a, c\n1, 5" nail\n'),
        ("a,b\n1,2\n,3\n4,5\n", 'a\n1\n""\n4\n'),
        ("a,b,c\n01/02/2024,1,2\n", "a,c\n01/02/2024,2\n"),
        (
            '{"b": 1, "a": 1.50, "c": {"b": "\\u00e9"}}\r\n\n{"a":2,"b":[1]}',
            '{"a": 1.50, "c": {"b": "\\u00e9"}}\r\n\n{"a":2}',
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_kept_byte_for_byte(source, before, after, encoding):
    source.write_bytes(before.encode(encoding))
    write_without(source, out := source.with_name("out.csv"), ["b"])
    assert out.read_bytes() == after.encode(encoding)


def test_the_byte_order_is_kept(source):
    source.write_bytes("\ufeffa,b\n1,2\n".encode("utf-16-be"))
    write_without(source, out := source.with_name("out.csv"), ["b"])
    assert out.read_bytes() == "\ufeffa\n1\n".encode("utf-16-be")


def test_options_are_followed(source):
    source.write_bytes(b" 1  2 3\n10 20 30\n")
    write_without(
        source, out := source.with_name("out.txt"), ["column 2"], ReadOptions(delimiter=" ", header=0)
    )
    assert out.read_bytes() == b" 1 3\n10 30\n"


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zip"])
def test_compression_follows_the_new_name(tmp_path, suffix):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(PLAIN))
    write_without(tmp_path / "in.csv.gz", out := tmp_path / f"out.csv{suffix}", ["b"])
    assert pd.read_csv(out).to_dict("list") == {"a": [1, 4], "c": [3, 6]}


def test_a_workbook_keeps_its_types_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    rows = [["b", "text", "x", "when", "flag"]]
    rows += [
        [n, text, n + 0.5, datetime(2024, 2, n), True] for n, text in enumerate(["=SUM(A1)", "007", " a"], 1)
    ]
    for row in rows:
        book.active.append(row)
    book.active["B2"].data_type = "s"
    book.active["C2"] = repr(0.1 + 0.2)
    book.active["C2"].data_type, book.active["C2"].number_format, rows[1][2] = "n", "0.0%", 0.1 + 0.2
    book.create_sheet("notes")["A1"] = "Read me"
    book.save(tmp_path / "in.xlsx")
    write_without(tmp_path / "in.xlsx", tmp_path / "out.xlsx", ["b"])
    sheet, notes = openpyxl.load_workbook(tmp_path / "out.xlsx").worksheets
    assert list(map(list, sheet.values)) == [row[1:] for row in rows]
    assert [cell.data_type for cell in sheet[2]] == ["s", "n", "d", "b"]
    assert (sheet["B2"].number_format, notes["A1"].value) == ("0.0%", "Read me")


def test_parquet_keeps_its_types(tmp_path):
    table = pa.table({"a": pa.array([1, None], pa.int8()), "b": [1, 2], "c": [date(2024, 2, 1), None]})
    pq.write_table(table, tmp_path / "in.parquet", compression="none")
    write_without(tmp_path / "in.parquet", tmp_path / "out.parquet", ["b"])
    assert pq.read_table(tmp_path / "out.parquet").equals(table.drop_columns("b"))


def test_pandas_finds_its_index_and_types_again(tmp_path):
    frame = pd.DataFrame(
        {"a": pd.array([1, None], "Int8"), "b": pd.Categorical(["x", "y"])}, index=["p", "q"]
    )
    frame.to_parquet(tmp_path / "in.parquet")
    write_without(tmp_path / "in.parquet", tmp_path / "out.parquet", ["b"])
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame[["a"]])


@pytest.mark.parametrize("link", [None, "symlink_to", "hardlink_to"])
def test_the_input_is_never_overwritten(source, link):
    out = source.with_name("link.csv") if link else source
    if link:
        getattr(out, link)(source)
    with pytest.raises(InputError, match="the input itself"):
        write_without(source, out, ["b"])
    assert source.read_bytes() == PLAIN


@pytest.mark.parametrize(
    ("name", "drop", "message"),
    [
        ("out.xlsx", "b", r"another format.*ends in \.csv"),
        ("out.tsv.gz", "b", "another format"),
        ("out.csv", "d", "Column 'd' is not in in.csv"),
        ("out.csv", "abc", "No column"),
        (".", "b", "is a folder"),
        ("in.csv/out.csv", "b", "within the input"),
    ],
)
def test_a_refusal_writes_nothing(source, name, drop, message):
    with pytest.raises(InputError, match=message):
        write_without(source, source.parent / name, list(drop))
    assert list(source.parent.iterdir()) == [source]


def test_no_file_is_replaced(source):
    (out := source.with_name("out.csv")).write_text("labelled by hand")
    with pytest.raises(InputError, match="exists already"):
        write_without(source, out, ["b"])
    assert out.read_text() == "labelled by hand"


def test_an_interruption_leaves_no_file(source, monkeypatch):
    def interrupted(*_):
        yield "a,c\n"
        raise KeyboardInterrupt

    monkeypatch.setattr("enoughdata._io.formats.csv.Delimited._edited", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_without(source, source.with_name("out.csv"), ["b"])
    assert list(source.parent.iterdir()) == [source]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.lists(st.text('a1 ,:}"\r\n\\', max_size=5).map("x{}".format), min_size=3, max_size=3),
        min_size=1,
        max_size=4,
    ),
    drop=st.sets(st.sampled_from("abc"), max_size=2),
    style=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, "json"]),
)
def test_the_result_is_the_file_that_never_had_those_columns(tmp_path_factory, rows, drop, style):
    def spelled(names):
        records = [{name: row["abc".index(name)] for name in names} for row in rows]
        if style == "json":
            return "".join(json.dumps(record) + "\n" for record in records).encode()
        writer = csv.DictWriter(text := io.StringIO(), names, quoting=style)
        writer.writeheader()
        writer.writerows(records)
        return text.getvalue().encode()

    source, out = (tmp_path_factory.getbasetemp() / name for name in ("whole", "cut"))
    source.write_bytes(spelled("abc"))
    out.unlink(missing_ok=True)
    write_without(source, out, drop, ReadOptions(header=1))
    kept = [name for name in "abc" if name not in drop]
    assert out.read_bytes() == spelled(kept)


def shouted(texts):
    return [{"eq": "=1+1", "odd": 'a,"b"', "gone": ""}.get(text, text.upper()) for text in texts]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            'Title\n\nn,t\n1.50,t\r\n2,"é"\n3,odd\n4,gone\n5,OK',
            'Title\n\nn,t\n1.50,T\r\n2,"É"\n3,"a,""b"""\n4,\n5,OK',
        ),
        (
            '{"n": "t", "t" : "t"}\n{"t":null,"n":1.50}\n{"t":7}',
            '{"n": "t", "t" : "T"}\n{"t":null,"n":1.50}\n{"t":7}',
        ),
    ],
)
def test_changing_a_column_keeps_every_other_byte(source, before, after):
    source.write_bytes(before.encode())
    write_changed(source, out := source.with_name("out.csv"), "T", shouted)
    assert out.read_bytes() == after.encode()


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_changing_a_column_of_a_typed_file(tmp_path, suffix):
    frame = pd.DataFrame({"n": [1, 2, 3], "t": pd.Categorical(["t", "eq", None]), "u": ["t"] * 3})
    source, out = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    (frame.to_excel if suffix == ".xlsx" else frame.to_parquet)(source, index=False)
    write_changed(source, out, "t", shouted)
    written = (pd.read_excel if suffix == ".xlsx" else pd.read_parquet)(out)
    assert written["t"].dropna().tolist() == ["T", "=1+1"]
    assert written[["n", "u"]].equals(frame[["n", "u"]])
