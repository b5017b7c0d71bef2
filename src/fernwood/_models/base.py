"""The interface of a learned model of tables."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from .._data.checks import is_sparse, sparse_refusal
from .._data.schema import Schema
from .._data.targets import Targets
from .._data.training_set import TrainingSet
from .._engine.arrays import require
from .._engine.ranks import Matrix
from .._parameters import number
from .._warnings import warn
from .decision import Decision, usual_positive
from .fingerprint import Fingerprint
from .held_out import HeldOut
from .held_out_counts import HeldOutCounts
from .links import Link, log_softmax
from .model import Model

if TYPE_CHECKING:
    from .tree_ensemble import TreeEnsemble

T = TypeVar("T")
_SHAPING = ("voting", "prior", "class_prior")  # of `parameters`, those that move probabilities


class NoTreeEnsembleError(ValueError):
    """The message says why a model is no sum of trees, and what to use instead."""


class Lookup(NamedTuple):
    """A table that derives columns of numbers from a row's category, or from a pair of them."""

    columns: list[int]  # one or two of the model's own
    keys: np.ndarray  # (entries, columns): the places of their categories; -1 is a missing value
    values: np.ndarray  # (entries, derived columns). A row that matches no entry gets zeros


@dataclass(frozen=True, eq=False)
class TableModel(Model):
    """A model that knows its columns and targets, and predicts from a user's table.

    The fields in `parameters` are not learned, and not in the state. They follow the estimator's
    attributes of the same names, which a user can change without fitting again.
    """

    schema: Schema
    targets: Targets
    _: KW_ONLY
    name: str = "model"  # the estimator's class, for messages
    takes_sparse: bool = False
    n_jobs: int | None = None
    feature_names_in_: Any = ...  # the schema's, unless replaced; shap sets None to avoid warnings
    decision: Decision = Decision()  # noqa: RUF009 (it is a tuple)
    held_out: HeldOut | HeldOutCounts | None = None  # a classifier's, if the fit had such rows
    training_rows: Fingerprint | None = None
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    kind = "table"
    noun = "model of tables"
    stage_noun: ClassVar[str] = "members"  # what `n_stages` counts
    is_boosted: ClassVar[bool] = False
    importance_meaning: ClassVar[str] = "Each column's share of the fall in impurity."
    parameters: ClassVar[tuple[str, ...]] = ("n_jobs", "feature_names_in_")

    def updated(self, **changes: Any) -> Self:
        """A copy that shares `cache` and cached properties, which must not depend on `changes`."""
        model = copy.copy(self)
        vars(model).update(changes)
        return model

    def with_parameters(self, values: Mapping[str, Any]) -> Self:
        """The model under these values of its `parameters`. Other names are ignored."""
        model = self
        for name in self.parameters:
            if name in values and values[name] is not getattr(self, name):
                is_same = name not in _SHAPING or np.array_equal(values[name], getattr(self, name))
                model = model if is_same else model._without_choices(name)
                model = model.updated(**{name: values[name]})
        return model

    def _without_choices(self, parameter: str) -> Self:
        """Without all that rests on its probabilities. A threshold that was given stays."""
        decision = self.decision
        if decision.bases:
            warn(
                f"A new {parameter} changes the probabilities, so the model has lost its "
                f"{' and '.join(decision.bases)}; choose again, on rows that it was not fitted on."
            )
        given = None if decision.goal else decision.threshold
        return self.updated(decision=Decision(decision.positive, threshold=given), held_out=None)

    def cached(self, key: Any, make: Callable[[], T]) -> T:
        """Something derived from the model, made on first use. Threads that race make the same."""
        if key not in self.cache:
            self.cache[key] = make()
        return self.cache[key]

    def encode(self, X: Any) -> Matrix:
        """A user's table as a matrix of numbers, once it is checked against the training table."""
        if not self.takes_sparse and is_sparse(X):
            raise sparse_refusal(self.name)
        return self.schema.encode(X, self.name, self.feature_names_in_)

    def lookups(self) -> list[Lookup]:
        """What gives the derived columns of `extended`, in their order."""
        return []

    def extended(self, X: Any) -> Matrix:
        """The matrix that `tree_ensemble` reads: that of `encode`, and then any derived columns."""
        return self.encode(X)

    def on_own_columns(self, credits: np.ndarray) -> np.ndarray:
        """Fold axis 1 from the columns of `extended` to the table's; a pair gets half each."""
        end = len(self.schema.kinds)
        folded = credits[:, :end].copy()
        for columns, _, values in self.lookups():
            start, end = end, end + values.shape[1]
            folded[:, columns] += credits[:, start:end].sum(axis=1, keepdims=True) / len(columns)
        return folded

    def predict(self, X: Any, **arguments: Any) -> np.ndarray:
        """Labels or values, of shape (rows,) or (rows, outputs). Any arguments go to members."""
        if self.decision.is_plain:
            return self.raw_predict(X, **arguments)
        return self.labels_of(self.predict_proba(X, **arguments))[0]

    def predict_proba(self, X: Any, **arguments: Any) -> Any:
        """A classifier's (rows, classes) probabilities; a list of them for several outputs."""
        return self.decision.probabilities(self.raw_proba(X, **arguments))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        if (calibration := self.decision.calibration) is None:
            return self.raw_log_proba(X)
        return log_softmax(calibration.logits(self.raw_proba(X)))

    def labels_of(self, probabilities: Any) -> list[np.ndarray]:
        """Each output's labels, for what `predict_proba` gave."""
        by_output = probabilities if isinstance(probabilities, list) else [probabilities]
        return list(map(np.take, self.targets.classes, map(self.decision.classes, by_output)))

    def raw_predict(self, X: Any) -> np.ndarray:
        """`predict` without `decision`. Each kind of model implements the raw methods."""
        raise NotImplementedError

    def raw_proba(self, X: Any) -> Any:
        raise NotImplementedError

    def raw_log_proba(self, X: Any) -> np.ndarray:
        """Only where the logarithm of `raw_proba` would underflow."""
        raise NotImplementedError

    @property
    def has_logits(self) -> bool:
        """Whether its raw probabilities are the softmax of sums."""
        return getattr(self, "link", None) in (Link.SIGMOID, Link.SOFTMAX)

    @property
    def positive(self) -> int | None:
        """The number of the class that a threshold and the measures of ranking refer to."""
        if self.decision.positive is None and len(self.targets.classes) == 1:
            return usual_positive(self.targets.classes[0])
        return self.decision.positive

    @property
    def positive_class(self) -> Any:
        return None if self.positive is None else self.classes_.tolist()[self.positive]

    def require_one_choice(self) -> None:
        if len(self.targets.classes) != 1 or self.targets.width < 2:
            raise ValueError(
                "Calibration, a threshold and a positive class need a classifier of one target, "
                "with two classes or more."
            )

    def with_threshold(self, threshold: float | None, positive: Any = None) -> Self:
        """With this threshold, or with none. `positive` is a label, or its text."""
        self.require_one_choice()
        index = self.positive if positive is None else class_number(self.classes_, positive)
        if threshold is not None:
            if not number(0, 1).accepts(threshold):
                raise ValueError(f"A threshold is a probability from 0 to 1; got {threshold!r}.")
            if index is None:
                raise ValueError(
                    f"A threshold among {self.targets.width:,} classes needs a positive one; "
                    "name it with positive=, or with --positive in training."
                )
            threshold = float(threshold)
        changes: Any = {"positive": index, "threshold": threshold, "goal": None, "chosen_on": None}
        return self.updated(decision=self.decision._replace(**changes))

    def fitted_on(self, data: TrainingSet, held_out: HeldOut | None = None) -> Self:
        """With what a fit leaves for later decisions, and without any earlier decision."""
        positive, classes = None, data.targets.classes
        if len(classes) == 1:
            counts = np.bincount(data.of_kept(data.y)[:, 0], minlength=len(classes[0]))
            positive = usual_positive(classes[0], counts)
        rows = Fingerprint.of(data.kept_rows)
        return self.updated(decision=Decision(positive), held_out=held_out, training_rows=rows)

    def decisions(self, scores: np.ndarray) -> np.ndarray:
        """A boosted classifier's `decision_function`, which is linear in its trees' scores."""
        raise NotImplementedError

    @property
    def has_intervals(self) -> bool:
        return False

    def predict_interval(self, X: Any, coverage: float) -> np.ndarray:
        """If it `has_intervals`, the (rows, 2) bounds that hold this share of the targets."""
        raise NotImplementedError

    @property
    def n_stages(self) -> int:
        """How many trees, members, rounds or ferns were added; 1 if it is no ensemble."""
        return self.sizes().get(f"n_{self.stage_noun}", 1)

    def staged_estimates(self, X: Any, counts: Sequence[int]) -> Iterator[np.ndarray]:
        """An ensemble's values or raw probabilities after these ascending numbers of stages.

        The probabilities of several outputs stand side by side.
        """
        raise NotImplementedError

    def staged_out_of_bag(
        self, X: Any, rows: np.ndarray, counts: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same by out-of-bag votes alone, each with flags for the rows that have a vote.

        `rows` are the positions of the rows of `X` in the training table.
        """
        raise NotImplementedError

    @property
    def classes_(self) -> Any:
        """The labels; a list of them for several outputs."""
        classes = self.targets.classes
        if not classes:
            raise AttributeError("A regressor has no classes_.")
        return classes if len(classes) > 1 else classes[0]

    def importances(self) -> np.ndarray | None:
        """Each column's share of the gain in training, if the model has such a measure."""
        return None

    def tree_ensemble(self) -> "TreeEnsemble":
        """The model as trees, an intercept and a link. Raises NoTreeEnsembleError if it is not."""
        raise NoTreeEnsembleError(
            "it is not a sum of trees; use a tree, a forest, or bagged or boosted trees"
        )

    def averaged_trees(self) -> "TreeEnsemble | None":
        """Its trees, if each was grown on the targets themselves: a tree, a forest or bagging."""
        return None

    def single_tree(self) -> "TreeEnsemble | None":
        """The model, if it is just one tree."""
        return None

    def trees_to_show(self) -> "TreeEnsemble | None":
        """Trees whose first stands for the model in a picture."""
        return self.averaged_trees()

    def to_state(self) -> dict[str, Any]:
        """Each kind of model adds its own keys."""
        held_out = self.held_out
        if isinstance(held_out, HeldOut):
            held_out = held_out.counted(self.has_logits)
        return {
            "schema": self.schema.to_state(),
            "outputs": self.targets.to_state(),
            "decision": None if self.decision == Decision() else self.decision.to_state(),
            "held_out": held_out and held_out.to_state(),
            "training_rows": self.training_rows and self.training_rows.to_state(),
        }

    def completed(self, state: dict[str, Any]) -> Self:
        """After `from_state`: with the parts that all kinds have alike, and older files lack."""
        decision, held_out, rows = map(state.get, ("decision", "held_out", "training_rows"))
        n_classes = self.targets.width
        has_choice = len(self.targets.classes) == 1 and n_classes > 1
        require(has_choice or not (decision or held_out), "its decision does not suit its targets")
        return self.updated(
            decision=Decision.from_state(decision, n_classes) if decision else Decision(),
            held_out=HeldOutCounts.from_state(held_out, n_classes) if held_out else None,
            training_rows=Fingerprint.from_state(rows) if rows else None,
        )

    @staticmethod
    def schema_and_targets(state: dict[str, Any]) -> tuple[Schema, Targets]:
        """What every `from_state` begins with."""
        return Schema.from_state(state["schema"]), Targets.from_state(state["outputs"])


def class_number(classes: np.ndarray, label: Any, role: str = "The positive class") -> int:
    """The position of a label, or of its text, as a command line gives it."""
    labels = classes.tolist()
    for spelled in (lambda one: one, str, lambda one: str(one).casefold()):
        if (known := list(map(spelled, labels))).count(spelled(label)) == 1:
            return known.index(spelled(label))
    listed = ", ".join(map(repr, labels[:10])) + ", ..." * (len(labels) > 10)
    raise ValueError(f"{role} must be one of {listed}; got {label!r}.")
