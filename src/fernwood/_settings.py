"""scikit-learn's `get_params` and `set_params` for flavours, pools and estimators of images."""

import inspect
from typing import Any, ClassVar, Self

from ._io.state import restore_parameters, state_of
from ._parameters import Rule


class Settings:
    """Can be cloned, searched over and saved with a model, without importing scikit-learn."""

    _rules: ClassVar[dict[str, Rule]] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the parameters, as in scikit-learn.

        Parameters
        ----------
        deep : bool, default=True
            Ignored, since no parameter is an estimator.

        Returns
        -------
        dict
            The value of each of the constructor's parameters, by name.
        """
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, as in scikit-learn.

        Parameters
        ----------
        **parameters : dict
            New values by name. An unknown name raises `ValueError`.

        Returns
        -------
        self
            This object.
        """
        if unknown := parameters.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}.")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({listed})"

    def __getstate__(self) -> dict[str, Any]:
        return state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_parameters(self, state)
        if state["learned"] is not None:
            raise ValueError("a setting holds what only a model can")
