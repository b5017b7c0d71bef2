"""The parameters that single trees and forests share, and their translation for the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from .._data.training_set import TrainingSet
from .._engine.trees.grow.builder import TreeBuilder, TreeParams
from .._engine.trees.split.criterion import ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, SQUARED_ERROR
from .._parameters import count_of, feature_count

CLASS_CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}
REGRESSION_CRITERIA = {
    "squared_error": SQUARED_ERROR,
    "friedman_mse": SQUARED_ERROR,  # scikit-learn's older name for the same splits
    "absolute_error": ABSOLUTE_ERROR,
    "poisson": POISSON,
}


@dataclass(frozen=True)
class TreeSpec:
    """An estimator's tree parameters as the user gave them; a limit may be a share of the table."""

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    max_p_value: float | None = None  # this and the next are for single trees only
    mdl_pruning: bool = False

    @classmethod
    def of(cls, estimator: Any) -> Self:
        names = (field.name for field in fields(cls))
        return cls(**{name: getattr(estimator, name) for name in names if hasattr(estimator, name)})

    @property
    def by_entropy(self) -> bool:
        return CLASS_CRITERIA.get(self.criterion) == ENTROPY

    @property
    def keeps_node_costs(self) -> bool:
        """Whether inner nodes' values must be stored, as they are no sums of their leaves'."""
        return self.criterion in ("absolute_error", "poisson") or self.monotonic_cst is not None

    def n_candidates(self, n_columns: int) -> int:
        return feature_count(self.max_features, n_columns)

    def params(self, method: int, n_rows: int, n_columns: int) -> TreeParams:
        """For a table of this size, without the monotonic constraints."""
        return TreeParams(
            method,
            criterion=(CLASS_CRITERIA | REGRESSION_CRITERIA)[self.criterion],
            n_candidates=self.n_candidates(n_columns),
            max_depth=count_of(self.max_depth, n_rows),
            max_leaf_nodes=count_of(self.max_leaf_nodes or 0, n_rows),
            min_samples_split=count_of(self.min_samples_split, n_rows),
            min_samples_leaf=count_of(self.min_samples_leaf, n_rows),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
            ccp_alpha=float(self.ccp_alpha),
            max_p_value=self.max_p_value,
            mdl_pruning=self.mdl_pruning,
        )

    def builder(
        self, data: TrainingSet, method: int, n_jobs: int | None, n_columns: int | None = None
    ) -> TreeBuilder:
        """`n_columns` is how many of the table's each tree may use; by default all."""
        y, signs = data.of_kept(data.y), monotonic_signs(self.monotonic_cst, data)
        if self.criterion == "poisson" and (y.min() < 0 or y.max() == 0):
            raise ValueError("Poisson regression needs y that is not negative, and not all 0.")
        params = self.params(method, data.n_rows, n_columns or data.X.shape[1])
        params = replace(params, monotonic_cst=signs)
        return TreeBuilder(
            data.ranked(n_jobs, params.encoding), y, data.targets.class_starts, params
        )


def with_tree_tags(tags: Any, criterion: str) -> Any:
    """scikit-learn's tags, saying what trees and forests take."""
    tags.target_tags.multi_output = tags.input_tags.sparse = True
    tags.target_tags.positive_only = criterion == "poisson"
    return tags


def monotonic_signs(monotonic_cst: Any, data: TrainingSet) -> np.ndarray | None:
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
