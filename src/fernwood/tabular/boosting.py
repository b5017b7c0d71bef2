"""Boosting in every flavour."""

from dataclasses import field
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from .._data.training_set import TrainingSet
from .._engine.boosting.loop import EarlyStopping
from .._engine.boosting.runs import Schedule
from .._models.boosting import FittedBoosting
from .._parameters import RULES, Rule, check_parameter, count_of, estimator, instance, one_of
from .._warnings import warn
from ..flavors import BY_NAME, Flavor, Schapire
from ..learners import Pool
from ._boosted_classifier import BoostedClassifier, calibrate
from ._boosted_members import as_added
from ._sklearn.callbacks import watched


@estimator
class BoostingClassifier(BoostedClassifier):
    """A sum of weak learners, each trained on the rows that those before it find hard.

    estimator : the weak learner: None for stumps, a Fernwood tree, a pool from `fernwood.learners`,
        or any scikit-learn estimator.
    flavor : a name such as "gentle", "discrete" or "logit", or an object from `fernwood.flavors`.
    n_estimators : the most rounds. With several classes, most flavours add a member for each.
    learning_rate : multiplies every step; "schapire" has none. One that overshoots becomes 1.
    weight_trimming : the share of the weight, in the lightest rows, that a member does not see.
    max_samples : train each member on this many rows, or this share, drawn by weight.
    n_iter_no_change : hold out `validation_fraction` of the rows, stop when their log loss has
        not fallen by more than `tol` for this many rounds, and keep the best round. Those rows
        also calibrate the probabilities.

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BoostingClassifier(flavor="logit", n_estimators=30).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    flavor: str | Flavor = field(default="gentle", kw_only=False)
    n_estimators: int = field(default=100, kw_only=False)
    weight_trimming: float = 0.0
    max_samples: int | float | None = None
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1
    tol: float = 1e-4

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": instance(Pool, "a pool from fernwood.learners") | RULES["estimator"],
        "flavor": one_of(BY_NAME) | instance(Flavor, "an object from fernwood.flavors"),
    }

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from `X` (rows, columns) and `y` (rows,)."""
        data = self._training_set(X, y, sample_weight)
        flavor = BY_NAME[self.flavor]() if isinstance(self.flavor, str) else self.flavor
        if isinstance(flavor, Schapire) and self.learning_rate != 1:
            warn("learning_rate has no effect on schapire's majorities.")
        n_draws = count_of(self.max_samples, len(data.kept)) if self.max_samples else None
        schedule = Schedule(self.n_estimators, self.learning_rate, self.weight_trimming, n_draws)
        validation = self._validation(data, flavor) if self.n_iter_no_change else None
        fitted, losses = self._learn(data, X, flavor, schedule, validation)
        return self._adopt(fitted, {"validation_losses_": np.array(losses)} if validation else {})

    def set_params(self, **parameters: Any) -> Self:
        """As in scikit-learn. A setting such as `flavor__beta` makes a named flavour an object."""
        flavor = parameters.get("flavor", self.flavor)
        if isinstance(flavor, str) and any(name.startswith("flavor__") for name in parameters):
            check_parameter(BoostingClassifier(flavor=flavor), "flavor")
            parameters["flavor"] = BY_NAME[flavor]()
        is_nested = any(name.startswith("estimator__") for name in parameters)
        if is_nested and parameters.get("estimator", self.estimator) is None:
            raise ValueError("The default stumps have no parameters; set an estimator first.")
        return super().set_params(**parameters)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that were kept."""
        return self._model.n_rounds

    @property
    def estimators_(self) -> list[Any]:
        """Each round's member, or its list of one for each class, with None after a class's last.

        A member's `predict` gives its outputs, or its votes among more than two classes. A
        scikit-learn estimator is given as it was fitted.
        """
        fitted = self._model
        if not fitted.models:
            additive_models = [
                [as_added(fitted, one) for one in additive_model.members]
                for additive_model in fitted.additive_models
            ]
            fitted.models[:] = zip_longest(*additive_models)
        return [list(row) if len(row) > 1 else row[0] for row in fitted.models]

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each member's step: (rounds,), or (rounds, classes), with 0 after a class's last."""
        return self._by_round(
            [additive_model.steps for additive_model in self._model.additive_models], 0.0
        )

    @property
    def estimator_errors_(self) -> np.ndarray:
        """Each member's weighted error, in the same shape, with 0.5 after a class's last."""
        errors = [
            [member.error for member in additive_model.members]
            for additive_model in self._model.additive_models
        ]
        return self._by_round(errors, 0.5)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False  # flavours read whole columns
        return tags

    def _most_tasks(self) -> int | None:
        flavor = BY_NAME[self.flavor] if isinstance(self.flavor, str) else self.flavor
        return self.n_estimators * flavor._rounds_a_member

    def _by_round(self, of_chains: list[Any], filler: float) -> np.ndarray:
        table = np.full((self.n_estimators_, len(of_chains)), filler)
        for column, numbers in enumerate(of_chains):
            table[: len(numbers), column] = numbers
        return table[:, 0] if len(of_chains) == 1 else table

    def _validation(self, data: TrainingSet, flavor: Flavor) -> EarlyStopping:
        """The same share of each class, rounded down, so that no class is lost to training."""
        labels, weights = data.y[data.kept, 0], data.weights[data.kept]
        shuffled = np.random.default_rng(self._seeds(1)).permutation(len(labels))
        by_class = np.split(
            shuffled[np.argsort(labels[shuffled], kind="stable")], np.cumsum(np.bincount(labels))
        )
        rows = np.concatenate([own[: int(len(own) * self.validation_fraction)] for own in by_class])
        if not len(rows):
            raise ValueError(
                "validation_fraction holds out no row; raise it, or unset n_iter_no_change."
            )
        unlinked = FittedBoosting(data.schema, data.targets, [], None, flavor, 1.0)

        def loss(scores: np.ndarray) -> float:
            # Not the error rate: with a rare class, that stands still while the model improves.
            return calibrate(unlinked, scores, labels[rows], weights[rows])[1]

        assert self.n_iter_no_change
        return EarlyStopping(rows, loss, self.n_iter_no_change, self.tol)
