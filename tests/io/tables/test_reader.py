import gzip
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fernwood._io.columns import Categories
from fernwood._io.tables.parsing.dates import last_year_of
from fernwood._io.tables.reader import open_table, plain_errors

CLEAN = "size,city\n1.5,Paris\n-2,New York\n1200,Paris\n"


@pytest.fixture(params=["in memory", "in DuckDB"])
def table(tmp_path, request, monkeypatch):
    if request.param == "in DuckDB":
        for reader in ("csv_file", "parquet_file"):
            monkeypatch.setattr(
                f"fernwood._io.tables.formats.{reader}.min_rows_for_duckdb", lambda width: 0
            )

    def write_and_open(content, name="data.csv", **options):
        path = tmp_path / name
        if isinstance(content, pa.Table):
            pq.write_table(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, **options)

    return write_and_open


@pytest.fixture
def column(table):
    """Open the cells as column x of a file."""

    def write_and_open(cells, joint=",", **options):
        rows = "".join(f'{index}{joint}"{cell}"\n' for index, cell in enumerate(cells))
        return table(f"id{joint}x\n{rows}", **options)

    return write_and_open


def values(column):
    if isinstance(column, Categories):
        return [column.categories[code] if code >= 0 else None for code in column.codes]
    return [None if value != value else value for value in column.tolist()]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN, None),
        (gzip.compress(CLEAN.encode(), mtime=0), None),
        ("\ufeff" + CLEAN, None),
        (CLEAN.replace(",", "\t"), None),
        (CLEAN.replace(",", "|"), None),
        (CLEAN.replace("\n", "\r"), None),
        (CLEAN.replace("\n", ",,\r\n"), None),
        ("size,city\r\n1.5,Paris\n\n  \n-2,New York\r1200,Paris", None),
        ('"size" ,"city"  \n1.5,"Paris" \n"-2" ,New York\n1200,Paris\n', None),
        (CLEAN.encode("utf-16"), None),
        (gzip.compress(CLEAN.replace(",", "\t").encode("utf-16"), mtime=0), None),
        (("Café\n" + CLEAN).encode("utf-32"), "above the header on line 2 ('Café')"),
        ("size,city\n1.5,Paris,\n-2,New York,\n,\n1200,Paris,\n", "Skipped 1 empty row"),
        ('Size , CITY\n 1.5,   "Paris"\n-2, "New\u00a0York"\n"1,200", Paris \n', None),
        ("size;city\n1,5;Paris\n-2;New York\n1.200;Paris\n", None),
        ("sep=;\nsize;city\n1,5;Paris\n-2;New York\n1200;Paris\n", None),
        ("Sales,\n,\n" + CLEAN, "above the header on line 3"),
        ('"Sales\nby city"\n\n' + CLEAN, "above the header on line 4"),
        ("# made, by, a, script\n" + CLEAN, "above the header"),
        ("One\nTwo\nThree\nFour\nFive\n" + CLEAN.replace(",", ";"), "above the header"),
        (CLEAN + "1199.5,Total\n", "totals"),
        (",size,city\n0,1.5,Paris\n1,-2,New York\n2,1200,Paris\n", "index"),
    ],
)
def test_ways_to_save_one_table(table, content, note):
    sheet = table(content)
    assert [name.lower() for name in sheet.names] == ["size", "city"]
    assert sheet.n_rows == 3
    assert values(sheet.column("size")) == [1.5, -2, 1200]
    assert values(sheet.column("city")) == ["Paris", "New York", "Paris"]
    assert sheet.column("city").categories == ["New York", "Paris"]
    assert [note in text for text in sheet.notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no data"),
        ("1,2,x\n3,4,y\n", "line 1: found values where the header"),
        ("red,big\nred,small\nblue,big\n", "where the header"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4: the header has 2 cells but this row has 1"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2: the header has 2 cells but this row has 4"),
        ("a,b\n" + "1,2\n" * 30_000 + "1,2,3\n", "line 30002"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quoted cell"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        ("a,,c\n1,2,3\n", "column 2 has values but no name"),
        (b"a,b\n1,\x81\n", "another encoding"),
        ("% pots\n@RELATION pots\n@attribute w numeric\n@data\n1\n", "ARFF"),
        ("  w   h  y\n  1  20  a\n 13   4  b\n", "spaces between its columns"),
        ('18.0  8  307.0  130.0\t"ford"\n15.0  8  350.0  165.0\t"buick"\n', "spaces between"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        (b"PK\x03\x04rest", "workbook"),
        (b"PAR1rest", "cannot be read"),
        (
            gzip.compress(b"a\n" + b"".join(b"%d\n" % i for i in range(50_000)), mtime=0)[:-999],
            "complete",
        ),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_faulty_files(table, content, message):
    with pytest.raises(ValueError, match=rf"data\.csv.*{message}"):
        table(content)


def test_paths_are_only_paths(table, tmp_path):
    table("a\n1\n", name="data1.csv")
    assert values(table("a\n2\n", name="data[1].csv").column("a")) == [2]
    assert values(table(pa.table({"a": [3]}), name="data*").column("a")) == [3]
    with pytest.raises(ValueError, match="is a folder"):
        open_table(tmp_path)
    with pytest.raises(ValueError, match="does not exist"):
        open_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("last", [";1.215,00 €;16", "Итого;1215;", "All cities;;16", "-;1215;16"])
def test_a_last_row_that_adds_up_is_left_out(table, last):
    rows = "city;price;count\nRome;1.200,5;1\nOslo;3;2\nRome;-2;3\nOslo;4,5;4\nBern;9;6\n"
    sheet = table(rows + last)
    assert values(sheet.column("price")) == [1200.5, 3, -2, 4.5, 9]
    assert "totals" in sheet.notes[0]
    for data in ("Rome;1215;16", "Riga;1215;15", ";1216;16"):
        assert table(rows + data).n_rows == 6


@pytest.mark.parametrize("end", ["Average,2\n", "Total,6\nMean,2\n", "AVG:,2\n,\nGrand Total,6\n"])
def test_averages_below_a_table_are_left_out(table, end):
    assert values(table("city,n\nRome,1\nOslo,2\nBern,3\n" + end).column("n")) == [1, 2, 3]


@pytest.mark.parametrize("label", ["Rome Total", "Subtotal", "sub-total Rome"])
def test_subtotals_are_refused(table, label):
    with pytest.raises(ValueError, match=f"subtotals, such as '{label}'"):
        table(f"city,n\nRome,1\nRome,2\n{label},3\nOslo,4\nGrand Total,7\n")


def test_rows_that_only_look_special_are_kept(table):
    assert table("a\n1\n2\n3\n6\n").n_rows == 4
    assert values(table("a,b\n#1,2\nx,3\n").column("a")) == ["#1", "x"]
    assert table("a,b\nTotal,2\nPart,3\nTotal,5\n").n_rows == 3
    assert table("0,1,2\n5,3,1\n").names == ["0", "1", "2"]
    assert table("land,2020,2021\nChad,3,1\n").names == ["land", "2020", "2021"]


def test_a_long_table_keeps_its_order(table):
    sheet = table("a,b\n" + "".join(f"{i},v{i % 7}\n" for i in range(70_000)))
    np.testing.assert_array_equal(sheet.column("a"), np.arange(70_000))
    np.testing.assert_array_equal(sheet.column("b").codes, np.arange(70_000) % 7)


def test_find_and_locate(table):
    sheet = table('Title\nAge,a,A\n1,"two\nlines",x\n\n,,\n2,b,y\n')
    assert [sheet.find(name) for name in (" age ", "a", "A")] == ["Age", "a", "A"]
    assert [sheet.locate(row) for row in (0, 1)] == ["line 3", "line 7"]
    with pytest.raises(ValueError, match=r"data\.csv has no column 'Aeg'.* 'Age'"):
        sheet.find("Aeg")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", "?", "NA", "", "n/a", "NaN", "NULL", "#N/A"], [1000] + [None] * 7),
        (["1.234", "2"], [1.234, 2]),
        (["1,234", "5.5", "12,34,567"], [1234, 5.5, 1234567]),
        (["1,234", "0,5", "1 000,25"], [1.234, 0.5, 1000.25]),
        (["(3)", "4-", "\u22125"], [-3, -4, -5]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["3 kg", "4kg"], [3, 4]),
    ],
)
def test_numbers(column, cells, expected):
    assert values(column(cells).column("x")) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "V57"], "line 4: 'V57' in column 'x' is not a number"),
        (["1"] * 300 + ["2024_01"], "line 302: '2024_01'"),
        (["unknown"] * 30 + list(range(10)), "'unknown'"),
        (["1", "-inf"], "line 3: '-inf' in column 'x' is infinite"),
        (["1", "1e999"], "infinite"),
        (["1.5", "2.5", "3,5"], "'3,5'"),
        (["5%", "6%", "0.5"], "'0.5' in column 'x' is not a number in '%'"),
        (["1,234", "12"], "'1,234'.*thousands"),
        (["2024-01-01", "2024-01-02", "soon"], "'soon' in column 'x' is not a date"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "'2024-02-30'"),
        (["01/02/2024"], "'01/02/2024'.*month first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "'01/15/2024'.*dmy order"),
    ],
)
def test_faulty_cells(column, cells, message):
    with pytest.raises(ValueError, match=message) as caught:
        column(cells).column("x")
    assert "--" not in str(caught.value)


def test_an_option_or_another_column_settles_doubt(table, column):
    with pytest.raises(ValueError, match="decimal mark"):
        column(["1.234"], ";").column("x")
    assert values(column(["1.234"], ";", decimal=",").column("x")) == [1234]
    assert values(column(["1.234"], ";", decimal=".").column("x")) == [1.234]
    assert values(table("x;y\n1.234;0,5\n").column("x")) == [1234]
    assert values(column(["1/2/2024"], date_order="mdy").column("x")) == [datetime(2024, 1, 2)]
    assert values(table("x,y\n1/2/2024,13/2/2024\n").column("x")) == [datetime(2024, 2, 1)]


@pytest.mark.parametrize(
    ("cell", "hour"),
    [
        *[(day, 0) for day in ("2024-01-31", "2024/1/31", "31.01.2024", "1/31/24", "31-Jan-24")],
        ("January 31st, 2024", 0),
        ("2024-01-31 09:00:00", 9),
        ("2024-01-31T09:00:00+02:00", 7),
        ("31 Jan 2024 9:30 -0230", 12),
        ("1/31/2024 9:00 PM", 21),
        ("20240131T090000", 9),
        ("20240131T0900+0200", 7),
        ("20240131_090000", 9),
    ],
)
def test_dates(column, cell, hour):
    dates = column([cell, "?"]).column("x")
    assert dates.dtype == "datetime64[us]"
    assert values(dates) == [datetime(2024, 1, 31, hour), None]


def test_a_kind_is_obeyed(column):
    codes = ["007", "7", "250.1", "250.10", "V57"]
    assert values(column(codes).column("x", "category")) == codes
    assert values(column(["TRUE", "false"]).column("x", "number")) == [1, 0]
    assert values(column(["20240131"]).column("x", "date")) == [datetime(2024, 1, 31)]
    assert values(column(["?"]).column("x", "date")) == [None]
    assert values(column(["?"]).column("x", "category")) == [None]
    with pytest.raises(ValueError, match="'red' in column 'x' is not a number"):
        column(["red"]).column("x", "number")


@pytest.mark.parametrize(
    ("cells", "expected", "notes"),
    [
        (["None", "low", "3", "?"], ["None", "low", "3", None], []),
        (["1st", "2nd", "4th"], ["1st", "2nd", "4th"], []),
        (["Yes", "yes", "yes"], ["yes"] * 3, ["Read 'Yes' as 'yes' in column 'x'."]),
        (["a", "A", "A"], ["a", "A", "A"], ["Kept 'a' and 'A' apart in column 'x'."]),
    ],
)
def test_categories(column, cells, expected, notes):
    sheet = column(cells)
    assert values(sheet.column("x")) == expected
    assert sheet.notes == notes


@pytest.mark.parametrize(
    ("cells", "categories", "expected"),
    [
        (["PARIS", "Rome", "?"], ["Paris"], ["Paris", "Rome", None]),
        (["3", "3.0", "x"], [3, 4], [3, 3, "x"]),
        (["250,01", "3.0"], ["250.01", "3"], ["250.01", "3"]),
        (["true", "FALSE"], [False, True], [True, False]),
        (["007", "7"], ["7"], ["007", "7"]),
        (["250.10", "250.100"], ["250.1", "250.10"], ["250.10", "250.100"]),
        (["NA", "Male"], ["NA", " Male"], ["NA", " Male"]),
        (["9007199254740993"], [9007199254740992], ["9007199254740993"]),
    ],
)
def test_known_categories(column, cells, categories, expected):
    found = values(column(cells).column("x", "category", categories))
    assert list(map(repr, found)) == list(map(repr, expected))


def test_parquet_keeps_its_types(table):
    columns = {
        "nested": [{"a": [1]}, None],
        "n": [3, None],
        "N": [Decimal("1.25"), None],
        "flag": [True, False],
        "day": [date(2024, 1, 31), None],
        "moment": [datetime(2024, 1, 31, 9, tzinfo=UTC), None],
        "city": pa.array(["Paris", "?"]).dictionary_encode(),
        "digits": ["1.5", "NA"],
        "nothing": [None, None],
        "huge": [1.0, np.inf],
    }
    sheet = table(pa.table(columns))
    assert sheet.names == list(columns)
    assert [values(sheet.column(name)) for name in sheet.names[1:-1]] == [
        [3, None],
        [1.25, None],
        [1, 0],
        [datetime(2024, 1, 31), None],
        [datetime(2024, 1, 31, 9), None],
        ["Paris", "?"],
        [1.5, None],
        [None, None],
    ]
    assert sheet.column("n", "category").categories == [3]
    assert sheet.column("flag", "category").categories == [False, True]
    assert values(sheet.column("n", "category", ["3"])) == ["3", None]
    with pytest.raises(ValueError, match="'nested' holds struct"):
        sheet.column("nested")
    with pytest.raises(ValueError, match="row 2: 'inf'"):
        sheet.column("huge")


@pytest.mark.parametrize("index", ["__index_level_0__", "__null_dask_index__"])
def test_an_unnamed_index_in_parquet_is_left_out(index, tmp_path):
    pq.write_table(pa.table({"size": [3, 4], index: [0, 1]}), tmp_path / "table.parquet")
    assert open_table(tmp_path / "table.parquet").names == ["size"]


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_moments_in_parquet_of_any_unit_and_zone(unit, zone, tmp_path):
    moments = np.array(["1969-07-20T20:17", "2024-01-01"], "datetime64[us]")
    column = pa.array(moments).cast(pa.timestamp(unit, zone))
    pq.write_table(pa.table({"when": column}), tmp_path / "table.parquet")
    np.testing.assert_array_equal(open_table(tmp_path / "table.parquet").column("when"), moments)


def test_a_huge_cell_is_named_as_such(table):
    assert len(table("a,b\n1,2\n3," + "x" * 500_000 + "\n").texts("b")[1]) == 500_000
    with pytest.raises(ValueError, match="line 3: a cell has over"):
        table("a,b\n1,2\n3," + "x" * 3_000_000 + "\n")


def test_a_huge_name_does_not_bury_the_message(table):
    sheet = table("a," + "x" * 5000 + "\n1,2\n3,4\n5,six\n")
    with pytest.raises(ValueError, match=r"'six' in column 'x{50}…x{49}' is not a number.{,150}$"):
        sheet.column(sheet.names[1])


@pytest.mark.parametrize("cell", [1.5, "Rome", datetime(2024, 1, 1)])
def test_parquet_that_hides_its_nulls_is_read_or_refused(table, tmp_path, cell):
    table(pa.table({"a": [cell, None, None, None, None, None]}), "honest.parquet")
    honest = (tmp_path / "honest.parquet").read_bytes()
    lying = re.sub(rb"(?<=[\x16\x36])\x0a(?=\x28)", b"\0", honest)  # Thrift's null count: 5, now 0
    try:
        assert values(table(lying).column("a")) == [cell, None, None, None, None, None]
    except ValueError as error:
        assert "contradicts" in str(error)


def test_parquet_with_a_damaged_name_is_refused(table, tmp_path):
    table(pa.table({"city": ["Rome"]}), "whole.parquet")
    with pytest.raises(ValueError, match=r"data\.csv"):
        table((tmp_path / "whole.parquet").read_bytes().replace(b"city", b"ci\xfft"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\nx,1\ny,3\nAverage,2\n", ["x", "y", "Average"]),
        ("a,b\nx,1\ny,3\nTotal,4\n", ["x", "y", "Total"]),
        ("a,b\n,\nx,1\n , \n\ny,3\n,\n\n", [None, "x", None, "y", None]),
        ("a,b\nx,1\n,\n,\n,\n", ["x"]),
        ("a\n\nx\n\ny\n\n\n", [None, "x", None, "y"]),
        ('a\nx\n""\n""\n\n', ["x", None, None]),
    ],
)
def test_every_row_is_kept_when_asked(table, content, expected):
    assert values(table(content, every_row=True).column("a", "category")) == expected


def test_a_grade_called_average_is_no_total(table):
    assert table("grade,n\nGood,60\nPoor,70\nAverage,80\n").n_rows == 3
    assert table("grade,n\nGood,60\nPoor,71\nFair,80\nAverage,70.3\n").n_rows == 3


@pytest.mark.parametrize(
    "cells",
    [
        ["AABB", "AaBb", "aabb"],
        ["aB3x", "Ab3X", "yes", "YES"],
        ["AA/BB", "Aa/Bb", "aa/bb"],
        ["mRNA", "MRNA"],
    ],
)
def test_a_column_that_uses_letter_case_keeps_it(column, cells):
    assert values(column(cells).column("x")) == cells
    assert values(column(cells).column("x", known=cells[:1])) == cells


def test_plain_variants_merge_only_where_nothing_says_otherwise(table, column):
    cells = ["Bank of Rome", "BANK OF ROME", "bank of rome", "Bank of Rome", "McCoy"]
    assert column(cells).column("x").categories == ["Bank of Rome", "McCoy"]
    assert values(column(cells).column("x", "category")) == cells
    assert values(table(pa.table({"x": cells})).column("x")) == cells


def test_listed_spellings_are_missing_in_place_of_the_usual_ones(table):
    content = "land,n,m\nNA,-999.0,1\n-,NA,-\nna,5,3\n"
    for options in ({"missing": ["-", "-999"]}, {"remembered": {"missing": ["-", "-999"]}}):
        sheet = table(content, **options)
        assert values(sheet.column("land", "category")) == ["NA", None, "na"]
        assert values(sheet.column("n")) == [None, None, 5]
        assert values(sheet.column("m")) == [1, None, 3]
    assert values(table(pa.table({"n": [-999, 5]}), missing=["-999"]).column("n")) == [None, 5]


@pytest.mark.parametrize("cell", ["1960-03", "1960/03", "03/1960", "Mar 1960", "March 1960"])
def test_months_are_dates(column, cell):
    assert values(column([cell]).column("x")) == [datetime(1960, 3, 1)]


def test_months_may_name_columns(table):
    assert table("land,2020-01,2020-02\nChad,3,1\n").names == ["land", "2020-01", "2020-02"]


@pytest.mark.parametrize(
    "years",
    [
        range(1940, 2000),
        range(1920, 2006),
        range(1928, 1966),
        range(1930, 2026),
        range(1995, 2031),
        range(2024, 2055),
        [1955],
        [1935, 1955, 1980],
        [2028, 2036, 2054],
        [2001, 2024],
    ],
    ids=str,
)
def test_two_digit_years_find_their_century(years):
    last_year = last_year_of({year % 100 for year in years}, 2026)
    assert last_year - 100 < min(years) <= max(years) <= last_year


def test_what_a_table_showed_reads_a_later_row(table):
    first = table("born;n\n24/3/55;0,5\n25/3/85;2\n")
    assert values(first.column("born")) == [datetime(1955, 3, 24), datetime(1985, 3, 25)]
    assert "1955 to 1985" in first.notes[0]
    later = table("BORN;n\n2/3/30;1.234\n", remembered=first.notation)
    assert values(later.column("born")) == [datetime(1930, 3, 2)]
    assert values(later.column("n")) == [1234]
    other = table("born,n\n3/24/55,1.234\n", remembered=first.notation)
    assert values(other.column("born")) == [datetime(1955, 3, 24)]
    assert values(other.column("n")) == [1.234]


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2"] * 40 + ["3+"],
        [*map(str, range(12)), "12 or more", "<1"],
        [*map(str, range(70)), *(f"PC {n}" for n in range(20)), "LINE"],
        [*map(str, range(300)), "V57", "E888"],
    ],
)
def test_codes_that_are_mostly_numbers_are_categories(column, cells):
    sheet = column(cells)
    assert values(sheet.column("x")) == cells
    assert "as categories" in sheet.notes[0]


@pytest.mark.parametrize("n_rows", [1, 30_000])
def test_windows_1252_is_read_with_a_note(table, n_rows):
    sheet = table(("a,b\n" + "1,e\n" * n_rows + "1,Nîmes\n").encode("cp1252"))
    assert sheet.column("b").categories == ["Nîmes", "e"]
    assert "Windows-1252; if 'Nîmes' is wrong" in sheet.notes[0]


def test_a_named_encoding_or_separator_is_obeyed(table):
    assert values(table("a\nŁódź\n".encode("cp1250"), encoding="cp1250").column("a")) == ["Łódź"]
    assert values(table("  w   h\n  1  20 \n 13   4\n", separator=" ").column("h")) == [20, 4]
    assert table("full name\nAnn Lee\nBo Wu\n").n_rows == 2


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_in_parquet_are_seconds(table, unit):
    waits = pa.array([timedelta(seconds=90), None], pa.duration(unit))
    sheet = table(pa.table({"nested": [{"wait": 1}, None], "n": [90, 1], "wait": waits}))
    assert values(sheet.column("wait")) == [90, None]
    assert values(sheet.column("n")) == [90, 1]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_wide_table_takes_no_query_for_each_column(tmp_path, monkeypatch, form):
    monkeypatch.setattr("fernwood._io.tables.formats.database.DuckDbStore", None)
    columns = {
        f"g{n}": [[n, 0.5], ["AA", "AG"], [date(2024, 1, 31)] * 2][n % 3] for n in range(900)
    }
    write = pq.write_table if form == "parquet" else pytest.importorskip("pyarrow.csv").write_csv
    write(pa.table(columns), tmp_path / "wide")
    sheet = open_table(tmp_path / "wide")
    found = [values(sheet.column(name)) for name in sheet.names]
    assert found[-3:] == [[897, 0.5], ["AA", "AG"], [datetime(2024, 1, 31)] * 2]


def test_duckdbs_report_of_ctrl_c_becomes_a_keyboard_interrupt(tmp_path):
    with pytest.raises(KeyboardInterrupt), plain_errors(tmp_path):
        raise RuntimeError("Query interrupted")  # which need not have a cause
