"""Predicting partition by partition."""

from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask import is_dask_collection
from dask.delayed import Delayed

from .._estimator import model_of
from .._models.base import TableModel
from .._runtime.threads import on_one_thread
from ._partitions import in_whole_rows
from ._workers import shipped


def predictions(model: Any, X: Any) -> Any:
    targets = model_of(model, TableModel).targets
    if not is_dask_collection(X):
        return model.predict(X)
    n_outputs = len(targets.names)
    if targets.classes:
        empty = targets.labels(np.empty((0, n_outputs), np.intp))
    else:
        empty = np.empty((0, n_outputs) if n_outputs > 1 else 0)
    names = [name or index for index, name in enumerate(targets.names)]
    method = _LazyMethod("predict", None, empty, names if n_outputs > 1 else targets.names)
    return method.over(X, shipped(model))


def probabilities(model: Any, X: Any) -> Any:
    classes = model_of(model, TableModel).targets.classes
    if not hasattr(model, "predict_proba"):
        raise TypeError(f"This {type(model).__name__} gives no probabilities; use predict.")
    if not is_dask_collection(X):
        return model.predict_proba(X)
    copy, is_single = shipped(model), len(classes) == 1
    by_output = [
        _LazyMethod(
            "predict_proba", None if is_single else output, np.empty((0, len(one))), one.tolist()
        ).over(X, copy)
        for output, one in enumerate(classes)
    ]
    return by_output[0] if is_single else by_output


class _LazyMethod:
    """A method of the model, or one `output` of it. `empty` is its result for no rows."""

    def __init__(
        self, method: str, output: int | None, empty: np.ndarray, names: list[Any]
    ) -> None:
        self.method, self.output, self.empty, self.names = method, output, empty, names

    def over(self, X: Any, model: Delayed) -> Any:
        X = in_whole_rows(X)
        if not isinstance(X, da.Array):
            return X.map_partitions(self._for_frame, model, meta=self._for_frame(X._meta, None))
        return X.map_blocks(
            self._for_rows,
            model,
            drop_axis=[1] if self.empty.ndim == 1 else [],
            chunks=(X.chunks[0], *self.empty.shape[1:]),
            meta=self.empty,
        )

    def _for_rows(self, rows: Any, model: Any) -> np.ndarray:
        if rows.shape[0] == 0:
            return self.empty
        with on_one_thread():
            results = getattr(model, self.method)(rows)
        return results if self.output is None else results[self.output]

    def _for_frame(self, frame: Any, model: Any) -> Any:
        results = self._for_rows(frame, model)
        # Left to pandas, the type of text would depend on whether a partition has rows.
        dtype = object if results.dtype.kind in "OU" else None
        if results.ndim == 1:
            return pd.Series(results, frame.index, dtype, self.names[0])
        return pd.DataFrame(results, frame.index, self.names, dtype)
