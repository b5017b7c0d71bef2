"""Calibrating and choosing a threshold for hospital readmissions, beside scikit-learn's wrappers.

The data are Strack et al.'s, from the UCI repository. A fifth of the patients are the test.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupShuffleSplit, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import fernwood as fw

CODES = ["diag_1", "diag_2", "diag_3", "discharge_disposition_id"]


def ours(model: Any, X: pd.DataFrame, y: pd.Series, patients: pd.Series) -> Any:
    return model.fit(X, y, groups=patients).calibrate().set_threshold("f1")


def theirs(X: pd.DataFrame, y: pd.Series, patients: pd.Series) -> Any:
    """One fit, as ours is: a fifth of the patients calibrate it and choose its threshold."""
    names = list(X.select_dtypes("category"))
    codes = OrdinalEncoder(max_categories=250, handle_unknown="use_encoded_value", unknown_value=-1)
    model = make_pipeline(
        make_column_transformer((codes, names), remainder="passthrough"),
        HistGradientBoostingClassifier(categorical_features=range(len(names)), random_state=0),
    )
    fitted, spare = next(GroupShuffleSplit(test_size=0.2, random_state=0).split(X, y, patients))
    model.fit(X.iloc[fitted], y.iloc[fitted])
    rows = X.iloc[spare], y.iloc[spare]
    model = CalibratedClassifierCV(FrozenEstimator(model)).fit(*rows)
    return TunedThresholdClassifierCV(model, scoring="f1", cv="prefit", refit=False).fit(*rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds tables/diabetes130.")
    path = parser.parse_args().data / "tables" / "diabetes130" / "diabetic_data.csv.gz"
    X = pd.read_csv(path, keep_default_na=False).drop(columns="encounter_id")
    y, patients = X.pop("readmitted") == "<30", X.pop("patient_nbr")
    X = X.astype(dict.fromkeys([*X.select_dtypes(exclude="number"), *CODES], "category"))
    is_test = patients % 5 == 0
    training = X[~is_test], y[~is_test], patients[~is_test]
    forest = fw.RandomForestClassifier(oob_score=True, oob_importance=False, random_state=0)
    fits = {
        "Fernwood, gradient boosting": lambda: ours(
            fw.GradientBoostingClassifier(random_state=0), *training
        ),
        "Fernwood, forest": lambda: ours(forest, *training),
        "scikit-learn, histogram boosting": lambda: theirs(*training),
    }
    warnings.simplefilter("ignore")  # of rare categories
    print("| Model | Seconds | ROC AUC | Average precision | Log loss | Brier | F1 |")
    print("|---|" + "---:|" * 6)
    for name, fit in fits.items():
        start, model = time.perf_counter(), fit()
        seconds, shares = time.perf_counter() - start, model.predict_proba(X[is_test])[:, 1]
        measures = "roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss"
        scores = [getattr(metrics, measure)(y[is_test], shares) for measure in measures]
        scores.append(metrics.f1_score(y[is_test], model.predict(X[is_test])))
        print(f"| {name} | {seconds:.1f} | {' | '.join(f'{one:.4f}' for one in scores)} |")


if __name__ == "__main__":
    main()
