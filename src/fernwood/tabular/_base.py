"""What every model of tables does: check its input, hold what it has learned, and save that."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, column_or_1d

from .._data.schema import Schema, refuse_unless_sparse_is_taken
from .._data.targets import HEAVIEST, Outputs, class_weights, row_weights
from .._engine.arrays import require
from .._engine.ranks import Matrix, rank_matrix
from .._io.state import Stateful
from .._parameters import Rule, check_parameters, estimator
from .._runtime.threads import thread_count
from ._sklearn.callbacks import CallbackSupportMixin, Watch


class TrainingSet(NamedTuple):
    schema: Schema
    outputs: Outputs
    X: Matrix
    targets: np.ndarray
    weights: np.ndarray
    kept: np.ndarray  # the rows with weight; the engine knows only these

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @property
    def kept_rows(self) -> Matrix:
        return self.X if len(self.kept) == self.n_rows else self.X[self.kept]

    def ranked(self, n_jobs: int | None) -> Any:
        return rank_matrix(self.kept_rows, self.schema.n_levels > 0, thread_count(n_jobs))


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a model learns. Each kind of model adds its own parts."""

    schema: Schema
    outputs: Outputs

    def sizes(self) -> dict[str, int]:
        """What `describe` says of the model's size."""
        raise NotImplementedError

    def importances(self) -> np.ndarray | None:
        return None

    def parts(self) -> dict[str, Any]:
        """The model's own parts, as plain values and arrays."""
        raise NotImplementedError

    @classmethod
    def from_parts(cls, schema: Schema, outputs: Outputs, parts: dict[str, Any]) -> Self:
        """Raises ValueError unless all that kernels rely on holds."""
        raise NotImplementedError


Learned = TypeVar("Learned", bound=Fitted)


@estimator
class TableModel(CallbackSupportMixin, Stateful, BaseEstimator, Generic[Learned]):
    categorical_features: Any = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _learns: ClassVar[type[Fitted]]
    _rules: ClassVar[dict[str, Rule]] = {}
    _watch = Watch()

    def __sklearn_is_fitted__(self) -> bool:
        return "_learned" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _fitted(self) -> Learned:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._learned

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        check_parameters(self)
        refuse_unless_sparse_is_taken(self, X)
        schema, matrix = Schema.learn(X, self._categorical_features())
        outputs, targets = Outputs.learn(y, matrix.shape[0], is_classifier(self))
        if not self.__sklearn_tags__().target_tags.multi_output:
            self._one_output(targets)
            if isinstance(y, np.ndarray):
                column_or_1d(y, warn=True)
        weights = row_weights(sample_weight, len(targets))
        if (class_weight := self._class_weight()) is not None:
            with np.errstate(over="ignore"):
                weights = weights * class_weights(class_weight, outputs, targets, weights)
            require(weights.max() <= HEAVIEST, f"With class_weight, a weight passes {HEAVIEST}.")
        if not weights.any():
            raise ValueError("Every row has a weight of zero; at least one needs more.")
        return TrainingSet(schema, outputs, matrix, targets, weights, np.flatnonzero(weights))

    def _one_output(self, targets: np.ndarray) -> np.ndarray:
        if targets.shape[1] > 1:
            raise ValueError(
                f"{type(self).__name__} takes one target, but y has {targets.shape[1]}."
            )
        return targets

    def _categorical_features(self) -> Any:
        return self.categorical_features

    def _class_weight(self) -> Any:
        return getattr(self, "class_weight", None)

    def _most_tasks(self) -> int | None:
        """How many members or rounds a fit reports to callbacks, if that is known."""
        return 0

    def _seeds(self, n_members: int) -> list[int]:
        random = check_random_state(self.random_state)
        return random.randint(2**63, size=n_members, dtype=np.uint64).tolist()

    def _adopt(self, fitted: Learned, results: dict[str, Any]) -> Self:
        """Replace what was learned before. A fit that fails never gets here, so loses nothing.

        `results` are further attributes, such as `oob_score_`; they are saved with the model.
        """
        for name in self._learned_names():
            delattr(self, name)
        self.__dict__.update(results)
        self._learned, self._result_names = fitted, list(results)
        self.n_features_in_ = len(fitted.schema.kinds)
        self.n_outputs_ = len(fitted.outputs.names)
        if fitted.schema.names is not None:
            self.feature_names_in_ = np.array(fitted.schema.names, object)
        if classes := fitted.outputs.classes:
            self.classes_ = classes if len(classes) > 1 else classes[0]
            self.n_classes_ = list(map(len, classes)) if len(classes) > 1 else len(classes[0])
        return self

    def _learned_names(self) -> list[str]:
        own = ["_learned", "_result_names", "n_features_in_", "n_outputs_", "feature_names_in_"]
        own += ["classes_", "n_classes_", *getattr(self, "_result_names", ())]
        return [name for name in own if name in vars(self)]

    def _learned_state(self) -> dict[str, Any] | None:
        if not self.__sklearn_is_fitted__():
            return None
        return self._fitted.parts() | {
            "schema": asdict(self._fitted.schema),
            "outputs": asdict(self._fitted.outputs),
            "results": {name: getattr(self, name) for name in self._result_names},
        }

    def _restore_learned(self, state: dict[str, Any]) -> None:
        schema, outputs = Schema(**state["schema"]), Outputs(**state["outputs"])
        schema.check()
        outputs.check()
        require(bool(outputs.classes) == is_classifier(self), "its targets do not suit it")
        is_result = [name.endswith("_") and not name.startswith("_") for name in state["results"]]
        require(all(is_result), "it has an unknown attribute")
        shapes = {"oob_score_": (), "oob_importances_": (len(schema.kinds),)}
        for name in shapes.keys() & state["results"].keys():
            value = np.asarray(state["results"][name])
            require(value.dtype.kind == "f" and value.shape == shapes[name], f"{name} is damaged")
        fitted: Any = self._learns.from_parts(schema, outputs, state)
        self._adopt(fitted, state["results"])


def learned_by(model: Any) -> Fitted:
    """What a model has learned, for those that report on it."""
    if not isinstance(model, TableModel):
        hint = "; give the step that is one, and the rows as it gets them" * hasattr(model, "steps")
        raise TypeError(f"Expected a Fernwood model of tables, but got {full_name(model)}{hint}.")
    return model._fitted


def full_name(model: Any) -> str:
    """Such as "sklearn's RandomForestClassifier", since Fernwood has one of that name too."""
    return f"{type(model).__module__.partition('.')[0]}'s {type(model).__name__}"
