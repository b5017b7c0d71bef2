"""The checks of arrays and names come out as scikit-learn's do."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import sklearn.tree
from sklearn.utils import check_array

import fernwood as fw
from fernwood._data.checks import check_finite, checked_array, number_matrix

GRID = np.arange(6.0).reshape(3, 2)


def outcome(function, *arguments, **keywords):
    """The kind of error or the result, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments, **keywords)
        except (ValueError, TypeError) as error:
            return type(error)
    result = result.toarray() if sp.issparse(result) else result
    return result.dtype, repr(result.tolist()), [str(one.message) for one in caught]


@pytest.mark.parametrize(
    "X",
    [
        *(
            GRID.astype(dtype)
            for dtype in ("f4", "f2", ">f8", "i8", "i1", "u1", "?", "O", "U", "c8")
        ),
        *(GRID[0], GRID[None], GRID[:0], GRID[:, :0], GRID.view(np.matrix), np.ma.array(GRID)),
        *([[1, None]], [[1, 2], [3]], [["a"]], [[{}]], [[1j]], [[np.inf]], 3, None, pd.Series([1])),
        *(sp.coo_array(GRID.astype(int)), sp.dok_matrix(GRID), sp.csc_array(GRID[:0])),
        *(sp.csr_array(GRID * 1j), sp.csr_array([[np.nan]]), sp.coo_array(GRID[0])),
    ],
)
def test_a_matrix_is_read_or_refused_as_by_check_array(X):
    if sp.issparse(X):
        expected = outcome(check_array, X, "csr", dtype=np.float64)
    else:
        kept = [np.float64, np.float32, np.int64, np.int32, np.uint8]
        expected = outcome(check_array, X, dtype=kept, ensure_all_finite=False)
    assert outcome(number_matrix, X) == expected


@pytest.mark.parametrize("dtype", [None, np.float64])
@pytest.mark.parametrize(
    "y",
    [
        *(pd.Series([0, 1], dtype=one) for one in ("Int8", "boolean", "Float32", "int64[pyarrow]")),
        *(pd.Series([0, 1], dtype=one) for one in ("bool", "category", "Sparse[int]", "string")),
        *(pd.Series([True, False], dtype="category"), pd.Series([1, None], dtype="Int64")),
        *(pd.DataFrame({"a": [0, 1]}, dtype=one) for one in ("Int64", "int8", "bool", "object")),
        *(pd.array([0, 1]), pd.Index([0, 1]), pl.Series([0, 1]), pl.Series([1, None])),
        *(pl.DataFrame({"a": [0, 1]}), pa.array([0, 1]), range(2), ["a", "b"], [np.inf], [], 1),
        *(np.array([1j]), np.zeros((1, 1, 1)), sp.csr_array(GRID), np.arange(2).astype("M8[D]")),
    ],
)
def test_targets_are_read_or_refused_as_by_check_array(y, dtype):
    found = outcome(lambda: check_finite(checked_array(y, "y", dtype, least_ndim=1), "y"))
    assert found == outcome(check_array, y, dtype=dtype, ensure_2d=False)


@pytest.mark.parametrize("stated", ["as fitted", None, np.array(["b", "a"], object)])
@pytest.mark.parametrize("given", [None, ["a", "b"], ["b", "a"], ["a", "c"], [0, 1], ["a", 1]])
@pytest.mark.parametrize("trained", [None, ["a", "b"]])
def test_column_names_are_checked_against_feature_names_in(trained, given, stated):
    outcomes = []
    for library in (fw, sklearn.tree):
        tree = library.DecisionTreeRegressor(max_depth=1)
        tree.fit(pd.DataFrame(GRID[:, [0, 0]], columns=trained), [0, 0, 1])
        if not isinstance(stated, str):
            tree.feature_names_in_ = stated
        X = GRID[:, [0, 0]].tolist()
        outcomes.append(outcome(tree.predict, pd.DataFrame(X, columns=given) if given else X))
    assert outcomes[0] == outcomes[1]
