"""A training table, its targets and its weights, as the arrays that the engine learns from."""

from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import require
from .._engine.ranks import Encoding, Matrix, rank_matrix
from .._runtime.threads import thread_count
from .checks import is_sparse, sparse_refusal
from .schema import Schema
from .targets import HEAVIEST, Targets, class_weights, row_weights


class TrainingSet(NamedTuple):
    schema: Schema
    targets: Targets
    X: Matrix
    y: np.ndarray  # (rows, outputs) numbers, or class numbers
    weights: np.ndarray
    kept: np.ndarray  # the rows with weight; the engine knows only these
    sample_weight: np.ndarray | None = None  # `weights` before `class_weight`

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @property
    def kept_rows(self) -> Matrix:
        return self.of_kept(self.X)

    def of_kept(self, of_rows: Matrix) -> Matrix:
        """No copy is made if all rows are kept."""
        return of_rows if len(self.kept) == self.n_rows else of_rows[self.kept]

    def sample_weight_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.sample_weight is None else self.sample_weight[rows]

    def ranked(self, n_jobs: int | None, encoding: Encoding) -> Any:
        is_categorical = self.schema.n_categories > 0
        return rank_matrix(self.kept_rows, is_categorical, thread_count(n_jobs), encoding)


class DistantSet(TrainingSet):
    """Its `X` stands for rows that other machines hold, who have dropped those without weight."""

    @property
    def kept_rows(self) -> Matrix:
        return self.X


class InputSpec(NamedTuple):
    """What an estimator takes for training, and how it reads that."""

    name: str  # the estimator's class, for messages
    is_classifier: bool
    takes_sparse: bool
    takes_several_outputs: bool
    categorical_features: Any
    class_weight: Any

    def read(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        if not self.takes_sparse and is_sparse(X):
            raise sparse_refusal(self.name)
        schema, matrix = Schema.learn(X, self.categorical_features)
        targets, y = Targets.learn(y, matrix.shape[0], self.is_classifier)
        self.check_outputs(y.shape[1])
        weights = given = row_weights(sample_weight, len(y))
        if self.class_weight is not None:
            with np.errstate(over="ignore"):
                weights = weights * class_weights(self.class_weight, targets, y, weights)
            require(weights.max() <= HEAVIEST, f"With class_weight, a weight passes {HEAVIEST}.")
        require(weights.any(), "Every row has a weight of zero; at least one needs more.")
        return TrainingSet(schema, targets, matrix, y, weights, np.flatnonzero(weights), given)

    def check_outputs(self, n_outputs: int) -> None:
        if n_outputs > 1 and not self.takes_several_outputs:
            raise ValueError(f"{self.name} takes one target, but y has {n_outputs}.")
