"""Boosting in every flavour."""

from dataclasses import field
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .._docstrings import BOOSTING_CLASSIFIER
from .._engine.boosting.runs import Schedule
from .._parameters import RULES, Rule, check_parameter, count_of, estimator, instance, one_of
from .._warnings import warn
from ..flavors import BY_NAME, Flavor, Schapire
from ..learners import Pool
from ._boosting.base import BoostingEstimator
from ._boosting.members import member_estimator
from ._boosting.training import ClassifierTrainer
from ._decisions import BoostedClassifierMixin
from ._sklearn.callbacks import watched


@estimator(BOOSTING_CLASSIFIER)
class BoostingClassifier(BoostedClassifierMixin, BoostingEstimator):
    """A sum of weak learners, each trained on the rows that those before it find hard.

    The flavour decides how rows are weighted and members are added: Gentle, Real or discrete
    AdaBoost, LogitBoost, and fifteen more. With over two classes, "discrete", "m1", "reweight" and
    "active" add one voting member a round, and the others one for each class against the rest.

    Parameters
    ----------
    estimator : estimator, pool or None
        The weak learner: a Fernwood tree, a pool from `fernwood.learners`, or any scikit-learn
        estimator. None is stumps, or the histograms of a flavour that has its own.
    flavor : str or Flavor
        A name from `fernwood.flavors.BY_NAME`, such as "gentle", "discrete" or "logit", or an
        object from `fernwood.flavors`.
    learning_rate : float
        Multiplies every step; "schapire" has none. A rate that overshoots becomes 1, with a
        warning.
    weight_trimming : float
        The share of the weight, in the lightest rows, that a member does not see.
    max_samples : int, float or None
        Train each member on this count or share of rows, drawn by weight. None gives it all rows
        and their weights.
    n_iter_no_change : int or None
        Stop early when the log loss on held-out rows has not fallen for this many rounds, and keep
        the best round. Those rows also calibrate the probabilities. None holds out no rows.
    validation_fraction : float
        The share of each class that early stopping holds out.
    tol : float
        The fall in that loss that early stopping takes for none.

    Attributes
    ----------
    n_estimators_ : int
        The number of rounds that were kept.
    estimators_ : list
        Each round's member, or its list of one for each class, with None after a class's last. The
        ensemble is also a sequence of them.
    estimator_weights_ : ndarray of shape (n_estimators_,) or (n_estimators_, n_classes)
        Each member's step, with 0 after a class's last.
    estimator_errors_ : ndarray of shape (n_estimators_,) or (n_estimators_, n_classes)
        Each member's weighted error, with 0.5 after a class's last.
    validation_losses_ : ndarray of shape (n_rounds,)
        The held-out log loss after each round that was run. Present only with early stopping.

    See Also
    --------
    AdaBoostClassifier : Discrete AdaBoost with scikit-learn's parameters.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BoostingClassifier(flavor="logit", n_estimators=30).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    >>> model.estimator_weights_.shape
    (30, 3)
    """

    flavor: str | Flavor = field(default="gentle", kw_only=False)
    n_estimators: int = field(default=100, kw_only=False)
    weight_trimming: float = 0.0
    max_samples: int | float | None = None
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1
    tol: float = 1e-4

    if TYPE_CHECKING:
        validation_losses_: np.ndarray = field(init=False)

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": instance(Pool, "a pool from fernwood.learners") | RULES["estimator"],
        "flavor": one_of(BY_NAME) | instance(Flavor, "an object from fernwood.flavors"),
    }

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add members, a round at a time.

        Returns
        -------
        self
            The fitted classifier.
        """
        data = self._training_set(X, y, sample_weight)
        flavor = BY_NAME[self.flavor]() if isinstance(self.flavor, str) else self.flavor
        if isinstance(flavor, Schapire) and self.learning_rate != 1:
            warn("learning_rate has no effect on schapire's majorities.")
        n_draws = count_of(self.max_samples, len(data.kept)) if self.max_samples else None
        schedule = Schedule(self.n_estimators, self.learning_rate, self.weight_trimming, n_draws)
        trainer = ClassifierTrainer(self, data, X, flavor, schedule)
        if not self.n_iter_no_change:
            return self._adopt(trainer.train().fitted_on(data))
        stopping = trainer.early_stopping(self.validation_fraction, self.n_iter_no_change, self.tol)
        model = trainer.train(stopping).fitted_on(data)
        return self._adopt(model, {"validation_losses_": np.array(stopping.losses)})

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, as in scikit-learn.

        Parameters
        ----------
        **parameters : dict
            New values by name. A setting such as `flavor__beta` makes a named flavour an object.

        Returns
        -------
        self
            The classifier.
        """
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
        model = self._model
        by_class = (map(partial(member_estimator, model), own) for own, _ in model.additive_models)
        rounds = model.cached("estimators_", lambda: list(zip_longest(*by_class)))
        return [list(row) if len(row) > 1 else row[0] for row in rounds]

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each member's step: (rounds,), or (rounds, classes), with 0 after a class's last."""
        return self._by_round([steps for _, steps in self._model.additive_models], 0.0)

    @property
    def estimator_errors_(self) -> np.ndarray:
        """Each member's weighted error, in the same shape, with 0.5 after a class's last."""
        errors = [[one.error for one in members] for members, _ in self._model.additive_models]
        return self._by_round(errors, 0.5)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False  # flavours read whole columns
        return tags

    def _most_tasks(self) -> int | None:
        flavor = BY_NAME[self.flavor] if isinstance(self.flavor, str) else self.flavor
        return self.n_estimators * flavor._rounds_a_member

    def _by_round(self, columns: list[Any], filler: float) -> np.ndarray:
        table = np.full((self.n_estimators_, len(columns)), filler)
        for column, numbers in enumerate(columns):
            table[: len(numbers), column] = numbers
        return table[:, 0] if len(columns) == 1 else table
