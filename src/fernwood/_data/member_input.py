"""A table as the members of an ensemble take it, when those are estimators of any library."""

import sys
from typing import Any

import numpy as np

from .._io.columns import Table
from .checks import is_sparse
from .frames import are_records, as_frame, record_columns, record_frame, with_columns
from .schema import Schema


def as_members_take_it(X: Any, schema: Schema, matrix: np.ndarray) -> Any:
    """A table with named columns stays as it is, so that members see its names and categories."""
    if isinstance(X, Table) or as_frame(X) is not None:
        return with_columns(X, schema.names)
    if is_sparse(X):
        return X if X.format in ("csr", "csc") else X.tocsr()
    if are_records(X) and schema.names is not None:
        # Until scikit-learn is imported all members are Fernwood's, and need no data frame.
        if "sklearn" in sys.modules and (frame := record_frame(X, schema.names)) is not None:
            return frame
        categorical = frozenset(np.flatnonzero(schema.n_categories).tolist())
        columns = record_columns(X, schema.names, categorical)
        return Table(dict(zip(schema.names, columns, strict=True)))
    if len(matrix) and set(schema.kinds) != {"number"}:
        raise ValueError("The members were fitted on categories or dates; pass a data frame.")
    return matrix


def select(table: Any, rows: np.ndarray | None, columns: np.ndarray) -> Any:
    """Some rows, or all, of some columns. A table with names has each column at most once."""
    if isinstance(table, np.ndarray):
        return table[:, columns] if rows is None else table[np.ix_(rows, columns)]
    if is_sparse(table):
        return (table if rows is None else table[rows])[:, columns]
    if isinstance(table, Table):
        names = list(table.columns)
        narrow = Table({names[column]: table.columns[names[column]] for column in columns})
        return narrow if rows is None else narrow.take(rows)
    frame = as_frame(table)
    assert frame is not None
    frame = frame[:, np.unique(columns).tolist()]
    return (frame if rows is None else frame[rows]).to_native()


def per_row(arguments: dict[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Keyword arguments, with those that have an item for each row cut down to `rows`."""
    return {
        name: np.asarray(value)[rows] if np.shape(value)[:1] == (n_rows,) else value
        for name, value in arguments.items()
    }
