"""scikit-learn's trees, forests and gradient boosting."""

import copy
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from ..._data.frames import is_missing
from ..._models.converted import SCIKIT_LEARN
from .source import Source, at_most_in_float32, refusal, treelite

_TREES = tree.DecisionTreeClassifier, tree.DecisionTreeRegressor
_HISTOGRAMS = ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor
_BOOSTERS = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
KINDS = (
    *_TREES,
    *_HISTOGRAMS,
    *_BOOSTERS,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)


def from_estimator(model: Any) -> Source:
    check_is_fitted(model)
    names = list(getattr(model, "feature_names_in_", ())) or None
    classes = model.classes_ if is_classifier(model) else []
    classes = classes if isinstance(classes, list) else [classes]
    source = Source(SCIKIT_LEARN, None, at_most_in_float32, names, {}, classes)
    plain = copy.copy(model)
    if isinstance(model, _HISTOGRAMS):
        if not isinstance(model.loss, str):
            raise refusal(SCIKIT_LEARN, "its loss is an object, whose link is unknown")
        source = _with_categories(source._replace(thresholds=np.asarray), model)
        plain._preprocessor = None  # Treelite knows no categories of text
    elif isinstance(model, _TREES):
        plain = ensemble.RandomForestClassifier() if classes else ensemble.RandomForestRegressor()
        learned = {name: one for name, one in vars(model).items() if name.endswith("_")}
        vars(plain).update(learned, estimators_=[model], n_estimators=1)
    else:
        plain.n_estimators = len(model.estimators_)  # fewer, after early stopping
    if isinstance(model, _BOOSTERS):
        if model.init not in (None, "zero"):
            raise refusal(SCIKIT_LEARN, "it starts from another model (init=)")
        source = source._replace(scale=2.0 if model.loss == "exponential" else 1.0)
    return source._replace(trees=treelite().sklearn.import_model(plain))


def _with_categories(source: Source, model: Any) -> Source:
    """Its trees read the categories' positions, and have those columns first."""
    if model.is_categorical_ is None:
        return source
    columns = np.argsort(~model.is_categorical_, kind="stable")
    lists = model._preprocessor.named_transformers_["encoder"].categories_
    categories = {
        column: [one for one in own.tolist() if not is_missing(one)]
        for column, own in zip(columns.tolist(), lists, strict=False)
    }
    return source._replace(categories=categories, columns=columns)
