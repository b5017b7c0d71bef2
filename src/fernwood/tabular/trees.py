"""Single decision trees."""

from typing import Any, Self

import numpy as np
import sklearn.tree
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from .._engine.arrays import require
from .._engine.trees.grow.pruning import pruning_path
from .._engine.trees.split.splitter import EXACT, RANDOM
from .._parameters import estimator
from .._runtime.progress import progress
from .._runtime.rng import new_rng
from ._sklearn.callbacks import watched
from ._sklearn.tree_view import TreeView
from ._tree_base import TreeClassifier, TreeModel, TreeRegressor

_NOT_METADATA = {"check_input": UNUSED}


@estimator
class DecisionTree(TreeModel):
    splitter: str = "best"
    max_p_value: float | None = None
    mdl_pruning: bool = False

    # scikit-learn's `check_input` is accepted everywhere, but input is always checked.
    __metadata_request__fit = __metadata_request__predict = _NOT_METADATA

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Learn from `X` (rows, columns) and `y` (rows,) or (rows, outputs)."""
        data = self._training_set(X, y, sample_weight)
        method = EXACT if self.splitter == "best" else RANDOM
        with progress("Growing a tree", 1, self.verbose) as advance:
            trainer = self._trainer(data, method, data.X.shape[1], self.n_jobs)
            tree = trainer.grow_tree(data.weights[data.kept], new_rng(self._seeds(1)[0]))
            advance()
        return self._adopt(self._assemble(data.schema, data.targets, [tree]), {})

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The number of the node in which each row ends. Nodes are numbered level by level."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """A sparse (rows, nodes) matrix with a 1 at each node that a row passes."""
        return self._model.paths(self._model.encode(X))[0]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree loses a subtree, and its `impurities` at each."""
        fitted = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._model
        alphas, impurities = pruning_path(
            fitted.trees[0].splits, fitted.statistics(fitted.trees[0])
        )
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """The number of splits on the longest way from the root to a leaf."""
        return int(self._model.trees[0].splits.depths()[-1])

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._model.trees[0].leaves.n_rows)

    @property
    def max_features_(self) -> int:
        """The number of columns that a node tried."""
        return self._model.n_candidates

    @property
    def tree_(self) -> TreeView:
        """The nodes as read-only arrays, under the names that scikit-learn gives them."""
        fitted = self._model
        if "tree_" not in fitted.cache:
            fitted.cache["tree_"] = TreeView(fitted)
        return fitted.cache["tree_"]

    def _pruning(self) -> dict[str, Any]:
        return {"max_p_value": self.max_p_value, "mdl_pruning": self.mdl_pruning}

    def _check_loaded(self) -> None:
        require(len(self._model.trees) == 1, "a single tree holds several")


@estimator
class DecisionTreeClassifier(TreeClassifier, DecisionTree):
    """A classification tree that finds the exact best cut of every column.

    Takes scikit-learn's parameters, and these:

    categorical_features : names, positions or flags of further columns to split by subsets.
        Text and category columns of a data frame always are.
    max_p_value : stop where a split is not significant at this level, such as 0.05.
    mdl_pruning : prune by minimum description length.
    n_jobs : threads for ranking columns and for prediction; None means all.

    >>> tree = DecisionTreeClassifier(categorical_features=[0], max_depth=1)
    >>> tree.fit([[0], [1], [2], [3]], ["even", "odd", "even", "odd"]).predict([[2]]).tolist()
    ['even']
    """

    __metadata_request__predict_proba = _NOT_METADATA

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The likeliest class of each row: shape (rows,), or (rows, outputs)."""
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Shape (rows, classes), in the order of `classes_`; a list of them for several outputs."""
        return super().predict_proba(X)


@estimator
class DecisionTreeRegressor(TreeRegressor, DecisionTree):
    """A regression tree, with the same further parameters as `DecisionTreeClassifier`.

    >>> DecisionTreeRegressor().fit([[1], [2], [np.nan]], [1, 2, 9]).predict([[np.nan]]).tolist()
    [9.0]
    """

    criterion: str = "squared_error"

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The predicted value of each row: shape (rows,), or (rows, outputs)."""
        return super().predict(X)


@estimator
class ExtraTreeClassifier(DecisionTreeClassifier):
    """One tree of an `ExtraTreesClassifier`: a `DecisionTreeClassifier` with other defaults.

    >>> ExtraTreeClassifier().fit([[0.0], [1.0]], ["low", "high"]).predict([[1.0]]).tolist()
    ['high']
    """

    splitter: str = "random"
    max_features: int | float | str | None = "sqrt"


@estimator
class ExtraTreeRegressor(DecisionTreeRegressor):
    """One tree of an `ExtraTreesRegressor`: a `DecisionTreeRegressor` with other defaults.

    >>> ExtraTreeRegressor().fit([[0.0], [1.0]], [3.0, 5.0]).predict([[1.0]]).tolist()
    [5.0]
    """

    splitter: str = "random"
    max_features: int | float | str | None = 1.0


CLASSIFICATION_TREES = DecisionTreeClassifier, ExtraTreeClassifier
REGRESSION_TREES = DecisionTreeRegressor, ExtraTreeRegressor

# `export_text`, `plot_tree` and other tools accept only instances of scikit-learn's classes.
for _kind in (*CLASSIFICATION_TREES, *REGRESSION_TREES):
    getattr(sklearn.tree, _kind.__name__).register(_kind)
