"""Histogram gradient boosting with scikit-learn's parameters and defaults."""

import copy
from collections.abc import Callable
from dataclasses import field
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing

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
from ._gradient_boosting.base import (
    INNER_SHARE,
    OWN_LOSS,
    POWER,
    REGRESSION_LOSSES,
    GradientBooster,
    GradientClassifierMixin,
    regression_loss,
)
from ._gradient_boosting.docstrings import HIST_CLASSIFIER, HIST_REGRESSOR, VALIDATION
from ._gradient_boosting.folds import held_out_rows
from ._gradient_boosting.members import boost
from ._gradient_boosting.problem import Problem, Validation
from ._sklearn.bases import RegressorMixin
from ._sklearn.callbacks import watched

_ROWS_TO_STOP = _SCORED_TRAINING_ROWS = 10_000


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
    tol: float = 1e-7

    if TYPE_CHECKING:
        do_early_stopping_: bool = field(init=False)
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
        seed = self._first_seed if problem.earlier else self._seeds(1)[0] >> 1
        n_rounds = self.max_iter - (n_earlier := self.n_iter_ if problem.earlier else 0)
        require(
            n_rounds >= 0,
            f"max_iter={self.max_iter} must be larger than or equal to n_iter_={n_earlier} when warm_start==True",
        )
        held_out = (
            self._held_out(problem, seed) if stops and not validation else np.empty(0, np.intp)
        )
        booster = problem.booster(self._params(problem, seed), held_out, problem.n_threads)
        scores: list[list[float]] = [[], []]
        if problem.earlier and stops:
            scores = [self.train_score_.tolist(), self.validation_score_.tolist()]
        scorers = self._scorers(problem, booster, held_out, (X, y, X_val, y_val)) if stops else []
        for history, score in zip(scores, scorers, strict=False):
            history += [] if history else [score()]
        with progress("Boosting", n_rounds, self.verbose) as advance:
            for _ in boost(problem, booster, n_rounds, 1 if stops else 50, self._watch, advance):
                for history, score in zip(scores, scorers, strict=False):
                    history.append(score())
                if stops and self._should_stop(scores[len(scorers) - 1], problem):
                    break
        results = {
            "do_early_stopping_": bool(stops),
            "train_score_": np.array(scores[0], np.float64),
            "validation_score_": np.array(scores[1], np.float64),
            "seed_": seed,
        }
        return self._finish(problem.model([booster.forest(booster.n_rounds)]), results)

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        return self._model.n_stages

    @property
    def _first_seed(self) -> int:
        return int(vars(self)["seed_"])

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
            seed=seed,
        )

    def _held_out(self, problem: Problem, seed: int) -> np.ndarray:
        if (share := self.validation_fraction) is None:
            return np.empty(0, np.intp)
        share = share / problem.n_rows if isinstance(share, Integral) else share
        require(share < 1, "validation_fraction must leave rows for training.")
        return held_out_rows(problem, max(share, 1 / problem.n_rows), 1, seed)[0]

    def _scorers(
        self, problem: Problem, booster: Booster, held_out: np.ndarray, given: tuple[Any, ...]
    ) -> list[Callable[[], float]]:
        """For some of the training rows, and for any held-out ones. Higher is better."""
        training = np.delete(np.arange(problem.n_rows), held_out)
        parts = [training[:: -(-len(training) // _SCORED_TRAINING_ROWS)]]
        if problem.validation or len(held_out):
            parts.append(held_out if len(held_out) else np.arange(problem.n_rows, len(problem.y)))
        if self.scoring == "loss":
            unit = problem.loss.loss_unit(problem.unit)
            return [lambda rows=rows: -unit * problem.loss_of(booster, rows) for rows in parts]  # type: ignore[misc]
        scorer = check_scoring(self, self.scoring)

        def score(rows: np.ndarray) -> float:
            X, y, weights = *given[2:], problem.weights[rows]
            if rows[0] < problem.n_rows:
                X, y = (_safe_indexing(own, problem.data.kept[rows]) for own in given[:2])
            so_far = copy.copy(self)._adopt(problem.model([booster.forest(booster.n_rounds)]))
            weighted = {"sample_weight": weights} if weights.min() < weights.max() else {}
            return float(scorer(so_far, X, y, **weighted))

        return [lambda rows=rows: score(rows) for rows in parts]  # type: ignore[misc]

    def _should_stop(self, scores: list[float], problem: Problem) -> bool:
        """When none of the latest scores has beaten the one before them."""
        # A loss's tolerance is in the rescaled target's unit, so that its own does not matter.
        unit = problem.loss.loss_unit(problem.unit) if self.scoring == "loss" else 1.0
        first, *latest = scores[-self.n_iter_no_change - 1 :]
        return len(latest) == self.n_iter_no_change and max(latest) <= first + self.tol * unit


@estimator(HIST_CLASSIFIER)
class HistGradientBoostingClassifier(GradientClassifierMixin, HistGradientBoosting):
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
