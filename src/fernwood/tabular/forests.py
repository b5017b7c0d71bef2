"""Random forests and extremely randomised trees."""

from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar, Self, cast

import numpy as np
import sklearn.ensemble
from scipy.sparse import csr_matrix
from sklearn.base import is_classifier

from .._data.bootstrap import BootstrapSampler, Sample
from .._data.targets import balancing_factors
from .._data.training_set import TrainingSet
from .._engine.trees.split.splitter import BINNED, RANDOM
from .._engine.trees.tree import Tree
from .._models.tree_ensemble import ForestModel, TreeEnsemble
from .._parameters import CLASS_WEIGHTS, Rule, estimator, one_of
from .._runtime.progress import progress
from .._runtime.rng import new_rng
from .._runtime.threads import thread_count
from ._ensemble import Ensemble, check_warm_start
from ._intervals import (
    calibrate_on_folds,
    calibrate_out_of_bag,
    originals_of_copies,
    training_targets,
)
from ._out_of_bag import OutOfBag
from ._sklearn.callbacks import watched
from ._tally import Tally
from ._tree_base import TreeClassifier, TreeModel, TreeRegressor
from ._undersampling import Undersampling
from .trees import CLASSIFICATION_TREES, REGRESSION_TREES, DecisionTree

Grow = Callable[[TrainingSet, BootstrapSampler, list[int]], list[Tree]]


@estimator
class Forest(Ensemble, TreeModel):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool | Callable[[np.ndarray, np.ndarray], float] = False
    oob_importance: bool | None = None
    warm_start: bool = False

    _model_class = ForestModel
    _method: ClassVar[int] = BINNED
    estimator_params = tuple(TreeModel._get_param_names())

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from `X` (rows, columns) and `y` (rows,) or (rows, outputs).

        With `groups`, one label a row, bootstrap samples draw whole groups. Out-of-bag figures
        then tell how the forest does on groups that it has not seen.
        """
        return self._fit(self._training_set(X, y, sample_weight), groups, self._grow)

    def _fit(self, data: TrainingSet, groups: Any, grow: Grow) -> Self:
        self._check_fit(data, groups)
        trees, samples = self._kept()
        bags = BootstrapSampler.over(data, groups, self.max_samples, self.bootstrap)
        seeds = self._seeds(self.n_estimators)[len(trees) :]
        grown = grow(data, bags, seeds) if seeds else []
        if len(samples) == len(trees):
            samples = samples + [Sample(bags, seed) for seed in seeds[: len(grown)]]
        fitted = self._assemble(data.schema, data.targets, trees + grown)
        results = self._out_of_bag(data, fitted, samples)
        more = self._for_quantiles(data, fitted, samples)
        return self._adopt(fitted.updated(samples=samples, **more), results)

    def _kept(self) -> tuple[list[Tree], list[Sample]]:
        """What a warm start goes on from."""
        if self.warm_start and self.__sklearn_is_fitted__():
            return self._model.trees, self._model.samples
        return [], []

    def _out_of_bag(
        self, data: TrainingSet, fitted: TreeEnsemble, samples: list[Sample]
    ) -> dict[str, Any]:
        results: dict[str, Any] = {}
        if self.oob_score or self.oob_importance:
            out_of_bag = OutOfBag(data, fitted.predictor(), samples, self.n_jobs)
            if self.oob_score:
                tally = Tally(data, self.oob_score)
                out_of_bag.vote(tally)
                results |= tally.results()
            if self.oob_importance or self.oob_importance is None:
                is_quick = not self.oob_importance
                results["oob_importances_"] = out_of_bag.importances(self.verbose, is_quick)
        return results

    def _for_quantiles(
        self, data: TrainingSet, fitted: TreeEnsemble, samples: list[Sample]
    ) -> dict[str, Any]:
        """Further fields of the fitted forest."""
        return {}

    def _grow(self, data: TrainingSet, bags: BootstrapSampler, seeds: list[int]) -> list[Tree]:
        """A tree depends on its own seed alone, so they may be grown in any batches."""
        trainer = self._trainer(data, self._method, data.X.shape[1], self.n_jobs)
        weights = data.weights[data.kept]
        balances_bags = self.bootstrap and getattr(self, "class_weight", "") == "balanced_subsample"
        undersampling, is_asked = None, balances_bags or self._class_weight() is not None
        # Without bags, a weight of 2 stays the same as a repeated row.
        if trainer.is_classifier and (self.bootstrap or is_asked):
            factors = balancing_factors(trainer.targets, weights) if balances_bags else 1.0
            undersampling = Undersampling.of(trainer.targets, weights * factors, is_asked)

        def grow_member(seed: int) -> Tree:
            rng = new_rng(seed)
            in_bag = weights * bags.draw(rng) if self.bootstrap else weights
            if balances_bags:
                in_bag *= balancing_factors(trainer.targets, in_bag)
            if undersampling:
                in_bag = undersampling.apply(in_bag, seed)
            tree = trainer.grow_tree(in_bag, rng)
            advance()
            return tree

        def learned(trees: list[Tree]) -> TreeEnsemble:
            return self._assemble(data.schema, data.targets, self._kept()[0] + trees)

        with progress("Growing trees", len(seeds), self.verbose) as advance:
            return self._watch.fit_members(grow_member, seeds, thread_count(self.n_jobs), learned)

    def apply(self, X: Any) -> np.ndarray:
        """The node in which each row ends in each tree: shape (rows, trees)."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[csr_matrix, np.ndarray]:
        """A sparse (rows, all trees' nodes) matrix of those passed, and where each tree begins."""
        return self._model.paths(self._model.encode(X))

    @property
    def estimator(self) -> DecisionTree:
        """An unfitted tree of the forest's kind."""
        best, random = CLASSIFICATION_TREES if is_classifier(self) else REGRESSION_TREES
        return random() if self._method == RANDOM else best()

    @property
    def estimator_(self) -> DecisionTree:
        _ = self._model
        return self.estimator

    @property
    def estimators_(self) -> list[DecisionTree]:
        """The trees, each a fitted estimator that takes and predicts what the forest does."""
        fitted, kind = self._model, type(self.estimator)
        if "estimators_" not in fitted.cache:
            shared = {name: getattr(self, name) for name in self.estimator_params}
            fitted.cache["estimators_"] = [
                kind(**shared)._adopt(fitted.one_tree(index), {})
                for index in range(len(fitted.trees))
            ]
        return list(fitted.cache["estimators_"])

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The positions of each tree's training rows, as often as each was drawn."""
        if not self._model.samples:
            raise AttributeError(
                "Trees that grew on shards of a table have no estimators_samples_."
            )
        return [sample.rows() for sample in self._model.samples]

    @property
    def _model(self) -> ForestModel:
        return cast(ForestModel, super()._model)

    def _check_bootstrap(self, groups: Any) -> None:
        wanted = {
            "max_samples": self.max_samples is not None,
            "oob_score": self.oob_score,
            "oob_importance": self.oob_importance,
            "groups": groups is not None,
        }
        for name, is_wanted in wanted.items():
            if is_wanted and not self.bootstrap:
                raise ValueError(f"{name} needs bootstrap samples; set bootstrap=True.")

    def _check_fit(self, data: TrainingSet, groups: Any) -> None:
        self._check_bootstrap(groups)
        if trees := self._kept()[0]:
            check_warm_start(self._model, len(trees), self.n_estimators, data)
            if (trees[0].costs is None) == self._keeps_costs():
                raise ValueError("warm_start needs the criterion and constraints of the first fit.")
            if (self.oob_score or self.oob_importance) and not self._has_as_many_rows(data):
                raise ValueError("Out-of-bag figures need the rows of the first fit; unset them.")

    def _has_as_many_rows(self, data: TrainingSet) -> bool:
        return {sample.sampler.n_rows for sample in self._model.samples} == {data.n_rows}


@estimator
class ForestClassifier(TreeClassifier, Forest):
    max_features: int | float | str | None = "sqrt"
    voting: str = "average"

    _rules: ClassVar[dict[str, Rule]] = TreeClassifier._rules | {
        "class_weight": one_of(["balanced", "balanced_subsample"]) | CLASS_WEIGHTS
    }

    def _class_weight(self) -> Any:
        is_for_each_bag = self.class_weight == "balanced_subsample" and self.bootstrap
        return None if is_for_each_bag else self.class_weight


@estimator
class ForestRegressor(TreeRegressor, Forest):
    criterion: str = "squared_error"
    max_features: int | float | str | None = 1.0
    quantiles: bool = False

    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> np.ndarray:
        """Quantiles of the target at each row: shape (rows, quantiles), or (rows,) for one number.

        The forest must have been fitted with `quantiles=True`.
        """
        return self._model.predict_quantiles(X, quantiles)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """The (rows, 2) bounds between which that share of new targets lie.

        They are the quantiles, stretched until they cover that share of the out-of-bag rows.
        """
        return self._model.predict_interval(X, coverage)

    def _check_fit(self, data: TrainingSet, groups: Any) -> None:
        super()._check_fit(data, groups)
        if self.quantiles and data.targets.width > 1:
            raise ValueError(f"quantiles=True takes one target, but y has {data.targets.width}.")
        if self.quantiles and self._kept()[0] and not self._has_targets_of(data):
            raise ValueError("Quantiles need the rows of the first fit; unset them or warm_start.")

    def _has_targets_of(self, data: TrainingSet) -> bool:
        if targets := self._model.training_targets:
            return np.array_equal(targets.values, np.sort(data.y[data.kept, 0]))
        return self._has_as_many_rows(data)

    def _for_quantiles(
        self, data: TrainingSet, fitted: TreeEnsemble, samples: list[Sample]
    ) -> dict[str, Any]:
        if not self.quantiles:
            return {}
        targets = training_targets(data, fitted, self.n_jobs)
        has_groups = bool(samples) and samples[-1].sampler.unit_of_row is not None
        originals = None if has_groups else originals_of_copies(data)
        if self.bootstrap and originals is None:
            calibration = calibrate_out_of_bag(data, targets, samples, self.n_jobs)
        else:
            trainer = self._trainer(data, self._method, data.X.shape[1], self.n_jobs)
            calibration = calibrate_on_folds(
                data, fitted, trainer, samples, originals, self.bootstrap, self.n_jobs
            )
        return {"training_targets": targets, "calibration": calibration}


@estimator
class RandomForestClassifier(ForestClassifier):
    """Classification trees, each grown on a bootstrap sample with random columns at every node.

    Takes scikit-learn's parameters, and these:

    categorical_features : names, positions or flags of further columns to split by subsets.
        Text and category columns of a data frame always are.
    voting : "average" of the leaves' class shares, "majority" of the trees, or "weighted" by the
        leaves' training weight.
    oob_importance : compute `oob_importances_`, the accuracy that each tree loses on its
        out-of-bag rows when a column is shuffled. None: with `oob_score`, on a sample of the rows.

    `n_jobs=None` means all cores. The result does not depend on their number.

    >>> from sklearn.datasets import load_iris
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0)
    >>> forest.fit(*load_iris(return_X_y=True)).oob_score_ > 0.9
    True
    """


@estimator
class RandomForestRegressor(ForestRegressor):
    """The mean of regression trees, each grown on a bootstrap sample.

    Has the further parameters of `RandomForestClassifier` but `voting`. `oob_importances_` are in
    units of R².

    quantiles : keep the training targets, for `predict_quantiles` and `predict_interval`.

    >>> forest = RandomForestRegressor(random_state=0).fit([[x] for x in range(100)], range(100))
    >>> round(forest.predict([[50]])[0])
    50
    """


@estimator
class ExtraTreesClassifier(ForestClassifier):
    """A `RandomForestClassifier` whose thresholds and subsets are drawn at random too.

    Every tree sees all rows unless `bootstrap=True`.

    >>> ExtraTreesClassifier().fit([[0.0], [1.0]], ["low", "high"]).predict([[1.0]]).tolist()
    ['high']
    """

    bootstrap: bool = False

    _method: ClassVar[int] = RANDOM


@estimator
class ExtraTreesRegressor(ForestRegressor):
    """A `RandomForestRegressor` whose thresholds and subsets are drawn at random too.

    Every tree sees all rows unless `bootstrap=True`.

    >>> ExtraTreesRegressor().fit([[0.0], [1.0]], [3.0, 5.0]).predict([[1.0]]).tolist()
    [5.0]
    """

    bootstrap: bool = False

    _method: ClassVar[int] = RANDOM


# Tools such as `partial_dependence` then treat them as they do scikit-learn's own.
for _kind in (*ForestClassifier.__subclasses__(), *ForestRegressor.__subclasses__()):
    getattr(sklearn.ensemble, _kind.__name__).register(_kind)
