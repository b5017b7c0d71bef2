"""Checks of arrays and column names, with scikit-learn's outcomes but without importing it.

The messages keep the phrases that scikit-learn's estimator checks, and its users, look for.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._engine.ranks import Matrix
from .._warnings import warn

_KEPT_TYPES = tuple(map(np.dtype, (np.float64, np.float32, np.int64, np.int32, np.uint8)))
_MOST_NAMES_LISTED = 5


def is_sparse(X: Any) -> bool:
    """No sparse matrix exists before SciPy's module is loaded, so this never loads it."""
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return issparse is not None and issparse(X)


def sparse_refusal(estimator_name: str) -> TypeError:
    return TypeError(
        f"This {estimator_name} does not take sparse input; use X.toarray(), or a forest, bagging "
        "or AdaBoost of trees."
    )


def number_matrix(X: Any) -> Matrix:
    """A 2-D array of numbers, which may be NaN or infinite; or a finite, canonical CSR array."""
    if not is_sparse(X):
        dtype = getattr(X, "dtype", None)
        is_kept = isinstance(dtype, np.dtype) and dtype in _KEPT_TYPES
        return checked_array(X, "X", None if is_kept else np.float64)
    from scipy.sparse import csr_array

    _check_real(X)
    _check_shape(X, "X", least_ndim=2)
    matrix = csr_array(X.asformat("csr").astype(np.float64))
    check_finite(matrix.data, "X")
    matrix.check_format()  # kernels trust its indexes
    matrix.sum_duplicates()
    return matrix


def checked_array(data: Any, name: str, dtype: Any = None, least_ndim: int = 2) -> np.ndarray:
    """A dense, real array of up to two axes, none of them empty."""
    if isinstance(data, np.matrix):
        raise TypeError(f"np.matrix is not supported; convert {name} with np.asarray.")
    if is_sparse(data):
        raise TypeError(
            f"Sparse data was passed for {name}, but dense data is required; use .toarray()."
        )
    _check_real(data)
    if any(map(_is_nullable_number, _types_of(data))):
        data = data.astype(dtype or np.float64)  # pandas' NA becomes NaN
    array = np.asarray(data, dtype)
    _check_real(array)
    _check_shape(array, name, least_ndim)
    return array


def check_finite(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        too_large = f"infinity or a value too large for {array.dtype!r}"
        raise ValueError(f"Input {name} contains {'NaN' if np.isnan(array).any() else too_large}.")
    return array


def check_names(found: Sequence[str] | None, expected: Any, estimator_name: str) -> None:
    """Of a table to predict on. It is only a warning if one of the two tables has no names."""
    if found is None or expected is None:
        if found is not None:
            warn(f"X has feature names, but {estimator_name} was fitted without feature names")
        elif expected is not None:
            warn(
                f"X does not have valid feature names, but {estimator_name} was fitted with "
                "feature names"
            )
    elif list(found) != list(expected):
        unseen = _listed("unseen at fit time", set(found) - set(expected))
        missing = _listed("seen at fit time, yet now missing", set(expected) - set(found))
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (unseen + missing or "Feature names must be in the same order as they were in fit.\n")
        )


def _listed(heading: str, names: set[str]) -> str:
    shown = sorted(names)[:_MOST_NAMES_LISTED] + ["..."] * (len(names) > _MOST_NAMES_LISTED)
    return f"Feature names {heading}:\n" + "".join(f"- {one}\n" for one in shown) if names else ""


def _types_of(data: Any) -> list[Any]:
    is_pandas_frame = hasattr(data, "iloc") and data.ndim == 2
    return list(data.dtypes) if is_pandas_frame else [getattr(data, "dtype", None)]


def _is_nullable_number(dtype: Any) -> bool:
    """Whether it is one of pandas' own types of numbers or flags."""
    if isinstance(dtype, np.dtype) or hasattr(dtype, "subtype"):  # the second is sparse
        return False
    if hasattr(dtype, "categories"):
        return dtype.categories.inferred_type == "boolean"
    return getattr(dtype, "kind", None) in ("b", "i", "u", "f")


def _check_real(data: Any) -> None:
    if any(getattr(dtype, "kind", None) == "c" for dtype in _types_of(data)):
        raise ValueError("Complex data not supported; give its two parts a column each.")


def _check_shape(array: Any, name: str, least_ndim: int) -> None:
    if array.ndim < least_ndim == 2:
        raise ValueError(
            f"Expected 2D array, got {'1D' if array.ndim else 'scalar'} array instead. Reshape "
            "your data either using array.reshape(-1, 1) if your data has a single feature or "
            "array.reshape(1, -1) if it contains a single sample."
        )
    if array.ndim == 0:
        raise TypeError(f"{name} should have at least 1 dimension, but is the scalar {array!r}.")
    if array.ndim > 2:
        raise ValueError(f"Found array with dim {array.ndim}, while dim <= 2 is required.")
    for size, noun in zip(array.shape, ("sample", "feature"), strict=False):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {noun}(s) (shape={array.shape}) while a minimum of 1 is "
                "required."
            )
