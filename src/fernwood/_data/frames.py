"""Turning the columns of data frames and object arrays into typed columns."""

import datetime
import numbers
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np

from .._io.columns import Categories, Column


class Text(Categories):
    """A column that nobody called categorical, so that it may yet hold numbers or dates."""


def as_frame(data: Any) -> nw.DataFrame[Any] | None:
    """A pandas, Polars or Arrow table behind one interface; None for anything else."""
    if isinstance(data, np.ndarray | list | tuple):
        return None
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            "A lazy frame has no rows yet; collect or compute it first, or use fernwood.dask."
        )
    return frame if isinstance(frame, nw.DataFrame) else None


def column_of(series: nw.Series[Any], is_categorical: bool) -> Column:
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(f"Column {series.name!r} holds {dtype}, which trees cannot split.")
    if dtype == nw.Datetime and dtype.time_zone:  # type: ignore[attr-defined]
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    # NumPy converts these, since Arrow refuses a cast that rounds.
    if dtype in (nw.Datetime, nw.Date):
        moments = series.cast(nw.Datetime("us")) if dtype == nw.Date else series
        return moments.to_numpy().astype("datetime64[us]")
    if dtype.is_integer() and not is_categorical:
        return np.asarray(series.to_numpy(), np.float64)
    if dtype == nw.Duration:
        return series.to_numpy() / np.timedelta64(1, "s")
    if not is_categorical and (dtype.is_numeric() or dtype == nw.Boolean):
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    is_categorical = is_categorical or dtype in (nw.Categorical, nw.Enum)
    if series.implementation.is_pandas() and dtype in (nw.Categorical, nw.Enum, nw.String):
        codes, distinct = series.to_native().factorize()  # many times as fast as a list of cells
        column = column_of_objects([*distinct.tolist(), None], is_categorical)
        if isinstance(column, Categories):
            return type(column)(column.codes[codes], column.levels)
        return column[codes]
    return column_of_objects(series.to_list(), is_categorical)


def categorize(values: list[Any]) -> Categories:
    """Levels are sorted, numbers first. One that is neither a number nor text becomes its text."""
    level_of = {value: _level(value) for value in dict.fromkeys(values) if not is_missing(value)}
    levels = sorted(set(level_of.values()), key=lambda level: (isinstance(level, str), level))
    code_of_level = {level: code for code, level in enumerate(levels)}
    code_of = {value: code_of_level[level] for value, level in level_of.items()}
    return Categories(np.array([code_of.get(value, -1) for value in values], np.int32), levels)


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _level(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_ | np.str_):
        return value.item()
    return value if type(value) in (str, int, float, bool) else str(value)


def column_of_objects(values: list[Any], is_categorical: bool) -> Column:
    if is_categorical:
        return categorize(values)
    present = [value for value in dict.fromkeys(values) if not is_missing(value)]
    if present and all(isinstance(value, datetime.timedelta | np.timedelta64) for value in present):
        return np.array(_with_none(values), "timedelta64[us]") / np.timedelta64(1, "s")
    if all(isinstance(value, numbers.Real | Decimal | np.bool_) for value in present):
        return np.array(_with_none(values), np.float64)
    if all(isinstance(value, datetime.date | np.datetime64) for value in present):
        return np.array(list(map(_in_utc, _with_none(values))), "datetime64[us]")
    column = categorize(values)
    return Text(column.codes, column.levels)


def _with_none(values: list[Any]) -> list[Any]:
    return [None if is_missing(value) else value for value in values]


def _in_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)
