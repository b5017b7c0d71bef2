import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pytest

from fernwood._io.tables.reader import open_table


@pytest.fixture
def book(tmp_path):
    def write_and_open(sheets, change=lambda book: None, **options):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(workbook)
        workbook.save(tmp_path / "book")
        return open_table(tmp_path / "book", **options)

    return write_and_open


def test_cells_keep_their_values(book):
    columns = {
        "n": [1.234, 1e-20, None],
        "code": [7, "V7", 1234567890123],
        "when": [date(1955, 3, 2), datetime(2024, 1, 31, 9, 30), None],
        "wait": [timedelta(hours=30), timedelta(seconds=1.5), None],
        "at": [time(9, 30), time(10), time(10)],
        "flag": [True, False, True],
        2020: [1, "#N/A", "2.5"],
    }
    sheet = book({"data": [list(columns), *zip(*columns.values(), strict=True)]})
    np.testing.assert_array_equal(sheet.column("n"), [1.234, 1e-20, np.nan])
    assert sheet.column("code", "category").categories == ["1234567890123", "7", "V7"]
    assert sheet.column("when").tolist() == [datetime(1955, 3, 2), columns["when"][1], None]
    np.testing.assert_array_equal(sheet.column("wait"), [108_000, 1.5, np.nan])
    assert sheet.column("at").categories == ["09:30:00", "10:00:00"]
    assert sheet.column("flag").categories == ["FALSE", "TRUE"]
    np.testing.assert_array_equal(sheet.column("2020"), [1, np.nan, 2.5])


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"remembered": {"decimal": ","}}])
def test_text_with_decimal_commas_leaves_real_numbers_alone(book, options):
    sheet = book({"data": [["a", "b"], [1.234, "0,5"], [2, 1.234]]}, **options)
    assert [sheet.column(name).tolist() for name in "ab"] == [[1.234, 2], [0.5, 1.234]]


def test_a_table_is_found_among_titles_gaps_and_totals(book):
    rows = [[], [None, "Sales"], [], [None, "city", "n"], [None, "Rome", 1], [None, None, 2], []]
    rows += [[None, "Oslo", 4], [None, "Total", 7]]
    sheet = book({"data": rows}, lambda book: book["data"].merge_cells("B5:B6"))
    assert sheet.texts("city") == ["Rome", "Rome", "Oslo"]
    assert [sheet.locate(row) for row in range(3)] == ["row 5", "row 6", "row 8"]
    assert book({"data": rows}, every_row=True).n_rows == 5


def test_the_sheet_is_the_first_with_a_table_or_the_one_named(book):
    sheets = {
        "Old": [["a"], [0]],
        "Cover": [["Hello"]],
        "First": [["a"], [1]],
        "2024": [["a"], [2]],
    }

    def hide(book):
        book["Old"].sheet_state = "hidden"
        book.active = 1

    assert "Read sheet 'First'" in book(sheets, hide).notes[0]
    for name, value in [(None, 1), ("2024", 2), ("old", 0), ("4", 2)]:
        assert book(sheets, hide, sheet=name).column("a").tolist() == [value]
    with pytest.raises(ValueError, match="no sheet 'Third'; its sheets are 'Old', 'Cover'"):
        book(sheets, sheet="Third")


def test_what_holds_no_table_is_refused(book, tmp_path):
    with pytest.raises(ValueError, match="no sheet with a header"):
        book({"data": []})
    with pytest.raises(ValueError, match="over 100 million cells"):
        book({"data": [["a"], [1]]}, lambda book: book["data"].cell(1_048_576, 16_384, "stray"))
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("table.csv", "a\n1\n")
    with pytest.raises(ValueError, match="zip archive"):
        open_table(tmp_path / "table.zip")
