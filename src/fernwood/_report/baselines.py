"""The models that `fernwood compare` ranks: Fernwood's, and scikit-learn's baselines."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC, LinearSVR

import fernwood as fw

from .._data.schema import Schema
from .._models.base import TableModel
from .._models.decision import Calibration
from .._models.held_out import HeldOut
from .._models.links import Link, softmax

_MOST_INDICATORS = 32  # for one column; its rarest categories share the last
_FEWEST_ROWS_TO_STOP_EARLY = 2000


def baselines(layout: TableModel, n_rows: int) -> dict[str, Any]:
    """Seeded models by name, not yet fitted."""
    network = {
        "hidden_layer_sizes": (64,),
        "learning_rate_init": 0.01,
        "early_stopping": n_rows >= _FEWEST_ROWS_TO_STOP_EARLY,
        "random_state": 0,
    }
    own: dict[str, Any]
    if layout.targets.classes:
        own = {
            "tree": fw.DecisionTreeClassifier(),
            "gradient boosting": fw.GradientBoostingClassifier(),
            "forest": fw.RandomForestClassifier(),
            "extra trees": fw.ExtraTreesClassifier(),
            "ferns": fw.RandomFernsClassifier(),
        }
        others = {
            "linear SVM": _CalibratedSVM(),
            "neural network": MLPClassifier(**network),
            # Without smoothing, a column that is constant within a class overrules all the others.
            "naive Bayes": GaussianNB(var_smoothing=0.1),
        }
    else:
        own = {
            "tree": fw.DecisionTreeRegressor(),
            "gradient boosting": fw.GradientBoostingRegressor(),
            "forest": fw.RandomForestRegressor(),
            "extra trees": fw.ExtraTreesRegressor(),
        }
        others = {
            "linear SVM": _scaling_y(LinearSVR(loss="squared_epsilon_insensitive", dual=False)),
            "neural network": _scaling_y(MLPRegressor(**network)),
        }
    return {name: model.set_params(random_state=0) for name, model in own.items()} | {
        name: make_pipeline(_preparation(layout.schema), model) for name, model in others.items()
    }


class _CalibratedSVM(ClassifierMixin, BaseEstimator):
    """Margins become probabilities by how a second SVM does on rows that it did not learn from.

    scikit-learn's `CalibratedClassifierCV` would refuse a table that has a class of few rows.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.svm_, self.calibration_ = LinearSVC(dual=False).fit(X, y), None
        self.classes_, firsts, labels = np.unique(y, return_index=True, return_inverse=True)
        spare = np.random.default_rng(0).permutation(np.delete(np.arange(len(y)), firsts))
        spare = spare[: len(HeldOut.rows_to_keep(len(y) // 3, len(firsts)))]
        if len(np.unique(labels[spare])) > 1:
            second = LinearSVC(dual=False).fit(np.delete(X, spare, 0), np.delete(y, spare))
            shares = self._shares(second, X[spare])
            self.calibration_ = Calibration.fit(shares, labels[spare], np.ones(len(spare)), True)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = self._shares(self.svm_, X)
        return softmax(self.calibration_.logits(shares)) if self.calibration_ else shares

    @staticmethod
    def _shares(svm: Any, X: np.ndarray) -> np.ndarray:
        margins = svm.decision_function(X)
        return softmax(Link.SIGMOID.logits(margins[:, None]) if margins.ndim == 1 else margins)


def _scaling_y(model: Any) -> Any:
    return TransformedTargetRegressor(model, transformer=StandardScaler(), check_inverse=False)


def _preparation(schema: Schema) -> Any:
    """Fills in and scales numbers, and turns categories into indicators."""
    is_category = np.array(schema.kinds) == "category"
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    indicators = OneHotEncoder(
        max_categories=_MOST_INDICATORS, handle_unknown="infrequent_if_exist", sparse_output=False
    )
    return make_column_transformer(
        (make_pipeline(imputer, StandardScaler()), ~is_category), (indicators, is_category)
    )
