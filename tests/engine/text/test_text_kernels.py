"""The kernels of text against Python's own `float`, `repr`, `datetime` and `csv`."""

import csv
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from fernwood._engine.text import records
from fernwood._engine.text.cells import LANES, Texts
from fernwood._engine.text.dates import NO_DATE, read_dates
from fernwood._engine.text.floats import read_floats, write_floats


def floats():
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 2**64, 30_000, np.uint64).view(np.float64)
    edges = np.r_[2.0 ** np.arange(-1074, 1024), [float(f"1e{one}") for one in range(-323, 309)]]
    short = random.integers(0, 10**6, 10_000) / 10.0 ** random.integers(0, 9, 10_000)
    near = np.nextafter(edges, 0), np.nextafter(edges, np.inf)
    values = np.concatenate([any_bits, edges, *near, short, random.normal(size=10_000), [-0.0]])
    return values[np.isfinite(values)]


def test_floats_are_written_as_by_repr():
    values = np.r_[floats(), np.inf, -np.inf]
    assert write_floats(values, ".").tolist() == list(map(repr, values.tolist()))
    assert write_floats(np.array([-1.5, np.nan, 2.5e-9]), ",").tolist() == ["-1,5", "", "2,5e-09"]


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:+.6E}", " {:.3f}", "{:.22f}", "{:.0f}"])
def test_floats_are_read_exactly_or_left_alone(form):
    texts = list(map(form.format, floats().tolist()))
    texts += [str(2**53 + odd) for odd in range(1, 99, 2)]  # halfway between two floats
    values, _ = read_floats(Texts.of(texts))
    is_read = np.isfinite(values)
    assert is_read.mean() > (0.9 if "f" not in form else 0.2)
    assert values[is_read].tobytes() == np.array(list(map(float, texts)))[is_read].tobytes()


def test_what_is_no_plain_number_is_left_alone():
    others = ["-", ".", "e5", "1e", "-5", "1e+", "5", "1.2.3", "1,234.5", "+-1", "1_0", "1e99999"]
    values, marks = read_floats(Texts.of(["", " ", "1,5", "5.", *others]))
    expected = [np.nan, np.nan, 1.5, 5, *[np.inf] * 4, -5, np.inf, 5, *[np.inf] * 5]
    np.testing.assert_array_equal(values, expected)
    assert marks == {".", ","}


def test_dates_are_read_as_by_datetime():
    random, texts = np.random.default_rng(0), []
    for _ in range(3000):
        year, month, day, hour = random.integers([1890, 0, 0, 0], [2110, 14, 33, 26]).tolist()
        time = random.choice(["", "T{:02}:07", " {:02}:59:01", "T{:02}:00:30.25"]).format(hour)
        zone = random.choice(["", "Z", "+05:30", "-11:00"]) if time else ""
        texts.append(f"{year}-{month:02}-{day:02}{time}{zone}")
    texts += ["1900-02-29", "2000-02-29", "2024-01-0", "2024-01-01T", "2024-01-01T10:00x", "x"]

    def expected(text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return NO_DATE
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)

    assert read_dates(Texts.of(texts)).tolist() == list(map(expected, texts))


def cells(random, count):
    letters = ["a", "é", ",", ";", '"', "\n", "\r\n", " ", "x" * 31]
    return ["".join(random.choice(letters, random.integers(0, 5))) for _ in range(count)]


def test_distinct_cells():
    texts = cells(np.random.default_rng(0), 5000)
    distinct, codes = Texts.of(texts).distinct()
    assert distinct == list(dict.fromkeys(texts))
    assert [distinct[code] for code in codes] == texts


@pytest.mark.parametrize("separator", ",;")
def test_records_are_joined_and_split_as_by_the_csv_module(separator):
    random, written = np.random.default_rng(0), io.StringIO()
    columns = [cells(random, 1000) for _ in range(3)]
    csv.writer(written, delimiter=separator, lineterminator="\n").writerows(
        zip(*columns, strict=True)
    )
    unmarked = np.zeros((3, 1000), bool)
    text = records.join_records(list(map(Texts.of, columns)), unmarked, separator).tobytes()
    assert text.decode() == written.getvalue()
    room = records.Records.empty(len(text), 2000, 3)
    found, stop = records.split_records(text + bytes(LANES), len(text), 1, separator, 3, room)
    assert [found.column(index).tolist() for index in range(3)] == columns
    assert stop == (len(text), text.count(b"\n") + 1, 0, 0)
