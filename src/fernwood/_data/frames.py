"""Turning the columns of data frames, object arrays and records into typed columns."""

import datetime
import numbers
from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Sized
from decimal import Decimal
from importlib.util import find_spec
from itertools import chain
from statistics import mode
from typing import Any

import narwhals as nw
import numpy as np

from .._io.columns import Categories, Column, factorize
from .._io.tables.parsing.cells import Headers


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


def find_names(found: Collection[Any], wanted: Sequence[str]) -> dict[str, str]:
    """Those `wanted` that are among the names `found`, by the rules for table files."""
    present = set(found)
    names = {name: name for name in wanted if name in present}
    if len(names) < min(len(wanted), len(present)):
        headers = Headers(name for name in found if isinstance(name, str) and name not in names)
        alike = {name: headers.alike(name) for name in wanted if name not in names}
        uses = Counter(chain.from_iterable(alike.values()))
        names |= {name: one[0] for name, one in alike.items() if len(one) == 1 == uses[one[0]]}
    return names


def places_of_columns(found: list[Any], wanted: list[str]) -> list[int] | None:
    """Where a frame has each `wanted` column; None if one is not there.

    Also None for just those names in another order, which scikit-learn's checks want refused.
    """
    place_of = {name: place for place, name in enumerate(found)}
    if len(place_of) < len(found) or place_of.keys() == set(wanted):
        return list(range(len(found))) if found == wanted else None
    names = find_names(found, wanted)
    return [place_of[names[name]] for name in wanted] if len(names) == len(wanted) else None


def with_columns(X: Any, wanted: list[str] | None) -> Any:
    """A frame with just the `wanted` columns under those names, if it has them. Else `X`."""
    if wanted is None or (frame := as_frame(X)) is None or frame.columns == wanted:
        return X
    if (places := places_of_columns(frame.columns, wanted)) is None:
        return X
    narrow = frame[:, places]
    return narrow.rename(dict(zip(narrow.columns, wanted, strict=True))).to_native()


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
            return type(column)(column.codes[codes], column.categories)
        return column[codes]
    return column_of_objects(series.to_list(), is_categorical)


def categorize(values: list[Any]) -> Categories:
    """Categories are sorted, numbers first. Any that is neither number nor text becomes text."""
    distinct, codes = factorize(values)
    return Categories.of(codes, [None if is_missing(one) else _category(one) for one in distinct])


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _category(value: Any) -> Any:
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
        try:
            return np.array(_with_none(values), np.float64)
        except OverflowError:
            raise ValueError("X holds a number that is too large for a float.") from None
    if all(isinstance(value, datetime.date | np.datetime64) for value in present):
        return np.array(list(map(_in_utc, _with_none(values))), "datetime64[us]")
    column = categorize(values)
    return Text(column.codes, column.categories)


def _with_none(values: list[Any]) -> list[Any]:
    return [None if is_missing(value) else value for value in values]


def _in_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)


def are_records(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return len(X) > 0 and isinstance(X[0], Mapping)
    return isinstance(X, Mapping) and not hasattr(X, "shape")  # SciPy's dok_array is a dict


def record_columns(X: Any, names: Sequence[str], categorical: frozenset[int]) -> list[Column]:
    cells = cells_by_name(X, names)
    return [
        record_column(name, cells[name], index in categorical) for index, name in enumerate(names)
    ]


def record_frame(X: Any, names: Sequence[str]) -> Any:
    """A data frame, for other libraries' estimators; None if no library for one is installed."""
    backend: Any = next(filter(find_spec, ("pandas", "polars", "pyarrow")), None)
    cells = {name: list(one) for name, one in cells_by_name(X, names).items()}
    return backend and nw.from_dict(cells, backend=backend).to_native()


def cells_by_name(X: Any, names: Sequence[str]) -> dict[str, Any]:
    """Other keys are ignored. A key that only some records lack is a missing value in them."""
    records = [X] if isinstance(X, Mapping) else X
    if not all(isinstance(record, Mapping) for record in records):
        raise TypeError("X mixes records with other rows; give every row as a dict.")
    found = set().union(*records)
    keys = find_names(found, names)
    for name in names:
        if name not in keys:
            raise ValueError(
                f"X has no {name!r}, which is one of the model's columns; give None for a "
                "missing value."
            )
    if len(records) > 1 and find_names(found.difference(keys.values()), names):
        # Each record may spell a name in its own way, as if it had come alone.
        spelled = {own: find_names(own, names).items() for own in set(map(tuple, records))}
        records = [{name: one[key] for name, key in spelled[tuple(one)]} for one in records]
        keys = {name: name for name in names}
    cells: dict[str, Any] = {name: [record.get(keys[name]) for record in records] for name in names}
    if not (isinstance(X, Mapping) and any(_is_column(cells[name][0]) for name in names)):
        return cells
    first = cells[names[0]][0]
    sizes = {name: len(one) if _is_column(one) else None for name, (one,) in cells.items()}
    usual = mode(sizes.values())
    for name in names:
        column = cells[name][0]
        if sizes[name] != usual:
            raise ValueError(
                f"X's {name!r} does not match its other columns; give each one value, or each "
                "a list of the same length."
            )
        if isinstance(column, Mapping):  # by row label, as pandas' `to_dict` gives it
            if not (isinstance(first, Mapping) and column.keys() == first.keys()):
                raise ValueError(f"X's {name!r} has other row labels than {names[0]!r}.")
            column = [column[label] for label in first]
        cells[name] = column
    return cells


def _is_column(value: Any) -> bool:
    if type(value) in (str, int, float):
        return False
    is_scalar = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Sized) and not is_scalar


def record_column(name: str, cells: Any, is_categorical: bool) -> Column:
    if not isinstance(cells, list | tuple | np.ndarray):
        series = nw.from_native(cells, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return column_of(series.alias(name), is_categorical)
        cells = cells.to_pylist() if hasattr(cells, "to_pylist") else cells
    elif isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "fiub":
        cells = cells.tolist()
    try:
        return column_of_objects(list(cells), is_categorical)
    except TypeError:
        raise TypeError(f"X's {name!r} holds lists or the like; give one value a row.") from None
