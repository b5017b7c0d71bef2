"""Reading `monotonic_cst`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.training_set import TrainingSet


def column_signs(monotonic_cst: Any, data: TrainingSet) -> np.ndarray | None:
    """1, -1 or 0 for each column, if there are constraints."""
    if monotonic_cst is None:
        return None
    names = data.schema.labels
    if isinstance(monotonic_cst, Mapping):
        if unknown := [name for name in monotonic_cst if name not in names]:
            raise ValueError(f"monotonic_cst names {unknown[0]!r}, which is not a column of X.")
        monotonic_cst = [monotonic_cst.get(name, 0) for name in names]
    signs = np.asarray(monotonic_cst)
    if len(data.targets.names) > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if data.targets.width > 2:
        raise ValueError("Monotonicity constraints are not supported with multiclass targets.")
    if signs.shape != (len(names),):
        raise ValueError(f"monotonic_cst has shape {signs.shape}, but X has {len(names)} columns.")
    if wrong := [sign for sign in signs.tolist() if sign not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst may hold only -1, 0 and 1, but has {wrong[0]!r}.")
    if len(unordered := np.flatnonzero((signs != 0) & (data.schema.n_categories > 0))):
        raise ValueError(
            f"Column {names[unordered[0]]!r} holds categories, which have no order; give it 0 in "
            "monotonic_cst, or turn it into numbers."
        )
    return signs.astype(np.int64)
