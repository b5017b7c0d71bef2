"""Making Fernwood's trees and forests pass for scikit-learn's in the tools that inspect those."""

from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import RegressorMixin
from sklearn.tree._tree import Tree

from ..._data.checks import number_matrix
from ..._engine.trees.predict.single_tree import partial_dependence
from ..._models.tree_ensemble import TreeEnsemble

_LEAF, _UNDEFINED = -1, -2
_ADVICE = "use fw.explain for SHAP values, fw.export for Treelite or ONNX"


def register(module: ModuleType, *classes: Any) -> None:
    """Make each a virtual subclass of its namesake, as `plot_tree` and `export_text` demand."""
    for own in classes:
        getattr(module, own.__name__).register(own)
        if issubclass(own, RegressorMixin):  # `partial_dependence` then calls this on it
            own._compute_partial_dependence_recursion = _partial_dependence


def _partial_dependence(estimator: Any, grid: Any, target_features: Any) -> np.ndarray:
    model, totals = estimator._model, np.zeros(len(grid))
    matrix = model.schema.encode_grid(grid, target_features)
    for index in range(len(model.trees)):
        TreeView(model.one_tree(index)).compute_partial_dependence(matrix, target_features, totals)
    return totals / len(model.trees)


class TreeView:
    """scikit-learn's `tree_`: read-only arrays with an item for each node, breadth first.

    Its methods take a matrix of numbers, in which a category is its index among the sorted ones.
    """

    def __init__(self, model: TreeEnsemble) -> None:
        self._model, self._tree, targets = model, model.trees[0], model.targets
        splits, statistics = self._tree.splits, model.statistics(self._tree)
        self.node_count = self.capacity = len(splits.is_split)
        self.n_leaves, self.max_depth = len(splits.column) + 1, int(splits.depths()[-1])
        self.n_features, self.n_outputs = len(model.schema.kinds), len(targets.names)
        self.n_classes = _frozen(np.array(list(map(len, targets.classes)) or [1] * self.n_outputs))
        self.max_n_classes = int(self.n_classes.max())

        lefts = np.arange(1, self.node_count, 2)
        self.children_left = self._of_splits(lefts, _LEAF)
        self.children_right = self._of_splits(lefts + 1, _LEAF)
        self.feature = self._of_splits(splits.column.astype(np.intp), _UNDEFINED)
        self.missing_go_to_left = self._of_splits(splits.missing_left.view(np.uint8), 0)
        self.split_kind = self._of_splits((splits.n_categories > 0).astype(np.int8), _LEAF)
        self.n_node_samples = _frozen(statistics.n_rows)
        self.weighted_n_node_samples = _frozen(statistics.weights)
        with np.errstate(over="ignore"):
            self.impurity = _frozen(statistics.impurities * statistics.unit * statistics.unit)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """shap asks `isinstance`, and `Tree` takes no virtual subclasses."""
        return Tree if self._suits_float32 else TreeView

    def __reduce__(self) -> tuple[type, tuple[TreeEnsemble]]:
        return TreeView, (self._model,)

    def __repr__(self) -> str:
        hint = "" if self._suits_float32 else f" that float32 cannot follow; {_ADVICE}"
        return f"<Fernwood tree of {self.node_count:,} nodes{hint}>"

    @cached_property
    def threshold(self) -> np.ndarray:
        """Exact for float64 values."""
        splits = self._tree.splits
        if len(splits.categories):
            raise ValueError(
                f"This tree splits categories by subsets, which no threshold can state; {_ADVICE}, "
                "and fw.describe or fw.plot.tree to see it."
            )
        return self._of_splits(splits.threshold, _UNDEFINED)

    @cached_property
    def value(self) -> np.ndarray:
        """(nodes, outputs, classes) shares, or (nodes, outputs, 1) predictions."""
        targets = self._model.targets
        values = self._tree.node_values(targets.width)
        if not targets.classes:
            return _frozen(values[:, :, None])
        padded = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        for output, shares in enumerate(targets.by_output(targets.shares(values))):
            padded[:, output, : shares.shape[1]] = shares
        return _frozen(padded)

    def apply(self, X: Any) -> np.ndarray:
        return self._model.leaves(self._matrix(X))[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> csr_matrix:
        return self._model.paths(self._matrix(X))[0]

    def compute_node_depths(self) -> np.ndarray:
        return self._tree.splits.depths() + 1

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        if normalize:
            return self._model.importances()
        statistics = self._model.statistics(self._tree)
        gains = statistics.gains * statistics.unit * statistics.unit
        return np.bincount(self._tree.splits.column, gains, self.n_features)

    def compute_partial_dependence(self, X: Any, target_features: Any, out: np.ndarray) -> None:
        """Adds to `out`."""
        grid, columns = np.array(X, np.float64, order="C"), np.asarray(target_features, np.int64)
        if grid.shape[1:] != columns.shape:
            raise ValueError("The grid needs a column for each of target_features.")
        weights, values = np.array(self.weighted_n_node_samples), np.array(self.value[:, 0, 0])
        out += partial_dependence(self._tree.splits, weights, values, grid, columns)

    @cached_property
    def _suits_float32(self) -> bool:
        """shap rounds values to float32, which carries some across any but a short threshold."""
        thresholds = self._tree.splits.threshold
        finite = thresholds[np.isfinite(thresholds)]
        return bool(
            set(self._model.schema.kinds) == {"number"}
            and (np.abs(finite) < 2**22).all()
            and (finite.astype(np.float32) == finite).all()
        )

    def _matrix(self, X: Any) -> Any:
        matrix = number_matrix(X)
        if matrix.shape[1] != self.n_features:
            raise ValueError(f"X has {matrix.shape[1]} columns, and needs {self.n_features}.")
        return matrix

    def _of_splits(self, items: np.ndarray, at_leaves: int) -> np.ndarray:
        spread = np.full(self.node_count, at_leaves, items.dtype)
        spread[self._tree.splits.is_split] = items
        return _frozen(spread)


def _frozen(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.setflags(write=False)
    return view
