"""Gradient boosting with defaults that are chosen from the table."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from .._data.training_set import TrainingSet
from .._docstrings import ROWS
from .._engine.arrays import require
from .._engine.gradient_boosting.losses import Loss, Quantile
from .._engine.gradient_boosting.workspace import Params
from .._models.links import best_classes
from .._parameters import (
    FLAG,
    NONE,
    RULES,
    SHARE,
    Rule,
    count_of,
    estimator,
    feature_count,
    number,
    one_of,
    refusing,
    whole,
)
from ._decisions import BoostedClassifierMixin
from ._gradient_boosting.base import (
    INNER_SHARE,
    OWN_LOSS,
    POWER,
    REGRESSION_LOSSES,
    GradientBooster,
    regression_loss,
)
from ._gradient_boosting.docstrings import AUTO_CLASSIFIER, AUTO_REGRESSOR, VALIDATION
from ._gradient_boosting.folds import groups_of, held_out_rows
from ._gradient_boosting.members import (
    ROUNDS_WITHOUT_STOPPING,
    Member,
    Stopping,
    default_members,
    default_params,
    default_rounds,
    fit_members,
    held_out_probabilities,
    held_out_scores,
)
from ._gradient_boosting.problem import Problem, Validation
from ._gradient_boosting.spread import learn_spread
from ._intervals import IntervalRegressorMixin
from ._sklearn.callbacks import Watch, watched

_AUTO = one_of(["auto"])
_FEWEST_ROWS_TO_STOP = 30
_ROWS_FOR_A_QUANTILE = 15
_OR_AUTO = ["learning_rate", "n_estimators", "n_iter_no_change"]
_OR_AUTO += ["max_leaf_nodes", "min_samples_leaf", "max_features"]
_ADVICE = {
    "criterion": "Leave it out: a split is chosen by the fall in the loss.",
    "init": "Leave it out; for a regressor, fit the residuals of your first model.",
    "ccp_alpha": "Limit the trees with min_impurity_decrease or max_leaf_nodes.",
    "min_weight_fraction_leaf": "Use min_samples_leaf, or l2_regularization to damp light leaves.",
}
_Class = TypeVar("_Class")


@estimator(ROWS + VALIDATION)
class GradientBoosting(GradientBooster):
    learning_rate: float | str = "auto"
    n_estimators: int | str = "auto"
    n_members: int | str = "auto"
    max_leaf_nodes: int | str | None = "auto"
    min_samples_split: int | float = 2
    min_samples_leaf: int | float | str = "auto"
    min_impurity_decrease: float = 0.0
    l2_regularization: float | str = "auto"
    subsample: float | str = "auto"
    max_features: int | float | str | None = "auto"
    validation_fraction: float | str = "auto"
    n_iter_no_change: int | str | None = "auto"
    tol: float = 1e-4

    if TYPE_CHECKING:
        held_out_score_: float = field(init=False)

    _rules: ClassVar[dict[str, Rule]] = (
        GradientBooster._rules
        | {name: RULES[name] | _AUTO for name in _OR_AUTO}
        | {
            "n_members": whole(1, 100) | _AUTO,
            "l2_regularization": number(0, 1e30) | _AUTO,
            "subsample": SHARE | whole(1, 1) | _AUTO,
            "validation_fraction": INNER_SHARE | _AUTO,
        }
    )

    @watched
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Boost.

        Parameters
        ----------
        groups : array-like of shape (n_samples,) or None
            A label for each row. Groups are then held out whole, so that early stopping, the
            held-out score and intervals suit groups that the model has not seen.

        Returns
        -------
        self
            The fitted model.
        """
        data = self._training_set(X, y, sample_weight)
        validation = Validation.read(data, X_val, y_val, None, self._class_weight())
        problem = self._problem(data, validation, groups_of(data, groups))
        stopping, seed = self._stopping(problem), self._seeds(1)[0] >> 1
        plans = self._plans(problem, stopping.patience is not None and not validation, seed)
        members = fit_members(problem, plans, stopping, self._watch, self.verbose)
        if isinstance(problem.loss, Quantile) and not problem.earlier:
            members = _calibrated(problem, members)
        model = problem.model([member.forest for member in members])
        if spread := self._spread(problem, members, stopping, seed):
            model = model.updated(spread=spread)
        model = model.fitted_on(data, held_out_probabilities(problem, members, model.link))
        return self._finish(model, _held_out_results(problem, members))

    @property
    def n_estimators_(self) -> int:
        """The number of rounds, of the member that has most."""
        return self._model.n_stages

    def _most_tasks(self) -> int | None:
        return None

    def _spread(
        self, problem: Problem, members: list[Member], stopping: Stopping, seed: int
    ) -> Any:
        return None

    def _stopping(self, problem: Problem) -> Stopping:
        n_earlier = problem.earlier.n_stages if problem.earlier else 0
        patience, is_counted = self.n_iter_no_change, self.n_estimators != "auto"
        if patience == "auto":
            has_rows = problem.n_rows >= _FEWEST_ROWS_TO_STOP and not is_counted
            patience = 0 if has_rows or problem.validation else None
        if not is_counted:
            n_rounds = ROUNDS_WITHOUT_STOPPING if patience is None else default_rounds(problem)
        else:
            n_rounds = int(self.n_estimators) - n_earlier
            require(n_rounds >= 0, f"warm_start needs n_estimators of {n_earlier} or more.")
        return Stopping(n_rounds, None if patience is None else int(patience), self.tol)

    def _plans(
        self, problem: Problem, holds_out: bool, seed: int
    ) -> list[tuple[Params, np.ndarray]]:
        n_members, share = default_members(problem.n_rows)
        if self.n_members != "auto":
            n_members = int(self.n_members)
        elif self.n_estimators != "auto" or problem.earlier:
            n_members, share = 1, min(share, 0.1)
        share = share if self.validation_fraction == "auto" else float(self.validation_fraction)
        folds = [np.empty(0, np.intp)] * n_members
        if holds_out:
            folds = held_out_rows(problem, share, n_members, seed)
        return [(self._params(problem, index, seed), fold) for index, fold in enumerate(folds)]

    def _params(self, problem: Problem, member: int, seed: int) -> Params:
        (n_rows, n_columns), params = problem.X.shape, default_params(problem, member)
        if self.n_estimators != "auto":
            # So many rounds should get about as far as early stopping would.
            least = 0.01 if self.n_iter_no_change in ("auto", None) else params.learning_rate
            rate = max(min(10 / int(self.n_estimators), 0.1), least)
            params = params._replace(learning_rate=rate)
        if problem.loss.searches_leaves:  # the quantile of a few rows can be an outlier
            fewest = max(params.min_samples_leaf, min(_ROWS_FOR_A_QUANTILE, n_rows // 10))
            params = params._replace(min_samples_leaf=fewest)
        if self.max_depth is not None and self.max_leaf_nodes == "auto":
            params = params._replace(max_leaf_nodes=n_rows)
        given: dict[str, Any] = {
            "learning_rate": self.learning_rate,
            "max_leaf_nodes": self.max_leaf_nodes,
            "min_samples_leaf": self.min_samples_leaf,
            "l2": self.l2_regularization,
            "subsample": self.subsample,
            "max_features": self.max_features,
        }
        given = {name: value for name, value in given.items() if value != "auto"}
        for name in given.keys() & {"max_leaf_nodes", "min_samples_leaf"}:
            given[name] = count_of(given[name], n_rows)
        if "max_features" in given:
            given["max_features"] = feature_count(given["max_features"], n_columns) / n_columns
        # The gradients of a quantile loss have no unit.
        unit = 1.0 if isinstance(problem.loss, Quantile) else problem.loss.loss_unit(problem.unit)
        return params._replace(
            **given,
            max_depth=count_of(self.max_depth, n_rows),
            min_samples_split=count_of(self.min_samples_split, n_rows),
            min_gain=self.min_impurity_decrease * n_rows / max(unit, 1e-300),
            seed=seed + 1_000_003 * member,
        )


def _calibrated(problem: Problem, members: list[Member]) -> list[Member]:
    """Trees fit their own rows too well, which draws a quantile inwards. Held-out rows undo it."""
    rows, (scores,) = held_out_scores(members)
    if len(rows) < _FEWEST_ROWS_TO_STOP:
        return members
    shift = problem.loss.leaf_value(problem.y[rows] - scores, problem.weights[rows])
    return [Member(one.forest.shifted(shift), one.rows, one.scores + shift) for one in members]


def _held_out_results(problem: Problem, members: list[Member]) -> dict[str, float]:
    """Accuracy or R² of each row's prediction by the members that held it out."""
    rows, scores = held_out_scores(members)
    if len(rows) < 2 or (problem.earlier and not problem.validation):  # which knows the rows
        return {}
    y, mean = problem.y[rows], partial(np.average, weights=problem.weights[rows])
    if problem.data.targets.classes:
        labels = best_classes(scores.T, problem.data.targets.width)
        return {"held_out_score_": float(mean(labels == y))}
    errors = y - (np.exp(scores[0]) if problem.loss.link == "log" else scores[0])
    variance = mean(np.square(y - mean(y)))
    return {"held_out_score_": float(1 - mean(np.square(errors)) / (variance or np.inf))}


def _refusing_scikit_learns(cls: type[_Class]) -> type[_Class]:
    for name, advice in _ADVICE.items():
        cls = refusing(name, advice)(cls)
    return cls


@_refusing_scikit_learns
@estimator(AUTO_CLASSIFIER)
class GradientBoostingClassifier(BoostedClassifierMixin, GradientBoosting):
    """Gradient-boosted trees for classes, with nothing to tune.

    By default it averages a few boosters of different shapes, each of which is stopped early on
    its own fold of the rows. Given `n_estimators`, it is one booster on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fernwood import GradientBoostingClassifier
    >>> model = GradientBoostingClassifier(random_state=0)
    >>> model.fit(*load_breast_cancer(return_X_y=True)).held_out_score_ > 0.95
    True
    """

    loss: str | Callable[[np.ndarray, np.ndarray], Any] = "log_loss"
    class_weight: dict[Any, float] | str | None = None

    _rules: ClassVar[dict[str, Rule]] = GradientBoosting._rules | {
        "loss": one_of(["log_loss"]) | OWN_LOSS
    }


@_refusing_scikit_learns
@estimator(AUTO_REGRESSOR)
class GradientBoostingRegressor(IntervalRegressorMixin, GradientBoosting):
    """Gradient-boosted trees for numbers, with nothing to tune, and with calibrated intervals.

    By default it averages a few boosters of different shapes, each of which is stopped early on
    its own fold of the rows. Given `n_estimators`, it is one booster on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fernwood import GradientBoostingRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = GradientBoostingRegressor(random_state=0).fit(X[:350], y[:350])
    >>> low, high = model.predict_interval(X[350:], coverage=0.9).T
    >>> bool(((low <= y[350:]) & (y[350:] <= high)).mean() > 0.8)
    True
    """

    loss: str | Callable[[np.ndarray, np.ndarray], Any] = "squared_error"
    alpha: float = 0.9
    power: float = 1.5
    quantiles: bool | None = None

    _rules: ClassVar[dict[str, Rule]] = GradientBoosting._rules | {
        "loss": one_of(REGRESSION_LOSSES) | OWN_LOSS,
        "alpha": INNER_SHARE,
        "power": POWER,
        "quantiles": FLAG | NONE,
    }

    def _loss(self, data: TrainingSet) -> Loss:
        return regression_loss(self.loss, self.alpha, self.power, data.of_kept(data.y))

    def _spread(
        self, problem: Problem, members: list[Member], stopping: Stopping, seed: int
    ) -> Any:
        if self.quantiles is not None and not self.quantiles:
            return None
        if problem.earlier:
            require(not self.quantiles, "quantiles=True cannot be combined with warm_start.")
            return None
        if self.quantiles and not len(members[0].rows):  # a second fit, with folds
            folds = held_out_rows(problem, 0.2, 5 if problem.n_rows < 5000 else 1, seed)
            plans = [(self._params(problem, 0, seed), fold) for fold in folds]
            members = fit_members(problem, plans, stopping, Watch(), self.verbose)
        return learn_spread(problem, members, seed)
