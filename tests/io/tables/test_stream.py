"""A table that is streamed in small parts, from a file or a pipe, reads as the whole table does."""

import gzip
import io
import os
import re
import sys

import numpy as np
import pandas as pd
import pytest

from fernwood._io.columns import Categories
from fernwood._io.tables.formats import csv_stream, source
from fernwood._io.tables.reader import open_table
from fernwood._io.tables.stream import STANDARD_INPUT, stream_table

NUMBER, DATE = ("number", []), ("date", [])


@pytest.fixture(autouse=True)
def small_parts(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(csv_stream, "_CHUNK_BYTES", 37)
    monkeypatch.setattr(csv_stream, "_BLOCK_BYTES", 64)
    monkeypatch.setattr(csv_stream, "_BLOCK_LINES", 220)
    monkeypatch.setattr(source, "_MAX_PART_ROWS", 200)


def cells(column):
    if isinstance(column, Categories):
        return [[*column.categories, None][code] for code in column.codes]
    return [str(value) for value in column]


def whole(path, wanted, **options):
    table = open_table(path, every_row=True, **options)
    found = {
        name: cells(table.column(name, kind, known or None))
        for name, (kind, known) in wanted.items()
    }
    return found, table.notes


def streamed(path, wanted, **options):
    found = {name: [] for name in wanted}
    with stream_table(path, **options) as stream:
        for batch in stream.batches(wanted):
            for name, (kind, known) in wanted.items():
                found[name] += cells(batch.column(name, kind, known or None))
        return found, [note.replace("standard input", "t") for note in stream.notes]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The columns, once all three ways have agreed on them, on the notes, or on the faulty line."""

    def outcome(reader, path, wanted, options):
        try:
            found, notes = reader(path, wanted, **options)
        except ValueError as error:
            return re.findall(r"line \d+", str(error))
        return found, sorted(notes)

    def read(content, wanted, **options):
        data = content.encode() if isinstance(content, str) else content
        (path := STANDARD_INPUT.with_name("t")).write_bytes(data)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        expected = outcome(whole, path, wanted, options)
        assert outcome(streamed, path, wanted, options) == expected
        assert outcome(streamed, STANDARD_INPUT, wanted, options) == expected
        return expected[0] if isinstance(expected, tuple) else expected

    return read


def column(early, late, separator=";"):
    """Many parts of one cell, before and after another."""
    rows = [early] * 500 + [late] + [early] * 300
    return f"a{separator}b\n" + "".join(f"{cell}{separator}x\n" for cell in rows)


@pytest.mark.parametrize(
    ("early", "late", "kind", "first"),
    [
        ("1.234", "0,5", NUMBER, "1234.0"),
        ("1.234", "0.5", NUMBER, "1.234"),
        ("1,234", "1,234.5", NUMBER, "1234.0"),
        ("12", "0,5", NUMBER, "12.0"),
        ("$12", "13", NUMBER, "12.0"),
        ("NA", "3 kg", NUMBER, "nan"),
        ("01/02/2024", "13/02/2024", DATE, "2024-02-01T00:00:00.000000"),
        ("01/02/2024", "02/13/2024", DATE, "2024-01-02T00:00:00.000000"),
        ("2024-01-02T03:00+02:00", "5 May 2024", DATE, "2024-01-02T01:00:00.000000"),
        ("007", "8", ("category", ["7", "8"]), "7"),
        ("007", "7", ("category", ["7", "8"]), "007"),
        ("A", "a", ("category", ["a", "b"]), "A"),
        ("PARIS", "Paris", ("category", ["Paris"]), "Paris"),
        ("3.0", "NA", ("category", [3, 4]), 3),
    ],
)
def test_a_late_cell_decides_what_early_ones_mean(read, early, late, kind, first):
    remembered = {"date_orders": {"a": "mdy"}, "decimal": ".", "separator": ";"}
    assert read(column(early, late), {"a": kind}, remembered=remembered)["a"][0] == first


def test_two_digit_years_share_a_century(read):
    this_year = pd.Timestamp.now().year
    dates = (f"13/01/{(this_year + ahead) % 100:02}" for ahead in (20, 2))
    assert read(column(*dates), {"a": DATE})["a"][0].startswith(str(this_year + 20))


def test_columns_are_settled_at_different_places(read):
    rows = [["01/02/2024", "1", "7"] for _ in range(1500)]
    rows[450][0], rows[700][1], rows[1100][1], rows[1300][2] = "13/02/2024", "1.234", "0,5", "07"
    text = "a;b;c\n" + "".join(";".join(row) + "\n" for row in rows)
    found = read(text, {"a": DATE, "b": NUMBER, "c": ("category", ["7"])})
    assert (found["b"][700], found["c"][1300]) == ("1234.0", "07")


@pytest.mark.parametrize("late", ["oops", "inf", "1;2", '"open', '"a"b', "0,5"])
def test_a_fault_is_found_on_its_line(read, late):
    text = column("0.5", late).replace("0.5", "0.25", 1)
    assert read(text, {"a": NUMBER}) == ["line 502"]


def test_a_column_keeps_to_one_unit_over_all_parts(tmp_path):
    (tmp_path / "t").write_text("a,b\n" + "1 kg,x\n" * 200 + ",x\n" * 200 + "1 g,x\n" * 200)
    with pytest.raises(ValueError, match=r"line 402: column 'a' is in 'g' from here on"):
        streamed(tmp_path / "t", {"a": NUMBER})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings_that_show_only_late(read, encoding, pack):
    data = pack(column("tea", "café").encode(encoding))
    assert read(data, {"a": ("category", ["café", "tea"])})["a"][500] == "café"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_windows_text_that_starts_like_utf_8(read, pack, monkeypatch):
    data, wanted = pack(column("Fuß\xa0ball", "café").encode("cp1252")), {"a": ("category", [])}
    assert set(read(data, wanted)["a"]) == {"Fuß ball", "café"}
    source, sink = os.pipe()
    with os.fdopen(sink, "wb") as file:
        file.write(data)
    with os.fdopen(source) as pipe, pytest.raises(ValueError, match="starts as UTF-8 and goes on"):
        monkeypatch.setattr(sys, "stdin", pipe)
        streamed(STANDARD_INPUT, wanted)


def test_no_break_spaces_are_blank(read):
    text = "a,b\n1,x,\xa0\n\xa0\n2,\xa3\n" + "\xa0,\xa0 \n" * 3
    assert read(text, {"a": NUMBER}) == {"a": ["1.0", "2.0"]}


@pytest.mark.parametrize("seed", range(40))
def test_irregular_files(read, seed):
    random = np.random.default_rng(seed)
    separator, end = random.choice(list(",;\t|")), random.choice(["\n", "\r\n", "\r"])
    words = ["a", " b", '"a"', ' "b" ', f'"x{separator}y"', '"p\nq"', '"5"" wide"', '5" wide', ""]
    numbers = ["1", "-2.5", '"3"', " 4 ", "", "NA", "1e3", "0.12345678901234567890123"]
    empty = ["", "  ", separator, f'""{separator} ', separator * 4]
    lines = ["Report of May", ""] * int(random.integers(2)) + [f"w{separator}n"]
    for row in range(random.integers(120, 700)):
        extra = random.choice(["", separator]) * (row > 110)
        lines.append(f"{random.choice(words)}{separator}{random.choice(numbers)}{extra}")
        if row > 110 and random.random() < 0.05:
            lines += [random.choice(empty)] * random.choice([1, 2, 250])
    lines += [random.choice(empty)] * random.choice([0, 1, 2, 450])
    known = ["a", "b", f"x{separator}y", "p q", '5" wide']
    text = end.join(lines) + end * int(random.integers(2))
    assert set(read(text, {"w": ("category", known), "n": NUMBER})["w"]) == {*known, None}


@pytest.mark.parametrize("text", ["a\n1\n\n2\n\n\n", 'a\n1\n""\n\n', "a\n1\n" + "\n" * 500 + "2"])
def test_blank_lines_in_a_table_of_one_column(read, text):
    assert read(text, {"a": NUMBER})["a"][:2] == ["1.0", "nan"]


@pytest.mark.parametrize("separator", " §")
def test_unusual_separators(read, separator):
    text = column("1", '"2"', separator)
    assert read(text, {"a": NUMBER}, separator=separator)["a"][500] == "2.0"


@pytest.mark.parametrize(
    "text", ["", "a,b", "a,b\n\n", "\0" * 99, pd.DataFrame({"a": []}).to_parquet()], ids=len
)
def test_a_file_without_rows_is_refused(read, text):
    assert read(text, {"a": NUMBER}) == []


@pytest.mark.parametrize("least_for_duckdb", [100, 5000])
def test_parquet(read, monkeypatch, least_for_duckdb):
    monkeypatch.setattr(source, "_MIN_LONG_ROWS", least_for_duckdb)
    frame = pd.DataFrame({"n": np.arange(450.0), "t": ["01/02/2024"] * 449 + ["13/02/2024"]})
    frame["d"], frame["c"] = pd.date_range("2024-01-01", periods=450), list("xyz") * 150
    wanted = {"n": NUMBER, "t": DATE, "d": DATE, "c": ("category", ["x", "y"])}
    found = read(frame.to_parquet(row_group_size=130), wanted)
    assert found["n"] == list(map(str, frame["n"]))
    assert found["t"][0].startswith("2024-02-01")


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_short_file_is_one_batch_with_any_line_ends(end, tmp_path):
    (path := tmp_path / "table.csv").write_bytes(b"a,b" + end + (b"1,2" + end) * 50)
    with stream_table(path) as stream:
        assert [batch.n_rows for batch in stream.batches({})] == [50]
