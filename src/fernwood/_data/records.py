"""A record, a list of records or a dict of columns, as the columns that a model knows."""

from collections.abc import Mapping, Sequence, Sized
from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np

from .._io.columns import Column
from .frames import column_of, column_of_objects


def are_records(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return len(X) > 0 and isinstance(X[0], Mapping)
    return isinstance(X, Mapping) and not hasattr(X, "shape")  # SciPy's dok_array is a dict


def record_columns(X: Any, names: Sequence[str], categorical: frozenset[int]) -> list[Column]:
    cells = _cells_by_name(X, names)
    return [_column(name, cells[name], index in categorical) for index, name in enumerate(names)]


def record_frame(X: Any, names: Sequence[str]) -> Any:
    """A data frame, for other libraries' estimators; None if no library for one is installed."""
    backend: Any = next(filter(find_spec, ("pandas", "polars", "pyarrow")), None)
    cells = {name: list(one) for name, one in _cells_by_name(X, names).items()}
    return backend and nw.from_dict(cells, backend=backend).to_native()


def _cells_by_name(X: Any, names: Sequence[str]) -> dict[str, Any]:
    """Other keys are ignored. A key that only some records lack is a missing value in them."""
    records = [X] if isinstance(X, Mapping) else X
    if not all(isinstance(record, Mapping) for record in records):
        raise TypeError("X mixes records with other rows; give every row as a dict.")
    for name in names:
        if not any(name in record for record in records):
            raise ValueError(
                f"X has no {name!r}, which is one of the model's columns; give None for a "
                "missing value."
            )
    cells = {name: [record.get(name) for record in records] for name in names}
    if not (isinstance(X, Mapping) and any(_is_column(X[name]) for name in names)):
        return cells
    first = X[names[0]]
    for name in names:
        column = X[name]
        if not (_is_column(column) and len(column) == len(first)):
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
    is_scalar = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Sized) and not is_scalar


def _column(name: str, cells: Any, is_categorical: bool) -> Column:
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
