"""Single decision trees."""

from typing import Any, ClassVar, Self

import numpy as np
import sklearn.tree
from scipy.sparse import csr_matrix
from sklearn.base import clone, is_classifier
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from .._docstrings import ROWS, TREE_CLASSIFIER, TREE_REGRESSOR
from .._engine.arrays import require
from .._engine.trees.grow.pruning import pruning_path
from .._engine.trees.split.splitter import EXACT, RANDOM
from .._models.tree_ensemble import TreeEnsemble
from .._parameters import Rule, estimator, one_of
from .._runtime.progress import progress
from .._runtime.rng import new_rng
from .._runtime.threads import thread_count
from ._decisions import TableClassifierMixin
from ._sklearn.bases import RegressorMixin
from ._sklearn.callbacks import watched
from ._sklearn.trees import TreeView, register
from ._tree_spec import CLASS_CRITERIA, REGRESSION_CRITERIA, TreeSpec, with_tree_tags
from .base import TableEstimator, log_probabilities

_NOT_METADATA = {"check_input": UNUSED}


@estimator(ROWS)
class DecisionTree(TableEstimator[TreeEnsemble]):
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    splitter: str = "best"
    max_p_value: float | None = None
    mdl_pruning: bool = False

    _model_class = TreeEnsemble
    # scikit-learn's `check_input` is accepted everywhere, but input is always checked.
    __metadata_request__fit = __metadata_request__predict = _NOT_METADATA

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree.

        Returns
        -------
        self
            The fitted tree.
        """
        data, spec = self._training_set(X, y, sample_weight), TreeSpec.of(self)
        with progress("Growing a tree", 1, self.verbose) as advance:
            builder = spec.builder(data, EXACT if self.splitter == "best" else RANDOM, self.n_jobs)
            rng, n_threads = new_rng(self._seeds(1)[0]), thread_count(self.n_jobs)
            tree = builder.grow_tree(data.of_kept(data.weights), rng, n_threads=n_threads)
            advance()
        n_candidates = builder.params.n_candidates
        model = TreeEnsemble(data.schema, data.targets, [tree], spec.by_entropy, n_candidates)
        model.predictor()
        return self._adopt(model.fitted_on(data))

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Predict each row's class, or its value.

        The class is the likeliest, unless `set_threshold` was called.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The class labels of a classifier, or the values of a regressor.
        """
        return self._model.predict(X)

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Find the leaf in which each row ends.

        Returns
        -------
        ndarray of shape (n_samples,)
            The leaves' numbers among all nodes, which are numbered breadth first.
        """
        model = self._model
        return model.leaves(model.encode(X))[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """Find the nodes that each row passes.

        Returns
        -------
        sparse matrix of shape (n_samples, n_nodes)
            A 1 at each node on a row's path.
        """
        model = self._model
        return model.paths(model.encode(X))[0]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Find the values of `ccp_alpha` at which a tree on these rows loses a subtree.

        Returns
        -------
        Bunch
            `ccp_alphas`, ascending, and `impurities`, the total impurity of the leaves at each.
        """
        model = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._model
        alphas, impurities = pruning_path(model.trees[0].splits, model.statistics(model.trees[0]))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """Measure the tree's depth.

        Returns
        -------
        int
            The number of splits on the longest path from the root to a leaf.
        """
        return self._model.sizes()["depth"]

    def get_n_leaves(self) -> int:
        """Count the tree's leaves.

        Returns
        -------
        int
            One more than the number of splits.
        """
        return len(self._model.trees[0].leaves.n_rows)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity. It favours columns with many values."""
        return self._model.importances()

    @property
    def max_features_(self) -> int:
        """The number of columns that a node tried."""
        return self._model.n_candidates

    @property
    def tree_(self) -> TreeView:
        """The nodes as read-only arrays, under the names that scikit-learn gives them."""
        model = self._model
        return model.cached("tree_", lambda: TreeView(model))

    def __sklearn_tags__(self) -> Any:
        return with_tree_tags(super().__sklearn_tags__(), self.criterion)

    def _check_loaded(self) -> None:
        require(len(self._model.trees) == 1, "a single tree holds several")


@estimator(TREE_CLASSIFIER)
class DecisionTreeClassifier(TableClassifierMixin, DecisionTree):
    """A classification tree (CART) that finds the exact best cut of every column.

    Categories are split by subsets, and each split learns which way missing values go.

    Examples
    --------
    >>> from fernwood import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier(categorical_features=[0], max_depth=1)
    >>> tree.fit([[0], [1], [2], [3]], ["even", "odd", "even", "odd"]).predict([[2]]).tolist()
    ['even']
    """

    class_weight: dict[Any, float] | list[dict[Any, float]] | str | None = None

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(CLASS_CRITERIA)}
    __metadata_request__predict_proba = _NOT_METADATA

    def predict_proba(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Give each class's share of the training weight in a row's leaf.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. For several outputs, a list of such arrays.
        """
        return self._model.predict_proba(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the natural logarithm of `predict_proba`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. For several outputs, a list of such arrays.
        """
        return log_probabilities(self.predict_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@estimator(TREE_REGRESSOR)
class DecisionTreeRegressor(RegressorMixin, DecisionTree):
    """A regression tree (CART) that finds the exact best cut of every column.

    Categories are split by subsets, and each split learns which way missing values go.

    Examples
    --------
    >>> import numpy as np
    >>> from fernwood import DecisionTreeRegressor
    >>> DecisionTreeRegressor().fit([[1], [2], [np.nan]], [1, 2, 9]).predict([[np.nan]]).tolist()
    [9.0]
    """

    criterion: str = "squared_error"

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(REGRESSION_CRITERIA)}
    class_weight = None  # scikit-learn's regressors have this attribute too


@estimator(TREE_CLASSIFIER)
class ExtraTreeClassifier(DecisionTreeClassifier):
    """One tree of an `ExtraTreesClassifier`: a `DecisionTreeClassifier` with other defaults.

    Examples
    --------
    >>> from fernwood import ExtraTreeClassifier
    >>> ExtraTreeClassifier().fit([[0.0], [1.0]], ["low", "high"]).predict([[1.0]]).tolist()
    ['high']
    """

    splitter: str = "random"
    max_features: int | float | str | None = "sqrt"


@estimator(TREE_REGRESSOR)
class ExtraTreeRegressor(DecisionTreeRegressor):
    """One tree of an `ExtraTreesRegressor`: a `DecisionTreeRegressor` with other defaults.

    Examples
    --------
    >>> from fernwood import ExtraTreeRegressor
    >>> ExtraTreeRegressor().fit([[0.0], [1.0]], [3.0, 5.0]).predict([[1.0]]).tolist()
    [5.0]
    """

    splitter: str = "random"
    max_features: int | float | str | None = 1.0


CLASSIFICATION_TREES = DecisionTreeClassifier, ExtraTreeClassifier
REGRESSION_TREES = DecisionTreeRegressor, ExtraTreeRegressor
register(sklearn.tree, *CLASSIFICATION_TREES, *REGRESSION_TREES)


def trees_for(ensemble: Any) -> tuple[type[DecisionTree], type[DecisionTree]]:
    """The decision tree and the extra tree that do what it does: classify, or regress."""
    return CLASSIFICATION_TREES if is_classifier(ensemble) else REGRESSION_TREES
