"""`fw.convert`, and the estimators that hold other libraries' trees."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from .._docstrings import CLASSIFIER, ROWS, TABLE
from .._engine.arrays import require
from .._io import ubjson
from .._io.filesystem import decode
from .._io.state import DAMAGE, is_our_complaint
from .._models.converted import ConvertedModel
from .._models.model import full_name
from .._parameters import estimator
from ._decisions import TableClassifierMixin
from ._importers import lightgbm, scikit_learn, xgboost
from ._importers.source import Source, treelite
from ._importers.trees import converted
from ._sklearn.bases import RegressorMixin
from .base import TableEstimator

_CONVERTED = """
Parameters
----------
categorical_features : None
    Not used: the source model says which columns are categories.
random_state : None
    Not used.

Attributes
----------
source_ : str
    "scikit-learn", "LightGBM" or "XGBoost".
feature_importances_ : ndarray of shape (n_features_in_,)
    Each column's share of the gain of the splits.
"""


def convert(
    model: Any,
    X: Any = None,
    *,
    target: str | Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
) -> "ConvertedClassifier | ConvertedRegressor | Any":
    """Turn another library's fitted trees into a Fernwood model, without retraining.

    It predicts as its source does, and is saved, explained, evaluated and exported like any other.
    It needs the extra `export`.

    Parameters
    ----------
    model : estimator, Booster, str or path-like
        A tree, forest or gradient booster of scikit-learn's; any LightGBM or XGBoost model of
        trees; or the file that LightGBM's or XGBoost's `save_model` wrote.
    X : pandas.DataFrame, default=None
        Any rows, or none, with the training table's columns and types. It supplies the names of
        columns and categories where the model has not kept them; an error says when it is needed.
    target : str or list of str, default=None
        The name of the target column, by which the commands find it in a table.
    classes : list, default=None
        The labels of the classes, in the model's order. A Booster or a file knows only 0, 1, ...

    Returns
    -------
    ConvertedClassifier or ConvertedRegressor
        The fitted model.

    Raises
    ------
    ValueError
        If the file is damaged, or Fernwood cannot predict as the model does. The message names why.
    TypeError
        If it is no such model.

    Examples
    --------
    >>> import fernwood as fw
    >>> from sklearn.ensemble import GradientBoostingClassifier
    >>> theirs = GradientBoostingClassifier().fit([[1], [2]], ["no", "yes"])
    >>> fw.convert(theirs).predict([[0], [3]]).tolist()
    ['no', 'yes']
    """
    if X is not None and not hasattr(X, "select_dtypes"):
        raise TypeError("X must be a pandas data frame, like the one that the model was fitted on.")
    names = [target] if isinstance(target, str) else target
    if not isinstance(model, str | os.PathLike):
        return _estimator(_source_of(model, X), X, names, classes)
    data, damage = Path(model).read_bytes(), (*DAMAGE, treelite().TreeliteError)
    try:
        return _estimator(_source_in(data, X), X, names, classes)
    except damage as error:
        cause = (
            str(error) if is_our_complaint(error) else "It is damaged, or of an unknown version."
        )
        raise ValueError(f"{os.fspath(model)}: {cause}") from error


def _source_of(model: Any, X: Any) -> Source:
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "lightgbm" in libraries and (hasattr(model, "fit") or hasattr(model, "model_to_string")):
        require(getattr(model, "fitted_", not hasattr(model, "fit")), "The model is not fitted.")
        return lightgbm.from_estimator(model, X)
    if "xgboost" in libraries and hasattr(model, "save_model"):
        return xgboost.from_estimator(model, X)
    if isinstance(model, scikit_learn.KINDS):
        return scikit_learn.from_estimator(model)
    hint = "; give its best_estimator_" if hasattr(model, "best_estimator_") else ""
    hint = "; give its last step, and keep the others" if hasattr(model, "steps") else hint
    raise TypeError(
        f"Cannot convert {full_name(model)}, which is no tree, forest or gradient booster of "
        f"scikit-learn, LightGBM or XGBoost{hint}."
    )


def _source_in(data: bytes, X: Any) -> Source:
    if data.startswith(b"{L"):
        return xgboost.from_json(ubjson.loads(data), X)
    if data.startswith((b"\x80", b"\x78", b"\x1f\x8b")):  # plain, or as joblib compresses it
        raise ValueError(
            "It seems to be a pickle, and opening one runs the code in it. If you trust it, give "
            "--unpickle, or in Python convert what joblib.load returns."
        )
    text = decode(data).lstrip()
    if text.startswith("tree"):
        return lightgbm.from_text(text, X)
    require(text.startswith("{"), "It is no model file of LightGBM or XGBoost.")
    document = json.loads(text)
    require("learner" in document, "It is not what LightGBM's or XGBoost's save_model writes.")
    return xgboost.from_json(document, X)


def _estimator(
    source: Source, X: Any, targets: Sequence[str] | None, classes: Sequence[Any] | None
) -> Any:
    if X is not None:
        names, known = [str(name) for name in X.columns], source.names
        spellings = names, [name.replace(" ", "_") for name in names]
        is_suited = known in spellings if known else len(names) == source.trees.num_feature
        require(is_suited, "X has other columns than the model, or has them in another order.")
        source = source._replace(names=names)
    model = converted(source, targets, classes)
    model.predictor()
    return (ConvertedClassifier() if model.targets.classes else ConvertedRegressor())._adopt(model)


@estimator(ROWS)
class ConvertedEstimator(TableEstimator[ConvertedModel]):
    _model_class = ConvertedModel

    def fit(self, X: Any, y: Any) -> NoReturn:
        """Refuse: the trees were grown by another library.

        Raises
        ------
        TypeError
            Always. Fit the source again, and convert it; or fit a model of Fernwood's.
        """
        raise TypeError("A converted model cannot be fitted; fit its source, and convert that.")

    @property
    def source_(self) -> str:
        """The library that grew the trees."""
        return self._model.library

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the gain of the splits."""
        return self._model.importances()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags


@estimator(CLASSIFIER + _CONVERTED)
class ConvertedClassifier(TableClassifierMixin, ConvertedEstimator):
    """Another library's classifier, as `convert` returns it.

    Examples
    --------
    >>> import fernwood as fw
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = fw.convert(DecisionTreeClassifier().fit([[1], [2]], ["no", "yes"]))
    >>> model.predict_proba([[3]]).tolist()
    [[0.0, 1.0]]
    """

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each class's probability.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. For several outputs, a list of such arrays.
        """
        return self._model.predict_proba(X)


@estimator(TABLE + _CONVERTED)
class ConvertedRegressor(RegressorMixin, ConvertedEstimator):
    """Another library's regressor or ranker, as `convert` returns it.

    Examples
    --------
    >>> import fernwood as fw
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> fw.convert(DecisionTreeRegressor().fit([[1], [2]], [10, 20])).predict([[3]]).tolist()
    [20.0]
    """
