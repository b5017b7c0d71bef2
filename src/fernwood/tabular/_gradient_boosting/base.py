"""What the four estimators of gradient boosting share."""

import itertools
from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from ..._data.training_set import DistantSet, TrainingSet
from ..._docstrings import ROWS
from ..._engine.arrays import narrowed, require
from ..._engine.gradient_boosting.losses import Huber, LogLoss, Loss, OwnLoss, Quantile, Tweedie
from ..._engine.gradient_boosting.workspace import NO_CONSTRAINTS, Constraints
from ..._models.gradient_boosting import GradientBoostingModel
from ..._parameters import NONE, Rule, estimator, number, one_of, whole
from ..._runtime.threads import thread_count
from .._ensemble import check_warm_start
from .._tree_spec import monotonic_signs
from ..base import TableEstimator
from .distant import DistantProblem
from .problem import Problem, Validation

OWN_LOSS = Rule(callable, "a function of (y, scores)")
_LOG_LOSSES = ["poisson", "gamma", "tweedie"]
REGRESSION_LOSSES = ["squared_error", "absolute_error", "huber", "quantile", *_LOG_LOSSES]
INNER_SHARE = Rule(
    lambda value: number(0, 1).accepts(value) and 0 < value < 1, "a number between 0 and 1"
)
POWER = number(1, 2)


def regression_loss(name: Any, quantile: float | None, power: float, y: np.ndarray) -> Loss:
    if callable(name):
        return OwnLoss(function=name)
    if name in ("huber", "quantile"):
        require(name == "huber" or quantile is not None, "loss='quantile' needs `quantile`.")
        return (Huber if name == "huber" else Quantile)(float(quantile or 0.9))
    if name in ("squared_error", "absolute_error"):
        return Loss() if name == "squared_error" else Quantile(0.5)
    loss = Tweedie({"poisson": 1.0, "gamma": 2.0}.get(name, float(power)))
    needs = "strictly positive y" if loss.parameter == 2 else "non-negative y and sum(y) > 0"
    require(loss.takes(y) and y.max() > 0, f"loss={name!r} requires {needs}.")
    return loss


@estimator(ROWS)
class GradientBooster(TableEstimator[GradientBoostingModel]):
    max_depth: int | None = None
    max_bins: int = 255
    monotonic_cst: Any = None
    interaction_cst: Any = None
    warm_start: bool = False

    _model_class = GradientBoostingModel
    _rules: ClassVar[dict[str, Rule]] = {
        "max_bins": whole(2, 255),
        "interaction_cst": one_of(["pairwise", "no_interactions"])
        | Rule(lambda value: isinstance(value, list | tuple), "a list of sets of columns")
        | NONE,
    }

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Predict after each round.

        Returns
        -------
        iterator of ndarray of shape (n_samples,)
            What `predict` would give if the fit had ended there.
        """
        return self._model.staged_predict(X)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in loss."""
        return self._model.importances()

    @property
    def n_trees_per_iteration_(self) -> int:
        """How many trees a booster adds in a round: one for each class, if there are over two."""
        return len(self._model.rounds.intercept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.positive_only = getattr(self, "loss", None) in _LOG_LOSSES
        return tags

    def _loss(self: Any, data: TrainingSet) -> Loss:
        """A classifier's."""
        if callable(self.loss):
            return OwnLoss(function=self.loss, n_classes=data.targets.width)
        return LogLoss(data.targets.width)

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        if isinstance(X, DistantSet):
            return X
        data = super()._training_set(X, y, sample_weight)
        # No kernel reads these, and as int64 they would be a tenth of a long fit's memory.
        labels = narrowed(data.y) if data.targets.classes else data.y
        return data._replace(y=labels, kept=narrowed(data.kept))

    def _problem(
        self, data: TrainingSet, validation: Validation | None, groups: np.ndarray | None
    ) -> Problem:
        earlier, loss = self._earlier(), self._loss(data)
        if earlier:
            check_warm_start(earlier, 0, 1, data)
            require(earlier.link_name == loss.link, "warm_start needs the link of the first loss.")
        signs = monotonic_signs(self.monotonic_cst, data)
        constraints = Constraints(
            NO_CONSTRAINTS.signs if signs is None or not signs.any() else signs,
            _interactions(self.interaction_cst, data.schema.labels),
        )
        settings = groups, self.max_bins, thread_count(self.n_jobs), earlier
        kind = DistantProblem if isinstance(data, DistantSet) else Problem
        return kind(data, validation, loss, constraints, *settings)

    def _earlier(self) -> GradientBoostingModel | None:
        return self._model if self.warm_start and self.__sklearn_is_fitted__() else None

    def _finish(self, model: GradientBoostingModel, results: dict[str, Any]) -> Any:
        model = model.with_parameters(vars(self))
        model.tree_ensemble().predictor()
        return self._adopt(model, results)


def _interactions(wanted: Any, names: list[str]) -> np.ndarray:
    """(sets, columns) flags. The columns that are in no set make one more."""
    if wanted is None:
        return NO_CONSTRAINTS.interactions
    if isinstance(wanted, str):
        require(wanted != "pairwise" or len(names) <= 500, "'pairwise' takes up to 500 columns.")
        wanted = list(itertools.combinations(range(len(names)), 2 if wanted == "pairwise" else 1))
    sets = np.zeros((len(wanted) + 1, len(names)), bool)
    places = {name: index for index, name in enumerate(names)}
    for flags, columns in zip(sets, wanted, strict=False):
        is_set = np.iterable(columns) and not isinstance(columns, str)
        require(is_set, f"interaction_cst must hold sets of columns; got {columns!r}.")
        for column in columns:
            place = places.get(column, -1) if isinstance(column, str) else column
            is_known = isinstance(place, Integral) and 0 <= int(place) < len(names)
            require(is_known, f"interaction_cst names {column!r}, which is not a column of X.")
            flags[place] = True
    sets[-1] = ~sets.any(axis=0)
    return sets
