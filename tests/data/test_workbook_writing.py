"""A workbook keeps its links, comments and drop-down lists on the right cells, when rows or columns are left out."""

import zipfile

import numpy as np
import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from enoughdata._io.tables.files import open_to_copy, read_table, write_changed, write_without
from enoughdata._io.tables.source import Excerpt, ReadOptions

OPTIONS = ReadOptions(sheet="Scans")


@pytest.fixture
def book():
    """A title, then the header in row 3 and the scans 0 to 5 in rows 4 to 9."""
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Scans"
    for row in (["Export of May"], [], ["code", "scan", "size", "label"]):
        sheet.append(row)
    for number in range(6):
        sheet.append([f"s{number}", "open", number + 0.5])
        sheet.cell(number + 4, 2).hyperlink = f"scans/{number}.pdf"
        sheet.cell(number + 4, 3).comment = Comment(f"note {number}", "lab")
    book.create_sheet("My classes").append(["yes", "no"])
    book.create_sheet("Salaries").append(["secret"])
    return book


def saved(book, folder):
    book.save(folder / "in.xlsx")
    return folder / "in.xlsx"


def batch(source, out=None):
    """The scans 4 and 1."""
    out = out or source.with_name("batch.xlsx")
    excerpt = Excerpt([4, 1], {"guess": ["=yes", "no"]})
    open_to_copy(source, out, OPTIONS).write_excerpt(excerpt, out, out)
    return openpyxl.load_workbook(out)


def trimmed(source, drop="code"):
    write_without(source, source.with_name("small.xlsx"), [drop], OPTIONS)
    return openpyxl.load_workbook(source.with_name("small.xlsx"))


def rules(book):
    return {str(rule.sqref): rule.formula1 for rule in book["Scans"].data_validations.dataValidation}


def test_links_comments_and_looks_follow_their_cells(book, tmp_path):
    book.active["C8"].font = Font(bold=True)
    book.active.column_dimensions["C"].width = 31
    book.active.freeze_panes = "B4"
    source = saved(book, tmp_path)

    sheet = batch(source).active
    assert list(sheet.values) == [
        ("code", "scan", "size", "label", "guess"),
        ("s4", "open", 4.5, None, "=yes"),
        ("s1", "open", 1.5, None, "no"),
    ]
    assert [cell.hyperlink.target for cell in sheet["B"][1:]] == ["scans/4.pdf", "scans/1.pdf"]
    assert [cell.comment.text for cell in sheet["C"][1:]] == ["note 4", "note 1"]
    assert (sheet["C2"].font.bold, sheet["E2"].data_type, sheet.freeze_panes) == (True, "s", "B2")
    assert sheet.parent.sheetnames == ["Scans"]

    sheet = trimmed(source).active
    assert (sheet["A1"].value, sheet.column_dimensions["B"].width) == ("Export of May", 31)
    assert (sheet["A8"].hyperlink.target, sheet["B8"].comment.text) == ("scans/4.pdf", "note 4")
    assert sheet.parent.sheetnames == book.sheetnames


@pytest.mark.parametrize(
    "formula",
    [
        '=HYPERLINK("scans/s{number}.pdf","open")',
        '=HYPERLINK("scans/" & $A{row} & ".pdf", "open")',
        '=HYPERLINK("scans/"&Data[[#This Row],[code]]&".pdf","open")',
    ],
)
def test_a_formulas_link_outlives_the_column_that_fed_it(book, tmp_path, formula):
    book.active.add_table(Table(displayName="Data", ref="A3:D9"))
    for number in range(6):
        cell = book.active.cell(number + 4, 2, formula.format(number=number, row=number + 4))
        cell.hyperlink = None
    source = saved(book, tmp_path)
    for cell in (batch(source).active["B2"], trimmed(source).active["A8"]):
        assert (cell.value, cell.hyperlink.target) == ("open", "scans/s4.pdf")


def test_a_link_that_needs_computing_stays_a_formula(book, tmp_path):
    book.active["B8"] = '=HYPERLINK(UPPER(A8),"open")'
    assert batch(saved(book, tmp_path)).active["B2"].value == '=HYPERLINK(UPPER("s4"),"open")'


def test_a_link_finds_its_file_from_another_folder(book, tmp_path):
    for folder in ("scans", "out"):
        (tmp_path / folder).mkdir()
    (tmp_path / "scans" / "4.pdf").touch()
    sheet = batch(saved(book, tmp_path), tmp_path / "out" / "batch.xlsx").active
    assert sheet["B2"].hyperlink.target == "../scans/4.pdf"


@pytest.mark.parametrize("choices", ['"yes,no"', "'My classes'!$A$1:$B$1", "Classes"])
def test_a_drop_down_list_keeps_its_column_and_its_choices(book, tmp_path, choices):
    book.defined_names["Classes"] = DefinedName("Classes", attr_text="'My classes'!$A$1:$B$1")
    book.active.add_data_validation(DataValidation(type="list", formula1=choices, sqref="D4:D100"))
    source = saved(book, tmp_path)
    expected = choices.replace("Classes", "'My classes'!$A$1:$B$1")

    picked = batch(source)
    assert rules(picked) == {"D2:D3": expected}
    assert picked.sheetnames == (["Scans", "My classes"] if "!" in expected else ["Scans"])
    assert read_table(tmp_path / "batch.xlsx").frame["size"].tolist() == [4.5, 1.5]
    assert rules(trimmed(source)) == {"C4:C100": expected}


def test_excel_keeps_a_list_from_another_sheet_in_an_extension(book, tmp_path):
    extension = (
        '<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}" '
        'xmlns:x14="http://schemas.microsoft.com/office/spreadsheetml/2009/9/main">'
        '<x14:dataValidations count="1" xmlns:xm="http://schemas.microsoft.com/office/excel/2006/main">'
        '<x14:dataValidation type="list" allowBlank="1" showErrorMessage="1">'
        "<x14:formula1><xm:f>'My classes'!$A$1:$B$1</xm:f></x14:formula1><xm:sqref>D4:D9</xm:sqref>"
        "</x14:dataValidation></x14:dataValidations></ext></extLst></worksheet>"
    )
    source = tmp_path / "excel.xlsx"
    with zipfile.ZipFile(saved(book, tmp_path)) as plain, zipfile.ZipFile(source, "w") as extended:
        for name in plain.namelist():
            ending = extension if name.endswith("sheet1.xml") else "</worksheet>"
            extended.writestr(name, plain.read(name).replace(b"</worksheet>", ending.encode()))
    assert rules(batch(source)) == {"D2:D3": "'My classes'!$A$1:$B$1"}
    assert rules(trimmed(source)) == {"C4:C9": "'My classes'!$A$1:$B$1"}


def test_choices_on_the_tables_own_sheet_are_copied(book, tmp_path):
    book.active.add_data_validation(DataValidation(type="list", formula1="$A$4:$A$6", sqref="D4:D9"))
    source = saved(book, tmp_path)
    for written in (batch(source), trimmed(source)):
        assert list(rules(written).values()) == ["'Lists'!$A$1:$A$3"]
        assert list(written["Lists"].values) == [("s0",), ("s1",), ("s2",)]


def test_a_rule_that_reads_its_row_follows_it_or_goes(book, tmp_path):
    book.active.add_data_validation(DataValidation(type="list", formula1="INDIRECT(B4)", sqref="D4:D9"))
    source = saved(book, tmp_path)
    assert rules(batch(source)) == {"D2:D3": "INDIRECT(B2)"}
    assert rules(trimmed(source)) == {"C4:C9": "INDIRECT(A4)"}
    (tmp_path / "small.xlsx").unlink()
    assert rules(trimmed(source, "scan")) == {}


def test_a_merged_cell_gives_its_value_to_each_picked_row(book, tmp_path):
    book.active.merge_cells("A4:A9")
    source = saved(book, tmp_path)
    assert [cell.value for cell in batch(source).active["A"]] == ["code", "s0", "s0"]
    assert str(trimmed(source, "scan").active.merged_cells) == "A4:A9"


@pytest.fixture
def visits(tmp_path):
    """Twenty patients of three visits, each with a merged ID and a merged ward. The last five have no labels."""
    book = openpyxl.Workbook()
    book.active.append(["patient", "ward", "visit", "label"])
    for visit in range(60):
        patient = visit // 3
        label = ["ill", "well"][patient % 2] if patient < 15 else None
        book.active.append([f"p{patient}", "east", visit, label])
    for first in range(2, 62, 3):
        book.active.merge_cells(f"A{first}:A{first + 2}")
    book.active.merge_cells("B2:B61")
    return saved(book, tmp_path)


def rows_of(path):
    return [row[:3] for row in list(openpyxl.load_workbook(path).active.values)[1:]]


def test_a_batch_that_pick_writes_has_the_values_of_merged_cells(visits, run_cli):
    out = visits.with_name("batch.xlsx")
    status, _, error = run_cli("pick", visits, "--n", 4, "--model", "linear", "--jobs", 1, "--out", out)
    assert status == 0, error
    picked = rows_of(out)
    assert len(picked) == 4
    assert picked == [(f"p{visit // 3}", "east", visit) for _, _, visit in picked]


def test_all_rows_in_another_order_have_the_values_of_merged_cells(visits):
    order = np.random.default_rng(0).permutation(60)
    out = visits.with_name("batch.xlsx")
    subset = visits.with_name("subset.xlsx")
    table = open_to_copy(visits, out, ReadOptions())
    table.write_excerpt(Excerpt(order.tolist(), {}), out, out)
    table.row_copier().write(order, subset)
    assert rows_of(out) == rows_of(subset) == [(f"p{visit // 3}", "east", visit) for visit in order]


def test_a_changed_text_keeps_its_link(book, tmp_path):
    write_changed(saved(book, tmp_path), tmp_path / "out.xlsx", "scan", lambda texts: ["see"], OPTIONS)
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B5"]
    assert (cell.value, cell.hyperlink.target) == ("see", "scans/1.pdf")
