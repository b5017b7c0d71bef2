"""What `RANSACRegressor` learns: a regressor, and which training rows were its inliers."""

import sys
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.checks import is_sparse
from .._data.member_input import as_members_take_it
from .._data.schema import Schema
from .._engine.arrays import require, widened
from .base import TableModel
from .tree_ensemble import TreeEnsemble


class LinearFit(NamedTuple):
    """A fitted LinearRegression's attributes, which predict without scikit-learn."""

    coef_: np.ndarray  # (columns,) or (outputs, columns)
    intercept_: Any
    rank_: int | None
    singular_: np.ndarray | None

    def predict(self, X: Any) -> np.ndarray:
        require(not (is_sparse(X) and np.isnan(X.data).any()), "Input X contains NaN.")
        return X @ self.coef_.T + self.intercept_


@dataclass(frozen=True, eq=False)
class RansacModel(TableModel):
    estimator: Any  # a regressor of any library, or a `LinearFit`
    inliers: np.ndarray  # a flag for each training row

    def raw_predict(self, X: Any, **arguments: Any) -> np.ndarray:
        """Further arguments go to the estimator."""
        matrix, width = self.encode(X), self.targets.width
        if not matrix.shape[0]:  # which scikit-learn's estimators refuse
            return np.empty((0, width) if width > 1 else 0)
        table = as_estimator_takes_it(self.estimator, X, self.schema, matrix)
        return self.estimator.predict(table, **arguments)

    def trees_to_show(self) -> TreeEnsemble | None:
        trees = getattr(self.estimator, "_learned", self.estimator)  # of an estimator of ours
        if not isinstance(trees, TreeEnsemble):
            return None
        # It may have been fitted on the bare numbers.
        return trees.updated(schema=replace(trees.schema, names=self.schema.names))

    def sizes(self) -> dict[str, int]:
        return {"n_inliers": int(self.inliers.sum()), "n_outliers": int((~self.inliers).sum())}

    def to_state(self) -> dict[str, Any]:
        state = super().to_state()
        state |= {"n_rows": len(self.inliers), "inliers": np.packbits(self.inliers)}
        if not is_plain_linear(self.estimator):
            return state | {"estimator": self.estimator}
        return state | {
            "estimator": None,
            "slopes": np.array(self.estimator.coef_, np.float64),
            "intercepts": np.array(self.estimator.intercept_, np.float64, ndmin=1),
            "rank": getattr(self.estimator, "rank_", None),
            "singular": getattr(self.estimator, "singular_", None),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, targets = cls.schema_and_targets(state)
        packed = widened(state["inliers"], np.uint8, ((state["n_rows"] + 7) // 8,))
        inliers, estimator = np.unpackbits(packed, count=state["n_rows"]) > 0, state["estimator"]
        if estimator is None:
            shape = targets.width, len(schema.kinds)
            is_flat = targets.width == 1 and np.ndim(state["slopes"]) == 1
            slopes = widened(state["slopes"], np.float64, shape[is_flat:])
            intercepts = widened(state["intercepts"], np.float64, shape[:1])
            require(np.isfinite([*slopes.flat, *intercepts]).all(), "a value is not a number")
            intercept = intercepts[0] if is_flat else intercepts
            estimator = LinearFit(slopes, intercept, state["rank"], state["singular"])
        require(hasattr(estimator, "predict"), "its estimator is no model")
        return cls(schema, targets, estimator, inliers)


def is_linear(estimator: Any) -> bool:
    """Whether it is a LinearRegression, of any subclass or settings."""
    module = sys.modules.get("sklearn.linear_model")  # nothing is one until that is imported
    return isinstance(estimator, (LinearFit, module.LinearRegression) if module else LinearFit)


def is_plain_linear(estimator: Any) -> bool:
    """Whether it is a LinearRegression itself, with the default settings."""
    module = sys.modules.get("sklearn.linear_model")
    if module and type(estimator) is module.LinearRegression:
        return vars(estimator).items() >= vars(module.LinearRegression()).items()
    return isinstance(estimator, LinearFit)


def as_estimator_takes_it(estimator: Any, X: Any, schema: Schema, matrix: np.ndarray) -> Any:
    """Numbers become a matrix, as in scikit-learn. To a linear model, a date is its seconds."""
    if is_sparse(X) or not is_linear(estimator):
        is_numeric = set(schema.kinds) == {"number"}
        return matrix if is_numeric else as_members_take_it(X, schema, matrix)
    if "category" in schema.kinds:
        raise ValueError(
            f"Column {schema.labels[schema.kinds.index('category')]!r} holds categories, and "
            "a linear model needs numbers; leave it out, or choose another estimator."
        )
    if (is_missing := np.isnan(matrix)).any():
        row, column = np.argwhere(is_missing)[0]
        raise ValueError(
            f"Column {schema.labels[column]!r} has a missing value (NaN) in row {row}, and a "
            "linear model needs numbers; fill it in, or leave the row out."
        )
    return matrix
