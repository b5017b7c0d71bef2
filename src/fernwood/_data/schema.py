"""What a model knows of its input columns, and how it turns a table into a matrix of numbers."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from .._engine.arrays import require
from .._engine.ranks import Matrix
from .._io.columns import Categories, Column, Kind, Notation, Table, kind_of
from .._io.tables.parsing.cells import fold
from .._io.tables.parsing.dates import ORDERS, POSIX_LAST_YEAR
from .._io.tables.parsing.numbers import MARKS, without_listed
from .._warnings import warn
from .categories import UNSEEN, CategoryNumbers, unseen_warning
from .checks import check_names, checked_array, is_sparse, number_matrix
from .few_rows import MOST_ROWS, SPECIAL, UNSURE, CellEncoder, few_rows_of
from .frames import (
    Text,
    are_records,
    as_frame,
    categorize,
    cells_by_name,
    column_of,
    column_of_objects,
    record_column,
    with_columns,
)
from .text_columns import CategoryCounts, TextParser, parse_text_columns, read_text

_NO_CATEGORIES: frozenset[int] = frozenset()
_NO_NUMBER = re.compile(r"could not convert string|not '(datetime\.\w+|Timestamp|NAType|NaTType)'")


@dataclass(frozen=True)
class Schema:
    """In the matrix, a date is its seconds since 1970 and a category is its index."""

    names: list[str] | None
    kinds: list[Kind]
    categories: list[list[Any]]  # of each column; empty unless it is categorical
    units: dict[str, str] = field(default_factory=dict)  # by name, as a table file wrote them
    notation: Notation | None = field(default=None, compare=False)  # None in format 1

    @classmethod
    def learn(
        cls, X: Any, categorical_features: Any, parse: TextParser = parse_text_columns
    ) -> tuple["Schema", Matrix]:
        """The schema of a training table, and its matrix. `parse` finds values among its text."""
        if isinstance(categorical_features, str) and categorical_features == "from_dtype":
            categorical_features = None  # scikit-learn's word for what happens here anyway
        if is_sparse(X):
            require(categorical_features is None, "A sparse X cannot have categorical_features.")
            matrix = number_matrix(X)
            return cls(None, ["number"] * matrix.shape[1], [[]] * matrix.shape[1], {}, {}), matrix
        if are_records(X):
            raise TypeError("Only predictions take records; train on a data frame made of them.")
        names = _names_of(X)
        chosen = _NO_CATEGORIES
        if categorical_features is not None:
            n_columns = len(X.columns) if hasattr(X, "columns") else _object_matrix(X).shape[1]
            chosen = _find_columns(categorical_features, names, n_columns)
        columns = _read(X, chosen)
        if isinstance(columns, np.ndarray):
            schema = cls(names, ["number"] * columns.shape[1], [[]] * columns.shape[1], {}, {})
            return schema, schema._without_infinity(columns)
        columns = [_as_categories(one) if i in chosen else one for i, one in enumerate(columns)]
        plain = [i for i, one in enumerate(columns) if isinstance(one, Text) and i not in chosen]
        texts = {index: CategoryCounts.of(_as_categories(columns[index])) for index in plain}
        found = parse(texts, names or [f"x{index}" for index in range(len(columns))])
        for index in texts:
            if index in found.values:
                columns[index] = found.read(index, _as_categories(columns[index]))
            elif isinstance(X, list | tuple):
                raise ValueError(
                    f"Column {index} of X holds text such as {texts[index].categories[-1]!r}; name "
                    "columns of text in categorical_features."
                )
        categories = [one.categories if isinstance(one, Categories) else [] for one in columns]
        written = X if isinstance(X, Table) else found
        kinds = [kind_of(column) for column in columns]
        schema = cls(names, kinds, categories, written.units, written.notation)
        return schema, schema._stack(columns)

    def encode(self, X: Any, estimator_name: str = "model", expected_names: Any = ...) -> Matrix:
        """The matrix of a table to predict on, after checking it against the training table.

        A data frame must have `expected_names`, which by default are the schema's own.
        """
        if type(X) is dict:
            try:
                cells = self._cells.cells_of(X)
            except KeyError:
                return self._of_records(X)
            if (matrix := self._cells.plain_matrix(cells)) is not None:
                return matrix
            if UNSURE not in (row := self._cells.of_row(cells)):
                return self._of_few_rows([row], None)
        if self._takes_as_it_is(X):
            return self._without_infinity(X)
        if are_records(X):
            return self._of_records(X)
        if isinstance(X, Table):
            for name, unit in X.units.items():
                self._check_unit(name, unit, repr(unit))  # from the user's own file
            return self._stack([X.columns[name] for name in self.labels])
        expected = self.names if expected_names is ... else expected_names
        expected = None if expected is None else list(expected)
        if expected and len(expected) == len(self.kinds) and (few := few_rows_of(X, expected)):
            rows, series = few
            if len(rows) == 1 and (matrix := self._cells.plain_matrix(rows[0])) is not None:
                return matrix
            return self._of_few_rows(
                list(map(self._cells.of_row, rows)),
                lambda index: column_of(series(index), index in self._categorical),
            )
        X = with_columns(X, expected)

        def check(n_columns: int) -> None:
            check_names(_names_of(X, is_strict=True), expected, estimator_name)
            if n_columns != len(self.kinds):
                raise ValueError(
                    f"X has {n_columns} features, but {estimator_name} is expecting "
                    f"{len(self.kinds)} features as input."
                )

        if _is_empty(X):
            if len(getattr(X, "shape", ())) == 2:
                check(X.shape[1])
            return np.empty((0, len(self.kinds)))
        if is_sparse(X):
            matrix = number_matrix(X)
            check(matrix.shape[1])
            is_suited = set(self.kinds) == {"number"}
            require(is_suited, "The model has categories or dates, which a sparse X cannot hold.")
            return matrix
        if (frame := as_frame(X)) is not None:  # a wrong column is named before it is read
            check(frame.shape[1])
        columns = _read(X, self._categorical)
        if frame is None:
            check(columns.shape[1] if isinstance(columns, np.ndarray) else len(columns))
        if not isinstance(columns, np.ndarray):
            return self._stack(columns)
        if "date" in self.kinds or "missing" in self.remembered:
            return self._stack(list(columns.T))
        return self._without_infinity(columns)

    def encode_grid(self, grid: Any, columns: Sequence[int]) -> np.ndarray:
        """The matrix of values for just these columns."""
        narrow, cells = self.of_columns(np.array(columns)), np.asarray(grid).T
        pairs = zip(cells, narrow.kinds, strict=True)
        read = [column_of_objects(list(own), kind == "category") for own, kind in pairs]
        return narrow._stack(read)

    def of_columns(self, columns: np.ndarray) -> "Schema":
        """The schema of some columns. It has no names if a column is there twice."""
        kinds = [self.kinds[one] for one in columns]
        categories = [self.categories[one] for one in columns]
        has_names = self.names is not None and len(set(columns)) == len(columns)
        names = [self.labels[one] for one in columns] if has_names else None
        return Schema(names, kinds, categories, notation=self.notation)

    def to_state(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "kinds": self.kinds,
            "levels": self.categories,
            "units": self.units,
            "notation": self.notation,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Schema":
        """Raises ValueError unless it is whole."""
        columns = state["names"], state["kinds"], state["levels"]
        schema = cls(*columns, state.get("units", {}), state.get("notation"))
        schema._check()
        return schema

    def _check(self) -> None:
        require(isinstance(self.names, list | None), "its columns' names are no list")
        n_columns = len(self.kinds)
        require(0 < n_columns == len(self.categories) == len(self.labels), "its columns differ")
        require(all(isinstance(unit, str) for unit in self.units.values()), "a unit is not text")
        for name, kind, categories in zip(self.labels, self.kinds, self.categories, strict=True):
            is_known = isinstance(name, str) and kind in get_args(Kind)
            require(is_known, "a column is of no known kind")
            require(kind == "category" or not categories, "a numeric column has categories")
            require(len(set(categories)) == len(categories), "a column has a category twice")
        require(_is_sound(self.remembered), "its notation is damaged")

    def categorical_flags(self) -> np.ndarray | None:
        """A flag for each column, or None if no column is categorical."""
        return np.array(self.kinds) == "category" if self._categorical else None

    @functools.cached_property
    def remembered(self) -> Notation:
        """How to read text. Models of format 1 were trained with two-digit years in 1969-2068."""
        if self.notation is not None:
            return self.notation
        dates = (name for name, kind in zip(self.labels, self.kinds, strict=True) if kind == "date")
        return {"last_years": {fold(name): POSIX_LAST_YEAR for name in dates}}

    @functools.cached_property
    def labels(self) -> list[str]:
        """The columns' names, or `x0`, `x1`, ... if the table had none."""
        return self.names or [f"x{index}" for index in range(len(self.kinds))]

    @functools.cached_property
    def n_categories(self) -> np.ndarray:
        return np.array([len(categories) for categories in self.categories], np.int64)

    @functools.cached_property
    def _categorical(self) -> frozenset[int]:
        return frozenset(index for index, kind in enumerate(self.kinds) if kind == "category")

    @functools.cached_property
    def _cells(self) -> CellEncoder:
        return CellEncoder(self.labels, self.kinds, self.categories, self.remembered)

    def _of_records(self, X: Any) -> np.ndarray:
        cells = list(cells_by_name(X, self.labels).values())

        def column(index: int) -> Column:
            return record_column(self.labels[index], cells[index], index in self._categorical)

        if 0 < len(cells[0]) <= MOST_ROWS and all(type(one) is list for one in cells):
            return self._of_few_rows(
                list(map(self._cells.of_row, zip(*cells, strict=True))), column
            )
        return self._stack(list(map(column, range(len(cells)))))

    def _of_few_rows(
        self, rows: list[list[float]], column: Callable[[int], Column] | None
    ) -> np.ndarray:
        """From a `CellEncoder`. A column with a cell that it was unsure of is read as a whole."""
        matrix = np.array(rows, np.float64)
        if all(map(SPECIAL.isdisjoint, rows)):
            return matrix
        for index, cells in enumerate(zip(*rows, strict=True)):
            if column and UNSURE in cells:
                matrix[:, index] = self._encoded(index, column(index))
            elif UNSEEN in cells:
                warn(unseen_warning(self.labels[index], cells.count(UNSEEN), len(rows)))
                matrix[:, index] = [np.nan if cell == UNSEEN else cell for cell in cells]
        return self._without_infinity(matrix)

    def _takes_as_it_is(self, X: Any) -> bool:
        """The checks take longer than predicting one row, so plain arrays skip them."""
        return (
            type(X) is np.ndarray
            and self.names is None
            and not self._categorical
            and X.dtype.kind in "fiub"
            and X.shape[1:] == (len(self.kinds),)
            and len(X) > 0
        )

    def _check_unit(self, name: str, unit: str, shown: str = "another unit") -> None:
        if unit and self.units.get(name, unit).casefold() != unit.casefold():
            raise ValueError(
                f"Column {name!r} is in {shown}, but was in {self.units[name]!r} in training; "
                "convert it."
            )

    def _stack(self, columns: Sequence[Column]) -> np.ndarray:
        matrix = np.empty((len(columns[0]), len(columns)), order="F")
        for index, column in enumerate(columns):
            matrix[:, index] = self._encoded(index, column)
        return self._without_infinity(matrix)

    def _encoded(self, index: int, column: Column) -> np.ndarray:
        if self.kinds[index] == "category":
            return self._category_numbers(index, _as_categories(column))
        return self._numbers(index, column)

    def _category_numbers(self, index: int, column: Categories) -> np.ndarray:
        only_text = all(isinstance(category, str) for category in column.categories)
        number_of = CategoryNumbers(self.categories[index], self.remembered, only_text)
        of_codes = [number_of[category] for category in column.categories]
        numbers = np.array([*of_codes, np.nan])[column.codes]  # code -1 is missing
        if n_unseen := np.count_nonzero(is_unseen := numbers == UNSEEN):
            warn(unseen_warning(self.labels[index], int(n_unseen), len(numbers)))
            numbers[is_unseen] = np.nan
        return numbers

    def _numbers(self, index: int, column: Column) -> np.ndarray:
        kind, name = self.kinds[index], self.labels[index]
        if isinstance(column, Categories):
            column, unit = read_text(name, column, kind, self.remembered)
            self._check_unit(name, unit)
        assert isinstance(column, np.ndarray)
        column = without_listed(column, self.remembered.get("missing"))
        if (found := kind_of(column)) == "date":
            column = (column - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        if found != kind and not np.isnan(column).all():
            raise ValueError(f"Column {name!r} holds {found}s, but held {kind}s in training.")
        return column

    def _without_infinity(self, matrix: np.ndarray) -> np.ndarray:
        if matrix.dtype.kind == "f" and np.count_nonzero(infinite := np.isinf(matrix)):
            row, column = np.argwhere(infinite)[0]
            raise ValueError(
                f"Input X contains infinity, in row {row} of column {self.labels[column]!r}; "
                "replace it with a number, or with NaN for a missing value."
            )
        return matrix


def _is_empty(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return not X
    shape = getattr(X, "shape", None)
    return isinstance(shape, tuple) and len(shape) > 0 and type(shape[0]) is int and shape[0] == 0


def _is_sound(notation: Any) -> bool:
    if not isinstance(notation, dict):
        return False
    orders, years = notation.get("date_orders", {}), notation.get("last_years", {})
    lists = notation.get("missing", []), notation.get("text_columns", [])
    return (
        notation.get("decimal", ".") in MARKS
        and isinstance(orders, dict)
        and all(order in ORDERS for order in orders.values())
        and isinstance(years, dict)
        and all(type(year) is int and 100 <= year <= 9999 for year in years.values())
        and all(type(one) is list and all(type(text) is str for text in one) for one in lists)
    )


def _names_of(X: Any, is_strict: bool = False) -> list[str] | None:
    """None unless all are text. If only some are, `is_strict` makes that an error."""
    if isinstance(X, Table):
        return list(X.columns)
    frame = as_frame(X)
    is_text = [] if frame is None else [isinstance(name, str) for name in frame.columns]
    if is_strict and any(is_text) and not all(is_text):
        raise TypeError(
            "Feature names are only supported if all input features have string names; convert "
            "them, as with X.columns = X.columns.astype(str)."
        )
    return None if frame is None or not all(is_text) else [str(name) for name in frame.columns]


def _read(X: Any, categorical: frozenset[int]) -> np.ndarray | list[Column]:
    """A matrix where the table is all numbers, else its columns."""
    if isinstance(X, Table):
        return list(X.columns.values())
    frame = as_frame(X)
    if frame is None:
        if isinstance(X, np.ndarray) and X.dtype.kind == "M" and X.ndim == 2 and X.size:
            return list(X.astype("datetime64[us]").T)
        if not categorical:
            try:
                return number_matrix(X)
            except (ValueError, TypeError) as error:
                if not _NO_NUMBER.search(str(error)):
                    raise
        return [
            categorize(cells.tolist()) if index in categorical else _array_column(cells)
            for index, cells in enumerate(_object_matrix(X).T)
        ]
    if 0 in frame.shape:
        raise ValueError(
            f"X needs at least one row and one column, but its shape is {frame.shape}."
        )
    if not categorical and all(dtype.is_numeric() for dtype in frame.schema.values()):
        matrix = np.asarray(X)
        if matrix.dtype.kind in "fiu":
            return matrix
    return [column_of(series, i in categorical) for i, series in enumerate(frame.iter_columns())]


def _array_column(cells: np.ndarray) -> Column:
    try:
        return number_matrix(cells[:, None])[:, 0]
    except (ValueError, TypeError) as error:
        if not _NO_NUMBER.search(str(error)):
            raise
    return column_of_objects(cells.tolist(), False)


def _object_matrix(X: Any) -> np.ndarray:
    dtype = None if isinstance(X, np.ndarray) else object  # or NumPy would turn numbers into text
    return checked_array(X, "X", dtype)


def _as_categories(column: Column) -> Categories:
    return column if isinstance(column, Categories) else categorize(column.tolist())


def _find_columns(wanted: Any, names: list[str] | None, n_columns: int) -> frozenset[int]:
    """`categorical_features` as positions. It may hold names, positions, or a flag a column."""
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if wanted and all(isinstance(item, bool | np.bool_) for item in wanted):
        if len(wanted) != n_columns:
            raise ValueError(
                f"categorical_features has {len(wanted)} flags, but X has {n_columns} columns."
            )
        return frozenset(np.flatnonzero(wanted).tolist())
    positions: dict[Any, int] = {index: index % n_columns for index in range(-n_columns, n_columns)}
    positions.update({name: index for index, name in enumerate(names or ())})
    for item in wanted:
        if item not in positions:
            raise ValueError(f"categorical_features names {item!r}, which is not a column of X.")
    return frozenset(positions[item] for item in wanted)
