"""Encoding a few rows cell by cell. A column at a time, one record takes many times as long."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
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
_ABSENT = object()


class CellEncoder:
    """Gives a cell the number that `Schema` would give it among any others, or else UNSURE."""

    def __init__(
        self,
        names: list[str],
        kinds: list[Kind],
        categories: list[list[Any]],
        notation: Notation,
    ) -> None:
        self._names, self._absent = names, [_ABSENT] * len(names)
        self._columns = [
            CategoryNumbers(own, notation) if kind == "category" else kind
            for kind, own in zip(kinds, categories, strict=True)
        ]
        self._missing_texts = notation.get("missing", [])
        self._missing_numbers = set(listed_numbers(self._missing_texts))
        self._mark = Conventions(remembered=notation).likely_mark

    def of_record(self, record: dict[Any, Any]) -> list[float]:
        return self.of_row(map(record.get, self._names, self._absent))

    def of_row(self, cells: Iterable[Any]) -> list[float]:
        row, missing = [], self._missing_numbers
        for cell, column in zip(cells, self._columns):  # noqa: B905 (`strict` costs a tenth)
            if type(column) is CategoryNumbers:
                if type(cell) in _PLAIN_CATEGORIES:
                    row.append(column[cell])
                else:
                    row.append(math.nan if cell is None else _category(cell, column))
            elif type(cell) in (float, int) and column == "number" and abs(cell) <= _LARGEST:
                row.append(math.nan if missing and float(cell) in missing else cell)
            else:
                row.append(self._value(cell, column == "date"))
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


def _category(cell: Any, numbers: CategoryNumbers) -> float:
    if type(cell) in _REALS or type(cell) is np.str_:
        value = cell if type(cell) is float else cell.item()
        return math.nan if value != value else numbers[value]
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
) -> tuple[Iterable[Sequence[Any]], Callable[[int], Any]] | None:
    """If `X` is a short frame with these columns: their rows, and a getter of each one's series."""
    pandas = sys.modules.get("pandas")
    is_pandas = isinstance(X, getattr(pandas, "DataFrame", ()))
    frame: Any = X if is_pandas else as_frame(X)
    if frame is None or not 0 < len(frame) <= MOST_ROWS:
        return None
    found = frame.columns.tolist() if is_pandas else frame.columns
    places = range(len(names)) if found == names else places_of_columns(found, names)
    if places is None:
        return None
    if not is_pandas:
        narrow = frame if found == names else frame[:, places]
        return narrow.rows(), lambda index: narrow[:, index]
    try:
        columns = _pandas_cells(X, len(found), pandas)
    except AttributeError:  # a release with other internals, which then takes the usual way
        return None
    rows = zip(*(columns if found == names else map(columns.__getitem__, places)), strict=True)
    return rows, lambda index: nw.from_native(X.iloc[:, places[index]], series_only=True)


def _pandas_cells(frame: Any, width: int, pandas: Any) -> list[Any]:
    """By column, from pandas' private blocks: its quickest public way outlasts the prediction."""
    columns: list[Any] = [None] * width
    for block in frame._mgr.blocks:
        values = block.values
        if type(values) is pandas.arrays.ArrowStringArray:
            cells = [values.__arrow_array__().to_pylist()]
        elif isinstance(values, np.ndarray):
            cells = values.tolist()
        else:
            arrays = values if values.ndim == 2 else [values]
            cells = [[one[row] for row in range(len(one))] for one in arrays]
        for index, place in enumerate(block.mgr_locs.as_array.tolist()):
            columns[place] = cells[index]
    return columns
