"""From a workbook as people keep one to results that open in a spreadsheet."""

import codecs
import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import fernwood as fw
from fernwood._io import workbook_writer
from fernwood._io.tables.formats import source

HEADER = ["N° client", "âge", "day", "note", "état"]
NOTES = ["=1+1", "#N/A", "12", "a\x01b _x0041_", "Zoë"]
TRAIN = "train book.xlsx --target état --ignore note --model tree -o m.fw"


def rows(first, count):
    for row in range(first, first + count):
        day, note = datetime.date(2024, 1, 1 + row % 9), NOTES[2 + row % 2 * 2]
        yield [f"{7 * row:05}", row % 50, day, note, "payé" if row % 50 < 30 else "dû"]


@pytest.fixture(autouse=True)
def book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new = [row[:-1] for row in rows(125, 10)]
    sheets = {
        "Read me": [["Column", "Meaning"], ["état", "Whether it was paid"], ["âge", "In years"]],
        "Old": [["Loans"], [], HEADER, *rows(0, 100), [], ["Source: the bank"], [], ["By Zoë"]],
        "New": [HEADER, *new, [], ["Checked on Monday"]],
    }
    book = openpyxl.Workbook(write_only=True)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save("book.xlsx")
    return new


def cells_of(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def test_each_command_finds_its_sheet_and_cells_keep_their_types(run, book):
    told = run(TRAIN).err
    assert "sheet 'Old'" in told and "below the table ('Source: the bank')" in told
    assert "100 rows of 2 columns" in told
    assert "sheet 'Old'" in run("evaluate m.fw book.xlsx").err
    assert "sheet 'New'" in run("predict m.fw book.xlsx --keep-all -o out.xlsx").err
    expected = [[*row, "", "payé" if row[1] < 30 else "dû"] for row in book]
    assert cells_of("out.xlsx") == [[*HEADER, "predicted_état"], *expected]
    assert len(run("predict m.fw book.xlsx --sheet old").out.splitlines()) == 101


def test_text_from_a_csv_file_becomes_numbers_only_where_nothing_is_lost(run, monkeypatch):
    run(TRAIN)
    monkeypatch.setattr(source, "_MAX_PART_ROWS", 3)
    columns = {
        "âge": ["1", "2,5", "-3", "NA", "4,50"],
        "day": ["2024-01-02"] * 5,
        "code": ["12", "007", "13", "14", "15"],
        "card": ["1234567890123456"] * 5,
        "note": NOTES,
    }
    pd.DataFrame(columns).to_csv("new.csv", sep=";", index=False)
    run("explain m.fw new.csv --keep-all -o out.xlsx")
    found = {name: cells for name, *cells in zip(*cells_of("out.xlsx"), strict=True)}
    columns |= {"âge": [1, 2.5, -3, "NA", 4.5], "day": [datetime.date(2024, 1, 2)] * 5}
    assert {name: found[name] for name in columns} == columns
    assert found["probability_payé"][0] == 1 and found["why"][0].endswith("âge = 1")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert {cell.data_type for cell in sheet["E"]} == {"s"} and sheet["A6"].number_format == "0.00"


@pytest.mark.parametrize("limit", ["_MOST_ROWS", "_MOST_COLUMNS", "_LONGEST_TEXT"])
def test_what_a_sheet_cannot_hold_is_refused(run, monkeypatch, limit):
    run(TRAIN)
    Path("out.xlsx").write_text("older")
    monkeypatch.setattr(workbook_writer, limit, 4)
    assert "cannot hold" in run("predict m.fw book.xlsx --keep-all -o out.xlsx", status=1).err
    assert Path("out.xlsx").read_text() == "older"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", None])
def test_a_csv_file_is_marked_for_excel_if_the_table_came_from_it(run, encoding):
    run(TRAIN)
    Path("new.csv").write_text("âge,day\n3,2024-01-02\n", encoding or "utf-8")
    table = "new.csv" if encoding else "book.xlsx"
    run(f"predict m.fw {table} -o out.csv")
    mark = b"" if encoding == "utf-8" else codecs.BOM_UTF8
    assert Path("out.csv").read_bytes().startswith(mark + "état\npayé\n".encode())
    assert run(f"predict m.fw {table}").out.startswith("état")


def test_ids_are_not_learned_nor_saved(run):
    row = np.random.default_rng(0).permutation(60)
    ids = {"name": [f"person{n}" for n in row], "userId": row, "ref": [f"{n:05}" for n in row]}
    others = {"paid": row * 3, "shop_id": row % 7, "No. of staff": row + 5}
    pd.DataFrame(ids | others | {"y": row % 2}).to_csv("t.csv", index=False)
    assert "Left out column 'name'" in run("train t.csv --target y --model tree -o m.fw").err
    assert list(fw.load("m.fw").feature_names_in_) == list(others)
    assert b"person" not in Path("m.fw").read_bytes()
    run("train t.csv --target y --model tree --categorical name -o m.fw")
    assert list(fw.load("m.fw").feature_names_in_) == ["name", *others]
