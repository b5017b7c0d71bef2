"""A user's signals, in any of their usual shapes, as checked `Sequences`."""

from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import require, starts_of
from .._engine.sequences.batch import Sequences
from .._engine.sequences.features import MOST_CHANNELS, MOST_VALUES
from .checks import checked_array, is_sparse

_LARGEST = 1e100
_SHAPES = "(cases, length), (cases, channels, length), or a list of cases of any lengths"


class GivenSequences(NamedTuple):
    sequences: Sequences
    channel_names: list[str] | None = None  # of cases that are data frames
    width: int | None = None  # if they came as the rows of a table


def read_sequences(X: Any) -> GivenSequences:
    """NaN is a gap. At the end of a case, in all its channels, it is padding."""
    if is_sparse(X):
        raise TypeError("Sequences cannot be sparse; use X.toarray().")
    holds_arrays = isinstance(X, list | tuple) or (
        getattr(X, "ndim", 0) == 1 and getattr(X, "dtype", None) == np.dtype(object)
    )
    if holds_arrays and len(X) and np.ndim(next(iter(X))):
        given = _of_cases(list(X))
    else:
        X = X if hasattr(X, "ndim") else np.asarray(X)
        require(X.ndim <= 3, f"X has the shape {X.shape}; give {_SHAPES}.")
        n_channels = X.shape[1] if X.ndim == 3 else 1
        rows = _numbers(np.reshape(X, (len(X) * n_channels, X.shape[2])) if X.ndim == 3 else X)
        n_cases, length = len(rows) // n_channels, rows.shape[1]
        values = rows.reshape(n_cases, n_channels, length).swapaxes(0, 1).reshape(n_channels, -1)
        sequences = Sequences(values, np.arange(n_cases + 1) * length)
        given = GivenSequences(sequences, None, length if X.ndim == 2 else None)
    return given._replace(sequences=_checked(_without_padding(given.sequences)))


def _of_cases(cases: list[Any]) -> GivenSequences:
    """A data frame has a row for each step, and an array one for each channel."""
    columns = [list(map(str, getattr(case, "columns", ()))) for case in cases]
    for index, case in enumerate(cases):
        require(
            np.size(case) and np.ndim(case) in (1, 2),
            f"Case {index} has the shape {np.shape(case)}; give (length,) or (channels, length).",
        )
        require(columns[index] == columns[0], f"Cases 0 and {index} have different columns.")
        try:
            values = np.atleast_2d(_numbers(case, least_ndim=1))
        except (TypeError, ValueError) as error:
            advice = "; leave out columns of times and text" if columns[0] else ""
            raise ValueError(f"Case {index} must hold only numbers{advice}.") from error
        cases[index] = values.T if columns[0] else values
        if len(cases[index]) != len(cases[0]):
            raise ValueError(
                f"Cases 0 and {index} have the shapes {cases[0].shape} and {cases[index].shape}; "
                "give each as (channels, length), with the same channels."
            )
    return GivenSequences(Sequences.joined(cases), columns[0] or None)


def _numbers(values: Any, least_ndim: int = 2) -> np.ndarray:
    if np.ma.is_masked(values):
        values = values.astype(np.float64).filled(np.nan)
    is_narrow = getattr(values, "dtype", None) == np.dtype(np.float32)
    return checked_array(values, "X", np.float32 if is_narrow else np.float64, least_ndim)


def _without_padding(sequences: Sequences) -> Sequences:
    values, starts = sequences
    is_known = ~np.isnan(values).all(axis=0)
    if is_known[starts[1:] - 1].all():
        return sequences
    steps = np.arange(starts[-1]) - starts[:-1].repeat(sequences.lengths)
    lengths = np.maximum.reduceat((steps + 1) * is_known, starts[:-1])
    require(lengths.all(), f"Case {lengths.argmin()} has only missing values; leave it out.")
    return Sequences(values[:, steps < lengths.repeat(sequences.lengths)], starts_of(lengths))


def _checked(sequences: Sequences) -> Sequences:
    values, longest = sequences.values, int(sequences.lengths.max())
    if len(values) > MOST_CHANNELS:
        raise ValueError(
            f"X has {len(values):,} channels, past the limit of {MOST_CHANNELS:,}; give {_SHAPES}."
        )
    if len(values) * longest > MOST_VALUES:
        raise ValueError(
            f"A case has {len(values) * longest:,} values, past the limit of {MOST_VALUES:,}; "
            "cut it into windows."
        )
    largest = max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None)))
    require(largest < _LARGEST, "X contains infinity or a value too large; mark gaps with NaN.")
    return sequences
