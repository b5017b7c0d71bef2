"""Saving estimators, and loading them or only what they have learned."""

import importlib
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import fernwood

from ._estimator import Estimator, model_of
from ._io.model_file import read_state, write_state
from ._io.opencv_xml import is_xml, read_detector
from ._io.state import DAMAGE, NewerFormatError, is_our_complaint
from ._models.model import Model
from ._settings import Settings

# Each table estimator's `_model_class`, by the start of its name. Asking the estimator itself would
# import scikit-learn.
_TABLE_MODELS = {
    "DecisionTree": "tree_ensemble.TreeEnsemble",
    "ExtraTree": "tree_ensemble.TreeEnsemble",
    "RandomForest": "tree_ensemble.ForestModel",
    "ExtraTrees": "tree_ensemble.ForestModel",
    "Bagging": "bagging.BaggingModel",
    "Boosting": "boosting.BoostingModel",
    "AdaBoost": "boosting.BoostingModel",
    "GradientBoosting": "gradient_boosting.GradientBoostingModel",
    "HistGradientBoosting": "gradient_boosting.GradientBoostingModel",
    "Converted": "converted.ConvertedModel",
    "RandomFerns": "ferns.FernsModel",
    "RANSAC": "ransac.RansacModel",
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that holds no code, and that later releases will open.

    Parameters
    ----------
    model : estimator
        Any fitted model of Fernwood's.
    path : str or path-like
        Where to write it. A file that is there is replaced only once the new one is whole.

    Raises
    ------
    TypeError
        If a part of the model is not Fernwood's, such as a function of yours; pickle that one.
    ValueError
        If the model is not fitted.

    See Also
    --------
    load : Read the file.

    Examples
    --------
    >>> import tempfile
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fw.save(tree, f"{folder}/tree.fw")
    """
    state = _state_of(model, "The model")
    if state["learned"] is None:
        raise ValueError(f"This {state['class']} is not fitted yet; call fit before saving it.")
    write_state(path, state, _to_plain)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one; or an OpenCV cascade.

    Parameters
    ----------
    path : str or path-like
        A model file, or a cascade in OpenCV's XML.

    Returns
    -------
    estimator
        The fitted model, of the class that was saved. XML gives a `CascadeDetector`.

    Raises
    ------
    ValueError
        If the file is damaged, is no model, or comes from a newer format.

    See Also
    --------
    save : Write a model file.

    Examples
    --------
    >>> import tempfile
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fw.save(tree, f"{folder}/tree.fw")
    ...     fw.load(f"{folder}/tree.fw").predict([[1]]).tolist()
    ['yes']
    """
    if is_xml(path):
        from .vision.cascade import detector_of

        return detector_of(*read_detector(path))
    return _read(path, _estimator_from, _estimator_from)


def load_model(path: str | os.PathLike[str]) -> Model:
    """`model_of(load(path))`, without the time that it takes to import scikit-learn.

    That is imported only for an ensemble whose members are neither trees nor forests, but other
    estimators of tables.
    """
    return model_of(load(path)) if is_xml(path) else _read(path, _model_from, _part_from)


def _read(
    path: str | os.PathLike[str], whole: Callable[[Any], Any], part: Callable[[Any], Any]
) -> Any:
    """`whole` makes the result from the file's state, and `part` each estimator within it."""
    try:
        return whole(read_state(path, lambda plain: _from_plain(plain, part)))
    except NewerFormatError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    except DAMAGE as error:
        cause = str(error) if is_our_complaint(error) else "its contents are damaged"
        raise ValueError(
            f"{os.fspath(path)} cannot be read as a Fernwood model: {cause}."
        ) from error


def _own_class(name: str) -> type | None:
    for home in ("", "flavors", "learners"):
        module = getattr(fernwood, home) if home else fernwood
        if name in module.__all__ and name[0].isupper():
            found = getattr(module, name)
            return found if issubclass(found, Estimator | Settings) else None
    return None


def _state_of(model: Any, where: str) -> dict[str, Any]:
    name = type(model).__name__
    if _own_class(name) is not type(model):
        described = getattr(model, "__qualname__", f"{type(model).__module__}.{name}")
        raise TypeError(
            f"{where} is {described}, which is not Fernwood's and has no place in a model file; "
            "use pickle instead."
        )
    state: Any = model.__getstate__()
    del state["other"]
    return state | {"class": name}


def _estimator_from(state: dict[str, Any]) -> Any:
    if state["class"] == "Checkpoint":
        raise ValueError("it is a training checkpoint; run the same training again to finish it")
    kind = _own_class(state["class"])
    if kind is None:
        raise NewerFormatError(f"This Fernwood has no {state['class']}; upgrade Fernwood.")
    model = kind()
    model.__setstate__({name: state[name] for name in ("format", "parameters", "learned")})
    return model


def _table_model_path(name: str) -> str | None:
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    return _TABLE_MODELS.get(family) if name in dir(fernwood) else None


def _model_from(state: dict[str, Any]) -> Any:
    if (path := _table_model_path(state["class"])) is None:
        return model_of(_estimator_from(state))
    module, _, name = path.partition(".")
    kind = getattr(importlib.import_module(f"fernwood._models.{module}"), name)
    model = kind.from_state(state["learned"]).updated(name=state["class"])
    model.check_loaded(state["parameters"])
    return model.with_parameters(state["parameters"]).completed(state["learned"])


def _part_from(state: dict[str, Any]) -> Any:
    path = _table_model_path(state["class"])
    if path and state["learned"] is None:  # a template for members, which only `fit` reads
        return None
    if path and path.startswith("tree_ensemble."):
        return _TreeMember(_model_from(state))
    return _estimator_from(state)


class _TreeMember:
    """A tree's or a forest's model, under the names by which an ensemble calls its members."""

    def __init__(self, model: Any) -> None:
        self._model, self.predict = model, model.predict
        if model.targets.classes:
            self._estimator_type = "classifier"
            self.classes_, self.predict_proba = model.classes_, model.predict_proba

    @property
    def feature_importances_(self) -> np.ndarray:
        return self._model.importances()


def _to_plain(value: Any, where: str) -> dict[str, Any]:
    if isinstance(value, np.random.RandomState):
        return {"random_state": value.get_state()}
    if where.endswith("categorical_features") and isinstance(value, Iterable):
        return {"list": list(value)}  # a range, or a data frame's columns
    name = where.removeprefix("learned.").replace("parameters.", "").replace(".state", "")
    return _state_of(value, f"The model's {name}")


def _from_plain(plain: dict[str, Any], part: Callable[[Any], Any]) -> Any:
    if "random_state" in plain:
        name, key, position, has_spare, spare = plain["random_state"]
        random_state = np.random.RandomState()
        random_state.set_state((name, key, min(max(position, 0), len(key)), has_spare, spare))
        return random_state
    return plain["list"] if "list" in plain else part(plain)
