"""Encoding a few rows cell by cell. A column at a time, one record takes many times as long."""

import math
import struct
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial
from operator import call, itemgetter
from typing import Any

import narwhals as nw
import numpy as np

from .._io.columns import Kind, Notation
from .._io.tables.parsing.dates import plain_dates
from .._io.tables.parsing.inference import Conventions
from .._io.tables.parsing.numbers import listed_numbers, plain_numbers
from .categories import UNSEEN, CategoryNumbers
from .frames import as_frame, is_missing, places_of_columns

MOST_ROWS = 16
UNSURE = math.inf  # for a cell whose meaning takes more than a look, or depends on its column
SPECIAL = frozenset({UNSURE, UNSEEN})

_LARGEST = sys.float_info.max
_REALS = frozenset(
    {float, int, bool, np.bool_, np.float32, np.float64}
    | {np.dtype(code).type for code in np.typecodes["AllInteger"]}
)
_PLAIN_CATEGORIES = frozenset({str, int, bool})
_MISSING_TYPES = ("NoneType", "NAType")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class CellEncoder:
    """Gives a cell the number that `Schema` would give it among any others, or else UNSURE."""

    def __init__(
        self,
        names: list[str],
        kinds: list[Kind],
        categories: list[list[Any]],
        notation: Notation,
    ) -> None:
        # A record's cells, or a KeyError. A single name would give no tuple.
        self.cells_of = itemgetter(*names) if len(names) > 1 else lambda one: (one[names[0]],)
        self._missing_texts = notation.get("missing", [])
        self._missing_numbers = set(listed_numbers(self._missing_texts))
        self._mark = Conventions(remembered=notation).likely_mark
        self._numbers = [index for index, kind in enumerate(kinds) if kind == "number"]
        self._pack = struct.Struct(f"{len(names)}d").pack
        # For usual cells these are all C functions, so a row takes no step in Python for each.
        self._readers: list[Callable[[Any], Any]] = []
        for kind, own in zip(kinds, categories, strict=True):
            if kind == "category":
                self._readers.append(_Words(CategoryNumbers(own, notation)).__getitem__)
            elif kind == "date" or self._missing_numbers:
                self._readers.append(partial(self._value, is_date=kind == "date"))
            else:  # it gives a float or an int as a float, and NotImplemented for anything else
                self._readers.append((-0.0).__add__)

    def plain_matrix(self, cells: Iterable[Any]) -> np.ndarray | None:
        """Of one row. None unless all its cells are usual ones."""
        try:
            row = tuple(map(call, self._readers, cells))
            if math.hypot(*row) != math.inf:  # which it is if any is infinite, even beside NaN
                return np.ndarray((1, len(row)), np.float64, bytearray(self._pack(*row)))
        except (TypeError, OverflowError):
            pass
        return None

    def of_row(self, cells: Sequence[Any]) -> list[float]:
        try:
            row = list(map(call, self._readers, cells))
        except (TypeError, OverflowError):  # a list among categories, or a vast whole number
            return [UNSURE] * len(cells)
        for index in self._numbers:
            if row[index] is NotImplemented or row[index] == -math.inf:
                row[index] = self._value(cells[index], False)
        return row

    def _value(self, cell: Any, is_date: bool) -> float:
        kind = type(cell)
        if kind is str and cell.isascii() and cell.strip() not in self._missing_texts:
            if is_date:
                found = plain_dates([cell])
                return UNSURE if found is None else _seconds(found[0].item())
            if _is_like_thousands(cell) or (found := plain_numbers([cell], self._mark)) is None:
                return UNSURE
            cell, kind = found[0], np.float64
        if kind in _REALS:
            value = float(cell) if kind is not int or abs(cell) < _LARGEST else UNSURE
            if math.isinf(value) or (is_date and not math.isnan(value)):
                return UNSURE
            return math.nan if value in self._missing_numbers else value
        if is_date and isinstance(cell, date):
            return math.nan if is_missing(cell) else _seconds(cell)
        return math.nan if kind.__name__ in _MISSING_TYPES else UNSURE


def _is_like_thousands(text: str) -> bool:
    """Another row may show that 1.234 is above a thousand."""
    return text.strip()[-4:-3] in (".", ",")


class _Words(dict[Any, float]):
    """Categories of text, which no cell of another type can equal, and the usual missing values."""

    def __init__(self, numbers: CategoryNumbers) -> None:
        super().__init__({key: float(one) for key, one in numbers.items() if type(key) is str})
        self[None] = self[np.nan] = math.nan
        self._numbers = numbers

    def __missing__(self, cell: Any) -> float:
        if type(cell) in _PLAIN_CATEGORIES:
            return self._numbers[cell]
        if type(cell) in _REALS or type(cell) is np.str_:
            value = cell if type(cell) is float else cell.item()
            return math.nan if value != value else self._numbers[value]
        return math.nan if type(cell).__name__ in _MISSING_TYPES else UNSURE


def _seconds(moment: Any) -> float:
    if not isinstance(moment, date):  # NumPy gives None for NaT, and a number for the year 0
        return math.nan if moment is None else UNSURE
    time = moment.timetuple()[:6]
    plain = datetime(*time, getattr(moment, "microsecond", 0), UTC)
    offset = moment.utcoffset() if isinstance(moment, datetime) else None
    return float((plain - _EPOCH - (offset or timedelta())) // _MICROSECOND) / 1e6


def few_rows_of(
    X: Any, names: list[str]
) -> tuple[Sequence[Sequence[Any]], Callable[[int], Any]] | None:
    """If `X` is a short frame with these columns: their rows, and a getter of each one's series."""
    pandas = sys.modules.get("pandas")
    is_pandas = isinstance(X, getattr(pandas, "DataFrame", ()))
    frame: Any = X if is_pandas else as_frame(X)
    if frame is None or not 0 < len(frame) <= MOST_ROWS:
        return None
    try:
        found, columns = _pandas_cells(X, pandas) if is_pandas else (frame.columns, [])
    except AttributeError:  # a release with other internals, which then takes the usual way
        return None
    places = range(len(names)) if found == names else places_of_columns(found, names)
    if places is None:
        return None
    if not is_pandas:
        narrow = frame if found == names else frame[:, places]
        return narrow.rows(), lambda index: narrow[:, index]
    rows = zip(*(columns if found == names else map(columns.__getitem__, places)), strict=True)
    return list(rows), lambda index: nw.from_native(X.iloc[:, places[index]], series_only=True)


def _pandas_cells(frame: Any, pandas: Any) -> tuple[list[Any], list[Any]]:
    """The names, and the cells by column. pandas' quickest public way outlasts the prediction."""
    in_arrow, header = pandas.arrays.ArrowStringArray, frame.columns._values
    names = header._pa_array.to_pylist() if type(header) is in_arrow else header.tolist()
    columns: list[Any] = [None] * len(names)
    for block in frame._mgr.blocks:
        values = block.values
        if type(values) is in_arrow:
            texts = values._pa_array
            cells = [(texts.chunk(0) if texts.num_chunks == 1 else texts).to_pylist()]
        elif isinstance(values, np.ndarray):
            cells = values.tolist()
        else:
            arrays = values if values.ndim == 2 else [values]
            cells = [[one[row] for row in range(len(one))] for one in arrays]
        if type(places := block.mgr_locs.indexer) is slice:
            columns[places] = cells
        else:
            for place, own in zip(places.tolist(), cells, strict=True):
                columns[place] = own
    return names, columns
