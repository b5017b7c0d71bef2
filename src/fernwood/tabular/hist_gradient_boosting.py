"""Histogram gradient boosting with scikit-learn's parameters and defaults."""

import copy
from collections.abc import Callable
from dataclasses import field
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .._data.training_set import TrainingSet
from .._docstrings import ROWS
from .._engine.arrays import require
from .._engine.gradient_boosting.booster import Booster
from .._engine.gradient_boosting.losses import Loss
from .._engine.gradient_boosting.workspace import Params
from .._parameters import (
    FLAG,
    NONE,
    SHARE,
    Rule,
    count_of,
    estimator,
    instance,
    number,
    one_of,
    whole,
)
from .._runtime.progress import progress
from ._decisions import BoostedClassifierMixin
from ._gradient_boosting.base import (
    INNER_SHARE,
    OWN_LOSS,
    POWER,
    REGRESSION_LOSSES,
    GradientBooster,
    regression_loss,
)
from ._gradient_boosting.docstrings import HIST_CLASSIFIER, HIST_REGRESSOR, VALIDATION
from ._gradient_boosting.folds import held_out_rows
from ._gradient_boosting.history import DEFAULT_TOLERANCE, History, scored_rows
from ._gradient_boosting.members import Member, boost, held_out_probabilities
from ._gradient_boosting.problem import Problem, Validation
from ._sklearn.bases import RegressorMixin
from ._sklearn.callbacks import watched

_ROWS_TO_STOP, _NO_ROWS = 10_000, np.empty(0, np.intp)


@estimator(ROWS + VALIDATION)
class HistGradientBoosting(GradientBooster):
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    categorical_features: Any = "from_dtype"
    early_stopping: bool | str = "auto"
    scoring: str | Callable[..., float] | None = "loss"
    validation_fraction: int | float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = DEFAULT_TOLERANCE

    if TYPE_CHECKING:
        do_early_stopping_: bool = field(init=False)
        seed_: int = field(init=False)
        train_score_: np.ndarray = field(init=False)
        validation_score_: np.ndarray = field(init=False)

    _rules: ClassVar[dict[str, Rule]] = GradientBooster._rules | {
        "max_iter": whole(1, 1_000_000),
        "min_samples_leaf": whole(1),
        "l2_regularization": number(0, 1e30),
        "max_features": SHARE,
        "early_stopping": FLAG | one_of(["auto"]),
        "scoring": instance(str, "a name") | Rule(callable, "a scorer") | NONE,
        "validation_fraction": whole(1) | INNER_SHARE | NONE,
        "n_iter_no_change": whole(1),
    }

    @watched
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Boost.

        Parameters
        ----------
        sample_weight_val : array-like of shape (n_val,) or None
            The weights of the rows of `X_val`.

        Returns
        -------
        self
            The fitted model.
        """
        data = self._training_set(X, y, sample_weight)
        stops = self.early_stopping
        if stops == "auto":
            stops = data.n_rows > _ROWS_TO_STOP or X_val is not None
        is_unused = not stops and any(one is not None for one in (X_val, y_val, sample_weight_val))
        require(not is_unused, "X_val and y_val are passed to fit while early_stopping is False.")
        validation = Validation.read(data, X_val, y_val, sample_weight_val, self._class_weight())
        problem = self._problem(data, validation, None)
        seed = self.seed_ if problem.earlier else self._seeds(1)[0] >> 1
        n_rounds = self.max_iter - (self.n_iter_ if problem.earlier else 0)
        if n_rounds < 0:
            raise ValueError(
                f"max_iter={self.max_iter} must be larger than or equal to n_iter_={self.n_iter_} "
                "when warm_start==True"
            )
        held_out = self._held_out(problem, seed) if stops and not validation else _NO_ROWS
        booster = problem.booster(self._params(problem, seed), held_out, problem.n_threads)
        parts = scored_rows(problem, held_out) if stops else []
        history = History(self, problem, booster, parts, (X, y, X_val, y_val), self._so_far)
        with progress("Boosting", n_rounds, self.verbose) as advance:
            for _ in boost(problem, booster, n_rounds, 1 if stops else 50, self._watch, advance):
                history.record()
                if stops and history.has_stalled(self.n_iter_no_change, self.tol):
                    break
        results = history.results() | {"do_early_stopping_": bool(stops), "seed_": seed}
        rows = np.arange(problem.n_rows, len(problem.y)) if validation else held_out
        member = Member(booster.forest(booster.n_rounds), rows, booster.scores[:, rows])
        del booster, history  # whose buffers would add to the peak of memory
        model = problem.model([member.forest])
        kept = held_out_probabilities(problem, [member], model.link)
        return self._finish(model.fitted_on(data, kept), results)

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        return self._model.n_stages

    def _most_tasks(self) -> int | None:
        return int(self.max_iter)

    def _params(self, problem: Problem, seed: int) -> Params:
        return Params(
            learning_rate=self.learning_rate,
            max_leaf_nodes=count_of(self.max_leaf_nodes, 0),
            max_depth=count_of(self.max_depth, 0),
            min_samples_leaf=count_of(self.min_samples_leaf, 0),
            l2=self.l2_regularization / problem.weight_unit,
            max_features=self.max_features,
            seed=seed if self.max_features < 1 else 0,  # so that ties are always broken alike
        )

    def _held_out(self, problem: Problem, seed: int) -> np.ndarray:
        if (share := self.validation_fraction) is None:
            return _NO_ROWS
        share = share / problem.n_rows if isinstance(share, Integral) else share
        require(share < 1, "validation_fraction must leave rows for training.")
        return held_out_rows(problem, max(share, 1 / problem.n_rows), 1, seed)[0]

    def _so_far(self, problem: Problem, booster: Booster) -> Self:
        return copy.copy(self)._adopt(problem.model([booster.forest(booster.n_rounds)]))


@estimator(HIST_CLASSIFIER)
class HistGradientBoostingClassifier(BoostedClassifierMixin, HistGradientBoosting):
    """One booster of trees for classes, with scikit-learn's parameters and defaults.

    `GradientBoostingClassifier` is more accurate without tuning.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fernwood import HistGradientBoostingClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> HistGradientBoostingClassifier().fit(X, y).score(X, y)
    1.0
    """

    loss: str | Callable[[np.ndarray, np.ndarray], Any] = field(default="log_loss", kw_only=False)
    class_weight: dict[Any, float] | str | None = None

    _rules: ClassVar[dict[str, Rule]] = HistGradientBoosting._rules | {
        "loss": one_of(["log_loss"]) | OWN_LOSS
    }


@estimator(HIST_REGRESSOR)
class HistGradientBoostingRegressor(RegressorMixin, HistGradientBoosting):
    """One booster of trees for numbers, with scikit-learn's parameters and defaults.

    `GradientBoostingRegressor` is more accurate without tuning.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fernwood import HistGradientBoostingRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> HistGradientBoostingRegressor().fit(X, y).score(X, y) > 0.9
    True
    """

    loss: str | Callable[[np.ndarray, np.ndarray], Any] = field(
        default="squared_error", kw_only=False
    )
    quantile: float | None = None
    power: float = 1.5

    _rules: ClassVar[dict[str, Rule]] = HistGradientBoosting._rules | {
        "loss": one_of(REGRESSION_LOSSES) | OWN_LOSS,
        "quantile": INNER_SHARE | NONE,
        "power": POWER,
    }

    def _loss(self, data: TrainingSet) -> Loss:
        return regression_loss(self.loss, self.quantile, self.power, data.of_kept(data.y))
