"""The models that `fernwood compare` ranks: Fernwood's, and scikit-learn's baselines."""

from typing import Any

import numpy as np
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
            "linear SVM": LinearSVC(dual=False),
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
