"""The out-of-bag votes that a fit leaves among an estimator's results."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._data.targets import Targets
from .._engine.arrays import row_blocks
from .._engine.sparse_rows import SparseRows

SPARSE_SHARES = "_oob_shares"  # in the place of `oob_decision_function_`, if that is mostly zeros


def out_of_bag_votes(
    results: Mapping[str, Any], targets: Targets
) -> tuple[int, Iterator[np.ndarray]] | None:
    """The number of training rows; and blocks of their values, or of all outputs' class shares.

    None if the fit kept no votes.
    """
    if (shares := results.get(SPARSE_SHARES)) is not None:
        blocks = row_blocks(shares.n_rows, shares.width)
        return shares.n_rows, (dense_shares(shares, rows) for rows in blocks)
    votes = results.get("oob_decision_function_" if targets.classes else "oob_prediction_")
    if votes is None:
        return None
    if len(targets.classes) > 1:
        votes = np.hstack([votes[:, : len(own), at] for at, own in enumerate(targets.classes)])
    return len(votes), iter([votes.reshape(len(votes), -1)])


def dense_shares(shares: SparseRows, rows: slice = slice(None)) -> np.ndarray:
    """A row without a vote is NaN."""
    dense = shares.dense(rows)
    dense[np.diff(shares.starts)[rows] == 0] = np.nan
    return dense
