"""The estimator that RANSAC settled on, and the form in which it is saved."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LinearRegression

from .._engine.arrays import require, widened
from ..tabular._consensus import linear_regression
from .base import TableModel


def is_plain_linear(estimator: Any) -> bool:
    """Whether it is a LinearRegression with the default settings."""
    return type(estimator) is LinearRegression and vars(estimator).items() >= _DEFAULTS


_DEFAULTS = LinearRegression().get_params().items()


@dataclass(frozen=True, eq=False)
class FittedConsensus(TableModel):
    estimator: Any
    inliers: np.ndarray  # of the training rows

    def sizes(self) -> dict[str, int]:
        return {"n_inliers": int(self.inliers.sum()), "n_outliers": int((~self.inliers).sum())}

    def to_state(self) -> dict[str, Any]:
        parts = super().to_state() | {
            "n_rows": len(self.inliers),
            "inliers": np.packbits(self.inliers),
        }
        if not is_plain_linear(self.estimator):
            return parts | {"estimator": self.estimator}
        return parts | {
            "estimator": None,
            "slopes": np.array(self.estimator.coef_, np.float64),
            "intercepts": np.array(self.estimator.intercept_, np.float64, ndmin=1),
            "rank": getattr(self.estimator, "rank_", None),
            "singular": getattr(self.estimator, "singular_", None),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, outputs = cls.schema_and_targets(state)
        packed = widened(state["inliers"], np.uint8, ((state["n_rows"] + 7) // 8,))
        inliers, estimator = np.unpackbits(packed, count=state["n_rows"]) > 0, state["estimator"]
        if estimator is None:
            shape = outputs.width, len(schema.kinds)
            is_flat = outputs.width == 1 and np.ndim(state["slopes"]) == 1
            slopes = widened(state["slopes"], np.float64, shape[is_flat:])
            intercepts = widened(state["intercepts"], np.float64, shape[:1])
            require(np.isfinite([*slopes.flat, *intercepts]).all(), "a value is not a number")
            intercept = intercepts[0] if is_flat else intercepts
            estimator = linear_regression(slopes, intercept, state["rank"], state["singular"])
        require(hasattr(estimator, "predict"), "its estimator is no model")
        return cls(schema, outputs, estimator, inliers)
