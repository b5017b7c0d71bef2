"""The additive model that boosting learns, and a quick predictor for one made of stumps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, read_only, unsigned
from ..._runtime.threads import checkpoint, run_all, thread_count
from ..trees.predict.single_tree import is_above
from .inputs import Inputs
from .partitions import Partition, TreePartition

_ROWS_A_BLOCK = 128
_TESTS_A_TASK = 2_000_000
_TESTS_A_ROW = 30  # what fetching a row costs


class Member(NamedTuple):
    partition: Partition
    values: np.ndarray | None  # of its leaves; without them, `apply` gives the outputs
    error: float  # weighted, in its own round

    def outputs(self, inputs: Inputs) -> np.ndarray:
        leaves = self.partition.apply(inputs)
        return leaves if self.values is None else self.values.take(leaves)


class AdditiveModel(NamedTuple):
    """What a run has learned. Its score is the sum of the members' outputs times their steps."""

    members: list[Member]
    steps: np.ndarray

    def truncated(self, n_rounds: int) -> "AdditiveModel":
        return AdditiveModel(self.members[:n_rounds], self.steps[:n_rounds])


class StumpPredictor(NamedTuple):
    """Stumps on numbers, each of which is one vectorised comparison down a column."""

    columns: np.ndarray  # that any stump reads
    places: np.ndarray  # of each stump: its column among those
    thresholds: np.ndarray
    missing_left: np.ndarray
    terms: np.ndarray  # (stumps, 2): what it adds on the left and on the right
    owners: np.ndarray  # and to which model's score

    @classmethod
    def of(cls, additive_models: Sequence[AdditiveModel]) -> "StumpPredictor | None":
        """None unless every member is such a stump."""
        stumps = []
        for index, additive in enumerate(additive_models):
            for (partition, values, _), step in zip(*additive, strict=True):
                if not isinstance(partition, TreePartition) or partition.n_leaves != 2:
                    return None
                if len((splits := partition.tree.splits).categories):
                    return None
                test = splits.column[0], splits.threshold[0], splits.missing_left[0]
                stumps.append((*test, step * values, index))
        columns, thresholds, missing_left, terms, owners = map(np.array, zip(*stumps, strict=True))
        read, places = np.unique(columns, return_inverse=True)
        return cls(read, places, thresholds, missing_left, terms, owners)

    def totals(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """The (rows, additive models) scores."""
        totals = np.empty((len(X), self.owners[-1] + 1))
        step = max(_ROWS_A_BLOCK, _TESTS_A_TASK // (len(self.places) + _TESTS_A_ROW))

        def add_from(first: int) -> None:
            checkpoint()
            block = np.empty((len(self.columns), _ROWS_A_BLOCK))
            rows = read_only(X[first : first + step], np.float64)
            _add_stumps(self, rows, block, own := np.zeros((totals.shape[1], len(rows))))
            totals[first : first + step] = own.T

        run_all(add_from, range(0, len(X), step), thread_count(n_jobs))
        return totals


@kernel
def _add_stumps(
    stumps: StumpPredictor, X: np.ndarray, block: np.ndarray, totals: np.ndarray
) -> None:
    """Add to the (models, rows) totals. `block` is scratch space."""
    for first in range(0, len(X), _ROWS_A_BLOCK):
        size = min(_ROWS_A_BLOCK, len(X) - first)
        for row in range(size):
            for place in range(len(stumps.columns)):
                block[place, row] = X[unsigned(first + row), unsigned(stumps.columns[place])]
        for stump in range(len(stumps.places)):
            values = block[stumps.places[stump]]
            scores = totals[stumps.owners[stump], first:]
            threshold, missing_left = stumps.thresholds[stump], stumps.missing_left[stump]
            left, right = stumps.terms[stump, 0], stumps.terms[stump, 1]
            for row in range(size):
                scores[row] += right if is_above(values[row], threshold, missing_left) else left
