"""Random forests and extremely randomised trees."""

from collections.abc import Callable
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import sklearn.ensemble
from scipy.sparse import csr_matrix

from .._data.bootstrap import Sample
from .._data.schema import Schema
from .._data.targets import Targets
from .._data.training_set import TrainingSet
from .._docstrings import FOREST_CLASSIFIER, FOREST_REGRESSOR, ROWS
from .._engine.trees.split.splitter import BINNED, RANDOM
from .._engine.trees.tree import Tree
from .._models.held_out import HeldOut
from .._models.tree_ensemble import ForestModel
from .._parameters import CLASS_WEIGHTS, Rule, estimator, one_of
from ._decisions import TableClassifierMixin
from ._ensemble import Ensemble, check_warm_start
from ._intervals import IntervalRegressorMixin, check_quantiles, with_quantiles
from ._out_of_bag import OutOfBagAccumulator, OutOfBagClassifierMixin, OutOfBagTrees
from ._sklearn.callbacks import watched
from ._sklearn.trees import register
from ._tree_spec import CLASS_CRITERIA, REGRESSION_CRITERIA, TreeSpec, with_tree_tags
from .base import TableEstimator, log_probabilities
from .growing import ForestPlan, Grower, ShardGrower, ThreadGrower
from .trees import DecisionTree, trees_for


@estimator(ROWS)
class Forest(Ensemble, TableEstimator[ForestModel]):
    n_estimators: int = field(default=100, kw_only=False)
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = "sqrt"
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool | Callable[[np.ndarray, np.ndarray], float] = False
    oob_importance: bool | None = None
    warm_start: bool = False

    if TYPE_CHECKING:
        oob_score_: float = field(init=False)
        oob_importances_: np.ndarray = field(init=False)

    _model_class = ForestModel
    _method: ClassVar[int] = BINNED
    estimator_params = tuple(
        sorted(DecisionTree().get_params().keys() - {"splitter", "max_p_value", "mdl_pruning"})
    )

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees.

        Returns
        -------
        self
            The fitted forest.
        """
        return self._fit(self._training_set(X, y, sample_weight), groups, None)

    def apply(self, X: Any) -> np.ndarray:
        """Find the leaf in which each row ends in each tree.

        Returns
        -------
        ndarray of shape (n_samples, n_estimators)
            The leaves' numbers among their tree's nodes, which are numbered breadth first.
        """
        model = self._model
        return model.leaves(model.encode(X))

    def decision_path(self, X: Any) -> tuple[csr_matrix, np.ndarray]:
        """Find the nodes that each row passes in each tree.

        Returns
        -------
        indicator : sparse matrix of shape (n_samples, n_nodes)
            A 1 at each node on a row's paths. The nodes of all trees stand side by side.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            The column at which each tree's nodes begin, and the number of all.
        """
        model = self._model
        return model.paths(model.encode(X))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity. It favours columns with many values."""
        return self._model.importances()

    @property
    def estimator(self) -> DecisionTree:
        """An unfitted tree of the forest's kind."""
        best, random = trees_for(self)
        return random() if self._method == RANDOM else best()

    @property
    def estimator_(self) -> DecisionTree:
        """As `estimator`, once the forest is fitted."""
        _ = self._model
        return self.estimator

    @property
    def estimators_(self) -> list[DecisionTree]:
        """The trees, each a fitted estimator that takes and predicts what the forest does."""
        model, kind = self._model, type(self.estimator)
        shared = {name: getattr(self, name) for name in self.estimator_params}
        trees = (kind(**shared)._adopt(model.one_tree(index)) for index in range(len(model.trees)))
        return list(model.cached("estimators_", lambda: list(trees)))

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The positions of each tree's training rows, as often as each was drawn."""
        if not self._model.samples:
            raise AttributeError(
                "Trees that grew on shards of a table have no estimators_samples_."
            )
        return [sample.rows() for sample in self._model.samples]

    def __sklearn_tags__(self) -> Any:
        return with_tree_tags(super().__sklearn_tags__(), self.criterion)

    def _plan(self, groups: Any) -> ForestPlan:
        wanted = {
            "max_samples": self.max_samples is not None,
            "oob_score": self.oob_score,
            "oob_importance": self.oob_importance,
            "groups": groups is not None,
        }
        for name, is_wanted in wanted.items():
            if is_wanted and not self.bootstrap:
                raise ValueError(f"{name} needs bootstrap samples; set bootstrap=True.")
        sampling = self.bootstrap, self.max_samples, getattr(self, "class_weight", None)
        return ForestPlan(TreeSpec.of(self), self._method, *sampling, self.n_jobs)

    def _fit(self, data: TrainingSet, groups: Any, grower: Grower | None) -> Self:
        plan = self._plan(groups)
        earlier = self._warm_start_from(data, plan)
        if has_quantiles := getattr(self, "quantiles", False):
            check_quantiles(data, earlier)
        trees, samples = (earlier.trees, earlier.samples) if earlier else ([], [])
        sampler, seeds = plan.sampler(data, groups), self._seeds(self.n_estimators)[len(trees) :]

        def model_with(grown: list[Tree]) -> ForestModel:
            model = self._assemble(data.schema, data.targets, trees + grown)
            if len(samples) < len(trees):  # the earlier trees grew on shards
                return model
            more = [Sample(sampler, seed) for seed in seeds[: len(grown)]]
            return model.updated(samples=samples + more)

        grower = grower or ThreadGrower(self.verbose, self._watch, model_with)
        model = model_with(grower.grow(plan, data, sampler, seeds) if seeds else [])
        results, held_out = self._out_of_bag(data, model, groups)
        model = model.fitted_on(data, held_out)
        return self._adopt(with_quantiles(model, data, plan) if has_quantiles else model, results)

    def _assemble(self, schema: Schema, targets: Targets, trees: list[Tree]) -> ForestModel:
        spec = TreeSpec.of(self)
        n_candidates, name = spec.n_candidates(len(schema.kinds)), type(self).__name__
        model = ForestModel(schema, targets, trees, spec.by_entropy, n_candidates, name=name)
        model = model.with_parameters(vars(self))
        model.predictor()
        return model

    def _warm_start_from(self, data: TrainingSet, plan: ForestPlan) -> ForestModel | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        model = self._model
        check_warm_start(model, len(model.trees), self.n_estimators, data)
        if (model.trees[0].costs is None) == plan.tree.keeps_node_costs:
            raise ValueError("warm_start needs the criterion and constraints of the first fit.")
        if (self.oob_score or self.oob_importance) and not model.sampled_from(data.n_rows):
            raise ValueError("Out-of-bag figures need the rows of the first fit; unset them.")
        return model

    def _out_of_bag(
        self, data: TrainingSet, model: ForestModel, groups: Any
    ) -> tuple[dict[str, Any], HeldOut | None]:
        if not (self.oob_score or self.oob_importance):
            return {}, None
        trees, results, held_out = OutOfBagTrees(data, model, model.samples), {}, None
        if self.oob_score:
            trees.add_votes(votes := OutOfBagAccumulator(data, self.oob_score))
            results, held_out = votes.results(), votes.held_out(groups)
        if self.oob_importance or self.oob_importance is None:
            is_quick = not self.oob_importance
            results["oob_importances_"] = trees.importances(self.verbose, is_quick)
        return results, held_out


def fit_forest(
    forest: Forest, X: Any, y: Any, sample_weight: Any, groups: Any, grower: Grower
) -> None:
    """As `forest.fit`, with the trees grown by another backend."""
    forest._fit(forest._training_set(X, y, sample_weight), groups, grower)


def fit_forest_on_shards(forest: Forest, grower: ShardGrower) -> None:
    """The forest gets no samples, so nothing that needs them: out-of-bag figures or quantiles."""
    plan, (*seeds, shard_seed) = forest._plan(None), forest._seeds(forest.n_estimators + 1)
    trees = grower.grow(plan, seeds, shard_seed)
    forest._adopt(forest._assemble(grower.schema, grower.targets, trees))


@estimator(ROWS)
class ForestClassifier(OutOfBagClassifierMixin, TableClassifierMixin, Forest):
    class_weight: dict[Any, float] | list[dict[Any, float]] | str | None = None
    voting: str = "average"

    if TYPE_CHECKING:
        oob_decision_function_: np.ndarray = field(init=False)

    _rules: ClassVar[dict[str, Rule]] = {
        "criterion": one_of(CLASS_CRITERIA),
        "class_weight": one_of(["balanced", "balanced_subsample"]) | CLASS_WEIGHTS,
    }

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each class's share of the trees' votes.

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

    def _class_weight(self) -> Any:
        is_for_each_tree = self.class_weight == "balanced_subsample" and self.bootstrap
        return None if is_for_each_tree else self.class_weight


@estimator(ROWS)
class ForestRegressor(IntervalRegressorMixin, Forest):
    criterion: str = "squared_error"
    max_features: int | float | str | None = 1.0
    quantiles: bool = False

    if TYPE_CHECKING:
        oob_prediction_: np.ndarray = field(init=False)

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(REGRESSION_CRITERIA)}
    class_weight = None  # scikit-learn's regressors have this attribute too


@estimator(FOREST_CLASSIFIER)
class RandomForestClassifier(ForestClassifier):
    """Classification trees, each grown on a bootstrap sample with random columns at every node.

    Categories are split by subsets, and each split learns which way missing values go.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fernwood import RandomForestClassifier
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0)
    >>> forest.fit(*load_iris(return_X_y=True)).oob_score_ > 0.9
    True
    """


@estimator(FOREST_REGRESSOR)
class RandomForestRegressor(ForestRegressor):
    """The mean of regression trees, each grown on a bootstrap sample.

    Categories are split by subsets, and each split learns which way missing values go.

    Examples
    --------
    >>> from fernwood import RandomForestRegressor
    >>> forest = RandomForestRegressor(random_state=0).fit([[x] for x in range(100)], range(100))
    >>> round(forest.predict([[50]])[0])
    50
    """


@estimator(FOREST_CLASSIFIER)
class ExtraTreesClassifier(ForestClassifier):
    """A `RandomForestClassifier` whose thresholds and subsets are drawn at random too.

    Examples
    --------
    >>> from fernwood import ExtraTreesClassifier
    >>> ExtraTreesClassifier().fit([[0.0], [1.0]], ["low", "high"]).predict([[1.0]]).tolist()
    ['high']
    """

    bootstrap: bool = False

    _method: ClassVar[int] = RANDOM


@estimator(FOREST_REGRESSOR)
class ExtraTreesRegressor(ForestRegressor):
    """A `RandomForestRegressor` whose thresholds and subsets are drawn at random too.

    Examples
    --------
    >>> from fernwood import ExtraTreesRegressor
    >>> ExtraTreesRegressor().fit([[0.0], [1.0]], [3.0, 5.0]).predict([[1.0]]).tolist()
    [5.0]
    """

    bootstrap: bool = False

    _method: ClassVar[int] = RANDOM


register(sklearn.ensemble, *ForestClassifier.__subclasses__(), *ForestRegressor.__subclasses__())
