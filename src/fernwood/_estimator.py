"""The base of every estimator, of tables or of images. It imports no scikit-learn."""

from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from ._io.state import restore_parameters, state_of
from ._models.model import Model, full_name
from ._parameters import Rule

M = TypeVar("M", bound=Model)


class Estimator(Generic[M]):
    """Parameters, which the constructor stores under their own names; once fitted, one `Model`."""

    _model_class: ClassVar[type[Model]]
    _rules: ClassVar[dict[str, Rule]] = {}  # where they differ from `_parameters.RULES`
    _learned: M

    def __sklearn_is_fitted__(self) -> bool:
        return "_learned" in vars(self)

    @property
    def _model(self) -> M:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._learned

    def _adopt(self, model: M) -> Self:
        """Replace what was learned before. A fit that fails never gets here, so loses nothing."""
        self._learned = model
        return self

    def _fitted_names(self) -> list[str]:
        """The attributes that `_adopt` has set."""
        return ["_learned"]

    def __getstate__(self) -> dict[str, Any]:
        learned = self._learned.to_state() if self.__sklearn_is_fitted__() else None
        return state_of(self, learned, self._fitted_names())

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_parameters(self, state)
        if state["learned"] is not None:
            model: Any = self._model_class.from_state(state["learned"])
            self._adopt(model)
            self._check_loaded()

    def _check_loaded(self) -> None:
        """Raise ValueError if the model from a file does not suit this class or its parameters."""
        self._model.check_loaded(vars(self))


def change_model(estimator: Any, model: Model) -> None:
    """Give a fitted estimator an `updated` copy of its model. Its other attributes stay."""
    estimator._learned = model


@overload
def model_of(estimator: Any) -> Model: ...
@overload
def model_of(estimator: Any, kind: type[M]) -> M: ...
def model_of(estimator: Any, kind: type[Model] = Model) -> Model:
    """What an estimator has learned, under its present parameters.

    Raises TypeError unless it is one of Fernwood's and learns that `kind` of model, and
    NotFittedError before `fit`.
    """
    if not (isinstance(estimator, Estimator) and issubclass(estimator._model_class, kind)):
        is_pipeline = hasattr(estimator, "steps")
        hint = "; give the step that is one, and the rows as it gets them" if is_pipeline else ""
        raise TypeError(f"Expected a Fernwood {kind.noun}, but got {full_name(estimator)}{hint}.")
    return estimator._model
