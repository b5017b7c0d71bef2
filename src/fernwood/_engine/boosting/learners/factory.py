"""Makes weak learners, encoding the training rows once in the form that each reads."""

from dataclasses import dataclass, replace

import numpy as np

from ...categories import BOOSTING_SIGNAL_MARGIN
from ...ranks import rank_matrix
from ...trees.grow.builder import TreeParams
from ..inputs import Inputs, Standardizer
from ..runs import count_rows
from .binning import BinnedColumns
from .shapes import DrawMatrices, PoolLearner, order_by_value
from .stumps import StumpLearner
from .trees import TreeLearner


@dataclass(frozen=True)
class LearnerFactory:
    inputs: Inputs
    n_categories: np.ndarray
    weights: np.ndarray
    criterion: int  # a place in CRITERIA
    regresses: bool  # the targets are other numbers than -1 and 1
    n_threads: int

    @property
    def n_rows(self) -> float:
        return count_rows(self.weights)

    def binned(self) -> BinnedColumns:
        return BinnedColumns(self.inputs.columns, self.n_categories, self.n_threads)

    def standardized(self) -> Inputs:
        inputs = self.inputs
        inputs.standardizer = Standardizer.learn(inputs.columns, self.n_categories, self.weights)
        vars(inputs).pop("coordinates", None)  # of the fit that a trial was copied from
        return inputs

    def stumps(self) -> StumpLearner:
        return StumpLearner(self.binned(), self.criterion, self.regresses)

    def trees(self, params: TreeParams) -> TreeLearner:
        X = self.inputs.X if self.inputs.is_sparse else self.inputs.columns.T
        table = rank_matrix(X, self.n_categories > 0, self.n_threads, params.encoding)
        params = replace(params, signal_margin=BOOSTING_SIGNAL_MARGIN)
        return TreeLearner(table, self.inputs, params, self.regresses)

    def pool(self, draw: DrawMatrices, norm: int, n_candidates: int, max_axes: int) -> PoolLearner:
        inputs = self.standardized()
        order = order_by_value(inputs.coordinates)
        return PoolLearner(
            inputs, order, draw, norm, n_candidates, max_axes, self.criterion, self.n_threads
        )
