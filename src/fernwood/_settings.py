"""The base of flavours and learners, which are nothing but their parameters."""

import inspect
from typing import Any, ClassVar, Self

from ._io.state import Stateful
from ._parameters import Rule


class Settings(Stateful):
    """Can be cloned, searched over and saved with a model, without importing scikit-learn."""

    _rules: ClassVar[dict[str, Rule]] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := parameters.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}.")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({listed})"

    def _learned_names(self) -> list[str]:
        return []

    def _learned_state(self) -> None:
        return None

    def _restore_learned(self, state: dict[str, Any]) -> None:
        raise ValueError("a setting holds what only a model can")
