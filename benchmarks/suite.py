"""Real tables as data frames, with their categories, for judging default settings."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error


class Table(NamedTuple):
    """Shuffled. The first three quarters are for training."""

    name: str
    X: pd.DataFrame
    y: np.ndarray
    task: str  # binary, multiclass or regression

    @property
    def n_train(self) -> int:
        return len(self.y) * 3 // 4

    @property
    def has_categories(self) -> bool:
        return not self.X.select_dtypes("category").columns.empty

    def training_part(self) -> "Table":
        """To choose settings on: its own last quarter serves for validation."""
        return self._replace(X=self.X[: self.n_train], y=self.y[: self.n_train])

    def with_integer_codes(self) -> "Table":
        categories = self.X.select_dtypes("category")
        codes = {name: own.cat.codes.where(own.notna()) for name, own in categories.items()}
        return self._replace(X=self.X.assign(**codes))

    def fit(self, model: Any) -> Any:
        return model.fit(self.X[: self.n_train], self.y[: self.n_train])

    def error(self, model: Any) -> float:
        """1 - AUC for two classes, log loss for more, and RMSE for numbers."""
        X, y = self.X[self.n_train :], self.y[self.n_train :]
        if self.task == "regression":
            return root_mean_squared_error(y, model.predict(X))
        shares = model.predict_proba(X)
        if self.task == "binary":
            return 1 - roc_auc_score(y, shares[:, 1])
        shares = np.maximum(shares, 1e-3)
        return log_loss(y, shares / shares.sum(axis=1, keepdims=True), labels=model.classes_)


def suite(folder: Path) -> list[Table]:
    tables = []
    for entry in json.loads((folder / "suite" / "tables.json").read_text()):
        if entry["task"] in ("binary", "multiclass", "regression"):
            frame = _read(folder / "suite" / f"{entry['name']}.csv.gz", entry["categorical"])
            y = frame.pop(entry["target"]).to_numpy()
            tables.append(Table(entry["name"], frame, y, entry["task"]))
    return tables


def diabetes130(folder: Path) -> Table:
    """Whether a patient is readmitted within 30 days. Patients are shuffled, not rows."""
    ids = ["admission_type_id", "discharge_disposition_id", "admission_source_id"]
    frame = _read(next((folder / "diabetes130").glob("*.csv.gz")), ids)
    patients = frame["patient_nbr"].drop_duplicates().sort_values().sample(frac=1, random_state=0)
    frame = frame.set_index("patient_nbr").loc[patients].reset_index()
    y = (frame.pop("readmitted") == "<30").to_numpy()
    return Table("diabetes130", frame.drop(columns=["encounter_id", "patient_nbr"]), y, "binary")


def _read(path: Path, categorical: list[str]) -> pd.DataFrame:
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    categorical = [*categorical, *frame.select_dtypes(exclude="number")]
    return frame.astype(dict.fromkeys(categorical, "category")).sample(frac=1, random_state=0)
